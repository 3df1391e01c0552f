//! `make_interval`, which is taken together with the `+` or `-` beside it.

use sqlparser::ast::{BinaryOperator, Expr, Function};

use super::{function_name, plain_arguments};
use crate::diagnostic::Result;
use crate::query::Planner;
use crate::query::scope::Scope;
use crate::spark::{self, Typed};
use crate::types::same_name;

impl Planner<'_> {
    /// A date or a timestamp plus or minus `make_interval(..)`, whose value has no type of its own.
    pub(super) fn moved_by_calendar(
        &mut self,
        left: &Expr,
        op: &BinaryOperator,
        right: &Expr,
        scope: &Scope,
    ) -> Result<Option<Typed>> {
        let (moment, interval, sign) = match (as_make_interval(left), op, as_make_interval(right)) {
            (_, BinaryOperator::Plus, Some(interval)) => (left, interval, 1),
            (_, BinaryOperator::Minus, Some(interval)) => (left, interval, -1),
            (Some(interval), BinaryOperator::Plus, _) => (right, interval, 1),
            _ => return Ok(None),
        };
        let moment = self.plan_expr(moment, scope)?;
        let parts = self.plan_arguments("make_interval", plain_arguments(interval)?, scope)?;
        spark::add_calendar_interval(moment, sign, parts, &self.env).map(Some)
    }
}

fn as_make_interval(expr: &Expr) -> Option<&Function> {
    match expr {
        Expr::Nested(inner) => as_make_interval(inner),
        Expr::Function(call) if same_name(function_name(call)?, "make_interval") => Some(call),
        _ => None,
    }
}
