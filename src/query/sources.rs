//! What the names in a query can stand for, and the trait through which the planner asks.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::catalog::empty::EmptyTable;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;

use crate::catalog::{self, Function, View};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::files::Files;
use crate::store::Bound;
use crate::syntax::Name;

/// The world outside a query. A planner asks each question once. `within` is where the short names
/// of a stored view or function are looked up.
#[async_trait]
pub trait Sources: Send + Sync {
    /// A table or view that the principal may read.
    async fn relation(
        &self,
        name: &Name,
        at: Option<Bound>,
        within: Option<&catalog::Scope>,
    ) -> Result<Source>;

    /// A table's change feed, with today's masks.
    async fn changes(
        &self,
        name: &Name,
        from: Bound,
        to: Option<Bound>,
        within: Option<&catalog::Scope>,
    ) -> Result<TableSource>;

    /// The rows of `DESCRIBE HISTORY` or `DESCRIBE DETAIL`, as a subquery.
    async fn describe(
        &self,
        name: &Name,
        _what: Description,
        _within: Option<&catalog::Scope>,
    ) -> Result<RecordBatch> {
        Err(Diagnostic::error(
            Code::InvalidQuery,
            format!("a DESCRIBE of `{name}` cannot be a subquery here"),
        )
        .help("run it as a statement of its own"))
    }

    /// A function written in SQL. Built-in functions are not asked for.
    async fn function(
        &self,
        name: &Name,
        within: Option<&catalog::Scope>,
    ) -> Result<Option<Arc<Function>>>;

    /// The names of the SQL functions, to offer for a misspelled one.
    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The files at a path, as the user wrote it.
    async fn files(
        &self,
        path: &str,
        format: Option<String>,
        options: Vec<(String, String)>,
    ) -> Result<Files>;

    /// The value of a declared variable.
    fn variable(&self, name: &str) -> Option<ScalarValue>;
}

/// What DESCRIBE tells of a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Description {
    History { limit: Option<u64> },
    Detail,
}

/// What a name in FROM stands for.
#[derive(Clone)]
pub enum Source {
    Table(TableSource),
    View(Arc<View>),
    /// The plan of a data frame. Its columns may have any Arrow type that has a SQL type.
    Frame(LogicalPlan),
}

#[derive(Clone)]
pub struct TableSource {
    /// The full name, which qualifies the columns.
    pub name: Name,
    pub provider: Arc<dyn TableProvider>,
    pub masks: Vec<ColumnMask>,
}

impl TableSource {
    /// A table with no rows and no masks.
    pub fn empty(name: Name, schema: SchemaRef) -> Self {
        Self { name, provider: Arc::new(EmptyTable::new(schema)), masks: Vec::new() }
    }
}

#[derive(Clone)]
pub struct ColumnMask {
    pub column: String,
    /// The function's name.
    pub name: Name,
    /// `None` if there is no such function.
    pub function: Option<Arc<Function>>,
}
