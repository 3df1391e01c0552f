//! A script's statements, each checked in the world that those before it would leave.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use sqlparser::ast::Query;

use super::Checker;
use super::describe::Guessing;
use super::world::{Imagined, Known, is_unbound};
use crate::catalog::{Relation, Resolved};
use crate::compile::{self, Policy, Target};
use crate::diagnostic::{Code, Diagnostic, Result, Severity, Source};
use crate::session::settings::Declared;
use crate::session::statements::catalog::try_function;
use crate::session::statements::write::resolve_target;
use crate::session::{screen, script};
use crate::store::{self, Definition, Table, Transaction};
use crate::syntax::{
    CatalogChange, CreateSource, CreateTable, Name, Setting, Statement, StatementKind, Write,
    WriteKind, parse_each, select_of,
};
use crate::types::{STRING, SqlType};
use crate::writer;

impl Checker {
    pub(super) async fn script(&mut self, source: &Arc<Source>) {
        let statements = match script::parse(source.clone(), self.session.project()) {
            Ok(statements) => {
                self.problems.extend(screen::transactions(&statements).err());
                statements.into_iter().map(Ok).collect()
            }
            Err(first) => {
                // What the unread text creates is unknown, and its users are not to blame.
                self.world.has_unknown_names = true;
                self.problems.push(first);
                let mut statements = Vec::new();
                let cut = parse_each(source, |statement| {
                    statements.push(statement);
                    Ok(())
                });
                self.problems.extend(cut.err());
                statements
            }
        };
        for statement in statements {
            match statement {
                Ok(statement) => self.statement(&statement).await,
                Err(error) => self.problems.push(error),
            }
        }
    }

    async fn statement(&mut self, written: &Statement) {
        let bound = self.session.settings.bind(written).ok();
        let statement = bound.as_deref().unwrap_or(written);
        let first = self.problems.len();
        let (kind, lasts) = match &statement.kind {
            StatementKind::Explain(kind) | StatementKind::DryRun(kind) => (&**kind, false),
            kind => (kind, true),
        };
        let result = match kind {
            StatementKind::Query(query) => self.query(query).await.map(drop),
            StatementKind::Write(write) => self.write(write, lasts).await,
            StatementKind::Catalog(change) if lasts => self.change(change).await,
            StatementKind::Setting(setting) => self.setting(setting).await,
            StatementKind::Upkeep(upkeep) => self.table(&upkeep.table).await,
            StatementKind::CreateContract { .. } => {
                self.world.has_unknown_names = true;
                self.session.options.allow_ungoverned = true;
                Ok(())
            }
            StatementKind::Run { path: _, variables } => {
                self.session.settings.pass_to_notebook(variables);
                Ok(())
            }
            _ => Ok(()),
        };
        self.problems.extend(result.err());
        let found = self.problems.split_off(first).into_iter();
        let found = found.filter(|problem| bound.is_some() || !is_about_a_stand_in(problem));
        self.problems.extend(found.map(|problem| problem.within(&statement.span)));
    }

    /// The result of planning, given what was in doubt. `None` if only a run can tell.
    fn judge<T>(
        problems: &mut Vec<Diagnostic>,
        imagined: &Imagined,
        result: Result<T>,
    ) -> Result<Option<T>> {
        let doubts = std::mem::take(&mut *imagined.doubts());
        problems.extend(doubts.warnings);
        match result {
            Ok(value) => Ok(Some(value)),
            Err(_) if doubts.stopped => Ok(None),
            Err(error)
                if doubts.vague
                    && matches!(error.code, Code::UnknownColumn | Code::TypeMismatch) =>
            {
                let note = "the table may have columns or types that its contract leaves open";
                let help =
                    error.help.as_ref().map_or(note.into(), |help| format!("{help}\n{note}"));
                problems.push(error.help(help).with_severity(Severity::Warning));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The type of the query's first column, if it can be told.
    async fn query(&mut self, query: &Query) -> Result<Option<arrow::datatypes::DataType>> {
        let imagined = Imagined::new(&self.session, &self.world);
        let planned = imagined.planner().query(query).await;
        let planned = Self::judge(&mut self.problems, &imagined, planned)?;
        Ok(planned.and_then(|relation| Some(relation.visible().next()?.value.ty.clone())))
    }

    async fn table(&mut self, name: &Name) -> Result<()> {
        if is_unbound(name) {
            return Ok(());
        }
        self.query(&crate::session::statements::catalog::everything_in(name)?).await.map(drop)
    }

    /// `None` if only a run can tell, or if the contract's fault has been reported.
    fn target(&mut self, name: &Name, resolved: Result<Resolved>) -> Result<Option<Resolved>> {
        match resolved {
            _ if is_unbound(name) => Ok(None),
            Err(error) if error.code == Code::Contract => Ok(None),
            Err(error) if error.code == Code::Ambiguous && self.world.has_unknown_names => Ok(None),
            Ok(table)
                if table.contract.is_none()
                    && name.parts.len() < 3
                    && self.world.has_unknown_scope =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    async fn write(&mut self, write: &Write, lasts: bool) -> Result<()> {
        let creates = matches!(write.kind, WriteKind::Create(_));
        let resolved = match &write.kind {
            WriteKind::Create(CreateTable { location: Some(path), .. })
                if is_unbound(&Name::new([path])) =>
            {
                self.session.catalog.resolve(&write.table)
            }
            _ => resolve_target(&self.session.catalog, write),
        };
        let Some(table) = self.target(&write.table, resolved)? else {
            self.world.has_unknown_names |= creates;
            return self.screen_alone(write).await;
        };
        let defined = self.compile(write, &table).await;
        if lasts && creates {
            self.session.catalog.register(&table).await?;
        }
        match &defined {
            Ok(Some(definition)) if lasts => {
                self.world.tables.insert(table.location, Known::Defined(definition.clone()));
            }
            _ if lasts
                && (creates || (defined.is_ok() && matches!(write.kind, WriteKind::Alter(_)))) =>
            {
                self.world.tables.insert(table.location, Known::Opaque);
            }
            _ => {}
        }
        defined.map(drop)
    }

    /// The rules that hold on any table.
    async fn screen_alone(&self, write: &Write) -> Result<()> {
        let imagined = Imagined::new(&self.session, &self.world);
        let mut describe = Guessing {
            imagined: &imagined,
            planner: imagined.planner(),
            guessed: false,
            may_guess: false,
        };
        let name = write.table.to_string();
        let policy = Policy {
            strict_columns: true,
            ungoverned: true,
            overrides: self.session.options.overrides,
            partition_overwrite: None,
            user: "",
        };
        compile::screen(
            write,
            &Target { name: &name, contract: None, table: None, like: None },
            &policy,
            &mut describe,
        )
        .await
    }

    /// The table as the write would leave it, if that can be told.
    async fn compile(&mut self, write: &Write, table: &Resolved) -> Result<Option<Definition>> {
        let mut imagined = Imagined::new(&self.session, &self.world);
        imagined.resolver.target = Some(table.location.clone());
        let (imagined, name, policy) = (&imagined, table.to_string(), self.session.policy(table));
        let mut warnings = Vec::new();
        let compiled = async {
            let known = imagined.known(table).await;
            let before = match &known {
                Some(Known::Defined(definition)) => Some(definition),
                _ => None,
            };
            let target = Target {
                name: &name,
                contract: table.contract.as_deref(),
                table: before,
                like: None,
            };
            let may_guess = target.contract.is_some()
                || (before.is_some() && !matches!(write.kind, WriteKind::Create(_)));
            let mut describe =
                Guessing { imagined, planner: imagined.planner(), guessed: false, may_guess };
            compile::screen(write, &target, &policy, &mut describe).await?;
            if target.contract.is_none()
                && matches!(known, None | Some(Known::Opaque))
                && !matches!(write.kind, WriteKind::Create(_))
            {
                return Err(imagined.give_up());
            }
            let like = model(imagined, write).await?;
            let call = compile::compile(
                write,
                &Target { like: like.as_ref(), ..target },
                &policy,
                &mut describe,
            )
            .await?;
            warnings.extend(call.warnings.iter().cloned());
            if !describe.guessed {
                let mut transaction = Transaction::begin(
                    &Table::new(&self.session.storage, self.session.project().locate(".")?)?,
                    None,
                );
                if let Some(before) = before {
                    transaction.define(before.clone()).map_err(|_| imagined.give_up())?;
                }
                writer::plan(&call, &mut describe.planner, &transaction, &[]).await?;
            }
            Ok(call.definition)
        };
        let compiled = compiled.await;
        self.problems.extend(warnings);
        Self::judge(&mut self.problems, imagined, compiled)
    }

    async fn change(&mut self, change: &CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateView(view) if !is_unbound(&view.name) => {
                let planned = self.query(&view.query).await;
                let or_replace = crate::syntax::CreateView {
                    mode: crate::syntax::CreateMode::OrReplace,
                    ..view.clone()
                };
                let name = self
                    .session
                    .catalog
                    .create_view(&or_replace)
                    .await?
                    .iter()
                    .map(ToString::to_string)
                    .collect();
                match planned {
                    Ok(Some(_)) => self.world.opaque_views.remove(&name),
                    _ => self.world.opaque_views.insert(name),
                };
                planned.map(drop)
            }
            CatalogChange::CreateFunction(create) if !is_unbound(&create.name) => {
                let catalog = &mut self.session.catalog;
                let name = match catalog.create_function(create).await {
                    Err(error) if error.code == Code::AlreadyExists => return Ok(()),
                    created => created?.unwrap_or_else(|| create.name.clone()),
                };
                let Ok(Some(function)) = catalog.function(catalog.scope(), &name) else {
                    return Ok(());
                };
                let imagined = Imagined::new(&self.session, &self.world);
                let tried = try_function(&mut imagined.planner(), &name, &function).await;
                Self::judge(&mut self.problems, &imagined, tried).map(drop)
            }
            CatalogChange::CreateView(_) | CatalogChange::CreateFunction(_) => {
                self.world.has_unknown_names = true;
                Ok(())
            }
            CatalogChange::DropView { name, if_exists: _ } if !is_unbound(name) => {
                self.session.catalog.drop_view(name).await.map(drop)
            }
            CatalogChange::DropFunction { name, if_exists: _, temporary } if !is_unbound(name) => {
                self.session.catalog.drop_function(name, *temporary).await.map(drop)
            }
            CatalogChange::DropTable { name, if_exists: _ } => self.drop_table(name).await,
            CatalogChange::UndropTable(name) => self.move_table(None, name).await,
            CatalogChange::RenameTable { from, to } => self.move_table(Some(from), to).await,
            _ => Ok(()),
        }
    }

    async fn drop_table(&mut self, name: &Name) -> Result<()> {
        let Some(table) = self.target(name, self.session.catalog.resolve(name))? else {
            return Ok(());
        };
        let known = Imagined::new(&self.session, &self.world).known(&table).await;
        let target = Target {
            name: &table.to_string(),
            contract: table.contract.as_deref(),
            table: None,
            like: None,
        };
        if table.contract.is_some() || matches!(known, Some(Known::Defined(_) | Known::Opaque)) {
            compile::permit_overwrite(&target, &self.session.policy(&table))?;
        }
        self.world
            .tables
            .insert(table.location, Known::Dropped(Box::new(known.unwrap_or(Known::Opaque))));
        Ok(())
    }

    /// Gives `to` the columns of `from`, or with none, those that it had before it was dropped.
    async fn move_table(&mut self, from: Option<&Name>, to: &Name) -> Result<()> {
        let old = from.unwrap_or(to);
        let Some(old) = self.target(old, self.session.catalog.resolve(old))? else { return Ok(()) };
        let known = match Imagined::new(&self.session, &self.world).known(&old).await {
            Some(Known::Dropped(before)) => *before,
            known => known.unwrap_or(Known::Opaque),
        };
        let new = if from.is_none() || is_unbound(to) {
            old.clone()
        } else {
            self.session.catalog.renamed(&old, to)?
        };
        self.world.tables.insert(old.location, Known::Absent);
        self.world.tables.insert(new.location, known);
        Ok(())
    }

    async fn setting(&mut self, setting: &Setting) -> Result<()> {
        match setting {
            Setting::UseCatalog(name) | Setting::UseSchema(name) if is_unbound(name) => {
                (self.world.has_unknown_names, self.world.has_unknown_scope) = (true, true);
                self.session.catalog.enter(crate::catalog::Scope::default());
            }
            Setting::UseCatalog(name) => self.session.catalog.use_catalog(name)?,
            // After a catalog that is not known, short names go on finding the contracts.
            Setting::UseSchema(name) if name.parts.len() == 1 && self.world.has_unknown_scope => {}
            Setting::UseSchema(name) => self.session.catalog.use_schema(name)?,
            Setting::Declare { or_replace: _, names, ty, default } => {
                let planned = match default {
                    Some(default) => self.query(&select_of(default.clone())).await,
                    None => Ok(None),
                };
                let ty = ty
                    .as_ref()
                    .map(SqlType::to_arrow)
                    .or(planned.clone().unwrap_or_default())
                    .unwrap_or(STRING);
                for name in names {
                    let variable =
                        Declared { value: ScalarValue::try_new_null(&ty)?, default: None };
                    self.session.settings.declared.insert(name.value.to_lowercase(), variable);
                }
                planned?;
            }
            Setting::SetVariables(assignments) => {
                for value in assignments.iter().filter_map(|(_, value)| value.clone()) {
                    self.query(&select_of(value)).await?;
                }
            }
            Setting::SetVariablesFrom { names: _, query } => _ = self.query(query).await?,
            other => self.problems.extend(self.session.settings.apply(other)?),
        }
        Ok(())
    }
}

/// The table that `LIKE` or `CLONE` copies.
async fn model(imagined: &Imagined<'_>, write: &Write) -> Result<Option<Definition>> {
    let WriteKind::Create(CreateTable {
        source: CreateSource::Like(name) | CreateSource::Clone { table: name, .. },
        ..
    }) = &write.kind
    else {
        return Ok(None);
    };
    let Relation::Table(table) = imagined.find(name, None)? else { return Err(imagined.give_up()) };
    if let Some(Known::Defined(definition)) = imagined.known(&table).await {
        return Ok(Some(definition));
    }
    let columns = imagined
        .columns(name, &table)
        .await?
        .into_iter()
        .map(|(name, ty)| store::Column::new(name, ty));
    let partitions = table.contract.iter().flat_map(|contract| contract.partitions.clone());
    Ok(Some(Definition {
        columns: columns.collect(),
        partitions: partitions.collect(),
        ..Definition::default()
    }))
}

/// Whether a problem may be due to what stands in for a variable that has no value.
fn is_about_a_stand_in(problem: &Diagnostic) -> bool {
    let has_stand_in =
        ["${", "$\\{", "`:", "IDENTIFIER(..)"].iter().any(|mark| problem.message.contains(mark));
    has_stand_in
        || problem.message.contains("VOID")
        || problem.message.contains("NULL") && problem.code != Code::Contradiction
        || matches!(problem.code, Code::Variable | Code::Version)
}
