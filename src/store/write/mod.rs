//! One statement's changes to a table's rows, turned into files.
//!
//! Inserted rows go to new files as they arrive, as copied chunks where they come straight from Parquet.
//! Updates and deletes name their rows by id, and wait until the statement has found them all.
//! Then each touched file is dealt with as cheaply as it can
//! be: dropped unread, given a deletion vector, or rewritten with only the column chunks that changed
//! encoded anew and the others copied as bytes.

mod apply;
mod arrays;
mod buckets;
mod duplicate;
mod edits;
mod encode;
mod feed;
mod file;
mod insert;
mod partitions;
mod passage;
mod rewrite;
mod shelves;
mod sink;
mod source;
mod splice;
mod statistics;
mod target;
mod vectors;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Int64Array, RecordBatch};
use datafusion::execution::TaskContext;

use self::apply::Applier;
pub(super) use self::duplicate::duplicate;
use self::edits::PendingEdits;
use self::feed::Feed;
pub(super) use self::file::is_own_name;
use self::insert::Inserter;
use self::target::Target;
pub use self::target::file_size;
use super::{FileChanges, Snapshot};
use crate::diagnostic::Result;

/// Takes rows and row ids from several tasks at once. Dropping it stops its work and deletes its files.
pub struct ChangeWriter {
    target: Arc<Target>,
    inserter: Arc<Inserter>,
    edits: PendingEdits,
    replaces_all: AtomicBool,
    always_change_files: bool,
}

impl ChangeWriter {
    pub fn new(snapshot: Arc<Snapshot>, context: Arc<TaskContext>) -> Result<Self> {
        let target = Arc::new(Target::new(snapshot, &context)?);
        Ok(Self {
            inserter: Arc::new(Inserter::of_rows(target.clone())?),
            edits: PendingEdits::new(target.clone()),
            target,
            replaces_all: AtomicBool::new(false),
            always_change_files: false,
        })
    }

    /// Writes change files, if the table has a feed, even where whole files tell the story. Readers
    /// ignore the data files of a commit that has any, so statements that share a commit need this.
    pub fn with_change_files(self) -> Self {
        Self { always_change_files: true, ..self }
    }

    /// Adds rows that have all of the table's columns. The rows of one `stream` stay together and in order.
    pub async fn insert(&self, stream: usize, rows: RecordBatch) -> Result<()> {
        self.target.snapshot.check_elements(&rows)?;
        self.inserter.insert(stream, rows).await
    }

    /// Gives rows new values. Every call names the same columns, and no row is named twice.
    pub async fn update(&self, ids: Int64Array, values: RecordBatch) -> Result<()> {
        self.target.snapshot.check_elements(&values)?;
        self.edits.update(ids, values)
    }

    pub async fn delete(&self, ids: Int64Array) -> Result<()> {
        self.edits.delete(&ids);
        Ok(())
    }

    /// Deletes every row of the files at these positions in the snapshot.
    pub fn delete_files(&self, files: impl IntoIterator<Item = usize>) {
        self.edits.delete_files(files);
    }

    /// The positions of the files in the partitions that rows have been inserted into.
    pub fn files_beside_inserts(&self) -> Result<Vec<usize>> {
        self.inserter.partitions().files_within(&self.target.snapshot)
    }

    pub fn delete_all(&self) {
        self.replaces_all.store(true, Ordering::Relaxed);
        self.delete_files(0..self.target.snapshot.files().len());
    }

    /// The files are durable on return. There are none if no value changed.
    pub async fn finish(self) -> Result<FileChanges> {
        let Self { target, inserter, edits, replaces_all, always_change_files } = self;
        let (updates, files) = edits.finish()?;
        let mut added = Vec::new();
        let mut feed = None;
        if target.snapshot.change_data_feed()
            && (always_change_files || !files.iter().all(|edit| edit.drops_file))
        {
            // Inserted rows are read back from their files, before rows that merely move join them.
            added = inserter.finish().await?;
            feed = Some(Feed::new(target.clone())?);
        }
        let inserted = added.clone();
        let applier =
            Arc::new(Applier { target: target.clone(), updates, inserter: inserter.clone(), feed });
        let (rewritten, removed) = applier.apply(files).await?;
        added.extend(rewritten);
        added.extend(inserter.finish().await?);
        let change_files = match &applier.feed {
            Some(feed) if !(added.is_empty() && removed.is_empty()) => {
                applier.record_inserts(inserted).await?;
                feed.finish().await?
            }
            _ => Vec::new(),
        };
        let (replaces_all, staged) = (replaces_all.into_inner(), target.staged.clone());
        Ok(FileChanges { added, removed, change_files, data_change: true, replaces_all, staged })
    }
}

#[cfg(test)]
mod tests;
