//! The SQL in a contract: defaults, `on_update` and checks.

use std::collections::HashSet;

use sqlparser::ast::{AccessExpr, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::Environment;
use crate::diagnostic::{Result, Span};
use crate::document::Node;
use crate::syntax::{each_expr, has_subquery, parse_expr};

/// An expression as written, and parsed.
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

    /// The names that can only be columns: not fields, units of time or a lambda's parameters.
    pub fn columns(&self) -> Vec<String> {
        let mut names = Vec::new();
        let mut parameters = HashSet::new();
        let mut words: HashSet<*const Expr> = HashSet::new();
        each_expr(&self.expr, |expr| match expr {
            _ if words.contains(&std::ptr::from_ref(expr)) => {}
            Expr::Identifier(name) => names.push(name.value.clone()),
            Expr::CompoundIdentifier(parts) => {
                names.extend(parts.first().map(|name| name.value.clone()));
            }
            Expr::CompoundFieldAccess { root: _, access_chain } => {
                words.extend(access_chain.iter().filter_map(|access| match access {
                    AccessExpr::Dot(field) => Some(std::ptr::from_ref(field)),
                    AccessExpr::Subscript(_) => None,
                }));
            }
            Expr::Function(function) => words.extend(unit(function).map(std::ptr::from_ref)),
            Expr::Lambda(lambda) => {
                parameters.extend(lambda.params.iter().map(|param| param.name.value.to_lowercase()))
            }
            _ => {}
        });
        names.retain(|name| !parameters.contains(&name.to_lowercase()));
        names
    }
}

/// The `DAY` of `timestampadd(DAY, 1, t)`, `datediff(DAY, a, b)` and their kin.
fn unit(function: &Function) -> Option<&Expr> {
    let name = function.name.to_string().to_lowercase();
    let FunctionArguments::List(list) = &function.args else { return None };
    match list.args.as_slice() {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(unit)), _, _]
            if name.ends_with("add") || name.ends_with("diff") =>
        {
            Some(unit)
        }
        _ => None,
    }
}
