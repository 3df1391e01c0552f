//! The name of a column that has no alias. For the common kinds of expression it is Spark's.

use itertools::Itertools;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, CastKind, Expr, Function, FunctionArg, FunctionArgExpr,
    JsonPathElem, Subscript, UnaryOperator, Value,
};

use super::arguments;
use crate::query::deeper;
use crate::syntax::{Name, to_sql};
use crate::types::same_name;

/// The name that a column or a field brings with it.
pub fn own_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Identifier(name) => Some(&name.value),
        Expr::CompoundIdentifier(parts) => Some(&parts.last()?.value),
        Expr::Nested(inner) => own_name(inner),
        Expr::CompoundFieldAccess { root: _, access_chain } => match access_chain.last()? {
            AccessExpr::Dot(field) => own_name(field),
            AccessExpr::Subscript(_) => None,
        },
        Expr::JsonAccess { value: _, path } => path.path.iter().rev().find_map(|step| match step {
            JsonPathElem::Dot { key, quoted: _ } => Some(key.as_str()),
            _ => None,
        }),
        _ => None,
    }
}

pub fn default_name(expr: &Expr) -> String {
    let mut operand = expr;
    while let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = operand {
        operand = inner;
    }
    match operand {
        Expr::CompoundFieldAccess { .. } => pretty(expr),
        _ => own_name(operand).map_or_else(|| pretty(expr), String::from),
    }
}

fn list<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> String {
    exprs.into_iter().map(pretty).join(", ")
}

fn not(negated: bool, name: String) -> String {
    if negated { format!("(NOT {name})") } else { name }
}

fn pretty(expr: &Expr) -> String {
    deeper(|| match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
            own_name(expr).unwrap_or_default().to_string()
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            access_chain.iter().fold(pretty(root), |name, step| match step {
                AccessExpr::Dot(field) => format!("{name}.{}", pretty(field)),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    format!("{name}[{}]", pretty(index))
                }
                other => format!("{name}{other}"),
            })
        }
        Expr::Nested(inner) => pretty(inner),
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => text.clone(),
            Value::Number(digits, _) => digits.trim_end_matches(char::is_alphabetic).to_string(),
            other => other.to_string(),
        },
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
            format!("concat({})", list([&**left, right]))
        }
        Expr::BinaryOp { left, op: BinaryOperator::NotEq, right } => {
            format!("(NOT ({} = {}))", pretty(left), pretty(right))
        }
        Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right } => {
            format!("({} div {})", pretty(left), pretty(right))
        }
        Expr::BinaryOp { left, op, right } => format!("({} {op} {})", pretty(left), pretty(right)),
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => format!("~{}", pretty(expr)),
        Expr::UnaryOp { op, expr } => format!("({op} {})", pretty(expr)),
        Expr::IsNull(value) => format!("({} IS NULL)", pretty(value)),
        Expr::IsNotNull(value) => format!("({} IS NOT NULL)", pretty(value)),
        Expr::InList { expr, list: items, negated } => {
            not(*negated, format!("({} IN ({}))", pretty(expr), list(items)))
        }
        Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
            not(*negated, format!("{} LIKE {}", pretty(expr), pretty(pattern)))
        }
        Expr::Cast { kind, expr, data_type, array: _, format: _ } => {
            format!(
                "{}({} AS {data_type})",
                if *kind == CastKind::TryCast { "TRY_CAST" } else { "CAST" },
                pretty(expr)
            )
        }
        Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
            case(operand.as_deref(), conditions, else_result.as_deref())
        }
        Expr::Struct { values, fields: _ } => format!("struct({})", list(values)),
        Expr::Function(function) if function.over.is_none() && function.filter.is_none() => {
            call(function)
        }
        Expr::Subquery(_) => "scalarsubquery()".to_string(),
        other => to_sql(other),
    })
}

fn case(operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> String {
    let branches = branches.iter().map(|CaseWhen { condition, result }| match operand {
        Some(operand) => {
            format!("WHEN ({} = {}) THEN {}", pretty(operand), pretty(condition), pretty(result))
        }
        None => format!("WHEN {} THEN {}", pretty(condition), pretty(result)),
    });
    format!(
        "CASE {} END",
        branches.chain(otherwise.map(|value| format!("ELSE {}", pretty(value)))).join(" ")
    )
}

fn call(function: &Function) -> String {
    let name = Name::from(&function.name).parts.join(".").to_lowercase();
    let (args, distinct) = arguments(function);
    let mut args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => pretty(expr),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if same_name(&name, "count") => {
            "1".to_string()
        }
        other => to_sql(other),
    });
    format!("{name}({}{})", if distinct { "DISTINCT " } else { "" }, args.join(", "))
}
