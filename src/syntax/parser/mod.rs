//! A recursive-descent parser for Spark's grammar, with one method for each rule.
//!
//! It never backtracks, so it takes linear time, and an error points at the very token that does
//! not fit. Spark reserves almost no keyword, so a word is a keyword only where a rule asks for it.
//! This file is the cursor that the rules move.

mod alter;
mod amend;
mod call;
mod catalog;
mod expr;
mod from;
mod inspect;
mod literal;
#[cfg(test)]
mod manual;
mod merge;
mod node;
mod primary;
mod query;
mod refuse;
mod setting;
mod statement;
mod table;
mod types;
mod upkeep;
mod words;
mod write;

use std::ops::Range;

use itertools::Itertools;
pub(super) use node::select;
pub use node::select_of;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;
pub(super) use words::is_reserved;

use super::Name;
use super::token::{Kind, Token};
use crate::diagnostic::{Code, Diagnostic, Result, grouped, nearest};

/// How deep brackets, calls, `CASE`s and subqueries may nest.
pub(super) const MAX_NESTING: usize = 200;
/// How high a tree may grow, also by operators or joins in a row. Later stages recurse over it.
pub(super) const MAX_HEIGHT: usize = 1000;

pub(super) struct Parser<'a> {
    /// The last one is [`Kind::End`].
    tokens: &'a [Token<'a>],
    at: usize,
    /// For each `(`, the index of its `)`, or of the end.
    closers: Vec<usize>,
    /// The keywords that were looked for at this token, for the help if nothing fits.
    tried: Vec<&'static str>,
    nesting: usize,
    /// The height of the highest tree built so far in the current [`Self::subtree`].
    height: usize,
    values_rows: Vec<Range<usize>>,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: &'a [Token<'a>]) -> Self {
        let mut closers = vec![tokens.len() - 1; tokens.len()];
        let mut open = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            match &*token.key {
                "(" => open.push(index),
                ")" if let Some(opener) = open.pop() => closers[opener] = index,
                _ => {}
            }
        }
        Self {
            tokens,
            at: 0,
            closers,
            tried: Vec::new(),
            nesting: 0,
            height: 0,
            values_rows: Vec::new(),
        }
    }

    /// The ranges of tokens that were rows of `VALUES`.
    pub fn values_rows(&self) -> &[Range<usize>] {
        &self.values_rows
    }

    fn token_at(&self, index: usize) -> &'a Token<'a> {
        &self.tokens[index.min(self.tokens.len() - 1)]
    }

    fn peek(&self, ahead: usize) -> &'a Token<'a> {
        self.token_at(self.at + ahead)
    }

    fn key(&self, ahead: usize) -> &'a str {
        &self.peek(ahead).key
    }

    fn at_end(&self) -> bool {
        self.peek(0).kind == Kind::End
    }

    fn next(&mut self) -> &'a Token<'a> {
        let token = self.peek(0);
        self.skip(1);
        token
    }

    fn skip(&mut self, count: usize) {
        self.at = (self.at + count).min(self.tokens.len() - 1);
        self.tried.clear();
    }

    /// From `start` to the last token taken.
    fn span_from(&self, start: Span) -> Span {
        start.union(&self.token_at(self.at.saturating_sub(1)).span)
    }

    /// Whether the keywords and symbols of `phrase`, such as `ORDER BY`, come next.
    fn sees(&self, phrase: &str) -> bool {
        phrase.as_bytes().first() == self.key(0).as_bytes().first()
            && phrase.split(' ').enumerate().all(|(ahead, word)| self.key(ahead) == word)
    }

    fn eat(&mut self, phrase: &'static str) -> bool {
        let found = self.sees(phrase);
        if found {
            self.skip(1 + phrase.bytes().filter(|&byte| byte == b' ').count());
        } else {
            self.tried.push(phrase);
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&'static str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// The value of the first phrase that comes next.
    fn choose<T: Clone>(&mut self, choices: &[(&'static str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, value)| value.clone())
    }

    fn expect(&mut self, phrase: &'static str) -> Result<()> {
        match phrase.split(' ').find(|word| !self.eat(word)) {
            Some(missing) => Err(self.expected(&format!("`{missing}`"))),
            None => Ok(()),
        }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    /// Parses what follows `phrase`, if that comes next.
    fn after<T>(
        &mut self,
        phrase: &'static str,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(phrase) { parse(self).map(Some) } else { Ok(None) }
    }

    fn separated<T>(
        &mut self,
        by: &'static str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(by) {
            items.push(item(self)?);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.separated(",", item)
    }

    /// The list that follows `phrase`. Empty if that does not come next.
    fn list_after<T>(
        &mut self,
        phrase: &'static str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.after(phrase, |parser| parser.list(item))?.unwrap_or_default())
    }

    fn parens<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let parsed = inside(self)?;
        self.expect(")")?;
        Ok(parsed)
    }

    fn paren_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parens(|parser| parser.list(item))
    }

    /// A list in parentheses that may be empty.
    fn paren_list0<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.paren_list(item) }
    }

    /// Every rule that can contain itself goes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self
                .too_large(format!("the statement is nested more than {MAX_NESTING} levels deep"))
                .help("give the inner parts names, with `WITH` or with temporary views"));
        }
        self.nesting += 1;
        let parsed = stacker::maybe_grow(256 << 10, 4 << 20, || self.subtree(parse));
        self.nesting -= 1;
        parsed
    }

    /// Parses a tree whose height does not add to that of its siblings.
    fn subtree<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let siblings = std::mem::take(&mut self.height);
        let parsed = parse(self);
        self.height = self.height.max(siblings);
        parsed
    }

    /// Notes that nodes were put on top of the current subtree.
    fn grow(&mut self, levels: usize) -> Result<()> {
        self.height += levels;
        if self.height <= MAX_HEIGHT {
            return Ok(());
        }
        Err(self
            .too_large(format!(
                "more than {} operators or joins apply one after another",
                grouped(MAX_HEIGHT as u64)
            ))
            .help("group them in parentheses, or compute the result in steps"))
    }

    fn too_large(&self, message: String) -> Diagnostic {
        Diagnostic::error(Code::TooLarge, message).near(self.peek(0).span)
    }

    fn ident(&mut self) -> Result<Ident> {
        let token = self.peek(0);
        if !token.is_name() {
            return Err(self.expected("a name"));
        }
        // sqlparser prints such a name so that it reads back as another.
        if token.text.contains("``") || token.text.contains("\\`") {
            return Err(
                self.unsupported("a name in which a backtick follows a backtick or a backslash")
            );
        }
        self.skip(1);
        let quote_style = (token.kind == Kind::QuotedName).then_some('`');
        Ok(Ident { value: token.text.to_string(), quote_style, span: token.span })
    }

    /// `(a, b)`.
    fn idents(&mut self) -> Result<Vec<Ident>> {
        self.paren_list(Self::ident)
    }

    /// The `(a, b)` that follows `phrase`. Empty if that does not come next.
    fn idents_after(&mut self, phrase: &'static str) -> Result<Vec<Ident>> {
        Ok(self.after(phrase, Self::idents)?.unwrap_or_default())
    }

    /// `a.b.c`, of any length.
    pub fn path(&mut self) -> Result<Vec<Ident>> {
        self.separated(".", Self::ident)
    }

    /// The name of a table or another object in the catalog.
    fn name(&mut self) -> Result<Name> {
        self.name_parts().map(|parts| Name::from(parts.as_slice()))
    }

    fn name_parts(&mut self) -> Result<Vec<Ident>> {
        if words::is_clause(self.key(0)) && self.key(1) != "." {
            return Err(self.expected("a name"));
        }
        let parts = self.path()?;
        let name = Name::from(parts.as_slice());
        if self.key(0) == "-" && !self.peek(0).spaced {
            return Err(syntax_error("a name with a dash needs backticks", name.span)
                .help(format!("write `{}-{}`", name.last(), self.peek(1).text)));
        }
        if parts.len() > 3 {
            return Err(syntax_error(
                format!("the name {name} has more than three parts"),
                name.span,
            )
            .help("a full name is catalog.schema.table"));
        }
        Ok(parts)
    }

    /// The error for a token that no rule takes.
    fn expected(&self, what: &str) -> Diagnostic {
        let token = self.peek(0);
        let found = match token.kind {
            Kind::Unclosed => return refuse::unclosed(token),
            Kind::End => "the end of the statement".to_owned(),
            _ => format!(
                "`{}`",
                token.to_string().trim_matches('`').chars().take(40).collect::<String>()
            ),
        };
        let previous = &self.tokens[self.at.saturating_sub(1)];
        let help = refuse::hint(previous, token, self.peek(1))
            .or_else(|| self.misspelling(previous))
            .or_else(|| self.choices());
        syntax_error(format!("expected {what}, but found {found}"), token.span).maybe_help(help)
    }

    /// The fault may lie one word back, as a misspelled keyword passes for an alias.
    fn misspelling(&self, previous: &Token) -> Option<String> {
        let partly_seen = self
            .tried
            .iter()
            .find(|phrase| phrase.split_once(' ').is_some_and(|(first, _)| first == self.key(0)));
        let misspelled = |word: &Token| {
            let keywords = self
                .tried
                .iter()
                .filter_map(|phrase| phrase.split(' ').next())
                .filter(|keyword| keyword.len() > 2);
            nearest(&word.key, keywords)
                .filter(|keyword| word.kind == Kind::Word && word.key != *keyword)
        };
        let meant = partly_seen
            .copied()
            .or_else(|| misspelled(self.peek(0)))
            .or_else(|| misspelled(previous))?;
        Some(format!("did you mean `{meant}`?"))
    }

    fn choices(&self) -> Option<String> {
        let choices = self.tried.iter().unique().map(|phrase| format!("`{phrase}`")).collect_vec();
        (2..=16)
            .contains(&choices.len())
            .then(|| format!("one of these can follow: {}", choices.join(", ")))
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(what).near(self.peek(0).span)
    }
}

fn syntax_error(message: impl Into<String>, span: Span) -> Diagnostic {
    Diagnostic::error(Code::Syntax, message).near(span)
}
