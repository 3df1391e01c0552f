//! Why a value's text does not fit its type, and which option settles it.

use arrow::datatypes::DataType;

use super::values::Spelling;
use crate::diagnostic::{Code, Diagnostic};
use crate::spark::value::decimal::DecimalText;
use crate::spark::value::{quoted, trim_blanks};
use crate::types::type_name;

const NULL_WORDS: [&str; 8] = ["null", "na", "n/a", "#n/a", "none", "nan", "\\n", "-"];

const CORRECT: &str = "correct the value; or read the column as text, as in \
    read_files(.., schemaHints => 'name STRING'); or set such values aside with rescuedDataColumn";
const NULL: &str =
    "if it stands for NULL in a CSV file, say so with read_files(.., nullValue => '..')";
const LOCALE: &str = "say how numbers are written: read_files(.., locale => 'en-US') for 1,234.5, \
    or locale => 'de-DE' for 1.234,5";
const DATES: &str =
    "correct it, or give the pattern, as in read_files(.., dateFormat => 'dd/MM/yyyy')";
const DAY_NUMBER: &str = "format the column as dates and save it again; or read it with \
    schemaHints => 'name INT', and select date_add(DATE'1899-12-30', name)";
const TIMES: &str = "correct it, or give the pattern, as in \
    read_files(.., timestampFormat => 'dd/MM/yyyy HH:mm:ss')";

impl Spelling {
    #[cold]
    pub fn misfit(&self, text: &str, ty: &DataType) -> Diagnostic {
        let bare = trim_blanks(text);
        let has_timestamp_format = self.timestamps.is_some() || self.local_timestamps.is_some();
        let (cause, help) = match ty {
            _ if NULL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(bare)) => ("", NULL),
            _ if ty.is_numeric() => self.number_cause(bare, ty),
            DataType::Date32 | DataType::Timestamp(..) if is_day_number(bare) => {
                (": it may be a spreadsheet's number for a day", DAY_NUMBER)
            }
            DataType::Date32 => (time_cause(bare, self.dates.is_some()), DATES),
            DataType::Timestamp(..) => (time_cause(bare, has_timestamp_format), TIMES),
            _ => ("", CORRECT),
        };
        let problem = format!("is not a valid {}{cause}", type_name(ty));
        Diagnostic::error(Code::FileValue, format!("{} {problem}", quoted(text)))
            .discreetly(format!("the value {problem}"))
            .help(help)
    }

    fn number_cause(&self, text: &str, ty: &DataType) -> (&'static str, &'static str) {
        const AMBIGUOUS: &str = ": it is ambiguous, as a mark can group digits or start a fraction";
        let plain = self.decimal_mark.map_or(Some(text.into()), |mark| mark.plain(text));
        let digits = text.trim_start_matches(['+', '-']);
        let has_marks = digits.starts_with(|c: char| c.is_ascii_digit())
            && digits.chars().all(|c| c.is_ascii_digit() || ".,'’ \u{a0}\u{202f}".contains(c));
        match (plain.as_deref().and_then(DecimalText::new), self.decimal_mark) {
            (Some(number), None) if ty.is_integer() && number.fraction.len() == 3 => {
                (AMBIGUOUS, LOCALE)
            }
            (Some(number), _)
                if ty.is_integer() && (!number.fraction.is_empty() || number.exponent != 0) =>
            {
                (": it is not written as a whole number", CORRECT)
            }
            (Some(_), _) => (": it is out of range", CORRECT),
            (None, None) if has_marks => (AMBIGUOUS, LOCALE),
            (None, Some(_)) if has_marks => (" in the locale given", LOCALE),
            (None, _) if text.starts_with(['−', '–']) => {
                (": its sign is not the ASCII `-`", CORRECT)
            }
            (None, _) => ("", CORRECT),
        }
    }
}

fn time_cause(text: &str, has_pattern: bool) -> &'static str {
    let parts: Vec<_> = text.split(['/', '.', '-', ' ']).take(3).collect();
    let is_short = |part: &&str| part.len() <= 2 && part.parse::<u8>().is_ok();
    match parts.as_slice() {
        _ if has_pattern => " under the pattern given",
        [first, second, _] if is_short(first) && is_short(second) => {
            ": it is ambiguous, as the day or the month may come first"
        }
        _ => "",
    }
}

/// Five digits, and perhaps a fraction: the years 1927 to 2173.
fn is_day_number(text: &str) -> bool {
    text.parse().is_ok_and(|days: f64| (10_000.0..100_000.0).contains(&days))
}
