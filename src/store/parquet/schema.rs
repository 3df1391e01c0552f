//! A file's columns, as Arrow is to decode them.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::SchemaDescriptor;

use crate::diagnostic::Result;
use crate::types;

/// How to decode a file: strings as views, and INT96 as microseconds, which reach every year.
pub fn reader_metadata(footer: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata> {
    fn retype(field: &FieldRef, leaves: &mut dyn Iterator<Item = PhysicalType>) -> FieldRef {
        let ty = match field.data_type() {
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(|field| retype(field, leaves)).collect())
            }
            DataType::List(element) => DataType::List(retype(element, leaves)),
            DataType::Map(entries, sorted) => DataType::Map(retype(entries, leaves), *sorted),
            leaf => match (leaves.next(), leaf) {
                (Some(PhysicalType::INT96), _) => types::timestamp(),
                (_, DataType::Utf8) => types::STRING,
                _ => leaf.clone(),
            },
        };
        Arc::new(field.as_ref().clone().with_data_type(ty))
    }
    super::calendar::refuse_julian(&footer)?;
    // An Arrow schema that the writer embedded is left out: it may ask for dictionaries or large lists.
    let parquet = footer.file_metadata().schema_descr();
    let mut leaves = parquet.columns().iter().map(|leaf| leaf.physical_type());
    let fields: Fields = parquet_to_arrow_schema(parquet, None)?
        .fields()
        .iter()
        .map(|field| retype(field, &mut leaves))
        .collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(footer.clone(), options)?)
}

/// The leaves of each top-level column.
pub fn leaves_by_field(schema: &SchemaDescriptor) -> Vec<Range<usize>> {
    let columns: Vec<_> =
        (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)).collect();
    let start = |column| columns.partition_point(|&other| other < column);
    (0..schema.root_schema().get_fields().len())
        .map(|column| start(column)..start(column + 1))
        .collect()
}
