//! JSON files: an object for each row, one after the other or in an array.

mod cursor;
mod keys;
mod shape;
mod value;

use std::sync::Arc;

use arrow::datatypes::DataType;
use async_trait::async_trait;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use self::cursor::{Cursor, Expected, Parsed, Place, Token};
use self::keys::Keys;
use self::shape::{Fields, MAX_COLUMNS};
use self::value::{Fault, ValueReader, compact, repeated};
use super::rows::Rows;
use super::scan::{Part, Scan};
use super::text::{Block, Start, parse_blocks};
use super::{Extent, Names, Reader, Source};
use crate::diagnostic::{Code, Diagnostic, Result};

/// A guess, from which joins choose their order.
const BYTES_FOR_A_ROW: usize = 200;

pub struct Json(pub Arc<Source>);

impl Json {
    /// Calls `visit` with the cursor just inside each record of a block.
    fn each_record<'a>(
        &self,
        block: &'a Block<Place>,
        mut visit: impl FnMut(&mut Cursor<'a>) -> Parsed<Result<()>>,
    ) -> Result<()> {
        let (mut cursor, mut place) = (Cursor::new(&block.text), block.cutter);
        let (expected, at) = loop {
            match cursor.record(&mut place) {
                Ok(false) if block.is_last && place.in_array => {
                    break (Expected("`]`"), cursor.text.trim_end().len());
                }
                Ok(false) => return Ok(()),
                Err(expected) => break (expected, cursor.at),
                Ok(true) => match visit(&mut cursor) {
                    Ok(visited) => visited?,
                    // What is missing belongs after the last token, which may be a line up.
                    Err(expected) => break (expected, cursor.text[..cursor.at].trim_end().len()),
                },
            }
        };
        let line_start = block.text[..at].rfind('\n').map_or(0, |end| end + 1);
        let (file, line) = (&self.0.files[block.file].shown, block.line_at(at));
        // A block may begin in the middle of a very long line.
        let is_known = line_start > 0 || block.is_first;
        let character = block.text[line_start..at].chars().count() + 1;
        let character = if is_known { format!(", character {character}") } else { String::new() };
        let message = format!("{file}, line {line}{character}: expected {}", expected.0);
        Err(Diagnostic::error(Code::File, message)
            .help("correct the JSON there; a file that was cut short ends like this too"))
    }

    fn shapes(&self, block: &Block<Place>, typed: &Names) -> Result<Fields> {
        let (options, mut fields) = (&self.0.options, Fields::default());
        self.each_record(block, |cursor| fields.see(cursor, options, Some(typed)).map(Ok))?;
        Ok(fields)
    }

    fn parse(&self, block: &Block<Place>, scan: &Scan) -> Result<Part> {
        let mut rows = Rows::new(&self.0, scan, block);
        // The keys in the order that this block has them, each with its column.
        let mut keys = Keys::default();
        self.each_record(block, |cursor| {
            let mut guess = 0;
            while let Some(key) = keys.next(cursor, guess, |name| scan.names.find(name))? {
                guess = key + 1;
                match (keys.values[key], cursor.plain()) {
                    (Some(column), Some((text, _, end))) if rows.set_plain(column, text) => {
                        cursor.at = end
                    }
                    (Some(column), _) => {
                        if let Err(error) = self.member(cursor, column, scan, block, &mut rows)? {
                            return Ok(Err(error));
                        }
                    }
                    (None, _) if scan.rescues => rescue(cursor, &keys.names.all()[key], &mut rows)?,
                    (None, Some((.., end))) => cursor.at = end,
                    (None, None) => _ = cursor.skip()?,
                }
            }
            Ok(rows.end_row())
        })?;
        rows.finish()
    }

    fn member(
        &self,
        cursor: &mut Cursor,
        column: usize,
        scan: &Scan,
        block: &Block<Place>,
        rows: &mut Rows<Place>,
    ) -> Parsed<Result<()>> {
        let (options, target, start) = (&self.0.options, &scan.columns[column], cursor.clone());
        let rescues = options.rescued_column.is_some();
        let mut reader = ValueReader {
            spelling: &options.spelling,
            picks_fields: target.is_declared,
            is_lossy: false,
            passed_over: false,
        };
        let read = if rows.is_set(column) {
            Err(repeated(cursor.at))
        } else {
            reader.read(cursor, &target.ty)
        };
        match read {
            Ok(value) => {
                if reader.passed_over {
                    rescue(&mut start.clone(), &target.name, rows)?;
                }
                Ok(rows.set(column, value, reader.is_lossy))
            }
            Err(Fault::Syntax(expected)) => Err(expected),
            Err(Fault::Misfit(_)) if rescues => {
                *cursor = start;
                rescue(cursor, &target.name, rows).map(Ok)
            }
            Err(Fault::Misfit(misfit)) => {
                let (error, at, path) = *misfit;
                Ok(Err(self.0.at(block, at, format_args!("{}{path}", target.name), error)))
            }
        }
    }
}

/// Sets the next value aside: a string as its text, anything else as JSON.
fn rescue(cursor: &mut Cursor, name: &str, rows: &mut Rows<Place>) -> Parsed<()> {
    let json = cursor.skip()?;
    match Cursor::new(json).token()? {
        Token::Null => {}
        Token::Text(text) => rows.rescue(name, &text),
        _ => rows.rescue(name, &compact(json)),
    }
    Ok(())
}

fn starts(files: impl Iterator<Item = usize>) -> Vec<(usize, Start<Place>)> {
    files.map(|file| (file, Start { offset: 0, line: 1, cutter: Place::default() })).collect()
}

#[async_trait]
impl Reader for Json {
    async fn columns(
        self: Arc<Self>,
        extent: Extent,
        typed: Names,
    ) -> Result<Vec<(String, DataType)>> {
        let (json, starts) = (self.clone(), starts(0..self.0.files.len()));
        let mut blocks =
            parse_blocks(self.0.clone(), starts, extent, move |block| json.shapes(block, &typed));
        let mut fields = Fields::default();
        while let Some(found) = blocks.try_next().await? {
            fields.join(found, &self.0.options);
            if fields.count() > MAX_COLUMNS {
                let message = format!("the JSON rows have over {MAX_COLUMNS} different keys");
                return Err(Diagnostic::error(Code::TooLarge, message)
                    .help("pick some with read_files(.., schema => '..')"));
            }
        }
        Ok(fields.columns())
    }

    fn size(&self, scan: &Scan, _: usize) -> (usize, usize) {
        (self.0.text_bytes(scan) / BYTES_FOR_A_ROW, 1)
    }

    fn read(
        self: Arc<Self>,
        scan: Arc<Scan>,
        _: usize,
        _: usize,
    ) -> BoxStream<'static, Result<Part>> {
        let starts = starts(scan.files.iter().copied());
        parse_blocks(self.0.clone(), starts, Extent::AllRows, move |block| self.parse(block, &scan))
    }
}
