//! Rows sorted into numbered buckets, kept in memory while it lasts and in a temporary file after that.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::mem::take;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;

use super::arrays::{byte_size, compact};
use super::target::{MIB, Memory};
use crate::diagnostic::{Diagnostic, Result};

/// Rows that scatter over more buckets than this wait for others, so that pieces are not tiny.
const FEW_BUCKETS: usize = 16;
const UNSORTED_BYTES: usize = 16 * MIB;

/// What an array costs beyond its values.
const ARRAY_OVERHEAD: usize = 200;

pub struct Buckets {
    memory: Arc<Memory>,
    buckets: BTreeMap<u64, Bucket>,
    unsorted: Vec<RecordBatch>,
    unsorted_keys: Vec<u64>,
    unsorted_bytes: usize,
    file: Option<Arc<Mutex<File>>>,
    tight: bool,
}

#[derive(Default)]
pub struct Bucket {
    /// In order of arrival, so those on disk come first.
    pub pieces: Vec<Piece>,
    pub rows: usize,
    /// The bytes of the pieces in memory.
    pub held: usize,
}

#[derive(Clone)]
pub struct Piece {
    pub rows: usize,
    pub bytes: usize,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Memory(RecordBatch),
    /// From this offset on.
    Disk(Arc<Mutex<File>>, u64),
}

impl Buckets {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self {
            memory,
            buckets: BTreeMap::new(),
            unsorted: Vec::new(),
            unsorted_keys: Vec::new(),
            unsorted_bytes: 0,
            file: None,
            tight: false,
        }
    }

    /// Puts each row in the bucket with its key. Returns the keys of the buckets that grew.
    pub fn add(&mut self, keys: &[u64], rows: &RecordBatch) -> Result<Vec<u64>> {
        if self.unsorted.is_empty() && keys.iter().dedup().unique().nth(FEW_BUCKETS).is_none() {
            return self.distribute(keys, rows);
        }
        self.unsorted.push(compact(rows, 4)?);
        self.unsorted_keys.extend(keys);
        self.unsorted_bytes += batch_size(rows);
        if self.unsorted_bytes < UNSORTED_BYTES { Ok(Vec::new()) } else { self.settle() }
    }

    /// Sorts the rows that were waiting for others.
    pub fn settle(&mut self) -> Result<Vec<u64>> {
        let Some(schema) = self.unsorted.first().map(RecordBatch::schema) else {
            return Ok(Vec::new());
        };
        let rows = concat_batches(&schema, &take(&mut self.unsorted))?;
        self.unsorted_bytes = 0;
        let keys = take(&mut self.unsorted_keys);
        self.distribute(&keys, &rows)
    }

    fn distribute(&mut self, keys: &[u64], rows: &RecordBatch) -> Result<Vec<u64>> {
        if let Ok(&key) = keys.iter().all_equal_value() {
            self.put(key, rows)?;
            return Ok(vec![key]);
        }
        let mut members: HashMap<u64, Vec<u32>> = HashMap::default();
        keys.iter().zip(0..).for_each(|(&key, row)| members.entry(key).or_default().push(row));
        let grown = members.keys().copied().sorted().collect();
        for (key, members) in members {
            self.put(key, &take_record_batch(rows, &UInt32Array::from(members))?)?;
        }
        Ok(grown)
    }

    fn put(&mut self, key: u64, rows: &RecordBatch) -> Result<()> {
        let bytes = batch_size(rows) + ARRAY_OVERHEAD * rows.num_columns();
        let bucket = self.buckets.entry(key).or_default();
        bucket.pieces.push(Piece {
            rows: rows.num_rows(),
            bytes,
            place: Place::Memory(compact(rows, 4)?),
        });
        bucket.rows += rows.num_rows();
        bucket.held += bytes;
        self.tight = !self.memory.hold(bytes);
        Ok(())
    }

    /// Whether memory ran short with the last rows, and none has been given back since.
    pub fn is_tight(&self) -> bool {
        self.tight
    }

    pub fn all(&self) -> &BTreeMap<u64, Bucket> {
        &self.buckets
    }

    pub fn remove(&mut self, key: u64) -> Vec<Piece> {
        let bucket = self.buckets.remove(&key).unwrap_or_default();
        self.memory.release(bucket.held);
        self.tight = false;
        bucket.pieces
    }

    /// Moves every bucket's rows to disk.
    pub fn spill(&mut self) -> Result<()> {
        let failed = |error: Diagnostic| {
            error
                .context("memory is short, and rows could not be put in a temporary file")
                .help("raise --memory-limit, or set TMPDIR to a folder with more room")
        };
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(
                tempfile::tempfile().map_err(|error| failed(error.into()))?,
            ))),
        };
        for bucket in self.buckets.values_mut().filter(|bucket| bucket.held > 0) {
            let held = bucket.pieces.split_off(bucket.pieces.partition_point(Piece::is_spilled));
            for pieces in in_runs(held, usize::MAX, MIB) {
                bucket.pieces.push(Piece::spill(&pieces, file).map_err(failed)?);
            }
            self.memory.release(take(&mut bucket.held));
        }
        self.tight = false;
        Ok(())
    }
}

/// Cuts a list of pieces after each run that reaches either size.
pub fn in_runs(pieces: Vec<Piece>, max_rows: usize, max_bytes: usize) -> Vec<Vec<Piece>> {
    let (mut runs, mut run, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
    for piece in pieces {
        (rows, bytes) = (rows + piece.rows, bytes + piece.bytes);
        run.push(piece);
        if rows >= max_rows || bytes >= max_bytes {
            runs.push(take(&mut run));
            (rows, bytes) = (0, 0);
        }
    }
    runs.extend((!run.is_empty()).then_some(run));
    runs
}

pub fn total_bytes(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.bytes).sum()
}

fn batch_size(rows: &RecordBatch) -> usize {
    rows.columns().iter().map(byte_size).sum()
}

impl Piece {
    pub fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(..))
    }

    fn spill(pieces: &[Piece], file: &Arc<Mutex<File>>) -> Result<Self> {
        let batches: Vec<_> = pieces.iter().map(Piece::load).try_collect()?;
        let rows = compact(&concat_batches(&batches[0].schema(), &batches)?, 1)?;
        let mut out = file.lock();
        let start = out.seek(SeekFrom::End(0))?;
        let mut writer = StreamWriter::try_new(BufWriter::new(&mut *out), &rows.schema())?;
        writer.write(&rows)?;
        writer.into_inner()?.flush()?;
        Ok(Self {
            rows: rows.num_rows(),
            bytes: batch_size(&rows),
            place: Place::Disk(file.clone(), start),
        })
    }

    pub fn load(&self) -> Result<RecordBatch> {
        let (file, start) = match &self.place {
            Place::Memory(rows) => return Ok(rows.clone()),
            Place::Disk(file, start) => (file, start),
        };
        let mut file = file.lock();
        file.seek(SeekFrom::Start(*start))?;
        let reader = StreamReader::try_new(&*file, None)?;
        // SAFETY: these are the bytes that `spill` wrote from valid arrays, to a file that has no name.
        let rows = unsafe { reader.with_skip_validation(true) }.next().transpose()?;
        rows.ok_or_else(|| Diagnostic::internal("a temporary file lost its rows"))
    }
}
