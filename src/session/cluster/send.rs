//! Statements under `--engine`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::prepare::Prepared;
use super::{Audience, Server, refusal};
use crate::diagnostic::Result;
use crate::remote;
use crate::session::{Reply, Rows, Run};
use crate::syntax::{CatalogChange, CreateView, StatementKind};

impl Run<'_> {
    /// Runs a statement on the server. `None` leaves it to this machine: it needs no rows, or only the project.
    pub(in crate::session) async fn on_server(
        &mut self,
        server: &Arc<Server>,
        kind: &StatementKind,
    ) -> Result<Option<Reply>> {
        server.prepare(&self.session.settings).await?;
        let audience = Audience::Server(server.clone());
        match kind {
            StatementKind::Query(query) => {
                return fetch(server, &self.query_for(query, &audience).await?).await.map(Some);
            }
            StatementKind::Write(write) => return self.send_write(server, write).await,
            StatementKind::Explain(explained) => return self.explain_on(server, explained).await,
            StatementKind::Catalog(change) => match &**change {
                CatalogChange::CreateView(view) if !self.trial => {
                    return self.keep_view(view, &audience).await.map(Some);
                }
                other => self.refuse_dropping_theirs(other, &audience)?,
            },
            _ => {}
        }
        let Some(statement) = self.table_statement(kind, &audience)? else { return Ok(None) };
        if let StatementKind::Inspect(_) = kind {
            return fetch(server, &[statement]).await.map(Some);
        }
        if self.dry_run {
            return Err(refusal("a dry run of this statement", "run it without DRY RUN"));
        }
        self.send_once(server, &statement).await?;
        Ok(Some(Reply::Done(Some(format!("the server ran {statement}")))))
    }

    /// A view stays in the project's catalog, though only the server may be able to read it.
    async fn keep_view(&mut self, create: &CreateView, audience: &Audience) -> Result<Reply> {
        let create = self.session.catalog.completed(create)?;
        if !create.temporary && !self.is_free_of_tables(&create.name, create.mode).await? {
            return Ok(Reply::Done(None));
        }
        self.query_for(&create.query, audience).await?;
        let created = self.session.catalog.create_view(&create).await?;
        let is_stored = !create.temporary && !self.dry_run;
        Ok(Reply::Done(
            created.filter(|_| is_stored).map(|name| format!("created the view {name}")),
        ))
    }

    /// Dropping a namespace here would leave the server's tables in it, and say that they were gone.
    fn refuse_dropping_theirs(&self, change: &CatalogChange, audience: &Audience) -> Result<()> {
        let catalog = match change {
            CatalogChange::DropCatalog { name, .. } => name.last().to_string(),
            CatalogChange::DropSchema { name, .. } => {
                let [catalog, _] = self.session.catalog.scope().qualify_schema(name)?;
                catalog
            }
            _ => return Ok(()),
        };
        match audience.has_catalog(&catalog) {
            true => Err(refusal("dropping a catalog or schema", "drop its tables one by one")),
            false => Ok(()),
        }
    }

    async fn explain_on(
        &mut self,
        server: &Arc<Server>,
        explained: &StatementKind,
    ) -> Result<Option<Reply>> {
        let audience = Audience::Server(server.clone());
        let text = match explained {
            StatementKind::Query(query) => {
                let statements = self.query_for(query, &audience).await?;
                statements.iter().map(|sql| format!("{sql};")).join("\n")
            }
            StatementKind::Write(write) => {
                let target = self.resolve_target(write)?;
                let outline =
                    if server.names(&target) { server.definition(&target).await? } else { None };
                let Prepared { call, writable, preamble: _ } =
                    self.prepare(write, target, outline, &audience).await?;
                remote::explain(&call, &writable.as_target())
            }
            _ => return Ok(None),
        };
        Ok(Some(Reply::Text(text)))
    }
}

/// The rows of the last of these statements.
async fn fetch(server: &Server, statements: &[String]) -> Result<Reply> {
    let Some((last, preamble)) = statements.split_last() else { return Ok(Reply::Done(None)) };
    server.send_all(preamble).await?;
    let mut batches = server.connection.sql(last);
    let Some(first) = batches.try_next().await? else { return Ok(Reply::Done(None)) };
    Ok(Reply::Rows(Rows::new(first.schema(), stream::iter([Ok(first)]).chain(batches))))
}
