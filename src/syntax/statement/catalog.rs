//! The statements that change the catalog or look into it.

use sqlparser::ast::{Expr, Ident, Query};

use super::{CreateMode, Properties};
use crate::syntax::Name;
use crate::types::SqlType;

/// A change to what the catalog holds.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a statement holds it in a box")]
pub enum CatalogChange {
    CreateCatalog(CreateNamespace),
    /// `CREATE SCHEMA | DATABASE`.
    CreateSchema(CreateNamespace),
    CreateView(CreateView),
    CreateFunction(CreateFunction),
    DropCatalog {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    DropSchema {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    DropTable {
        name: Name,
        if_exists: bool,
    },
    DropView {
        name: Name,
        if_exists: bool,
    },
    DropFunction {
        name: Name,
        if_exists: bool,
        temporary: bool,
    },
    UndropTable(Name),
    Amend(Amend),
    /// `ALTER TABLE from RENAME TO to`.
    RenameTable {
        from: Name,
        to: Name,
    },
}

/// `ALTER` or `COMMENT ON` of something other than a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Amend {
    pub object: Object,
    pub name: Name,
    pub change: Amendment,
}

/// What an [`Amend`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Catalog,
    Schema,
    View,
}

/// What an [`Amend`] changes. `ALTER VIEW .. AS` is a [`CreateView`] in the mode `Replace`.
#[derive(Clone, Debug, PartialEq)]
pub enum Amendment {
    Comment(Option<String>),
    Owner(String),
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    /// Of a view only.
    Rename(Name),
}

/// A new catalog or schema.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateNamespace {
    pub name: Name,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    /// `[MANAGED] LOCATION`.
    pub location: Option<String>,
    pub properties: Properties,
}

/// `CREATE [TEMP] VIEW`. A temporary view `USING CSV OPTIONS (..)` is a query on `read_files`.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub mode: CreateMode,
    pub temporary: bool,
    /// New names for the query's columns, with their comments. Empty if there is no list.
    pub columns: Vec<(Ident, Option<String>)>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub query: Box<Query>,
}

/// `CREATE [TEMP] FUNCTION`: a scalar function in SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct CreateFunction {
    pub name: Name,
    pub mode: CreateMode,
    pub temporary: bool,
    pub parameters: Vec<Parameter>,
    pub returns: Option<SqlType>,
    pub comment: Option<String>,
    /// `RETURN query` is a scalar subquery.
    pub body: Expr,
}

/// A parameter of a SQL function.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: Ident,
    pub ty: SqlType,
    pub default: Option<Expr>,
    pub comment: Option<String>,
}

/// `SHOW` and `DESCRIBE`. In a `like` pattern `*` is any text, and `|` separates choices.
#[derive(Clone, Debug, PartialEq)]
pub enum Inspect {
    Catalogs {
        like: Option<String>,
    },
    Schemas {
        catalog: Option<Name>,
        like: Option<String>,
    },
    Tables {
        schema: Option<Name>,
        like: Option<String>,
    },
    Views {
        schema: Option<Name>,
        like: Option<String>,
    },
    /// `SHOW [USER | SYSTEM | ALL] FUNCTIONS`.
    Functions {
        user: bool,
        system: bool,
        schema: Option<Name>,
        like: Option<String>,
    },
    Columns(Name),
    Partitions(Name),
    Properties {
        table: Name,
        key: Option<String>,
    },
    CreateTable(Name),
    Grants {
        table: Name,
        principal: Option<String>,
    },
    Contract(Name),
    /// `DESCRIBE [TABLE] [EXTENDED] t [column]`, of a table or a view.
    Table {
        name: Name,
        extended: bool,
        column: Option<Ident>,
    },
    History {
        table: Name,
        limit: Option<u64>,
    },
    Detail(Name),
    Query(Box<Query>),
    Catalog(Name),
    Schema(Name),
    Function(Name),
}
