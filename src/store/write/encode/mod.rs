//! Arrow arrays to Parquet column chunks.
//!
//! Encoding is most of the time of most writes, and the `parquet` crate's column writer takes values
//! one at a time through several layers. So pages are filled here, a slice of values at a time. They
//! use only what every reader knows: version 1 pages, plain and dictionary encoding, and Snappy.
//! The crate writes the page headers, the indexes and the footer.

mod bounds;
mod dictionary;
mod hybrid;
mod levels;
mod pages;
mod values;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema};
use datafusion::common::runtime::SpawnedTask;
use parquet::arrow::ArrowSchemaConverter;
use parquet::column::writer::ColumnCloseResult;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

pub use self::bounds::{Bound, Bounds};
pub use self::pages::Summary;
use self::pages::{ChunkEncoder, PAGE_BYTES};
use self::values::Values;
use super::arrays::{BATCH_ROWS, byte_size};
use crate::diagnostic::Result;
use crate::store::parquet::{Windows, leaves_by_field};

/// One leaf column of one row group, newly encoded or as another file holds it.
pub struct Chunk {
    pub bytes: Windows,
    pub description: ColumnCloseResult,
}

impl Chunk {
    /// The same chunk, with the statistics of the values that were seen in it.
    pub fn described_by(mut self, summary: &Summary) -> Result<Self> {
        let metadata = self.description.metadata;
        let statistics = summary.to_statistics(metadata.column_descr());
        self.description.metadata = metadata.into_builder().set_statistics(statistics).build()?;
        Ok(self)
    }
}

/// The columns of a Parquet file.
#[derive(PartialEq)]
pub struct FileSchema {
    pub parquet: SchemaDescriptor,
    /// The leaves of each top-level column.
    leaves: Vec<Range<usize>>,
    /// A file has a page index for every chunk or for none.
    pub has_page_index: bool,
}

impl FileSchema {
    pub fn new(fields: Vec<Field>) -> Result<Self> {
        let parquet =
            ArrowSchemaConverter::new().with_coerce_types(true).convert(&Schema::new(fields))?;
        Ok(Self { leaves: leaves_by_field(&parquet), parquet, has_page_index: true })
    }

    /// The leaves of one top-level column.
    pub fn descriptors(&self, column: usize) -> &[ColumnDescPtr] {
        &self.parquet.columns()[self.leaves[column].clone()]
    }

    /// Adds some values of one top-level column to the summaries of its leaves.
    pub fn summarize(&self, column: usize, array: &ArrayRef, leaves: &mut [Summary]) -> Result<()> {
        let shredded = levels::shred(array, &self.parquet.root_schema().get_fields()[column])?;
        for ((summary, leaf), descriptor) in
            leaves.iter_mut().zip(shredded).zip(self.descriptors(column))
        {
            summary.include(array.len(), &leaf, &Values::new(&leaf.values, descriptor)?);
        }
        Ok(())
    }

    /// Encodes one top-level column of a row group. The arrays match it by position, not by name.
    pub fn encode(
        &self,
        column: usize,
        arrays: impl Iterator<Item = Result<ArrayRef>>,
    ) -> Result<Vec<Chunk>> {
        let ty = &self.parquet.root_schema().get_fields()[column];
        let mut encoders: Vec<_> =
            self.descriptors(column).iter().cloned().map(ChunkEncoder::new).collect();
        for array in arrays {
            for slice in page_sized(&array?) {
                for (encoder, leaf) in encoders.iter_mut().zip(levels::shred(&slice, ty)?) {
                    encoder.write(slice.len(), &leaf)?;
                }
            }
        }
        encoders.into_iter().map(ChunkEncoder::finish).collect()
    }
}

fn page_sized(array: &ArrayRef) -> impl Iterator<Item = ArrayRef> {
    let step = (array.len() * PAGE_BYTES / byte_size(array).max(1)).clamp(1, BATCH_ROWS);
    (0..array.len())
        .step_by(step)
        .map(move |start| array.slice(start, step.min(array.len() - start)))
}

/// Makes a row group's chunks, each column in a task of its own unless the rows are few.
pub async fn column_by_column(
    columns: usize,
    rows: usize,
    make: impl Fn(usize) -> Result<Vec<Chunk>> + Send + Sync + 'static,
) -> Result<Vec<Chunk>> {
    let mut chunks = Vec::new();
    if rows < 1024 {
        for column in 0..columns {
            chunks.extend(make(column)?);
        }
        return Ok(chunks);
    }
    let make = Arc::new(make);
    let spawn = |column| {
        let make = make.clone();
        SpawnedTask::spawn(async move { make(column) })
    };
    for task in (0..columns).map(spawn).collect::<Vec<_>>() {
        chunks.extend(task.await??);
    }
    Ok(chunks)
}

#[cfg(test)]
mod tests;
