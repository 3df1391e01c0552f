//! The clauses that `CREATE TABLE` and `ALTER TABLE` share: columns, constraints and properties.

use itertools::Itertools;
use sqlparser::ast::{Expr, Ident, Spanned};

use crate::compile::rules::contradiction;
use crate::compile::{Draft, INFORMATIONAL, Requirement, declared, portable, tree};
use crate::contract::{self, Contract};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance;
use crate::store::{Column, Definition, stored_property};
use crate::syntax::{ColumnDef, Constraint, ConstraintKind, Properties, to_sql};
use crate::types::{SqlType, same_name};

pub fn column(given: &ColumnDef) -> Column {
    let ColumnDef { name, ty, nullable, comment, default, generated, mask } = given;
    let mut column = Column {
        nullable: *nullable,
        comment: comment.clone(),
        ..Column::new(&name.value, ty.clone())
    };
    for (key, expr) in [(Column::DEFAULT, default), (Column::GENERATED, generated)] {
        column.metadata.extend(expr.as_ref().map(|expr| (key.to_string(), to_sql(expr).into())));
    }
    governance::record_mask(&mut column, mask.as_ref().map(ToString::to_string).as_deref());
    column
}

/// A column of the contract, with what the statement adds to it.
pub fn declared_column(
    draft: &mut Draft,
    contract: &Contract,
    declared: &contract::Column,
    given: &ColumnDef,
) -> Result<Column> {
    contradiction::column(draft, contract, declared, given)?;
    let mut column = declared::column(declared, None);
    column.ty = declared.ty.exact().unwrap_or(&given.ty).clone();
    column.comment = given.comment.clone().or(column.comment);
    if let Some(mask) = &given.mask {
        governance::record_mask(&mut column, Some(&mask.to_string()));
    }
    Ok(column)
}

/// Refuses a default or a generated column that could not be computed later.
pub async fn check_expressions(draft: &mut Draft<'_>, column: &ColumnDef) -> Result<()> {
    if let Some(default) = &column.default {
        check_default(draft, default).await?;
    }
    let Some(expr) = &column.generated else { return Ok(()) };
    portable::require_repeatable(expr, "a generated column")?;
    draft.type_over_row(expr).await?;
    let mut generated =
        draft.definition.columns.iter().filter(|column| column.generated().is_some());
    match generated.find(|other| tree::reads(expr, &other.name)) {
        Some(other) => {
            let message =
                format!("a generated column cannot read `{}`, which is generated", other.name);
            Err(Diagnostic::error(Code::InvalidQuery, message)
                .near(expr.span())
                .help("repeat that column's expression"))
        }
        None => Ok(()),
    }
}

pub async fn check_default(draft: &mut Draft<'_>, default: &Expr) -> Result<()> {
    draft.type_of(default, None).await.map(drop).map_err(|error| error.context("DEFAULT"))
}

pub fn comment(draft: &mut Draft, comment: &Option<String>) {
    contradiction::table_comment(draft, comment);
    draft.definition.comment.clone_from(comment);
}

/// Records the columns that `OPTIMIZE` orders by.
pub fn cluster_by(draft: &mut Draft, names: &[Ident]) -> Result<()> {
    if let Some(contract) = draft.target.contract.filter(|contract| !contract.clustering.is_empty())
    {
        return contradiction::columns(
            contract,
            "clustering",
            "it is clustered by",
            &contract.clustering,
            names,
        );
    }
    let columns = draft.find_each(names)?.into_iter().map(|column| &draft.column(column).name);
    let recorded = serde_json::json!(columns.collect_vec()).to_string();
    match names {
        [] => draft.definition.properties.remove(declared::CLUSTERING),
        _ => draft.definition.properties.insert(declared::CLUSTERING.into(), recorded),
    };
    Ok(())
}

pub fn set_properties(draft: &mut Draft, properties: &Properties) -> Result<()> {
    for (key, value) in properties {
        if key.eq_ignore_ascii_case("comment") {
            comment(draft, &Some(value.clone()));
            continue;
        }
        require_settable(key)?;
        let (key, value) = stored_property(key, value)?.unwrap_or((key.clone(), value.clone()));
        require_declared_value(draft, &key, Some(&value))?;
        draft.definition.properties.insert(key, value);
    }
    Ok(())
}

pub fn unset_properties(draft: &mut Draft, keys: &[String], if_exists: bool) -> Result<()> {
    for key in keys {
        require_settable(key)?;
        let is_key = |stored: &&String| {
            *stored == key || key.to_lowercase().starts_with("delta.") && same_name(stored, key)
        };
        let stored = draft.definition.properties.keys().find(is_key).cloned();
        require_declared_value(draft, stored.as_ref().unwrap_or(key), None)?;
        if stored.and_then(|key| draft.definition.properties.remove(&key)).is_none() && !if_exists {
            return Err(absent(draft, "property", key, "UNSET TBLPROPERTIES IF EXISTS"));
        }
    }
    Ok(())
}

fn require_settable(key: &str) -> Result<()> {
    let help = match key.to_lowercase() {
        key if key.starts_with(governance::PREFIX) => "use GRANT, REVOKE, SET OWNER or CLUSTER BY",
        key if key.starts_with(Definition::CONSTRAINT) => "use ADD CONSTRAINT or DROP CONSTRAINT",
        _ => return Ok(()),
    };
    Err(Diagnostic::error(
        Code::InvalidQuery,
        format!("the property `{key}` cannot be changed directly"),
    )
    .help(help))
}

fn require_declared_value(draft: &Draft, key: &str, value: Option<&String>) -> Result<()> {
    let Some(contract) = draft.target.contract else { return Ok(()) };
    match declared::properties(contract)?.get(key).filter(|&declared| Some(declared) != value) {
        Some(declared) => {
            let span = contract.span_of(&format!("properties/{key}"));
            Err(contradiction::refusal(contract, span, format!("its `{key}` is '{declared}'")))
        }
        None => Ok(()),
    }
}

pub async fn add_constraint(draft: &mut Draft<'_>, constraint: &Constraint) -> Result<()> {
    let Constraint { name, kind } = constraint;
    let names = |columns: &[Ident]| columns.iter().map(|name| tree::ident(&name.value)).join(", ");
    let (stem, text) = match kind {
        ConstraintKind::Check(condition) => {
            return add_check(draft, name.as_ref(), condition).await;
        }
        ConstraintKind::PrimaryKey(columns) => {
            if let Some(contract) = draft.target.contract.filter(|c| !c.primary_key.is_empty()) {
                return contradiction::columns(
                    contract,
                    "primary_key",
                    "its primary key is",
                    &contract.primary_key,
                    columns,
                );
            }
            for column in draft.find_each(columns)? {
                // As in Databricks, a new table's key columns are NOT NULL.
                if draft.is_new() && draft.target.contract.is_none() {
                    draft.definition.columns[column].nullable = false;
                }
            }
            ("pk", format!("PRIMARY KEY ({})", names(columns)))
        }
        ConstraintKind::ForeignKey { columns, parent, parent_columns } => {
            draft.find_each(columns)?;
            let within = if parent_columns.is_empty() {
                String::new()
            } else {
                format!(" ({})", names(parent_columns))
            };
            ("fk", format!("FOREIGN KEY ({}) REFERENCES {parent}{within}", names(columns)))
        }
    };
    let name = free_name(draft, name.as_ref(), stem)?;
    draft.warn(
        Diagnostic::warning(
            Code::Key,
            format!("{text} is recorded, and as in Databricks not enforced"),
        )
        .help("only the \"primary_key\" of a contract is enforced"),
    );
    draft.definition.properties.insert(format!("{INFORMATIONAL}{name}"), text);
    Ok(())
}

async fn add_check(draft: &mut Draft<'_>, name: Option<&Ident>, condition: &Expr) -> Result<()> {
    let sql = to_sql(condition);
    if let Some((contract, check)) = name.and_then(|name| declared_check(draft, name)) {
        if check.expr.normalized() != sql {
            let fact = format!("its check `{}` is {}", check.name, check.expr.text);
            return Err(contradiction::refusal(contract, check.span.clone(), fact));
        }
        if draft.is_new() {
            draft.definition.properties.remove(&portable::key(&check.name));
        }
    }
    portable::require_repeatable(condition, "a constraint")?;
    let ty = draft.type_over_row(condition).await?;
    if ty != SqlType::Boolean {
        return Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("a CHECK needs a condition, and this is {ty}"),
        )
        .near(condition.span())
        .help("compare it with something"));
    }
    let name = free_name(draft, name, "check")?;
    draft.definition.properties.insert(portable::key(&name), sql);
    draft.requirements.push(Requirement::new(format!("the check `{name}`"), condition.clone()));
    Ok(())
}

pub fn drop_constraint(draft: &mut Draft, name: &Ident, if_exists: bool) -> Result<()> {
    if let Some((contract, check)) = declared_check(draft, name) {
        let fact = format!("it has the check `{}`", check.name);
        return Err(contradiction::refusal(contract, check.span.clone(), fact).near(name.span));
    }
    match stored_key(draft, &name.value) {
        Some(key) => _ = draft.definition.properties.remove(&key),
        None if if_exists => {}
        None => {
            return Err(absent(draft, "constraint", &name.value, "DROP CONSTRAINT IF EXISTS")
                .near(name.span));
        }
    }
    Ok(())
}

fn declared_check<'a>(
    draft: &Draft<'a>,
    name: &Ident,
) -> Option<(&'a Contract, &'a contract::Check)> {
    let contract = draft.target.contract?;
    Some((contract, contract.checks.iter().find(|check| same_name(&check.name, &name.value))?))
}

/// The property that holds the constraint of this name.
fn stored_key(draft: &Draft, name: &str) -> Option<String> {
    let holds = |key: &&String| {
        let stored = [Definition::CONSTRAINT, INFORMATIONAL]
            .iter()
            .find_map(|prefix| key.strip_prefix(prefix));
        stored.is_some_and(|stored| same_name(stored, name))
    };
    draft.definition.properties.keys().find(holds).cloned()
}

/// The name given to a new constraint, or else the first of `stem_1`, `stem_2` that is free.
fn free_name(draft: &Draft, given: Option<&Ident>, stem: &str) -> Result<String> {
    let Some(name) = given else {
        let mut names = (1..).map(|number| format!("{stem}_{number}"));
        return Ok(names.find(|name| stored_key(draft, name).is_none()).unwrap_or_default());
    };
    if stored_key(draft, &name.value).is_some() {
        let table = draft.target.name;
        return Err(Diagnostic::error(
            Code::AlreadyExists,
            format!("{table} already has a constraint `{}`", name.value),
        )
        .near(name.span)
        .help(format!("drop it first: ALTER TABLE {table} DROP CONSTRAINT {name}")));
    }
    Ok(name.value.to_lowercase())
}

fn absent(draft: &Draft, what: &str, name: &str, lenient: &str) -> Diagnostic {
    let table = draft.target.name;
    Diagnostic::error(Code::InvalidQuery, format!("{table} has no {what} `{name}`"))
        .help(format!("`SHOW TBLPROPERTIES {table}` lists them, and `{lenient}` does not mind"))
}
