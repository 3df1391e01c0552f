//! How a table differs from its contract, as a list of changes.
//!
//! One list serves three ends: the drift that stops a write, the diff that `writ plan` shows, and
//! the work of `APPLY CONTRACT`. Where the contract is silent, as on a comment, the table may say more.

mod apply;
mod columns;
mod settings;

use std::fmt;

pub use apply::{Pending, apply};
pub use columns::of_shape;

use super::{Requirement, declared};
use crate::contract::Contract;
use crate::diagnostic::{Result, Span, listed};
use crate::governance::{self, Access};
use crate::store::{Column, Definition};
use crate::types::SqlType;

/// One step from a table towards its contract.
#[derive(Debug, Clone)]
pub struct Change {
    /// Whether it adds, alters or removes.
    pub kind: ChangeKind,
    /// What is added, altered or removed: ``column `note` STRING``.
    pub text: String,
    /// It would lose data or need the rows rewritten, so it is never applied.
    pub lossy: bool,
    /// The table takes no rows until it is made.
    pub drift: bool,
    /// For drift, the state of things: ``it lacks `note` ``.
    pub(super) cause: String,
    pub(super) declared: Span,
    edit: Option<Edit>,
    requirement: Option<Requirement>,
}

/// What a change does to its subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// The table lacks it.
    Add,
    /// The table has it otherwise.
    Alter,
    /// The contract no longer declares it.
    Remove,
}

/// A change as an edit of the definition. Columns go by name.
#[derive(Debug, Clone)]
enum Edit {
    /// A new column, after the last of those that the contract has before it.
    AddColumn {
        column: Column,
        after: Vec<String>,
    },
    Type(String, SqlType),
    Nullable(String, bool),
    ColumnComment(String, String),
    Mask(String, Option<String>),
    Comment(String),
    Property(String, Option<String>),
    Access(Access),
}

/// The changes that would bring a table in line with its contract. With no table, its creation.
pub fn difference(contract: &Contract, table: Option<&Definition>) -> Result<Vec<Change>> {
    let Some(table) = table.filter(|table| !governance::is_dropped(table)) else {
        return creation(contract);
    };
    let mut changes = of_shape(contract, table);
    changes.extend(columns::of_details(contract, table)?);
    changes.extend(settings::of_settings(contract, table, &changes)?);
    Ok(changes)
}

fn creation(contract: &Contract) -> Result<Vec<Change>> {
    let mut changes =
        vec![Change::new(ChangeKind::Add, "table".into(), contract.span.clone(), None)];
    changes.extend(contract.columns.iter().map(|column| {
        Change::new(ChangeKind::Add, columns::describe(column), column.span.clone(), None)
    }));
    if !contract.partitions.is_empty() {
        let text = format!("partitioning by {}", listed(&contract.partitions));
        changes.push(Change::new(ChangeKind::Add, text, contract.span_of("partitions"), None));
    }
    let columns = declared::definition(contract, None)?.columns;
    changes.extend(settings::of_settings(
        contract,
        &Definition { columns, ..Definition::default() },
        &[],
    )?);
    Ok(changes)
}

/// What to do about drift that `APPLY CONTRACT` cannot mend.
pub fn rewrite_advice(table: &str, contract: &Contract, changes: &[Change]) -> String {
    let file = contract.file();
    let is_missing = |span: &Span| {
        changes.iter().any(|change| change.kind == ChangeKind::Add && change.declared == *span)
    };
    let untyped = contract.columns.iter().find(|column| {
        column.nullable && column.ty.settle(None).is_none() && is_missing(&column.span)
    });
    match untyped {
        Some(column) => format!(
            "the type of `{}` is a bare {}: spell it out in {file}, or in ALTER TABLE {table} ADD COLUMN",
            column.name, column.ty
        ),
        None => format!(
            "change {file} to fit the table, or rewrite the table to fit it: CREATE OR REPLACE TABLE {table} AS SELECT .. FROM {table}"
        ),
    }
}

impl Change {
    fn new(kind: ChangeKind, text: String, declared: Span, edit: Option<Edit>) -> Self {
        Self {
            kind,
            text,
            lossy: false,
            drift: false,
            cause: String::new(),
            declared,
            edit,
            requirement: None,
        }
    }

    /// Marks the change as drift. Without an edit that makes it, it is lossy.
    fn drift(self, cause: String) -> Self {
        Self { drift: true, lossy: self.edit.is_none(), cause, ..self }
    }

    fn requiring(self, requirement: Option<Requirement>) -> Self {
        Self { requirement, ..self }
    }
}

/// As a line of a diff: ``+ column `note` STRING``.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.kind {
            ChangeKind::Add => '+',
            ChangeKind::Alter => '~',
            ChangeKind::Remove => '-',
        };
        write!(f, "{sign} {}", self.text)
    }
}

/// A setting that goes from `old` to `new`, in words. `None` if it stays.
fn transition(
    subject: &str,
    old: Option<String>,
    new: Option<String>,
) -> Option<(ChangeKind, String)> {
    match (old, new) {
        (None, Some(new)) => Some((ChangeKind::Add, format!("{subject}: {new}"))),
        (Some(old), None) => Some((ChangeKind::Remove, format!("{subject}: {old}"))),
        (Some(old), Some(new)) if old != new => {
            Some((ChangeKind::Alter, format!("{subject}: {old} -> {new}")))
        }
        _ => None,
    }
}
