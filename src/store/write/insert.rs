//! New rows to new files.
//!
//! Each stream gathers its rows by partition. A bucket that has a row group's worth is encoded while
//! the stream goes on. When memory runs short the fullest bucket goes early, unless the rows are spread
//! too thin: then all wait on disk, so that each partition still ends up in few files.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Field;
use datafusion::common::runtime::SpawnedTask;
use itertools::Itertools;
use parking_lot::Mutex;

use super::arrays::{BATCH_ROWS, slices};
use super::buckets::{Bucket, Buckets, Piece};
use super::file::Kind;
use super::partitions::Partitions;
use super::passage::Passage;
use super::shelves::{Shelf, Shelves};
use super::target::{Target, file_by_file};
use crate::diagnostic::Result;
use crate::store::DataFile;
use crate::store::layout::CHANGE_COLUMNS;
use crate::types;

pub struct Inserter {
    shelves: Arc<Shelves>,
    streams: Mutex<BTreeMap<usize, Arc<tokio::sync::Mutex<Stream>>>>,
}

struct Stream {
    number: usize,
    buckets: Buckets,
    passage: Option<Passage>,
    /// The row group being written. One at a time keeps the order, and holds the stream back.
    writing: Option<SpawnedTask<Result<()>>>,
}

impl Inserter {
    pub fn of_rows(target: Arc<Target>) -> Result<Self> {
        let (fields, columns) = (target.file_fields(), target.stored.clone());
        Ok(Self::new(Shelves::new(target, Kind::Data, fields, columns)?))
    }

    /// Takes rows that have their kind of change as a last column.
    pub fn of_changes(target: Arc<Target>) -> Result<Self> {
        let (mut fields, mut columns) = (target.file_fields(), target.stored.clone());
        fields.push(Field::new(CHANGE_COLUMNS[0], types::STRING, true));
        columns.push(target.snapshot.schema().fields().len());
        Ok(Self::new(Shelves::new(target, Kind::Changes, fields, columns)?))
    }

    fn new(shelves: Shelves) -> Self {
        Self { shelves: Arc::new(shelves), streams: Mutex::default() }
    }

    pub fn partitions(&self) -> &Partitions {
        &self.shelves.partitions
    }

    pub async fn insert(&self, number: usize, rows: RecordBatch) -> Result<()> {
        let Shelves { target, columns, partitions, .. } = &*self.shelves;
        let new = || {
            let buckets = Buckets::new(target.memory.clone());
            Arc::new(Stream { number, buckets, passage: None, writing: None }.into())
        };
        let stream = self.streams.lock().entry(number).or_insert_with(new).clone();
        let mut stream = stream.lock().await;
        if rows.num_rows() == 0 {
            return Ok(());
        }
        let (keys, rows) = (partitions.of_rows(&rows)?, rows.project(columns)?);
        if self.pass(&mut stream, &keys, &rows).await? {
            return Ok(());
        }
        self.gather(&mut stream, &keys, &rows).await
    }

    /// Takes the rows as part of a row group that is copied, if they can be.
    async fn pass(&self, stream: &mut Stream, keys: &[u64], rows: &RecordBatch) -> Result<bool> {
        let target = &self.shelves.target;
        let decoded = target.provenance.as_ref().and_then(|known| known.of(rows.columns()));
        let Some((decoded, &partition)) = decoded.zip(keys.iter().all_equal_value().ok()) else {
            return self.abandon_passage(stream).await.map(|()| false);
        };
        let follows = match &mut stream.passage {
            Some(passage) => passage.follow(&decoded, rows, partition)?,
            None => false,
        };
        if !follows {
            self.abandon_passage(stream).await?;
            stream.passage = Passage::begin(target, &decoded, rows, partition)?;
        }
        let is_taken = stream.passage.is_some();
        if let Some(passage) = stream.passage.take_if(|passage| passage.is_whole()) {
            let (shelves, shelf) =
                (self.shelves.clone(), self.shelves.shelf(partition, stream.number));
            let schema = passage.file_schema();
            stream
                .write(async move { shelves.append(shelf, schema, passage.chunks().await?).await })
                .await?;
        }
        Ok(is_taken)
    }

    async fn abandon_passage(&self, stream: &mut Stream) -> Result<()> {
        let Some(passage) = stream.passage.take() else { return Ok(()) };
        let partition = passage.partition;
        for rows in passage.give_back()? {
            let rows = rows?;
            self.gather(stream, &vec![partition; rows.num_rows()], &rows).await?;
        }
        Ok(())
    }

    /// Puts each row in the bucket of its partition, and encodes the buckets that are due.
    async fn gather(&self, stream: &mut Stream, keys: &[u64], rows: &RecordBatch) -> Result<()> {
        let target = &self.shelves.target;
        let step = target.group_rows.min(4 * BATCH_ROWS);
        for (keys, rows) in keys.chunks(step).zip(slices(rows, step)) {
            for partition in stream.buckets.add(keys, &rows)? {
                let bucket = &stream.buckets.all()[&partition];
                if can_go_early(bucket)
                    && (bucket.rows >= target.group_rows || bucket.held >= target.group_bytes)
                {
                    self.start_row_group(stream, partition).await?;
                }
            }
            if stream.buckets.is_tight() {
                self.make_room(stream).await?;
            }
        }
        Ok(())
    }

    async fn make_room(&self, stream: &mut Stream) -> Result<()> {
        let worthwhile = self.shelves.target.group_bytes / 8;
        let buckets = stream.buckets.all();
        match buckets.iter().max_by_key(|(_, bucket)| bucket.held) {
            Some((&partition, bucket)) if can_go_early(bucket) && bucket.held >= worthwhile => {
                self.start_row_group(stream, partition).await
            }
            _ if buckets.values().map(|bucket| bucket.held).sum::<usize>() >= worthwhile => {
                stream.buckets.spill()
            }
            // It is other streams that hold the memory.
            _ => Ok(()),
        }
    }

    async fn start_row_group(&self, stream: &mut Stream, partition: u64) -> Result<()> {
        // Until the last row group is written, this one's rows count as held.
        stream.wait().await?;
        let (shelves, pieces) = (self.shelves.clone(), stream.buckets.remove(partition));
        let shelf = shelves.shelf(partition, stream.number);
        stream.write(async move { shelves.encode(shelf, pieces).await }).await
    }

    /// Writes the rows that are left, and hands over the files so far.
    pub async fn finish(&self) -> Result<Vec<DataFile>> {
        let streams = take(&mut *self.streams.lock());
        for stream in streams.values() {
            let mut stream = stream.lock().await;
            self.abandon_passage(&mut stream).await?;
            stream.wait().await?;
        }
        let mut left: BTreeMap<Shelf, Vec<Piece>> =
            self.shelves.begun().into_iter().map(|shelf| (shelf, Vec::new())).collect();
        for (&number, stream) in &streams {
            let buckets = &mut stream.lock().await.buckets;
            buckets.settle()?;
            for partition in buckets.all().keys().copied().collect_vec() {
                // Streams too short to have begun a file share one.
                let own = Some(self.shelves.shelf(partition, number))
                    .filter(|shelf| left.contains_key(shelf));
                left.entry(own.unwrap_or((partition, 0)))
                    .or_default()
                    .extend(buckets.remove(partition));
            }
        }
        file_by_file(
            left.into_iter()
                .map(|(shelf, pieces)| self.shelves.clone().finish(shelf, pieces))
                .collect(),
        )
        .await?;
        Ok(self.shelves.take_complete())
    }
}

/// A partition whose rows had to be spilled is one of many, and is best written at the end in one go.
fn can_go_early(bucket: &Bucket) -> bool {
    !bucket.pieces.first().is_some_and(Piece::is_spilled)
}

impl Stream {
    async fn write(
        &mut self,
        job: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        self.wait().await?;
        self.writing = Some(SpawnedTask::spawn(job));
        Ok(())
    }

    async fn wait(&mut self) -> Result<()> {
        match self.writing.take() {
            Some(task) => task.await?,
            None => Ok(()),
        }
    }
}
