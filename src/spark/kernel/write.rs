//! Builds an array of any of Spark's types from single values.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryBuilder, BooleanArray, Date32Array, Decimal128Array, Float32Array,
    Float64Array, Int8Array, Int16Array, Int32Array, Int64Array, ListArray, MapArray, NullArray,
    NullBufferBuilder, StringViewBuilder, StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::value::decimal::{Decimal, power_of_ten};
use crate::types::{IntervalType, type_name};

/// The result for one row. It is fitted to the result's type, which fails if it is out of range.
#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    /// An integer, a boolean, a date, a timestamp or an interval.
    Long(i64),
    Double(f64),
    /// Rounded half up to the type's scale.
    Decimal(Decimal),
    Str(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// An array's elements, a struct's fields, or a map's entries as pairs.
    Nested(Vec<Value<'a>>),
}

macro_rules! values {
    ($($ty:ty => $variant:ident,)*) => {$(
        impl<'a> From<$ty> for Value<'a> {
            #[inline]
            fn from(value: $ty) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

values! {
    bool => Long,
    i32 => Long,
    u32 => Long,
    i64 => Long,
    f64 => Double,
    Decimal => Decimal,
    String => Str,
    &'a str => Str,
    Cow<'a, str> => Str,
    Vec<u8> => Bytes,
    &'a [u8] => Bytes,
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Value::Long(count as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Value::Nested(items.into_iter().map(Into::into).collect())
    }
}

#[cold]
pub fn out_of_range(value: impl fmt::Display, ty: &DataType) -> Diagnostic {
    Diagnostic::error(Code::Overflow, format!("{value} is out of range for {}", type_name(ty)))
        .help(
            "cast to a wider type first, or get NULL instead with try_cast, try_add and their kin",
        )
}

pub struct Builder {
    ty: DataType,
    nulls: NullBufferBuilder,
    data: Data,
}

enum Data {
    Long { values: Vec<i64>, max: i64 },
    Double(Vec<f64>),
    Decimal { values: Vec<i128>, scale: i32, limit: u128 },
    Str(StringViewBuilder),
    Bytes(BinaryBuilder),
    List(Vec<usize>, Box<Builder>),
    Struct(Vec<Builder>),
}

impl Builder {
    pub fn new(ty: &DataType, rows: usize) -> Self {
        let long = |max: i64| Data::Long { values: Vec::with_capacity(rows), max };
        let data = match (ty, IntervalType::from_arrow(ty)) {
            (_, Some(interval)) => {
                long(if interval.counts_months() { i32::MAX.into() } else { i64::MAX })
            }
            (DataType::Int8, _) => long(i8::MAX.into()),
            (DataType::Int16, _) => long(i16::MAX.into()),
            (DataType::Int32 | DataType::Date32, _) => long(i32::MAX.into()),
            (DataType::Float32 | DataType::Float64, _) => Data::Double(Vec::with_capacity(rows)),
            (DataType::Decimal128(precision, scale), _) => {
                let limit = power_of_ten((*precision).into()).map_or(u128::MAX, i128::unsigned_abs);
                Data::Decimal { values: Vec::with_capacity(rows), scale: (*scale).into(), limit }
            }
            (DataType::Utf8View, _) => Data::Str(StringViewBuilder::with_capacity(rows)),
            (DataType::Binary, _) => Data::Bytes(BinaryBuilder::with_capacity(rows, 0)),
            (DataType::List(item) | DataType::Map(item, _), _) => {
                Data::List(Vec::with_capacity(rows), Box::new(Builder::new(item.data_type(), rows)))
            }
            (DataType::Struct(fields), _) => Data::Struct(
                fields.iter().map(|field| Builder::new(field.data_type(), rows)).collect(),
            ),
            _ => long(i64::MAX),
        };
        Self { ty: ty.clone(), nulls: NullBufferBuilder::new(rows), data }
    }

    /// Adds a value. An atomic value that fails leaves nothing behind.
    #[inline(always)]
    pub fn push(&mut self, value: Value) -> Result<()> {
        match (&mut self.data, value) {
            (Data::Long { values, max }, Value::Long(value)) => {
                if value > *max || value < !*max {
                    return Err(out_of_range(value, &self.ty));
                }
                values.push(value);
            }
            // Processors differ in the sign they give NaN, and Arrow orders by it.
            (Data::Double(values), Value::Double(value)) => {
                values.push(if value.is_nan() { f64::NAN } else { value })
            }
            (Data::Decimal { values, scale, limit }, Value::Decimal(value)) => {
                let fitted =
                    value.rescale(*scale).filter(|unscaled| unscaled.unsigned_abs() < *limit);
                values.push(fitted.ok_or_else(|| out_of_range(value, &self.ty))?);
            }
            (Data::Str(values), Value::Str(value)) => values.try_append_value(value)?,
            (_, value) => return self.push_rare(value),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    fn push_rare(&mut self, value: Value) -> Result<()> {
        match (&mut self.data, value) {
            (_, Value::Null) => {
                self.push_null();
                return Ok(());
            }
            (Data::Bytes(values), Value::Bytes(value)) => {
                if values.values_slice().len() + value.len() > i32::MAX as usize {
                    return Err(Diagnostic::error(
                        Code::TooLarge,
                        "one batch of BINARY values is over 2 GiB",
                    ));
                }
                values.append_value(value);
            }
            (Data::List(lengths, builder), Value::Nested(items)) => {
                lengths.push(items.len());
                items.into_iter().try_for_each(|item| builder.push(item))?;
            }
            (Data::Struct(builders), Value::Nested(fields)) => {
                builders
                    .iter_mut()
                    .zip(fields)
                    .try_for_each(|(builder, field)| builder.push(field))?;
            }
            _ => {
                return Err(Diagnostic::internal(format_args!(
                    "a result is not of the type {}",
                    self.ty
                )));
            }
        }
        self.nulls.append_non_null();
        Ok(())
    }

    pub fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.data {
            Data::Long { values, .. } => values.push(0),
            Data::Double(values) => values.push(0.0),
            Data::Decimal { values, .. } => values.push(0),
            Data::Str(values) => values.append_null(),
            Data::Bytes(values) => values.append_null(),
            Data::List(lengths, _) => lengths.push(0),
            Data::Struct(fields) => fields.iter_mut().for_each(Builder::push_null),
        }
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        fn narrow<A, B: ArrowNativeType>(
            values: Vec<A>,
            convert: impl Fn(A) -> B,
        ) -> ScalarBuffer<B> {
            values.into_iter().map(convert).collect()
        }
        let rows = self.nulls.len();
        let nulls = self.nulls.finish();
        Ok(match (self.data, self.ty) {
            (Data::Long { values, .. }, ty) => match ty {
                DataType::Null => Arc::new(NullArray::new(rows)),
                DataType::Boolean => {
                    Arc::new(BooleanArray::new(values.iter().map(|&v| v != 0).collect(), nulls))
                }
                DataType::Int8 => Arc::new(Int8Array::new(narrow(values, |v| v as i8), nulls)),
                DataType::Int16 => Arc::new(Int16Array::new(narrow(values, |v| v as i16), nulls)),
                DataType::Int32 => Arc::new(Int32Array::new(narrow(values, |v| v as i32), nulls)),
                DataType::Date32 => Arc::new(Date32Array::new(narrow(values, |v| v as i32), nulls)),
                DataType::Timestamp(_, zone) => Arc::new(
                    TimestampMicrosecondArray::new(values.into(), nulls).with_timezone_opt(zone),
                ),
                DataType::Struct(interval) => {
                    let counts = Arc::new(Int64Array::new(values.into(), nulls.clone()));
                    Arc::new(StructArray::try_new(interval, vec![counts], nulls)?)
                }
                _ => Arc::new(Int64Array::new(values.into(), nulls)),
            },
            (Data::Double(values), DataType::Float32) => {
                Arc::new(Float32Array::new(narrow(values, |v| v as f32), nulls))
            }
            (Data::Double(values), _) => Arc::new(Float64Array::new(values.into(), nulls)),
            (Data::Decimal { values, .. }, ty) => {
                Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(ty))
            }
            (Data::Str(mut values), _) => Arc::new(values.finish()),
            (Data::Bytes(mut values), _) => Arc::new(values.finish()),
            (Data::List(lengths, items), DataType::List(item)) => Arc::new(ListArray::try_new(
                item,
                OffsetBuffer::from_lengths(lengths),
                items.finish()?,
                nulls,
            )?),
            (Data::List(lengths, entries), DataType::Map(entry, sorted)) => {
                let entries = entries.finish()?.as_struct().clone();
                Arc::new(MapArray::try_new(
                    entry,
                    OffsetBuffer::from_lengths(lengths),
                    entries,
                    nulls,
                    sorted,
                )?)
            }
            (Data::Struct(builders), DataType::Struct(fields)) => {
                let columns = builders.into_iter().map(Builder::finish).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls, rows)?)
            }
            (_, ty) => {
                return Err(Diagnostic::internal(format_args!("no array is built for {ty}")));
            }
        })
    }
}
