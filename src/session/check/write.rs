//! A script's writes: compiled, and planned as far as their sources can be seen.

use super::Checker;
use super::describe::{Guess, Guessing};
use super::world::{Imagined, Known, is_unbound, with_likely_catalog};
use crate::catalog::{Relation, Resolved};
use crate::compile::{self, Policy, Target, WriterCall};
use crate::diagnostic::{Code, Result};
use crate::session::statements::transaction::second_table;
use crate::session::statements::write::resolve_target;
use crate::store::{self, Definition};
use crate::syntax::{CreateMode, CreateSource, CreateTable, Name, Write, WriteKind};
use crate::writer;

impl Checker {
    /// `None` if only a run can tell, or if the contract's fault has been reported.
    pub(super) fn target(
        &mut self,
        name: &Name,
        resolved: Result<Resolved>,
    ) -> Result<Option<Resolved>> {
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

    pub(super) async fn write(&mut self, write: &Write, lasts: bool) -> Result<()> {
        let table = with_likely_catalog(&write.table, self.session.project());
        let write = &Write { table, ..write.clone() };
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
        if let Some(written) = self.world.transaction.as_mut().filter(|_| lasts) {
            let first = written.get_or_insert_with(|| table.clone());
            if first.location != table.location {
                self.problems.push(second_table(first, &table).near(write.table.span));
            }
        }
        let defined = self.compile(write, &table).await;
        if lasts && creates {
            self.session.catalog.register(&table).await?;
        }
        if lasts && defined.is_ok() {
            self.world.written.insert(table.location.clone());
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
        let mut describe = Guessing::new(&imagined, false);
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
        let call = self.call(&imagined, write, table).await;
        let call = Self::judge(&mut self.problems, &imagined, call)?;
        Ok(call.map(|call| {
            self.problems.extend(call.warnings);
            call.definition
        }))
    }

    async fn call(
        &self,
        imagined: &Imagined<'_>,
        write: &Write,
        table: &Resolved,
    ) -> Result<WriterCall> {
        let mode = match &write.kind {
            WriteKind::Create(create) => Some(create.mode),
            _ => None,
        };
        let before = match imagined.known(table).await {
            // Whether the name is free when the script starts is for the run to find.
            _ if mode == Some(CreateMode::Create)
                && !self.world.written.contains(&table.location) =>
            {
                None
            }
            Some(Known::Defined(definition)) => Some(definition),
            _ => None,
        };
        let (name, policy, contract) =
            (table.to_string(), self.session.policy(table), table.contract.as_deref());
        let target = Target { name: &name, contract, table: before.as_ref(), like: None };
        let mut describe = Guessing::new(imagined, contract.is_some() || mode.is_none());
        compile::screen(write, &target, &policy, &mut describe).await?;
        if before.is_none() && mode.map_or(contract.is_none(), |mode| mode == CreateMode::Replace) {
            return Err(imagined.give_up());
        }
        let like = model(imagined, write).await?;
        let target = Target { like: like.as_ref(), ..target };
        match (compile::compile(write, &target, &policy, &mut describe).await, describe.guess) {
            (Ok(call), Guess::Nothing) => {
                let mut transaction = self.blank_table()?;
                if let Some(before) = before {
                    transaction.define(before).map_err(|_| imagined.give_up())?;
                }
                writer::plan(&call, &mut describe.planner, &transaction, &[]).await?;
                Ok(call)
            }
            (Err(error), Guess::Nothing) => Err(error),
            (Err(error), Guess::Types) if !imagined.doubts().vague => Err(error),
            (Err(error), _) if error.code == Code::UnknownColumn => Err(error),
            (Ok(call), Guess::Types) => {
                imagined.doubts().warnings.extend(call.warnings);
                Err(imagined.give_up())
            }
            _ => Err(imagined.give_up()),
        }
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
        .map(|column| store::Column::new(column.name, column.ty));
    let partitions = table.contract.iter().flat_map(|contract| contract.partitions.clone());
    Ok(Some(Definition {
        columns: columns.collect(),
        partitions: partitions.collect(),
        ..Definition::default()
    }))
}
