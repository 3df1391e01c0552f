//! What a session asks of whoever drives it.

use super::Outcome;
use crate::diagnostic::Diagnostic;
use crate::writer::{Counts, Samples};

/// Takes a session's warnings and answers its questions. The defaults are a script's: it never asks.
pub trait Frontend: Send + Sync {
    /// Takes a warning, as it arises.
    fn warn(&mut self, warning: Diagnostic);

    /// Takes a write that is one step of its statement, such as a table that `CASCADE` has dropped.
    fn wrote(&mut self, _step: Outcome) {}

    /// Whether writes pass through [`Self::review`]. Those under `DRY RUN` always do.
    fn wants_preview(&self) -> bool {
        false
    }

    /// Whether a preview may show masked columns that this user can read: not if it ends up in a log.
    fn shows_masked_values(&self) -> bool {
        false
    }

    /// Decides on a change whose files are written, and whose commit is not. It may block.
    fn review(&mut self, _preview: &Preview) -> Verdict {
        Verdict::Proceed
    }

    /// Whether to write this table although it has no contract.
    fn allow_ungoverned(&mut self, _table: &str) -> bool {
        false
    }

    /// Whether someone is there to ask, and to type more statements later.
    fn is_interactive(&self) -> bool {
        false
    }
}

/// Keeps the warnings.
impl Frontend for Vec<Diagnostic> {
    fn warn(&mut self, warning: Diagnostic) {
        self.push(warning);
    }
}

/// The answer to a [`Preview`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Commit. If another writer wins, run the statement again.
    Proceed,
    /// Commit exactly this change. If the table has moved, it is a conflict.
    Confirmed,
    /// Drop the change and its files.
    Refused,
}

/// What a write would do.
#[derive(Debug, Clone)]
pub struct Preview {
    /// The table's full name.
    pub table: String,
    /// The writer call, such as `upsert`.
    pub call: String,
    /// Rows that would be added.
    pub inserted: u64,
    /// Rows that an update would take.
    pub updated: u64,
    /// Rows that would be deleted or replaced.
    pub deleted: u64,
    /// The rows that the table has now.
    pub table_rows: u64,
    /// Nothing will be committed, whatever the verdict.
    pub dry_run: bool,
    /// False for an append, a first load, and a write that changes no row.
    pub destructive: bool,
    /// A few of the rows.
    pub samples: Samples,
}

impl Preview {
    pub(super) fn new(
        table: String,
        call: &str,
        counts: Counts,
        table_rows: u64,
        dry_run: bool,
        samples: Samples,
    ) -> Self {
        let Counts { inserted, updated, deleted, lost: _ } = counts;
        let destructive =
            updated + deleted > 0 || call == "upsert" && inserted > 0 && table_rows > 0;
        Self {
            table,
            call: call.into(),
            inserted,
            updated,
            deleted,
            table_rows,
            dry_run,
            destructive,
            samples,
        }
    }
}
