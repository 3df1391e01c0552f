//! Syntax trees, names and strings as SQL text that writ and Spark read back the same.

use std::fmt::Display;
use std::mem::take;
use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    Expr, Ident, JsonPathElem, ObjectName, Select, SelectItem, TableFactor, UnaryOperator, Value,
    ValueWithSpan, VisitMut, VisitorMut,
};
use sqlparser::tokenizer::Span;

use crate::diagnostic::Diagnostic;

/// A node of sqlparser's tree as SQL. Its own `Display` does not know Spark's escapes.
pub fn to_sql(node: &(impl Display + VisitMut + Clone)) -> String {
    let mut node = node.clone();
    _ = super::walk(&mut node, &mut Printable);
    node.to_string()
}

/// A name as SQL: in backticks, unless it is a plain word that cannot be taken for a keyword.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !super::parser::is_reserved(&name.to_ascii_uppercase());
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

/// A text as a string literal, on one line.
pub fn quote_string(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('\'');
    for c in text.chars() {
        match c {
            '\'' | '\\' => quoted.extend(['\\', c]),
            // `${` would start a variable.
            '{' if quoted.ends_with('$') => quoted += "\\{",
            '\n' => quoted += "\\n",
            '\r' => quoted += "\\r",
            '\t' => quoted += "\\t",
            _ if c.is_control() => quoted += &format!("\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// Rewrites the nodes that sqlparser would print in a way that Spark reads differently.
struct Printable;

impl VisitorMut for Printable {
    type Break = Diagnostic;

    fn post_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<Diagnostic> {
        if let Value::SingleQuotedString(text) = &value.value {
            // A placeholder is printed as it is.
            value.value = Value::Placeholder(quote_string(text));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        // A key would be put in double quotes.
        if let Expr::JsonAccess { value: _, path } = expr {
            for step in &mut path.path {
                if let JsonPathElem::Dot { key, quoted } = step
                    && take(quoted)
                {
                    *key = Ident::with_quote('`', take(key)).to_string();
                }
            }
        }
        // Two minus signs in a row start a comment.
        if let Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } = expr
            && starts_with_minus(operand)
        {
            let inner = std::mem::replace(&mut **operand, Expr::value(Value::Null));
            **operand = Expr::Nested(Box::new(inner));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Diagnostic> {
        // Spark wants these three after HAVING, WINDOW and QUALIFY.
        let clauses = [
            ("CLUSTER", take(&mut select.cluster_by).iter().join(", ")),
            ("DISTRIBUTE", take(&mut select.distribute_by).iter().join(", ")),
            ("SORT", take(&mut select.sort_by).iter().join(", ")),
        ];
        let clauses = clauses.iter().filter(|(_, keys)| !keys.is_empty());
        let last = clauses.map(|(word, keys)| format!(" {word} BY {keys}")).join("");
        if !last.is_empty() {
            let text = select.to_string().split_off("SELECT ".len()) + &last;
            let item = SelectItem::UnnamedExpr(Expr::Identifier(Ident::new(text)));
            *select = *super::parser::select(Span::empty(), vec![item], Vec::new());
        }
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Diagnostic> {
        // Spark wants the version before the alias.
        if let TableFactor::Table { name, version, .. } = table
            && let Some(version) = version.take()
        {
            *name = ObjectName::from(vec![Ident::new(format!("{name} {version}"))]);
        }
        ControlFlow::Continue(())
    }
}

fn starts_with_minus(mut expr: &Expr) -> bool {
    while let Expr::Cast { kind: sqlparser::ast::CastKind::DoubleColon, expr: inner, .. } = expr {
        expr = inner;
    }
    match expr {
        Expr::UnaryOp { op, expr: _ } => *op == UnaryOperator::Minus,
        Expr::Value(value) => {
            matches!(&value.value, Value::Number(digits, _) if digits.starts_with('-'))
        }
        _ => false,
    }
}
