//! A query's rows, which are computed as they are read.

use std::fmt;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use super::Control;
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::{Zone, show_array};

/// A stream of Arrow batches. Dropping it stops the query.
pub struct Rows {
    schema: SchemaRef,
    zone: Zone,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Rows {
    pub(crate) fn new(
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { schema, zone: Zone::UTC, batches: batches.boxed() }
    }

    pub(crate) fn from_batch(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), stream::iter([Ok(batch)]))
    }

    /// The columns. Their names may repeat.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A column's values as `CAST(x AS STRING)` gives them, in the session's time zone.
    pub fn show(&self, column: &ArrayRef) -> Result<ArrayRef> {
        show_array(column, self.zone)
    }

    /// The session's time zone, in which timestamps are shown.
    pub fn zone(&self) -> Zone {
        self.zone
    }

    /// Reads all the rows.
    pub async fn into_batches(self) -> Result<Vec<RecordBatch>> {
        self.batches.try_collect().await
    }

    /// The same rows, computed now.
    pub(super) async fn buffered(self) -> Result<Self> {
        let batches: Vec<_> = self.batches.try_collect().await?;
        Ok(Self { batches: stream::iter(batches).map(Ok).boxed(), ..self })
    }

    /// Ties the rows to their statement: it can be cancelled, and `present` sees each error.
    pub(super) fn of_statement(
        self,
        zone: Zone,
        control: Control,
        present: impl Fn(Diagnostic) -> Diagnostic + Send + 'static,
    ) -> Self {
        let batches =
            stream::try_unfold((self.batches, control), async |(mut batches, control)| {
                let batch = tokio::select! {
                    biased;
                    error = control.interruption() => return Err(error),
                    batch = batches.try_next() => batch?,
                };
                Ok(batch.map(|batch| {
                    control.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
                    (batch, (batches, control))
                }))
            });
        Self { schema: self.schema, zone, batches: batches.map_err(present).boxed() }
    }
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).finish_non_exhaustive()
    }
}
