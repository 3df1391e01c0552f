//! CSV text as records of cells.

use std::borrow::Cow;

use memchr::{memchr2, memrchr2};

use crate::files::text::{Cutter, find_any};

/// How one file sets its fields apart.
#[derive(Debug, Clone)]
pub struct Dialect {
    /// Never empty.
    pub separator: String,
    pub quote: Option<u8>,
    /// Besides doubling it, what makes a quote part of a quoted field.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// The file's lines end in CRLF, so those inside a field stand for plain line breaks.
    pub is_crlf: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    /// Without the outer quotes, and with escapes as written.
    pub raw: &'a str,
    pub is_quoted: bool,
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.raw.trim_ascii().is_empty()
    }
}

/// Quoting that has no reading.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Malformed {
    Unclosed,
    TextAfterQuote,
}

pub struct Records<'a> {
    dialect: &'a Dialect,
    text: &'a str,
    /// The separator's first byte.
    stop: u8,
    /// Where the last record began.
    pub start: usize,
    /// Where the next one begins.
    pub end: usize,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Records<'a> {
    pub fn new(dialect: &'a Dialect, text: &'a str) -> Self {
        let stop = dialect.separator.bytes().next().unwrap_or(b',');
        Self { dialect, text, stop, start: 0, end: 0, cells: Vec::new() }
    }

    /// Reads the next record into `cells`. A comment has none. False at the end of the text.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Malformed> {
        let bytes = self.text.as_bytes();
        self.start = self.end;
        self.cells.clear();
        let mut at = self.start;
        match bytes.get(at) {
            None => return Ok(false),
            first if first == self.dialect.comment.as_ref() => at = line_end(bytes, at),
            _ => loop {
                at = self.cell(at)?;
                if bytes.get(at) != Some(&self.stop) {
                    break;
                }
                at += self.dialect.separator.len();
            },
        }
        self.end = bytes.len().min(at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 });
        Ok(true)
    }

    /// Whether the record is an empty line, or a spreadsheet's empty row.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| !cell.is_quoted && cell.is_blank())
    }

    /// Reads one cell, and gives the place of the separator or line break after it.
    #[inline(always)]
    fn cell(&mut self, start: usize) -> Result<usize, Malformed> {
        let first = self.text.as_bytes().get(start).copied();
        if (first == self.dialect.quote || first == Some(b' '))
            && let Some(end) = self.quoted_cell(start)?
        {
            return Ok(end);
        }
        let stops = [self.stop, b'\n', b'\r'];
        let mut end = find_any(self.text.as_bytes(), start, stops);
        while self.dialect.separator.len() > 1 && !self.is_end(end) {
            end = find_any(self.text.as_bytes(), end + 1, stops);
        }
        self.cells.push(Cell { raw: &self.text[start..end], is_quoted: false });
        Ok(end)
    }

    fn quoted_cell(&mut self, start: usize) -> Result<Option<usize>, Malformed> {
        let (bytes, open) = (self.text.as_bytes(), self.after_spaces(start));
        if bytes.get(open).is_none_or(|&byte| Some(byte) != self.dialect.quote) {
            return Ok(None);
        }
        let close = self.dialect.closing_quote(bytes, open).ok_or(Malformed::Unclosed)?;
        let (raw, end) = (&self.text[open + 1..close], self.after_spaces(close + 1));
        if self.is_end(end) {
            self.cells.push(Cell { raw, is_quoted: true });
            Ok(Some(end))
        } else if raw.contains(['\n', '\r'])
            || raw.contains(&self.dialect.separator)
            || raw.ends_with('\\')
        {
            Err(Malformed::TextAfterQuote)
        } else {
            // As in `"Al" Smith`, which Spark too takes as it stands.
            Ok(None)
        }
    }

    fn after_spaces(&self, mut at: usize) -> usize {
        while self.text.as_bytes().get(at) == Some(&b' ') && !self.is_end(at) {
            at += 1;
        }
        at
    }

    fn is_end(&self, at: usize) -> bool {
        match &self.text.as_bytes()[at..] {
            [] | [b'\n' | b'\r', ..] => true,
            [first, ..] if self.dialect.separator.len() == 1 => *first == self.stop,
            rest => rest.starts_with(self.dialect.separator.as_bytes()),
        }
    }
}

fn line_end(bytes: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

impl Dialect {
    /// The place of the quote that closes the one at `open`.
    fn closing_quote(&self, bytes: &[u8], open: usize) -> Option<usize> {
        let (quote, mut at) = (bytes[open], open + 1);
        loop {
            at += memchr2(quote, self.escape.unwrap_or(quote), &bytes[at..])?;
            match bytes.get(at + 1) {
                Some(&next) if next == quote || next == bytes[at] => at += 2,
                _ if bytes[at] == quote => return Some(at),
                _ => at += 1,
            }
        }
    }

    /// Whether [`Self::text`] may differ from what stands between a cell's quotes.
    #[inline]
    pub fn may_have_escapes(&self, raw: &str) -> bool {
        let quote = self.quote.unwrap_or(b'\r');
        find_any(raw.as_bytes(), 0, [quote, self.escape.unwrap_or(quote), b'\r']) < raw.len()
    }

    /// A cell's text, with its escapes undone.
    #[inline]
    pub fn text<'a>(&self, cell: Cell<'a>) -> Cow<'a, str> {
        match self.quote {
            Some(quote) if cell.is_quoted => self.unescape(cell.raw, quote),
            _ => cell.raw.into(),
        }
    }

    fn unescape<'a>(&self, raw: &'a str, quote: u8) -> Cow<'a, str> {
        let bytes = raw.as_bytes();
        let (mut text, mut copied, mut kept) = (String::new(), 0, 0);
        for at in memchr::memchr3_iter(quote, self.escape.unwrap_or(quote), b'\r', bytes) {
            let is_dropped = match (bytes[at], bytes.get(at + 1)) {
                (_, None) => false,
                (b'\r', Some(next)) => self.is_crlf && *next == b'\n',
                (byte, Some(&next)) => next == quote || next == byte,
            };
            if is_dropped && at >= kept {
                text.push_str(&raw[copied..at]);
                (copied, kept) = (at + 1, at + 2);
            }
        }
        if copied == 0 { raw.into() } else { (text + &raw[copied..]).into() }
    }

    fn starts_cell(&self, before: &[u8]) -> bool {
        let mut before = before;
        loop {
            match before {
                _ if before.ends_with(self.separator.as_bytes()) => return true,
                [] | [.., b'\n' | b'\r'] => return true,
                [rest @ .., b' '] => before = rest,
                _ => return false,
            }
        }
    }
}

impl Cutter for Dialect {
    const ENDLESS: &str = "look there for a quote that is never closed";

    /// Steps over quoted cells and comments, and takes the last line break between them.
    fn cut(&mut self, bytes: &[u8]) -> Option<usize> {
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let marks = self.quote.or(self.comment).map(|mark| (mark, self.comment.unwrap_or(mark)));
        let (mut at, mut cut) = (0, None);
        while at < bytes.len() {
            let gap = marks.and_then(|(quote, comment)| memchr2(quote, comment, &bytes[at..]));
            let mark = gap.map_or(bytes.len(), |length| at + length);
            cut = memrchr2(b'\n', b'\r', &bytes[at..mark]).map(|end| at + end + 1).or(cut);
            at = match bytes.get(mark).copied() {
                None => break,
                byte if byte == self.comment && cut.unwrap_or(0) == mark => line_end(bytes, mark),
                byte if byte == self.quote && self.starts_cell(&bytes[..mark]) => {
                    self.closing_quote(bytes, mark).unwrap_or(bytes.len()) + 1
                }
                _ => mark + 1,
            };
        }
        cut
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn dialect(separator: &str, escape: Option<u8>) -> Dialect {
        let (quote, comment) = (Some(b'"'), Some(b'#'));
        Dialect { separator: separator.into(), quote, escape, comment, is_crlf: false }
    }

    fn read(dialect: &Dialect, text: &str) -> Result<Vec<Vec<String>>, Malformed> {
        let (mut records, mut rows) = (Records::new(dialect, text), Vec::new());
        while records.advance()? {
            rows.push(records.cells.iter().map(|cell| dialect.text(*cell).into()).collect());
        }
        Ok(rows)
    }

    #[test]
    fn cells_are_read_as_people_quote_them() {
        let plain = dialect(",", None);
        let row = |dialect, text| read(dialect, text).map(|rows| rows.concat().join("|"));
        assert_eq!(
            row(&plain, r#""a,""b""", "c" ,5" nail,"C:\""#).unwrap(),
            r#"a,"b"|c|5" nail|C:\"#
        );
        assert_eq!(row(&plain, r#""Al" Smith,,"#).unwrap(), r#""Al" Smith||"#);
        assert_eq!(row(&plain, "\"a\nb,c"), Err(Malformed::Unclosed));
        assert_eq!(row(&plain, "\"a\n\"b\""), Err(Malformed::TextAfterQuote));
        let spark = dialect("||", Some(b'\\'));
        assert_eq!(row(&spark, r#""\"a\"\\"||b|c||"\d""#).unwrap(), r#""a"\|b|c|\d"#);
    }

    #[test]
    fn text_cut_into_blocks_reads_as_it_does_whole() {
        let mut random = StdRng::seed_from_u64(1);
        let pieces = ["\"", "\"", ",", ",", "\n", "\r\n", "\r", " ", "\\", "#", "é", "a", ";"];
        let mut compared = 0;
        for _ in 0..20_000 {
            let separator = *[",", ", ", " ", "é"].choose(&mut random).unwrap();
            let mut dialect = dialect(separator, random.random_bool(0.5).then_some(b'\\'));
            let text: String = (0..14).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            let seen = &text.as_bytes()[..random.random_range(0..=text.len())];
            if let (Ok(whole), Some(cut)) = (read(&dialect, &text), dialect.cut(seen)) {
                let halves = [&text[..cut], &text[cut..]].map(|half| read(&dialect, half).unwrap());
                assert_eq!(halves.concat(), whole, "{text:?} at {cut}");
                compared += 1;
            }
        }
        assert!(compared > 5000);
    }
}
