//! Dates, timestamps and intervals made from text and numbers, and turned into them.

use arrow::datatypes::DataType::{self, Date32, Decimal128, Int32, Int64};

use super::rounding::numeric;
use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::coercion::is_datetime;
use crate::spark::kernel::{Cell, Row, Value, out_of_range};
use crate::spark::value::calendar::{self, DAY, HOUR, MINUTE, SECOND, too_far};
use crate::spark::value::decimal::Rounding;
use crate::spark::value::invalid;
use crate::spark::value::pattern::Pattern;
use crate::spark::{CastMode, Typed, Zone, written_cast};
use crate::types::{IntervalType, STRING, timestamp, timestamp_ntz};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub const FUNCTIONS: &[Function] = &[
    function("date_format", "timestamp TIMESTAMP, pattern STRING", date_format),
    function("to_date try_to_date", "value, [pattern STRING]", |call| convert(call, Date32)),
    function("to_timestamp try_to_timestamp to_timestamp_ltz", "value, [pattern STRING]", |call| {
        convert(call, timestamp())
    }),
    function("to_timestamp_ntz", "value, [pattern STRING]", |call| convert(call, timestamp_ntz())),
    function("unix_timestamp to_unix_timestamp", "[value], [pattern STRING]", unix_timestamp),
    function("from_unixtime", "seconds BIGINT, [pattern STRING]", |mut call| {
        call.or_default(1, Typed::string(DEFAULT_PATTERN));
        let zone = call.env.zone;
        call.prepared(STRING, 1, Pattern::for_writing, move |row, pattern| {
            Ok(pattern.write(row.long(0).checked_mul(SECOND).ok_or_else(too_far)?, zone)?.into())
        })
    }),
    function("unix_date", "date", |call| count_since_1970(call, Date32, Int32, 1)),
    function("unix_seconds", "timestamp", |call| {
        count_since_1970(call, timestamp(), Int64, SECOND)
    }),
    function("unix_millis", "timestamp", |call| count_since_1970(call, timestamp(), Int64, 1000)),
    function("unix_micros", "timestamp", |call| count_since_1970(call, timestamp(), Int64, 1)),
    function("date_from_unix_date", "days INT", |call| call.strict(Date32, |row| Ok(row.long(0)))),
    function("timestamp_seconds", "seconds", |mut call| {
        numeric(&mut call, 0)?;
        call.strict(timestamp(), |row| from_seconds(row.arg(0)))
    }),
    function("timestamp_millis", "milliseconds", |call| from_count(call, 1000)),
    function("timestamp_micros", "microseconds", |call| from_count(call, 1)),
    function("make_date", "year INT, month INT, day INT", |call| call.strict(Date32, make_date)),
    function(
        "make_timestamp try_make_timestamp make_timestamp_ltz try_make_timestamp_ltz",
        "year INT, month INT, day INT, hour INT, minute INT, seconds, [zone STRING]",
        |call| make_timestamp(call, timestamp()),
    ),
    function(
        "make_timestamp_ntz try_make_timestamp_ntz",
        "year INT, month INT, day INT, hour INT, minute INT, seconds",
        |call| make_timestamp(call, timestamp_ntz()),
    ),
    function("make_ym_interval", "[years INT], [months INT]", |call| {
        make_interval(call, IntervalType::YEAR_TO_MONTH, &[12, 1])
    }),
    function(
        "make_dt_interval",
        "[days INT], [hours INT], [minutes INT], [seconds]",
        |mut call| {
            if call.args.len() == 4 {
                call.cast(3, &Decimal128(18, 6))?;
            }
            make_interval(call, IntervalType::DAY_TO_SECOND, &[DAY, HOUR, MINUTE, 1])
        },
    ),
];

fn date_format(call: Call) -> Result<Typed> {
    let zone = call.env.zone;
    call.prepared(STRING, 1, Pattern::for_writing, move |row, pattern| {
        Ok(pattern.write(row.long(0), zone)?.into())
    })
}

/// With a pattern, text is read by it. Anything else is a cast.
fn convert(mut call: Call, ty: DataType) -> Result<Typed> {
    let zone = call.env.zone;
    let is_seconds = call.args[0].ty.is_numeric() && ty == timestamp() && call.args.len() == 1;
    if !is_seconds && !is_datetime(&call.args[0].ty) {
        call.cast(0, &STRING)?;
    }
    if call.args.len() == 1 || call.args[0].ty != STRING {
        let mode = if call.is_try() { CastMode::Try } else { CastMode::Ansi };
        return written_cast(call.args.remove(0), &ty, mode, call.env);
    }
    call.prepared(ty.clone(), 1, Pattern::for_reading, move |row, pattern| {
        Ok(Value::Long(match ty {
            Date32 => calendar::split(zone.local(pattern.read_instant(row.str(0), zone)?)?).0,
            DataType::Timestamp(_, None) => pattern.read(row.str(0))?.0,
            _ => pattern.read_instant(row.str(0), zone)?,
        }))
    })
}

fn unix_timestamp(mut call: Call) -> Result<Typed> {
    if call.args.is_empty() {
        return Ok(Typed::literal(call.env.now / SECOND));
    }
    if !matches!(call.args[0].ty, DataType::Utf8View | DataType::Null)
        && !is_datetime(&call.args[0].ty)
    {
        return Err(call.wrong_type(0, "a STRING, a DATE or a TIMESTAMP"));
    }
    call.or_default(1, Typed::string(DEFAULT_PATTERN));
    let ty = if call.args[0].ty == timestamp_ntz() { timestamp_ntz() } else { timestamp() };
    call.args = vec![convert(Call { name: "to_timestamp", args: call.args.clone(), ..call }, ty)?];
    call.strict(Int64, |row| Ok(row.long(0) / SECOND))
}

fn count_since_1970(call: Call, from: DataType, to: DataType, size: i64) -> Result<Typed> {
    if call.args[0].ty != from && !call.args[0].ty.is_null() {
        return Err(call.wrong_type(0, &crate::types::type_name(&from)));
    }
    call.strict(to, move |row| Ok(row.long(0).div_euclid(size)))
}

fn from_seconds(seconds: Cell) -> Result<Option<i64>> {
    if seconds.ty().is_floating() {
        return Ok(seconds.double().is_finite().then(|| (seconds.double() * SECOND as f64) as i64));
    }
    let seconds = seconds.decimal();
    let micros = seconds.round(6, Rounding::Floor).ok_or_else(too_far)?.unscaled;
    if seconds.round(6, Rounding::Ceiling).is_some_and(|above| above.unscaled != micros) {
        return Err(invalid(format!("{seconds} seconds is not a whole number of microseconds")));
    }
    Ok(Some(micros.try_into().map_err(|_| too_far())?))
}

fn from_count(call: Call, size: i64) -> Result<Typed> {
    if !call.args[0].ty.is_integer() && !call.args[0].ty.is_null() {
        return Err(call.wrong_type(0, "an integer"));
    }
    call.strict(timestamp(), move |row| row.long(0).checked_mul(size).ok_or_else(too_far))
}

fn make_date(row: Row) -> Result<i64> {
    let (year, month, day) = (row.long(0), row.long(1), row.long(2));
    calendar::days_of(year, month, day)
        .ok_or_else(|| invalid(format!("there is no date {year}-{month:02}-{day:02}")))
}

fn make_timestamp(mut call: Call, ty: DataType) -> Result<Typed> {
    call.cast(5, &Decimal128(16, 6))?;
    let session = if ty == timestamp() { call.env.zone } else { Zone::UTC };
    call.strict(ty, move |row| {
        let (hour, minute, seconds) = (row.long(3), row.long(4), row.arg(5).decimal());
        // The second 60 is the next minute's first.
        let micros = Some(seconds.unscaled as i64).filter(|micros| (0..=MINUTE).contains(micros));
        let time =
            calendar::time_of(hour, minute, 0).zip(micros).map(|(start, micros)| start + micros);
        let time =
            time.ok_or_else(|| invalid(format!("there is no time {hour}:{minute:02}:{seconds}")))?;
        let zone = row.optional(6).map_or(Ok(session), |zone| Zone::parse(zone.str()))?;
        zone.instant(calendar::join(make_date(row)?, time)?)
    })
}

/// The sum of each argument times its size.
fn make_interval(mut call: Call, ty: IntervalType, sizes: &'static [i64]) -> Result<Typed> {
    call.or_default(0, Typed::literal(0));
    call.strict(ty.to_arrow(), move |row| {
        let sum: i128 = row
            .args()
            .zip(sizes)
            .map(|(count, &size)| count.decimal().unscaled * i128::from(size))
            .sum();
        i64::try_from(sum).map_err(|_| out_of_range("the result", &ty.to_arrow()))
    })
}
