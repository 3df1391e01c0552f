//! Subqueries in expressions, and the filters that turn them into semi and anti joins.

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{JoinType, ScalarValue};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_aggregate::min_max::max;
use datafusion::logical_expr::{
    BinaryExpr, Expr as Planned, LogicalPlan, Operator, case, lit, when,
};
use itertools::Itertools;
use sqlparser::ast::{BinaryOperator, Expr, Query};

use super::decorrelate::{has_one_row, outer_columns};
use super::deferred::{Deferred, Kind};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::query::node::{self, boolean};
use crate::query::scope::Scope;
use crate::query::{Planner, Relation, deeper, expr, invalid};
use crate::spark::{self, Typed};

impl Planner<'_> {
    pub(in crate::query) fn scalar_subquery(
        &mut self,
        query: &Query,
        scope: &Scope,
    ) -> Result<Typed> {
        let relation = self.plan_query(query, Some(scope))?;
        let [value] = <[Typed; 1]>::try_from(relation.values()).map_err(|values| {
            invalid(format!(
                "a subquery that stands for a value must have one column, not {}",
                values.len()
            ))
            .help("select one column, or put them in a struct")
        })?;
        let (plan, value) = match has_one_row(&relation.plan) {
            true => (relation.plan, value),
            false => self.only_row(relation.plan, value)?,
        };
        let (ty, (name, _)) = (value.ty.clone(), self.fresh("subquery", &value.ty));
        let plan = node::project(plan, [(name, value)])?;
        Ok(match outer_columns(&plan) {
            outer if outer.is_empty() => Typed::new(node::scalar(plan), ty),
            outer => self.defer("subquery", &ty, Kind::Scalar(plan), inputs(outer)),
        })
    }

    /// The value in a plan's only row: NULL if there is none, and an error if there are more.
    fn only_row(&mut self, plan: LogicalPlan, value: Typed) -> Result<(LogicalPlan, Typed)> {
        let (mut aggregates, ty) = (Vec::new(), value.ty);
        let first = Typed::new(first_value_udaf().call(vec![value.expr]), ty.clone());
        let first = self.hold("first", first, &mut aggregates);
        let rows = self.hold("rows", node::count_rows(), &mut aggregates);
        let fail = spark::kernel("too_many_rows", vec![rows.clone()], ty.clone(), |_| {
            Err(Diagnostic::error(
                Code::InvalidQuery,
                "a subquery that stands for a value gave more than one row",
            )
            .help("aggregate its rows, as with max(..), or use IN"))
        });
        let value = when(rows.expr.gt(lit(1_i64)), fail.expr).otherwise(first.expr)?;
        Ok((node::aggregate(plan, Vec::new(), aggregates)?, Typed::new(value, ty)))
    }

    pub(in crate::query) fn exists(&mut self, query: &Query, scope: &Scope) -> Result<Typed> {
        let plan = self.plan_query(query, Some(scope))?.plan;
        self.has_rows(plan).map(boolean)
    }

    fn has_rows(&mut self, plan: LogicalPlan) -> Result<Planned> {
        let outer = outer_columns(&plan);
        if !outer.is_empty() {
            return Ok(self
                .defer("exists", &DataType::Boolean, Kind::Exists(plan), inputs(outer))
                .expr);
        }
        let (name, _) = self.fresh("found", &DataType::Boolean);
        Ok(node::scalar(node::project(
            node::limit(plan, 0, Some(1)),
            [(name, Typed::literal(true))],
        )?)
        .is_not_null())
    }

    /// Whether a row of the query equals `left`. With `or_might`, a comparison that is NULL counts too.
    pub(in crate::query) fn in_subquery(
        &mut self,
        left: &Expr,
        query: &Query,
        or_might: bool,
        scope: &Scope,
    ) -> Result<Planned> {
        let relation = self.plan_query(query, Some(scope))?;
        node::check_size(&relation.plan)?;
        let (values, columns) = (self.compared(left, &relation, scope)?, relation.values());
        let mut equalities = Vec::new();
        let mut shared = Vec::new();
        for (value, column) in values.into_iter().zip(&columns) {
            let is_simple = matches!(value.expr, Planned::Column(_) | Planned::Literal(..));
            let value = if is_simple { value } else { self.defer_value("value", value) };
            let outer = self.outer(value.clone())?;
            equalities.push(
                spark::binary(&BinaryOperator::Eq, outer, column.clone(), self.env.zone)?.expr,
            );
            shared.push(value.expr);
        }
        let (plan, equal) =
            (relation.plan, node::chain(equalities, Operator::And).unwrap_or(lit(true)));
        let rows = |condition| node::filter(plan.clone(), vec![condition]);
        let matched = self.has_rows(rows(equal.clone()))?;
        if !or_might {
            return Ok(matched);
        }
        let unknown = match (&shared[..], &columns[..]) {
            ([value], [column]) if outer_columns(&plan).is_empty() => {
                self.may_equal_by_null(value.clone(), plan, column.clone())?
            }
            _ => self.has_rows(rows(equal.is_null()))?,
        };
        Ok(matched.or(unknown))
    }

    /// Whether `value = column` is NULL for some row of a plan, without comparing each with each.
    fn may_equal_by_null(
        &mut self,
        value: Planned,
        plan: LogicalPlan,
        column: Typed,
    ) -> Result<Planned> {
        let mut totals = Vec::new();
        // It is NULL if there are no rows.
        self.hold("has_null", boolean(max(column.expr.is_null())), &mut totals);
        let has_null = node::scalar(node::aggregate(plan, Vec::new(), totals)?);
        Ok(case(has_null)
            .when(lit(true), lit(true))
            .when(lit(false), value.is_null())
            .otherwise(lit(false))?)
    }

    /// The values on the left of IN, one for each column of the subquery.
    fn compared(&mut self, left: &Expr, relation: &Relation, scope: &Scope) -> Result<Vec<Typed>> {
        let width = relation.visible().count();
        let values = match left {
            Expr::Tuple(values) if width > 1 => self.plan_exprs(values, scope)?,
            Expr::Struct { .. } if width > 1 => {
                expr::fields(&self.plan_expr(left, scope)?, "struct")?
                    .into_iter()
                    .map(|field| field.value)
                    .collect()
            }
            value => vec![self.plan_expr(value, scope)?],
        };
        if values.len() != width {
            let (left, right) =
                (counted(values.len() as u64, "value"), counted(width as u64, "column"));
            return Err(invalid(format!("IN compares {left} with a subquery of {right}"))
                .help("select one column for each value"));
        }
        Ok(values)
    }

    /// The rows for which a condition is true. Its columns may not be all that the result has.
    pub(in crate::query) fn plan_filter(
        &mut self,
        plan: LogicalPlan,
        condition: Planned,
    ) -> Result<LogicalPlan> {
        let conjuncts = node::conjuncts(as_filter(condition, false));
        let is_plain = |conjunct: &Planned| {
            node::reads(conjunct).iter().all(|name| !self.deferred.contains_key(*name))
        };
        let mut plan = plan;
        // Runs of plain conditions stay in their place, since one may guard what comes after it.
        for (is_plain, run) in conjuncts
            .into_iter()
            .chunk_by(is_plain)
            .into_iter()
            .map(|(key, run)| (key, run.collect_vec()))
            .collect_vec()
        {
            plan = match is_plain {
                true => node::filter(plan, run),
                false => run
                    .into_iter()
                    .try_fold(plan, |plan, conjunct| self.filter_by_deferred(plan, conjunct))?,
            };
        }
        Ok(plan)
    }

    fn filter_by_deferred(&mut self, plan: LogicalPlan, conjunct: Planned) -> Result<LogicalPlan> {
        let (kind, test) = match &conjunct {
            Planned::Not(test) => (JoinType::LeftAnti, &**test),
            test => (JoinType::LeftSemi, test),
        };
        let name = node::column_name(test)
            .filter(|name| !plan.schema().has_column_with_unqualified_name(name));
        match name.and_then(|name| self.deferred.get(name)).cloned() {
            Some(Deferred { kind: Kind::Exists(subquery), inputs, has_aggregate: _ }) => {
                let plan = self.provide(plan, &inputs)?;
                self.join_subquery(plan, subquery, kind, Vec::new())
            }
            _ => Ok(node::filter(self.provide(plan, [&conjunct])?, vec![conjunct])),
        }
    }
}

fn inputs(outer: Vec<FieldRef>) -> Vec<Planned> {
    outer.iter().map(|field| node::column(field.name(), field.data_type()).expr).collect()
}

/// A condition, or its negation, for a place where NULL counts as false. NOT moves to the leaves,
/// which leaves a plain test of existence of `IN (query)`.
pub fn as_filter(condition: Planned, negated: bool) -> Planned {
    match condition {
        Planned::Not(inner) => deeper(|| as_filter(*inner, !negated)),
        Planned::Literal(ScalarValue::Boolean(value), _) => lit(value == Some(!negated)),
        Planned::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::And | Operator::Or),
            right,
        }) => {
            let (left, right) = deeper(|| (as_filter(*left, negated), as_filter(*right, negated)));
            let is_or = (op == Operator::Or) != negated;
            match (left, right) {
                (settled, _) | (_, settled) if settled == lit(is_or) => settled,
                (idle, other) | (other, idle) if idle == lit(!is_or) => other,
                (left, right) if is_or => left.or(right),
                (left, right) => left.and(right),
            }
        }
        other if negated => !other,
        other => other,
    }
}
