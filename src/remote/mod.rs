//! A writer call as Databricks SQL: to show, to print, or to send to a cluster.
//!
//! `sql` prints the call, once `rewrite` has freed it of the project's names. The rules that need
//! data cannot be applied here, so `effect` puts the call's rows as queries and `guard` the rules on
//! them. `connect` is the client.

pub mod connect;
pub mod effect;
mod explain;
pub mod guard;
pub mod rewrite;
pub mod sql;

pub use explain::{explain, explain_nothing};
pub use sql::create_table;
