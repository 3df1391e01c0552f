//! Functions that choose between values, test for NULL, or raise errors.

use std::collections::VecDeque;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType::{Boolean, Null};
use datafusion::logical_expr::Operator;

use super::lambda::{is_repeatable, share};
use super::{Call, Function, function};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::kernel::{Rows, kernel, volatile_kernel};
use crate::spark::operators::{compare, normalize, require_order};
use crate::spark::typed::lower_type_name;
use crate::spark::{Typed, case, unify};
use crate::types::STRING;

pub const FUNCTIONS: &[Function] = &[
    function("if iff", "condition, then, else", |call| {
        let zone = call.env.zone;
        let [condition, then, otherwise] = call.into_args()?;
        case(vec![(condition, then)], Some(otherwise), zone)
    }),
    function("coalesce", "value, ...", coalesce),
    function("nvl ifnull", "value, fallback", coalesce),
    function("zeroifnull", "value", |mut call| {
        call.args.push(Typed::literal(0));
        coalesce(call)
    }),
    function("nvl2", "value, if_present, if_null", |call| {
        let zone = call.env.zone;
        let [value, present, absent] = call.into_args()?;
        case(vec![(Typed::boolean(value.expr.is_not_null()), present)], Some(absent), zone)
    }),
    function("nullif", "value, other", null_if),
    function("nullifzero", "value", |mut call| {
        call.args.push(Typed::literal(0));
        null_if(call)
    }),
    function("isnull", "value", |mut call| Ok(Typed::boolean(call.args.remove(0).expr.is_null()))),
    function("isnotnull", "value", |mut call| {
        Ok(Typed::boolean(call.args.remove(0).expr.is_not_null()))
    }),
    function("equal_null", "a, b", |call| {
        let zone = call.env.zone;
        let [a, b] = call.into_args()?;
        compare(Operator::IsNotDistinctFrom, a, b, zone)
    }),
    function("isnan", "x DOUBLE", |call| {
        call.with_nulls(Boolean, |row| {
            Ok(row.arg(0).present().is_some_and(|x| x.double().is_nan()).into())
        })
    }),
    function("greatest", "a, b, ...", |call| extreme(call, false)),
    function("least", "a, b, ...", |call| extreme(call, true)),
    function("typeof", "value", |call| Ok(Typed::string(&lower_type_name(&call.args[0].ty)))),
    function("raise_error", "message STRING", |mut call| Ok(raise(call.args.remove(0)))),
    function("assert_true", "condition BOOLEAN, [message STRING]", |call| {
        let message = call
            .args
            .get(1)
            .cloned()
            .unwrap_or_else(|| Typed::string("the condition of assert_true is not true"));
        case(vec![(call.args[0].clone(), Typed::null(&Null))], Some(raise(message)), call.env.zone)
    }),
];

/// Whether a function may [`share`] one operand, which puts the others in a lambda.
pub fn shares_operands(name: &str) -> bool {
    let names = ["coalesce", "nvl", "ifnull", "nullif", "decode"];
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn coalesce(call: Call) -> Result<Typed> {
    let zone = call.env.zone;
    let mut values = unify(call.args, zone)?;
    let is_present = |value: Typed| (Typed::boolean(value.expr.clone().is_not_null()), value);
    // It is built from the last value back, as one CASE for each run of values that can be repeated.
    let (mut rest, mut branches) = (values.pop(), VecDeque::new());
    while let Some(value) = values.pop() {
        if is_repeatable(&value) {
            branches.push_front(is_present(value));
            continue;
        }
        let later = std::mem::take(&mut branches);
        rest = Some(share(value, call.keys, |value| {
            case([is_present(value)].into_iter().chain(later).collect(), rest, zone)
        })?);
    }
    case(branches.into(), rest, zone)
}

/// `decode(value, search, result, .., default)`, where NULL matches NULL.
pub(super) fn decode(call: Call) -> Result<Typed> {
    let zone = call.env.zone;
    let (pairs, default) = call.args[1..].as_chunks::<2>();
    // With no default, Spark supplies a NULL string, which takes part in the result's type.
    let default = default.first().cloned().unwrap_or_else(|| Typed::null(&STRING));
    share(call.args[0].clone(), call.keys, |value| {
        let branch = |[search, result]: &[Typed; 2]| {
            Ok((
                compare(Operator::IsNotDistinctFrom, value.clone(), search.clone(), zone)?,
                result.clone(),
            ))
        };
        case(pairs.iter().map(branch).collect::<Result<_>>()?, Some(default), zone)
    })
}

/// For each row, the value of the array that `choose` names.
fn pick(arrays: &[ArrayRef], choose: impl Fn(usize) -> usize) -> Result<ArrayRef> {
    let choices: Vec<_> = (0..arrays[0].len()).map(|row| (choose(row), row)).collect();
    Ok(arrow::compute::interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &choices)?)
}

fn null_if(call: Call) -> Result<Typed> {
    let (keys, zone) = (call.keys, call.env.zone);
    let [value, other] = call.into_args()?;
    share(value, keys, |value| {
        let equal = compare(Operator::Eq, value.clone(), other, zone)?;
        case(vec![(equal, Typed::null(&value.ty))], Some(value), zone)
    })
}

/// The greatest or the least value that is not NULL.
fn extreme(call: Call, least: bool) -> Result<Typed> {
    let is_text = |arg: &Typed| arg.ty.is_string();
    if let Some(index) = call.args.iter().position(is_text)
        && call.args.iter().any(|arg| !is_text(arg) && !arg.ty.is_null())
    {
        return Err(call.wrong_type(index, "of the other arguments' type"));
    }
    let values = unify(call.args, call.env.zone)?;
    let ty = values[0].ty.clone();
    require_order(&ty)?;
    Ok(kernel(call.name, values, ty, move |arrays| {
        let mut best = arrays[0].clone();
        for next in &arrays[1..] {
            let order =
                make_comparator(&normalize(next)?, &normalize(&best)?, SortOptions::default())?;
            let absent = (next.logical_nulls(), best.logical_nulls());
            let is_null = |nulls: &Option<NullBuffer>, row| {
                nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
            };
            let wins = |row| if least { order(row, row).is_lt() } else { order(row, row).is_gt() };
            let takes_next =
                |row| !is_null(&absent.0, row) && (is_null(&absent.1, row) || wins(row));
            best = pick(&[best.clone(), next.clone()], |row| takes_next(row).into())?;
        }
        Ok(best)
    }))
}

/// Volatile, so that it is raised by a row and never by the optimizer.
fn raise(message: Typed) -> Typed {
    volatile_kernel("raise_error", vec![message], Null, |arrays, _| {
        Rows::of(Null).seeing_nulls().run(arrays, |row| {
            Err(Diagnostic::error(
                Code::Raised,
                row.arg(0).present().map_or("NULL", |message| message.str()),
            ))
        })
    })
}
