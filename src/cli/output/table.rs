//! Lays rows of text out as a table, or as one record after another.

use std::fmt::Write;

use console::Style;
use itertools::Itertools;
use writ::diagnostic::SampleRows;

use crate::cli::text::{cut_end, printable, width};

const GAP: &str = " │ ";
/// Text is cut down to this width before columns are left out.
const NARROWEST: usize = 14;

/// A row as text. `None` is NULL.
pub type Row = Vec<Option<String>>;

pub struct Column {
    pub name: String,
    /// Numbers are aligned right, and never cut.
    pub is_number: bool,
    /// Whether other columns give way to this one.
    pub is_essential: bool,
}

pub struct Table {
    columns: Vec<Column>,
    /// `None` for a column that is left out.
    widths: Vec<Option<usize>>,
    /// Whether a value gives way to the width of its column.
    is_fitted: bool,
    is_cut: bool,
    has_color: bool,
}

impl Table {
    /// Sizes the columns for these rows, and fits them into `room` if there is a limit.
    pub fn new(columns: Vec<Column>, rows: &[Row], room: Option<usize>, has_color: bool) -> Self {
        let widest = |(position, column): (usize, &Column)| {
            let cells = rows.iter().filter_map(|row| row.get(position));
            cells.map(|cell| width(&shown(cell))).chain([width(&printable(&column.name))]).max()
        };
        let widths = columns.iter().enumerate().map(widest).collect();
        let mut table = Self { columns, widths, is_fitted: false, is_cut: false, has_color };
        if let Some(room) = room.filter(|room| table.width(usize::MAX) > *room) {
            table.fit(room);
        }
        table
    }

    fn fit(&mut self, room: usize) {
        let by_need = (0..self.columns.len()).sorted_by_key(|&at| !self.columns[at].is_essential);
        let mut left = room;
        for (rank, position) in by_need.enumerate() {
            let needed = self.capped(position, NARROWEST).unwrap_or(0) + width(GAP);
            match left.checked_sub(needed) {
                Some(rest) => left = rest,
                // The last gap is not drawn, so the whole table may fit after all.
                None if self.width(NARROWEST) <= room => break,
                None if rank == 0 => left = 0,
                None => (left, self.widths[position]) = (0, None),
            }
        }
        let cap = (NARROWEST..room).rev().find(|&cap| self.width(cap) <= room).unwrap_or(NARROWEST);
        let widths = (0..self.widths.len()).map(|position| self.capped(position, cap)).collect();
        (self.is_fitted, self.is_cut) = (true, widths != self.widths);
        self.widths = widths;
    }

    fn capped(&self, position: usize, cap: usize) -> Option<usize> {
        let Column { is_number, is_essential, name: _ } = self.columns[position];
        let cap = if is_essential { cap.saturating_mul(2) } else { cap };
        self.widths[position].map(|width| if is_number { width } else { width.min(cap) })
    }

    /// The table's width with no text wider than `cap`.
    fn width(&self, cap: usize) -> usize {
        let shown = (0..self.widths.len()).filter_map(|position| self.capped(position, cap));
        let mark = if self.hidden_columns() > 0 { width(" …") } else { 0 };
        shown.map(|column| column + width(GAP)).sum::<usize>().saturating_sub(width(GAP)) + mark
    }

    pub fn hidden_columns(&self) -> usize {
        self.widths.iter().filter(|width| width.is_none()).count()
    }

    /// Whether every column and every value is there in full.
    pub fn is_whole(&self) -> bool {
        !self.is_cut && self.hidden_columns() == 0
    }

    pub fn header(&self) -> String {
        let names = self.columns.iter().map(|column| Some(printable(&column.name).into_owned()));
        let mut out = String::new();
        self.line(&mut out, names, &Style::new().bold());
        if self.hidden_columns() > 0 {
            out.insert_str(out.len() - 1, " …");
        }
        let rule = self.widths.iter().flatten().map(|&width| "─".repeat(width)).join("─┼─");
        _ = writeln!(out, "{}", self.faint().apply_to(rule));
        out
    }

    pub fn body(&self, rows: &[Row]) -> String {
        let mut out = String::new();
        for row in rows {
            let cells = row.iter().map(|cell| cell.is_some().then(|| shown(cell)));
            self.line(&mut out, cells, &Style::new());
        }
        out
    }

    fn line(&self, out: &mut String, cells: impl Iterator<Item = Option<String>>, style: &Style) {
        let (style, faint) = (style.clone().force_styling(self.has_color), self.faint());
        let cells = cells.zip(&self.columns).zip(&self.widths);
        let cells = cells.filter_map(|((cell, column), room)| Some((cell, column, (*room)?)));
        let mut pending = 0;
        for (position, (cell, column, room)) in cells.enumerate() {
            if position > 0 {
                _ = write!(out, "{} {}", " ".repeat(pending), faint.apply_to('│'));
            }
            let text = cell.as_deref().unwrap_or("NULL");
            let is_cuttable = self.is_fitted && !column.is_number;
            let text = if is_cuttable { cut_end(text, room) } else { text.into() };
            let padding = room.saturating_sub(width(&text));
            let (before, after) = if column.is_number { (padding, 0) } else { (0, padding) };
            let before = before + usize::from(position > 0);
            let style = if cell.is_some() { &style } else { &faint };
            _ = write!(out, "{}{}", " ".repeat(before), style.apply_to(text));
            pending = after;
        }
        out.push('\n');
    }

    /// Each row as a list of its columns, numbered from `first`. Nothing is cut.
    pub fn records(&self, rows: &[Row], first: u64) -> String {
        let names = self.columns.iter().map(|column| printable(&column.name)).collect_vec();
        let widest = names.iter().map(|name| width(name)).max().unwrap_or(0);
        let (mut out, faint) = (String::new(), self.faint());
        for (number, row) in (first..).zip(rows) {
            _ = writeln!(out, "{}", faint.apply_to(format_args!("── row {number} ──")));
            for (name, cell) in names.iter().zip(row) {
                let padding = " ".repeat(widest - width(name));
                let style = if cell.is_some() { &Style::new() } else { &faint };
                let (gap, value) = (faint.apply_to(GAP), style.apply_to(shown(cell)));
                _ = writeln!(out, "{name}{padding}{gap}{value}");
            }
        }
        out
    }

    fn faint(&self) -> Style {
        Style::new().dim().force_styling(self.has_color)
    }
}

/// A value on one line. No text looks like NULL, even without colours.
pub fn shown(cell: &Option<String>) -> String {
    match cell.as_deref() {
        None => "NULL".to_owned(),
        Some(text) if text.trim() == "NULL" => format!("'{}'", printable(text)),
        Some(text) => printable(text).into_owned(),
    }
}

/// A few rows whose types are not known. The columns at the `essential` positions are kept in view.
pub fn sample(
    sample: &SampleRows,
    essential: &[usize],
    room: Option<usize>,
    color: bool,
) -> String {
    let SampleRows { columns, rows } = sample;
    let is_number =
        |text: &str| text.split(" → ").all(|part| part == "NULL" || part.parse::<f64>().is_ok());
    let column = |(position, name): (usize, &String)| Column {
        name: name.clone(),
        is_number: rows.iter().filter_map(|row| row.get(position)?.as_deref()).all(is_number),
        is_essential: essential.contains(&position),
    };
    let table = Table::new(columns.iter().enumerate().map(column).collect(), rows, room, color);
    (table.header() + &table.body(rows)).trim_end().to_owned()
}
