//! Parquet files of any writer, with their columns matched by name.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parquet::errors::ParquetError;
use parquet::file::metadata::PageIndexPolicy;

use super::scan::{Part, Scan};
use super::{Extent, Names, OPEN_FILES, Reader, Source, SourceFile};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::{CastMode, cast_array, common_type};
use crate::store::parquet::{ParquetReader, StoredFile};
use crate::store::{Filter, Layout};
use crate::types::{STRING, SqlType, array_of, map_of, struct_of, type_name};

/// Fewer rows than this are read by one partition, and so stay in order.
const ROWS_FOR_A_PARTITION: usize = 50_000;

pub struct Parquet {
    source: Arc<Source>,
    files: Vec<Arc<ParquetReader>>,
}

impl Parquet {
    pub async fn open(source: Arc<Source>) -> Result<Self> {
        let reader = source.clone();
        let files = stream::iter(0..source.files.len()).map(move |file| open(reader.clone(), file));
        Ok(Self { files: files.buffered(OPEN_FILES).try_collect().await?, source })
    }

    /// The file, position and rows of each row group that may hold a wanted row.
    fn row_groups(&self, scan: &Scan) -> Vec<(usize, usize, usize)> {
        // Bounds say nothing of a value that is cast on the way.
        let is_cast = scan.columns.iter().any(|column| column.is_declared);
        let filter =
            Filter::new(&Arc::new(layout(scan)), if is_cast { &[] } else { &scan.filters });
        let groups = scan.files.iter().flat_map(|&file| {
            let footer = &self.files[file].footer;
            let metadata = footer.metadata();
            let all = |_| (0..metadata.num_row_groups()).collect();
            let kept = filter.as_ref().map_or_else(all, |filter| filter.row_groups(footer));
            kept.into_iter()
                .map(move |group| (file, group, metadata.row_group(group).num_rows() as usize))
        });
        groups.collect()
    }

    fn read_group(
        self: Arc<Self>,
        scan: Arc<Scan>,
        layout: Arc<Layout>,
        file: usize,
        group: usize,
    ) -> BoxStream<'static, Result<Part>> {
        let footer = &self.files[file].footer;
        let fields =
            (0..scan.columns.len()).map(|column| layout.find(column, footer.schema().fields()));
        let fields: Vec<Option<usize>> = fields.collect();
        let decoded: Arc<[usize]> = fields.iter().flatten().copied().sorted().collect();
        let reader = self.files[file].clone();
        let batches = reader.scan(group, decoded.clone(), scan.batch_rows, scan.provenance.clone());
        let part = move |batch: Result<RecordBatch>| {
            let (source, batch) = (&self.source.files[file], batch?);
            let column = |(index, field): (usize, &Option<usize>)| match field
                .and_then(|field| decoded.binary_search(&field).ok())
            {
                Some(at) => self.conform(batch.column(at), &layout, index),
                None => Ok(new_null_array(&scan.columns[index].ty, batch.num_rows())),
            };
            let columns = fields.iter().enumerate().map(column).collect::<Result<_>>();
            let columns = columns.map_err(|error| error.context(&source.shown))?;
            Ok(Part { file, rows: batch.num_rows(), columns, rescued: None })
        };
        batches.map(part).boxed()
    }

    fn conform(&self, stored: &ArrayRef, layout: &Layout, column: usize) -> Result<ArrayRef> {
        let field = layout.logical.field(column);
        if field.data_type().is_nested() {
            // Unlike a cast, this finds a struct's fields by name.
            return layout.conform(column, stored);
        }
        cast_array(stored, field.data_type(), CastMode::Ansi, self.source.options.spelling.zone)
            .map_err(|error| error.context(format_args!("column `{}`", field.name())))
    }

    /// Refuses a declared type that would change a stored value, and a column that cannot be rescued.
    fn check_declared(&self, name: &str, stored: &DataType, file: &SourceFile) -> Result<()> {
        let options = &self.source.options;
        let Some(declared) = options.declared(name).map(|field| field.ty.to_arrow()) else {
            return Err(Diagnostic::unsupported(format_args!(
                "rescuing the Parquet column `{name}`"
            ))
            .help("add it to `schema`, or take rescuedDataColumn out"));
        };
        let is_exact = stored.is_integer() && declared.is_numeric()
            || [stored, &declared].iter().all(|ty| matches!(ty, DataType::Timestamp(..)))
            || [stored, &declared].iter().all(|ty| ty.is_nested())
            || [stored, &declared].contains(&&STRING)
            || merge(stored, &declared).as_ref() == Some(&declared);
        let (stored, declared) = (type_name(stored), type_name(&declared));
        is_exact.then_some(()).ok_or_else(|| {
            file.error(format_args!("holds `{name}` as {stored}, which does not fit {declared}"))
                .help("declare its own type, and cast it in the SELECT")
        })
    }
}

#[async_trait]
impl Reader for Parquet {
    async fn columns(self: Arc<Self>, _: Extent, _: Names) -> Result<Vec<(String, DataType)>> {
        let (options, mut names, mut types) = (&self.source.options, Names::default(), Vec::new());
        for (reader, file) in self.files.iter().zip(&self.source.files) {
            let mut own = Names::default();
            for (position, field) in reader.footer.schema().fields().iter().enumerate() {
                let (name, is_declared) = (field.name(), options.declared(field.name()).is_some());
                if options.schema.is_some() && !is_declared && options.rescued_column.is_none() {
                    own.add(&format!("\0{position}"));
                    continue;
                }
                if own.add(name) != position {
                    return Err(file
                        .error(format_args!("has two columns called `{name}`"))
                        .help("rename one"));
                }
                let ty = SqlType::from_arrow(field.data_type()).map_err(|error| {
                    let help = "leave it out: read_files(.., schema => '..') reads the columns that it names";
                    error.context(format_args!("{}, column `{name}`", file.shown)).help(help)
                });
                let (ty, column) = (ty?.to_arrow(), names.add(name));
                types.resize(types.len().max(column + 1), DataType::Null);
                if is_declared || options.schema.is_some() {
                    self.check_declared(name, &ty, file)?;
                    continue;
                }
                types[column] = merge(&types[column], &ty).ok_or_else(|| {
                    let (here, earlier) = (type_name(&ty), type_name(&types[column]));
                    file.error(format_args!(
                        "holds `{name}` as {here}, and an earlier file as {earlier}"
                    ))
                    .help(format!(
                        "choose a type, as in read_files(.., schemaHints => '{name} STRING')"
                    ))
                })?;
            }
        }
        Ok(names.all().iter().cloned().zip(types).collect())
    }

    fn size(&self, scan: &Scan, threads: usize) -> (usize, usize) {
        let groups = self.row_groups(scan);
        let rows = groups.iter().map(|(.., rows)| rows).sum();
        (rows, threads.min(groups.len()).min(rows / ROWS_FOR_A_PARTITION).max(1))
    }

    /// Each partition takes a run of row groups, so that rows that were neighbours stay so.
    fn read(
        self: Arc<Self>,
        scan: Arc<Scan>,
        partition: usize,
        partitions: usize,
    ) -> BoxStream<'static, Result<Part>> {
        let mut groups = self.row_groups(&scan);
        let (total, mut before) = (groups.iter().map(|(.., rows)| rows).sum::<usize>(), 0);
        groups.retain(|(.., rows)| {
            before += rows;
            (before - rows / 2) * partitions / (total + 1) == partition
        });
        let layout = Arc::new(layout(&scan));
        // The next row group is fetched while this one is decoded, or the next few if they are small.
        let is_small = self.source.files.iter().all(|file| file.size < 1 << 20);
        let opened = stream::iter(groups).map(move |(file, group, _)| {
            let parts = self.clone().read_group(scan.clone(), layout.clone(), file, group);
            async move {
                let (first, rest) = parts.into_future().await;
                Ok::<_, Diagnostic>(stream::iter(first).chain(rest))
            }
        });
        opened.buffered(if is_small { OPEN_FILES } else { 2 }).try_flatten().boxed()
    }
}

fn layout(scan: &Scan) -> Layout {
    let fields =
        scan.columns.iter().map(|column| Field::new(&column.name, column.ty.clone(), true));
    Layout::plain(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

/// The type that holds the values of both, if they are of one kind.
fn merge(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{List, Map, Null, Struct};
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        (List(a), List(b)) => merge(a.data_type(), b.data_type()).map(array_of),
        (Map(a, _), Map(b, _)) => match merge(a.data_type(), b.data_type())? {
            Struct(entry) => {
                Some(map_of(entry[0].data_type().clone(), entry[1].data_type().clone()))
            }
            _ => None,
        },
        (Struct(a), Struct(b)) => {
            let (mut names, mut types) = (Names::default(), Vec::new());
            for field in a.iter().chain(b) {
                let at = names.add(field.name());
                types.resize(types.len().max(at + 1), Null);
                types[at] = merge(&types[at], field.data_type())?;
            }
            Some(struct_of(names.all().iter().zip(types)))
        }
        _ if a.is_numeric() && b.is_numeric() => common_type(&[a.clone(), b.clone()]),
        _ => None,
    }
}

async fn open(source: Arc<Source>, file: usize) -> Result<Arc<ParquetReader>> {
    let SourceFile { location, size, shown, .. } = &source.files[file];
    let shown = shown.clone();
    let stored = StoredFile {
        store: source.context.storage.store(location)?,
        path: location.path(),
        size: *size,
        explain: Box::new(move |error| unreadable(&shown, error)),
    };
    stored.open(PageIndexPolicy::Skip).await
}

fn unreadable(file: &str, error: ParquetError) -> Diagnostic {
    match error {
        ParquetError::External(ref cause) if cause.is::<Diagnostic>() => Diagnostic::from(error).context(file),
        _ => Diagnostic::error(Code::File, format!("{file} cannot be read as Parquet: {error}"))
            .help("check that it is a whole Parquet file; a glob such as *.parquet leaves other files out"),
    }
}
