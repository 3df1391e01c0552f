//! Functions that join, cut and pad strings.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType::{self, Binary, Int32, List};

use super::{Call, Function, function};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::kernel::{Cell, Row, Rows, Value, kernel};
use crate::spark::value::invalid;
use crate::spark::{Typed, Zone, can_store, coerce, unify};
use crate::types::{STRING, array_of, type_name};

/// The longest string that `repeat`, `space` and the pads make, in bytes.
const MAX_LENGTH: i64 = 1 << 30;

pub const FUNCTIONS: &[Function] = &[
    function("concat", "[value], ...", |call| concat(call.args, call.env.zone)),
    function("concat_ws", "separator STRING, [string_or_array], ...", concat_ws),
    function("length len char_length character_length", "str_or_binary", |mut call| {
        let is_binary = text_or_bytes(&mut call, 0)? == Binary;
        call.strict(Int32, move |row| {
            Ok(if is_binary { row.arg(0).bytes().len() } else { row.str(0).chars().count() })
        })
    }),
    function("octet_length", "str_or_binary", |mut call| {
        text_or_bytes(&mut call, 0)?;
        call.strict(Int32, |row| Ok(row.arg(0).bytes().len()))
    }),
    function("bit_length", "str_or_binary", |mut call| {
        text_or_bytes(&mut call, 0)?;
        call.strict(Int32, |row| Ok(row.arg(0).bytes().len() * 8))
    }),
    function("upper ucase", "str STRING", |call| {
        call.strict(STRING, |row| Ok(row.str(0).to_uppercase()))
    }),
    function("lower lcase", "str STRING", |call| {
        call.strict(STRING, |row| Ok(row.str(0).to_lowercase()))
    }),
    function("initcap", "str STRING", |call| call.strict(STRING, |row| Ok(initcap(row.str(0))))),
    function("substring substr", "str_or_binary, pos INT, [len INT]", |mut call| {
        let ty = text_or_bytes(&mut call, 0)?;
        call.borrowing(ty, |row| {
            Ok(substring(
                row.arg(0),
                row.long(1),
                row.optional(2).map_or(i32::MAX.into(), Cell::long),
            ))
        })
    }),
    function("left", "str_or_binary, len INT", |mut call| {
        let ty = text_or_bytes(&mut call, 0)?;
        call.borrowing(ty, |row| Ok(substring(row.arg(0), 1, row.long(1))))
    }),
    function("right", "str STRING, len INT", |call| {
        call.borrowing(STRING, |row| Ok(substring(row.arg(0), -row.long(1), row.long(1))))
    }),
    function("overlay", "str, replacement STRING, pos INT, [len INT]", |mut call| {
        only_text(&mut call)?;
        call.strict(STRING, overlay)
    }),
    function("trim", "[chars STRING], str STRING", |call| trim(call, true, true)),
    function("ltrim", "[chars STRING], str STRING", |call| trim(call, true, false)),
    function("rtrim", "[chars STRING], str STRING", |call| trim(call, false, true)),
    function("btrim", "str STRING, [chars STRING]", |mut call| {
        call.args.reverse();
        trim(call, true, true)
    }),
    function("lpad", "str, len INT, [pad STRING]", |call| pad(call, true)),
    function("rpad", "str, len INT, [pad STRING]", |call| pad(call, false)),
    function("repeat", "str STRING, times INT", |call| {
        call.strict(STRING, |row| repeat(row.str(0), row.long(1)))
    }),
    function("space", "count INT", |call| call.strict(STRING, |row| repeat(" ", row.long(0)))),
    function("quote", "str STRING", |call| {
        call.strict(STRING, |row| Ok(format!("'{}'", row.str(0).replace('\'', "\\'"))))
    }),
    function("reverse", "str_or_array", reverse),
    function("elt", "index INT, value STRING, ...", |call| {
        call.with_nulls(STRING, |row| {
            let Some(index) = row.arg(0).present().map(Cell::long) else { return Ok(Value::Null) };
            let value = row.optional(index as usize).filter(|_| index > 0);
            let value =
                value.ok_or_else(|| invalid(format!("`elt` has no value number {index}")))?;
            Ok(value.present().map(Cell::str).into())
        })
    }),
];

/// Casts an argument to STRING unless it is BINARY, and gives the type that it then has.
pub(super) fn text_or_bytes(call: &mut Call, index: usize) -> Result<DataType> {
    let ty = if call.args[index].ty == Binary { Binary } else { STRING };
    call.cast(index, &ty)?;
    Ok(ty)
}

/// Refuses a BINARY first argument, on which Spark would work byte by byte.
fn only_text(call: &mut Call) -> Result<()> {
    if text_or_bytes(call, 0)? == Binary { Err(call.wrong_type(0, "STRING")) } else { Ok(()) }
}

/// `concat` and `||`, of strings, of binary values or of arrays.
pub fn concat(args: Vec<Typed>, zone: Zone) -> Result<Typed> {
    if !args.is_empty() && args.iter().all(|arg| matches!(arg.ty, List(_))) {
        let args = unify(args, zone)?;
        let ty = args[0].ty.clone();
        return Ok(kernel("concat", args, ty, |arrays| join_lists(arrays, false)));
    }
    if !args.is_empty() && args.iter().all(|arg| arg.ty == Binary) {
        let join = |row: Row| row.args().flat_map(Cell::bytes).copied().collect::<Vec<_>>();
        return Ok(Rows::of(Binary).call("concat", args, move |row| Ok(join(row).into())));
    }
    if let Some(arg) = args.iter().find(|arg| !can_store(&arg.ty, &STRING)) {
        let message = format!("{} cannot be joined to a string", type_name(&arg.ty));
        return Err(Diagnostic::error(Code::TypeMismatch, message)
            .help("cast it to STRING, or use to_json"));
    }
    let args = args.into_iter().map(|arg| coerce(arg, &STRING, zone)).collect::<Result<_>>()?;
    Ok(Rows::of(STRING).call("concat", args, |row| {
        let mut joined = String::with_capacity(row.args().map(|arg| arg.str().len()).sum());
        joined.extend(row.args().map(Cell::str));
        Ok(joined.into())
    }))
}

/// Each row's lists end to end, or all of that backwards.
fn join_lists(arrays: &[ArrayRef], backwards: bool) -> Result<ArrayRef> {
    let lists: Vec<_> = arrays.iter().map(|array| array.as_list::<i32>()).collect();
    let nulls =
        lists.iter().fold(None, |nulls, list| NullBuffer::union(nulls.as_ref(), list.nulls()));
    let (mut picks, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..lists[0].len() {
        let start = picks.len();
        for (source, offsets) in lists.iter().map(|list| list.value_offsets()).enumerate() {
            picks.extend((offsets[row]..offsets[row + 1]).map(|item| (source, item as usize)));
        }
        if backwards {
            picks[start..].reverse();
        }
        lengths.push(picks.len() - start);
    }
    let items = arrow::compute::interleave(
        &lists.iter().map(|list| list.values().as_ref()).collect::<Vec<_>>(),
        &picks,
    )?;
    let item = lists[0].clone().into_parts().0;
    Ok(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths(lengths), items, nulls)?))
}

fn concat_ws(mut call: Call) -> Result<Typed> {
    for index in 1..call.args.len() {
        let is_array = matches!(call.args[index].ty, List(_));
        call.cast(index, &if is_array { array_of(STRING) } else { STRING })?;
    }
    call.with_nulls(STRING, |row| {
        let mut parts = Vec::with_capacity(row.args().len());
        for arg in row.args().skip(1).filter_map(Cell::present) {
            match arg.ty() {
                List(_) => parts.extend(arg.items().filter_map(Cell::present).map(Cell::str)),
                _ => parts.push(arg.str()),
            }
        }
        Ok(row.arg(0).present().map(|separator| parts.join(separator.str())).into())
    })
}

fn reverse(mut call: Call) -> Result<Typed> {
    if let ty @ List(_) = call.args[0].ty.clone() {
        return call.kernel(ty, |arrays| join_lists(arrays, true));
    }
    if text_or_bytes(&mut call, 0)? == Binary {
        return call.strict(Binary, |row| {
            Ok(row.arg(0).bytes().iter().rev().copied().collect::<Vec<_>>())
        });
    }
    call.strict(STRING, |row| Ok(row.str(0).chars().rev().collect::<String>()))
}

/// Only a space starts a word.
fn initcap(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for word in text.to_lowercase().split_inclusive(' ') {
        let mut chars = word.chars();
        let mut first = chars.next().into_iter().flat_map(char::to_uppercase);
        result.extend(first.next());
        result.extend(first.flat_map(char::to_lowercase));
        result.push_str(chars.as_str());
    }
    result
}

/// Positions count from 1, or back from the end. 0 is the first too.
fn span(size: usize, position: i64, length: i64) -> Range<usize> {
    let start = if position < 0 { size as i64 + position } else { (position - 1).max(0) };
    let clamp = |index: i64| index.clamp(0, size as i64) as usize;
    clamp(start)..clamp(start + length.max(0))
}

fn substring(value: Cell<'_>, position: i64, length: i64) -> Value<'_> {
    match value.ty() {
        Binary => value.bytes()[span(value.bytes().len(), position, length)].into(),
        _ => slice(value.str(), position, length).into(),
    }
}

fn slice(text: &str, position: i64, length: i64) -> &str {
    if text.is_ascii() {
        return &text[span(text.len(), position, length)];
    }
    let chars = span(text.chars().count(), position, length);
    let rest = skip_chars(text, chars.start);
    &rest[..rest.len() - skip_chars(rest, chars.len()).len()]
}

pub(super) fn skip_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or("", |(offset, _)| &text[offset..])
}

fn overlay(row: Row) -> Result<String> {
    let (text, replacement, position) = (row.str(0), row.str(1), row.long(2));
    let length = row.optional(3).map(Cell::long).filter(|&length| length >= 0);
    let resume = (position + length.unwrap_or(replacement.chars().count() as i64)) as i32;
    let before = slice(text, 1, ((position - 1) as i32).into());
    Ok([before, replacement, slice(text, resume.into(), i32::MAX.into())].concat())
}

fn trim(call: Call, start: bool, end: bool) -> Result<Typed> {
    call.borrowing(STRING, move |row| {
        let (chars, mut text) =
            row.optional(1).map_or((" ", row.str(0)), |text| (row.str(0), text.str()));
        if start {
            text = text.trim_start_matches(|c| chars.contains(c));
        }
        if end {
            text = text.trim_end_matches(|c| chars.contains(c));
        }
        Ok(text.into())
    })
}

fn pad(mut call: Call, at_start: bool) -> Result<Typed> {
    only_text(&mut call)?;
    call.borrowing(STRING, move |row| {
        let (text, length, pad) = (row.str(0), row.long(1), row.optional(2).map_or(" ", Cell::str));
        let missing = length - text.chars().count() as i64;
        if missing <= 0 || pad.is_empty() {
            return Ok(Value::Str(Cow::Borrowed(slice(text, 1, length))));
        }
        let size = pad.chars().count() as i64;
        let fill = repeat(pad, missing / size)? + slice(pad, 1, missing % size);
        Ok(if at_start { fill + text } else { [text, &fill].concat() }.into())
    })
}

fn repeat(text: &str, times: i64) -> Result<String> {
    if text.len() as i64 * times > MAX_LENGTH {
        return Err(Diagnostic::error(Code::TooLarge, "the string would be over 1 GiB long"));
    }
    Ok(text.repeat(times.max(0) as usize))
}
