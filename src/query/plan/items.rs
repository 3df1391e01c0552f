//! The select list: `*`, aliases that later items may use, and generators.

use std::slice;

use itertools::Itertools;
use sqlparser::ast::{
    Expr, Function, Ident, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
    WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Span;

use super::time_window::as_time_window;
use crate::diagnostic::{Diagnostic, Result, counted};
use crate::query::expr::{default_name, function_name, plain_arguments};

use crate::query::relation::Origin;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, invalid, node};
use crate::spark::{self, Kind};
use crate::syntax::{Name, excepted, to_sql};

/// An alias of more nodes than this is computed once, lest a chain of them double at each link.
const MAX_COPIED_NODES: usize = 200;

pub struct Item {
    pub column: Attribute,
    pub span: Span,
}

impl Planner<'_> {
    pub(super) fn items(&mut self, list: &[SelectItem], rows: &Scope) -> Result<Vec<Item>> {
        let (mut items, mut aliases) = (Vec::new(), Vec::new());
        for item in list {
            let earlier = rows.beside(&aliases, Clause::any("SELECT"));
            let span = item.span();
            let columns =
                self.item(item, &earlier.behind(rows.columns)).map_err(|error| error.near(span))?;
            if let SelectItem::ExprWithAlias { .. } = item {
                aliases.extend(columns.iter().cloned());
            }
            for Attribute { name, value, mut origins, .. } in columns {
                // The other origins hold only for an unchanged copy, which is known after grouping.
                origins.retain(|origin| matches!(origin, Origin::InQuery(_)));
                items.push(Item {
                    column: Attribute { origins, ..Attribute::new(name, value) },
                    span,
                });
            }
        }
        Ok(items)
    }

    fn item(&mut self, item: &SelectItem, scope: &Scope) -> Result<Vec<Attribute>> {
        let (expr, aliases) = match item {
            SelectItem::Wildcard(options) => return self.wildcard(&[], options, scope),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                options,
            ) => {
                return self.wildcard(&Name::from(name).parts, options, scope);
            }
            SelectItem::QualifiedWildcard(..) => {
                return Err(Diagnostic::unsupported("`.*` after an expression"));
            }
            SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
            SelectItem::ExprWithAlias { expr, alias } => (expr, slice::from_ref(alias)),
            SelectItem::ExprWithAliases { expr, aliases } => (expr, &aliases[..]),
        };
        if let Some(call) = as_time_window(expr)
            && aliases.len() < 2
            && scope.find(&[&to_sql(call)])?.is_some()
        {
            let name = aliases.first().map_or("window", |alias| &alias.value);
            return Ok(vec![Attribute::new(name, self.plan_expr(expr, scope)?)]);
        }
        if let Some((name, function)) = as_generator(expr) {
            let args = self.plan_arguments(name, plain_arguments(function)?, scope)?;
            return self.generated(name, args, false, aliases);
        }
        let name = match aliases {
            [] => default_name(expr, Some(scope)),
            [alias] => alias.value.clone(),
            _ => {
                return Err(invalid(
                    "only a function that makes rows, such as `explode`, takes several names",
                ));
            }
        };
        let value = self.plan_expr(expr, scope)?;
        let is_large = node::size(&value.expr) > MAX_COPIED_NODES;
        let value =
            if is_large { self.defer_value(&name, value) } else { self.share(&name, value, scope) };
        Ok(vec![Attribute {
            origins: self.flag_origins(expr, scope),
            ..Attribute::new(name, value)
        }])
    }

    /// The columns of a generator, under the given names if there are any.
    pub(super) fn generated(
        &mut self,
        name: &str,
        args: Vec<spark::Typed>,
        outer: bool,
        names: &[Ident],
    ) -> Result<Vec<Attribute>> {
        let columns = self.defer_generator(spark::generator(name, args, outer, &self.env)?)?;
        if !names.is_empty() && names.len() != columns.len() {
            let (has, given) =
                (counted(columns.len() as u64, "column"), counted(names.len() as u64, "name"));
            let example = columns.iter().map(|(name, _)| name).join(", ");
            return Err(invalid(format!("`{name}` makes {has}, but is given {given}"))
                .help(format!("name them all, as in ({example})")));
        }
        let name = |at: usize, own: String| names.get(at).map_or(own, |name| name.value.clone());
        Ok(columns
            .into_iter()
            .enumerate()
            .map(|(at, (own, value))| Attribute::new(name(at, own), value))
            .collect())
    }

    fn wildcard(
        &mut self,
        qualifier: &[String],
        options: &WildcardAdditionalOptions,
        scope: &Scope,
    ) -> Result<Vec<Attribute>> {
        let WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike: None,
            opt_exclude: None,
            opt_except,
            opt_replace: None,
            opt_rename: None,
            opt_alias: None,
        } = options
        else {
            return Err(Diagnostic::unsupported("this clause after `*`"));
        };
        self.star_but(qualifier, &opt_except.iter().flat_map(excepted).collect_vec(), scope)
    }
}

pub fn as_generator(expr: &Expr) -> Option<(&str, &Function)> {
    match expr {
        Expr::Nested(inner) => as_generator(inner),
        Expr::Function(function) => {
            let name = function_name(function)?;
            matches!(spark::function_kind(name), Some(Kind::Generator)).then_some((name, function))
        }
        _ => None,
    }
}
