//! Statements under `--engine`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::prepare::Prepared;
use super::{Audience, Server, refusal};
use crate::catalog::Resolved;
use crate::compile;
use crate::diagnostic::{Diagnostic, Result};
use crate::governance::{self, Privilege};
use crate::remote::sql;
use crate::session::{Reply, Rows, Run};
use crate::syntax::{CatalogChange, Name, StatementKind, UpkeepKind};

impl Run<'_> {
    /// Runs a statement on the server. `None` leaves it to this machine: it needs no rows, or only the project.
    pub(in crate::session) async fn on_server(
        &mut self,
        server: &Arc<Server>,
        kind: &StatementKind,
    ) -> Result<Option<Reply>> {
        if self.session.options.run_id.is_some() {
            return Err(refusal(
                "`--run-id`",
                "make the script safe to rerun with UPSERT or REPLACE WHERE",
            ));
        }
        server.prepare(self.session.settings.zone).await?;
        let audience = Audience::Server(server.clone());
        let statements = match kind {
            StatementKind::Query(query) => self.query_for(query, &audience).await?,
            StatementKind::Write(write) => return self.send_write(server, write).await,
            StatementKind::Transaction(_) => {
                return Err(refusal("transactions", "write the changes as one MERGE"));
            }
            StatementKind::Explain(explained) => return self.explain_on(server, explained).await,
            StatementKind::Catalog(change)
                if let CatalogChange::CreateView(view) = &**change
                    && !self.trial =>
            {
                self.query_for(&view.query, &audience).await?;
                self.session.catalog.create_view(view).await?;
                return Ok(Some(Reply::Done(None)));
            }
            other => match self.table_statement(other, &audience)? {
                Some(_) if self.dry_run && !matches!(other, StatementKind::Inspect(_)) => {
                    return Err(refusal("a dry run of this statement", "run it without DRY RUN"));
                }
                Some(statement) => vec![statement],
                None => return Ok(None),
            },
        };
        let Some((last, preamble)) = statements.split_last() else { return Ok(None) };
        self.send_all(server, preamble).await?;
        if !matches!(kind, StatementKind::Query(_) | StatementKind::Inspect(_)) {
            self.send_once(server, last).await?;
            return Ok(Some(Reply::Done(None)));
        }
        let mut batches = server.connection.sql(last);
        let Some(first) = batches.try_next().await? else { return Ok(Some(Reply::Done(None))) };
        Ok(Some(Reply::Rows(Rows::new(first.schema(), stream::iter([Ok(first)]).chain(batches)))))
    }

    async fn explain_on(
        &mut self,
        server: &Arc<Server>,
        explained: &StatementKind,
    ) -> Result<Option<Reply>> {
        let audience = Audience::Server(server.clone());
        let text = match explained {
            StatementKind::Query(query) => self
                .query_for(query, &audience)
                .await?
                .iter()
                .map(|sql| format!("{sql};"))
                .join("\n"),
            StatementKind::Write(write) => {
                let target = self.resolve_target(write)?;
                let outline =
                    if server.names(&target) { server.definition(&target).await? } else { None };
                let Prepared { call, writable, preamble: _ } =
                    self.prepare(write, target, outline, &audience).await?;
                crate::remote::explain(&call, &writable.as_target())
            }
            _ => return Ok(None),
        };
        Ok(Some(Reply::Text(text)))
    }

    /// The SQL of a statement that drops, tends or describes a table of the other side's catalog.
    pub(super) fn table_statement(
        &self,
        kind: &StatementKind,
        audience: &Audience,
    ) -> Result<Option<String>> {
        let named = |name: &Name| match self
            .session
            .catalog
            .relation(self.session.catalog.scope(), name)?
        {
            crate::catalog::Relation::Table(table) if audience.names(&table) => {
                Ok::<_, Diagnostic>(Some(table))
            }
            _ => Ok(None),
        };
        // These cannot be counted beforehand.
        let permit = |table: &Resolved, what: &str| match &table.contract {
            Some(contract)
                if contract.limits != Default::default()
                    && !self.session.options.overrides.limits =>
            {
                Err(refusal(
                    &format!("{what} of a table with limits"),
                    "for a repair, pass `--override limits`",
                ))
            }
            _ => Ok(()),
        };
        let rule = |table: &Resolved,
                    rule: fn(&compile::Target, &compile::Policy) -> Result<()>| {
            let (name, contract) = (table.to_string(), table.contract.as_deref());
            if let Audience::Server(_) = audience {
                governance::Access::in_force(contract, None)?.require(
                    Privilege::Modify,
                    self.session.project().principal(),
                    &name,
                )?;
            }
            rule(
                &compile::Target { name: &name, contract, table: None, like: None },
                &self.session.policy(table),
            )
        };
        Ok(Some(match kind {
            StatementKind::Inspect(inspect) => {
                let Some((name, before, after)) = sql::other::inspection(inspect) else {
                    return Ok(None);
                };
                let Some(table) = named(name)? else { return Ok(None) };
                format!("{before} {table}{after}")
            }
            StatementKind::Upkeep(upkeep) => {
                let Some(table) = named(&upkeep.table)? else { return Ok(None) };
                if upkeep.kind != UpkeepKind::Refresh {
                    rule(&table, compile::require_contract)?;
                }
                if let UpkeepKind::Restore(_) = upkeep.kind {
                    permit(&table, "RESTORE")?;
                }
                sql::other::upkeep(&table.to_string(), &upkeep.kind)
            }
            StatementKind::Catalog(change) => {
                let (CatalogChange::DropTable { name, .. }
                | CatalogChange::UndropTable(name)
                | CatalogChange::RenameTable { from: name, .. }) = &**change
                else {
                    return Ok(None);
                };
                let Some(table) = named(name)? else { return Ok(None) };
                rule(&table, compile::permit_overwrite)?;
                match &**change {
                    CatalogChange::DropTable { if_exists, name: _ } => {
                        permit(&table, "DROP TABLE")?;
                        format!("DROP TABLE {}{table}", if *if_exists { "IF EXISTS " } else { "" })
                    }
                    CatalogChange::RenameTable { to, from: _ } => {
                        format!(
                            "ALTER TABLE {table} RENAME TO {}",
                            self.session.catalog.renamed(&table, to)?
                        )
                    }
                    _ => format!("UNDROP TABLE {table}"),
                }
            }
            _ => return Ok(None),
        }))
    }
}
