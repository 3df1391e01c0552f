//! Casts of arrays, maps and structs, part by part.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Int64Type, TimeUnit, TimestampMicrosecondType};

use super::{CastMode, cast_array};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::kernel::Rows;
use crate::spark::value::invalid;
use crate::spark::{Zone, is_interval};

/// Takes a part's position, its values, and the type that they must have.
type Convert<'a> = &'a dyn Fn(usize, &ArrayRef, &DataType) -> Result<ArrayRef>;

pub(super) fn cast(
    array: &ArrayRef,
    to: &DataType,
    mode: CastMode,
    zone: Zone,
) -> Result<ArrayRef> {
    convert_parts(array, to, &|_, part, to| cast_array(part, to, mode, zone))
}

/// Moves values from another Arrow type of the same SQL type into the usual one.
pub(super) fn relabel(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let arrow_cast = |to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
    };
    match (array.data_type(), to) {
        (from, _) if from == to => Ok(array.clone()),
        (DataType::Dictionary(_, values), _) => relabel(&arrow_cast(values)?, to),
        (DataType::LargeList(item) | DataType::FixedSizeList(item, _), _) => {
            relabel(&arrow_cast(&DataType::List(item.clone()))?, to)
        }
        (DataType::List(_) | DataType::Map(..) | DataType::Struct(_), _) => {
            convert_parts(array, to, &|_, part, to| relabel(part, to))
        }
        // Arrow would round a time before 1970 up.
        (DataType::Timestamp(TimeUnit::Nanosecond, _), _) => {
            let nanos = arrow_cast(&DataType::Int64)?;
            let micros = nanos
                .as_primitive::<Int64Type>()
                .unary::<_, TimestampMicrosecondType>(|n| n.div_euclid(1000));
            Ok(Arc::new(micros.with_data_type(to.clone())))
        }
        (from, _) if is_interval(to) => {
            let counts = match from {
                DataType::Duration(_) => arrow_cast(&DataType::Duration(TimeUnit::Microsecond))?,
                _ => array.clone(),
            };
            Rows::of(to.clone()).run(&[arrow::compute::cast(&counts, &DataType::Int64)?], |row| {
                Ok(row.long(0).into())
            })
        }
        _ => Ok(arrow_cast(to)?),
    }
}

/// Converts the parts of a nested array. Values that no row shows are left out, as they must not fail.
pub fn convert_parts(array: &ArrayRef, to: &DataType, convert: Convert) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match to {
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            let (offsets, items) = visible(list.offsets(), nulls.as_ref(), list.values())?;
            Arc::new(ListArray::try_new(
                item.clone(),
                offsets,
                convert(0, &items, item.data_type())?,
                nulls,
            )?)
        }
        DataType::Map(entry, sorted) => {
            let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
            let (offsets, entries) = visible(array.as_map().offsets(), nulls.as_ref(), &entries)?;
            let entries = convert_parts(&entries, entry.data_type(), convert)?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *sorted)?)
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields).enumerate();
            let columns = columns.map(|(position, (column, field))| {
                let column = convert(position, &hide(column, nulls.as_ref())?, field.data_type())?;
                if !field.is_nullable() && column.null_count() > 0 {
                    return Err(invalid("the cast would make a map's key NULL"));
                }
                Ok(column)
            });
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?)
        }
        _ => return Err(Diagnostic::internal(format_args!("{to} has no parts"))),
    })
}

/// The items of the lists that are not NULL.
pub fn visible(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    items: &ArrayRef,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let ranges = offsets.windows(2).enumerate().map(|(row, ends)| match nulls {
        Some(nulls) if nulls.is_null(row) => 0..0,
        _ => ends[0] as u32..ends[1] as u32,
    });
    if ranges.clone().map(|range| range.len()).sum::<usize>() == items.len() {
        return Ok((offsets.clone(), items.clone()));
    }
    let kept = take(items, &UInt32Array::from_iter_values(ranges.clone().flatten()), None)?;
    Ok((OffsetBuffer::from_lengths(ranges.map(|range| range.len())), kept))
}

/// A struct's field, NULL wherever the struct is.
pub fn hide(field: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
    if parent.is_none() || field.data_type().is_null() {
        return Ok(field.clone());
    }
    Ok(make_array(
        field.to_data().into_builder().nulls(NullBuffer::union(parent, field.nulls())).build()?,
    ))
}
