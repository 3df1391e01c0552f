//! Each form of statement to its action.

mod alter;
mod alter_columns;
mod assign;
mod clauses;
mod create;
mod foresee;
mod grant;
mod insert;
mod merge;
mod upsert;

pub use assign::assigned_path;
pub use foresee::foresee;

use super::{Action, Draft, PartitionOverwrite, difference, rules};
use crate::contract::Call;
use crate::diagnostic::Result;
use crate::syntax::{Delete, InsertMode, Write, WriteKind};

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
