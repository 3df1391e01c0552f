//! A writer call as Databricks SQL: to show, to print, or to send to a cluster.

mod explain;
pub mod sql;

pub use explain::explain;
pub use sql::create_table;
