//! `GROUP BY window(time, '1 hour')`. Before the grouping, a row is repeated for each window that it is in.

use sqlparser::ast::{Expr, Function, Select, Spanned};

use super::group_by::written_keys;
use super::items::as_generator;
use crate::diagnostic::Result;
use crate::query::expr::plain_arguments;
use crate::query::relation::Visibility;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation};
use crate::syntax::to_sql;
use crate::types::same_name;

impl Planner<'_> {
    /// Adds the window under the name `window`, and under the text of its call.
    pub(super) fn with_time_window(
        &mut self,
        rows: Relation,
        select: &Select,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let found = written_keys(select).into_iter().find_map(|key| match key {
            Expr::CompoundFieldAccess { root, access_chain: _ } => as_time_window(root),
            key => as_time_window(key),
        });
        let Some(call) = found else { return Ok(rows) };
        let scope = Scope::new(&rows.columns, outer, Clause::plain("a time window"));
        let args = self.plan_arguments("window", plain_arguments(call)?, &scope)?;
        let made =
            self.generated("window", args, false, &[]).map_err(|error| error.near(call.span()))?;
        let names = made.into_iter().flat_map(|window| {
            let by_call = Attribute::new(to_sql(call), window.value.clone());
            [window, by_call].map(|column| column.with_visibility(Visibility::Named))
        });
        self.with_generated(rows, names.collect())
    }
}

pub fn as_time_window(expr: &Expr) -> Option<&Function> {
    as_generator(expr).filter(|(name, _)| same_name(name, "window")).map(|(_, call)| call)
}
