//! A governed write as plain data: what is left of a statement once the rules have had their say.
//!
//! A column is named by its position in [`WriterCall::definition`]. Expressions and queries are
//! syntax trees, so an engine can plan them or print them.

use sqlparser::ast::{Expr, Ident, Query};

use super::difference::Pending;
use super::tree;
use crate::contract::Call;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::store::Definition;
use crate::syntax::MergeWhen;
use crate::types::{Field, SqlType, same_name};

/// One call of the table writer. Only the compiler makes one, so no engine can skip a rule.
#[derive(Debug, Clone)]
pub struct WriterCall {
    /// The table's full name, for messages.
    pub table: String,
    /// The table as the call leaves it.
    pub definition: Definition,
    /// How the table comes by that definition.
    pub reshape: Reshape,
    pub action: Action,
    /// What each written row must meet.
    pub rules: RowRules,
    /// What the rows that are already there must meet, for the new definition to hold.
    pub requirements: Vec<Requirement>,
    /// What the rules changed, for `EXPLAIN`.
    pub notes: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// What `APPLY CONTRACT` needs to do without a change whose requirement is not met.
    pub(super) pending: Option<Pending>,
}

/// What happens to the table's definition, ahead of its rows.
#[derive(Debug, Clone, PartialEq)]
pub enum Reshape {
    Keep,
    /// There is no table yet.
    Create,
    /// The rows stay.
    Alter,
    /// `CREATE OR REPLACE`. The source still reads the table as it was.
    Replace,
    /// A column or nested field gets another name, and keeps its data.
    Rename {
        path: Vec<String>,
        to: String,
    },
}

/// What happens to the rows.
#[derive(Debug, Clone)]
pub enum Action {
    /// Every row goes, and these come. Without rows it is `TRUNCATE` or a bare `CREATE TABLE`.
    Overwrite(Option<Load>),
    Append(Load),
    Upsert(Box<Merge>),
    /// Without rows it is `TRUNCATE .. PARTITION`.
    OverwritePartition {
        replaced: Replaced,
        rows: Option<Load>,
    },
    Update {
        alias: Option<Ident>,
        filter: Box<Expr>,
        sets: Vec<Set>,
    },
    Delete {
        alias: Option<Ident>,
        filter: Box<Expr>,
    },
    /// No row changes.
    ApplyMetadata,
    /// `CREATE TABLE IF NOT EXISTS` found the table.
    Nothing,
}

/// The rows that a partition overwrite replaces.
#[derive(Debug, Clone)]
pub enum Replaced {
    /// `REPLACE WHERE`. Each new row must meet the condition too.
    Where(Box<Expr>),
    /// `PARTITION (d = v)`, as `d = CAST(v AS ..)` or `d IS NULL`. The new rows hold those values.
    Named(Box<Expr>),
    /// The partitions that the new rows fall in.
    Dynamic,
}

/// New rows, one for each row of a query.
#[derive(Debug, Clone)]
pub struct Load {
    pub source: Source,
    /// One for each column of the table.
    pub values: Vec<Value>,
}

/// The query that a write takes rows from.
#[derive(Debug, Clone)]
pub struct Source {
    pub query: Box<Query>,
    pub wanted: Wanted,
    /// The query's columns under `wanted`. Names may repeat.
    pub columns: Vec<Field>,
}

/// The types that a query's columns are headed for, so that text in a file is read as just that.
#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    ByPosition(Vec<Option<SqlType>>),
    /// Names match in any case.
    ByName(Vec<(String, SqlType)>),
}

/// Where a column's value comes from. It is then cast to the column's type, checked.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// The source's column at this position.
    Source(usize),
    /// An expression in the scope of its statement. In a [`Load`] it reads no column.
    Expr(Box<Expr>),
    /// An expression over the row as it will be stored, by bare column names: a generated column,
    /// or a default that reads other columns. No two wait for each other.
    Derived(Box<Expr>),
}

/// One assignment of an update. Two in a list never overlap.
#[derive(Debug, Clone, PartialEq)]
pub struct Set {
    pub column: usize,
    /// The way to a nested field, as its position in each struct. Empty for the whole column.
    pub fields: Vec<usize>,
    pub value: Value,
}

/// `MERGE`, and `UPSERT` as the merge that it stands for.
#[derive(Debug, Clone)]
pub struct Merge {
    /// Without one, the table's name qualifies its columns.
    pub alias: Option<Ident>,
    pub source: Source,
    /// What qualifies the source's columns. Never empty.
    pub source_qualifier: Vec<String>,
    pub on: Expr,
    /// In order. A row takes the first clause that it fits.
    pub clauses: Vec<Clause>,
    /// `UPSERT`'s keys, as positions in the source: unique and not NULL there. Empty for `MERGE`.
    pub source_keys: Vec<usize>,
}

/// `WHEN .. [AND condition] THEN effect`.
#[derive(Debug, Clone)]
pub struct Clause {
    pub when: MergeWhen,
    pub condition: Option<Expr>,
    pub effect: Effect,
}

/// What a clause does with its rows.
#[derive(Debug, Clone)]
pub enum Effect {
    /// Never empty.
    Update(Vec<Set>),
    Delete,
    /// One value for each column of the table.
    Insert(Vec<Value>),
}

/// The rules that only rows can answer.
#[derive(Debug, Clone, Default)]
pub struct RowRules {
    /// The table's columns, with NOT NULL wherever the table, its contract or its key says so.
    pub columns: Vec<Field>,
    /// The contract's checks, the table's constraints, and generated columns that were given values.
    pub checks: Vec<Check>,
    /// The primary key's columns. Empty if there is none to enforce.
    pub key: Vec<usize>,
    /// Under schema evolution the fields of structs go by name, and one that a value lacks is NULL.
    pub optional_fields: bool,
}

/// A condition that must be true of a row, so NULL fails it.
#[derive(Debug, Clone)]
pub struct Check {
    pub name: String,
    /// Over the row as stored, by bare column names.
    pub condition: Expr,
    pub severity: Severity,
    /// Whether the table has it as a constraint, so that the rows already there are known to pass.
    pub stored: bool,
    /// Where the contract declares it.
    pub declared: Option<Span>,
    /// Whether the table has it from a contract that has changed since.
    pub outdated: bool,
}

/// A condition on the rows that a table already has.
#[derive(Debug, Clone)]
pub struct Requirement {
    /// What is asked, to go after "N rows fail": ``the check `positive` ``, ``NOT NULL on `id` ``.
    pub what: String,
    /// Must be true of each row, by bare column names.
    pub condition: Expr,
    /// Columns whose values together may not repeat. Empty if there are none.
    pub unique: Vec<String>,
}

impl WriterCall {
    /// The call's name: `overwrite`, `append`, and so on.
    pub fn name(&self) -> &'static str {
        self.action.call().name()
    }

    /// Whether it is the contract that asks for the requirements, and not the statement.
    pub fn has_requirements_of_contract(&self) -> bool {
        self.pending.is_some()
    }
}

impl Action {
    pub fn call(&self) -> Call {
        match self {
            Action::Overwrite(_) | Action::Nothing => Call::Overwrite,
            Action::Append(_) => Call::Append,
            Action::Upsert(_) => Call::Upsert,
            Action::OverwritePartition { .. } => Call::OverwritePartition,
            Action::Update { .. } => Call::Update,
            Action::Delete { .. } => Call::Delete,
            Action::ApplyMetadata => Call::ApplyMetadata,
        }
    }

    /// Whether the call may insert or update rows.
    pub fn writes_rows(&self) -> bool {
        matches!(self, Action::Upsert(_) | Action::Update { .. }) || self.load().is_some()
    }

    /// The new rows of any call but an upsert.
    pub fn load(&self) -> Option<&Load> {
        match self {
            Action::Overwrite(rows) | Action::OverwritePartition { replaced: _, rows } => {
                rows.as_ref()
            }
            Action::Append(rows) => Some(rows),
            _ => None,
        }
    }
}

impl Requirement {
    pub(super) fn new(what: String, condition: Expr) -> Self {
        Self { what, condition, unique: Vec::new() }
    }

    pub(super) fn not_null(column: &str) -> Self {
        Self::new(format!("NOT NULL on `{column}`"), has_value(column))
    }

    pub(super) fn key(columns: &[String]) -> Self {
        let condition = tree::all(columns.iter().map(|column| has_value(column)));
        Self { what: "the primary key".into(), condition, unique: columns.to_vec() }
    }
}

fn has_value(column: &str) -> Expr {
    Expr::IsNotNull(tree::column(&[], column).into())
}

impl Source {
    /// The position of the first column with this name, in any case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }
}

impl Wanted {
    /// The type wanted of each column of a query whose columns have these names.
    pub fn for_columns<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Vec<Option<SqlType>> {
        let wanted = names.into_iter().enumerate().map(|(position, name)| match self {
            Wanted::ByPosition(types) => types.get(position).cloned().flatten(),
            Wanted::ByName(types) => {
                types.iter().find(|(wanted, _)| same_name(wanted, name)).map(|(_, ty)| ty.clone())
            }
        });
        wanted.collect()
    }
}
