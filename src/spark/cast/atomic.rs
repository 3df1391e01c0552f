//! Casts to the types that hold one value.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};

use super::show::show_all;
use super::{CastMode, shown};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::Zone;
use crate::spark::kernel::{Cell, Rows, Value, out_of_range};
use crate::spark::literal::digit_count;
use crate::spark::value::calendar::{self, SECOND};
use crate::spark::value::decimal::{Decimal, DecimalText, Rounding, power_of_ten};
use crate::spark::value::timestamp::{Written, parse_date};
use crate::spark::value::{float, interval, invalid, quoted, trim_blanks};
use crate::types::{IntervalType, Unit, type_name};

pub(super) fn cast(array: ArrayRef, to: &DataType, mode: CastMode, zone: Zone) -> Result<ArrayRef> {
    let from = array.data_type().clone();
    let rows = Rows::of(to.clone()).trying(mode == CastMode::Try);
    let arrays = &[array];
    match (&from, to) {
        // Not NULL under TRY_CAST: Spark would keep the bytes, which a string here cannot.
        (Binary, Utf8View) => Rows::of(Utf8View).run(arrays, |row| utf8(row.arg(0).bytes())),
        (_, Utf8View) => show_all(&arrays[0], zone),
        (Utf8View, _) => rows.run(arrays, |row| match parse_value(row.str(0), to, zone) {
            Some(value) => Ok(value),
            None if mode == CastMode::Try => Ok(Value::Null),
            None => Err(malformed(row.str(0), to)),
        }),
        (Date32 | Timestamp(..), Date32 | Timestamp(..)) => {
            rows.run(arrays, |row| datetime(row.arg(0), to, zone))
        }
        _ => {
            let intervals = (IntervalType::from_arrow(&from), IntervalType::from_arrow(to));
            rows.run(arrays, |row| {
                let value = row.arg(0);
                let result = match intervals {
                    (None, None) => number(value, to),
                    (Some(from), None) => from_interval(value.long(), from, to),
                    (from, Some(to)) => to_interval(value, from.is_some(), to).map(Value::from),
                };
                result.ok_or_else(|| out_of_range(shown(value, zone).unwrap_or_default(), to))
            })
        }
    }
}

fn utf8(bytes: &[u8]) -> Result<Value<'_>> {
    str::from_utf8(bytes).map(Value::from).map_err(|_| {
        invalid(format!(
            "{} is not UTF-8, so it cannot be a STRING",
            quoted(&String::from_utf8_lossy(bytes))
        ))
        .help("use hex or base64, or decode with the bytes' character set")
    })
}

/// Reads text as a value of an atomic type. Its range is checked when it is stored.
#[inline]
pub fn parse_value<'a>(text: &'a str, to: &DataType, zone: Zone) -> Option<Value<'a>> {
    Some(match to {
        Int8 | Int16 | Int32 | Int64 => trim_blanks(text).parse::<i64>().ok()?.into(),
        Float64 => float::parse::<f64>(text)?.into(),
        Float32 => f64::from(float::parse::<f32>(text)?).into(),
        Decimal128(_, scale) => {
            Decimal::parse(text.trim_matches(|c| c <= ' '), (*scale).into())?.into()
        }
        Boolean => parse_boolean(text)?.into(),
        Date32 => parse_date(text)?.into(),
        Timestamp(_, Some(_)) => Written::parse(text)?.instant(zone)?.into(),
        Timestamp(_, None) => Written::parse(text)?.local()?.into(),
        Binary => text.as_bytes().into(),
        _ => interval::parse_cast(text, IntervalType::from_arrow(to)?)?.into(),
    })
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is =
        |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(trim_blanks(text)));
    if is(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

#[cold]
fn malformed(text: &str, to: &DataType) -> Diagnostic {
    let is_number = DecimalText::new(trim_blanks(text)).is_some();
    let help = match to {
        Decimal128(..) if is_number => return out_of_range(quoted(text), to),
        _ if to.is_integer() && is_number && text.contains('.') => {
            "cast it to DECIMAL first, to cut the fraction"
        }
        Date32 => {
            "a cast reads yyyy-MM-dd; to_date takes another pattern, and try_cast gives NULL instead"
        }
        Timestamp(..) => {
            "a cast reads yyyy-MM-dd HH:mm:ss; to_timestamp takes another pattern, and try_cast gives NULL instead"
        }
        _ => "correct the value, or use try_cast to get NULL instead",
    };
    invalid(format!("{} is not a valid {}", quoted(text), type_name(to))).help(help)
}

fn datetime(value: Cell, to: &DataType, zone: Zone) -> Result<Value<'static>> {
    let local = match value.ty() {
        Date32 => calendar::join(value.long(), 0)?,
        Timestamp(_, Some(_)) => zone.local(value.long())?,
        _ => value.long(),
    };
    Ok(Value::Long(match to {
        Date32 => calendar::split(local).0,
        Timestamp(_, Some(_)) => zone.instant(local)?,
        _ => local,
    }))
}

/// Between numbers, booleans, and timestamps as seconds since 1970. `None` is out of range.
#[inline]
fn number(value: Cell, to: &DataType) -> Option<Value<'static>> {
    Some(match (value.ty(), to) {
        (Timestamp(..), _) if to.is_integer() => value.long().div_euclid(SECOND).into(),
        (Timestamp(..), _) => return from_double(value.long() as f64 / SECOND as f64, to),
        (Float32 | Float64, _) => return from_double(value.double(), to),
        (_, Boolean) => (value.decimal().unscaled != 0).into(),
        (_, Decimal128(..)) => value.decimal().into(),
        (_, Float64) => value.double().into(),
        (Decimal128(..), Float32) => {
            f64::from(value.decimal().to_string().parse::<f32>().ok()?).into()
        }
        (_, Float32) => f64::from(value.long() as f32).into(),
        (Decimal128(..), Timestamp(..)) => wrapped_micros(value.decimal())?.into(),
        (_, Timestamp(..)) => value.long().saturating_mul(SECOND).into(),
        (Decimal128(..), _) => whole(value.decimal())?.into(),
        _ => value.long().into(),
    })
}

fn whole(value: Decimal) -> Option<i64> {
    value.round(0, Rounding::Down)?.unscaled.try_into().ok()
}

/// Spark works with 34 digits and keeps the low 64 bits of the microseconds, even in ANSI mode.
fn wrapped_micros(seconds: Decimal) -> Option<i64> {
    let excess = (digit_count(seconds.unscaled) - 34).max(0);
    let seconds = seconds.round(seconds.scale - excess, Rounding::HalfEven)?;
    let cut = seconds.round(seconds.scale.min(6), Rounding::Down)?;
    Some(cut.unscaled.wrapping_mul(power_of_ten(6 - cut.scale)?) as i64)
}

#[inline]
fn from_double(value: f64, to: &DataType) -> Option<Value<'static>> {
    let cut = |value: f64| (value.abs() <= i64::MAX as f64).then_some(value as i64);
    Some(match to {
        Float32 | Float64 => value.into(),
        Boolean => (value != 0.0).into(),
        Decimal128(..) => value.is_finite().then(|| Decimal::from_double(value)).into(),
        Timestamp(..) => cut(value * SECOND as f64)?.into(),
        _ => cut(value)?.into(),
    })
}

/// An interval as a number counts its smallest unit.
fn from_interval(count: i64, from: IntervalType, to: &DataType) -> Option<Value<'static>> {
    Some(match to {
        Decimal128(..) if from.end == Unit::Second => Decimal::new(count.into(), 6).into(),
        Decimal128(..) => Decimal::new((count / from.end.size()).into(), 0).into(),
        _ => (count / from.end.size()).into(),
    })
}

fn to_interval(value: Cell, is_interval: bool, to: IntervalType) -> Option<i64> {
    let size = to.end.size();
    if is_interval {
        // A second keeps its fraction.
        let step = if to.end == Unit::Second { 1 } else { size };
        return Some(value.long() / step * step);
    }
    value.decimal().multiply(Decimal::new(size.into(), 0), 0)?.rescale(0)?.try_into().ok()
}
