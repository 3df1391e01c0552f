//! Turns a statement's lexemes into tokens, and puts the values of variables in as it goes.
//!
//! A value becomes part of one string or quoted name, or one literal, or one name. It is never
//! read as keywords or operators.

use std::borrow::Cow;
use std::collections::BTreeMap;

use sqlparser::tokenizer::Span;

use super::identifier::constant_text;
use super::lexer::{Lexeme, LexemeKind, lexemes, variable_reference};
use super::notebook::MAGIC;
use super::parser::Parser;
use super::token::{Kind, Token, unescape};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};

/// The values of `:name` and `${name}`, as text. Names ignore case.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    given: BTreeMap<String, Value>,
    /// Those made by `DECLARE`, which only a bare name in `IDENTIFIER(..)` reads as text.
    declared: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct Value {
    text: String,
    is_string: bool,
}

impl Variables {
    /// Sets a value that a bare `${name}` reads as one name or one literal.
    pub fn set(&mut self, name: &str, text: impl Into<String>) {
        self.given.insert(name.to_lowercase(), Value { text: text.into(), is_string: false });
    }

    /// Sets a value that is a string wherever it stands.
    pub fn set_string(&mut self, name: &str, text: impl Into<String>) {
        self.given.insert(name.to_lowercase(), Value { text: text.into(), is_string: true });
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.given.get(&name.to_lowercase()).map(|value| value.text.as_str())
    }

    pub fn remove(&mut self, name: &str) {
        self.given.remove(&name.to_lowercase());
    }

    /// Sets a declared variable's text, or with `None` takes it away.
    pub fn set_declared(&mut self, name: &str, text: Option<&str>) {
        match text {
            Some(text) => self.declared.insert(name.to_lowercase(), text.into()),
            None => self.declared.remove(&name.to_lowercase()),
        };
    }

    /// The text that a bare name stands for in `IDENTIFIER(..)`.
    fn text_of(&self, name: &str) -> Result<String> {
        match self.declared.get(&name.to_lowercase()) {
            Some(declared) => Ok(declared.clone()),
            None => Ok(self.value(name)?.text.clone()),
        }
    }

    fn value(&self, name: &str) -> Result<&Value> {
        self.given.get(&name.to_lowercase()).ok_or_else(|| {
            Diagnostic::error(Code::Variable, format!("the variable `{name}` is not set"))
                .help(format!("set it with `-v {name}=VALUE`"))
                .maybe_help(did_you_mean(name, self.given.keys()))
        })
    }
}

/// What to do with variables.
#[derive(Clone, Copy)]
pub(super) enum Binding<'v> {
    /// The text is no script, so `${x}` in a string is just text.
    Never,
    /// Leave stand-ins.
    Later,
    Now(&'v Variables),
}

pub(super) struct Tokenizer<'a, 'v> {
    text: &'a str,
    magic: bool,
    binding: Binding<'v>,
    tokens: Vec<Token<'a>>,
    last_end: usize,
    /// Whether the statement has to be read again when its variables are known.
    pub is_unbound: bool,
}

/// The tokens of a text that is no script. They have no spans.
pub(super) fn without_variables(text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokenizer = Tokenizer::new(text, false, Binding::Never);
    for lexeme in lexemes(text) {
        tokenizer.push(&lexeme, Span::empty())?;
    }
    tokenizer.finish()
}

impl<'a, 'v> Tokenizer<'a, 'v> {
    pub fn new(text: &'a str, magic: bool, binding: Binding<'v>) -> Self {
        Self { text, magic, binding, tokens: Vec::new(), last_end: 0, is_unbound: false }
    }

    pub fn push(&mut self, lexeme: &Lexeme, span: Span) -> Result<()> {
        if lexeme.kind == LexemeKind::Comment {
            return Ok(());
        }
        let first = self.tokens.len();
        self.decode(lexeme.kind, &self.text[lexeme.range.clone()])
            .map_err(|error| error.near(span))?;
        place(&mut self.tokens[first..], span, lexeme.range.start > self.last_end);
        self.last_end = lexeme.range.end;
        Ok(())
    }

    /// The tokens, with each `IDENTIFIER(..)` replaced by its name. The last is [`Kind::End`].
    pub fn finish(&mut self) -> Result<Vec<Token<'a>>> {
        let mut pending = std::mem::take(&mut self.tokens).into_iter();
        let mut tokens = Vec::with_capacity(pending.len() + 1);
        while let Some(token) = pending.next() {
            let rest = pending.as_slice();
            let Some(close) = (token.key == "IDENTIFIER").then(|| closing(rest)).flatten() else {
                tokens.push(token);
                continue;
            };
            let span = token.span.union(&rest[close].span);
            let mut name = self.identifier(&rest[1..close]).map_err(|error| error.near(span))?;
            place(&mut name, span, token.spaced);
            tokens.append(&mut name);
            pending.nth(close);
        }
        let span = tokens.last().map_or(Span::empty(), |last| last.span);
        tokens.push(Token { span, ..Token::new(Kind::End, "") });
        Ok(tokens)
    }

    fn decode(&mut self, kind: LexemeKind, text: &'a str) -> Result<()> {
        let token = match kind {
            LexemeKind::Word => Token::new(Kind::Word, text),
            LexemeKind::Number => Token::new(Kind::Number, text),
            LexemeKind::Symbol => Token::new(Kind::Symbol, text),
            LexemeKind::Unclosed | LexemeKind::Comment => Token::new(Kind::Unclosed, text),
            LexemeKind::QuotedName => Token::new(
                Kind::QuotedName,
                self.fill(&text[1..text.len() - 1], |part| part.replace("``", "`"))?,
            ),
            LexemeKind::String => self.string(text)?,
            LexemeKind::Variable => return self.variable(text),
        };
        self.tokens.push(token);
        Ok(())
    }

    fn string(&mut self, text: &'a str) -> Result<Token<'a>> {
        let first = char::from(text.as_bytes()[0]).to_ascii_lowercase();
        let mut body = Cow::from(&text[if first.is_alphabetic() { 2 } else { 1 }..text.len() - 1]);
        // A string holds the same line breaks however its script was saved.
        if body.contains('\n') && !matches!(self.binding, Binding::Never) {
            body = body.replace("\r\n", "\n").into();
            if self.magic {
                body = body
                    .replace(&format!("\n{MAGIC} "), "\n")
                    .replace(&format!("\n{MAGIC}\n"), "\n\n")
                    .into();
            }
        }
        Ok(match first {
            'x' => Token::new(Kind::Hex, self.fill(&body, str::to_owned)?),
            'r' => Token::new(Kind::String, self.fill(&body, str::to_owned)?),
            quote => Token::new(Kind::String, self.fill(&body, |part| unescape(part, quote))?),
        })
    }

    /// The text with each `${name}` replaced by its value, and what lies between them decoded.
    fn fill(&mut self, text: &str, decode: impl Fn(&str) -> String) -> Result<String> {
        let mut filled = String::new();
        let mut done = 0;
        for (at, _) in text.match_indices('$') {
            let Some(name) = variable_reference(&text[at..]) else { continue };
            match self.binding {
                Binding::Never => {}
                Binding::Later => self.is_unbound = true,
                Binding::Now(variables) => {
                    filled += &decode(&text[done..at]);
                    filled += &variables.value(name)?.text;
                    done = at + name.len() + "${}".len();
                }
            }
        }
        Ok(filled + &decode(&text[done..]))
    }

    fn variable(&mut self, text: &'a str) -> Result<()> {
        let variables = match self.binding {
            Binding::Never => {
                return Err(Diagnostic::error(
                    Code::Variable,
                    format!("`{text}` cannot be used here"),
                )
                .help("variables work in scripts only"));
            }
            Binding::Later => {
                self.is_unbound = true;
                self.tokens.push(Token::new(Kind::Unbound, text));
                return Ok(());
            }
            Binding::Now(variables) => variables,
        };
        let alone = variable_reference(text).filter(|name| name.len() + "${}".len() == text.len());
        if let Some(name) = text.strip_prefix(':').or(alone) {
            let value = variables.value(name)?;
            if value.is_string || alone.is_none() {
                self.tokens.push(Token::new(Kind::String, value.text.clone()));
                return Ok(());
            }
        }
        let value = self.fill(text, str::to_owned)?;
        self.tokens.extend(one_literal(&value).or_else(|| one_name(&value)).ok_or_else(|| {
            Diagnostic::error(
                Code::Variable,
                format!("`{text}` must be one name or one literal, but it is `{value}`"),
            )
            .help(format!("for a string, write '{text}'"))
        })?);
        Ok(())
    }

    /// The name that `IDENTIFIER(argument)` stands for.
    fn identifier(&mut self, argument: &[Token]) -> Result<Vec<Token<'a>>> {
        let variables = match self.binding {
            Binding::Never => &Variables::default(),
            Binding::Now(variables) => variables,
            Binding::Later => {
                self.is_unbound = true;
                return Ok(vec![Token::new(Kind::Unbound, "IDENTIFIER(..)")]);
            }
        };
        let span = argument.last().map_or(Span::empty(), |last| last.span);
        let tokens = [argument, &[Token { span, ..Token::new(Kind::End, "") }]].concat();
        let mut parser = Parser::new(&tokens);
        let expr = parser.expr()?;
        parser.expect_end()?;
        let text = constant_text(&expr, &|name| variables.text_of(name))?;
        one_name(&text).ok_or_else(|| {
            Diagnostic::error(Code::Variable, format!("IDENTIFIER(..) must be one name, but it is `{text}`"))
                .help("put backticks around a part that has other characters than letters, digits and `_`")
        })
    }
}

/// Gives the tokens that one piece of the script became that piece's place.
fn place(tokens: &mut [Token], span: Span, spaced: bool) {
    for (index, token) in tokens.iter_mut().enumerate() {
        token.span = span;
        token.spaced = spaced && index == 0;
    }
}

/// The index of the `)` that closes the `(` that `tokens` start with.
fn closing(tokens: &[Token]) -> Option<usize> {
    tokens.first().filter(|first| first.key == "(")?;
    let mut depth = 0;
    tokens.iter().take_while(|token| token.key != "IDENTIFIER").position(|token| {
        depth += i32::from(token.key == "(") - i32::from(token.key == ")");
        depth == 0
    })
}

/// The tokens of a value, unless it hides something in a comment or has an `IDENTIFIER(..)`.
fn value_tokens(value: &str) -> Option<Vec<Token<'static>>> {
    let mut tokenizer = Tokenizer::new(value, false, Binding::Never);
    for lexeme in lexemes(value) {
        tokenizer.decode(lexeme.kind, &value[lexeme.range]).ok()?;
    }
    Some(tokenizer.tokens.into_iter().map(Token::into_owned).collect())
}

fn one_literal(value: &str) -> Option<Vec<Token<'static>>> {
    let tokens = value_tokens(value)?;
    match tokens.as_slice() {
        [only] if only.is_literal() || matches!(&*only.key, "TRUE" | "FALSE" | "NULL") => {
            Some(tokens)
        }
        [ty, text] if matches!(&*ty.key, "DATE" | "TIMESTAMP") && text.kind == Kind::String => {
            Some(tokens)
        }
        [sign, number] if sign.key == "-" && number.kind == Kind::Number => {
            Some(vec![Token::new(Kind::Number, format!("-{}", number.text))])
        }
        _ => None,
    }
}

/// The parts are quoted, so that none is a keyword.
fn one_name(value: &str) -> Option<Vec<Token<'static>>> {
    let tokens = value_tokens(value).filter(|tokens| tokens.len() % 2 == 1)?;
    let checked = tokens.into_iter().enumerate().map(|(index, token)| match index % 2 {
        0 => token.is_name().then(|| Token::new(Kind::QuotedName, token.text)),
        _ => (token.key == ".").then_some(token),
    });
    checked.collect()
}
