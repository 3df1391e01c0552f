//! `CREATE TABLE`: from the contract if there is one, else from the statement.

use itertools::Itertools;
use sqlparser::ast::Query;

use super::{clauses, insert};
use crate::compile::rules::evolution::Evolution;
use crate::compile::rules::{by_name, contradiction, creation};
use crate::compile::{Action, Draft, Load, Reshape, Value, Wanted, declared, tree};
use crate::contract::Contract;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance;
use crate::store::{Column, Definition, stored_property};
use crate::syntax::{
    AsOf, ColumnDef, Constraint, ConstraintKind, CreateMode, CreateSource, CreateTable,
    InsertColumns, Name, Properties, parse_expr, parse_query, to_sql,
};
use crate::types::same_name;

pub async fn create(draft: &mut Draft<'_>, name: &Name, create: &CreateTable) -> Result<Action> {
    let CreateTable {
        mode,
        columns,
        constraints,
        partitioned_by,
        cluster_by,
        location,
        comment,
        properties,
        source,
    } = create;
    if !proceeds(draft, *mode).map_err(|error| error.near(name.span))? {
        if let Some(contract) = draft.target.contract {
            agree(draft, contract, create)?;
        }
        draft.definition = draft.target.table.cloned().unwrap_or_default();
        draft.note("the table exists, so nothing is done");
        return Ok(Action::Nothing);
    }
    draft.reshape = if draft.target.table.is_some() { Reshape::Replace } else { Reshape::Create };
    let query = source_query(source)?;
    let rows = match draft.target.contract {
        Some(contract) => {
            draft.definition = declared::definition(contract, draft.target.live())?;
            agree(draft, contract, create)?;
            governed_rows(draft, contract, query).await?
        }
        None => {
            draft.definition = copied_definition(draft);
            if !partitioned_by.is_empty() {
                draft.definition.partitions =
                    partitioned_by.iter().map(|name| name.value.clone()).collect();
            }
            ungoverned_rows(draft, columns, query).await?
        }
    };
    // Only a new managed table may wait for a write to bring its columns, as `COPY INTO` can.
    let may_wait = rows.is_none() && location.is_none() && draft.target.live().is_none();
    if draft.definition.columns.is_empty() && !may_wait {
        return Err(needs_columns(draft.target.name, location.as_deref()));
    }
    if comment.is_some() {
        clauses::comment(draft, comment);
    }
    if !cluster_by.is_empty() {
        clauses::cluster_by(draft, cluster_by)?;
    }
    let (properties, checks) = split_checks(properties)?;
    clauses::set_properties(draft, &properties)?;
    for constraint in constraints.iter().chain(&checks) {
        clauses::add_constraint(draft, constraint).await?;
    }
    creation::protect(draft)?;
    Ok(Action::Overwrite(rows))
}

/// Takes out the properties that are constraints, which is how `SHOW CREATE TABLE` gives those.
fn split_checks(all: &Properties) -> Result<(Properties, Vec<Constraint>)> {
    let (mut properties, mut checks) = (Vec::new(), Vec::new());
    for (key, value) in all {
        match key.to_lowercase().strip_prefix(Definition::CONSTRAINT) {
            Some(name) => checks.push(Constraint {
                name: Some(tree::ident(name)),
                kind: ConstraintKind::Check(parse_expr(value).map_err(|e| e.context(key))?.into()),
            }),
            None => properties.push((key.clone(), value.clone())),
        }
    }
    Ok((properties, checks))
}

/// Whether there is a table to make.
fn proceeds(draft: &Draft, mode: CreateMode) -> Result<bool> {
    let table = draft.target.name;
    match (mode, draft.target.live()) {
        (CreateMode::IfNotExists, Some(_)) => Ok(false),
        (CreateMode::Create, Some(_)) => {
            Err(Diagnostic::error(Code::AlreadyExists, format!("the table {table} already exists"))
                .help("write `CREATE OR REPLACE TABLE` to replace it, or `CREATE TABLE IF NOT EXISTS` to keep it"))
        }
        (CreateMode::Replace, None) => {
            Err(Diagnostic::error(Code::UnknownTable, format!("there is no table {table} to replace"))
                .help("write `CREATE OR REPLACE TABLE`"))
        }
        _ => Ok(true),
    }
}

fn source_query(source: &CreateSource) -> Result<Option<Query>> {
    match source {
        CreateSource::Empty | CreateSource::Like(_) => Ok(None),
        CreateSource::Query(query) => Ok(Some((**query).clone())),
        CreateSource::Clone { table, as_of } => {
            let version = match as_of {
                Some(AsOf::Version(version)) => format!("VERSION AS OF {version}"),
                Some(AsOf::Timestamp(time)) => format!("TIMESTAMP AS OF {}", to_sql(&**time)),
                None => String::new(),
            };
            parse_query(&format!("SELECT * FROM {table} {version}")).map(Some)
        }
    }
}

/// Refuses what contradicts the contract, and takes over what the statement adds to its columns.
pub fn agree(draft: &mut Draft, contract: &Contract, create: &CreateTable) -> Result<()> {
    if !create.partitioned_by.is_empty() {
        contradiction::columns(
            contract,
            "partitions",
            "it is partitioned by",
            &contract.partitions,
            &create.partitioned_by,
        )?;
    }
    let like = draft.target.like.filter(|_| matches!(create.source, CreateSource::Like(_)));
    let like = like.map(|like| like.columns.iter().map(bare_column).collect_vec());
    let listed = like.as_deref().unwrap_or(&create.columns);
    if listed.is_empty() {
        return Ok(());
    }
    by_name::distinct(listed.iter().map(|column| &column.name))?;
    // The script's later inserts by position count on the order that it gives here.
    let mut columns = Vec::new();
    for given in listed {
        let Some(declared) = contract.column(&given.name.value) else {
            let fact = format!("it has no column `{}`", given.name.value);
            return Err(contradiction::refusal(contract, contract.span_of("columns"), fact)
                .near(given.name.span));
        };
        columns.push(clauses::declared_column(draft, contract, declared, given)?);
    }
    for declared in &contract.columns {
        if listed.iter().any(|given| same_name(&given.name.value, &declared.name)) {
            continue;
        }
        if declared.default.is_none() {
            let fact = format!("it also has the column `{}`", declared.name);
            return Err(contradiction::refusal(contract, declared.span.clone(), fact));
        }
        columns.push(declared::column(declared, draft.target.live()));
    }
    draft.definition.columns = columns;
    Ok(())
}

fn bare_column(column: &Column) -> ColumnDef {
    let (name, ty) = (tree::ident(&column.name), column.ty.clone());
    ColumnDef {
        name,
        ty,
        nullable: true,
        comment: None,
        default: None,
        generated: None,
        mask: None,
    }
}

async fn governed_rows(
    draft: &mut Draft<'_>,
    contract: &Contract,
    query: Option<Query>,
) -> Result<Option<Load>> {
    let Some(query) = query else { return Ok(None) };
    // A column that `merge_schema` added stays, if the source still has it.
    let old = draft.target.live().filter(|_| contract.merge_schema);
    let added =
        old.iter().flat_map(|old| &old.columns).filter(|c| contract.column(&c.name).is_none());
    let added = added.cloned().collect_vec();
    if !added.is_empty() {
        let mut wanted = draft.wanted_by_name();
        wanted.extend(added.iter().map(|column| (column.name.clone(), column.ty.clone())));
        let source = draft.source(query.clone().into(), Wanted::ByName(wanted)).await?;
        let kept = added.into_iter().filter(|column| source.position(&column.name).is_some());
        draft.definition.columns.extend(kept);
    }
    insert::load(draft, &query, &InsertColumns::ByName, Vec::new(), Evolution::Never)
        .await
        .map(Some)
}

/// The definition of the table that `LIKE` or `CLONE` names, without its owner and grants.
fn copied_definition(draft: &mut Draft) -> Definition {
    let mut definition = draft.target.like.cloned().unwrap_or_default();
    definition.properties.retain(|key, value| match stored_property(key, value) {
        Ok(_) => !key.starts_with(governance::PREFIX) || key == declared::CLUSTERING,
        Err(refusal) => {
            let message = format!("the property `{key}` is not copied: {}", refusal.message);
            draft.warn(Diagnostic::warning(Code::DeltaFeature, message));
            false
        }
    });
    definition
}

async fn ungoverned_rows(
    draft: &mut Draft<'_>,
    listed: &[ColumnDef],
    query: Option<Query>,
) -> Result<Option<Load>> {
    by_name::distinct(listed.iter().map(|column| &column.name))?;
    draft.definition.columns.extend(listed.iter().map(clauses::column));
    for column in listed {
        clauses::check_expressions(draft, column).await?;
    }
    let is_defined = !draft.definition.columns.is_empty();
    let Some(query) = query else { return Ok(None) };
    let source = draft.source(query.clone().into(), Wanted::ByName(draft.wanted_by_name())).await?;
    if !is_defined {
        let columns = source
            .columns
            .iter()
            .map(|field| Column::new(&field.name, declared::nullable(&field.ty)));
        draft.definition.columns = columns.collect();
        return Ok(Some(Load { values: draft.columns().map(Value::Source).collect(), source }));
    }
    let is_named =
        source.columns.iter().all(|field| draft.definition.position(&field.name).is_some());
    let columns = if is_named { InsertColumns::ByName } else { InsertColumns::ByPosition };
    insert::load(draft, &query, &columns, Vec::new(), Evolution::Never).await.map(Some)
}

fn needs_columns(table: &str, location: Option<&str>) -> Diagnostic {
    let absent =
        location.map(|path| format!(", and there is no table at {path} to take them from"));
    let message = format!("{table} is given no columns{}", absent.unwrap_or_default());
    Diagnostic::error(Code::InvalidQuery, message)
        .help(format!("list them: `CREATE TABLE {table} (id INT, ..)`, or add `AS SELECT ..`"))
}
