//! A SQL shell for Delta Lake tables that are governed by contracts.
//!
//! Open a project as a [`Session`] to run SQL in it, or write a table from Arrow batches or
//! DataFusion data frames with a [`TableWriter`]. Both pass through the same rules.

pub mod catalog;
pub mod compile;
pub mod contract;
pub mod diagnostic;
pub mod document;
pub mod files;
pub mod governance;
pub mod project;
pub mod query;
pub mod remote;
pub mod session;
pub mod spark;
pub mod storage;
pub mod store;
pub mod syntax;
pub mod types;
pub mod writer;

pub use compile::Overrides;
/// The DataFusion, and through it the Arrow, whose types this crate takes and gives.
pub use datafusion;
pub use diagnostic::{Code, Diagnostic, Result, Source};
pub use project::ProjectOptions;
pub use session::{
    Control, Data, Frontend, Options, Outcome, Preview, Progress, Reply, Rows, Session, TablePlan,
    TableWriter, Upsert, Verdict,
};
