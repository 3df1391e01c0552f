//! Sort keys, and the OVER clause.

use arrow::datatypes::DataType::{self, *};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{
    Expr, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::coercion::is_datetime;
use crate::spark::kernel::Rows;
use crate::spark::operators::require_order;
use crate::spark::{Typed, Zone, coerce, comparable, is_interval};
use crate::types::{IntervalType, timestamp_ntz, type_name};

#[derive(Debug, Clone)]
pub struct SortKey {
    pub value: Typed,
    pub ascending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn into_sort(self) -> Result<SortExpr> {
        Ok(SortExpr::new(key(self.value)?, self.ascending, self.nulls_first))
    }
}

/// A value in the form that rows are sorted or grouped by.
fn key(value: Typed) -> Result<Expr> {
    require_order(&value.ty)?;
    let value = if value.ty.is_null() { coerce(value, &Boolean, Zone::UTC)? } else { value };
    Ok(comparable(value).expr)
}

/// One end of a frame.
#[derive(Debug, Clone)]
pub enum Bound {
    Unbounded,
    CurrentRow,
    Preceding(Typed),
    Following(Typed),
}

#[derive(Debug, Clone)]
pub struct Frame {
    /// ROWS, or else RANGE.
    pub rows: bool,
    pub start: Bound,
    pub end: Bound,
}

impl Frame {
    pub(super) fn is_whole(&self) -> bool {
        matches!((&self.start, &self.end), (Bound::Unbounded, Bound::Unbounded))
    }
}

#[derive(Debug, Clone)]
pub struct Over {
    pub partition_by: Vec<Typed>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

fn bad_frame(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidQuery, message)
}

impl Over {
    pub(super) fn apply(
        mut self,
        function: WindowFunctionDefinition,
        args: Vec<Expr>,
        filter: Option<Box<Expr>>,
        ignores_nulls: bool,
        zone: Zone,
    ) -> Result<Expr> {
        let mut call = WindowFunction::new(function, args);
        call.params.window_frame = self.window_frame(zone)?;
        call.params.partition_by = self.partition_by.into_iter().map(key).collect::<Result<_>>()?;
        call.params.order_by =
            self.order_by.into_iter().map(SortKey::into_sort).collect::<Result<_>>()?;
        call.params.filter = filter;
        call.params.null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
        Ok(call.into())
    }

    fn window_frame(&mut self, zone: Zone) -> Result<WindowFrame> {
        let Frame { rows, start, end } = match self.frame.take() {
            None => return Ok(WindowFrame::new((!self.order_by.is_empty()).then_some(false))),
            Some(frame) if frame.is_whole() => {
                return Ok(WindowFrame::new(None));
            }
            Some(frame) => frame,
        };
        let [first, second] = [&start, &end].map(|bound| match bound {
            Bound::Preceding(offset) | Bound::Following(offset) => Some(offset.ty.clone()),
            Bound::Unbounded | Bound::CurrentRow => None,
        });
        if first.as_ref().zip(second.as_ref()).is_some_and(|(a, b)| is_interval(a) && a != b) {
            return Err(bad_frame("the two ends of a frame must be intervals of one unit"));
        }
        let offset = first.or(second);
        let measure = match (&mut self.order_by[..], offset) {
            _ if rows => Measure::Rows,
            ([], _) => return Err(bad_frame("a RANGE frame needs ORDER BY")),
            (_, None) => Measure::Rows,
            ([key], Some(offset)) => Measure::along(&mut key.value, &offset, zone)?,
            _ => return Err(bad_frame("a RANGE frame with an offset needs one ORDER BY key")),
        };
        let unbounded = ScalarValue::UInt64(None);
        let start = measure.bound(start, WindowFrameBound::Preceding(unbounded.clone()))?;
        let end = measure.bound(end, WindowFrameBound::Following(unbounded))?;
        if starts_after(&start, &end) {
            return Err(bad_frame("the window's frame starts after it ends"));
        }
        let units = if rows { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
        Ok(WindowFrame::new_bounds(units, start, end))
    }
}

fn starts_after(start: &WindowFrameBound, end: &WindowFrameBound) -> bool {
    use WindowFrameBound::*;
    match (start, end) {
        _ if start.is_unbounded() || end.is_unbounded() => false,
        (Preceding(start), Preceding(end)) => start < end,
        (Following(start), Following(end)) => start > end,
        (Following(_), _) | (CurrentRow, Preceding(_)) => true,
        _ => false,
    }
}

/// What a frame's offsets count.
enum Measure {
    Rows,
    /// Steps of the key, which has this type.
    Numbers(DataType),
    /// What an interval of this type counts.
    Interval(IntervalType),
}

impl Measure {
    /// The measure of a RANGE frame. The key becomes a value that DataFusion can add offsets to.
    fn along(key: &mut Typed, offset: &DataType, zone: Zone) -> Result<Self> {
        let as_count =
            |value| Rows::of(Int64).call("count_of", vec![value], |row| Ok(row.long(0).into()));
        let value = key.clone();
        let measure;
        (*key, measure) = match IntervalType::from_arrow(offset) {
            Some(units) if is_datetime(&value.ty) => {
                (coerce(value, &timestamp_ntz(), zone)?, Self::Interval(units))
            }
            Some(_) if is_interval(&value.ty) => {
                let ty = value.ty.clone();
                (as_count(value), Self::Numbers(ty))
            }
            None if value.ty.is_integer() => (coerce(value, &Int64, zone)?, Self::Numbers(Int64)),
            None if value.ty == Date32 && offset.is_integer() => {
                (as_count(value), Self::Numbers(Int64))
            }
            None if value.ty.is_numeric() => (value.clone(), Self::Numbers(value.ty)),
            _ => {
                let (key, offset) = (type_name(&value.ty), type_name(offset));
                return Err(bad_frame(format!(
                    "a RANGE over {key} cannot have an offset of {offset}"
                )));
            }
        };
        Ok(measure)
    }

    fn bound(&self, bound: Bound, unbounded: WindowFrameBound) -> Result<WindowFrameBound> {
        Ok(match bound {
            Bound::Unbounded => unbounded,
            Bound::CurrentRow => WindowFrameBound::CurrentRow,
            Bound::Preceding(offset) => self
                .offset(offset)?
                .map_or(WindowFrameBound::CurrentRow, WindowFrameBound::Preceding),
            Bound::Following(offset) => self
                .offset(offset)?
                .map_or(WindowFrameBound::CurrentRow, WindowFrameBound::Following),
        })
    }

    /// `None` is no distance at all.
    fn offset(&self, offset: Typed) -> Result<Option<ScalarValue>> {
        let ty = match self {
            Self::Rows if !offset.ty.is_integer() => {
                return Err(bad_frame("a ROWS frame counts whole rows"));
            }
            Self::Rows => Int32,
            Self::Numbers(ty) => ty.clone(),
            Self::Interval(units) if units.counts_months() => {
                IntervalType::YEAR_TO_MONTH.to_arrow()
            }
            Self::Interval(_) => IntervalType::DAY_TO_SECOND.to_arrow(),
        };
        let value = match coerce(offset, &ty, Zone::UTC)?.constant()? {
            Some(ScalarValue::Struct(interval)) => {
                ScalarValue::try_from_array(interval.column(0), 0)?
            }
            other => other.unwrap_or(ScalarValue::Null),
        };
        if value.is_null() || value < ScalarValue::new_zero(&value.data_type())? {
            return Err(bad_frame("a frame's offset must be a constant, and not negative"));
        }
        Ok(Some(match (self, value) {
            (_, value) if value == ScalarValue::new_zero(&value.data_type())? => return Ok(None),
            (Self::Rows, value) => value.cast_to(&UInt64)?,
            (Self::Interval(units), ScalarValue::Int64(Some(count))) if units.counts_months() => {
                ScalarValue::new_interval_mdn(count as i32, 0, 0)
            }
            (Self::Interval(_), ScalarValue::Int64(micros)) => {
                ScalarValue::DurationMicrosecond(micros)
            }
            (_, value) => value,
        }))
    }
}
