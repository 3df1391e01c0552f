//! `writ compile`: a script as plain Databricks SQL.
//!
//! Nobody is asked what the tables are like. One with a contract is taken to be absent or in line
//! with it, so its first write is preceded by `CREATE TABLE IF NOT EXISTS`.

use itertools::Itertools;

use super::prepare::Prepared;
use super::{Audience, check_sendable, refusal};
use crate::catalog::Resolved;
use crate::compile::{self, Action, Replaced, WriterCall};
use crate::contract::{Call, Limits};
use crate::diagnostic::Result;
use crate::remote::effect::{Effect, widened};
use crate::remote::guard::assertions;
use crate::remote::sql::{self, Table};
use crate::session::{Frontend, Options, Reply, Run, Session};
use crate::store::Definition;
use crate::syntax::{
    CatalogChange, CreateMode, Inspect, Statement, StatementKind, Write, WriteKind,
};

const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";

impl Session {
    /// The script as Databricks SQL that needs neither writ nor the contracts. It writes nothing.
    pub async fn compile(
        &mut self,
        script: &[Statement],
        frontend: &mut dyn Frontend,
    ) -> Result<String> {
        // The script's views, functions and settings go into a session of their own, and no further.
        let mut session = Session::open(Options {
            dry_run: true,
            engine: None,
            run_id: None,
            ..self.options.clone()
        })?;
        session.screen(script, frontend).await?;
        let audience = Audience::Paper(Default::default());
        let mut printed: Vec<String> = Vec::new();
        for statement in script {
            let (statement, mut warnings) = (&*session.settings.bind(statement)?, Vec::new());
            let mut run = Run::new(&mut session, statement, frontend, &mut warnings);
            let result = Box::pin(run.print(&audience)).await;
            let mut statements = Vec::new();
            run.conclude(result.map(|sql| {
                statements = sql;
                Reply::Done(None)
            }))?;
            statements
                .retain(|sql| !(sql.starts_with("CREATE SCHEMA IF") && printed.contains(sql)));
            printed.extend(statements);
        }
        Ok(printed.iter().map(|statement| format!("{statement};\n")).join("\n"))
    }
}

impl Run<'_> {
    async fn print(&mut self, audience: &Audience) -> Result<Vec<String>> {
        self.session.catalog.refresh().await?;
        let kind = &self.statement.kind;
        check_sendable(kind, &self.session.options)?;
        if let Some(statement) = self.table_statement(kind, audience)? {
            if let (StatementKind::Catalog(change), Audience::Paper(defined)) = (kind, audience)
                && let CatalogChange::DropTable { name, .. }
                | CatalogChange::RenameTable { from: name, .. } = &**change
            {
                defined.lock().remove(&self.resolve(name)?.location);
            }
            return Ok(vec![statement]);
        }
        match kind {
            StatementKind::Query(query) => self.query_for(query, audience).await,
            StatementKind::Write(write) => self.print_write(write, audience).await,
            StatementKind::Catalog(change) => {
                Ok(Vec::from_iter(self.print_catalog_change(change, audience).await?))
            }
            StatementKind::Setting(setting) => self.print_setting(setting, audience).await,
            StatementKind::Run { .. } => self.perform(kind).await.map(|_| Vec::new()),
            StatementKind::Inspect(inspect)
                if !matches!(**inspect, Inspect::Contract(_) | Inspect::Query(_)) =>
            {
                Ok(vec![self.statement.for_history(false)])
            }
            _ => Err(refusal(
                "this statement, which is writ's own,",
                "take it out of the script that you compile",
            )),
        }
    }

    async fn print_write(&mut self, write: &Write, audience: &Audience) -> Result<Vec<String>> {
        let target = self.resolve_target(write)?;
        let mut statements = Vec::new();
        let is_metadata = compile::call_of(write, None) == Call::ApplyMetadata;
        let mut outline = audience.definition(&target).await?;
        if outline.is_none()
            && target.contract.is_none()
            && !matches!(write.kind, WriteKind::Create(_))
        {
            outline = Some(self.readable(&write.table).await?.snapshot.definition().clone());
        }
        // A change that went into the CREATE would be lost on a table that exists.
        if outline.is_none() && is_metadata {
            let create = Write { table: write.table.clone(), kind: WriteKind::ApplyContract };
            statements = self.print_call(&create, target.clone(), None, audience).await?;
            outline = audience.definition(&target).await?;
        }
        if write.kind == WriteKind::ApplyContract {
            outline.iter_mut().for_each(forget_details);
        }
        statements.extend(self.print_call(write, target, outline, audience).await?);
        Ok(statements)
    }

    async fn print_call(
        &mut self,
        write: &Write,
        target: Resolved,
        outline: Option<Definition>,
        audience: &Audience,
    ) -> Result<Vec<String>> {
        let Prepared { mut call, writable, preamble: mut statements } =
            self.prepare(write, target, outline, audience).await?;
        if let Audience::Paper(defined) = audience {
            defined.lock().insert(writable.target.location.clone(), call.definition.clone());
        }
        statements.extend(self.prerequisites(&mut call, &writable)?);
        let (contract, before) = (writable.target.contract.as_deref(), writable.definition());
        let mut name = writable.name.clone();
        let mut location = contract.and_then(|contract| contract.location.clone());
        let mut mode = None;
        if let WriteKind::Create(create) = &write.kind {
            (location, mode) = (create.location.clone().or(location), Some(create.mode));
        }
        if write.table.path().is_some() && writable.target.name.is_none() {
            name = write.table.to_string();
        }
        let table = Table { name: &name, location: location.as_deref(), before };
        let limits = contract
            .map(|contract| contract.limits)
            .filter(|_| !self.session.options.overrides.limits)
            .unwrap_or_default();
        statements.extend(match (before, mode) {
            (None, _) => first_write(&call, &table, mode, limits, contract.is_some()),
            (Some(old), _) => {
                let is_replaced = mode.is_some();
                let stored = if is_replaced {
                    name.clone()
                } else {
                    widened(&name, Some(old), &call.definition)
                };
                let mut guards =
                    assertions(&call, &Effect::of(&call, &stored), limits, !is_replaced);
                guards.extend(in_mode(&call, sql::statements(&call, &table)));
                guards
            }
        });
        Ok(statements)
    }
}

/// The statements of a write to a table that may not exist. `mode` is that of a `CREATE TABLE`.
fn first_write(
    call: &WriterCall,
    table: &Table,
    mode: Option<CreateMode>,
    limits: Limits,
    is_governed: bool,
) -> Vec<String> {
    let has_rows = call.action.load().is_some();
    let verb = match mode {
        Some(CreateMode::Create) => "CREATE TABLE",
        // A contract's table is overwritten instead, under its constraints and limits.
        Some(CreateMode::OrReplace | CreateMode::Replace) if !is_governed => {
            "CREATE OR REPLACE TABLE"
        }
        _ => "CREATE TABLE IF NOT EXISTS",
    };
    let is_one_statement = match mode {
        Some(CreateMode::IfNotExists) => true,
        Some(CreateMode::Create) => !is_governed || !has_rows,
        Some(CreateMode::OrReplace | CreateMode::Replace) => !is_governed,
        None => false,
    };
    if is_one_statement {
        let nothing = widened("", None, &call.definition);
        let mut statements =
            assertions(call, &Effect::of(call, &nothing), Limits::default(), false);
        statements.extend(sql::as_query(verb, call, table));
        return statements;
    }
    let mut statements = sql::with_columns(verb, table, &call.definition);
    statements.extend(assertions(call, &Effect::of(call, table.name), limits, true));
    statements.extend(in_mode(call, Vec::from_iter(sql::change_rows(call, table.name))));
    statements
}

/// Sets the overwrite mode around the statements of a dynamic overwrite.
fn in_mode(call: &WriterCall, statements: Vec<String>) -> Vec<String> {
    if !matches!(call.action, Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ }) {
        return statements;
    }
    [
        vec![format!("SET {OVERWRITE_MODE} = dynamic")],
        statements,
        vec![format!("RESET {OVERWRITE_MODE}")],
    ]
    .concat()
}

/// Leaves of a table what `APPLY CONTRACT` could not set again, so that it sets all the rest.
fn forget_details(table: &mut Definition) {
    *table = sql::unprotected(table);
    table.comment = None;
    table.columns.iter_mut().for_each(|column| column.comment = None);
    table.properties.retain(|key, _| key.starts_with(Definition::CONSTRAINT));
    table.properties.values_mut().for_each(|condition| *condition = "true".into());
}
