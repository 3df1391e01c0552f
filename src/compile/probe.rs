//! The type of an expression, found by describing a query that selects it.

use itertools::Itertools;
use sqlparser::ast::{Expr, Query, SelectItem, SetExpr, TableFactor};

use super::{Draft, Wanted};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::{parse_query, quote_name};
use crate::types::SqlType;

impl Draft<'_> {
    /// `over` is a query and its alias. Without it the expression can read no column.
    pub async fn type_of(&mut self, expr: &Expr, over: Option<(&Query, &str)>) -> Result<SqlType> {
        let alias = quote_name(over.map_or("nothing", |(_, alias)| alias));
        let mut query = parse_query(&format!("SELECT 1 FROM (SELECT 1) AS {alias}"))?;
        if let SetExpr::Select(select) = &mut *query.body {
            select.projection = vec![SelectItem::UnnamedExpr(expr.clone())];
            match (over, &mut select.from[0].relation) {
                (Some((over, _)), TableFactor::Derived { subquery, .. }) => {
                    **subquery = over.clone()
                }
                _ => select.from.clear(),
            }
        }
        let columns = self.describe.columns(&query, &Wanted::ByPosition(Vec::new())).await?;
        let column = columns.into_iter().next();
        column.map(|column| column.ty).ok_or_else(|| Diagnostic::internal("a query has no column"))
    }

    /// The type of an expression over a row of the table.
    pub async fn type_over_row(&mut self, expr: &Expr) -> Result<SqlType> {
        let columns = self.definition.columns.iter().map(|column| match &column.ty {
            SqlType::Void => format!("NULL AS {}", quote_name(&column.name)),
            ty => format!(
                "CAST(NULL AS {}) AS {}",
                super::declared::nullable(ty),
                quote_name(&column.name)
            ),
        });
        let row = parse_query(&format!("SELECT {}", { columns }.join(", ")))?;
        self.type_of(expr, Some((&row, "row"))).await
    }
}
