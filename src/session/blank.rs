//! Tables that have columns and no rows, for planning what will not be run here.

use std::sync::Arc;

use arrow::datatypes::{Field as ArrowField, Schema};
use itertools::Itertools;

use crate::catalog::Resolved;
use crate::compile::Target;
use crate::contract::Contract;
use crate::query::TableSource;
use crate::store::Definition;
use crate::store::layout::CHANGE_COLUMNS;
use crate::syntax::Name;
use crate::types::{Field, SqlType};

pub(super) fn table(name: Name, columns: &[Field]) -> TableSource {
    let fields =
        columns.iter().map(|column| ArrowField::new(&column.name, column.ty.to_arrow(), true));
    TableSource::empty(name, Arc::new(Schema::new(fields.collect_vec())))
}

/// A write's target as its contract alone describes it. `name` is the table's, as SQL.
pub(super) fn target<'a>(name: &'a str, table: &'a Resolved) -> Target<'a> {
    Target { name, contract: table.contract.as_deref(), table: None, like: None }
}

/// A column whose type waits for the first data is untyped.
pub(super) fn declared_columns(contract: &Contract) -> Vec<Field> {
    let columns = contract.columns.iter();
    columns
        .map(|column| Field::new(&column.name, column.ty.settle(None).unwrap_or(SqlType::Void)))
        .collect()
}

pub(super) fn stored_columns(table: &Definition) -> Vec<Field> {
    table.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
}

/// A table's columns, and those that its change feed adds.
pub(super) fn with_change_columns(mut columns: Vec<Field>) -> Vec<Field> {
    let types = [SqlType::String, SqlType::BigInt, SqlType::Timestamp];
    columns.extend(CHANGE_COLUMNS.into_iter().zip(types).map(|(name, ty)| Field::new(name, ty)));
    columns
}
