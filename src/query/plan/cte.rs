//! CTEs. One is planned anew for each use, so that each use gets its own filters and columns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{LogicalPlan, RecursiveQuery, lit, when};
use itertools::Itertools;
use sqlparser::ast::{Query, SetExpr, SetOperator, SetQuantifier};

use super::context::{Body, Cte};
use super::decorrelate::outer_columns;
use super::query::{Ending, renamed};
use super::set::common_types;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::query::engine::Once;
use crate::query::load::Need;
use crate::query::node::{self, take};
use crate::query::scope::Scope;
use crate::query::{Attribute, Planner, Relation};
use crate::spark::{self, Typed};

/// How many rounds a recursive CTE may take, as in Spark.
const MAX_ROUNDS: i32 = 100;

impl Planner<'_> {
    pub(super) fn plan_cte(&mut self, cte: &Cte, outer: Option<&Scope>) -> Result<Relation> {
        let is_first_use = cte.uses.fetch_add(1, Relaxed) == 0;
        let mut relation = match &cte.body {
            Body::Previous(rows) => return Ok(rows.clone()),
            Body::Query { query, recursive } => self.inside(cte.context.clone(), |planner| {
                match if *recursive { planner.plan_recursive(cte, query, outer)? } else { None } {
                    Some(relation) => Ok(relation),
                    None => planner.plan_query(query, outer),
                }
            })?,
        };
        // Random values must be the same for every use. The first use learns of that in a second round.
        let sharing = Need::Sharing(cte.name.value.clone());
        if (!is_first_use || self.loads.has(&sharing))
            && !self.drafting
            && node::is_volatile(&relation.plan)
        {
            self.loads.get(sharing)?;
            relation = self.run_once(cte, relation)?;
        }
        Ok(renamed(relation, cte.columns.iter().map(|name| &name.value), &cte.name.value)?
            .alias(&cte.name.value))
    }

    fn run_once(&mut self, cte: &Cte, relation: Relation) -> Result<Relation> {
        if !outer_columns(&relation.plan).is_empty()
            || !self.masked_reads(&relation, None)?.is_empty()
        {
            let name = &cte.name.value;
            return Err(Diagnostic::unsupported(format_args!(
                "two uses of `{name}`, a CTE with random values that reads masked or outer columns"
            ))
            .help("use it once, or make the random values where it is used"));
        }
        let plan = relation.output()?;
        let mut rows = self.plan_scan(
            &cte.name.value,
            cte.rows.get_or_init(|| Arc::new(Once::new(plan))).clone(),
        )?;
        for (column, original) in rows.columns.iter_mut().zip(relation.visible()) {
            column.name = original.name.clone();
            self.set_origins(column, original.origins.clone());
        }
        Ok(rows)
    }

    /// Plans those of the innermost CTEs that nothing has read, since they must still make sense.
    pub(super) fn check_unread(&mut self, ctes: usize, outer: Option<&Scope>) -> Result<()> {
        for cte in self.context.ctes().take(ctes).cloned().collect_vec() {
            if cte.uses.load(Relaxed) == 0 {
                self.plan_cte(&cte, outer)?;
            }
        }
        Ok(())
    }

    /// `first UNION ALL step`, where `step` reads the CTE itself. `None` if the query is not that.
    fn plan_recursive(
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
