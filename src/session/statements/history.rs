//! `DESCRIBE HISTORY` and `DESCRIBE DETAIL`, with Databricks's column names.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::{self, Boolean, Int32, Int64};
use arrow::datatypes::{Field, Schema};
use arrow::json::ReaderBuilder;
use serde_json::{Map, Value, json};

use crate::diagnostic::Result;
use crate::query::Description;
use crate::session::resolver::Opened;
use crate::session::{Reply, Rows, Run};
use crate::store::HistoryEntry;
use crate::syntax::{LexemeKind, Name, lexemes};
use crate::types::{STRING, array_of, map_of, timestamp};

/// The parameters that say nothing of a table's rows. Spark writes the values in a predicate without
/// quotes, so on a table with a mask no part of any other can be shown.
const HARMLESS: [&str; 8] = [
    "mode",
    "outputMode",
    "partitionBy",
    "clusterBy",
    "zOrderBy",
    "isManaged",
    "version",
    "timestamp",
];

impl Run<'_> {
    pub(in crate::session) async fn description(
        &mut self,
        name: &Name,
        what: Description,
    ) -> Result<Reply> {
        let rows = self.readable(name).await?.description(what).await?;
        Ok(Reply::Rows(Rows::from_batch(rows)))
    }
}

impl Opened {
    pub(in crate::session) async fn description(&self, what: Description) -> Result<RecordBatch> {
        match what {
            Description::History { limit } => self.history(limit).await,
            Description::Detail => self.detail(),
        }
    }

    async fn history(&self, limit: Option<u64>) -> Result<RecordBatch> {
        let is_masked = !self.masks()?.is_empty();
        let limit = limit.map(|limit| usize::try_from(limit).unwrap_or(usize::MAX));
        let mut entries = self.tables.rehearsed_history(self.table.location());
        // A table that only a dry run or an open transaction has made has no commits.
        if self.snapshot.version().is_some() {
            entries.extend(self.table.history(limit).await?);
        }
        entries.truncate(limit.unwrap_or(usize::MAX));
        let texts = || map_of(STRING, STRING);
        let columns = [
            ("version", Int64),
            ("timestamp", timestamp()),
            ("userName", STRING),
            ("operation", STRING),
            ("call", STRING),
            ("inserted", Int64),
            ("updated", Int64),
            ("deleted", Int64),
            ("statement", STRING),
            ("contract", STRING),
            ("overrides", array_of(STRING)),
            ("runId", STRING),
            ("operationParameters", texts()),
            ("operationMetrics", texts()),
            ("readVersion", Int64),
            ("isolationLevel", STRING),
            ("isBlindAppend", Boolean),
            ("userMetadata", STRING),
            ("engineInfo", STRING),
            ("userId", STRING),
            ("job", texts()),
            ("notebook", texts()),
            ("clusterId", STRING),
        ];
        rows(&columns, entries.into_iter().map(|entry| commit_row(entry, is_masked)))
    }

    fn detail(&self) -> Result<RecordBatch> {
        let (table, target) = (&self.snapshot, &self.target);
        let (detail, definition) = (table.detail(), table.definition());
        let clustering = target.contract.as_ref().map_or(&[][..], |contract| &contract.clustering);
        let size: u64 = table.files().iter().map(|file| file.size).sum();
        let cells = [
            ("format", STRING, json!("delta")),
            ("id", STRING, json!(detail.id)),
            ("name", STRING, json!(target.name.as_ref().map(ToString::to_string))),
            ("description", STRING, json!(definition.comment)),
            ("location", STRING, json!(table.location().to_string())),
            ("createdAt", timestamp(), json!(detail.created)),
            ("lastModified", timestamp(), json!(detail.modified)),
            ("partitionColumns", array_of(STRING), json!(definition.partitions)),
            ("clusteringColumns", array_of(STRING), json!(clustering)),
            ("numFiles", Int64, json!(table.files().len())),
            ("sizeInBytes", Int64, json!(size)),
            ("properties", map_of(STRING, STRING), json!(definition.properties)),
            ("minReaderVersion", Int32, json!(detail.reader_version)),
            ("minWriterVersion", Int32, json!(detail.writer_version)),
            ("tableFeatures", array_of(STRING), json!(detail.features)),
        ];
        let (columns, row): (Vec<_>, Map<_, _>) =
            cells.into_iter().map(|(name, ty, value)| ((name, ty), (name.into(), value))).unzip();
        rows(&columns, [row])
    }
}

/// A commit's own fields, and beside them those that writ adds.
fn commit_row(entry: HistoryEntry, is_masked: bool) -> Map<String, Value> {
    let HistoryEntry { version, time, info: mut row } = entry;
    if let Some(Value::Object(own)) = row.remove("writ") {
        row.extend(own);
    }
    row.extend([("version".into(), version.into()), ("timestamp".into(), time.into())]);
    // The commit may be older than the mask.
    if is_masked {
        if let Some(Value::String(statement)) = row.get_mut("statement") {
            *statement = without_literals(statement);
        }
        if let Some(Value::Object(parameters)) = row.get_mut("operationParameters") {
            for (_, value) in
                parameters.iter_mut().filter(|(key, _)| !HARMLESS.contains(&key.as_str()))
            {
                *value = "<masked>".into();
            }
        }
    }
    row
}

fn without_literals(statement: &str) -> String {
    let (mut text, mut end) = (String::new(), 0);
    for lexeme in lexemes(statement) {
        // A long statement may have been cut in the middle of a string.
        if matches!(lexeme.kind, LexemeKind::String | LexemeKind::Number | LexemeKind::Unclosed) {
            text += &statement[end..lexeme.range.start];
            text.push('?');
            end = lexeme.range.end;
        }
    }
    text + &statement[end..]
}

/// Rows from JSON objects.
pub(super) fn rows(
    columns: &[(&str, DataType)],
    objects: impl IntoIterator<Item = Map<String, Value>>,
) -> Result<RecordBatch> {
    let fields = columns.iter().map(|(name, ty)| Field::new(*name, ty.clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let conformed = objects.into_iter().map(|mut object| {
        let cell = |(name, ty): &(&str, _)| (name.to_string(), conform(object.remove(*name), ty));
        columns.iter().map(cell).collect::<Map<_, _>>()
    });
    let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder()?;
    decoder.serialize(&conformed.collect::<Vec<_>>())?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

/// A writer may put any JSON in its commits. What does not fit its column is text, or else NULL.
fn conform(value: Option<Value>, ty: &DataType) -> Value {
    let text = |value| conform(Some(value), &STRING);
    match (value.unwrap_or_default(), ty) {
        (value @ (Value::Null | Value::String(_)), &STRING) | (value @ Value::Bool(_), Boolean) => {
            value
        }
        (value, &STRING) => value.to_string().into(),
        (Value::Array(items), DataType::List(_)) => items.into_iter().map(text).collect(),
        (Value::Object(entries), DataType::Map(..)) => {
            entries.into_iter().map(|(key, value)| (key, text(value))).collect()
        }
        (value, Int32 | Int64 | DataType::Timestamp(..)) => value.as_i64().into(),
        _ => Value::Null,
    }
}
