//! A leaf's values in Parquet's physical types: their plain encoding and their bounds.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::*;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::bounds::{Bound, Bounds};
use crate::diagnostic::{Diagnostic, Result};
use crate::types::type_name;

pub enum Values {
    Boolean(BooleanBuffer),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    /// Decimals of more than 18 digits, and the bytes that each takes.
    Wide(ScalarBuffer<i128>, usize),
    Bytes(BinaryViewArray),
}

impl Values {
    /// `array` holds no NULL.
    pub fn new(array: &ArrayRef, column: &ColumnDescriptor) -> Result<Self> {
        fn of<T: ArrowPrimitiveType>(array: &ArrayRef) -> ScalarBuffer<T::Native> {
            array.as_primitive::<T>().values().clone()
        }
        let decimals = || of::<Decimal128Type>(array);
        Ok(match (array.data_type(), column.physical_type()) {
            (DataType::Boolean, Physical::BOOLEAN) => {
                Self::Boolean(array.as_boolean().values().clone())
            }
            (
                DataType::Null
                | DataType::Int8
                | DataType::Int16
                | DataType::Int32
                | DataType::Date32,
                Physical::INT32,
            ) => Self::Int32(of::<Int32Type>(&cast(array, &DataType::Int32)?)),
            (DataType::Int64 | DataType::Timestamp(TimeUnit::Microsecond, _), Physical::INT64) => {
                Self::Int64(of::<Int64Type>(&cast(array, &DataType::Int64)?))
            }
            (DataType::Float32, Physical::FLOAT) => Self::Float(of::<Float32Type>(array)),
            (DataType::Float64, Physical::DOUBLE) => Self::Double(of::<Float64Type>(array)),
            (DataType::Decimal128(..), Physical::INT32) => {
                Self::Int32(decimals().iter().map(|&n| n as i32).collect())
            }
            (DataType::Decimal128(..), Physical::INT64) => {
                Self::Int64(decimals().iter().map(|&n| n as i64).collect())
            }
            (DataType::Decimal128(..), Physical::FIXED_LEN_BYTE_ARRAY) => {
                Self::Wide(decimals(), column.type_length() as usize)
            }
            (DataType::Utf8View | DataType::Binary, Physical::BYTE_ARRAY) => {
                Self::Bytes(cast(array, &DataType::BinaryView)?.as_binary_view().clone())
            }
            (other, _) => {
                return Err(Diagnostic::unsupported(format!(
                    "storing {} in a table",
                    type_name(other)
                )));
            }
        })
    }

    /// Booleans go to `bits`, to be packed when the page is complete.
    pub fn write_plain(&self, out: &mut Vec<u8>, bits: &mut Vec<u16>) {
        match self {
            Self::Boolean(values) => bits.extend(values.iter().map(u16::from)),
            Self::Int32(values) => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            Self::Int64(values) => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            Self::Float(values) => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            Self::Double(values) => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            Self::Wide(values, size) => {
                values.iter().for_each(|value| out.extend(&value.to_be_bytes()[16 - size..]))
            }
            Self::Bytes(values) => {
                values.bytes_iter().for_each(|value| write_plain_bytes(value, out))
            }
        }
    }

    pub fn bounds(&self) -> Bounds {
        match self {
            Self::Boolean(values) => integer_bounds(values.iter()),
            Self::Int32(values) => integer_bounds(values.iter().copied()),
            Self::Int64(values) => integer_bounds(values.iter().copied()),
            Self::Wide(values, _) => integer_bounds(values.iter().copied()),
            Self::Float(values) => float_bounds(values.iter().map(|&value| value.into())),
            Self::Double(values) => float_bounds(values.iter().copied()),
            Self::Bytes(values) => byte_bounds(values),
        }
    }
}

pub fn write_plain_bytes(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

fn integer_bounds<T: Ord + Copy + Into<i128>>(mut values: impl Iterator<Item = T>) -> Bounds {
    let Some(first) = values.next() else { return Bounds::Empty };
    let (min, max) =
        values.fold((first, first), |(min, max), value| (min.min(value), max.max(value)));
    Bounds::Between(Bound::Integer(min.into()), Bound::Integer(max.into()))
}

/// Engines disagree on where NaN sorts, so no bounds hold for values with one among them.
fn float_bounds(values: impl Iterator<Item = f64>) -> Bounds {
    let (mut min, mut max, mut any_nan) = (f64::INFINITY, f64::NEG_INFINITY, false);
    for value in values {
        min = if value < min { value } else { min };
        max = if value > max { value } else { max };
        any_nan |= value.is_nan();
    }
    if any_nan {
        Bounds::Unknown
    } else if min > max {
        Bounds::Empty
    } else {
        // Either zero may hide the other.
        Bounds::Between(Bound::Float(if min == 0.0 { -0.0 } else { min }), Bound::Float(max + 0.0))
    }
}

/// A view holds its value's first four bytes, which settle most comparisons.
fn byte_bounds(values: &BinaryViewArray) -> Bounds {
    let views = values.views();
    let Some(&first) = views.first() else { return Bounds::Empty };
    let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
    let (mut min, mut max) = ((first, values.value(0)), (first, values.value(0)));
    for (index, &view) in views.iter().enumerate() {
        if (prefix(view) <= prefix(min.0)) & (view != min.0) && values.value(index) <= min.1 {
            min = (view, values.value(index));
        }
        if (prefix(view) >= prefix(max.0)) & (view != max.0) && values.value(index) >= max.1 {
            max = (view, values.value(index));
        }
    }
    Bounds::Between(Bound::Bytes(min.1.to_vec()), Bound::Bytes(max.1.to_vec()))
}
