//! Texts that diagnostics point into.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use sqlparser::tokenizer::Location;

/// A script or a contract, under the name that the user knows it by.
#[derive(PartialEq, Eq)]
pub struct Source {
    /// What diagnostics call it, such as its path.
    pub name: String,
    /// All of it.
    pub text: String,
}

/// A range of bytes in a [`Source`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    /// The text that it is part of.
    pub source: Arc<Source>,
    /// In bytes.
    pub range: Range<usize>,
}

impl Source {
    /// A text, under the name that diagnostics give it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        let text: String = text.into();
        // Lines that all end in a bare CR would otherwise be one line, and often one comment.
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
        Arc::new(Self { name: name.into(), text })
    }

    /// These bytes of the text.
    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        Span { source: self.clone(), range }
    }

    /// The bytes that the tokenizer's lines and columns stand for. Reads the text from its start.
    pub fn locate(self: &Arc<Self>, span: sqlparser::tokenizer::Span) -> Option<Span> {
        let start = self.offset(span.start)?;
        Some(self.span(start..self.offset(span.end)?.max(start)))
    }

    fn offset(&self, at: Location) -> Option<usize> {
        let line_start = match at.line {
            0 => return None,
            1 => 0,
            line => self.text.match_indices('\n').nth(line as usize - 2)?.0 + 1,
        };
        let within =
            self.text[line_start..].char_indices().nth(at.column.saturating_sub(1) as usize);
        Some(within.map_or(self.text.len(), |(offset, _)| line_start + offset))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Span {
    /// The text that it covers.
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// The line and column where the span starts, counted from 1.
    pub fn line_and_column(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }

    pub(super) fn contains(&self, other: &Span) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && self.range.start <= other.range.start
            && other.range.end <= self.range.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_not_bytes() {
        let source = Source::new("a.sql", "SELECT 1;\nSELECT 'ñ', oops");
        let span = source.locate(Location::new(2, 13).span_to(Location::new(2, 17))).unwrap();
        assert_eq!(span.text(), "oops");
        assert_eq!(span.line_and_column(), (2, 13));
    }
}
