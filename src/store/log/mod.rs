//! The `_delta_log` folder: numbered commits, and checkpoints that sum them up.

mod action;
mod checkpoint;
mod listing;

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use delta_kernel::Engine;
use deltalake_core::logstore::{StorageConfig, default_logstore};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use parquet::errors::ParquetError;

pub use action::{Actions, DataFile, DeletionVector, Format, Mark, Metadata};
pub use listing::Listing;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::{Location, Storage};

/// How many small requests to a store are in flight at once.
pub const CONCURRENT_REQUESTS: usize = 16;

/// Milliseconds since the epoch, the log's unit of time.
pub fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// The time that long before [`now`].
pub fn ago(length: std::time::Duration) -> i64 {
    now().saturating_sub(i64::try_from(length.as_millis()).unwrap_or(i64::MAX))
}

/// The log of the table at one location, which need not exist.
#[derive(Debug)]
pub struct Log {
    pub storage: Storage,
    pub store: Arc<dyn ObjectStore>,
    pub location: Location,
    /// The table's folder within `store`.
    pub root: Path,
}

/// One file of the log.
#[derive(Debug)]
pub struct Commit {
    pub stamp: Stamp,
    pub actions: Actions,
}

/// Which commit a snapshot ends with.
#[derive(Debug, Clone)]
pub struct Stamp {
    pub version: u64,
    /// The in-commit timestamp, else when the file was written.
    pub time: i64,
    /// Tells this commit from the same version of a table that has since replaced it.
    pub e_tag: Option<String>,
}

impl Log {
    pub fn new(storage: &Storage, location: Location) -> Result<Self> {
        Ok(Self {
            storage: storage.clone(),
            store: storage.store(&location)?,
            root: location.path(),
            location,
        })
    }

    pub fn folder(&self) -> Path {
        self.root.clone().join("_delta_log")
    }

    fn commit_path(&self, version: u64) -> Path {
        self.folder().join(commit_name(version))
    }

    pub async fn try_read(&self, version: u64) -> Result<Option<Commit>> {
        let Some(file) = found(self.store.get(&self.commit_path(version)).await)? else {
            return Ok(None);
        };
        let meta = file.meta.clone();
        let lines = file.bytes().await?;
        let unreadable = |why: &dyn Display| {
            self.damaged(format_args!("_delta_log/{} {why}", commit_name(version)))
        };
        if lines.trim_ascii().is_empty() {
            return Err(unreadable(&"is empty"));
        }
        let mut actions = Actions::default();
        actions
            .parse(&lines)
            .map_err(|error| unreadable(&format_args!("cannot be read: {error}")))?;
        let time = actions.in_commit_timestamp().unwrap_or(meta.last_modified.timestamp_millis());
        Ok(Some(Commit { stamp: Stamp { version, time, e_tag: meta.e_tag }, actions }))
    }

    pub async fn read(&self, version: u64) -> Result<Commit> {
        let missing =
            || self.damaged(format_args!("_delta_log/{} is missing", commit_name(version)));
        self.try_read(version).await?.ok_or_else(missing)
    }

    /// The commits in order, read ahead.
    pub fn read_range(&self, versions: RangeInclusive<u64>) -> BoxStream<'_, Result<Commit>> {
        futures::stream::iter(versions)
            .map(|version| self.read(version))
            .buffered(CONCURRENT_REQUESTS)
            .boxed()
    }

    /// Whether the log still holds this very commit.
    pub async fn holds(&self, stamp: &Stamp) -> Result<bool> {
        let meta = found(self.store.head(&self.commit_path(stamp.version)).await)?;
        Ok(match &stamp.e_tag {
            Some(_) => meta.is_some_and(|meta| meta.e_tag == stamp.e_tag),
            // The table was read from a checkpoint alone, or the store has no tags.
            None => true,
        })
    }

    /// Writes a commit if its version is free, and returns the file's tag.
    pub async fn put(&self, version: u64, lines: Vec<u8>) -> object_store::Result<Option<String>> {
        let put = self
            .store
            .put_opts(&self.commit_path(version), lines.into(), PutMode::Create.into())
            .await?;
        Ok(put.e_tag)
    }

    /// Deletes files of the table. One that is gone already is no error.
    pub async fn delete(&self, files: Vec<ObjectMeta>) -> Result<()> {
        let paths = futures::stream::iter(files).map(|file| Ok(file.location));
        self.store.delete_stream(paths.boxed()).map(found).try_for_each(|_| async { Ok(()) }).await
    }

    /// Runs a job of the Delta kernel, which blocks. The outer error is the store's, and the inner
    /// one is about what was read.
    pub async fn kernel<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn Engine) -> delta_kernel::DeltaResult<T> + Send + 'static,
    ) -> Result<delta_kernel::DeltaResult<T>> {
        let table = Arc::new(PrefixStore::new(self.store.clone(), self.root.clone()));
        let url = self.location.folder_url();
        let engine = default_logstore(table, self.store.clone(), &url, &StorageConfig::default())
            .engine(None);
        match tokio::task::spawn_blocking(move || job(engine.as_ref())).await? {
            Err(error) if is_from_store(&error) => {
                Err(Diagnostic::error(Code::Storage, error.to_string()))
            }
            outcome => Ok(outcome),
        }
    }

    pub fn damaged(&self, what: impl Display) -> Diagnostic {
        Diagnostic::error(Code::DeltaLog, format!("the table at {} is damaged: {what}", self.location))
            .help("put the file back from a backup; versions before the damage can still be read with VERSION AS OF")
    }
}

fn is_from_store(error: &delta_kernel::Error) -> bool {
    use delta_kernel::Error::{Arrow, Backtraced, ObjectStore, Parquet};
    match error {
        Backtraced { source, .. } => is_from_store(source),
        Parquet(ParquetError::External(cause)) => cause.is::<Error>(),
        Arrow(arrow::error::ArrowError::ExternalError(cause)) => cause.is::<Error>(),
        other => matches!(other, ObjectStore(_)),
    }
}

fn commit_name(version: u64) -> String {
    format!("{version:020}.json")
}

/// Turns "not found" into `None`.
pub fn found<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
