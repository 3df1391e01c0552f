//! Single values as Spark computes, reads and writes them. Nothing here knows of expressions.

pub mod calendar;
pub mod decimal;
pub mod float;
pub mod interval;
pub mod json;
pub mod pattern;
pub mod regex;
pub mod scanner;
pub mod timestamp;
pub mod zone;

use crate::diagnostic::{Code, Diagnostic};

/// An error about a value in the data.
#[cold]
pub fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidValue, message)
}

/// A text in quotes for a message, cut if it is long.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(120)];
    format!("'{shown}{}'", if shown.len() < text.len() { "..." } else { "" })
}

/// Without the spaces and ASCII control characters that casts ignore at either end.
#[inline]
pub fn trim_blanks(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ' || c == '\x7f')
}
