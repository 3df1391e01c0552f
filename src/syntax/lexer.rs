//! Cuts text into lexemes, by Spark's rules. It never fails, so it also serves half-typed input.

use std::ops::Range;

use super::notebook::MAGIC;

/// A piece of SQL text. White space lies between lexemes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lexeme {
    pub kind: LexemeKind,
    /// Bytes of the text.
    pub range: Range<usize>,
}

/// The kinds of lexeme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LexemeKind {
    /// A keyword or a name.
    Word,
    /// A name in backticks.
    QuotedName,
    /// `'text'`, `"text"`, `r'raw'` or `x'1F'`.
    String,
    /// A numeric literal.
    Number,
    /// `:name`, or a word that holds `${name}`.
    Variable,
    /// A comment of either kind.
    Comment,
    /// An operator, punctuation, or a character that SQL has no use for.
    Symbol,
    /// A string, quoted name or comment that runs to the end of the text.
    Unclosed,
}

/// The lexemes of a text, comments included.
pub fn lexemes(text: &str) -> impl Iterator<Item = Lexeme> {
    Lexer::new(text, 0..text.len(), false)
}

/// `>>` is missing because it also closes `ARRAY<ARRAY<INT>>`. The parser puts it together.
const LONG_SYMBOLS: [&str; 15] =
    ["<=>", "?::", "<=", ">=", "<>", "!=", "!<", "!>", "==", "=>", "->", "||", "::", "<<", "|>"];

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    /// Whether lines start with a notebook's `-- MAGIC`, which is then no comment.
    magic: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, range: Range<usize>, magic: bool) -> Self {
        Self { text: &text[..range.end], at: range.start, magic }
    }

    fn skip_space(&mut self) {
        loop {
            let rest = self.text[self.at..].trim_start_matches(is_space);
            self.at = self.text.len() - rest.len();
            if !(self.magic
                && rest.starts_with(MAGIC)
                && self.text[..self.at].ends_with(['\n', '\r']))
            {
                return;
            }
            self.at += MAGIC.len();
        }
    }

    /// The kind and length of the lexeme that `rest` starts with.
    fn measure(&self, rest: &str, first: char) -> (LexemeKind, usize) {
        let closed = |kind, length: Option<usize>| {
            length.map_or((LexemeKind::Unclosed, rest.len()), |n| (kind, n))
        };
        match rest.as_bytes() {
            [b'-', b'-', ..] => (LexemeKind::Comment, line_comment(rest)),
            [b'/', b'*', ..] => closed(LexemeKind::Comment, block_comment(rest)),
            [b'`', ..] => closed(LexemeKind::QuotedName, quoted(rest, false)),
            [b'\'' | b'"', ..] => closed(LexemeKind::String, quoted(rest, true)),
            [b'r' | b'R' | b'x' | b'X', quote @ (b'\'' | b'"'), ..] => {
                closed(LexemeKind::String, rest[2..].find(char::from(*quote)).map(|n| n + 3))
            }
            [b':', ..] if self.starts_parameter(rest) => {
                (LexemeKind::Variable, 1 + word(&rest[1..]).1)
            }
            _ => {
                if let Some(length) = number(rest) {
                    return (LexemeKind::Number, length);
                }
                if let found @ (_, 1..) = word(rest) {
                    return found;
                }
                let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
                (LexemeKind::Symbol, long.map_or(first.len_utf8(), |symbol| symbol.len()))
            }
        }
    }

    /// `:name` is a parameter, but the colon in `payload:name` and `STRUCT<a:INT>` is not.
    fn starts_parameter(&self, rest: &str) -> bool {
        rest[1..].starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !self.text[..self.at]
                .ends_with(|c| is_word_part(c) || matches!(c, '`' | ')' | ']' | '}' | '\''))
    }
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    fn next(&mut self) -> Option<Lexeme> {
        self.skip_space();
        let rest = &self.text[self.at..];
        let (kind, length) = self.measure(rest, rest.chars().next()?);
        self.at += length;
        Some(Lexeme { kind, range: self.at - length..self.at })
    }
}

/// White space, and the byte-order marks of files that were saved or joined with them.
pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name in the `${name}` that `text` starts with.
pub(super) fn variable_reference(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("${")?;
    let length = inside.find(|c| !is_word_part(c) && !matches!(c, '.' | ':' | '-'))?;
    (length > 0 && inside[length..].starts_with('}')).then(|| &inside[..length])
}

fn word(text: &str) -> (LexemeKind, usize) {
    let mut kind = LexemeKind::Word;
    let mut rest = text.trim_start_matches(is_word_part);
    while let Some(name) = variable_reference(rest) {
        kind = LexemeKind::Variable;
        rest = rest[name.len() + "${}".len()..].trim_start_matches(is_word_part);
    }
    (kind, text.len() - rest.len())
}

/// `None` also where digits only start a name, as in `db.2024_sales`.
fn number(text: &str) -> Option<usize> {
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|c: char| c.is_ascii_digit())
    }
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    if !starts_with_digit(text.strip_prefix('.').unwrap_or(text)) {
        return None;
    }
    let after_whole = after_digits(text);
    let mut rest = after_whole.strip_prefix('.').map_or(after_whole, after_digits);
    let exponent =
        rest.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    if let Some(exponent) = exponent.filter(|exponent| starts_with_digit(exponent)) {
        rest = after_digits(exponent);
    }
    let suffixes: &[&str] = if rest.len() == after_whole.len() {
        &["", "L", "S", "Y", "D", "F", "BD"]
    } else {
        &["", "D", "F", "BD"]
    };
    let suffix = &rest[..word(rest).1];
    suffixes
        .iter()
        .any(|known| known.eq_ignore_ascii_case(suffix))
        .then(|| text.len() - rest.len() + suffix.len())
}

/// The length of a quoted text, in which a doubled quote stands for one.
fn quoted(text: &str, backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte != bytes[0] => at += 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

/// As in Spark, a backslash at the end of the line carries the comment on to the next.
fn line_comment(text: &str) -> usize {
    let mut ends = text.match_indices(['\n', '\r']).map(|(at, _)| at);
    ends.find(|&at| !text[..at].ends_with('\\') && !text[..=at].ends_with("\\\r\n"))
        .unwrap_or(text.len())
}

fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}
