//! A whole query: its CTEs, its body, and the ORDER BY and LIMIT at its end.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use sqlparser::ast::{
    Expr, LimitClause, OrderBy, OrderByExpr, OrderByKind, Query, SetExpr, Spanned, Value,
};

use crate::diagnostic::{Diagnostic, Result, counted};
use crate::query::expr::{is_unbound, sort_key};
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation, deeper, invalid, node};
use crate::spark::{SortKey, Typed};
use crate::types::type_name;

/// What follows the body of a query.
#[derive(Default, Clone, Copy)]
pub struct Ending<'q> {
    pub order: Option<&'q OrderByKind>,
    skip: i64,
    fetch: Option<i64>,
}

impl Planner<'_> {
    pub(in crate::query) fn plan_query(
        &mut self,
        query: &Query,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch: None,
            locks: _,
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: _,
        } = query
        else {
            return Err(Diagnostic::unsupported("this clause of a query"));
        };
        let plan = |planner: &mut Self| {
            let (skip, fetch) = planner.limits(limit_clause.as_ref())?;
            let order = order_by.as_ref().map(|OrderBy { kind, interpolate: _ }| kind);
            deeper(|| planner.plan_body(body, Ending { order, skip, fetch }, outer))
        };
        let Some(with) = with else { return plan(self) };
        self.inside(self.context.with(with)?, |planner| {
            let relation = plan(planner)?;
            planner.check_unread(with.cte_tables.len(), outer)?;
            Ok(relation)
        })
    }

    pub(super) fn plan_body(
        &mut self,
        body: &SetExpr,
        ending: Ending,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Relation { plan, columns } = match body {
            SetExpr::Select(select) => return self.plan_select(select, ending, outer),
            SetExpr::Query(query) => self.plan_query(query, outer)?,
            SetExpr::Values(values) => self.plan_values(values, outer)?,
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let mut side = |side| deeper(|| self.plan_body(side, Ending::default(), outer));
                let (left, right) = (side(left)?, side(right)?);
                self.set_operation(left, *op, *set_quantifier, right)
                    .map_err(|error| error.near(body.span()))?
            }
            _ => return Err(Diagnostic::unsupported("a statement in place of a query")),
        };
        let keys = self.ordering(
            ending.order,
            &columns,
            &Scope::new(&columns, outer, Clause::plain("ORDER BY")),
        )?;
        Ok(Relation { plan: self.end(plan, keys, ending)?, columns })
    }

    /// The keys of ORDER BY, where a number is a position in `output`.
    pub(super) fn ordering(
        &mut self,
        order: Option<&OrderByKind>,
        output: &[Attribute],
        scope: &Scope,
    ) -> Result<Vec<SortKey>> {
        match order {
            None => Ok(Vec::new()),
            Some(OrderByKind::All(options)) if scope.find(&["all"])?.is_some() => {
                Ok(vec![sort_key(self.resolve(&["all"], scope)?, *options)])
            }
            Some(OrderByKind::All(options)) => {
                Ok(output.iter().map(|column| sort_key(column.value.clone(), *options)).collect())
            }
            Some(OrderByKind::Expressions(keys)) => {
                let key = |OrderByExpr { expr, options, with_fill: _ }: &OrderByExpr| {
                    Ok(sort_key(self.position_or_expr(expr, output, scope)?, *options))
                };
                keys.iter().map(key).collect()
            }
        }
    }

    pub(super) fn position_or_expr(
        &mut self,
        expr: &Expr,
        output: &[Attribute],
        scope: &Scope,
    ) -> Result<Typed> {
        let Some(position) = position(expr) else { return self.plan_expr(expr, scope) };
        let column = usize::try_from(position)
            .ok()
            .and_then(|position| output.get(position.checked_sub(1)?));
        column.map(|column| column.value.clone()).ok_or_else(|| {
            let has = counted(output.len() as u64, "column");
            invalid(format!(
                "{} names position {position}, but the query has {has}",
                scope.clause.name
            ))
            .near(expr.span())
            .help("positions start at 1")
        })
    }

    pub(super) fn end(
        &mut self,
        plan: LogicalPlan,
        keys: Vec<SortKey>,
        ending: Ending,
    ) -> Result<LogicalPlan> {
        let keys: Vec<_> = keys.into_iter().map(SortKey::into_sort).try_collect()?;
        let plan = self.provide(plan, keys.iter().map(|key| &key.expr))?;
        // Each key is computed once: a sort evaluates its keys again as it merges.
        let (mut computed, mut columns) = (Vec::new(), Vec::new());
        for key in keys {
            columns.push(match node::column_name(&key.expr) {
                Some(_) => key,
                None => {
                    let value = Typed::new(key.expr.clone(), self.type_of(&key.expr)?);
                    key.with_expr(self.hold("order", value, &mut computed).expr)
                }
            });
        }
        let columns = columns.into_iter().unique_by(|key| key.expr.clone()).collect();
        Ok(node::limit(
            node::sort(node::extend(plan, computed)?, columns),
            ending.skip,
            ending.fetch,
        ))
    }

    fn limits(&mut self, clause: Option<&LimitClause>) -> Result<(i64, Option<i64>)> {
        let (limit, offset) = match clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by: _ }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
        };
        let skip = offset.map(|rows| self.row_count(rows, "OFFSET")).transpose()?;
        Ok((skip.unwrap_or(0), limit.map(|rows| self.row_count(rows, "LIMIT")).transpose()?))
    }

    /// A constant number of rows. It may be text, as the value of a `:parameter` is.
    pub(super) fn row_count(&mut self, expr: &Expr, place: &'static str) -> Result<i64> {
        if is_unbound(expr) {
            return Ok(1);
        }
        let value = self.plan_constant(expr, place)?;
        let ty = value.data_type();
        let fault = match ty.is_integer() || ty.is_string() || ty.is_null() {
            true => match self
                .coerced(value, &DataType::Int64)
                .map_err(|error| error.near(expr.span()))?
            {
                // Far more than any table has, and small enough to add to another.
                ScalarValue::Int64(Some(rows @ 0..)) => return Ok(rows.min(i64::MAX / 4)),
                other => other.to_string(),
            },
            false => type_name(&ty),
        };
        Err(invalid(format!("{place} takes a whole number that is not negative, not {fault}"))
            .near(expr.span()))
    }
}

/// The position that a plain integer stands for in ORDER BY and GROUP BY.
pub fn position(expr: &Expr) -> Option<i32> {
    match expr {
        Expr::Value(value) if let Value::Number(digits, _) = &value.value => digits.parse().ok(),
        _ => None,
    }
}

/// Gives a relation's visible columns new names, if there are any.
pub fn renamed<'n>(
    mut relation: Relation,
    names: impl ExactSizeIterator<Item = &'n String>,
    owner: &str,
) -> Result<Relation> {
    let width = relation.visible().count();
    if names.len() != 0 && names.len() != width {
        let (names, columns) =
            (counted(names.len() as u64, "name"), counted(width as u64, "column"));
        return Err(invalid(format!("`{owner}` gives {names} to {columns}"))
            .help("give one name for each column"));
    }
    let visible = relation.columns.iter_mut().filter(|column| column.is_visible());
    visible.zip(names).for_each(|(column, name)| column.name = name.clone());
    Ok(relation)
}
