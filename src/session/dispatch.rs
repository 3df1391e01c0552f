//! Hands a statement to the code for its kind.

use super::statements::transaction::check_fits;
use super::{Reply, Run, Session, cluster};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::{CatalogChange, StatementKind};

impl Run<'_> {
    pub(super) async fn dispatch(&mut self) -> Result<Reply> {
        let mut kind = &self.statement.kind;
        if let StatementKind::DryRun(tried) = kind {
            (kind, self.dry_run, self.trial) = (tried, true, true);
        }
        let view_drop = self.session.as_view_drop(kind);
        let kind = view_drop.as_ref().unwrap_or(kind);
        if self.session.transaction.is_some() && !self.trial {
            check_fits(kind)?;
        }
        self.session.check_runnable(&self.statement.kind)?;
        self.session.catalog.refresh().await?;
        if let Some(server) = self.session.server.clone()
            && let Some(reply) = Box::pin(self.on_server(&server, kind)).await?
        {
            return Ok(reply);
        }
        match self.session.run_log.is_on() && !self.trial {
            true => Box::pin(self.perform_once(kind)).await,
            false => self.perform(kind).await,
        }
    }

    pub(super) async fn perform(&mut self, kind: &StatementKind) -> Result<Reply> {
        Ok(match kind {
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
        })
    }
}

pub(super) fn only_reads(kind: &StatementKind) -> bool {
    matches!(kind, StatementKind::Query(_) | StatementKind::Inspect(_))
}

impl Session {
    /// As in Spark, `DROP TABLE` drops a temporary view too.
    pub(super) fn as_view_drop(&self, kind: &StatementKind) -> Option<StatementKind> {
        let StatementKind::Catalog(change) = kind else { return None };
        let CatalogChange::DropTable { name, if_exists } = &**change else { return None };
        let is_view = name.parts.len() == 1 && self.catalog.is_temporary_view(name.last());
        is_view
            .then(|| CatalogChange::DropView { name: name.clone(), if_exists: *if_exists }.into())
    }

    /// Refuses a kind of statement that this session's options rule out.
    pub(super) fn check_runnable(&self, kind: &StatementKind) -> Result<()> {
        self.run_log.check_repeatable(kind)?;
        self.server.iter().try_for_each(|_| cluster::check_sendable(kind, &self.options))
    }
}
