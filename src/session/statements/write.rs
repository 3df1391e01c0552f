//! A write's way: its target, the compiler, the writer, and then `land`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{Catalog, Origin, Resolved};
use crate::compile::{self, Reshape, Target, WriterCall};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance::{self, Mask, Privilege};
use crate::query::Planner;
use crate::session::commit_info::{operation, parameters};
use crate::session::land::Change;
use crate::session::resolver::Resolver;
use crate::session::run::Writable;
use crate::session::{Reply, Run};
use crate::store::{Definition, Snapshot};
use crate::syntax::{AlterTable, CreateMode, CreateSource, CreateTable, Write, WriteKind};
use crate::writer::{self, StageOptions};

/// The rows of each kind that a preview shows.
const SAMPLE_ROWS: usize = 10;

impl Run<'_> {
    pub(in crate::session) async fn write(&mut self, write: &Write) -> Result<Reply> {
        let target = self.resolve_target(write)?;
        if let WriteKind::Create(create) = &write.kind
            && let Some(path) = &create.location
        {
            if !self.resolve(&write.table).is_ok_and(|named| named.location == target.location) {
                return self.create_external(write, create, target).await;
            }
            // The name is that of an external table at another place.
            if create.mode == CreateMode::IfNotExists
                && self.session.project().locate(path)? != target.location
            {
                return Ok(Reply::Done(None));
            }
        }
        let writable = self.open_target(write, target).await?;
        if let WriteKind::CopyInto(copy) = &write.kind {
            return self.copy_into(write, copy, writable).await;
        }
        let resolver = self.resolver_for(&writable);
        self.carry_out(write, writable, &resolver, resolver.planner()).await
    }

    pub(in crate::session) fn resolve_target(&self, write: &Write) -> Result<Resolved> {
        resolve_target(&self.session.catalog, write)
    }

    /// The target, if this user may make this write to it.
    pub(in crate::session) async fn open_target(
        &mut self,
        write: &Write,
        target: Resolved,
    ) -> Result<Writable> {
        let at_name = |error: Diagnostic| error.near(write.table.span);
        let writable = self.open_for(target, None).await.map_err(at_name)?;
        let (privilege, principal) = (privilege_for(write), self.session.project().principal());
        writable.access.require(privilege, principal, &writable.name).map_err(at_name)?;
        self.admit(&writable.target);
        Ok(writable)
    }

    pub(in crate::session) fn resolver_for(&self, writable: &Writable) -> Resolver {
        let mut resolver = self.resolver();
        resolver.target = Some(writable.target.location.clone());
        resolver
    }

    pub(in crate::session) async fn compile(
        &mut self,
        write: &Write,
        writable: &Writable,
        planner: &mut Planner<'_>,
    ) -> Result<WriterCall> {
        let model = self.model_of(write).await?;
        let target = Target { like: model.as_ref(), ..writable.as_target() };
        let write = self.with_auto_merge(write, writable);
        let mut call =
            compile::compile(&write, &target, &self.session.policy(&writable.target), planner)
                .await
                .map_err(|error| match target.table {
                    None => self.session.catalog.with_nearest_name(error, &writable.target),
                    Some(_) => error,
                })?;
        self.bind_new_masks(&mut call, writable)?;
        if let Some(before) = writable.definition()
            && call.reshape != Reshape::Keep
            && governance::is_weakened(target.contract, before, &call.definition)?
        {
            writable.access.require(
                Privilege::Manage,
                self.session.project().principal(),
                &writable.name,
            )?;
        }
        Ok(call)
    }

    /// SQL names a mask's function in the session's scope, and a read looks it up in the table's.
    fn bind_new_masks(&self, call: &mut WriterCall, writable: &Writable) -> Result<()> {
        let catalog = &self.session.catalog;
        let known = governance::masks(writable.target.contract.as_deref(), writable.definition())?;
        let masks = governance::masks(None, Some(&call.definition))?.into_iter();
        let is_new = |mask: &Mask| known.iter().all(|old| old.function != mask.function);
        for Mask { column, function: name } in masks.filter(is_new) {
            let for_table = catalog.function(&writable.target.scope(), &name)?;
            let Some(function) = catalog.function(catalog.scope(), &name)?.or(for_table.clone())
            else {
                let message = format!("there is no function {name}, so `{column}` cannot be read");
                let warning = Diagnostic::warning(Code::Mask, message);
                call.warnings.push(warning.help(format!("CREATE FUNCTION {name}(..) RETURN ..")));
                continue;
            };
            if let Origin::Temporary = function.origin {
                let message = format!("{name} is temporary, and a mask outlasts the session");
                return Err(Diagnostic::error(Code::Mask, message)
                    .help("create the function without TEMPORARY"));
            }
            if for_table.is_none_or(|found| found.name != function.name)
                && let Some(position) = call.definition.position(&column)
            {
                let full = function.name.to_string();
                governance::record_mask(&mut call.definition.columns[position], Some(&full));
            }
        }
        Ok(())
    }

    /// Compiles, stages and lands a write whose target is open.
    pub(in crate::session) async fn carry_out(
        &mut self,
        write: &Write,
        mut writable: Writable,
        resolver: &Resolver,
        mut planner: Planner<'_>,
    ) -> Result<Reply> {
        let call = self.compile(write, &writable, &mut planner).await?;
        call.warnings.iter().try_for_each(|warning| self.warn(warning.clone()))?;
        let masks = governance::masks(writable.target.contract.as_deref(), Some(&call.definition))?;
        let masks = resolver.with_functions(&writable.target, masks)?;
        let may_read =
            writable.access.allows(Privilege::Select, self.session.project().principal());
        let options = StageOptions {
            samples: if self.previews() { SAMPLE_ROWS } else { 0 },
            shows_masked: self.frontend.shows_masked_values(),
            shares_commit: self.session.transaction.is_some(),
            progress: Arc::clone(&self.session.control.rows),
        };
        let plan = writer::plan(&call, &mut planner, &writable.transaction, &masks).await?;
        let staged = plan.stage(&mut planner, &self.session.engine, &options).await;
        let staged = staged.map_err(|error| if may_read { error } else { without_rows(error) })?;
        self.warn_of_files(resolver)?;
        for warning in staged.warnings {
            self.warn(if may_read { warning } else { without_rows(warning) })?;
        }
        writable.transaction = staged.transaction;
        self.record_copies(&call, &mut writable.transaction)?;
        let change = Change {
            call: call.name(),
            operation: operation(write, &call),
            counts: staged.counts,
            parameters: parameters(write, &call),
            metrics: BTreeMap::new(),
            samples: staged.samples,
        };
        self.land(writable, change).await
    }

    /// The table that a `LIKE` or `CLONE` copies, with the masks in force written into it.
    async fn model_of(&mut self, write: &Write) -> Result<Option<Definition>> {
        let (name, as_of) = match &write.kind {
            WriteKind::Create(CreateTable { source: CreateSource::Like(name), .. }) => {
                (name, &None)
            }
            WriteKind::Create(CreateTable {
                source: CreateSource::Clone { table, as_of }, ..
            }) => (table, as_of),
            _ => return Ok(None),
        };
        let opened = self.readable(name).await?;
        let (snapshot, masks): (Arc<Snapshot>, _) = match as_of {
            Some(as_of) => {
                let bound = self.bound(as_of).await?;
                self.resolver().past(&opened, bound).await?
            }
            None => (opened.snapshot.clone(), opened.masks()?),
        };
        let mut model = snapshot.definition().clone();
        for mask in self.resolver().with_functions(&opened.target, masks)? {
            // The copy may be in another schema, so it records the function's full name.
            let name = mask.function.as_ref().map_or(&mask.name, |function| &function.name);
            if let Some(position) = model.position(&mask.column) {
                governance::record_mask(&mut model.columns[position], Some(&name.to_string()));
            }
        }
        Ok(Some(model))
    }

    /// Spark's `autoMerge` setting asks for schema evolution, which a contract must still allow.
    fn with_auto_merge<'w>(&self, write: &'w Write, writable: &Writable) -> Cow<'w, Write> {
        let is_allowed =
            writable.target.contract.as_ref().is_none_or(|contract| contract.merge_schema);
        let mut write = Cow::Borrowed(write);
        if self.session.settings.auto_merge && is_allowed {
            match &mut write.to_mut().kind {
                WriteKind::Insert(insert) => insert.schema_evolution = true,
                WriteKind::Merge(merge) => merge.schema_evolution = true,
                _ => {}
            }
        }
        write
    }
}

pub(in crate::session) fn resolve_target(catalog: &Catalog, write: &Write) -> Result<Resolved> {
    let resolved = match &write.kind {
        WriteKind::Create(CreateTable { location: Some(location), mode, .. }) => {
            match catalog.resolve_at(&write.table, location) {
                Err(taken)
                    if taken.code == Code::AlreadyExists && *mode == CreateMode::IfNotExists =>
                {
                    catalog.resolve(&write.table)
                }
                resolved => resolved,
            }
        }
        _ => catalog.resolve(&write.table),
    };
    resolved.map_err(|error| error.near(write.table.span))
}

fn privilege_for(write: &Write) -> Privilege {
    match &write.kind {
        WriteKind::Grant(_) | WriteKind::Revoke(_) | WriteKind::Alter(AlterTable::SetOwner(_)) => {
            Privilege::Manage
        }
        _ => Privilege::Modify,
    }
}

/// For a user who may write the table and not read it.
fn without_rows(diagnostic: Diagnostic) -> Diagnostic {
    let mut diagnostic = diagnostic.without_values();
    diagnostic.rows = None;
    diagnostic
}
