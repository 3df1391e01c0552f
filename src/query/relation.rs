//! A plan together with the names by which SQL knows its columns.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;

use super::node;
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::types::same_name;

#[derive(Debug, Clone)]
pub struct Relation {
    /// It may have more columns than are named here, and in any order.
    pub plan: LogicalPlan,
    pub columns: Vec<Attribute>,
}

/// A value that a name can stand for.
#[derive(Debug, Clone)]
pub struct Attribute {
    pub name: String,
    /// In a relation, always a column of its plan.
    pub value: Typed,
    /// The table's name, any tail of which may come before the column's.
    pub qualifier: Vec<String>,
    pub(super) visibility: Visibility,
    /// The stored columns and the flags that this is an unchanged copy of.
    pub(super) origins: Vec<Origin>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Visible,
    /// One side's key in a join with USING: only `t.k` and `t.*` find it.
    Qualified,
    /// Such as `_metadata`: its name finds it, and `*` does not.
    Named,
    Hidden,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Origin {
    Masked(MaskedColumn),
    /// A column of the statement's n-th file source.
    File(usize, String),
    /// A column that holds the result of `IN` with this query, as SQL.
    InQuery(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct MaskedColumn {
    pub table: String,
    pub column: String,
}

impl Attribute {
    pub(super) fn new(name: impl Into<String>, value: Typed) -> Self {
        Self {
            name: name.into(),
            value,
            qualifier: Vec::new(),
            visibility: Visibility::Visible,
            origins: Vec::new(),
        }
    }

    pub(super) fn with_visibility(self, visibility: Visibility) -> Self {
        Self { visibility, ..self }
    }

    /// The column with a mask that this is an unchanged copy of, whoever runs.
    pub fn masked(&self) -> Option<&MaskedColumn> {
        self.origins.iter().find_map(|origin| match origin {
            Origin::Masked(column) => Some(column),
            Origin::File(..) | Origin::InQuery(_) => None,
        })
    }

    pub(super) fn is_visible(&self) -> bool {
        self.visibility == Visibility::Visible
    }

    pub(super) fn has_qualifier(&self, written: &[&str]) -> bool {
        written.len() <= self.qualifier.len()
            && self.qualifier.iter().rev().zip(written.iter().rev()).all(|(a, b)| same_name(a, b))
    }
}

impl Relation {
    pub fn alias(self, name: &str) -> Self {
        self.qualified(&[name.to_string()])
    }

    /// Gives every column this qualifier in place of its own.
    pub fn qualified(mut self, qualifier: &[String]) -> Self {
        self.columns.retain(|column| column.visibility != Visibility::Qualified);
        self.columns.iter_mut().for_each(|column| column.qualifier = qualifier.to_vec());
        self
    }

    /// The columns of `*`.
    pub fn visible(&self) -> impl Iterator<Item = &Attribute> {
        self.columns.iter().filter(|column| column.is_visible())
    }

    /// The first column of this name, hidden or not.
    pub fn column(&self, name: &str) -> Option<&Attribute> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    /// The visible columns. Their names may repeat.
    pub fn schema(&self) -> SchemaRef {
        let field = |column: &Attribute| Field::new(&column.name, column.value.ty.clone(), true);
        Arc::new(Schema::new(self.visible().map(field).collect::<Vec<_>>()))
    }

    /// A plan of just the visible columns, in order.
    pub fn output(&self) -> Result<LogicalPlan> {
        let columns = self.visible().enumerate();
        let columns =
            columns.map(|(at, column)| (format!("{}@{at}", column.name), column.value.clone()));
        node::project(self.plan.clone(), columns)
    }

    pub(super) fn values(&self) -> Vec<Typed> {
        self.visible().map(|column| column.value.clone()).collect()
    }

    pub(super) fn map_plan(
        self,
        change: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>,
    ) -> Result<Self> {
        Ok(Self { plan: change(self.plan)?, columns: self.columns })
    }
}
