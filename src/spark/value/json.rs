//! JSON in the dialect that Spark's functions read: single quotes and `NaN` are allowed, keys may
//! repeat, numbers keep their digits, and text after the first value is ignored.

use std::borrow::Cow;
use std::fmt::Write;

use super::float;
use super::scanner::Scanner;

/// Deeper documents are malformed, to Spark too.
const MAX_DEPTH: usize = 1000;

pub enum Json<'a> {
    Null,
    Bool(bool),
    Integer(&'a str),
    /// A number with a fraction or an exponent, or one that is not finite.
    Real(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        value(&mut Scanner(text), 0)
    }

    /// Whether a document has a control character, such as a line break, unescaped in a string.
    pub fn has_raw_controls(text: &str) -> bool {
        let (mut bytes, mut open) = (text.bytes(), None);
        while let Some(byte) = bytes.next() {
            match (open, byte) {
                (None, b'"' | b'\'') => open = Some(byte),
                (Some(quote), _) if byte == quote => open = None,
                (Some(_), b'\\') => _ = bytes.next(),
                (Some(_), ..b' ') => return true,
                _ => {}
            }
        }
        false
    }

    /// A string's own text, or any other value as JSON.
    pub fn to_text(&self) -> Cow<'a, str> {
        if let Json::Text(text) = self { text.clone() } else { self.to_json().into() }
    }

    pub fn to_json(&self) -> String {
        let mut out = String::new();
        self.write(&mut out);
        out
    }

    fn write(&self, out: &mut String) {
        match self {
            Json::Null => out.push_str("null"),
            Json::Bool(value) => _ = write!(out, "{value}"),
            Json::Integer(digits) => out.push_str(if *digits == "-0" { "0" } else { digits }),
            Json::Real(digits) => {
                write_double(out, float::parse(digits).unwrap_or(f64::NAN), false)
            }
            Json::Text(text) => write_string(out, text),
            Json::Array(items) => {
                out.push('[');
                for item in items {
                    separate(out);
                    item.write(out);
                }
                out.push(']');
            }
            Json::Object(members) => {
                out.push('{');
                for (key, value) in members {
                    write_key(out, key);
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

/// Writes the comma before an element, unless it is the first.
pub fn separate(out: &mut String) {
    if !out.ends_with(['[', '{']) {
        out.push(',');
    }
}

pub fn write_key(out: &mut String, key: &str) {
    separate(out);
    write_string(out, key);
    out.push(':');
}

pub fn write_double(out: &mut String, value: f64, single: bool) {
    let quote = if value.is_finite() { "" } else { "\"" };
    out.push_str(quote);
    float::write(out, value, single);
    out.push_str(quote);
}

const ESCAPES: [(char, char); 7] =
    [('"', '"'), ('\\', '\\'), ('n', '\n'), ('r', '\r'), ('t', '\t'), ('b', '\x08'), ('f', '\x0C')];

pub fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match ESCAPES.iter().find(|(_, escaped)| *escaped == c) {
            Some((letter, _)) => out.extend(['\\', *letter]),
            None if c < ' ' => _ = write!(out, "\\u{:04X}", u32::from(c)),
            None => out.push(c),
        }
    }
    out.push('"');
}

fn skip_spaces(text: &mut Scanner) {
    text.take(usize::MAX, |byte| b" \t\r\n".contains(byte));
}

fn value<'a>(text: &mut Scanner<'a>, depth: usize) -> Option<Json<'a>> {
    skip_spaces(text);
    match text.0.bytes().next().filter(|_| depth <= MAX_DEPTH)? {
        b'[' => sequence(text, ['[', ']'], |text| value(text, depth + 1)).map(Json::Array),
        b'{' => {
            let member = |text: &mut Scanner<'a>| {
                let key = string(text)?;
                skip_spaces(text);
                Some((key, text.eat(':').then(|| value(text, depth + 1))??))
            };
            sequence(text, ['{', '}'], member).map(Json::Object)
        }
        b'"' | b'\'' => string(text).map(Json::Text),
        _ => word(
            text.take(usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)),
        ),
    }
}

fn sequence<'a, T>(
    text: &mut Scanner<'a>,
    [open, close]: [char; 2],
    item: impl Fn(&mut Scanner<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    text.eat(open);
    let mut items = Vec::new();
    loop {
        skip_spaces(text);
        if text.eat(close) {
            return Some(items);
        }
        (items.is_empty() || text.eat(',')).then(|| skip_spaces(text))?;
        items.push(item(text)?);
    }
}

fn word(word: &str) -> Option<Json<'_>> {
    match word {
        "null" => return Some(Json::Null),
        "true" | "false" => return Some(Json::Bool(word == "true")),
        "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF" => {
            return Some(Json::Real(word));
        }
        _ => {}
    }
    let mut text = Scanner(word.strip_prefix('-').unwrap_or(word));
    Some(text.digits()).filter(|whole| whole.len() == 1 || whole.starts_with(|c| c != '0'))?;
    if text.is_done() {
        return Some(Json::Integer(word));
    }
    let has_fraction = !text.eat('.') || !text.digits().is_empty();
    let has_exponent = !text.eat_word("e") || text.sign() != 0 && !text.digits().is_empty();
    (has_fraction && has_exponent && text.is_done()).then_some(Json::Real(word))
}

fn string<'a>(text: &mut Scanner<'a>) -> Option<Cow<'a, str>> {
    let quote = ['"', '\''].into_iter().find(|&quote| text.eat(quote))?;
    let mut result = Cow::Borrowed("");
    loop {
        let (plain, rest) = text.0.split_at(text.0.find([quote, '\\'])?);
        result += plain;
        text.0 = rest;
        if text.eat(quote) {
            return Some(result);
        }
        let mut units = Vec::new();
        while let Some(rest) = text.0.strip_prefix("\\u") {
            text.0 = rest;
            let digits =
                Some(text.take(4, u8::is_ascii_hexdigit)).filter(|digits| digits.len() == 4)?;
            units.push(u16::from_str_radix(digits, 16).ok()?);
        }
        result.to_mut().extend(char::decode_utf16(units).map(|c| c.unwrap_or('?')));
        if text.eat('\\') {
            let (_, c) = ESCAPES
                .into_iter()
                .chain([('/', '/'), ('\'', '\'')])
                .find(|(letter, _)| text.eat(*letter))?;
            result.to_mut().push(c);
        }
    }
}
