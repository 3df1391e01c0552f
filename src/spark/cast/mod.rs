//! Casts between Spark's types.

mod atomic;
mod nested;
mod rules;
mod show;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Cast, Expr};

pub use self::atomic::parse_value;
pub use self::nested::convert_parts;
pub use self::nested::{hide, visible};
pub use self::rules::{can_cast, can_store, is_widening};
pub use self::show::{show, shown};
use super::kernel::kernel;
use super::typed::lower_type_name;
use super::{Typed, Zone, is_interval};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::{STRING, SqlType, type_name};

/// What becomes of a value that does not fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CastMode {
    /// It is an error that shows the value.
    Ansi,
    /// It is NULL.
    Try,
}

/// `CAST` or `TRY_CAST`.
pub fn cast(value: Typed, to: &DataType, mode: CastMode, zone: Zone) -> Result<Typed> {
    let result = convert(value, to, mode, zone)?;
    // Next to a decimal, an integer literal counts only the digits it has. A cast one counts its type's.
    Ok(if to.is_integer() && matches!(result.expr, Expr::Literal(..)) {
        native(result, to)
    } else {
        result
    })
}

/// The cast that Spark adds by itself.
pub fn coerce(value: Typed, to: &DataType, zone: Zone) -> Result<Typed> {
    convert(value, to, CastMode::Ansi, zone)
}

fn convert(value: Typed, to: &DataType, mode: CastMode, zone: Zone) -> Result<Typed> {
    if &value.ty == to {
        return Ok(value);
    }
    check(&value.ty, to)?;
    // A literal that does not fit fails only on a row that reaches it.
    if let Expr::Literal(literal, _) = &value.expr
        && let Ok(array) = cast_array(&literal.to_array()?, to, mode, zone)
    {
        return Ok(Typed::literal(ScalarValue::try_from_array(&array, 0)?));
    }
    if rules::is_widening(&value.ty, to) {
        return Ok(native(value, to));
    }
    let name = format!(
        "{}_to_{}",
        if mode == CastMode::Try { "try_cast" } else { "cast" },
        lower_type_name(to)
    );
    let target = to.clone();
    Ok(kernel(&name, vec![value], to.clone(), move |arrays| {
        cast_array(&arrays[0], &target, mode, zone)
    }))
}

/// DataFusion's own cast, which its optimizer can see through.
fn native(value: Typed, to: &DataType) -> Typed {
    Typed::new(Expr::Cast(Cast::new(Box::new(value.expr), to.clone())), to.clone())
}

fn check(from: &DataType, to: &DataType) -> Result<()> {
    if can_cast(from, to) {
        return Ok(());
    }
    let help = match (from, to) {
        (DataType::Date32, _) if to.is_numeric() => {
            Some("unix_date gives a date's days since 1970")
        }
        (_, DataType::Date32) if from.is_numeric() => {
            Some("use date_from_unix_date, or to_date(string(x), 'yyyyMMdd')")
        }
        (DataType::Utf8View, _) if to.is_nested() => {
            Some("from_json reads nested values from text")
        }
        _ => None,
    };
    let message = format!("{} cannot be cast to {}", type_name(from), type_name(to));
    Err(Diagnostic::error(Code::TypeMismatch, message).maybe_help(help.map(String::from)))
}

/// Casts an array of any Arrow type that has a SQL type. `to` is one of Spark's.
pub fn cast_array(array: &ArrayRef, to: &DataType, mode: CastMode, zone: Zone) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    let array = canonical(array)?;
    let from = array.data_type();
    check(from, to)?;
    match from {
        _ if from == to => Ok(array),
        DataType::Null => Ok(new_null_array(to, array.len())),
        _ if rules::is_widening(from, to) => Ok(arrow::compute::cast(&array, to)?),
        _ if to.is_nested() && !is_interval(to) => nested::cast(&array, to, mode, zone),
        _ => atomic::cast(array, to, mode, zone),
    }
}

/// Values as text for people. It is the cast to STRING, but that it takes bytes that are not UTF-8.
pub fn show_array(array: &ArrayRef, zone: Zone) -> Result<ArrayRef> {
    let array = canonical(array)?;
    if array.data_type() == &STRING {
        return Ok(array);
    }
    show::show_all(&array, zone)
}

/// The same values in the one Arrow type of their SQL type.
fn canonical(array: &ArrayRef) -> Result<ArrayRef> {
    let ty = SqlType::from_arrow(array.data_type())?.to_arrow();
    if array.data_type() == &ty { Ok(array.clone()) } else { nested::relabel(array, &ty) }
}
