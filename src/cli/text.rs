//! Text for a terminal: made harmless, measured in columns, and cut to fit.

use std::borrow::Cow;
use std::fmt::Write;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The text on one line, with what a terminal would act on spelled as in a JSON string.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, &[])
}

/// Like [`printable`], but line breaks and tabs stay.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escaped(text, &['\n', '\t'])
}

fn escaped<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let needs_escape = |c: char| {
        // These break lines or reorder the text around them.
        let is_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        (c.is_control() || is_layout) && !kept.contains(&c)
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => out.push(c),
            '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
    }
    out.into()
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// The start of the text, with `…` if the rest does not fit.
pub fn cut_end(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let mut kept = &text[..fitting(text.chars(), columns)];
    // An emoji can be wider than the sum of its characters.
    while !kept.is_empty() && width(kept) >= columns {
        kept = &kept[..kept.floor_char_boundary(kept.len() - 1)];
    }
    format!("{kept}…").into()
}

/// The end of the text, with `…` if the rest does not fit.
pub fn cut_start(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    format!("…{}", &text[text.len() - fitting(text.chars().rev(), columns)..]).into()
}

/// The bytes of the characters that fit beside a `…`.
fn fitting(characters: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 1;
    let fitting = characters.take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= columns
    });
    fitting.map(char::len_utf8).sum()
}

/// How many columns wide the stream's terminal is, if it is one.
pub fn terminal_width(stream: &console::Term) -> Option<usize> {
    stream.is_term().then(|| stream.size_checked().map_or(80, |(_, columns)| columns.into()))
}
