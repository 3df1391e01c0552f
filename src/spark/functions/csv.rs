//! One record of CSV in a string. The `csv` crate cannot stand in here, since Spark keeps a stray
//! quote and trims what it writes.

use std::borrow::Cow;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Fields;

use super::json::decimal;
use super::{Call, Function, function};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::cast::{parse_value, shown};
use crate::spark::kernel::{Cell, Value};
use crate::spark::value::pattern::Pattern;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone, is_interval};
use crate::syntax::{parse_columns, parse_type};
use crate::types::{STRING, SqlType, type_name};

pub const FUNCTIONS: &[Function] = &[
    function("from_csv", "csv STRING, schema STRING, [options]", from_csv),
    function("to_csv", "struct, [options]", to_csv),
];

struct Dialect {
    separator: String,
    /// What comes before a quote inside quotes.
    escape: char,
    fail_fast: bool,
}

impl Dialect {
    /// Reads the map in the argument at `index`, if the call has it.
    fn of(call: &mut Call, index: usize) -> Result<Self> {
        let mut dialect = Self { separator: ",".into(), escape: '\\', fail_fast: false };
        for (key, value) in call.options(index)? {
            match (key.to_lowercase().as_str(), value.to_lowercase().as_str()) {
                ("sep" | "delimiter", "\\t") => dialect.separator = "\t".into(),
                ("sep" | "delimiter", text) if !text.is_empty() && !text.contains(['\\', '"']) => {
                    dialect.separator = value
                }
                ("escape", "\"") => dialect.escape = '"',
                ("escape", "\\") => dialect.escape = '\\',
                ("mode", mode @ ("permissive" | "failfast")) => {
                    dialect.fail_fast = mode == "failfast"
                }
                _ => {
                    return Err(Diagnostic::unsupported(format_args!(
                        "the option {key} = '{value}' of `{}`",
                        call.name
                    ))
                    .help("the options are sep, escape (a quote or a backslash) and mode"));
                }
            }
        }
        Ok(dialect)
    }

    fn split<'a>(&self, mut record: &'a str) -> Vec<Cow<'a, str>> {
        let mut fields = Vec::new();
        loop {
            let (field, rest) = match record.strip_prefix('"') {
                Some(inside) => self.quoted_field(inside),
                None => self.plain_field(record),
            };
            fields.push(field);
            let Some(rest) = rest else { return fields };
            record = rest;
        }
    }

    /// A field, and what follows its separator if it has one.
    fn plain_field<'a>(&self, text: &'a str) -> (Cow<'a, str>, Option<&'a str>) {
        match text.split_once(self.separator.as_str()) {
            Some((field, rest)) => (field.into(), Some(rest)),
            None => (text.into(), None),
        }
    }

    /// The same for the text after an opening quote.
    fn quoted_field<'a>(&self, text: &'a str) -> (Cow<'a, str>, Option<&'a str>) {
        let (mut field, mut chars) = (String::new(), text.chars());
        while let Some(next) = chars.next() {
            if next == self.escape && chars.as_str().starts_with(['"', self.escape]) {
                field.extend(chars.next());
            } else if next == '"' {
                let (tail, rest) = self.plain_field(chars.as_str());
                let is_closed = tail.chars().all(is_blank);
                return (if is_closed { field } else { format!("\"{field}\"{tail}") }.into(), rest);
            } else {
                field.push(next);
            }
        }
        (field.into(), None)
    }

    fn write(&self, out: &mut String, text: &str) {
        let text = text.trim_matches(is_blank);
        let starts_comment = out.is_empty() && text.starts_with('#');
        let is_special = text.contains(['"', '\n', '\r']) || text.contains(self.separator.as_str());
        if !text.is_empty() && !starts_comment && !is_special {
            return out.push_str(text);
        }
        out.push('"');
        for next in text.chars() {
            if next == '"' || next == self.escape {
                out.push(self.escape);
            }
            out.push(next);
        }
        out.push('"');
    }
}

fn is_blank(character: char) -> bool {
    character <= ' '
}

/// The fields of a struct that a record can hold.
fn flat_fields(name: &str, ty: &DataType) -> Result<Fields> {
    let is_flat = |ty: &DataType| !ty.is_nested() && ty != &Binary;
    match ty {
        Struct(fields)
            if !is_interval(ty) && fields.iter().all(|field| is_flat(field.data_type())) =>
        {
            Ok(fields.clone())
        }
        _ => Err(Diagnostic::unsupported(format_args!("`{name}` with {}", type_name(ty)))
            .help("a record is a STRUCT of strings, numbers, booleans, dates and timestamps")),
    }
}

fn from_csv(mut call: Call) -> Result<Typed> {
    let schema = call.constant_text(1)?.unwrap_or_default();
    let ty =
        parse_type(&schema).or_else(|_| parse_columns(&schema).map(SqlType::Struct))?.to_arrow();
    let fields = flat_fields(call.name, &ty)?;
    if fields.find("_corrupt_record").is_some() {
        return Err(Diagnostic::unsupported("`_corrupt_record` in `from_csv`")
            .help("select the text beside the result, or set the mode to FAILFAST"));
    }
    let (dialect, zone) = (Dialect::of(&mut call, 2)?, call.env.zone);
    call.borrowing(ty.clone(), move |row| {
        let texts = dialect.split(row.str(0));
        let mut is_corrupt = texts.len() != fields.len();
        let mut values = vec![Value::Null; fields.len()];
        for ((value, field), text) in values.iter_mut().zip(fields.iter()).zip(texts) {
            match read(text, field.data_type(), zone) {
                Some(read) => *value = read,
                None => is_corrupt = true,
            }
        }
        if is_corrupt && dialect.fail_fast {
            let (record, ty) = (quoted(row.str(0)), type_name(&ty));
            return Err(invalid(format!("{record} is not CSV of the type {ty}")));
        }
        Ok(Value::Nested(values))
    })
}

/// `None` if the text is no value of the type. Spark is stricter here than in a cast.
fn read<'a>(text: Cow<'a, str>, ty: &DataType, zone: Zone) -> Option<Value<'a>> {
    match ty {
        _ if text.is_empty() => Some(Value::Null),
        Utf8View => Some(text.into()),
        Boolean => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Int8 => text.parse::<i8>().ok().map(|number| i64::from(number).into()),
        Int16 => text.parse::<i16>().ok().map(|number| i64::from(number).into()),
        Int32 => text.parse::<i32>().ok().map(Value::from),
        Int64 => text.parse::<i64>().ok().map(Value::from),
        Decimal128(..) if text.contains(is_blank) => None,
        Decimal128(..) => decimal(&text.replace(',', ""), ty),
        _ => match parse_value(&text, ty, zone)? {
            Value::Long(count) => Some(count.into()),
            Value::Double(number) => Some(number.into()),
            _ => None,
        },
    }
}

fn to_csv(mut call: Call) -> Result<Typed> {
    flat_fields(call.name, &call.args[0].ty)?;
    let (dialect, zone) = (Dialect::of(&mut call, 1)?, call.env.zone);
    let instants = Pattern::for_writing("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?;
    let wall_clocks = Pattern::for_writing("yyyy-MM-dd'T'HH:mm:ss.SSS")?;
    let text = move |value: Cell| -> Result<String> {
        match value.ty() {
            Decimal128(..) => Ok(value.decimal().to_java_text()),
            Timestamp(_, Some(_)) => instants.write(value.long(), zone),
            Timestamp(_, None) => wall_clocks.write(value.long(), Zone::UTC),
            _ => shown(value, zone),
        }
    };
    call.strict(STRING, move |row| {
        let mut out = String::new();
        for (position, value) in row.arg(0).fields().enumerate() {
            if position > 0 {
                out.push_str(&dialect.separator);
            }
            if !value.is_null() {
                dialect.write(&mut out, &text(value)?);
            }
        }
        Ok((!out.is_empty()).then_some(out))
    })
}
