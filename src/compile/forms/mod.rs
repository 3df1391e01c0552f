//! Each form of statement to its action.

mod alter;
mod alter_columns;
mod assign;
mod clauses;
mod create;
mod grant;
mod insert;
mod merge;
mod upsert;

pub use assign::assigned_path;
use sqlparser::ast::Ident;

use super::{Action, Draft, PartitionOverwrite, difference, rules};
use crate::contract::{Call, Contract};
use crate::diagnostic::Result;
use crate::syntax::{
    Assignment, CopyInto, Delete, Insert, InsertColumns, InsertMode, MergeAction, Upsert, Write,
    WriteKind,
};

pub async fn action(draft: &mut Draft<'_>, write: &Write) -> Result<Action> {
    let changes_rows = call_of(write, None) != Call::ApplyMetadata;
    if !matches!(write.kind, WriteKind::Create(_)) {
        rules::creation::start(draft, &write.table)?;
        // A change of metadata may be the very repair, so drift does not stop it.
        if changes_rows {
            rules::drift::check(draft)?;
        }
    }
    let metadata = |changed: Result<()>| changed.map(|()| Action::ApplyMetadata);
    match &write.kind {
        WriteKind::Create(create) => create::create(draft, &write.table, create).await,
        WriteKind::Insert(insert) => insert::insert(draft, insert).await,
        WriteKind::CopyInto(copy) => insert::copy_into(draft, copy).await,
        WriteKind::Truncate { partition } => insert::truncate(draft, partition),
        WriteKind::Merge(merge) => merge::merge(draft, merge).await,
        WriteKind::Upsert(upsert) => upsert::upsert(draft, upsert).await,
        WriteKind::Update(update) => assign::update(draft, update),
        WriteKind::Delete(Delete { alias, filter }) => {
            Ok(Action::Delete { alias: alias.clone(), filter: assign::screened(filter)? })
        }
        WriteKind::Alter(change) => metadata(alter::alter(draft, change).await),
        WriteKind::Grant(grant) => metadata(grant::grant(draft, grant)),
        WriteKind::Revoke(grant) => metadata(grant::revoke(draft, grant)),
        WriteKind::ApplyContract => metadata(difference::apply(draft)),
    }
}

/// Refuses what [`action`] is sure to, where the contract and the statement's own lists tell.
pub fn foresee(draft: &mut Draft, contract: &Contract, write: &Write) -> Result<()> {
    let assigned = |draft: &Draft, assignments: &[Assignment], alias: &Option<Ident>| {
        let qualifier = draft.target.qualifier(alias.as_ref());
        let is_column = |name: &str| contract.column(name).is_some();
        let paths = assignments.iter().map(|set| assigned_path(&set.target, &qualifier, is_column));
        paths.filter_map(<[Ident]>::first).try_for_each(|name| draft.find(name).map(drop))
    };
    match &write.kind {
        WriteKind::Upsert(upsert) if upsert.keys.is_empty() && contract.primary_key.is_empty() => {
            Err(upsert::needs_key(draft.target.name))
        }
        // The table may have more columns than its contract declares.
        _ if contract.merge_schema => Ok(()),
        WriteKind::Create(create) => create::agree(draft, contract, create),
        WriteKind::Insert(Insert { columns: InsertColumns::Listed(columns), .. })
        | WriteKind::CopyInto(CopyInto { columns, .. }) => draft.find_each(columns).map(drop),
        WriteKind::Upsert(Upsert { keys, update, insert_only, query: _ }) => {
            [keys, update, insert_only]
                .iter()
                .try_for_each(|names| draft.find_each(names).map(drop))
        }
        WriteKind::Update(update) => assigned(draft, &update.assignments, &update.alias),
        WriteKind::Merge(merge) => {
            merge.clauses.iter().try_for_each(|clause| match &clause.action {
                MergeAction::Update(sets) | MergeAction::Insert(sets) => {
                    assigned(draft, sets, &merge.alias)
                }
                _ => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

/// The call that a statement compiles to, as far as its form tells.
pub fn call_of(write: &Write, mode: Option<PartitionOverwrite>) -> Call {
    match &write.kind {
        WriteKind::Create(_) => Call::Overwrite,
        WriteKind::Insert(insert) => match (&insert.mode, mode) {
            (InsertMode::Append, _) => Call::Append,
            (InsertMode::Overwrite, None) if insert.partition.is_empty() => Call::Overwrite,
            (InsertMode::Overwrite, Some(PartitionOverwrite::Static))
                if insert.partition.iter().all(|named| named.value.is_none()) =>
            {
                Call::Overwrite
            }
            _ => Call::OverwritePartition,
        },
        WriteKind::CopyInto(_) => Call::Append,
        WriteKind::Truncate { partition } if partition.is_empty() => Call::Overwrite,
        WriteKind::Truncate { .. } => Call::OverwritePartition,
        WriteKind::Merge(_) | WriteKind::Upsert(_) => Call::Upsert,
        WriteKind::Update(_) => Call::Update,
        WriteKind::Delete(_) => Call::Delete,
        WriteKind::Alter(_)
        | WriteKind::Grant(_)
        | WriteKind::Revoke(_)
        | WriteKind::ApplyContract => Call::ApplyMetadata,
    }
}
