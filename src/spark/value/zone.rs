//! Time zones: between an instant and what the clocks of a place show.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

use super::calendar::{self, DAY, SECOND, too_far};
use super::scanner::Scanner;
use super::{invalid, quoted};
use crate::diagnostic::Result;

/// A region such as `America/Bogota`, or a fixed offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zone(Kind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Seconds ahead of UTC.
    Fixed(i32),
    Region(Tz),
}

/// Java's three-letter names.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris EST=-05:00 \
    HST=-10:00 IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia MST=-07:00 \
    NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico \
    PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// The last year for which the zone database lists changes of the clocks.
const LAST_LISTED_YEAR: i32 = 2099;

impl Zone {
    /// A session's zone until it sets another.
    pub const UTC: Zone = Zone(Kind::Fixed(0));

    /// A region such as `Europe/Madrid`, or an offset.
    pub fn parse(name: &str) -> Result<Zone> {
        Zone::named(name).ok_or_else(|| {
            invalid(format!("{} is not a time zone", quoted(name)))
                .help("give a region such as 'America/Bogota', or an offset such as '-05:00'")
        })
    }

    pub(crate) fn named(name: &str) -> Option<Zone> {
        let offset = ["UTC", "GMT", "UT"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name);
        if name == "Z" || offset.is_empty() && !name.is_empty() {
            return Some(Zone::UTC);
        }
        if offset.starts_with(['+', '-']) {
            return Zone::fixed(parse_offset(offset)?);
        }
        let short =
            || SHORT_NAMES.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        match (name.len() == 3).then(short).flatten() {
            Some(long) => Zone::named(long),
            None => name.parse().ok().map(|region| Zone(Kind::Region(region))),
        }
    }

    /// The zone that is always this many seconds ahead of UTC.
    pub(crate) fn fixed(seconds: i64) -> Option<Zone> {
        (seconds.abs() <= 18 * 3600).then_some(Zone(Kind::Fixed(seconds as i32)))
    }

    /// How many microseconds the clocks are ahead of UTC at an instant.
    #[inline]
    pub(crate) fn offset(self, instant: i64) -> Result<i64> {
        match self.0 {
            Kind::Fixed(seconds) => Ok(i64::from(seconds) * SECOND),
            Kind::Region(region) => region_offset(region, instant).ok_or_else(too_far),
        }
    }

    /// What the clocks show at an instant.
    #[inline]
    pub(crate) fn local(self, instant: i64) -> Result<i64> {
        instant.checked_add(self.offset(instant)?).ok_or_else(too_far)
    }

    /// When the clocks show `local`: the first time if they do so twice, and if they skip it, when
    /// they would have shown it.
    #[inline]
    pub(crate) fn instant(self, local: i64) -> Result<i64> {
        let before = self.offset(local.saturating_sub(DAY))?;
        self.instant_near(local, before)
    }

    /// Like [`Self::instant`], but of two readings it takes the one with the `preferred` offset.
    pub(crate) fn instant_near(self, local: i64, preferred: i64) -> Result<i64> {
        let at = |offset: i64| local.checked_sub(offset).ok_or_else(too_far);
        if let Kind::Fixed(_) = self.0 {
            return at(self.offset(local)?);
        }
        let before = self.offset(local.saturating_sub(DAY))?;
        for offset in [preferred, before, self.offset(local.saturating_add(DAY))?] {
            if self.offset(at(offset)?)? == offset {
                return at(offset);
            }
        }
        at(before)
    }

    /// Moves an instant by whole months and days on the calendar, keeping its time of day.
    pub(crate) fn shift(self, instant: i64, months: i64, days: i64) -> Result<i64> {
        let (day, time) = calendar::split(self.local(instant)?);
        let day = if months == 0 { day } else { calendar::add_months(day, months)? };
        self.instant_near(calendar::join(day.saturating_add(days), time)?, self.offset(instant)?)
    }
}

fn region_offset(region: Tz, instant: i64) -> Option<i64> {
    let mut time = DateTime::from_timestamp_micros(instant)?.naive_utc();
    if time.year() > LAST_LISTED_YEAR {
        // The rules go by weekdays, so a listed year with the same calendar has the same changes.
        let shape = |year| {
            NaiveDate::from_yo_opt(year, 1).map(|first| (first.weekday(), first.leap_year()))
        };
        time = time.with_year(
            (2060..=LAST_LISTED_YEAR).find(|&year| shape(year) == shape(time.year()))?,
        )?;
    }
    Some(i64::from(region.offset_from_utc_datetime(&time).fix().local_minus_utc()) * SECOND)
}

/// `+5`, `+05:30`, `-0800` or `+01:02:03`, in seconds.
fn parse_offset(text: &str) -> Option<i64> {
    let mut text = Scanner(text);
    let sign = text.sign();
    let mut seconds = text.number(1..=2)? * 3600;
    let colons = text.0.starts_with(':');
    for (size, shortest) in [(60, if colons { 1 } else { 2 }), (1, 2)] {
        if !text.is_done() && text.eat(':') == colons {
            seconds += size * text.number(shortest..=2).filter(|&part| part < 60)?;
        }
    }
    text.is_done().then_some(sign * seconds)
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Fixed(0) => f.write_str("UTC"),
            Kind::Fixed(seconds) => {
                chrono::FixedOffset::east_opt(seconds).ok_or(fmt::Error)?.fmt(f)
            }
            Kind::Region(region) => f.write_str(region.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spark::value::calendar::{HOUR, MINUTE};

    fn local(year: i64, month: i64, day: i64, time: i64) -> i64 {
        calendar::days_of(year, month, day).unwrap() * DAY + time
    }

    #[test]
    fn skipped_and_repeated_times_resolve_as_in_java() {
        let zone = Zone::parse("America/New_York").unwrap();
        let skipped = local(2024, 3, 10, 2 * HOUR + 30 * MINUTE);
        assert_eq!(zone.local(zone.instant(skipped).unwrap()).unwrap(), skipped + HOUR);
        let repeated = local(2024, 11, 3, HOUR + 30 * MINUTE);
        assert_eq!(zone.instant(repeated).unwrap(), repeated + 4 * HOUR);
    }

    #[test]
    fn summer_time_goes_on_after_the_listed_years() {
        assert_eq!(
            Zone::parse("Europe/Paris").unwrap().offset(local(2500, 7, 1, 0)).unwrap(),
            2 * HOUR
        );
    }
}
