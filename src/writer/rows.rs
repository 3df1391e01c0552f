//! Rows on their way into a table, and expressions over them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use itertools::Itertools;
use sqlparser::ast::Expr;

use crate::diagnostic::{Diagnostic, Result};
use crate::query::Planner;
use crate::spark::{self, Typed};

/// Some of a table's columns. An update carries only those that it writes or that a rule reads.
pub struct Rows {
    pub len: usize,
    /// Which stored rows these are. New rows have no ids.
    pub ids: Option<Int64Array>,
    /// By position in the table.
    pub columns: Vec<Option<ArrayRef>>,
}

impl Rows {
    pub fn new(len: usize, ids: Option<Int64Array>, width: usize) -> Self {
        Self { len, ids, columns: vec![None; width] }
    }

    pub fn column(&self, column: usize) -> Result<&ArrayRef> {
        self.columns[column].as_ref().ok_or_else(|| Diagnostic::internal("a column was not read"))
    }

    pub fn project(&self, columns: &[usize]) -> Result<Vec<ArrayRef>> {
        columns.iter().map(|&column| self.column(column).cloned()).collect()
    }

    /// `schema` describes just these `columns`.
    pub fn batch(&self, columns: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.len));
        Ok(RecordBatch::try_new_with_options(schema.clone(), self.project(columns)?, &options)?)
    }
}

/// Some columns of a table, able to hold the NULLs that have yet to be refused.
pub fn nullable_schema(table: &Schema, columns: &[usize]) -> SchemaRef {
    let fields = columns.iter().map(|&column| table.field(column).clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect_vec()))
}

/// An expression over a row as it is stored: a check, or a generated column.
pub struct RowExpr {
    /// The columns that it reads.
    pub inputs: Vec<usize>,
    pub ty: DataType,
    schema: SchemaRef,
    physical: Arc<dyn PhysicalExpr>,
}

impl RowExpr {
    pub async fn new(planner: &mut Planner<'_>, expr: &Expr, table: &Schema) -> Result<Self> {
        let (wide, ty) = planner.evaluator(expr, table).await?;
        let inputs = collect_columns(&wide).iter().map(|column| column.index()).sorted().dedup();
        let inputs = inputs.collect_vec();
        let schema = nullable_schema(table, &inputs);
        let physical = reassign_expr_columns(wide, &schema)?;
        Ok(Self { inputs, ty, schema, physical })
    }

    pub async fn condition(planner: &mut Planner<'_>, expr: &Expr, table: &Schema) -> Result<Self> {
        let condition = Self::new(planner, expr, table).await?;
        spark::condition(Typed::null(&condition.ty))?;
        Ok(condition)
    }

    pub fn evaluate(&self, rows: &Rows) -> Result<ArrayRef> {
        let inputs = rows.batch(&self.inputs, &self.schema)?;
        Ok(self.physical.evaluate(&inputs)?.into_array(rows.len)?)
    }

    /// The rows for which a condition is false or NULL.
    pub fn fails(&self, rows: &Rows) -> Result<BooleanBuffer> {
        let verdicts = self.evaluate(rows)?;
        let verdicts = spark::cast_array(
            &verdicts,
            &DataType::Boolean,
            spark::CastMode::Ansi,
            spark::Zone::UTC,
        )?;
        Ok(!&is_true(&verdicts))
    }
}

pub fn is_true(verdicts: &dyn Array) -> BooleanBuffer {
    let values = verdicts.as_boolean().values();
    verdicts.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

pub fn is_null(values: &dyn Array) -> BooleanBuffer {
    values
        .logical_nulls()
        .map_or_else(|| BooleanBuffer::new_unset(values.len()), |nulls| !nulls.inner())
}
