//! Statements for a cluster: sent to a Spark Connect server under `--engine`, or printed by `writ compile`.
//!
//! Both go the local way as far as that needs no rows: the same compiler, and the same planner over
//! tables that are only outlines. So what is refused here is refused there. Then the names are
//! rewritten for the other side, and the rules that need rows become queries.

mod catalog;
mod measure;
mod outline;
mod paper;
mod places;
mod prepare;
mod send;
mod server;
mod tables;
mod variables;
mod write;

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

pub(super) use self::server::Server;
use super::Options;
use crate::catalog::Resolved;
use crate::diagnostic::{Diagnostic, Result};
use crate::storage::Location;
use crate::store::Definition;
use crate::syntax::{StatementKind, WriteKind};

/// Who the SQL is for.
#[derive(Clone)]
enum Audience {
    Server(Arc<Server>),
    /// A reader of the printed script, taken to be Databricks. Holds the tables that the script has defined.
    Paper(Arc<Mutex<HashMap<Location, Definition>>>),
}

impl Audience {
    /// Whether the table is in the other side's catalog, and not in the project's warehouse.
    fn names(&self, table: &Resolved) -> bool {
        match self {
            Audience::Server(server) => server.names(table),
            Audience::Paper(_) => true,
        }
    }

    fn has_catalog(&self, name: &str) -> bool {
        match self {
            Audience::Server(server) => server.has_catalog(name),
            Audience::Paper(_) => true,
        }
    }

    /// What is known of a table in the other side's catalog.
    async fn definition(&self, table: &Resolved) -> Result<Option<Definition>> {
        match self {
            Audience::Server(server) => server.definition(table).await,
            Audience::Paper(defined) => Ok(defined.lock().get(&table.location).cloned()),
        }
    }

    /// Whether the other side has masks, grants and `read_files` of its own.
    fn is_databricks(&self) -> bool {
        match self {
            Audience::Server(server) => server.kind() == server::Kind::Databricks,
            Audience::Paper(_) => true,
        }
    }
}

/// Refuses what rests on writ's own commits.
pub(super) fn check_sendable(kind: &StatementKind, options: &Options) -> Result<()> {
    Err(match kind {
        _ if options.run_id.is_some() => {
            refusal("`--run-id`", "make the script safe to rerun with UPSERT or REPLACE WHERE")
        }
        StatementKind::Explain(inner) | StatementKind::DryRun(inner) => {
            return check_sendable(inner, options);
        }
        StatementKind::Transaction(_) => refusal("transactions", "write the changes as one MERGE"),
        StatementKind::Write(write) if matches!(write.kind, WriteKind::CopyInto(_)) => refusal(
            "COPY INTO, which keeps its own record of loaded files,",
            &format!(
                "load the files with `INSERT INTO {} BY NAME SELECT * FROM read_files(..)`",
                write.table
            ),
        ),
        _ => return Ok(()),
    })
}

fn refusal(what: &str, instead: &str) -> Diagnostic {
    Diagnostic::unsupported(format_args!("{what} on a cluster")).help(instead)
}
