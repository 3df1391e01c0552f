//! Moving dates and timestamps, and measuring between them.

use arrow::datatypes::DataType::{Date32, Decimal128, Float64, Int32, Int64};
use chrono::Datelike;

use super::date_part::wall_clock;
use super::{Call, Env, Function, function, resolve};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::coercion::is_datetime;
use crate::spark::kernel::{Cell, Row};
use crate::spark::operators::add_micros;
use crate::spark::value::calendar::{self, DAY, HOUR, MINUTE, SECOND, WEEKDAYS, too_far};
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone, coerce};
use crate::types::{STRING, Unit, timestamp, timestamp_ntz, type_name};

pub const FUNCTIONS: &[Function] = &[
    function("date_add dateadd", "[unit], date_or_count, days_or_timestamp", |call| {
        if call.args.len() == 3 { timestamp_add(call) } else { add_days(call, 1) }
    }),
    function("date_sub", "date, days", |call| add_days(call, -1)),
    function("timestampadd", "unit, count, timestamp", timestamp_add),
    function(
        "make_interval",
        "[years INT], [months INT], [weeks INT], [days INT], [hours INT], [minutes INT], [seconds]",
        |_| {
            Err(Diagnostic::unsupported("`make_interval` as a value of its own").help(
                "add it to a date or a timestamp, or use make_ym_interval or make_dt_interval",
            ))
        },
    ),
    function("add_months", "date DATE, months INT", |call| {
        call.strict(Date32, |row| calendar::add_months(row.long(0), row.long(1)))
    }),
    function("last_day", "date DATE", |call| {
        call.strict(Date32, |row| {
            let date = calendar::date(row.long(0))?;
            Ok(row.long(0) + i64::from(date.num_days_in_month()) - i64::from(date.day()))
        })
    }),
    function("next_day", "date DATE, weekday STRING", |call| call.strict(Date32, next_day)),
    function("datediff date_diff", "[unit], end_or_start, start_or_end", |mut call| {
        if call.args.len() == 3 {
            return timestamp_diff(call);
        }
        call.cast(0, &Date32)?;
        call.cast(1, &Date32)?;
        call.strict(Int32, |row| Ok(row.long(0) - row.long(1)))
    }),
    function("timestampdiff timediff", "unit, start, end", timestamp_diff),
    function("months_between", "end TIMESTAMP, start TIMESTAMP, [round BOOLEAN]", |call| {
        let zone = call.env.zone;
        call.strict(Float64, move |row| months_between(row, zone))
    }),
    function("from_utc_timestamp", "timestamp TIMESTAMP, zone STRING", |call| {
        call.prepared(timestamp(), 1, Zone::parse, |row, zone| Ok(zone.local(row.long(0))?.into()))
    }),
    function("to_utc_timestamp", "timestamp TIMESTAMP, zone STRING", |call| {
        call.prepared(timestamp(), 1, Zone::parse, |row, zone| {
            Ok(zone.instant(row.long(0))?.into())
        })
    }),
    function("convert_timezone", "[from_zone], to_zone, timestamp", |mut call| {
        if call.args.len() == 2 {
            call.args.insert(0, Typed::string(&call.env.zone.to_string()));
        }
        [STRING, STRING, timestamp_ntz()]
            .iter()
            .enumerate()
            .try_for_each(|(index, ty)| call.cast(index, ty))?;
        call.prepared(timestamp_ntz(), 1, Zone::parse, |row, to| {
            Ok(to.local(Zone::parse(row.str(0))?.instant(row.long(2))?)?.into())
        })
    }),
];

fn add_days(mut call: Call, sign: i64) -> Result<Typed> {
    if call.args[1].ty.is_numeric() && call.args[1].ty.primitive_width() > Some(4)
        || call.args[1].ty.is_floating()
    {
        return Err(call.wrong_type(1, "INT"));
    }
    call.cast(0, &Date32)?;
    call.cast(1, &Int32)?;
    call.strict(Date32, move |row| Ok(row.long(0) + sign * row.long(1)))
}

/// `moment + make_interval(parts)`, or with a `sign` of -1 the difference.
pub fn add_calendar_interval(
    moment: Typed,
    sign: i64,
    parts: Vec<Typed>,
    env: &Env,
) -> Result<Typed> {
    let (_, mut call) = resolve("make_interval", parts, env)?;
    (0..7).for_each(|index| call.or_default(index, Typed::literal(0)));
    call.cast(6, &Decimal128(18, 6))?;
    let written = moment.ty.clone();
    if !is_datetime(&written) && !written.is_string() {
        let message = format!("an interval cannot be added to {}", type_name(&written));
        return Err(
            Diagnostic::error(Code::TypeMismatch, message).help("cast it to DATE or TIMESTAMP")
        );
    }
    let ty =
        if written == Date32 || written == timestamp_ntz() { timestamp_ntz() } else { timestamp() };
    let (zone, is_date) = (if ty == timestamp() { env.zone } else { Zone::UTC }, written == Date32);
    call.args.extend([coerce(moment, &ty, env.zone)?, Typed::literal(sign)]);
    // Moving a date is named apart, since it alone refuses a time of day.
    let name = if is_date { "move_date" } else { "move_time" };
    let moved = Call { name, ..call }.strict(ty, move |row| {
        let (months, days) = (row.long(0) * 12 + row.long(1), row.long(2) * 7 + row.long(3));
        let micros =
            row.long(4) * HOUR + row.long(5) * MINUTE + row.arg(6).decimal().unscaled as i64;
        if is_date && micros != 0 {
            return Err(invalid("hours, minutes and seconds cannot be added to a DATE")
                .help("cast it to TIMESTAMP"));
        }
        zone.shift(row.long(7), sign * months, sign * days)?
            .checked_add(sign * micros)
            .ok_or_else(too_far)
    })?;
    coerce(moved, &written, env.zone)
}

fn next_day(row: Row) -> Result<i64> {
    let is_named = |day: &&str| {
        [day, &day[..3], &day[..2]].iter().any(|name| name.eq_ignore_ascii_case(row.str(1)))
    };
    let wanted = WEEKDAYS.iter().position(is_named);
    let wanted = wanted
        .ok_or_else(|| invalid(format!("{} is not a day of the week", quoted(row.str(1)))))?;
    Ok(row.long(0) + 1 + (wanted as i64 - calendar::weekday(row.long(0) + 1)).rem_euclid(7))
}

#[derive(Clone, Copy)]
enum Length {
    Months(i64),
    Micros(i64),
}

/// The unit that the first argument names.
fn unit(call: &Call) -> Result<Length> {
    let name = call.constant_text(0)?.unwrap_or_default().to_uppercase();
    Ok(match (name.as_str(), Unit::ALL.into_iter().find(|unit| unit.name() == name)) {
        (_, Some(unit @ (Unit::Year | Unit::Month))) => Length::Months(unit.size()),
        (_, Some(unit)) => Length::Micros(unit.size()),
        ("QUARTER", _) => Length::Months(3),
        ("WEEK", _) => Length::Micros(7 * DAY),
        ("DAYOFYEAR", _) if call.name.ends_with("add") => Length::Micros(DAY),
        ("MILLISECOND", _) => Length::Micros(1000),
        ("MICROSECOND", _) => Length::Micros(1),
        _ => {
            return Err(invalid(format!("`{}` has no unit {}", call.name, quoted(&name)))
                .help("the units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND and MICROSECOND"));
        }
    })
}

fn timestamp_add(mut call: Call) -> Result<Typed> {
    let unit = unit(&call)?;
    call.cast(1, &Int64)?;
    let zone = wall_clock(&mut call, 2)?;
    let ty = call.args[2].ty.clone();
    call.strict(ty, move |row| {
        let times = |size: i64| row.long(1).checked_mul(size).ok_or_else(too_far);
        match unit {
            Length::Months(months) => zone.shift(row.long(2), times(months)?, 0),
            Length::Micros(micros) => add_micros(row.long(2), times(micros)?, zone),
        }
    })
}

/// Whole units, by the wall clock.
fn timestamp_diff(mut call: Call) -> Result<Typed> {
    let (unit, zone) = (unit(&call)?, call.env.zone);
    call.cast(1, &timestamp())?;
    call.cast(2, &timestamp())?;
    call.strict(Int64, move |row| {
        let (start, end) = (zone.local(row.long(1))?, zone.local(row.long(2))?);
        match unit {
            Length::Micros(micros) => Ok(end.checked_sub(start).ok_or_else(too_far)? / micros),
            Length::Months(months) => {
                let ((first, start_time), (last, end_time)) =
                    (calendar::split(start), calendar::split(end));
                // The last day counts only once its time of day has come round.
                let last = last - i64::from(last > first && end_time < start_time)
                    + i64::from(last < first && end_time > start_time);
                let place = |day| {
                    calendar::date(day).map(|date| month_number(date) * 32 + i64::from(date.day()))
                };
                Ok((place(last)? - place(first)?) / 32 / months)
            }
        }
    })
}

fn month_number(date: chrono::NaiveDate) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month0())
}

/// Whole between the same days of two months, or their last days. Otherwise a month has 31 days.
fn months_between(row: Row, zone: Zone) -> Result<f64> {
    let read = |index| {
        let day = calendar::split(zone.local(row.long(index))?).0;
        Result::<_>::Ok((
            calendar::date(day)?,
            (row.long(index) - zone.instant(day * DAY)?) / SECOND,
        ))
    };
    let ((end, end_seconds), (start, start_seconds)) = (read(0)?, read(1)?);
    let months = (month_number(end) - month_number(start)) as f64;
    if end.day() == start.day()
        || [end, start].iter().all(|date| date.day() == u32::from(date.num_days_in_month()))
    {
        return Ok(months);
    }
    let seconds =
        (i64::from(end.day()) - i64::from(start.day())) * 86_400 + end_seconds - start_seconds;
    let exact = months + seconds as f64 / (31.0 * 86_400.0);
    Ok(if row.optional(2).is_none_or(Cell::bool) {
        (exact * 1e8 + 0.5).floor() / 1e8
    } else {
        exact
    })
}
