//! `RESTORE`, `DROP TABLE` and `UNDROP TABLE`. A drop is one more version, so undoing it is a restore.

use std::sync::Arc;

use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance;
use crate::session::land::Change;
use crate::session::resolver::dropped;
use crate::session::run::Writable;
use crate::session::{Reply, Run};
use crate::store::{Bound, Restored, Snapshot};
use crate::syntax::{AsOf, Name};
use crate::writer::Counts;

impl Run<'_> {
    /// The table, which may have been dropped.
    pub(super) fn existing(&self, name: &Name, writable: &Writable) -> Result<Arc<Snapshot>> {
        let unknown = || self.session.catalog.unknown_table(name, &writable.target).near(name.span);
        writable.before.clone().ok_or_else(unknown)
    }

    pub(super) fn live(&self, name: &Name, writable: &Writable) -> Result<Arc<Snapshot>> {
        let table = self.existing(name, writable)?;
        if governance::is_dropped(table.definition()) {
            return Err(dropped(&writable.target).near(name.span));
        }
        Ok(table)
    }

    pub(super) async fn restore(&mut self, name: &Name, as_of: &AsOf) -> Result<Reply> {
        let writable = self.writable(name).await?;
        self.existing(name, &writable)?;
        self.require_contract(name, &writable)?;
        let bound = self.bound(as_of).await?;
        let past = self.session.tables.at(&writable.table, bound).await?;
        self.go_back(writable, &past, "restore", "RESTORE").await
    }

    pub(in crate::session) async fn drop_table(
        &mut self,
        name: &Name,
        if_exists: bool,
    ) -> Result<Reply> {
        let mut writable = self.writable(name).await?;
        // The name of an external table can be dropped even if its files are gone.
        let contract_name = writable.target.contract.as_ref().map(|contract| &contract.name);
        if writable.target.external
            && contract_name.is_none_or(|name| Some(name) != writable.target.name.as_ref())
        {
            return self.forget(name, &writable).await;
        }
        let table = match self.live(name, &writable) {
            Err(_) if if_exists => return Ok(Reply::Done(None)),
            table => table?,
        };
        self.admit(&writable.target);
        compile::permit_overwrite(&writable.as_target(), &self.session.policy(&writable.target))
            .map_err(|error| error.near(name.span))?;
        if writable.target.external {
            let message = format!(
                "{} is external, so its data stays, and its contract still names it",
                writable.name
            );
            let help = "to forget the table, delete its contract; to empty it, use TRUNCATE TABLE";
            self.warn(Diagnostic::warning(Code::Catalog, message).help(help).near(name.span))?;
            return Ok(Reply::Done(None));
        }
        let rows = table.count_rows(table.files()).await?;
        let mut definition = table.definition().clone();
        governance::set_dropped(&mut definition);
        writable.transaction.replace(definition)?;
        let counts = Counts { deleted: rows, lost: rows, ..Counts::default() };
        self.land(
            writable,
            Change { call: "drop", operation: "DROP TABLE", counts, ..Change::default() },
        )
        .await
    }

    /// Takes an external table's name out of the catalog.
    async fn forget(&mut self, name: &Name, writable: &Writable) -> Result<Reply> {
        if writable.target.name.is_none() {
            return Err(Diagnostic::error(
                Code::Catalog,
                "a path has no name to drop, and its data is never touched",
            )
            .help(format!("to empty the table: TRUNCATE TABLE {}", writable.name))
            .near(name.span));
        }
        if !self.trial {
            self.session.catalog.unregister(&writable.target).await?;
        }
        let done = if self.dry_run { "would be dropped" } else { "dropped" };
        Ok(Reply::Done(Some(format!(
            "{}: {done}; its data stays at {}",
            writable.name, writable.target.location
        ))))
    }

    pub(in crate::session) async fn undrop_table(&mut self, name: &Name) -> Result<Reply> {
        let mut catalog = self.session.catalog.clone();
        if self.trial {
            catalog.keep_in_memory();
        }
        if catalog.reregister(name).await? {
            if !self.trial {
                self.session.catalog = catalog;
            }
            let done = if self.dry_run { "would be undropped" } else { "undropped" };
            return Ok(Reply::Done(Some(format!("{name}: {done}"))));
        }
        let writable = self.writable(name).await?;
        let mut past = self.existing(name, &writable)?;
        if !governance::is_dropped(past.definition()) {
            return Err(Diagnostic::error(Code::AlreadyExists, format!("{} exists", writable.name))
                .help("if it was dropped and made again, find its version with DESCRIBE HISTORY, and RESTORE that")
                .near(name.span));
        }
        self.require_contract(name, &writable)?;
        for version in (0..writable.version.unwrap_or(0)).rev() {
            past = self.session.tables.at(&writable.table, Bound::Version(version)).await?;
            if !governance::is_dropped(past.definition()) {
                break;
            }
        }
        self.go_back(writable, &past, "undrop", "UNDROP TABLE").await
    }

    /// Makes `past` the current version, under today's masks and grants.
    async fn go_back(
        &mut self,
        mut writable: Writable,
        past: &Snapshot,
        call: &'static str,
        operation: &'static str,
    ) -> Result<Reply> {
        let today = writable.transaction.snapshot()?;
        let Restored { inserted, deleted } = writable.transaction.restore(past).await?;
        let restored = writable.transaction.snapshot()?;
        let mut definition = restored.definition().clone();
        // By the columns' ids too, since one may have been renamed since.
        for mask in governance::masks_of_past(None, &today, past)? {
            if let Some(position) = definition.position(&mask.column) {
                governance::record_mask(
                    &mut definition.columns[position],
                    Some(&mask.function.to_string()),
                );
            }
        }
        governance::keep_protection(today.definition(), &mut definition)?;
        if definition != *restored.definition() {
            writable.transaction.define(definition)?;
        }
        let counts =
            Counts { inserted, deleted, lost: deleted.saturating_sub(inserted), updated: 0 };
        let parameters = past
            .version()
            .map(|version| ("version".into(), version.to_string()))
            .into_iter()
            .collect();
        self.land(writable, Change { call, operation, counts, parameters, ..Change::default() })
            .await
    }
}
