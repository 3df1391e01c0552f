//! Calls and their windows. The calls that have keywords between their arguments, such as
//! `substring(s FROM 2)`, become the plain calls that Spark has for them.

use sqlparser::ast::{
    CastKind, DuplicateTreatment, Expr, FunctionArg, Ident, NullTreatment, WindowFrame,
    WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};
use sqlparser::tokenizer::Span;

use super::{Parser, node};
use crate::diagnostic::Result;

impl Parser<'_> {
    /// What follows a function's name.
    pub(super) fn call(&mut self, name: Vec<Ident>) -> Result<Expr> {
        let (word, span) = match name.as_slice() {
            [only] if only.quote_style.is_none() => (only.value.to_ascii_lowercase(), only.span),
            _ => return self.plain_call(name),
        };
        match word.as_str() {
            "cast" => self.parens(|parser| parser.cast(CastKind::Cast)),
            "try_cast" => self.parens(|parser| parser.cast(CastKind::TryCast)),
            "struct" => Ok(Expr::Struct {
                values: self.paren_list0(Self::struct_value)?,
                fields: Vec::new(),
            }),
            "extract" => self.parens(|parser| parser.extract(span)),
            "trim" if self.has_argument_keyword("FROM") => self.parens(|parser| parser.trim(span)),
            "position" if self.has_argument_keyword("IN") => {
                self.keyword_call(&word, span, &["IN"])
            }
            "substring" | "substr" if self.has_argument_keyword("FROM") => {
                self.keyword_call(&word, span, &["FROM", "FOR"])
            }
            "overlay" if self.has_argument_keyword("PLACING") => {
                self.keyword_call(&word, span, &["PLACING", "FROM", "FOR"])
            }
            _ => self.plain_call(name),
        }
    }

    /// Whether `word` stands right inside the parentheses that open here.
    fn has_argument_keyword(&self, word: &str) -> bool {
        let mut index = self.at + 1;
        let mut depth = 0;
        while index < self.closers[self.at] {
            match &*self.tokens[index].key {
                "(" => index = self.closers[index],
                "CASE" | "[" => depth += 1,
                "END" | "]" if depth > 0 => depth -= 1,
                key if key == word && depth == 0 => return true,
                _ => {}
            }
            index += 1;
        }
        false
    }

    fn keyword_call(&mut self, name: &str, span: Span, keywords: &[&'static str]) -> Result<Expr> {
        self.parens(|parser| {
            let mut args = vec![parser.argument_value()?];
            for keyword in keywords {
                match parser.after(keyword, Self::argument_value)? {
                    Some(argument) => args.push(argument),
                    None => break,
                }
            }
            Ok(node::call(name, span, args))
        })
    }

    /// An argument that a keyword such as `IN` may follow.
    pub(super) fn argument_value(&mut self) -> Result<Expr> {
        let value = self.nested(|parser| parser.value(0))?;
        self.grow(1)?;
        Ok(value)
    }

    fn cast(&mut self, kind: CastKind) -> Result<Expr> {
        let value = self.expr()?;
        self.expect("AS")?;
        self.cast_to(kind, value)
    }

    fn extract(&mut self, span: Span) -> Result<Expr> {
        let field = if self.peek(0).is_name() { self.ident()?.value } else { self.string()? };
        self.expect("FROM")?;
        Ok(node::call("date_part", span, [node::string(field, span), self.expr()?]))
    }

    fn trim(&mut self, span: Span) -> Result<Expr> {
        let name = self
            .choose(&[("BOTH", "trim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")])
            .unwrap_or("trim");
        let characters = if self.sees("FROM") { None } else { Some(self.expr()?) };
        self.expect("FROM")?;
        Ok(node::call(name, span, characters.into_iter().chain([self.expr()?])))
    }

    fn plain_call(&mut self, name: Vec<Ident>) -> Result<Expr> {
        self.expect("(")?;
        let distinct =
            self.quantifier().filter(|&distinct| distinct).map(|_| DuplicateTreatment::Distinct);
        let args = if self.sees(")") { Vec::new() } else { self.list(Self::argument)? };
        let mut function = node::function(name, node::arguments(args, distinct));
        function.null_treatment = self.null_treatment();
        self.expect(")")?;
        if self.eat("WITHIN GROUP") {
            self.expect("( ORDER BY")?;
            function.within_group = self.list(Self::sort_key)?;
            self.expect(")")?;
        }
        if self.eat("FILTER ( WHERE") {
            function.filter = Some(Box::new(self.expr()?));
            self.expect(")")?;
        }
        function.null_treatment = function.null_treatment.or_else(|| self.null_treatment());
        function.over = self.after("OVER", Self::window)?;
        Ok(Expr::Function(function))
    }

    /// `DISTINCT` is true and `ALL` false, unless the word is a column's name.
    pub(super) fn quantifier(&mut self) -> Option<bool> {
        if self.ends_name(1) { None } else { self.choose(&[("DISTINCT", true), ("ALL", false)]) }
    }

    fn null_treatment(&mut self) -> Option<NullTreatment> {
        self.choose(&[
            ("IGNORE NULLS", NullTreatment::IgnoreNulls),
            ("RESPECT NULLS", NullTreatment::RespectNulls),
        ])
    }

    pub(super) fn argument(&mut self) -> Result<FunctionArg> {
        if self.key(1) == "=>" {
            let name = self.ident()?;
            self.skip(1);
            return Ok(node::named(name, self.expr()?));
        }
        let value = match self.star()? {
            Some(star) => star,
            None => self.expr()?,
        };
        Ok(FunctionArg::Unnamed(value.into()))
    }

    pub(super) fn window(&mut self) -> Result<WindowType> {
        if !self.sees("(") {
            return self.ident().map(WindowType::NamedWindow);
        }
        self.parens(|parser| {
            if parser.peek(0).is_name() && parser.key(1) == ")" {
                return parser.ident().map(WindowType::NamedWindow);
            }
            let partition_by = if parser.eat_any(&["PARTITION BY", "DISTRIBUTE BY"]) {
                parser.list(Self::expr)?
            } else {
                Vec::new()
            };
            let order_by = if parser.eat_any(&["ORDER BY", "SORT BY"]) {
                parser.list(Self::sort_key)?
            } else {
                Vec::new()
            };
            Ok(WindowType::WindowSpec(WindowSpec {
                window_name: None,
                partition_by,
                order_by,
                window_frame: parser.frame()?,
            }))
        })
    }

    fn frame(&mut self) -> Result<Option<WindowFrame>> {
        let Some(units) =
            self.choose(&[("ROWS", WindowFrameUnits::Rows), ("RANGE", WindowFrameUnits::Range)])
        else {
            return Ok(None);
        };
        let between = self.eat("BETWEEN");
        let start_bound = self.frame_bound()?;
        let end_bound =
            between.then(|| self.expect("AND").and_then(|()| self.frame_bound())).transpose()?;
        Ok(Some(WindowFrame { units, start_bound, end_bound }))
    }

    fn frame_bound(&mut self) -> Result<WindowFrameBound> {
        if self.eat("CURRENT ROW") {
            return Ok(WindowFrameBound::CurrentRow);
        }
        let distance = if self.eat("UNBOUNDED") { None } else { Some(Box::new(self.expr()?)) };
        if self.eat("PRECEDING") {
            return Ok(WindowFrameBound::Preceding(distance));
        }
        self.expect("FOLLOWING")?;
        Ok(WindowFrameBound::Following(distance))
    }
}
