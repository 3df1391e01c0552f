//! The quick way for values that are written as programs write them, which is nearly all.
//!
//! It never decides that a value does not fit: any text that it passes over goes to [`Spelling`].

use arrow::datatypes::DataType;

use super::values::{Spelling, plain_date};
use crate::spark::value::decimal::{Decimal, power_of_ten};
use crate::spark::{Builder, Value};

#[derive(Clone, Copy)]
pub enum Plain {
    Text,
    Integer,
    Double,
    /// With its scale.
    Decimal(i8),
    Date,
    Never,
}

impl Plain {
    pub fn of(ty: &DataType, spelling: &Spelling) -> Self {
        match *ty {
            DataType::Utf8View => Self::Text,
            DataType::Date32 if spelling.dates.is_none() => Self::Date,
            _ if spelling.decimal_mark.is_some() => Self::Never,
            DataType::Float64 => Self::Double,
            DataType::Decimal128(_, scale) => Self::Decimal(scale),
            _ if ty.is_integer() => Self::Integer,
            _ => Self::Never,
        }
    }

    /// Whether the value was added. Each arm builds its own, so that it stays in registers.
    #[inline(always)]
    pub fn push(self, text: &str, values: &mut Builder) -> bool {
        match self {
            Self::Text => values.push(text.into()).is_ok(),
            Self::Integer if let Ok(value) = text.parse() => {
                values.push(Value::Long(value)).is_ok()
            }
            Self::Double if let Ok(value) = text.parse::<f64>() => {
                value.is_finite() && values.push(Value::Double(value)).is_ok()
            }
            Self::Decimal(scale)
                if let Some(value) = short_decimal(text.as_bytes(), scale.into()) =>
            {
                values.push(Value::Decimal(value)).is_ok()
            }
            Self::Date if let Some(days) = plain_date(text.as_bytes()) => {
                values.push(Value::Long(days)).is_ok()
            }
            _ => false,
        }
    }
}

/// The usual decimal: up to 18 digits, of which none is lost.
#[inline(always)]
fn short_decimal(text: &[u8], scale: i32) -> Option<Decimal> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > 18 || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut unscaled, mut fraction) = (0_i64, 0);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => unscaled = unscaled * 10 + i64::from(byte - b'0'),
            b'.' if fraction == 0 => fraction = digits.len() - index - 1,
            _ => return None,
        }
    }
    let unscaled = if digits.len() < text.len() { -unscaled } else { unscaled };
    let missing = Some(scale - fraction as i32).filter(|missing| (0..=18).contains(missing))?;
    Some(Decimal::new(i128::from(unscaled) * power_of_ten(missing)?, scale))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn the_quick_way_gives_what_the_general_one_does() {
        use DataType::*;
        let pieces = [
            "",
            "0",
            "1",
            "7",
            "128",
            "999999999",
            ".",
            "-",
            "+",
            "e",
            " ",
            "2024-02-",
            "29",
            "30",
        ];
        let (spelling, mut random) = (Spelling::default(), StdRng::seed_from_u64(1));
        for ty in [Int8, Int64, Float64, Decimal128(5, 2), Decimal128(38, 18), Date32] {
            let (mut quick, mut general) = (Builder::new(&ty, 0), Builder::new(&ty, 0));
            for _ in 0..10_000 {
                let text: String = (0..3).map(|_| *pieces.choose(&mut random).unwrap()).collect();
                if Plain::of(&ty, &spelling).push(&text, &mut quick) {
                    let mut is_lossy = false;
                    general.push(spelling.parse(&text, &ty, &mut is_lossy).expect(&text)).unwrap();
                    assert!(!is_lossy, "{text}");
                }
            }
            let quick = quick.finish().unwrap();
            assert!(
                quick.len() > 10 && quick.as_ref() == general.finish().unwrap().as_ref(),
                "{ty}"
            );
        }
    }
}
