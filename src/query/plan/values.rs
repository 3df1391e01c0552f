//! VALUES. Rows of constants become one batch as they are planned.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::{Spanned, Values};

use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::query::expr::is_unbound;
use crate::query::optimize::evaluate;
use crate::query::scope::{Clause, Scope};
use crate::query::{Planner, Relation, invalid, node};
use crate::spark::{self, CastMode, Typed};
use crate::types::{STRING, type_name};

impl Planner<'_> {
    pub(super) fn plan_values(
        &mut self,
        values: &Values,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Values { explicit_row: _, value_keyword: _, rows } = values;
        let scope = Scope::new(&[], outer, Clause::plain("VALUES"));
        let width = rows.first().map_or(0, |row| row.content.len());
        let (mut columns, mut types) =
            (vec![Vec::with_capacity(rows.len()); width], vec![DataType::Null; width]);
        for (number, row) in rows.iter().enumerate() {
            if row.content.len() != width {
                let message = format!(
                    "row {} of VALUES has {}, but the first has {width}",
                    number + 1,
                    counted(row.content.len() as u64, "value")
                );
                return Err(invalid(message)
                    .near(row.opening_token.0.span.union(&row.closing_token.0.span))
                    .help("give every row the same number of values"));
            }
            for ((cell, column), ty) in row.content.iter().zip(&mut columns).zip(&mut types) {
                let value = if is_unbound(cell) {
                    Typed::null(&DataType::Null)
                } else {
                    self.plan_expr(cell, &scope)?
                };
                if *ty != value.ty {
                    *ty = widened(ty, &value.ty).map_err(|error| error.near(cell.span()))?;
                }
                column.push(value);
            }
        }
        let names = (1..=width).map(|number| format!("col{number}")).collect_vec();
        let needs_plan = |node: &Expr| {
            matches!(
                node,
                Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::ScalarSubquery(_)
            )
        };
        if columns.iter().flatten().any(|value| node::contains(&value.expr, needs_plan)) {
            let one_row = Relation { plan: node::one_row(), columns: Vec::new() };
            let row = |at: usize| {
                self.select(
                    one_row.clone(),
                    names
                        .iter()
                        .cloned()
                        .zip(columns.iter().map(|column| column[at].clone()))
                        .collect(),
                )
            };
            let rows = (0..rows.len()).map(row).try_collect()?;
            return self.union(rows, &types);
        }
        let mut arrays = Vec::new();
        for (at, (column, ty)) in columns.into_iter().zip(&types).enumerate() {
            let cells = column.into_iter().zip(rows).map(|(value, row)| {
                evaluate(value.expr).map_err(|error| error.near(row.content[at].span()))
            });
            arrays.push(self.array(cells.try_collect()?, ty)?);
        }
        let schema = Arc::new(Schema::new(
            names.into_iter().zip(types).map(|(name, ty)| Field::new(name, ty, true)).collect_vec(),
        ));
        let batch = RecordBatch::try_new_with_options(
            schema.clone(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(rows.len())),
        )?;
        self.plan_batches(schema, vec![batch])
    }

    /// Values of several types as one array. Those of each type are cast together.
    fn array(&self, cells: Vec<ScalarValue>, ty: &DataType) -> Result<ArrayRef> {
        let mut groups: Vec<(DataType, Vec<ScalarValue>)> = Vec::new();
        let mut places = Vec::with_capacity(cells.len());
        for cell in cells {
            let own = cell.data_type();
            let group = groups.iter().position(|(known, _)| *known == own).unwrap_or_else(|| {
                groups.push((own, Vec::new()));
                groups.len() - 1
            });
            places.push((group, groups[group].1.len()));
            groups[group].1.push(cell);
        }
        if ty.is_null() {
            return Ok(new_null_array(ty, places.len()));
        }
        let arrays = groups.into_iter().map(|(_, cells)| {
            spark::cast_array(
                &ScalarValue::iter_to_array(cells)?,
                ty,
                CastMode::Ansi,
                self.env.zone,
            )
        });
        let arrays: Vec<_> = arrays.try_collect()?;
        Ok(arrow::compute::interleave(&arrays.iter().map(AsRef::as_ref).collect_vec(), &places)?)
    }
}

/// As in Spark, text does not give way to another type here, which would turn '007' into 7.
fn widened(so_far: &DataType, next: &DataType) -> Result<DataType> {
    let mixes_text =
        (*so_far == STRING) != (*next == STRING) && !so_far.is_null() && !next.is_null();
    spark::common_type(&[so_far.clone(), next.clone()]).filter(|_| !mixes_text).ok_or_else(|| {
        let message = format!(
            "this value is {}, but those above it in VALUES are {}",
            type_name(next),
            type_name(so_far)
        );
        Diagnostic::error(Code::TypeMismatch, message)
            .help("write a column's values in one type, or cast them")
    })
}
