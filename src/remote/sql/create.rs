//! `CREATE TABLE`.

use itertools::Itertools;

use super::{Table, alter, loaded_rows};
use crate::compile::{WriterCall, clustering};
use crate::governance::{self, recorded_mask};
use crate::store::{Column, Definition};
use crate::syntax::{quote_name, quote_string};
use crate::types::{Field, SqlType};

/// A table's whole definition as one statement, masks included.
pub fn create_table(name: &str, table: &Definition, location: Option<&str>) -> String {
    let columns = table.columns.iter().map(|stored| match recorded_mask(stored) {
        Some(mask) => format!("{} MASK {mask}", column(stored)),
        None => column(stored),
    });
    format!("CREATE TABLE {name}{}\n{}", column_list(columns), clauses(table, location))
}

fn column_list(mut columns: impl Iterator<Item = String>) -> String {
    let list = columns.join(",\n  ");
    if list.is_empty() { list } else { format!(" (\n  {list})") }
}

/// Creates the table. Masks and grants, which Databricks alone has, follow as statements of their own.
pub fn with_columns(verb: &str, table: &Table, new: &Definition) -> Vec<String> {
    let columns = column_list(new.columns.iter().map(column));
    let create = format!("{verb} {}{columns}\n{}", table.name, clauses(new, table.location));
    [create].into_iter().chain(alter::alterations(table.name, &unprotected(new), new)).collect()
}

/// The definition without masks, grants and owner.
pub fn unprotected(table: &Definition) -> Definition {
    let mut table = table.clone();
    table.columns.iter_mut().for_each(|column| governance::record_mask(column, None));
    governance::Access::default().record(&mut table);
    table
}

/// Makes the table and its rows in one statement, which is needed where the source may read the old ones.
pub fn as_query(verb: &str, call: &WriterCall, table: &Table) -> Vec<String> {
    let new = &call.definition;
    let Some(rows) = call.action.load() else {
        return with_columns(verb, table, new);
    };
    let (clauses, rows) = (clauses(new, table.location), loaded_rows(call, rows));
    let create = format!("{verb} {}\n{clauses}\nAS {rows}", table.name);
    // A query gives its columns names and types, and nothing more.
    let columns = new.columns.iter().map(|column| Column::new(&column.name, column.ty.clone()));
    let made = Definition { columns: columns.collect(), ..unprotected(new) };
    [create].into_iter().chain(alter::alterations(table.name, &made, new)).collect()
}

fn clauses(table: &Definition, location: Option<&str>) -> String {
    let list = |clause: &str, names: &[String]| {
        let quoted = names.iter().map(|name| quote_name(name)).join(", ");
        (!names.is_empty()).then(|| format!("{clause} ({quoted})"))
    };
    let mut properties = table
        .properties
        .iter()
        .filter(|(key, _)| !key.starts_with(governance::PREFIX))
        .map(property)
        .collect_vec();
    if table.columns.iter().any(|column| column.default_value().is_some()) {
        properties.push(alter::ALLOW_DEFAULTS.into());
    }
    let clauses = [
        Some("USING DELTA".to_string()),
        list("PARTITIONED BY", &table.partitions),
        list("CLUSTER BY", &clustering(None, table)),
        location.map(|location| format!("LOCATION {}", quote_string(location))),
        table.comment.as_ref().map(|comment| format!("COMMENT {}", quote_string(comment))),
        (!properties.is_empty())
            .then(|| format!("TBLPROPERTIES (\n  {})", properties.join(",\n  "))),
    ];
    clauses.into_iter().flatten().join("\n")
}

pub fn property((key, value): (&String, &String)) -> String {
    format!("{} = {}", quote_string(key), quote_string(value))
}

pub fn column(column: &Column) -> String {
    let parts = [
        Some(format!("{} {}", quote_name(&column.name), data_type(&column.ty))),
        (!column.nullable).then(|| "NOT NULL".into()),
        column.generated().map(|sql| format!("GENERATED ALWAYS AS ({sql})")),
        column.default_value().map(|sql| format!("DEFAULT {sql}")),
        column.comment.as_ref().map(|comment| format!("COMMENT {}", quote_string(comment))),
    ];
    parts.into_iter().flatten().join(" ")
}

/// A type with the comments of its fields.
pub fn data_type(ty: &SqlType) -> String {
    let field = |Field { name, ty, nullable, comment }: &Field| {
        let not_null = if *nullable { "" } else { " NOT NULL" };
        let comment = comment.as_ref().map(|text| format!(" COMMENT {}", quote_string(text)));
        format!("{}: {}{not_null}{}", quote_name(name), data_type(ty), comment.unwrap_or_default())
    };
    match ty {
        SqlType::Array(element) => format!("ARRAY<{}>", data_type(element)),
        SqlType::Map(key, value) => format!("MAP<{}, {}>", data_type(key), data_type(value)),
        SqlType::Struct(fields) => format!("STRUCT<{}>", fields.iter().map(field).join(", ")),
        other => other.to_string(),
    }
}

/// The type that a query gives such values: no lengths, and no NOT NULL.
pub fn plain_type(ty: &SqlType) -> SqlType {
    SqlType::from_arrow(&ty.to_arrow()).unwrap_or_else(|_| ty.clone())
}
