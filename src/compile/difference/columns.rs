//! Differences in columns and partitioning.

use super::{Change, ChangeKind, Edit, transition};
use crate::compile::{Requirement, declared};
use crate::contract::{self, Contract};
use crate::diagnostic::{Result, listed};
use crate::governance::recorded_mask;
use crate::store::{Column, Definition};
use crate::syntax::quote_string;
use crate::types::same_name;

/// The differences that are drift.
pub fn of_shape(contract: &Contract, table: &Definition) -> Vec<Change> {
    let mut changes = Vec::new();
    for (position, column) in contract.columns.iter().enumerate() {
        changes.extend(match table.position(&column.name) {
            None => Some(missing(column, &contract.columns[..position])),
            Some(stored) => other_type(column, &table.columns[stored]),
        });
    }
    let extra = table.columns.iter().filter(|column| contract.column(&column.name).is_none());
    changes.extend(extra.filter(|_| !contract.merge_schema).map(|Column { name, ty, .. }| {
        Change::new(
            ChangeKind::Remove,
            format!("column `{name}` {ty}"),
            contract.span_of("columns"),
            None,
        )
        .drift(format!("it has the undeclared column `{name}`"))
    }));
    let (old, new) = (&table.partitions, &contract.partitions);
    if old.len() != new.len() || old.iter().zip(new).any(|(old, new)| !same_name(old, new)) {
        let [old, new] =
            [old, new].map(|names| if names.is_empty() { "nothing".into() } else { listed(names) });
        let text = format!("partitioning: {old} -> {new}");
        changes.push(
            Change::new(ChangeKind::Alter, text, contract.span_of("partitions"), None)
                .drift(format!("it is partitioned by {old}, not {new}")),
        );
    }
    changes
}

pub fn describe(column: &contract::Column) -> String {
    let not_null = if column.nullable { "" } else { " NOT NULL" };
    let mask = column.mask.as_ref().map(|mask| format!(" MASK {mask}")).unwrap_or_default();
    format!("column `{}` {}{not_null}{mask}", column.name, column.ty)
}

/// The rows that are there would have no value, so only a nullable column can be added.
fn missing(column: &contract::Column, before: &[contract::Column]) -> Change {
    let edit = column.ty.settle(None).filter(|_| column.nullable).map(|ty| Edit::AddColumn {
        column: Column { ty, ..declared::column(column, None) },
        after: before.iter().map(|column| column.name.clone()).collect(),
    });
    Change::new(ChangeKind::Add, describe(column), column.span.clone(), edit)
        .drift(format!("it lacks the column `{}`", column.name))
}

fn other_type(column: &contract::Column, stored: &Column) -> Option<Change> {
    if column.ty.accepts(&stored.ty) {
        return None;
    }
    let (name, old, new) = (&column.name, &stored.ty, &column.ty);
    let in_place = new
        .exact()
        .and_then(|ty| Some((Edit::Type(name.clone(), ty.clone()), declared::retype(stored, ty)?)));
    let (edit, requirement) = in_place.unzip();
    let change = Change::new(
        ChangeKind::Alter,
        format!("type of `{name}`: {old} -> {new}"),
        column.span.clone(),
        edit,
    );
    Some(change.drift(format!("`{name}` is {old}, not {new}")).requiring(requirement.flatten()))
}

/// The differences in the nullability, comments and masks of the columns that the table has.
pub fn of_details(contract: &Contract, table: &Definition) -> Result<Vec<Change>> {
    let origins = declared::Origins::recorded(table)?;
    let mut changes = Vec::new();
    for stored in &table.columns {
        let (name, column) = (&stored.name, contract.column(&stored.name));
        let span = column.map_or(&contract.span, |column| &column.span);
        let change = |(kind, text), edit| Change::new(kind, text, span.clone(), Some(edit));
        if let Some(column) = column.filter(|column| column.nullable != stored.nullable) {
            let kind = if column.nullable { ChangeKind::Remove } else { ChangeKind::Add };
            let edit = Edit::Nullable(name.clone(), column.nullable);
            let requirement = (!column.nullable).then(|| Requirement::not_null(name));
            changes
                .push(change((kind, format!("NOT NULL on `{name}`")), edit).requiring(requirement));
        }
        if let Some(comment) = column.and_then(|column| column.comment.as_ref()) {
            let old = stored.comment.as_deref().map(quote_string);
            let step =
                transition(&format!("comment on `{name}`"), old, Some(quote_string(comment)));
            changes.extend(
                step.map(|step| change(step, Edit::ColumnComment(name.clone(), comment.clone()))),
            );
        }
        let mask = column.and_then(|column| column.mask.as_ref()).map(ToString::to_string);
        if mask.is_some() || origins.masks.contains(&name.to_lowercase()) {
            let old = recorded_mask(stored).map(String::from);
            let step = transition(&format!("mask on `{name}`"), old, mask.clone());
            changes.extend(step.map(|step| change(step, Edit::Mask(name.clone(), mask))));
        }
    }
    Ok(changes)
}
