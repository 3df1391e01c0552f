//! Comparisons. They stay DataFusion's own, so that scans prune and joins hash.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use datafusion::logical_expr::{Expr, Operator, binary_expr};

use super::arithmetic::operand_digits;
use super::{connect, mismatch};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::cast::is_widening;
use crate::spark::coercion::{decimal_type, holds, tightest, wider};
use crate::spark::functions::share;
use crate::spark::kernel::kernel;
use crate::spark::{Typed, Zone, coerce, is_interval};
use crate::types::{struct_of, type_name};

pub fn compare(op: Operator, left: Typed, right: Typed, zone: Zone) -> Result<Typed> {
    let (left, right) = comparison_operands(left, right, zone)?;
    Ok(Typed::boolean(binary_expr(left.expr, op, right.expr)))
}

/// Two values in the one type and form in which they are compared.
fn comparison_operands(left: Typed, right: Typed, zone: Zone) -> Result<(Typed, Typed)> {
    // Beside a decimal an integer literal counts only its own digits.
    let narrowest = |value: &Typed, other: &Typed| match (operand_digits(value), &other.ty) {
        (Some((precision, scale)), DataType::Decimal128(..)) => decimal_type(precision, scale),
        _ => value.ty.clone(),
    };
    let ty = comparison_type(&narrowest(&left, &right), &narrowest(&right, &left));
    // Inside an array or a struct, Spark neither parses strings nor widens decimals. It overlooks
    // the names of fields only where their types are the same.
    let is_loose = |a: &DataType, b| !a.equals_datatype(b) && tightest(a, b).is_none();
    let ty =
        ty.filter(|ty| !ty.is_nested() || !is_loose(&left.ty, &right.ty)).ok_or_else(|| {
            let message =
                format!("{} cannot be compared with {}", type_name(&left.ty), type_name(&right.ty));
            Diagnostic::error(Code::TypeMismatch, message).help("cast one side to the other's type")
        })?;
    if left.is_constant() {
        let (right, mut left) = in_one_type(right, vec![left], &ty, zone)?;
        return Ok((left.remove(0), right));
    }
    let (left, mut right) = in_one_type(left, vec![right], &ty, zone)?;
    Ok((left, right.remove(0)))
}

/// A value and what it is compared with, as `ty`. If those are constants that the value's own type
/// holds exactly, that type is used instead: a scan prunes only by a bare column.
fn in_one_type(
    value: Typed,
    others: Vec<Typed>,
    ty: &DataType,
    zone: Zone,
) -> Result<(Typed, Vec<Typed>)> {
    require_order(ty)?;
    let ty = if ty.is_null() { &DataType::Boolean } else { ty };
    let others =
        others.into_iter().map(|other| coerce(other, ty, zone)).collect::<Result<Vec<_>>>()?;
    let narrow = |other: &Typed| {
        let wide = Typed::literal(other.constant().ok()??);
        let narrow = coerce(wide.clone(), &value.ty, zone).ok()?;
        (coerce(narrow.clone(), ty, zone).ok()? == wide).then_some(narrow)
    };
    if !ty.is_floating()
        && is_widening(&value.ty, ty)
        && let Some(others) = others.iter().map(narrow).collect()
    {
        return Ok((value, others));
    }
    Ok((comparable(coerce(value, ty, zone)?), others.into_iter().map(comparable).collect()))
}

/// Structs are compared by position, whatever their fields' names.
fn comparison_type(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        (DataType::Struct(a), DataType::Struct(b))
            if a.len() == b.len() && !is_interval(left) && !is_interval(right) =>
        {
            let fields = a
                .iter()
                .zip(b)
                .map(|(a, b)| Some((a.name(), comparison_type(a.data_type(), b.data_type())?)));
            Some(struct_of(fields.collect::<Option<Vec<_>>>()?))
        }
        _ => wider(left, right),
    }
}

pub fn require_order(ty: &DataType) -> Result<()> {
    if holds(ty, &|ty| matches!(ty, DataType::Map(..))) {
        return Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("{} values cannot be compared or grouped", type_name(ty)),
        )
        .help("use sort_array(map_entries(m)) in its place"));
    }
    Ok(())
}

/// The value with one zero and one NaN. To Spark they are equal whatever their bits, and Arrow compares bits.
pub fn comparable(value: Typed) -> Typed {
    if !holds(&value.ty, &DataType::is_floating) {
        return value;
    }
    let ty = value.ty.clone();
    kernel("comparable", vec![value], ty, |arrays| normalize(&arrays[0]))
}

pub fn normalize(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|v| if v.is_nan() { f32::NAN } else { v + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|v| if v.is_nan() { f64::NAN } else { v + 0.0 }),
        ),
        ty if ty.is_nested() => {
            let data = array.to_data();
            let parts = data
                .child_data()
                .iter()
                .map(|part| Ok(normalize(&make_array(part.clone()))?.to_data()));
            let parts = parts.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(parts).build()?)
        }
        _ => array.clone(),
    })
}

pub fn between(value: Typed, low: Typed, high: Typed, keys: &[Expr], zone: Zone) -> Result<Typed> {
    share(value, keys, |value| {
        let above = compare(Operator::GtEq, value.clone(), low, zone)?;
        connect(Operator::And, above, compare(Operator::LtEq, value, high, zone)?)
    })
}

/// `value IN (list)`.
pub fn in_list(value: Typed, list: Vec<Typed>, zone: Zone) -> Result<Typed> {
    let ty = list.iter().try_fold(value.ty.clone(), |ty, item| {
        comparison_type(&ty, &item.ty).ok_or_else(|| mismatch("IN", &[&value, item]))
    })?;
    let (value, list) = in_one_type(value, list, &ty, zone)?;
    Ok(Typed::boolean(value.expr.in_list(list.into_iter().map(|item| item.expr).collect(), false)))
}
