//! The statements, as plain data.
//!
//! Each group of statements has one consumer, which matches one enum. Queries and expressions are
//! sqlparser's, with lines and columns that refer to the statement's source.

mod catalog;
mod table;
mod write;

use std::sync::Arc;

pub use catalog::*;
use sqlparser::ast::{Expr, Ident, Query};
pub use table::*;
pub use write::*;

use super::Name;
use super::script::Origin;
use super::summary::Summary;
use crate::diagnostic::Span;
use crate::types::SqlType;

/// One statement of a script.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) kind: StatementKind,
    /// The statement's text, without its semicolon.
    pub span: Span,
    pub(super) unbound: Option<Origin>,
    pub(super) summary: Arc<Summary>,
}

/// What a statement does.
#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    Query(Box<Query>),
    /// Compiles to one writer call.
    Write(Box<Write>),
    /// Changes catalogs, schemas, views and functions, or drops a table.
    Catalog(Box<CatalogChange>),
    /// `SHOW` and `DESCRIBE`.
    Inspect(Box<Inspect>),
    Upkeep(Box<Upkeep>),
    /// Changes the session alone.
    Setting(Box<Setting>),
    Transaction(TransactionControl),
    /// `CREATE CONTRACT name FROM table | AS query`.
    CreateContract {
        name: Name,
        source: ContractSource,
    },
    /// `EXPLAIN statement`, of a query or a write.
    Explain(Box<StatementKind>),
    /// `DRY RUN statement`, of a write, a catalog change, upkeep or `CREATE CONTRACT`.
    DryRun(Box<StatementKind>),
    /// A notebook's `%run path`. The path is relative to the notebook, and may lack its `.sql`.
    /// `variables` are its `$name="value"` arguments.
    Run {
        path: String,
        variables: Properties,
    },
}

/// Keys and values in the order written. No key repeats.
pub type Properties = Vec<(String, String)>;

/// `VERSION AS OF n`, `TIMESTAMP AS OF t` or `@v3`.
#[derive(Clone, Debug, PartialEq)]
pub enum AsOf {
    Version(u64),
    /// A constant expression, to be cast to `TIMESTAMP`.
    Timestamp(Box<Expr>),
}

/// What `CREATE CONTRACT` takes its columns from.
#[derive(Clone, Debug, PartialEq)]
pub enum ContractSource {
    Table(Name),
    Query(Box<Query>),
}

/// `BEGIN`, `COMMIT` or `ROLLBACK`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionControl {
    Begin,
    Commit,
    Rollback,
}

/// Work on a table's files and versions.
#[derive(Clone, Debug, PartialEq)]
pub struct Upkeep {
    pub table: Name,
    pub kind: UpkeepKind,
}

/// The upkeep statements. A `filter` is the `WHERE` clause, meant for partition columns.
#[derive(Clone, Debug, PartialEq)]
pub enum UpkeepKind {
    Restore(AsOf),
    Optimize {
        filter: Option<Expr>,
        zorder_by: Vec<Ident>,
    },
    Vacuum {
        retain_hours: Option<f64>,
        dry_run: bool,
    },
    /// `REORG TABLE .. APPLY (PURGE)`.
    Purge {
        filter: Option<Expr>,
    },
    /// `ANALYZE TABLE .. COMPUTE STATISTICS` and `REFRESH TABLE`. Statistics and snapshots are
    /// always current, so the table only has to exist.
    Refresh,
}

/// A change to the session.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a statement holds it in a box")]
pub enum Setting {
    /// `USE CATALOG c`, `SET CATALOG c`.
    UseCatalog(Name),
    /// `USE [SCHEMA] [c.]s`.
    UseSchema(Name),
    /// `SET key = value`, with the value's quotes taken off. `quoted` says that it had them.
    Set { key: String, value: String, quoted: bool },
    /// `SET key`, or `SET` alone for every key.
    Show { key: Option<String> },
    /// `RESET key`, or `RESET` alone for every key.
    Reset { key: Option<String> },
    /// `SET TIME ZONE 'zone'`. `None` is `LOCAL`.
    TimeZone(Option<String>),
    /// `DECLARE [OR REPLACE] [VARIABLE] a, b [type] [DEFAULT expr]`. It has a type or a default.
    Declare { or_replace: bool, names: Vec<Ident>, ty: Option<SqlType>, default: Option<Expr> },
    /// `SET VAR a = expr, b = DEFAULT`. `None` is `DEFAULT`.
    SetVariables(Vec<(Ident, Option<Expr>)>),
    /// `SET VAR (a, b) = (query)`.
    SetVariablesFrom { names: Vec<Ident>, query: Box<Query> },
    /// `DROP TEMPORARY VARIABLE [IF EXISTS] name`.
    DropVariable { name: Ident, if_exists: bool },
    /// `CREATE WIDGET .. name DEFAULT 'text'`: the value of `:name`, unless it has one already.
    Widget { name: Ident, default: String },
    /// `REMOVE WIDGET name`.
    RemoveWidget(Ident),
}

impl Setting {
    /// The declared variables that get a value.
    pub fn assigned_variables(&self) -> Vec<&Ident> {
        match self {
            Setting::Declare { names, .. } | Setting::SetVariablesFrom { names, .. } => {
                names.iter().collect()
            }
            Setting::SetVariables(assignments) => {
                assignments.iter().map(|(name, _)| name).collect()
            }
            _ => Vec::new(),
        }
    }
}
