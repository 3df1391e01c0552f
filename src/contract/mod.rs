//! What a table is promised to be, and the loaders of the files that say it.
//!
//! A file is first read only far enough to name its table ([`Draft`]). It becomes a [`Contract`]
//! when a statement uses that table, so one faulty file stops one table, and a thousand files cost
//! little. An ODCS file is translated to the tree of a JSON contract, and read by the same code.

mod column;
mod draft;
mod expression;
mod file;
mod name;
mod odcs;
mod placeholder;
mod read;
mod references;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;

pub use column::Column;
pub use draft::Draft;
pub use expression::Sql;
pub use file::{CheckEntry, Clustering, ColumnEntry, ContractFile, PermissionEntry, json_schema};
pub use name::TableName;
pub use placeholder::Environment;
pub use references::{references, replace_references};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::document::Node;
use crate::types::same_name;

/// A table's contract, with its placeholders filled. Column names in it are spelled as in `columns`.
#[derive(Debug, Clone)]
pub struct Contract {
    pub name: TableName,
    /// The path of an external table, as written.
    pub location: Option<String>,
    pub comment: Option<String>,
    pub owner: Option<String>,
    pub columns: Vec<Column>,
    pub partitions: Vec<String>,
    pub clustering: Vec<String>,
    pub primary_key: Vec<String>,
    /// Delta table properties, among them the one that `change_data_feed` stands for.
    pub properties: BTreeMap<String, String>,
    pub merge_schema: bool,
    pub change_data_feed: bool,
    pub permissions: Vec<Permission>,
    pub checks: Vec<Check>,
    pub limits: Limits,
    /// `None` allows every call.
    pub allow: Option<Vec<Call>>,
    /// Of the resolved contract, so that layout and remarks do not change it.
    pub hash: String,
    /// Where the file names the table.
    pub span: Span,
    /// What the file says that writ does not act on.
    pub notes: Vec<Diagnostic>,
    tree: Node,
}

/// A condition that must be true of each written row.
#[derive(Debug, Clone)]
pub struct Check {
    pub name: String,
    pub expr: Sql,
    pub severity: Severity,
    pub span: Span,
}

/// How much one commit may change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// The most rows that one commit may delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_deleted_rows: Option<u64>,
    /// The largest share of the table's rows that one commit may delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub max_deleted_fraction: Option<f64>,
    /// The largest share of the table's rows that one commit may update.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub max_updated_fraction: Option<f64>,
}

/// A privilege given to a user or group, or taken away.
#[derive(Debug, Clone)]
pub struct Permission {
    /// In upper case: `SELECT`, `MODIFY`, `ALL PRIVILEGES`.
    pub action: String,
    pub principal: String,
    pub operation: Operation,
}

/// Whether a permission gives or takes away.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    #[default]
    Grant,
    Revoke,
}

/// The seven things that a statement can ask of the table writer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Overwrite,
    Append,
    Upsert,
    OverwritePartition,
    Update,
    Delete,
    ApplyMetadata,
}

impl Contract {
    /// The column with this name, in any case.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    /// Its defaults, `on_update` values and checks.
    pub fn expressions(&self) -> impl Iterator<Item = &Sql> {
        let columns = self.columns.iter();
        let values = columns.flat_map(|column| column.default.iter().chain(&column.on_update));
        values.chain(self.checks.iter().map(|check| &check.expr))
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Sql> {
        let columns = self.columns.iter_mut();
        let values =
            columns.flat_map(|column| column.default.iter_mut().chain(&mut column.on_update));
        values.chain(self.checks.iter_mut().map(|check| &mut check.expr))
    }

    /// `allow` governs the calls that change rows, so metadata always passes.
    pub fn allows(&self, call: Call) -> bool {
        call == Call::ApplyMetadata || self.allow.as_ref().is_none_or(|calls| calls.contains(&call))
    }

    /// Where the file has a field, such as `allow` or `limits/max_deleted_rows`; else [`Self::span`].
    pub fn span_of(&self, field: &str) -> Span {
        let found = field.splitn(2, '/').try_fold(&self.tree, |node, key| node.get(key));
        found.map_or(&self.span, |node| &node.span).clone()
    }

    /// The file's path, as the user knows it.
    pub fn file(&self) -> &str {
        &self.span.source.name
    }

    /// The contract as a file that needs no environment.
    pub fn to_json(&self) -> String {
        ContractFile::from(self).to_json()
    }
}

impl Call {
    pub const ALL: [Call; 7] = [
        Call::Overwrite,
        Call::Append,
        Call::Upsert,
        Call::OverwritePartition,
        Call::Update,
        Call::Delete,
        Call::ApplyMetadata,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Call::Overwrite => "overwrite",
            Call::Append => "append",
            Call::Upsert => "upsert",
            Call::OverwritePartition => "overwrite_partition",
            Call::Update => "update",
            Call::Delete => "delete",
            Call::ApplyMetadata => "apply_metadata",
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
