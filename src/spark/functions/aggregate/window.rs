//! Ranking and offset functions, which are DataFusion's with Spark's types.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, *};
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::{Cast, Expr, WindowUDF, lit};

use super::{Bound, Clauses, Frame, Over, refused};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::functions::call::of_window;
use crate::spark::functions::{Call, Function};
use crate::spark::value::invalid;
use crate::spark::{Typed, case};

pub const FUNCTIONS: &[Function] = &[
    of_window("row_number", "", |call, clauses| {
        ranking(call, clauses, row_number::row_number_udwf(), Int32)
    }),
    of_window("rank", "", |call, clauses| ranking(call, clauses, rank::rank_udwf(), Int32)),
    of_window("dense_rank", "", |call, clauses| {
        ranking(call, clauses, rank::dense_rank_udwf(), Int32)
    }),
    of_window("percent_rank", "", |call, clauses| {
        ranking(call, clauses, rank::percent_rank_udwf(), Float64)
    }),
    of_window("cume_dist", "", |call, clauses| {
        ranking(call, clauses, cume_dist::cume_dist_udwf(), Float64)
    }),
    of_window("ntile", "[buckets]", |mut call, clauses| {
        call.or_default(0, Typed::literal(1));
        call.plain_int(0)?;
        call.args[0] = Typed::literal(positive(&call, 0)?);
        ranking(call, clauses, ntile::ntile_udwf(), Int32)
    }),
    of_window("lag", "value, [offset INT], [default]", |call, clauses| shifted(call, clauses, -1)),
    of_window("lead", "value, [offset INT], [default]", |call, clauses| shifted(call, clauses, 1)),
    of_window("nth_value", "value, n INT", |call, mut clauses| {
        let ignores_nulls = clauses.ignore_nulls.take() == Some(true);
        let args = vec![call.args[0].expr.clone(), lit(positive(&call, 1)?)];
        let function = nth_value::nth_value_udwf().into();
        let expr =
            ordered(&call, clauses)?.apply(function, args, None, ignores_nulls, call.env.zone)?;
        Ok(Typed::new(expr, call.args[0].ty.clone()))
    }),
];

fn positive(call: &Call, index: usize) -> Result<i64> {
    let number = Some(call.setting(index, |number| number.long())?).filter(|&number| number > 0);
    number.ok_or_else(|| {
        invalid(format!("argument {} of `{}` must be positive", index + 1, call.name))
    })
}

/// The call's window, which must have an order.
fn ordered(call: &Call, clauses: Clauses) -> Result<Over> {
    clauses.check_heeded(call.name)?;
    if clauses.filter.is_some() {
        return Err(refused(call.name, "FILTER"));
    }
    clauses.over.filter(|over| !over.order_by.is_empty()).ok_or_else(|| {
        Diagnostic::error(
            Code::InvalidQuery,
            format!("`{}` needs a window with an order", call.name),
        )
        .help("add OVER (ORDER BY ..)")
    })
}

fn ranking(call: Call, clauses: Clauses, function: Arc<WindowUDF>, ty: DataType) -> Result<Typed> {
    let mut over = ordered(&call, clauses)?;
    // The only frame that Spark takes is the one that the function has anyway.
    let running =
        Frame { rows: call.name != "cume_dist", start: Bound::Unbounded, end: Bound::CurrentRow };
    if let Some(frame) = over.frame.replace(running.clone())
        && !matches!(frame, Frame { rows, start: Bound::Unbounded, end: Bound::CurrentRow } if rows == running.rows)
    {
        return Err(refused(call.name, "a frame"));
    }
    let args = call.args.into_iter().map(|arg| arg.expr).collect();
    let expr = over.apply(function.into(), args, None, false, call.env.zone)?;
    Ok(Typed::new(Expr::Cast(Cast::new(Box::new(expr), ty.clone())), ty))
}

/// `lag` or `lead`.
fn shifted(mut call: Call, mut clauses: Clauses, direction: i64) -> Result<Typed> {
    let ignores_nulls = clauses.ignore_nulls.take() == Some(true);
    let over = ordered(&call, clauses)?;
    if over.frame.is_some() {
        return Err(refused(call.name, "a frame"));
    }
    call.or_default(1, Typed::literal(1));
    let (offset, zone) = (call.setting(1, |offset| offset.long())? * direction, call.env.zone);
    let function = if offset < 0 { lead_lag::lag_udwf() } else { lead_lag::lead_udwf() };
    let shift = |value: Typed| -> Result<Typed> {
        let args = vec![value.expr, lit(offset.abs())];
        let skips = ignores_nulls && offset != 0;
        Ok(Typed::new(
            over.clone().apply(function.clone().into(), args, None, skips, zone)?,
            value.ty,
        ))
    };
    let value = shift(call.args[0].clone())?;
    if call.args.len() < 3 {
        return Ok(value);
    }
    // DataFusion takes only a constant for the default, and Spark any value of the current row.
    call.cast(2, &value.ty)?;
    let reached =
        if ignores_nulls && offset != 0 { value.clone() } else { shift(Typed::literal(true))? };
    case(vec![(Typed::boolean(reached.expr.is_not_null()), value)], call.args.pop(), zone)
}
