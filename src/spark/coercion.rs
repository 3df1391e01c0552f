//! The one type that values of several types are brought to.

use arrow::datatypes::DataType::{self, *};
use itertools::Itertools;

use super::cast::is_widening;
use super::value::decimal::MAX_PRECISION;
use super::{Typed, Zone, coerce, is_interval};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::{
    IntervalType, array_of, map_of, same_name, struct_of, timestamp, timestamp_ntz, type_name,
};

/// The type of a CASE, an array or a UNION whose parts have these types.
pub fn common_type(types: &[DataType]) -> Option<DataType> {
    types.iter().try_fold(Null, |common, ty| wider(&common, ty))
}

/// Casts all values to their common type.
pub fn unify(values: Vec<Typed>, zone: Zone) -> Result<Vec<Typed>> {
    let types = values.iter().map(|value| value.ty.clone()).collect_vec();
    let ty = common_type(&types).ok_or_else(|| {
        let names = types.iter().map(type_name).unique().join(" and ");
        Diagnostic::error(Code::TypeMismatch, format!("{names} have no common type"))
            .help("cast them to one type")
    })?;
    values.into_iter().map(|value| coerce(value, &ty, zone)).collect()
}

pub(super) fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    if let Some((a, b)) = IntervalType::from_arrow(a).zip(IntervalType::from_arrow(b)) {
        return a.merge(b).map(IntervalType::to_arrow);
    }
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Utf8View, other) | (other, Utf8View) => match other {
            _ if other.is_integer() => Int64,
            _ if other.is_numeric() => Float64,
            _ if other.is_nested() => return None,
            _ => other.clone(),
        },
        _ if a.is_integer() && b.is_integer() => {
            std::cmp::max_by_key(a, b, |ty| ty.primitive_width()).clone()
        }
        _ if a.is_numeric() && b.is_numeric() => {
            exact_digits(a).zip(exact_digits(b)).map_or(Float64, wider_decimal)
        }
        (Timestamp(_, Some(_)), Date32 | Timestamp(..))
        | (Date32 | Timestamp(..), Timestamp(_, Some(_))) => timestamp(),
        (Timestamp(..), Date32) | (Date32, Timestamp(..)) => timestamp_ntz(),
        (List(a), List(b)) => array_of(wider(a.data_type(), b.data_type())?),
        (Map(..), Map(..)) => {
            let ((a_key, a_value), (b_key, b_value)) = (map_parts(a)?, map_parts(b)?);
            // A key may not be cast in a way that could make it NULL.
            let key = wider(a_key, b_key).filter(|_| {
                (a_key == &Utf8View) == (b_key == &Utf8View) || a_key.is_null() || b_key.is_null()
            });
            map_of(key?, wider(a_value, b_value)?)
        }
        (Struct(left), Struct(right))
            if left.len() == right.len() && !is_interval(a) && !is_interval(b) =>
        {
            let fields = left.iter().zip(right).map(|(a, b)| {
                Some((
                    a.name(),
                    wider(a.data_type(), b.data_type())
                        .filter(|_| same_name(a.name(), b.name()))?,
                ))
            });
            struct_of(fields.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// Like [`wider`], where a string goes only with strings.
pub(super) fn wider_alike(a: &DataType, b: &DataType) -> Option<DataType> {
    wider(a, b).filter(|_| pairwise(a, b, &|a, b| a.is_string() == b.is_string()))
}

/// Like [`wider_alike`], where a decimal goes only with integers that it holds.
pub(super) fn tightest(a: &DataType, b: &DataType) -> Option<DataType> {
    if [(a, b), (b, a)].iter().any(|(a, b)| *a == &Float32 && b.is_integer()) {
        return Some(Float32);
    }
    let holds = |a: &DataType, b: &DataType| !a.is_decimal() || b.is_integer() && is_widening(b, a);
    wider_alike(a, b).filter(|_| pairwise(a, b, &|a, b| holds(a, b) && holds(b, a)))
}

/// Whether `test` passes wherever two types of one shape differ, but for NULL.
fn pairwise(a: &DataType, b: &DataType, test: &impl Fn(&DataType, &DataType) -> bool) -> bool {
    match (a, b) {
        (List(a), List(b)) | (Map(a, _), Map(b, _)) => pairwise(a.data_type(), b.data_type(), test),
        (Struct(a), Struct(b)) => {
            a.iter().zip(b).all(|(a, b)| pairwise(a.data_type(), b.data_type(), test))
        }
        _ => a == b || a.is_null() || b.is_null() || test(a, b),
    }
}

/// The precision and scale that hold every value of an integer or decimal type.
pub(super) fn exact_digits(ty: &DataType) -> Option<(i32, i32)> {
    match ty {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((20, 0)),
        Decimal128(precision, scale) => Some(((*precision).into(), (*scale).into())),
        _ => None,
    }
}

/// Past 38 digits, those after the point give way.
fn wider_decimal(((p1, s1), (p2, s2)): ((i32, i32), (i32, i32))) -> DataType {
    let whole = (p1 - s1).max(p2 - s2);
    let scale = s1.max(s2).min(MAX_PRECISION - whole);
    decimal_type(whole + scale, scale)
}

pub(super) fn decimal_type(precision: i32, scale: i32) -> DataType {
    Decimal128(precision.min(MAX_PRECISION) as u8, scale.min(MAX_PRECISION) as i8)
}

/// A map's key and value types.
pub(super) fn map_parts(ty: &DataType) -> Option<(&DataType, &DataType)> {
    let Map(entry, _) = ty else { return None };
    let Struct(fields) = entry.data_type() else { return None };
    Some((fields.first()?.data_type(), fields.get(1)?.data_type()))
}

/// Whether a type, or one nested in it, passes `test`.
pub(super) fn holds(ty: &DataType, test: &impl Fn(&DataType) -> bool) -> bool {
    test(ty)
        || match ty {
            List(item) | Map(item, _) => holds(item.data_type(), test),
            Struct(fields) => fields.iter().any(|field| holds(field.data_type(), test)),
            _ => false,
        }
}

pub(super) fn is_datetime(ty: &DataType) -> bool {
    matches!(ty, Date32 | Timestamp(..))
}
