//! Writes a time by a pattern.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate};

use super::{OffsetStyle, Part, Pattern};
use crate::diagnostic::Result;
use crate::spark::value::calendar::{self, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS};
use crate::spark::value::zone::Zone;

struct Moment {
    date: NaiveDate,
    time: i64,
    offset: i64,
    zone: Zone,
}

impl Pattern {
    pub fn write(&self, instant: i64, zone: Zone) -> Result<String> {
        let local = zone.local(instant)?;
        let (days, time) = calendar::split(local);
        let mut out = String::with_capacity(32);
        Moment { date: calendar::date(days)?, time, offset: local - instant, zone }
            .write(&mut out, &self.parts);
        Ok(out)
    }
}

impl Moment {
    fn write(&self, out: &mut String, parts: &[Part]) {
        let has_era = parts.iter().any(|part| matches!(part, Part::Field('G', _)));
        for part in parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Optional(parts) => self.write(out, parts),
                Part::Field('y', count) => self.write_year(out, *count, has_era),
                Part::Field(letter @ ('X' | 'x' | 'Z'), count) => {
                    self.write_offset(out, OffsetStyle::of(*letter, *count))
                }
                Part::Field(letter, count) => self.write_field(out, *letter, *count),
            }
        }
    }

    fn write_year(&self, out: &mut String, count: usize, has_era: bool) {
        let year = if has_era { self.date.year_ce().1 as i32 } else { self.date.year() };
        let too_wide = count >= 4 && year >= 10_i32.pow(count as u32);
        let sign = if year < 0 { "-" } else { ["", "+"][usize::from(too_wide)] };
        let _ = match count {
            2 => write!(out, "{:02}", year.abs() % 100),
            _ => write!(out, "{sign}{:0count$}", year.abs()),
        };
    }

    fn write_field(&self, out: &mut String, letter: char, count: usize) {
        let Moment { date, time, .. } = *self;
        let name = |name: &'static str| if count == 4 { name } else { &name[..3] };
        let (hour, quarter) = (time / HOUR, date.quarter());
        let number = match (letter, count) {
            ('M' | 'L', 3..) => return out.push_str(name(MONTHS[date.month0() as usize])),
            ('E', _) => return out.push_str(name(WEEKDAYS[date.weekday() as usize])),
            ('a', _) => return out.push_str(if hour < 12 { "AM" } else { "PM" }),
            ('G', 4) => {
                return out.push_str(if date.year() > 0 { "Anno Domini" } else { "Before Christ" });
            }
            ('G', _) => return out.push_str(if date.year() > 0 { "AD" } else { "BC" }),
            ('Q' | 'q', 3) => return out.push_str(&format!("Q{quarter}")),
            ('Q' | 'q', 4) => {
                return out.push_str(&format!(
                    "{} quarter",
                    ["1st", "2nd", "3rd", "4th"][quarter as usize - 1]
                ));
            }
            ('V', _) => return out.push_str(&self.zone.to_string()),
            ('S', _) => time % SECOND * 1000 / 10_i64.pow(9 - count as u32),
            ('Q' | 'q', _) => quarter.into(),
            ('M' | 'L', _) => date.month().into(),
            ('d', _) => date.day().into(),
            ('D', _) => date.ordinal().into(),
            ('F', _) => (date.day0() % 7 + 1).into(),
            ('H', _) => hour,
            ('k', _) => (hour + 23) % 24 + 1,
            ('K', _) => hour % 12,
            ('h', _) => (hour + 11) % 12 + 1,
            ('m', _) => time / MINUTE % 60,
            _ => time / SECOND % 60,
        };
        let _ = write!(out, "{number:0count$}");
    }

    fn write_offset(&self, out: &mut String, style: OffsetStyle) {
        if self.offset == 0 && style.zulu {
            return out.push('Z');
        }
        let size = self.offset.abs();
        let (minutes, seconds) = (size / MINUTE % 60, size / SECOND % 60);
        let _ = write!(out, "{}{:02}", if self.offset < 0 { '-' } else { '+' }, size / HOUR);
        for (part, shown) in [
            (minutes, style.always_minutes || minutes > 0),
            (seconds, style.seconds && seconds > 0),
        ] {
            if shown {
                let _ = write!(out, "{}{part:02}", if style.colons { ":" } else { "" });
            }
        }
    }
}
