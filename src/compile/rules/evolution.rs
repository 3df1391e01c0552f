//! When a write may add columns to its table: under `merge_schema`, or with no contract, on request.

use crate::compile::{Draft, declared};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::Column;
use crate::types::{Field, SqlType, same_name};

/// What a statement says of columns that its table lacks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Evolution {
    /// An append or a partition overwrite, which `merge_schema` alone lets add columns.
    Append {
        asked: bool,
    },
    /// A `MERGE`, which has to ask as well.
    Merge {
        asked: bool,
    },
    /// An overwrite, which adds columns only to a table with no contract.
    Overwrite {
        asked: bool,
    },
    Never,
}

impl Evolution {
    pub fn adds_columns(self, draft: &Draft) -> bool {
        use Evolution::*;
        match (self, draft.target.contract) {
            (Append { asked } | Merge { asked } | Overwrite { asked }, None) => asked,
            (Append { asked: _ } | Merge { asked: true }, Some(contract)) => contract.merge_schema,
            _ => false,
        }
    }

    /// How a column could come to be in the table, as a line of help.
    pub fn advice(self, draft: &Draft) -> String {
        let table = draft.target.name;
        let Some(contract) = draft.target.contract else {
            return format!(
                "or add it to the table: ALTER TABLE {table} ADD COLUMN .., WITH SCHEMA EVOLUTION, or COPY_OPTIONS ('mergeSchema' = 'true')"
            );
        };
        let file = contract.file();
        match (self, contract.merge_schema) {
            (_, true) => format!(
                "or add it first: under merge_schema, an append, MERGE WITH SCHEMA EVOLUTION or `ALTER TABLE {table} ADD COLUMN` does"
            ),
            (Evolution::Append { .. } | Evolution::Merge { asked: true }, false) => {
                format!("or declare it in {file}, or set \"merge_schema\": true there")
            }
            _ => format!("or declare it in {file}"),
        }
    }
}

/// Whether someone chose this name, as opposed to `col2` or `(a + 1)`.
pub fn is_chosen_name(name: &str) -> bool {
    let is_numbered = name.strip_prefix("col").is_some_and(|number| number.parse::<u32>().is_ok());
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !is_numbered
}

/// Adds a nullable column after the others, and gives its position.
pub fn add_column(draft: &mut Draft, name: &str, ty: &SqlType) -> Result<usize> {
    if ty.any(&|ty| *ty == SqlType::Void) {
        return Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("the new column `{name}` has no type, as it holds a bare NULL"),
        )
        .help("give it one: CAST(NULL AS STRING)"));
    }
    draft.note(format!("`{name}` {ty} is added to the table"));
    draft.definition.columns.push(Column::new(name, declared::nullable(ty)));
    Ok(draft.definition.columns.len() - 1)
}

/// Adds to a column's structs the fields that only the source's have, unless the contract spells the type out.
pub fn widen(draft: &mut Draft, evolution: Evolution, column: usize, source: &SqlType) {
    let is_fixed = draft.declared(column).is_some_and(|column| column.ty.exact().is_some());
    if is_fixed || !evolution.adds_columns(draft) {
        return;
    }
    draft.optional_fields = true;
    let Column { name, ty, .. } = &mut draft.definition.columns[column];
    if add_fields(ty, source) {
        let note = format!("`{name}` becomes {ty}");
        draft.note(note);
    }
}

fn add_fields(ty: &mut SqlType, source: &SqlType) -> bool {
    match (ty, source) {
        (SqlType::Array(element), SqlType::Array(source)) => add_fields(element, source),
        (SqlType::Map(_, value), SqlType::Map(_, source)) => add_fields(value, source),
        // Fields that nobody named go by position.
        (SqlType::Struct(fields), SqlType::Struct(sources))
            if sources.iter().all(|field| is_chosen_name(&field.name)) =>
        {
            let mut grew = false;
            for source in sources {
                grew |= match fields.iter_mut().find(|field| same_name(&field.name, &source.name)) {
                    Some(field) => add_fields(&mut field.ty, &source.ty),
                    None => {
                        fields.push(Field::new(&source.name, declared::nullable(&source.ty)));
                        true
                    }
                };
            }
            grew
        }
        _ => false,
    }
}
