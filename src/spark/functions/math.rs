//! Arithmetic and the functions of real numbers.
//!
//! Spark calls Java's `StrictMath` for logarithms and powers. `libm` has the same algorithms, and
//! so the same last digit on every machine.

use std::f64::consts::{E, LN_2, PI};

use arrow::datatypes::DataType::{Decimal128, Float32, Float64, Int64};

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::kernel::{Cell, Row, Value};
use crate::spark::operators::{Arithmetic, arithmetic, integers, negate, signed};
use crate::spark::{Typed, is_interval};

pub const FUNCTIONS: &[Function] = &[
    function("abs", "x", abs),
    function("negative", "x", |mut call| negate(call.args.remove(0))),
    function("positive", "x", |mut call| signed("positive", call.args.remove(0))),
    function("sign signum", "x", |mut call| {
        if !is_interval(&call.args[0].ty) {
            call.cast(0, &Float64)?;
        }
        real(call, |x| if x == 0.0 { x } else { x.signum() })
    }),
    function("mod try_mod", "dividend, divisor", |call| operator(call, Arithmetic::Remainder)),
    function("pmod", "dividend, divisor", |call| operator(call, Arithmetic::Modulus)),
    function("div", "dividend, divisor", |call| operator(call, Arithmetic::Quotient)),
    function("try_add", "a, b", |call| operator(call, Arithmetic::Add)),
    function("try_subtract", "a, b", |call| operator(call, Arithmetic::Subtract)),
    function("try_multiply", "a, b", |call| operator(call, Arithmetic::Multiply)),
    function("try_divide", "dividend, divisor", |call| operator(call, Arithmetic::Divide)),
    function("nanvl", "x, fallback", nanvl),
    function("factorial", "n INT", |call| {
        call.strict(Int64, |row| {
            Ok((0..=20).contains(&row.long(0)).then(|| (1..=row.long(0)).product::<i64>()))
        })
    }),
    function("width_bucket", "x DOUBLE, min DOUBLE, max DOUBLE, buckets BIGINT", |call| {
        call.strict(Int64, |row| Ok(width_bucket(row)))
    }),
    function("pi", "", |_| Ok(Typed::literal(PI))),
    function("e", "", |_| Ok(Typed::literal(E))),
    function("sqrt", "x DOUBLE", |call| real(call, f64::sqrt)),
    function("cbrt", "x DOUBLE", |call| real(call, libm::cbrt)),
    function("pow power", "x DOUBLE, exponent DOUBLE", |call| binary(call, pow)),
    function("exp", "x DOUBLE", |call| real(call, libm::exp)),
    function("expm1", "x DOUBLE", |call| real(call, libm::expm1)),
    function("ln", "x DOUBLE", |call| logarithm(call, 0.0, libm::log)),
    function("log10", "x DOUBLE", |call| logarithm(call, 0.0, libm::log10)),
    function("log2", "x DOUBLE", |call| logarithm(call, 0.0, |x| libm::log(x) / LN_2)),
    function("log1p", "x DOUBLE", |call| logarithm(call, -1.0, libm::log1p)),
    function("log", "[base DOUBLE], x DOUBLE", |call| {
        call.strict(Float64, |row| {
            let (base, x) =
                row.optional(1).map_or((E, row.double(0)), |x| (row.double(0), x.double()));
            Ok(if base <= 0.0 || x <= 0.0 { None } else { Some(libm::log(x) / libm::log(base)) })
        })
    }),
    function("hypot", "x DOUBLE, y DOUBLE", |call| binary(call, libm::hypot)),
    function("degrees", "radians DOUBLE", |call| real(call, f64::to_degrees)),
    function("radians", "degrees DOUBLE", |call| real(call, f64::to_radians)),
    function("sin", "x DOUBLE", |call| real(call, f64::sin)),
    function("cos", "x DOUBLE", |call| real(call, f64::cos)),
    function("tan", "x DOUBLE", |call| real(call, f64::tan)),
    function("cot", "x DOUBLE", |call| real(call, |x| 1.0 / x.tan())),
    function("sec", "x DOUBLE", |call| real(call, |x| 1.0 / x.cos())),
    function("csc", "x DOUBLE", |call| real(call, |x| 1.0 / x.sin())),
    function("asin", "x DOUBLE", |call| real(call, libm::asin)),
    function("acos", "x DOUBLE", |call| real(call, libm::acos)),
    function("atan", "x DOUBLE", |call| real(call, libm::atan)),
    function("atan2", "y DOUBLE, x DOUBLE", |call| {
        binary(call, |y, x| libm::atan2(y + 0.0, x + 0.0))
    }),
    function("sinh", "x DOUBLE", |call| real(call, libm::sinh)),
    function("cosh", "x DOUBLE", |call| real(call, libm::cosh)),
    function("tanh", "x DOUBLE", |call| real(call, libm::tanh)),
    function("asinh", "x DOUBLE", |call| real(call, libm::asinh)),
    function("acosh", "x DOUBLE", |call| real(call, libm::acosh)),
    function("atanh", "x DOUBLE", |call| real(call, |x| 0.5 * (libm::log1p(x) - libm::log1p(-x)))),
];

fn operator(call: Call, op: Arithmetic) -> Result<Typed> {
    let (trying, zone) = (call.is_try(), call.env.zone);
    let [left, right] = call.into_args()?;
    arithmetic(op, left, right, trying, zone)
}

fn real(call: Call, apply: fn(f64) -> f64) -> Result<Typed> {
    call.strict(Float64, move |row| Ok(apply(row.double(0))))
}

fn binary(call: Call, apply: fn(f64, f64) -> f64) -> Result<Typed> {
    call.strict(Float64, move |row| Ok(apply(row.double(0), row.double(1))))
}

/// NULL at `floor` and below.
fn logarithm(call: Call, floor: f64, apply: fn(f64) -> f64) -> Result<Typed> {
    call.strict(Float64, move |row| {
        Ok(if row.double(0) <= floor { None } else { Some(apply(row.double(0))) })
    })
}

/// In C, one to any power is one. In Java the power must be finite.
fn pow(x: f64, exponent: f64) -> f64 {
    if x.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(x, exponent) }
}

fn abs(mut call: Call) -> Result<Typed> {
    call.args = vec![signed("abs", call.args.remove(0))?];
    let ty = call.args[0].ty.clone();
    call.strict(ty, |row| {
        let x = row.arg(0);
        Ok(match x.ty() {
            Float32 | Float64 => Value::from(x.double().abs()),
            Decimal128(..) if x.decimal().unscaled < 0 => x.decimal().negate().into(),
            Decimal128(..) => x.decimal().into(),
            ty => integers(Arithmetic::Multiply, x.long(), x.long().signum(), ty)?.into(),
        })
    })
}

fn nanvl(mut call: Call) -> Result<Typed> {
    let is_single =
        call.args[0].ty == Float32 && (call.args[1].ty == Float32 || call.args[1].ty.is_null());
    let ty = if is_single { Float32 } else { Float64 };
    call.cast(0, &ty)?;
    call.cast(1, &ty)?;
    call.with_nulls(ty, |row| {
        let read = |index| row.arg(index).present().map(Cell::double);
        Ok(read(0).and_then(|x| if x.is_nan() { read(1) } else { Some(x) }).into())
    })
}

fn width_bucket(row: Row) -> Option<i64> {
    let (x, min, max, buckets) = (row.double(0), row.double(1), row.double(2), row.long(3));
    if buckets <= 0
        || buckets == i64::MAX
        || x.is_nan()
        || min == max
        || !min.is_finite()
        || !max.is_finite()
    {
        return None;
    }
    let (x, min, max) = if min < max { (x, min, max) } else { (-x, -min, -max) };
    Some(match x {
        _ if x < min => 0,
        _ if x >= max => buckets + 1,
        _ => ((buckets as f64 * (x - min) / (max - min)) as i64).wrapping_add(1),
    })
}
