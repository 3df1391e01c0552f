//! Runs the scalar subqueries of filters first, so that scans can skip files by their values.
//!
//! `WHERE day > (SELECT max(day) FROM ..)` is how most incremental loads begin.

use std::sync::Arc;

use arrow::compute::concat_batches;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery, lit};
use datafusion::physical_plan::collect;
use foldhash::HashMap;
use futures::future::BoxFuture;

use super::{Engine, is_large};
use crate::diagnostic::Result;
use crate::query::node;

impl Engine {
    pub(super) async fn with_subqueries_run(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let (subqueries, mut values) = (in_filters(&plan)?, HashMap::default());
        if subqueries.is_empty() || !is_large(&plan) {
            return Ok(plan);
        }
        for subquery in &subqueries {
            // One that fails is left to do so when the plan runs.
            if let Ok(Some(value)) = self.value_of(subquery).await {
                values.insert(address(subquery), value);
            }
        }
        let known = |expr: Expr| match &expr {
            Expr::ScalarSubquery(subquery) if let Some(value) = values.get(&address(subquery)) => {
                Ok(Transformed::yes(lit(value.clone())))
            }
            _ => Ok(Transformed::no(expr)),
        };
        let plan = plan.transform_up(|plan| match plan {
            LogicalPlan::Filter(_) => plan.map_expressions(|expr| expr.transform_up(known)),
            other => Ok(Transformed::no(other)),
        });
        Ok(plan?.data)
    }

    /// `None` if there is more than one row.
    fn value_of(&self, scalar: &Subquery) -> BoxFuture<'_, Result<Option<ScalarValue>>> {
        let plan = node::limit(LogicalPlan::clone(&scalar.subquery), 0, Some(2));
        Box::pin(async move {
            let (plan, state) = self.physical(self.with_subqueries_run(plan).await?).await?;
            let rows = concat_batches(&plan.schema(), &collect(plan, state.task_ctx()).await?)?;
            Ok(match rows.num_rows() {
                0 => Some(ScalarValue::try_new_null(rows.column(0).data_type())?),
                1 => Some(ScalarValue::try_from_array(rows.column(0), 0)?),
                _ => None,
            })
        })
    }
}

fn address(scalar: &Subquery) -> usize {
    Arc::as_ptr(&scalar.subquery).addr()
}

fn in_filters(plan: &LogicalPlan) -> Result<Vec<Subquery>> {
    let mut found = Vec::new();
    plan.apply(|plan| match plan {
        // Its subqueries may read the rows of the last round.
        LogicalPlan::RecursiveQuery(_) => Ok(TreeNodeRecursion::Jump),
        LogicalPlan::Filter(filter) => filter.predicate.apply(|expr| {
            if let Expr::ScalarSubquery(subquery) = expr {
                found.push(subquery.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        }),
        _ => Ok(TreeNodeRecursion::Continue),
    })?;
    Ok(found)
}
