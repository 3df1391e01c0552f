//! `schemaHints` for a part of a column: `place.zip STRING`, `lines.element.price DECIMAL(9,2)`.

use crate::types::{Field, SqlType, same_name};

/// The type of one part of a column.
pub struct NestedHint {
    pub column: String,
    /// The way from the column to the part. It enters an array by `element`, a map by `key` or `value`.
    pub path: Vec<String>,
    pub ty: SqlType,
}

impl NestedHint {
    /// Changes the part's type. What the files lack on the way to it is added.
    pub fn apply(&self, column: &mut SqlType) {
        *self.path.iter().fold(column, |ty, step| enter(ty, step)) = self.ty.clone();
    }
}

fn enter<'a>(ty: &'a mut SqlType, step: &str) -> &'a mut SqlType {
    match (ty, step.to_lowercase().as_str()) {
        (SqlType::Array(part), "element")
        | (SqlType::Map(part, _), "key")
        | (SqlType::Map(_, part), "value") => part,
        (SqlType::Struct(fields), _) => {
            let known = fields.iter().position(|field| same_name(&field.name, step));
            let at = known.unwrap_or_else(|| {
                fields.push(Field::new(step, SqlType::String));
                fields.len() - 1
            });
            &mut fields[at].ty
        }
        (other, name) => {
            *other = match name {
                "element" => SqlType::Array(SqlType::String.into()),
                _ => SqlType::Struct(Vec::new()),
            };
            enter(other, step)
        }
    }
}
