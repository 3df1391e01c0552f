//! What the writer needs to know about Arrow arrays, and Arrow does not say.

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, RecordBatch, StringViewArray, make_array, make_comparator,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::DataType;
use itertools::Itertools;

use crate::diagnostic::Result;

/// The rows that are decoded or encoded at a time: few enough to stay in the processor's cache.
pub const BATCH_ROWS: usize = 8192;

/// The offsets of a list or map array, and just the elements or entries that they span.
pub fn elements(array: &ArrayRef) -> Option<(&OffsetBuffer<i32>, ArrayRef)> {
    let (offsets, all): (_, &dyn Array) = match array.data_type() {
        DataType::List(_) => (array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::Map(..) => (array.as_map().offsets(), array.as_map().entries()),
        _ => return None,
    };
    Some((offsets, all.slice(offsets[0] as usize, spanned(offsets))))
}

fn spanned(offsets: &[i32]) -> usize {
    (offsets[offsets.len() - 1] - offsets[0]) as usize
}

/// The size of an array's own values, whatever larger buffers they lie in.
pub fn byte_size(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::Binary => 4 * array.len() + spanned(array.as_binary::<i32>().offsets()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(byte_size).sum(),
        other => match elements(array) {
            Some((_, elements)) => 4 * array.len() + byte_size(&elements),
            None => other.primitive_width().unwrap_or(1) * array.len(),
        },
    }
}

/// Copies out strings that keep alive buffers more than `slack` times their size.
pub fn compact(batch: &RecordBatch, slack: usize) -> Result<RecordBatch> {
    fn compact_data(data: ArrayData, slack: usize) -> Result<ArrayData> {
        if *data.data_type() == DataType::Utf8View {
            let strings = StringViewArray::from(data);
            let held: usize = strings.data_buffers().iter().map(|buffer| buffer.len()).sum();
            let wasteful = held > slack * strings.total_buffer_bytes_used();
            return Ok(if wasteful { strings.gc() } else { strings }.into_data());
        }
        if data.child_data().is_empty() {
            return Ok(data);
        }
        let children = data
            .child_data()
            .iter()
            .map(|child| compact_data(child.clone(), slack))
            .try_collect()?;
        Ok(data.into_builder().child_data(children).build()?)
    }
    let columns =
        batch.columns().iter().map(|column| compact_data(column.to_data(), slack).map(make_array));
    Ok(RecordBatch::try_new(batch.schema(), columns.try_collect()?)?)
}

/// The rows in which two arrays differ. NULL equals NULL, and floats are compared by their bits.
pub fn differences(old: &ArrayRef, new: &ArrayRef) -> Result<BooleanBuffer> {
    if !old.data_type().is_nested() {
        return Ok(distinct(old, new)?.values().clone());
    }
    let compare = make_comparator(old, new, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(old.len(), |row| compare(row, row).is_ne()))
}

pub fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows)
        .map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}
