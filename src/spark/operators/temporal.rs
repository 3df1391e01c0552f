//! Arithmetic on dates, timestamps and intervals.

use arrow::datatypes::DataType::{self, *};

use super::arithmetic::Arithmetic::{self, *};
use super::arithmetic::{division_by_zero, integers};
use super::mismatch;
use crate::diagnostic::Result;
use crate::spark::coercion::{is_datetime, wider};
use crate::spark::kernel::{Cell, Rows, out_of_range};
use crate::spark::value::calendar::{self, DAY, too_far};
use crate::spark::value::decimal::Decimal;
use crate::spark::{Typed, Zone, coerce, is_interval};
use crate::types::{IntervalType, timestamp, timestamp_ntz};

/// `left op right`, where one of them is a date, a timestamp or an interval.
pub(super) fn arithmetic(
    op: Arithmetic,
    left: Typed,
    right: Typed,
    trying: bool,
    zone: Zone,
) -> Result<Typed> {
    let operation = Operation { op, trying, zone };
    let is_days = |ty: &DataType| matches!(ty, Int8 | Int16 | Int32);
    let is_factor = |ty: &DataType| ty.is_numeric() || matches!(ty, Utf8View | Null);
    let is_moment = |ty: &DataType| is_datetime(ty) || ty == &Utf8View;
    let (a, b) = (&left.ty, &right.ty);
    match op {
        Add | Subtract if is_moment(a) && is_interval(b) => operation.shift(left, right),
        Add if is_interval(a) && is_moment(b) => operation.shift(right, left),
        Add | Subtract if a == &Date32 && is_days(b) => {
            Ok(operation.on_counts(left, right, Date32))
        }
        Add if is_days(a) && b == &Date32 => Ok(operation.on_counts(right, left, Date32)),
        Add if is_datetime(a) && b.is_null() => {
            operation.shift(left, Typed::null(&IntervalType::DAY_TO_SECOND.to_arrow()))
        }
        Add if a.is_null() && is_datetime(b) => arithmetic(op, right, left, trying, zone),
        Multiply | Divide if is_interval(a) && is_factor(b) => operation.scale(left, right),
        Multiply if is_factor(a) && is_interval(b) => operation.scale(right, left),
        _ => match (op, wider(a, b)) {
            (Subtract, Some(Timestamp(..))) if [a, b].contains(&&timestamp_ntz()) => {
                operation.between(left, right, timestamp_ntz())
            }
            (Subtract, Some(ty)) if is_datetime(&ty) => operation.between(left, right, ty),
            (Add | Subtract, Some(ty)) if is_interval(&ty) => {
                Ok(operation.on_counts(left, right, ty))
            }
            (Quotient, Some(ty)) if is_interval(&ty) => Ok(operation.on_counts(left, right, Int64)),
            _ => Err(mismatch(op.symbol(), &[&left, &right])),
        },
    }
}

#[derive(Clone, Copy)]
struct Operation {
    op: Arithmetic,
    trying: bool,
    zone: Zone,
}

impl Operation {
    fn call(
        self,
        args: [Typed; 2],
        ty: DataType,
        apply: impl Fn(i64, Cell) -> Result<i64> + Send + Sync + 'static,
    ) -> Typed {
        let rows = Rows::of(ty).trying(self.trying);
        rows.call(&self.op.name(self.trying), args.into(), move |row| {
            Ok(apply(row.long(0), row.arg(1))?.into())
        })
    }

    /// The operation on the numbers that the operands are stored as.
    fn on_counts(self, left: Typed, right: Typed, ty: DataType) -> Typed {
        self.call([left, right], ty.clone(), move |a, b| integers(self.op, a, b.long(), &ty))
    }

    /// A date, a timestamp or the text of one, moved by an interval.
    fn shift(self, moment: Typed, interval: Typed) -> Result<Typed> {
        let units = IntervalType::from_arrow(&interval.ty).unwrap_or(IntervalType::DAY_TO_SECOND);
        let months = units.counts_months();
        let ty = match &moment.ty {
            Utf8View if months => return Err(mismatch(self.op.symbol(), &[&moment, &interval])),
            Utf8View => {
                return coerce(
                    self.shift(coerce(moment, &timestamp(), self.zone)?, interval)?,
                    &Utf8View,
                    self.zone,
                );
            }
            Date32 if !months && units != IntervalType::DAY => timestamp(),
            ty => ty.clone(),
        };
        let zone = if ty == timestamp() { self.zone } else { Zone::UTC };
        let is_date = ty == Date32;
        Ok(self.call([coerce(moment, &ty, self.zone)?, interval], ty, move |start, count| {
            let count = integers(self.op, 0, count.long(), &Int64)?;
            match (is_date, months) {
                (true, true) => calendar::add_months(start, count),
                (true, false) => Ok(start + count / DAY),
                (false, true) => zone.shift(start, count, 0),
                (false, false) => add_micros(start, count, zone),
            }
        }))
    }

    /// The time between two dates or timestamps, by the wall clock.
    fn between(self, left: Typed, right: Typed, ty: DataType) -> Result<Typed> {
        let args = [coerce(left, &ty, self.zone)?, coerce(right, &ty, self.zone)?];
        if ty == Date32 {
            return Ok(self
                .call(args, IntervalType::DAY.to_arrow(), |a, b| calendar::join(a - b.long(), 0)));
        }
        let zone = if ty == timestamp() { self.zone } else { Zone::UTC };
        Ok(self.call(args, IntervalType::DAY_TO_SECOND.to_arrow(), move |a, b| {
            zone.local(a)?.checked_sub(zone.local(b.long())?).ok_or_else(too_far)
        }))
    }

    /// An interval times or over a number, rounded half up.
    fn scale(self, interval: Typed, factor: Typed) -> Result<Typed> {
        let months =
            IntervalType::from_arrow(&interval.ty).is_some_and(IntervalType::counts_months);
        let ty = if months { IntervalType::YEAR_TO_MONTH } else { IntervalType::DAY_TO_SECOND }
            .to_arrow();
        let factor =
            if factor.ty.is_numeric() { factor } else { coerce(factor, &Float64, self.zone)? };
        Ok(self.call([interval, factor], ty.clone(), move |count, factor| {
            if self.op == Divide && factor.double() == 0.0 {
                return Err(division_by_zero());
            }
            let exact = Decimal::new(count.into(), 0);
            let scaled = match (self.op, factor.ty().is_floating()) {
                (Divide, true) => round(count as f64 / factor.double()),
                (_, true) => round(count as f64 * factor.double()),
                (Divide, false) => exact.divide(factor.decimal(), 0).map(|result| result.unscaled),
                (_, false) => {
                    exact.multiply(factor.decimal(), 0).and_then(|result| result.rescale(0))
                }
            };
            scaled
                .and_then(|count| count.try_into().ok())
                .ok_or_else(|| out_of_range("the result", &ty))
        }))
    }
}

fn round(value: f64) -> Option<i128> {
    value.is_finite().then(|| value.round() as i128)
}

/// Whole days move along the zone's calendar, and the rest is elapsed time.
pub fn add_micros(instant: i64, micros: i64, zone: Zone) -> Result<i64> {
    zone.shift(instant, 0, micros / DAY)?.checked_add(micros % DAY).ok_or_else(too_far)
}
