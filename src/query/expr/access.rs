//! Names, and the way into nested values.

use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr as Planned;
use itertools::Itertools;
use sqlparser::ast::{AccessExpr, Expr, JsonPath, JsonPathElem, Subscript};

use super::name::own_name;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::scope::{Found, Scope};
use crate::query::{Attribute, Planner, invalid, node};
use crate::spark::{self, PathStep, Typed};
use crate::syntax::{Name, star_except};
use crate::types::same_name;

impl Planner<'_> {
    /// A column or a variable, and the fields after it.
    pub(in crate::query) fn resolve(&mut self, parts: &[&str], scope: &Scope) -> Result<Typed> {
        let (value, taken) = match scope.find(parts)? {
            Some(Found { attribute, parts, is_outer: false }) => (attribute.value.clone(), parts),
            Some(Found { attribute, parts, is_outer: true }) => {
                (self.outer(attribute.value.clone())?, parts)
            }
            None => self.variable(parts).ok_or_else(|| scope.unknown(parts))?,
        };
        parts[taken..]
            .iter()
            .try_fold(value, |value, name| spark::field(value, name, self.env.zone))
    }

    fn variable(&self, parts: &[&str]) -> Option<(Typed, usize)> {
        let prefixes: [&[&str]; 3] = [&["system", "session"], &["session"], &[]];
        prefixes.iter().find_map(|prefix| {
            let name = parts.get(prefix.len())?;
            prefix.iter().zip(parts).all(|(a, b)| same_name(a, b)).then_some(())?;
            Some((Typed::literal(self.sources.variable(name)?), prefix.len() + 1))
        })
    }

    /// A value of the query around a subquery, as the subquery sees it.
    pub(in crate::query) fn outer(&mut self, value: Typed) -> Result<Typed> {
        let value =
            if self.has_aggregate(&value.expr) { self.defer_value("outer", value) } else { value };
        let expr = node::replace(value.expr, |node| match node {
            Planned::Column(column) if let Some(ty) = self.types.get(&column.name) => {
                let field = Arc::new(Field::new(&column.name, ty.clone(), true));
                Ok(Some(Planned::OuterReferenceColumn(field, column.clone())))
            }
            Planned::Column(_) | Planned::LambdaVariable(_) | Planned::Placeholder(_) => {
                Err(Diagnostic::unsupported("a subquery that reads this value").help("use a join"))
            }
            _ => Ok(None),
        })?;
        Ok(Typed::new(expr, value.ty))
    }

    /// `struct(a, b AS c, t.*)` and `(a, b)`.
    pub(super) fn make_struct(&mut self, values: &[Expr], scope: &Scope) -> Result<Typed> {
        let mut fields = Vec::new();
        for value in values {
            let starred = |columns: Vec<Attribute>| {
                columns.into_iter().map(|column| (column.name, column.value))
            };
            match value {
                Expr::Wildcard(_) => fields.extend(starred(self.star(&[], scope)?)),
                Expr::QualifiedWildcard(name, _) => {
                    fields.extend(starred(self.star(&Name::from(name).parts, scope)?))
                }
                _ if let Some((qualifier, except)) = star_except(value) => {
                    fields.extend(starred(self.star_but(&qualifier, &except, scope)?))
                }
                Expr::Named { expr, name } => {
                    fields.push((name.value.clone(), self.plan_expr(expr, scope)?))
                }
                value => {
                    let name = own_name(value)
                        .map_or_else(|| format!("col{}", fields.len() + 1), String::from);
                    fields.push((name, self.plan_expr(value, scope)?));
                }
            }
        }
        spark::make_struct(fields)
    }

    pub(super) fn access(
        &mut self,
        root: &Expr,
        mut chain: &[AccessExpr],
        scope: &Scope,
    ) -> Result<Typed> {
        let mut value = match root {
            Expr::Identifier(first) => {
                let mut parts = vec![first.value.as_str()];
                while let [AccessExpr::Dot(Expr::Identifier(part)), rest @ ..] = chain {
                    parts.push(&part.value);
                    chain = rest;
                }
                self.resolve(&parts, scope)?
            }
            other => self.plan_expr(other, scope)?,
        };
        for step in chain {
            value = match step {
                AccessExpr::Dot(Expr::Identifier(name)) => {
                    spark::field(value, &name.value, self.env.zone)?
                }
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    spark::subscript(value, self.plan_expr(index, scope)?, self.env.zone)?
                }
                other => return Err(Diagnostic::unsupported(format_args!("the access {other}"))),
            };
        }
        Ok(value)
    }

    pub(super) fn json_access(
        &mut self,
        value: &Expr,
        path: &JsonPath,
        scope: &Scope,
    ) -> Result<Typed> {
        let step = |step: &JsonPathElem| match step {
            JsonPathElem::Dot { key, quoted: _ } => {
                Ok(PathStep::Key { name: key.clone(), exact: false })
            }
            JsonPathElem::Bracket { key: Expr::Wildcard(_) }
            | JsonPathElem::ColonBracket { key: Expr::Wildcard(_) } => Ok(PathStep::Each),
            JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => {
                match self.plan_constant(key, "a JSON path")? {
                    ScalarValue::Utf8View(Some(name)) => Ok(PathStep::Key { name, exact: true }),
                    ScalarValue::Int32(Some(index @ 0..)) => Ok(PathStep::Index(index as usize)),
                    _ => Err(invalid(
                        "brackets in a JSON path hold a key in quotes, or an index from 0",
                    )),
                }
            }
        };
        let steps = path.path.iter().map(step).try_collect()?;
        spark::json_path(self.plan_expr(value, scope)?, steps, self.env.zone)
    }
}
