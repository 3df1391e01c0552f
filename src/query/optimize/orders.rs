//! Keeps the order of a sorted subquery for an aggregate such as `collect_list` or `first`.
//!
//! SQL promises no such order, but Spark gives it and scripts rely on it. DataFusion drops a sort
//! that no operator asks for, so the sort becomes a window function, which asks.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;

use crate::query::node::{self, take};

/// The plan, and whether it has such an order, which holds only if it runs on one thread.
pub fn keep_orders(plan: LogicalPlan) -> Result<(LogicalPlan, bool)> {
    let kept = plan.transform_up_with_subqueries(|plan| match &plan {
        LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.iter().any(sees_order) => {
            plan.map_children(keep)
        }
        _ => Ok(Transformed::no(plan)),
    })?;
    Ok((kept.data, kept.transformed))
}

fn sees_order(aggregate: &Expr) -> bool {
    let is_blind = |name| matches!(name, "count" | "spark_sum" | "spark_avg" | "min" | "max");
    !matches!(node::unaliased(aggregate), Expr::AggregateFunction(call) if is_blind(call.func.name()))
}

fn keep(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Sort(sort) => {
            let columns = node::columns(&sort.input).collect_vec();
            let number = ("number".to_string(), node::row_number(Vec::new(), sort.expr));
            Ok(Transformed::yes(node::project(
                node::window(take(sort.input), vec![number])?,
                columns,
            )?))
        }
        LogicalPlan::Limit(_) => Ok(Transformed::yes(plan)),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Unnest(_) => {
            plan.map_children(keep)
        }
        other => Ok(Transformed::no(other)),
    }
}
