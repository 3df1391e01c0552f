//! What a statement is sure to be refused for, as far as the contract and its own lists tell.

use sqlparser::ast::Ident;

use super::{assigned_path, create, upsert};
use crate::compile::Draft;
use crate::compile::rules::rows;
use crate::contract::Contract;
use crate::diagnostic::{Code, Result};
use crate::store::Definition;
use crate::syntax::{
    Assignment, CopyInto, Insert, InsertColumns, MergeAction, Upsert, Write, WriteKind,
};

/// `draft` is of the table as `contract` would create it, and `stored` the real one, if that is known.
pub async fn foresee(
    draft: &mut Draft<'_>,
    contract: &Contract,
    stored: Option<&Definition>,
    write: &Write,
) -> Result<()> {
    match &write.kind {
        // Any other fault may be gone by the statement's turn.
        WriteKind::Alter(_) | WriteKind::Grant(_) | WriteKind::Revoke(_) => {
            match super::action(draft, write).await {
                Err(error) if error.code == Code::Contradiction => Err(error),
                _ => Ok(()),
            }
        }
        WriteKind::Upsert(upsert) if upsert.keys.is_empty() && contract.primary_key.is_empty() => {
            Err(upsert::needs_key(draft.target.name))
        }
        kind => {
            // Otherwise the table may have more columns than its contract declares.
            if !contract.merge_schema {
                require_declared(draft, contract, kind)?;
            }
            let lists = inserted_columns(draft, kind);
            lists.iter().try_for_each(|given| rows::require_given(draft, stored, given))
        }
    }
}

fn require_declared(draft: &mut Draft, contract: &Contract, write: &WriteKind) -> Result<()> {
    let find_assigned = |draft: &Draft, sets: &[Assignment], alias: &Option<Ident>| {
        assigned(draft, sets, alias).iter().try_for_each(|name| draft.find(name).map(drop))
    };
    match write {
        WriteKind::Create(create) => create::agree(draft, contract, create),
        WriteKind::Insert(Insert { columns: InsertColumns::Listed(columns), .. })
        | WriteKind::CopyInto(CopyInto { columns, .. }) => draft.find_each(columns).map(drop),
        WriteKind::Upsert(Upsert { keys, update, insert_only, query: _ }) => {
            [keys, update, insert_only]
                .iter()
                .try_for_each(|names| draft.find_each(names).map(drop))
        }
        WriteKind::Update(update) => find_assigned(draft, &update.assignments, &update.alias),
        WriteKind::Merge(merge) => {
            merge.clauses.iter().try_for_each(|clause| match &clause.action {
                MergeAction::Update(sets) | MergeAction::Insert(sets) => {
                    find_assigned(draft, sets, &merge.alias)
                }
                _ => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

/// The columns that get a value, for each insert of the statement that lists them.
fn inserted_columns(draft: &Draft, write: &WriteKind) -> Vec<Vec<Ident>> {
    match write {
        WriteKind::Insert(Insert {
            columns: InsertColumns::Listed(columns), partition, ..
        }) => {
            let fixed = partition.iter().filter(|named| named.value.is_some());
            vec![columns.iter().chain(fixed.map(|named| &named.column)).cloned().collect()]
        }
        WriteKind::CopyInto(copy) if !copy.columns.is_empty() => vec![copy.columns.clone()],
        WriteKind::Merge(merge) => {
            let inserts = merge.clauses.iter().filter_map(|clause| match &clause.action {
                MergeAction::Insert(sets) => Some(assigned(draft, sets, &merge.alias)),
                _ => None,
            });
            inserts.collect()
        }
        _ => Vec::new(),
    }
}

/// The column that each assignment is to, or into.
fn assigned(draft: &Draft, sets: &[Assignment], alias: &Option<Ident>) -> Vec<Ident> {
    let qualifier = draft.target.qualifier(alias.as_ref());
    let is_column = |name: &str| draft.definition.position(name).is_some();
    let paths = sets.iter().map(|set| assigned_path(&set.target, &qualifier, is_column));
    paths.filter_map(<[Ident]>::first).cloned().collect()
}
