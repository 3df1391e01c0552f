//! A hash join holds one side in memory and cannot spill. Where that side looks too large, the
//! join becomes a sort-merge join, which can.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

/// What the hash table takes for each row.
const TABLE_BYTES: u64 = 24;
/// What is assumed of a string or a nested value.
const VARIABLE_BYTES: u64 = 48;
/// The part of the memory limit that one join may plan to hold. It holds its rows twice for a time.
const SHARE: u64 = 3;

#[derive(Debug)]
pub struct JoinBySize {
    pub memory_limit: u64,
}

impl PhysicalOptimizerRule for JoinBySize {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let chosen = plan.transform_up(|plan| match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if bytes(join.left().as_ref()) > self.memory_limit / SHARE => {
                sort_merge(join).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(plan)),
        });
        Ok(chosen?.data)
    }

    fn name(&self) -> &str {
        "join_by_size"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn bytes(plan: &dyn ExecutionPlan) -> u64 {
    let width = |field: &arrow::datatypes::FieldRef| {
        field.data_type().primitive_width().map_or(VARIABLE_BYTES, |bytes| bytes as u64)
    };
    rows(plan).saturating_mul(TABLE_BYTES + plan.schema().fields().iter().map(width).sum::<u64>())
}

/// The rows of the largest scan beneath, since nothing tells how many a filter drops.
fn rows(plan: &dyn ExecutionPlan) -> u64 {
    let inputs =
        plan.children().into_iter().map(|input| crate::query::deeper(|| rows(input.as_ref())));
    let own = || {
        StatisticsContext::new()
            .compute(plan, &StatisticsArgs::new())
            .ok()?
            .num_rows
            .get_value()
            .map(|&rows| rows as u64)
    };
    let rows = match plan.name() {
        "UnionExec" => inputs.reduce(u64::saturating_add),
        _ => inputs.max(),
    };
    rows.or_else(own).unwrap_or(0).min(plan.fetch().map_or(u64::MAX, |rows| rows as u64))
}

fn sort_merge(join: &HashJoinExec) -> Result<Arc<dyn ExecutionPlan>> {
    let merge = Arc::new(SortMergeJoinExec::try_new(
        join.left().clone(),
        join.right().clone(),
        join.on().to_vec(),
        join.filter().cloned(),
        *join.join_type(),
        vec![SortOptions::default(); join.on().len()],
        join.null_equality(),
    )?);
    let Some(projection) = &join.projection else { return Ok(merge) };
    let schema = merge.schema();
    let columns = projection.iter().map(|&at| {
        let name = schema.field(at).name();
        (Arc::new(Column::new(name, at)) as Arc<dyn PhysicalExpr>, name.clone())
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, merge)?))
}
