//! A row group whose bytes are at hand, as batches.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::file::metadata::RowGroupMetaData;

use super::{Decoded, ParquetReader, Provenance, Windows, calendar};
use crate::diagnostic::{Diagnostic, Result};

pub struct RowGroup {
    pub file: Arc<ParquetReader>,
    pub index: usize,
    /// Those of the fields that were fetched.
    pub bytes: Windows,
}

impl RowGroup {
    pub fn metadata(&self) -> &RowGroupMetaData {
        self.file.footer.metadata().row_group(self.index)
    }

    pub fn rows(&self) -> usize {
        self.metadata().num_rows() as usize
    }

    /// Decodes all rows or the selected ones. Batches have the fields in the file's order.
    pub fn decode(
        &self,
        fields: &[usize],
        selection: Option<BooleanBuffer>,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let file = self.file.clone();
        let leaves = fields.iter().flat_map(|&field| file.leaves(field));
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            file.footer.clone(),
        )
        .with_row_groups(vec![self.index])
        .with_projection(ProjectionMask::leaves(file.footer.parquet_schema(), leaves))
        .with_batch_size(batch_rows);
        if let Some(selection) = selection {
            builder = builder.with_row_selection(RowSelection::from_boolean_buffer(selection));
        }
        let batches = builder.build().map_err(&file.file.explain)?;
        let is_julian = calendar::has_julian_int96(file.footer.metadata());
        Ok(batches.map(move |batch| {
            let batch = batch.map_err(|error| (file.file.explain)(error.into()))?;
            if is_julian {
                calendar::refuse_early_times(&batch)?;
            }
            Ok(batch)
        }))
    }
}

impl ParquetReader {
    /// Fetches and decodes a row group for a query. `fields` are in ascending order.
    pub fn scan(
        self: Arc<Self>,
        group: usize,
        fields: Arc<[usize]>,
        batch_rows: usize,
        provenance: Option<Arc<Provenance>>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let fetched = async move {
            let group = self.fetch(group, &fields).await?;
            let (mut first_row, mut latest) = (0, None);
            let batches = group.decode(&fields, None, batch_rows)?.map(move |rows| {
                let (rows, group, fields) = (rows?, group.clone(), fields.clone());
                let decoded = Arc::new(Decoded { group, first_row, fields, rows: rows.clone() });
                first_row += rows.num_rows();
                provenance.iter().for_each(|provenance| provenance.note(&decoded));
                latest.replace(decoded);
                Ok(rows)
            });
            Ok::<_, Diagnostic>(stream::iter(batches))
        };
        stream::once(fetched).try_flatten().boxed()
    }
}
