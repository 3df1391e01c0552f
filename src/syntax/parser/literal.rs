//! Literals, in expressions and as the fixed arguments of statements.

use std::str::FromStr;

use itertools::Itertools;
use sqlparser::ast::{DataType, DateTimeField, Expr, Interval, TimezoneInfo, TypedString, Value};

use super::{Parser, node, syntax_error};
use crate::diagnostic::Result;
use crate::syntax::Properties;
use crate::syntax::token::Kind;

impl Parser<'_> {
    /// The literal that comes next, if one does.
    pub(super) fn literal(&mut self) -> Result<Option<Expr>> {
        let start = self.peek(0).span;
        let value = match (self.peek(0).kind, self.key(0)) {
            (Kind::String, _) => Value::SingleQuotedString(self.string()?),
            (Kind::Number, _) => Value::Number(self.next().text.to_ascii_uppercase(), false),
            (Kind::Hex, _) => self.hex()?,
            (Kind::Unbound, _) if !matches!(self.key(1), "." | "(") => {
                Value::Placeholder(self.next().text.to_string())
            }
            // The sign is part of the number, so that -2147483648 is an INT.
            (_, "-") if self.sees_negative_number() => {
                self.skip(1);
                Value::Number(format!("-{}", self.next().text.to_ascii_uppercase()), false)
            }
            (_, "TRUE" | "FALSE") => Value::Boolean(self.next().key == "TRUE"),
            (_, "NULL") => {
                self.skip(1);
                Value::Null
            }
            (_, "INTERVAL") if self.sees_string(1) || self.sees_quantity(1) => {
                return self.interval().map(Some);
            }
            (Kind::Word, word) if self.sees_string(1) => return self.typed_literal(word),
            _ => return Ok(None),
        };
        Ok(Some(Expr::Value(value.with_span(self.span_from(start)))))
    }

    pub(super) fn sees_negative_number(&self) -> bool {
        self.key(0) == "-"
            && self.peek(1).kind == Kind::Number
            && !self.peek(1).text.starts_with('-')
    }

    pub(super) fn sees_string(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead).kind, Kind::String | Kind::Unbound)
    }

    fn hex(&mut self) -> Result<Value> {
        let token = self.next();
        if !token.text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(syntax_error("a binary literal holds hexadecimal digits only", token.span)
                .help("write it like X'1F'"));
        }
        Ok(Value::HexStringLiteral(token.text.to_string()))
    }

    fn typed_literal(&mut self, word: &str) -> Result<Option<Expr>> {
        let data_type = match word {
            "DATE" => DataType::Date,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => DataType::Timestamp(None, TimezoneInfo::None),
            "TIMESTAMP_NTZ" => DataType::TimestampNtz(None),
            "TIME" => {
                return Err(self
                    .unsupported("the type TIME")
                    .help("use a TIMESTAMP_NTZ or a STRING"));
            }
            _ => return Ok(None),
        };
        let start = self.next().span;
        let value = Value::SingleQuotedString(self.string()?).with_span(self.span_from(start));
        Ok(Some(Expr::TypedString(TypedString { data_type, value, uses_odbc_syntax: false })))
    }

    /// Whether an amount and its unit, such as `-3 DAYS`, start at the token `ahead`.
    fn sees_quantity(&self, ahead: usize) -> bool {
        let amount = ahead + usize::from(matches!(self.key(ahead), "+" | "-"));
        (self.sees_string(amount) || self.peek(amount).kind == Kind::Number)
            && unit(self.key(amount + 1)).is_some()
    }

    fn interval(&mut self) -> Result<Expr> {
        let start = self.next().span;
        let mut quantities = Vec::new();
        while self.sees_quantity(0) {
            let negative = self.choose(&[("-", true), ("+", false)]) == Some(true);
            let amount = self.next().text.trim();
            let amount = match (negative, amount.strip_prefix('-')) {
                (false, _) => amount.to_owned(),
                (true, Some(magnitude)) => magnitude.to_owned(),
                (true, None) => format!("-{}", amount.trim_start_matches('+')),
            };
            quantities.push((amount, self.interval_unit()?));
        }
        let (text, leading_field, last_field) = match quantities.as_slice() {
            [] => (self.string()?, None, None),
            [(amount, unit)] => {
                (amount.clone(), Some(unit.clone()), self.after("TO", Self::interval_unit)?)
            }
            several => (
                several.iter().map(|(amount, unit)| format!("{amount} {unit}")).join(" "),
                None,
                None,
            ),
        };
        let value = Box::new(node::string(text, self.span_from(start)));
        Ok(Expr::Interval(Interval {
            value,
            leading_field,
            leading_precision: None,
            last_field,
            fractional_seconds_precision: None,
        }))
    }

    fn interval_unit(&mut self) -> Result<DateTimeField> {
        let unit = unit(self.key(0)).ok_or_else(|| self.expected("a unit of time"))?;
        self.skip(1);
        Ok(unit)
    }

    /// One string, or several in a row, which are joined.
    pub(super) fn string(&mut self) -> Result<String> {
        if !self.sees_string(0) {
            return Err(self.expected("a string"));
        }
        let mut text = String::new();
        while self.sees_string(0) {
            text += &self.next().text;
        }
        Ok(text)
    }

    /// A string, or `NULL` for none.
    pub(super) fn string_or_null(&mut self) -> Result<Option<String>> {
        if self.eat("NULL") { Ok(None) } else { self.string().map(Some) }
    }

    /// A number that is not negative. It may be in a string, as the value of a `:parameter` is.
    pub(super) fn number<T: FromStr + Default>(&mut self, what: &str) -> Result<T> {
        let token = self.peek(0);
        let number = match token.kind {
            _ if self.is_unbound() => Some(T::default()),
            Kind::Number | Kind::String if token.text.starts_with(|c: char| c.is_ascii_digit()) => {
                token.text.parse().ok()
            }
            _ => None,
        };
        let number = number.ok_or_else(|| self.expected(what))?;
        self.skip(1);
        Ok(number)
    }

    /// Whether the next token's value is not known yet, so that it cannot be checked.
    pub(super) fn is_unbound(&self) -> bool {
        self.peek(0).kind == Kind::Unbound
    }

    /// `('key' = 'value', other.key = 1)`.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        let start = self.peek(0).span;
        let properties = self.paren_list0(|parser| {
            let key = parser.property_key()?;
            parser.eat("=");
            let is_value = parser.peek(0).is_name() || parser.peek(0).is_literal();
            if !is_value {
                return Err(parser.expected("a value"));
            }
            let value = parser.next();
            Ok((
                key,
                if matches!(&*value.key, "TRUE" | "FALSE") {
                    value.text.to_lowercase()
                } else {
                    value.text.to_string()
                },
            ))
        })?;
        match properties.iter().map(|(key, _)| key).duplicates().next() {
            Some(key) => {
                Err(syntax_error(format!("`{key}` is given twice"), self.span_from(start))
                    .help("keep one"))
            }
            None => Ok(properties),
        }
    }

    pub(super) fn property_key(&mut self) -> Result<String> {
        if self.peek(0).kind == Kind::String {
            return Ok(self.next().text.to_string());
        }
        Ok(self.path()?.into_iter().map(|part| part.value).join("."))
    }
}

fn unit(word: &str) -> Option<DateTimeField> {
    Some(match word.strip_suffix('S').unwrap_or(word) {
        "YEAR" => DateTimeField::Year,
        "MONTH" => DateTimeField::Month,
        "WEEK" => DateTimeField::Week(None),
        "DAY" => DateTimeField::Day,
        "HOUR" => DateTimeField::Hour,
        "MINUTE" => DateTimeField::Minute,
        "SECOND" => DateTimeField::Second,
        "MILLISECOND" => DateTimeField::Millisecond,
        "MICROSECOND" => DateTimeField::Microsecond,
        _ => return None,
    })
}
