//! The least and greatest value of a page, a column chunk or a file.

use parquet::basic::Type as Physical;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

/// Longer strings are stood in for by a bound of about this many bytes.
const MAX_BOUND_BYTES: usize = 64;

/// A value of a physical type. Booleans, dates, timestamps and decimals are integers.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Bound {
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Bounds {
    /// There is no value, or only NULL.
    #[default]
    Empty,
    Between(Bound, Bound),
    Unknown,
}

impl Bounds {
    pub fn widen(&mut self, other: Bounds) {
        *self = match (std::mem::take(self), other) {
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            (Self::Empty, only) | (only, Self::Empty) => only,
            (Self::Between(min, max), Self::Between(low, high)) => Self::Between(
                if low < min { low } else { min },
                if high > max { high } else { max },
            ),
        };
    }

    /// What a footer says of a chunk.
    pub fn of_chunk(chunk: &ColumnChunkMetaData) -> Self {
        fn between<T>(
            values: &ValueStatistics<T>,
            bound: impl Fn(&T) -> Option<Bound>,
        ) -> Option<Bounds> {
            Some(Bounds::Between(bound(values.min_opt()?)?, bound(values.max_opt()?)?))
        }
        let Some(statistics) = chunk.statistics() else { return Self::Unknown };
        if statistics.null_count_opt() == Some(chunk.num_values() as u64) {
            return Self::Empty;
        }
        let bounds = match statistics {
            Statistics::Int32(values) => between(values, |&n| Some(Bound::Integer(n.into()))),
            Statistics::Int64(values) => between(values, |&n| Some(Bound::Integer(n.into()))),
            Statistics::Float(values) => between(values, |&n| Some(Bound::Float(n.into()))),
            Statistics::Double(values) => between(values, |&n| Some(Bound::Float(n))),
            // The old fields order bytes as signed numbers.
            _ if statistics.is_min_max_deprecated() => None,
            Statistics::ByteArray(values) => {
                between(values, |bytes| Some(Bound::Bytes(bytes.data().to_vec())))
            }
            Statistics::FixedLenByteArray(values) => {
                between(values, |bytes| wide_integer(bytes.data()))
            }
            Statistics::Boolean(_) | Statistics::Int96(_) => None,
        };
        bounds.unwrap_or(Self::Unknown)
    }

    /// Bounds that are short, and still hold.
    pub fn shortened(&self) -> Self {
        match self {
            Self::Between(Bound::Bytes(min), Bound::Bytes(max)) => {
                Self::Between(Bound::Bytes(prefix(min).to_vec()), Bound::Bytes(at_or_above(max)))
            }
            other => other.clone(),
        }
    }

    /// The footer's statistics of a chunk with these bounds.
    pub fn to_statistics(&self, column: &ColumnDescriptor, nulls: u64) -> Statistics {
        fn typed<T>(
            bounds: &Bounds,
            nulls: u64,
            value: impl Fn(&Bound) -> T,
        ) -> ValueStatistics<T> {
            match (bounds, bounds.shortened()) {
                (Bounds::Between(min, max), Bounds::Between(low, high)) => ValueStatistics::new(
                    Some(value(&low)),
                    Some(value(&high)),
                    None,
                    Some(nulls),
                    false,
                )
                .with_min_is_exact(low == *min)
                .with_max_is_exact(high == *max),
                _ => ValueStatistics::new(None, None, None, Some(nulls), false),
            }
        }
        let bytes = |bound: &Bound| ByteArray::from(bound.to_bytes(column));
        match column.physical_type() {
            Physical::BOOLEAN => {
                Statistics::Boolean(typed(self, nulls, |bound| bound.integer() != 0))
            }
            Physical::INT32 => {
                Statistics::Int32(typed(self, nulls, |bound| bound.integer() as i32))
            }
            Physical::INT64 => {
                Statistics::Int64(typed(self, nulls, |bound| bound.integer() as i64))
            }
            Physical::FLOAT => Statistics::Float(typed(self, nulls, |bound| bound.float() as f32)),
            Physical::DOUBLE => Statistics::Double(typed(self, nulls, Bound::float)),
            Physical::BYTE_ARRAY => Statistics::ByteArray(typed(self, nulls, bytes)),
            Physical::FIXED_LEN_BYTE_ARRAY | Physical::INT96 => {
                Statistics::FixedLenByteArray(typed(self, nulls, |bound| {
                    FixedLenByteArray::from(bytes(bound))
                }))
            }
        }
    }
}

impl Bound {
    fn integer(&self) -> i128 {
        if let Self::Integer(integer) = self { *integer } else { 0 }
    }

    fn float(&self) -> f64 {
        if let Self::Float(float) = self { *float } else { 0.0 }
    }

    fn to_bytes(&self, column: &ColumnDescriptor) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => bytes.clone(),
            number => number.integer().to_be_bytes()[16 - column.type_length() as usize..].to_vec(),
        }
    }
}

fn wide_integer(big_endian: &[u8]) -> Option<Bound> {
    let mut extended = [if *big_endian.first()? >= 0x80 { 0xff } else { 0 }; 16];
    extended[16usize.checked_sub(big_endian.len())?..].copy_from_slice(big_endian);
    Some(Bound::Integer(i128::from_be_bytes(extended)))
}

/// The start of a value, cut between characters if it is text.
fn prefix(value: &[u8]) -> &[u8] {
    let end = value.len().min(MAX_BOUND_BYTES);
    &value[..str::from_utf8(value).map_or(end, |text| text.floor_char_boundary(end))]
}

/// The value if it is short, or else its start with the last character or byte that can be raised, raised.
fn at_or_above(value: &[u8]) -> Vec<u8> {
    let start = prefix(value);
    let raised = match str::from_utf8(start) {
        _ if start.len() == value.len() => None,
        Ok(text) => text.char_indices().rev().find_map(|(at, last)| {
            char::from_u32(last as u32 + 1)
                .map(|next| format!("{}{next}", &text[..at]).into_bytes())
        }),
        Err(_) => start
            .iter()
            .rposition(|&byte| byte < 0xff)
            .map(|at| [&start[..at], &[start[at] + 1]].concat()),
    };
    raised.unwrap_or_else(|| value.to_vec())
}
