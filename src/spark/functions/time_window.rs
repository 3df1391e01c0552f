//! `window`: the spans of time that a moment falls in. They are counted from 1970 in UTC.

use super::call::of_rows;
use super::date_part::wall_clock;
use super::generator::Columns;
use super::{Call, Function};
use crate::diagnostic::Result;
use crate::spark::kernel::Value;
use crate::spark::value::calendar::too_far;
use crate::spark::value::{interval, invalid, quoted};
use crate::types::{array_of, struct_of};

pub const FUNCTIONS: &[Function] =
    &[of_rows("window", "time, length STRING, [slide STRING], [offset STRING]", window)];

/// How many windows one moment may be in.
const MAX_OVERLAP: i64 = 10_000;

fn window(mut call: Call) -> Result<Columns> {
    wall_clock(&mut call, 0)?;
    let length = micros(&call, 1)?.unwrap_or_default();
    let (slide, offset) = (micros(&call, 2)?.unwrap_or(length), micros(&call, 3)?.unwrap_or(0));
    if !(1..=length).contains(&slide)
        || offset.saturating_abs() >= slide
        || length / slide > MAX_OVERLAP
    {
        return Err(invalid("the length, slide and offset of `window` do not fit together").help(
            "the length is 1 to 10,000 times the slide, and the offset is less than the slide",
        ));
    }
    let time = &call.args[0].ty;
    let ty = array_of(struct_of([("start", time.clone()), ("end", time.clone())]));
    let windows = call.strict(ty, move |row| {
        let time = row.long(0);
        let into_last = time.checked_sub(offset).ok_or_else(too_far)?.rem_euclid(slide);
        let span = |elapsed| {
            let start = time.checked_sub(elapsed)?;
            Some(Value::from_iter([start, start.checked_add(length)?]))
        };
        (into_last..length)
            .step_by(slide as usize)
            .map(span)
            .collect::<Option<Value>>()
            .ok_or_else(too_far)
    })?;
    Ok(vec![("window".into(), windows)])
}

/// The duration at `index`, if the call has it.
fn micros(call: &Call, index: usize) -> Result<Option<i64>> {
    if index >= call.args.len() {
        return Ok(None);
    }
    let text = call.constant_text(index)?.unwrap_or_default();
    match interval::parse_units(&text) {
        Some((micros, units)) if !units.counts_months() => Ok(Some(micros)),
        _ => Err(invalid(format!("{} is not a fixed length of time", quoted(&text)))
            .help("write it like '15 minutes' or '1 week'; for months, group by date_trunc")),
    }
}
