//! Values of any type as bytes that sort as the values do, so that one fold can hold them all.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};

use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::kernel::kernel;

fn converter(ty: &DataType) -> Result<RowConverter> {
    Ok(RowConverter::new(vec![SortField::new(ty.clone())])?)
}

/// The bytes of a value. With `keeps_nulls` NULL has bytes too, and else it stays NULL.
pub fn encode(value: Typed, keeps_nulls: bool) -> Typed {
    let name = if keeps_nulls { "encode_any" } else { "encode_present" };
    kernel(name, vec![value], DataType::Binary, move |arrays| {
        let rows = converter(arrays[0].data_type())?.convert_columns(arrays)?;
        let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
        let nulls = arrays[0].logical_nulls().filter(|_| !keeps_nulls);
        Ok(Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?))
    })
}

/// Turns what [`encode`] made back into values.
pub struct Decoder {
    pub ty: DataType,
    converter: RowConverter,
    null: Vec<u8>,
}

impl Decoder {
    pub fn new(ty: &DataType) -> Result<Self> {
        let converter = converter(ty)?;
        let null = converter.convert_columns(&[arrow::array::new_null_array(ty, 1)])?;
        Ok(Self { ty: ty.clone(), null: null.row(0).data().to_vec(), converter })
    }

    pub fn decode<'a>(&self, values: impl Iterator<Item = Option<&'a [u8]>>) -> Result<ArrayRef> {
        let parser = self.converter.parser();
        let rows = values.map(|bytes| parser.parse(bytes.unwrap_or(&self.null)));
        Ok(self.converter.convert_rows(rows)?.remove(0))
    }
}
