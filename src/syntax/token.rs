//! Tokens: lexemes with their quotes and escapes taken off, as the parser reads them.

use std::borrow::Cow;
use std::fmt;

use sqlparser::tokenizer::Span;

use super::print::quote_string;

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    /// What keywords and symbols are matched against: a word in upper case, a symbol, or nothing.
    pub key: Cow<'a, str>,
    pub span: Span,
    /// Whether white space or a comment comes before it.
    pub spaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    QuotedName,
    String,
    /// The digits of `x'1F'`.
    Hex,
    Number,
    Symbol,
    /// A variable that has no value yet. It stands in for any name or literal.
    Unbound,
    Unclosed,
    End,
}

impl<'a> Token<'a> {
    pub fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        let key = match kind {
            Kind::Word if text.bytes().any(|byte| byte.is_ascii_lowercase()) => {
                text.to_ascii_uppercase().into()
            }
            Kind::Word | Kind::Symbol => text.clone(),
            _ => "".into(),
        };
        Self { kind, text, key, span: Span::empty(), spaced: false }
    }

    pub fn into_owned(self) -> Token<'static> {
        let Self { kind, text, key, span, spaced } = self;
        Token { kind, text: text.into_owned().into(), key: key.into_owned().into(), span, spaced }
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName | Kind::Unbound)
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::String | Kind::Hex | Kind::Number)
    }
}

/// The token as SQL.
impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::QuotedName => write!(f, "`{}`", self.text.replace('`', "``")),
            Kind::String => f.write_str(&quote_string(&self.text)),
            Kind::Hex => write!(f, "X'{}'", self.text),
            _ => f.write_str(&self.text),
        }
    }
}

/// The text that a string's body stands for. `quote` is the character around it.
pub(super) fn unescape(body: &str, quote: char) -> String {
    let mut text = String::with_capacity(body.len());
    let mut rest = body;
    while let Some(at) = rest.find(['\\', quote]) {
        text.push_str(&rest[..at]);
        let escape = &rest[at + 1..];
        let Some(first) = escape.chars().next() else { return text + &rest[at..] };
        let (meant, length) = match first {
            _ if rest[at..].starts_with(quote) => (quote, 1),
            _ if let Some(coded) = coded_character(escape) => coded,
            '0' => ('\0', 1),
            'b' => ('\u{8}', 1),
            'n' => ('\n', 1),
            'r' => ('\r', 1),
            't' => ('\t', 1),
            'Z' => ('\u{1a}', 1),
            // These keep their backslash, for LIKE.
            '%' | '_' => ('\\', 0),
            other => (other, other.len_utf8()),
        };
        text.push(meant);
        rest = &escape[length..];
    }
    text + rest
}

/// The character and the length of `u00e9`, `U0001F600`, a pair of surrogates, or the octal `101`.
fn coded_character(escape: &str) -> Option<(char, usize)> {
    let code = |digits: Option<&str>, radix| {
        digits
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u32::from_str_radix(digits, radix).ok())
    };
    let (code, length) = match escape.as_bytes() {
        [b'U', ..] => (code(escape.get(1..9), 16)?, 9),
        [b'0' | b'1', ..] => (code(escape.get(..3), 8)?, 3),
        [b'u', ..] => {
            match (code(escape.get(1..5), 16)?, escape.get(5..7), code(escape.get(7..11), 16)) {
                (high @ 0xD800..0xDC00, Some("\\u"), Some(low @ 0xDC00..0xE000)) => {
                    (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 11)
                }
                (unit, ..) => (unit, 5),
            }
        }
        _ => return None,
    };
    // Java encodes half a pair as a question mark.
    Some((char::from_u32(code).unwrap_or('?'), length))
}
