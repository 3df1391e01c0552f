//! What a commit records of its statement.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::lexer::{Lexeme, LexemeKind, lexemes};
use super::statement::Statement;
use super::token::Token;

/// The most bytes of a statement that a table's history keeps.
const HISTORY_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Summary {
    text: String,
    text_without_literals: String,
    digest: [u8; 32],
}

impl Statement {
    /// The statement on one line, with its variables' values, and without comments or the rows of
    /// `VALUES`. It is cut to a few kilobytes. `hide_literals` makes each string and number a `?`.
    pub fn for_history(&self, hide_literals: bool) -> String {
        if hide_literals {
            self.summary.text_without_literals.clone()
        } else {
            self.summary.text.clone()
        }
    }

    /// A hash of the whole statement and its variables' values, but not of its layout or comments.
    pub fn fingerprint(&self) -> String {
        hex::encode(self.summary.digest)
    }
}

impl Summary {
    /// `values_rows` are ranges of `tokens`, in order.
    pub fn new(tokens: &[Token], values_rows: &[Range<usize>]) -> Self {
        let mut whole = Vec::new();
        for token in tokens {
            // The separator is not UTF-8, so no text can imitate it.
            whole.extend_from_slice(&[0xFF, token.kind as u8]);
            whole.extend_from_slice(token.text.as_bytes());
        }
        Self {
            text: shortened(tokens, values_rows, false),
            text_without_literals: shortened(tokens, values_rows, true),
            digest: Sha256::digest(whole).into(),
        }
    }
}

fn shortened(tokens: &[Token], values_rows: &[Range<usize>], hide_literals: bool) -> String {
    let mut values_rows = values_rows.iter().peekable();
    let mut text = String::new();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if token.spaced && index > 0 {
            text.push(' ');
        }
        if let Some(rows) = values_rows.next_if(|rows| rows.start == index) {
            text += "(...)";
            index = rows.end;
            continue;
        }
        text +=
            &if hide_literals && token.is_literal() { "?".to_owned() } else { token.to_string() };
        if text.len() > HISTORY_BYTES {
            text.truncate(text.floor_char_boundary(HISTORY_BYTES));
            return text + " ...";
        }
        index += 1;
    }
    text
}

/// The text with a `*` for each byte of its numbers and inside its strings, so that spans still fit.
pub fn blank_literals(text: &str) -> String {
    let mut blanked = String::with_capacity(text.len());
    for Lexeme { kind, range } in lexemes(text) {
        let inside = match kind {
            LexemeKind::Number => range,
            LexemeKind::String => {
                let quote = text[range.clone()].find(['\'', '"']).map_or(0, |quote| quote + 1);
                range.start + quote..range.end - 1
            }
            _ => continue,
        };
        blanked += &text[blanked.len()..inside.start];
        blanked.extend(text[inside].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }));
    }
    let rest = &text[blanked.len()..];
    blanked + rest
}
