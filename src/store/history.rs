//! A table's past: when each version was made, and what its commit says of itself.

use std::sync::Arc;

use chrono::DateTime;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Map, Value};

use super::log::{CONCURRENT_REQUESTS, Listing};
use super::{Snapshot, Table, properties};
use crate::diagnostic::{Code, Diagnostic, Result};

/// A version, by its number or by a time in microseconds since the epoch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bound {
    Version(u64),
    Time(i64),
}

/// One commit, as its writer described it.
#[derive(Debug, Clone)]
pub struct HistoryEntry {
    pub version: u64,
    /// In microseconds. `TIMESTAMP AS OF` this time gives this version.
    pub time: i64,
    pub info: Map<String, Value>,
}

/// The time of each commit that the log still holds. They strictly increase.
pub(super) struct Timeline {
    table: Table,
    pub latest: Arc<Snapshot>,
    pub listing: Listing,
    /// Versions with the times of their files, which count before `own_times_from`.
    file_times: Vec<(u64, i64)>,
    /// The first version that has an in-commit timestamp.
    own_times_from: u64,
}

impl Table {
    /// The version that was current at a time, given in microseconds.
    pub async fn at_time(&self, time: i64) -> Result<Arc<Snapshot>> {
        let timeline = self.timeline().await?;
        self.rebuild(&timeline.listing, timeline.at_or_before(time).await?).await
    }

    pub async fn at(&self, bound: Bound) -> Result<Arc<Snapshot>> {
        match bound {
            Bound::Version(version) => self.at_version(version).await,
            Bound::Time(time) => self.at_time(time).await,
        }
    }

    /// The newest commits first.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<HistoryEntry>> {
        let timeline = &self.timeline().await?;
        let newest = timeline.file_times.iter().rev().take(limit.unwrap_or(usize::MAX));
        let entries = futures::stream::iter(
            newest.map(|(version, _)| *version).collect::<Vec<_>>(),
        )
        .map(|version| async move {
            let commit = self.log.read(version).await?;
            Ok(HistoryEntry {
                version,
                time: timeline.time_of(version, commit.stamp.time),
                info: commit.actions.info,
            })
        });
        entries.buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    pub(super) async fn timeline(&self) -> Result<Timeline> {
        let latest = self.latest().await?.ok_or_else(|| self.absent())?;
        let listing = self.log.list(0).await?;
        // Clocks differ and files are copied, so a time that is out of order is moved, as Spark does.
        let mut previous = i64::MIN;
        let file_times =
            listing.commits.range(..=latest.version().unwrap_or(0)).map(|(version, file)| {
                previous = file.last_modified.timestamp_millis().max(previous + 1);
                (*version, previous)
            });
        let own_times_from = match latest.in_commit_timestamps() {
            true => properties::number(
                &latest.shape.metadata.configuration,
                properties::TIMESTAMPS_SINCE_VERSION,
            )
            .unwrap_or(0),
            false => u64::MAX,
        };
        Ok(Timeline {
            table: self.clone(),
            file_times: file_times.collect(),
            own_times_from,
            latest,
            listing,
        })
    }
}

impl Timeline {
    /// A version's time in microseconds, given the one in its [`Stamp`](super::log::Stamp).
    pub fn time_of(&self, version: u64, stamped: i64) -> i64 {
        let listed = self.file_times.binary_search_by_key(&version, |(version, _)| *version).ok();
        listed
            .filter(|_| version < self.own_times_from)
            .map_or(stamped, |index| self.file_times[index].1)
            .saturating_mul(1000)
    }

    async fn time(&self, version: u64) -> Result<i64> {
        let stamped = if version < self.own_times_from {
            0
        } else {
            self.table.log.read(version).await?.stamp.time
        };
        Ok(self.time_of(version, stamped))
    }

    /// The last version made no later than `time`, which must lie within the log.
    pub async fn at_or_before(&self, time: i64) -> Result<u64> {
        let (found, last) = (self.search(time).await?, self.latest.version().unwrap_or(0));
        match found {
            Some(version) if version < last || self.time(last).await? == time => Ok(version),
            _ => Err(self.outside(time).await?),
        }
    }

    /// The first version made no earlier than `time`.
    pub async fn at_or_after(&self, time: i64) -> Result<u64> {
        let first = self.listing.earliest().unwrap_or(0);
        match self.search(time.saturating_sub(1)).await?.map(|before| before + 1) {
            // Before a log that was cleaned up, there may have been changes that are now lost.
            None if first == 0 => Ok(0),
            None if self.time(first).await? == time => Ok(first),
            Some(version) if Some(version) <= self.latest.version() => Ok(version),
            _ => Err(self.outside(time).await?),
        }
    }

    pub async fn search(&self, time: i64) -> Result<Option<u64>> {
        let mut range = self.readable();
        // Times from files and times from commits need not be in order with each other.
        if range.contains(&self.own_times_from) {
            match self.time(self.own_times_from).await? <= time {
                true => range.start = self.own_times_from,
                false => range.end = self.own_times_from,
            }
        }
        let mut found = None;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end - 1);
            match self.time(middle).await? <= time {
                true => (found, range.start) = (Some(middle), middle + 1),
                false => range.end = middle,
            }
        }
        Ok(found)
    }

    /// The versions that can be rebuilt and have a commit to take a time from.
    fn readable(&self) -> std::ops::Range<u64> {
        let end = self.latest.version().unwrap_or(0) + 1;
        let first = self.listing.commits.range(self.listing.earliest().unwrap_or(0)..).next();
        first.map_or(end, |(version, _)| *version)..end
    }

    pub async fn outside(&self, time: i64) -> Result<Diagnostic> {
        let show = |time| {
            DateTime::from_timestamp_micros(time).map_or(time.to_string(), |time| time.to_string())
        };
        let error =
            Diagnostic::error(Code::Version, format!("the table has no version at {}", show(time)));
        let versions = self.readable();
        let Some(last) = versions.clone().next_back() else { return Ok(error) };
        let (from, to) = (show(self.time(versions.start).await?), show(self.time(last).await?));
        Ok(error.help(format!(
            "its commits run from {from} (version {}) to {to} (version {last})",
            versions.start
        )))
    }
}

/// What `DESCRIBE DETAIL` says beyond a table's definition and files. Times are in microseconds.
#[derive(Debug)]
pub struct Detail {
    pub id: String,
    pub created: Option<i64>,
    pub modified: Option<i64>,
    pub reader_version: u32,
    pub writer_version: u32,
    pub features: Vec<String>,
}

impl Snapshot {
    pub fn detail(&self) -> Detail {
        let (protocol, metadata) = (&self.shape.protocol, &self.shape.metadata);
        Detail {
            id: metadata.id.clone(),
            created: metadata.created_time.map(|time| time.saturating_mul(1000)),
            modified: self.stamp.as_ref().map(|stamp| stamp.time.saturating_mul(1000)),
            reader_version: protocol.min_reader_version,
            writer_version: protocol.min_writer_version,
            features: protocol.features().into_iter().map(String::from).collect(),
        }
    }
}
