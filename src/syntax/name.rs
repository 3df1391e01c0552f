//! The dotted names of tables, views, schemas and functions.

use std::fmt;

use itertools::Itertools;
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Span;

/// A name as written, without its quotes: `t`, `silver.shop.sales` or ``delta.`/some/path` ``.
///
/// Equality is exact in case, and ignores where the name stood.
#[derive(Clone, Debug)]
pub struct Name {
    /// Never empty.
    pub parts: Vec<String>,
    /// Lines and columns in the statement's source.
    pub span: Span,
}

impl Name {
    /// A name that stands in no script.
    pub fn new(parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { parts: parts.into_iter().map(Into::into).collect(), span: Span::empty() }
    }

    /// The path in ``delta.`path` ``.
    pub fn path(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [format, path] if format.eq_ignore_ascii_case("delta") => Some(path),
            _ => None,
        }
    }

    /// The last part: the object's own name.
    pub fn last(&self) -> &str {
        self.parts.last().map_or("", String::as_str)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl From<&[Ident]> for Name {
    fn from(parts: &[Ident]) -> Self {
        Self {
            parts: parts.iter().map(|part| part.value.clone()).collect(),
            span: Span::union_iter(parts.iter().map(|part| part.span)),
        }
    }
}

impl From<&ObjectName> for Name {
    fn from(name: &ObjectName) -> Self {
        // writ's dialect has no functions that make name parts, so every part is an identifier.
        let parts = name.0.iter().filter_map(|part| part.as_ident()).cloned().collect_vec();
        Self::from(parts.as_slice())
    }
}

/// As SQL, with backticks where a part needs them.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.iter().map(|part| super::quote_name(part)).join("."))
    }
}
