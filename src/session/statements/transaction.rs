//! `BEGIN`, `COMMIT` and `ROLLBACK`.
//!
//! A transaction keeps each table that it touches pinned at one version. Its writes pile up in the
//! one written table's Delta transaction, which `COMMIT` commits.

use crate::catalog::Resolved;
use crate::diagnostic::{Code, Diagnostic, Result, Span};
use crate::session::commit_info::Record;
use crate::session::land::Change;
use crate::session::run::Writable;
use crate::session::{Reply, Run};
use crate::store::FileTotals;
use crate::syntax::TransactionControl;
use crate::writer::Counts;

pub(in crate::session) struct OpenTransaction {
    pub begun: Span,
    /// What the commit would add and remove, so far.
    pub files: FileTotals,
    written: Option<Resolved>,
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
                counts: Counts::default(),
                record: Record::default(),
                is_private: false,
            });
            return Ok(Reply::Done(None));
        }
        let open = self.session.transaction.take().ok_or_else(none_open)?;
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
