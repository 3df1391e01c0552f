//! Flags: columns that hold the result of `x IN (query)`.
//!
//! Where NULLs are compared, `NOT flag` has two answers in Spark: that of `NOT IN` if its optimizer
//! moves the NOT down to the test, and else the opposite of the flag. So a statement that negates a
//! flag is planned again, with a test that fails on just the rows where the two differ.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr as Planned;
use itertools::Itertools;
use sqlparser::ast::{Expr, Query};

use super::logic::is_logic;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::load::Need;
use crate::query::node::{self, boolean};
use crate::query::relation::Origin;
use crate::query::scope::Scope;
use crate::query::{Planner, deeper};
use crate::spark;
use crate::syntax::to_sql;

impl Planner<'_> {
    /// The origins of an item of a select list that is a flag. Any other has none.
    pub(in crate::query) fn flag_origins(&self, expr: &Expr, scope: &Scope) -> Vec<Origin> {
        self.tests_in(expr, scope, true).into_iter().unique().map(Origin::InQuery).collect()
    }

    /// Notes that a NOT stands above this operand, which may be a flag.
    pub(super) fn note_negation(&mut self, operand: &Expr, scope: &Scope) -> Result<()> {
        // Spark computes an alias before the rest of its own select list, and before sorting.
        let through_aliases = !matches!(scope.clause.name, "SELECT" | "ORDER BY");
        for test in self.tests_in(operand, scope, through_aliases) {
            self.loads.get(Need::Negation(test))?;
        }
        Ok(())
    }

    /// Whether a test of this query may be that of a flag which the statement negates.
    pub(super) fn is_negated_later(&self, query: &Query, scope: &Scope) -> bool {
        scope.clause.name == "SELECT" && self.loads.has(&Need::Negation(to_sql(query)))
    }

    /// `left IN (query)`, which fails where standard SQL has NULL.
    pub(super) fn in_subquery_or_fail(
        &mut self,
        left: &Expr,
        query: &Query,
        scope: &Scope,
    ) -> Result<Planned> {
        let matches = boolean(self.in_subquery(left, query, false, scope)?);
        let may_match = boolean(self.in_subquery(left, query, true, scope)?);
        let test = spark::kernel("known_in", vec![matches, may_match], DataType::Boolean, |args| {
            if args[0].as_boolean() == args[1].as_boolean() {
                return Ok(args[0].clone());
            }
            Err(Diagnostic::unsupported("NOT of a column that holds `IN (query)`, where NULLs are compared")
                .help("Spark's answer depends on its plan: make the column with EXISTS, or write NOT IN (query) in the condition"))
        });
        Ok(test.expr)
    }

    /// The queries, as SQL, of the tests that an expression combines with AND, OR and NOT.
    fn tests_in(&self, expr: &Expr, scope: &Scope, through_aliases: bool) -> Vec<String> {
        let within = |operand: &Expr| deeper(|| self.tests_in(operand, scope, through_aliases));
        let parts = match expr {
            Expr::InSubquery { subquery, .. } => return vec![to_sql(&**subquery)],
            Expr::Nested(inner) | Expr::UnaryOp { op: _, expr: inner } => return within(inner),
            Expr::BinaryOp { left, op: _, right } if is_logic(expr) => {
                return within(left).into_iter().chain(within(right)).collect();
            }
            Expr::Identifier(name) => vec![name.value.as_str()],
            Expr::CompoundIdentifier(parts) => {
                parts.iter().map(|part| part.value.as_str()).collect()
            }
            _ => return Vec::new(),
        };
        let Ok(Some(found)) = scope.find(&parts) else { return Vec::new() };
        // An alias has its origins before there is a column to hold them.
        let of_alias = through_aliases.then_some(&found.attribute.origins);
        let column = node::column_name(&found.attribute.value.expr);
        let origins = column.and_then(|name| self.origins.get(name)).or(of_alias);
        let test = |origin: &Origin| match origin {
            Origin::InQuery(test) => Some(test.clone()),
            Origin::Masked(_) | Origin::File(..) => None,
        };
        origins.into_iter().flatten().filter_map(test).collect()
    }
}
