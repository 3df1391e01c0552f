//! A SQL shell for Delta Lake tables that are governed by contracts.
//!
//! Open a project as a [`Session`] to run SQL in it, or write a table from Arrow batches or
//! DataFusion data frames with a [`TableWriter`]. Both pass through the same rules.

#![warn(missing_docs)]

mod catalog;
mod compile;
mod contract;
pub mod diagnostic;
mod document;
mod files;
mod governance;
mod project;
mod query;
mod remote;
mod session;
mod spark;
mod storage;
mod store;
mod syntax;
mod types;
mod writer;

pub use compile::{Change, ChangeKind, Overrides};
pub use contract::json_schema;
/// The DataFusion, and through it the Arrow, whose types this crate takes and gives.
pub use datafusion;
pub use diagnostic::{Code, Diagnostic, Result, Source};
pub use project::{Project, ProjectOptions};
pub use session::{
    Control, Data, Frontend, Options, Outcome, Preview, Progress, Reply, Rows, Session, TablePlan,
    TableWriter, Upsert, Verdict,
};
pub use syntax::Statement;
pub use writer::Samples;

/// SQL and values as text: what a shell or an editor needs beside a [`Session`].
pub mod text {
    pub use crate::project::decode_text;
    pub use crate::spark::{Zone, is_interval, show_array};
    pub use crate::syntax::{
        LexemeKind, is_complete, keywords, lexemes, statement_help, statement_names,
    };
}
