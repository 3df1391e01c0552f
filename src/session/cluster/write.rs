//! A write under `--engine`: measured, judged and previewed by queries, and then sent once.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::measure::Measure;
use super::prepare::Prepared;
use super::{Audience, Server, refusal};
use crate::catalog::Resolved;
use crate::compile::{self, Action, Replaced, Reshape, WriterCall};
use crate::contract::Call;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance::{self, Privilege};
use crate::remote::effect::{Effect, widened};
use crate::remote::sql::{self, Table};
use crate::session::commit_info::Record;
use crate::session::land::Change;
use crate::session::run::Writable;
use crate::session::{Outcome, Preview, Reply, Run, Verdict};
use crate::syntax::{CreateSource, CreateTable, Write, WriteKind, parse_expr, quote_name};
use crate::writer::{Counts, check_limits};

/// How long an interrupted write has to say what became of it.
const GRACE: Duration = Duration::from_secs(2);

impl Run<'_> {
    pub(super) async fn send_write(
        &mut self,
        server: &Arc<Server>,
        write: &Write,
    ) -> Result<Option<Reply>> {
        let (target, audience) = (self.resolve_target(write)?, Audience::Server(server.clone()));
        let is_named = server.names(&target);
        if !is_named && needs_no_rows(write) {
            return Ok(None);
        }
        self.session.tables.require_committed(&target.location, "the server's rows")?;
        if !is_named {
            server.reach(&target.location)?;
            require_registered(self.resolve(&write.table).ok().as_ref(), &target)?;
        }
        // Whatever the server may have done, it is not asked to do it again.
        self.may_rerun = false;
        let outline = if is_named { server.definition(&target).await? } else { None };
        let Prepared { call, writable, preamble } =
            self.prepare(write, target, outline, &audience).await?;
        server.send_all(&preamble).await?;

        let before = writable.as_target().live();
        let address = match before {
            Some(before) if !is_named => server.address(&writable.target, before).await?,
            _ => writable.name.clone(),
        };
        let stored = match call.reshape {
            Reshape::Replace if before.is_some() => address.clone(),
            _ => widened(&address, before, &call.definition),
        };
        let effect = Effect::of(&call, &stored);
        let Some(counts) = self.rehearse_on(server, &call, &effect, &writable).await? else {
            return Ok(Some(Reply::Done(Some(format!("{}: left as it was", writable.name)))));
        };
        let outcome = Outcome {
            table: writable.name.clone(),
            call: call.name().into(),
            version: writable.version.filter(|_| !is_named),
            inserted: counts.inserted,
            updated: counts.updated,
            deleted: counts.deleted,
            dry_run: self.dry_run,
            created: before.is_none() && matches!(write.kind, WriteKind::Create(_)),
            ..Outcome::default()
        };
        let outcome = self.land_on(server, call, &effect, writable, outcome).await?;
        Ok(Some(Reply::Written(outcome)))
    }

    /// Sends a write that has passed the rules, unless it changes nothing or this is a dry run.
    async fn land_on(
        &mut self,
        server: &Arc<Server>,
        mut call: WriterCall,
        effect: &Effect,
        mut writable: Writable,
        outcome: Outcome,
    ) -> Result<Outcome> {
        let changes_rows = outcome.inserted + outcome.updated + outcome.deleted > 0;
        if self.trial || !changes_rows && call.reshape == Reshape::Keep {
            return Ok(outcome);
        }
        if self.dry_run {
            writable.transaction.replace(call.definition)?;
            let version = outcome.version.map_or(0, |version| version + 1);
            self.session.tables.rehearse(&writable.target.location, version, writable.transaction);
            return Ok(outcome);
        }
        match changes_rows {
            true => self.name_partitions(server, &mut call, effect).await?,
            false if call.reshape == Reshape::Replace => {}
            false => call.action = Action::ApplyMetadata,
        }
        let version = match server.names(&writable.target) {
            true => self.send_named(server, &call, &writable).await?,
            false => self.send_located(server, &call, writable).await?,
        };
        Ok(Outcome { version, committed: true, ..outcome })
    }

    /// Applies the rules that need rows, and shows the preview. `None` if the user says no.
    async fn rehearse_on(
        &mut self,
        server: &Server,
        call: &WriterCall,
        effect: &Effect,
        writable: &Writable,
    ) -> Result<Option<Counts>> {
        let contract = writable.target.contract.as_deref();
        let masked = self.hidden_columns(call, writable)?;
        let measure = Measure { server, call, effect, zone: self.session.settings.zone, masked };
        let (counts, warnings) = measure.judge().await?;
        warnings.into_iter().try_for_each(|warning| self.warn(warning))?;
        let limited = contract.filter(|contract| {
            contract.limits != Default::default()
                && !self.session.options.overrides.limits
                && counts.lost + counts.updated > 0
        });
        let stored = Some(effect.stored.clone()).filter(|_| limited.is_some() || self.previews());
        let table_rows = measure.count(&stored).await?;
        limited.map(|contract| check_limits(contract, counts, table_rows)).transpose()?;
        if !self.previews() {
            return Ok(Some(counts));
        }
        let preview = Preview::new(
            writable.name.clone(),
            call.name(),
            counts,
            table_rows,
            self.dry_run,
            measure.samples().await?,
        );
        let verdict = self.frontend.review(&preview);
        if verdict == Verdict::Confirmed
            && !server.names(&writable.target)
            && latest(writable).await? != writable.version
        {
            return Err(Diagnostic::error(
                Code::Conflict,
                format!("{} has changed since the preview", writable.name),
            )
            .help("nothing was written: run the statement again"));
        }
        Ok((verdict != Verdict::Refused).then_some(counts))
    }

    /// The columns whose values no diagnostic or preview may show: all, to a user who may not read them.
    fn hidden_columns(&self, call: &WriterCall, writable: &Writable) -> Result<Vec<String>> {
        let (new, old) = (&call.definition, writable.definition());
        if !writable.access.allows(Privilege::Select, self.session.project().principal()) {
            let columns = old.into_iter().chain([new]).flat_map(|table| &table.columns);
            return Ok(columns.map(|column| column.name.clone()).collect());
        }
        let masks = governance::masks(writable.target.contract.as_deref(), Some(new))?;
        Ok(masks.into_iter().chain(governance::masks(None, old)?).map(|mask| mask.column).collect())
    }

    /// Turns a dynamic overwrite into `REPLACE WHERE`, which every server has, and which needs no setting.
    async fn name_partitions(
        &self,
        server: &Server,
        call: &mut WriterCall,
        effect: &Effect,
    ) -> Result<()> {
        let (
            Action::OverwritePartition { replaced: replaced @ Replaced::Dynamic, rows: _ },
            Some(rows),
        ) = (&mut call.action, &effect.inserted)
        else {
            return Ok(());
        };
        let names = call.definition.partitions.iter().map(|name| quote_name(name)).collect_vec();
        let mut partitions = Vec::new();
        for batch in server
            .batches(&format!("SELECT DISTINCT {} FROM ({rows}) AS fresh", names.join(", ")))
            .await?
        {
            let values = batch
                .columns()
                .iter()
                .map(|column| sql::other::literals(column, self.session.settings.zone));
            let values = values.collect::<Result<Vec<_>>>()?;
            partitions.extend((0..batch.num_rows()).map(|row| {
                let mut terms =
                    names.iter().zip(&values).map(|(name, values)| match values[row].as_str() {
                        "''" => format!("({name} IS NULL OR {name} = '')"),
                        null if null.starts_with("CAST(NULL ") => format!("{name} IS NULL"),
                        value => format!("{name} = {value}"),
                    });
                terms.join(" AND ")
            }));
        }
        *replaced = Replaced::Named(parse_expr(&partitions.join(" OR "))?.into());
        Ok(())
    }

    /// Writes a table of the server's catalog, and gives its version if the server tells it.
    async fn send_named(
        &mut self,
        server: &Arc<Server>,
        call: &WriterCall,
        writable: &Writable,
    ) -> Result<Option<u64>> {
        let audience = Audience::Server(server.clone());
        let location = writable
            .target
            .external
            .then(|| server.reach(&writable.target.location))
            .transpose()?;
        let mut call = call.clone();
        // Elsewhere the contract's masks and grants are writ's to apply.
        if !audience.is_databricks() && call.reshape != Reshape::Alter {
            call.definition = sql::unprotected(&call.definition);
        }
        let table = Table {
            name: &writable.name,
            location: location.as_deref(),
            before: writable.definition(),
        };
        let needed = self.prerequisites(&mut call, writable)?;
        server.send_all(&needed).await?;
        for statement in sql::statements(&call, &table) {
            self.send_once(server, &statement).await?;
        }
        // The write has landed, whatever becomes of this question.
        Ok(server.version(&writable.name).await.unwrap_or_default())
    }

    /// Writes a table of the project's warehouse: its definition from here, and its rows on the server.
    async fn send_located(
        &mut self,
        server: &Server,
        call: &WriterCall,
        writable: Writable,
    ) -> Result<Option<u64>> {
        let before = writable.as_target().live().cloned();
        let (target, table, mut version) =
            (writable.target.clone(), writable.table.clone(), writable.version);
        let replaced = before.as_ref().filter(|_| call.reshape == Reshape::Replace);
        if replaced.is_some_and(|old| !sql::has_same_shape(old, &call.definition)) {
            return Err(refusal(
                "replacing a warehouse table with one of other columns",
                "run the statement without `--engine`, or DROP the table first",
            ));
        }
        if replaced.is_none() && call.reshape != Reshape::Keep {
            version = self.define_here(call, writable).await?;
        }
        let address = server.address(&target, replaced.unwrap_or(&call.definition)).await?;
        if let Some(statement) = sql::change_rows(call, &address) {
            self.send_once(server, &statement).await?;
            let expected = version.map(|version| version + 1);
            version = table.latest().await.ok().flatten().and_then(|latest| latest.version());
            if version > expected {
                self.notify(Diagnostic::warning(Code::Engine, "another writer committed meanwhile, so the counts and the rules' queries may be out of date"));
            }
        }
        // The rows went first, so that the old ones need not meet the new constraints.
        if replaced.is_some_and(|old| *old != call.definition) {
            self.session.tables.unpin();
            let writable = self.open_for(target, None).await?;
            version = self.define_here(call, writable).await?;
        }
        Ok(version)
    }

    async fn define_here(
        &mut self,
        call: &WriterCall,
        mut writable: Writable,
    ) -> Result<Option<u64>> {
        let exists = writable.as_target().live().is_some();
        match exists {
            true => writable.transaction.define(call.definition.clone())?,
            false => writable.transaction.replace(call.definition.clone())?,
        }
        let operation = if exists { "UPDATE SCHEMA" } else { "CREATE TABLE" };
        let change = Change { call: Call::ApplyMetadata.name(), operation, ..Change::default() };
        Ok(self.commit(writable, change, &Record::of(self.statement)).await?.version)
    }

    /// Sends a statement that changes a table, and waits to hear what became of it.
    pub(super) async fn send_once(&self, server: &Server, statement: &str) -> Result<()> {
        let unknown = |mut error: Diagnostic| {
            error.message += "; whether the write was committed is unknown";
            error.help(
                "it was not sent again: look at the table, or at its history, before you rerun it",
            )
        };
        let control = &self.session.control;
        control.begin_commit()?;
        let mut sent = std::pin::pin!(server.batches(statement));
        let interruption = tokio::select! {
            result = &mut sent => {
                return result.map(drop).map_err(|error| if error.code == Code::Engine { unknown(error) } else { error });
            }
            interruption = control.cancellation() => interruption,
        };
        server.connection.interrupt().await;
        match tokio::time::timeout(GRACE, sent).await {
            Ok(Ok(_)) => {
                // It was too late for this statement, and stops the next.
                control.cancel();
                Ok(())
            }
            _ => Err(unknown(interruption)),
        }
    }
}

/// Whether a write changes only the log, or reads stored rows just to check them.
fn needs_no_rows(write: &Write) -> bool {
    match &write.kind {
        WriteKind::Create(CreateTable {
            source: CreateSource::Empty | CreateSource::Like(_),
            ..
        }) => true,
        _ => compile::call_of(write, None) == Call::ApplyMetadata,
    }
}

/// Refuses `CREATE TABLE .. LOCATION .. AS` for a name that does not lead there yet.
fn require_registered(named: Option<&Resolved>, target: &Resolved) -> Result<()> {
    if named.is_some_and(|named| named.location == target.location) {
        return Ok(());
    }
    Err(refusal(
        "CREATE TABLE with both LOCATION and rows",
        "create the table with its columns, and then INSERT",
    ))
}

async fn latest(writable: &Writable) -> Result<Option<u64>> {
    Ok(writable.table.latest().await?.and_then(|latest| latest.version()))
}
