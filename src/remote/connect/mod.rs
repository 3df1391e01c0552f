//! The Spark Connect client: SQL out, Arrow batches back.

#[cfg(not(feature = "spark-connect"))]
mod absent;
#[cfg(feature = "spark-connect")]
mod address;
#[cfg(feature = "spark-connect")]
mod client;
#[cfg(feature = "spark-connect")]
mod ipc;

#[cfg(not(feature = "spark-connect"))]
pub use absent::Connection;
use arrow::array::RecordBatch;
#[cfg(feature = "spark-connect")]
pub use client::Connection;
use futures::stream::BoxStream;

use crate::diagnostic::Result;

/// A statement's rows, in writ's Arrow types. Dropping them early interrupts the statement.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;
