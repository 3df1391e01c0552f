//! The rules that the rows answer: NOT NULL, checks and the key. Here they are only gathered.

use sqlparser::ast::Ident;

use super::by_name;
use crate::compile::{Action, Check, Draft, RowRules, declared, portable};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::store::Definition;
use crate::syntax::{parse_expr, quote_name, to_sql};
use crate::types::Field;

/// Refuses an insert that would leave a NOT NULL column empty, whatever its rows.
pub fn require_nullable(draft: &Draft, column: usize) -> Result<()> {
    let Field { name, nullable: false, .. } = enforced(draft, column) else { return Ok(()) };
    let message = format!("`{name}` is NOT NULL and has no default, and the insert leaves it out");
    let error = Diagnostic::error(Code::NotNull, message)
        .help(format!("give {} a value in the insert", quote_name(&name)));
    Err(match draft.declared(column) {
        Some(declared) => error.label(declared.span.clone(), "declared here"),
        None => error,
    })
}

/// Refuses a column list without a NOT NULL column that neither the contract nor the `stored` table fills.
pub fn require_given(draft: &Draft, stored: Option<&Definition>, given: &[Ident]) -> Result<()> {
    for column in draft.columns() {
        let name = &draft.column(column).name;
        let stored = stored.and_then(|table| Some(&table.columns[table.position(name)?]));
        let is_filled = draft.default(column)?.is_some()
            || stored.is_some_and(|stored| stored.generated().or(stored.default_value()).is_some());
        if !is_filled && !by_name::lists(given, name) {
            require_nullable(draft, column)?;
        }
    }
    Ok(())
}

pub fn collect(draft: &mut Draft, action: &Action) -> Result<RowRules> {
    let columns = draft.columns().map(|column| enforced(draft, column)).collect();
    if !action.writes_rows() {
        return Ok(RowRules { columns, ..RowRules::default() });
    }
    let key = draft.target.contract.iter().flat_map(|contract| &contract.primary_key);
    let key = key.filter_map(|name| draft.definition.position(name)).collect();
    let mut checks = checks(draft)?;
    checks.append(&mut draft.checks);
    Ok(RowRules { columns, checks, key, optional_fields: draft.optional_fields })
}

/// A column under the stricter of its table and its contract.
fn enforced(draft: &Draft, column: usize) -> Field {
    let stored = draft.column(column);
    let mut field =
        Field { nullable: stored.nullable, ..Field::new(&stored.name, stored.ty.clone()) };
    if let Some(column) = draft.declared(column) {
        field.nullable &= column.nullable;
        if let Some(ty) = column.ty.exact() {
            declared::tighten(&mut field.ty, ty);
        }
    }
    field
}

/// The contract's checks, and then those of the table's constraints that are not among them.
fn checks(draft: &Draft) -> Result<Vec<Check>> {
    let declared = draft.target.contract.iter().flat_map(|contract| &contract.checks);
    let declared = declared.map(|check| Check {
        name: check.name.clone(),
        condition: check.expr.expr.clone(),
        severity: check.severity,
        stored: false,
        declared: Some(check.span.clone()),
        outdated: false,
    });
    let mut checks: Vec<_> = declared.collect();
    let origins = declared::Origins::recorded(&draft.definition)?;
    for (name, sql) in draft.definition.constraints() {
        let condition =
            parse_expr(&sql).map_err(|error| error.context(format!("the constraint `{name}`")))?;
        let is_same = |check: &&mut Check| {
            check.severity == Severity::Error && to_sql(&check.condition) == to_sql(&condition)
        };
        match checks.iter_mut().find(is_same) {
            Some(check) => check.stored = true,
            None => checks.push(Check {
                outdated: draft.target.contract.is_some()
                    && origins.properties.contains(&portable::key(&name)),
                name,
                condition,
                severity: Severity::Error,
                stored: true,
                declared: None,
            }),
        }
    }
    Ok(checks)
}
