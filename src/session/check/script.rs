//! A script's statements, each checked in the world that those before it would leave.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use sqlparser::ast::{Expr, Query, SelectItem, SetExpr};

use super::Checker;
use super::world::{Imagined, is_unbound};
use crate::catalog::Scope;
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, Source};
use crate::session::settings::{Declared, Settings};
use crate::session::statements::catalog::everything_in;
use crate::session::statements::upkeep::needs_contract;
use crate::session::{blank, screen, script};
use crate::syntax::{
    ContractSource, LexemeKind, Setting, Statement, StatementKind, TransactionControl, Upkeep,
    UpkeepKind, lexemes, parse_each, select_of,
};
use crate::types::{STRING, SqlType};

impl Checker {
    pub(super) async fn script(&mut self, source: &Arc<Source>) {
        // Scripts may run apart, so each keeps only what the others have created.
        self.session.catalog.enter(Scope::default());
        self.world.begin_script();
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
        let view_drop = self.session.as_view_drop(kind);
        let result = match view_drop.as_ref().unwrap_or(kind) {
            StatementKind::Query(query) => self.query(query).await.map(drop),
            StatementKind::Write(write) => self.write(write, lasts).await,
            StatementKind::Catalog(change) if lasts => self.change(change).await,
            StatementKind::Setting(setting) => self.setting(setting).await,
            StatementKind::Upkeep(upkeep) => self.upkeep(upkeep).await,
            StatementKind::Transaction(control) => {
                self.world.transaction = (*control == TransactionControl::Begin).then_some(None);
                Ok(())
            }
            StatementKind::CreateContract { name: _, source } => {
                let checked = match source {
                    ContractSource::Query(query) => self.query(query).await.map(drop),
                    ContractSource::Table(_) => Ok(()),
                };
                self.world.has_unknown_names = true;
                self.session.options.allow_ungoverned = true;
                checked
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
        let found = found.map(|problem| problem.within(&statement.span));
        let settings = &self.session.settings;
        self.problems.extend(found.filter(|problem| !needs_a_value(problem, settings)));
    }

    /// The result of planning, given what was in doubt. `None` if only a run can tell.
    pub(super) fn judge<T>(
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
    pub(super) async fn query(&mut self, query: &Query) -> Result<Option<DataType>> {
        let imagined = Imagined::new(&self.session, &self.world);
        let planned = imagined.planner().query(query).await;
        let planned = Self::judge(&mut self.problems, &imagined, planned)?;
        Ok(planned.and_then(|relation| Some(relation.visible().next()?.value.ty.clone())))
    }

    async fn upkeep(&mut self, upkeep: &Upkeep) -> Result<()> {
        let name = &upkeep.table;
        let Some(table) = self.target(name, self.session.catalog.resolve(name))? else {
            return Ok(());
        };
        if needs_contract(upkeep) {
            let (shown, policy) = (table.to_string(), self.session.policy(&table));
            compile::require_contract(&blank::target(&shown, &table), &policy)?;
        }
        // A dropped table can still be restored and vacuumed.
        let (filter, columns) = match &upkeep.kind {
            UpkeepKind::Restore(_) | UpkeepKind::Vacuum { .. } => return Ok(()),
            UpkeepKind::Optimize { filter, zorder_by } => (filter.clone(), &zorder_by[..]),
            UpkeepKind::Purge { filter } => (filter.clone(), &[][..]),
            UpkeepKind::Refresh => (None, &[][..]),
        };
        let mut query = everything_in(name)?;
        if let SetExpr::Select(select) = &mut *query.body {
            select.selection = filter;
            let columns = columns.iter().cloned().map(Expr::Identifier);
            select.projection.extend(columns.map(SelectItem::UnnamedExpr));
        }
        self.query(&query).await.map(drop)
    }

    async fn setting(&mut self, setting: &Setting) -> Result<()> {
        if !matches!(setting, Setting::Declare { .. }) {
            for name in setting.assigned_variables() {
                self.problems.extend(self.session.settings.declared_variable(name).err());
            }
        }
        match setting {
            Setting::UseCatalog(name) | Setting::UseSchema(name) if is_unbound(name) => {
                (self.world.has_unknown_names, self.world.has_unknown_scope) = (true, true);
                self.session.catalog.enter(Scope::default());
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

/// Whether a problem may be due to what stands in for a variable: a string of unknown value.
fn is_about_a_stand_in(problem: &Diagnostic) -> bool {
    let marks = ["${", "$\\{", "`:", "IDENTIFIER(..)", "constant", "literal"];
    marks.iter().any(|mark| problem.message.contains(mark))
        || matches!(
            problem.code,
            Code::Variable | Code::Version | Code::TypeMismatch | Code::InvalidValue
        )
}

/// Whether a problem is at a place that takes a constant, where a variable stands: those have no value here.
fn needs_a_value(problem: &Diagnostic, settings: &Settings) -> bool {
    let is_of_a_constant = matches!(
        problem.code,
        Code::InvalidQuery | Code::InvalidValue | Code::Version | Code::Syntax
    );
    let text = problem.labels.first().map_or("", |label| label.span.text());
    is_of_a_constant
        && lexemes(text).any(|lexeme| {
            let word = &text[lexeme.range];
            let name = word.trim_matches([':', '$', '{', '}']);
            match lexeme.kind {
                LexemeKind::Variable => settings.variables.get(name).is_none(),
                _ => settings.declared.contains_key(&word.to_lowercase()),
            }
        })
}
