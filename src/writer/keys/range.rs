//! The values that some columns take, summed up as filters that let a scan skip files.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::{Accumulator, Expr, ident, lit};
use parking_lot::Mutex;

use crate::diagnostic::Result;
use crate::writer::rows::Rows;

/// Up to this many values are listed, since they may lie far apart.
const FEW: usize = 16;

/// What is known of one column's values.
pub struct ValueRange {
    /// The least and the greatest.
    bounds: Option<(ScalarValue, ScalarValue)>,
    /// Every value, while they are few.
    listed: Option<Vec<ScalarValue>>,
    has_null: bool,
    /// Some values were of a type that has no bounds in a scan.
    unknown: bool,
}

impl Default for ValueRange {
    fn default() -> Self {
        Self { bounds: None, listed: Some(Vec::new()), has_null: false, unknown: false }
    }
}

impl ValueRange {
    pub fn of(values: &ArrayRef) -> Result<Self> {
        let ty = values.data_type();
        if ty.is_nested() || ty.is_floating() || ty == &DataType::Null {
            return Ok(Self { unknown: true, ..Self::default() });
        }
        let has_null = values.null_count() > 0;
        if values.null_count() == values.len() {
            return Ok(Self { has_null, ..Self::default() });
        }
        let extreme = |accumulator: &mut dyn Accumulator| {
            accumulator.update_batch(std::slice::from_ref(values))?;
            accumulator.evaluate()
        };
        let min = extreme(&mut MinAccumulator::try_new(ty)?)?;
        let max = extreme(&mut MaxAccumulator::try_new(ty)?)?;
        let listed = if min == max {
            Some(vec![min.clone()])
        } else if values.len() <= FEW {
            let present = (0..values.len()).filter(|&row| values.is_valid(row));
            let listed = present.map(|row| ScalarValue::try_from_array(values, row));
            Some(listed.collect::<Result<_, _>>()?)
        } else {
            None
        };
        Ok(Self { bounds: Some((min, max)), listed, has_null, unknown: false })
    }

    pub fn include(&mut self, other: Self) {
        let Self { bounds, listed, has_null, unknown } = other;
        let pick = |a: ScalarValue, b, side| if a.partial_cmp(&b) == Some(side) { a } else { b };
        self.bounds = self
            .bounds
            .take()
            .into_iter()
            .chain(bounds)
            .reduce(|a, b| (pick(a.0, b.0, Ordering::Less), pick(a.1, b.1, Ordering::Greater)));
        self.listed = self.listed.take().zip(listed).and_then(|(mut all, more)| {
            for value in more {
                if !all.contains(&value) {
                    all.push(value);
                }
            }
            (all.len() <= FEW).then_some(all)
        });
        self.has_null |= has_null;
        self.unknown |= unknown;
    }

    /// A condition that is true wherever `column` equals one of the values.
    pub fn equal(&self, column: Expr) -> Expr {
        match (&self.bounds, &self.listed) {
            _ if self.unknown => lit(true),
            (None, _) => lit(false),
            (Some((min, max)), _) if min == max => column.eq(lit(min.clone())),
            (_, Some(listed)) => column.in_list(listed.iter().cloned().map(lit).collect(), false),
            (Some((min, max)), None) => {
                column.clone().gt_eq(lit(min.clone())).and(column.lt_eq(lit(max.clone())))
            }
        }
    }

    /// The same, with NULL as a value like any other.
    pub fn same(&self, column: Expr) -> Expr {
        let equal = self.equal(column.clone());
        if self.has_null { equal.or(column.is_null()) } else { equal }
    }
}

/// The ranges of some of a table's columns, over the rows that a statement writes.
pub struct Ranges {
    columns: Vec<usize>,
    ranges: Mutex<Vec<ValueRange>>,
}

impl Ranges {
    pub fn new(columns: &[usize]) -> Self {
        let ranges = columns.iter().map(|_| ValueRange::default()).collect();
        Self { columns: columns.to_vec(), ranges: Mutex::new(ranges) }
    }

    pub fn include(&self, rows: &Rows) -> Result<()> {
        let more =
            rows.project(&self.columns)?.iter().map(ValueRange::of).collect::<Result<Vec<_>>>()?;
        self.ranges.lock().iter_mut().zip(more).for_each(|(range, more)| range.include(more));
        Ok(())
    }

    pub fn filters(&self, table: &Schema) -> Vec<Expr> {
        let columns = self.columns.iter().map(|&column| ident(table.field(column).name()));
        self.ranges.lock().iter().zip(columns).map(|(range, column)| range.same(column)).collect()
    }
}
