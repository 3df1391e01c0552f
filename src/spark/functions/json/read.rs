//! `from_json`. Unless its mode is FAILFAST, a field whose value does not fit is NULL.

use std::cell::Cell;

use arrow::datatypes::DataType::{self, *};
use base64::Engine;

use super::Options;
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::cast::parse_value;
use crate::spark::coercion::{holds, map_parts};
use crate::spark::functions::Call;
use crate::spark::functions::encoding::BASE64;
use crate::spark::kernel::Value;
use crate::spark::value::calendar::{self, SECOND};
use crate::spark::value::decimal::{Decimal, power_of_ten};
use crate::spark::value::json::Json;
use crate::spark::value::pattern::Pattern;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, is_interval};
use crate::syntax::{parse_columns, parse_type};
use crate::types::{SqlType, type_name};

pub fn from_json(mut call: Call) -> Result<Typed> {
    let schema = call.constant_text(1)?.unwrap_or_default();
    let ty =
        parse_type(&schema).or_else(|_| parse_columns(&schema).map(SqlType::Struct))?.to_arrow();
    let unreadable =
        |ty: &DataType| is_interval(ty) || map_parts(ty).is_some_and(|(key, _)| key != &Utf8View);
    if !ty.is_nested() || holds(&ty, &unreadable) {
        return Err(Diagnostic::unsupported(format_args!("reading JSON as {}", type_name(&ty)))
            .help("the schema is a STRUCT, an ARRAY or a MAP, and a map's keys are strings"));
    }
    let options = Options::of(&mut call, 2, Pattern::for_reading)?;
    call.borrowing(ty.clone(), move |row| {
        let reader = Reader { options: &options, lost_a_field: Cell::new(false) };
        let value = reader.document(row.str(0), &ty);
        let is_corrupt = value.is_none() || reader.lost_a_field.get();
        if options.fail_fast && is_corrupt {
            return Err(invalid(format!(
                "{} is not JSON of the type {}",
                quoted(row.str(0)),
                type_name(&ty)
            )));
        }
        let Struct(fields) = &ty else { return Ok(value.into()) };
        let mut value = value.unwrap_or_else(|| Value::Nested(vec![Value::Null; fields.len()]));
        if let (Value::Nested(values), Some((position, field))) =
            (&mut value, fields.find(&options.corrupt_field))
            && field.data_type() == &Utf8View
        {
            values[position] = is_corrupt.then_some(row.str(0)).into();
        }
        Ok(value)
    })
}

struct Reader<'o> {
    options: &'o Options,
    lost_a_field: Cell<bool>,
}

impl Reader<'_> {
    fn document<'a>(&self, text: &'a str, ty: &DataType) -> Option<Value<'a>> {
        if text.trim_ascii().is_empty() {
            return Some(Value::Null);
        }
        if !self.options.raw_controls && Json::has_raw_controls(text) {
            return None;
        }
        match (Json::parse(text)?, ty) {
            (Json::Null, _) => None,
            (object @ Json::Object(_), List(item)) if matches!(item.data_type(), Struct(_)) => {
                self.value(&Json::Array(vec![object]), ty)
            }
            (json, _) => self.value(&json, ty),
        }
    }

    fn value<'a>(&self, json: &Json<'a>, ty: &DataType) -> Option<Value<'a>> {
        match (json, ty) {
            (Json::Null, _) => Some(Value::Null),
            (_, Utf8View) => Some(json.to_text().into()),
            (Json::Array(items), List(item)) => {
                items.iter().map(|json| self.value(json, item.data_type())).collect()
            }
            (Json::Object(members), Map(..)) => {
                let (_, ty) = map_parts(ty)?;
                members
                    .iter()
                    .map(|(key, json)| {
                        Some(Value::Nested(vec![key.clone().into(), self.value(json, ty)?]))
                    })
                    .collect()
            }
            (Json::Object(members), Struct(fields)) => {
                let mut values = vec![Value::Null; fields.len()];
                for (key, json) in members {
                    let Some((position, field)) = fields.find(key) else { continue };
                    match self.value(json, field.data_type()) {
                        Some(value) => values[position] = value,
                        None => self.lost_a_field.set(true),
                    }
                }
                Some(Value::Nested(values))
            }
            (Json::Bool(value), Boolean) => Some((*value).into()),
            (Json::Integer(digits), Int8 | Int16 | Int32 | Int64) => {
                integer(digits, ty).map(Value::from)
            }
            (Json::Integer(digits), Timestamp(_, Some(_))) => {
                Some(digits.parse::<i64>().ok()?.checked_mul(SECOND)?.into())
            }
            (Json::Integer(digits) | Json::Real(digits), Float32 | Float64) => {
                parse_value(digits, ty, self.options.zone)
            }
            (Json::Integer(digits) | Json::Real(digits), Decimal128(..)) => decimal(digits, ty),
            (Json::Text(text), _) => self.text(text, ty),
            _ => None,
        }
    }

    fn text(&self, text: &str, ty: &DataType) -> Option<Value<'static>> {
        let Options { zone, dates, timestamps, .. } = self.options;
        match (ty, dates, timestamps) {
            (Date32, Some(pattern), _) => {
                Some(calendar::split(pattern.read(text).ok()?.0).0.into())
            }
            (Timestamp(_, Some(_)), _, Some(pattern)) => {
                Some(pattern.read_instant(text, *zone).ok()?.into())
            }
            (Date32 | Timestamp(..), ..) => match parse_value(text, ty, *zone)? {
                Value::Long(count) => Some(count.into()),
                _ => None,
            },
            (Float32 | Float64, ..) => match Json::parse(text)? {
                Json::Real(word) => {
                    word.parse().ok().filter(|value: &f64| !value.is_finite()).map(Value::from)
                }
                _ => None,
            },
            (Decimal128(..), ..) => decimal(&text.replace(',', ""), ty),
            (Binary, ..) => BASE64.decode(text).ok().map(Value::from),
            _ => None,
        }
    }
}

fn integer(digits: &str, ty: &DataType) -> Option<i64> {
    match ty {
        // Up to 255 is taken for a byte without a sign.
        Int8 => digits
            .parse::<i8>()
            .ok()
            .or_else(|| digits.parse::<u8>().ok().map(u8::cast_signed))
            .map(i64::from),
        Int16 => digits.parse::<i16>().ok().map(i64::from),
        Int32 => digits.parse::<i32>().ok().map(i64::from),
        _ => digits.parse().ok(),
    }
}

/// `None` if it is no number, or too large for the type.
pub fn decimal(digits: &str, ty: &DataType) -> Option<Value<'static>> {
    let Decimal128(precision, scale) = *ty else { return None };
    let value = Decimal::parse(digits, scale.into())?;
    (value.unscaled.abs() < power_of_ten(precision.into())?).then(|| value.into())
}
