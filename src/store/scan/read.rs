//! One row group of one file, as batches of the table's rows.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, BooleanBufferBuilder, Int64Array, RecordBatch, RecordBatchOptions,
    new_null_array,
};
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use futures::StreamExt;
use futures::stream::BoxStream;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::metadata::PageIndexPolicy;
use roaring::RoaringTreemap;

use super::{Filter, ROW_BITS};
use crate::diagnostic::{Diagnostic, Result};
use crate::store::layout::{CHANGE_COLUMNS, cast};
use crate::store::parquet::{ParquetReader, Provenance};
use crate::store::{DataFile, Snapshot};

/// What one scan reads from each of its files.
#[derive(Debug)]
pub struct Reader {
    pub table: Arc<Snapshot>,
    pub schema: SchemaRef,
    /// Where each column of `schema` comes from.
    pub outputs: Vec<Output>,
    pub filter: Arc<Filter>,
    /// Row groups that hold none of these rows are skipped.
    pub row_ids: Option<RoaringTreemap>,
    pub provenance: Option<Arc<Provenance>>,
}

#[derive(Debug, Clone, Copy)]
pub enum Output {
    /// A column of the table.
    Column(usize),
    RowId,
    /// One of the [`CHANGE_COLUMNS`].
    Change(usize),
}

/// A file to read.
#[derive(Debug, Clone)]
pub struct FileScan {
    pub file: Arc<DataFile>,
    /// The file's position in its snapshot.
    pub position: usize,
    /// Read only the rows that this other state of the file has deleted.
    pub only_deleted_in: Option<DataFile>,
    /// The values of the [`CHANGE_COLUMNS`]. One that is `None` is in the file.
    pub change: Vec<Option<ScalarValue>>,
}

impl FileScan {
    pub fn new(file: Arc<DataFile>, position: usize) -> Self {
        Self { file, position, only_deleted_in: None, change: Vec::new() }
    }
}

/// A file whose footer has been read.
pub struct OpenFile {
    file: Arc<ParquetReader>,
    /// The file's fields that are decoded, in order.
    fields: Arc<[usize]>,
    sources: Vec<Source>,
    /// Positions of rows, and whether they are the ones to keep or the ones to leave out.
    listed: (RoaringTreemap, bool),
    /// The row groups to read, each with the position of its first row.
    pub row_groups: Vec<(usize, u64)>,
}

enum Source {
    /// A field of the file, and the table's column if it is one.
    Field(usize, Option<usize>),
    Constant(ScalarValue),
    Null,
    /// Row ids, counting from this one.
    RowId(i64),
}

impl Reader {
    /// Reads a projection of `schema`, which has the table's columns and then those of `extra`.
    pub fn new(
        table: &Arc<Snapshot>,
        schema: &SchemaRef,
        projection: Option<&Vec<usize>>,
        extra: fn(usize) -> Output,
        filter: Arc<Filter>,
    ) -> Result<Self> {
        let columns = projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect());
        let width = table.schema().fields().len();
        let outputs = columns
            .iter()
            .map(|&column| column.checked_sub(width).map_or(Output::Column(column), extra));
        Ok(Self {
            table: table.clone(),
            schema: schema.project(&columns)?.into(),
            outputs: outputs.collect(),
            filter,
            row_ids: None,
            provenance: None,
        })
    }

    pub async fn open(&self, scan: &FileScan) -> Result<OpenFile> {
        let (file, deleted) = futures::try_join!(
            self.table.open(&scan.file, PageIndexPolicy::Skip),
            self.table.deleted_rows(&scan.file)
        )?;
        let listed = match &scan.only_deleted_in {
            Some(other) => (self.table.deleted_rows(other).await? - deleted, true),
            None => (deleted, false),
        };
        let metadata = &file.footer;
        let sources = self
            .outputs
            .iter()
            .map(|output| self.source(*output, scan, metadata))
            .collect::<Result<Vec<_>>>()?;
        let mut fields: Vec<_> = sources
            .iter()
            .filter_map(
                |source| if let Source::Field(field, _) = source { Some(*field) } else { None },
            )
            .collect();
        fields.sort_unstable();
        fields.dedup();
        let sizes = metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64);
        let starts: Vec<_> =
            sizes.scan(0, |next, rows| Some(std::mem::replace(next, *next + rows))).collect();
        let is_wanted = |group: &usize| {
            let first = ((scan.position as u64) << ROW_BITS) + starts[*group];
            let ids = first..first + metadata.metadata().row_group(*group).num_rows() as u64;
            self.row_ids.as_ref().is_none_or(|wanted| wanted.range_cardinality(ids) > 0)
        };
        let row_groups = self
            .filter
            .row_groups(metadata)
            .into_iter()
            .filter(is_wanted)
            .map(|group| (group, starts[group]))
            .collect();
        Ok(OpenFile { file, fields: fields.into(), sources, listed, row_groups })
    }

    fn source(
        &self,
        output: Output,
        scan: &FileScan,
        metadata: &ArrowReaderMetadata,
    ) -> Result<Source> {
        let (layout, fields) = (self.table.layout(), metadata.schema().fields());
        Ok(match output {
            Output::Column(column) if layout.partitions.contains(&column) => {
                Source::Constant(self.table.partition_value(&scan.file, column)?)
            }
            Output::Column(column) => layout
                .find(column, fields)
                .map_or(Source::Null, |field| Source::Field(field, Some(column))),
            Output::RowId => Source::RowId((scan.position as i64) << ROW_BITS),
            Output::Change(column) => {
                match (&scan.change[column], fields.find(CHANGE_COLUMNS[column])) {
                    (Some(value), _) => Source::Constant(value.clone()),
                    (None, Some((field, _))) => Source::Field(field, None),
                    (None, None) => {
                        return Err(self.table.log.damaged(format_args!(
                            "{} lacks `{}`",
                            scan.file.path, CHANGE_COLUMNS[column]
                        )));
                    }
                }
            }
        })
    }

    pub fn read(
        self: Arc<Self>,
        open: Arc<OpenFile>,
        (row_group, mut next_row): (usize, u64),
        batch_size: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let (fields, provenance) = (open.fields.clone(), self.provenance.clone());
        let rows =
            open.file.clone().scan(row_group, fields, batch_size, provenance).map(move |stored| {
                let stored = stored?;
                let first_row = next_row;
                next_row += stored.num_rows() as u64;
                self.assemble(&open, &stored, first_row)
            });
        rows.boxed()
    }

    fn assemble(
        &self,
        open: &OpenFile,
        stored: &RecordBatch,
        first_row: u64,
    ) -> Result<RecordBatch> {
        let rows = stored.num_rows();
        let columns = open.sources.iter().zip(self.schema.fields()).map(
            |(source, output)| -> Result<ArrayRef> {
                match source {
                    Source::Field(field, column) => {
                        let decoded = open
                            .fields
                            .binary_search(field)
                            .map_err(|_| Diagnostic::internal("a field was not read"))?;
                        match column {
                            Some(column) => {
                                self.table.layout().conform(*column, stored.column(decoded))
                            }
                            None => cast(stored.column(decoded), output.data_type()),
                        }
                    }
                    Source::Constant(value) => Ok(value.to_array_of_size(rows)?),
                    Source::Null => Ok(new_null_array(output.data_type(), rows)),
                    Source::RowId(base) => {
                        let first = base + first_row as i64;
                        Ok(Arc::new(Int64Array::from_iter_values(first..first + rows as i64)))
                    }
                }
            },
        );
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?;
        let (listed, keep) = &open.listed;
        if listed.is_empty() && !keep {
            return Ok(batch);
        }
        let mut kept = BooleanBufferBuilder::new(rows);
        kept.append_n(rows, !keep);
        let mut positions = listed.iter();
        positions.advance_to(first_row);
        for position in positions.take_while(|position| *position < first_row + rows as u64) {
            kept.set_bit((position - first_row) as usize, *keep);
        }
        Ok(arrow::compute::filter_record_batch(&batch, &BooleanArray::new(kept.finish(), None))?)
    }
}
