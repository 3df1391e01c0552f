//! The updates and deletes of a statement, gathered in any order and handed out by row group.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use itertools::Itertools;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::buckets::{Buckets, Piece};
use super::target::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::store::{DataFile, ROW_BITS, ROW_ID};

/// Updates are kept in buckets of 65,536 neighbouring rows.
const BUCKET_BITS: u32 = 16;

pub struct PendingEdits {
    target: Arc<Target>,
    deleted: Mutex<BTreeMap<usize, RoaringTreemap>>,
    dropped: Mutex<BTreeSet<usize>>,
    assigned: Mutex<Vec<Assigned>>,
    /// A task takes one of these while it adds to it, so that no task waits for another's spill.
    shards: Mutex<Vec<Buckets>>,
}

#[derive(Clone, Copy)]
pub struct Assigned {
    pub column: usize,
    pub has_nulls: bool,
}

/// What a statement does to one file.
pub struct FileEdit {
    pub index: usize,
    pub file: Arc<DataFile>,
    pub drops_file: bool,
    pub deleted: RoaringTreemap,
    pub updated_rows: usize,
}

/// Every updated row: its new values, and then its id.
pub struct Updates {
    pub assigned: Vec<Assigned>,
    shards: Vec<Buckets>,
}

fn first_id(file: usize) -> u64 {
    (file as u64) << ROW_BITS
}

impl PendingEdits {
    pub fn new(target: Arc<Target>) -> Self {
        Self {
            target,
            deleted: Mutex::default(),
            dropped: Mutex::default(),
            assigned: Mutex::default(),
            shards: Mutex::default(),
        }
    }

    pub fn update(&self, ids: Int64Array, values: RecordBatch) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.note_assigned(&values)?;
        let keys = ids.values().iter().map(|&id| id as u64 >> BUCKET_BITS).collect_vec();
        let (schema, mut columns, _) = values.into_parts();
        let fields = schema
            .fields()
            .iter()
            .map(|field| Field::new(field.name(), field.data_type().clone(), true));
        let schema =
            Schema::new(fields.chain([Field::new(ROW_ID, DataType::Int64, true)]).collect_vec());
        columns.push(Arc::new(ids));
        let mut shard =
            self.shards.lock().pop().unwrap_or_else(|| Buckets::new(self.target.memory.clone()));
        shard.add(&keys, &RecordBatch::try_new(schema.into(), columns)?)?;
        if shard.is_tight() {
            shard.spill()?;
        }
        self.shards.lock().push(shard);
        Ok(())
    }

    fn note_assigned(&self, values: &RecordBatch) -> Result<()> {
        let mut assigned = self.assigned.lock();
        if assigned.is_empty() {
            let table = self.target.snapshot.schema();
            for field in values.schema_ref().fields() {
                assigned.push(Assigned { column: table.index_of(field.name())?, has_nulls: false });
            }
        }
        for (assigned, values) in assigned.iter_mut().zip(values.columns()) {
            assigned.has_nulls |= values.logical_null_count() > 0;
        }
        Ok(())
    }

    pub fn delete(&self, ids: &Int64Array) {
        let mut deleted = self.deleted.lock();
        for ids in ids.values().chunk_by(|a, b| a >> ROW_BITS == b >> ROW_BITS) {
            let file = (ids[0] >> ROW_BITS) as usize;
            deleted
                .entry(file)
                .or_default()
                .extend(ids.iter().map(|&id| id as u64 - first_id(file)));
        }
    }

    pub fn delete_files(&self, files: impl IntoIterator<Item = usize>) {
        self.dropped.lock().extend(files);
    }

    pub fn finish(self) -> Result<(Updates, Vec<FileEdit>)> {
        let mut shards = std::mem::take(&mut *self.shards.lock());
        let mut updated: BTreeMap<usize, usize> = BTreeMap::new();
        for shard in &mut shards {
            shard.settle()?;
            for (key, bucket) in shard.all() {
                *updated.entry((key >> (ROW_BITS - BUCKET_BITS)) as usize).or_default() +=
                    bucket.rows;
            }
        }
        let (mut deleted, dropped) = (self.deleted.lock(), self.dropped.lock());
        let touched: BTreeSet<usize> =
            updated.keys().chain(deleted.keys()).chain(&*dropped).copied().collect();
        let edits = touched.into_iter().map(|index| {
            let file = self
                .target
                .snapshot
                .files()
                .get(index)
                .ok_or_else(|| Diagnostic::internal("a row id of no file"))?;
            let deleted = deleted.remove(&index).unwrap_or_default();
            let drops_file = dropped.contains(&index)
                || Some(deleted.len()) == file.live_rows().filter(|&rows| rows > 0);
            let updated_rows = updated.get(&index).copied().unwrap_or(0);
            Ok(FileEdit { index, file: file.clone(), drops_file, deleted, updated_rows })
        });
        let edits = edits.collect::<Result<_>>()?;
        Ok((Updates { assigned: self.assigned.lock().clone(), shards }, edits))
    }
}

impl Updates {
    /// Where a column is among the assigned ones.
    pub fn slot(&self, column: usize) -> Option<usize> {
        self.assigned.iter().position(|assigned| assigned.column == column)
    }

    /// The pieces that hold the updates of some rows of a file, and perhaps of their neighbours.
    pub fn near(&self, file: usize, rows: &Range<u64>) -> Vec<Piece> {
        let keys = (first_id(file) + rows.start) >> BUCKET_BITS
            ..=(first_id(file) + rows.end - 1) >> BUCKET_BITS;
        let buckets = self.shards.iter().flat_map(|shard| shard.all().range(keys.clone()));
        buckets.flat_map(|(_, bucket)| bucket.pieces.iter().cloned()).collect()
    }
}

/// The updates of one row group, in the order of its rows.
pub struct GroupUpdates {
    /// Counted from the start of the row group.
    pub positions: Vec<usize>,
    pieces: Vec<RecordBatch>,
    /// The piece and the row in it, for each position.
    places: Vec<(usize, usize)>,
}

impl GroupUpdates {
    pub fn load(pieces: &[Piece], file: usize, rows: &Range<u64>) -> Result<Self> {
        let pieces: Vec<_> = pieces.iter().map(Piece::load).try_collect()?;
        let ids = first_id(file) + rows.start..first_id(file) + rows.end;
        let mut found = Vec::new();
        for (number, piece) in pieces.iter().enumerate() {
            let all = piece.column(piece.num_columns() - 1).as_primitive::<Int64Type>().values();
            let within = all.iter().enumerate().filter(|(_, id)| ids.contains(&(**id as u64)));
            found
                .extend(within.map(|(row, &id)| ((id as u64 - ids.start) as usize, (number, row))));
        }
        // Ids tend to arrive in ascending runs, which this sort merges.
        found.sort_by_key(|(position, _)| *position);
        if found.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(Diagnostic::internal("a row was updated twice"));
        }
        let (positions, places) = found.into_iter().unzip();
        Ok(Self { positions, pieces, places })
    }

    /// The updates for which `keep` is set.
    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        let (positions, places) =
            keep.set_indices().map(|index| (self.positions[index], self.places[index])).unzip();
        Self { positions, pieces: self.pieces.clone(), places }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// The new values of one assigned column, for some of the updates.
    pub fn values(&self, slot: usize, updates: Range<usize>) -> Result<ArrayRef> {
        let arrays: Vec<&dyn Array> =
            self.pieces.iter().map(|piece| piece.column(slot).as_ref()).collect();
        Ok(interleave(&arrays, &self.places[updates])?)
    }

    pub fn mask(&self, rows: usize) -> BooleanBuffer {
        mask_of(self.positions.iter().copied(), rows)
    }
}

pub fn mask_of(positions: impl Iterator<Item = usize>, rows: usize) -> BooleanBuffer {
    let mut mask = BooleanBufferBuilder::new(rows);
    mask.append_n(rows, false);
    positions.for_each(|position| mask.set_bit(position, true));
    mask.finish()
}

/// Which rows of a range are in a set.
pub fn mask_within(set: &RoaringTreemap, rows: &Range<u64>) -> BooleanBuffer {
    let mut positions = set.iter();
    positions.advance_to(rows.start);
    let within = positions.take_while(|position| *position < rows.end);
    mask_of(
        within.map(|position| (position - rows.start) as usize),
        (rows.end - rows.start) as usize,
    )
}
