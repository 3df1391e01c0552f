//! Moves each condition as near to the scans as it can go. Conditions that end up together stay
//! in their written order, since an earlier one may guard a later one.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{
    Expr, LogicalPlan, Operator, Projection, TableProviderFilterPushDown, TableScan, Window, lit,
};
use foldhash::HashMap;
use itertools::Itertools;

use super::{joins, simplify};
use crate::diagnostic::Result;
use crate::query::deeper;
use crate::query::node::{self, Named, Names, take};
use crate::spark::may_fail;

/// A condition stays above a projection if it would grow to more nodes than this on its way down.
const MAX_GROWN: usize = 100;

/// The rows of `plan` that meet all `conditions`. The columns may come in another order, but for
/// those of a projection.
pub fn push(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions
        .iter()
        .any(|condition| condition.as_literal().is_some_and(|_| *condition != lit(true)))
    {
        return Ok(node::no_rows(plan.schema().clone()));
    }
    // A volatile condition draws once for each row where it stands.
    if conditions.iter().any(Expr::is_volatile) {
        let (going, staying) = split(conditions, |condition| !condition.is_volatile());
        return Ok(node::filter(push(plan, going)?, staying));
    }
    deeper(|| match plan {
        LogicalPlan::Filter(filter) if filter.predicate.is_volatile() => {
            Ok(node::filter(push(take(filter.input), factored(filter.predicate))?, conditions))
        }
        LogicalPlan::Filter(filter) => {
            push(take(filter.input), [factored(filter.predicate), conditions].concat())
        }
        LogicalPlan::Projection(projection) => through_projection(projection, conditions),
        LogicalPlan::Join(join) => joins::push(join, conditions),
        LogicalPlan::TableScan(scan) => into_scan(scan, conditions),
        LogicalPlan::Window(window) => through_window(window, conditions),
        LogicalPlan::Union(union) => Ok(node::union(
            union
                .inputs
                .into_iter()
                .map(|input| push(take(input), conditions.clone()))
                .try_collect()?,
        )),
        LogicalPlan::Sort(sort) => Ok(node::sort(push(take(sort.input), conditions)?, sort.expr)),
        LogicalPlan::Aggregate(mut aggregate) => {
            let keys: Names = aggregate
                .group_expr
                .iter()
                .filter_map(node::column_name)
                .map(String::from)
                .collect();
            let (below, above) = split(conditions, |condition| {
                !keys.is_empty() && node::reads_only(condition, &keys)
            });
            aggregate.input = Arc::new(push(take(aggregate.input), below)?);
            Ok(node::filter(LogicalPlan::Aggregate(aggregate), above))
        }
        LogicalPlan::Unnest(unnest) => {
            let is_element =
                |name: &&str| unnest.exec_columns.iter().any(|column| column.name == *name);
            let (below, above) =
                split(conditions, |condition| !node::reads(condition).iter().any(is_element));
            let input = push(take(unnest.input), below)?;
            Ok(node::filter(
                node::unnest(input, unnest.exec_columns, unnest.options.preserve_nulls())?,
                above,
            ))
        }
        other => {
            let plan =
                other.map_children(|input| Ok(Transformed::yes(push(input, Vec::new())?)))?.data;
            Ok(node::filter(plan, conditions))
        }
    })
}

/// The conditions that go down, and those that stay. One that may fail never overtakes one that stays.
pub fn split(conditions: Vec<Expr>, can_go: impl Fn(&Expr) -> bool) -> (Vec<Expr>, Vec<Expr>) {
    let (mut going, mut staying) = (Vec::new(), Vec::new());
    for condition in conditions {
        let goes = can_go(&condition) && (staying.is_empty() || !may_fail(&condition));
        if goes { going.push(condition) } else { staying.push(condition) }
    }
    (going, staying)
}

fn through_projection(mut projection: Projection, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let (mut below, mut above) = (Vec::new(), Vec::new());
    if !conditions.is_empty() {
        let names = projection.schema.fields().iter().map(|field| field.name().as_str());
        let exprs: HashMap<_, _> = names.zip(projection.expr.iter().map(node::unaliased)).collect();
        let can_go = |condition: &Expr| {
            let read =
                node::reads(condition).into_iter().filter_map(|name| exprs.get(name)).collect_vec();
            let growth: usize = read.iter().map(|expr| node::size(expr) - 1).sum();
            !read.iter().any(|expr| expr.is_volatile())
                && (growth == 0 || node::size(condition) + growth <= MAX_GROWN)
        };
        let going;
        (going, above) = split(conditions, can_go);
        for condition in going {
            let inlined = node::replace(condition, |node| {
                Ok(node::column_name(node)
                    .and_then(|name| exprs.get(name))
                    .map(|&expr| expr.clone()))
            })?;
            below.extend(node::conjuncts(simplify(inlined)?));
        }
    }
    projection.input = Arc::new(push(take(projection.input), below)?);
    Ok(node::filter(LogicalPlan::Projection(projection), above))
}

/// A condition on the partitions' keys drops whole partitions, so it changes no other.
fn through_window(window: Window, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let functions = node::window_functions(&window);
    let partitions_by = |name: &str, (_, function): &Named| match &function.expr {
        Expr::WindowFunction(function) => {
            function.params.partition_by.iter().any(|key| node::column_name(key) == Some(name))
        }
        _ => false,
    };
    let is_key = |name: &&str| functions.iter().all(|function| partitions_by(name, function));
    let (below, above) = split(conditions, |condition| node::reads(condition).iter().all(is_key));
    Ok(node::filter(node::window(push(take(window.input), below)?, functions)?, above))
}

fn into_scan(mut scan: TableScan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let support = scan.source.supports_filters_pushdown(&conditions.iter().collect_vec())?;
    let mut above: Vec<Expr> = Vec::new();
    for (condition, support) in conditions.into_iter().zip(support) {
        let is_offered =
            !node::contains(&condition, |node| matches!(node, Expr::ScalarSubquery(_)));
        match support {
            TableProviderFilterPushDown::Exact if is_offered => scan.filters.push(condition),
            TableProviderFilterPushDown::Inexact if is_offered => {
                scan.filters.push(condition.clone());
                above.push(condition);
            }
            _ => above.push(condition),
        }
    }
    Ok(node::filter(LogicalPlan::TableScan(scan), above))
}

/// A condition's conjuncts, with what all branches of an OR share taken out of it, since that may
/// be a join's key: `(k AND a) OR (k AND b)` is `k AND (a OR b)`.
pub fn factored(condition: Expr) -> Vec<Expr> {
    let factor = |conjunct: Expr| {
        let Some(mut shared) = shared_conjuncts(&conjunct) else { return vec![conjunct] };
        let branches = node::operands(conjunct, Operator::Or).into_iter().map(|branch| {
            node::chain(
                node::conjuncts(branch).into_iter().filter(|part| !shared.contains(part)).collect(),
                Operator::And,
            )
        });
        let rest = branches
            .collect::<Option<Vec<_>>>()
            .and_then(|branches| node::chain(branches, Operator::Or));
        shared.extend(rest);
        shared
    };
    node::conjuncts(condition).into_iter().flat_map(factor).collect()
}

fn shared_conjuncts(condition: &Expr) -> Option<Vec<Expr>> {
    let branches = split_binary(condition, Operator::Or);
    let (first, rest) = branches.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let is_shared = |part: &&Expr| {
        !may_fail(part) && rest.iter().all(|branch| split_conjunction(branch).contains(part))
    };
    let shared = split_conjunction(first).into_iter().filter(is_shared).cloned().collect_vec();
    (!shared.is_empty()).then_some(shared)
}
