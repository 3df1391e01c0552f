//! The store through its own interface, where the order of events can be chosen.

mod conflicts;
mod definitions;
mod faults;
mod upkeep;

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::prelude::{Expr, SessionContext, col, lit};
use object_store::ObjectStore;
use object_store::memory::InMemory;

use super::commit::Committed;
use super::{
    Arrangement, ChangeWriter, Column, CommitInfo, Definition, ROW_ID, Snapshot, Table, TableScan,
    Transaction,
};
use crate::diagnostic::Result;
use crate::storage::{Location, Storage};
use crate::types::SqlType;

/// A new handle on the one table of a store, as another process would have.
fn open(store: Arc<dyn ObjectStore>) -> Table {
    let location = Location::parse("s3://memory/t", "".as_ref()).unwrap();
    Table::new(&Storage::with_store(&location, store), location).unwrap()
}

/// `id` and `p`, partitioned by `p`, which [`insert`] makes the tens of `id`.
fn definition(properties: &[(&str, &str)]) -> Definition {
    Definition {
        columns: vec![Column::new("id", SqlType::BigInt), Column::new("p", SqlType::BigInt)],
        partitions: vec!["p".into()],
        comment: None,
        properties: properties
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
    }
}

/// A store whose table holds the ids 1, 2 and 11.
async fn seeded(properties: &[(&str, &str)]) -> Arc<InMemory> {
    let store = Arc::new(InMemory::new());
    let mut transaction = Transaction::begin(&open(store.clone()), None);
    transaction.define(definition(properties)).unwrap();
    insert(&mut transaction, &[1, 2, 11]).await.unwrap();
    commit(transaction).await.unwrap();
    store
}

async fn begin(table: &Table) -> Result<Transaction> {
    Ok(Transaction::begin(table, table.latest().await?))
}

async fn commit(transaction: Transaction) -> Result<Committed> {
    transaction.commit(CommitInfo::default()).await
}

async fn insert(transaction: &mut Transaction, ids: &[i64]) -> Result<()> {
    let table = transaction.snapshot()?;
    let tens = Int64Array::from_iter_values(ids.iter().map(|id| id / 10));
    let rows = RecordBatch::try_new(
        table.schema(),
        vec![Arc::new(Int64Array::from(ids.to_vec())), Arc::new(tens)],
    )?;
    let writer = ChangeWriter::new(table, Arc::default())?;
    writer.insert(0, rows).await?;
    transaction.stage(writer.finish().await?)
}

async fn delete(transaction: &mut Transaction, id: i64) -> Result<()> {
    let table = transaction.snapshot()?;
    let scan = TableScan::new(table.clone()).with_row_ids().recording(transaction.reads());
    let rows = select(scan, col("id").eq(lit(id)), ROW_ID).await?;
    let writer = ChangeWriter::new(table, Arc::default())?;
    writer.delete(rows.into()).await?;
    transaction.stage(writer.finish().await?)
}

async fn select(scan: TableScan, filter: Expr, column: &str) -> Result<Vec<i64>> {
    let rows = SessionContext::new()
        .read_table(Arc::new(scan))?
        .filter(filter)?
        .select_columns(&[column])?
        .collect()
        .await?;
    let mut values: Vec<_> = rows
        .iter()
        .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec())
        .collect();
    values.sort_unstable();
    Ok(values)
}

async fn latest(table: &Table) -> Arc<Snapshot> {
    table.latest().await.unwrap().unwrap()
}

async fn ids(table: &Table) -> Vec<i64> {
    select(TableScan::new(latest(table).await), lit(true), "id").await.unwrap()
}
