//! Expressions: names are resolved here, and `spark` gives everything else its meaning.

mod access;
mod calendar;
mod call;
mod flag;
mod logic;
mod name;
mod routine;
mod star;

mod window;

use arrow::array::new_null_array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr as Planned, Operator};
use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, Expr, Interval, Spanned, TypedString, Value, ValueWithSpan,
};

pub use self::call::{arguments, function_name, is_grouping, plain_arguments};
use self::logic::{is_in_query, is_logic, truth};
pub use self::name::default_name;
pub use self::star::fields;
pub use self::window::sort_key;
use super::node::{self, boolean};
use super::optimize::evaluate;
use super::scope::{Clause, Scope};
use super::{Planner, deeper, invalid};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::{self, CastMode, Typed};
use crate::syntax::{sql_type, to_sql};
use crate::types::STRING;

impl Planner<'_> {
    pub(super) fn plan_expr(&mut self, expr: &Expr, scope: &Scope) -> Result<Typed> {
        deeper(|| self.meaning(expr, scope)).map_err(|error| error.near(expr.span()))
    }

    pub(super) fn plan_exprs(&mut self, exprs: &[Expr], scope: &Scope) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.plan_expr(expr, scope)).collect()
    }

    pub(super) fn plan_condition(&mut self, expr: &Expr, scope: &Scope) -> Result<Typed> {
        spark::condition(self.plan_expr(expr, scope)?).map_err(|error| error.near(expr.span()))
    }

    /// The value of an expression in a place that has no rows.
    pub(super) fn plan_constant(
        &mut self,
        expr: &Expr,
        place: &'static str,
    ) -> Result<ScalarValue> {
        let value = self.plan_expr(expr, &Scope::new(&[], None, Clause::plain(place)))?;
        let value = self.stand_alone(value.expr, place).and_then(evaluate);
        value.map_err(|error| error.near(expr.span()))
    }

    /// A constant as a value of this type.
    pub(super) fn coerced(&self, value: ScalarValue, ty: &DataType) -> Result<ScalarValue> {
        evaluate(spark::coerce(Typed::literal(value), ty, self.env.zone)?.expr)
    }

    fn meaning(&mut self, expr: &Expr, scope: &Scope) -> Result<Typed> {
        match expr {
            Expr::Identifier(name) => self.resolve(&[&name.value], scope),
            Expr::CompoundIdentifier(parts) => self
                .resolve(&parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>(), scope),
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.access(root, access_chain, scope)
            }
            Expr::JsonAccess { value, path } => self.json_access(value, path, scope),
            Expr::Nested(inner) => self.plan_expr(inner, scope),
            Expr::Value(value) => self.literal(&value.value),
            Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                spark::typed_literal(&sql_type(data_type)?.to_arrow(), text(value)?, &self.env)
            }
            Expr::Interval(literal) => interval(literal),
            _ if is_logic(expr) => self.logic(expr, false, scope),
            Expr::UnaryOp { op, expr } => spark::unary(op, self.plan_expr(expr, scope)?),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right, scope),
            Expr::Cast { kind, expr, data_type, array: false, format: None } => {
                let mode = if *kind == CastKind::TryCast { CastMode::Try } else { CastMode::Ansi };
                let to = sql_type(data_type)?.to_arrow();
                spark::written_cast(self.plan_expr(expr, scope)?, &to, mode, &self.env)
            }
            Expr::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), scope)
            }
            Expr::Function(function) => self.call(function, scope),
            Expr::Tuple(values) => self.make_struct(values, scope),
            Expr::Struct { values, fields } if fields.is_empty() => self.make_struct(values, scope),
            Expr::Subquery(query) => self.scalar_subquery(query, scope),
            Expr::Lambda(_) => {
                Err(invalid("a lambda can only be the argument of a function that takes one")
                    .help("use it in a function such as `transform` or `filter`"))
            }
            _ => self.predicate(expr, scope),
        }
    }

    fn predicate(&mut self, expr: &Expr, scope: &Scope) -> Result<Typed> {
        let zone = self.env.zone;
        let test = |value: Typed, test: fn(Planned) -> Planned| boolean(test(value.expr));
        let (value, negated) = match expr {
            Expr::IsNull(value) => (test(self.plan_expr(value, scope)?, Planned::is_null), false),
            Expr::IsNotNull(value) => {
                (test(self.plan_expr(value, scope)?, Planned::is_not_null), false)
            }
            Expr::IsTrue(value) | Expr::IsNotTrue(value) => (
                test(self.plan_condition(value, scope)?, Planned::is_true),
                matches!(expr, Expr::IsNotTrue(_)),
            ),
            Expr::IsFalse(value) | Expr::IsNotFalse(value) => (
                test(self.plan_condition(value, scope)?, Planned::is_false),
                matches!(expr, Expr::IsNotFalse(_)),
            ),
            Expr::IsUnknown(value) | Expr::IsNotUnknown(value) => (
                test(self.plan_condition(value, scope)?, Planned::is_null),
                matches!(expr, Expr::IsNotUnknown(_)),
            ),
            Expr::IsDistinctFrom(a, b) | Expr::IsNotDistinctFrom(a, b) => (
                self.binary(a, &BinaryOperator::Spaceship, b, scope)?,
                matches!(expr, Expr::IsDistinctFrom(..)),
            ),
            Expr::Between { expr, negated, low, high } => {
                let value = self.plan_expr(expr, scope)?;
                let (low, high) = (self.plan_expr(low, scope)?, self.plan_expr(high, scope)?);
                (spark::between(value, low, high, scope.keys, zone)?, *negated)
            }
            Expr::InList { expr, list, negated } => (
                spark::in_list(self.plan_expr(expr, scope)?, self.plan_exprs(list, scope)?, zone)?,
                *negated,
            ),

            Expr::Exists { subquery, negated } => (self.exists(subquery, scope)?, *negated),
            Expr::RLike { negated, expr, pattern, regexp: _ } => {
                let args = vec![self.plan_expr(expr, scope)?, self.plan_expr(pattern, scope)?];
                (self.built_in("rlike", args)?, *negated)
            }
            Expr::Like { negated, any, expr: value, pattern, escape_char }
            | Expr::ILike { negated, any, expr: value, pattern, escape_char } => {
                let patterns = match &**pattern {
                    Expr::Tuple(patterns) if *any => patterns.as_slice(),
                    pattern => std::slice::from_ref(pattern),
                };
                let (value, escape) =
                    (self.plan_expr(value, scope)?, escape_char.as_ref().map(escape).transpose()?);
                let ignore_case = matches!(expr, Expr::ILike { .. });
                let matches = self.plan_exprs(patterns, scope)?.into_iter().map(|pattern| {
                    let matches = spark::like(value.clone(), pattern, escape, ignore_case, zone)?;
                    Ok(if *negated { !matches.expr } else { matches.expr })
                });
                let any = node::chain(matches.collect::<Result<_>>()?, Operator::Or);
                (any.map_or(Typed::literal(false), boolean), false)
            }
            other => {
                return Err(Diagnostic::unsupported(format_args!(
                    "the expression {}",
                    to_sql(other)
                )));
            }
        };
        Ok(if negated { boolean(!value.expr) } else { value })
    }

    fn binary(
        &mut self,
        left: &Expr,
        op: &BinaryOperator,
        right: &Expr,
        scope: &Scope,
    ) -> Result<Typed> {
        if let Some(moved) = self.moved_by_calendar(left, op, right, scope)? {
            return Ok(moved);
        }
        spark::binary(
            op,
            self.plan_expr(left, scope)?,
            self.plan_expr(right, scope)?,
            self.env.zone,
        )
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        branches: &[CaseWhen],
        otherwise: Option<&Expr>,
        scope: &Scope,
    ) -> Result<Typed> {
        let value = operand.map(|operand| self.plan_expr(operand, scope)).transpose()?;
        let value = value.map(|value| self.share("case", value, scope));
        let mut planned = Vec::new();
        for CaseWhen { condition, result } in branches {
            let when = match operand.zip(value.clone()) {
                Some((operand, _)) if truth(condition) == Some(false) && is_in_query(operand) => {
                    boolean(!self.logic(operand, true, scope)?.expr)
                }
                Some((_, value)) => spark::binary(
                    &BinaryOperator::Eq,
                    value,
                    self.plan_expr(condition, scope)?,
                    self.env.zone,
                )?,
                None => self.plan_condition(condition, scope)?,
            };
            planned.push((when, self.plan_expr(result, scope)?));
        }
        let otherwise = otherwise.map(|otherwise| self.plan_expr(otherwise, scope)).transpose()?;
        spark::case(planned, otherwise, self.env.zone)
    }

    fn literal(&self, value: &Value) -> Result<Typed> {
        match value {
            Value::Number(digits, _) => spark::number(digits),
            Value::SingleQuotedString(text) => Ok(Typed::string(text)),
            Value::HexStringLiteral(digits) => {
                spark::typed_literal(&DataType::Binary, digits, &self.env)
            }
            Value::Boolean(value) => Ok(Typed::literal(*value)),
            Value::Null => Ok(Typed::null(&DataType::Null)),
            // A variable with no value, in a script that is only checked. Nothing may be concluded from it.
            Value::Placeholder(name) => {
                Ok(spark::volatile_kernel(name, Vec::new(), STRING, |_, rows| {
                    Ok(new_null_array(&STRING, rows))
                }))
            }
            other => Err(Diagnostic::unsupported(format_args!("the literal {other}"))),
        }
    }
}

/// Whether this is a variable with no value, in a script that is only checked.
pub fn is_unbound(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(ValueWithSpan { value: Value::Placeholder(_), span: _ }))
}

fn text(value: &ValueWithSpan) -> Result<&str> {
    match &value.value {
        Value::SingleQuotedString(text) => Ok(text),
        other => Err(Diagnostic::error(Code::Syntax, format!("{other} is not a string"))),
    }
}

fn escape(value: &ValueWithSpan) -> Result<char> {
    text(value)?.parse().map_err(|_| invalid("ESCAPE takes exactly one character").near(value.span))
}

fn interval(literal: &Interval) -> Result<Typed> {
    let Interval {
        value,
        leading_field,
        leading_precision: _,
        last_field,
        fractional_seconds_precision: _,
    } = literal;
    let Expr::Value(value) = &**value else {
        return Err(Diagnostic::unsupported("an interval whose amount is not a literal"));
    };
    let last = last_field.as_ref().map(ToString::to_string);
    match leading_field {
        Some(first) => spark::interval_in(text(value)?, &first.to_string(), last.as_deref()),
        None => spark::interval(text(value)?),
    }
}
