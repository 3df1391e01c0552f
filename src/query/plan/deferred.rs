//! The parts of an expression that need a plan node of their own.
//!
//! A window function, a correlated subquery or a generator stands in its expression as a column
//! that does not exist yet. [`Planner::provide`] adds the nodes for such columns to the plan that
//! the expression is finally evaluated over.

use arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, SortExpr};
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::query::expr::is_grouping;
use crate::query::node::{self, Named, Names};
use crate::query::scope::Scope;
use crate::query::{Planner, deeper, invalid};
use crate::spark::{Generator, Typed};
use crate::types::array_of;

#[derive(Clone)]
pub struct Deferred {
    pub kind: Kind,
    /// What it is computed from. For a subquery, the columns that it reads from outside.
    pub inputs: Vec<Expr>,
    pub has_aggregate: bool,
}

#[derive(Clone)]
pub enum Kind {
    /// Computed once, because it is volatile or large, or because a subquery reads it.
    Value,
    Window,
    /// The plan has one column, and at most one row for each outer row.
    Scalar(LogicalPlan),
    Exists(LogicalPlan),
    /// One of these columns, which are the elements of the inputs.
    Generated {
        columns: Vec<String>,
        outer: bool,
    },
}

impl Planner<'_> {
    pub(super) fn defer(
        &mut self,
        name: &str,
        ty: &DataType,
        kind: Kind,
        inputs: Vec<Expr>,
    ) -> Typed {
        let (name, column) = self.fresh(name, ty);
        self.register(name, kind, inputs);
        column
    }

    fn register(&mut self, name: String, kind: Kind, inputs: Vec<Expr>) {
        let has_aggregate = inputs.iter().any(|input| self.has_aggregate(input));
        self.deferred.insert(name, Deferred { kind, inputs, has_aggregate });
    }

    pub(in crate::query) fn defer_value(&mut self, name: &str, value: Typed) -> Typed {
        self.defer(name, &value.ty, Kind::Value, vec![value.expr])
    }

    /// A value that may be written several times and still be one value.
    pub(in crate::query) fn share(&mut self, name: &str, value: Typed, scope: &Scope) -> Typed {
        if value.expr.is_volatile() && !scope.clause.in_lambda {
            self.defer_value(name, value)
        } else {
            value
        }
    }

    pub(in crate::query) fn defer_windows(&mut self, name: &str, value: Typed) -> Result<Typed> {
        let expr = node::replace(value.expr, |node| {
            if !matches!(node, Expr::WindowFunction(_)) {
                return Ok(None);
            }
            let ty = self.type_of(node)?;
            Ok(Some(self.defer(name, &ty, Kind::Window, vec![node.clone()]).expr))
        })?;
        Ok(Typed::new(expr, value.ty))
    }

    pub(super) fn defer_generator(&mut self, generator: Generator) -> Result<Vec<Named>> {
        let (mut names, mut arrays, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (name, array) in generator.columns {
            let DataType::List(element) = &array.ty else {
                return Err(Diagnostic::internal("a generator's column is not an array"));
            };
            let (unique, column) = self.fresh(&name, element.data_type());
            names.push(unique);
            arrays.push(array.expr);
            columns.push((name, column));
        }
        for name in &names {
            let kind = Kind::Generated { columns: names.clone(), outer: generator.outer };
            self.register(name.clone(), kind, arrays.clone());
        }
        Ok(columns)
    }

    /// The type of a part of a [`Typed`], by DataFusion's account.
    pub(super) fn type_of(&self, expr: &Expr) -> Result<DataType> {
        let columns = node::reads(expr).into_iter().unique();
        let fields =
            columns.filter_map(|name| Some(Field::new(name, self.types.get(name)?.clone(), true)));
        Ok(expr
            .get_type(&DFSchema::from_unqualified_fields(fields.collect(), Default::default())?)?)
    }

    pub(in crate::query) fn has_aggregate(&self, expr: &Expr) -> bool {
        node::contains(expr, |node| match node {
            Expr::Column(column) => {
                self.deferred.get(&column.name).is_some_and(|deferred| deferred.has_aggregate)
            }
            other => matches!(other, Expr::AggregateFunction(_)) || is_grouping(other),
        })
    }

    /// An expression that is evaluated with no plan beneath it.
    pub(in crate::query) fn stand_alone(&self, expr: Expr, place: &str) -> Result<Expr> {
        node::replace(expr, |node| {
            match (node, node::column_name(node).and_then(|name| self.deferred.get(name))) {
                (_, Some(Deferred { kind: Kind::Value, inputs, has_aggregate: _ })) => {
                    self.stand_alone(inputs[0].clone(), place).map(Some)
                }
                (Expr::ScalarSubquery(_), _) | (_, Some(_)) => {
                    Err(invalid(format!("a subquery cannot stand in {place}"))
                        .help("give the value itself, or put it in a variable with SET VAR"))
                }
                _ => Ok(None),
            }
        })
    }

    /// The plan's own columns that an expression needs, also through what is deferred.
    pub(super) fn needs(&self, expr: &Expr, at_hand: &Names, found: &mut Names) {
        for name in node::reads(expr) {
            match self.deferred.get(name).filter(|_| !at_hand.contains(name)) {
                Some(deferred) => deferred
                    .inputs
                    .iter()
                    .for_each(|input| deeper(|| self.needs(input, at_hand, found))),
                None => drop(found.insert(name.to_string())),
            }
        }
    }

    /// Adds to a plan the deferred columns that these expressions read.
    pub(in crate::query) fn provide<'e>(
        &mut self,
        plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<LogicalPlan> {
        let names = exprs.into_iter().flat_map(node::reads).unique();
        let mut missing =
            names.filter_map(|name| Some((name, self.deferred.get(name)?.clone()))).collect_vec();
        if missing.is_empty() {
            return Ok(plan);
        }
        let at_hand = node::names(&plan);
        missing.retain(|(name, _)| !at_hand.contains(*name));
        let mut plan = deeper(|| {
            self.provide(
                plan,
                missing.iter().flat_map(|(_, deferred)| &deferred.inputs).collect_vec(),
            )
        })?;
        let mut at_hand = node::names(&plan);
        let (mut values, mut windows) = (Vec::new(), Vec::new());
        for (name, Deferred { kind, mut inputs, has_aggregate: _ }) in missing {
            if !at_hand.insert(name.to_string()) {
                continue;
            }
            let mut named =
                || (name.to_string(), Typed::new(inputs.remove(0), self.types[name].clone()));
            match kind {
                Kind::Value => values.push(named()),
                Kind::Window => windows.push(named()),
                Kind::Scalar(subquery) => plan = self.join_scalar(plan, subquery, name)?,
                Kind::Exists(subquery) => plan = self.mark(plan, subquery, name)?,
                Kind::Generated { columns, outer } => {
                    at_hand.extend(columns.iter().cloned());
                    plan = self.generate(plan, &columns, inputs, outer)?;
                }
            }
        }
        with_windows(node::extend(plan, values)?, windows)
    }

    fn mark(
        &mut self,
        plan: LogicalPlan,
        subquery: LogicalPlan,
        name: &str,
    ) -> Result<LogicalPlan> {
        let mark = (name.to_string(), node::boolean(Expr::Column(Column::from_name(node::MARK))));
        let columns = node::columns(&plan).chain([mark]).collect_vec();
        node::project(self.join_subquery(plan, subquery, JoinType::LeftMark, Vec::new())?, columns)
    }

    fn generate(
        &self,
        plan: LogicalPlan,
        columns: &[String],
        arrays: Vec<Expr>,
        outer: bool,
    ) -> Result<LogicalPlan> {
        let arrays = columns.iter().zip(arrays);
        let arrays = arrays.map(|(name, array)| {
            (name.clone(), Typed::new(array, array_of(self.types[name].clone())))
        });
        node::unnest(
            node::extend(plan, arrays.collect())?,
            columns.iter().map(Column::from_name).collect(),
            outer,
        )
    }
}

/// One node for each distinct pair of partitions and order.
fn with_windows(plan: LogicalPlan, windows: Vec<Named>) -> Result<LogicalPlan> {
    fn spec(function: &Named) -> Option<(Vec<Expr>, Vec<SortExpr>)> {
        let Expr::WindowFunction(function) = &function.1.expr else { return None };
        Some((function.params.partition_by.clone(), function.params.order_by.clone()))
    }
    let specs = windows.iter().map(spec).unique().collect_vec();
    let mut groups = windows.into_iter().into_group_map_by(spec);
    specs
        .iter()
        .try_fold(plan, |plan, spec| node::window(plan, groups.remove(spec).unwrap_or_default()))
}
