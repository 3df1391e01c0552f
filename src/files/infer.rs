//! The narrowest type that holds every text of a column, and loses nothing of any.

use arrow::datatypes::DataType;

use super::values::{Spelling, number};
use crate::spark::value::trim_blanks;
use crate::types::{self, STRING};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Kind {
    /// No value yet.
    #[default]
    Nothing,
    Int,
    BigInt,
    /// A whole number of up to 38 digits.
    Huge(u8),
    Double,
    Date,
    Timestamp,
    Boolean,
    Text,
}

impl Kind {
    /// The kind that also holds this text.
    #[inline]
    pub fn widen(self, text: &str, spelling: &Spelling) -> Self {
        if self == Self::Text { self } else { self.join(Self::of(text, spelling), spelling) }
    }

    pub fn of(text: &str, spelling: &Spelling) -> Self {
        let text = trim_blanks(text);
        if text.is_empty() {
            return Self::Nothing;
        }
        // A pattern such as yyyyMMdd was given for a reason, so it goes before numbers.
        let has_pattern = spelling.dates.is_some() || spelling.timestamps.is_some();
        let time = || Self::of_time(text, spelling);
        let number = || match spelling.decimal_mark {
            Some(mark) => Self::of_number(&mark.plain(text)?),
            None => Self::of_number(text),
        };
        let boolean = || {
            let is_boolean =
                text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
            is_boolean.then_some(Self::Boolean)
        };
        let kind = if has_pattern { time().or_else(number) } else { number().or_else(time) };
        kind.or_else(boolean).unwrap_or(Self::Text)
    }

    pub fn of_number(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        match digits {
            // Postal codes and telephone numbers would lose their first character.
            [b'0', b'0'..=b'9', ..] | [] => None,
            [b'+', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => None,
            _ if digits.iter().all(u8::is_ascii_digit) => Some(match digits.len() {
                ..=9 => Self::Int,
                _ if text.parse::<i32>().is_ok() => Self::Int,
                _ if text.parse::<i64>().is_ok() => Self::BigInt,
                count @ ..=38 => Self::Huge(count as u8),
                _ => Self::Text,
            }),
            [b'0'..=b'9' | b'.' | b'+', ..] | b"NaN" | b"Inf" | b"inf" | b"Infinity" => {
                number(text, &DataType::Float64, &mut false).map(|_| Self::Double)
            }
            _ => None,
        }
    }

    pub fn of_time(text: &str, spelling: &Spelling) -> Option<Self> {
        let is_plain = text.as_bytes().get(4) == Some(&b'-');
        let may_be_date = spelling.dates.is_some() || is_plain && text.len() <= "yyyy-MM-dd".len();
        let mut is_lossy = false;
        if may_be_date && spelling.date(text, &mut is_lossy).is_some() && !is_lossy {
            return Some(Self::Date);
        }
        let may_be_timestamp = is_plain || spelling.timestamps.is_some();
        (may_be_timestamp && spelling.timestamp(text, true).is_some()).then_some(Self::Timestamp)
    }

    #[inline]
    pub fn join(self, other: Self, spelling: &Spelling) -> Self {
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide || narrow == Self::Nothing => wide,
            (_, wide) if wide <= Self::Double => wide,
            (Self::Date, Self::Timestamp)
                if spelling.dates.is_none() && spelling.timestamps.is_none() =>
            {
                Self::Timestamp
            }
            _ => Self::Text,
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Huge(digits) => DataType::Decimal128(digits.max(20), 0),
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp => types::timestamp(),
            Self::Boolean => DataType::Boolean,
            Self::Nothing | Self::Text => STRING,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_gets_the_narrowest_type_that_reads_all_of_it() {
        let spelling = Spelling::default();
        for (texts, expected) in [
            ("1|-2147483648| 7 |", "INT"),
            ("1|2147483648", "BIGINT"),
            ("1|9223372036854775808", "DECIMAL(20,0)"),
            ("1|.5|1e3|NaN|-Infinity|0.25", "DOUBLE"),
            ("true|FALSE", "BOOLEAN"),
            ("2024-02-29|2024-3-1", "DATE"),
            ("2024-02-29|2024-02-29T10:00:00+02:00|2024-03-01 00:00:00", "TIMESTAMP"),
            ("1|00710", "STRING"),
            ("+4930123", "STRING"),
            ("1|true", "STRING"),
            ("1|2024-01-01", "STRING"),
            ("2023-02-29", "STRING"),
            ("2024-01", "STRING"),
            ("10:30", "STRING"),
            ("5d", "STRING"),
            ("1e999", "STRING"),
            ("Nan", "STRING"),
        ] {
            let kind =
                texts.split('|').fold(Kind::Nothing, |kind, text| kind.widen(text, &spelling));
            let ty = kind.data_type();
            assert_eq!(types::type_name(&ty), expected, "{texts}");
            for text in texts.split('|').filter(|text| !text.is_empty()) {
                assert!(spelling.parse(text, &ty, &mut false).is_some(), "{text}");
            }
        }
    }
}
