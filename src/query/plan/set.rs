//! UNION, INTERSECT and EXCEPT, and the UNION ALL of a recursive CTE.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, RecursiveQuery, lit, when};
use itertools::Itertools;
use sqlparser::ast::{Query, SetExpr, SetOperator, SetQuantifier};

use super::context::{Body, Cte};
use super::query::{Ending, renamed};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::query::node::{self, take};
use crate::query::scope::Scope;
use crate::query::{Attribute, Planner, Relation, invalid};
use crate::spark::{self, Typed};
use crate::types::type_name;

/// How many rounds a recursive CTE may take, as in Spark.
const MAX_ROUNDS: i32 = 100;

impl Planner<'_> {
    pub(super) fn set_operation(
        &mut self,
        left: Relation,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: Relation,
    ) -> Result<Relation> {
        let types = common_types(&left, op, &right)?;
        let keeps_repeats = quantifier == SetQuantifier::All;
        let kind = match op {
            SetOperator::Union => {
                let Relation { plan, columns } = self.union(vec![left, right], &types)?;
                let values = columns.iter().map(|column| column.value.clone()).collect();
                return Ok(Relation {
                    plan: if keeps_repeats { plan } else { self.distinct(plan, values)? },
                    columns,
                });
            }
            SetOperator::Intersect => JoinType::LeftSemi,
            SetOperator::Except | SetOperator::Minus => JoinType::LeftAnti,
        };
        let (left, right) = (self.widened(left, &types)?, self.widened(right, &types)?);
        let (left_plan, left_keys) = self.match_keys(&left, keeps_repeats)?;
        let (right_plan, right_keys) = self.match_keys(&right, keeps_repeats)?;
        let on = left_keys.into_iter().zip(right_keys).map(|(left, right)| node::same(left, right));
        let plan = node::join(left_plan, right_plan, kind, on.collect())?;
        Ok(Relation {
            plan: if keeps_repeats { plan } else { self.distinct(plan, left.values())? },
            columns: left.columns,
        })
    }

    /// What a row must share with one of the other side. With ALL, that includes which repeat it is.
    fn match_keys(
        &mut self,
        side: &Relation,
        keeps_repeats: bool,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut keys =
            side.values().into_iter().map(|value| spark::comparable(value).expr).collect_vec();
        let mut numbered = Vec::new();
        if keeps_repeats {
            keys.push(
                self.hold("repeat", node::row_number(keys.clone(), Vec::new()), &mut numbered).expr,
            );
        }
        Ok((node::window(side.plan.clone(), numbered)?, keys))
    }

    fn coerced_values(&self, side: &Relation, types: &[DataType]) -> Result<Vec<Typed>> {
        side.values()
            .into_iter()
            .zip(types)
            .map(|(value, ty)| spark::coerce(value, ty, self.env.zone))
            .collect()
    }

    fn widened(&mut self, side: Relation, types: &[DataType]) -> Result<Relation> {
        let names = side.visible().map(|column| column.name.clone());
        let columns = names.zip(self.coerced_values(&side, types)?).collect();
        self.select(side, columns)
    }

    /// The rows of all sides in these types, under the names of the first.
    pub(super) fn union(&mut self, sides: Vec<Relation>, types: &[DataType]) -> Result<Relation> {
        let names = sides
            .iter()
            .take(1)
            .flat_map(Relation::visible)
            .map(|column| column.name.clone())
            .collect_vec();
        let columns = names.iter().zip(types).map(|(name, ty)| self.fresh(name, ty)).collect_vec();
        let mut inputs = Vec::new();
        for side in sides {
            for (column, (name, _)) in side.visible().zip(&columns) {
                let origins = self.origins.entry(name.clone()).or_default();
                origins.extend(
                    column
                        .origins
                        .iter()
                        .filter(|origin| !origins.contains(origin))
                        .cloned()
                        .collect_vec(),
                );
            }
            let values = columns
                .iter()
                .map(|(name, _)| name.clone())
                .zip(self.coerced_values(&side, types)?)
                .collect_vec();
            let branches = match side.plan {
                LogicalPlan::Union(union) => union.inputs.into_iter().map(take).collect(),
                other => vec![other],
            };
            for branch in branches {
                inputs.push(node::project(branch, values.clone())?);
            }
        }
        let columns =
            names.into_iter().zip(columns).map(|(name, (_, value))| self.attribute(name, value));
        Ok(Relation { columns: columns.collect(), plan: node::union(inputs) })
    }

    /// `first UNION ALL step`, where `step` reads the CTE itself. `None` if the query is not that.
    pub(super) fn plan_recursive(
        &mut self,
        cte: &Cte,
        query: &Query,
        outer: Option<&Scope>,
    ) -> Result<Option<Relation>> {
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } =
            &*query.body
        else {
            return Ok(None);
        };
        let context =
            query.with.iter().try_fold(self.context.clone(), |context, with| context.with(with))?;
        let first = self
            .inside(context.clone(), |planner| planner.plan_body(left, Ending::default(), outer))?;
        let first = renamed(first, cte.columns.iter().map(|name| &name.value), &cte.name.value)?;
        let mut made =
            first.visible().map(|column| self.fresh(&column.name, &column.value.ty)).collect_vec();
        let columns = first
            .visible()
            .zip(&made)
            .map(|(column, (_, value))| Attribute::new(&column.name, value.clone()))
            .collect_vec();
        let (name, round) = self.fresh("round", &DataType::Int32);
        made.push((name.clone(), round.clone()));
        let previous = Relation { plan: work_table(&name, &made)?, columns: columns.clone() }
            .alias(&cte.name.value);
        let context = context.defining(cte.name.clone(), Vec::new(), Body::Previous(previous));
        let step = self.inside(context.clone(), |planner| {
            planner.plan_body(right, Ending::default(), outer)
        })?;
        match context.cte.map_or(0, |own| own.uses.load(Relaxed)) {
            0 => return Ok(None),
            1 if *set_quantifier == SetQuantifier::All
                && query.order_by.is_none()
                && query.limit_clause.is_none() => {}
            _ => {
                return Err(Diagnostic::unsupported(format_args!(
                    "the form of the recursive CTE `{}`",
                    cte.name.value
                ))
                .near(cte.name.span)
                .help("write `first UNION ALL step`, where the step reads the CTE once"));
            }
        }
        let types = first.values().into_iter().map(|value| value.ty).collect_vec();
        if common_types(&first, SetOperator::Union, &step)? != types {
            return Err(Diagnostic::error(
                Code::TypeMismatch,
                format!("the step of `{}` gives wider types than its first rows", cte.name.value),
            )
            .help("cast the first rows' columns to the wider types"));
        }
        let names = || made.iter().map(|(name, _)| name.clone());
        let values = self
            .coerced_values(&step, &types)?
            .into_iter()
            .chain([next_round(round, &cte.name.value)?]);
        let step = node::project(carrying(step.plan, &name)?, names().zip(values))?;
        let first = node::project(
            first.plan.clone(),
            names().zip(first.values().into_iter().chain([Typed::literal(1)])),
        )?;
        let plan = RecursiveQuery::try_new(name.clone(), first.into(), step.into(), false)?;
        Ok(Some(Relation { plan: LogicalPlan::RecursiveQuery(plan), columns }))
    }
}

fn work_table(name: &str, columns: &[node::Named]) -> Result<LogicalPlan> {
    let fields = columns.iter().map(|(name, value)| Field::new(name, value.ty.clone(), true));
    let table = CteWorkTable::new(name, Arc::new(Schema::new(fields.collect_vec())));
    node::scan(name, Arc::new(table), columns.iter().map(|(name, _)| name.clone()))
}

fn next_round(round: Typed, cte: &str) -> Result<Typed> {
    let message = format!("the recursive CTE `{cte}` has not ended after {MAX_ROUNDS} rounds");
    let fail = spark::kernel("endless", vec![round.clone()], DataType::Int32, move |_| {
        Err(Diagnostic::error(Code::TooLarge, message.clone())
            .help("give its step a condition that ends it"))
    });
    Ok(Typed::new(
        when(round.expr.clone().gt_eq(lit(MAX_ROUNDS)), fail.expr)
            .otherwise(round.expr + lit(1))?,
        DataType::Int32,
    ))
}

/// A recursive step that also gives the column of the round, from wherever it reads it.
fn carrying(plan: LogicalPlan, round: &str) -> Result<LogicalPlan> {
    let has_round = |plan: &LogicalPlan| plan.schema().has_column_with_unqualified_name(round);
    let carried = plan.transform_up(|plan| {
        Ok(Transformed::yes(match plan {
            LogicalPlan::Projection(projection)
                if has_round(&projection.input)
                    && !projection.schema.has_column_with_unqualified_name(round) =>
            {
                let columns = node::projected(projection.expr, &projection.schema);
                node::project(
                    take(projection.input),
                    columns.chain([(round.to_string(), node::column(round, &DataType::Int32))]),
                )?
            }
            LogicalPlan::Join(_) | LogicalPlan::Unnest(_) | LogicalPlan::Window(_) => {
                plan.recompute_schema()?
            }
            other => other,
        }))
    });
    Some(carried?.data).filter(has_round).ok_or_else(|| {
        Diagnostic::unsupported(
            "a recursive step that groups the CTE's rows, or reads them in a subquery",
        )
        .help("group in the query that reads the CTE")
    })
}

fn common_types(left: &Relation, op: SetOperator, right: &Relation) -> Result<Vec<DataType>> {
    let widths = [left, right].map(|side| side.visible().count() as u64);
    if widths[0] != widths[1] {
        let message = format!(
            "{op} has {} on its left and {} on its right",
            counted(widths[0], "column"),
            widths[1]
        );
        return Err(invalid(message).help("select as many columns on both sides"));
    }
    let common = |(a, b): (&Attribute, &Attribute)| {
        spark::common_type(&[a.value.ty.clone(), b.value.ty.clone()]).ok_or_else(|| {
            let (left, right) = (type_name(&a.value.ty), type_name(&b.value.ty));
            Diagnostic::error(
                Code::TypeMismatch,
                format!("in {op}, `{}` is {left} on the left and {right} on the right", a.name),
            )
            .help("columns are matched by position: cast one side, or reorder them")
        })
    };
    left.visible().zip(right.visible()).map(common).collect()
}
