//! Random arrays of any type.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif};
use arrow::datatypes::DataType;
use rand::prelude::*;

pub const TYPES: [&str; 19] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(7,2)",
    "DECIMAL(18,0)",
    "DECIMAL(25,3)",
    "STRING",
    "BINARY",
    "DATE",
    "TIMESTAMP",
    "TIMESTAMP_NTZ",
    "ARRAY<ARRAY<STRING>>",
    "MAP<STRING, ARRAY<INT>>",
    "STRUCT<a: INT, b: STRUCT<c: STRING, d: DOUBLE>>",
    "ARRAY<STRUCT<a: BOOLEAN, m: MAP<INT, DATE>>>",
];

/// At every depth, `nulls` is the share of NULLs, and leaves have at most `distinct` different values.
pub fn random_array(
    random: &mut StdRng,
    ty: &DataType,
    rows: usize,
    nulls: f64,
    distinct: u64,
) -> ArrayRef {
    let valid: NullBuffer = (0..rows).map(|_| !random.random_bool(nulls)).collect();
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.random_range(0..3)));
    let elements = offsets[rows] as usize;
    let mut child = |ty: &DataType, rows, nulls| random_array(random, ty, rows, nulls, distinct);
    match ty {
        DataType::Struct(fields) => {
            let children =
                fields.iter().map(|field| child(field.data_type(), rows, nulls)).collect();
            Arc::new(StructArray::new(fields.clone(), children, Some(valid)))
        }
        DataType::List(element) => Arc::new(ListArray::new(
            element.clone(),
            offsets,
            child(element.data_type(), elements, nulls),
            Some(valid),
        )),
        DataType::Map(entries, _) => {
            let DataType::Struct(fields) = entries.data_type() else { unreachable!() };
            let parts = vec![
                child(fields[0].data_type(), elements, 0.0),
                child(fields[1].data_type(), elements, nulls),
            ];
            Arc::new(MapArray::new(
                entries.clone(),
                offsets,
                StructArray::new(fields.clone(), parts, None),
                Some(valid),
                false,
            ))
        }
        _ => {
            let seeds = (0..rows).map(|_| {
                random.random_range(0..distinct).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64
            });
            nullif(&leaf_array(ty, seeds), &BooleanArray::new(!valid.inner(), None)).unwrap()
        }
    }
}

fn leaf_array(ty: &DataType, seeds: impl Iterator<Item = i64>) -> ArrayRef {
    let array: ArrayRef = match ty {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(seeds.map(|n| Some(n < 0)))),
        DataType::Int8 => Arc::new(Int8Array::from_iter_values(seeds.map(|n| n as i8))),
        DataType::Int16 => Arc::new(Int16Array::from_iter_values(seeds.map(|n| n as i16))),
        DataType::Int32 | DataType::Date32 => {
            Arc::new(Int32Array::from_iter_values(seeds.map(|n| n as i32 % 100_000)))
        }
        DataType::Int64 => Arc::new(Int64Array::from_iter_values(seeds)),
        DataType::Timestamp(..) => Arc::new(Int64Array::from_iter_values(seeds.map(|n| n >> 12))),
        DataType::Float32 | DataType::Float64 => {
            let special = |n: i64| [-0.0, f64::NAN, f64::INFINITY].get(n as usize % 64).copied();
            Arc::new(Float64Array::from_iter_values(
                seeds.map(|n| special(n).unwrap_or(n as f64 / 7.0)),
            ))
        }
        DataType::Decimal128(precision, _) => {
            let digits = seeds.map(|n| i128::from(n) * 999_983 % 10i128.pow((*precision).into()));
            Arc::new(Decimal128Array::from_iter_values(digits).with_data_type(ty.clone()))
        }
        _ => Arc::new(StringViewArray::from_iter_values(
            seeds.map(|n| format!("{n:x}é").repeat(n as usize % 3)),
        )),
    };
    cast(&array, ty).unwrap()
}
