//! Operators, from the loosest to the tightest: `OR`, `AND`, `NOT`, predicates such as `IN`,
//! comparisons, `|`, `^`, `&`, shifts, `+ - ||`, `* / % DIV`, and signs.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use super::{Parser, node};
use crate::diagnostic::Result;
use crate::syntax::token::Kind;

/// An operator between two values.
enum Infix {
    Operator(BinaryOperator),
    /// The tree has no shifts that print as Spark's, so they become the functions that they are.
    Shift(&'static str),
}

impl Parser<'_> {
    pub fn expr(&mut self) -> Result<Expr> {
        self.nested(|parser| {
            let expr = parser.chain("OR", BinaryOperator::Or, Self::conjunction)?;
            parser.grow(1)?;
            Ok(expr)
        })
    }

    fn conjunction(&mut self) -> Result<Expr> {
        self.chain("AND", BinaryOperator::And, Self::negation)
    }

    fn chain(
        &mut self,
        word: &'static str,
        op: BinaryOperator,
        operand: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let first = operand(self)?;
        self.chain_from(first, word, op, operand)
    }

    /// Takes each `word operand` that follows, and keeps the tree low however many they are.
    fn chain_from(
        &mut self,
        first: Expr,
        word: &'static str,
        op: BinaryOperator,
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut rest = Vec::new();
        while self.eat(word) {
            rest.push(self.subtree(&operand)?);
        }
        if rest.is_empty() {
            return Ok(first);
        }
        self.grow(node::balanced_height(rest.len()))?;
        Ok(node::balanced(first, rest, &|left, right| node::binary(left, op.clone(), right)))
    }

    fn negation(&mut self) -> Result<Expr> {
        if !matches!(self.key(0), "NOT" | "!") {
            let value = self.value(0)?;
            return self.predicate(value);
        }
        self.skip(1);
        let negated = match self.nested(Self::negation)? {
            Expr::Exists { subquery, negated: false } => Expr::Exists { subquery, negated: true },
            other => node::not(other),
        };
        self.grow(1)?;
        Ok(negated)
    }

    fn predicate(&mut self, value: Expr) -> Result<Expr> {
        let negated = matches!(self.key(0), "NOT" | "!");
        let word = self.key(negated.into());
        if !matches!(
            (word, negated),
            ("IS", false) | ("BETWEEN" | "IN" | "LIKE" | "ILIKE" | "RLIKE" | "REGEXP", _)
        ) {
            return Ok(value);
        }
        self.skip(1 + usize::from(negated));
        let expr = Box::new(value);
        let predicate = match word {
            "IS" => self.is_test(expr)?,
            "BETWEEN" => {
                let low = self.operand()?;
                self.expect("AND")?;
                Expr::Between { expr, negated, low, high: self.operand()? }
            }
            "IN" if self.sees_subquery() => {
                Expr::InSubquery { expr, subquery: self.parens(Self::query)?, negated }
            }
            "IN" => Expr::InList { expr, list: self.paren_list(Self::expr)?, negated },
            "LIKE" | "ILIKE" => self.like(expr, negated, word == "ILIKE")?,
            _ => Expr::RLike { negated, expr, pattern: self.operand()?, regexp: false },
        };
        self.grow(1)?;
        Ok(predicate)
    }

    fn operand(&mut self) -> Result<Box<Expr>> {
        self.subtree(|parser| parser.value(0)).map(Box::new)
    }

    fn is_test(&mut self, expr: Box<Expr>) -> Result<Expr> {
        type Test = fn(Box<Expr>) -> Expr;
        const TESTS: [(&str, [Test; 2]); 4] = [
            ("NULL", [Expr::IsNull, Expr::IsNotNull]),
            ("TRUE", [Expr::IsTrue, Expr::IsNotTrue]),
            ("FALSE", [Expr::IsFalse, Expr::IsNotFalse]),
            ("UNKNOWN", [Expr::IsUnknown, Expr::IsNotUnknown]),
        ];
        let negated = self.eat("NOT");
        if self.eat("DISTINCT FROM") {
            let test = if negated { Expr::IsNotDistinctFrom } else { Expr::IsDistinctFrom };
            return Ok(test(expr, self.operand()?));
        }
        let tests = self
            .choose(&TESTS)
            .ok_or_else(|| self.expected("`NULL`, `TRUE`, `FALSE` or `DISTINCT FROM`"))?;
        Ok(tests[usize::from(negated)](expr))
    }

    fn like(&mut self, expr: Box<Expr>, negated: bool, ignore_case: bool) -> Result<Expr> {
        let any = matches!(self.key(0), "ANY" | "SOME" | "ALL") && self.key(1) == "(";
        let all = any && self.next().key == "ALL";
        let pattern =
            if any { Box::new(Expr::Tuple(self.paren_list(Self::expr)?)) } else { self.operand()? };
        let mut escape_char = None;
        if !any && self.key(0) == "ESCAPE" && self.peek(1).kind == Kind::String {
            self.skip(1);
            let span = self.peek(0).span;
            escape_char = Some(Value::SingleQuotedString(self.string()?).with_span(span));
        }
        // The tree has no LIKE ALL. All patterns match when there is not any that does not.
        let negated = negated != all;
        let like = match ignore_case {
            true => Expr::ILike { negated, any, expr, pattern, escape_char },
            false => Expr::Like { negated, any, expr, pattern, escape_char },
        };
        Ok(if all { node::not(like) } else { like })
    }

    /// An expression whose operators all bind tighter than `looser`, and than any predicate.
    pub(super) fn value(&mut self, looser: u8) -> Result<Expr> {
        let mut left = self.signed()?;
        while let Some((infix, precedence, length)) =
            self.infix().filter(|(_, precedence, _)| *precedence > looser)
        {
            if self.key(0) == "||" {
                left = self.chain_from(left, "||", BinaryOperator::StringConcat, |parser| {
                    parser.value(precedence)
                })?;
                continue;
            }
            let span = self.peek(0).span;
            self.skip(length);
            if matches!(self.key(0), "ANY" | "SOME" | "ALL") && self.is_subquery(self.at + 1) {
                return Err(self
                    .unsupported("comparisons with ANY or ALL")
                    .help("use `IN`, `EXISTS`, `min` or `max`"));
            }
            let right = self.subtree(|parser| parser.value(precedence))?;
            self.grow(1)?;
            left = match infix {
                Infix::Operator(op) => node::binary(left, op, right),
                Infix::Shift(function) => node::call(function, span, [left, right]),
            };
        }
        Ok(left)
    }

    /// The operator that comes next, its precedence, and its length in tokens.
    fn infix(&self) -> Option<(Infix, u8, usize)> {
        use BinaryOperator::*;
        let touching = |ahead| self.key(ahead) == ">" && !self.peek(ahead).spaced;
        let (op, precedence) = match self.key(0) {
            ">" if touching(1) && touching(2) => {
                return Some((Infix::Shift("shiftrightunsigned"), 5, 3));
            }
            ">" if touching(1) => return Some((Infix::Shift("shiftright"), 5, 2)),
            "<<" => return Some((Infix::Shift("shiftleft"), 5, 1)),
            "=" | "==" => (Eq, 1),
            "<=>" => (Spaceship, 1),
            "<>" | "!=" => (NotEq, 1),
            "<" => (Lt, 1),
            "<=" | "!>" => (LtEq, 1),
            ">" => (Gt, 1),
            ">=" | "!<" => (GtEq, 1),
            "|" => (BitwiseOr, 2),
            "^" => (BitwiseXor, 3),
            "&" => (BitwiseAnd, 4),
            "+" => (Plus, 6),
            "-" => (Minus, 6),
            "||" => (StringConcat, 6),
            "*" => (Multiply, 7),
            "/" => (Divide, 7),
            "%" => (Modulo, 7),
            "DIV" => (MyIntegerDivide, 7),
            _ => return None,
        };
        Some((Infix::Operator(op), precedence, 1))
    }

    fn signed(&mut self) -> Result<Expr> {
        let op = match self.key(0) {
            "-" if !self.sees_negative_number() => UnaryOperator::Minus,
            "+" => UnaryOperator::Plus,
            "~" => UnaryOperator::BitwiseNot,
            _ => return self.postfixed(),
        };
        self.skip(1);
        let expr = Box::new(self.nested(Self::signed)?);
        self.grow(1)?;
        Ok(Expr::UnaryOp { op, expr })
    }
}
