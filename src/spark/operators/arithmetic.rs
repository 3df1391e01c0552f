//! Arithmetic on numbers. Overflow and division by zero are errors.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array};
use arrow::compute::binary;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Decimal128Type;
use datafusion::logical_expr::Expr;

use super::{mismatch, temporal};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::coercion::{decimal_type, exact_digits, is_datetime, wider};
use crate::spark::kernel::{Rows, Value, kernel, out_of_range};
use crate::spark::literal::digit_count;
use crate::spark::value::decimal::{Decimal, MAX_PRECISION};
use crate::spark::{CastMode, Typed, Zone, cast, coerce, is_interval};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    /// `pmod`: the remainder, moved up by the divisor if it is negative.
    Modulus,
    /// `DIV`
    Quotient,
}

use Arithmetic::*;

impl Arithmetic {
    pub(super) fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "pmod", "DIV"][self as usize]
    }

    /// The kernel's name, which tells it from the one that gives NULL for errors.
    pub(super) fn name(self, trying: bool) -> String {
        format!("{}{self:?}", if trying { "try_" } else { "" }).to_lowercase()
    }

    #[inline]
    fn divides(self) -> bool {
        !matches!(self, Add | Subtract | Multiply)
    }
}

#[cold]
pub(super) fn division_by_zero() -> Diagnostic {
    Diagnostic::error(Code::DivideByZero, "division by zero")
        .help("try_divide and try_mod give NULL instead")
}

/// `left op right`. With `trying`, a row that would fail is NULL.
pub fn arithmetic(
    op: Arithmetic,
    left: Typed,
    right: Typed,
    trying: bool,
    zone: Zone,
) -> Result<Typed> {
    if [&left.ty, &right.ty].into_iter().any(|ty| is_datetime(ty) || is_interval(ty)) {
        return temporal::arithmetic(op, left, right, trying, zone);
    }
    let common = match wider(&left.ty, &right.ty) {
        Some(Null) if op == Quotient => Int64,
        Some(Null) => Float64,
        Some(ty) if op == Quotient && ty.is_floating() => {
            return Err(mismatch(op.symbol(), &[&left, &right]));
        }
        Some(ty) if ty.is_numeric() => ty,
        _ => return Err(mismatch(op.symbol(), &[&left, &right])),
    };
    let name = op.name(trying);
    let rows = |ty: &DataType| Rows::of(ty.clone()).trying(trying);
    if let Decimal128(..) = common {
        let digits =
            |operand| operand_digits(operand).or(exact_digits(&common)).unwrap_or_default();
        let (precision, scale) = decimal_result(op, digits(&left), digits(&right));
        let ty = if op == Quotient { Int64 } else { decimal_type(precision, scale) };
        if precision <= MAX_PRECISION && is_exact(op, &left.ty, &right.ty, scale) {
            return Ok(exact_decimals(op, &name, left, right, ty));
        }
        return Ok(rows(&ty).call(&name, vec![left, right], move |row| {
            decimals(op, row.arg(0).decimal(), row.arg(1).decimal(), scale, &ty)
        }));
    }
    let operand = |value: Typed| match value.ty {
        Utf8View if trying => cast(value, &common, CastMode::Try, zone),
        _ => coerce(value, &common, zone),
    };
    let args = vec![operand(left)?, operand(right)?];
    Ok(if op == Divide || common.is_floating() {
        let ty = if op == Divide { Float64 } else { common };
        rows(&ty).call(
            &name,
            args,
            move |row| Ok(doubles(op, row.double(0), row.double(1))?.into()),
        )
    } else {
        let ty = if op == Quotient { Int64 } else { common };
        rows(&ty)
            .call(&name, args, move |row| Ok(integers(op, row.long(0), row.long(1), &ty)?.into()))
    })
}

/// Whether a result with this scale keeps every digit of the fraction.
fn is_exact(op: Arithmetic, left: &DataType, right: &DataType, scale: i32) -> bool {
    match (op, exact_digits(left).zip(exact_digits(right))) {
        (Add | Subtract, Some(((_, left), (_, right)))) => scale == left.max(right),
        (Multiply, Some(((_, left), (_, right)))) => scale == left + right,
        _ => false,
    }
}

/// Arithmetic whose result type holds every result, so that no row needs a check.
fn exact_decimals(op: Arithmetic, name: &str, left: Typed, right: Typed, ty: DataType) -> Typed {
    let decimals = |values: &ArrayRef| match values.data_type() {
        Decimal128(..) => Ok(values.clone()),
        _ => arrow::compute::cast(values, &Decimal128(MAX_PRECISION as u8, 0)),
    };
    kernel(name, vec![left, right], ty.clone(), move |arrays| {
        let (left, right) = (decimals(&arrays[0])?, decimals(&arrays[1])?);
        let [left, right] = [&left, &right].map(|values| values.as_primitive::<Decimal128Type>());
        let scale = left.scale().max(right.scale());
        let [to_left, to_right] =
            [left, right].map(|values| 10_i128.pow((scale - values.scale()) as u32));
        // What lies under a NULL may be anything, so these wrap.
        let result: Decimal128Array = match op {
            Multiply => binary(left, right, i128::wrapping_mul),
            _ => {
                let to_right = if op == Subtract { -to_right } else { to_right };
                binary(left, right, |a, b| {
                    a.wrapping_mul(to_left).wrapping_add(b.wrapping_mul(to_right))
                })
            }
        }?;
        Ok(Arc::new(result.with_data_type(ty.clone())))
    })
}

#[inline(always)]
pub fn integers(op: Arithmetic, a: i64, b: i64, ty: &DataType) -> Result<i64> {
    let result = match op {
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        _ if b == 0 => return Err(division_by_zero()),
        Divide | Quotient => a.checked_div(b),
        Remainder => Some(a.wrapping_rem(b)),
        Modulus => Some(a.wrapping_rem(b)).map(|rest| {
            if rest < 0 { wrap(rest.wrapping_add(b), ty).wrapping_rem(b) } else { rest }
        }),
    };
    result.ok_or_else(|| out_of_range(format_args!("{a} {} {b}", op.symbol()), ty))
}

/// Java adds two INTs in 32 bits.
fn wrap(sum: i64, ty: &DataType) -> i64 {
    if ty == &Int32 { (sum as i32).into() } else { sum }
}

#[inline(always)]
fn doubles(op: Arithmetic, a: f64, b: f64) -> Result<f64> {
    Ok(match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        _ if b == 0.0 => return Err(division_by_zero()),
        Divide | Quotient => a / b,
        Modulus if a % b < 0.0 => (a % b + b) % b,
        Remainder | Modulus => a % b,
    })
}

#[inline(always)]
fn decimals(
    op: Arithmetic,
    a: Decimal,
    b: Decimal,
    scale: i32,
    ty: &DataType,
) -> Result<Value<'static>> {
    if op.divides() && b.unscaled == 0 {
        return Err(division_by_zero());
    }
    let remainder = |a: Decimal| a.divide_whole(b).map(|(_, rest)| rest);
    let result = match op {
        Add => a.add(b, scale).map(Value::from),
        Subtract => a.add(b.negate(), scale).map(Value::from),
        Multiply => a.multiply(b, scale).map(Value::from),
        Divide => a.divide(b, scale).map(Value::from),
        Remainder => remainder(a).map(Value::from),
        Modulus => remainder(a)
            .and_then(|rest| {
                if rest.unscaled < 0 && b.unscaled > 0 { rest.add(b, scale) } else { Some(rest) }
            })
            .map(Value::from),
        Quotient => {
            a.divide_whole(b).and_then(|(whole, _)| i64::try_from(whole?).ok()).map(Value::from)
        }
    };
    result.ok_or_else(|| out_of_range(format_args!("{a} {} {b}", op.symbol()), ty))
}

/// An operand's precision and scale next to a decimal. An integer literal counts the digits it has.
pub(super) fn operand_digits(operand: &Typed) -> Option<(i32, i32)> {
    use datafusion::common::ScalarValue as Scalar;
    let literal = match operand.expr {
        Expr::Literal(Scalar::Int16(Some(value)), _) => value.into(),
        Expr::Literal(Scalar::Int32(Some(value)), _) => value.into(),
        Expr::Literal(Scalar::Int64(Some(value)), _) => value.into(),
        _ => return exact_digits(&operand.ty),
    };
    Some((digit_count(literal), 0))
}

/// The precision and scale of a result. Past 38 digits the fraction is cut, but not below six.
fn decimal_result(op: Arithmetic, (p1, s1): (i32, i32), (p2, s2): (i32, i32)) -> (i32, i32) {
    let (whole, scale) = match op {
        Add | Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Divide | Quotient => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Remainder | Modulus => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    let scale = scale.min((MAX_PRECISION - whole).max(6));
    (whole + scale, scale)
}

/// The operand of a sign or of `abs`: a number or an interval.
pub fn signed(symbol: &str, value: Typed) -> Result<Typed> {
    match &value.ty {
        Null | Utf8View => coerce(value, &Float64, Zone::UTC),
        ty if ty.is_numeric() || is_interval(ty) => Ok(value),
        _ => Err(mismatch(symbol, &[&value])),
    }
}

pub fn negate(value: Typed) -> Result<Typed> {
    let value = signed("-", value)?;
    Ok(Rows::of(value.ty.clone()).call("negative", vec![value], |row| {
        let value = row.arg(0);
        Ok(match value.ty() {
            Float32 | Float64 => (-value.double()).into(),
            Decimal128(..) => value.decimal().negate().into(),
            ty => integers(Subtract, 0, value.long(), ty)?.into(),
        })
    }))
}
