//! An `on_update` column is assigned in every updated row, unless the statement assigns it.

use crate::compile::portable::CLOCKS;
use crate::compile::{Draft, Set, Value, tree};
use crate::diagnostic::{Code, Diagnostic};

/// Adds those assignments. With a `qualifier`, the columns that they read are put behind it.
pub fn assign(draft: &mut Draft, sets: &mut Vec<Set>, qualifier: &[String]) {
    for column in draft.columns() {
        let Some(sql) = draft.declared(column).and_then(|column| column.on_update.as_ref()) else {
            continue;
        };
        if sets.iter().any(|set| set.column == column) {
            continue;
        }
        let mut value = sql.expr.clone();
        tree::edit_references(&mut value, |path| {
            if draft.definition.position(&path[0].value).is_some() {
                path.splice(..0, qualifier.iter().map(|part| tree::ident(part)));
            }
        });
        draft.note(format!("`{}` is set on update to {}", draft.column(column).name, sql.text));
        sets.push(Set { column, fields: Vec::new(), value: Value::Expr(value.into()) });
    }
}

/// Notes a column that an update by name leaves alone, as the source lacks it. DKOps would reset it
/// to its default, and a contract with a clock there probably counts on that.
pub fn keeps_stored_value(draft: &mut Draft, column: usize) {
    let declared = draft.declared(column);
    if declared.is_some_and(|column| column.on_update.is_some() || column.insert_only) {
        return;
    }
    let name = draft.column(column).name.clone();
    draft.note(format!("`{name}` is not in the source, so an update keeps its stored value"));
    let Some(default) = declared.and_then(|column| column.default.as_ref()) else { return };
    if tree::functions(&default.expr).iter().any(|function| CLOCKS.contains(&function.as_str())) {
        let message = format!("an update keeps the stored `{name}`, though its default is a clock");
        draft.warn(
            Diagnostic::warning(Code::ClockDefault, message)
                .label(default.span.clone(), "applies to inserts alone")
                .help(format!(
                    "give the column \"on_update\": {} to stamp each update, or \"insert_only\": true to keep the first value",
                    serde_json::Value::from(default.text.as_str())
                )),
        );
    }
}
