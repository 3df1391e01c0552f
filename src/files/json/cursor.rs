//! Reads JSON a token at a time, with no tree in between, and knows where it is.

use std::borrow::Cow;

use crate::files::text::{Cutter, find_any};
use crate::spark::value::json::Json;

const MAX_DEPTH: usize = 100;

/// What was expected where the cursor stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expected(pub &'static str);

pub type Parsed<T> = Result<T, Expected>;

/// The start of a value. An array or an object goes on after it.
#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    Text(Cow<'a, str>),
    Array,
    Object,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Literal {
    Text,
    Whole,
    Fraction,
}

#[derive(Clone)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
    depth: usize,
    /// An array or an object has just opened, so no comma is due.
    is_first: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0, is_first: true }
    }

    /// The next byte that is not a space, at which the cursor then stands.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    /// Opens the next record, whether records stand alone or in an array. False at the end.
    pub fn record(&mut self, place: &mut Place) -> Parsed<bool> {
        loop {
            match (self.peek(), place.in_array) {
                (None, _) => return Ok(false),
                (Some(b'{'), _) => return self.token().map(|_| true),
                (Some(b'['), false) | (Some(b']'), true) => place.in_array = !place.in_array,
                (Some(b','), _) => {}
                _ => return Err(Expected("an object for each row")),
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn token(&mut self) -> Parsed<Token<'a>> {
        match self.peek() {
            Some(b'"' | b'\'') => self.string().map(Token::Text),
            Some(b'{' | b'[') if self.depth >= MAX_DEPTH => {
                Err(Expected("at most 100 levels of nesting"))
            }
            Some(bracket @ (b'{' | b'[')) => {
                (self.at, self.depth, self.is_first) = (self.at + 1, self.depth + 1, true);
                Ok(if bracket == b'{' { Token::Object } else { Token::Array })
            }
            _ => self.word(),
        }
    }

    /// Whether the open array has another element.
    #[inline]
    pub fn element(&mut self) -> Parsed<bool> {
        self.goes_on(b']').ok_or(Expected("`,` or `]`"))
    }

    /// The next key of the open object.
    #[inline(always)]
    pub fn key(&mut self) -> Parsed<Option<Cow<'a, str>>> {
        if !self.goes_on(b'}').ok_or(Expected("`,` or `}`"))? {
            return Ok(None);
        }
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(Expected("a key in quotes"));
        }
        let key = self.string()?;
        if self.eat(b':') { Ok(Some(key)) } else { Err(Expected("`:`")) }
    }

    /// Takes the next key if it is written just as `spelled`, which has its quotes and its colon.
    #[inline(always)]
    pub fn eat_key(&mut self, spelled: &str) -> bool {
        let start = self.at;
        let is_due = self.is_first || self.eat(b',');
        self.peek();
        let is_there = is_due && self.text.as_bytes()[self.at..].starts_with(spelled.as_bytes());
        self.at = if is_there { self.at + spelled.len() } else { start };
        self.is_first &= !is_there;
        is_there
    }

    #[inline(always)]
    fn goes_on(&mut self, close: u8) -> Option<bool> {
        let may_go_on = std::mem::take(&mut self.is_first) || self.eat(b',');
        if self.eat(close) {
            self.depth -= 1;
            return Some(false);
        }
        may_go_on.then_some(true)
    }

    /// Passes over a whole value, and gives its text.
    pub fn skip(&mut self) -> Parsed<&'a str> {
        self.peek();
        let start = self.at;
        let token = self.token()?;
        self.skip_rest(&token)?;
        Ok(&self.text[start..self.at])
    }

    pub fn skip_rest(&mut self, token: &Token) -> Parsed<()> {
        while *token == Token::Array && self.element()?
            || *token == Token::Object && self.key()?.is_some()
        {
            self.skip()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Cow<'a, str>> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let (quote, mut end, mut is_escaped) = (bytes[self.at], start, false);
        loop {
            end = find_any(bytes, end, [quote, b'\\', b'\n']);
            match bytes.get(end) {
                Some(b'\\') if end + 2 < bytes.len() => (end, is_escaped) = (end + 2, true),
                Some(&byte) if byte == quote => break,
                _ => return Err(Expected("a closing quote on the same line")),
            }
        }
        let text = if is_escaped {
            unescape(&self.text[self.at..=end])?
        } else {
            self.text[start..end].into()
        };
        self.at = end + 1;
        Ok(text)
    }

    /// The string with no escape, or the number with no exponent, that comes next, and its end.
    #[inline(always)]
    pub fn plain(&mut self) -> Option<(&'a str, Literal, usize)> {
        let (first, bytes) = (self.peek()?, self.text.as_bytes());
        if first == b'"' {
            let end = find_any(bytes, self.at + 1, [b'"', b'\\', b'\n']);
            return (bytes.get(end) == Some(&b'"'))
                .then(|| (&self.text[self.at + 1..end], Literal::Text, end + 1));
        }
        let digits = |from: usize| {
            from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count()
        };
        let start = self.at + usize::from(first == b'-');
        let point = digits(start);
        let end = if bytes.get(point) == Some(&b'.') { digits(point + 1) } else { point };
        let is_sound = (point == start + 1 || point > start && bytes[start] != b'0')
            && end != point + 1
            && !bytes.get(end).is_some_and(is_in_word);
        let literal = if end == point { Literal::Whole } else { Literal::Fraction };
        is_sound.then(|| (&self.text[self.at..end], literal, end))
    }

    fn word(&mut self) -> Parsed<Token<'a>> {
        if let Some((number, _, end)) = self.plain() {
            self.at = end;
            return Ok(Token::Number(number));
        }
        let length =
            self.text.as_bytes()[self.at..].iter().take_while(|byte| is_in_word(byte)).count();
        let word = &self.text[self.at..self.at + length];
        let token = match Json::parse(word) {
            Some(Json::Integer(_) | Json::Real(_)) => Token::Number(word),
            Some(Json::Null) => Token::Null,
            Some(Json::Bool(value)) => Token::Bool(value),
            _ => return Err(Expected("a value")),
        };
        self.at += length;
        Ok(token)
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

fn unescape(quoted: &str) -> Parsed<Cow<'_, str>> {
    match Json::parse(quoted) {
        Some(Json::Text(text)) => Ok(text),
        _ => Err(Expected("a known escape after each backslash")),
    }
}

/// Where the text between two records lies.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place {
    pub in_array: bool,
}

impl Cutter for Place {
    const ENDLESS: &str =
        "a JSON file holds an object for each row, one after the other or in one array";

    fn cut(&mut self, bytes: &[u8]) -> Option<usize> {
        // Only records follow each other with no comma, and no string holds a line break.
        let mut lines = memchr::memmem::rfind_iter(bytes, b"\n{").take(4);
        if let Some(end) =
            lines.find(|&end| !self.in_array && bytes[..end].trim_ascii_end().ends_with(b"}"))
        {
            return Some(end + 1);
        }
        let (mut place, mut depth, mut at, mut cut) = (*self, 0_usize, 0, None);
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'"' | b'\'' => loop {
                    at = find_any(bytes, bytes.len().min(at + 1), [byte, b'\\', b'\n']);
                    if bytes.get(at) != Some(&b'\\') {
                        break;
                    }
                    at += 1;
                },
                b'[' | b']' if depth == 0 => place.in_array = byte == b'[',
                b'{' | b'[' => depth += 1,
                b'}' if depth == 1 => (depth, cut) = (0, Some((at + 1, place))),
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        // A broken record never ends, and the parser can tell what is wrong with it.
        let mut cursor = Cursor::new(
            bytes.utf8_chunks().next().filter(|_| cut.is_none()).map_or("", |chunk| chunk.valid()),
        );
        let first = cursor.record(&mut self.clone()).and_then(|_| cursor.skip_rest(&Token::Object));
        if first.is_err()
            && let Some(end) = memchr::memchr(b'\n', &bytes[cursor.at..]).filter(|_| cut.is_none())
        {
            return Some(cursor.at + end + 1);
        }
        let (end, place) = cut?;
        *self = place;
        Some(end)
    }
}
