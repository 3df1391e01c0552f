//! `BEGIN`, `COMMIT` and `ROLLBACK`.
//!
//! A transaction keeps each table that it touches pinned at one version. Its writes pile up in the
//! one written table's Delta transaction, which `COMMIT` commits.

use crate::catalog::Resolved;
use crate::diagnostic::{Code, Diagnostic, Result, Span};
use crate::session::commit_info::Record;
use crate::session::land::Change;
use crate::session::run::Writable;
use crate::session::{Outcome, Reply, Run};
use crate::store::FileTotals;
use crate::syntax::{CatalogChange, StatementKind, TransactionControl, UpkeepKind};
use crate::writer::Counts;

pub(in crate::session) struct OpenTransaction {
    pub begun: Span,
    /// What the commit would add and remove, so far.
    pub files: FileTotals,
    written: Option<Resolved>,
    /// The last of its writes that had committed under the run id.
    skipped: Option<Outcome>,
    counts: Counts,
    record: Record,
    is_private: bool,
}

impl OpenTransaction {
    pub fn check_table(&self, target: &Resolved) -> Result<()> {
        match &self.written {
            Some(first) if first.location != target.location => Err(second_table(first, target)),
            _ => Ok(()),
        }
    }

    /// Notes what the run id says of the next write. A transaction committed whole, or not at all.
    pub fn note_rerun(&mut self, skipped: Option<&Outcome>) -> Result<()> {
        let is_mixed =
            if skipped.is_some() { self.written.is_some() } else { self.skipped.is_some() };
        if is_mixed {
            let message = "this transaction has committed under this run id, with other statements";
            return Err(Diagnostic::error(Code::RunId, message).help(
                "to finish that run, put the transaction back as it was; for a new run, give a new --run-id",
            ));
        }
        self.skipped = skipped.cloned();
        Ok(())
    }

    pub fn counts_on(&self, target: &Resolved) -> Counts {
        self.check_table(target).map_or(Counts::default(), |()| self.counts)
    }

    pub fn add(&mut self, write: &Writable, counts: Counts, record: Record, is_private: bool) {
        self.written = Some(write.target.clone());
        self.files = write.transaction.totals();
        self.counts += counts;
        self.record.append(record);
        self.is_private |= is_private;
    }
}

impl Run<'_> {
    pub(in crate::session) async fn transaction(
        &mut self,
        control: TransactionControl,
    ) -> Result<Reply> {
        if control == TransactionControl::Begin {
            if self.session.transaction.is_some() {
                return Err(already_open());
            }
            self.session.transaction = Some(OpenTransaction {
                begun: self.statement.span.clone(),
                files: FileTotals::default(),
                written: None,
                skipped: None,
                counts: Counts::default(),
                record: Record::default(),
                is_private: false,
            });
            return Ok(Reply::Done(None));
        }
        let open = self.session.transaction.take().ok_or_else(none_open)?;
        if let (TransactionControl::Commit, Some(skipped)) = (control, open.skipped) {
            return Ok(Reply::Written(Outcome { call: "commit".into(), ..skipped }));
        }
        let Some(target) = open.written else { return Ok(Reply::Done(None)) };
        if control == TransactionControl::Rollback {
            return Ok(Reply::Done(Some(format!("{target}: rolled back"))));
        }
        if open.is_private {
            self.privacy.require();
        }
        let writable = self.open_for(target, None).await?;
        let change = Change {
            call: "commit",
            operation: "TRANSACTION",
            counts: open.counts,
            ..Change::default()
        };
        let committed = self.commit(writable, change, &open.record).await;
        committed.map(Reply::Written).map_err(|error| match error.code {
            Code::Conflict => error.help("the transaction is rolled back: run it again from BEGIN"),
            _ => error,
        })
    }
}

/// Refuses what a `ROLLBACK` could not take back, and what needs a commit to itself.
pub(in crate::session) fn check_fits(kind: &StatementKind) -> Result<()> {
    let fits = match kind {
        StatementKind::Catalog(change) => match &**change {
            CatalogChange::CreateView(view) => view.temporary,
            // Whether the view is temporary is found when it is dropped.
            CatalogChange::DropView { name, .. } => name.parts.len() == 1,
            CatalogChange::CreateFunction(function) => function.temporary,
            CatalogChange::DropFunction { temporary, .. } => *temporary,
            _ => false,
        },
        StatementKind::Upkeep(upkeep) => upkeep.kind == UpkeepKind::Refresh,
        StatementKind::CreateContract { .. } => false,
        _ => true,
    };
    if fits { Ok(()) } else { Err(misfit()) }
}

pub(super) fn misfit() -> Diagnostic {
    Diagnostic::error(Code::Transaction, "this statement cannot be part of a transaction")
        .help("run it before BEGIN or after COMMIT")
}

pub(in crate::session) fn already_open() -> Diagnostic {
    Diagnostic::error(Code::Transaction, "a transaction is open already")
        .help("end it with COMMIT or ROLLBACK first")
}

pub(in crate::session) fn none_open() -> Diagnostic {
    Diagnostic::error(Code::Transaction, "no transaction is open")
        .help("start one with BEGIN; outside one, each statement commits by itself")
}

pub(in crate::session) fn second_table(first: &Resolved, second: &Resolved) -> Diagnostic {
    let message = format!("a transaction writes one table, and this one has written `{first}`");
    Diagnostic::error(Code::Transaction, message).help(format!("COMMIT before writing `{second}`"))
}
