//! Grouping, for GROUP BY, DISTINCT and PIVOT.
//!
//! The expressions that follow a grouping are first planned over the ungrouped rows, with their
//! aggregates in place. Grouping then swaps each key and each aggregate in them for a column of
//! its result. Any other column that is left is an error.

use std::sync::Arc;

use arrow::array::{AsArray, Int32Array, Int64Array};
use arrow::datatypes::{DataType, Int32Type};
use datafusion::common::Column;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::logical_expr::{Expr, LogicalPlan, lit, when};
use foldhash::HashMap;
use itertools::Itertools;

use sqlparser::tokenizer::Span;

use super::deferred::Deferred;
use super::group_by::GroupBy;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::expr::is_grouping;
use crate::query::node::{self, Named, Names};

use crate::query::{Attribute, Planner, deeper, invalid};
use crate::spark::{self, Typed};

impl Planner<'_> {
    /// Groups the rows, and rewrites `exprs` to read the groups.
    pub(super) fn group<'e>(
        &mut self,
        plan: LogicalPlan,
        mut grouping: Grouping,
        exprs: impl Iterator<Item = (&'e mut Expr, Span)>,
    ) -> Result<LogicalPlan> {
        grouping.prepare(self, &plan)?;
        for (expr, span) in exprs {
            *expr =
                grouping.rewrite(self, std::mem::take(expr)).map_err(|error| error.near(span))?;
        }
        grouping.build(self, plan)
    }

    /// The distinct rows of these columns, which keep their names.
    pub(super) fn distinct(
        &mut self,
        plan: LogicalPlan,
        columns: Vec<Typed>,
    ) -> Result<LogicalPlan> {
        self.group(plan, Grouping::distinct(columns, &[]), std::iter::empty())
    }
}

#[derive(Default)]
pub struct Grouping<'c> {
    by: GroupBy,
    /// The input's columns as the user knows them.
    columns: &'c [Attribute],
    is_distinct: bool,
    input: Names,
    /// The result's column for each key.
    key_columns: Vec<Named>,
    /// The result's column that has the position of a row's set.
    set_column: Option<Named>,
    aggregates: Vec<Named>,
    /// The result's column for each key and aggregate.
    results: HashMap<Expr, Expr>,
    /// The deferred columns that will be computed from the result.
    regrouped: HashMap<String, Deferred>,
}

impl<'c> Grouping<'c> {
    pub fn new(by: GroupBy, columns: &'c [Attribute]) -> Self {
        Self { by, columns, ..Self::default() }
    }

    pub fn distinct(keys: Vec<Typed>, columns: &'c [Attribute]) -> Self {
        Self { is_distinct: true, ..Self::new(GroupBy::of(keys), columns) }
    }

    fn prepare(&mut self, planner: &mut Planner, plan: &LogicalPlan) -> Result<()> {
        self.input = node::names(plan);
        for key in &self.by.keys {
            spark::require_order(&key.ty)?;
            // A column keeps its name, so that a subquery can go on reading it.
            let column = match node::column_name(&key.expr) {
                Some(name) => (name.to_string(), key.clone()),
                None => planner.fresh("key", &key.ty),
            };
            // A constant is its own value in every group, and must stay one where a function needs it.
            if self.by.sets.is_some() || !matches!(key.expr, Expr::Literal(..)) {
                self.results.insert(key.expr.clone(), column.1.expr.clone());
            }
            self.key_columns.push(column);
        }
        self.set_column = self.by.sets.is_some().then(|| planner.fresh("set", &DataType::Int32));
        Ok(())
    }

    fn rewrite(&mut self, planner: &mut Planner, expr: Expr) -> Result<Expr> {
        node::replace(expr, |node| match node {
            _ if let Some(column) = self.results.get(node) => Ok(Some(column.clone())),
            Expr::ScalarFunction(call) if is_grouping(node) => {
                self.grouping_bits(&call.args, planner.type_of(node)?).map(Some)
            }
            Expr::AggregateFunction(call) => {
                if call
                    .params
                    .args
                    .iter()
                    .any(|arg| planner.has_aggregate(arg) || planner.is_late(arg))
                {
                    return Err(invalid(
                        "an aggregate cannot take another aggregate or a window function",
                    )
                    .help("compute the inner one in a subquery"));
                }
                let value = Typed::new(node.clone(), planner.type_of(node)?);
                let column = planner.hold(call.func.name(), value, &mut self.aggregates).expr;
                self.results.insert(node.clone(), column.clone());
                Ok(Some(column))
            }
            Expr::Column(column) => deeper(|| self.regroup(planner, &column.name)).map(|()| None),
            _ => Ok(None),
        })
    }

    /// Has a deferred column computed after the grouping. Any other column is an error here.
    fn regroup(&mut self, planner: &mut Planner, name: &str) -> Result<()> {
        if self.regrouped.contains_key(name) {
            return Ok(());
        }
        let Some(deferred) =
            planner.deferred.get(name).filter(|_| !self.input.contains(name)).cloned()
        else {
            return Err(self.ungrouped(name));
        };
        let inputs: Vec<Expr> =
            deferred.inputs.into_iter().map(|input| self.rewrite(planner, input)).try_collect()?;
        self.regrouped.insert(
            name.to_string(),
            Deferred { kind: deferred.kind, inputs, has_aggregate: false },
        );
        Ok(())
    }

    fn ungrouped(&self, column: &str) -> Diagnostic {
        let written =
            self.columns.iter().find(|known| node::column_name(&known.value.expr) == Some(column));
        let name = written.map_or(node::written_name(column), |known| &known.name);
        match self.is_distinct {
            true => invalid(format!(
                "with DISTINCT, ORDER BY cannot use `{name}`, which is not selected"
            ))
            .help("select it too, or use GROUP BY and order by an aggregate of it"),
            false => invalid(format!("`{name}` is neither in GROUP BY nor inside an aggregate"))
                .help(format!("add it to GROUP BY, or write any_value({name})")),
        }
    }

    /// A number with one bit for each argument, which is set where the row's set lacks that key.
    fn grouping_bits(&self, args: &[Expr], ty: DataType) -> Result<Expr> {
        let (Some(sets), Some((_, set))) = (&self.by.sets, &self.set_column) else {
            return Err(invalid("`grouping` and `grouping_id` need ROLLUP, CUBE or GROUPING SETS"));
        };
        let position = |arg: &Expr| self.by.keys.iter().position(|key| key.expr == *arg);
        let keys: Option<Vec<usize>> = if args.is_empty() {
            Some((0..self.by.keys.len()).collect())
        } else {
            args.iter().map(position).collect()
        };
        let keys = keys
            .ok_or_else(|| invalid("`grouping` and `grouping_id` take only what is in GROUP BY"))?;
        let bits = sets
            .iter()
            .map(|set| {
                keys.iter().fold(0_i64, |bits, key| bits << 1 | i64::from(!set.contains(key)))
            })
            .collect_vec();
        let (name, result) = (format!("grouping_of_{}", keys.iter().join("_")), ty.clone());
        let lookup = spark::kernel(&name, vec![set.clone()], ty, move |arrays| {
            let bits: Int64Array =
                arrays[0].as_primitive::<Int32Type>().unary(|set| bits[set as usize]);
            Ok(arrow::compute::cast(&bits, &result)?)
        });
        Ok(lookup.expr)
    }

    fn build(self, planner: &mut Planner, plan: LogicalPlan) -> Result<LogicalPlan> {
        let needed = self.by.keys.iter().chain(self.aggregates.iter().map(|(_, value)| value));
        let mut plan = planner.provide(plan, needed.map(|value| &value.expr))?;
        let (mut computed, mut keys) = (Vec::new(), Vec::new());
        if let (Some(sets), Some(set)) = (&self.by.sets, &self.set_column) {
            plan = once_for_each_set(plan, &set.0, sets.len())?;
            keys.push(set.1.clone());
        }
        for (position, key) in self.by.keys.iter().enumerate() {
            let key = self.in_its_sets(position, spark::comparable(key.clone()))?;
            keys.push(if node::column_name(&key.expr).is_some() {
                key
            } else {
                planner.hold("key", key, &mut computed)
            });
        }
        let named = keys
            .iter()
            .filter_map(|key| Some((node::column_name(&key.expr)?.to_string(), key.clone())))
            .collect();
        let results = self
            .aggregates
            .iter()
            .map(|(name, value)| (name.clone(), node::column(name, &value.ty)))
            .collect_vec();
        let plan = node::aggregate(node::extend(plan, computed)?, named, self.aggregates)?;
        let names = self.set_column.into_iter().chain(self.key_columns).map(|(name, _)| name);
        planner.deferred.extend(self.regrouped);
        node::project(plan, names.zip(keys).chain(results))
    }

    /// A key's value in the sets that have it, and NULL in the others.
    fn in_its_sets(&self, position: usize, key: Typed) -> Result<Typed> {
        let (Some(sets), Some((_, set))) = (&self.by.sets, &self.set_column) else {
            return Ok(key);
        };
        let having = sets
            .iter()
            .positions(|set| set.contains(&position))
            .map(|at| lit(at as i32))
            .collect_vec();
        Ok(match having.len() {
            0 => Typed::null(&key.ty),
            count if count == sets.len() => key,
            _ => Typed::new(when(set.expr.clone().in_list(having, false), key.expr).end()?, key.ty),
        })
    }
}

fn once_for_each_set(plan: LogicalPlan, name: &str, sets: usize) -> Result<LogicalPlan> {
    let positions = Arc::new(Int32Array::from_iter_values(0..sets as i32));
    let positions = SingleRowListArrayBuilder::new(positions).build_list_scalar();
    node::unnest(
        node::extend(plan, vec![(name.to_string(), Typed::literal(positions))])?,
        vec![Column::from_name(name)],
        false,
    )
}
