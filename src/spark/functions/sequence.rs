//! `sequence`, of integers or of dates and timestamps.

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType::{self, *};

use super::{Call, Function, function};
use crate::diagnostic::{Code, Diagnostic, Result, grouped};
use crate::spark::coercion::{is_datetime, wider};
use crate::spark::kernel::{Cell, Row, build, each_row, list_of};
use crate::spark::operators::add_micros;
use crate::spark::value::calendar::{self, DAY, too_far};
use crate::spark::value::invalid;
use crate::spark::{Typed, Zone};
use crate::types::{IntervalType, array_of, timestamp};

pub const FUNCTIONS: &[Function] = &[function("sequence", "start, stop, [step]", sequence)];

const MAX_ELEMENTS: i128 = 100_000_000;

/// Refuses to make more elements than memory is likely to hold.
pub(super) fn check_length(length: i128) -> Result<usize> {
    if length > MAX_ELEMENTS {
        let message = format!("over {} array elements at once", grouped(MAX_ELEMENTS as u64));
        return Err(Diagnostic::error(Code::TooLarge, message)
            .help("`FROM range(n)` makes any number of rows"));
    }
    Ok(length as usize)
}

fn sequence(mut call: Call) -> Result<Typed> {
    let ty =
        wider(&call.args[0].ty, &call.args[1].ty).filter(|ty| ty.is_integer() || is_datetime(ty));
    let mut ty = ty.ok_or_else(|| {
        call.wrong_type(0, "an integer, a date or a timestamp, as must be the second")
    })?;
    let step = call.args.get(2).map(|step| step.ty.clone());
    let interval = step.as_ref().and_then(IntervalType::from_arrow);
    match step {
        Some(step) if ty.is_integer() => {
            ty = wider(&ty, &step)
                .filter(DataType::is_integer)
                .ok_or_else(|| call.wrong_type(2, "an integer"))?;
            call.cast(2, &ty)?;
        }
        Some(_) if interval.is_none() => return Err(call.wrong_type(2, "an INTERVAL")),
        _ => {}
    }
    call.cast(0, &ty)?;
    call.cast(1, &ty)?;
    let zone = if ty == timestamp() { call.env.zone } else { Zone::UTC };
    let months = interval.is_some_and(IntervalType::counts_months);
    let steps = Steps { ty: ty.clone(), months, zone };
    call.kernel(array_of(ty), move |arrays| steps.run(arrays))
}

struct Steps {
    ty: DataType,
    months: bool,
    zone: Zone,
}

impl Steps {
    fn run(&self, arrays: &[ArrayRef]) -> Result<ArrayRef> {
        let (mut values, mut lengths, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        let mut nulls = NullBufferBuilder::new(arrays[0].len());
        each_row(arrays, |_, row| {
            let (before, present) = (values.len(), !row.args().any(Cell::is_null));
            if present && outcome.is_ok() {
                outcome = self.extend(&mut values, row);
            }
            nulls.append(present);
            lengths.push(values.len() - before);
        })?;
        outcome?;
        let items = build(&self.ty, values.into_iter().map(|value| Ok(value.into())))?;
        list_of(OffsetBuffer::from_lengths(lengths), items, nulls.finish())
    }

    fn extend(&self, values: &mut Vec<i64>, row: Row) -> Result<()> {
        // Dates are stepped through as their midnights.
        let scale = if self.ty == Date32 { DAY } else { 1 };
        let scaled = |index| row.long(index).checked_mul(scale).ok_or_else(too_far);
        let (start, stop) = (scaled(0)?, scaled(1)?);
        let unit = if self.ty.is_integer() { 1 } else { DAY };
        let step = row.optional(2).map_or(if start <= stop { unit } else { -unit }, Cell::long);
        if self.ty == Date32 && !self.months && step.unsigned_abs() < DAY as u64 {
            return Err(invalid("a sequence of dates needs a step of at least a day"));
        }
        if start != stop && step.signum() != stop.cmp(&start) as i64 {
            return Err(invalid("the step of `sequence` does not lead from its start to its stop"));
        }
        let least_step = i128::from(step) * if self.months { 28 * i128::from(DAY) } else { 1 };
        let most = (i128::from(stop) - i128::from(start)).checked_div(least_step).unwrap_or(0);
        check_length(values.len() as i128 + most)?;
        if self.ty.is_integer() || step == 0 {
            values.extend(
                (0..=most as i64).map(|count| start.wrapping_add(count.wrapping_mul(step)) / scale),
            );
            return Ok(());
        }
        for count in 0.. {
            let distance = step.checked_mul(count).ok_or_else(too_far)?;
            let value = if self.months {
                self.zone.shift(start, distance, 0)?
            } else {
                add_micros(start, distance, self.zone)?
            };
            if value.cmp(&stop) as i64 == step.signum() {
                break;
            }
            values.push(if self.ty == Date32 { calendar::split(value).0 } else { value });
        }
        Ok(())
    }
}
