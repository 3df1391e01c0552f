//! The tables that are made in memory: `range(..)`, a caller's data frame, and a plan that must
//! run only once.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::catalog::empty::EmptyTable;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::stats::{Precision, Statistics};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::OnceCell;

use super::relabelled;
use crate::query::optimize::optimize;
use crate::store::leaf;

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

    fn row_count(&self) -> Precision<usize> {
        // DataFusion multiplies counts of rows without a check.
        if self.rows > 1 << 48 { Precision::Inexact(1 << 48) } else { Precision::Exact(self.rows) }
    }

    fn batch(
        self,
        rows: std::ops::Range<usize>,
        schema: &SchemaRef,
    ) -> crate::diagnostic::Result<RecordBatch> {
        // The product may wrap, and the sum is right all the same.
        let ids =
            rows.clone().map(|row| self.start.wrapping_add(self.step.wrapping_mul(row as i64)));
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(ids));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            vec![ids; schema.fields().len()],
            &options,
        )?)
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
        Some(Statistics::new_unknown(&self.schema()).with_num_rows(self.row_count()))
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (range, schema) =
            (*self, datafusion::common::project_schema(&self.schema(), projection)?);
        let Self { start, step, rows } = range;
        let description = format!("Range: start={start}, step={step}, rows={rows}");
        Ok(leaf(description, schema.clone(), 1, self.row_count(), move |_, size| {
            let schema = schema.clone();
            let batch = move |first| range.batch(first..rows.min(first + size), &schema);
            futures::stream::iter((0..rows).step_by(size).map(batch)).boxed()
        }))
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
