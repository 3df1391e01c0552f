//! The statements that define a table: `CREATE TABLE`, `ALTER TABLE` and `GRANT`.

use sqlparser::ast::{Expr, Ident, Query};

use super::{AsOf, Properties};
use crate::syntax::Name;
use crate::types::SqlType;

/// `CREATE TABLE`. `USING DELTA` leaves no trace, and any other format is refused.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub mode: CreateMode,
    /// Empty if there is no list. Columns that `PARTITIONED BY (d DATE)` defines come last.
    pub columns: Vec<ColumnDef>,
    /// Those of the table and of its columns.
    pub constraints: Vec<Constraint>,
    pub partitioned_by: Vec<Ident>,
    pub cluster_by: Vec<Ident>,
    pub location: Option<String>,
    pub comment: Option<String>,
    /// `TBLPROPERTIES` and `OPTIONS`.
    pub properties: Properties,
    pub source: CreateSource,
}

/// What a `CREATE` does about an object that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateMode {
    /// Fails.
    Create,
    IfNotExists,
    OrReplace,
    /// `REPLACE TABLE`, which fails if there is none.
    Replace,
}

/// Where a new table's definition or rows come from.
#[derive(Clone, Debug, PartialEq)]
pub enum CreateSource {
    Empty,
    Query(Box<Query>),
    Like(Name),
    /// `[DEEP] CLONE`.
    Clone {
        table: Name,
        as_of: Option<AsOf>,
    },
}

/// A column in `CREATE TABLE` or `ADD COLUMN`.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDef {
    pub name: Ident,
    pub ty: SqlType,
    pub nullable: bool,
    pub comment: Option<String>,
    pub default: Option<Expr>,
    /// `GENERATED ALWAYS AS (expr)`.
    pub generated: Option<Expr>,
    /// `MASK function`.
    pub mask: Option<Name>,
}

/// `[CONSTRAINT name] ..`.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub name: Option<Ident>,
    pub kind: ConstraintKind,
}

/// The kinds of constraint. Databricks enforces `CHECK` alone, and records keys as information.
#[derive(Clone, Debug, PartialEq)]
pub enum ConstraintKind {
    Check(Box<Expr>),
    PrimaryKey(Vec<Ident>),
    ForeignKey { columns: Vec<Ident>, parent: Name, parent_columns: Vec<Ident> },
}

/// What `ALTER TABLE` or `COMMENT ON` changes.
#[derive(Clone, Debug, PartialEq)]
pub enum AlterTable {
    /// `COMMENT ON TABLE t IS ..`.
    SetComment(Option<String>),
    AddColumns(Vec<NewColumn>),
    /// `ALTER | CHANGE COLUMN`, and `COMMENT ON COLUMN`. A path is a column and its nested fields.
    AlterColumns(Vec<(Vec<Ident>, ColumnChange)>),
    DropColumns {
        paths: Vec<Vec<Ident>>,
        if_exists: bool,
    },
    RenameColumn {
        path: Vec<Ident>,
        to: Ident,
    },
    AddConstraint(Constraint),
    DropConstraint {
        name: Ident,
        if_exists: bool,
    },
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    /// `CLUSTER BY (..)`. Empty for `NONE`.
    ClusterBy(Vec<Ident>),
    SetOwner(String),
}

/// A column or nested field in `ADD COLUMN`.
#[derive(Clone, Debug, PartialEq)]
pub struct NewColumn {
    /// The struct that takes the field: `a.b` in `ADD COLUMN a.b.c INT`. Empty for a column.
    pub parent: Vec<Ident>,
    pub column: ColumnDef,
    pub position: Option<ColumnPosition>,
}

/// `FIRST` or `AFTER column`.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnPosition {
    First,
    After(Ident),
}

/// A change to one column. `None` drops the comment, default or mask.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnChange {
    Comment(Option<String>),
    /// `DROP NOT NULL` is true, `SET NOT NULL` false.
    Nullable(bool),
    Default(Option<Box<Expr>>),
    Mask(Option<Name>),
    Type(SqlType),
    Position(ColumnPosition),
}

/// `GRANT privileges ON [TABLE] t TO principal`, or `REVOKE .. FROM`.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// In upper case, with one space between words: `SELECT`, `MODIFY`, `ALL PRIVILEGES`.
    pub privileges: Vec<String>,
    pub principal: String,
}
