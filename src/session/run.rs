//! One try of one statement, and what every kind of statement needs: tables, queries, warnings.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use sqlparser::ast::Query;

use super::privacy::Privacy;
use super::resolver::{Opened, Resolver};
use super::run_id::Mark;
use super::{Frontend, Reply, Rows, Session};
use crate::catalog::{Catalog, Resolved};
use crate::compile::{Policy, Target};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::governance::{Access, Privilege};
use crate::spark::{self, CastMode, Typed};
use crate::store::{Bound, Definition, Snapshot, Table, Transaction};
use crate::syntax::{AsOf, Name, Statement};
use crate::types;

pub(super) struct Run<'a> {
    pub session: &'a mut Session,
    pub statement: &'a Statement,
    pub frontend: &'a mut dyn Frontend,
    /// Nothing is committed: the session is a dry run, or the statement is.
    pub dry_run: bool,
    /// The statement is under `DRY RUN`, so later ones do not see its work either.
    pub trial: bool,
    /// Whether a conflict may be answered by running the statement again.
    pub may_rerun: bool,
    /// What the commit must record of the run id.
    pub mark: Option<Mark>,
    /// The marks of the files that a `COPY INTO` loads.
    pub copied: Vec<(String, i64)>,
    pub privacy: Privacy,
    /// What `DRY RUN` puts back, however the statement ends.
    pub catalog_before_trial: Option<Catalog>,
    /// Those of earlier tries too, so that none is shown twice.
    warnings: &'a mut Vec<Diagnostic>,
}

/// A table that this user may write. It may not exist yet, or be dropped.
pub(super) struct Writable {
    pub target: Resolved,
    pub table: Table,
    /// Stage the change here.
    pub transaction: Transaction,
    /// The table before the statement, with its transaction's earlier work.
    pub before: Option<Arc<Snapshot>>,
    pub version: Option<u64>,
    pub access: Access,
    /// The table's name as SQL.
    pub name: String,
}

impl Writable {
    pub fn definition(&self) -> Option<&Definition> {
        self.before.as_deref().map(Snapshot::definition)
    }

    pub fn as_target(&self) -> Target<'_> {
        let contract = self.target.contract.as_deref();
        Target { name: &self.name, contract, table: self.definition(), like: None }
    }
}

impl<'a> Run<'a> {
    pub fn new(
        session: &'a mut Session,
        statement: &'a Statement,
        frontend: &'a mut dyn Frontend,
        warnings: &'a mut Vec<Diagnostic>,
    ) -> Self {
        Self {
            dry_run: session.options.dry_run,
            trial: false,
            may_rerun: session.transaction.is_none(),
            mark: None,
            copied: Vec::new(),
            privacy: Privacy::default(),
            catalog_before_trial: None,
            session,
            statement,
            frontend,
            warnings,
        }
    }

    /// Ties a result to its statement, and lets go of the tables unless a transaction holds them.
    pub fn conclude(self, result: Result<Reply>) -> Result<Reply> {
        let Self { session, statement, privacy, catalog_before_trial, .. } = self;
        session.catalog.mark_next(None);
        if let Some(catalog) = catalog_before_trial {
            session.catalog = catalog;
        }
        session.release_tables();
        let span = statement.span.clone();
        let present = move |error: Diagnostic| privacy.present(error, &span);
        match result {
            Ok(Reply::Rows(rows)) => Ok(Reply::Rows(rows.of_statement(
                session.settings.zone,
                session.control(),
                present,
            ))),
            Ok(other) => Ok(other),
            Err(error) => Err(present(error)),
        }
    }

    /// Shows a warning, or fails with it under `fail_on_warning`.
    pub fn warn(&mut self, warning: Diagnostic) -> Result<()> {
        if self.session.settings.fail_on_warning {
            let mut error = warning.with_severity(Severity::Error);
            let reason = "this is a warning, and fail_on_warning is set";
            error.help =
                Some(error.help.take().map_or(reason.into(), |help| format!("{help}\n{reason}")));
            return Err(error);
        }
        self.notify(warning);
        Ok(())
    }

    /// Shows a warning that cannot fail the statement, such as one after its commit.
    pub fn notify(&mut self, warning: Diagnostic) {
        let warning = self.privacy.present(warning, &self.statement.span);
        if !self.warnings.iter().any(|shown| shown.message == warning.message) {
            self.warnings.push(warning.clone());
            self.frontend.warn(warning);
        }
    }

    /// Shows what the statement's source files have had to say.
    pub fn warn_of_files(&mut self, resolver: &Resolver) -> Result<()> {
        resolver.files.notices.take().into_iter().try_for_each(|notice| self.warn(notice))
    }

    /// What a planner asks for names: `self.resolver().planner()`.
    pub fn resolver(&self) -> Resolver {
        Resolver::new(self.session, self.privacy.clone())
    }

    pub fn resolve(&self, name: &Name) -> Result<Resolved> {
        self.session.catalog.resolve(name).map_err(|error| error.near(name.span))
    }

    /// A table that exists, and that this user may read.
    pub async fn readable(&mut self, name: &Name) -> Result<Opened> {
        self.resolver().open(name, self.resolve(name)?).await
    }

    pub async fn writable(&mut self, name: &Name) -> Result<Writable> {
        let writable = self.open_for(self.resolve(name)?, Some(Privilege::Modify)).await;
        writable.map_err(|error| error.near(name.span))
    }

    pub async fn open_for(
        &mut self,
        target: Resolved,
        needs: Option<Privilege>,
    ) -> Result<Writable> {
        if let Some(open) = &self.session.transaction
            && !self.trial
        {
            open.check_table(&target)?;
        }
        let pinned = self.session.tables.pin(&target.location).await?;
        let before = pinned.transaction.snapshot().ok();
        let (contract, definition) =
            (target.contract.as_deref(), before.as_deref().map(Snapshot::definition));
        self.privacy.note(contract, definition)?;
        let (access, name) = (Access::in_force(contract, definition)?, target.to_string());
        if let Some(privilege) = needs {
            access.require(privilege, self.session.project().principal(), &name)?;
        }
        if let Some(contract) = contract
            && !self.session.noted.contains(&target.location)
        {
            contract.notes.iter().try_for_each(|note| self.warn(note.clone()))?;
            self.session.noted.insert(target.location.clone());
        }
        let (table, transaction, version) = (pinned.table, pinned.transaction, pinned.version);
        Ok(Writable { target, table, transaction, before, version, access, name })
    }

    /// Asks, where someone is there to answer, whether to write a table that has no contract.
    pub fn admit(&mut self, target: &Resolved) {
        if target.contract.is_none()
            && !self.session.is_ungoverned(target)
            && self.frontend.allow_ungoverned(&target.to_string())
        {
            self.session.admitted.insert(target.location.clone());
        }
    }

    pub async fn query(&mut self, query: &Query) -> Result<Rows> {
        let resolver = self.resolver();
        let relation = resolver.planner().query(query).await?;
        self.warn_of_files(&resolver)?;
        let batches = self.session.engine.stream(&relation).await?;
        Ok(Rows::new(relation.schema(), batches.err_into()))
    }

    pub async fn bound(&mut self, as_of: &AsOf) -> Result<Bound> {
        let time = match as_of {
            AsOf::Version(version) => return Ok(Bound::Version(*version)),
            AsOf::Timestamp(time) => self.resolver().planner().constant(time).await?,
        };
        let zone = self.session.settings.zone;
        match spark::cast(Typed::literal(time), &types::timestamp(), CastMode::Ansi, zone)?
            .constant()?
        {
            Some(ScalarValue::TimestampMicrosecond(Some(time), _)) => Ok(Bound::Time(time)),
            _ => Err(Diagnostic::error(Code::Version, "TIMESTAMP AS OF needs a time, not NULL")),
        }
    }
}

impl Session {
    pub(super) fn is_ungoverned(&self, target: &Resolved) -> bool {
        self.options.allow_ungoverned
            || self.admitted.contains(&target.location)
            || self.project().is_ungoverned(target.name.as_ref(), &target.location)
    }

    /// How strict the rules are with this table.
    pub(super) fn policy(&self, target: &Resolved) -> Policy<'_> {
        Policy {
            strict_columns: self.settings.strict_columns,
            ungoverned: self.is_ungoverned(target),
            overrides: self.options.overrides,
            partition_overwrite: self.settings.partition_overwrite,
            user: &self.project().principal().user,
        }
    }
}
