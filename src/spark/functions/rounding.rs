//! Rounding. A double is rounded as the decimal that it prints as, so `round(1.005D, 2)` is 1.01.

use arrow::datatypes::DataType::{self, Decimal128, Float32, Float64, Int64};
use datafusion::common::ScalarValue;

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::coercion::{decimal_type, exact_digits};
use crate::spark::kernel::{Cell, Value, out_of_range};
use crate::spark::value::decimal::{Decimal, Rounding};

pub const FUNCTIONS: &[Function] = &[
    function("round", "x, [scale INT]", |call| round(call, Rounding::HalfUp)),
    function("bround", "x, [scale INT]", |call| round(call, Rounding::HalfEven)),
    function("floor", "x, [scale]", |call| bound(call, Rounding::Floor, f64::floor)),
    function("ceil ceiling", "x, [scale]", |call| bound(call, Rounding::Ceiling, f64::ceil)),
    function("rint", "x DOUBLE", |call| {
        call.strict(Float64, |row| Ok(row.double(0).round_ties_even()))
    }),
];

/// Casts an argument to DOUBLE, unless it is a number.
pub(super) fn numeric(call: &mut Call, index: usize) -> Result<DataType> {
    if !call.args[index].ty.is_numeric() {
        call.cast(index, &Float64)?;
    }
    Ok(call.args[index].ty.clone())
}

fn round(mut call: Call, rounding: Rounding) -> Result<Typed> {
    let scale = match call.args.get(1).map(|_| call.constant(1)).transpose()? {
        Some(ScalarValue::Int32(Some(scale))) => scale.clamp(-1000, 1000),
        _ => 0,
    };
    let ty = match numeric(&mut call, 0)? {
        Decimal128(precision, old_scale) => {
            let whole = i32::from(precision) - i32::from(old_scale) + 1;
            let kept = scale.clamp(0, old_scale.into());
            decimal_type((whole + kept).max(1 - scale), kept)
        }
        other => other,
    };
    call.strict(ty.clone(), move |row| {
        rounded(row.arg(0), scale, rounding).ok_or_else(|| out_of_range("the rounded number", &ty))
    })
}

fn rounded(x: Cell, scale: i32, rounding: Rounding) -> Option<Value<'static>> {
    let round = |x: Decimal| x.round(scale.min(x.scale), rounding);
    Some(match x.ty() {
        Float32 | Float64 if !x.double().is_finite() => x.double().into(),
        Float32 | Float64 => round(Decimal::from_double(x.double()))?.to_double().into(),
        Decimal128(..) => round(x.decimal())?.into(),
        _ => i64::try_from(round(x.decimal())?.rescale(0)?).ok()?.into(),
    })
}

/// `floor` and `ceil`: a BIGINT, but for a decimal or with a scale.
fn bound(mut call: Call, rounding: Rounding, of_double: fn(f64) -> f64) -> Result<Typed> {
    if call.args.len() == 2 {
        call.plain_int(1)?;
        call.setting(1, |_| ())?;
        let decimal = match &call.args[0].ty {
            Float32 => (14, 7),
            Float64 => (30, 15),
            other => exact_digits(other).unwrap_or((38, 18)),
        };
        call.cast(0, &decimal_type(decimal.0, decimal.1))?;
        return round(call, rounding);
    }
    match numeric(&mut call, 0)? {
        Decimal128(_, 0) | Int64 => Ok(call.args.remove(0)),
        Decimal128(..) => round(call, rounding),
        _ => call.strict(Int64, move |row| Ok(of_double(row.double(0)) as i64)),
    }
}
