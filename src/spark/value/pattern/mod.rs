//! Java's date patterns, such as `yyyy-MM-dd`, as far as Spark allows them, in US English.

mod read;
mod write;

use itertools::Itertools;

use super::{invalid, quoted};
use crate::diagnostic::{Diagnostic, Result};

/// A checked pattern.
pub struct Pattern {
    text: String,
    parts: Vec<Part>,
}

enum Part {
    Text(String),
    /// A pattern letter, and how often it is repeated.
    Field(char, usize),
    /// What stands in square brackets.
    Optional(Vec<Part>),
}

const MAX_NESTING: usize = 32;

impl Pattern {
    pub fn for_writing(text: &str) -> Result<Self> {
        Self::new(text, "zO")
    }

    pub fn for_reading(text: &str) -> Result<Self> {
        Self::new(text, "EFqQGO")
    }

    fn new(text: &str, refused: &str) -> Result<Self> {
        let parts = parse(&mut text.chars(), refused, 0).map_err(|cause| {
            invalid(format!("the date pattern {} {cause}", quoted(text))).help(
                "patterns look like 'yyyy-MM-dd HH:mm:ss.SSS', with other letters in single quotes",
            )
        })?;
        Ok(Self { text: text.to_string(), parts })
    }

    fn mismatch(&self, text: &str) -> Diagnostic {
        invalid(format!(
            "{} is no date or time of the pattern {}",
            quoted(text),
            quoted(&self.text)
        ))
        .help("try_to_date and try_to_timestamp give NULL instead")
    }
}

fn parse(chars: &mut std::str::Chars, refused: &str, depth: usize) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    while let Some(c) = chars.next() {
        parts.push(match c {
            'a'..='z' | 'A'..='Z' => {
                let count = 1 + chars.take_while_ref(|&next| next == c).count();
                if !is_field(c, count) || refused.contains(c) {
                    return Err(format!("cannot have `{}` here", c.to_string().repeat(count)));
                }
                Part::Field(c, count)
            }
            '\'' => Part::Text(parse_quoted(chars).ok_or("has a quote that is not closed")?),
            '[' if depth < MAX_NESTING => Part::Optional(parse(chars, refused, depth + 1)?),
            ']' if depth > 0 => break,
            '[' | ']' | '{' | '}' | '#' => return Err(format!("cannot have `{c}` here")),
            _ => Part::Text(c.to_string()),
        });
    }
    Ok(parts)
}

/// The text up to the closing quote. Two quotes stand for one.
fn parse_quoted(chars: &mut std::str::Chars) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\'' if chars.as_str().starts_with('\'') => text.push(chars.next()?),
            '\'' => return Some(if text.is_empty() { "'".into() } else { text }),
            c => text.push(c),
        }
    }
}

fn is_field(letter: char, count: usize) -> bool {
    match letter {
        'a' | 'F' => count == 1,
        'V' => count == 2,
        'd' | 'h' | 'H' | 'k' | 'K' | 'm' | 's' => count <= 2,
        'D' => count <= 3,
        'G' | 'M' | 'L' | 'E' | 'Q' | 'q' | 'z' => count <= 4,
        'X' | 'x' => count <= 5,
        'Z' => count <= 5 && count != 4,
        'y' => count <= 6,
        'S' => count <= 9,
        _ => false,
    }
}

/// How an offset from UTC is written.
struct OffsetStyle {
    /// Whether no offset is `Z`.
    zulu: bool,
    colons: bool,
    always_minutes: bool,
    seconds: bool,
}

impl OffsetStyle {
    fn of(letter: char, count: usize) -> Self {
        match (letter, count) {
            ('Z', 5) => Self::of('X', 5),
            ('Z', _) => Self::of('x', 2),
            _ => Self {
                zulu: letter == 'X',
                colons: matches!(count, 3 | 5),
                always_minutes: count > 1,
                seconds: count > 3,
            },
        }
    }
}
