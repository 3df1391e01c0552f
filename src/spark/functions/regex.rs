//! Functions that take a regular expression, in Java's syntax.

use arrow::datatypes::DataType::{Boolean, Int32};
use fancy_regex::Captures;
use itertools::Itertools;

use super::text::skip_chars;
use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::kernel::{Cell, Row, Rows, Value};
use crate::spark::value::regex::Regex;
use crate::spark::value::scanner::Scanner;
use crate::spark::value::{invalid, quoted};
use crate::types::{STRING, array_of, map_of};

pub const FUNCTIONS: &[Function] = &[
    function("rlike regexp regexp_like", "str STRING, regex STRING", |call| {
        call.prepared(Boolean, 1, Regex::new, |row, regex| Ok(regex.is_match(row.str(0))?.into()))
    }),
    function("regexp_extract", "str STRING, regex STRING, [group INT]", |call| {
        call.prepared(STRING, 1, Regex::new, |row, regex| {
            Ok(extract(row, regex).next().unwrap_or(Ok(""))?.into())
        })
    }),
    function("regexp_extract_all", "str STRING, regex STRING, [group INT]", |call| {
        call.prepared(array_of(STRING), 1, Regex::new, |row, regex| extract(row, regex).collect())
    }),
    function("regexp_substr", "str STRING, regex STRING", |call| {
        call.prepared(STRING, 1, Regex::new, |row, regex| {
            let found = regex.matches(row.str(0)).next().transpose()?;
            Ok(found.map(|groups| group(&groups, 0)).filter(|text| !text.is_empty()).into())
        })
    }),
    function("regexp_count", "str STRING, regex STRING", |call| {
        call.prepared(Int32, 1, Regex::new, |row, regex| {
            Ok(regex.matches(row.str(0)).process_results(|found| found.count())?.into())
        })
    }),
    // Spark takes a group here, and pays no heed to it.
    function("regexp_instr", "str STRING, regex STRING, [group INT]", |call| {
        call.prepared(Int32, 1, Regex::new, |row, regex| {
            let found =
                regex.matches(row.str(0)).next().transpose()?.and_then(|groups| groups.get(0));
            Ok(found
                .map_or(0, |found| row.str(0)[..found.start()].encode_utf16().count() + 1)
                .into())
        })
    }),
    function(
        "regexp_replace",
        "str STRING, regex STRING, replacement STRING, [start INT]",
        |call| {
            if call.args.len() == 4 && call.setting(3, |start| start.long())? < 1 {
                return Err(invalid("the start of `regexp_replace` counts from 1"));
            }
            call.prepared(STRING, 1, Regex::new, replace)
        },
    ),
    function("split", "str STRING, regex STRING, [limit INT]", |call| {
        call.prepared(array_of(STRING), 1, Regex::new, |row, regex| {
            let limit = row.optional(2).map(Cell::long).filter(|&limit| limit > 0);
            Ok(split(row.str(0), regex, limit.map_or(usize::MAX, |limit| limit as usize))?
                .into_iter()
                .collect())
        })
    }),
    function("str_to_map", "str STRING, [pair_regex STRING], [key_regex STRING]", str_to_map),
];

fn group<'t>(groups: &Captures<'t, str>, index: usize) -> &'t str {
    groups.get(index).map_or("", |found| found.as_str())
}

/// The wanted group of each match.
fn extract<'a>(row: Row<'a>, regex: &Regex) -> impl Iterator<Item = Result<&'a str>> {
    let index = row.optional(2).map_or(1, Cell::long);
    regex.matches(row.str(0)).map(move |groups| Ok(group(&groups?, checked_group(index, regex)?)))
}

fn checked_group(index: i64, regex: &Regex) -> Result<usize> {
    usize::try_from(index).ok().filter(|&index| index <= regex.groups()).ok_or_else(|| {
        invalid(format!("the regular expression has no group {index}"))
            .help("group 0 is the whole match")
    })
}

fn replace<'a>(row: Row<'a>, regex: &Regex) -> Result<Value<'a>> {
    let (text, position) = (row.str(0), row.optional(3).map_or(1, Cell::long));
    let skipped = position as usize - 1;
    let start = text.len() - skip_chars(text, skipped).len();
    if start == text.len() && skipped > 0 {
        return Ok(text.into());
    }
    // To `^` and to a look-behind, the text begins at the start.
    let (before, text) = text.split_at(start);
    let (mut result, mut copied) = (before.to_string(), 0);
    for groups in regex.matches(text) {
        let groups = groups?;
        let whole = groups.get(0).map_or(copied..copied, |whole| whole.range());
        result.push_str(&text[copied..whole.start]);
        expand(&mut result, row.str(2), &groups, regex).ok_or_else(|| {
            invalid(format!(
                "the replacement {} names no group of the regular expression",
                quoted(row.str(2))
            ))
            .help(r"$1 is the first group, and '\\$' is a dollar sign")
        })?;
        copied = whole.end;
    }
    Ok((result + &text[copied..]).into())
}

/// Writes a replacement, in which `$1` and `${name}` are groups and a backslash escapes.
fn expand(
    out: &mut String,
    replacement: &str,
    groups: &Captures<str>,
    regex: &Regex,
) -> Option<()> {
    let mut chars = replacement.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push(chars.next()?),
            '$' => {
                let mut rest = Scanner(chars.as_str());
                out.push_str(group(groups, scan_group(&mut rest, regex)?));
                chars = rest.0.chars();
            }
            _ => out.push(c),
        }
    }
    Some(())
}

/// A number takes as many digits as still name a group.
fn scan_group(text: &mut Scanner, regex: &Regex) -> Option<usize> {
    if text.eat('{') {
        let name = text.take(usize::MAX, u8::is_ascii_alphanumeric);
        return regex.group_named(name).filter(|_| text.eat('}'));
    }
    let digits = { *text }.digits();
    let numbers =
        (1..=digits.len()).map_while(|width| Some((width, digits[..width].parse::<usize>().ok()?)));
    let (width, index) = numbers.take_while(|(_, index)| *index <= regex.groups()).last()?;
    text.0 = &text.0[width..];
    Some(index)
}

/// At most `limit` parts. An empty match at the start makes none, and an empty pattern parts the characters.
fn split<'a>(text: &'a str, regex: &Regex, limit: usize) -> Result<Vec<&'a str>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for groups in regex.matches(text) {
        let Some(found) = groups?.get(0).filter(|_| parts.len() + 1 < limit) else { break };
        if found.end() > 0 && !(regex.is_empty() && found.end() == text.len()) {
            parts.push(&text[start..found.start()]);
            start = found.end();
        }
    }
    parts.push(&text[start..]);
    Ok(parts)
}

fn str_to_map(call: Call) -> Result<Typed> {
    let regex = |index, default| {
        let given = if index < call.args.len() { call.constant_text(index)? } else { None };
        Regex::new(given.as_deref().unwrap_or(default))
    };
    let (between_pairs, after_key) = (regex(1, ",")?, regex(2, ":")?);
    Ok(Rows::of(map_of(STRING, STRING)).call(call.name, call.args, move |row| {
        let pairs = split(row.str(0), &between_pairs, usize::MAX)?;
        let pairs =
            pairs.into_iter().map(|pair| split(pair, &after_key, 2)).collect::<Result<Vec<_>>>()?;
        if let Some(key) = pairs.iter().map(|pair| pair[0]).duplicates().next() {
            return Err(invalid(format!("the map has the key {} twice", quoted(key))));
        }
        Ok(pairs
            .iter()
            .map(|pair| Value::from_iter([Some(pair[0]), pair.get(1).copied()]))
            .collect())
    }))
}
