//! `UPSERT`, as the merge that it stands for.

use sqlparser::ast::{BinaryOperator, Expr, Ident};

use super::{assign, merge};
use crate::compile::rules::evolution::Evolution;
use crate::compile::rules::{by_name, insert_only};
use crate::compile::{Action, Clause, Draft, Effect, Merge, Source, Wanted, tree};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{MergeWhen, Upsert};

const TARGET: &str = "target";
const SOURCE: &str = "source";

pub async fn upsert(draft: &mut Draft<'_>, upsert: &Upsert) -> Result<Action> {
    let Upsert { keys, update, insert_only, query } = upsert;
    let keys = key_columns(draft, keys)?;
    let source = draft.source(query.clone(), Wanted::ByName(draft.wanted_by_name())).await?;
    let paired = by_name::pair(draft, &source, Evolution::Never, |_| false)?;
    let source_keys =
        keys.iter().map(|&key| paired[key].ok_or_else(|| lacks(draft, key, Code::Key, "the key")));
    let source_keys = source_keys.collect::<Result<Vec<_>>>()?;
    let insert = merge::insert_all(draft, &paired, &[])?;

    let updated = updated_columns(draft, &keys, update, insert_only, &paired)?;
    let mut sets = merge::update_by_name(draft, &paired, &updated)?;
    assign::complete(draft, &mut sets, &[TARGET.into()])?;

    let on = keys.iter().zip(&source_keys).map(|(&key, &at)| same_key(draft, key, &source, at));
    let on = tree::all(on);
    draft.note(format!("the key {} must be unique and not NULL in the source", draft.names(&keys)));
    let clauses = [(MergeWhen::Matched, Effect::Update(sets)), (MergeWhen::NotMatched, insert)];
    Ok(Action::Upsert(Box::new(Merge {
        alias: Some(tree::ident(TARGET)),
        source,
        source_qualifier: vec![SOURCE.into()],
        on,
        clauses: clauses.map(|(when, effect)| Clause { when, condition: None, effect }).into(),
        source_keys,
    })))
}

fn key_columns(draft: &Draft, listed: &[Ident]) -> Result<Vec<usize>> {
    let primary = draft.target.contract.iter().flat_map(|contract| &contract.primary_key);
    let primary: Vec<_> = primary.map(|name| tree::ident(name)).collect();
    match if listed.is_empty() { &primary } else { listed } {
        [] => Err(needs_key(draft.target.name)),
        names => draft.find_each(names),
    }
}

pub fn needs_key(table: &str) -> Diagnostic {
    let message = format!("UPSERT needs a key, and {table} has no primary key");
    Diagnostic::error(Code::Key, message).help(format!(
        "name it: `UPSERT INTO {table} KEY (..)`, or declare a \"primary_key\" in the contract"
    ))
}

/// The columns in `UPDATE (..)`, else all, without the keys and those in `INSERT ONLY (..)`.
fn updated_columns(
    draft: &mut Draft,
    keys: &[usize],
    update: &[Ident],
    only_inserted: &[Ident],
    paired: &[Option<usize>],
) -> Result<Vec<usize>> {
    let (listed, only_inserted) = (draft.find_each(update)?, draft.find_each(only_inserted)?);
    for (&column, name) in listed.iter().zip(update) {
        if only_inserted.contains(&column) {
            let message = format!("`{}` is in both UPDATE (..) and INSERT ONLY (..)", name.value);
            return Err(Diagnostic::error(Code::InsertOnly, message)
                .near(name.span)
                .help("keep it in one"));
        }
        if paired[column].is_none() {
            return Err(
                lacks(draft, column, Code::MissingColumn, "the updated column").near(name.span)
            );
        }
        insert_only::withholds(draft, column, Some(name));
    }
    let mut columns = if listed.is_empty() { draft.columns().collect() } else { listed };
    columns.retain(|column| !keys.contains(column) && !only_inserted.contains(column));
    let supplied = columns.iter().copied().filter(|&column| paired[column].is_some());
    let supplied: Vec<_> = supplied.collect();
    if !only_inserted.is_empty()
        && supplied.iter().all(|&column| insert_only::withholds(draft, column, None))
    {
        return Err(insert_only::nothing_to_set(&draft.names(&[only_inserted, supplied].concat())));
    }
    Ok(columns)
}

/// Compares a key as it would be stored: the number 7 finds the text '7', and leaves 'x' alone.
fn same_key(draft: &Draft, key: usize, source: &Source, at: usize) -> Expr {
    let (column, given) = (draft.column(key), &source.columns[at]);
    let mut value = tree::column(&[SOURCE.into()], &given.name);
    let (stored_type, given_type) = (column.ty.to_arrow(), given.ty.to_arrow());
    let compares_exactly =
        stored_type == given_type || stored_type.is_integer() && given_type.is_integer();
    if !compares_exactly && !stored_type.is_null() {
        value = tree::cast(value, &column.ty);
    }
    tree::binary(tree::column(&[TARGET.into()], &column.name), BinaryOperator::Eq, value)
}

fn lacks(draft: &Draft, column: usize, code: Code, role: &str) -> Diagnostic {
    let name = &draft.column(column).name;
    Diagnostic::error(code, format!("the source lacks {role} `{name}`"))
        .help(format!("select it, or give a column that name with `AS {}`", tree::ident(name)))
}
