//! A contract's columns and their types.

use std::fmt;

use super::{Environment, Sql, read};
use crate::diagnostic::{Result, Span, did_you_mean};
use crate::document::{Node, Problems};
use crate::syntax::{Name, parse_name, parse_type};
use crate::types::{SqlType, same_name};

pub(super) const FIELDS: &[&str] =
    &["name", "type", "nullable", "comment", "default", "mask", "insert_only", "on_update"];

/// The audit column that DKOps's silver tables keep from a row's first insert.
pub(super) const CREATED_AT: &str = "_silver_created_at";

/// The types to offer for a misspelled one.
pub(super) const COMMON_TYPES: &[&str] = &[
    "STRING",
    "INTEGER",
    "INT",
    "LONG",
    "BIGINT",
    "SMALLINT",
    "TINYINT",
    "DOUBLE",
    "FLOAT",
    "DECIMAL",
    "BOOLEAN",
    "DATE",
    "TIMESTAMP",
    "TIMESTAMP_NTZ",
    "BINARY",
    "ARRAY",
    "MAP",
    "STRUCT",
];

/// A declared column.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub ty: ColumnType,
    /// False for the columns of the primary key, whatever the file says.
    pub nullable: bool,
    pub comment: Option<String>,
    pub default: Option<Sql>,
    /// The function that hides the column's values.
    pub mask: Option<Name>,
    pub insert_only: bool,
    pub on_update: Option<Sql>,
    /// Where the file names the column.
    pub span: Span,
}

/// A full type, or one of DKOps's bare ones, which leave the details to the table.
#[derive(Debug, Clone, PartialEq)]
pub enum ColumnType {
    Exact(SqlType),
    Array,
    Map,
    Struct,
    Decimal,
}

impl Column {
    /// A column whose type is faulty is still given, so that those who name it are not blamed too.
    pub(super) fn read(node: &Node, env: &Environment, problems: &mut Problems) -> Option<Column> {
        problems.fields(node, FIELDS)?;
        let (name, span) = problems.keep(read::label(node, "name", "a column", env))?;
        let ty = node.require("type", &format!("the column `{name}`")).and_then(ColumnType::read);
        let on_update = problems.optional(node, "on_update", |node| Sql::read(node, env));
        let insert_only = problems.optional(node, "insert_only", Node::flag);
        if let (Some(true), Some(on_update)) = (insert_only, node.get("on_update")) {
            problems.add(
                on_update
                    .fault(format!("`{name}` is insert-only, so it cannot have `on_update`"))
                    .help("remove one of the two"),
            );
        }
        let default = problems.optional(node, "default", |node| read_default(node, &name, env));
        Some(Column {
            ty: problems.keep(ty).unwrap_or(ColumnType::Exact(SqlType::String)),
            nullable: problems.optional(node, "nullable", Node::flag).unwrap_or(true),
            comment: read::prose(node, "comment", env, problems),
            default,
            mask: problems.optional(node, "mask", |node| mask(node, env)).flatten(),
            insert_only: insert_only.unwrap_or(same_name(&name, CREATED_AT) && on_update.is_none()),
            on_update,
            name,
            span,
        })
    }
}

fn read_default(node: &Node, column: &str, env: &Environment) -> Result<Sql> {
    let default = Sql::read(node, env)?;
    if default.columns().iter().any(|name| same_name(name, column)) {
        return Err(node
            .fault(format!("the default of `{column}` reads that column itself"))
            .help("a default stands in for a column that is left out; text needs its own quotes"));
    }
    Ok(default)
}

fn mask(node: &Node, env: &Environment) -> Result<Option<Name>> {
    let text = env.fill_name(node)?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    match parse_name(&text) {
        Ok(name) if name.parts.len() <= 3 => Ok(Some(name)),
        _ => Err(node
            .fault(format!("`{text}` is not the name of a function"))
            .help("a mask names a function, such as `security.mask_email`")),
    }
}

impl ColumnType {
    fn read(node: &Node) -> Result<ColumnType> {
        let text = node.text()?.trim();
        let ty = match text.to_uppercase().as_str() {
            "ARRAY" => return Ok(ColumnType::Array),
            "MAP" => return Ok(ColumnType::Map),
            "STRUCT" => return Ok(ColumnType::Struct),
            "DECIMAL" => return Ok(ColumnType::Decimal),
            _ => parse_type(text),
        };
        let ty = ty.map_err(|error| {
            let is_word = text.chars().all(|c| c.is_alphanumeric() || c == '_');
            let cause = if is_word { String::new() } else { format!(": {}", error.message) };
            node.fault(format!("unknown type `{text}`{cause}"))
                .help("use a Spark SQL type, such as STRING, BIGINT, DECIMAL(15,2) or ARRAY<INT>")
                .maybe_help(did_you_mean(text, COMMON_TYPES))
                .maybe_help(error.help.clone())
        })?;
        if ty.any(&|ty| matches!(ty, SqlType::Void | SqlType::Interval(_))) {
            return Err(node
                .fault(format!("a Delta table cannot hold {ty}"))
                .help("use another type, such as STRING or BIGINT"));
        }
        Ok(ColumnType::Exact(ty))
    }

    pub fn exact(&self) -> Option<&SqlType> {
        match self {
            ColumnType::Exact(ty) => Some(ty),
            _ => None,
        }
    }

    /// Whether a table's column of this type meets the contract.
    pub fn accepts(&self, stored: &SqlType) -> bool {
        match (self, stored) {
            (ColumnType::Exact(declared), _) => same_type(declared, stored),
            (ColumnType::Array, SqlType::Array(_))
            | (ColumnType::Map, SqlType::Map(..))
            | (ColumnType::Struct, SqlType::Struct(_))
            | (ColumnType::Decimal, SqlType::Decimal(..)) => true,
            _ => false,
        }
    }

    /// The type in a new table. `None` if only data can tell, and the data does not.
    pub fn settle(&self, first_data: Option<&SqlType>) -> Option<SqlType> {
        let from_data =
            first_data.filter(|ty| self.accepts(ty) && !ty.any(&|ty| *ty == SqlType::Void));
        match self {
            ColumnType::Exact(ty) => Some(ty.clone()),
            ColumnType::Decimal => Some(from_data.cloned().unwrap_or(SqlType::Decimal(38, 18))),
            _ => from_data.cloned(),
        }
    }

    pub(super) fn is_nested(&self) -> bool {
        match self {
            ColumnType::Exact(ty) => ty.to_arrow().is_nested(),
            other => *other != ColumnType::Decimal,
        }
    }
}

/// Equal but for the case, comments and nullability of fields.
fn same_type(a: &SqlType, b: &SqlType) -> bool {
    match (a, b) {
        (SqlType::Array(a), SqlType::Array(b)) => same_type(a, b),
        (SqlType::Map(a_key, a), SqlType::Map(b_key, b)) => {
            same_type(a_key, b_key) && same_type(a, b)
        }
        (SqlType::Struct(a), SqlType::Struct(b)) => {
            a.len() == b.len()
                && a.iter()
                    .zip(b)
                    .all(|(a, b)| same_name(&a.name, &b.name) && same_type(&a.ty, &b.ty))
        }
        _ => a == b,
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ColumnType::Exact(ty) => ty.fmt(f),
            ColumnType::Array => f.write_str("ARRAY"),
            ColumnType::Map => f.write_str("MAP"),
            ColumnType::Struct => f.write_str("STRUCT"),
            ColumnType::Decimal => f.write_str("DECIMAL"),
        }
    }
}
