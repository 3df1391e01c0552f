//! The new files of a write: which one takes a row group, and when it is closed.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use itertools::Itertools;
use parking_lot::Mutex;

use super::buckets::{Piece, in_runs, total_bytes};
use super::encode::{Chunk, FileSchema, column_by_column};
use super::file::{Kind, ParquetFile};
use super::partitions::Partitions;
use super::target::Target;
use crate::diagnostic::Result;
use crate::store::DataFile;

const MAX_OPEN_FILES: usize = 32;

/// A partition's number, and the stream whose own files these are.
pub type Shelf = (u64, usize);

pub struct Shelves {
    pub target: Arc<Target>,
    kind: Kind,
    schema: Arc<FileSchema>,
    /// Where the files' columns are in a batch of rows.
    pub columns: Vec<usize>,
    pub partitions: Partitions,
    /// Those that have room, the longest unused first.
    open: Mutex<VecDeque<(Shelf, ParquetFile)>>,
    complete: Mutex<Vec<(Shelf, DataFile)>>,
}

impl Shelves {
    pub fn new(
        target: Arc<Target>,
        kind: Kind,
        fields: Vec<Field>,
        columns: Vec<usize>,
    ) -> Result<Self> {
        Ok(Self {
            partitions: Partitions::new(target.snapshot.layout().clone())?,
            schema: Arc::new(FileSchema::new(fields)?),
            target,
            kind,
            columns,
            open: Mutex::default(),
            complete: Mutex::default(),
        })
    }

    /// The shelves that have an open file.
    pub fn begun(&self) -> Vec<Shelf> {
        self.open.lock().iter().map(|(shelf, _)| *shelf).collect()
    }

    pub fn take_complete(&self) -> Vec<DataFile> {
        let complete = take(&mut *self.complete.lock());
        complete.into_iter().sorted_by_key(|(shelf, _)| *shelf).map(|(_, file)| file).collect()
    }

    /// Streams keep to files of their own, but for a partitioned table that would make too many.
    pub fn shelf(&self, partition: u64, stream: usize) -> Shelf {
        (partition, if self.target.snapshot.layout().partitions.is_empty() { stream } else { 0 })
    }

    pub async fn encode(&self, shelf: Shelf, pieces: Vec<Piece>) -> Result<()> {
        let batches: Vec<_> = pieces.into_iter().map(|piece| piece.load()).try_collect()?;
        let (schema, rows) = (self.schema.clone(), batches.iter().map(RecordBatch::num_rows).sum());
        let encode = move |column| {
            schema.encode(column, batches.iter().map(|rows| Ok(rows.column(column).clone())))
        };
        let chunks = column_by_column(self.columns.len(), rows, encode).await?;
        self.append(shelf, self.schema.clone(), chunks).await
    }

    pub async fn append(
        &self,
        shelf: Shelf,
        schema: Arc<FileSchema>,
        chunks: Vec<Chunk>,
    ) -> Result<()> {
        let mut file = match self.take_open(shelf, |file| file.schema == schema) {
            Some(file) => file,
            None => {
                let partition = self.partitions.values(shelf.0);
                ParquetFile::new(self.target.clone(), self.kind, partition, schema)?
            }
        };
        file.append(chunks).await?;
        let done = if file.is_full() {
            Some((shelf, file))
        } else {
            let mut open = self.open.lock();
            open.push_back((shelf, file));
            if open.len() > MAX_OPEN_FILES { open.pop_front() } else { None }
        };
        match done {
            Some((shelf, file)) => self.close(shelf, file).await,
            None => Ok(()),
        }
    }

    pub async fn finish(self: Arc<Self>, shelf: Shelf, pieces: Vec<Piece>) -> Result<()> {
        for pieces in in_runs(pieces, self.target.group_rows, self.target.group_bytes) {
            let _room = self.target.admit(2 * total_bytes(&pieces)).await?;
            self.encode(shelf, pieces).await?;
        }
        while let Some(file) = self.take_open(shelf, |_| true) {
            self.close(shelf, file).await?;
        }
        Ok(())
    }

    fn take_open(&self, shelf: Shelf, suits: impl Fn(&ParquetFile) -> bool) -> Option<ParquetFile> {
        let mut open = self.open.lock();
        let position = open.iter().position(|(other, file)| *other == shelf && suits(file))?;
        open.remove(position).map(|(_, file)| file)
    }

    async fn close(&self, shelf: Shelf, file: ParquetFile) -> Result<()> {
        let file = file.finish().await?;
        self.complete.lock().push((shelf, file));
        Ok(())
    }
}
