//! Hands a statement to the code for its kind.

use super::{Reply, Run};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{CatalogChange, StatementKind, UpkeepKind};

impl Run<'_> {
    pub(super) async fn dispatch(&mut self) -> Result<Reply> {
        let mut kind = &self.statement.kind;
        if let StatementKind::DryRun(tried) = kind {
            (kind, self.dry_run, self.trial) = (tried, true, true);
        }
        if self.session.transaction.is_some() && !self.trial {
            check_fits_transaction(kind)?;
        }
        self.session.run_log.check_repeatable(&self.statement.kind)?;
        self.session.catalog.refresh().await?;
        if let Some(server) = self.session.server.clone()
            && let Some(reply) = Box::pin(self.on_server(&server, kind)).await?
        {
            return Ok(reply);
        }
        if let Some(skipped) = self.skip_if_committed(kind).await? {
            return Ok(Reply::Written(skipped));
        }
        let is_stored = self.is_stored(kind);
        let skipped = is_stored && self.skip_if_stored()?;
        let reply = match kind {
            _ if skipped => {
                Reply::Done(Some("skipped, as it has committed under this run id".into()))
            }
            StatementKind::Query(query) => Reply::Rows(self.query(query).await?),
            StatementKind::Write(write) => self.write(write).await?,
            StatementKind::Upkeep(upkeep) => self.upkeep(upkeep).await?,
            StatementKind::Catalog(change) => self.change_catalog(change).await?,
            StatementKind::Inspect(inspect) => self.inspect(inspect).await?,
            StatementKind::Setting(setting) => self.setting(setting).await?,
            StatementKind::Transaction(control) => self.transaction(*control).await?,
            StatementKind::CreateContract { name, source } => {
                self.create_contract(name, source).await?
            }
            StatementKind::Explain(explained) => Reply::Text(self.explain(explained).await?),
            StatementKind::DryRun(_) => {
                return Err(Diagnostic::unsupported("DRY RUN of a DRY RUN"));
            }
            StatementKind::Run { path: _, variables } => {
                self.session.settings.pass_to_notebook(variables);
                Reply::Done(None)
            }
        };
        if is_stored {
            self.finish_stored().await?;
        }
        if !self.trial {
            self.session.run_log.record(self.statement, self.mark.as_ref());
        }
        Ok(reply)
    }
}

pub(super) fn only_reads(kind: &StatementKind) -> bool {
    matches!(kind, StatementKind::Query(_) | StatementKind::Inspect(_))
}

/// Refuses what a `ROLLBACK` could not take back, and what needs a commit to itself.
pub(super) fn check_fits_transaction(kind: &StatementKind) -> Result<()> {
    let fits = match kind {
        StatementKind::Catalog(change) => match &**change {
            CatalogChange::CreateView(view) => view.temporary,
            CatalogChange::CreateFunction(function) => function.temporary,
            CatalogChange::DropFunction { temporary, .. } => *temporary,
            _ => false,
        },
        StatementKind::Upkeep(upkeep) => upkeep.kind == UpkeepKind::Refresh,
        StatementKind::CreateContract { .. } => false,
        _ => true,
    };
    if fits {
        return Ok(());
    }
    Err(Diagnostic::error(Code::Transaction, "this statement cannot be part of a transaction")
        .help("run it before BEGIN or after COMMIT"))
}
