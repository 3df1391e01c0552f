//! CSV files. Each has a dialect and a header of its own, by which its columns are found.

mod faults;
mod head;
mod records;
mod title;

use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::DataType;
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use self::faults::{quoting, ragged};
use self::head::Head;
use self::records::{Cell, Dialect, Records};
use super::infer::Kind;
use super::options::Options;
use super::rows::Rows;
use super::scan::{Part, Scan};
use super::text::{Block, Start, parse_blocks};
use super::{Extent, Names, OPEN_FILES, Reader, Source, SourceFile};
use crate::diagnostic::{Code, Diagnostic, Result, counted, listed};
use crate::spark::Value;
use crate::types::{Field, STRING, same_name, type_name};

/// A guess, from which joins choose their order.
const BYTES_FOR_A_VALUE: usize = 8;

pub struct Csv {
    source: Arc<Source>,
    heads: Vec<Head>,
    /// The columns of all the files, in the order first seen.
    names: Names,
}

impl Csv {
    pub async fn open(source: Arc<Source>) -> Result<Self> {
        let reader = source.clone();
        let heads = stream::iter(0..source.files.len()).map(move |file| {
            let source = reader.clone();
            async move { tokio::task::spawn_blocking(move || Head::read(&source, file)).await? }
        });
        let mut heads: Vec<Head> = heads.buffered(OPEN_FILES).try_collect().await?;
        let mut names = Names::default();
        for (head, file) in heads.iter_mut().zip(&source.files) {
            if let Some(schema) = source.stored_schema() {
                apply_schema(head, &schema, file, source.options.header == Some(false))?;
            }
            let mut own = Names::default();
            for (count, name) in head.names.iter().flatten().enumerate() {
                names.add(name);
                if own.add(name) != count {
                    return Err(file
                        .error(format_args!("has two columns called `{name}`"))
                        .help("rename one"));
                }
            }
        }
        let csv = Self { source, heads, names };
        let notices = csv.heads.iter().flat_map(|head| head.notices.iter().cloned());
        notices
            .chain(csv.missing_columns())
            .for_each(|notice| csv.source.context.notices.add(notice));
        Ok(csv)
    }

    /// A warning about the first file that lacks a column, since a misspelt name would pass for NULL.
    fn missing_columns(&self) -> Option<Diagnostic> {
        let expected = match self.source.stored_schema() {
            Some(schema) => schema.into_iter().map(|field| field.name.clone()).collect(),
            None => self.names.all().to_vec(),
        };
        let heads = self.heads.iter().zip(&self.source.files);
        heads.filter(|_| !self.source.options.merge_schema).find_map(|(head, file)| {
            let own: Names = head.names.iter().flatten().collect();
            let missing: Vec<_> = expected.iter().filter(|name| own.find(name).is_none()).collect();
            (!missing.is_empty() && !head.names.is_empty()).then(|| {
                let message = format!(
                    "{} lacks {}, so its rows have NULL there",
                    file.shown,
                    listed(missing)
                );
                Diagnostic::warning(Code::File, message).help(
                    "correct its header, or accept this with read_files(.., mergeSchema => true)",
                )
            })
        })
    }

    fn starts(&self, files: impl Iterator<Item = usize>) -> Vec<(usize, Start<Dialect>)> {
        files.map(|file| (file, self.heads[file].start())).collect()
    }

    /// Calls `visit` with each row of a block, which has a cell for every name, and its offset.
    fn each_row(
        &self,
        block: &Block<Dialect>,
        mut visit: impl FnMut(&[Cell], usize) -> Result<()>,
    ) -> Result<()> {
        let (head, file) = (&self.heads[block.file], &self.source.files[block.file]);
        let named = head.names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let has_gaps = head.names[..named].contains(&None);
        let mut records = Records::new(&head.dialect, &block.text);
        while records
            .advance()
            .map_err(|fault| quoting(fault, file, block.line_at(records.start)))?
        {
            if records.is_blank() {
                continue;
            }
            let cells = &records.cells;
            let is_stray = |(at, cell): (usize, &Cell)| {
                head.names.get(at).is_none_or(Option::is_none) && !cell.is_blank()
            };
            if (cells.len() != named || has_gaps)
                && (cells.len() < named || cells.iter().enumerate().any(is_stray))
            {
                return Err(ragged(cells, head, file, block.line_at(records.start)));
            }
            visit(cells, records.start)?;
        }
        Ok(())
    }

    /// A cell's text, or `None` for NULL.
    #[inline(always)]
    fn value<'a>(&self, head: &Head, cell: Cell<'a>) -> Option<Cow<'a, str>> {
        let (options, mut cell) = (&self.source.options, cell);
        if !cell.is_quoted && options.trim_start.unwrap_or(head.is_padded) {
            cell.raw = cell.raw.trim_ascii_start();
        }
        if !cell.is_quoted && options.trim_end {
            cell.raw = cell.raw.trim_ascii_end();
        }
        let is_null = cell.raw == options.null_value || cell.raw.is_empty() && !cell.is_quoted;
        (!is_null).then(|| head.dialect.text(cell))
    }

    fn kinds(&self, block: &Block<Dialect>, is_asked: &[bool]) -> Result<Vec<(usize, Kind)>> {
        let (head, spelling) = (&self.heads[block.file], &self.source.options.spelling);
        let asked = head.names.iter().enumerate().filter_map(|(at, name)| {
            let column = self.names.find(name.as_ref()?).filter(|&column| is_asked[column])?;
            Some((at, (column, Kind::Nothing)))
        });
        let mut asked: Vec<_> = asked.collect();
        self.each_row(block, |cells, _| {
            for (at, (_, kind)) in &mut asked {
                if let Some(text) = self.value(head, cells[*at]) {
                    *kind = kind.widen(&text, spelling);
                }
            }
            Ok(())
        })?;
        Ok(asked.into_iter().map(|(_, kind)| kind).collect())
    }

    fn parse(&self, block: &Block<Dialect>, scan: &Scan) -> Result<Part> {
        let (head, spelling) = (&self.heads[block.file], &self.source.options.spelling);
        let named =
            head.names.iter().enumerate().filter_map(|(at, name)| Some((at, name.as_ref()?)));
        let found = named.map(|(at, name)| (at, name, scan.names.find(name)));
        let found: Vec<_> = found.filter(|(.., column)| column.is_some() || scan.rescues).collect();
        let Options { trim_start, trim_end, null_value, .. } = &self.source.options;
        let is_trimmed = trim_start.unwrap_or(head.is_padded) || *trim_end;
        let mut rows = Rows::new(&self.source, scan, block);
        self.each_row(block, |cells, offset| {
            for &(at, name, column) in &found {
                let Cell { raw, is_quoted } = cells[at];
                if let Some(column) = column
                    && !is_trimmed
                    && raw != null_value
                    && !raw.is_empty()
                    && !(is_quoted && head.dialect.may_have_escapes(raw))
                    && rows.set_plain(column, raw)
                {
                    continue;
                }
                let Some(text) = self.value(head, cells[at]) else { continue };
                let Some(column) = column else {
                    rows.rescue(name, &text);
                    continue;
                };
                let (ty, mut is_lossy) = (&scan.columns[column].ty, false);
                match spelling.parse(&text, ty, &mut is_lossy) {
                    Some(value) => rows.set(column, value, is_lossy)?,
                    None if text.trim_ascii().is_empty() => rows.set(column, Value::Null, false)?,
                    None => rows.misfit(name, &text, offset, || spelling.misfit(&text, ty))?,
                }
            }
            rows.end_row()
        })?;
        rows.finish()
    }
}

#[async_trait]
impl Reader for Csv {
    async fn columns(
        self: Arc<Self>,
        extent: Extent,
        typed: Names,
    ) -> Result<Vec<(String, DataType)>> {
        let infers = self.source.options.infer_types.unwrap_or(true);
        let is_asked: Vec<_> =
            self.names.all().iter().map(|name| infers && typed.find(name).is_none()).collect();
        let mut kinds = vec![Kind::Nothing; is_asked.len()];
        if is_asked.contains(&true) {
            let (csv, starts) = (self.clone(), self.starts(0..self.heads.len()));
            let mut blocks = parse_blocks(self.source.clone(), starts, extent, move |block| {
                csv.kinds(block, &is_asked)
            });
            while let Some(found) = blocks.try_next().await? {
                for (column, kind) in found {
                    kinds[column] = kinds[column].join(kind, &self.source.options.spelling);
                }
            }
        }
        Ok(self.names.all().iter().cloned().zip(kinds.into_iter().map(Kind::data_type)).collect())
    }

    fn check_type(&self, ty: &DataType) -> Result<()> {
        if !ty.is_nested() || crate::spark::is_interval(ty) {
            return Ok(());
        }
        Err(Diagnostic::error(Code::File, format!("a CSV file cannot hold {}", type_name(ty)))
            .help(format!("read it as {}, and use from_json or split", type_name(&STRING))))
    }

    fn size(&self, scan: &Scan, _: usize) -> (usize, usize) {
        (self.source.text_bytes(scan) / (BYTES_FOR_A_VALUE * self.names.all().len().max(1)), 1)
    }

    fn read(
        self: Arc<Self>,
        scan: Arc<Scan>,
        _: usize,
        _: usize,
    ) -> BoxStream<'static, Result<Part>> {
        let starts = self.starts(scan.files.iter().copied());
        parse_blocks(self.source.clone(), starts, Extent::AllRows, move |block| {
            self.parse(block, &scan)
        })
    }
}

/// Names a file's fields after a schema, by position, unless its header names them otherwise.
fn apply_schema(
    head: &mut Head,
    schema: &[&Field],
    file: &SourceFile,
    is_headless: bool,
) -> Result<()> {
    let expected: Names = schema.iter().map(|field| &field.name).collect();
    let names: Vec<&String> = head.names.iter().flatten().collect();
    let found: Vec<_> = names
        .iter()
        .enumerate()
        .filter_map(|(at, name)| Some((at, expected.find(name)?)))
        .collect();
    if head.names.is_empty() || found.len() == schema.len() {
        return Ok(());
    }
    if is_headless {
        head.names = schema.iter().map(|field| Some(field.name.clone())).collect();
    } else if names.len() == schema.len() && found.iter().all(|(at, column)| at == column) {
        let renamed = names.iter().zip(schema).find(|(name, field)| !same_name(name, &field.name));
        if let Some((name, field)) = renamed.filter(|_| !found.is_empty()) {
            let message = format!(
                "{}: the column `{name}` is read as `{}`, by its position",
                file.shown, field.name
            );
            let help = "give it the header's name in `schema`, and rename it with AS";
            head.notices.push(Diagnostic::warning(Code::File, message).help(help));
        }
        head.names
            .iter_mut()
            .flatten()
            .zip(schema)
            .for_each(|(name, field)| name.clone_from(&field.name));
    } else if found.is_empty() {
        let (own, expected) = (counted(names.len() as u64, "column"), schema.len());
        return Err(file
            .error(format_args!(
                "has {own} for the schema's {expected}, and its header names none of them"
            ))
            .help(
                "use the header's names in `schema`, or pass header => false if there is no header",
            ));
    }
    Ok(())
}
