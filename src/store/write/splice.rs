//! Column chunks of one file, put into another as they are.

use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, Type};

use super::encode::{Chunk, FileSchema};
use super::file::CREATED_BY;
use super::target::Target;
use crate::diagnostic::Result;
use crate::store::parquet::{ParquetReader, RowGroup};

/// The columns of a new file, laid out so that it can take an old file's chunks.
pub struct Splice {
    pub schema: Arc<FileSchema>,
    /// For each column, the old file's field whose chunks can stand in it.
    pub copyable: Vec<Option<usize>>,
}

impl Splice {
    /// `fields` has the old file's field for each stored column, unless its chunks are of no use.
    pub fn new(target: &Target, old: &ParquetReader, fields: &[Option<usize>]) -> Result<Self> {
        let columns = target.file_fields().into_iter().zip(fields).map(|(column, field)| {
            // A required column has no levels in its pages, so its chunks can be copied only if it stays required.
            column.with_nullable(!field.is_some_and(|field| old.is_required(field)))
        });
        let mut schema = FileSchema::new(columns.collect())?;
        schema.has_page_index = old.footer.metadata().offset_index().is_some();
        let copyable = fields.iter().zip(schema.parquet.root_schema().get_fields());
        let copyable = copyable
            .map(|(field, new)| field.filter(|&field| same_layout(old.stored_type(field), new)))
            .collect();
        Ok(Self { schema: schema.into(), copyable })
    }

    /// The chunks of a field as they are, described as those of the column at `position`.
    pub fn copy(&self, group: &RowGroup, field: usize, position: usize) -> Result<Vec<Chunk>> {
        let footer = group.file.footer.metadata();
        let is_own = footer
            .file_metadata()
            .created_by()
            .is_some_and(|writer| writer.starts_with(CREATED_BY));
        let chunks = group.file.leaves(field).zip(self.schema.descriptors(position));
        let chunks = chunks.map(|(leaf, descriptor)| {
            let stored = group.metadata().column(leaf);
            // Other writers leave NaN out of their bounds without a trace, and writ's files promise not to.
            let doubtful =
                !is_own && matches!(stored.column_type(), Physical::FLOAT | Physical::DOUBLE);
            let column_index = footer.column_index().map(|index| &index[group.index][leaf]);
            let description = ColumnCloseResult {
                bytes_written: stored.compressed_size() as u64,
                rows_written: group.rows() as u64,
                metadata: relabel(stored, descriptor.clone(), doubtful)?,
                bloom_filter: None,
                column_index: column_index
                    .filter(|index| !doubtful && **index != ColumnIndexMetaData::NONE)
                    .cloned(),
                offset_index: footer.offset_index().map(|index| index[group.index][leaf].clone()),
            };
            Ok(Chunk { bytes: group.bytes.clone(), description })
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

/// Whether pages written for one type mean the same under the other.
fn same_layout(stored: &Type, new: &Type) -> bool {
    let annotation = |ty: &Type| match ty.get_basic_info().converted_type() {
        ConvertedType::INT_32 | ConvertedType::INT_64 | ConvertedType::MAP_KEY_VALUE => {
            ConvertedType::NONE
        }
        other => other,
    };
    let repetition = new.get_basic_info().repetition();
    if stored.get_basic_info().repetition() != repetition || annotation(stored) != annotation(new) {
        return false;
    }
    match (stored, new) {
        (Type::GroupType { fields: stored, .. }, Type::GroupType { fields, .. }) => {
            // Writers differ in what they call the parts of lists and maps. Only a struct's names matter.
            let is_struct =
                annotation(new) == ConvertedType::NONE && repetition != Repetition::REPEATED;
            let same = |(stored, new): (&Arc<Type>, &Arc<Type>)| {
                (!is_struct || stored.name() == new.name()) && same_layout(stored, new)
            };
            stored.len() == fields.len() && stored.iter().zip(fields).all(same)
        }
        (
            Type::PrimitiveType { physical_type, type_length, scale, .. },
            Type::PrimitiveType {
                physical_type: new_type,
                type_length: new_length,
                scale: new_scale,
                ..
            },
        ) => {
            let is_fixed = *new_type == parquet::basic::Type::FIXED_LEN_BYTE_ARRAY;
            let is_decimal = annotation(new) == ConvertedType::DECIMAL;
            physical_type == new_type
                && (!is_fixed || type_length == new_length)
                && (!is_decimal || scale == new_scale)
        }
        _ => false,
    }
}
