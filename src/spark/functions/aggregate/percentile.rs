//! Exact and approximate percentiles.

use arrow::datatypes::DataType::{self, *};
use itertools::Itertools;

use super::collect::ordered_value;
use super::{Clauses, refused};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::coercion::is_datetime;
use crate::spark::functions::call::of_group;
use crate::spark::functions::structs::tuple;
use crate::spark::functions::{Call, Function};
use crate::spark::kernel::{Cell, Value};
use crate::spark::operators::signed;
use crate::spark::value::invalid;
use crate::types::{IntervalType, array_of};

pub const FUNCTIONS: &[Function] = &[
    of_group("median", "x", |mut call, clauses| {
        call.args.push(Typed::literal(0.5));
        exact(call, clauses, true, interpolated)
    }),
    of_group("percentile", "x, fraction_or_array, [frequency]", |call, clauses| {
        if call.args.get(2).is_some_and(|frequency| !frequency.ty.is_integer()) {
            return Err(call.wrong_type(2, "an integer"));
        }
        exact(call, clauses, true, interpolated)
    }),
    of_group("percentile_cont", "fraction", |call, clauses| {
        within_group(call, clauses, interpolated)
    }),
    of_group("percentile_disc", "fraction", |call, clauses| within_group(call, clauses, discrete)),
    of_group(
        "percentile_approx approx_percentile",
        "value, fraction_or_array, [accuracy INT]",
        approximate,
    ),
];

/// The fractions that a call asks for: one, or an array of them.
#[derive(Debug)]
struct Fractions {
    each: Vec<f64>,
    is_array: bool,
}

impl Fractions {
    fn of(call: &mut Call) -> Result<Self> {
        let is_array = matches!(call.args[1].ty, List(_));
        call.cast(1, &if is_array { array_of(Float64) } else { Float64 })?;
        let read = |fraction: Cell| fraction.present().map_or(0.0, Cell::double);
        let each = call.setting(1, |arg| {
            if is_array { arg.items().map(read).collect() } else { vec![read(arg)] }
        })?;
        if !each.iter().all(|fraction| (0.0..=1.0).contains(fraction)) {
            return Err(invalid(format!("`{}` takes fractions from 0 to 1", call.name))
                .help("the 95th percentile is 0.95"));
        }
        Ok(Self { each, is_array })
    }

    fn ty(&self, element: DataType) -> DataType {
        if self.is_array { array_of(element) } else { element }
    }

    fn answer<'a>(&self, at: impl Fn(f64) -> Value<'a>) -> Value<'a> {
        match self.each[..] {
            [] => Value::Null,
            [only] if !self.is_array => at(only),
            _ => self.each.iter().copied().map(at).collect(),
        }
    }
}

/// A percentile, given the number of values and the value at each rank from 0.
type Method = fn(f64, i64, &dyn Fn(i64) -> f64) -> f64;

fn interpolated(fraction: f64, count: i64, at: &dyn Fn(i64) -> f64) -> f64 {
    let position = (count - 1) as f64 * fraction;
    let (below, above) = (position.floor(), position.ceil());
    let (low, high) = (at(below as i64), at(above as i64));
    if below == above || low == high {
        low
    } else {
        (above - position) * low + (position - below) * high
    }
}

fn discrete(fraction: f64, count: i64, at: &dyn Fn(i64) -> f64) -> f64 {
    at((count as f64 * fraction).ceil().max(1.0) as i64 - 1)
}

fn within_group(mut call: Call, mut clauses: Clauses, method: Method) -> Result<Typed> {
    let key = ordered_value(call.name, &mut clauses)?;
    call.args.insert(0, key.value);
    exact(call, clauses, key.ascending, method)
}

fn exact(mut call: Call, clauses: Clauses, ascending: bool, method: Method) -> Result<Typed> {
    if call.name != "percentile"
        && clauses.over.as_ref().is_some_and(|over| {
            !over.order_by.is_empty() || over.frame.as_ref().is_some_and(|frame| !frame.is_whole())
        })
    {
        return Err(refused(call.name, "a window with an order or a frame")
            .help("percentile(x, 0.5) takes any window"));
    }
    let fractions = Fractions::of(&mut call)?;
    let x = signed(call.name, call.args[0].clone())?;
    let interval = IntervalType::from_arrow(&x.ty).map(|units| {
        if units.counts_months() {
            IntervalType::YEAR_TO_MONTH
        } else {
            IntervalType::DAY_TO_SECOND
        }
    });
    let ty = fractions.ty(interval.map_or(Float64, IntervalType::to_arrow));
    let weighted = call.args.len() == 3;
    let value = if weighted { tuple(vec![x, call.args[2].clone()])? } else { x };
    let settings = format!("{:?}{}", fractions.each, if ascending { "" } else { "_descending" });
    clauses.of_values(call, value, &settings, ty, move |values| {
        let ranked = ranked(values, weighted, ascending)?;
        let Some(&(_, count)) = ranked.last() else { return Ok(Value::Null) };
        let at =
            |rank| ranked[ranked.partition_point(|&(_, end)| end <= rank).min(ranked.len() - 1)].0;
        Ok(fractions.answer(|fraction| match method(fraction, count, &at) {
            result if interval.is_some() => (result as i64).into(),
            result => result.into(),
        }))
    })
}

/// The values in order, each with the number of values up to and including it.
fn ranked(values: Cell, weighted: bool, ascending: bool) -> Result<Vec<(f64, i64)>> {
    let real = |x: Cell| if x.double().is_nan() { f64::NAN } else { x.double() };
    let weigh = |row: Cell| match weighted {
        true => Some((real(row.field(0).present()?), row.field(1).present()?.long())),
        false => Some((real(row), 1)),
    };
    let mut ranked =
        values.items().filter_map(weigh).filter(|&(_, weight)| weight != 0).collect_vec();
    ranked
        .sort_unstable_by(|(a, _), (b, _)| if ascending { a.total_cmp(b) } else { b.total_cmp(a) });
    let mut total = 0_i64;
    for (_, weight) in &mut ranked {
        total = (total.checked_add(*weight).filter(|_| *weight > 0))
            .ok_or_else(|| invalid("a percentile's frequency is negative, or too large"))?;
        *weight = total;
    }
    Ok(ranked)
}

fn approximate(mut call: Call, clauses: Clauses) -> Result<Typed> {
    let fractions = Fractions::of(&mut call)?;
    call.or_default(2, Typed::literal(10_000));
    let accuracy = call.setting(2, |accuracy| accuracy.long())?;
    if accuracy <= 0 {
        return Err(invalid(format!("the accuracy of `{}` must be positive", call.name)));
    }
    let value = call.args[0].clone();
    let value = if is_datetime(&value.ty) { value } else { signed(call.name, value)? };
    let (ty, settings) =
        (fractions.ty(value.ty.clone()), format!("{:?}{accuracy}", fractions.each));
    clauses.of_values(call, value, &settings, ty, move |values| {
        let sorted = values.items().sorted().collect_vec();
        if sorted.is_empty() {
            return Ok(Value::Null);
        }
        let summary = Summary::new(sorted.len(), 1.0 / accuracy as f64);
        Ok(fractions.answer(|fraction| sorted[summary.rank(fraction) - 1].into()))
    })
}

/// The ranks that Spark's Greenwald-Khanna summary keeps, if it sees all values at once.
struct Summary {
    /// Each rank, from 1, and by how much Spark is unsure of it.
    kept: Vec<(usize, usize)>,
    count: usize,
    error: f64,
}

impl Summary {
    fn new(count: usize, error: f64) -> Self {
        let doubt = |rank| {
            if rank == count || rank == 1 { 0 } else { (2.0 * error * rank as f64) as usize }
        };
        let mut kept = vec![(count, 0)];
        for rank in (1..count).rev() {
            let (above, unsure) = kept[kept.len() - 1];
            if rank == 1 || (above - rank + 1 + unsure) as f64 >= 2.0 * error * count as f64 {
                kept.push((rank, doubt(rank)));
            }
        }
        kept.reverse();
        Self { kept, count, error }
    }

    fn rank(&self, fraction: f64) -> usize {
        let gaps =
            self.kept.iter().tuple_windows().map(|(below, (rank, unsure))| rank - below.0 + unsure);
        let (slack, wanted) =
            (gaps.max().unwrap_or(1) / 2, (fraction * self.count as f64).ceil() as usize);
        let is_near = |&&(rank, unsure): &&(usize, usize)| {
            rank + unsure <= wanted + slack && wanted <= rank + slack
        };
        match fraction {
            _ if fraction <= self.error => 1,
            _ if fraction >= 1.0 - self.error => self.count,
            _ => self.kept.iter().find(is_near).map_or(self.count, |&(rank, _)| rank),
        }
    }
}
