//! `APPLY CONTRACT`: makes the changes that lose nothing, and says which it leaves.

use itertools::Itertools;

use super::{Change, Edit, difference, rewrite_advice};
use crate::compile::declared::{self, Origins};
use crate::compile::{Draft, WriterCall};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::governance;
use crate::store::{Column, Definition};

/// The changes of a call whose requirements the rows have yet to meet.
#[derive(Debug, Clone)]
pub struct Pending {
    /// The table with every change made that has no requirement.
    certain: Definition,
    has_certain_change: bool,
    /// One for each of the call's requirements.
    edits: Vec<Edit>,
}

pub fn apply(draft: &mut Draft) -> Result<()> {
    let table = draft.target.name;
    let Some(contract) = draft.target.contract else {
        return Err(Diagnostic::error(
            Code::NoContract,
            format!("{table} has no contract to apply"),
        )
        .help(format!("write one: CREATE CONTRACT {table} FROM {table}")));
    };
    let Some(old) = draft.target.live() else { return Ok(()) };
    let (blocked, safe): (Vec<_>, Vec<_>) =
        difference(contract, Some(old))?.into_iter().partition(|change| change.lossy);
    if let Some(first) = blocked.first() {
        let changes = blocked.iter().join("; ");
        let message =
            format!("APPLY CONTRACT leaves what would lose data or need a rewrite: {changes}");
        let problem = Diagnostic::error(Code::Drift, message)
            .label(first.declared.clone(), "the contract")
            .help(rewrite_advice(table, contract, &blocked));
        if safe.is_empty() {
            return Err(problem);
        }
        draft.warn(problem);
    }
    if safe.is_empty() {
        draft.note("the table is in line with its contract");
        return Ok(());
    }
    let mut pending =
        Pending { certain: old.clone(), has_certain_change: false, edits: Vec::new() };
    // Requests for a protocol are not among the changes, as the table does not show them.
    let requests = declared::properties(contract)?
        .into_iter()
        .filter(|(key, _)| !old.properties.contains_key(key));
    pending.certain.properties.extend(requests);
    for change in safe {
        draft.note(change.to_string());
        let Change { edit: Some(edit), requirement, .. } = change else { continue };
        match requirement {
            Some(requirement) => {
                draft.requirements.push(requirement);
                pending.edits.push(edit);
            }
            None => {
                edit.make(&mut pending.certain);
                pending.has_certain_change = true;
            }
        }
    }
    draft.definition = pending.with(|_| true);
    Origins::record(contract, Some(old), &mut draft.definition)?;
    Origins::copy(&draft.definition, &mut pending.certain);
    draft.pending = Some(pending);
    Ok(())
}

impl Pending {
    fn with(&self, is_met: impl Fn(usize) -> bool) -> Definition {
        let mut definition = self.certain.clone();
        let met = self.edits.iter().enumerate().filter(|(position, _)| is_met(*position));
        met.for_each(|(_, edit)| edit.make(&mut definition));
        definition
    }
}

impl WriterCall {
    /// What is left of the call once the rows have failed these of its requirements. `APPLY CONTRACT`
    /// goes on with its other changes, if it has any. Every other call fails.
    pub fn without_unmet(mut self, failures: Vec<(usize, Diagnostic)>) -> Result<WriterCall> {
        let Some((_, first)) = failures.first() else { return Ok(self) };
        let has_more =
            |pending: &Pending| pending.has_certain_change || pending.edits.len() > failures.len();
        let Some(pending) = self.pending.take().filter(has_more) else { return Err(first.clone()) };
        self.definition =
            pending.with(|position| failures.iter().all(|(failed, _)| *failed != position));
        self.requirements.clear();
        self.warnings.extend(failures.into_iter().map(|(_, failure)| {
            failure.context("APPLY CONTRACT leaves a change out").with_severity(Severity::Warning)
        }));
        Ok(self)
    }
}

impl Edit {
    fn make(&self, table: &mut Definition) {
        let mut edit_column = |name: &str, edit: &dyn Fn(&mut Column)| {
            if let Some(position) = table.position(name) {
                edit(&mut table.columns[position]);
            }
        };
        match self {
            Edit::Type(name, ty) => edit_column(name, &|column| column.ty = ty.clone()),
            Edit::Nullable(name, nullable) => {
                edit_column(name, &|column| column.nullable = *nullable)
            }
            Edit::ColumnComment(name, comment) => {
                edit_column(name, &|column| column.comment = Some(comment.clone()))
            }
            Edit::Mask(name, mask) => {
                edit_column(name, &|column| governance::record_mask(column, mask.as_deref()))
            }
            Edit::AddColumn { column, after } => {
                let previous = after.iter().rev().find_map(|name| table.position(name));
                table.columns.insert(previous.map_or(0, |previous| previous + 1), column.clone());
            }
            Edit::Comment(comment) => table.comment = Some(comment.clone()),
            Edit::Property(key, Some(value)) => {
                _ = table.properties.insert(key.clone(), value.clone())
            }
            Edit::Property(key, None) => _ = table.properties.remove(key),
            Edit::Access(access) => access.record(table),
        }
    }
}
