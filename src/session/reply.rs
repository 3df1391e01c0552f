//! What a statement gives back.

use std::cmp::Ordering;
use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::Rows;
use crate::diagnostic::{Diagnostic, counted};

/// The result of one statement.
#[derive(Debug)]
pub enum Reply {
    /// The rows of a query, `SHOW` or `DESCRIBE`.
    Rows(Rows),
    /// The text of `EXPLAIN` or `SHOW CONTRACT`.
    Text(String),
    /// What a write or a `COMMIT` did.
    Written(Outcome),
    /// Anything else, perhaps with a line for the user.
    Done(Option<String>),
}

/// What a write did. As JSON it is a line of `--report`.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The table's full name.
    pub table: String,
    /// The writer call, or `commit`, `restore` and the like.
    pub call: String,
    /// The table's version afterwards. A dry run gives the one that it would have made.
    pub version: Option<u64>,
    /// Rows added.
    pub inserted: u64,
    /// Rows that an update took, changed or not.
    pub updated: u64,
    /// Rows deleted or replaced.
    pub deleted: u64,
    /// The write was only tried out.
    pub dry_run: bool,
    /// The statement had already committed under this run id.
    pub skipped: bool,
    /// The statement made a commit of its own.
    pub committed: bool,
    /// The write waits for its transaction's `COMMIT`.
    pub pending: bool,
    /// Data files added.
    pub files_added: u64,
    /// Data files removed.
    pub files_removed: u64,
    /// The size of the files added.
    pub bytes_written: u64,
    /// How long the statement took.
    pub seconds: f64,
    /// What the statement warned of.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
    /// The statement is a `CREATE TABLE` that found no table.
    #[serde(skip)]
    pub(super) created: bool,
}

/// `silver.shop.sales: deleted 2,807 rows, version 3`.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.table)?;
        if self.skipped {
            return f.write_str("skipped, as it has committed under this run id");
        }
        f.write_str(&self.changes())?;
        match self.version {
            _ if self.dry_run => f.write_str(" (dry run: nothing committed)"),
            _ if self.pending => f.write_str(", to be committed"),
            Some(version) if self.committed => write!(f, ", version {version}"),
            Some(version) => write!(f, "; nothing changed, still version {version}"),
            None => Ok(()),
        }
    }
}

impl Outcome {
    fn changes(&self) -> String {
        // A restore swaps whole files, so its counts say less than their difference.
        let difference = counted(self.inserted.abs_diff(self.deleted), "row");
        match (self.call.as_str(), self.inserted.cmp(&self.deleted)) {
            ("drop", _) => return format!("dropped, with {difference}"),
            ("undrop", _) => return format!("undropped, with {difference}"),
            ("restore", Ordering::Greater) => return format!("restored, {difference} more"),
            ("restore", Ordering::Less) => return format!("restored, {difference} fewer"),
            ("restore", Ordering::Equal) => return "restored".into(),
            _ => {}
        }
        let counts =
            [("inserted", self.inserted), ("updated", self.updated), ("deleted", self.deleted)];
        let done = counts.iter().filter(|(_, rows)| *rows > 0);
        let done = done.map(|(verb, rows)| format!("{verb} {}", counted(*rows, "row"))).join(", ");
        if !done.is_empty() {
            return done;
        }
        match self.call.as_str() {
            _ if self.created => "created".into(),
            "update" => "updated 0 rows".into(),
            "delete" => "deleted 0 rows".into(),
            "append" | "upsert" | "overwrite" | "overwrite_partition" => "wrote 0 rows".into(),
            "apply_metadata" => "applied metadata".into(),
            _ if self.files_removed > 0 && self.files_added > 0 => format!(
                "rewrote {} as {}",
                counted(self.files_removed, "file"),
                counted(self.files_added, "file")
            ),
            "optimize" | "reorg" => "found no files to rewrite".into(),
            call => format!("{call} done"),
        }
    }
}
