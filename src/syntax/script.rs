//! Cuts a script into statements and parses each, with or without its variables' values.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::tokenizer::Location;

use super::lexer::{LexemeKind, Lexer, lexemes};
use super::notebook::{self, Cell};
use super::parser::Parser;
use super::statement::Statement;
use super::summary::Summary;
use super::variables::{Binding, Tokenizer, Variables};
use crate::diagnostic::{Code, Diagnostic, Result, Source, grouped};

/// A script's syntax trees take a few hundred bytes for each token, and are all held at once.
pub(super) const MAX_TOKENS: usize = 20_000_000;

/// Where a statement's text starts, to read it again once its variables have values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    offset: usize,
    location: Location,
    magic: bool,
}

/// The statements of a script or an exported notebook. It stops at the first error.
pub fn parse_script(source: Arc<Source>) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    parse_each(&source, |statement| statement.map(|statement| statements.push(statement)))?;
    Ok(statements)
}

/// Hands each statement, or its error, to `take`, until that fails.
pub fn parse_each(
    source: &Arc<Source>,
    mut take: impl FnMut(Result<Statement>) -> Result<()>,
) -> Result<()> {
    let cells = notebook::cells(source)?;
    check_size(source, &cells)?;
    let mut cursor = Origin { offset: 0, location: Location::new(1, 1), magic: false };
    for cell in cells {
        match cell {
            Cell::Run { range, kind } => {
                let span = source.span(range);
                take(Ok(Statement { kind, span, unbound: None, summary: Arc::default() }))?;
            }
            Cell::Sql { range, magic } => {
                for range in statement_ranges(&source.text, range, magic) {
                    cursor.advance(&source.text, range.start);
                    take(parse_statement(
                        source,
                        Origin { magic, ..cursor },
                        range.end,
                        Binding::Later,
                    ))?;
                }
            }
        }
    }
    Ok(())
}

/// One statement that a program has put together, in which nothing is a variable.
pub fn parse_generated(source: Arc<Source>) -> Result<Statement> {
    let start = Origin { offset: 0, location: Location::new(1, 1), magic: false };
    parse_statement(&source, start, source.text.len(), Binding::Never)
}

/// Whether typed text ends with a semicolon that is outside strings and comments.
pub fn is_complete(text: &str) -> bool {
    let last = lexemes(text).filter(|lexeme| lexeme.kind != LexemeKind::Comment).last();
    last.is_none_or(|last| &text[last.range] == ";")
}

impl Statement {
    /// Whether [`Self::kind`] has stand-ins for variables, until [`Self::bind`] replaces them.
    pub fn has_variables(&self) -> bool {
        self.unbound.is_some()
    }

    /// The statement with the values of `:x`, `${x}` and `IDENTIFIER(..)` in place.
    pub fn bind(&self, variables: &Variables) -> Result<Statement> {
        match self.unbound {
            Some(origin) => parse_statement(
                &self.span.source,
                origin,
                self.span.range.end,
                Binding::Now(variables),
            ),
            None => Ok(self.clone()),
        }
    }
}

fn check_size(source: &Source, cells: &[Cell]) -> Result<()> {
    let tokens = cells.iter().flat_map(|cell| match cell {
        Cell::Sql { range, magic } => Some(Lexer::new(&source.text, range.clone(), *magic)),
        Cell::Run { range: _, kind: _ } => None,
    });
    if source.text.len() > MAX_TOKENS && tokens.flatten().nth(MAX_TOKENS).is_some() {
        let message =
            format!("{} has more than {} tokens", source.name, grouped(MAX_TOKENS as u64));
        return Err(Diagnostic::error(Code::TooLarge, message)
            .help("split the script, or put its rows in a file and load that with `COPY INTO`"));
    }
    Ok(())
}

/// What lies between semicolons, without the comments around it.
fn statement_ranges(text: &str, cell: Range<usize>, magic: bool) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut open: Option<Range<usize>> = None;
    for lexeme in Lexer::new(text, cell, magic).filter(|lexeme| lexeme.kind != LexemeKind::Comment)
    {
        if &text[lexeme.range.clone()] == ";" {
            ranges.extend(open.take());
        } else {
            open.get_or_insert(lexeme.range.clone()).end = lexeme.range.end;
        }
    }
    ranges.extend(open);
    ranges
}

fn parse_statement(
    source: &Arc<Source>,
    origin: Origin,
    end: usize,
    binding: Binding,
) -> Result<Statement> {
    let span = source.span(origin.offset..end);
    let located = |error: Diagnostic| error.within(&span);
    let text = source.text.as_str();
    let mut tokenizer = Tokenizer::new(text, origin.magic, binding);
    let mut cursor = origin;
    for lexeme in Lexer::new(text, span.range.clone(), origin.magic) {
        let start = cursor.advance(text, lexeme.range.start);
        tokenizer
            .push(&lexeme, start.span_to(cursor.advance(text, lexeme.range.end)))
            .map_err(located)?;
    }
    let tokens = tokenizer.finish().map_err(located)?;
    let mut parser = Parser::new(&tokens);
    let kind = parser.statement().map_err(located)?;
    parser.expect_end().map_err(located)?;
    let summary = Arc::new(Summary::new(&tokens, parser.values_rows()));
    Ok(Statement { kind, span, unbound: tokenizer.is_unbound.then_some(origin), summary })
}

impl Origin {
    fn advance(&mut self, text: &str, offset: usize) -> Location {
        for c in text[self.offset..offset].chars() {
            let Location { line, column } = self.location;
            self.location = if c == '\n' {
                Location::new(line + 1, 1)
            } else {
                Location::new(line, column + 1)
            };
        }
        self.offset = offset;
        self.location
    }
}
