//! From a query to the DELETE of the rows that it showed.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Select, SetExpr, TableFactor, VisitorMut};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::files;
use crate::session::Session;
use crate::syntax::{Name, Statement, StatementKind, quote_name, to_sql, walk};

/// A second run of a condition with one of these picks other rows.
const RANDOM: [&str; 7] = ["rand", "randn", "random", "randstr", "shuffle", "uniform", "uuid"];

impl Session {
    /// The `DELETE` for a `SELECT .. FROM table WHERE ..`, as text. Nothing runs. It warns where
    /// the query showed fewer rows than match, and refuses where it may have shown other ones.
    pub fn delete_for(
        &self,
        query: &Statement,
        warn: &mut dyn FnMut(Diagnostic),
    ) -> Result<String> {
        let bound = self.settings.bind(query)?;
        let StatementKind::Query(query) = &bound.kind else {
            return Err(refusal("is not a SELECT"));
        };
        if let ControlFlow::Break(refusal) = walk(&mut query.clone(), &mut Unrepeatable) {
            return Err(refusal);
        }
        let SetExpr::Select(select) = query.body.as_ref() else {
            return Err(refusal("is not one plain SELECT"));
        };
        let (table, alias) = only_table(query, select)?;
        self.catalog.resolve(&table)?;
        let condition = select.selection.as_ref().ok_or_else(|| refusal("has no WHERE"))?;
        if select.having.is_some() || select.qualify.is_some() {
            return Err(refusal("chose its rows by HAVING or QUALIFY too"));
        }
        if query.limit_clause.is_some() {
            let message =
                "the SELECT had a LIMIT or OFFSET, but the DELETE takes every row that matches";
            warn(Diagnostic::warning(Code::Limit, message));
        }
        let with = query.with.as_ref().map(|with| to_sql(with) + " ").unwrap_or_default();
        Ok(format!("{with}DELETE FROM {table}{alias} WHERE {};", to_sql(condition)))
    }
}

fn refusal(reason: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidQuery, format!("the last query {reason}, so it gives no DELETE"))
        .help("first look at exactly the rows: SELECT * FROM table WHERE condition;")
}

/// The table's name, and its alias as SQL.
fn only_table(query: &Query, select: &Select) -> Result<(Name, String)> {
    let not_one_table = || refusal("does not read one table alone");
    let ([from], []) = (select.from.as_slice(), select.lateral_views.as_slice()) else {
        return Err(not_one_table());
    };
    let (TableFactor::Table { name, alias, args: None, .. }, []) =
        (&from.relation, from.joins.as_slice())
    else {
        return Err(not_one_table());
    };
    let name = Name::from(name);
    let mut ctes = query.with.iter().flat_map(|with| &with.cte_tables);
    match (name.parts.as_slice(), alias) {
        ([short], _) if ctes.any(|cte| cte.alias.name.value.eq_ignore_ascii_case(short)) => {
            Err(not_one_table())
        }
        ([format, _], _) if files::is_format(format) => Err(refusal("reads files, not a table")),
        (_, Some(alias)) if !alias.columns.is_empty() => {
            Err(refusal("renames the table's columns"))
        }
        (_, Some(alias)) => Ok((name, format!(" AS {}", quote_name(&alias.name.value)))),
        (_, None) => Ok((name, String::new())),
    }
}

/// Finds what keeps a query from showing the rows that its condition takes now.
struct Unrepeatable;

impl VisitorMut for Unrepeatable {
    type Break = Diagnostic;

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        match table {
            TableFactor::Table { version: Some(_), .. } => {
                ControlFlow::Break(refusal("read an old version"))
            }
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break(refusal("read a sample"))
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        match expr {
            Expr::Function(call)
                if RANDOM.contains(&call.name.to_string().to_lowercase().as_str()) =>
            {
                ControlFlow::Break(refusal("may have read a random sample"))
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
