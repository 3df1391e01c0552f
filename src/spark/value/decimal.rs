//! Exact decimal numbers. Work is done in 128 bits, and in 256 where that overflows.

use std::fmt;
use std::iter::repeat_n;

use arrow::datatypes::i256;

use super::float;
use super::scanner::Scanner;

pub const MAX_PRECISION: i32 = 38;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
pub fn power_of_ten(exponent: i32) -> Option<i128> {
    POWERS_OF_TEN.get(exponent as usize).copied()
}

/// Which way a dropped fraction goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    HalfUp,
    HalfEven,
    Floor,
    Ceiling,
    /// Toward zero.
    Down,
}

/// `unscaled / 10^scale`.
#[derive(Debug, Clone, Copy)]
pub struct Decimal {
    pub unscaled: i128,
    pub scale: i32,
}

impl Decimal {
    #[inline]
    pub fn new(unscaled: i128, scale: i32) -> Self {
        Self { unscaled, scale }
    }

    /// Reads `-12.5e3`, rounded half up to `scale`. `None` if it is no number or has over 38 digits.
    pub fn parse(text: &str, scale: i32) -> Option<Self> {
        let DecimalText { sign, whole, fraction, exponent } = DecimalText::new(text)?;
        let kept = whole.len() as i64 + exponent + i64::from(scale);
        let mut digits =
            whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
        let mut unscaled = 0_i128;
        for digit in digits.by_ref().take(kept.max(0) as usize) {
            unscaled = unscaled.checked_mul(10)?.checked_add(digit)?;
        }
        let missing = kept - (whole.len() + fraction.len()) as i64;
        if missing > 0 && unscaled != 0 {
            unscaled = unscaled.checked_mul(power_of_ten(missing.try_into().ok()?)?)?;
        }
        let round_up = kept >= 0 && digits.next().is_some_and(|digit| digit >= 5);
        Some(Self::new(unscaled.checked_add(round_up.into())? * i128::from(sign), scale))
    }

    /// The number that a finite double prints as.
    pub fn from_double(value: f64) -> Self {
        let (digits, exponent) = float::digits(value.abs());
        Self::new(if value < 0.0 { -i128::from(digits) } else { digits.into() }, -exponent)
    }

    pub fn to_double(self) -> f64 {
        // Within these bounds both operands are exact, so the one division rounds correctly.
        match power_of_ten(self.scale) {
            Some(power) if self.scale <= 18 && self.unscaled.unsigned_abs() < 1 << 53 => {
                self.unscaled as i64 as f64 / power as i64 as f64
            }
            _ => format!("{}e{}", self.unscaled, -self.scale).parse().unwrap_or(f64::NAN),
        }
    }

    /// As Java's `BigDecimal` prints: with an exponent if it is below a millionth.
    pub fn to_java_text(self) -> String {
        let places = self.unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as i32;
        match places - self.scale {
            exponent @ ..-6 => format!("{}E{exponent}", Self::new(self.unscaled, places)),
            _ => self.to_string(),
        }
    }

    /// Plain notation, with every digit of the scale.
    pub fn write(self, out: &mut String) {
        let (magnitude, mut buffer) = (self.unscaled.unsigned_abs(), itoa::Buffer::new());
        let digits = match u64::try_from(magnitude) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(magnitude),
        };
        if self.unscaled < 0 {
            out.push('-');
        }
        let places = self.scale.unsigned_abs() as usize;
        if self.scale <= 0 {
            out.push_str(digits);
            out.extend(repeat_n('0', if magnitude == 0 { 0 } else { places }));
            return;
        }
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        out.push_str(if whole.is_empty() { "0" } else { whole });
        out.push('.');
        out.extend(repeat_n('0', places - fraction.len()));
        out.push_str(fraction);
    }

    /// The unscaled value at another scale, rounded half up.
    #[inline]
    pub fn rescale(self, scale: i32) -> Option<i128> {
        if scale == self.scale {
            Some(self.unscaled)
        } else {
            Some(self.round(scale, Rounding::HalfUp)?.unscaled)
        }
    }

    pub fn round(self, scale: i32, rounding: Rounding) -> Option<Self> {
        let shift = scale.saturating_sub(self.scale);
        let unscaled = match power_of_ten(shift.saturating_abs()) {
            _ if self.unscaled == 0 => 0,
            power if shift >= 0 => self.unscaled.checked_mul(power?)?,
            Some(power) => divide(self.unscaled, power, rounding),
            // Far less than one half is left.
            None => divide(self.unscaled.signum(), 10, rounding),
        };
        Some(Self::new(unscaled, scale))
    }

    /// The sum, at `scale`.
    #[inline]
    pub fn add(self, other: Self, scale: i32) -> Option<Self> {
        let common = self.scale.max(other.scale);
        match (|| self.rescale(common)?.checked_add(other.rescale(common)?))() {
            Some(sum) => Some(Self::new(sum, common)),
            None => narrow(self.widen(common)?.checked_add(other.widen(common)?)?, common, scale),
        }
    }

    #[inline]
    pub fn negate(self) -> Self {
        Self::new(-self.unscaled, self.scale)
    }

    /// The product, exact or else at `scale`.
    #[inline]
    pub fn multiply(self, other: Self, scale: i32) -> Option<Self> {
        let exact = self.scale + other.scale;
        match (i64::try_from(self.unscaled), i64::try_from(other.unscaled)) {
            (Ok(left), Ok(right)) => Some(Self::new(i128::from(left) * i128::from(right), exact)),
            _ => narrow(
                i256::from_i128(self.unscaled).checked_mul(i256::from_i128(other.unscaled))?,
                exact,
                scale,
            ),
        }
    }

    /// The quotient at `scale`, rounded half up. `other` is not zero.
    pub fn divide(self, other: Self, scale: i32) -> Option<Self> {
        let raised = (scale + other.scale).max(self.scale);
        let unscaled = match (self.rescale(raised), other.rescale(raised - scale)) {
            (Some(left), Some(right)) => divide(left, right, Rounding::HalfUp),
            _ => divide_wide(self.widen(raised)?, other.widen(raised - scale)?)?,
        };
        Some(Self::new(unscaled, scale))
    }

    /// The whole quotient, if it fits, and the remainder. `other` is not zero.
    pub fn divide_whole(self, other: Self) -> Option<(Option<i128>, Self)> {
        let common = self.scale.max(other.scale);
        let (left, right) = (self.widen(common)?, other.widen(common)?);
        Some((
            left.checked_div(right)?.to_i128(),
            Self::new(left.checked_rem(right)?.to_i128()?, common),
        ))
    }

    fn widen(self, scale: i32) -> Option<i256> {
        i256::from_i128(self.unscaled).checked_mul(wide_power_of_ten(scale - self.scale)?)
    }
}

fn wide_power_of_ten(exponent: i32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.try_into().ok()?)
}

fn narrow(unscaled: i256, from: i32, to: i32) -> Option<Decimal> {
    Some(Decimal::new(divide_wide(unscaled, wide_power_of_ten(from - to)?)?, to))
}

/// The rounded quotient of two integers.
pub fn divide(left: i128, right: i128, rounding: Rounding) -> i128 {
    let quotient = left / right;
    let rest = (left - quotient * right).unsigned_abs();
    let sign = left.signum() * right.signum();
    let past_half = (rest * 2).cmp(&right.unsigned_abs());
    let away = match rounding {
        Rounding::HalfUp => past_half.is_ge(),
        Rounding::HalfEven => past_half.is_gt() || past_half.is_eq() && quotient % 2 != 0,
        Rounding::Floor => rest != 0 && sign < 0,
        Rounding::Ceiling => rest != 0 && sign > 0,
        Rounding::Down => false,
    };
    if away { quotient + sign } else { quotient }
}

fn divide_wide(left: i256, right: i256) -> Option<i128> {
    let rest = left.checked_rem(right)?.wrapping_abs();
    let away = rest >= right.wrapping_abs() - rest;
    let step = if away { left.signum() * right.signum() } else { i256::ZERO };
    (left.checked_div(right)? + step).to_i128()
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.write_str(&text)
    }
}

/// The parts of a number as it is written.
pub struct DecimalText<'a> {
    sign: i64,
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: i64,
}

impl<'a> DecimalText<'a> {
    pub fn new(text: &'a str) -> Option<Self> {
        let mut text = Scanner(text);
        let sign = text.sign();
        let whole = text.digits();
        let fraction = if text.eat('.') { text.digits() } else { "" };
        let exponent = if text.eat_word("e") { text.sign() * text.number(1..=9)? } else { 0 };
        (text.is_done() && whole.len() + fraction.len() > 0).then_some(Self {
            sign,
            whole,
            fraction,
            exponent,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_rounded_half_up_however_long_it_is() {
        let parsed = |text: &str| Decimal::parse(text, 2).map(|decimal| decimal.to_string());
        assert_eq!(parsed("-1.005").as_deref(), Some("-1.01"));
        assert_eq!(parsed("5e-3").as_deref(), Some("0.01"));
        assert_eq!(parsed("5e-4").as_deref(), Some("0.00"));
        assert_eq!(parsed(&format!("0.124{}", "9".repeat(100))).as_deref(), Some("0.12"));
        assert_eq!(parsed("0e999999999").as_deref(), Some("0.00"));
        assert_eq!((parsed("1e40"), parsed("."), parsed("1,0")), (None, None, None));
    }

    #[test]
    fn work_past_128_bits_is_exact() {
        let third = Decimal::new(POWERS_OF_TEN[38] / 3, 38);
        assert_eq!(third.multiply(third, 37).unwrap().to_string(), format!("0.{}", "1".repeat(37)));
        assert_eq!(third.divide(third.negate(), 6).unwrap().to_string(), "-1.000000");
    }
}
