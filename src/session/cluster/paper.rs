//! `writ compile`: a script as plain Databricks SQL.
//!
//! Nobody is asked what the tables are like. One with a contract is taken to be absent or in line
//! with it, so its first write is preceded by `CREATE TABLE IF NOT EXISTS`.

use itertools::Itertools;

use super::prepare::Prepared;
use super::{Audience, refusal};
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
    CatalogChange, CreateMode, Inspect, Setting, Statement, StatementKind, Write, WriteKind,
    has_subquery, quote_string,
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
            StatementKind::Catalog(change) => self.print_catalog_change(change, audience).await,
            StatementKind::Setting(setting) if takes_rows(setting) => Err(refusal(
                "a variable that is set from a query",
                "write the query where the variable is used",
            )),
            // Names are printed in full, and variables as their values.
            StatementKind::Setting(_) | StatementKind::Run { .. } => {
                let zone = self.session.settings.zone.to_string();
                let shows = matches!(kind, StatementKind::Setting(setting) if matches!(**setting, Setting::Show { .. }));
                self.dispatch().await?;
                let changed =
                    Some(self.session.settings.zone.to_string()).filter(|now| *now != zone);
                let changed = changed.map(|zone| format!("SET TIME ZONE {}", quote_string(&zone)));
                Ok(changed
                    .into_iter()
                    .chain(shows.then(|| self.statement.span.text().to_string()))
                    .collect())
            }
            StatementKind::Inspect(inspect)
                if !matches!(**inspect, Inspect::Contract(_) | Inspect::Query(_)) =>
            {
                Ok(vec![self.statement.span.text().to_string()])
            }
            StatementKind::Transaction(_) => {
                Err(refusal("transactions", "write the changes as one MERGE"))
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

    async fn print_catalog_change(
        &mut self,
        change: &CatalogChange,
        audience: &Audience,
    ) -> Result<Vec<String>> {
        let catalog = &mut self.session.catalog;
        let drop = |kind: &str, name: &dyn std::fmt::Display, if_exists: bool, cascade: bool| {
            format!(
                "DROP {kind} {}{name}{}",
                if if_exists { "IF EXISTS " } else { "" },
                if cascade { " CASCADE" } else { "" }
            )
        };
        let verb = |mode| match mode {
            CreateMode::Create => "CREATE VIEW",
            CreateMode::IfNotExists => "CREATE VIEW IF NOT EXISTS",
            CreateMode::OrReplace | CreateMode::Replace => "CREATE OR REPLACE VIEW",
        };
        // Views and functions are put in line where they are used, so only stored ones are printed.
        Ok(Vec::from_iter(match change {
            CatalogChange::CreateCatalog(create) => {
                Some(sql::other::create_namespace("CATALOG", &create.name, create))
            }
            CatalogChange::CreateSchema(create) => {
                let name = crate::syntax::Name::new(catalog.scope().qualify_schema(&create.name)?);
                Some(sql::other::create_namespace("SCHEMA", &name, create))
            }
            CatalogChange::CreateView(create) => {
                let name = catalog.scope().qualify(&create.name)?;
                let query =
                    self.query_for(&create.query, audience).await?.pop().unwrap_or_default();
                self.session.catalog.create_view(create).await?;
                let columns = create
                    .columns
                    .iter()
                    .map(|(name, _)| crate::syntax::quote_name(&name.value))
                    .join(", ");
                let columns = if columns.is_empty() { columns } else { format!(" ({columns})") };
                let comment = create
                    .comment
                    .as_ref()
                    .map(|text| format!(" COMMENT {}", quote_string(text)))
                    .unwrap_or_default();
                (!create.temporary)
                    .then(|| format!("{} {name}{columns}{comment} AS {query}", verb(create.mode)))
            }
            CatalogChange::CreateFunction(create) => {
                catalog.create_function(create).await?;
                let function =
                    catalog.function(catalog.scope(), &create.name)?.filter(|_| !create.temporary);
                function
                    .map(|function| function.to_sql().replacen("CREATE", "CREATE OR REPLACE", 1))
            }
            CatalogChange::DropCatalog { name, if_exists, cascade } => {
                Some(drop("CATALOG", name, *if_exists, *cascade))
            }
            CatalogChange::DropSchema { name, if_exists, cascade: false } => Some(drop(
                "SCHEMA",
                &crate::syntax::Name::new(catalog.scope().qualify_schema(name)?),
                *if_exists,
                false,
            )),
            CatalogChange::DropView { name, if_exists } => {
                let is_stored = !catalog.is_temporary_view(name.last());
                let full = catalog.scope().qualify(name)?;
                catalog.drop_view(name).await?;
                is_stored.then(|| drop("VIEW", &full, *if_exists, false))
            }
            CatalogChange::DropFunction { name, if_exists, temporary } => {
                let full = catalog.scope().qualify(name)?;
                catalog.drop_function(name, *temporary).await?;
                (!temporary).then(|| drop("FUNCTION", &full, *if_exists, false))
            }
            _ => {
                return Err(refusal(
                    "this statement, whose tables cannot be checked here,",
                    "drop the tables one by one",
                ));
            }
        }))
    }
}

/// Whether a variable's value may depend on data, which is not at hand.
fn takes_rows(setting: &Setting) -> bool {
    match setting {
        Setting::Declare { default, .. } => default.iter().any(has_subquery),
        Setting::SetVariables(values) => {
            values.iter().flat_map(|(_, value)| value).any(has_subquery)
        }
        other => matches!(other, Setting::SetVariablesFrom { .. }),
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
