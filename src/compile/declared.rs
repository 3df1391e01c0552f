//! The table that a contract declares.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{BinaryOperator, Expr};

use super::{Requirement, portable, tree};
use crate::contract::{self, Check, Contract};
use crate::diagnostic::{Result, Severity};
use crate::governance::{self, Access};
use crate::store::{Column, Definition, stored_property};
use crate::syntax::{parse_expr, quote_name};
use crate::types::{Field, SqlType, same_name};

/// The property that holds the columns of `CLUSTER BY`, as a JSON array.
pub const CLUSTERING: &str = "writ.clustering";
/// What the property of a primary or foreign key starts with, which is recorded and not enforced.
pub const INFORMATIONAL: &str = "writ.constraints.";
/// The property that holds the primary key, once the rows are known to meet it.
pub const KEY: &str = "writ.key";
/// What the property starts with of a check that is no constraint, once the rows are known to meet it.
pub const CHECK: &str = "writ.checks.";
const ORIGINS: &str = "writ.declared";

/// A contract as a table, without its owner and grants. A bare type is that of the `old` table's
/// column, or else `VOID` for now.
pub fn definition(contract: &Contract, old: Option<&Definition>) -> Result<Definition> {
    let mut properties = properties(contract)?;
    let checks = contract.checks.iter();
    properties
        .extend(checks.filter_map(|check| Some((check_key(check)?, check.expr.normalized()))));
    if !contract.primary_key.is_empty() {
        let mut names = contract.primary_key.iter().map(|name| quote_name(&name.to_lowercase()));
        properties.insert(KEY.into(), names.join(", "));
    }
    Ok(Definition {
        columns: contract.columns.iter().map(|declared| column(declared, old)).collect(),
        partitions: contract.partitions.clone(),
        comment: contract.comment.clone(),
        properties,
    })
}

/// The property that records a check. One that only warns, or that reads the clock, has none: it
/// speaks of rows as they are written.
pub fn check_key(check: &Check) -> Option<String> {
    if portable::is_stored(check) {
        return Some(portable::key(&check.name));
    }
    let varies = tree::functions(&check.expr.expr).iter().any(|name| portable::varies(name));
    (check.severity == Severity::Error && !varies)
        .then(|| format!("{CHECK}{}", check.name.to_lowercase()))
}

/// The table of a contract before any data has come. A bare type that only data can settle is `VOID`.
pub fn outline(contract: &Contract) -> Result<Definition> {
    let mut table = definition(contract, None)?;
    for (column, declared) in table.columns.iter_mut().zip(&contract.columns) {
        column.ty = declared.ty.settle(None).unwrap_or(SqlType::Void);
    }
    Ok(table)
}

/// Its default stays in the contract: in the table it would need a protocol that few writers have.
pub fn column(declared: &contract::Column, old: Option<&Definition>) -> Column {
    let stored = old.and_then(|old| Some(&old.columns[old.position(&declared.name)?].ty));
    let ty = declared.ty.exact().or(stored.filter(|ty| declared.ty.accepts(ty)));
    let mut column = Column::new(&declared.name, ty.cloned().unwrap_or(SqlType::Void));
    column.nullable = declared.nullable;
    column.comment.clone_from(&declared.comment);
    governance::record_mask(
        &mut column,
        declared.mask.as_ref().map(ToString::to_string).as_deref(),
    );
    column
}

/// The contract's properties, spelled as the table stores them.
pub fn properties(contract: &Contract) -> Result<BTreeMap<String, String>> {
    let spelled = contract.properties.iter().map(|(key, value)| {
        let span = || contract.span_of(&format!("properties/{key}"));
        let stored = stored_property(key, value).map_err(|e| e.label(span(), "declared here"))?;
        Ok(stored.unwrap_or((key.clone(), value.clone())))
    });
    spelled.collect()
}

/// The columns that `OPTIMIZE` orders by: the contract's, else those of `CLUSTER BY`.
pub fn clustering(contract: Option<&Contract>, table: &Definition) -> Vec<String> {
    let recorded = || serde_json::from_str(table.properties.get(CLUSTERING)?).ok();
    let declared = contract.map(|contract| contract.clustering.clone());
    declared.filter(|columns| !columns.is_empty()).or_else(recorded).unwrap_or_default()
}

/// What a table has on a contract's word. `APPLY CONTRACT` takes these away once the contract no
/// longer declares them, and leaves alone what SQL or another engine added.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origins {
    /// Constraints are among them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub properties: BTreeSet<String>,
    /// Columns, in lower case.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub masks: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub grants: BTreeSet<(String, String)>,
}

impl Origins {
    pub fn recorded(table: &Definition) -> Result<Self> {
        let recorded = table.properties.get(ORIGINS).map(|json| serde_json::from_str(json));
        let recorded = recorded.transpose().map_err(|error| governance::damaged(ORIGINS, error))?;
        Ok(recorded.unwrap_or_default())
    }

    /// Records in `new` those of its parts that this contract declares, or an earlier one did in `old`.
    pub fn record(
        contract: &Contract,
        old: Option<&Definition>,
        new: &mut Definition,
    ) -> Result<()> {
        let mut origins = old.map(Self::recorded).transpose()?.unwrap_or_default();
        let masked = contract.columns.iter().filter(|column| column.mask.is_some());
        origins.masks.extend(masked.map(|column| column.name.to_lowercase()));
        origins.properties.extend(definition(contract, None)?.properties.into_keys());
        origins.grants.extend(Access::declared(contract).grants);

        let grants = Access::recorded(new)?.grants;
        let has_mask = |column: usize| governance::recorded_mask(&new.columns[column]).is_some();
        origins.masks.retain(|column| new.position(column).is_some_and(has_mask));
        origins.properties.retain(|key| new.properties.contains_key(key));
        origins.grants.retain(|grant| grants.contains(grant));
        if origins == Self::default() {
            new.properties.remove(ORIGINS);
        } else {
            new.properties.insert(ORIGINS.into(), serde_json::json!(origins).to_string());
        }
        Ok(())
    }

    pub fn copy(from: &Definition, to: &mut Definition) {
        to.properties.remove(ORIGINS);
        to.properties
            .extend(from.properties.get(ORIGINS).map(|json| (ORIGINS.into(), json.clone())));
    }
}

/// The type with every nested field nullable.
pub fn nullable(ty: &SqlType) -> SqlType {
    match ty {
        SqlType::Array(element) => SqlType::Array(nullable(element).into()),
        SqlType::Map(key, value) => SqlType::Map(nullable(key).into(), nullable(value).into()),
        SqlType::Struct(fields) => {
            let relaxed =
                |field: &Field| Field { ty: nullable(&field.ty), nullable: true, ..field.clone() };
            SqlType::Struct(fields.iter().map(relaxed).collect())
        }
        other => other.clone(),
    }
}

/// Makes NOT NULL each nested field that is so in `declared`, a type of the same shape.
pub fn tighten(ty: &mut SqlType, declared: &SqlType) {
    match (ty, declared) {
        (SqlType::Array(element), SqlType::Array(declared)) => tighten(element, declared),
        (SqlType::Map(key, value), SqlType::Map(declared_key, declared_value)) => {
            tighten(key, declared_key);
            tighten(value, declared_value);
        }
        (SqlType::Struct(fields), SqlType::Struct(declared)) => {
            for (field, declared) in fields.iter_mut().zip(declared) {
                field.nullable &= declared.nullable;
                tighten(&mut field.ty, &declared.ty);
            }
        }
        _ => {}
    }
}

/// Whether a column can take another type with its files as they are, and what its rows must meet then.
pub fn retype(column: &Column, to: &SqlType) -> Option<Option<Requirement>> {
    match (&column.ty, to) {
        (SqlType::Varchar(from), SqlType::Varchar(length)) if from <= length => Some(None),
        (SqlType::String | SqlType::Varchar(_), SqlType::Varchar(length)) => {
            let name = tree::ident(&column.name);
            let condition = parse_expr(&format!("length({name}) <= {length}")).ok()?;
            let is_null = Expr::IsNull(Expr::Identifier(name).into());
            let condition = tree::binary(is_null, BinaryOperator::Or, condition);
            Some(Some(Requirement::new(format!("{to} on `{}`", column.name), condition)))
        }
        (from, to) => grows_into(from, to).then_some(None),
    }
}

/// Whether `to` is `from` with more nullable fields, or with no limit on a length.
fn grows_into(from: &SqlType, to: &SqlType) -> bool {
    match (from, to) {
        (SqlType::Varchar(_) | SqlType::Char(_), SqlType::String) => true,
        (SqlType::Array(from), SqlType::Array(to)) => grows_into(from, to),
        (SqlType::Map(from_key, from), SqlType::Map(to_key, to)) => {
            from_key == to_key && grows_into(from, to)
        }
        (SqlType::Struct(old), SqlType::Struct(new)) => {
            let stays = |old: &Field| {
                new.iter().any(|new| {
                    new.name == old.name
                        && grows_into(&old.ty, &new.ty)
                        && (new.nullable || !old.nullable)
                })
            };
            let is_old = |new: &Field| old.iter().any(|old| same_name(&old.name, &new.name));
            old.iter().all(stays) && new.iter().all(|new| new.nullable || is_old(new))
        }
        _ => from == to,
    }
}
