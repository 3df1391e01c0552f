//! A contract as writ writes it. The JSON Schema is generated from these types and their comments.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::column::{COMMON_TYPES, CREATED_AT};
use super::read::{ACTIONS, CHANGE_DATA_FEED};
use super::{Call, Column, Contract, Limits, Operation};
use crate::diagnostic::Severity;
use crate::types::same_name;

/// The contract of one Delta table.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "writ contract")]
pub struct ContractFile {
    /// Where editors find this schema.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub json_schema: Option<String>,
    /// The table's catalog, or a placeholder such as {catalog.silver}.
    pub catalog: String,
    /// The table's schema.
    pub schema: String,
    /// The table's own name.
    pub name: String,
    /// MANAGED, the default, lives in the warehouse. EXTERNAL needs a location.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["MANAGED", "EXTERNAL"]))]
    pub kind: Option<String>,
    /// The folder of an EXTERNAL table: a URL, or a path relative to the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The only format is DELTA.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["DELTA"]))]
    pub format: Option<String>,
    /// The table's comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// The user or group that may do everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The columns, in order.
    #[schemars(length(min = 1))]
    pub columns: Vec<ColumnEntry>,
    /// The columns that the table is partitioned by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<String>,
    /// What OPTIMIZE Z-orders by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering: Option<Clustering>,
    /// Columns that are together unique, and never NULL. The default key of UPSERT.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
    /// Conditions that each written row must meet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckEntry>,
    /// How much one commit may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// The calls that may change rows. All of them by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Vec<Call>>,
    /// Table properties. The flags merge_schema and change_data_feed may stand here too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "properties")]
    pub properties: BTreeMap<String, String>,
    /// Lets a write add columns that the contract does not declare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge_schema: Option<bool>,
    /// Records row changes, for table_changes().
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_data_feed: Option<bool>,
    /// Who may read and write. A table with none is open to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub permissions: Vec<PermissionEntry>,
}

/// A column of the table.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Column")]
pub struct ColumnEntry {
    /// The column's name.
    pub name: String,
    /// Any Spark SQL type. A bare ARRAY, MAP, STRUCT or DECIMAL accepts the table's own.
    #[serde(rename = "type")]
    #[schemars(extend("examples" = COMMON_TYPES))]
    pub ty: String,
    /// True by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nullable: Option<bool>,
    /// The column's comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// A SQL expression for inserts that leave the column out. NULL makes the column optional.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "boolean", "null"]))]
    pub default: Option<String>,
    /// The SQL function that hides the column's values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<String>,
    /// Set on insert, never by an update. True by default for _silver_created_at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insert_only: Option<bool>,
    /// A SQL expression assigned to every updated row, unless the statement assigns the column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_update: Option<String>,
}

/// What OPTIMIZE Z-orders by.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Clustering {
    /// The columns, the most important first.
    pub columns: Vec<String>,
}

/// A condition that must be true of each written row, so NULL fails it.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Check")]
pub struct CheckEntry {
    /// What messages call the check.
    pub name: String,
    /// A SQL condition on one row.
    pub expr: String,
    /// An error, the default, refuses the write. A warning lets it through.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["error", "warning"]))]
    pub severity: Option<String>,
}

/// A privilege given to a user or group, or taken away.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Permission")]
pub struct PermissionEntry {
    /// SELECT reads, MODIFY writes, and ALL PRIVILEGES does both.
    #[schemars(extend("enum" = ACTIONS))]
    pub action: String,
    /// A user or a group.
    pub principal: String,
    #[serde(default)]
    pub operation: Operation,
}

fn properties(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "properties": {"merge_schema": {"type": "boolean"}, "change_data_feed": {"type": "boolean"}},
        "additionalProperties": {"type": ["string", "number", "boolean"]},
    })
}

/// The JSON Schema of a contract's file, for editors.
pub fn json_schema() -> String {
    let allow_remarks = schemars::transform::RecursiveTransform(|schema: &mut Schema| {
        if let Some(fields) = schema.get_mut("properties").and_then(|f| f.as_object_mut()) {
            fields.insert("_doc".into(), serde_json::json!({"description": "Remarks. Ignored."}));
        }
    });
    let settings = schemars::generate::SchemaSettings::draft07().with_transform(allow_remarks);
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<ContractFile>().as_value())
}

impl ContractFile {
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }
}

impl From<&Contract> for ContractFile {
    fn from(contract: &Contract) -> Self {
        let mut properties = contract.properties.clone();
        properties.retain(|key, _| !(contract.change_data_feed && key == CHANGE_DATA_FEED));
        let checks = contract.checks.iter().map(|check| CheckEntry {
            name: check.name.clone(),
            expr: check.expr.text.clone(),
            severity: (check.severity == Severity::Warning).then(|| "warning".into()),
        });
        let permissions = contract.permissions.iter().map(|permission| PermissionEntry {
            action: permission.action.clone(),
            principal: permission.principal.clone(),
            operation: permission.operation,
        });
        ContractFile {
            json_schema: None,
            catalog: contract.name.catalog.clone(),
            schema: contract.name.schema.clone(),
            name: contract.name.name.clone(),
            kind: contract.location.as_ref().map(|_| "EXTERNAL".into()),
            location: contract.location.clone(),
            format: None,
            comment: contract.comment.clone(),
            owner: contract.owner.clone(),
            columns: contract.columns.iter().map(ColumnEntry::from).collect(),
            partitions: contract.partitions.clone(),
            clustering: (!contract.clustering.is_empty())
                .then(|| Clustering { columns: contract.clustering.clone() }),
            primary_key: contract.primary_key.clone(),
            checks: checks.collect(),
            limits: (contract.limits != Limits::default()).then_some(contract.limits),
            allow: contract.allow.clone(),
            properties,
            merge_schema: contract.merge_schema.then_some(true),
            change_data_feed: contract.change_data_feed.then_some(true),
            permissions: permissions.collect(),
        }
    }
}

impl From<&Column> for ColumnEntry {
    fn from(column: &Column) -> Self {
        ColumnEntry {
            name: column.name.clone(),
            ty: column.ty.to_string(),
            nullable: (!column.nullable).then_some(false),
            comment: column.comment.clone(),
            default: column.default.as_ref().map(|sql| sql.text.clone()),
            mask: column.mask.as_ref().map(ToString::to_string),
            insert_only: (column.insert_only || same_name(&column.name, CREATED_AT))
                .then_some(column.insert_only),
            on_update: column.on_update.as_ref().map(|sql| sql.text.clone()),
        }
    }
}
