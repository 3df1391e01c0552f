//! From a location to its snapshots.

use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::Mutex;

use super::Snapshot;
use super::log::{Listing, Log, Stamp};
use super::snapshot::Replay;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::{Location, Storage};

/// Past this many new commits, a checkpoint is likely to be the shorter way.
const MAX_CATCH_UP: u64 = 100;

/// The table at a location, if any. It keeps its last snapshot, which clones share.
#[derive(Debug, Clone)]
pub struct Table {
    pub(super) log: Arc<Log>,
    last: Arc<Mutex<Option<Arc<Snapshot>>>>,
}

impl Table {
    pub fn new(storage: &Storage, location: Location) -> Result<Self> {
        Ok(Self { log: Arc::new(Log::new(storage, location)?), last: Arc::default() })
    }

    pub fn location(&self) -> &Location {
        &self.log.location
    }

    /// The current version, or `None` if there is no table here.
    pub async fn latest(&self) -> Result<Option<Arc<Snapshot>>> {
        let last = self.last.lock().clone();
        let mut latest = match last {
            Some(last) => self.catch_up(last).await?,
            None => None,
        };
        if latest.is_none() {
            let listing = self.log.list_recent().await?;
            if let Some(version) = listing.latest() {
                latest = Some(self.rebuild(&listing, version).await?);
            }
        }
        self.last.lock().clone_from(&latest);
        Ok(latest)
    }

    pub async fn at_version(&self, version: u64) -> Result<Arc<Snapshot>> {
        let listing = self.log.list(0).await?;
        let latest = listing.latest().ok_or_else(|| self.absent())?;
        let earliest = listing.earliest().unwrap_or(0);
        if !(earliest..=latest).contains(&version) {
            return Err(Diagnostic::error(
                Code::Version,
                format!("the table has no version {version}"),
            )
            .help(format!("its log holds versions {earliest} to {latest}")));
        }
        self.rebuild(&listing, version).await
    }

    pub(super) fn absent(&self) -> Diagnostic {
        Diagnostic::error(
            Code::UnknownTable,
            format!("there is no Delta table at {}", self.location()),
        )
    }

    pub(super) fn remember(&self, snapshot: Arc<Snapshot>) {
        *self.last.lock() = Some(snapshot);
    }

    /// Applies the commits since `last`. Gives up if they are many, or the table is another one now.
    async fn catch_up(&self, last: Arc<Snapshot>) -> Result<Option<Arc<Snapshot>>> {
        let Some(from) = &last.stamp else { return Ok(None) };
        let (held, mut next) =
            futures::try_join!(self.log.holds(from), self.log.try_read(from.version + 1))?;
        if !held || from.e_tag.is_none() {
            return Ok(None);
        }
        let (mut replay, mut end) = (Replay::default(), None);
        while let Some(commit) = next {
            if commit.stamp.version > from.version + MAX_CATCH_UP {
                return Ok(None);
            }
            replay.apply(commit.actions);
            next = self.log.try_read(commit.stamp.version + 1).await?;
            end = Some(commit.stamp);
        }
        match end {
            Some(end) => Ok(Some(Arc::new(replay.finish(&self.log, Some(&last), end)?))),
            None => Ok(Some(last)),
        }
    }

    /// Replays the nearest checkpoint, and the commits from there to `version`.
    pub(super) async fn rebuild(&self, listing: &Listing, version: u64) -> Result<Arc<Snapshot>> {
        let mut replay = Replay::default();
        let mut first = 0;
        if let Some((&at, parts)) = listing.checkpoints.range(..=version).next_back() {
            replay.apply(self.log.read_checkpoint(parts).await?);
            first = at + 1;
        }
        // Commits are read by number: a listing made while others write may skip one.
        let mut commits = self.log.read_range(first..=version);
        let mut end = None;
        while let Some(commit) = commits.try_next().await? {
            replay.apply(commit.actions);
            end = Some(commit.stamp);
        }
        let end = match end {
            Some(end) => end,
            None => self
                .log
                .try_read(version)
                .await?
                .map_or(Stamp { version, time: 0, e_tag: None }, |commit| commit.stamp),
        };
        Ok(Arc::new(replay.finish(&self.log, None, end)?))
    }
}
