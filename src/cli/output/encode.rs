//! Batches as CSV, JSON and Markdown. Each batch is encoded on its own, so they can go in parallel.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Fields, Schema};
use base64::Engine;
use itertools::Itertools;
use writ::diagnostic::Result;
use writ::text::{Zone, is_interval, show_array};

use super::table::{Row, shown};

/// Each value as `CAST(x AS STRING)` gives it.
fn as_text(array: &ArrayRef, zone: Zone) -> Result<StringViewArray> {
    Ok(show_array(array, zone)?.as_string_view().clone())
}

fn columns_as_text(batch: &RecordBatch, zone: Zone) -> Result<Vec<StringViewArray>> {
    batch.columns().iter().map(|column| as_text(column, zone)).collect()
}

#[inline(always)]
fn value(column: &StringViewArray, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.value(row))
}

pub fn text_rows(batch: &RecordBatch, zone: Zone) -> Result<Vec<Row>> {
    let columns = columns_as_text(batch, zone)?;
    let row = |row| columns.iter().map(|column| value(column, row).map(str::to_owned)).collect();
    Ok((0..batch.num_rows()).map(row).collect())
}

pub fn csv_header(schema: &Schema) -> String {
    schema.fields().iter().map(|field| csv_field(field.name())).join(",") + "\n"
}

pub fn csv(batch: &RecordBatch, zone: Zone) -> Result<String> {
    let columns = columns_as_text(batch, zone)?;
    // The text of a number or a time never needs quotes.
    let is_plain =
        batch.columns().iter().map(|column| column.data_type().is_primitive()).collect_vec();
    let bytes = |column: &StringViewArray| {
        column.lengths().map(|length| length as usize).sum::<usize>() + 2 * column.len()
    };
    let mut out = String::with_capacity(columns.iter().map(bytes).sum());
    for row in 0..batch.num_rows() {
        for (position, (column, &is_plain)) in columns.iter().zip(&is_plain).enumerate() {
            if position > 0 {
                out.push(',');
            }
            match value(column, row) {
                Some(text) if is_plain => out.push_str(text),
                Some(text) => out.push_str(&csv_field(text)),
                None => {}
            }
        }
        out.push('\n');
    }
    Ok(out)
}

/// The `csv` crate writes NULL and `''` alike, where these must differ.
fn csv_field(text: &str) -> Cow<'_, str> {
    // With no early exit, the compiler tests many bytes at a time.
    let is_special = |found, byte| found | matches!(byte, b',' | b'"' | b'\n' | b'\r');
    match text.bytes().fold(text.is_empty(), is_special) {
        true => ["\"", &text.replace('"', "\"\""), "\""].concat().into(),
        false => text.into(),
    }
}

pub fn markdown_header(schema: &Schema) -> String {
    let fields = schema.fields();
    let rule = |is_number| if is_number { "---:" } else { "---" };
    markdown_line(fields.iter().map(|field| Some(field.name().clone())))
        + &markdown_line(fields.iter().map(|f| Some(rule(f.data_type().is_numeric()).into())))
}

pub fn markdown(batch: &RecordBatch, zone: Zone) -> Result<String> {
    Ok(text_rows(batch, zone)?.into_iter().map(markdown_line).collect())
}

fn markdown_line(cells: impl IntoIterator<Item = Option<String>>) -> String {
    let mut out = String::from("|");
    for cell in cells {
        let text = shown(&cell);
        out.push(' ');
        for (at, c) in text.char_indices() {
            // Inside a word, as in `order_id`, an underscore is no emphasis.
            let is_emphasis = c == '_'
                && !(text[..at].ends_with(char::is_alphanumeric)
                    && text[at + 1..].starts_with(char::is_alphanumeric));
            if is_emphasis || "\\|`*<[&~".contains(c) {
                out.push('\\');
            }
            out.push(c);
        }
        out.push_str(" |");
    }
    out + "\n"
}

/// Each row as an object, between `before` and `after`.
pub fn json(batch: &RecordBatch, zone: Zone, [before, after]: [&str; 2]) -> Result<String> {
    let members = Json::members(batch.schema_ref().fields(), batch.columns(), zone)?;
    let mut out = String::new();
    for row in 0..batch.num_rows() {
        out.push_str(before);
        Json::write_object(&mut out, &members, row);
        out.push_str(after);
    }
    Ok(out)
}

/// An array whose leaves are already text.
struct Json<'a> {
    array: &'a ArrayRef,
    shape: Shape<'a>,
}

enum Shape<'a> {
    /// Numbers and booleans. NaN and the infinities are no JSON numbers, so they become strings.
    Bare(StringViewArray),
    Text(StringViewArray),
    Base64,
    List(&'a OffsetBuffer<i32>, Box<Json<'a>>),
    Map(&'a OffsetBuffer<i32>, StringViewArray, Box<Json<'a>>),
    Object(Vec<(String, Json<'a>)>),
}

impl<'a> Json<'a> {
    fn new(array: &'a ArrayRef, zone: Zone) -> Result<Self> {
        let nested = |array| Self::new(array, zone).map(Box::new);
        let shape = match array.data_type() {
            DataType::Binary => Shape::Base64,
            DataType::List(_) => {
                let list = array.as_list();
                Shape::List(list.offsets(), nested(list.values())?)
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Shape::Map(map.offsets(), as_text(map.keys(), zone)?, nested(map.values())?)
            }
            ty @ DataType::Struct(fields) if !is_interval(ty) => {
                Shape::Object(Self::members(fields, array.as_struct().columns(), zone)?)
            }
            ty if ty.is_numeric() || ty == &DataType::Boolean => Shape::Bare(as_text(array, zone)?),
            _ => Shape::Text(as_text(array, zone)?),
        };
        Ok(Self { array, shape })
    }

    /// Readers keep one value of a repeated key, so a repeated name gets a number: `id_2`.
    fn members(fields: &Fields, arrays: &'a [ArrayRef], zone: Zone) -> Result<Vec<(String, Self)>> {
        let mut taken: HashSet<_> = fields.iter().map(|field| field.name().clone()).collect();
        let mut seen = HashSet::new();
        let names = fields.iter().map(|field| field.name()).map(|name| {
            let mut numbered = (2..).map(|number| format!("{name}_{number}"));
            let is_new = seen.insert(name);
            let free = if is_new { None } else { numbered.find(|key| taken.insert(key.clone())) };
            let mut key = String::new();
            write_string(&mut key, free.as_ref().unwrap_or(name));
            key + ":"
        });
        names.zip(arrays).map(|(key, array)| Ok((key, Self::new(array, zone)?))).try_collect()
    }

    fn write(&self, out: &mut String, row: usize) {
        let items = |offsets: &OffsetBuffer<i32>| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.shape {
            _ if self.array.is_null(row) => out.push_str("null"),
            Shape::Bare(text) | Shape::Text(text) if text.is_null(row) => out.push_str("null"),
            Shape::Bare(text) if !text.value(row).ends_with(['N', 'y']) => {
                out.push_str(text.value(row));
            }
            Shape::Bare(text) | Shape::Text(text) => write_string(out, text.value(row)),
            Shape::Base64 => {
                let bytes = self.array.as_binary::<i32>().value(row);
                write_string(out, &base64::prelude::BASE64_STANDARD.encode(bytes));
            }
            Shape::List(offsets, values) => {
                enclose(out, ['[', ']'], items(offsets), |out, item| values.write(out, item));
            }
            Shape::Map(offsets, keys, values) => {
                enclose(out, ['{', '}'], items(offsets), |out, item| {
                    write_string(out, keys.value(item));
                    out.push(':');
                    values.write(out, item);
                });
            }
            Shape::Object(members) => Self::write_object(out, members, row),
        }
    }

    fn write_object(out: &mut String, members: &[(String, Self)], row: usize) {
        enclose(out, ['{', '}'], members.iter(), |out, (key, values)| {
            out.push_str(key);
            values.write(out, row);
        });
    }
}

fn enclose<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut String, T),
) {
    out.push(open);
    for (position, item) in items.enumerate() {
        out.push_str(if position > 0 { "," } else { "" });
        write(out, item);
    }
    out.push(close);
}

fn write_string(out: &mut String, text: &str) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        _ = write!(out, "{}", serde_json::Value::from(text));
    } else {
        out.extend(["\"", text, "\""]);
    }
}
