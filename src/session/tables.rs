//! The tables as this session sees them: what is committed, with its own uncommitted work on top.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::{Location, Storage};
use crate::store::{Bound, HistoryEntry, Snapshot, Table, Transaction};

/// Clones share their state.
#[derive(Clone)]
pub(crate) struct Tables {
    storage: Storage,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each keeps its last snapshot, so that a script replays a log once.
    open: HashMap<Location, Table>,
    /// The writes of a dry run, with the versions that they would have made. They hold their files.
    rehearsed: HashMap<Location, Vec<(u64, Transaction)>>,
    /// What those writes would have left in their tables' histories.
    history: HashMap<Location, Vec<HistoryEntry>>,
    /// The tables that the running statement has touched, or its whole transaction.
    pinned: HashMap<Location, Pinned>,
}

/// A table, held at one version.
#[derive(Clone)]
pub(crate) struct Pinned {
    pub table: Table,
    /// It has no snapshot if there is no table yet. Its clones share one record of what was read.
    pub transaction: Transaction,
    pub version: Option<u64>,
}

impl Tables {
    pub fn new(storage: Storage) -> Self {
        Self { storage, state: Arc::default() }
    }

    pub async fn pin(&self, location: &Location) -> Result<Pinned> {
        if let Some(pinned) = self.state.lock().pinned.get(location) {
            return Ok(pinned.clone());
        }
        let table = self.open(location)?;
        let rehearsed =
            self.state.lock().rehearsed.get(location).and_then(|all| all.last().cloned());
        let (version, snapshot) = match rehearsed {
            Some((version, write)) => (Some(version), Some(write.snapshot()?)),
            None => {
                let latest = table.latest().await?;
                (latest.as_ref().and_then(|latest| latest.version()), latest)
            }
        };
        let pinned = Pinned { transaction: Transaction::begin(&table, snapshot), table, version };
        Ok(self.state.lock().pinned.entry(location.clone()).or_insert(pinned).clone())
    }

    /// A version that is committed, or that a dry run would have made.
    pub async fn at(&self, table: &Table, bound: Bound) -> Result<Arc<Snapshot>> {
        if let Bound::Version(wanted) = bound
            && let Some(writes) = self.state.lock().rehearsed.get(table.location())
            && let Some((_, write)) = writes.iter().find(|(version, _)| *version == wanted)
        {
            return write.snapshot();
        }
        table.at(bound).await
    }

    /// Refuses to read from the log what this session has kept out of it.
    pub fn require_committed(&self, location: &Location, what: &str) -> Result<()> {
        if !self.state.lock().rehearsed.contains_key(location) {
            return Ok(());
        }
        let message = format!("a dry run cannot read {what} of a table that it has written");
        Err(Diagnostic::error(Code::Unsupported, message)
            .help("try this statement in a run of its own"))
    }

    /// Makes a transaction's write what its later statements see.
    pub fn hold(&self, location: &Location, transaction: Transaction) {
        if let Some(pinned) = self.state.lock().pinned.get_mut(location) {
            pinned.transaction = transaction;
        }
    }

    /// Makes a dry run's write what the rest of the session sees.
    pub fn rehearse(&self, location: &Location, version: u64, write: Transaction) {
        self.state.lock().rehearsed.entry(location.clone()).or_default().push((version, write));
    }

    /// Makes a dry run's write part of the history that the rest of the session sees.
    pub fn add_to_history(&self, location: &Location, entry: HistoryEntry) {
        self.state.lock().history.entry(location.clone()).or_default().push(entry);
    }

    /// The commits that a dry run would have made, latest first.
    pub fn rehearsed_history(&self, location: &Location) -> Vec<HistoryEntry> {
        self.state.lock().history.get(location).into_iter().flatten().rev().cloned().collect()
    }

    /// What a dry run has written to a table, with the versions that it would have made.
    pub fn rehearsed_writes(&self, location: &Location) -> Vec<(u64, Transaction)> {
        self.state.lock().rehearsed.get(location).cloned().unwrap_or_default()
    }

    /// The tables that a dry run has written.
    pub fn rehearsed(&self) -> Vec<Location> {
        self.state.lock().rehearsed.keys().cloned().collect()
    }

    /// Lets the next statement see other writers' commits.
    pub fn unpin(&self) {
        self.state.lock().pinned.clear();
    }

    /// Drops all uncommitted work, and its files.
    pub fn abandon(&self) {
        let mut state = self.state.lock();
        *state = State { open: std::mem::take(&mut state.open), ..State::default() };
    }

    fn open(&self, location: &Location) -> Result<Table> {
        let mut state = self.state.lock();
        if let Some(table) = state.open.get(location) {
            return Ok(table.clone());
        }
        let table = Table::new(&self.storage, location.clone())?;
        state.open.insert(location.clone(), table.clone());
        Ok(table)
    }
}
