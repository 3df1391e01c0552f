//! New rows to new files.
//!
//! Each stream gathers its rows by partition. A bucket that has a row group's worth is encoded while
//! the stream goes on. When memory runs short the fullest bucket goes early, unless the rows are spread
//! too thin: then all wait on disk, so that each partition still ends up in few files.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use datafusion::common::runtime::SpawnedTask;
use itertools::Itertools;
use parking_lot::Mutex;

use super::arrays::{BATCH_ROWS, slices};
use super::buckets::{Bucket, Buckets, Piece, in_runs, total_bytes};
use super::encode::{FileSchema, column_by_column};
use super::file::{Kind, ParquetFile};
use super::partitions::Partitions;
use super::target::{Target, file_by_file};
use crate::diagnostic::Result;
use crate::store::DataFile;
use crate::store::layout::CHANGE_COLUMNS;
use crate::types;

const MAX_OPEN_FILES: usize = 32;

pub struct Inserter {
    files: Arc<Files>,
    streams: Mutex<BTreeMap<usize, Arc<tokio::sync::Mutex<Stream>>>>,
}

struct Stream {
    buckets: Buckets,
    /// The row group being written. One at a time keeps the order, and holds the stream back.
    writing: Option<SpawnedTask<Result<()>>>,
}

/// A partition's number, and the stream whose own files these are.
type Shelf = (u64, usize);

struct Files {
    target: Arc<Target>,
    kind: Kind,
    schema: Arc<FileSchema>,
    /// Where the files' columns are in a batch of rows.
    columns: Vec<usize>,
    partitions: Partitions,
    /// Those that have room, the longest unused first.
    open: Mutex<VecDeque<(Shelf, ParquetFile)>>,
    complete: Mutex<Vec<(Shelf, DataFile)>>,
}

impl Inserter {
    pub fn of_rows(target: Arc<Target>) -> Result<Self> {
        let (fields, columns) = (target.file_fields(), target.stored.clone());
        Self::new(target, Kind::Data, fields, columns)
    }

    /// Takes rows that have their kind of change as a last column.
    pub fn of_changes(target: Arc<Target>) -> Result<Self> {
        let (mut fields, mut columns) = (target.file_fields(), target.stored.clone());
        fields.push(Field::new(CHANGE_COLUMNS[0], types::STRING, true));
        columns.push(target.snapshot.schema().fields().len());
        Self::new(target, Kind::Changes, fields, columns)
    }

    fn new(
        target: Arc<Target>,
        kind: Kind,
        fields: Vec<Field>,
        columns: Vec<usize>,
    ) -> Result<Self> {
        let partitions = Partitions::new(target.snapshot.layout().clone())?;
        let schema = Arc::new(FileSchema::new(fields)?);
        let files = Files {
            target,
            kind,
            schema,
            columns,
            partitions,
            open: Mutex::default(),
            complete: Mutex::default(),
        };
        Ok(Self { files: Arc::new(files), streams: Mutex::default() })
    }

    pub fn partitions(&self) -> &Partitions {
        &self.files.partitions
    }

    pub async fn insert(&self, number: usize, rows: RecordBatch) -> Result<()> {
        let Files { target, columns, partitions, .. } = &*self.files;
        let new = || {
            Arc::new(Stream { buckets: Buckets::new(target.memory.clone()), writing: None }.into())
        };
        let stream = self.streams.lock().entry(number).or_insert_with(new).clone();
        let mut stream = stream.lock().await;
        for rows in slices(&rows, target.group_rows.min(4 * BATCH_ROWS)) {
            for partition in
                stream.buckets.add(partitions.of_rows(&rows)?, &rows.project(columns)?)?
            {
                let bucket = &stream.buckets.all()[&partition];
                if can_go_early(bucket)
                    && (bucket.rows >= target.group_rows || bucket.held >= target.group_bytes)
                {
                    self.start_row_group(&mut stream, number, partition).await?;
                }
            }
            if stream.buckets.is_tight() {
                self.make_room(&mut stream, number).await?;
            }
        }
        Ok(())
    }

    async fn make_room(&self, stream: &mut Stream, number: usize) -> Result<()> {
        let worthwhile = self.files.target.group_bytes / 8;
        let buckets = stream.buckets.all();
        match buckets.iter().max_by_key(|(_, bucket)| bucket.held) {
            Some((&partition, bucket)) if can_go_early(bucket) && bucket.held >= worthwhile => {
                self.start_row_group(stream, number, partition).await
            }
            _ if buckets.values().map(|bucket| bucket.held).sum::<usize>() >= worthwhile => {
                stream.buckets.spill()
            }
            // It is other streams that hold the memory.
            _ => Ok(()),
        }
    }

    async fn start_row_group(
        &self,
        stream: &mut Stream,
        number: usize,
        partition: u64,
    ) -> Result<()> {
        stream.wait().await?;
        let (files, pieces) = (self.files.clone(), stream.buckets.remove(partition));
        let shelf = files.shelf(partition, number);
        stream.writing = Some(SpawnedTask::spawn(async move { files.append(shelf, pieces).await }));
        Ok(())
    }

    /// Writes the rows that are left, and hands over the files so far.
    pub async fn finish(&self) -> Result<Vec<DataFile>> {
        let streams = take(&mut *self.streams.lock());
        for stream in streams.values() {
            stream.lock().await.wait().await?;
        }
        let mut left: BTreeMap<Shelf, Vec<Piece>> =
            self.files.open.lock().iter().map(|(shelf, _)| (*shelf, Vec::new())).collect();
        for (&number, stream) in &streams {
            let buckets = &mut stream.lock().await.buckets;
            buckets.settle()?;
            for partition in buckets.all().keys().copied().collect_vec() {
                // Streams too short to have begun a file share one.
                let own = Some(self.files.shelf(partition, number))
                    .filter(|shelf| left.contains_key(shelf));
                left.entry(own.unwrap_or((partition, 0)))
                    .or_default()
                    .extend(buckets.remove(partition));
            }
        }
        file_by_file(
            left.into_iter()
                .map(|(shelf, pieces)| self.files.clone().finish(shelf, pieces))
                .collect(),
        )
        .await?;
        let complete = take(&mut *self.files.complete.lock());
        Ok(complete.into_iter().sorted_by_key(|(shelf, _)| *shelf).map(|(_, file)| file).collect())
    }
}

/// A partition whose rows had to be spilled is one of many, and is best written at the end in one go.
fn can_go_early(bucket: &Bucket) -> bool {
    !bucket.pieces.first().is_some_and(Piece::is_spilled)
}

impl Stream {
    async fn wait(&mut self) -> Result<()> {
        match self.writing.take() {
            Some(task) => task.await?,
            None => Ok(()),
        }
    }
}

impl Files {
    /// Streams keep to files of their own, but for a partitioned table that would make too many.
    fn shelf(&self, partition: u64, stream: usize) -> Shelf {
        (partition, if self.target.snapshot.layout().partitions.is_empty() { stream } else { 0 })
    }

    async fn append(&self, shelf: Shelf, pieces: Vec<Piece>) -> Result<()> {
        let batches: Vec<_> = pieces.into_iter().map(|piece| piece.load()).try_collect()?;
        let (schema, rows) = (self.schema.clone(), batches.iter().map(RecordBatch::num_rows).sum());
        let encode = move |column| {
            schema.encode(column, batches.iter().map(|rows| Ok(rows.column(column).clone())))
        };
        let chunks = column_by_column(self.columns.len(), rows, encode).await?;
        let mut file = match self.take_open(shelf) {
            Some(file) => file,
            None => ParquetFile::new(
                self.target.clone(),
                self.kind,
                self.partitions.values(shelf.0),
                &self.schema,
            )?,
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

    async fn finish(self: Arc<Self>, shelf: Shelf, pieces: Vec<Piece>) -> Result<()> {
        for pieces in in_runs(pieces, self.target.group_rows, self.target.group_bytes) {
            let _room = self.target.admit(2 * total_bytes(&pieces)).await?;
            self.append(shelf, pieces).await?;
        }
        while let Some(file) = self.take_open(shelf) {
            self.close(shelf, file).await?;
        }
        Ok(())
    }

    fn take_open(&self, shelf: Shelf) -> Option<ParquetFile> {
        let mut open = self.open.lock();
        let position = open.iter().position(|(other, _)| *other == shelf)?;
        open.remove(position).map(|(_, file)| file)
    }

    async fn close(&self, shelf: Shelf, file: ParquetFile) -> Result<()> {
        let file = file.finish().await?;
        self.complete.lock().push((shelf, file));
        Ok(())
    }
}
