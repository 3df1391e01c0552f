//! Operators, and the expressions with a syntax of their own.

mod arithmetic;
mod compare;
mod lazy;
mod like;
mod logic;
mod temporal;

use arrow::datatypes::DataType;
use datafusion::logical_expr::Operator;
use sqlparser::ast::{BinaryOperator, UnaryOperator};

pub(super) use self::arithmetic::{Arithmetic, arithmetic, integers, negate, signed};
pub(super) use self::compare::compare;
pub use self::compare::{between, comparable, in_list, normalize, require_order};
pub(super) use self::lazy::guard_all;
pub use self::lazy::short_circuit;
pub use self::like::like;
pub use self::logic::{case, condition, may_fail};
pub(super) use self::logic::{connect, not};
pub(super) use self::temporal::add_micros;
use super::functions::concat;
use super::kernel::Rows;
use super::{Typed, Zone, coerce, coercion};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::type_name;

pub fn binary(op: &BinaryOperator, left: Typed, right: Typed, zone: Zone) -> Result<Typed> {
    let compute = |op, left, right| arithmetic(op, left, right, false, zone);
    match op {
        BinaryOperator::Plus => compute(Arithmetic::Add, left, right),
        BinaryOperator::Minus => compute(Arithmetic::Subtract, left, right),
        BinaryOperator::Multiply => compute(Arithmetic::Multiply, left, right),
        BinaryOperator::Divide => compute(Arithmetic::Divide, left, right),
        BinaryOperator::Modulo => compute(Arithmetic::Remainder, left, right),
        BinaryOperator::MyIntegerDivide => compute(Arithmetic::Quotient, left, right),
        BinaryOperator::Eq => compare(Operator::Eq, left, right, zone),
        BinaryOperator::NotEq => compare(Operator::NotEq, left, right, zone),
        BinaryOperator::Lt => compare(Operator::Lt, left, right, zone),
        BinaryOperator::LtEq => compare(Operator::LtEq, left, right, zone),
        BinaryOperator::Gt => compare(Operator::Gt, left, right, zone),
        BinaryOperator::GtEq => compare(Operator::GtEq, left, right, zone),
        BinaryOperator::Spaceship => compare(Operator::IsNotDistinctFrom, left, right, zone),
        BinaryOperator::And => connect(Operator::And, left, right),
        BinaryOperator::Or => connect(Operator::Or, left, right),
        BinaryOperator::StringConcat => concat(vec![left, right], zone),
        BinaryOperator::BitwiseAnd => bitwise("&", left, right, |a, b| a & b),
        BinaryOperator::BitwiseOr => bitwise("|", left, right, |a, b| a | b),
        BinaryOperator::BitwiseXor => bitwise("^", left, right, |a, b| a ^ b),
        _ => Err(Diagnostic::unsupported(format_args!("the operator {op}"))),
    }
}

pub fn unary(op: &UnaryOperator, value: Typed) -> Result<Typed> {
    match op {
        UnaryOperator::Plus => arithmetic::signed("+", value),
        UnaryOperator::Minus => negate(value),
        UnaryOperator::Not => not(value),
        UnaryOperator::BitwiseNot if value.ty.is_integer() || value.ty.is_null() => {
            let ty = if value.ty.is_null() { DataType::Int32 } else { value.ty.clone() };
            Ok(Rows::of(ty).call("~", vec![value], |row| Ok((!row.long(0)).into())))
        }
        UnaryOperator::BitwiseNot => Err(mismatch("~", &[&value])),
        _ => Err(Diagnostic::unsupported(format_args!("the operator {op}"))),
    }
}

fn bitwise(symbol: &str, left: Typed, right: Typed, apply: fn(i64, i64) -> i64) -> Result<Typed> {
    let ty = coercion::wider(&left.ty, &right.ty)
        .map(|ty| if ty.is_null() { DataType::Int32 } else { ty });
    let ty = ty.filter(DataType::is_integer).ok_or_else(|| mismatch(symbol, &[&left, &right]))?;
    let args = vec![coerce(left, &ty, Zone::UTC)?, coerce(right, &ty, Zone::UTC)?];
    Ok(Rows::of(ty).call(symbol, args, move |row| Ok(apply(row.long(0), row.long(1)).into())))
}

fn mismatch(symbol: &str, operands: &[&Typed]) -> Diagnostic {
    let types = itertools::join(operands.iter().map(|operand| type_name(&operand.ty)), " and ");
    Diagnostic::error(Code::TypeMismatch, format!("`{symbol}` does not take {types}"))
        .help("cast the operands to types that it takes")
}
