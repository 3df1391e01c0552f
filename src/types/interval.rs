//! Interval types. Their units decide how a value prints, casts and adds to a date.

use std::fmt;

use arrow::datatypes::DataType;

use super::struct_of;
use crate::diagnostic::{Code, Diagnostic, Result};

/// A unit of an interval, the largest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl Unit {
    pub const ALL: [Unit; 6] =
        [Unit::Year, Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second];

    /// Reads a unit's name in any case, singular or plural.
    pub fn parse(name: &str) -> Option<Unit> {
        let name = name.strip_suffix(['s', 'S']).unwrap_or(name);
        Unit::ALL.into_iter().find(|unit| unit.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"][self as usize]
    }

    /// Its length: in months for a year or a month, else in microseconds.
    pub const fn size(self) -> i64 {
        [12, 1, 86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000][self as usize]
    }
}

/// `INTERVAL start TO end`. A value is a number of months or of microseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct IntervalType {
    pub start: Unit,
    pub end: Unit,
}

impl IntervalType {
    pub const YEAR_TO_MONTH: Self = Self { start: Unit::Year, end: Unit::Month };
    pub const DAY_TO_SECOND: Self = Self { start: Unit::Day, end: Unit::Second };
    pub const DAY: Self = Self { start: Unit::Day, end: Unit::Day };

    pub fn new(from: &str, to: Option<&str>) -> Result<Self> {
        let ty = Unit::parse(from)
            .zip(Unit::parse(to.unwrap_or(from)))
            .map(|(start, end)| Self { start, end });
        ty.filter(|ty| ty.start <= ty.end && ty.counts_months() == (ty.end <= Unit::Month))
            .ok_or_else(|| {
                let to = to.map(|to| format!(" TO {to}")).unwrap_or_default();
                Diagnostic::error(Code::Syntax, format!("there is no type INTERVAL {from}{to}"))
                    .help("an interval's units run from YEAR to MONTH, or from DAY to SECOND")
            })
    }

    pub fn counts_months(self) -> bool {
        self.start <= Unit::Month
    }

    /// The type with the units of both, if they count the same thing.
    pub fn merge(self, other: Self) -> Option<Self> {
        (self.counts_months() == other.counts_months())
            .then(|| Self { start: self.start.min(other.start), end: self.end.max(other.end) })
    }

    /// Arrow's own intervals have no units, so this is a struct of one number, named after the type.
    pub fn to_arrow(self) -> DataType {
        struct_of([(self.to_string(), DataType::Int64)])
    }

    pub fn from_arrow(ty: &DataType) -> Option<Self> {
        let DataType::Struct(fields) = ty else { return None };
        let [field] = &fields[..] else { return None };
        let units = field
            .name()
            .strip_prefix("INTERVAL ")
            .filter(|_| field.data_type() == &DataType::Int64)?;
        let (from, to) = units.split_once(" TO ").unwrap_or((units, units));
        Self::new(from, Some(to)).ok()
    }
}

impl fmt::Display for IntervalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "INTERVAL {}", self.start.name())?;
        if self.start == self.end { Ok(()) } else { write!(f, " TO {}", self.end.name()) }
    }
}
