//! Prints a writer call as plain statements, from its syntax trees and its table's definition.

mod alter;
mod create;
pub mod files;
pub mod other;
mod rows;

pub use create::{as_query, create_table, plain_type, unprotected, with_columns};
pub use rows::{Scope, change_rows, loaded_rows, merge_source};

use crate::compile::{Action, Reshape, WriterCall};
use crate::store::Definition;

/// The table of a call, as the statements' reader knows it.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    /// As SQL.
    pub name: &'a str,
    pub location: Option<&'a str>,
    /// Its definition ahead of the call.
    pub before: Option<&'a Definition>,
}

/// The statements that do what the call does, in order. At most one of them changes rows.
pub fn statements(call: &WriterCall, table: &Table) -> Vec<String> {
    let new = &call.definition;
    let mut statements = match (&call.reshape, table.before) {
        (Reshape::Keep, _) => Vec::new(),
        (Reshape::Rename { path, to }, _) => vec![alter::rename(table.name, path, to)],
        (Reshape::Alter, Some(old)) => alter::alterations(table.name, old, new),
        (Reshape::Replace, Some(old)) if !has_same_shape(old, new) => {
            return as_query("CREATE OR REPLACE TABLE", call, table);
        }
        // The rows go first, so that the old ones need not meet the new constraints.
        (Reshape::Replace, Some(old)) => {
            let altered = alter::alterations(table.name, old, new);
            return change_rows(call, table.name).into_iter().chain(altered).collect();
        }
        (Reshape::Create | Reshape::Alter | Reshape::Replace, _) => {
            with_columns("CREATE TABLE IF NOT EXISTS", table, new)
        }
    };
    let is_bare_creation = table.before.is_none() && matches!(call.action, Action::Overwrite(None));
    statements.extend(change_rows(call, table.name).filter(|_| !is_bare_creation));
    statements
}

/// Whether the rows of one table can replace those of the other, with no new table.
pub fn has_same_shape(old: &Definition, new: &Definition) -> bool {
    old.partitions == new.partitions
        && old.columns.len() == new.columns.len()
        && old.columns.iter().zip(&new.columns).all(|(old, new)| {
            (&old.name, &old.ty, old.generated()) == (&new.name, &new.ty, new.generated())
                && (old.nullable || !new.nullable)
        })
}
