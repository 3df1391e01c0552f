//! An expression together with its type.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::operators::guard_all;
use crate::diagnostic::Result;
use crate::types::{IntervalType, SqlType};

/// An expression and the type of its values. A bare `NULL` has the type [`DataType::Null`].
#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub ty: DataType,
}

impl Typed {
    pub fn new(expr: Expr, ty: DataType) -> Self {
        Self { expr, ty }
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { ty: value.data_type(), expr: Expr::Literal(value, None) }
    }

    pub fn string(text: &str) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(text.to_string())))
    }

    pub fn null(ty: &DataType) -> Self {
        // Every type of Spark's has a NULL scalar.
        Self::literal(ScalarValue::try_new_null(ty).unwrap_or(ScalarValue::Null))
    }

    pub(super) fn boolean(expr: Expr) -> Self {
        Self::new(expr, DataType::Boolean)
    }

    /// Whether it has the same value on every row, without reading any.
    pub(super) fn is_constant(&self) -> bool {
        let varies = |expr: &Expr| Ok(expr.is_volatile_node() || reads_rows(expr));
        matches!(self.expr.exists(varies), Ok(false))
    }

    /// Its value, if it is the same on every row.
    pub fn constant(&self) -> Result<Option<ScalarValue>> {
        if let Expr::Literal(value, _) = &self.expr {
            return Ok(Some(value.clone()));
        }
        if !self.is_constant() {
            return Ok(None);
        }
        let physical = compile(self.expr.clone(), &DFSchema::empty())?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let batch =
            RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
        Ok(Some(match physical.evaluate(&batch)? {
            ColumnarValue::Scalar(value) => value,
            ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
        }))
    }
}

/// Whether a node gets its value from the query, and not from its operands alone.
pub(super) fn reads_rows(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Column(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::AggregateFunction(_)
            | Expr::WindowFunction(_)
            | Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::SetComparison(_)
            | Expr::Exists(_)
            | Expr::Placeholder(_)
            | Expr::Unnest(_)
            | Expr::LambdaVariable(_)
    )
}

/// An expression that can be evaluated on batches of `schema`, outside any plan.
pub fn compile(expr: Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    let context = PhysicalPlanningContext::default();
    Ok(create_physical_expr(&guard_all(expr)?.data, schema, &ExecutionProps::new(), &context)?)
}

/// Whether a type is an interval, which to Arrow is a struct.
pub fn is_interval(ty: &DataType) -> bool {
    IntervalType::from_arrow(ty).is_some()
}

/// A type as `typeof` names it: `array<decimal(9,2)>`.
pub(super) fn lower_type_name(ty: &DataType) -> String {
    SqlType::from_arrow(ty).map_or_else(|_| ty.to_string(), |ty| sql_type_name(&ty))
}

/// The same for a declared type, as `DESCRIBE` shows it.
pub fn sql_type_name(ty: &SqlType) -> String {
    let name = sql_type_name;
    match ty {
        SqlType::Array(element) => format!("array<{}>", name(element)),
        SqlType::Map(key, value) => format!("map<{},{}>", name(key), name(value)),
        SqlType::Struct(fields) => {
            let fields = fields.iter().map(|field| format!("{}:{}", field.name, name(&field.ty)));
            format!("struct<{}>", itertools::join(fields, ","))
        }
        atomic => atomic.to_string().to_lowercase(),
    }
}
