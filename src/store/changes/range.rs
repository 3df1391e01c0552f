//! The versions whose changes are asked for: those in the log, and then those of a dry run.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::history::Timeline;
use crate::store::log::{Actions, now};
use crate::store::schema::Shape;
use crate::store::{Bound, CommitInfo, Snapshot, Table, Transaction};

pub struct Range<'a> {
    table: &'a Table,
    /// None if a dry run created the table.
    timeline: Option<Timeline>,
    uncommitted: &'a [(u64, Transaction)],
    first: u64,
    last: u64,
}

impl<'a> Range<'a> {
    pub async fn new(
        table: &'a Table,
        from: Bound,
        to: Option<Bound>,
        uncommitted: &'a [(u64, Transaction)],
    ) -> Result<Self> {
        let timeline = match uncommitted {
            [(0, _), ..] => None,
            _ => Some(table.timeline().await?),
        };
        let logged = timeline.as_ref().and_then(|timeline| timeline.latest.version());
        let latest = uncommitted.last().map(|(version, _)| *version).or(logged).unwrap_or(0);
        let times = || timeline.as_ref().ok_or_else(|| table.absent());
        let first = match from {
            Bound::Version(version) => version,
            Bound::Time(time) => times()?.at_or_after(time).await?,
        };
        let last = match to {
            None => latest,
            Some(Bound::Version(version)) => version,
            Some(Bound::Time(time)) => times()?.at_or_before(time).await?,
        };
        if first.max(last) > latest {
            let message = format!("the table has no version {}", first.max(last));
            return Err(Diagnostic::error(Code::Version, message)
                .help(format!("its latest version is {latest}")));
        }
        if first > last {
            let message =
                format!("the changes would start at version {first} and end before it, at {last}");
            return Err(Diagnostic::error(Code::Version, message));
        }
        Ok(Self { table, timeline, uncommitted, first, last })
    }

    pub fn latest(&self) -> Result<Arc<Snapshot>> {
        match (self.uncommitted.last(), &self.timeline) {
            (Some((_, write)), _) => write.snapshot(),
            (None, Some(timeline)) => Ok(timeline.latest.clone()),
            (None, None) => Err(self.table.absent()),
        }
    }

    /// The table's shape before the first version, as far as that is known, and after it.
    pub async fn first_shapes(&self) -> Result<(Arc<Shape>, Arc<Shape>)> {
        let rehearsed = self.uncommitted.iter().find(|(version, _)| *version == self.first);
        let (before, after) = match (rehearsed, &self.timeline) {
            (Some((_, write)), _) => (write.base().cloned(), write.snapshot()?),
            (None, Some(Timeline { listing, .. })) => {
                let after = self.table.at_version(self.first).await?;
                match self.first.checked_sub(1).filter(|before| Some(*before) >= listing.earliest())
                {
                    Some(before) => (Some(self.table.rebuild(listing, before).await?), after),
                    None => (None, after),
                }
            }
            (None, None) => return Err(self.table.absent()),
        };
        Ok((before.as_ref().unwrap_or(&after).shape.clone(), after.shape.clone()))
    }

    /// Each version, with its time in microseconds and its actions.
    pub fn commits(&self) -> BoxStream<'_, Result<(u64, i64, Actions)>> {
        let end =
            self.uncommitted.first().map_or(u64::MAX, |(version, _)| version.saturating_sub(1));
        let logged = stream::iter(&self.timeline).flat_map(move |timeline| {
            self.table.log.read_range(self.first..=self.last.min(end)).map_ok(|commit| {
                let version = commit.stamp.version;
                (version, timeline.time_of(version, commit.stamp.time), commit.actions)
            })
        });
        let rehearsed = self
            .uncommitted
            .iter()
            .filter(|(version, _)| (self.first..=self.last).contains(version));
        let rehearsed = rehearsed.map(|(version, write)| {
            Ok((*version, now() * 1000, write.actions(&*write.snapshot()?, CommitInfo::default())))
        });
        logged.chain(stream::iter(rehearsed.collect::<Vec<_>>())).boxed()
    }
}
