//! An insert-only column is set by an insert, and never by an update.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Span;

use crate::compile::forms::assigned_path;
use crate::compile::{Draft, Policy, Target};
use crate::contract::{Column, Contract};
use crate::diagnostic::{Code, Diagnostic, Result, listed};
use crate::syntax::{Assignment, MergeAction, Write, WriteKind};

const REPAIR: &str = "for a repair, pass `--override insert_only`";

/// Refuses an `UPDATE` of such a column, and a clause that assigns nothing else.
pub fn screen(write: &Write, target: &Target, policy: &Policy) -> Result<()> {
    let Some(contract) = target.contract.filter(|_| !policy.overrides.insert_only) else {
        return Ok(());
    };
    let assigned = |assignment: &Assignment, alias: &Option<Ident>| {
        let qualifier = target.qualifier(alias.as_ref());
        let is_column = |name: &str| contract.column(name).is_some();
        assigned_path(&assignment.target, &qualifier, is_column).first().cloned()
    };
    match &write.kind {
        WriteKind::Update(update) => {
            for name in update.assignments.iter().filter_map(|a| assigned(a, &update.alias)) {
                if let Some(column) = protected(contract, &name) {
                    let message =
                        format!("`{}` is insert-only, so UPDATE cannot set it", column.name);
                    return Err(declared(message, column)
                        .near(name.span)
                        .help(format!("take it out of SET; {REPAIR}")));
                }
            }
            Ok(())
        }
        WriteKind::Merge(merge) => merge.clauses.iter().try_for_each(|clause| {
            let MergeAction::Update(assignments) = &clause.action else { return Ok(()) };
            let names: Vec<_> =
                assignments.iter().filter_map(|a| assigned(a, &merge.alias)).collect();
            require_other(contract, &names, clause.span)
        }),
        WriteKind::Upsert(upsert) => require_other(contract, &upsert.update, Span::empty()),
        _ => Ok(()),
    }
}

fn protected<'a>(contract: &'a Contract, name: &Ident) -> Option<&'a Column> {
    contract.column(&name.value).filter(|column| column.insert_only)
}

fn require_other(contract: &Contract, assigned: &[Ident], clause: Span) -> Result<()> {
    let columns: Option<Vec<_>> = assigned.iter().map(|name| protected(contract, name)).collect();
    match columns.filter(|columns| !columns.is_empty()) {
        Some(columns) => {
            let names = listed(columns.iter().map(|column| &column.name));
            Err(nothing_to_set(&names).label(columns[0].span.clone(), "declared here").near(clause))
        }
        None => Ok(()),
    }
}

/// The error for an update that is left empty once these insert-only columns are taken out.
pub fn nothing_to_set(insert_only: &str) -> Diagnostic {
    let message =
        format!("the update has nothing left to set without the insert-only {insert_only}");
    Diagnostic::error(Code::InsertOnly, message).help(format!(
        "to add new rows alone, write a MERGE with only `WHEN NOT MATCHED THEN INSERT *`; {REPAIR}"
    ))
}

/// Whether an update must leave this column alone. `named` is where the statement assigns it, if it does.
pub fn withholds(draft: &mut Draft, column: usize, named: Option<&Ident>) -> bool {
    let Some(column) = draft.declared(column).filter(|column| column.insert_only) else {
        return false;
    };
    let name = &column.name;
    if draft.policy.overrides.insert_only {
        draft.note(format!(
            "`{name}` is insert-only, and is updated under `--override insert_only`"
        ));
        return false;
    }
    draft.note(format!("`{name}` is insert-only, and is left out of the update"));
    if let Some(named) = named {
        let message = format!("`{name}` is insert-only, so its assignment is dropped");
        draft.warn(
            declared(message, column).near(named.span).help(format!("take it out; {REPAIR}")),
        );
    }
    true
}

fn declared(message: String, column: &Column) -> Diagnostic {
    Diagnostic::error(Code::InsertOnly, message).label(column.span.clone(), "declared here")
}
