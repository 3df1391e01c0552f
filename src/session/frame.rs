//! Rows that a Rust program hands in.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::dataframe::DataFrame;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};

use crate::diagnostic::{Code, Diagnostic, Result};

/// A DataFusion [`DataFrame`], or Arrow batches. Make one with `into()`.
#[derive(Debug, Clone)]
pub struct Data(Kind);

#[derive(Debug, Clone)]
enum Kind {
    Frame(Box<DataFrame>),
    Batches(Vec<RecordBatch>),
}

impl From<DataFrame> for Data {
    fn from(frame: DataFrame) -> Self {
        Self(Kind::Frame(Box::new(frame)))
    }
}

impl From<RecordBatch> for Data {
    fn from(batch: RecordBatch) -> Self {
        vec![batch].into()
    }
}

impl From<Vec<RecordBatch>> for Data {
    fn from(batches: Vec<RecordBatch>) -> Self {
        Self(Kind::Batches(batches))
    }
}

impl Data {
    pub(super) fn into_plan(self) -> Result<LogicalPlan> {
        let table: Arc<dyn TableProvider> = match self.0 {
            Kind::Batches(batches) => {
                let schema = batches.first().map(RecordBatch::schema).ok_or_else(|| {
                    Diagnostic::error(
                        Code::Usage,
                        "there are no batches, so the columns are unknown",
                    )
                    .help("for no rows, pass `RecordBatch::new_empty(schema)`")
                })?;
                Arc::new(MemTable::try_new(schema, vec![batches])?)
            }
            Kind::Frame(frame) => {
                let schema = frame.schema().inner().clone();
                let rows = Arc::new(FrameRows { schema: schema.clone(), frame: *frame });
                Arc::new(StreamingTable::try_new(schema, vec![rows])?)
            }
        };
        Ok(LogicalPlanBuilder::scan("data", provider_as_source(table), None)?.build()?)
    }
}

/// A frame runs in its own context, which has its functions, its stores and its meaning of SQL.
#[derive(Debug)]
struct FrameRows {
    schema: SchemaRef,
    frame: DataFrame,
}

impl PartitionStream for FrameRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::once(self.frame.clone().execute_stream()).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
