//! Arrays and maps taken apart, so that their elements can be worked on as one column.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListArray, MapArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};

use crate::diagnostic::Result;
use crate::spark::cast::visible;

/// A column of arrays, or of maps as arrays of entries. Every item belongs to a row that is not NULL.
pub struct Lists {
    pub offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
    pub items: ArrayRef,
}

impl Lists {
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let (offsets, items): (_, ArrayRef) = match array.as_map_opt() {
            Some(map) => (map.offsets(), Arc::new(map.entries().clone())),
            None => (array.as_list::<i32>().offsets(), array.as_list::<i32>().values().clone()),
        };
        let (offsets, items) = visible(offsets, array.nulls(), &items)?;
        Ok(Self { offsets, nulls: array.nulls().cloned(), items })
    }

    /// The row of each item.
    pub fn rows(&self) -> UInt32Array {
        let lengths = self.offsets.lengths().enumerate();
        lengths
            .flat_map(|(row, length)| std::iter::repeat_n(row as u32, length))
            .collect::<Vec<_>>()
            .into()
    }

    /// The place of each item in its row, from 0.
    pub fn positions(&self) -> ArrayRef {
        let positions = self.offsets.lengths().flat_map(|length| 0..length as i32);
        Arc::new(Int32Array::from(positions.collect::<Vec<_>>()))
    }

    /// The keys and the values of maps.
    pub fn entries(&self) -> Vec<ArrayRef> {
        self.items.as_struct().columns().to_vec()
    }

    /// The same rows with other items.
    pub fn with_items(&self, items: ArrayRef) -> Self {
        Self { offsets: self.offsets.clone(), nulls: self.nulls.clone(), items }
    }

    /// The items for which `keep` is true.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let kept = |row: &[i32]| {
            (row[0] as usize..row[1] as usize)
                .filter(|&item| keep.is_valid(item) && keep.value(item))
                .count()
        };
        let offsets = OffsetBuffer::from_lengths(self.offsets.windows(2).map(kept));
        let items = arrow::compute::filter(&self.items, keep)?;
        Ok(Self { offsets, nulls: self.nulls.clone(), items })
    }

    /// The rows as maps if `ty` is a map's type, and else as arrays.
    pub fn finish(self, ty: &DataType) -> Result<ArrayRef> {
        let Self { offsets, nulls, items } = self;
        let DataType::Map(entry, sorted) = ty else { return list_of(offsets, items, nulls) };
        let entries = items.as_struct().clone();
        Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?))
    }
}

pub fn list_of(
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let item = Field::new_list_field(items.data_type().clone(), true).into();
    Ok(Arc::new(ListArray::try_new(item, offsets, items, nulls)?))
}
