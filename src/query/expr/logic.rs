//! NOT, AND and OR, as far as they change what `x IN (query)` means.
//!
//! In Spark that test is never NULL. The NOTs above it move down to it, and then both `IN` and
//! `NOT IN` are false where standard SQL has NULL. A filter keeps the same rows either way.

use sqlparser::ast::BinaryOperator::{self, And, Eq, NotEq, Or};
use sqlparser::ast::{Expr, Spanned, UnaryOperator, Value};

use crate::diagnostic::Result;
use crate::query::node::boolean;
use crate::query::scope::Scope;
use crate::query::{Planner, deeper};
use crate::spark::{self, Typed};

pub fn is_logic(expr: &Expr) -> bool {
    match expr {
        Expr::UnaryOp { op, expr: _ } => *op == UnaryOperator::Not,
        Expr::BinaryOp { left, op: Eq | NotEq, right } => truth(left).or(truth(right)).is_some(),
        Expr::BinaryOp { left: _, op, right: _ } => matches!(op, And | Or),
        other => matches!(other, Expr::InSubquery { .. }),
    }
}

pub fn is_in_query(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_in_query(inner),
        other => matches!(other, Expr::InSubquery { .. }),
    }
}

pub fn truth(expr: &Expr) -> Option<bool> {
    match expr {
        Expr::Value(value) if let Value::Boolean(truth) = value.value => Some(truth),
        _ => None,
    }
}

/// Whether comparing with a literal is a NOT, as `= false` is.
fn negates(op: &BinaryOperator, truth: bool) -> bool {
    (*op == Eq) != truth
}

impl Planner<'_> {
    /// `negated` says that an odd number of NOTs stand above the expression.
    pub(super) fn logic(&mut self, expr: &Expr, negated: bool, scope: &Scope) -> Result<Typed> {
        let zone = self.env.zone;
        let mut operand = |expr: &Expr, negated| {
            deeper(|| self.logic(expr, negated, scope)).map_err(|error| error.near(expr.span()))
        };
        match expr {
            Expr::Nested(inner) => operand(inner, negated),
            Expr::UnaryOp { op: op @ UnaryOperator::Not, expr } => {
                spark::unary(op, operand(expr, !negated)?)
            }
            Expr::BinaryOp { left, op: op @ (And | Or), right } => {
                spark::binary(op, operand(left, negated)?, operand(right, negated)?, zone)
            }
            Expr::BinaryOp { left, op: op @ (Eq | NotEq), right } if is_logic(expr) => {
                let beside =
                    |other| truth(other).is_some_and(|truth| negated != negates(op, truth));
                spark::binary(
                    op,
                    operand(left, beside(right))?,
                    operand(right, beside(left))?,
                    zone,
                )
            }
            Expr::InSubquery { expr, subquery, negated: is_not_in } => {
                let found = match self.is_negated_later(subquery, scope) {
                    true => self.in_subquery_or_fail(expr, subquery, scope)?,
                    false => self.in_subquery(expr, subquery, negated != *is_not_in, scope)?,
                };
                Ok(boolean(if *is_not_in { !found } else { found }))
            }
            other => {
                if negated {
                    self.note_negation(other, scope)?;
                }
                self.plan_expr(other, scope)
            }
        }
    }
}
