//! Reading Parquet files, a table's or any other: the footer, and then a row group at a time.

mod calendar;
mod provenance;
mod row_group;
mod schema;
mod windows;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use object_store::path::Path;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::async_reader::MetadataFetch;
use parquet::basic::Repetition;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::schema::types::Type;

pub use self::provenance::{Decoded, Provenance};
pub use self::row_group::RowGroup;
pub use self::schema::{leaves_by_field, reader_metadata};
pub use self::windows::Windows;
use crate::diagnostic::{Diagnostic, Result};

/// Enough of a file's end to hold most footers, so that one request fetches them.
const FOOTER_GUESS: usize = 64 << 10;

/// Where a file is.
pub struct StoredFile {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub size: u64,
    /// Names the file in an error that came of reading it.
    pub explain: Box<dyn Fn(ParquetError) -> Diagnostic + Send + Sync>,
}

/// A file whose footer has been read. Its fields are its top-level columns.
pub struct ParquetReader {
    file: StoredFile,
    pub footer: ArrowReaderMetadata,
    leaves: Vec<Range<usize>>,
}

impl StoredFile {
    pub async fn open(self, indexes: PageIndexPolicy) -> Result<Arc<ParquetReader>> {
        let reader = ParquetMetaDataReader::new()
            .with_page_index_policy(indexes)
            .with_prefetch_hint(Some(FOOTER_GUESS));
        let footer = reader.load_and_finish(&self, self.size).await.map_err(&self.explain)?;
        let footer = reader_metadata(footer.into())
            .map_err(|error| (self.explain)(ParquetError::External(error.into())))?;
        let leaves = leaves_by_field(footer.parquet_schema());
        Ok(Arc::new(ParquetReader { file: self, footer, leaves }))
    }

    async fn read(&self, ranges: &[Range<u64>]) -> ParquetResult<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(ParquetError::EOF("its footer points past its end".into()));
        }
        let parts = self.store.get_ranges(&self.path, ranges).await?;
        let is_whole =
            |(part, range): (&Bytes, &Range<u64>)| part.len() as u64 == range.end - range.start;
        match parts.iter().zip(ranges).all(is_whole) {
            true => Ok(parts),
            false => Err(ParquetError::EOF(format!("it is shorter than {} bytes", self.size))),
        }
    }
}

impl MetadataFetch for &StoredFile {
    fn fetch(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async move { Ok(self.read(&[range]).await?.pop().unwrap_or_default()) }.boxed()
    }
}

impl ParquetReader {
    pub fn rows(&self) -> u64 {
        self.footer.metadata().file_metadata().num_rows() as u64
    }

    pub fn stored_type(&self, field: usize) -> &Type {
        &self.footer.parquet_schema().root_schema().get_fields()[field]
    }

    pub fn is_required(&self, field: usize) -> bool {
        self.stored_type(field).get_basic_info().repetition() == Repetition::REQUIRED
    }

    /// The columns of a row group that hold a field.
    pub fn leaves(&self, field: usize) -> Range<usize> {
        self.leaves[field].clone()
    }

    /// Reads the bytes of some fields of a row group.
    pub async fn fetch(self: Arc<Self>, index: usize, fields: &[usize]) -> Result<Arc<RowGroup>> {
        let chunks = self.footer.metadata().row_group(index).columns();
        let leaves = fields.iter().flat_map(|&field| self.leaves(field));
        let ranges: Vec<_> = leaves
            .map(|leaf| {
                // `byte_range` would panic on a negative number.
                let chunk = &chunks[leaf];
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                start as u64..start.saturating_add(chunk.compressed_size()) as u64
            })
            .collect();
        let parts = self.file.read(&ranges).await.map_err(&self.file.explain)?;
        let bytes = Windows::new(ranges.iter().map(|range| range.start).zip(parts).collect());
        Ok(Arc::new(RowGroup { file: self, index, bytes }))
    }
}
