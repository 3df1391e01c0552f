//! The Arrow type of each SQL type, and the SQL type of any Arrow type.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, IntervalUnit, TimeUnit};

use super::{Field, IntervalType, SqlType};
use crate::diagnostic::{Diagnostic, Result};

pub const STRING: DataType = DataType::Utf8View;

pub fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

pub fn timestamp_ntz() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, None)
}

pub fn array_of(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub fn map_of(key: DataType, value: DataType) -> DataType {
    let entry = vec![ArrowField::new("key", key, false), ArrowField::new("value", value, true)];
    DataType::Map(Arc::new(ArrowField::new_struct("entries", entry, false)), false)
}

pub fn struct_of<N: Into<String>>(fields: impl IntoIterator<Item = (N, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, ty)| ArrowField::new(name, ty, true)).collect())
}

/// An Arrow type under its SQL name, for a message.
pub fn type_name(ty: &DataType) -> String {
    SqlType::from_arrow(ty).map_or_else(|_| ty.to_string(), |ty| ty.to_string())
}

impl SqlType {
    /// The Arrow type of this type's values. It does not carry lengths, comments or NOT NULL.
    pub fn to_arrow(&self) -> DataType {
        match self {
            SqlType::Void => DataType::Null,
            SqlType::Boolean => DataType::Boolean,
            SqlType::TinyInt => DataType::Int8,
            SqlType::SmallInt => DataType::Int16,
            SqlType::Int => DataType::Int32,
            SqlType::BigInt => DataType::Int64,
            SqlType::Float => DataType::Float32,
            SqlType::Double => DataType::Float64,
            SqlType::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            SqlType::String | SqlType::Varchar(_) | SqlType::Char(_) => STRING,
            SqlType::Binary => DataType::Binary,
            SqlType::Date => DataType::Date32,
            SqlType::Timestamp => timestamp(),
            SqlType::TimestampNtz => timestamp_ntz(),
            SqlType::Interval(units) => units.to_arrow(),
            SqlType::Array(element) => array_of(element.to_arrow()),
            SqlType::Map(key, value) => map_of(key.to_arrow(), value.to_arrow()),
            SqlType::Struct(fields) => {
                struct_of(fields.iter().map(|field| (&field.name, field.ty.to_arrow())))
            }
        }
    }

    /// The type that holds every value of an Arrow type, as Spark would read it from Parquet.
    pub fn from_arrow(ty: &DataType) -> Result<SqlType> {
        use DataType::*;
        let nested = |field: &ArrowField| SqlType::from_arrow(field.data_type());
        Ok(match ty {
            Null => SqlType::Void,
            Boolean => SqlType::Boolean,
            Int8 => SqlType::TinyInt,
            Int16 | UInt8 => SqlType::SmallInt,
            Int32 | UInt16 => SqlType::Int,
            Int64 | UInt32 => SqlType::BigInt,
            UInt64 => SqlType::Decimal(20, 0),
            Float16 | Float32 => SqlType::Float,
            Float64 => SqlType::Double,
            Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s)
                if *p <= 38 && *s >= 0 =>
            {
                SqlType::Decimal(*p, *s as u8)
            }
            Utf8 | LargeUtf8 | Utf8View => SqlType::String,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => SqlType::Binary,
            Date32 | Date64 => SqlType::Date,
            Timestamp(_, Some(_)) => SqlType::Timestamp,
            Timestamp(_, None) => SqlType::TimestampNtz,
            Interval(IntervalUnit::YearMonth) => SqlType::Interval(IntervalType::YEAR_TO_MONTH),
            Duration(_) => SqlType::Interval(IntervalType::DAY_TO_SECOND),
            Struct(_) if let Some(units) = IntervalType::from_arrow(ty) => SqlType::Interval(units),
            List(element) | LargeList(element) | FixedSizeList(element, _) => {
                SqlType::Array(nested(element)?.into())
            }
            Map(entries, _) => match entries.data_type() {
                Struct(entry) if entry.len() == 2 => {
                    SqlType::Map(nested(&entry[0])?.into(), nested(&entry[1])?.into())
                }
                _ => return Err(Diagnostic::unsupported(format_args!("the Arrow type {ty}"))),
            },
            Struct(fields) => SqlType::Struct(
                fields
                    .iter()
                    .map(|field| Ok(Field::new(field.name(), nested(field)?)))
                    .collect::<Result<_>>()?,
            ),
            Dictionary(_, values) => SqlType::from_arrow(values)?,
            _ => return Err(Diagnostic::unsupported(format_args!("the Arrow type {ty}"))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_types_come_back_from_arrow() {
        let point = SqlType::Struct(vec![Field::new("x y", SqlType::Decimal(9, 2))]);
        let ty = SqlType::Map(SqlType::String.into(), SqlType::Array(point.into()).into());
        assert_eq!(SqlType::from_arrow(&ty.to_arrow()).unwrap(), ty);
        assert_eq!(ty.to_string(), "MAP<STRING, ARRAY<STRUCT<`x y`: DECIMAL(9,2)>>>");
    }
}
