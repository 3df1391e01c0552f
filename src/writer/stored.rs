//! Plain reads of a table's stored values, for what the writer itself needs to know.
//!
//! Filters only skip files and row groups here, so other rows come too.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::common::runtime::JoinSet;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use futures::TryStreamExt;

use super::rows::Rows;
use crate::diagnostic::Result;
use crate::store::{Snapshot, TableScan};

#[derive(Clone)]
pub struct Stored {
    pub snapshot: Arc<Snapshot>,
    pub context: Arc<TaskContext>,
}

impl Stored {
    /// Reads in parallel, and folds each task's rows into a value of its own.
    pub async fn fold<T: Default + Send + 'static>(
        &self,
        columns: &[usize],
        filters: &[Expr],
        step: impl Fn(&mut T, Rows) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let width = self.snapshot.schema().fields().len();
        let projection = Arc::new([columns, &[width]].concat());
        let scan = TableScan::new(self.snapshot.clone()).with_row_ids();
        let plan = scan.plan(Some(&projection), filters, self.context.session_config())?;
        let (step, mut tasks) = (Arc::new(step), JoinSet::new());
        for partition in 0..plan.properties().partitioning.partition_count() {
            let mut batches = plan.execute(partition, self.context.clone())?;
            let (step, projection) = (step.clone(), projection.clone());
            tasks.spawn(async move {
                let mut folded = T::default();
                while let Some(batch) = batches.try_next().await? {
                    step(&mut folded, rows(&batch, &projection, width))?;
                    tokio::task::coop::consume_budget().await;
                }
                Ok(folded)
            });
        }
        join(tasks).await
    }
}

/// The results as they come. The first error ends the other tasks.
pub async fn join<T: 'static>(mut tasks: JoinSet<Result<T>>) -> Result<Vec<T>> {
    let mut results = Vec::new();
    while let Some(result) = tasks.join_next().await {
        results.push(result??);
    }
    Ok(results)
}

fn rows(batch: &RecordBatch, projection: &[usize], width: usize) -> Rows {
    let mut rows = Rows::new(batch.num_rows(), None, width);
    for (&column, values) in projection.iter().zip(batch.columns()) {
        match rows.columns.get_mut(column) {
            Some(place) => *place = Some(values.clone()),
            None => rows.ids = Some(values.as_primitive::<Int64Type>().clone()),
        }
    }
    rows
}
