//! Dates as days and wall-clock times as microseconds since 1970, in the proleptic Gregorian calendar.

use chrono::{Datelike, Months, NaiveDate};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::Unit;

pub const SECOND: i64 = Unit::Second.size();
pub const MINUTE: i64 = Unit::Minute.size();
pub const HOUR: i64 = Unit::Hour.size();
pub const DAY: i64 = Unit::Day.size();

const DAYS_BEFORE_1970: i64 = 719_163;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[cold]
pub fn too_far() -> Diagnostic {
    Diagnostic::error(Code::Overflow, "a date or time is over 262,000 years away").help(
        "check the unit of the number that it was made from: seconds, milliseconds or microseconds",
    )
}

#[inline]
pub fn date(days: i64) -> Result<NaiveDate> {
    let days = i32::try_from(days.saturating_add(DAYS_BEFORE_1970)).ok();
    days.and_then(NaiveDate::from_num_days_from_ce_opt).ok_or_else(too_far)
}

#[inline]
pub fn days(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - DAYS_BEFORE_1970
}

/// `None` if there is no such day.
#[inline]
pub fn days_of(year: i64, month: i64, day: i64) -> Option<i64> {
    NaiveDate::from_ymd_opt(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)
        .map(days)
}

/// Microseconds since midnight. `None` if a clock never shows this.
#[inline]
pub fn time_of(hour: i64, minute: i64, second: i64) -> Option<i64> {
    ((0..24).contains(&hour) && (0..60).contains(&minute) && (0..60).contains(&second))
        .then(|| hour * HOUR + minute * MINUTE + second * SECOND)
}

/// A wall-clock time as its day and the time since midnight.
#[inline]
pub fn split(local: i64) -> (i64, i64) {
    (local.div_euclid(DAY), local.rem_euclid(DAY))
}

#[inline]
pub fn join(days: i64, time: i64) -> Result<i64> {
    days.checked_mul(DAY).and_then(|midnight| midnight.checked_add(time)).ok_or_else(too_far)
}

/// Monday is 0.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The same day of another month, or that month's last.
pub fn add_months(start: i64, months: i64) -> Result<i64> {
    let step = Months::new(months.unsigned_abs().try_into().map_err(|_| too_far())?);
    let start = date(start)?;
    let end =
        if months < 0 { start.checked_sub_months(step) } else { start.checked_add_months(step) };
    end.map(days).ok_or_else(too_far)
}
