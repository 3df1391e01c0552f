//! Where every change to a table ends: limits, the preview, and then a commit or what stands for one.

use std::collections::BTreeMap;

use super::commit_info::{Record, as_entry, commit_info};
use super::run::Writable;
use super::{Outcome, Preview, Reply, Run, Verdict};
use crate::diagnostic::Result;
use crate::governance::Privilege;
use crate::store::{FileTotals, Snapshot};
use crate::writer::{Counts, Samples, check_limits};

/// A change that has been staged in a [`Writable`]'s transaction.
#[derive(Default)]
pub(super) struct Change {
    /// For the report: the writer call, or `restore` and the like.
    pub call: &'static str,
    /// For the table's history: Delta's name, such as `MERGE`.
    pub operation: &'static str,
    pub counts: Counts,
    pub parameters: BTreeMap<String, String>,
    /// Any beyond the counts of rows and files.
    pub metrics: BTreeMap<String, u64>,
    pub samples: Samples,
}

impl Run<'_> {
    /// Whether [`Change::samples`] will be shown.
    pub(super) fn previews(&self) -> bool {
        self.trial || self.frontend.wants_preview()
    }

    pub(super) async fn land(
        &mut self,
        mut writable: Writable,
        mut change: Change,
    ) -> Result<Reply> {
        self.enforce_limits(&writable, change.counts).await?;
        if self.previews() && self.review(&writable, &mut change).await? == Verdict::Refused {
            return Ok(Reply::Done(Some(format!("{}: left as it was", writable.name))));
        }
        if let Some(mark) = &self.mark {
            writable.transaction.mark(&mark.id, mark.fingerprint);
            self.leave_mark_to_table();
        }
        let record = Record::of(self.statement);
        let Some(open) = self.session.transaction.as_mut() else {
            return self.commit(writable, change, &record).await.map(Reply::Written);
        };
        let mut outcome = outcome(&writable, &change);
        if self.trial {
            return Ok(Reply::Written(Outcome { dry_run: true, ..outcome }));
        }
        outcome.files_added = outcome.files_added.saturating_sub(open.files.files_added);
        outcome.files_removed = outcome.files_removed.saturating_sub(open.files.files_removed);
        outcome.bytes_written = outcome.bytes_written.saturating_sub(open.files.bytes_added);
        open.add(&writable, change.counts, record, self.privacy.is_required());
        self.session.tables.hold(&writable.target.location, writable.transaction);
        Ok(Reply::Written(Outcome { pending: true, dry_run: self.dry_run, ..outcome }))
    }

    /// Commits, unless nothing has changed or this is a dry run.
    pub(super) async fn commit(
        &mut self,
        writable: Writable,
        change: Change,
        record: &Record,
    ) -> Result<Outcome> {
        let outcome = Outcome { dry_run: self.dry_run, ..outcome(&writable, &change) };
        let Writable { target, transaction, version, .. } = writable;
        if transaction.is_empty() {
            return Ok(outcome);
        }
        self.privacy.note(None, Some(transaction.snapshot()?.definition()))?;
        let statement = record.text(self.privacy.is_required());
        let info = commit_info(self.session, &target, change, &outcome, statement);
        if self.dry_run {
            let version = version.map_or(0, |version| version + 1);
            if !self.trial {
                self.session.tables.rehearse(&target.location, version, transaction);
                self.session.tables.add_to_history(&target.location, as_entry(info, version));
            }
            return Ok(Outcome { version: Some(version), ..outcome });
        }
        self.session.control.begin_commit()?;
        let committed = transaction.commit(info).await?;
        committed.warnings.into_iter().for_each(|warning| self.notify(warning));
        Ok(Outcome { version: Some(committed.version), committed: true, ..outcome })
    }

    /// Limits are on a commit, so a transaction's statements add up.
    async fn enforce_limits(&self, writable: &Writable, mut counts: Counts) -> Result<()> {
        let Some(contract) = &writable.target.contract else { return Ok(()) };
        if self.session.options.overrides.limits || counts.lost + counts.updated == 0 {
            return Ok(());
        }
        if let Some(open) = &self.session.transaction {
            counts += open.counts_on(&writable.target);
        }
        let table_rows = rows_of(writable.transaction.base().map(AsRef::as_ref)).await?;
        check_limits(contract, counts, table_rows)
    }

    async fn review(&mut self, writable: &Writable, change: &mut Change) -> Result<Verdict> {
        let table_rows = rows_of(writable.before.as_deref()).await?;
        let may_read =
            writable.access.allows(Privilege::Select, self.session.project().principal());
        let samples = std::mem::take(&mut change.samples);
        let samples = if may_read { samples } else { Samples::default() };
        let (table, call) = (writable.name.clone(), change.call);
        let preview = Preview::new(table, call, change.counts, table_rows, self.dry_run, samples);
        let verdict = self.frontend.review(&preview);
        if verdict == Verdict::Confirmed {
            // The user judged the change by the table as it was, so any other commit overtakes it.
            writable.transaction.reads().everything();
            self.may_rerun = false;
        }
        Ok(verdict)
    }
}

fn outcome(writable: &Writable, change: &Change) -> Outcome {
    let FileTotals { files_added, files_removed, bytes_added } = writable.transaction.totals();
    let Counts { inserted, updated, deleted, lost: _ } = change.counts;
    Outcome {
        table: writable.name.clone(),
        call: change.call.into(),
        version: writable.version,
        inserted,
        updated,
        deleted,
        files_added,
        files_removed,
        bytes_written: bytes_added,
        created: change.operation.starts_with("CREATE") && writable.as_target().live().is_none(),
        ..Outcome::default()
    }
}

async fn rows_of(table: Option<&Snapshot>) -> Result<u64> {
    match table {
        Some(table) => table.count_rows(table.files()).await,
        None => Ok(0),
    }
}
