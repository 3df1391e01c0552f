//! Dates and timestamps as casts read and write them.

use std::fmt::Write;

use chrono::Datelike;

use super::calendar::{self, HOUR, MINUTE, SECOND};
use super::scanner::{Scanner, fraction_micros};
use super::trim_blanks;
use super::zone::Zone;
use crate::diagnostic::Result;

/// Reads `yyyy[-m[-d]]`. After a day, a space or a `T` may start anything.
pub fn parse_date(text: &str) -> Option<i64> {
    let mut text = Scanner(trim_blanks(text));
    let days = scan_date(&mut text)?;
    (text.is_done() || text.0.starts_with([' ', 'T'])).then_some(days)
}

/// Text may follow only a date that has all three parts.
fn scan_date(text: &mut Scanner) -> Option<i64> {
    let year = text.sign() * text.number(4..=7)?;
    let mut part =
        || if text.is_done() { Some(1) } else { text.eat('-').then(|| text.number(1..=2))? };
    calendar::days_of(year, part()?, part()?)
}

/// A timestamp as it was written.
pub struct Written {
    /// `None` for a time of day alone.
    days: Option<i64>,
    time: i64,
    zone: Option<Zone>,
}

impl Written {
    /// Reads `date[( |T)h[:m[:s[.f][zone]]]]`, or a time of day alone.
    pub fn parse(text: &str) -> Option<Self> {
        let mut text = Scanner(trim_blanks(text));
        let mut days = None;
        if !text.eat('T') && !text.0.bytes().take(3).any(|byte| byte == b':') {
            days = Some(scan_date(&mut text)?);
            if text.is_done() {
                return Some(Self { days, time: 0, zone: None });
            }
            (text.eat(' ') || text.eat('T')).then_some(())?;
        }
        let hour = text.number(1..=2)?;
        let mut part =
            || if text.is_done() { Some(0) } else { text.eat(':').then(|| text.number(1..=2))? };
        let mut time = calendar::time_of(hour, part()?, part()?)?;
        if text.eat('.') {
            time += fraction_micros(text.digits());
        }
        let zone = if text.is_done() { None } else { Some(Zone::named(text.0.trim())?) };
        Some(Self { days, time, zone })
    }

    /// The instant, in `session` if the text names no zone. A time alone is today's.
    pub fn instant(&self, session: Zone) -> Option<i64> {
        let zone = self.zone.unwrap_or(session);
        let today =
            || Some(calendar::split(zone.local(chrono::Utc::now().timestamp_micros()).ok()?).0);
        zone.instant(calendar::join(self.days.or_else(today)?, self.time).ok()?).ok()
    }

    /// The wall-clock time, whatever zone the text names.
    pub fn local(&self) -> Option<i64> {
        calendar::join(self.days?, self.time).ok()
    }
}

pub fn write_date(out: &mut String, days: i64) -> Result<()> {
    let date = calendar::date(days)?;
    match date.year() {
        year @ 1000..=9999 => out.push_str(itoa::Buffer::new().format(year)),
        year @ 0..1000 => _ = write!(out, "{year:04}"),
        year => _ = write!(out, "{year:+05}"),
    }
    write_two_digits(out, '-', date.month().into());
    write_two_digits(out, '-', date.day().into());
    Ok(())
}

pub fn write_timestamp(out: &mut String, local: i64) -> Result<()> {
    let (days, time) = calendar::split(local);
    write_date(out, days)?;
    write_two_digits(out, ' ', time / HOUR);
    write_two_digits(out, ':', time / MINUTE % 60);
    write_two_digits(out, ':', time / SECOND % 60);
    write_fraction(out, time % SECOND);
    Ok(())
}

fn write_two_digits(out: &mut String, before: char, number: i64) {
    out.push(before);
    out.push(char::from(b'0' + (number / 10 % 10) as u8));
    out.push(char::from(b'0' + (number % 10) as u8));
}

/// Writes the microseconds of a second, if there are any, without zeros at the end.
pub fn write_fraction(out: &mut String, micros: i64) {
    if micros != 0 {
        let _ = write!(out, ".{micros:06}");
        out.truncate(out.trim_end_matches('0').len());
    }
}
