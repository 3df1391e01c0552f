//! The GROUP BY clause: its keys, and the sets of them that ROLLUP, CUBE and GROUPING SETS make.

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::{self, GroupByExpr, GroupByWithModifier, Select, SelectItem, Spanned};

use super::deferred::Kind;
use super::query::position;
use crate::diagnostic::{Code, Diagnostic, Result, grouped};
use crate::query::expr::function_name;
use crate::query::scope::Scope;
use crate::query::{Attribute, Planner, deeper, invalid, node};
use crate::spark::{Typed, shares_operands};
use crate::syntax::{any_expr, has_subquery};
use crate::types::same_name;

/// Spark's limit.
const MAX_SETS: usize = 4096;

#[derive(Default)]
pub struct GroupBy {
    pub keys: Vec<Typed>,
    /// With ROLLUP, CUBE or GROUPING SETS, the positions of each set's keys.
    pub sets: Option<Sets>,
}

type Sets = Vec<Vec<usize>>;

impl Planner<'_> {
    pub(super) fn group_by(
        &mut self,
        clause: &GroupByExpr,
        output: &[Attribute],
        scope: &Scope,
    ) -> Result<Option<GroupBy>> {
        let mut groups = GroupBy::default();
        let (exprs, modifiers) = match clause {
            GroupByExpr::Expressions(exprs, modifiers)
                if exprs.is_empty() && modifiers.is_empty() =>
            {
                return Ok(None);
            }
            GroupByExpr::Expressions(exprs, modifiers) => (exprs, modifiers),
            GroupByExpr::All(_) if scope.find(&["all"])?.is_some() => {
                return Ok(Some(GroupBy::of(vec![self.resolve(&["all"], scope)?])));
            }
            GroupByExpr::All(_) => {
                let keys = output.iter().filter(|column| {
                    !self.has_aggregate(&column.value.expr) && !self.is_late(&column.value.expr)
                });
                return Ok(Some(GroupBy::of(keys.map(|column| column.value.clone()).collect())));
            }
        };
        let mut sets = |expr| self.sets(expr, &mut groups, output, scope);
        let each: Vec<Sets> = exprs.iter().map(&mut sets).try_collect()?;
        let product = match modifiers.first() {
            Some(GroupByWithModifier::GroupingSets(listed)) => sets(listed)?,
            Some(GroupByWithModifier::Rollup) => rollup(&each.concat()),
            Some(GroupByWithModifier::Cube) => cube(&each.concat())?,
            Some(GroupByWithModifier::Totals) => {
                return Err(Diagnostic::unsupported("WITH TOTALS"));
            }
            None => product(each)?,
        };
        let has_sets = |expr: &ast::Expr| {
            matches!(expr, ast::Expr::Rollup(_) | ast::Expr::Cube(_) | ast::Expr::GroupingSets(_))
        };
        // The one empty set is a total of all rows, which has a row even where there are none.
        let is_total = groups.keys.is_empty() && product.len() == 1;
        groups.sets =
            ((!modifiers.is_empty() || exprs.iter().any(has_sets)) && !is_total).then_some(product);
        Ok(Some(groups))
    }

    /// The keys that are more than a column, if a lambda could use one. They are needed before the
    /// select list is planned, so one that cannot be planned yet is left out.
    pub(super) fn keys_for_lambdas(&mut self, select: &Select, rows: &Scope) -> Vec<Expr> {
        let mut written = written_keys(select);
        if written.is_empty() || !any_expr(select, may_make_lambda) {
            return Vec::new();
        }
        written.retain(|key| !has_subquery(key));
        let planned = written.into_iter().filter_map(|key| self.plan_expr(key, rows).ok());
        planned.map(|key| key.expr).filter(|key| !node::reads(key).is_empty()).collect()
    }

    /// The sets that one item of GROUP BY stands for.
    fn sets(
        &mut self,
        item: &ast::Expr,
        groups: &mut GroupBy,
        output: &[Attribute],
        scope: &Scope,
    ) -> Result<Sets> {
        let mut key = |expr: &ast::Expr| -> Result<usize> {
            let value = self.position_or_expr(expr, output, scope)?;
            if self.has_aggregate(&value.expr) || self.is_late(&value.expr) {
                return Err(invalid(
                    "GROUP BY names an aggregate, a window function or a generator",
                )
                .near(expr.span())
                .help("group in an outer query"));
            }
            Ok(groups.keys.iter().position(|key| *key == value).unwrap_or_else(|| {
                groups.keys.push(value);
                groups.keys.len() - 1
            }))
        };
        let mut listed = |sets: &[Vec<ast::Expr>]| {
            sets.iter().map(|set| set.iter().map(&mut key).collect()).collect::<Result<Sets>>()
        };
        match item {
            ast::Expr::GroupingSets(sets) => listed(sets),
            ast::Expr::Rollup(parts) => Ok(rollup(&listed(parts)?)),
            ast::Expr::Cube(parts) => cube(&listed(parts)?),
            ast::Expr::Tuple(keys) => listed(std::slice::from_ref(keys)),
            key => listed(&[vec![key.clone()]]),
        }
    }

    /// Whether an expression has a window function or a generator, which come after grouping.
    pub(super) fn is_late(&self, expr: &Expr) -> bool {
        node::reads(expr).into_iter().unique().filter_map(|name| self.deferred.get(name)).any(
            |deferred| {
                matches!(deferred.kind, Kind::Window | Kind::Generated { .. })
                    || deferred.inputs.iter().any(|input| deeper(|| self.is_late(input)))
            },
        )
    }
}

/// Whether it is a lambda, or is planned as one when it has an operand that cannot be repeated.
fn may_make_lambda(expr: &ast::Expr) -> bool {
    match expr {
        ast::Expr::Function(function) => function_name(function).is_some_and(shares_operands),
        other => matches!(other, ast::Expr::Lambda(_) | ast::Expr::Between { .. }),
    }
}

/// What GROUP BY lists, and the items of the select list that it may stand for.
pub fn written_keys(select: &Select) -> Vec<&ast::Expr> {
    let items = select.projection.iter().zip(1..).filter_map(|(item, number)| match item {
        SelectItem::UnnamedExpr(expr) => Some((expr, number, None)),
        SelectItem::ExprWithAlias { expr, alias } => Some((expr, number, Some(alias))),
        _ => None,
    });
    let GroupByExpr::Expressions(listed, _) = &select.group_by else {
        return items.map(|(expr, ..)| expr).collect();
    };
    let listed = listed
        .iter()
        .flat_map(|item| match item {
            ast::Expr::GroupingSets(sets) | ast::Expr::Rollup(sets) | ast::Expr::Cube(sets) => {
                sets.iter().flatten().collect()
            }
            key => vec![key],
        })
        .collect_vec();
    let named = items.filter(|(_, number, alias)| {
        listed.iter().any(|key| match (key, alias) {
            (ast::Expr::Identifier(name), Some(alias)) => same_name(&name.value, &alias.value),
            _ => position(key) == Some(*number),
        })
    });
    named.map(|(expr, ..)| expr).chain(listed.iter().copied()).collect()
}

impl GroupBy {
    pub fn of(keys: Vec<Typed>) -> Self {
        Self { keys: keys.into_iter().unique_by(|key| key.expr.clone()).collect(), sets: None }
    }
}

fn rollup(parts: &[Vec<usize>]) -> Sets {
    (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect()
}

fn cube(parts: &[Vec<usize>]) -> Result<Sets> {
    product(parts.iter().map(|part| vec![part.clone(), Vec::new()]).collect())
}

/// Each way to take one set from each choice.
fn product(choices: Vec<Sets>) -> Result<Sets> {
    choices.into_iter().try_fold(vec![Vec::new()], |sets, choice| {
        if sets.len() * choice.len() > MAX_SETS {
            let message =
                format!("GROUP BY makes more than {} grouping sets", grouped(MAX_SETS as u64));
            return Err(Diagnostic::error(Code::TooLarge, message)
                .help("list the sets that you need in GROUPING SETS"));
        }
        Ok(sets.iter().cartesian_product(&choice).map(|(a, b)| [&a[..], &b[..]].concat()).collect())
    })
}
