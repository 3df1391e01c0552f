//! Values as the text that a cast to STRING gives.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use arrow::datatypes::DataType;

use crate::diagnostic::Result;
use crate::spark::Zone;
use crate::spark::kernel::{Cell, Column};
use crate::spark::value::timestamp::{write_date, write_timestamp};
use crate::spark::value::{float, interval};
use crate::types::IntervalType;

pub fn shown(value: Cell, zone: Zone) -> Result<String> {
    let mut text = String::with_capacity(32);
    show(&mut text, value, zone)?;
    Ok(text)
}

/// Each value of an array as text.
pub fn show_all(array: &ArrayRef, zone: Zone) -> Result<ArrayRef> {
    let (mut texts, mut text) = (StringViewBuilder::with_capacity(array.len()), String::new());
    let values = Column::new(array)?;
    for value in (0..array.len()).map(|row| values.at(row)) {
        if value.is_null() {
            texts.append_null();
            continue;
        }
        text.clear();
        show(&mut text, value, zone)?;
        texts.try_append_value(&text)?;
    }
    Ok(Arc::new(texts.finish()))
}

pub fn show(out: &mut String, value: Cell, zone: Zone) -> Result<()> {
    match value.ty() {
        _ if value.is_null() => out.push_str("null"),
        DataType::Utf8View => out.push_str(value.str()),
        DataType::Binary => out.push_str(&String::from_utf8_lossy(value.bytes())),
        DataType::Boolean => out.push_str(if value.bool() { "true" } else { "false" }),
        DataType::Float32 => float::write(out, value.double(), true),
        DataType::Float64 => float::write(out, value.double(), false),
        DataType::Decimal128(..) => value.decimal().write(out),
        DataType::Date32 => write_date(out, value.long())?,
        DataType::Timestamp(_, Some(_)) => write_timestamp(out, zone.local(value.long())?)?,
        DataType::Timestamp(_, None) => write_timestamp(out, value.long())?,
        DataType::List(_) => {
            enclose(out, ['[', ']'], value.items(), |out, item| show(out, item, zone))?
        }
        DataType::Map(..) => enclose(out, ['{', '}'], value.items(), |out, entry| {
            show(out, entry.field(0), zone)?;
            out.push_str(" -> ");
            show(out, entry.field(1), zone)
        })?,
        ty @ DataType::Struct(fields) => match IntervalType::from_arrow(ty) {
            Some(ty) => interval::write(out, value.long(), ty),
            None => enclose(out, ['{', '}'], 0..fields.len(), |out, position| {
                show(out, value.field(position), zone)
            })?,
        },
        _ => out.push_str(itoa::Buffer::new().format(value.long())),
    }
    Ok(())
}

fn enclose<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (position, item) in items.enumerate() {
        if position > 0 {
            out.push_str(", ");
        }
        write(out, item)?;
    }
    out.push(close);
    Ok(())
}
