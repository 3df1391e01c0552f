//! What a table is declared to be: columns, partitioning, comment and properties.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::types::{SqlType, same_name};

/// A table's shape, without the bookkeeping that Delta derives from it, such as column ids.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Definition {
    pub columns: Vec<Column>,
    pub partitions: Vec<String>,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: SqlType,
    pub nullable: bool,
    pub comment: Option<String>,
    pub metadata: BTreeMap<String, Value>,
}

impl Definition {
    /// What a property's key starts with when its value is a CHECK constraint.
    pub const CONSTRAINT: &str = "delta.constraints.";

    /// The position of the column with this name, in any case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }

    /// The name and SQL of each condition that every row must meet: CHECK constraints, and the
    /// column invariants that came before them.
    pub fn constraints(&self) -> Vec<(String, String)> {
        let checks = self.properties.iter().filter_map(|(key, sql)| {
            Some((key.strip_prefix(Self::CONSTRAINT)?.to_string(), sql.clone()))
        });
        let invariants = self
            .columns
            .iter()
            .filter_map(|column| Some((column.name.clone(), column.invariant()?)));
        checks.chain(invariants).collect()
    }
}

impl Column {
    /// The metadata key of the name of the function that masks the column.
    pub const MASK: &str = "writ.mask";
    /// The metadata key of a generated column's expression.
    pub const GENERATED: &str = "delta.generationExpression";
    /// The metadata key of a column's default expression.
    pub const DEFAULT: &str = "CURRENT_DEFAULT";
    pub(super) const INVARIANT: &str = "delta.invariants";

    /// A nullable column with no comment.
    pub fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Self { name: name.into(), ty, nullable: true, comment: None, metadata: BTreeMap::new() }
    }

    /// The SQL that computes this column from the others.
    pub fn generated(&self) -> Option<&str> {
        self.metadata.get(Self::GENERATED)?.as_str()
    }

    /// The SQL that fills this column when an insert leaves it out.
    pub fn default_value(&self) -> Option<&str> {
        self.metadata.get(Self::DEFAULT)?.as_str()
    }

    fn invariant(&self) -> Option<String> {
        let text = self.metadata.get(Self::INVARIANT)?.as_str()?;
        let parsed = serde_json::from_str::<Value>(text).unwrap_or_default();
        // Text in another form is handed on whole, so that it fails as SQL and is not skipped.
        Some(parsed["expression"]["expression"].as_str().unwrap_or(text).to_string())
    }
}
