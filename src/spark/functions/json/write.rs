//! `to_json`.

use arrow::datatypes::DataType::{self, *};
use base64::Engine;

use super::Options;
use crate::diagnostic::Result;
use crate::spark::cast::{show, shown};
use crate::spark::coercion::{holds, map_parts};
use crate::spark::functions::Call;
use crate::spark::functions::encoding::BASE64;
use crate::spark::kernel::Cell;
use crate::spark::value::calendar;
use crate::spark::value::json::{separate, write_double, write_key, write_string};
use crate::spark::value::pattern::Pattern;
use crate::spark::{Typed, Zone, is_interval};
use crate::types::STRING;

pub fn to_json(mut call: Call) -> Result<Typed> {
    let ty = &call.args[0].ty;
    // Spark would write such a key as the number that it is stored as.
    let has_odd_keys = |ty: &DataType| {
        map_parts(ty).is_some_and(|(key, _)| key.is_temporal() || key.is_nested() || key == &Binary)
    };
    if !ty.is_nested() || is_interval(ty) || holds(ty, &has_odd_keys) {
        return Err(
            call.wrong_type(0, "a STRUCT, an ARRAY, or a MAP with strings or numbers as keys")
        );
    }
    let writer = Writer {
        options: Options::of(&mut call, 1, Pattern::for_writing)?,
        instants: Pattern::for_writing("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?,
        wall_clocks: Pattern::for_writing("yyyy-MM-dd'T'HH:mm:ss.SSS")?,
    };
    call.strict(STRING, move |row| {
        let mut out = String::new();
        writer.write(&mut out, row.arg(0))?;
        Ok(out)
    })
}

struct Writer {
    options: Options,
    instants: Pattern,
    wall_clocks: Pattern,
}

impl Writer {
    fn write(&self, out: &mut String, value: Cell) -> Result<()> {
        let zone = self.options.zone;
        match value.ty() {
            _ if value.is_null() => out.push_str("null"),
            Utf8View => write_string(out, value.str()),
            Boolean | Int8 | Int16 | Int32 | Int64 => show(out, value, zone)?,
            Decimal128(..) => out.push_str(&value.decimal().to_java_text()),
            ty @ (Float32 | Float64) => write_double(out, value.double(), ty == &Float32),
            List(_) => {
                out.push('[');
                for item in value.items() {
                    separate(out);
                    self.write(out, item)?;
                }
                out.push(']');
            }
            Map(..) => {
                out.push('{');
                for entry in value.items() {
                    write_key(out, &shown(entry.field(0), zone)?);
                    self.write(out, entry.field(1))?;
                }
                out.push('}');
            }
            ty @ Struct(fields) if !is_interval(ty) => {
                out.push('{');
                for (position, field) in fields.iter().enumerate() {
                    if self.options.keep_nulls || !value.field(position).is_null() {
                        write_key(out, field.name());
                        self.write(out, value.field(position))?;
                    }
                }
                out.push('}');
            }
            _ => write_string(out, &self.as_text(value)?),
        }
        Ok(())
    }

    fn as_text(&self, value: Cell) -> Result<String> {
        let Options { zone, dates, timestamps, .. } = &self.options;
        match (value.ty(), dates) {
            (Binary, _) => Ok(BASE64.encode(value.bytes())),
            (Date32, Some(pattern)) => pattern.write(calendar::join(value.long(), 0)?, Zone::UTC),
            (Timestamp(_, Some(_)), _) => {
                timestamps.as_ref().unwrap_or(&self.instants).write(value.long(), *zone)
            }
            (Timestamp(_, None), _) => self.wall_clocks.write(value.long(), Zone::UTC),
            _ => shown(value, *zone),
        }
    }
}
