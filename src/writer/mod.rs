//! Runs a [`WriterCall`](crate::compile::WriterCall) on this machine, up to but not including its commit.
//!
//! Every call goes the same way:
//!
//! 1. [`find`] plans a search that yields what to do, to which stored row, with which values.
//! 2. [`build`] casts those values and puts the rows together, and [`rules`] judges them as they stream.
//! 3. [`changes`] hands them to the store, which writes as little as it can.
//! 4. [`keys`] looks for repeated keys in the table as it would then be.
//!
//! The result is [`Staged`]: its files exist and its commit does not. A dry run, a preview, a limit
//! and a transaction all look at that, and then commit it or drop it.

mod build;
mod changes;
mod convert;
mod find;
mod keys;
mod limits;
mod masked;
mod matches;
mod plan;
mod rows;
mod rules;
mod samples;
mod stage;
mod stored;

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use self::convert::witness;
pub use self::limits::check_limits;
pub use self::masked::refuse_masked_columns;
pub use self::plan::plan;
pub use self::samples::Samples;
use crate::diagnostic::Diagnostic;
use crate::store::Transaction;

#[derive(Debug, Clone, Default)]
pub struct StageOptions {
    /// How many rows of each kind of change to keep for a preview.
    pub samples: usize,
    /// Whether those may show the masked columns that the user can read.
    pub shows_masked: bool,
    /// Whether other statements go into the same commit.
    pub shares_commit: bool,
    /// Counts the rows changed so far.
    pub progress: Arc<AtomicU64>,
}

/// A write whose files exist and whose commit does not.
#[derive(Debug)]
pub struct Staged {
    pub transaction: Transaction,
    pub counts: Counts,
    pub warnings: Vec<Diagnostic>,
    pub samples: Samples,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub inserted: u64,
    /// The rows that an update took, changed or not.
    pub updated: u64,
    /// Every replaced row is among these.
    pub deleted: u64,
    /// What limits count as deleted. For an overwrite, the rows by which the table shrinks.
    pub lost: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, Self { inserted, updated, deleted, lost }: Self) {
        self.inserted += inserted;
        self.updated += updated;
        self.deleted += deleted;
        self.lost += lost;
    }
}
