//! Literals, with the types that Spark gives them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::coercion::is_datetime;
use super::kernel::Rows;
use super::value::calendar::{self, DAY};
use super::value::decimal::{Decimal, DecimalText, MAX_PRECISION};
use super::value::{interval as intervals, quoted};
use super::{CastMode, Env, Typed, cast};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::{IntervalType, timestamp, type_name};

/// A number as it is written, with its sign and its suffix.
pub fn number(text: &str) -> Result<Typed> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let double =
        || digits.parse().ok().filter(|value: &f64| value.is_finite()).map(ScalarValue::from);
    let value = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" if digits.contains(['e', 'E']) => double(),
        "" => (digits.parse::<i32>().map(ScalarValue::from).ok())
            .or_else(|| digits.parse::<i64>().map(ScalarValue::from).ok())
            .or_else(|| decimal(digits)),
        "Y" => digits.parse::<i8>().ok().map(ScalarValue::from),
        "S" => digits.parse::<i16>().ok().map(ScalarValue::from),
        "L" => digits.parse::<i64>().ok().map(ScalarValue::from),
        "F" if digits.parse().is_ok_and(|value: f64| value.abs() <= f32::MAX.into()) => {
            digits.parse::<f32>().ok().map(ScalarValue::from)
        }
        "D" => double(),
        "BD" => decimal(digits),
        _ => None,
    };
    value.map(Typed::literal).ok_or_else(|| {
        Diagnostic::error(
            Code::Syntax,
            format!("the number {text} is malformed, or out of its type's range"),
        )
        .help("a DECIMAL holds 38 digits, and the suffix D makes a DOUBLE")
    })
}

/// The narrowest decimal that holds every digit written.
fn decimal(text: &str) -> Option<ScalarValue> {
    let written = DecimalText::new(text)?;
    let scale = i32::try_from((written.fraction.len() as i64 - written.exponent).max(0)).ok()?;
    let unscaled = Decimal::parse(text, scale)?.unscaled;
    let precision = scale.max(digit_count(unscaled));
    (precision <= MAX_PRECISION).then_some(ScalarValue::Decimal128(
        Some(unscaled),
        precision as u8,
        scale as i8,
    ))
}

pub(super) fn digit_count(number: i128) -> i32 {
    number.unsigned_abs().checked_ilog10().map_or(1, |log| log as i32 + 1)
}

/// `DATE '..'`, `TIMESTAMP '..'` and `TIMESTAMP_NTZ '..'`, or for BINARY the digits of `X'..'`.
pub fn typed_literal(ty: &DataType, text: &str, env: &Env) -> Result<Typed> {
    let value = match ty {
        DataType::Binary => decode_hex(text).map(|bytes| ScalarValue::Binary(Some(bytes))),
        DataType::Date32 | DataType::Timestamp(..) => {
            written_cast(Typed::string(text), ty, CastMode::Try, env)?.constant()?
        }
        _ => {
            return Err(Diagnostic::unsupported(format_args!(
                "literals of the type {}",
                type_name(ty)
            )));
        }
    };
    value.filter(|value| !value.is_null()).map(Typed::literal).ok_or_else(|| {
        Diagnostic::error(
            Code::Syntax,
            format!("{} is not a {} literal", quoted(text), type_name(ty)),
        )
        .help("write them like DATE '2024-01-31', TIMESTAMP '2024-01-31 23:59:00' and X'1F'")
    })
}

/// A cast that the statement asks for. It alone knows literals such as `'today'`.
pub fn written_cast(value: Typed, to: &DataType, mode: CastMode, env: &Env) -> Result<Typed> {
    let word = value.expr.as_literal().and_then(|literal| literal.try_as_str().flatten());
    let named = word.filter(|_| is_datetime(to)).and_then(|word| named_time(word, to, env));
    cast(named.unwrap_or(value), to, mode, env.zone)
}

/// The wall-clock time that a word stands for.
fn named_time(word: &str, ty: &DataType, env: &Env) -> Option<Typed> {
    let now = env.zone.local(env.now).ok()?;
    let midnight = calendar::split(now).0 * DAY;
    let local = match word.trim().to_ascii_lowercase().as_str() {
        "epoch" if *ty == timestamp() => env.zone.local(0).ok()?,
        "epoch" => 0,
        "now" => now,
        "yesterday" => midnight - DAY,
        "today" => midnight,
        "tomorrow" => midnight + DAY,
        _ => return None,
    };
    Some(Typed::literal(ScalarValue::TimestampMicrosecond(Some(local), None)))
}

/// An odd number of digits is read as if a zero came first.
pub(super) fn decode_hex(digits: &str) -> Option<Vec<u8>> {
    hex::decode(format!("{}{digits}", "0".repeat(digits.len() % 2))).ok()
}

/// An interval whose text names its units: `1 day 2 hours`.
pub fn interval(text: &str) -> Result<Typed> {
    let (count, ty) = intervals::parse_units(text).ok_or_else(|| malformed_interval(text))?;
    interval_literal(count, ty)
}

/// `INTERVAL 'value' from [TO to]`.
pub fn interval_in(value: &str, from: &str, to: Option<&str>) -> Result<Typed> {
    if to.is_none() {
        return interval(&format!("{value} {from}"));
    }
    let ty = IntervalType::new(from, to)?;
    interval_literal(intervals::parse(value, ty).ok_or_else(|| malformed_interval(value))?, ty)
}

fn interval_literal(count: i64, ty: IntervalType) -> Result<Typed> {
    let count: ArrayRef = Arc::new(Int64Array::from(vec![count]));
    let array = Rows::of(ty.to_arrow()).run(&[count], |row| Ok(row.long(0).into()))?;
    Ok(Typed::literal(ScalarValue::try_from_array(&array, 0)?))
}

fn malformed_interval(text: &str) -> Diagnostic {
    Diagnostic::error(Code::Syntax, format!("{} is not an interval", quoted(text)))
        .help("write INTERVAL 1 DAY 2 HOURS or INTERVAL '1 02:00' DAY TO MINUTE; years and months do not mix with days")
}
