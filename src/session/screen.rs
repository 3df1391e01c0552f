//! The rules that need no data, applied to a whole script before any of it runs.
//!
//! The script's effect on names and variables is followed as far as it can be known. What cannot be
//! known yet is left to the statement itself, which passes the same rules again.

use super::privacy::Privacy;
use super::resolver::Resolver;
use super::settings::Settings;
use super::statements::transaction::{already_open, check_fits, none_open, second_table};
use super::statements::upkeep::needs_contract;
use super::statements::write::resolve_target;
use super::{Session, blank};
use crate::catalog::Resolved;
use crate::compile::{self, Policy, Target};
use crate::diagnostic::{Code, Diagnostic, Result, Span};
use crate::syntax::{
    CatalogChange, Name, Setting, Statement, StatementKind, TransactionControl, Write, WriteKind,
};

/// Checks that each `BEGIN` has its end, and holds only what a transaction can.
pub(super) fn transactions(script: &[Statement]) -> Result<()> {
    let mut begun = None;
    for Statement { kind, span, .. } in script {
        let checked = match (kind, begun) {
            (StatementKind::Transaction(TransactionControl::Begin), None) => {
                begun = Some(span);
                Ok(())
            }
            (StatementKind::Transaction(TransactionControl::Begin), Some(_)) => Err(already_open()),
            (StatementKind::Transaction(_), _) => begun.take().map(drop).ok_or_else(none_open),
            (_, Some(_)) => check_fits(kind),
            (_, None) => Ok(()),
        };
        checked.map_err(|error| error.within(span))?;
    }
    begun.map_or(Ok(()), |begun| Err(unfinished(begun)))
}

pub(super) fn unfinished(begun: &Span) -> Diagnostic {
    Diagnostic::error(
        Code::Transaction,
        "the script ends inside a transaction, so none of that is committed",
    )
    .help("end it with COMMIT or ROLLBACK")
    .within(begun)
}

pub(super) async fn rules(
    session: &mut Session,
    script: &[Statement],
    can_ask: bool,
) -> Result<()> {
    // A lone statement has nothing before it that could commit.
    if script.len() < 2 {
        return Ok(());
    }
    session.catalog.refresh().await?;
    let mut resolver = Resolver::new(session, Privacy::default());
    resolver.catalog.keep_in_memory();
    let mut screen = Screen {
        settings: session.settings.clone(),
        session,
        resolver,
        may_get_contract: can_ask,
        unknown: Vec::new(),
        names_known: true,
        transaction: None,
    };
    for statement in script {
        let privacy = Privacy::default();
        let screened = screen.statement(statement, &privacy).await;
        screened.map_err(|error| privacy.present(error, &statement.span))?;
    }
    session.release_tables();
    Ok(())
}

struct Screen<'a> {
    session: &'a Session,
    settings: Settings,
    resolver: Resolver,
    /// A table that has no contract now may have one by its turn, or be let through by the user.
    may_get_contract: bool,
    /// The variables whose values it takes a query to know, in lower case.
    unknown: Vec<String>,
    /// False after a `USE` that cannot be followed, when a short name may mean any table.
    names_known: bool,
    /// The open transaction's written table, if it has one yet.
    transaction: Option<Option<Resolved>>,
}

impl Screen<'_> {
    async fn statement(&mut self, statement: &Statement, privacy: &Privacy) -> Result<()> {
        self.session.check_runnable(&statement.kind)?;
        if statement.has_variables() {
            let text = statement.span.text().to_lowercase();
            if self.unknown.iter().any(|name| text.contains(name)) {
                self.skip(&statement.kind);
                return Ok(());
            }
        }
        match &self.settings.bind(statement)?.kind {
            StatementKind::Write(write) => self.write(write, privacy).await?,
            StatementKind::Upkeep(upkeep) if needs_contract(upkeep) => {
                self.rule(&upkeep.table, compile::require_contract)?;
            }
            StatementKind::Catalog(change) => match &**change {
                CatalogChange::DropTable { name, if_exists } => {
                    self.drop_table(name, *if_exists)?
                }
                // Its name is no table's from here on. Any fault is for the statement itself to find.
                CatalogChange::CreateView(view) => {
                    _ = self.resolver.catalog.create_view(view).await
                }
                CatalogChange::DropView { name, .. } => {
                    _ = self.resolver.catalog.drop_view(name).await
                }
                // The name may lead to another table from here on.
                CatalogChange::UndropTable(_) | CatalogChange::RenameTable { .. } => {
                    self.may_get_contract = true;
                }
                _ => {}
            },
            StatementKind::Setting(setting) => self.setting(setting)?,
            StatementKind::Run { path: _, variables } => self.settings.pass_to_notebook(variables),
            StatementKind::CreateContract { .. } => self.may_get_contract = true,
            StatementKind::Transaction(control) => {
                self.transaction = (*control == TransactionControl::Begin).then_some(None);
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives up on what a statement with unknown variables could change.
    fn skip(&mut self, kind: &StatementKind) {
        match kind {
            StatementKind::Setting(setting) => match &**setting {
                Setting::UseCatalog(_) | Setting::UseSchema(_) => self.names_known = false,
                Setting::Set { key, .. } => self.unknown.push(key.to_lowercase()),
                other => self.forget_assigned(other),
            },
            StatementKind::Write(write) if !matches!(write.kind, WriteKind::Create(_)) => {}
            StatementKind::Query(_) | StatementKind::Inspect(_) => {}
            _ => self.may_get_contract = true,
        }
    }

    fn forget_assigned(&mut self, setting: &Setting) {
        self.unknown
            .extend(setting.assigned_variables().iter().map(|name| name.value.to_lowercase()));
    }

    fn setting(&mut self, setting: &Setting) -> Result<()> {
        self.forget_assigned(setting);
        let catalog = &mut self.resolver.catalog;
        self.names_known &= match setting {
            Setting::UseCatalog(name) => catalog.use_catalog(name).is_ok(),
            Setting::UseSchema(name) => catalog.use_schema(name).is_ok(),
            _ => self.settings.apply(setting).map(|_| true)?,
        };
        Ok(())
    }

    /// No rule holds for a table that is absent, nor for an external one whose name alone is dropped.
    fn drop_table(&self, name: &Name, if_exists: bool) -> Result<()> {
        if if_exists || self.resolver.catalog.resolve(name).is_ok_and(|table| table.external) {
            return Ok(());
        }
        self.rule(name, compile::permit_overwrite)
    }

    /// Applies a rule for a statement that changes a table without a writer call.
    fn rule(&self, name: &Name, rule: fn(&Target, &Policy) -> Result<()>) -> Result<()> {
        let is_known = self.names_known || name.parts.len() == 3;
        let Some(table) = self.resolver.catalog.resolve(name).ok().filter(|_| is_known) else {
            return Ok(());
        };
        rule(&blank::target(&table.to_string(), &table), &self.policy(&table))
            .map_err(|error| error.near(name.span))
    }

    fn policy(&self, table: &Resolved) -> Policy<'_> {
        let policy = self.session.policy(table);
        Policy {
            ungoverned: policy.ungoverned || self.may_get_contract,
            partition_overwrite: self.settings.partition_overwrite,
            ..policy
        }
    }

    async fn write(&mut self, write: &Write, privacy: &Privacy) -> Result<()> {
        if !self.names_known && write.table.parts.len() < 3 {
            return Ok(());
        }
        let target = match resolve_target(&self.resolver.catalog, write) {
            Ok(target) => target,
            Err(error) if error.code == Code::Contract => return Err(error),
            Err(_) => return Ok(()),
        };
        self.resolver.catalog.register(&target).await?;
        if let Some(written) = &mut self.transaction {
            let first = written.get_or_insert_with(|| target.clone());
            if first.location != target.location {
                return Err(second_table(first, &target).near(write.table.span));
            }
        }
        privacy.note(target.contract.as_deref(), None)?;
        let (name, policy) = (target.to_string(), self.policy(&target));
        let blank = blank::target(&name, &target);
        let table =
            match compile::screen(write, &blank, &policy, &mut self.resolver.planner()).await {
                // A server's table may fill the column by itself, and only the statement asks for it.
                Err(error) if error.code == Code::NotNull && self.session.server.is_some() => {
                    return Ok(());
                }
                // So may a stored table, and the help for one with no contract depends on whether it is there.
                Err(error) if matches!(error.code, Code::NotNull | Code::NoContract) => {
                    self.session.tables.pin(&target.location).await?.transaction.snapshot().ok()
                }
                screened => return screened,
            };
        let table = table.as_ref().map(|table| table.definition());
        let known = Target { table, ..blank };
        let screened = compile::screen(write, &known, &policy, &mut self.resolver.planner()).await;
        screened.map_err(|error| match table {
            None => self.resolver.catalog.with_nearest_name(error, &target),
            Some(_) => error,
        })
    }
}
