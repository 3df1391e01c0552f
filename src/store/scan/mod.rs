//! A snapshot's rows, for DataFusion.
//!
//! Filters on partition columns are settled here, file by file. Other filters only skip the files
//! and row groups whose statistics rule them out, and DataFusion applies them to the rest.

mod bounds;
mod exec;
mod filter;
mod leaf;
mod read;
mod reads;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::common::stats::{Precision, Statistics};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use roaring::RoaringTreemap;

pub use filter::Filter;
pub use leaf::leaf;
pub(super) use read::{FileScan, Output, Reader};
pub use reads::ReadLog;

use super::Snapshot;

/// The column that names a row within one snapshot: its file's position in the snapshot, shifted
/// left by [`ROW_BITS`], plus its own position in the file.
pub const ROW_ID: &str = "__writ_row_id";
pub const ROW_BITS: u32 = 40;

#[derive(Debug)]
pub struct TableScan {
    snapshot: Arc<Snapshot>,
    schema: SchemaRef,
    reads: Option<ReadLog>,
}

impl TableScan {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        Self { schema: snapshot.schema(), snapshot, reads: None }
    }

    /// Adds [`ROW_ID`] after the table's columns.
    pub fn with_row_ids(self) -> Self {
        let mut fields = self.snapshot.schema().fields().to_vec();
        fields.push(Arc::new(Field::new(ROW_ID, DataType::Int64, false)));
        Self { schema: Arc::new(Schema::new(fields)), ..self }
    }

    pub fn recording(self, reads: ReadLog) -> Self {
        Self { reads: Some(reads), ..self }
    }

    /// The scan by itself, which also gives rows that fail those `filters` that are not exact.
    pub fn plan(
        &self,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        config: &SessionConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = &self.snapshot;
        let filter = Arc::new(Filter::new(table.layout(), filters)?);
        let mut selected = filter.select(table.files())?;
        let row_ids = filters.iter().find_map(listed_row_ids);
        if let Some(ids) = &row_ids {
            selected.retain(|&file| {
                ids.range_cardinality((file as u64) << ROW_BITS..(file as u64 + 1) << ROW_BITS) > 0
            });
        }
        if let Some(reads) = &self.reads {
            reads.note(filter.clone(), selected.iter().map(|&position| &table.files()[position]));
        }
        let reader = Reader {
            row_ids,
            provenance: config.get_extension(),
            ..Reader::new(table, &self.schema, projection, |_| Output::RowId, filter)?
        };
        let files = selected
            .into_iter()
            .map(|position| FileScan::new(table.files()[position].clone(), position));
        Ok(reader.over(files.collect(), config.target_partitions()))
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = Precision::Exact(self.snapshot.row_count()? as usize);
        Some(Statistics::new_unknown(&self.schema).with_num_rows(rows))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match Filter::is_exact(filter, self.snapshot.layout()) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.plan(projection, filters, state.config())
    }
}

impl Snapshot {
    /// The positions of the files that may hold a row that passes all `filters`. If these name
    /// partition columns only, every row of those files passes.
    pub fn files_matching(&self, filters: &[Expr]) -> crate::diagnostic::Result<Vec<usize>> {
        Filter::new(self.layout(), filters)?.select(self.files())
    }
}

/// The ids in `ROW_ID IN (..)`, which the optimizer may have turned into equalities.
fn listed_row_ids(filter: &Expr) -> Option<RoaringTreemap> {
    let (column, values) = match filter {
        Expr::InList(InList { expr, list, negated: false }) => (expr, &list[..]),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            (left, std::slice::from_ref(&**right))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            return Some(listed_row_ids(left)? | listed_row_ids(right)?);
        }
        _ => return None,
    };
    column.try_as_col().filter(|column| column.name == ROW_ID)?;
    let id = |value: &Expr| match value.as_literal()? {
        ScalarValue::Int64(Some(id)) => Some(*id as u64),
        _ => None,
    };
    values.iter().map(id).collect()
}
