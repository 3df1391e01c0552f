//! What a commit says of itself, for `DESCRIBE HISTORY`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::land::Change;
use super::{Outcome, Session};
use crate::catalog::Resolved;
use crate::compile::{Action, Reshape, WriterCall};
use crate::store::{CommitInfo, HistoryEntry};
use crate::syntax::{AlterTable, CreateSource, Statement, Write, WriteKind};

/// The format of what is stored under `commitInfo.writ`.
const VERSION: u32 = 1;
/// Once a transaction's statements are this long, the rest are left out.
const MAX_BYTES: usize = 4096;

/// A commit's statements as text. Whether literals may stay is known only once the table is final.
#[derive(Debug, Default)]
pub(super) struct Record {
    plain: String,
    without_literals: String,
}

impl Record {
    pub fn of(statement: &Statement) -> Self {
        Self { plain: statement.for_history(false), without_literals: statement.for_history(true) }
    }

    pub fn append(&mut self, next: Record) {
        let texts =
            [(&mut self.plain, next.plain), (&mut self.without_literals, next.without_literals)];
        for (text, next) in texts {
            if text.is_empty() {
                *text = next;
            } else if !text.ends_with("; ...") {
                *text += "; ";
                *text += if text.len() + next.len() > MAX_BYTES { "..." } else { &next };
            }
        }
    }

    pub fn text(&self, hide_literals: bool) -> &str {
        if hide_literals { &self.without_literals } else { &self.plain }
    }
}

pub(super) fn commit_info(
    session: &Session,
    target: &Resolved,
    change: Change,
    outcome: &Outcome,
    statement: &str,
) -> CommitInfo {
    let options = &session.options;
    let lifted =
        [("limits", options.overrides.limits), ("insert_only", options.overrides.insert_only)];
    let lifted: Vec<_> = lifted.iter().filter(|(_, on)| *on).map(|(rule, _)| rule).collect();
    let entries = [
        ("version", json!(VERSION)),
        ("call", json!(change.call)),
        ("statement", json!(statement)),
        ("contract", json!(target.contract.as_ref().map(|contract| &contract.hash))),
        ("inserted", json!(outcome.inserted)),
        ("updated", json!(outcome.updated)),
        ("deleted", json!(outcome.deleted)),
        ("overrides", if lifted.is_empty() { Value::Null } else { json!(lifted) }),
        ("runId", json!(options.run_id)),
    ];
    let writ = entries.into_iter().filter(|(_, value)| !value.is_null());
    let mut metrics = change.metrics;
    for (name, count) in delta_metrics(change.operation, outcome) {
        metrics.entry(name.into()).or_insert(count);
    }
    CommitInfo {
        operation: change.operation.into(),
        parameters: change.parameters,
        metrics,
        user: Some(session.project().principal().user.clone()),
        user_metadata: session.settings.user_metadata(),
        writ: writ.map(|(key, value)| (key.to_string(), value)).collect::<Map<_, _>>(),
    }
}

/// What the history would show of a commit that is not made.
pub(super) fn as_entry(commit: CommitInfo, version: u64) -> HistoryEntry {
    let info = commit.into_fields();
    HistoryEntry { version, time: chrono::Utc::now().timestamp_micros(), info }
}

/// The counts under the names that Spark gives them for each operation, which monitoring queries use.
fn delta_metrics(operation: &str, outcome: &Outcome) -> Vec<(&'static str, u64)> {
    let Outcome { inserted, updated, deleted, files_added, files_removed, bytes_written, .. } =
        *outcome;
    let files = [("numAddedFiles", files_added), ("numRemovedFiles", files_removed)];
    match operation {
        "MERGE" => vec![
            ("numTargetRowsInserted", inserted),
            ("numTargetRowsUpdated", updated),
            ("numTargetRowsDeleted", deleted),
            ("numTargetFilesAdded", files_added),
            ("numTargetFilesRemoved", files_removed),
        ],
        "UPDATE" => [[("numUpdatedRows", updated)].as_slice(), &files].concat(),
        "DELETE" | "TRUNCATE" => [[("numDeletedRows", deleted)].as_slice(), &files].concat(),
        _ if matches!(outcome.call.as_str(), "append" | "overwrite" | "overwrite_partition") => {
            vec![
                ("numOutputRows", inserted),
                ("numDeletedRows", deleted),
                ("numFiles", files_added),
                ("numOutputBytes", bytes_written),
            ]
        }
        _ if files_added + files_removed > 0 => files.to_vec(),
        _ => Vec::new(),
    }
}

/// The name that Spark records for the same statement.
pub(super) fn operation(write: &Write, call: &WriterCall) -> &'static str {
    match &write.kind {
        WriteKind::Create(create) => match (&create.source, call.reshape == Reshape::Replace) {
            (CreateSource::Clone { .. }, _) => "CLONE",
            (CreateSource::Query(_), false) => "CREATE TABLE AS SELECT",
            (CreateSource::Query(_), true) => "CREATE OR REPLACE TABLE AS SELECT",
            (_, false) => "CREATE TABLE",
            (_, true) => "CREATE OR REPLACE TABLE",
        },
        WriteKind::Insert(_) => "WRITE",
        WriteKind::CopyInto(_) => "COPY INTO",
        WriteKind::Merge(_) | WriteKind::Upsert(_) => "MERGE",
        WriteKind::Update(_) => "UPDATE",
        WriteKind::Delete(_) => "DELETE",
        WriteKind::Truncate { .. } => "TRUNCATE",
        WriteKind::Alter(AlterTable::AddColumns(_)) => "ADD COLUMNS",
        WriteKind::Alter(AlterTable::AlterColumns(_)) => "CHANGE COLUMN",
        WriteKind::Alter(AlterTable::DropColumns { .. }) => "DROP COLUMNS",
        WriteKind::Alter(AlterTable::RenameColumn { .. }) => "RENAME COLUMN",
        WriteKind::Alter(AlterTable::AddConstraint(_)) => "ADD CONSTRAINT",
        WriteKind::Alter(AlterTable::DropConstraint { .. }) => "DROP CONSTRAINT",
        WriteKind::Alter(AlterTable::UnsetProperties { .. }) => "UNSET TBLPROPERTIES",
        WriteKind::Alter(_) => "SET TBLPROPERTIES",
        WriteKind::Grant(_) => "GRANT",
        WriteKind::Revoke(_) => "REVOKE",
        WriteKind::ApplyContract => "APPLY CONTRACT",
    }
}

pub(super) fn parameters(write: &Write, call: &WriterCall) -> BTreeMap<String, String> {
    if !matches!(write.kind, WriteKind::Insert(_) | WriteKind::Create(_)) {
        return BTreeMap::new();
    }
    let mode = if matches!(call.action, Action::Append(_)) { "Append" } else { "Overwrite" };
    let partitions = serde_json::json!(call.definition.partitions).to_string();
    [("mode".into(), mode.into()), ("partitionBy".into(), partitions)].into()
}
