//! A call bound to its table, its sources and their types. No row is read yet.

use itertools::Itertools;

use super::find::{Binder, Search};
use super::keys::{Kind, UniqueKey};
use super::masked::{implied_reads, refuse_masked_columns, refuse_masked_reads};
use super::rules::Rule;
use crate::compile::{Action, Replaced, Reshape, WriterCall};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::query::{ColumnMask, Planner};
use crate::store::Transaction;
use crate::syntax::parse_name;
use crate::types::same_name;

pub struct WritePlan<'c> {
    pub(super) call: &'c WriterCall,
    pub(super) masks: &'c [ColumnMask],
    /// The transaction before the call.
    pub(super) before: Transaction,
    /// With the call's definition.
    pub(super) defined: Transaction,
    pub(super) searches: Vec<Search>,
    pub(super) rules: Vec<Rule>,
    /// One for each of the call's requirements.
    pub(super) requirements: Vec<Rule>,
    pub(super) keys: Vec<UniqueKey>,
    /// The columns that have a mask, or get the values of one that has.
    pub(super) hidden: Vec<String>,
    pub(super) warnings: Vec<Diagnostic>,
}

/// Binds a call to the table of `transaction`, whose columns have these `masks`.
pub async fn plan<'c>(
    call: &'c WriterCall,
    planner: &mut Planner<'_>,
    transaction: &Transaction,
    masks: &'c [ColumnMask],
) -> Result<WritePlan<'c>> {
    let defined = define(transaction, call)?;
    let table = defined.snapshot()?.schema();
    let upsert_key = upsert_key(call);
    let mut rules = Vec::new();
    if call.action.load().is_some()
        || matches!(call.action, Action::Upsert(_) | Action::Update { .. })
    {
        rules = Rule::of_call(call, planner, &table).await?;
    }
    rules.extend(upsert_key.iter().map(|&column| Rule::upsert_key(column, &table)));
    if let Action::OverwritePartition { replaced: Replaced::Where(condition), rows: _ } =
        &call.action
    {
        rules.push(Rule::within(condition, planner, &table).await?);
    }
    let mut requirements = Vec::new();
    for requirement in &call.requirements {
        requirements.push(Rule::required(requirement, planner, &table).await?);
    }

    // What the statement reads is judged through the masks. It then runs on the stored values, as an
    // update carries along columns that the statement itself never sees.
    let mut binder =
        Binder { planner, call, transaction: &defined, rules: &rules, masks, masked: true };
    let mut searches = searches(&mut binder).await?;
    refuse_masked_reads(&searches, binder.planner)?;
    if !masks.is_empty() {
        let read = implied_reads(call, &searches, &requirements)?;
        let name = parse_name(&call.table)?;
        refuse_masked_columns(binder.planner, name, table.clone(), masks, &read).await?;
    }
    let (copies, warnings) = unmasked_copies(&searches, call, masks);
    if !masks.is_empty() {
        binder.masked = false;
        searches = self::searches(&mut binder).await?;
    }
    let hidden = masks.iter().map(|mask| mask.column.clone()).chain(copies).collect();
    let keys = unique_keys(call, upsert_key, &searches);
    let before = transaction.clone();
    Ok(WritePlan {
        call,
        masks,
        before,
        defined,
        searches,
        rules,
        requirements,
        keys,
        hidden,
        warnings,
    })
}

/// The transaction with the table as the call declares it.
pub(super) fn define(transaction: &Transaction, call: &WriterCall) -> Result<Transaction> {
    let mut defined = transaction.clone();
    match &call.reshape {
        Reshape::Keep if matches!(call.action, Action::Nothing) => {}
        Reshape::Keep => defined.snapshot()?.check_writable()?,
        Reshape::Create | Reshape::Alter => defined.define(call.definition.clone())?,
        Reshape::Replace => defined.replace(call.definition.clone())?,
        Reshape::Rename { path, to } => defined.rename_column(path, to)?,
    }
    Ok(defined)
}

async fn searches(binder: &mut Binder<'_, '_>) -> Result<Vec<Search>> {
    let action = &binder.call.action;
    let mut searches = Vec::new();
    match action {
        Action::Upsert(merge) => searches.push(binder.merge(merge).await?),
        Action::Update { alias, filter, sets } => {
            searches.push(binder.filtered(alias.as_ref(), filter, Some(sets)).await?)
        }
        Action::Delete { alias, filter } => {
            searches.push(binder.filtered(alias.as_ref(), filter, None).await?)
        }
        Action::OverwritePartition {
            replaced: Replaced::Where(filter) | Replaced::Named(filter),
            rows: _,
        } => searches.push(binder.filtered(None, filter, None).await?),
        Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ }
        | Action::Overwrite(_)
        | Action::Append(_)
        | Action::ApplyMetadata
        | Action::Nothing => {}
    }
    if let Some(load) = action.load() {
        searches.push(binder.load(load).await?);
    }
    Ok(searches)
}

/// The columns with no mask that get the values of one that has, and a warning for each.
fn unmasked_copies(
    searches: &[Search],
    call: &WriterCall,
    masks: &[ColumnMask],
) -> (Vec<String>, Vec<Diagnostic>) {
    let copies = searches.iter().flat_map(|search| &search.copies).unique();
    let named = copies.map(|(from, column)| (from, &call.definition.columns[*column].name));
    let unmasked =
        named.filter(|(_, name)| !masks.iter().any(|mask| same_name(&mask.column, name)));
    let warned = unmasked.map(|(from, name)| {
        let message = format!(
            "`{}` of {} has a mask, and is copied to `{name}`, which has none",
            from.column, from.table
        );
        let help = format!(
            "give `{name}` a `mask` in the contract of {}, or leave the column out",
            call.table
        );
        (name.clone(), Diagnostic::warning(Code::Mask, message).help(help))
    });
    warned.unzip()
}

/// The table's columns that are the key of an UPSERT.
fn upsert_key(call: &WriterCall) -> Vec<usize> {
    let Action::Upsert(merge) = &call.action else { return Vec::new() };
    let names = merge.source_keys.iter().map(|&position| &merge.source.columns[position].name);
    names.filter_map(|name| call.definition.position(name)).collect()
}

fn unique_keys(call: &WriterCall, upsert_key: Vec<usize>, searches: &[Search]) -> Vec<UniqueKey> {
    let (primary, mut keys) = (&call.rules.key, Vec::new());
    let is_new = |search: &Search| {
        let (joined, updated) = (&search.routes.new_in, &search.routes.updated);
        !joined.is_empty()
            && joined.iter().all(|column| primary.contains(column))
            && !updated.iter().any(|column| primary.contains(column))
    };
    if !upsert_key.is_empty() && !upsert_key.iter().sorted().eq(primary.iter().sorted()) {
        keys.push(UniqueKey::new(upsert_key, Kind::Upsert));
    }
    if !primary.is_empty() {
        let kind = if searches.iter().all(is_new) { Kind::PrimaryAndNew } else { Kind::Primary };
        keys.push(UniqueKey::new(primary.clone(), kind));
    }
    keys
}
