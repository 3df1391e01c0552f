//! The tables that are made in memory: `range(..)`, a caller's data frame, and a plan that must
//! run only once.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::catalog::empty::EmptyTable;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::stats::{Precision, Statistics};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use tokio::sync::OnceCell;

use super::relabelled;
use crate::query::optimize::optimize;

/// How many rows a table has, if that is known before it is read.
pub fn row_count(table: &dyn TableProvider) -> Option<usize> {
    if let Some(memory) = table.downcast_ref::<MemTable>() {
        let rows =
            |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        return memory
            .batches
            .iter()
            .map(|partition| Some(rows(&partition.try_read().ok()?)))
            .sum();
    }
    if table.is::<EmptyTable>() || table.is::<CteWorkTable>() {
        return Some(0);
    }
    table.statistics()?.num_rows.get_value().copied()
}

/// The numbers from `start` by `step`, in one column `id`.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    start: i64,
    step: i64,
    rows: usize,
}

impl Range {
    /// `end` is left out, and `step` is not 0.
    pub fn new(start: i64, end: i64, step: i64) -> Self {
        let distance = ((i128::from(end) - i128::from(start)) * i128::from(step.signum())).max(0);
        let rows = distance.unsigned_abs().div_ceil(step.unsigned_abs().max(1).into());
        Self { start, step, rows: usize::try_from(rows).unwrap_or(usize::MAX) }
    }

    fn statistics(&self, schema: &Schema) -> Statistics {
        // DataFusion multiplies counts of rows without a check.
        let rows = if self.rows > 1 << 48 {
            Precision::Inexact(1 << 48)
        } else {
            Precision::Exact(self.rows)
        };
        Statistics::new_unknown(schema).with_num_rows(rows)
    }
}

#[async_trait]
impl TableProvider for Range {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, false)]))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Range::statistics(self, &self.schema()))
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = EquivalenceProperties::new(datafusion::common::project_schema(
            &self.schema(),
            projection,
        )?);
        let properties = PlanProperties::new(
            columns,
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(RangeExec { range: *self, properties: Arc::new(properties) }))
    }
}

#[derive(Debug)]
struct RangeExec {
    range: Range,
    properties: Arc<PlanProperties>,
}

impl ExecutionPlan for RangeExec {
    fn name(&self) -> &str {
        "Range"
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

    fn partition_statistics(&self, _: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(Arc::new(self.range.statistics(&self.schema())))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (Range { start, step, rows }, size, schema) =
            (self.range, context.session_config().batch_size(), self.schema());
        let batches = (0..rows).step_by(size).map(move |first| {
            let length = size.min(rows - first);
            // The product may wrap, and the sum is right all the same.
            let ids = (first..first + length)
                .map(|row| start.wrapping_add(step.wrapping_mul(row as i64)));
            let columns = schema
                .fields()
                .iter()
                .map(|_| Arc::new(Int64Array::from_iter_values(ids.clone())) as ArrayRef);
            Ok(RecordBatch::try_new_with_options(
                schema.clone(),
                columns.collect(),
                &RecordBatchOptions::new().with_row_count(Some(length)),
            )?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(batches))))
    }
}

impl DisplayAs for RangeExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Range { start, step, rows } = self.range;
        write!(f, "Range: start={start}, step={step}, rows={rows}")
    }
}

/// A data frame's plan. It means what DataFusion takes it to mean, so DataFusion's own analyzer
/// and optimizer work on it, and writ sees only its rows.
#[derive(Debug)]
pub struct Frame {
    plan: LogicalPlan,
}

impl Frame {
    pub fn new(plan: LogicalPlan) -> Self {
        Self { plan }
    }
}

#[async_trait]
impl TableProvider for Frame {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut plan = LogicalPlanBuilder::from(self.plan.clone());
        if let Some(positions) = projection {
            plan = plan.select(positions.iter().copied())?;
        }
        let context =
            SessionContext::new_with_config_rt(state.config().clone(), state.runtime_env().clone());
        context.state().create_physical_plan(&plan.build()?).await
    }
}

/// A plan whose rows are kept in memory from its first scan on.
#[derive(Debug)]
pub struct Once {
    plan: LogicalPlan,
    rows: OnceCell<(MemTable, MemoryReservation)>,
}

impl Once {
    pub fn new(plan: LogicalPlan) -> Self {
        Self { plan, rows: OnceCell::new() }
    }

    async fn run(&self, state: &dyn Session) -> Result<(MemTable, MemoryReservation)> {
        let plan = optimize(self.plan.clone(), false)?;
        let plan = DefaultPhysicalPlanner::default().create_physical_plan(&plan, state).await?;
        let held = MemoryConsumer::new("a CTE").register(&state.runtime_env().memory_pool);
        let (mut stream, mut batches) = (execute_stream(plan, state.task_ctx())?, Vec::new());
        while let Some(batch) = stream.try_next().await? {
            held.try_grow(batch.get_array_memory_size())?;
            batches.push(relabelled(&batch, self.schema())?);
        }
        Ok((MemTable::try_new(self.schema(), vec![batches])?, held))
    }
}

#[async_trait]
impl TableProvider for Once {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (rows, _) = self.rows.get_or_try_init(|| self.run(state)).await?;
        rows.scan(state, projection, &[], limit).await
    }
}
