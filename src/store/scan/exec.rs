//! The physical scan: which partition of the plan reads which row groups.
//!
//! Small files are dealt out whole. Every partition opens a large file and takes every n-th of the
//! row groups that the filter leaves, so the work is even wherever in the table those are.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::{Precision, Statistics};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{StreamExt, TryStreamExt};

use super::{FileScan, Reader};
use crate::diagnostic::{Diagnostic, counted};

/// A file of this many bytes is worth sharing between partitions.
const LARGE_FILE: u64 = 4 << 20;
/// Less than this is read by one partition, which keeps a small table's rows in order.
const SMALL_SCAN: u64 = 256 << 10;
const FILES_OPENED_AHEAD: usize = 8;

#[derive(Debug)]
pub struct ScanExec {
    reader: Arc<Reader>,
    files: Arc<[FileScan]>,
    properties: Arc<PlanProperties>,
    rows: Precision<usize>,
}

impl ScanExec {
    pub fn new(reader: Reader, files: Vec<FileScan>, max_partitions: usize) -> Self {
        let bytes: u64 = files.iter().map(|scan| scan.file.size).sum();
        let partitions = match files.iter().any(|scan| scan.file.size >= LARGE_FILE) {
            true => max_partitions,
            false if bytes < SMALL_SCAN => 1,
            false => max_partitions.min(files.len()),
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(reader.schema.clone()),
            Partitioning::UnknownPartitioning(partitions.max(1)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let rows = files
            .iter()
            .map(|scan| scan.file.live_rows().filter(|_| scan.only_deleted_in.is_none()));
        let rows = match rows.sum::<Option<u64>>() {
            Some(rows) if reader.filter.skips_row_groups() || reader.row_ids.is_some() => {
                Precision::Inexact(rows as usize)
            }
            Some(rows) => Precision::Exact(rows as usize),
            None => Precision::Absent,
        };
        Self {
            reader: Arc::new(reader),
            files: files.into(),
            properties: Arc::new(properties),
            rows,
        }
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "DeltaScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let sharers = partition.map_or(1, |_| self.properties.partitioning.partition_count());
        let rows = if sharers == 1 {
            self.rows
        } else {
            self.rows.map(|rows| rows / sharers).to_inexact()
        };
        Ok(Arc::new(Statistics::new_unknown(&self.reader.schema).with_num_rows(rows)))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (partitions, batch_size) =
            (self.properties.partitioning.partition_count(), context.session_config().batch_size());
        let is_mine = move |turn: usize| turn % partitions == partition;
        let mine: Vec<_> = (0..self.files.len())
            .filter(|&file| is_mine(file) || self.files[file].file.size >= LARGE_FILE)
            .collect();
        let (reader, files) = (self.reader.clone(), self.files.clone());
        let opened = futures::stream::iter(mine).map(move |index| {
            let (reader, files) = (reader.clone(), files.clone());
            async move {
                let open = Arc::new(reader.open(&files[index]).await?);
                let is_shared = files[index].file.size >= LARGE_FILE;
                let groups = open
                    .row_groups
                    .clone()
                    .into_iter()
                    .enumerate()
                    .filter(move |(turn, _)| !is_shared || is_mine(index + turn));
                let streams = groups
                    .map(move |(_, group)| reader.clone().read(open.clone(), group, batch_size));
                Ok::<_, Diagnostic>(futures::stream::iter(streams).try_flatten())
            }
        });
        let batches =
            opened.buffered(FILES_OPENED_AHEAD).try_flatten().map_err(DataFusionError::from);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let columns =
            itertools::join(self.reader.schema.fields().iter().map(|field| field.name()), ", ");
        write!(f, "DeltaScan: {}, columns=[{columns}]", counted(self.files.len() as u64, "file"))
    }
}
