//! Arrow batches on the wire, in the types that each side reads.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::diagnostic::{Diagnostic, Result};
use crate::spark::{CastMode, Zone, cast_array};
use crate::types::SqlType;

/// There has to be a batch, be it empty.
pub fn encode(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let batches = batches.iter().map(|batch| retype(batch, in_plain_type));
    let batches = batches.collect::<Result<Vec<_>>>()?;
    let schema = batches.first().ok_or_else(|| Diagnostic::internal("no batch to send"))?.schema();
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

/// A stream that has only a schema gives an empty batch.
pub fn decode(stream: &[u8]) -> Result<Vec<RecordBatch>> {
    let reader = StreamReader::try_new(stream, None)?;
    let empty = RecordBatch::new_empty(reader.schema());
    let mut batches = reader.collect::<Result<Vec<_>, _>>()?;
    batches.extend(batches.is_empty().then_some(empty));
    batches.iter().map(|batch| retype(batch, in_own_type)).collect()
}

fn retype(batch: &RecordBatch, convert: fn(&ArrayRef) -> Result<ArrayRef>) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let column = convert(column)
            .map_err(|error| error.context(format_args!("column `{}`", field.name())))?;
        fields.push(Field::new(field.name(), column.data_type().clone(), field.is_nullable()));
        columns.push(column);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), columns, &options)?)
}

fn in_own_type(column: &ArrayRef) -> Result<ArrayRef> {
    let ty = SqlType::from_arrow(column.data_type())?.to_arrow();
    cast_array(column, &ty, CastMode::Ansi, Zone::UTC)
}

fn in_plain_type(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(arrow::compute::cast(column, &without_views(column.data_type()))?)
}

/// The type with plain strings and bytes, as Spark reads no views.
fn without_views(ty: &DataType) -> DataType {
    let field = |field: &Arc<Field>| {
        Arc::new(Field::clone(field).with_data_type(without_views(field.data_type())))
    };
    match ty {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(element) => DataType::List(field(element)),
        DataType::Map(entries, sorted) => DataType::Map(field(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}
