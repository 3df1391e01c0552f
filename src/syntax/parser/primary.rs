//! The operands of operators: names, parentheses, `CASE`, lambdas, and what may follow them.

use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, CastKind, Expr, FunctionArguments, Ident, JsonPath,
    JsonPathElem, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
    Subscript,
};

use super::{Parser, node, syntax_error, words};
use crate::diagnostic::Result;
use crate::syntax::star_except;

impl Parser<'_> {
    /// An operand with its fields, subscripts and `::` casts.
    pub(super) fn postfixed(&mut self) -> Result<Expr> {
        let mut expr = self.primary()?;
        loop {
            expr = match self.key(0) {
                "." | "[" => self.access(expr)?,
                ":" => self.json_path(expr)?,
                cast @ ("::" | "?::") => {
                    self.skip(1);
                    self.cast_to(
                        if cast == "::" { CastKind::DoubleColon } else { CastKind::TryCast },
                        expr,
                    )?
                }
                _ => return self.refuse_collation().map(|()| expr),
            };
            self.grow(1)?;
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        if let Some(literal) = self.literal()? {
            return Ok(literal);
        }
        match self.key(0) {
            "(" => self.parenthesized(),
            "CASE" if !self.ends_name(1) => self.case(),
            "EXISTS" if self.is_subquery(self.at + 1) => {
                self.skip(1);
                Ok(Expr::Exists { subquery: self.parens(Self::query)?, negated: false })
            }
            "ORDER" | "GROUP" if self.key(1) == "BY" => Err(self.expected("an expression")),
            word if (words::is_clause(word) || word == "NOT") && !self.ends_name(1) => {
                Err(self.expected("an expression"))
            }
            _ if self.peek(0).is_name() => self.named(),
            _ => Err(self.expected("an expression")),
        }
    }

    /// Whether the token `ahead` shows that the keyword before it is a column's name.
    pub(super) fn ends_name(&self, ahead: usize) -> bool {
        matches!(self.key(ahead), "," | "." | "=" | ")" | "FROM" | "AS" | "IS")
    }

    /// A column, a call, or a lambda with one parameter.
    fn named(&mut self) -> Result<Expr> {
        let is_bare_function = words::is_bare_function(self.key(0));
        let mut parts = vec![self.ident()?];
        if self.key(0) == "->" {
            return self.lambda(OneOrManyWithParens::One(parameter(parts.remove(0))));
        }
        while self.key(0) == "." && self.peek(1).is_name() {
            self.skip(1);
            parts.push(self.ident()?);
        }
        self.grow(parts.len() - 1)?;
        Ok(match parts.len() {
            // In `REPLACE WHERE a = b (SELECT ..)`, the parenthesis starts no arguments.
            _ if self.key(0) == "(" && self.key(1) != "SELECT" => self.call(parts)?,
            1 if is_bare_function => Expr::Function(node::function(parts, FunctionArguments::None)),
            1 => Expr::Identifier(parts.remove(0)),
            _ => Expr::CompoundIdentifier(parts),
        })
    }

    fn lambda(&mut self, params: OneOrManyWithParens<LambdaFunctionParameter>) -> Result<Expr> {
        self.expect("->")?;
        Ok(Expr::Lambda(LambdaFunction {
            params,
            body: Box::new(self.expr()?),
            syntax: LambdaSyntax::Arrow,
        }))
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        if self.sees_subquery() {
            return Ok(Expr::Subquery(self.parens(Self::query)?));
        }
        if self.after_parens(self.at) == "->" {
            let params = self.idents()?.into_iter().map(parameter).collect();
            return self.lambda(OneOrManyWithParens::Many(params));
        }
        let mut values = self.paren_list(Self::struct_value)?;
        if let [Expr::Named { expr: _, name }] = values.as_slice() {
            return Err(syntax_error(
                format!("expected `)`, but found `{}`", name.value),
                name.span,
            )
            .help("is an operator or a comma missing? An alias goes after the parenthesis"));
        }
        Ok(match values.len() {
            _ if values.iter().any(|value| {
                matches!(
                    value,
                    Expr::Named { .. } | Expr::Wildcard(_) | Expr::QualifiedWildcard(..)
                ) || star_except(value).is_some()
            }) =>
            {
                Expr::Struct { values, fields: Vec::new() }
            }
            1 => Expr::Nested(Box::new(values.remove(0))),
            _ => Expr::Tuple(values),
        })
    }

    /// `expr [[AS] name]`, `*` or `t.*`.
    pub(super) fn struct_value(&mut self) -> Result<Expr> {
        if let Some(star) = self.star()? {
            return Ok(star);
        }
        let expr = self.expr()?;
        if self.eat("AS") || self.sees_bare_alias() && matches!(self.key(1), "," | ")") {
            return Ok(Expr::Named { expr: Box::new(expr), name: self.ident()? });
        }
        Ok(expr)
    }

    /// `*` or `t.*` among arguments. The tree has no place for its `EXCEPT (..)`, so that becomes an
    /// operator, which [`crate::syntax::star_except`] reads back.
    pub(super) fn star(&mut self) -> Result<Option<Expr>> {
        let token = node::token(self.peek(0).span);
        let star = match self.wildcard()? {
            None => return Ok(None),
            Some(qualifier) if qualifier.is_empty() => Expr::Wildcard(token),
            Some(qualifier) => Expr::QualifiedWildcard(qualifier.into(), token),
        };
        Ok(Some(match self.after("EXCEPT", |parser| parser.paren_list(Self::column))? {
            Some(names) => {
                node::binary(star, BinaryOperator::Custom("EXCEPT".into()), Expr::Tuple(names))
            }
            None => star,
        }))
    }

    /// The qualifier of the `*` or `t.*` that comes next.
    pub(super) fn wildcard(&mut self) -> Result<Option<Vec<Ident>>> {
        let parts = (0..)
            .take_while(|part| self.peek(2 * part).is_name() && self.key(2 * part + 1) == ".")
            .count();
        if self.key(2 * parts) != "*" {
            return Ok(None);
        }
        let mut qualifier = Vec::new();
        while !self.eat("*") {
            qualifier.push(self.ident()?);
            self.skip(1);
        }
        Ok(Some(qualifier))
    }

    fn case(&mut self) -> Result<Expr> {
        let case_token = node::token(self.next().span);
        let operand = if self.sees("WHEN") { None } else { Some(Box::new(self.expr()?)) };
        self.expect("WHEN")?;
        let conditions = self.separated("WHEN", |parser| {
            let condition = parser.expr()?;
            parser.expect("THEN")?;
            Ok(CaseWhen { condition, result: parser.expr()? })
        })?;
        let else_result = self.after("ELSE", Self::expr)?.map(Box::new);
        let end_token = node::token(self.peek(0).span);
        self.expect("END")?;
        Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
    }

    /// `.field` and `[index]`.
    fn access(&mut self, value: Expr) -> Result<Expr> {
        let field = |name| AccessExpr::Dot(Expr::Identifier(name));
        let (root, mut access_chain) = match value {
            Expr::CompoundIdentifier(mut parts) => {
                (Expr::Identifier(parts.remove(0)), parts.into_iter().map(field).collect())
            }
            other => (other, Vec::new()),
        };
        while matches!(self.key(0), "." | "[") {
            access_chain.push(match self.eat(".") {
                true => field(self.ident()?),
                false => AccessExpr::Subscript(Subscript::Index { index: self.subscript()? }),
            });
            self.grow(1)?;
        }
        Ok(Expr::CompoundFieldAccess { root: Box::new(root), access_chain })
    }

    fn subscript(&mut self) -> Result<Expr> {
        self.expect("[")?;
        self.refuse_phrase(
            "* ]",
            "`[*]` outside a JSON path",
            "`array.field` is that field of each element",
        )?;
        let index = self.expr()?;
        self.expect("]")?;
        Ok(index)
    }

    /// `payload:store.items[0]`.
    fn json_path(&mut self, value: Expr) -> Result<Expr> {
        self.skip(1);
        let mut path = vec![match self.key(0) {
            "[" => JsonPathElem::ColonBracket { key: self.json_subscript()? },
            _ => self.json_key()?,
        }];
        while matches!(self.key(0), "." | "[") {
            path.push(if self.eat(".") {
                self.json_key()?
            } else {
                JsonPathElem::Bracket { key: self.json_subscript()? }
            });
        }
        Ok(Expr::JsonAccess { value: Box::new(value), path: JsonPath { path } })
    }

    fn json_subscript(&mut self) -> Result<Expr> {
        let star = node::token(self.peek(1).span);
        if self.eat("[ * ]") { Ok(Expr::Wildcard(star)) } else { self.subscript() }
    }

    fn json_key(&mut self) -> Result<JsonPathElem> {
        let key = self.ident()?;
        Ok(JsonPathElem::Dot { key: key.value, quoted: key.quote_style.is_some() })
    }
}

fn parameter(name: Ident) -> LambdaFunctionParameter {
    LambdaFunctionParameter { name, data_type: None }
}
