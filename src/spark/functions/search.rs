//! Functions that look for one string in another, or replace it.

use arrow::datatypes::DataType::{Binary, Boolean, Int32};

use super::text::skip_chars;
use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::kernel::{Cell, Row, Value};
use crate::spark::value::invalid;
use crate::spark::{Typed, like};
use crate::types::STRING;

pub const FUNCTIONS: &[Function] = &[
    function("contains", "str, part", |call| {
        if has_bytes(&call) {
            return test(call, |bytes, part| {
                part.is_empty() || bytes.windows(part.len()).any(|window| window == part)
            });
        }
        as_text(call)?.strict(Boolean, |row| Ok(row.str(0).contains(row.str(1))))
    }),
    function("startswith", "str, prefix", |call| test(call, <[u8]>::starts_with)),
    function("endswith", "str, suffix", |call| test(call, <[u8]>::ends_with)),
    function("like ilike", "str, pattern, [escape STRING]", |mut call| {
        call.or_default(2, Typed::string("\\"));
        let escape = call.setting(2, |escape| escape.str().parse::<char>())?;
        let escape = escape.map_err(|_| call.wrong_type(2, "one character"))?;
        let (ignore_case, zone) = (call.name == "ilike", call.env.zone);
        let [text, pattern, _] = call.into_args()?;
        like(text, pattern, Some(escape), ignore_case, zone)
    }),
    function("instr", "str STRING, part STRING", |call| {
        call.strict(Int32, |row| Ok(locate(row.str(1), row.str(0), 1)))
    }),
    function("locate position charindex", "part STRING, str STRING, [start INT]", |call| {
        call.with_nulls(Int32, |row| {
            let Some(start) =
                row.optional(2).map_or(Some(1), |start| start.present().map(Cell::long))
            else {
                return Ok(0.into());
            };
            Ok(row
                .arg(0)
                .present()
                .zip(row.arg(1).present())
                .map(|(part, text)| locate(part.str(), text.str(), start))
                .into())
        })
    }),
    function("find_in_set", "item STRING, list STRING", |call| {
        call.strict(Int32, |row| {
            Ok(row
                .str(1)
                .split(',')
                .position(|item| item == row.str(0))
                .map_or(0, |index| index + 1))
        })
    }),
    function("replace", "str STRING, old STRING, [new STRING]", |call| {
        call.borrowing(STRING, |row| {
            let (text, old, new) = (row.str(0), row.str(1), row.optional(2).map_or("", Cell::str));
            Ok(if old.is_empty() { text.into() } else { text.replace(old, new).into() })
        })
    }),
    function("translate", "str STRING, from STRING, to STRING", |call| {
        call.strict(STRING, |row| {
            let swap = |c| {
                row.str(1)
                    .chars()
                    .position(|old| old == c)
                    .map_or(Some(c), |at| row.str(2).chars().nth(at))
            };
            Ok(row.str(0).chars().filter_map(swap).collect::<String>())
        })
    }),
    function("split_part", "str STRING, delimiter STRING, part INT", |call| {
        call.borrowing(STRING, split_part)
    }),
    function("substring_index", "str STRING, delimiter STRING, count INT", |call| {
        call.borrowing(
            STRING,
            |row| Ok(substring_index(row.str(0), row.str(1), row.long(2)).into()),
        )
    }),
    function(
        "mask",
        "str STRING, [upper STRING], [lower STRING], [digit STRING], [other STRING]",
        mask,
    ),
    function("levenshtein", "a STRING, b STRING, [limit INT]", |call| {
        call.strict(Int32, |row| {
            let distance = strsim::levenshtein(row.str(0), row.str(1)) as i64;
            Ok(if row.optional(2).is_some_and(|limit| distance > limit.long()) {
                -1
            } else {
                distance
            })
        })
    }),
    function("soundex", "str STRING", |call| call.strict(STRING, |row| Ok(soundex(row.str(0))))),
    function("luhn_check", "digits STRING", |call| {
        call.strict(Boolean, |row| Ok(passes_luhn(row.str(0))))
    }),
];

fn has_bytes(call: &Call) -> bool {
    call.args.iter().all(|arg| arg.ty == Binary)
}

fn as_text(mut call: Call) -> Result<Call> {
    (0..call.args.len()).try_for_each(|index| call.cast(index, &STRING))?;
    Ok(call)
}

fn test(call: Call, passes: fn(&[u8], &[u8]) -> bool) -> Result<Typed> {
    let call = if has_bytes(&call) { call } else { as_text(call)? };
    call.strict(Boolean, move |row| Ok(passes(row.arg(0).bytes(), row.arg(1).bytes())))
}

/// The position of `part` at or after `start`, counted from 1, or else 0.
fn locate(part: &str, text: &str, start: i64) -> usize {
    if start < 1 || part.is_empty() {
        return usize::from(start >= 1);
    }
    let rest = skip_chars(text, start as usize - 1);
    rest.find(part).map_or(0, |offset| start as usize + rest[..offset].chars().count())
}

fn split_part(row: Row<'_>) -> Result<Value<'_>> {
    let (text, delimiter, number) = (row.str(0), row.str(1), row.long(2));
    let skipped = number
        .unsigned_abs()
        .checked_sub(1)
        .ok_or_else(|| invalid("`split_part` counts from 1, or back from -1"))?;
    let part = match number {
        _ if delimiter.is_empty() => (skipped == 0).then_some(text),
        1.. => text.split(delimiter).nth(skipped as usize),
        _ => text.split(delimiter).collect::<Vec<_>>().into_iter().nth_back(skipped as usize),
    };
    Ok(part.unwrap_or("").into())
}

/// What comes before the delimiter's `count`th place, or after it counting back. Places may overlap.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    if delimiter.is_empty() || count == 0 {
        return "";
    }
    let mut places =
        (0..text.len()).filter(|&at| text.as_bytes()[at..].starts_with(delimiter.as_bytes()));
    let skipped = count.unsigned_abs() as usize - 1;
    if count > 0 {
        places.nth(skipped).map_or(text, |at| &text[..at])
    } else {
        places.nth_back(skipped).map_or(text, |at| &text[at + delimiter.len()..])
    }
}

/// A replacement that is NULL keeps that kind of character.
fn mask(call: Call) -> Result<Typed> {
    let mut marks = [Some('X'), Some('x'), Some('n'), None];
    for index in 1..call.args.len() {
        marks[index - 1] = match call.constant_text(index)? {
            Some(mark) => Some(
                mark.parse()
                    .map_err(|_| invalid("each replacement of `mask` must be one character"))?,
            ),
            None => None,
        };
    }
    call.with_nulls(STRING, move |row| {
        let is_digit = |c: char| {
            c.is_ascii_digit() || !c.is_ascii() && DIGIT.is_match(c.encode_utf8(&mut [0; 4]))
        };
        let kind = |c: char| {
            [c.is_uppercase(), c.is_lowercase(), is_digit(c)].iter().position(|&is| is).unwrap_or(3)
        };
        let mut masked = String::new();
        for c in row.arg(0).present().map_or("", Cell::str).chars() {
            // Spark sees a character past U+FFFF as two of no kind.
            match marks[if c.len_utf16() == 1 { kind(c) } else { 3 }] {
                Some(mark) => masked.extend(std::iter::repeat_n(mark, c.len_utf16())),
                None => masked.push(c),
            }
        }
        Ok(row.arg(0).present().map(|_| masked).into())
    })
}

static DIGIT: std::sync::LazyLock<regex::Regex> =
    std::sync::LazyLock::new(|| regex::Regex::new(r"\d").expect("the pattern is well formed"));

fn soundex(text: &str) -> String {
    // The code of each letter from A to Z. Vowels, 0, part equal codes; H and W, 7, do not.
    const CODES: &[u8; 26] = b"01230127022455012623017202";
    let code = |byte: u8| {
        if byte.is_ascii_alphabetic() {
            CODES[usize::from(byte.to_ascii_uppercase() - b'A')]
        } else {
            b'0'
        }
    };
    let Some(first) = text.bytes().next().filter(u8::is_ascii_alphabetic) else {
        return text.to_string();
    };
    let mut result = String::from(char::from(first.to_ascii_uppercase()));
    let mut last = code(first);
    for code in text.bytes().skip(1).map(code).filter(|&code| code != b'7') {
        if code != b'0' && code != last {
            result.push(code.into());
        }
        last = code;
    }
    format!("{result:0<4.4}")
}

fn passes_luhn(digits: &str) -> bool {
    let weighted = digits
        .chars()
        .rev()
        .enumerate()
        .map(|(place, c)| c.to_digit(10).map(|digit| digit << (place % 2)));
    let sum: Option<u64> =
        weighted.map(|value| value.map(|value| u64::from(value / 10 + value % 10))).sum();
    !digits.is_empty() && sum.is_some_and(|sum| sum % 10 == 0)
}
