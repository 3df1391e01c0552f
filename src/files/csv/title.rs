//! Tells a title above a CSV file's header from the header itself.
//!
//! A row is skipped only on good evidence, since a file that is merely ragged must be an error.

use super::records::Cell;
use crate::files::infer::Kind;
use crate::files::options::Options;

pub const MAX_TITLE_ROWS: usize = 20;

/// One of a file's first rows that is not blank.
pub struct Row<'a> {
    pub cells: Vec<Cell<'a>>,
    pub start: usize,
    pub end: usize,
    pub follows_blank: bool,
}

impl Row<'_> {
    /// The cells up to the last one that holds something.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
    }

    pub fn fits(&self, header: &Row) -> bool {
        self.width() <= header.cells.len() && self.cells.len() >= header.width()
    }

    /// Whether a cell is a number or a date, as no column's name is unless it is a year.
    pub fn has_values(&self, options: &Options) -> bool {
        self.cells.iter().map(|cell| cell.raw.trim()).any(|text| {
            let is_year = text.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year));
            let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            let is_text =
                || matches!(Kind::of(text, &options.spelling), Kind::Nothing | Kind::Text);
            !is_year && (is_digits || !is_text())
        })
    }

    /// One cell, a comment, a label with its value, or a sentence with commas in it.
    fn is_prose(&self) -> bool {
        self.cells[0].raw.starts_with('#')
            || self.cells[0].raw.trim_end().ends_with(':')
            || self.cells[1..].iter().all(|cell| cell.is_blank() || cell.raw.starts_with(' '))
    }

    /// Only the first column may lack a name, as an index does.
    fn could_be_header(&self, options: &Options) -> bool {
        !self.has_values(options)
            && self.cells[..self.width()].iter().skip(1).all(|cell| !cell.is_blank())
    }
}

/// How many of the rows stand above the header.
pub fn count_titles(rows: &[Row], separator: &str, options: &Options) -> usize {
    let is_header = |&titles: &usize| {
        let (above, [header, below @ ..]) = rows.split_at(titles) else { return false };
        let is_prose = above.iter().all(Row::is_prose);
        let is_narrower = above.iter().all(|row| row.width() < header.width());
        let is_set_apart =
            header.follows_blank && below.first().is_none_or(|row| !row.follows_blank);
        let names_values = below.iter().any(|row| row.has_values(options));
        let is_phrase = above[0].cells[0].raw.trim().contains(' ');
        let is_table =
            !header.is_prose() && !below.is_empty() && below.iter().all(|row| row.fits(header));
        let is_evident = match (is_prose, is_narrower) {
            (true, true) => {
                // `tags` over `a;b` and `c;d` is a sound file of one column.
                let may_be_lists = matches!(separator, ";" | "|")
                    && above[0].cells.len() == 1
                    && header.width() == 2;
                is_set_apart
                    || names_values
                    || is_phrase && !below.is_empty()
                    || is_table && !may_be_lists
            }
            (true, false) if header.width() == 1 => {
                is_set_apart
                    && is_phrase
                    && names_values
                    && below.iter().all(|row| row.has_values(options))
            }
            (true, false) => is_set_apart && names_values && !header.is_prose(),
            (false, true) => is_set_apart && !below.is_empty(),
            (false, false) => false,
        };
        is_evident
            && header.could_be_header(options)
            && below.first().is_none_or(|row| row.fits(header))
    };
    (1..rows.len().min(MAX_TITLE_ROWS)).find(is_header).unwrap_or(0)
}
