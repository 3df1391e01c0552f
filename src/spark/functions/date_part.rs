//! The parts of dates, timestamps and intervals, and cutting a time down to one.

use arrow::datatypes::DataType::{self, Date32, Decimal128, Int8, Int32};
use chrono::{Datelike, NaiveDate};

use super::{Call, Function, function};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::kernel::{Rows, Value};
use crate::spark::value::calendar::{self, DAY, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS};
use crate::spark::value::decimal::Decimal;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone};
use crate::types::{IntervalType, STRING, Unit, timestamp, timestamp_ntz};

pub const FUNCTIONS: &[Function] = &[
    function("year", "date DATE", |call| of_date(call, |date| date.year().into())),
    function("quarter", "date DATE", |call| of_date(call, |date| date.quarter().into())),
    function("month", "date DATE", |call| of_date(call, |date| date.month().into())),
    function("monthname", "date DATE", |call| {
        call.strict(STRING, |row| Ok(&MONTHS[calendar::date(row.long(0))?.month0() as usize][..3]))
    }),
    function("weekofyear", "date DATE", |call| of_date(call, |date| date.iso_week().week().into())),
    function("day dayofmonth", "date DATE", |call| of_date(call, |date| date.day().into())),
    function("dayofyear", "date DATE", |call| of_date(call, |date| date.ordinal().into())),
    function("dayofweek", "date DATE", |call| {
        of_date(call, |date| date.weekday().number_from_sunday().into())
    }),
    function("weekday", "date DATE", |call| {
        call.strict(Int32, |row| Ok(calendar::weekday(row.long(0))))
    }),
    function("dayname", "date DATE", |call| {
        call.strict(STRING, |row| Ok(&WEEKDAYS[calendar::weekday(row.long(0)) as usize][..3]))
    }),
    function("hour", "timestamp", |call| of_time(call, Int32, |time| (time / HOUR).into())),
    function("minute", "timestamp", |call| {
        of_time(call, Int32, |time| (time / MINUTE % 60).into())
    }),
    function("second", "timestamp", |call| {
        of_time(call, Int32, |time| (time / SECOND % 60).into())
    }),
    function("date_part datepart extract", "field STRING, source", date_part),
    function("trunc", "date DATE, unit STRING", |call| {
        call.prepared(Date32, 1, Step::parse, |row, step| match step {
            Some(Step::Months(months)) => Ok(first_of_months(row.long(0), *months)?.into()),
            Some(Step::Week) => Ok(monday(row.long(0)).into()),
            _ => Ok(Value::Null),
        })
    }),
    function("date_trunc", "unit STRING, timestamp TIMESTAMP", |call| {
        let zone = call.env.zone;
        call.prepared(timestamp(), 0, Step::parse, move |row, step| {
            Ok(step.as_ref().map(|step| step.cut(row.long(1), zone)).transpose()?.into())
        })
    }),
];

/// Casts an argument to TIMESTAMP unless it is a TIMESTAMP_NTZ, and gives the zone to read it in.
pub(super) fn wall_clock(call: &mut Call, index: usize) -> Result<Zone> {
    if call.args[index].ty == timestamp_ntz() {
        return Ok(Zone::UTC);
    }
    call.cast(index, &timestamp())?;
    Ok(call.env.zone)
}

fn of_date(mut call: Call, part: fn(NaiveDate) -> i64) -> Result<Typed> {
    call.cast(0, &Date32)?;
    call.strict(Int32, move |row| Ok(part(calendar::date(row.long(0))?)))
}

fn of_time(mut call: Call, ty: DataType, part: fn(i64) -> Value<'static>) -> Result<Typed> {
    let zone = wall_clock(&mut call, 0)?;
    call.strict(ty, move |row| Ok(part(calendar::split(zone.local(row.long(0))?).1)))
}

fn seconds(micros: i64) -> Value<'static> {
    Decimal::new((micros % MINUTE).into(), 6).into()
}

fn date_part(mut call: Call) -> Result<Typed> {
    let Some(field) = call.constant_text(0)? else { return Ok(Typed::null(&DataType::Float64)) };
    call.args.remove(0);
    let name = match field.to_uppercase().as_str() {
        "YEAR" | "Y" | "YEARS" | "YR" | "YRS" => "year",
        "YEAROFWEEK" => "yearofweek",
        "QUARTER" | "QTR" => "quarter",
        "MONTH" | "MON" | "MONS" | "MONTHS" => "month",
        "WEEK" | "W" | "WEEKS" => "weekofyear",
        "DAY" | "D" | "DAYS" => "day",
        "DAYOFWEEK" | "DOW" => "dayofweek",
        "DAYOFWEEK_ISO" | "DOW_ISO" => "dayofweek_iso",
        "DOY" => "dayofyear",
        "HOUR" | "H" | "HOURS" | "HR" | "HRS" => "hour",
        "MINUTE" | "M" | "MIN" | "MINS" | "MINUTES" => "minute",
        "SECOND" | "S" | "SEC" | "SECONDS" | "SECS" => "seconds",
        _ => return Err(no_field(&field)),
    };
    if let Some(interval) = IntervalType::from_arrow(&call.args[0].ty) {
        let unit = Unit::parse(name).filter(|unit| (interval.start..=interval.end).contains(unit));
        return Ok(interval_part(unit.ok_or_else(|| no_field(&field))?, call.args));
    }
    let call = Call { name, ..call };
    match name {
        "yearofweek" => of_date(call, |date| date.iso_week().year().into()),
        "dayofweek_iso" => of_date(call, |date| date.weekday().number_from_monday().into()),
        "seconds" => of_time(call, Decimal128(8, 6), seconds),
        _ => super::scalar(name, call.args, call.env),
    }
}

fn no_field(field: &str) -> Diagnostic {
    invalid(format!("the value has no field {}", quoted(field)))
        .help("the fields are YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND")
}

fn interval_part(unit: Unit, args: Vec<Typed>) -> Typed {
    let (ty, cycle) = match unit {
        Unit::Year | Unit::Day => (Int32, i64::MAX),
        Unit::Month => (Int8, 12),
        Unit::Hour => (Int8, 24),
        Unit::Minute => (Int8, 60),
        Unit::Second => (Decimal128(8, 6), 60),
    };
    Rows::of(ty).call(unit.name(), args, move |row| {
        Ok(if unit == Unit::Second {
            seconds(row.long(0))
        } else {
            (row.long(0) / unit.size() % cycle).into()
        })
    })
}

/// What a time is cut down to a multiple of.
enum Step {
    Months(u32),
    Week,
    Micros(i64),
}

impl Step {
    /// An unknown unit is no error: it makes the result NULL.
    fn parse(unit: &str) -> Result<Option<Step>> {
        Ok(Some(match unit.to_uppercase().as_str() {
            "YEAR" | "YYYY" | "YY" => Step::Months(12),
            "QUARTER" => Step::Months(3),
            "MONTH" | "MM" | "MON" => Step::Months(1),
            "WEEK" => Step::Week,
            "DAY" | "DD" => Step::Micros(DAY),
            "HOUR" => Step::Micros(HOUR),
            "MINUTE" => Step::Micros(MINUTE),
            "SECOND" => Step::Micros(SECOND),
            "MILLISECOND" => Step::Micros(1000),
            "MICROSECOND" => Step::Micros(1),
            _ => return Ok(None),
        }))
    }

    fn cut(&self, instant: i64, zone: Zone) -> Result<i64> {
        let local = zone.local(instant)?;
        let (day, time) = calendar::split(local);
        match *self {
            Step::Months(months) => zone.instant(calendar::join(first_of_months(day, months)?, 0)?),
            Step::Week => zone.instant(calendar::join(monday(day), 0)?),
            Step::Micros(size) => {
                zone.instant_near(calendar::join(day, time - time % size)?, local - instant)
            }
        }
    }
}

fn monday(day: i64) -> i64 {
    day - calendar::weekday(day)
}

/// The first day of the month, quarter or year.
fn first_of_months(day: i64, months: u32) -> Result<i64> {
    let date = calendar::date(day)?;
    calendar::add_months(day - i64::from(date.day0()), -i64::from(date.month0() % months))
}
