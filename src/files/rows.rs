//! Gathers the values of a block's records into columns.

use std::fmt::Display;

use super::Source;
use super::plain::Plain;
use super::scan::{Part, Scan};
use super::text::Block;
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::value::json::{write_key, write_string};
use crate::spark::{Builder, Value};
use crate::types::STRING;

pub struct Rows<'a, C> {
    source: &'a Source,
    scan: &'a Scan,
    block: &'a Block<C>,
    columns: Vec<Column>,
    /// The rows ended so far.
    count: usize,
    /// How many columns the current row has set.
    filled: usize,
    rescued: Builder,
    /// The unfinished JSON object of what the current row has set aside.
    set_aside: String,
}

struct Column {
    values: Builder,
    plain: Plain,
    length: usize,
    lossy: u64,
}

impl<'a, C> Rows<'a, C> {
    pub fn new(source: &'a Source, scan: &'a Scan, block: &'a Block<C>) -> Self {
        // A guess that is bounded, since a table may be wide and a record may have many lines.
        let rows = (block.lines as usize).min(block.text.len() / scan.columns.len().max(1)) + 1;
        let columns = scan.columns.iter().map(|column| Column {
            values: Builder::new(&column.ty, rows),
            plain: Plain::of(&column.ty, &source.options.spelling),
            length: 0,
            lossy: 0,
        });
        let (columns, rescued) = (columns.collect(), Builder::new(&STRING, 0));
        Self {
            source,
            scan,
            block,
            columns,
            count: 0,
            filled: 0,
            rescued,
            set_aside: String::new(),
        }
    }

    #[inline]
    pub fn is_set(&self, column: usize) -> bool {
        self.columns[column].length > self.count
    }

    /// Sets a column that is not set yet, if its text is [`Plain`].
    #[inline(always)]
    pub fn set_plain(&mut self, column: usize, text: &str) -> bool {
        let column = &mut self.columns[column];
        let is_set = column.length == self.count && column.plain.push(text, &mut column.values);
        column.length += usize::from(is_set);
        self.filled += usize::from(is_set);
        is_set
    }

    pub fn set(&mut self, column: usize, value: Value, is_lossy: bool) -> Result<()> {
        let column = &mut self.columns[column];
        column.length += 1;
        column.lossy += u64::from(is_lossy);
        self.filled += 1;
        column.values.push(value)
    }

    /// Sets aside a value that does not fit, if that was asked for. Otherwise it is an error.
    #[cold]
    pub fn misfit(
        &mut self,
        name: &str,
        text: &str,
        offset: usize,
        why: impl FnOnce() -> Diagnostic,
    ) -> Result<()> {
        if self.source.options.rescued_column.is_none() {
            return Err(self.source.at(self.block, offset, name, why()));
        }
        self.rescue(name, text);
        Ok(())
    }

    pub fn rescue(&mut self, name: &str, text: &str) {
        if self.scan.rescues {
            if self.set_aside.is_empty() {
                self.set_aside.push('{');
            }
            write_key(&mut self.set_aside, name);
            write_string(&mut self.set_aside, text);
        }
    }

    /// Ends a row. The columns that it has not set are NULL.
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.count += 1;
        if std::mem::take(&mut self.filled) < self.columns.len() {
            for column in self.columns.iter_mut().filter(|column| column.length < self.count) {
                column.length += 1;
                column.values.push_null();
            }
        }
        if !self.set_aside.is_empty() {
            self.rescue("_file_path", self.source.files[self.block.file].location.url().as_str());
            self.rescued.push((std::mem::take(&mut self.set_aside) + "}").into())?;
        } else if self.scan.rescues {
            self.rescued.push_null();
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Part> {
        let (file, notices) = (&self.source.files[self.block.file], &self.source.context.notices);
        for (column, read) in self.scan.columns.iter().zip(&self.columns) {
            if read.lossy > 0 {
                notices.count_lossy(
                    column,
                    (file.shown.clone(), self.block.first_line),
                    read.lossy,
                );
            }
        }
        let columns = self.columns.into_iter().map(|column| column.values.finish());
        Ok(Part {
            file: self.block.file,
            rows: self.count,
            columns: columns.collect::<Result<_>>()?,
            rescued: self.scan.rescues.then(|| self.rescued.finish()).transpose()?,
        })
    }
}

impl Source {
    /// Puts the file, line and column in front of an error.
    pub fn at<C>(
        &self,
        block: &Block<C>,
        offset: usize,
        column: impl Display,
        error: Diagnostic,
    ) -> Diagnostic {
        let (file, line) = (&self.files[block.file].shown, block.line_at(offset));
        error.context(format_args!("{file}, line {line}, column `{column}`"))
    }
}
