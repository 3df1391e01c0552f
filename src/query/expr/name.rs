//! The name of a column that has no alias. For the common kinds of expression it is Spark's.

use itertools::Itertools;
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, CastKind, Expr, Function, FunctionArg, FunctionArgExpr,
    JsonPathElem, Subscript, UnaryOperator, Value,
};

use super::arguments;
use crate::query::deeper;
use crate::query::scope::Scope;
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

pub fn default_name(expr: &Expr, scope: Option<&Scope>) -> String {
    let pretty = |expr| pretty(expr, scope);
    let mut operand = expr;
    while let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = operand {
        operand = inner;
    }
    match operand {
        Expr::CompoundFieldAccess { .. } => pretty(expr),
        _ => own_name(operand).map_or_else(|| pretty(expr), String::from),
    }
}

fn list<'e>(exprs: impl IntoIterator<Item = &'e Expr>, scope: Option<&Scope>) -> String {
    exprs.into_iter().map(|expr| pretty(expr, scope)).join(", ")
}

fn not(negated: bool, name: String) -> String {
    if negated { format!("(NOT {name})") } else { name }
}

fn pretty(expr: &Expr, scope: Option<&Scope>) -> String {
    let pretty = |expr: &Expr| pretty(expr, scope);
    deeper(|| match expr {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(parts) => {
            // A table's name is left out, and a struct's is kept.
            let parts = parts.iter().map(|part| part.value.as_str()).collect_vec();
            let found = scope.and_then(|scope| scope.find(&parts).ok()?);
            parts[found.map_or(parts.len(), |found| found.parts) - 1..].join(".")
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
            format!("concat({})", list([&**left, right], scope))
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
            not(*negated, format!("({} IN ({}))", pretty(expr), list(items, scope)))
        }
        Expr::Between { expr, negated, low, high } => {
            not(*negated, format!("between({})", list([&**expr, low, high], scope)))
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
            case(operand.as_deref(), conditions, else_result.as_deref(), scope)
        }
        Expr::Struct { values, fields: _ } => format!("struct({})", list(values, scope)),
        Expr::Function(function) if function.over.is_none() => match &function.filter {
            Some(filter) => format!("{} FILTER (WHERE {})", call(function, scope), pretty(filter)),
            None => call(function, scope),
        },
        Expr::Subquery(_) => "scalarsubquery()".to_string(),
        other => to_sql(other),
    })
}

fn case(
    operand: Option<&Expr>,
    branches: &[CaseWhen],
    otherwise: Option<&Expr>,
    scope: Option<&Scope>,
) -> String {
    let pretty = |expr: &Expr| pretty(expr, scope);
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

/// The last argument that Spark prints for a call that has this many, and so leaves it out.
fn implied_argument(name: &str, given: usize) -> Option<&'static str> {
    Some(match (name, given) {
        ("round" | "bround", 1) => "0",
        ("sort_array", 1) => "true",
        ("substr" | "substring", 2) => "2147483647",
        ("split", 2) => "-1",
        ("lpad" | "rpad", 2) => " ",
        ("replace", 2) => "",
        ("regexp_extract" | "locate" | "percentile", 2) | ("regexp_replace", 3) => "1",
        ("percentile_approx" | "approx_percentile", 2) => "10000",
        _ => return None,
    })
}

fn call(function: &Function, scope: Option<&Scope>) -> String {
    let name = Name::from(&function.name).parts.join(".").to_lowercase();
    let (args, distinct) = arguments(function);
    let given = args.len();
    let args = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => pretty(expr, scope),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if same_name(&name, "count") => {
            "1".to_string()
        }
        other => to_sql(other),
    });
    let args = args.chain(implied_argument(&name, given).map(String::from)).join(", ");
    match (name.as_str(), given) {
        ("if", _) => format!("(IF({args}))"),
        ("ceil" | "floor", 1) => format!("{}({args})", name.to_uppercase()),
        ("log", 1) => format!("LOG(E(), {args})"),
        _ => format!("{name}({}{args})", if distinct { "DISTINCT " } else { "" }),
    }
}
