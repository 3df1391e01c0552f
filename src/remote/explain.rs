//! The text of `EXPLAIN` for a write.

use itertools::Itertools;

use super::sql::{self, Table};
use crate::compile::{Action, Reshape, Target, WriterCall};
use crate::contract::{Call, Contract, Limits};
use crate::diagnostic::{Severity, grouped, listed};
use crate::syntax::to_sql;

/// The contract, the call, what the rules changed, what they will check, and the statement as rewritten.
pub fn explain(call: &WriterCall, target: &Target) -> String {
    let warnings = call.warnings.iter().map(|warning| format!("warning: {warning}"));
    let rules = call.notes.iter().cloned().chain(warnings).collect();
    let text = heading(target, call.name(), rules, checked(call, target));
    let location = target.contract.and_then(|contract| contract.location.as_deref());
    let table = Table { name: target.name, location, before: target.live() };
    // That the first write creates the table is among the rules above.
    let is_implied = call.reshape == Reshape::Create
        && !matches!(call.action, Action::Overwrite(_) | Action::ApplyMetadata);
    let statements = match is_implied {
        true => sql::change_rows(call, table.name).into_iter().collect(),
        false => sql::statements(call, &table),
    };
    text + &statements.iter().map(|statement| format!("\n{statement};")).join("")
}

/// The same for a call that has nothing to write, with the reason.
pub fn explain_nothing(call: Call, target: &Target, reason: String) -> String {
    heading(target, call.name(), vec![reason], Vec::new())
}

fn heading(target: &Target, call: &str, rules: Vec<String>, checked: Vec<String>) -> String {
    let contract =
        target.contract.map_or("none, so the table's own schema stands in", Contract::file);
    let sections = [
        ("Table", vec![target.name.to_string()]),
        ("Contract", vec![contract.to_string()]),
        ("Call", vec![call.to_string()]),
        ("Rules", rules),
        ("Checked", checked),
    ];
    let mut text = String::new();
    for (title, lines) in sections {
        for (position, line) in lines.iter().enumerate() {
            let title = if position == 0 { format!("{title}:") } else { String::new() };
            text += &format!("{title:10}{line}\n");
        }
    }
    text
}

fn checked(call: &WriterCall, target: &Target) -> Vec<String> {
    let stored =
        call.requirements.iter().map(|needed| format!("{}, on the stored rows", needed.what));
    let mut lines: Vec<_> = stored.collect();
    if call.action.writes_rows() {
        let columns = &call.rules.columns;
        let required = columns.iter().filter(|column| !column.nullable).map(|column| &column.name);
        let key = call.rules.key.iter().map(|&column| &columns[column].name);
        for (rule, names) in [("NOT NULL", listed(required)), ("primary key", listed(key))] {
            lines.extend((!names.is_empty()).then(|| format!("{rule}: {names}")));
        }
    }
    lines.extend(call.rules.checks.iter().map(|check| {
        let severity = if check.severity == Severity::Warning { " (warns)" } else { "" };
        format!("check `{}`{severity}: {}", check.name, to_sql(&check.condition))
    }));
    if let Some(contract) = target.contract
        && !matches!(call.action, Action::Append(_) | Action::ApplyMetadata | Action::Nothing)
    {
        let Limits { max_deleted_rows, max_deleted_fraction, max_updated_fraction } =
            contract.limits;
        lines.extend(max_deleted_rows.map(|rows| format!("max_deleted_rows: {}", grouped(rows))));
        lines.extend(max_deleted_fraction.map(|share| format!("max_deleted_fraction: {share}")));
        lines.extend(max_updated_fraction.map(|share| format!("max_updated_fraction: {share}")));
    }
    lines
}
