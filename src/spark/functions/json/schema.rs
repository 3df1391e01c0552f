//! `schema_of_json`: the type that Spark infers from one document.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::functions::Call;
use crate::spark::value::json::Json;
use crate::spark::value::{invalid, quoted};
use crate::types::{Field, SqlType};

pub fn schema_of_json(call: Call) -> Result<Typed> {
    let text = call.setting(0, |json| json.str().to_string())?;
    let json = if text.trim().is_empty() { Some(Json::Null) } else { Json::parse(&text) };
    let json = json.ok_or_else(|| invalid(format!("{} is not JSON", quoted(&text))))?;
    Ok(Typed::string(&settle(infer(&json)).to_string()))
}

fn infer(json: &Json) -> SqlType {
    match json {
        Json::Null => SqlType::Void,
        Json::Text(text) if text.is_empty() => SqlType::Void,
        Json::Text(_) => SqlType::String,
        Json::Bool(_) => SqlType::Boolean,
        Json::Integer(digits) if digits.parse::<i64>().is_ok() => SqlType::BigInt,
        Json::Integer(digits) => match digits.trim_start_matches('-').len() {
            precision @ ..=38 => SqlType::Decimal(precision as u8, 0),
            _ => SqlType::Double,
        },
        Json::Real(_) => SqlType::Double,
        Json::Array(items) => {
            SqlType::Array(items.iter().map(infer).fold(SqlType::Void, merge).into())
        }
        Json::Object(members) => {
            let fields = members.iter().map(|(key, value)| Field::new(key.as_ref(), infer(value)));
            SqlType::Struct(fields.sorted_by(|a, b| a.name.cmp(&b.name)).collect())
        }
    }
}

fn struct_by_name(fields: impl Iterator<Item = Field>) -> SqlType {
    let mut types = BTreeMap::new();
    for Field { name, ty, .. } in fields {
        let known = types.remove(&name).unwrap_or(SqlType::Void);
        types.insert(name, merge(known, ty));
    }
    SqlType::Struct(types.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
}

fn merge(a: SqlType, b: SqlType) -> SqlType {
    use SqlType::*;
    match (a, b) {
        (a, b) if a == b => a,
        (Void, other) | (other, Void) => other,
        (Double, BigInt | Decimal(..)) | (BigInt | Decimal(..), Double) => Double,
        (Decimal(digits, _), BigInt) | (BigInt, Decimal(digits, _)) => Decimal(digits.max(20), 0),
        (Decimal(a, _), Decimal(b, _)) => Decimal(a.max(b), 0),
        (Array(a), Array(b)) => Array(merge(*a, *b).into()),
        (Struct(a), Struct(b)) => struct_by_name(a.into_iter().chain(b)),
        _ => String,
    }
}

/// What was only ever null is a string, and a field that is an empty object is left out.
fn settle(ty: SqlType) -> SqlType {
    fn is_empty(ty: &SqlType) -> bool {
        match ty {
            SqlType::Array(element) => is_empty(element),
            SqlType::Struct(fields) => fields.is_empty(),
            _ => false,
        }
    }
    match ty {
        SqlType::Void => SqlType::String,
        SqlType::Array(element) => SqlType::Array(settle(*element).into()),
        SqlType::Struct(fields) => {
            let fields = fields.into_iter().map(|field| Field::new(field.name, settle(field.ty)));
            SqlType::Struct(fields.filter(|field| !is_empty(&field.ty)).collect())
        }
        other => other,
    }
}
