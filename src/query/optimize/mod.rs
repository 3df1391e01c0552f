//! Rewrites of a logical plan that keep its meaning.
//!
//! These are writ's own, because DataFusion's do not keep Spark's: its filter pushdown reorders a
//! conjunction, so that `x <> 0 AND 1 / x > 2` may divide by zero, and it takes `x > 1 AND x > NULL`
//! for `x > 1`. They rely on the names of columns being unique.

mod filters;
mod joins;
mod orders;
mod prune;
mod simplify;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::{OptimizerContext, OptimizerRule};

pub use self::orders::keep_orders;
pub use self::prune::prune;
pub use self::simplify::{evaluate, simplify};
use super::{deeper, node};
use crate::diagnostic::Result;
use crate::spark;

/// With `is_large`, also the rewrites that cost more time than a few rows can repay.
pub fn optimize(plan: LogicalPlan, is_large: bool) -> Result<LogicalPlan> {
    let mut plan = prune(with_filters_pushed(plan)?, true)?;
    if is_large {
        plan = CommonSubexprEliminate::new().rewrite(plan, &OptimizerContext::new())?.data;
    }
    spark::short_circuit(plan)
}

fn with_filters_pushed(plan: LogicalPlan) -> Result<LogicalPlan> {
    let simplified = plan
        .transform_up(|plan| plan.map_expressions(|expr| Ok(Transformed::yes(simplify(expr)?))))?;
    filters::push(in_subqueries(simplified.data, &with_filters_pushed)?, Vec::new())
}

/// Rewrites each plan that is a scalar subquery of this one.
fn in_subqueries(
    plan: LogicalPlan,
    rewrite: &dyn Fn(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    let in_expr = |expr: Expr| {
        expr.transform_up(|expr| match expr {
            Expr::ScalarSubquery(mut scalar) => {
                scalar.subquery = Arc::new(deeper(|| rewrite(node::take(scalar.subquery)))?);
                Ok(Transformed::yes(Expr::ScalarSubquery(scalar)))
            }
            other => Ok(Transformed::no(other)),
        })
    };
    Ok(plan.transform_up(|plan| plan.map_expressions(in_expr))?.data)
}
