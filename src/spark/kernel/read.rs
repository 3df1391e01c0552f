//! Reads single values from arrays of Spark's types.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use arrow::array::{Array, AsArray, BinaryArray, BooleanArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType,
};

use super::Value;
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::is_interval;
use crate::spark::value::decimal::Decimal;

/// An array, downcast.
pub struct Column<'a> {
    ty: &'a DataType,
    pub(super) nulls: Option<NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Null,
    Bool(&'a BooleanArray),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Decimal(&'a [i128], i8),
    Str(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    /// An array's elements, or a map's entries as structs.
    List(&'a [i32], Box<Column<'a>>),
    Struct(Vec<Column<'a>>),
}

impl<'a> Column<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let ty = array.data_type();
        let list = |offsets: &'a [i32], items| {
            Column::new(items).map(|items| Data::List(offsets, Box::new(items)))
        };
        let data = match ty {
            DataType::Null => Data::Null,
            DataType::Boolean => Data::Bool(array.as_boolean()),
            DataType::Int8 => Data::I8(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => Data::I16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Data::I32(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Data::I32(array.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Data::I64(array.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Data::I64(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Float32 => Data::F32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Data::F64(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(_, scale) => {
                Data::Decimal(array.as_primitive::<Decimal128Type>().values(), *scale)
            }
            DataType::Utf8View => Data::Str(array.as_string_view()),
            DataType::Binary => Data::Bytes(array.as_binary()),
            DataType::List(_) => list(
                array.as_list::<i32>().value_offsets(),
                array.as_list::<i32>().values().as_ref(),
            )?,
            DataType::Map(..) => list(array.as_map().value_offsets(), array.as_map().entries())?,
            _ if is_interval(ty) => Column::new(array.as_struct().column(0))?.data,
            DataType::Struct(_) => Data::Struct(
                array
                    .as_struct()
                    .columns()
                    .iter()
                    .map(|field| Column::new(field))
                    .collect::<Result<_>>()?,
            ),
            _ => {
                return Err(Diagnostic::internal(format_args!(
                    "an expression was given the Arrow type {ty}"
                )));
            }
        };
        Ok(Self { ty, nulls: array.logical_nulls(), data })
    }

    #[inline]
    pub fn at(&'a self, index: usize) -> Cell<'a> {
        Cell { column: self, index }
    }
}

/// One value of an array. The expression's builder has fixed its type, and so which reader to call.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    column: &'a Column<'a>,
    index: usize,
}

impl<'a> Cell<'a> {
    pub fn ty(self) -> &'a DataType {
        self.column.ty
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.column.nulls.as_ref().is_some_and(|nulls| nulls.is_null(self.index))
    }

    /// Itself, unless it is NULL.
    #[inline]
    pub fn present(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    #[inline]
    pub fn bool(self) -> bool {
        self.long() != 0
    }

    /// An integer or a boolean, a date's days, a timestamp's microseconds or an interval's count.
    #[inline(always)]
    pub fn long(self) -> i64 {
        match self.column.data {
            Data::I64(values) => values[self.index],
            Data::I32(values) => values[self.index].into(),
            Data::I16(values) => values[self.index].into(),
            Data::I8(values) => values[self.index].into(),
            Data::Bool(values) => values.value(self.index).into(),
            _ => self.misread(),
        }
    }

    /// Any number, as the nearest double.
    #[inline]
    pub fn double(self) -> f64 {
        match self.column.data {
            Data::F64(values) => values[self.index],
            Data::F32(values) => values[self.index].into(),
            Data::Decimal(..) => self.decimal().to_double(),
            _ => self.long() as f64,
        }
    }

    /// A decimal or an integer.
    #[inline]
    pub fn decimal(self) -> Decimal {
        match self.column.data {
            Data::Decimal(values, scale) => Decimal::new(values[self.index], scale.into()),
            _ => Decimal::new(self.long().into(), 0),
        }
    }

    #[inline]
    pub fn str(self) -> &'a str {
        match self.column.data {
            Data::Str(values) => values.value(self.index),
            _ => self.misread(),
        }
    }

    /// A binary value, or a string's UTF-8.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self.column.data {
            Data::Bytes(values) => values.value(self.index),
            _ => self.str().as_bytes(),
        }
    }

    /// An array's elements, or a map's entries, whose fields are the key and the value.
    pub fn items(self) -> impl ExactSizeIterator<Item = Cell<'a>> + DoubleEndedIterator + Clone {
        let Data::List(offsets, items) = &self.column.data else { self.misread() };
        Range { start: offsets[self.index] as usize, end: offsets[self.index + 1] as usize }
            .map(|index| items.at(index))
    }

    /// The one of [`Self::items`] at `index`.
    pub fn item(self, index: usize) -> Option<Cell<'a>> {
        let Data::List(offsets, items) = &self.column.data else { self.misread() };
        (index < self.items().len()).then(|| items.at(offsets[self.index] as usize + index))
    }

    pub fn field(self, position: usize) -> Cell<'a> {
        let Data::Struct(fields) = &self.column.data else { self.misread() };
        fields[position].at(self.index)
    }

    pub fn fields(self) -> impl Iterator<Item = Cell<'a>> {
        let Data::Struct(fields) = &self.column.data else { self.misread() };
        fields.iter().map(move |field| field.at(self.index))
    }

    /// The double with one zero and one NaN.
    pub fn canonical(self) -> f64 {
        if self.double().is_nan() { f64::NAN } else { self.double() + 0.0 }
    }

    #[cold]
    fn misread(self) -> ! {
        unreachable!("a value of the type {} was read as another type", self.column.ty)
    }
}

impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        match &cell.column.data {
            _ if cell.is_null() => Value::Null,
            Data::F32(_) | Data::F64(_) => cell.double().into(),
            Data::Decimal(..) => cell.decimal().into(),
            Data::Str(_) => cell.str().into(),
            Data::Bytes(_) => cell.bytes().into(),
            Data::List(..) => cell.items().collect(),
            Data::Struct(_) => cell.fields().collect(),
            _ => cell.long().into(),
        }
    }
}

/// Spark's order of two values of one type: NULL is the least, NaN the greatest, and the zeros are equal.
impl Ord for Cell<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (*self, *other);
        match &a.column.data {
            _ if a.is_null() || b.is_null() => b.is_null().cmp(&a.is_null()),
            Data::F32(_) | Data::F64(_) => a.canonical().total_cmp(&b.canonical()),
            Data::Decimal(..) => a.decimal().unscaled.cmp(&b.decimal().unscaled),
            Data::Str(_) | Data::Bytes(_) => a.bytes().cmp(b.bytes()),
            Data::List(..) => a.items().cmp(b.items()),
            Data::Struct(_) => a.fields().cmp(b.fields()),
            _ => a.long().cmp(&b.long()),
        }
    }
}

impl PartialOrd for Cell<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cell<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cell<'_> {}

impl Hash for Cell<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.column.data {
            _ if self.is_null() => state.write_u8(0),
            Data::F32(_) | Data::F64(_) => self.canonical().to_bits().hash(state),
            Data::Decimal(..) => self.decimal().unscaled.hash(state),
            Data::Str(_) | Data::Bytes(_) => self.bytes().hash(state),
            Data::List(..) => self.items().for_each(|item| item.hash(state)),
            Data::Struct(_) => self.fields().for_each(|field| field.hash(state)),
            _ => self.long().hash(state),
        }
    }
}
