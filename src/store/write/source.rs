//! A file of the table, read back a row group at a time, as the table's columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use parquet::file::metadata::PageIndexPolicy;

use super::arrays::BATCH_ROWS;
use crate::diagnostic::Result;
use crate::store::parquet::{ParquetReader, RowGroup};
use crate::store::{DataFile, Snapshot};

pub struct SourceFile {
    table: Arc<Snapshot>,
    file: Arc<DataFile>,
    pub reader: Arc<ParquetReader>,
    /// For each of the table's columns, the file's field that holds it.
    pub fields: Vec<Option<usize>>,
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
    pub chunks: Arc<RowGroup>,
}

impl SourceFile {
    pub async fn open(table: Arc<Snapshot>, file: Arc<DataFile>) -> Result<Self> {
        let reader = table.open(&file, PageIndexPolicy::Optional).await?;
        let layout = table.layout();
        let find = |column| {
            layout
                .find(column, reader.footer.schema().fields())
                .filter(|_| !layout.partitions.contains(&column))
        };
        let fields = (0..layout.logical.fields().len()).map(find).collect();
        Ok(Self { table, file, reader, fields })
    }

    /// The row groups that have rows.
    pub fn groups(&self) -> Vec<GroupPlace> {
        let mut next = 0;
        let places =
            self.reader.footer.metadata().row_groups().iter().enumerate().map(|(index, group)| {
                let start = next;
                next += group.num_rows() as u64;
                GroupPlace { index, rows: start..next, bytes: group.compressed_size() as usize }
            });
        places.filter(|place| !place.rows.is_empty()).collect()
    }

    /// The file's fields for some of the table's columns, in the file's order.
    fn fields_of(&self, columns: &[usize]) -> Vec<usize> {
        let mut fields: Vec<_> = columns.iter().filter_map(|&column| self.fields[column]).collect();
        fields.sort_unstable();
        fields
    }

    pub async fn fetch(
        self: &Arc<Self>,
        group: &GroupPlace,
        columns: &[usize],
    ) -> Result<SourceGroup> {
        let chunks = self.reader.clone().fetch(group.index, &self.fields_of(columns)).await?;
        Ok(SourceGroup { source: self.clone(), chunks })
    }
}

impl SourceGroup {
    /// Decodes some of the table's columns, for all rows or the selected ones, in batches.
    pub fn read<'a>(
        &'a self,
        columns: &'a [usize],
        selection: Option<BooleanBuffer>,
    ) -> Result<impl Iterator<Item = Result<(usize, Vec<ArrayRef>)>> + Send + 'a> {
        let fields = self.source.fields_of(columns);
        Ok(self.chunks.decode(&fields, selection, BATCH_ROWS)?.map(move |batch| {
            let batch = batch?;
            let arrays = columns.iter().map(|&column| self.table_column(column, &batch, &fields));
            Ok((batch.num_rows(), arrays.collect::<Result<_>>()?))
        }))
    }

    fn table_column(
        &self,
        column: usize,
        batch: &RecordBatch,
        fields: &[usize],
    ) -> Result<ArrayRef> {
        let SourceFile { table, file, .. } = &*self.source;
        let layout = table.layout();
        match self.source.fields[column] {
            Some(field) => {
                layout.conform(column, batch.column(fields.partition_point(|&other| other < field)))
            }
            None if layout.partitions.contains(&column) => {
                Ok(table.partition_value(file, column)?.to_array_of_size(batch.num_rows())?)
            }
            None => Ok(new_null_array(layout.logical.field(column).data_type(), batch.num_rows())),
        }
    }
}
