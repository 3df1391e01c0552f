//! Numbers and other values laid out as text.

use arrow::datatypes::DataType::{Boolean, Date32, Float32, Float64, Int32, Timestamp};

use super::{Call, Function, function, rounding};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::cast::shown;
use crate::spark::kernel::{Cell, Row};
use crate::spark::literal::digit_count;
use crate::spark::value::decimal::{Decimal, Rounding};
use crate::spark::value::scanner::Scanner;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone};
use crate::types::{STRING, type_name};

/// Java lays out no more places than this.
const MAX_PLACES: usize = 340;

pub const FUNCTIONS: &[Function] = &[
    function("format_number", "x, places_or_pattern", format_number),
    function("format_string printf", "format STRING, [value], ...", |call| {
        // Spark would print the numbers that it stores these as.
        if let Some(index) = call.args.iter().position(|arg| {
            arg.ty.is_nested() || arg.ty.is_binary() || matches!(arg.ty, Date32 | Timestamp(..))
        }) {
            return Err(call.wrong_type(index, "a string, a number or a boolean"));
        }
        call.with_nulls(STRING, |row| {
            Ok(row.arg(0).present().map(|_| printf(row)).transpose()?.into())
        })
    }),
];

fn format_number(mut call: Call) -> Result<Typed> {
    if call.args[0].ty == STRING {
        return Err(call.wrong_type(0, "a number"));
    }
    rounding::numeric(&mut call, 0)?;
    if call.args[1].ty == STRING {
        return call
            .prepared(STRING, 1, Layout::parse, |row, layout| Ok(layout.write(row.arg(0)).into()));
    }
    if !call.args[1].ty.is_integer() && !call.args[1].ty.is_null() {
        return Err(call.wrong_type(1, "an integer or a STRING"));
    }
    call.cast(1, &Int32)?;
    call.strict(STRING, |row| {
        let places = usize::try_from(row.long(1)).ok().map(|places| places.min(MAX_PLACES));
        Ok(places.map(|places| {
            Layout { least_places: places, most_places: places, ..Layout::grouped() }
                .write(row.arg(0))
        }))
    })
}

/// A pattern of Java's `DecimalFormat`, such as `$#,##0.00`.
struct Layout {
    prefix: String,
    suffix: String,
    group: Option<usize>,
    least_digits: usize,
    least_places: usize,
    most_places: usize,
}

impl Layout {
    fn grouped() -> Self {
        Self {
            prefix: String::new(),
            suffix: String::new(),
            group: Some(3),
            least_digits: 1,
            least_places: 0,
            most_places: 0,
        }
    }

    fn parse(pattern: &str) -> Result<Self> {
        if pattern.is_empty() {
            return Ok(Self::grouped());
        }
        let is_symbol = |c| "#0,.".contains(c);
        let (prefix, rest) = pattern.split_at(pattern.find(is_symbol).unwrap_or(0));
        let (number, suffix) = rest.split_at(rest.find(|c| !is_symbol(c)).unwrap_or(rest.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = whole.replace(',', "");
        let is_plain = !digits.is_empty()
            && pattern.matches('%').count() <= 1
            && !number.ends_with([',', '.'])
            && !digits.contains("0#")
            && fraction.trim_start_matches('0').bytes().all(|symbol| symbol == b'#')
            && ![prefix, suffix]
                .concat()
                .contains(|c| ";'-E\u{2030}\u{a4}".contains(c) || is_symbol(c));
        if !is_plain {
            return Err(Diagnostic::unsupported(format_args!(
                "the number pattern {}",
                quoted(pattern)
            ))
            .help("patterns like '#,##0.00' work, with plain text before or after"));
        }
        let (zeros, least_places) = (digits.matches('0').count(), fraction.matches('0').count());
        Ok(Self {
            prefix: prefix.into(),
            suffix: suffix.into(),
            group: whole.rsplit_once(',').map(|(_, last)| last.len()).filter(|&size| size > 0),
            // With a point and no zero, as in `#.##`, the last `#` before the point counts as one.
            least_digits: if zeros + least_places == 0 { 1 } else { zeros },
            least_places,
            most_places: fraction.len(),
        })
    }

    fn write(&self, value: Cell) -> String {
        let Layout { prefix, suffix, least_digits, least_places, most_places, group } = self;
        let percent = prefix.contains('%') || suffix.contains('%');
        let double = value.double() * if percent { 100.0 } else { 1.0 };
        let sign = if double.is_sign_negative() { "-" } else { "" };
        let plain = match value.ty() {
            _ if double.is_nan() => return "NaN".into(),
            _ if double.is_infinite() => return format!("{sign}{prefix}\u{221e}{suffix}"),
            // The exact value settles a tie, but no more digits are shown than the double prints.
            Float32 | Float64 if Decimal::from_double(double).scale > *most_places as i32 => {
                format!("{:.most_places$}", double.abs())
            }
            Float32 | Float64 => {
                fixed(Decimal::from_double(double.abs()), *most_places, Rounding::HalfEven)
            }
            _ => {
                let Decimal { unscaled, scale } = magnitude(value);
                fixed(
                    Decimal::new(unscaled, scale - 2 * i32::from(percent)),
                    *most_places,
                    Rounding::HalfEven,
                )
            }
        };
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let whole = in_groups(
            &format!("{:0>least_digits$}", whole.trim_start_matches('0')),
            group.unwrap_or(usize::MAX),
        );
        let fraction = format!("{:0<least_places$}", fraction.trim_end_matches('0'));
        format!(
            "{sign}{prefix}{whole}{}{fraction}{suffix}",
            if fraction.is_empty() { "" } else { "." }
        )
    }
}

/// A finite number without its sign.
fn magnitude(value: Cell) -> Decimal {
    let exact = if value.ty().is_floating() {
        Decimal::from_double(value.double())
    } else {
        value.decimal()
    };
    Decimal::new(exact.unscaled.abs(), exact.scale)
}

/// With exactly `places` digits after the point.
fn fixed(value: Decimal, places: usize, rounding: Rounding) -> String {
    let rounded = value.round(value.scale.min(places as i32), rounding).unwrap_or(value);
    let point = if rounded.scale <= 0 && places > 0 { "." } else { "" };
    format!("{rounded}{point}{}", "0".repeat(places - rounded.scale.max(0) as usize))
}

/// As in `1.50e+03`.
fn scientific(value: Decimal, places: usize) -> String {
    let shift = |value: Decimal| digit_count(value.unscaled) - 1 - value.scale;
    let rounded = value
        .round(value.scale.min(places as i32 - shift(value)), Rounding::HalfUp)
        .unwrap_or(value);
    let exponent = if value.unscaled == 0 { 0 } else { shift(rounded) };
    let mantissa = Decimal::new(rounded.unscaled, rounded.scale + exponent);
    format!("{}e{exponent:+03}", fixed(mantissa, places, Rounding::HalfUp))
}

fn in_groups(digits: &str, size: usize) -> String {
    itertools::join(digits.as_bytes().rchunks(size).rev().map(String::from_utf8_lossy), ",")
}

/// Java's `String.format`.
fn printf(row: Row) -> Result<String> {
    let (mut out, mut rest, mut taken) = (String::new(), Scanner(row.str(0)), 0);
    while let Some((plain, after)) = rest.0.split_once('%') {
        out.push_str(plain);
        rest.0 = after;
        let unusable = || {
            invalid(format!(
                "writ cannot use `%{}` in the format {}",
                after.chars().take(6).collect::<String>(),
                quoted(row.str(0))
            ))
            .help("it takes %s, %b, %n and %%, for integers %d, %x and %o, and for a DOUBLE %f and %e")
        };
        let field = Field::scan(&mut rest).ok_or_else(unusable)?;
        let text = match field.conversion {
            '%' => "%".into(),
            'n' => "\n".into(),
            _ => {
                taken += usize::from(field.position.is_none());
                let value = row.optional(field.position.unwrap_or(taken));
                let value = value.ok_or_else(|| {
                    invalid(format!("the format {} needs more values", quoted(row.str(0))))
                })?;
                field.convert(value)?.ok_or_else(|| {
                    unusable().context(format_args!("for {}", type_name(value.ty())))
                })?
            }
        };
        let fill = " ".repeat(field.width.saturating_sub(text.encode_utf16().count()));
        out += &if field.flags.contains('-') { text + &fill } else { fill + &text };
    }
    Ok(out + rest.0)
}

/// `%[position$][flags][width][.precision]conversion`
struct Field<'a> {
    position: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'a> Field<'a> {
    fn scan(text: &mut Scanner<'a>) -> Option<Self> {
        let mut ahead = *text;
        let position = ahead
            .number(1..=4)
            .filter(|&position| position > 0 && ahead.eat('$'))
            .map(|position| position as usize);
        if position.is_some() {
            *text = ahead;
        }
        let flags = text.take(usize::MAX, |byte| b"-+ 0,".contains(byte));
        let width = text.number(1..=4).unwrap_or(0) as usize;
        let precision = if text.eat('.') { Some(text.number(1..=4)? as usize) } else { None };
        let conversion = text.take(1, |_| true).chars().next()?;
        let allowed = match conversion {
            'f' => "-+ 0,",
            'e' => "-+ 0",
            'd' if precision.is_none() => "-+ 0,",
            'x' | 'X' | 'o' if precision.is_none() => "-0",
            's' | 'S' | 'b' | 'B' | '%' | 'n' => "-",
            _ => return None,
        };
        let pads = flags.matches(['-', '0']).count();
        let is_valid =
            flags.chars().all(|flag| allowed.contains(flag)) && pads <= usize::from(width > 0);
        is_valid.then_some(Self { position, flags, width, precision, conversion })
    }

    /// `None` if the conversion does not take the value's type.
    fn convert(&self, value: Cell) -> Result<Option<String>> {
        let ty = value.ty();
        let cut = |text: String| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let bits =
            || value.long() as u64 & u64::MAX >> (64 - 8 * ty.primitive_width().unwrap_or(8));
        let text = match self.conversion.to_ascii_lowercase() {
            'b' => cut((!value.is_null() && (ty != &Boolean || value.bool())).to_string()),
            's' if ty.is_decimal() && !value.is_null() => cut(value.decimal().to_java_text()),
            conversion if conversion == 's' || value.is_null() => cut(shown(value, Zone::UTC)?),
            'd' if ty.is_integer() => self.signed(value.long() < 0, magnitude(value).to_string()),
            'x' if ty.is_integer() => self.signed(false, format!("{:x}", bits())),
            'o' if ty.is_integer() => self.signed(false, format!("{:o}", bits())),
            'f' | 'e' if ty.is_floating() && !value.double().is_finite() => {
                shown(value, Zone::UTC)?
            }
            'e' if ty.is_floating() => {
                let digits = scientific(magnitude(value), self.precision.unwrap_or(6));
                self.signed(value.double().is_sign_negative(), digits)
            }
            'f' if ty.is_floating() => {
                let digits = fixed(magnitude(value), self.precision.unwrap_or(6), Rounding::HalfUp);
                self.signed(value.double().is_sign_negative(), digits)
            }
            _ => return Ok(None),
        };
        Ok(Some(if self.conversion.is_uppercase() { text.to_uppercase() } else { text }))
    }

    fn signed(&self, negative: bool, mut digits: String) -> String {
        if self.flags.contains(',') {
            let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
            digits = in_groups(whole, 3) + fraction;
        }
        let sign = if negative { "-" } else { self.flags.matches(['+', ' ']).next().unwrap_or("") };
        let width =
            if self.flags.contains('0') { self.width.saturating_sub(sign.len()) } else { 0 };
        format!("{sign}{digits:0>width$}")
    }
}
