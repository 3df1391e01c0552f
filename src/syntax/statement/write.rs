//! The statements that compile to a writer call.
//!
//! A `WITH` clause in front of a write does not appear here: the parser has put it in front of
//! each of the statement's queries and subqueries.

use sqlparser::ast::{Expr, Ident, Query};
use sqlparser::tokenizer::Span;

use super::{AlterTable, CreateTable, Grant, Properties};
use crate::syntax::Name;

/// A write to one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub table: Name,
    pub kind: WriteKind,
}

/// The forms of a write.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteKind {
    Create(CreateTable),
    Insert(Insert),
    CopyInto(CopyInto),
    Merge(Merge),
    Upsert(Upsert),
    Update(Update),
    Delete(Delete),
    /// `TRUNCATE TABLE t [PARTITION (..)]`.
    Truncate {
        partition: Vec<PartitionValue>,
    },
    /// `ALTER TABLE`, and `COMMENT ON TABLE | COLUMN`, which is its `SetComment` or `AlterColumns`.
    Alter(AlterTable),
    Grant(Grant),
    Revoke(Grant),
    ApplyContract,
}

/// `INSERT INTO | OVERWRITE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub mode: InsertMode,
    /// `INSERT WITH SCHEMA EVOLUTION`.
    pub schema_evolution: bool,
    /// The `PARTITION (..)` clause, which `INSERT INTO` may have too. Empty if there is none.
    pub partition: Vec<PartitionValue>,
    pub columns: InsertColumns,
    /// In `VALUES`, the keyword `DEFAULT` is an expression for which [`is_default`] holds.
    pub query: Box<Query>,
}

/// What an `INSERT` does to the rows that are there.
#[derive(Clone, Debug, PartialEq)]
pub enum InsertMode {
    Append,
    Overwrite,
    ReplaceWhere(Box<Expr>),
}

/// How the columns of an `INSERT`'s query find theirs in the table.
#[derive(Clone, Debug, PartialEq)]
pub enum InsertColumns {
    ByPosition,
    Listed(Vec<Ident>),
    ByName,
}

/// `d = value` in a `PARTITION` clause, or a bare `d`.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionValue {
    pub column: Ident,
    pub value: Option<Expr>,
}

/// `COPY INTO t [(columns)] FROM 'path' | (SELECT .. FROM 'path') FILEFORMAT = f ..`.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyInto {
    /// Empty if there is no list, and then columns go by name.
    pub columns: Vec<Ident>,
    /// `SELECT .. FROM read_files(..)`, with `*` unless the statement has a select list.
    pub query: Box<Query>,
    pub path: String,
    /// `csv`, `json` or `parquet`.
    pub format: String,
    /// `FILES = (..)`: names under `path`.
    pub files: Vec<String>,
    /// `PATTERN = '..'`: a glob under `path`.
    pub pattern: Option<String>,
    pub format_options: Properties,
    /// `COPY_OPTIONS ('force' = 'true')`: loads files that were loaded before.
    pub force: bool,
    /// `COPY_OPTIONS ('mergeSchema' = 'true')`.
    pub merge_schema: bool,
}

/// `MERGE INTO`.
#[derive(Clone, Debug, PartialEq)]
pub struct Merge {
    pub schema_evolution: bool,
    pub alias: Option<Ident>,
    /// A source that is not a subquery is `SELECT * FROM` it.
    pub source: Box<Query>,
    /// What qualifies the source's columns: its alias, else its table name's parts, else nothing.
    pub source_qualifier: Vec<String>,
    pub on: Expr,
    /// In the order written. Only the last of each `when` may lack a condition.
    pub clauses: Vec<MergeClause>,
}

/// `WHEN .. [AND condition] THEN action`. The parser has checked that the action fits.
#[derive(Clone, Debug, PartialEq)]
pub struct MergeClause {
    pub when: MergeWhen,
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub span: Span,
}

/// The rows that a `MERGE` clause is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeWhen {
    Matched,
    /// `NOT MATCHED [BY TARGET]`: source rows with no partner.
    NotMatched,
    NotMatchedBySource,
}

/// What a `MERGE` clause does.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeAction {
    /// `UPDATE SET * [EXCEPT (..)]`.
    UpdateAll {
        except: Vec<Ident>,
    },
    Update(Vec<Assignment>),
    Delete,
    /// `INSERT * [EXCEPT (..)]`.
    InsertAll {
        except: Vec<Ident>,
    },
    /// `INSERT (columns) VALUES (values)`, paired up.
    Insert(Vec<Assignment>),
}

/// `target = value`.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// As written: perhaps the table's alias or name, then the column, then perhaps nested fields.
    pub target: Vec<Ident>,
    /// See [`is_default`].
    pub value: Expr,
}

/// Whether an assigned or inserted value is the keyword `DEFAULT`.
pub fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(name)
        if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("default"))
}

/// `UPSERT INTO t [KEY (..)] [UPDATE (..)] [INSERT ONLY (..)] query`. An absent list is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Upsert {
    pub keys: Vec<Ident>,
    pub update: Vec<Ident>,
    pub insert_only: Vec<Ident>,
    pub query: Box<Query>,
}

/// `UPDATE t [alias] SET .. [WHERE ..]`. The rules, not the parser, refuse a missing condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub alias: Option<Ident>,
    pub assignments: Vec<Assignment>,
    pub filter: Option<Expr>,
}

/// `DELETE FROM t [alias] [WHERE ..]`. An empty `WHERE` is no condition, too.
#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    pub alias: Option<Ident>,
    pub filter: Option<Expr>,
}
