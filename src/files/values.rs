//! A value's text as a value of its column's type.
//!
//! Spark's casts do the reading, but for texts that a cast would guess at: `45000` is no date here,
//! `10:30` is not today, and `5d` is no number.

use std::borrow::Cow;

use arrow::datatypes::DataType::{self, *};

use crate::diagnostic::{Diagnostic, Result};
use crate::spark::value::calendar;
use crate::spark::value::decimal::{Decimal, DecimalText, power_of_ten};
use crate::spark::value::pattern::Pattern;
use crate::spark::value::timestamp::Written;
use crate::spark::value::trim_blanks;
use crate::spark::{Value, Zone, parse_value};

/// How a file writes its dates and numbers.
pub struct Spelling {
    pub zone: Zone,
    pub dates: Option<Pattern>,
    pub timestamps: Option<Pattern>,
    pub local_timestamps: Option<Pattern>,
    /// With none, a number has a point and its digits are not grouped.
    pub decimal_mark: Option<DecimalMark>,
}

impl Default for Spelling {
    fn default() -> Self {
        Self {
            zone: Zone::UTC,
            dates: None,
            timestamps: None,
            local_timestamps: None,
            decimal_mark: None,
        }
    }
}

impl Spelling {
    /// `None` if the text does not fit. Sets `lossy` if a fraction or a time of day was dropped.
    #[inline]
    pub fn parse<'a>(&self, text: &'a str, ty: &DataType, lossy: &mut bool) -> Option<Value<'a>> {
        match ty {
            Utf8View => Some(text.into()),
            Date32 => self.date(text, lossy).map(Value::Long),
            Timestamp(_, zone) => self.timestamp(text, zone.is_some()).map(Value::Long),
            Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Decimal128(..) => {
                match self.decimal_mark {
                    None => number(text, ty, lossy),
                    Some(mark) => number(&mark.plain(text)?, ty, lossy),
                }
            }
            _ => parse_value(text, ty, self.zone),
        }
    }

    #[inline]
    pub fn date(&self, text: &str, lossy: &mut bool) -> Option<i64> {
        if let (None, Some(days)) = (&self.dates, plain_date(text.as_bytes())) {
            return Some(days);
        }
        let local = match &self.dates {
            Some(pattern) => pattern.read(trim_blanks(text)).ok()?.0,
            None => written(text)?.local()?,
        };
        let (days, time) = calendar::split(local);
        *lossy |= time != 0;
        Some(days)
    }

    pub fn timestamp(&self, text: &str, is_instant: bool) -> Option<i64> {
        let pattern = match is_instant {
            true => self.timestamps.as_ref(),
            false => self.local_timestamps.as_ref().or(self.timestamps.as_ref()),
        };
        match (pattern, is_instant) {
            (Some(pattern), true) => pattern.read_instant(trim_blanks(text), self.zone).ok(),
            (Some(pattern), false) => Some(pattern.read(trim_blanks(text)).ok()?.0),
            (None, true) => written(text)?.instant(self.zone),
            (None, false) => written(text)?.local(),
        }
    }
}

/// A number with a point, and with no grouping.
#[inline]
pub fn number(text: &str, ty: &DataType, lossy: &mut bool) -> Option<Value<'static>> {
    let integer = |max: i64| {
        let value = text.parse().ok().or_else(|| spelled_integer(text))?;
        (!max..=max).contains(&value).then_some(Value::Long(value))
    };
    match *ty {
        Int8 => integer(i8::MAX.into()),
        Int16 => integer(i16::MAX.into()),
        Int32 => integer(i32::MAX.into()),
        Int64 => integer(i64::MAX),
        Float32 => float(text, |text| text.parse::<f32>().ok().map(f64::from)),
        Float64 => float(text, |text| text.parse().ok()),
        Decimal128(precision, scale) => {
            let value = decimal(trim_blanks(text), scale.into(), lossy)?;
            (value.unscaled.abs() < power_of_ten(precision.into())?).then_some(value.into())
        }
        _ => None,
    }
}

/// With spaces around, or as `7.0`. Three zeros could be a thousand, so they are not taken.
#[cold]
fn spelled_integer(text: &str) -> Option<i64> {
    let text = trim_blanks(text);
    text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text).parse().ok()
}

#[inline]
fn float(text: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<Value<'static>> {
    let value = parse(text).or_else(|| parse(trim_blanks(text)))?;
    let has_overflowed = value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    (!has_overflowed).then_some(Value::Double(value))
}

fn decimal(text: &str, scale: i32, lossy: &mut bool) -> Option<Decimal> {
    let digits = DecimalText::new(text)?;
    let kept = digits.whole.len() as i64 + digits.exponent + i64::from(scale);
    let mut dropped =
        digits.whole.bytes().chain(digits.fraction.bytes()).skip(kept.max(0) as usize);
    *lossy |= dropped.any(|digit| digit != b'0');
    Decimal::parse(text, scale)
}

/// Exactly `yyyy-MM-dd`.
#[inline(always)]
pub fn plain_date(text: &[u8]) -> Option<i64> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |number, digit| {
            digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
        })
    };
    calendar::days_of(number(&[a, b, c, d])?, number(&[e, f])?, number(&[g, h])?)
}

/// A whole date with the year first, and perhaps a time.
fn written(text: &str) -> Option<Written> {
    let text = trim_blanks(text);
    match *text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, a, b, ..] if a == b'-' || b == b'-' => Written::parse(text),
        [b'0'..=b'9', _, _, _, b'/', _, a, b, ..] if a == b'/' || b == b'/' => {
            Written::parse(&text.replacen('/', "-", 2))
        }
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark of a language tag such as `de-DE`.
    pub fn of(locale: &str) -> Result<Self> {
        const POINT: &str = "us en ja ko zh th he hi ms ga de-ch it-ch de-li es-mx es-us es-pe \
                             es-do es-gt es-hn es-ni es-pa es-pr es-sv";
        const COMMA: &str = "bg ca cs da de el es et eu fi fr gl hr hu id is it lt lv nb nl nn no \
                             pl pt ro ru sk sl sr sv tr uk vi";
        let tag = locale.to_ascii_lowercase().replace('_', "-");
        let find = |tag: &str| {
            let marks = [(POINT, Self::Point), (COMMA, Self::Comma)].into_iter();
            marks.into_iter().find(|(tags, _)| tags.split(' ').any(|known| known == tag))
        };
        let found = find(&tag).or_else(|| find(tag.split('-').next()?));
        found.map(|(_, mark)| mark).ok_or_else(|| {
            Diagnostic::unsupported(format_args!("the locale {locale:?}"))
                .help("use 'en-US' for 1,234.5, or 'de-DE' for 1.234,5")
        })
    }

    /// The number with a point and no grouping. `None` if its groups are not thousands.
    pub fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        let (mark, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let is_group = |c: char| c == group || "'’ \u{a0}\u{202f}".contains(c);
        let text = trim_blanks(text);
        if !text.contains(|c| c == ',' || is_group(c)) {
            return Some(text.into());
        }
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups: Vec<&str> = whole.split(is_group).collect();
        let is_grouped = match groups.as_slice() {
            // India groups by two above the thousands.
            [first, middle @ .., last] => {
                (1..=3).contains(&first.trim_start_matches(['+', '-']).len())
                    && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                    && last.len() == 3
            }
            _ => true,
        };
        let point = if fraction.is_empty() { "" } else { "." };
        is_grouped.then(|| format!("{}{point}{fraction}", groups.concat()).into())
    }
}
