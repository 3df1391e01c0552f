//! Gives each join its conditions and picks out its keys.
//!
//! Inner joins are taken apart and put together again in their written order, but that a table
//! waits until an equality ties it to those before it. So a cross product is the last resort.

use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, Operator};
use itertools::Itertools;

use super::filters::{self, factored, split};
use super::simplify::is_comparison;
use crate::diagnostic::Result;
use crate::query::deeper;
use crate::query::node::{self, Names, take};
use crate::spark::may_fail;

pub fn push(join: Join, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let (left, right) = (node::names(&join.left), node::names(&join.right));
    let needs_row =
        |side: &Names| conditions.iter().any(|condition| rejects_nulls(condition, side));
    let kind = match (join.join_type, needs_row(&left), needs_row(&right)) {
        (JoinType::Left, _, true) | (JoinType::Right, true, _) | (JoinType::Full, true, true) => {
            JoinType::Inner
        }
        (JoinType::Full, true, false) => JoinType::Left,
        (JoinType::Full, false, true) => JoinType::Right,
        (kind, _, _) => kind,
    };
    if kind == JoinType::Inner {
        let (mut inputs, mut all) = (Vec::new(), Vec::new());
        flatten(LogicalPlan::Join(Join { join_type: kind, ..join }), &mut inputs, &mut all);
        return inner(inputs, [all, conditions].concat());
    }
    let on = join.filter.map(factored).unwrap_or_default();
    // The side whose rows are kept takes conditions from above, and the other those of the join.
    let keeps_right = matches!(kind, JoinType::Right | JoinType::RightSemi | JoinType::RightAnti);
    let (kept, other) = if keeps_right { (&right, &left) } else { (&left, &right) };
    let within = |conditions, side| {
        split(conditions, |condition| {
            kind != JoinType::Full && node::reads_only(condition, side) && !condition.is_volatile()
        })
    };
    let ((for_kept, above), (mut for_other, on)) = (within(conditions, kept), within(on, other));
    for_other.extend(
        implied(&for_kept, &on)?.into_iter().filter(|condition| node::reads_only(condition, other)),
    );
    let (for_left, for_right) =
        if keeps_right { (for_other, for_kept) } else { (for_kept, for_other) };
    let (left, right) =
        (filters::push(take(join.left), for_left)?, filters::push(take(join.right), for_right)?);
    Ok(node::filter(keyed(left, right, kind, on)?, above))
}

/// Whether a condition fails on a row in which all of a side's columns are NULL.
fn rejects_nulls(condition: &Expr, side: &Names) -> bool {
    let is_own = |expr: &Expr| node::column_name(expr).is_some_and(|name| side.contains(name));
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
            is_own(left) || is_own(right)
        }
        Expr::IsNotNull(value) => is_own(value),
        Expr::InList(list) => is_own(&list.expr),
        _ => false,
    }
}

fn flatten(plan: LogicalPlan, inputs: &mut Vec<LogicalPlan>, conditions: &mut Vec<Expr>) {
    match plan {
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
            deeper(|| flatten(take(join.left), inputs, conditions));
            deeper(|| flatten(take(join.right), inputs, conditions));
            conditions.extend(join.filter.into_iter().flat_map(factored));
        }
        LogicalPlan::Filter(filter) if !filter.predicate.is_volatile() => {
            deeper(|| flatten(take(filter.input), inputs, conditions));
            conditions.extend(factored(filter.predicate));
        }
        other => inputs.push(other),
    }
}

fn inner(inputs: Vec<LogicalPlan>, mut conditions: Vec<Expr>) -> Result<LogicalPlan> {
    conditions.extend(implied(&conditions, &conditions)?);
    let take_within = |conditions: &mut Vec<Expr>, names: &Names| {
        conditions
            .extract_if(.., |condition| {
                node::reads_only(condition, names) && !condition.is_volatile()
            })
            .collect_vec()
    };
    let mut waiting = Vec::new();
    for input in inputs {
        let names = node::names(&input);
        let mut own = take_within(&mut conditions, &names);
        own.extend(conditions.iter().filter_map(|condition| one_sided(condition, &names)));
        waiting.push((filters::push(input, own)?, names));
    }
    let (mut plan, mut names) = waiting.remove(0);
    while !waiting.is_empty() {
        let is_tied = |(_, next): &(LogicalPlan, Names)| {
            conditions.iter().any(|condition| key(condition, &names, next).is_some())
        };
        let (next, more) = waiting.remove(waiting.iter().position(is_tied).unwrap_or(0));
        names.extend(more);
        plan = keyed(plan, next, JoinType::Inner, take_within(&mut conditions, &names))?;
    }
    Ok(node::filter(plan, conditions))
}

/// From `a = b` among the equalities and `a < 5` among the facts: `b < 5`.
fn implied(facts: &[Expr], equalities: &[Expr]) -> Result<Vec<Expr>> {
    let pairs = equalities.iter().filter_map(|condition| match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
            if left.try_as_col().is_some() && right.try_as_col().is_some() =>
        {
            Some((&**left, &**right))
        }
        _ => None,
    });
    let mut found = Vec::new();
    for (from, to) in pairs.flat_map(|(a, b)| [(a, b), (b, a)]) {
        let is_about = |fact: &&Expr| match fact {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                is_comparison(*op) && **left == *from && right.as_literal().is_some()
            }
            Expr::InList(list) => {
                *list.expr == *from && list.list.iter().all(|item| item.as_literal().is_some())
            }
            _ => false,
        };
        for fact in facts.iter().filter(is_about) {
            found.push(node::replace(fact.clone(), |node| Ok((node == from).then(|| to.clone())))?);
        }
    }
    found.retain(|new| !facts.contains(new));
    Ok(found)
}

/// What an OR over several tables says of one: of `(a1 AND b1) OR (a2 AND b2)`, `a1 OR a2`.
fn one_sided(condition: &Expr, side: &Names) -> Option<Expr> {
    if !matches!(condition, Expr::BinaryExpr(BinaryExpr { left: _, op: Operator::Or, right: _ })) {
        return None;
    }
    let own = |branch| {
        let parts = node::conjuncts(branch)
            .into_iter()
            .filter(|part| node::reads_only(part, side) && !may_fail(part));
        node::chain(parts.collect(), Operator::And)
    };
    node::chain(
        node::operands(condition.clone(), Operator::Or)
            .into_iter()
            .map(own)
            .collect::<Option<_>>()?,
        Operator::Or,
    )
}

/// The two sides of an equality, if one reads only `left` and the other only `right`.
fn key<'e>(
    condition: &'e Expr,
    left: &Names,
    right: &Names,
) -> Option<(&'e Expr, &'e Expr, Operator)> {
    let Expr::BinaryExpr(BinaryExpr {
        left: a,
        op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
        right: b,
    }) = condition
    else {
        return None;
    };
    let is_of = |expr: &Expr, side| {
        !node::reads(expr).is_empty() && node::reads_only(expr, side) && !expr.is_volatile()
    };
    [(&**a, &**b, *op), (&**b, &**a, *op)]
        .into_iter()
        .find(|(a, b, _)| is_of(a, left) && is_of(b, right))
}

fn keyed(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    on: Vec<Expr>,
) -> Result<LogicalPlan> {
    let (left_names, right_names) = (node::names(&left), node::names(&right));
    let (mut keys, mut rest) = (Vec::new(), Vec::new());
    for condition in on {
        match key(&condition, &left_names, &right_names) {
            Some((a, b, op)) => keys.push((a.clone(), b.clone(), op)),
            None => rest.push(condition),
        }
    }
    // A join has one rule for NULL keys. If any key wants them equal, the others test for NULL.
    let nulls = match keys.iter().any(|(_, _, op)| *op == Operator::IsNotDistinctFrom) {
        true => {
            let strict = keys.iter().filter(|(_, _, op)| *op == Operator::Eq);
            rest.splice(..0, strict.map(|(a, _, _)| a.clone().is_not_null()));
            NullEquality::NullEqualsNull
        }
        false => NullEquality::NullEqualsNothing,
    };
    node::keyed_join(
        left,
        right,
        kind,
        keys.into_iter().map(|(a, b, _)| (a, b)).unique().collect(),
        nulls,
        rest,
    )
}
