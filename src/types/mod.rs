//! Spark SQL's types, and the one Arrow type that stands for each.
//!
//! Every scan, file and expression yields exactly those Arrow types, so no other module has to
//! handle three kinds of string or four units of time.

mod arrow;
mod interval;

use std::fmt;

pub use self::arrow::{STRING, array_of, map_of, struct_of, timestamp, timestamp_ntz, type_name};
pub use self::interval::{IntervalType, Unit};

/// A type of Spark SQL.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// The type of a bare `NULL`.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    String,
    /// A string of at most this many characters.
    Varchar(u32),
    /// A string padded with spaces to this many characters.
    Char(u32),
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Interval(IntervalType),
    Array(Box<SqlType>),
    Map(Box<SqlType>, Box<SqlType>),
    Struct(Vec<Field>),
}

/// A field of a struct.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: SqlType,
    pub nullable: bool,
    pub comment: Option<String>,
}

impl Field {
    /// A nullable field with no comment.
    pub fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Self { name: name.into(), ty, nullable: true, comment: None }
    }
}

impl SqlType {
    /// Whether this type, or one nested in it, passes `test`.
    pub fn any(&self, test: &impl Fn(&SqlType) -> bool) -> bool {
        test(self)
            || match self {
                SqlType::Array(element) => element.any(test),
                SqlType::Map(key, value) => key.any(test) || value.any(test),
                SqlType::Struct(fields) => fields.iter().any(|field| field.ty.any(test)),
                _ => false,
            }
    }
}

/// Whether two names are the same to Spark, which ignores case.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        a.eq_ignore_ascii_case(b)
    } else {
        a.to_lowercase() == b.to_lowercase()
    }
}

/// The type as DDL, without its fields' comments.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SqlType::Void => f.write_str("VOID"),
            SqlType::Boolean => f.write_str("BOOLEAN"),
            SqlType::TinyInt => f.write_str("TINYINT"),
            SqlType::SmallInt => f.write_str("SMALLINT"),
            SqlType::Int => f.write_str("INT"),
            SqlType::BigInt => f.write_str("BIGINT"),
            SqlType::Float => f.write_str("FLOAT"),
            SqlType::Double => f.write_str("DOUBLE"),
            SqlType::Decimal(precision, scale) => write!(f, "DECIMAL({precision},{scale})"),
            SqlType::String => f.write_str("STRING"),
            SqlType::Varchar(length) => write!(f, "VARCHAR({length})"),
            SqlType::Char(length) => write!(f, "CHAR({length})"),
            SqlType::Binary => f.write_str("BINARY"),
            SqlType::Date => f.write_str("DATE"),
            SqlType::Timestamp => f.write_str("TIMESTAMP"),
            SqlType::TimestampNtz => f.write_str("TIMESTAMP_NTZ"),
            SqlType::Interval(units) => units.fmt(f),
            SqlType::Array(element) => write!(f, "ARRAY<{element}>"),
            SqlType::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            SqlType::Struct(fields) => write!(f, "STRUCT<{}>", itertools::join(fields, ", ")),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Field { name, ty, nullable, comment: _ } = self;
        let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let name = if plain { name.clone() } else { format!("`{}`", name.replace('`', "``")) };
        write!(f, "{name}: {ty}{}", if *nullable { "" } else { " NOT NULL" })
    }
}
