//! The argument of `IDENTIFIER(..)`. Its value is needed to parse the statement, before any planner runs.

use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value,
};

use super::to_sql;
use crate::diagnostic::{Diagnostic, Result};

/// Gives a variable's text.
type Lookup<'a> = &'a dyn Fn(&str) -> Result<String>;

pub(super) fn constant_text(expr: &Expr, variable: Lookup) -> Result<String> {
    match expr {
        Expr::Value(value)
            if let Value::SingleQuotedString(text) | Value::Number(text, _) = &value.value =>
        {
            Ok(text.clone())
        }
        Expr::Identifier(name) => variable(&name.value),
        Expr::CompoundIdentifier(parts)
            if let [.., session, name] = parts.as_slice()
                && session.value.eq_ignore_ascii_case("session") =>
        {
            variable(&name.value)
        }
        Expr::Nested(inner) => constant_text(inner, variable),
        Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
            Ok(constant_text(left, variable)? + &constant_text(right, variable)?)
        }
        Expr::Function(call) if let Some(args) = plain_arguments(call) => {
            let args: Vec<_> =
                args.into_iter().map(|arg| constant_text(arg, variable)).try_collect()?;
            apply(&call.name.to_string().to_lowercase(), &args).ok_or_else(|| unsupported(expr))
        }
        _ => Err(unsupported(expr)),
    }
}

fn plain_arguments(call: &Function) -> Option<Vec<&Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let values = list.args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    values.collect()
}

fn apply(function: &str, args: &[String]) -> Option<String> {
    Some(match (function, args) {
        ("concat", parts) => parts.concat(),
        ("concat_ws", [separator, parts @ ..]) => parts.join(separator),
        ("lower", [text]) => text.to_lowercase(),
        ("upper", [text]) => text.to_uppercase(),
        ("trim", [text]) => text.trim_matches(' ').into(),
        ("replace", [text, old, new]) if !old.is_empty() => text.replace(old, new),
        _ => return None,
    })
}

fn unsupported(expr: &Expr) -> Diagnostic {
    Diagnostic::unsupported(format_args!("`{}` in IDENTIFIER(..)", to_sql(expr)))
        .help("compute the name first, with `DECLARE name = ..`, and write IDENTIFIER(name)")
}
