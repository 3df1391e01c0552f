//! What stands in for the client in a build without it.

use arrow::array::RecordBatch;

use super::Batches;
use crate::diagnostic::{Code, Diagnostic, Result};

/// There can be none.
#[derive(Clone)]
pub enum Connection {}

impl Connection {
    pub fn new(_url: &str) -> Result<Self> {
        Err(Diagnostic::error(Code::Usage, "this build of writ has no Spark Connect client").help(
            "install `protoc`, and then run `cargo install --locked --features spark-connect --path .` in writ's source folder",
        ))
    }

    pub fn is_loopback(&self) -> bool {
        match *self {}
    }

    pub async fn configure(&self, _settings: &[(&str, &str)]) -> Result<()> {
        match *self {}
    }

    pub fn sql(&self, _sql: &str) -> Batches {
        match *self {}
    }

    pub async fn upload(&self, _view: &str, _batches: &[RecordBatch]) -> Result<()> {
        match *self {}
    }

    pub async fn interrupt(&self) {
        match *self {}
    }

    pub async fn close(&self) {
        match *self {}
    }
}
