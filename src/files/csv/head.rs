//! What the first lines of a CSV file say: its separator, where its header is, and what that names.

use std::collections::HashMap;

use itertools::Itertools;

use super::faults::quoting;
use super::records::{Dialect, Malformed, Records};
use super::title::{MAX_TITLE_ROWS, Row, count_titles};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::files::decode::beginning;
use crate::files::options::Options;
use crate::files::text::{Start, line_breaks};
use crate::files::{Source, SourceFile};

const FIRST_LOOK: usize = 64 << 10;
const LONGEST_LOOK: usize = 16 << 20;
const SAMPLE_ROWS: usize = 100;
const MAX_COLUMNS: usize = 20_480;

pub struct Head {
    pub dialect: Dialect,
    /// The name of each field of a row. A field with no name and no values has `None`.
    pub names: Vec<Option<String>>,
    /// A space follows each separator, as part of it.
    pub is_padded: bool,
    pub notices: Vec<Diagnostic>,
    /// Where the rows begin: a byte of the text, and its line.
    offset: usize,
    line: u64,
}

impl Head {
    /// Blocks.
    pub fn read(source: &Source, index: usize) -> Result<Self> {
        let (file, options) = (&source.files[index], &source.options);
        let mut size = FIRST_LOOK;
        loop {
            let (text, is_whole) = beginning(source, index, size)?;
            let (hint, skipped) = separator_line(&text);
            let dialects = dialects(&text, hint, options);
            let reading = choose(
                dialects
                    .iter()
                    .map(|dialect| Reading::new(dialect, &text, skipped, is_whole, options)),
                file,
            )?;
            if is_whole || reading.rows.len() > MAX_TITLE_ROWS || size >= LONGEST_LOOK {
                return reading.head(file, is_whole, options);
            }
            size *= 16;
        }
    }

    pub fn start(&self) -> Start<Dialect> {
        Start { offset: self.offset, line: self.line, cutter: self.dialect.clone() }
    }
}

/// The separator of Excel's `sep=;` line, and the length of that line.
fn separator_line(text: &str) -> (Option<&str>, usize) {
    let line = text.split(['\n', '\r']).next().unwrap_or_default();
    let separator = line.strip_prefix("sep=").filter(|separator| separator.chars().count() == 1);
    (separator, separator.map_or(0, |_| line.len()))
}

/// The dialects that the options leave open, the more usual first.
fn dialects(text: &str, hint: Option<&str>, options: &Options) -> Vec<Dialect> {
    let separators = match options.separator.as_deref().or(hint) {
        Some(separator) => vec![separator],
        None => [",", ";", "\t", "|"]
            .into_iter()
            .filter(|&mark| mark == "," || text.contains(mark))
            .collect(),
    };
    // Spark writes a backslash before a quote, where everyone else doubles it.
    let escapes = match options.escape {
        Some(escape) => vec![escape],
        None if text.contains("\\\"") => vec![None, Some(b'\\')],
        None => vec![None],
    };
    let is_crlf = text.find('\n').is_some_and(|end| text[..end].ends_with('\r'));
    let dialect = |(separator, escape): (&str, _)| Dialect {
        separator: separator.to_string(),
        quote: options.quote.unwrap_or(Some(b'"')),
        escape,
        comment: options.comment,
        is_crlf,
    };
    separators.into_iter().cartesian_product(escapes).map(dialect).collect()
}

/// The reading under which the rows agree best with the header.
fn choose<'a>(
    readings: impl Iterator<Item = Reading<'a>>,
    file: &SourceFile,
) -> Result<Reading<'a>> {
    let mut best = readings.max_set_by_key(Reading::merit).into_iter();
    let first = best.next().ok_or_else(|| Diagnostic::internal("a CSV file has no dialect"))?;
    match best.find(|other| other.dialect.separator != first.dialect.separator) {
        Some(other) if first.width() > 1 => {
            let (first, other) = (&first.dialect.separator, &other.dialect.separator);
            Err(file
                .error(format_args!("could have {first:?} or {other:?} between its fields"))
                .help("say which, as in read_files(.., sep => ';')"))
        }
        _ => Ok(first),
    }
}

/// The first rows of a file in one dialect.
struct Reading<'a> {
    dialect: &'a Dialect,
    text: &'a str,
    /// Without blank rows.
    rows: Vec<Row<'a>>,
    /// How many of them stand above the header.
    titles: usize,
    /// What stopped the reading, and where.
    malformed: Option<(Malformed, usize)>,
}

impl<'a> Reading<'a> {
    fn new(
        dialect: &'a Dialect,
        text: &'a str,
        start: usize,
        is_whole: bool,
        options: &Options,
    ) -> Self {
        let mut reading = Self { dialect, text, rows: Vec::new(), titles: 0, malformed: None };
        let mut records = Records::new(dialect, text);
        records.end = start;
        let (mut to_skip, mut follows_blank) = (options.skip_rows.unwrap_or(0), false);
        // Quoting is judged on all the text, but only the first rows are kept.
        loop {
            match records.advance() {
                Ok(true) if records.is_blank() => follows_blank = true,
                Ok(true) if to_skip > 0 => to_skip -= 1,
                Ok(true) if reading.rows.len() < SAMPLE_ROWS => {
                    let (cells, start, end) = (records.cells.clone(), records.start, records.end);
                    let follows_blank = std::mem::take(&mut follows_blank);
                    reading.rows.push(Row { cells, start, end, follows_blank });
                }
                Ok(true) => {}
                Ok(false) => break,
                Err(Malformed::Unclosed) if !is_whole => break,
                Err(malformed) => {
                    reading.malformed = Some((malformed, records.start));
                    break;
                }
            }
        }
        if options.header != Some(false) && options.skip_rows.is_none() {
            reading.titles = count_titles(&reading.rows, &dialect.separator, options);
        }
        reading
    }

    fn width(&self) -> usize {
        self.rows.get(self.titles).map_or(0, Row::width)
    }

    fn merit(&self) -> (bool, bool, usize, usize) {
        let misfits =
            self.rows.iter().skip(self.titles).filter(|row| !row.fits(&self.rows[self.titles]));
        let share = SAMPLE_ROWS - misfits.count() * SAMPLE_ROWS / self.rows.len().max(1);
        (self.width() > 1, self.malformed.is_none(), share, self.width())
    }

    fn line_at(&self, offset: usize) -> u64 {
        1 + line_breaks(&self.text.as_bytes()[..offset])
    }

    fn head(self, file: &SourceFile, is_whole: bool, options: &Options) -> Result<Head> {
        let (names, offset) = match (self.rows.get(self.titles), self.malformed) {
            (None, Some((malformed, at))) => {
                return Err(quoting(malformed, file, self.line_at(at)));
            }
            (None, None) if is_whole => (Vec::new(), self.text.len()),
            (Some(first), _) if first.cells.len() <= MAX_COLUMNS => match options.header {
                Some(false) => {
                    ((0..first.cells.len()).map(|at| Some(unnamed(at))).collect(), first.start)
                }
                _ => (self.names(first), first.end),
            },
            _ => {
                let (shown, size) = (&file.shown, LONGEST_LOOK >> 20);
                let message = format!(
                    "{shown} has over {MAX_COLUMNS} columns, or no header in its first {size} MiB"
                );
                return Err(
                    Diagnostic::error(Code::TooLarge, message).help("check that it is a CSV file")
                );
            }
        };
        let header = self.rows.get(self.titles).filter(|_| options.header != Some(false));
        let is_padded = header.is_some_and(|header| {
            let later =
                header.cells.iter().skip(1).filter(|cell| !cell.is_quoted && !cell.raw.is_empty());
            later.map(|cell| cell.raw.starts_with(' ')).all_equal_value().ok() == Some(true)
                && !header.cells[0].raw.starts_with(' ')
        });
        let notices =
            header.and_then(|header| self.notice(header, file, options)).into_iter().collect();
        let line = self.line_at(offset);
        Ok(Head { dialect: self.dialect.clone(), names, is_padded, notices, offset, line })
    }

    /// As in Spark, a name that is missing or repeated gets its position.
    fn names(&self, header: &Row) -> Vec<Option<String>> {
        let names: Vec<_> = header.cells.iter().map(|cell| self.dialect.text(*cell)).collect();
        // Text copied from a web page may bring spaces of no width.
        let is_space = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
        let names: Vec<_> = names.iter().map(|name| name.trim_matches(is_space)).collect();
        let counts: HashMap<_, _> = names.iter().counts_by(|name| name.to_lowercase());
        let has_values = |at: usize| {
            let mut cells = self.rows[self.titles + 1..].iter().filter_map(|row| row.cells.get(at));
            cells.any(|cell| !cell.is_blank())
        };
        let name = |(at, name): (usize, &str)| match name {
            "" => has_values(at).then(|| unnamed(at)),
            _ if counts.get(&name.to_lowercase()) > Some(&1) => Some(format!("{name}{at}")),
            _ => Some(name.to_string()),
        };
        names.into_iter().enumerate().map(name).collect()
    }

    fn notice(&self, header: &Row, file: &SourceFile, options: &Options) -> Option<Diagnostic> {
        let (shown, line) = (&file.shown, self.line_at(header.start));
        let (message, help) = if self.titles > 0 {
            let titles = counted(self.titles as u64, "row");
            let message = format!(
                "{shown}: the header is on line {line}; skipped {titles} above it as a title"
            );
            (
                message,
                format!("read_files(.., skipRows => {}) does so without this notice", self.titles),
            )
        } else if options.header.is_none() && header.has_values(options) {
            let message =
                format!("{shown}: line {line} was taken for the header, but looks like data");
            (
                message,
                "say which it is with read_files(.., header => false), or header => true".into(),
            )
        } else {
            return None;
        };
        Some(Diagnostic::warning(Code::File, message).help(help))
    }
}

fn unnamed(position: usize) -> String {
    format!("_c{position}")
}
