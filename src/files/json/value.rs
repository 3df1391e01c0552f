//! A JSON value as a value of a given type.

use std::collections::HashSet;

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Fields;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::cursor::{Cursor, Expected, Token};
use crate::diagnostic::{Code, Diagnostic};
use crate::files::values::{Spelling, number};
use crate::spark::value::calendar::SECOND;
use crate::spark::value::quoted;
use crate::spark::{Value, is_interval};
use crate::types::{same_name, type_name};

/// The start of the year 10000. A larger number is milliseconds, or no time at all.
const MAX_SECONDS: i64 = 253_402_300_800;

pub enum Fault {
    Syntax(Expected),
    /// Why a value does not fit, where it starts, and the fields that lead to it.
    Misfit(Box<(Diagnostic, usize, String)>),
}

impl From<Expected> for Fault {
    fn from(expected: Expected) -> Self {
        Self::Syntax(expected)
    }
}

pub struct ValueReader<'s> {
    pub spelling: &'s Spelling,
    /// Whether the type was written to pick some fields out, so that other keys are passed over.
    pub picks_fields: bool,
    pub passed_over: bool,
    pub is_lossy: bool,
}

impl ValueReader<'_> {
    #[inline(always)]
    pub fn read<'a>(&mut self, cursor: &mut Cursor<'a>, ty: &DataType) -> Result<Value<'a>, Fault> {
        cursor.peek();
        let start = cursor.at;
        let value = match (cursor.token()?, ty) {
            (Token::Null, _) => Some(Value::Null),
            (Token::Text(text), Utf8View) => Some(text.into()),
            (Token::Number(text), Timestamp(_, Some(_))) => {
                let seconds = text
                    .parse::<i64>()
                    .ok()
                    .filter(|seconds| (-MAX_SECONDS..MAX_SECONDS).contains(seconds));
                seconds.map(|seconds| Value::Long(seconds * SECOND))
            }
            (Token::Number(text), Utf8View) => Some(text.into()),
            (Token::Number(text), Date32) => {
                self.spelling.date(text, &mut self.is_lossy).map(Value::Long)
            }
            (Token::Number(text), _) => number(text, ty, &mut self.is_lossy),
            (Token::Bool(value), Boolean) => Some(value.into()),
            (Token::Text(text), Binary) => BASE64.decode(&*text).ok().map(Value::from),
            (Token::Text(text), _) if !ty.is_nested() || is_interval(ty) => {
                match self.spelling.parse(&text, ty, &mut self.is_lossy) {
                    Some(Value::Long(value)) => Some(Value::Long(value)),
                    Some(Value::Double(value)) => Some(Value::Double(value)),
                    Some(Value::Decimal(value)) => Some(Value::Decimal(value)),
                    _ => return Err(misfit(self.spelling.misfit(&text, ty), start)),
                }
            }
            (token, _) => return self.nested(cursor, token, ty, start),
        };
        value.ok_or_else(|| self.wrong_number(&cursor.text[start..cursor.at], ty, start))
    }

    fn nested<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        token: Token,
        ty: &DataType,
        start: usize,
    ) -> Result<Value<'a>, Fault> {
        match (&token, ty) {
            (Token::Array, List(element)) => {
                let mut elements = Vec::new();
                while cursor.element()? {
                    elements.push(self.part(cursor, element.data_type(), "element")?);
                }
                Ok(Value::Nested(elements))
            }
            (Token::Object, Struct(fields)) if !is_interval(ty) => self.fields(cursor, fields),
            (Token::Object, Map(entries, _)) if let Struct(entry) = entries.data_type() => {
                self.entries(cursor, entry)
            }
            _ => {
                cursor.skip_rest(&token)?;
                let text = &cursor.text[start..cursor.at];
                if *ty == Utf8View {
                    Ok(compact(text).into())
                } else {
                    Err(wrong_shape(text, ty, start))
                }
            }
        }
    }

    fn part<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        ty: &DataType,
        name: &str,
    ) -> Result<Value<'a>, Fault> {
        self.read(cursor, ty).map_err(|mut fault| {
            if let Fault::Misfit(misfit) = &mut fault {
                misfit.2.insert_str(0, &format!(".{name}"));
            }
            fault
        })
    }

    fn fields<'a>(&mut self, cursor: &mut Cursor<'a>, fields: &Fields) -> Result<Value<'a>, Fault> {
        let (mut values, mut next) = (vec![None; fields.len()], 0);
        while let Some(key) = cursor.key()? {
            // Keys mostly come in the order of the fields.
            let mut order = (next..fields.len()).chain(0..next);
            match order.find(|&field| same_name(fields[field].name(), key.trim())) {
                Some(field) if values[field].is_some() => return Err(repeated(cursor.at)),
                Some(field) => {
                    values[field] = Some(self.part(cursor, fields[field].data_type(), &key)?);
                    next = field + 1;
                }
                None if cursor.skip()? == "null" => {}
                None if self.picks_fields => self.passed_over = true,
                None => {
                    let error = Diagnostic::error(Code::File, format!("the column's type has no field `{key}`"))
                        .help("add the field to the contract, or pick fields with read_files(.., schemaHints => 'name STRUCT<..>')");
                    return Err(misfit(error, cursor.at));
                }
            }
        }
        Ok(values.into_iter().collect())
    }

    fn entries<'a>(&mut self, cursor: &mut Cursor<'a>, entry: &Fields) -> Result<Value<'a>, Fault> {
        let (key_type, value_type) = (entry[0].data_type(), entry[1].data_type());
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        while let Some(text) = cursor.key()? {
            let key = match self.spelling.parse(&text, key_type, &mut self.is_lossy) {
                Some(Value::Long(key)) => Value::Long(key),
                Some(Value::Str(_)) => text.clone().into(),
                _ => return Err(misfit(self.spelling.misfit(&text, key_type), cursor.at)),
            };
            if !seen.insert(if let Value::Long(key) = key { key.to_string().into() } else { text })
            {
                return Err(repeated(cursor.at));
            }
            entries.push(Value::Nested(vec![key, self.part(cursor, value_type, "value")?]));
        }
        Ok(Value::Nested(entries))
    }

    #[cold]
    fn wrong_number(&self, text: &str, ty: &DataType, at: usize) -> Fault {
        match ty {
            Timestamp(_, Some(_)) => {
                let error = Diagnostic::error(Code::FileValue, format!("{text} is not a whole number of seconds since 1970"))
                    .help("for milliseconds, read it with schemaHints => 'name BIGINT' and use timestamp_millis");
                misfit(error, at)
            }
            _ if ty.is_numeric() || *ty == Date32 => misfit(self.spelling.misfit(text, ty), at),
            _ => wrong_shape(text, ty, at),
        }
    }
}

fn misfit(error: Diagnostic, at: usize) -> Fault {
    Fault::Misfit(Box::new((error, at, String::new())))
}

pub fn repeated(at: usize) -> Fault {
    let error = Diagnostic::error(Code::File, "an object has the same key twice")
        .help("take one out: keys that differ only in case name one column");
    misfit(error, at)
}

fn wrong_shape(text: &str, ty: &DataType, at: usize) -> Fault {
    let message = format!("the JSON {} is not a valid {}", quoted(&compact(text)), type_name(ty));
    let help = "correct the value, or read the column as JSON text with read_files(.., schemaHints => 'name STRING')";
    misfit(Diagnostic::error(Code::FileValue, message).help(help), at)
}

/// Sound JSON without the spaces between its tokens. Numbers keep every digit.
pub fn compact(json: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let is_kept = |&c: &char| {
        match quote {
            _ if std::mem::take(&mut is_escaped) => {}
            Some(_) if c == '\\' => is_escaped = true,
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            None => return !c.is_ascii_whitespace(),
            Some(_) => {}
        }
        true
    };
    json.chars().filter(is_kept).collect()
}
