//! A table in a temporary folder, and ways to look at it.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::{concat_batches, sort_to_indices, take_record_batch};
use arrow::datatypes::Int64Type;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tempfile::TempDir;

use crate::storage::{Location, Storage};
use crate::store::*;
use crate::syntax::parse_columns;

pub struct Fixture {
    pub folder: TempDir,
    pub table: Table,
    pub memory_limit: usize,
}

impl Fixture {
    pub async fn new(columns: &str, partitions: &[&str], properties: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let table =
            Table::new(&Storage::new(), Location::parse("t", folder.path()).unwrap()).unwrap();
        let fixture = Self { folder, table, memory_limit: 1 << 30 };
        fixture.define(columns, partitions, properties).await;
        fixture
    }

    pub async fn define(&self, columns: &str, partitions: &[&str], properties: &[(&str, &str)]) {
        let definition = Definition {
            columns: parse_columns(columns)
                .unwrap()
                .into_iter()
                .map(|field| Column::new(field.name, field.ty))
                .collect(),
            partitions: partitions.iter().map(ToString::to_string).collect(),
            properties: properties
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            comment: None,
        };
        let mut transaction = Transaction::begin(&self.table, self.table.latest().await.unwrap());
        transaction.define(definition).unwrap();
        transaction.commit(CommitInfo::default()).await.unwrap();
    }

    pub async fn snapshot(&self) -> Arc<Snapshot> {
        self.table.latest().await.unwrap().unwrap()
    }

    pub async fn writer(&self) -> ChangeWriter {
        let runtime =
            RuntimeEnvBuilder::new().with_memory_limit(self.memory_limit, 1.0).build_arc().unwrap();
        let context = SessionContext::new_with_config_rt(
            SessionConfig::new().with_target_partitions(2),
            runtime,
        );
        ChangeWriter::new(self.snapshot().await, context.task_ctx()).unwrap()
    }

    pub async fn commit(&self, changes: FileChanges) {
        let mut transaction = Transaction::begin(&self.table, Some(self.snapshot().await));
        transaction.stage(changes).unwrap();
        transaction.commit(CommitInfo::default()).await.unwrap();
    }

    pub async fn batch(&self, columns: Vec<ArrayRef>) -> RecordBatch {
        RecordBatch::try_new(self.snapshot().await.schema(), columns).unwrap()
    }

    pub async fn insert(&self, columns: Vec<ArrayRef>) {
        let writer = self.writer().await;
        writer.insert(0, self.batch(columns).await).await.unwrap();
        self.commit(writer.finish().await.unwrap()).await;
    }

    /// The rows in the order of their first column, and their ids.
    pub async fn rows(&self) -> (RecordBatch, Int64Array) {
        let scan = SessionContext::new()
            .read_table(Arc::new(TableScan::new(self.snapshot().await).with_row_ids()))
            .unwrap();
        let schema = scan.schema().inner().clone();
        let mut rows = sorted(&concat_batches(&schema, &scan.collect().await.unwrap()).unwrap());
        let ids = rows.remove_column(schema.fields().len() - 1);
        (rows, ids.as_primitive::<Int64Type>().clone())
    }

    /// Every file in the table's folder but those of the log.
    pub fn files_on_disk(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.folder.path())
            .into_iter()
            .filter_entry(|entry| entry.file_name() != "_delta_log");
        entries
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| entry.into_path())
            .collect()
    }
}

pub fn sorted(rows: &RecordBatch) -> RecordBatch {
    take_record_batch(rows, &sort_to_indices(rows.column(0), None, None).unwrap()).unwrap()
}

pub fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn assert_same_rows(found: &RecordBatch, expected: &RecordBatch) {
    assert_eq!(found.num_rows(), expected.num_rows());
    for (index, (found, expected)) in found.columns().iter().zip(expected.columns()).enumerate() {
        let first =
            crate::store::write::arrays::differences(found, expected).unwrap().set_indices().next();
        assert_eq!(
            first,
            None,
            "the first row that differs in column {index}, a {}",
            found.data_type()
        );
    }
}
