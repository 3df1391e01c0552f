//! The one step at which a table changes: putting the next file in its log.
//!
//! The put fails if another writer took the version. That writer's commit is then read: if it could
//! not have changed this transaction's outcome, the next version is tried, and otherwise it is a
//! conflict. So the commits, in log order, are a serial order of the transactions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use serde_json::{Map, Value, json};

use super::log::{Actions, Commit, Mark, Stamp, ago, now};
use super::snapshot::Replay;
use super::vacuum::WRITE_IN_PROGRESS;
use super::{DataFile, Snapshot, Transaction, properties};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};

const DEFAULT_CHECKPOINT_INTERVAL: u64 = 100;
/// How often to try a version that the store calls taken, and yet cannot show.
const MAX_TRIES: u32 = 5;
const TRANSACTION_ID: &str = "txnId";

/// What `DESCRIBE HISTORY` will say of a commit.
#[derive(Debug, Clone, Default)]
pub struct CommitInfo {
    /// Delta's name for the kind of change, such as `MERGE`.
    pub operation: String,
    pub parameters: BTreeMap<String, String>,
    pub metrics: BTreeMap<String, u64>,
    pub user: Option<String>,
    pub user_metadata: Option<String>,
    /// Stored under the key `writ`, unless it is empty.
    pub writ: Map<String, Value>,
}

#[derive(Debug)]
pub struct Committed {
    pub version: u64,
    /// What went wrong after the commit had landed.
    pub warnings: Vec<Diagnostic>,
}

/// How an attempt at one version ended.
enum Attempt {
    Won(Stamp, Option<Diagnostic>),
    Lost(Box<Commit>),
    /// The store failed, and then could not say whether it had taken the commit.
    Unknown(Diagnostic),
}

impl Transaction {
    /// Commits, even if the transaction is empty. A lost race is [`Code::Conflict`].
    pub async fn commit(self, info: CommitInfo) -> Result<Committed> {
        let wanted = self.snapshot()?;
        wanted.check_writable()?;
        self.check_not_vacuumed(&wanted).await?;
        let actions = self.actions(&wanted, info);
        // From here the files stay unless the commit is known to have failed, even if this future is dropped.
        let staged: Vec<_> = self.staged.iter().flat_map(|files| files.release()).collect();
        let log = self.table.log.clone();
        match self.race(&wanted, actions).await {
            Ok(outcome) => outcome,
            Err(failed) => {
                log.storage.discard(&log.location, staged);
                Err(failed)
            }
        }
    }

    /// Looks for the files to be added that are old enough for a VACUUM to have taken them.
    async fn check_not_vacuumed(&self, wanted: &Snapshot) -> Result<()> {
        let (mut added, removed) = self.difference();
        let present: HashSet<_> = removed.iter().map(|file| &file.path).collect();
        added.retain(|file| {
            file.modification_time < ago(WRITE_IN_PROGRESS / 2) && !present.contains(&file.path)
        });
        match wanted.first_missing(&added).await? {
            Some(name) => {
                Err(conflict(format!("the file {name} was deleted before it could be committed")))
            }
            None => Ok(()),
        }
    }

    /// Tries one version after another. The outer error is a sure failure, the inner one is not.
    async fn race(&self, wanted: &Snapshot, mut actions: Actions) -> Result<Result<Committed>> {
        let log = &self.table.log;
        let mut previous = self.base.as_ref().and_then(|base| base.stamp.clone());
        if let Some(base) = &previous
            && !log.holds(base).await?
        {
            return Err(conflict(format!(
                "the table at {} was deleted or replaced meanwhile",
                log.location
            )));
        }
        let mut replay = Replay::default();
        loop {
            let version = previous.as_ref().map_or(0, |previous| previous.version + 1);
            self.set_time(wanted, &mut actions, previous.as_ref());
            match self.attempt(version, &actions).await? {
                Attempt::Lost(winner) => {
                    self.check_against(&actions, &winner)?;
                    replay.apply(winner.actions);
                    previous = Some(winner.stamp);
                }
                Attempt::Won(stamp, warning) => {
                    replay.apply(actions);
                    let upkeep = self.follow_up(replay, stamp).await.err();
                    let upkeep = upkeep.map(|error| {
                        error.context(format_args!(
                            "version {version} is committed, but its upkeep failed"
                        ))
                    });
                    let warnings = warning
                        .into_iter()
                        .chain(upkeep)
                        .map(|w| w.with_severity(Severity::Warning))
                        .collect();
                    return Ok(Ok(Committed { version, warnings }));
                }
                Attempt::Unknown(error) => {
                    return Ok(Err(error
                        .context(format_args!("version {version} may or may not have been committed"))
                        .help("see DESCRIBE HISTORY before running the statement again, or use --run-id to make reruns safe")));
                }
            }
        }
    }

    async fn attempt(&self, version: u64, actions: &Actions) -> Result<Attempt> {
        let log = &self.table.log;
        let lines = actions.to_lines().map_err(Diagnostic::internal)?;
        let mut tries = 0;
        // Whether a put that failed may still be on its way to the store.
        let mut in_doubt = false;
        loop {
            let error = match log.put(version, lines.clone()).await {
                Ok(e_tag) => {
                    let time = actions.in_commit_timestamp().unwrap_or_else(now);
                    return Ok(Attempt::Won(Stamp { version, time, e_tag }, None));
                }
                Err(error) => error,
            };
            let taken = matches!(error, object_store::Error::AlreadyExists { .. });
            let refused = matches!(
                error,
                object_store::Error::PermissionDenied { .. }
                    | object_store::Error::Unauthenticated { .. }
                    | object_store::Error::NotImplemented { .. }
                    | object_store::Error::NotFound { .. }
            );
            in_doubt |= !taken && !refused && log.location.local_path().is_none();
            tries += 1;
            // Even "taken" may be this commit's own doing, if the client sent the put twice.
            match log.try_read(version).await {
                Ok(Some(found))
                    if found.actions.info.get(TRANSACTION_ID)
                        == actions.info.get(TRANSACTION_ID) =>
                {
                    let warning = Diagnostic::from(error)
                        .context(format_args!("version {version} is committed, despite an error"));
                    return Ok(Attempt::Won(found.stamp, Some(warning).filter(|_| !taken)));
                }
                Ok(Some(found)) => return Ok(Attempt::Lost(Box::new(found))),
                Ok(None) if !taken && !in_doubt => return Err(error.into()),
                _ if tries < MAX_TRIES => {
                    tokio::time::sleep(Duration::from_millis(10 << tries)).await
                }
                Ok(None) => return Ok(Attempt::Unknown(error.into())),
                Err(unreadable) => return Ok(Attempt::Unknown(unreadable)),
            }
        }
    }

    /// The difference between the base and the wanted state.
    pub(super) fn actions(&self, wanted: &Snapshot, info: CommitInfo) -> Actions {
        let (base, now, data_change) = (self.base.as_deref(), now(), self.data_change);
        let (added, removed) = self.difference();
        let added = added.into_iter().map(|file| DataFile { data_change, ..file.clone() });
        let removed: Vec<_> =
            removed.into_iter().map(|file| file.tombstone(now, data_change)).collect();
        let marks = wanted
            .marks
            .iter()
            .filter(|(id, version)| base.and_then(|base| base.marks.get(*id)) != Some(version));
        let (protocol, metadata) = (&wanted.shape.protocol, &wanted.shape.metadata);
        Actions {
            info: commit_info(info, wanted.version(), removed.is_empty() && self.reads.is_empty()),
            protocol: base
                .is_none_or(|base| base.shape.protocol != *protocol)
                .then(|| protocol.clone()),
            metadata: base
                .is_none_or(|base| base.shape.metadata != *metadata)
                .then(|| metadata.clone()),
            marks: marks
                .map(|(id, &version)| Mark { app_id: id.clone(), version, last_updated: Some(now) })
                .collect(),
            added: added.collect(),
            removed,
            // Readers of the feed go by a commit's change files if it has any, and else by its
            // data files. So change files that tell only part of the story are left out.
            change_files: if self.unrecorded_change {
                Vec::new()
            } else {
                self.change_files.clone()
            },
        }
    }

    fn set_time(&self, wanted: &Snapshot, actions: &mut Actions, previous: Option<&Stamp>) {
        actions.info.insert("timestamp".into(), now().into());
        if !wanted.in_commit_timestamps() {
            return;
        }
        let time = now().max(previous.map_or(0, |previous| previous.time + 1));
        actions.info.insert("inCommitTimestamp".into(), time.into());
        let turned_on = self.base.as_ref().is_some_and(|base| !base.in_commit_timestamps());
        if let (true, Some(previous)) = (turned_on, previous) {
            actions
                .metadata
                .get_or_insert_with(|| wanted.shape.metadata.clone())
                .configuration
                .extend([
                    (
                        properties::TIMESTAMPS_SINCE_VERSION.into(),
                        (previous.version + 1).to_string(),
                    ),
                    (properties::TIMESTAMPS_SINCE_TIME.into(), time.to_string()),
                ]);
        }
    }

    /// Fails if the transaction would have gone differently had it run after `winner`.
    fn check_against(&self, own: &Actions, winner: &Commit) -> Result<()> {
        let theirs = &winner.actions;
        let removed: HashSet<_> = own.removed.iter().map(|file| file.path.as_str()).collect();
        let marked: HashSet<_> = own.marks.iter().map(|mark| mark.app_id.as_str()).collect();
        let replaced = theirs
            .removed
            .iter()
            .map(|file| &file.path)
            .chain(theirs.added.iter().map(|file| &file.path));
        let what = if self.base.is_none() {
            "created the table"
        } else if theirs.metadata.is_some() || theirs.protocol.is_some() {
            "changed the table's definition"
        } else if theirs.marks.iter().any(|mark| marked.contains(mark.app_id.as_str())) {
            "did the same work"
        } else if replaced
            .into_iter()
            .any(|path| removed.contains(path.as_str()) || self.reads.has_read(path))
        {
            "changed rows that this write read"
        } else if self.reads.would_have_read(&theirs.added) {
            "added rows that this write should have seen"
        } else {
            return Ok(());
        };
        let operation =
            theirs.info.get("operation").and_then(Value::as_str).map(|name| format!(" ({name})"));
        Err(conflict(format!(
            "another writer {what}, in version {}{}",
            winner.stamp.version,
            operation.unwrap_or_default()
        )))
    }

    /// Keeps the new snapshot for the next statement, and writes a checkpoint if one is due.
    async fn follow_up(&self, replay: Replay, stamp: Stamp) -> Result<()> {
        let (log, version) = (&self.table.log, stamp.version);
        let table = Arc::new(replay.finish(log, self.base.as_deref(), stamp)?);
        self.table.remember(table.clone());
        let settings = &table.shape.metadata.configuration;
        let interval = properties::number(settings, properties::CHECKPOINT_INTERVAL)
            .filter(|interval| *interval > 0);
        if version == 0 || version % interval.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL) != 0 {
            return Ok(());
        }
        log.write_checkpoint(version).await?;
        if properties::is(settings, properties::LOG_CLEANUP, "false")
            || table.shape.protocol.has("checkpointProtection")
        {
            return Ok(());
        }
        log.clean_up(ago(properties::retention(settings, properties::LOG_RETENTION, 30)?)).await
    }
}

fn conflict(message: String) -> Diagnostic {
    Diagnostic::error(Code::Conflict, message).help("nothing was written: run the statement again")
}

impl CommitInfo {
    /// The fields of `commitInfo` that the writer describes. Those without a value are left out.
    pub fn into_fields(self) -> Map<String, Value> {
        let Self { operation, parameters, metrics, user, user_metadata, writ } = self;
        // Spark reads metrics only as strings.
        let metrics: BTreeMap<_, _> =
            metrics.into_iter().map(|(name, count)| (name, count.to_string())).collect();
        present([
            ("operation", json!(operation)),
            ("operationParameters", json!(parameters)),
            ("operationMetrics", json!(metrics)),
            ("userName", json!(user)),
            ("userMetadata", json!(user_metadata)),
            ("writ", json!(Some(writ).filter(|writ| !writ.is_empty()))),
        ])
    }
}

fn commit_info(
    info: CommitInfo,
    read_version: Option<u64>,
    blind_append: bool,
) -> Map<String, Value> {
    let mut fields = info.into_fields();
    fields.extend(present([
        ("readVersion", json!(read_version)),
        ("isolationLevel", json!("Serializable")),
        ("isBlindAppend", json!(blind_append)),
        ("engineInfo", json!(concat!("writ/", env!("CARGO_PKG_VERSION")))),
        (TRANSACTION_ID, json!(uuid::Uuid::new_v4().to_string())),
    ]));
    fields
}

fn present<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
    fields.map(|(key, value)| (key.to_string(), value)).collect()
}
