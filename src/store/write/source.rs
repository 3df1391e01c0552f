//! A file of the table, read back a row group at a time: as the table's columns, or as raw chunks.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::basic::Type as Physical;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::arrays::BATCH_ROWS;
use super::encode::{Chunk, leaves_by_column};
use super::file::CREATED_BY;
use super::windows::Windows;
use crate::diagnostic::Result;
use crate::store::files::FileReader;
use crate::store::layout::reader_metadata;
use crate::store::{DataFile, Snapshot};

pub struct SourceFile {
    table: Arc<Snapshot>,
    file: Arc<DataFile>,
    reader: FileReader,
    metadata: ArrowReaderMetadata,
    /// For each of the table's columns, the file's top-level column that holds it.
    roots: Vec<Option<usize>>,
    leaves: Vec<Range<usize>>,
}

/// Where a row group is in its file.
#[derive(Clone)]
pub struct GroupPlace {
    pub index: usize,
    pub rows: Range<u64>,
    pub bytes: usize,
}

impl GroupPlace {
    pub fn len(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }
}

/// A row group with the bytes of some of its columns at hand.
pub struct SourceGroup {
    source: Arc<SourceFile>,
    index: usize,
    bytes: Windows,
}

impl SourceFile {
    pub async fn open(table: Arc<Snapshot>, file: Arc<DataFile>) -> Result<Self> {
        let mut reader = table.reader(&file)?;
        let footer = ParquetMetaDataReader::new()
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_prefetch_hint(Some(256 * 1024))
            .load_and_finish(&mut reader, file.size)
            .await;
        let metadata = reader_metadata(footer.map_err(|error| reader.explain(error))?.into())?;
        let layout = table.layout();
        let find = |column| {
            layout
                .find(column, metadata.schema().fields())
                .filter(|_| !layout.partitions.contains(&column))
        };
        let roots = (0..layout.logical.fields().len()).map(find).collect();
        Ok(Self {
            leaves: leaves_by_column(metadata.parquet_schema()),
            table,
            file,
            reader,
            metadata,
            roots,
        })
    }

    pub fn stored_rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows() as u64
    }

    /// The row groups that have rows.
    pub fn groups(&self) -> Vec<GroupPlace> {
        let mut next = 0;
        let places =
            self.metadata.metadata().row_groups().iter().enumerate().map(|(index, group)| {
                let start = next;
                next += group.num_rows() as u64;
                GroupPlace { index, rows: start..next, bytes: group.compressed_size() as usize }
            });
        places.filter(|place| !place.rows.is_empty()).collect()
    }

    /// How the file stores one of the table's columns, if it does.
    pub fn stored_type(&self, column: usize) -> Option<&Type> {
        Some(&self.metadata.parquet_schema().root_schema().get_fields()[self.roots[column]?])
    }

    pub fn has_offset_index(&self) -> bool {
        self.metadata.metadata().offset_index().is_some()
    }

    fn leaves_of(&self, column: usize) -> Range<usize> {
        self.roots[column].map_or(0..0, |root| self.leaves[root].clone())
    }

    pub async fn fetch(
        self: &Arc<Self>,
        group: &GroupPlace,
        columns: &[usize],
    ) -> Result<SourceGroup> {
        let chunks = self.metadata.metadata().row_group(group.index).columns();
        let leaves = columns.iter().flat_map(|&column| self.leaves_of(column));
        let ranges: Vec<_> = leaves
            .map(|leaf| chunks[leaf].byte_range())
            .map(|(start, length)| start..start + length)
            .collect();
        let parts = self
            .reader
            .clone()
            .get_byte_ranges(ranges.clone())
            .await
            .map_err(|error| self.reader.explain(error))?;
        let bytes = Windows::new(ranges.iter().map(|range| range.start).zip(parts).collect());
        Ok(SourceGroup { source: self.clone(), index: group.index, bytes })
    }
}

impl SourceGroup {
    fn metadata(&self) -> &RowGroupMetaData {
        self.source.metadata.metadata().row_group(self.index)
    }

    /// Decodes some of the table's columns, for all rows or the selected ones, in batches.
    pub fn read<'a>(
        &'a self,
        columns: &'a [usize],
        selection: Option<BooleanBuffer>,
    ) -> Result<impl Iterator<Item = Result<(usize, Vec<ArrayRef>)>> + Send + 'a> {
        let source = &*self.source;
        let mut roots: Vec<_> = columns.iter().filter_map(|&column| source.roots[column]).collect();
        roots.sort_unstable();
        let leaves = roots.iter().flat_map(|&root| source.leaves[root].clone());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            source.metadata.clone(),
        )
        .with_row_groups(vec![self.index])
        .with_projection(ProjectionMask::leaves(source.metadata.parquet_schema(), leaves))
        .with_batch_size(BATCH_ROWS);
        if let Some(selection) = selection {
            builder = builder.with_row_selection(RowSelection::from_filters(&[BooleanArray::new(
                selection, None,
            )]));
        }
        let batches = builder.build().map_err(|error| source.reader.explain(error))?;
        Ok(batches.map(move |batch| {
            let batch = batch.map_err(|error| source.reader.explain(error.into()))?;
            let arrays = columns.iter().map(|&column| self.table_column(column, &batch, &roots));
            Ok((batch.num_rows(), arrays.collect::<Result<_>>()?))
        }))
    }

    fn table_column(
        &self,
        column: usize,
        batch: &RecordBatch,
        roots: &[usize],
    ) -> Result<ArrayRef> {
        let SourceFile { table, file, .. } = &*self.source;
        let layout = table.layout();
        match self.source.roots[column] {
            Some(root) => {
                layout.conform(column, batch.column(roots.partition_point(|&other| other < root)))
            }
            None if layout.partitions.contains(&column) => {
                Ok(table.partition_value(file, column)?.to_array_of_size(batch.num_rows())?)
            }
            None => Ok(new_null_array(layout.logical.field(column).data_type(), batch.num_rows())),
        }
    }

    /// A column's chunks as they are, described as those of `leaves`, which must be laid out alike.
    pub fn copy(&self, column: usize, leaves: &[ColumnDescPtr]) -> Result<Vec<Chunk>> {
        let footer = self.source.metadata.metadata();
        let is_own = footer
            .file_metadata()
            .created_by()
            .is_some_and(|writer| writer.starts_with(CREATED_BY));
        let chunks = self.source.leaves_of(column).zip(leaves).map(|(leaf, descriptor)| {
            let stored = self.metadata().column(leaf);
            // Other writers leave NaN out of their bounds without a trace, and writ's files promise not to.
            let doubtful =
                !is_own && matches!(stored.column_type(), Physical::FLOAT | Physical::DOUBLE);
            let column_index = footer.column_index().map(|index| &index[self.index][leaf]);
            let description = ColumnCloseResult {
                bytes_written: stored.compressed_size() as u64,
                rows_written: self.metadata().num_rows() as u64,
                metadata: relabel(stored, descriptor.clone(), doubtful)?,
                bloom_filter: None,
                column_index: column_index
                    .filter(|index| !doubtful && **index != ColumnIndexMetaData::NONE)
                    .cloned(),
                offset_index: footer.offset_index().map(|index| index[self.index][leaf].clone()),
            };
            Ok(Chunk { bytes: self.bytes.clone(), description })
        });
        chunks.collect()
    }
}

fn relabel(
    stored: &ColumnChunkMetaData,
    descriptor: ColumnDescPtr,
    without_bounds: bool,
) -> Result<ColumnChunkMetaData> {
    let statistics = stored.statistics().map(|statistics| match statistics {
        Statistics::Float(_) if without_bounds => {
            Statistics::float(None, None, None, statistics.null_count_opt(), false)
        }
        Statistics::Double(_) if without_bounds => {
            Statistics::double(None, None, None, statistics.null_count_opt(), false)
        }
        whole => whole.clone(),
    });
    let chunk = ColumnChunkMetaData::builder(descriptor)
        .set_compression_codec(stored.compression_codec())
        .set_encodings_mask(*stored.encodings_mask())
        .set_num_values(stored.num_values())
        .set_total_compressed_size(stored.compressed_size())
        .set_total_uncompressed_size(stored.uncompressed_size())
        .set_dictionary_page_offset(stored.dictionary_page_offset())
        .set_data_page_offset(stored.data_page_offset());
    Ok(statistics
        .into_iter()
        .fold(chunk, |chunk, statistics| chunk.set_statistics(statistics))
        .build()?)
}
