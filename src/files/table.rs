//! Opened files, and the columns and types that they have as a table.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::catalog::TableProvider;
use itertools::Itertools;
use tokio::sync::Mutex;

use super::csv::Csv;
use super::delta::refuse_tables;
use super::json::Json;
use super::listing::nothing_found;
use super::parquet::Parquet;
use super::scan::{FileTable, Origin};
use super::{
    Column, Context, Extent, Format, Listing, METADATA, Names, Reader, Request, Selection, Source,
    list, paths,
};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::{STRING, SqlType, same_name};

type Columns = Vec<(String, DataType)>;

/// Listed files whose headers have been read. Clones share what has been inferred.
#[derive(Clone)]
pub struct Files {
    pub(super) source: Arc<Source>,
    pub(super) reader: Arc<dyn Reader>,
    pub(super) format: Format,
    written: String,
    /// The last pass over every row: the columns that it left alone, and what it found.
    inferred: Arc<Mutex<Option<(Names, Columns)>>>,
}

impl Files {
    /// A path that matches no file is an error.
    pub async fn open(request: &Request, context: &Context) -> Result<Self> {
        let listing = list(request, context, Selection::default()).await?;
        if listing.files.is_empty() {
            return Err(nothing_found(request));
        }
        Self::of(listing, context).await
    }

    pub async fn of(listing: Listing, context: &Context) -> Result<Self> {
        let Listing { mut files, options, written } = listing;
        let formats =
            || files.iter().map(|file| Format::of_file(file.name())).all_equal_value().ok()?;
        let format = options.format.or_else(formats).ok_or_else(|| {
            Diagnostic::error(Code::File, format!("the file names at `{written}` do not tell one format"))
                .help("name it, as in read_files(.., format => 'csv'); a glob such as *.csv leaves other files out")
        })?;
        options.check_for(format)?;
        refuse_tables(&files, format, context).await?;
        // Empty text has no rows, but an empty Parquet file was cut short, unless it marks a folder.
        files.retain(|file| {
            file.size > 0 || format == Format::Parquet && Format::of_file(file.name()).is_some()
        });
        let source = Arc::new(Source { files, options, context: context.clone() });
        let reader: Arc<dyn Reader> = match format {
            Format::Csv => Arc::new(Csv::open(source.clone()).await?),
            Format::Json => Arc::new(Json(source.clone())),
            Format::Parquet => Arc::new(Parquet::open(source.clone()).await?),
        };
        Ok(Self { source, reader, format, written, inferred: Arc::default() })
    }

    /// Whether [`Self::table`] can heed `wanted`.
    pub fn takes_wanted(&self) -> bool {
        self.source.options.schema.is_none()
            && (self.format != Format::Parquet || !self.source.partition_names().all().is_empty())
    }

    /// The table, with each text column in `wanted` parsed as that type unless the options declare one.
    pub async fn table(&self, wanted: &[(String, DataType)]) -> Result<Arc<dyn TableProvider>> {
        let is_usable = |ty: &DataType| {
            let has_void = SqlType::from_arrow(ty).map(|ty| ty.any(&|part| *part == SqlType::Void));
            has_void.is_ok_and(|has_void| !has_void) && self.reader.check_type(ty).is_ok()
        };
        let wanted = wanted.iter().filter(|(_, ty)| is_usable(ty));
        let wanted: Columns =
            wanted.unique_by(|(name, _)| name.trim().to_lowercase()).cloned().collect();
        let typed: Names = self.declared().chain(wanted.iter().map(|(name, _)| name)).collect();
        let mut inferred = self.inferred.lock().await;
        let columns = match &*inferred {
            Some((left, found)) if left.all().iter().all(|name| typed.find(name).is_some()) => {
                found.clone()
            }
            _ => self.stored(Extent::AllRows, typed.clone()).await?,
        };
        inferred.get_or_insert_with(|| (typed, columns.clone()));
        self.provider(columns, &wanted)
    }

    /// A table for planning alone, with the types of the first rows.
    pub async fn draft(&self) -> Result<Arc<dyn TableProvider>> {
        // A JSON key may first appear in the last row, and a draft must have every name.
        if self.format != Format::Csv {
            return self.table(&[]).await;
        }
        self.provider(self.stored(Extent::FirstRows, self.declared().collect()).await?, &[])
    }

    /// Whether there is not even a header, or a JSON key, to name a column.
    pub async fn is_blank(&self) -> Result<bool> {
        let is_small = self.source.files.iter().map(|file| file.size).sum::<u64>() < 1024;
        let columns = || self.reader.clone().columns(Extent::AllRows, Names::default());
        Ok(is_small && columns().await?.is_empty())
    }

    fn declared(&self) -> impl Iterator<Item = &String> {
        let options = &self.source.options;
        options.schema.iter().flatten().chain(&options.hints).map(|field| &field.name)
    }

    async fn stored(&self, extent: Extent, typed: Names) -> Result<Columns> {
        match (self.format, &self.source.options.schema) {
            (Format::Json, Some(_)) => Ok(Vec::new()),
            (_, Some(_)) => self.reader.clone().columns(Extent::FirstRows, typed).await,
            (_, None) => self.reader.clone().columns(extent, typed).await,
        }
    }

    fn provider(
        &self,
        stored: Columns,
        wanted: &[(String, DataType)],
    ) -> Result<Arc<dyn TableProvider>> {
        let (source, options) = (&self.source, &self.source.options);
        let [in_files, in_wanted] =
            [&stored[..], wanted].map(|list| list.iter().map(|(name, _)| name).collect::<Names>());
        let folders = source.partition_names();
        let found = in_files.all().iter().filter(|_| options.schema.is_none());
        let mut names: Names =
            options.schema.iter().flatten().map(|field| &field.name).chain(found).collect();
        let hinted = options.nested_hints.iter().map(|hint| &hint.column);
        let others = folders.all().iter().chain(self.declared()).chain(hinted);
        others.for_each(|name| _ = names.add(name));
        if names.all().is_empty() {
            return Err(Diagnostic::error(Code::File, format!("`{}` is empty: it has no columns", self.written))
                .help("check that it was written in full; read_files(.., schema => '..') reads it as no rows"));
        }
        if let Some(rescued) = &options.rescued_column {
            if in_files.find(rescued).is_some() {
                return Err(Diagnostic::error(
                    Code::File,
                    format!("the files have a column `{rescued}` of their own"),
                )
                .help("give rescuedDataColumn another name"));
            }
            names.add(rescued);
        }
        let column = |name: &String| {
            let declared = options.declared(name).map(|field| field.ty.to_arrow());
            let wanted = in_wanted.find(name).map(|at| wanted[at].1.clone());
            let stored = in_files.find(name).map(|at| stored[at].1.clone());
            if options.rescued_column.as_ref().is_some_and(|rescued| same_name(rescued, name)) {
                return Ok((Field::new(name, STRING, true), Origin::Rescued));
            }
            if stored.is_none() && folders.find(name).is_some() {
                let (field, values) = source.partition(name, declared.or(wanted))?;
                return Ok((field, Origin::Path(values)));
            }
            let is_declared = declared.is_some();
            let wanted = wanted.filter(|_| self.format != Format::Parquet);
            let ty = options.hinted(name, declared.or(wanted).or(stored).unwrap_or(STRING))?;
            self.reader
                .check_type(&ty)
                .map_err(|error| error.context(format_args!("column `{name}`")))?;
            Ok((
                Field::new(name, ty.clone(), true),
                Origin::Stored(Column { name: name.clone(), ty, is_declared }),
            ))
        };
        let mut columns = names.all().iter().map(column).collect::<Result<Vec<_>>>()?;
        if names.find(METADATA).is_none() {
            let (field, values) = paths::metadata(&source.files)?;
            columns.push((field, Origin::Path(values)));
        }
        Ok(Arc::new(FileTable::new(self.clone(), columns)))
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files at {}", self.format, self.written)
    }
}
