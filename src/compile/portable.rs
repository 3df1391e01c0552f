//! Which expressions may be stored in a table, where other engines have to evaluate them.

use sqlparser::ast::{BinaryOperator, Expr, Spanned, UnaryOperator, Value};

use super::tree;
use crate::contract::Check;
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::spark;
use crate::store::Definition;
use crate::syntax::{any_expr, has_subquery};

/// The functions that Spark and delta-rs both have, with one meaning.
const COMMON: [&str; 10] = [
    "abs",
    "char_length",
    "coalesce",
    "length",
    "lower",
    "ltrim",
    "nullif",
    "rtrim",
    "trim",
    "upper",
];

/// The functions that tell the time.
pub const CLOCKS: [&str; 7] = [
    "current_timestamp",
    "current_date",
    "now",
    "curdate",
    "getdate",
    "localtimestamp",
    "unix_timestamp",
];

/// The other functions whose value depends on more than their arguments.
const UNREPEATABLE: [&str; 14] = [
    "current_catalog",
    "current_database",
    "current_schema",
    "current_timezone",
    "current_user",
    "is_account_group_member",
    "is_member",
    "rand",
    "randn",
    "random",
    "session_user",
    "shuffle",
    "user",
    "uuid",
];

/// Whether the function's value depends on more than its arguments.
pub fn varies(function: &str) -> bool {
    CLOCKS.contains(&function) || UNREPEATABLE.contains(&function)
}

/// The property that holds the constraint of this name.
pub fn key(name: &str) -> String {
    format!("{}{}", Definition::CONSTRAINT, name.to_lowercase())
}

/// Whether a contract's check is also stored as a constraint. One that another writer could not
/// evaluate would shut that writer out, so only plain SQL is.
pub fn is_stored(check: &Check) -> bool {
    check.severity == Severity::Error
        && tree::functions(&check.expr.expr).iter().all(|name| COMMON.contains(&name.as_str()))
        && !any_expr(&check.expr.expr, |expr| !is_plain(expr))
}

fn is_plain(expr: &Expr) -> bool {
    use BinaryOperator::*;
    match expr {
        Expr::BinaryOp { op, .. } => {
            matches!(
                op,
                Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or | Plus | Minus | Multiply | Modulo
            )
        }
        Expr::UnaryOp { op, expr: _ } => matches!(op, UnaryOperator::Not | UnaryOperator::Minus),
        Expr::Value(literal) => match &literal.value {
            // Dialects differ in their escapes and suffixes.
            Value::SingleQuotedString(text) => {
                crate::syntax::quote_string(text) == format!("'{text}'")
            }
            Value::Number(digits, _) => digits.parse::<f64>().is_ok(),
            other => matches!(other, Value::Boolean(_) | Value::Null),
        },
        Expr::TypedString(literal) => literal.data_type.to_string().eq_ignore_ascii_case("date"),
        Expr::Like { any, escape_char, .. } => !any && escape_char.is_none(),
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::Nested(_)
        | Expr::Function(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsTrue(_)
        | Expr::IsNotTrue(_)
        | Expr::IsFalse(_)
        | Expr::IsNotFalse(_)
        | Expr::InList { .. }
        | Expr::Between { .. }
        | Expr::Case { .. } => true,
        _ => false,
    }
}

/// Refuses an expression for `role` that Spark could not evaluate to the same value from the row alone.
pub fn require_repeatable(expr: &Expr, role: &str) -> Result<()> {
    let is_built_in = |name: &str| spark::function_names().any(|known| known == name);
    let obstacle =
        match tree::functions(expr).iter().find(|name| varies(name) || !is_built_in(name)) {
            _ if has_subquery(expr) => "hold a subquery".to_string(),
            Some(name) if varies(name) => format!("call `{name}`, whose value varies"),
            Some(name) => format!("call `{name}`, which is not a built-in function"),
            None => return Ok(()),
        };
    Err(Diagnostic::error(Code::InvalidQuery, format!("{role} is stored in the table, and cannot {obstacle}"))
        .near(expr.span())
        .help("use the row's columns and built-in functions; the \"checks\" of a contract may call any function"))
}
