//! Turns a subquery that reads the outer query's columns into a join.
//!
//! The conditions that read outer columns are lifted to the top of the subquery, where they become
//! the join's condition. An equality passes an aggregate, a window or a limit by becoming one of
//! its keys. Where that does not work, the subquery is first joined with the distinct values of
//! the outer columns, its *domain*, and all that is left to lift is "the domain's row is mine".

use arrow::datatypes::FieldRef;
use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, FetchType, Join, Limit, LogicalPlan, Operator, Projection,
    SkipType, Window, binary_expr, lit, when,
};
use foldhash::HashMap;
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::query::node::{self, Named, Names, take};
use crate::query::{Planner, deeper};
use crate::spark::Typed;

/// The columns that a plan reads from the queries around it.
pub fn outer_columns(plan: &LogicalPlan) -> Vec<FieldRef> {
    let mut found = Vec::new();
    node::walk_plan(plan, |node| {
        if let Expr::OuterReferenceColumn(field, _) = node {
            found.push(field.clone());
        }
    });
    found.into_iter().unique().collect()
}

/// Whether a plan has exactly one row, whatever it reads.
pub fn has_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_one_row(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
        _ => false,
    }
}

impl Planner<'_> {
    /// Joins each row of `outer` with the rows that the subquery has for it.
    pub(super) fn join_subquery(
        &mut self,
        outer: LogicalPlan,
        subquery: LogicalPlan,
        kind: JoinType,
        on: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let mut lifter = Lifter::new(self, &outer, &subquery);
        let Lifted { plan, conditions } = lifter.lift(subquery)?;
        let conditions = conditions.into_iter().map(|condition| lifter.inward(condition));
        let conditions = conditions.chain(on.into_iter().map(Ok)).try_collect()?;
        node::join(outer, plan, kind, conditions)
    }

    /// Adds the value of a subquery of one row and one column, as the column `name`.
    pub(super) fn join_scalar(
        &mut self,
        outer: LogicalPlan,
        subquery: LogicalPlan,
        name: &str,
    ) -> Result<LogicalPlan> {
        let value = node::columns(&subquery).map(|(_, value)| (name.to_string(), value));
        let columns = node::columns(&outer).chain(value).collect_vec();
        node::project(Lifter::new(self, &outer, &subquery).beside(subquery)?, columns)
    }
}

/// For one outer row, the subquery's rows are those of `plan` that meet the conditions.
struct Lifted {
    plan: LogicalPlan,
    conditions: Vec<Expr>,
}

/// The column of a domain that stands for each outer column.
type Bindings = HashMap<String, Expr>;

struct Lifter<'p, 'a> {
    planner: &'p mut Planner<'a>,
    outer: LogicalPlan,
    /// The columns of `outer` that the subquery reads. Those of queries further out are left alone.
    columns: Vec<FieldRef>,
}

impl<'p, 'a> Lifter<'p, 'a> {
    fn new(planner: &'p mut Planner<'a>, outer: &LogicalPlan, subquery: &LogicalPlan) -> Self {
        let (names, mut columns) = (node::names(outer), outer_columns(subquery));
        columns.retain(|column| names.contains(column.name()));
        Self { planner, outer: outer.clone(), columns }
    }

    fn is_mine(&self, node: &Expr) -> bool {
        matches!(node, Expr::OuterReferenceColumn(field, _) if self.columns.contains(field))
    }

    fn reaches_out(&self, expr: &Expr) -> bool {
        node::contains(expr, |node| self.is_mine(node))
    }

    /// An expression for a plan that has the outer columns themselves.
    fn inward(&self, expr: Expr) -> Result<Expr> {
        node::replace(expr, |node| match node {
            Expr::OuterReferenceColumn(_, column) if self.is_mine(node) => {
                Ok(Some(Expr::Column(column.clone())))
            }
            _ => Ok(None),
        })
    }

    /// The outer plan with the columns of a subquery that has exactly one row.
    fn beside(&mut self, subquery: LogicalPlan) -> Result<LogicalPlan> {
        match subquery {
            LogicalPlan::Projection(Projection { expr, input, schema, .. }) => {
                let plan = deeper(|| self.beside(take(input)))?;
                let exprs = expr.into_iter().map(|expr| self.inward(expr)).try_collect()?;
                node::project(
                    plan,
                    node::columns(&self.outer).chain(node::projected(exprs, &schema)),
                )
            }
            LogicalPlan::Aggregate(aggregate) => {
                self.totals_beside(self.outer.clone(), aggregate, Self::inward)
            }
            _ => Ok(self.outer.clone()),
        }
    }

    /// `left` with the results of an aggregate that has no keys. It has a row even where its input
    /// has none, and then `count` is 0 and not NULL.
    fn totals_beside(
        &mut self,
        left: LogicalPlan,
        aggregate: Aggregate,
        as_left: impl Fn(&Self, Expr) -> Result<Expr>,
    ) -> Result<LogicalPlan> {
        let Aggregate { input, aggr_expr, schema, .. } = aggregate;
        let (Lifted { plan, conditions }, keys, exprs) = self.keyed(take(input), aggr_expr)?;
        let (mut aggregates, mut results) = (Vec::new(), node::columns(&left).collect_vec());
        let rows = self.planner.hold("rows", node::count_rows(), &mut aggregates);
        for (name, total) in node::projected(exprs, &schema) {
            let nothing = node::no_rows(plan.schema().clone());
            let of_nothing = node::scalar(node::aggregate(
                nothing,
                Vec::new(),
                vec![(name.clone(), total.clone())],
            )?);
            let total = self.planner.hold("total", total, &mut aggregates);
            let value = when(rows.expr.clone().is_null(), of_nothing).otherwise(total.expr)?;
            results.push((name, Typed::new(value, total.ty)));
        }
        let conditions =
            conditions.into_iter().map(|condition| as_left(self, condition)).try_collect()?;
        node::project(
            node::join(left, node::aggregate(plan, keys, aggregates)?, JoinType::Left, conditions)?,
            results,
        )
    }

    fn lift(&mut self, plan: LogicalPlan) -> Result<Lifted> {
        if !outer_columns(&plan).iter().any(|column| self.columns.contains(column)) {
            return Ok(Lifted { plan, conditions: Vec::new() });
        }
        deeper(|| match plan {
            LogicalPlan::Filter(filter) => {
                let lifted = self.lift(take(filter.input))?;
                Ok(self.filtered(lifted, node::conjuncts(filter.predicate)))
            }
            LogicalPlan::Projection(Projection { expr, input, schema, .. }) => {
                let lifted = self.lift(take(input))?;
                let (Lifted { plan, conditions }, exprs) = self.bound_for(lifted, expr)?;
                let read: Names =
                    conditions.iter().flat_map(node::reads).map(String::from).collect();
                let kept = node::columns(&plan).filter(|(name, _)| read.contains(name));
                let columns = node::projected(exprs, &schema)
                    .chain(kept)
                    .unique_by(|(name, _)| name.clone())
                    .collect_vec();
                Ok(Lifted { plan: node::project(plan, columns)?, conditions })
            }
            LogicalPlan::Sort(sort) => self.lift(take(sort.input)),
            LogicalPlan::Unnest(unnest) => {
                let Lifted { plan, conditions } = self.lift(take(unnest.input))?;
                Ok(Lifted {
                    plan: node::unnest(plan, unnest.exec_columns, unnest.options.preserve_nulls())?,
                    conditions,
                })
            }
            LogicalPlan::Aggregate(aggregate) => self.lift_aggregate(aggregate),
            LogicalPlan::Window(window) => self.lift_window(window),
            LogicalPlan::Limit(limit) => self.lift_limit(limit),
            LogicalPlan::Join(join) => self.lift_join(join),
            LogicalPlan::Union(union) => {
                self.lift_union(union.inputs.into_iter().map(take).collect())
            }
            _ => Err(unsupported("a recursive CTE")),
        })
    }

    fn filtered(&self, lifted: Lifted, conjuncts: Vec<Expr>) -> Lifted {
        let (outward, local): (Vec<_>, _) =
            conjuncts.into_iter().partition(|conjunct| self.reaches_out(conjunct));
        Lifted {
            plan: node::filter(lifted.plan, local),
            conditions: [lifted.conditions, outward].concat(),
        }
    }

    fn lift_aggregate(&mut self, aggregate: Aggregate) -> Result<Lifted> {
        if aggregate.group_expr.is_empty() {
            let (domain, bindings) = self.domain()?;
            let plan = self.totals_beside(domain, aggregate, |_, condition| {
                substitute(condition, &bindings)
            })?;
            return Ok(Lifted { plan, conditions: self.is_my_row(&bindings) });
        }
        let Aggregate { input, group_expr, aggr_expr, schema, .. } = aggregate;
        let own_keys = group_expr.len();
        let (Lifted { plan, conditions }, more, exprs) =
            self.keyed(take(input), [group_expr, aggr_expr].concat())?;
        let mut keys = node::projected(exprs, &schema).collect_vec();
        let aggregates = keys.split_off(own_keys);
        Ok(Lifted { plan: node::aggregate(plan, [keys, more].concat(), aggregates)?, conditions })
    }

    fn lift_window(&mut self, window: Window) -> Result<Lifted> {
        let functions = node::window_functions(&window);
        let exprs = functions.iter().map(|(_, function)| function.expr.clone()).collect();
        let (Lifted { plan, conditions }, keys, exprs) = self.keyed(take(window.input), exprs)?;
        let functions = functions.into_iter().zip(exprs).map(|((name, function), mut expr)| {
            if let Expr::WindowFunction(function) = &mut expr {
                function.params.partition_by.extend(keys.iter().map(|(_, key)| key.expr.clone()));
            }
            (name, Typed::new(expr, function.ty))
        });
        Ok(Lifted { plan: node::window(plan, functions.collect())?, conditions })
    }

    fn lift_limit(&mut self, limit: Limit) -> Result<Lifted> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return Err(Diagnostic::internal("a limit is not a number"));
        };
        let (input, order) = match take(limit.input) {
            LogicalPlan::Sort(sort) => (take(sort.input), sort.expr),
            other => (other, Vec::new()),
        };
        let (Lifted { plan, conditions }, keys, exprs) =
            self.keyed(input, order.iter().map(|key| key.expr.clone()).collect())?;
        let order = order.iter().zip(exprs).map(|(key, expr)| key.with_expr(expr)).collect();
        let (mut numbered, keys) =
            (Vec::new(), keys.into_iter().map(|(_, key)| key.expr).collect());
        let number = self.planner.hold("row", node::row_number(keys, order), &mut numbered).expr;
        let last = fetch.map(|rows| number.clone().lt_eq(lit(skip as u64 + rows as u64)));
        let kept = last.into_iter().chain([number.gt(lit(skip as u64))]).collect();
        Ok(Lifted { plan: node::filter(node::window(plan, numbered)?, kept), conditions })
    }

    fn lift_join(&mut self, join: Join) -> Result<Lifted> {
        let on = join.filter.map(node::conjuncts).unwrap_or_default();
        let (left, right) = (self.lift(take(join.left))?, self.lift(take(join.right))?);
        let (kept, other) = match join.join_type {
            JoinType::Inner => {
                let plan = node::join(left.plan, right.plan, JoinType::Inner, Vec::new())?;
                return Ok(self.filtered(
                    Lifted { plan, conditions: [left.conditions, right.conditions].concat() },
                    on,
                ));
            }
            JoinType::Full => return Err(unsupported("a FULL JOIN")),
            JoinType::Right => (right, left),
            _ => (left, right),
        };
        let kind = if join.join_type == JoinType::Right { JoinType::Left } else { join.join_type };
        let (Lifted { plan, conditions }, on) =
            self.bound_for(kept, [other.conditions, on].concat())?;
        Ok(Lifted { plan: node::join(plan, other.plan, kind, on)?, conditions })
    }

    fn lift_union(&mut self, inputs: Vec<LogicalPlan>) -> Result<Lifted> {
        let shared = self
            .columns
            .iter()
            .map(|column| self.planner.fresh("outer", column.data_type()))
            .collect_vec();
        let mut branches = Vec::new();
        for input in inputs {
            let mut columns = node::columns(&input).collect_vec();
            let lifted = self.lift(input)?;
            let (plan, bindings) = self.bind(lifted)?;
            columns.extend(self.columns.iter().zip(&shared).map(|(outer, (name, column))| {
                (name.clone(), Typed::new(bindings[outer.name()].clone(), column.ty.clone()))
            }));
            branches.push(node::project(plan, columns)?);
        }
        let bindings = self
            .columns
            .iter()
            .zip(shared)
            .map(|(outer, (_, column))| (outer.name().clone(), column.expr));
        Ok(Lifted { plan: node::union(branches), conditions: self.is_my_row(&bindings.collect()) })
    }

    /// Lifts the input of a node that works on groups of rows. Each condition that is left compares
    /// one of the returned key columns with an outer value, or reads outer values alone.
    fn keyed(
        &mut self,
        input: LogicalPlan,
        exprs: Vec<Expr>,
    ) -> Result<(Lifted, Vec<Named>, Vec<Expr>)> {
        let lifted = self.lift(input)?;
        let (mut lifted, exprs) = self.bound_for(lifted, exprs)?;
        let can_pass = |condition: &Expr| {
            node::reads(condition).is_empty() || self.equality(condition).is_some()
        };
        if !lifted.conditions.iter().all(can_pass) {
            let (plan, bindings) = self.bind(lifted)?;
            lifted = Lifted { plan, conditions: self.is_my_row(&bindings) };
        }
        let (mut computed, mut keys, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        for condition in lifted.conditions {
            let Some((inner, op, outer)) = self.equality(&condition) else {
                conditions.push(condition);
                continue;
            };
            let (name, key) = self.planner.fresh("key", &self.planner.type_of(inner)?);
            conditions.push(binary_expr(key.expr.clone(), op, outer.clone()));
            computed.push((name.clone(), Typed::new(inner.clone(), key.ty.clone())));
            keys.push((name, key));
        }
        Ok((Lifted { plan: node::extend(lifted.plan, computed)?, conditions }, keys, exprs))
    }

    /// `inner = outer`, where neither side reads the other's columns.
    fn equality<'e>(&self, condition: &'e Expr) -> Option<(&'e Expr, Operator, &'e Expr)> {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
            right,
        }) = condition
        else {
            return None;
        };
        let sides = [(&**left, *op, &**right), (&**right, *op, &**left)];
        sides.into_iter().find(|(inner, _, outer)| {
            !self.reaches_out(inner)
                && !node::reads(inner).is_empty()
                && node::reads(outer).is_empty()
        })
    }

    /// Makes it possible to evaluate `exprs` on the lifted plan, by binding it if they reach out.
    fn bound_for(&mut self, lifted: Lifted, exprs: Vec<Expr>) -> Result<(Lifted, Vec<Expr>)> {
        if !exprs.iter().any(|expr| self.reaches_out(expr)) {
            return Ok((lifted, exprs));
        }
        let (plan, bindings) = self.bind(lifted)?;
        let exprs = exprs.into_iter().map(|expr| substitute(expr, &bindings)).try_collect()?;
        Ok((Lifted { plan, conditions: self.is_my_row(&bindings) }, exprs))
    }

    /// The subquery's rows for every row of the domain, with that row.
    fn bind(&mut self, lifted: Lifted) -> Result<(LogicalPlan, Bindings)> {
        let (domain, bindings) = self.domain()?;
        let on = lifted
            .conditions
            .into_iter()
            .map(|condition| substitute(condition, &bindings))
            .try_collect()?;
        Ok((node::join(domain, lifted.plan, JoinType::Inner, on)?, bindings))
    }

    fn domain(&mut self) -> Result<(LogicalPlan, Bindings)> {
        // The outer plan runs a second time for this.
        node::check_size(&self.outer)?;
        if node::is_volatile(&self.outer) {
            return Err(Diagnostic::unsupported(
                "this correlated subquery over rows with random values",
            )
            .help("store the outer rows in a table first, or write the subquery as a join"));
        }
        let (mut keys, mut bindings) = (Vec::new(), Bindings::default());
        for column in &self.columns {
            let key = self.planner.hold(
                "outer",
                node::column(column.name(), column.data_type()),
                &mut keys,
            );
            bindings.insert(column.name().clone(), key.expr);
        }
        let distinct =
            keys.iter().map(|(name, key)| (name.clone(), node::column(name, &key.ty))).collect();
        Ok((
            node::aggregate(node::project(self.outer.clone(), keys)?, distinct, Vec::new())?,
            bindings,
        ))
    }

    fn is_my_row(&self, bindings: &Bindings) -> Vec<Expr> {
        let same = |field: &FieldRef| {
            let outer = Expr::OuterReferenceColumn(field.clone(), Column::from_name(field.name()));
            node::same(bindings[field.name()].clone(), outer)
        };
        self.columns.iter().map(same).collect()
    }
}

fn substitute(expr: Expr, bindings: &Bindings) -> Result<Expr> {
    node::replace(expr, |node| match node {
        Expr::OuterReferenceColumn(_, column) => Ok(bindings.get(&column.name).cloned()),
        _ => Ok(None),
    })
}

fn unsupported(what: &str) -> Diagnostic {
    Diagnostic::unsupported(format_args!("{what} that reads the outer query's columns"))
        .help("move the condition on those columns to the subquery's WHERE")
}
