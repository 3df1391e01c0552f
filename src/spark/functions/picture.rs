//! `to_char` and `to_number`, whose formats picture a number: `$9,990.00MI`.

use std::sync::LazyLock;

use arrow::datatypes::DataType::*;
use regex::Regex;

use super::{Call, Function, function, scalar};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::Typed;
use crate::spark::coercion::{decimal_type, exact_digits, is_datetime};
use crate::spark::value::decimal::Decimal;
use crate::spark::value::{invalid, quoted};
use crate::types::STRING;

pub const FUNCTIONS: &[Function] = &[
    function("to_char to_varchar", "value, format STRING", to_char),
    function("to_number try_to_number", "str STRING, format STRING", |call| {
        let picture = Picture::of(&call)?;
        let ty =
            decimal_type((picture.whole_digits() + picture.scale) as i32, picture.scale as i32);
        call.strict(ty, move |row| {
            picture.read(row.str(0)).ok_or_else(|| {
                invalid(format!(
                    "{} does not fit the format {}",
                    quoted(row.str(0)),
                    quoted(row.str(1))
                ))
                .help("try_to_number gives NULL instead")
            })
        })
    }),
];

fn to_char(mut call: Call) -> Result<Typed> {
    match call.args[0].ty.clone() {
        ty if is_datetime(&ty) => return scalar("date_format", call.args, call.env),
        Binary => {
            let format = call.setting(1, |format| format.str().to_lowercase())?;
            return match format.as_str() {
                "hex" | "base64" => scalar(&format, call.args[..1].to_vec(), call.env),
                "utf-8" => scalar("decode", call.args, call.env),
                _ => Err(call.wrong_type(1, "'hex', 'base64' or 'utf-8'")),
            };
        }
        Float32 => call.cast(0, &Decimal128(14, 7))?,
        Float64 => call.cast(0, &Decimal128(30, 15))?,
        ty if exact_digits(&ty).is_none() => call.cast(0, &Decimal128(38, 18))?,
        _ => {}
    }
    let picture = Picture::of(&call)?;
    call.strict(STRING, move |row| Ok(picture.write(row.arg(0).decimal())))
}

struct Picture {
    /// What comes before the digits, and after them: `S`, `M` for MI, `$`, and `<` and `>` for PR.
    before: String,
    after: String,
    /// The groups of digits before the point: how many each has, and whether zeros fill it.
    groups: Vec<(usize, bool)>,
    has_point: bool,
    scale: usize,
}

impl Picture {
    /// The format that is a call's second argument.
    fn of(call: &Call) -> Result<Self> {
        let format = call.setting(1, |format| format.str().to_string())?;
        Self::parse(&format).ok_or_else(|| {
            Diagnostic::error(
                Code::InvalidValue,
                format!("{} is not a number format", quoted(&format)),
            )
            .help("a format has the shape [S|MI][$]9,990.00[S|MI|PR], with up to 38 digits")
        })
    }

    fn parse(format: &str) -> Option<Self> {
        static SHAPE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
            Regex::new(r"^([SM]?\$?)((?:[09]+(?:,[09]+)*)?)((?:\.[09]*)?)([SM>]?)$")
        });
        let format = format.to_uppercase().replace('G', ",").replace('D', ".").replace("MI", "M");
        let format = Some(format.replace("PR", ">")).filter(|_| !format.contains('>'))?;
        let (_, [before, whole, fraction, after]) =
            SHAPE.as_ref().ok()?.captures(&format)?.extract();
        let groups = whole.split_terminator(',').map(|group| (group.len(), group.starts_with('0')));
        let picture = Self {
            before: format!("{}{before}", if after == ">" { "<" } else { "" }),
            after: after.into(),
            groups: groups.collect(),
            has_point: !fraction.is_empty(),
            scale: fraction.len().saturating_sub(1),
        };
        let repeats_sign = !after.is_empty() && before.contains(after);
        ((1..=38).contains(&(picture.whole_digits() + picture.scale)) && !repeats_sign)
            .then_some(picture)
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|(digits, _)| digits).sum()
    }

    /// Digits that do not fit become `#`.
    fn write(&self, value: Decimal) -> String {
        let (text, negative) = (value.to_string(), value.unscaled < 0);
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let (whole, fraction) =
            (whole.trim_start_matches(['-', '0']), fraction.trim_end_matches('0'));
        let (width, scale) = (self.whole_digits(), self.scale);
        let (whole, fraction) = match whole.len() > width || fraction.len() > scale {
            true => ("#".repeat(width), "#".repeat(scale)),
            false => (format!("{whole:>width$}"), format!("{fraction:0<scale$}")),
        };
        let mut out = String::new();
        self.before.chars().for_each(|mark| write_mark(&mut out, mark, negative));
        let mut rest = whole.as_str();
        for (index, &(digits, zeros)) in self.groups.iter().enumerate() {
            if index > 0 {
                out.push(if out.ends_with(|c: char| c.is_ascii_digit()) { ',' } else { ' ' });
            }
            let group;
            (group, rest) = rest.split_at(digits);
            out += &if zeros { group.replace(' ', "0") } else { group.into() };
        }
        // A sign that leads moves up to the digits.
        if let Some(at) = out.find(['+', '-', '<']) {
            let sign = out.remove(at);
            out.insert(out.len() - out[at..].trim_start().len(), sign);
        }
        if self.has_point {
            if out.ends_with(' ') {
                out.replace_range(out.len() - 1.., "0");
            }
            out.push(if scale == 0 { ' ' } else { '.' });
            out += &fraction;
        }
        self.after.chars().for_each(|mark| write_mark(&mut out, mark, negative));
        out
    }

    fn read(&self, text: &str) -> Option<Decimal> {
        let (mut rest, mut negative) = (text, false);
        self.before.chars().try_for_each(|mark| read_mark(&mut rest, mark, &mut negative))?;
        let whole = if self.groups.is_empty() { String::new() } else { read_digits(&mut rest) };
        let mut given = whole.rsplit(',').map(str::len);
        let fits = self.groups.iter().rev().all(|&(digits, zeros)| {
            let given = given.next().unwrap_or(0);
            if zeros { given == digits } else { given <= digits }
        });
        let fits = fits && (self.groups.is_empty() || given.next().is_none());
        let mut fraction = String::new();
        if let Some(after) = rest.strip_prefix('.').filter(|_| self.has_point) {
            rest = after;
            fraction = read_digits(&mut rest);
        }
        self.after.chars().try_for_each(|mark| read_mark(&mut rest, mark, &mut negative))?;
        let number =
            format!("{}{}.{fraction}", if negative { "-" } else { "" }, whole.replace(',', ""));
        Decimal::parse(&number, self.scale as i32)
            .filter(|_| fits && rest.is_empty() && fraction.len() <= self.scale)
    }
}

fn write_mark(out: &mut String, mark: char, negative: bool) {
    let text = match (mark, negative) {
        ('$', _) => "$",
        ('S' | 'M', true) => "-",
        ('S', false) => "+",
        ('M', false) => return out.push(' '),
        ('<', true) => "<",
        ('>', true) => ">",
        ('>', false) => return out.push_str("  "),
        _ => "",
    };
    // A sign stands next to the digits, before any spaces that follow them.
    let end = if mark == '$' { out.len() } else { out.trim_end_matches(' ').len() };
    out.insert_str(end, text);
}

fn read_mark(rest: &mut &str, mark: char, negative: &mut bool) -> Option<()> {
    let takes = |c: char| {
        c == mark && !c.is_alphabetic()
            || c == '-' && "SM".contains(mark)
            || c == '+' && mark == 'S'
    };
    match rest.strip_prefix(takes) {
        Some(_) if mark == '>' && !*negative => return None,
        Some(after) => {
            *negative |= rest.starts_with(['-', '<']);
            *rest = after;
        }
        None if mark == '$' || mark == '>' && *negative => return None,
        None => {}
    }
    Some(())
}

/// Digits and commas, without the white space among them.
fn read_digits(rest: &mut &str) -> String {
    let after =
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',' || c.is_whitespace());
    let digits = rest[..rest.len() - after.len()].split_whitespace().collect();
    *rest = after;
    digits
}
