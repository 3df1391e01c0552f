//! The lines of a Delta log, under the protocol's own names.

use std::collections::BTreeMap;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::store::protocol::Protocol;

/// What a URL's path may hold unescaped.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

/// One line of the log, in which one field is set. Unknown actions are ignored, as the protocol asks.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub commit_info: Option<Value>,
    pub protocol: Option<Protocol>,
    pub meta_data: Option<Metadata>,
    pub txn: Option<Mark>,
    pub add: Option<DataFile>,
    pub remove: Option<Tombstone>,
    pub cdc: Option<DataFile>,
}

/// The actions of one commit or checkpoint, by kind.
#[derive(Debug, Default)]
pub struct Actions {
    pub info: Map<String, Value>,
    pub protocol: Option<Protocol>,
    pub metadata: Option<Metadata>,
    pub marks: Vec<Mark>,
    pub added: Vec<DataFile>,
    pub removed: Vec<Tombstone>,
    pub change_files: Vec<DataFile>,
}

impl Actions {
    /// Adds the actions in JSON lines.
    pub fn parse(&mut self, lines: &[u8]) -> serde_json::Result<()> {
        for action in serde_json::Deserializer::from_slice(lines).into_iter() {
            let Action { commit_info, protocol, meta_data, txn, add, remove, cdc } = action?;
            if let Some(Value::Object(info)) = commit_info {
                self.info = info;
            }
            self.protocol = protocol.or(self.protocol.take());
            self.metadata = meta_data.or(self.metadata.take());
            self.marks.extend(txn);
            self.added.extend(add);
            self.removed.extend(remove);
            self.change_files.extend(cdc);
        }
        Ok(())
    }

    /// The JSON lines of a commit. `commitInfo` is first, as in-commit timestamps require.
    pub fn to_lines(&self) -> serde_json::Result<Vec<u8>> {
        fn write<T: Serialize>(
            out: &mut Vec<u8>,
            kind: &str,
            actions: impl IntoIterator<Item = T>,
        ) -> serde_json::Result<()> {
            actions.into_iter().try_for_each(|action| {
                serde_json::to_writer(&mut *out, &BTreeMap::from([(kind, action)]))?;
                out.push(b'\n');
                Ok(())
            })
        }
        let change_files = self.change_files.iter().map(|file| {
            serde_json::json!({"path": file.path, "partitionValues": file.partition_values, "size": file.size, "dataChange": false})
        });
        let mut out = Vec::new();
        write(&mut out, "commitInfo", [&self.info])?;
        write(&mut out, "protocol", &self.protocol)?;
        write(&mut out, "metaData", &self.metadata)?;
        write(&mut out, "txn", &self.marks)?;
        write(&mut out, "remove", &self.removed)?;
        write(&mut out, "add", &self.added)?;
        write(&mut out, "cdc", change_files)?;
        Ok(out)
    }

    pub fn in_commit_timestamp(&self) -> Option<i64> {
        self.info.get("inCommitTimestamp")?.as_i64()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Format,
    pub schema_string: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Format {
    pub provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    pub options: BTreeMap<String, String>,
}

/// A `txn` action: how far an application has got.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}

/// A Parquet file of a table, as its `add` action describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataFile {
    /// A URL, usually relative. It is never re-encoded, since readers match a `remove` by its text.
    pub path: String,
    /// By physical column name.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub partition_values: BTreeMap<String, Option<String>>,
    pub size: u64,
    #[serde(default)]
    pub modification_time: i64,
    #[serde(default)]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<BTreeMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl DataFile {
    /// A file just written at this path below the table.
    pub fn new(relative: &str, size: u64) -> Self {
        let path = utf8_percent_encode(relative, ESCAPED).to_string();
        Self { path, size, modification_time: super::now(), ..Self::default() }
    }

    /// The rows in the file, deleted ones included, if its statistics say.
    pub fn stored_rows(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        serde_json::from_str::<Count>(self.stats.as_ref()?).ok().map(|count| count.num_records)
    }

    pub fn live_rows(&self) -> Option<u64> {
        self.stored_rows()?.checked_sub(self.deleted_rows())
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality.max(0) as u64)
    }

    /// What tells one logical file from another.
    pub fn key(&self) -> FileKey<'_> {
        file_key(&self.path, &self.deletion_vector)
    }

    pub fn tombstone(&self, now: i64, data_change: bool) -> Tombstone {
        Tombstone {
            path: self.path.clone(),
            deletion_timestamp: Some(now),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            deletion_vector: self.deletion_vector.clone(),
        }
    }
}

/// A `remove` action.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tombstone {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    #[serde(default)]
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<BTreeMap<String, Option<String>>>,
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl Tombstone {
    pub fn key(&self) -> FileKey<'_> {
        file_key(&self.path, &self.deletion_vector)
    }
}

/// A file's path, and where its deletion vector is.
pub type FileKey<'a> = (&'a str, Option<(&'a str, Option<i32>)>);

fn file_key<'a>(path: &'a str, vector: &'a Option<DeletionVector>) -> FileKey<'a> {
    (path, vector.as_ref().map(|vector| (vector.path_or_inline_dv.as_str(), vector.offset)))
}

/// Where to find the positions of a file's deleted rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i32>,
    pub size_in_bytes: i32,
    pub cardinality: i64,
}

impl DeletionVector {
    pub(in crate::store) fn descriptor(
        &self,
    ) -> delta_kernel::DeltaResult<DeletionVectorDescriptor> {
        let Self { storage_type, path_or_inline_dv, offset, size_in_bytes, cardinality } = self;
        DeletionVectorDescriptor::try_new(
            storage_type.parse()?,
            path_or_inline_dv,
            *offset,
            *size_in_bytes,
            *cardinality,
        )
    }
}

impl From<DeletionVectorDescriptor> for DeletionVector {
    fn from(descriptor: DeletionVectorDescriptor) -> Self {
        let DeletionVectorDescriptor {
            storage_type,
            path_or_inline_dv,
            offset,
            size_in_bytes,
            cardinality,
        } = descriptor;
        Self {
            storage_type: storage_type.to_string(),
            path_or_inline_dv,
            offset,
            size_in_bytes,
            cardinality,
        }
    }
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

fn without_nulls<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: BTreeMap<String, Option<String>> = null_as_empty(input)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}
