//! The physical scan: which partition of the plan reads which row groups.
//!
//! Small files are dealt out whole. Every partition opens a large file and takes every n-th of the
//! row groups that the filter leaves, so the work is even wherever in the table those are.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::leaf::{Batches, leaf};
use super::{FileScan, Reader};
use crate::diagnostic::{Diagnostic, counted};

/// A file of this many bytes is worth sharing between partitions.
const LARGE_FILE: u64 = 4 << 20;
/// Less than this is read by one partition, which keeps a small table's rows in order.
const SMALL_SCAN: u64 = 256 << 10;
const FILES_OPENED_AHEAD: usize = 8;

struct Scan {
    reader: Arc<Reader>,
    files: Vec<FileScan>,
    partitions: usize,
}

impl Reader {
    /// The operator that reads these files.
    pub fn over(self, files: Vec<FileScan>, max_partitions: usize) -> Arc<dyn ExecutionPlan> {
        let bytes: u64 = files.iter().map(|scan| scan.file.size).sum();
        let partitions = match files.iter().any(|scan| scan.file.size >= LARGE_FILE) {
            true => max_partitions,
            false if bytes < SMALL_SCAN => 1,
            false => max_partitions.min(files.len()),
        };
        let rows = files
            .iter()
            .map(|scan| scan.file.live_rows().filter(|_| scan.only_deleted_in.is_none()));
        let rows = match rows.sum::<Option<u64>>() {
            Some(rows) if self.filter.skips_row_groups() || self.row_ids.is_some() => {
                Precision::Inexact(rows as usize)
            }
            Some(rows) => Precision::Exact(rows as usize),
            None => Precision::Absent,
        };
        let schema = self.schema.clone();
        let columns = schema.fields().iter().map(|field| field.name()).join(", ");
        let description =
            format!("DeltaScan: {}, columns=[{columns}]", counted(files.len() as u64, "file"));
        let scan = Arc::new(Scan { reader: Arc::new(self), files, partitions });
        leaf(description, schema, partitions, rows, move |partition, batch_rows| {
            scan.clone().read(partition, batch_rows)
        })
    }
}

impl Scan {
    fn read(self: Arc<Self>, partition: usize, batch_rows: usize) -> Batches {
        let partitions = self.partitions;
        let is_mine = move |turn: usize| turn % partitions == partition;
        let mine = (0..self.files.len()).filter(|&file| is_mine(file) || self.is_shared(file));
        let opened = stream::iter(mine.collect_vec()).map(move |file| {
            let scan = self.clone();
            async move {
                let open = Arc::new(scan.reader.open(&scan.files[file]).await?);
                let is_shared = scan.is_shared(file);
                let groups = open.row_groups.clone().into_iter().enumerate();
                let streams =
                    groups.filter(move |(turn, _)| !is_shared || is_mine(file + turn)).map(
                        move |(_, group)| scan.reader.clone().read(open.clone(), group, batch_rows),
                    );
                Ok::<_, Diagnostic>(stream::iter(streams).flatten())
            }
        });
        opened.buffered(FILES_OPENED_AHEAD).try_flatten().boxed()
    }

    fn is_shared(&self, file: usize) -> bool {
        self.files[file].file.size >= LARGE_FILE
    }
}
