//! From the values that a plan yields to the rows that are stored.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::DataType;

use super::convert::Conversion;
use super::rows::{RowExpr, Rows};
use crate::diagnostic::{Diagnostic, Result};

/// Makes the rows of one INSERT or UPDATE, or of one clause of a MERGE.
#[derive(Default)]
pub struct RowBuilder {
    /// The columns whose stored values are needed, each with its slot in the plan's output.
    pub stored: Vec<(usize, usize)>,
    /// Those that derive from others come last.
    pub assignments: Vec<Assignment>,
}

pub struct Assignment {
    pub column: usize,
    /// The way to a nested field. Empty for the whole column.
    pub fields: Vec<usize>,
    pub origin: Origin,
    pub conversion: Conversion,
    pub is_partition: bool,
    /// Whether an error may quote a value.
    pub quotable: bool,
}

pub enum Origin {
    /// A column of the plan's output.
    Slot(usize),
    Derived(RowExpr),
}

impl RowBuilder {
    /// Fills in `rows`, given a way to their values in each slot.
    pub fn build(&self, mut rows: Rows, slot: impl Fn(usize) -> Result<ArrayRef>) -> Result<Rows> {
        for &(column, position) in &self.stored {
            rows.columns[column] = Some(slot(position)?);
        }
        for assignment in &self.assignments {
            let values = match &assignment.origin {
                Origin::Slot(position) => slot(*position)?,
                Origin::Derived(expr) => expr.evaluate(&rows)?,
            };
            let values = assignment.convert(&values)?;
            rows.columns[assignment.column] = Some(match &assignment.fields[..] {
                [] => values,
                fields => set_field(rows.column(assignment.column)?, fields, values)?,
            });
        }
        Ok(rows)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.assignments.iter().flat_map(|assignment| assignment.conversion.warnings())
    }
}

impl Assignment {
    fn convert(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = self.conversion.apply(values).map_err(|error| {
            let message = error.message.clone();
            let error = if self.quotable { error.discreetly(message) } else { error };
            error.context(format_args!("column `{}`", self.conversion.name()))
        })?;
        if self.is_partition { empty_as_null(values) } else { Ok(values) }
    }
}

/// Delta reads an empty partition value back as NULL, so that is what the rules must judge.
fn empty_as_null(values: ArrayRef) -> Result<ArrayRef> {
    let is_empty = match values.data_type() {
        DataType::Utf8View => BooleanArray::from_unary(values.as_string_view(), str::is_empty),
        DataType::Binary => BooleanArray::from_unary(values.as_binary::<i32>(), <[u8]>::is_empty),
        _ => return Ok(values),
    };
    Ok(if is_empty.true_count() == 0 { values } else { nullif(&values, &is_empty)? })
}

/// As in Spark, setting a field of a NULL struct gives a struct whose other fields are NULL.
fn set_field(old: &ArrayRef, path: &[usize], values: ArrayRef) -> Result<ArrayRef> {
    let Some((&position, rest)) = path.split_first() else { return Ok(values) };
    let old = old.as_struct();
    let (_, mut columns) = old.flatten();
    columns[position] = set_field(&columns[position], rest, values)?;
    Ok(Arc::new(StructArray::try_new(old.fields().clone(), columns, None)?))
}
