//! The catalog's records, as a log in `<warehouse>/_writ/catalog`.
//!
//! Each change is a numbered file, put only if its number is free, as a Delta commit is. So of two
//! processes one wins, and the other reads the winner's change and decides again. Every so often a
//! file holds all the records, and readers start there. No file is ever changed or deleted.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::{Location, Storage};

const FORMAT: u64 = 1;
/// A version that is a multiple of this holds every record.
const WHOLE_EVERY: u64 = 32;

/// Records by their dotted names, in lower case. In a change, `None` removes one.
pub type Records<T> = BTreeMap<String, Option<T>>;

/// All the records, or a change to them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Objects {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub namespaces: Records<Namespace>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: Records<TableRecord>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub views: Records<ViewRecord>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: Records<FunctionRecord>,
    /// By run id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runs: Records<RunRecord>,
}

/// A catalog or schema that a statement created or dropped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Namespace {
    pub owner: String,
    pub comment: Option<String>,
    /// Recorded, and not used.
    pub location: Option<String>,
    pub properties: BTreeMap<String, String>,
    /// Its folder outlives it, for the sake of `UNDROP TABLE`.
    pub dropped: bool,
}

/// A table that is not where its name would put it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TableRecord {
    /// A renamed table's folder, relative to the warehouse.
    Managed {
        folder: String,
    },
    External {
        location: String,
    },
    /// An external table that `UNDROP` can bring back.
    Dropped {
        location: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewRecord {
    pub query: String,
    pub columns: Vec<(String, Option<String>)>,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
    pub scope: Scope,
    pub owner: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FunctionRecord {
    /// The `CREATE FUNCTION` statement.
    pub sql: String,
    pub scope: Scope,
    pub owner: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    /// In milliseconds since the epoch.
    pub started: i64,
    /// The fingerprints of its statements that have changed the catalog, in order.
    pub statements: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct File {
    format: u64,
    /// Tells a writer whether a put of unknown outcome was its own.
    id: String,
    #[serde(flatten)]
    objects: Objects,
}

/// The records as of some version of the log.
#[derive(Debug, Clone)]
pub struct Stored {
    folder: Location,
    storage: Storage,
    objects: Arc<Objects>,
    /// The number of the next file.
    next: u64,
    keeping: Keeping,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Keeping {
    InWarehouse,
    InMemory,
    /// Changed in memory, so the log no longer applies.
    Diverged,
}

/// The key of a table, view or function. No part of a name has a dot.
pub fn key(name: &TableName) -> String {
    name.parts().join(".")
}

pub fn find<'a, T>(records: &'a Records<T>, key: &str) -> Option<&'a T> {
    records.get(key)?.as_ref()
}

/// The tables, views or functions, with their names.
pub fn named<T>(records: &Records<T>) -> impl Iterator<Item = (TableName, &T)> {
    records.iter().filter_map(|(key, record)| match *key.split('.').collect::<Vec<_>>() {
        [catalog, schema, name] => Some((TableName::new(catalog, schema, name), record.as_ref()?)),
        _ => None,
    })
}

impl Objects {
    pub fn is_empty(&self) -> bool {
        let Objects { namespaces, tables, views, functions, runs } = self;
        namespaces.is_empty()
            && tables.is_empty()
            && views.is_empty()
            && functions.is_empty()
            && runs.is_empty()
    }

    /// Returns whether anything is different for it.
    fn apply(&mut self, changes: Objects) -> bool {
        fn apply<T: PartialEq>(records: &mut Records<T>, changes: Records<T>) -> bool {
            let differs = changes.iter().any(|(key, new)| find(records, key) != new.as_ref());
            for (key, record) in changes {
                match record {
                    Some(_) => records.insert(key, record),
                    None => records.remove(&key),
                };
            }
            differs
        }
        let Objects { namespaces, tables, views, functions, runs } = changes;
        apply(&mut self.namespaces, namespaces)
            | apply(&mut self.tables, tables)
            | apply(&mut self.views, views)
            | apply(&mut self.functions, functions)
            | apply(&mut self.runs, runs)
    }
}

impl Stored {
    pub fn new(warehouse: &Location, storage: Storage) -> Self {
        let folder = warehouse.join("_writ").join("catalog");
        Self { folder, storage, objects: Arc::default(), next: 0, keeping: Keeping::InWarehouse }
    }

    pub fn in_another(&self, warehouse: &Location) -> Self {
        let mut other = Self::new(warehouse, self.storage.clone());
        if self.keeping != Keeping::InWarehouse {
            other.keep_in_memory();
        }
        other
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn keep_in_memory(&mut self) {
        if self.keeping == Keeping::InWarehouse {
            self.keeping = Keeping::InMemory;
        }
    }

    pub fn detach(&mut self) {
        self.keeping = Keeping::Diverged;
    }

    pub async fn refresh(&mut self) -> Result<()> {
        if self.keeping == Keeping::Diverged {
            return Ok(());
        }
        let store = self.storage.store(&self.folder)?;
        let Some(latest) = self.latest(&*store).await? else { return Ok(()) };
        let first = self.next.max(latest - latest % WHOLE_EVERY);
        let reads: Vec<_> = (first..=latest).map(|version| self.read(&*store, version)).collect();
        let files = futures::future::try_join_all(reads).await?;
        if first.is_multiple_of(WHOLE_EVERY) {
            self.objects = Arc::default();
        }
        for file in files {
            Arc::make_mut(&mut self.objects).apply(file.objects);
        }
        self.next = latest.saturating_add(1);
        Ok(())
    }

    /// The newest version that has not been read.
    async fn latest(&self, store: &dyn ObjectStore) -> Result<Option<u64>> {
        let folder = self.folder.path();
        let listing = match (self.next, self.folder.local_path()) {
            // On disk, a look at one name is quicker than a listing, and versions have no gaps.
            (0, Some(path)) if !path.is_dir() => return Ok(None),
            (next @ 1.., Some(path)) if !path.join(file_name(next)).exists() => return Ok(None),
            (0, _) => store.list(Some(&folder)),
            (next, _) => store.list_with_offset(Some(&folder), &self.path(next - 1)),
        };
        let versions =
            listing.map_ok(|file| file.location.filename()?.strip_suffix(".json")?.parse().ok());
        let versions: Vec<Option<u64>> = versions.boxed().try_collect().await?;
        Ok(versions.into_iter().flatten().max().filter(|&latest| latest >= self.next))
    }

    async fn read(&self, store: &dyn ObjectStore, version: u64) -> Result<File> {
        let place = self.folder.join(&file_name(version));
        let damaged = |why: String| {
            Diagnostic::error(Code::Catalog, format!("the catalog is damaged: {place} {why}"))
                .help("put the file back from a backup; the tables themselves are not affected")
        };
        let bytes = match store.get(&place.path()).await {
            Err(object_store::Error::NotFound { .. }) => return Err(damaged("is missing".into())),
            other => other?.bytes().await?,
        };
        let unreadable = |error| damaged(format!("cannot be read: {error}"));
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(unreadable)?;
        if json["format"].as_u64().is_some_and(|format| format > FORMAT) {
            let message = format!("a newer writ wrote {place}, in format {}", json["format"]);
            return Err(Diagnostic::error(Code::Catalog, message).help("upgrade writ"));
        }
        serde_json::from_value(json).map_err(unreadable)
    }

    /// Makes the changes, unless another process has made some since the last refresh.
    pub async fn commit(&mut self, changes: Objects) -> Result<bool> {
        let mut after = Objects::clone(&self.objects);
        if !after.apply(changes.clone()) {
            return Ok(true);
        }
        if self.keeping == Keeping::InWarehouse {
            let objects =
                if self.next.is_multiple_of(WHOLE_EVERY) { after.clone() } else { changes };
            let file = File { format: FORMAT, id: uuid::Uuid::new_v4().to_string(), objects };
            if !self.put(&file).await? {
                return Ok(false);
            }
            self.next += 1;
        } else {
            self.detach();
        }
        self.objects = Arc::new(after);
        Ok(true)
    }

    async fn put(&self, file: &File) -> Result<bool> {
        let store = self.storage.store(&self.folder)?;
        let text = format!("{:#}\n", serde_json::json!(file));
        let Err(error) =
            store.put_opts(&self.path(self.next), text.into(), PutMode::Create.into()).await
        else {
            return Ok(true);
        };
        // Whatever the store said, the put may have landed, and its answer got lost.
        match self.read(&*store, self.next).await {
            Ok(found) => Ok(found.id == file.id),
            Err(_) if matches!(error, object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(_) => Err(Diagnostic::from(error).context("cannot change the catalog")),
        }
    }

    fn path(&self, version: u64) -> Path {
        self.folder.join(&file_name(version)).path()
    }
}

fn file_name(version: u64) -> String {
    format!("{version:020}.json")
}
