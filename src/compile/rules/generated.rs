//! A generated column always equals its expression: it is computed, or else checked.

use sqlparser::ast::BinaryOperator;

use crate::compile::{Check, Draft, Set, Value, tree};
use crate::diagnostic::{Result, Severity};
use crate::syntax::to_sql;

/// If the statement gives a generated column a value, adds the check that it is the right one.
pub fn check_given(draft: &mut Draft, column: usize, value: &Value) -> Result<()> {
    let Some(expr) = draft.generated(column)?.filter(|_| !matches!(value, Value::Derived(_)))
    else {
        return Ok(());
    };
    let column = draft.column(column);
    let name = format!("{} GENERATED ALWAYS AS ({})", column.name, to_sql(&expr));
    let (given, computed) = (tree::column(&[], &column.name), tree::cast(expr, &column.ty));
    if !draft.checks.iter().any(|check| check.name == name) {
        draft.checks.push(Check {
            name,
            condition: tree::binary(given, BinaryOperator::Spaceship, computed),
            severity: Severity::Error,
            stored: false,
            declared: None,
            outdated: false,
        });
    }
    Ok(())
}

/// Makes an update compute anew each generated column that reads a column it assigns.
pub fn follow(draft: &mut Draft, sets: &mut Vec<Set>) -> Result<()> {
    for set in sets.iter() {
        check_given(draft, set.column, &set.value)?;
    }
    for column in draft.columns() {
        let Some(expr) = draft.generated(column)? else { continue };
        let is_stale = sets.iter().any(|set| tree::reads(&expr, &draft.column(set.column).name));
        if is_stale && sets.iter().all(|set| set.column != column) {
            draft.note(format!("`{}` is computed as {}", draft.column(column).name, to_sql(&expr)));
            sets.push(Set { column, fields: Vec::new(), value: Value::Derived(expr.into()) });
        }
    }
    Ok(())
}
