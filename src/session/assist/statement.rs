//! What a client may ask of a parsed statement, whose tree stays private.

use crate::syntax::{Statement, StatementKind};

impl Statement {
    /// Whether it is a query, which `SHOW` and `DESCRIBE` are not.
    pub fn is_query(&self) -> bool {
        matches!(self.kind, StatementKind::Query(_))
    }

    /// Whether it may change what names and variables stand for, as `USE` and `SET` do.
    pub fn is_setting(&self) -> bool {
        matches!(self.kind, StatementKind::Setting(_) | StatementKind::Run { .. })
    }

    /// Whether it starts with `DRY RUN`.
    pub fn is_dry_run(&self) -> bool {
        matches!(self.kind, StatementKind::DryRun(_))
    }
}
