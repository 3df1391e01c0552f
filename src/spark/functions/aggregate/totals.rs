//! Counts, sums and averages.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::Operator;

use super::Clauses;
use super::encoded::encode;
use super::fold::{Fold, State};
use crate::diagnostic::Result;
use crate::spark::coercion::decimal_type;
use crate::spark::functions::call::of_group;
use crate::spark::functions::structs::tuple;
use crate::spark::functions::{Call, Function};
use crate::spark::kernel::{Row, Value, build, out_of_range};
use crate::spark::operators::{connect, signed};
use crate::spark::value::decimal::Decimal;
use crate::spark::{Typed, case, coerce, condition};
use crate::types::{IntervalType, timestamp};

pub const FUNCTIONS: &[Function] = &[
    of_group("count", "[value], ...", count),
    of_group("count_if", "condition", |mut call, clauses| {
        let holds = condition(call.args.remove(0))?;
        call.args = vec![case(vec![(holds, Typed::literal(true))], None, call.env.zone)?];
        count(call, clauses)
    }),
    of_group("sum try_sum", "x", |call, clauses| total(call, clauses, false)),
    of_group("avg mean try_avg", "x", |call, clauses| total(call, clauses, true)),
];

/// The rows on which no argument is NULL.
pub(super) fn count(mut call: Call, clauses: Clauses) -> Result<Typed> {
    let args = std::mem::take(&mut call.args);
    call.args = vec![match &args[..] {
        [] => Typed::literal(1_i64),
        [only] if !only.ty.is_nested() && !only.ty.is_null() => only.clone(),
        _ => {
            let all_present = args.iter().try_fold(Typed::literal(true), |all, arg| {
                connect(Operator::And, all, Typed::boolean(arg.expr.clone().is_not_null()))
            })?;
            let counted =
                if clauses.distinct { encode(tuple(args)?, false) } else { Typed::literal(true) };
            case(vec![(all_present, counted)], None, call.env.zone)?
        }
    }];
    clauses.apply(call, count_udaf(), Int64)
}

pub(super) fn total(mut call: Call, clauses: Clauses, averages: bool) -> Result<Typed> {
    if call.args[0].ty == timestamp() {
        call.args[0] = coerce(call.args[0].clone(), &Float64, call.env.zone)?;
    }
    call.args[0] = signed(call.name, call.args[0].clone())?;
    let input = &call.args[0].ty;
    let (ty, scale) = match (input, IntervalType::from_arrow(input)) {
        (Decimal128(precision, scale), _) => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let (more, finer) = if averages { (4, 4) } else { (10, 0) };
            (decimal_type(precision + more, scale + finer), scale)
        }
        (_, Some(_)) if !averages => (input.clone(), 0),
        (_, Some(units)) if units.counts_months() => (IntervalType::YEAR_TO_MONTH.to_arrow(), 0),
        (_, Some(_)) => (IntervalType::DAY_TO_SECOND.to_arrow(), 0),
        _ if input.is_integer() && !averages => (Int64, 0),
        _ => return clauses.fold(call, Approximate { averages }),
    };
    let limit = match IntervalType::from_arrow(&ty) {
        Some(units) if units.counts_months() => i32::MAX.into(),
        _ if matches!(ty, Decimal128(..)) => i128::MAX,
        _ => i64::MAX.into(),
    };
    let trying = call.is_try();
    clauses.fold(call, Exact { ty, scale, limit, averages, trying })
}

/// Adds doubles. The state is the sum and the count.
struct Approximate {
    averages: bool,
}

impl Fold for Approximate {
    type State = [f64; 2];

    fn ty(&self) -> DataType {
        Float64
    }

    #[inline(always)]
    fn add(&self, state: &mut [f64; 2], row: Row) {
        if let Some(x) = row.arg(0).present() {
            self.merge(state, &[x.double(), 1.0]);
        }
    }

    #[inline]
    fn merge(&self, [sum, count]: &mut [f64; 2], later: &[f64; 2]) {
        *sum += later[0];
        *count += later[1];
    }

    fn finish(&self, states: &[[f64; 2]]) -> Result<ArrayRef> {
        let result = |&[sum, count]: &[f64; 2]| {
            Ok((count > 0.0).then(|| if self.averages { sum / count } else { sum }).into())
        };
        build(&Float64, states.iter().map(result))
    }
}

/// Adds integers, intervals or decimals.
struct Exact {
    ty: DataType,
    /// The scale of the values.
    scale: i32,
    /// The greatest sum that Spark can hold along the way.
    limit: i128,
    averages: bool,
    trying: bool,
}

#[derive(Clone)]
struct Total {
    sum: i128,
    count: i64,
    overflowed: bool,
}

impl State for Total {
    const EMPTY: Self = Self { sum: 0, count: 0, overflowed: false };

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.sum.to_le_bytes());
        out.extend(self.count.to_le_bytes());
        out.push(self.overflowed.into());
    }

    fn load(bytes: &[u8]) -> Self {
        let sum = i128::from_le_bytes(bytes.as_chunks().0[0]);
        Self { sum, count: i64::from_le_bytes(bytes.as_chunks().0[2]), overflowed: bytes[24] == 1 }
    }
}

impl Exact {
    fn result(&self, total: &Total) -> Option<Value<'static>> {
        if total.count == 0 {
            return Some(Value::Null);
        }
        let (precision, scale) = match self.ty {
            Decimal128(precision, scale) => (Some(precision), scale.into()),
            _ => (None, 0),
        };
        let mut result = Some(Decimal::new(total.sum, self.scale)).filter(|_| !total.overflowed)?;
        if self.averages {
            result = result.divide(Decimal::new(total.count.into(), 0), scale)?;
        }
        match precision {
            Some(digits) => {
                (result.unscaled.unsigned_abs() < 10_u128.pow(digits.into())).then(|| result.into())
            }
            None => Some((result.unscaled as i64).into()),
        }
    }
}

impl Fold for Exact {
    type State = Total;

    fn ty(&self) -> DataType {
        self.ty.clone()
    }

    #[inline(always)]
    fn add(&self, total: &mut Total, row: Row) {
        if let Some(x) = row.arg(0).present() {
            self.merge(total, &Total { sum: x.decimal().unscaled, count: 1, overflowed: false });
        }
    }

    #[inline]
    fn merge(&self, total: &mut Total, later: &Total) {
        let (sum, wrapped) = total.sum.overflowing_add(later.sum);
        total.sum = sum;
        total.count += later.count;
        total.overflowed |= wrapped | later.overflowed | (sum > self.limit) | (sum < !self.limit);
    }

    fn finish(&self, totals: &[Total]) -> Result<ArrayRef> {
        let result = |total| match self.result(total) {
            Some(value) => Ok(value),
            None if self.trying => Ok(Value::Null),
            None => {
                Err(out_of_range(if self.averages { "the average" } else { "the sum" }, &self.ty)
                    .help("cast the values to a wider type, or get NULL with try_sum or try_avg"))
            }
        };
        build(&self.ty, totals.iter().map(result))
    }
}
