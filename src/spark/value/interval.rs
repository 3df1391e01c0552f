//! Intervals as text.

use std::fmt::Write;

use super::scanner::{Scanner, fraction_micros};
use super::timestamp::write_fraction;
use crate::types::{IntervalType, Unit};

/// The type's units, each with the character that comes before it when it is not the first.
fn units(ty: IntervalType) -> impl Iterator<Item = (Unit, char)> {
    let all = Unit::ALL.into_iter().zip([' ', '-', ' ', ' ', ':', ':']);
    all.filter(move |(unit, _)| (ty.start..=ty.end).contains(unit))
}

/// Writes `INTERVAL '1 02:03' DAY TO MINUTE`.
pub fn write(out: &mut String, count: i64, ty: IntervalType) {
    out.push_str(if count < 0 { "INTERVAL '-" } else { "INTERVAL '" });
    let mut rest = count.unsigned_abs();
    for (unit, separator) in units(ty) {
        if unit != ty.start {
            out.push(separator);
        }
        let width = if unit > Unit::Day { 2 } else { 1 };
        let _ = write!(out, "{:0width$}", rest / unit.size() as u64);
        rest %= unit.size() as u64;
    }
    if ty.end == Unit::Second {
        write_fraction(out, rest as i64);
    }
    let _ = write!(out, "'{}", ty.to_string().trim_start_matches("INTERVAL"));
}

/// Reads the value of a type with known units: `-1 02:03` for DAY TO MINUTE.
pub fn parse(text: &str, ty: IntervalType) -> Option<i64> {
    let mut text = Scanner(text.trim());
    let sign = text.sign();
    let mut count = 0_i128;
    for (unit, separator) in units(ty) {
        let number = if unit == ty.start {
            text.number(1..=18)?
        } else {
            let limit = Unit::ALL[unit as usize - 1].size() / unit.size();
            text.eat(separator).then(|| text.number(1..=2))?.filter(|&number| number < limit)?
        };
        count += i128::from(number) * i128::from(unit.size());
    }
    if ty.end == Unit::Second && text.eat('.') {
        count += i128::from(scan_fraction(&mut text)?);
    }
    i64::try_from(count * i128::from(sign)).ok().filter(|_| text.is_done())
}

/// Reads what a cast takes: the bare value, or all that [`write`] writes.
pub fn parse_cast(text: &str, ty: IntervalType) -> Option<i64> {
    let mut whole = Scanner(text.trim());
    if !whole.eat_word("INTERVAL ") {
        return parse(text, ty);
    }
    whole.skip_spaces();
    let sign = whole.sign();
    let (value, units) = whole.0.strip_prefix('\'')?.split_once("' ")?;
    let named = format!("INTERVAL {}", itertools::join(units.split_whitespace(), " "));
    parse(value, ty)?.checked_mul(sign).filter(|_| named.eq_ignore_ascii_case(&ty.to_string()))
}

/// Reads numbers with their units: `1 day -2 hours`. Months do not mix with days.
pub fn parse_units(text: &str) -> Option<(i64, IntervalType)> {
    let mut text = Scanner(text.trim());
    text.eat_word("interval ");
    let mut total: Option<(i64, IntervalType)> = None;
    while !text.is_done() {
        let (count, unit) = scan_amount(&mut text)?;
        let ty = IntervalType { start: unit, end: unit };
        let (sum, merged) = total.unwrap_or((0, ty));
        total = Some((sum.checked_add(count)?, merged.merge(ty)?));
    }
    total
}

fn scan_amount(text: &mut Scanner) -> Option<(i64, Unit)> {
    text.skip_spaces();
    let sign = text.sign();
    text.skip_spaces();
    let whole = if text.0.starts_with('.') { 0 } else { text.number(1..=18)? };
    let fraction = if text.eat('.') { Some(scan_fraction(text)?) } else { None };
    text.eat(' ').then(|| text.skip_spaces())?;
    let name = text.take(usize::MAX, u8::is_ascii_alphabetic).to_ascii_lowercase();
    let (unit, size) = match name.strip_suffix('s').unwrap_or(&name) {
        "week" => (Unit::Day, 7 * Unit::Day.size()),
        "millisecond" => (Unit::Second, 1000),
        "microsecond" => (Unit::Second, 1),
        _ => Unit::parse(&name).map(|unit| (unit, unit.size()))?,
    };
    if fraction.is_some() && size != Unit::Second.size() {
        return None;
    }
    Some((whole.checked_mul(size)?.checked_add(fraction.unwrap_or(0))? * sign, unit))
}

fn scan_fraction(text: &mut Scanner) -> Option<i64> {
    Some(text.digits()).filter(|digits| (1..=9).contains(&digits.len())).map(fraction_micros)
}
