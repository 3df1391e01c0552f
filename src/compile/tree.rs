//! Building and searching expression trees.

use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, DataType, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, ObjectName, Value,
};

use crate::contract::{references, replace_references};
use crate::syntax::{Name, each_expr, quote_name};
use crate::types::{SqlType, same_name};

/// A name, in backticks if it needs them.
pub fn ident(name: &str) -> Ident {
    if quote_name(name) == name { Ident::new(name) } else { Ident::with_quote('`', name) }
}

/// A reference to a column, behind any qualifier.
pub fn column(qualifier: &[String], name: &str) -> Expr {
    match qualifier {
        [] => Expr::Identifier(ident(name)),
        _ => Expr::CompoundIdentifier(
            qualifier.iter().map(|part| ident(part)).chain([ident(name)]).collect(),
        ),
    }
}

pub fn null() -> Expr {
    Expr::value(Value::Null)
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

/// The conditions joined by `AND`, or `true` if there are none.
pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    let joined = conditions.into_iter().reduce(|a, b| binary(a, BinaryOperator::And, b));
    joined.unwrap_or_else(|| Expr::value(Value::Boolean(true)))
}

pub fn cast(expr: Expr, ty: &SqlType) -> Expr {
    let data_type = DataType::Custom(ObjectName::from(vec![Ident::new(ty.to_string())]), vec![]);
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, array: false, format: None }
}

/// A field of a struct.
pub fn field(of: Expr, name: &str) -> Expr {
    match path(&of) {
        Some(path) => Expr::CompoundIdentifier([path, &[ident(name)]].concat()),
        None => Expr::CompoundFieldAccess {
            root: Box::new(Expr::Nested(of.into())),
            access_chain: vec![AccessExpr::Dot(Expr::Identifier(ident(name)))],
        },
    }
}

pub fn named_struct<'a>(fields: impl Iterator<Item = (&'a str, Expr)>) -> Expr {
    let values = fields.map(|(name, expr)| Expr::Named { expr: expr.into(), name: ident(name) });
    Expr::Struct { values: values.collect(), fields: Vec::new() }
}

pub fn without_parentheses(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// The operands of a chain of one operator, such as the terms of `a AND (b AND c)`.
pub fn operands<'a>(expr: &'a Expr, of: &BinaryOperator) -> Vec<&'a Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match without_parentheses(expr) {
            Expr::BinaryOp { left, op, right } if op == of => pending.extend([&**right, &**left]),
            operand => found.push(operand),
        }
    }
    found
}

/// The parts of a dotted name, if the expression is nothing else.
pub fn path(expr: &Expr) -> Option<&[Ident]> {
    match without_parentheses(expr) {
        Expr::Identifier(name) => Some(std::slice::from_ref(name)),
        Expr::CompoundIdentifier(parts) => Some(parts),
        _ => None,
    }
}

/// What is left of a dotted name after `qualifier`, or after its last parts: `c.s.t`, `s.t` or `t`.
pub fn unqualified<'a>(path: &'a [Ident], qualifier: &[String]) -> Option<&'a [Ident]> {
    (0..qualifier.len()).map(|skipped| &qualifier[skipped..]).find_map(|qualifier| {
        let (head, rest) = path.split_at_checked(qualifier.len())?;
        let fits = head.iter().zip(qualifier).all(|(part, name)| same_name(&part.value, name));
        (fits && !rest.is_empty()).then_some(rest)
    })
}

/// Whether an expression over one table, by bare column names, reads this column.
pub fn reads(expr: &Expr, column: &str) -> bool {
    references(expr).iter().any(|path| same_name(&path[0].value, column))
}

/// Lets `edit` change each dotted name that an expression reads.
pub fn edit_references(expr: &mut Expr, mut edit: impl FnMut(&mut Vec<Ident>)) {
    replace_references(expr, |path| {
        let mut path = path.to_vec();
        edit(&mut path);
        Some(match path.len() {
            1 => Expr::Identifier(path.remove(0)),
            _ => Expr::CompoundIdentifier(path),
        })
    });
}

/// An expression over bare column names, with the value that `of` gives in the place of each.
pub fn substitute(expr: &Expr, of: impl Fn(&str) -> Option<Expr>) -> Expr {
    let mut expr = expr.clone();
    replace_references(&mut expr, |path| {
        let value = of(&path[0].value)?;
        let value = if self::path(&value).is_some() { value } else { Expr::Nested(value.into()) };
        Some(path[1..].iter().fold(value, |value, name| field(value, &name.value)))
    });
    expr
}

/// The lower-case name and the arguments of a call, if all of those are plain expressions.
pub fn call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let Expr::Function(function) = expr else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    let name = Name::from(&function.name).parts.join(".").to_lowercase();
    Some((name, arguments.collect::<Option<_>>()?))
}

/// The lower-case names of the functions that an expression calls.
pub fn functions(expr: &Expr) -> Vec<String> {
    let mut found = Vec::new();
    each_expr(expr, |expr| {
        if let Expr::Function(function) = expr {
            found.push(Name::from(&function.name).parts.join(".").to_lowercase());
        }
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{parse_expr, to_sql};

    #[test]
    fn fields_units_and_lambda_parameters_are_not_references() {
        let mut expr = parse_expr("a[0].b + c.d + aggregate(e, 0, (b, x) -> b + x.y + f)").unwrap();
        edit_references(&mut expr, |path| path.insert(0, ident("t")));
        assert_eq!(to_sql(&expr), "t.a[0].b + t.c.d + aggregate(t.e, 0, (b, x) -> b + x.y + t.f)");
        let expr = parse_expr("datediff(DAY, a, b) + datediff(c, d)").unwrap();
        assert!(!reads(&expr, "day") && reads(&expr, "a") && reads(&expr, "c"));
    }
}
