//! How each join is run.
//!
//! A join holds its left side in memory, so the side that looks smaller goes there. A hash join
//! cannot spill: where that side may be too large, it becomes a sort-merge join, which can.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::FieldRef;
use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

use crate::query::deeper;

/// What the hash table takes for each row.
const TABLE_BYTES: f64 = 24.0;
/// What is assumed of a string or a nested value.
const VARIABLE_BYTES: usize = 48;
/// The part of the memory limit that one join may plan to hold. It holds its rows twice for a time.
const SHARE: u64 = 3;
/// Up to this many rows, all threads share one hash table. Past it, each builds a part.
const SHARED_TABLE_ROWS: f64 = 1_000_000.0;
/// The share of its rows that a filter is taken to keep, and each of a grouping's two steps.
const FILTER_KEEPS: f64 = 0.2;
const GROUPING_KEEPS: f64 = 0.5;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub struct JoinBySize {
    pub memory_limit: u64,
}

impl PhysicalOptimizerRule for JoinBySize {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let sided =
            plan.transform_up(|plan| Ok(Transformed::yes(with_sides_chosen(plan, config)?)))?;
        let chosen = sided.data.transform_up(|plan| match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if most_bytes(join.left()) > self.memory_limit / SHARE => {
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

fn with_sides_chosen(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let [left, right] = plan.children()[..] else { return Ok(plan) };
    let (left, right) = (Size::of(left).likely, Size::of(right).likely);
    let may_choose = config.optimizer.join_reordering;
    let swap = may_choose && left > right;
    if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        let is_shared = !may_choose
            || config.execution.target_partitions == 1
            || left.min(right) <= SHARED_TABLE_ROWS;
        let mode = if is_shared { PartitionMode::CollectLeft } else { PartitionMode::Partitioned };
        return if swap {
            join.swap_inputs(mode)
        } else {
            join.builder().with_partition_mode(mode).build_exec()
        };
    }
    match (plan.downcast_ref::<NestedLoopJoinExec>(), plan.downcast_ref::<CrossJoinExec>()) {
        (Some(join), _) if swap => join.swap_inputs(),
        (_, Some(join)) if swap => join.swap_inputs(),
        _ => Ok(plan),
    }
}

/// A guess at a plan's rows. A join is taken to be of many rows to one, as a foreign key's is, so it
/// keeps the larger table's rows in the share that is left of the smaller's.
#[derive(Clone, Copy)]
struct Size {
    likely: f64,
    /// If no filter dropped a row.
    most: f64,
}

impl Size {
    fn of(plan: &Plan) -> Self {
        let inputs: Vec<_> =
            plan.children().into_iter().map(|input| deeper(|| Self::of(input))).collect();
        let size = match (&inputs[..], join_type(plan)) {
            ([], _) => {
                let statistics =
                    StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new());
                Self::exactly(
                    statistics
                        .ok()
                        .and_then(|known| known.num_rows.get_value().copied())
                        .unwrap_or(0) as f64,
                )
            }
            ([left, right], Some(kind)) => left.joined(*right, kind),
            ([left, right], _) if plan.is::<CrossJoinExec>() => {
                Self { likely: left.likely * right.likely, most: left.most * right.most }
            }
            ([input], _) if plan.is::<FilterExec>() => input.keeping(FILTER_KEEPS),
            ([input], _) if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() => {
                if aggregate.group_expr().is_empty() {
                    Self::exactly(1.0)
                } else {
                    input.keeping(GROUPING_KEEPS)
                }
            }
            (inputs, _) => Self {
                likely: inputs.iter().map(|size| size.likely).sum(),
                most: inputs.iter().map(|size| size.most).sum(),
            },
        };
        let limit = plan.fetch().map_or(f64::MAX, |rows| rows as f64);
        Self { likely: size.likely.min(limit), most: size.most.min(limit) }
    }

    fn exactly(rows: f64) -> Self {
        Self { likely: rows, most: rows }
    }

    fn keeping(self, share: f64) -> Self {
        Self { likely: self.likely * share, ..self }
    }

    fn joined(self, right: Self, kind: JoinType) -> Self {
        let (larger, smaller) = if self.most > right.most { (self, right) } else { (right, self) };
        let matched = larger.keeping(smaller.likely / smaller.most.max(1.0));
        let at_least = |rows: f64| Self { likely: matched.likely.max(rows), ..matched };
        match kind {
            JoinType::Inner => matched,
            JoinType::Left => at_least(self.likely),
            JoinType::Right => at_least(right.likely),
            JoinType::Full => at_least(self.likely.max(right.likely)),
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => self,
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => right,
        }
    }
}

fn join_type(plan: &Plan) -> Option<JoinType> {
    let hashed = plan.downcast_ref::<HashJoinExec>().map(|join| *join.join_type());
    hashed
        .or_else(|| Some(plan.downcast_ref::<SortMergeJoinExec>()?.join_type()))
        .or_else(|| Some(*plan.downcast_ref::<NestedLoopJoinExec>()?.join_type()))
}

fn most_bytes(plan: &Plan) -> u64 {
    let width = |field: &FieldRef| field.data_type().primitive_width().unwrap_or(VARIABLE_BYTES);
    let row = TABLE_BYTES + plan.schema().fields().iter().map(width).sum::<usize>() as f64;
    (Size::of(plan).most * row) as u64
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
