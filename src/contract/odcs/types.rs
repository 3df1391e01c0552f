//! A property's Spark type.

use super::physical_name;
use crate::diagnostic::Result;
use crate::document::Node;
use crate::syntax::{parse_type, quote_name};

const LOGICAL: &[&str] = &[
    "string",
    "integer",
    "number",
    "boolean",
    "date",
    "timestamp",
    "time",
    "object",
    "array",
    "map",
    "vector",
];

/// The physical type if Spark has it, else the one that holds the logical type.
pub fn of(property: &Node) -> Result<String> {
    let physical = property.get("physicalType").map(Node::text).transpose()?.unwrap_or_default();
    // `NUMBER(10,2)` is Oracle's and Snowflake's decimal.
    let decimal =
        physical.to_uppercase().strip_prefix("NUMBER(").map(|digits| format!("DECIMAL({digits}"));
    let physical = decimal.as_deref().unwrap_or(physical).trim();
    if physical.eq_ignore_ascii_case("numeric") {
        return Ok("DECIMAL".into());
    }
    match property.get("logicalType") {
        Some(logical) if parse_type(physical).is_err() => of_logical(property, logical),
        None if physical.is_empty() => Err(physical_name(property, "a property")
            .unwrap_or(property)
            .fault("the property has no type")
            .help("give it a `logicalType` or a `physicalType`")),
        _ => Ok(physical.to_string()),
    }
}

fn of_logical(property: &Node, logical: &Node) -> Result<String> {
    let option = |key| property.get("logicalTypeOptions")?.get(key)?.scalar().ok();
    let format = option("format").unwrap_or_default();
    let nested = |kind: &str, parts: Vec<String>| match parts.is_empty() {
        true => kind.to_string(),
        false => format!("{kind}<{}>", parts.join(", ")),
    };
    let simple = match (logical.choice("logical type", LOGICAL)?, format) {
        ("integer", "i8") => "TINYINT",
        ("integer", "i16" | "u8") => "SMALLINT",
        ("integer", "i32" | "u16") => "INT",
        ("integer", "u64" | "i128" | "u128") => "DECIMAL(38,0)",
        ("integer", _) => "BIGINT",
        ("number", "f32") => "FLOAT",
        ("number", _) => "DOUBLE",
        ("boolean", _) => "BOOLEAN",
        ("timestamp", _) if option("timezone") == Some("false") => "TIMESTAMP_NTZ",
        ("timestamp", _) => "TIMESTAMP",
        // Before version 3.1, a timestamp was a date whose format had hours.
        ("date", _) if format.contains(['H', 'h']) => "TIMESTAMP",
        ("date", _) => "DATE",
        ("vector", _) => "ARRAY<FLOAT>",
        ("array", _) => {
            return Ok(nested("ARRAY", Vec::from_iter(property.get("items").map(of).transpose()?)));
        }
        ("map", _) => {
            let sides =
                ["key", "value"].into_iter().filter_map(|side| property.get("map")?.get(side));
            return Ok(nested("MAP", sides.map(of).collect::<Result<_>>()?));
        }
        ("object", _) => {
            let fields =
                property.get("properties").map(Node::list).transpose()?.unwrap_or_default();
            let field = |field: &Node| {
                Ok(format!(
                    "{}: {}",
                    quote_name(physical_name(field, "a property")?.scalar()?),
                    of(field)?
                ))
            };
            return Ok(nested("STRUCT", fields.iter().map(field).collect::<Result<_>>()?));
        }
        _ => "STRING",
    };
    Ok(simple.to_string())
}
