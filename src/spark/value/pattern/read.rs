//! Reads a time by a pattern. The whole text must fit, and a part that it lacks is that of 1970-01-01.

use chrono::{Datelike, NaiveDate};

use super::{OffsetStyle, Part, Pattern};
use crate::diagnostic::Result;
use crate::spark::value::calendar::{self, DAY, MONTHS};
use crate::spark::value::scanner::{Scanner, fraction_micros};
use crate::spark::value::zone::Zone;

impl Pattern {
    /// The wall-clock time, and the zone if the text names one.
    pub fn read(&self, text: &str) -> Result<(i64, Option<Zone>)> {
        let mut reader = Reader { text: Scanner(text), fields: Fields::default() };
        let read = reader.parts(&self.parts).filter(|()| reader.text.is_done());
        let local = read.and_then(|()| reader.fields.local()).ok_or_else(|| self.mismatch(text))?;
        Ok((local, reader.fields.zone))
    }

    /// The instant, in `session` if the text names no zone.
    pub fn read_instant(&self, text: &str, session: Zone) -> Result<i64> {
        let (local, zone) = self.read(text)?;
        zone.unwrap_or(session).instant(local)
    }
}

#[derive(Clone, Copy, Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    hour: Option<i64>,
    hour_of_half: Option<i64>,
    /// 1 for PM.
    half: Option<i64>,
    minute: Option<i64>,
    second: Option<i64>,
    micros: Option<i64>,
    zone: Option<Zone>,
}

/// A field may be given twice, if it is the same both times.
fn set(field: &mut Option<i64>, value: i64) -> Option<()> {
    (*field.get_or_insert(value) == value).then_some(())
}

impl Fields {
    fn local(mut self) -> Option<i64> {
        let year = self.year.unwrap_or(1970);
        if let Some(ordinal) = self.day_of_year {
            let date = NaiveDate::from_yo_opt(year.try_into().ok()?, ordinal.try_into().ok()?)?;
            set(&mut self.month, date.month().into())?;
            set(&mut self.day, date.day().into())?;
        }
        if let Some(hour) = self.hour {
            set(&mut self.half, hour / 12)?;
            set(&mut self.hour_of_half, hour % 12)?;
        }
        let hour = self.half.unwrap_or(0) * 12 + self.hour_of_half.unwrap_or(0);
        let time = calendar::time_of(hour, self.minute.unwrap_or(0), self.second.unwrap_or(0))?;
        let days = calendar::days_of(year, self.month.unwrap_or(1), self.day.unwrap_or(1))?;
        Some(days * DAY + time + self.micros.unwrap_or(0))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    text: Scanner<'a>,
    fields: Fields,
}

impl Reader<'_> {
    fn parts(&mut self, parts: &[Part]) -> Option<()> {
        for (position, part) in parts.iter().enumerate() {
            match part {
                Part::Text(text) => self.text.eat_word(text).then_some(())?,
                Part::Optional(parts) => {
                    let mut attempt = *self;
                    if attempt.parts(parts).is_some() {
                        *self = attempt;
                    }
                }
                Part::Field(letter, count) => {
                    self.field(*letter, *count, &parts[position + 1..])?
                }
            }
        }
        Some(())
    }

    fn field(&mut self, letter: char, count: usize, following: &[Part]) -> Option<()> {
        let Reader { text, fields } = self;
        match (letter, count) {
            ('M' | 'L', 3..) => {
                let month = MONTHS
                    .iter()
                    .position(|name| text.eat_word(if count == 4 { name } else { &name[..3] }))?;
                set(&mut fields.month, month as i64 + 1)
            }
            ('a', _) => set(
                &mut fields.half,
                ["AM", "PM"].iter().position(|half| text.eat_word(half))? as i64,
            ),
            ('S', _) => {
                let digits = Some(text.take(count, u8::is_ascii_digit))
                    .filter(|digits| !digits.is_empty())?;
                set(&mut fields.micros, fraction_micros(digits))
            }
            ('X' | 'x' | 'Z', _) => {
                offset(text, OffsetStyle::of(letter, count)).map(|zone| fields.zone = Some(zone))
            }
            ('V' | 'z', _) => {
                let name = text.take(usize::MAX, |byte| {
                    byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte)
                });
                Zone::named(name).map(|zone| fields.zone = Some(zone))
            }
            _ => {
                let number = number(text, letter, count, following)?;
                let within = |low, high| (low..=high).contains(&number).then_some(number);
                match letter {
                    'y' => set(&mut fields.year, if count == 2 { 2000 + number } else { number }),
                    'M' | 'L' => set(&mut fields.month, number),
                    'd' => set(&mut fields.day, number),
                    'D' => set(&mut fields.day_of_year, number),
                    'H' => set(&mut fields.hour, within(0, 23)?),
                    'k' => set(&mut fields.hour, within(1, 24)? % 24),
                    'K' => set(&mut fields.hour_of_half, within(0, 11)?),
                    'h' => set(&mut fields.hour_of_half, within(1, 12)? % 12),
                    'm' => set(&mut fields.minute, number),
                    _ => set(&mut fields.second, number),
                }
            }
        }
    }
}

/// The digits that a field always has, if it is a number of a fixed width.
fn fixed_width(letter: char, count: usize) -> Option<usize> {
    match (letter, count) {
        ('y' | 'M' | 'L' | 'd' | 'H' | 'k' | 'K' | 'h' | 'm' | 's', 2) | ('D', 3) | ('S', 1) => {
            Some(count)
        }
        _ => None,
    }
}

fn number(text: &mut Scanner, letter: char, count: usize, following: &[Part]) -> Option<i64> {
    if let Some(width) = fixed_width(letter, count) {
        return text.number(width..=width);
    }
    let negative = letter == 'y' && text.eat('-');
    let plus = letter == 'y' && count >= 4 && !negative && text.eat('+');
    // In `yyyyMMdd` the year leaves four digits for the fields that follow it.
    let widths = following.iter().map_while(|part| match part {
        Part::Field(letter, count) => fixed_width(*letter, *count),
        _ => None,
    });
    let width = { *text }.digits().len().saturating_sub(widths.sum()).max(count);
    // A year that is wider than its pattern needs a sign.
    if letter == 'y' && count >= 4 && !negative && plus != (width > count) {
        return None;
    }
    text.number(width..=width).map(|number| if negative { -number } else { number })
}

fn offset(text: &mut Scanner, style: OffsetStyle) -> Option<Zone> {
    if style.zulu && text.eat_word("Z") {
        return Some(Zone::UTC);
    }
    let sign = text.0.starts_with(['+', '-']).then(|| text.sign())?;
    let hours = text.number(2..=2)?;
    let mut part = || {
        let mut ahead = *text;
        let number = (!style.colons || ahead.eat(':'))
            .then(|| ahead.number(2..=2))?
            .filter(|&number| number < 60)?;
        *text = ahead;
        Some(number)
    };
    let minutes = part().or((!style.always_minutes).then_some(0))?;
    let seconds = if style.seconds { part().unwrap_or(0) } else { 0 };
    Zone::fixed(sign * (hours * 3600 + minutes * 60 + seconds))
}
