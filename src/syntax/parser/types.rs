//! Spark's types, in all their spellings.

use sqlparser::ast::{CastKind, DataType, Expr, Ident};

use super::{Parser, syntax_error};
use crate::diagnostic::{Diagnostic, Result};
use crate::types::{Field, IntervalType, SqlType};

const SIMPLE_TYPES: &[(&str, SqlType)] = &[
    ("STRING", SqlType::String),
    ("INT", SqlType::Int),
    ("INTEGER", SqlType::Int),
    ("BIGINT", SqlType::BigInt),
    ("LONG", SqlType::BigInt),
    ("SMALLINT", SqlType::SmallInt),
    ("SHORT", SqlType::SmallInt),
    ("TINYINT", SqlType::TinyInt),
    ("BYTE", SqlType::TinyInt),
    ("DOUBLE", SqlType::Double),
    ("FLOAT", SqlType::Float),
    ("REAL", SqlType::Float),
    ("BOOLEAN", SqlType::Boolean),
    ("BINARY", SqlType::Binary),
    ("DATE", SqlType::Date),
    ("TIMESTAMP WITHOUT TIME ZONE", SqlType::TimestampNtz),
    ("TIMESTAMP", SqlType::Timestamp),
    ("TIMESTAMP_LTZ", SqlType::Timestamp),
    ("TIMESTAMP_NTZ", SqlType::TimestampNtz),
    ("VOID", SqlType::Void),
];

impl Parser<'_> {
    /// sqlparser's own types cannot say all that Spark's do, so a cast keeps its type as text.
    pub(super) fn cast_to(&mut self, kind: CastKind, value: Expr) -> Result<Expr> {
        let start = self.peek(0).span;
        let ty = self.sql_type()?.to_string();
        let data_type =
            DataType::Custom(vec![Ident::with_span(self.span_from(start), ty)].into(), Vec::new());
        Ok(Expr::Cast { kind, expr: Box::new(value), data_type, array: false, format: None })
    }

    pub fn sql_type(&mut self) -> Result<SqlType> {
        let ty = if let Some(simple) = self.choose(SIMPLE_TYPES) {
            simple
        } else if self.eat_any(&["DECIMAL", "DEC", "NUMERIC"]) {
            self.decimal()?
        } else if self.eat("VARCHAR") {
            SqlType::Varchar(self.length()?)
        } else if self.eat_any(&["CHAR", "CHARACTER"]) {
            SqlType::Char(self.length()?)
        } else if self.eat("INTERVAL") {
            if !self.peek(0).is_name() {
                return Err(self.unsupported("the type INTERVAL with no unit").help(
                    "multiply an interval, as in `n * INTERVAL 1 DAY`, or use make_interval",
                ));
            }
            let (from, to) = (self.ident()?, self.after("TO", Self::ident)?);
            let units = IntervalType::new(&from.value, to.as_ref().map(|to| to.value.as_str()));
            SqlType::Interval(units.map_err(|error| error.near(self.span_from(from.span)))?)
        } else if self.eat("ARRAY") {
            self.angles(|parser| Ok(SqlType::Array(parser.sql_type()?.into())))?
        } else if self.eat("MAP") {
            self.angles(|parser| {
                let key = parser.sql_type()?;
                parser.expect(",")?;
                Ok(SqlType::Map(key.into(), parser.sql_type()?.into()))
            })?
        } else if self.eat_any(&["STRUCT <>", "STRUCT < >"]) {
            SqlType::Struct(Vec::new())
        } else if self.eat("STRUCT") {
            SqlType::Struct(self.angles(|parser| parser.list(Self::field))?)
        } else {
            return Err(self.unknown_type());
        };
        self.refuse_collation()?;
        Ok(ty)
    }

    fn unknown_type(&mut self) -> Diagnostic {
        let meant = match self.key(0) {
            word @ ("VARIANT" | "TIME" | "GEOGRAPHY" | "GEOMETRY" | "OBJECT") => {
                return self
                    .unsupported(format_args!("the type {word}"))
                    .help("keep such values in a STRING");
            }
            "TEXT" | "NVARCHAR" | "UUID" | "JSON" | "STR" => "STRING",
            "DATETIME" | "DATETIME2" => "TIMESTAMP",
            "NUMBER" | "MONEY" => "DECIMAL",
            "BOOL" | "BIT" => "BOOLEAN",
            _ => {
                self.tried.retain(|phrase| !phrase.contains(' '));
                return self.expected("a type");
            }
        };
        self.expected("a type").help(format!("did you mean `{meant}`?"))
    }

    fn angles<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let parsed = self.nested(inside)?;
        self.expect(">")?;
        Ok(parsed)
    }

    fn length(&mut self) -> Result<u32> {
        if !self.sees("(") {
            return Err(self
                .expected("a length")
                .help("give a length, as in VARCHAR(20), or use STRING"));
        }
        self.parens(|parser| parser.number("a length"))
    }

    fn decimal(&mut self) -> Result<SqlType> {
        if !self.sees("(") {
            return Ok(SqlType::Decimal(10, 0));
        }
        let start = self.peek(0).span;
        let digits: Vec<u32> = self.paren_list(|parser| parser.number("a number of digits"))?;
        match *digits.as_slice() {
            [precision @ 1..=38] => Ok(SqlType::Decimal(precision as u8, 0)),
            [precision @ 1..=38, scale] if scale <= precision => {
                Ok(SqlType::Decimal(precision as u8, scale as u8))
            }
            _ => Err(syntax_error(
                "a DECIMAL has 1 to 38 digits, and no more than that after the point",
                self.span_from(start),
            )
            .help("write DECIMAL(digits, digits after the point), as in DECIMAL(15,2)")),
        }
    }

    fn field(&mut self) -> Result<Field> {
        let name = self.ident()?.value;
        self.eat(":");
        let ty = self.sql_type()?;
        let nullable = !self.eat("NOT NULL");
        Ok(Field { name, ty, nullable, comment: self.after("COMMENT", Self::string)? })
    }

    /// `a INT, b.c STRING`: each field, after the names that lead to it.
    pub fn hints(&mut self) -> Result<Vec<(Vec<String>, Field)>> {
        self.list(|parser| {
            let mut parents = Vec::new();
            while parser.key(1) == "." {
                parents.push(parser.ident()?.value);
                parser.skip(1);
            }
            Ok((parents, parser.field()?))
        })
    }

    /// `a INT, b STRING`, or a struct type.
    pub fn schema(&mut self) -> Result<Vec<Field>> {
        if self.sees("STRUCT <") {
            self.skip(1);
            return self.angles(|parser| parser.list(Self::field));
        }
        self.list(Self::field)
    }
}
