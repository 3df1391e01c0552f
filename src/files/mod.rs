//! CSV, JSON and Parquet files as tables.
//!
//! A path is listed, each file's header or footer is read, and the columns are matched by name.
//! A text column's type is the one that the options declare, else the one that the statement wants
//! for it, else the one inferred from every row. So no late row can change a result, and a value
//! that does not fit is an error with its file, line and column.

mod csv;
mod decode;
mod delta;
mod glob;
mod hints;
mod infer;
mod json;
mod listing;
mod misfit;
mod names;
mod notices;
mod options;
mod parquet;
mod paths;
mod plain;
mod rows;
mod scan;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::sync::Arc;

use arrow::datatypes::DataType;
use async_trait::async_trait;
use futures::stream::BoxStream;

pub use self::listing::{Listing, Selection, SourceFile, list};
use self::names::Names;
pub use self::notices::Notices;
use self::options::{Format, Options};
pub use self::paths::{METADATA, is_hidden};
use self::scan::{Part, Scan};
pub use self::table::Files;
use crate::diagnostic::Result;
use crate::spark::Zone;
use crate::storage::{Location, Storage};
use crate::types::{Field, same_name};

/// How many files are opened at once.
const OPEN_FILES: usize = 8;

/// What every source of a statement shares.
#[derive(Clone)]
pub struct Context {
    pub storage: Storage,
    pub zone: Zone,
    pub threads: usize,
    pub notices: Notices,
}

/// ``csv.`path` `` or `read_files(path, options)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The path as the user wrote it, for messages.
    pub written: String,
    /// The path resolved, with any glob still in it.
    pub location: Location,
    /// With none, the `format` option says, or else the files' names do.
    pub format: Option<String>,
    pub options: Vec<(String, String)>,
}

/// Whether ``name.`path` `` means files, in a format that is read or in one that is refused.
pub fn is_format(name: &str) -> bool {
    Format::named(name).is_ok() || Format::REFUSED.iter().any(|format| same_name(format, name))
}

/// The files of one request.
struct Source {
    files: Vec<SourceFile>,
    options: Options,
    context: Context,
}

impl Source {
    /// About how much text a scan reads.
    fn text_bytes(&self, scan: &Scan) -> usize {
        let unzipped =
            |file: &SourceFile| file.size * if file.name().ends_with(".gz") { 5 } else { 1 };
        scan.files.iter().map(|&file| unzipped(&self.files[file]) as usize).sum()
    }

    /// The columns of `schema` that the files themselves hold.
    fn stored_schema(&self) -> Option<Vec<&Field>> {
        let schema = self.options.schema.as_ref()?;
        let mut elsewhere = self.partition_names();
        self.options.rescued_column.iter().for_each(|name| _ = elsewhere.add(name));
        Some(schema.iter().filter(|field| elsewhere.find(&field.name).is_none()).collect())
    }
}

/// A column that is read from the files.
#[derive(Debug, Clone)]
struct Column {
    name: String,
    ty: DataType,
    /// The options gave its type.
    is_declared: bool,
}

/// How much is read to infer types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Extent {
    FirstRows,
    AllRows,
}

/// One format's way through a [`Source`].
#[async_trait]
trait Reader: Send + Sync {
    /// The columns of all the files. Those in `typed` need no true type.
    async fn columns(
        self: Arc<Self>,
        extent: Extent,
        typed: Names,
    ) -> Result<Vec<(String, DataType)>>;

    /// Refuses a type that the format cannot hold.
    fn check_type(&self, _: &DataType) -> Result<()> {
        Ok(())
    }

    /// About how many rows a scan has, and how many partitions should share them.
    fn size(&self, scan: &Scan, threads: usize) -> (usize, usize);

    fn read(
        self: Arc<Self>,
        scan: Arc<Scan>,
        partition: usize,
        partitions: usize,
    ) -> BoxStream<'static, Result<Part>>;
}
