//! Which casts exist.

use arrow::datatypes::DataType::{self, *};

use crate::spark::coercion::{exact_digits, is_datetime};
use crate::spark::is_interval;
use crate::types::IntervalType;

/// Whether `CAST` takes these types.
pub fn can_cast(from: &DataType, to: &DataType) -> bool {
    let counts = |a, b| is_interval(a) && exact_digits(b).is_some();
    let numbers =
        |a: &DataType, b: &DataType| a.is_numeric() && matches!(b, Boolean | Timestamp(_, Some(_)));
    to == &Utf8View
        || numbers(from, to)
        || numbers(to, from)
        || counts(from, to)
        || counts(to, from)
        || is_assignable(from, to, can_cast)
}

/// Whether a value may be stored in a column, or passed to a function, without a `CAST`. These are
/// Spark's rules for stores, and text too, which is parsed. Structs match by position.
pub fn can_store(from: &DataType, to: &DataType) -> bool {
    to == &Utf8View && is_atomic(from) || is_assignable(from, to, can_store)
}

fn is_assignable(from: &DataType, to: &DataType, nested: fn(&DataType, &DataType) -> bool) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) => true,
        (Utf8View, _) => is_atomic(to) && to != &Null,
        (List(from), List(to)) | (Map(from, _), Map(to, _)) => {
            nested(from.data_type(), to.data_type())
        }
        (Struct(a), Struct(b)) => {
            match (IntervalType::from_arrow(from), IntervalType::from_arrow(to)) {
                (Some(from), Some(to)) => from.merge(to).is_some(),
                (None, None) => {
                    a.len() == b.len()
                        && a.iter().zip(b).all(|(a, b)| nested(a.data_type(), b.data_type()))
                }
                _ => false,
            }
        }
        _ => from.is_numeric() && to.is_numeric() || is_datetime(from) && is_datetime(to),
    }
}

fn is_atomic(ty: &DataType) -> bool {
    !ty.is_nested() || is_interval(ty)
}

/// Whether the cast cannot fail, and Arrow's gives what Spark's does.
pub fn is_widening(from: &DataType, to: &DataType) -> bool {
    match (exact_digits(from), exact_digits(to)) {
        (Some((p1, s1)), Some((p2, s2))) => {
            s1 <= s2 && p1 - s1 <= p2 - s2 && (from.is_integer() || !to.is_integer())
        }
        _ => to == &Float64 && matches!(from, Int8 | Int16 | Int32 | Float32),
    }
}
