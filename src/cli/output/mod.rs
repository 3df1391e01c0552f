//! Prints a query's rows as they arrive, so that memory does not grow with the result.

mod encode;
pub mod table;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use arrow::array::RecordBatch;
use clap::ValueEnum;
use console::Term;
use futures::{StreamExt, TryStreamExt};
use writ::Rows;
use writ::diagnostic::{Code, Diagnostic, Result, counted};
use writ::text::Zone;

use self::table::{Column, Row, Table};
use super::progress::Progress;
use super::text::{printable_lines, terminal_width};

/// A table's columns are sized for this many rows. A wider value after them pushes its row out.
const SIZING_ROWS: usize = 1000;

const SHORT_RESULT: usize = 100;
const BATCHES_IN_FLIGHT: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Jsonl,
    Markdown,
}

/// Where rows go, and how they look.
pub struct Output {
    pub format: Format,
    /// Whether each row of a table is a list of its columns. `None` decides for each result.
    pub expanded: Option<bool>,
    /// How many rows of a table a terminal shows. `None` outside the shell, where it shows all.
    pub max_rows: Option<MaxRows>,
    /// In place of standard output.
    file: Option<File>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MaxRows {
    /// All of a short result, and of a long one what fits on the screen with its header.
    Auto,
    Exactly(usize),
}

/// How much of a result was printed.
#[derive(Default)]
pub struct Printed {
    pub rows: u64,
    pub has_more_rows: bool,
    pub hidden_columns: usize,
    pub has_cut_values: bool,
}

impl Output {
    pub fn new(format: Format, progress: Progress) -> Self {
        Self { format, expanded: None, max_rows: None, file: None, progress }
    }

    /// Sends rows to a new file from now on, or back to standard output.
    pub fn redirect(&mut self, path: Option<&Path>) -> Result<()> {
        let create = |path| File::create(path).map_err(|error| super::unwritable(path, &error));
        self.file = path.map(create).transpose()?;
        Ok(())
    }

    fn terminal_width(&self) -> Option<usize> {
        terminal_width(&Term::stdout()).filter(|_| self.file.is_none())
    }

    /// Prints text that may hold names and values from anywhere.
    pub fn text(&mut self, text: &str) -> Result<()> {
        self.data(text.trim_end_matches('\n'))?;
        self.write("\n").map(drop)
    }

    /// A file or a pipe gets the exact text. A terminal must not act on it.
    fn data(&mut self, text: &str) -> Result<bool> {
        match self.terminal_width() {
            Some(_) => self.write(&printable_lines(text)),
            None => self.write(text),
        }
    }

    /// False once nobody reads, as after `| head`.
    pub fn write(&mut self, text: &str) -> Result<bool> {
        let written = match &mut self.file {
            Some(file) => file.write_all(text.as_bytes()),
            None => self.progress.make_way_for_rows(|| {
                io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
            }),
        };
        match written {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => {
                Err(Diagnostic::error(Code::Storage, format!("cannot write the output: {error}")))
            }
        }
    }

    pub async fn rows(&mut self, rows: Rows) -> Result<Printed> {
        type Encoder = fn(&RecordBatch, Zone) -> Result<String>;
        let schema = rows.schema();
        let (header, encode): (String, Encoder) = match self.format {
            Format::Table => return self.table(rows).await,
            Format::Csv => (encode::csv_header(&schema), encode::csv),
            Format::Markdown => (encode::markdown_header(&schema), encode::markdown),
            Format::Json => ("[".into(), |batch, zone| encode::json(batch, zone, [",\n", ""])),
            Format::Jsonl => (String::new(), |batch, zone| encode::json(batch, zone, ["", "\n"])),
        };
        let zone = rows.zone();
        let encoded = rows.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        let encoded = encoded.map_ok(|batch| async move {
            let work = move || Ok((batch.num_rows() as u64, encode(&batch, zone)?));
            tokio::task::spawn_blocking(work).await.map_err(Diagnostic::internal)?
        });
        let mut chunks = std::pin::pin!(encoded.try_buffered(BATCHES_IN_FLIGHT));

        // The header waits for the first rows, so that a query that fails at once prints nothing.
        let (mut header, mut printed) = (Some(header), Printed::default());
        let is_array = self.format == Format::Json;
        while let Some((count, mut chunk)) = chunks.try_next().await? {
            if let Some(header) = header.take() {
                chunk.replace_range(..if is_array { ",".len() } else { 0 }, &header);
            }
            printed.rows += count;
            if !self.data(&chunk)? {
                return Ok(printed);
            }
        }
        let end = match header {
            Some(header) if is_array => header + "]\n",
            Some(header) => header,
            None => if is_array { "\n]\n" } else { "" }.to_owned(),
        };
        self.data(&end)?;
        Ok(printed)
    }

    async fn table(&mut self, mut rows: Rows) -> Result<Printed> {
        let (room, zone) = (self.terminal_width(), rows.zone());
        let limit = match self.max_rows.filter(|_| room.is_some()) {
            Some(MaxRows::Auto) => SHORT_RESULT,
            Some(MaxRows::Exactly(rows)) => rows,
            None => usize::MAX,
        };
        let mut printed = Printed::default();
        let mut pending: Vec<Row> = Vec::new();
        let mut layout = None;
        loop {
            let batch = rows.next().await.transpose()?;
            if let Some(batch) = &batch {
                let wanted = batch.num_rows().min(limit - printed.rows as usize - pending.len());
                printed.has_more_rows = wanted < batch.num_rows();
                pending.extend(encode::text_rows(&batch.slice(0, wanted), zone)?);
            }
            if printed.has_more_rows && self.max_rows == Some(MaxRows::Auto) {
                pending
                    .truncate(screenful(self.expanded == Some(true), rows.schema().fields().len()));
            }
            let is_last = batch.is_none() || printed.has_more_rows;
            if layout.is_none() && !is_last && pending.len() < SIZING_ROWS {
                continue;
            }
            let is_first = layout.is_none();
            let (table, expanded) = layout.get_or_insert_with(|| self.lay_out(&rows, &pending));
            let text = match (*expanded, is_first) {
                (true, _) => table.records(&pending, printed.rows + 1),
                (false, true) => table.header() + &table.body(&pending),
                (false, false) => table.body(&pending),
            };
            printed.rows += pending.drain(..).len() as u64;
            if !self.write(&text)? || is_last {
                printed.hidden_columns = if *expanded { 0 } else { table.hidden_columns() };
                printed.has_cut_values = !*expanded && !table.is_whole();
                return Ok(printed);
            }
        }
    }

    /// The table for a result that starts with these rows, and whether to print it as records.
    fn lay_out(&self, rows: &Rows, first: &[Row]) -> (Table, bool) {
        let column = |field: &arrow::datatypes::FieldRef| Column {
            name: field.name().clone(),
            is_number: field.data_type().is_numeric(),
            is_essential: false,
        };
        let columns = rows.schema().fields().iter().map(column).collect();
        let room = self.terminal_width();
        let table = Table::new(columns, first, room, room.is_some() && console::colors_enabled());
        // A few rows that a table would cut are better read as records, if those fit on the screen.
        let is_few = (1..=screenful(true, rows.schema().fields().len())).contains(&first.len());
        let expanded = self.expanded.unwrap_or(is_few && !table.is_whole());
        (table, expanded)
    }
}

/// How many rows fit on the screen, beside the statement, the header, the footer and the prompt.
fn screenful(as_records: bool, columns: usize) -> usize {
    let lines = usize::from(Term::stdout().size().0).saturating_sub(5).max(10);
    if as_records { (lines / (columns + 1)).max(1) } else { lines }
}

impl Printed {
    /// The count, and what was left out with the way to see it.
    pub fn footer(&self, in_shell: bool) -> Option<String> {
        let rows = counted(self.rows, "row");
        let rows =
            if self.has_more_rows { format!("first {rows}: \\rows all shows more") } else { rows };
        let remedy = if in_shell { "\\x shows all" } else { "--format csv shows all" };
        match self.hidden_columns as u64 {
            0 if !self.has_cut_values => in_shell.then(|| format!("({rows})")),
            0 => Some(format!("({rows}; values are cut: {remedy})")),
            hidden => Some(format!("({rows}; {} hidden: {remedy})", counted(hidden, "column"))),
        }
    }
}
