//! Floating-point numbers as Java 17 reads and writes them.

use std::fmt::{LowerExp, Write};
use std::str::FromStr;

/// Reads a FLOAT or a DOUBLE, with Java's suffixes and Spark's words for infinity.
pub fn parse<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    let number = text
        .strip_suffix(['d', 'D', 'f', 'F'])
        .filter(|rest| rest.ends_with(|c: char| !c.is_alphabetic()));
    // Rust also takes a signed `nan` in any case.
    let signed_word = text.strip_prefix(['+', '-']).filter(|word| word.eq_ignore_ascii_case("nan"));
    number.unwrap_or(text).parse().ok().filter(|_| signed_word.is_none_or(|word| word == "NaN"))
}

/// The digits that Java prints for a finite double that is not negative, and their power of ten.
pub fn digits(value: f64) -> (u64, i32) {
    java_digits(value, f64::MANTISSA_DIGITS, || shortest_digits(value))
}

pub fn float_digits(value: f32) -> (u64, i32) {
    java_digits(value.into(), f32::MANTISSA_DIGITS, || shortest_digits(value))
}

/// The shortest digits that read back as the value, but for the cases where Java is more careful.
fn java_digits(value: f64, precision: u32, shortest: impl Fn() -> (u64, i32)) -> (u64, i32) {
    if let Some(whole) = whole_digits(value, precision) {
        return whole;
    }
    let is_power_of_two = value.to_bits() << 12 == 0;
    if (i64::MAX as f64..1e37).contains(&value) {
        let whole = value as u128;
        return digits_within(
            whole,
            1 << (whole.ilog2() - precision - u32::from(is_power_of_two)),
            0,
        );
    }
    let least_normal = if precision == f32::MANTISSA_DIGITS {
        f32::MIN_POSITIVE.into()
    } else {
        f64::MIN_POSITIVE
    };
    match shortest() {
        (100_000.., _) if is_power_of_two && value > least_normal => {
            let (digits, exponent) = read_digits(&format!("{value:.29e}"));
            digits_within(digits, digits >> (precision + 1), exponent)
        }
        shortest => shortest,
    }
}

/// The fewest digits that are less than `margin` from `exact`. Java never goes as far as halfway to
/// the next double, and at a power of two it keeps the smaller margin below on both sides.
fn digits_within(exact: u128, margin: u128, exponent: i32) -> (u64, i32) {
    let rounded = |dropped: u32| {
        let unit = 10_u128.pow(dropped);
        let rest = exact % unit;
        let (down, up) = (rest < margin, unit - rest < margin);
        let digits = exact / unit + u128::from(up && (!down || 2 * rest >= unit));
        (down || up).then_some((digits as u64, exponent + dropped as i32))
    };
    (0..=exact.ilog10() + 1).rev().find_map(rounded).unwrap_or_default()
}

/// Java prints a whole number below 2^63 in full, but for the last digits that carry no information.
fn whole_digits(value: f64, precision: u32) -> Option<(u64, i32)> {
    if value.fract() != 0.0 || value >= i64::MAX as f64 {
        return None;
    }
    let whole = value as u64;
    let spare_bits = whole.checked_ilog2().unwrap_or(0).saturating_sub(precision + 1);
    let mut exponent = (1_u64 << spare_bits).ilog10();
    let power = 10_u64.pow(exponent);
    let mut digits = (whole + power / 2) / power;
    while digits != 0 && digits.is_multiple_of(10) {
        (digits, exponent) = (digits / 10, exponent + 1);
    }
    Some((digits, exponent as i32))
}

fn shortest_digits(value: impl LowerExp) -> (u64, i32) {
    let mut text = format!("{value:e}");
    // Java always works out two digits, which matters for the very smallest numbers.
    if !text.contains('.') && text.contains("e-") {
        text = format!("{value:.1e}").replace(".0e", "e");
    }
    let (digits, exponent) = read_digits(&text);
    (digits as u64, exponent)
}

/// The digits of a text such as `1.25e-3`, and their power of ten.
fn read_digits(text: &str) -> (u128, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let digits = mantissa
        .bytes()
        .filter(u8::is_ascii_digit)
        .fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    (digits, exponent.parse::<i32>().unwrap_or(0) - mantissa.len().saturating_sub(2) as i32)
}

/// Writes a DOUBLE, or with `single` a FLOAT: `100.0`, `1.2345678E7`, `NaN`.
pub fn write(out: &mut String, value: f64, single: bool) {
    if value.is_nan() {
        return out.push_str("NaN");
    }
    if value.is_sign_negative() {
        out.push('-');
    }
    if value.is_infinite() {
        return out.push_str("Infinity");
    }
    let (digits, exponent) =
        if single { float_digits(value.abs() as f32) } else { digits(value.abs()) };
    let text = digits.to_string();
    let before_point = text.len() as i32 + exponent;
    let _ = match before_point {
        -2..=0 => write!(out, "0.{text:0>width$}", width = -exponent as usize),
        1..=7 if exponent >= 0 => write!(out, "{text:0<width$}.0", width = before_point as usize),
        1..=7 => {
            write!(out, "{}.{}", &text[..before_point as usize], &text[before_point as usize..])
        }
        _ => write!(out, "{}.{:0<1}E{}", &text[..1], &text[1..], before_point - 1),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_print_as_in_java() {
        let cases = [
            (0.0, "0.0"),
            (100.0, "100.0"),
            (0.001, "0.001"),
            (-1e-4, "-1.0E-4"),
            (1e7, "1.0E7"),
            (5e-324, "4.9E-324"),
            (1e23, "9.999999999999999E22"),
            (2_f64.powi(195), "5.0216813883093446E58"),
        ];
        for (value, expected) in cases {
            let mut text = String::new();
            write(&mut text, value, false);
            assert_eq!(text, expected);
        }
    }
}
