//! The SQL in a contract: defaults, `on_update` and checks.

use sqlparser::ast::Expr;

use super::{Environment, references};
use crate::diagnostic::{Result, Span};
use crate::document::Node;
use crate::syntax::{has_subquery, parse_expr, to_sql};

/// An expression as written, and parsed. The catalog gives `expr` the full names of its functions.
#[derive(Debug, Clone)]
pub struct Sql {
    pub text: String,
    pub expr: Expr,
    pub span: Span,
}

impl Sql {
    pub(super) fn read(node: &Node, environment: &Environment) -> Result<Sql> {
        let text = environment.fill_sql(node)?.trim().to_string();
        let as_string = || format!("this is SQL, so text needs its own quotes: \"'{text}'\"");
        let expr = parse_expr(&text).map_err(|error| {
            node.fault(format!("not a SQL expression: {}", error.message))
                .maybe_help((!text.contains(['\'', '(', '=', '<', '>'])).then(as_string))
                .maybe_help(error.help.clone())
        })?;
        if has_subquery(&expr) {
            return Err(node.fault("an expression in a contract cannot hold a subquery").help(
                "it sees one row at a time: use that row's columns, constants and functions",
            ));
        }
        Ok(Sql { text, expr, span: node.span.clone() })
    }

    /// Its text as writ prints it, in which layout does not count.
    pub fn normalized(&self) -> String {
        parse_expr(&self.text).map_or_else(|_| self.text.clone(), |expr| to_sql(&expr))
    }

    /// The columns that it reads, as it spells them.
    pub fn columns(&self) -> Vec<String> {
        references(&self.expr).iter().map(|path| path[0].value.clone()).collect()
    }
}
