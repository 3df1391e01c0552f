//! The SQL of the statements that drop, tend or describe tables of the other side's catalog.

use super::{Audience, refusal};
use crate::catalog::{Relation, Resolved};
use crate::compile::{self, Policy, Target};
use crate::contract::Limits;
use crate::diagnostic::Result;
use crate::governance::{Access, Privilege};
use crate::remote::sql;
use crate::session::statements::catalog::refuse_governed_rename;
use crate::session::{Run, blank};
use crate::syntax::{
    CatalogChange, Inspect, Name, StatementKind, Upkeep, UpkeepKind, quote_string,
};

impl Run<'_> {
    /// `None` if the statement is of another kind, or its table is not the other side's.
    pub(super) fn table_statement(
        &self,
        kind: &StatementKind,
        audience: &Audience,
    ) -> Result<Option<String>> {
        match kind {
            StatementKind::Inspect(inspect) => self.inspection_sql(inspect, audience),
            StatementKind::Upkeep(upkeep) => self.upkeep_sql(upkeep, audience),
            StatementKind::Catalog(change) => self.naming_sql(change, audience),
            _ => Ok(None),
        }
    }

    fn inspection_sql(&self, inspect: &Inspect, audience: &Audience) -> Result<Option<String>> {
        if let Inspect::Tables { schema, like } = inspect {
            let (catalog, scope) = (&self.session.catalog, self.session.catalog.scope());
            let current = Name::new([&scope.catalog, &scope.schema]);
            let parts = catalog.schema_named(schema.as_ref().unwrap_or(&current))?;
            let like = like.as_ref().map(|pattern| format!(" LIKE {}", quote_string(pattern)));
            let show = format!("SHOW TABLES IN {}{}", Name::new(&parts), like.unwrap_or_default());
            return Ok(audience.has_catalog(&parts[0]).then_some(show));
        }
        let Some((name, before, after)) = sql::other::inspection(inspect) else { return Ok(None) };
        Ok(self.theirs(name, audience)?.map(|table| format!("{before} {table}{after}")))
    }

    fn upkeep_sql(&self, upkeep: &Upkeep, audience: &Audience) -> Result<Option<String>> {
        let Some(table) = self.theirs(&upkeep.table, audience)? else { return Ok(None) };
        if upkeep.kind != UpkeepKind::Refresh {
            self.permit(&table, audience, compile::require_contract)?;
        }
        if let UpkeepKind::Restore(_) = upkeep.kind {
            self.refuse_under_limits(&table, "RESTORE")?;
        }
        Ok(Some(sql::other::upkeep(&table.to_string(), &upkeep.kind)))
    }

    fn naming_sql(&self, change: &CatalogChange, audience: &Audience) -> Result<Option<String>> {
        let (CatalogChange::DropTable { name, .. }
        | CatalogChange::UndropTable(name)
        | CatalogChange::RenameTable { from: name, .. }) = change
        else {
            return Ok(None);
        };
        let Some(table) = self.theirs(name, audience)? else { return Ok(None) };
        self.permit(&table, audience, compile::permit_overwrite)?;
        Ok(Some(match change {
            CatalogChange::DropTable { if_exists, name: _ } => {
                self.refuse_under_limits(&table, "DROP TABLE")?;
                sql::other::drop("TABLE", &table, *if_exists)
            }
            CatalogChange::RenameTable { to, from: _ } => {
                let new = self.session.catalog.renamed(&table, to)?;
                refuse_governed_rename(&table, &new)?;
                format!("ALTER TABLE {table} RENAME TO {new}")
            }
            _ => format!("UNDROP TABLE {table}"),
        }))
    }

    /// The table that a name stands for, if it is one of the other side's catalog.
    fn theirs(&self, name: &Name, audience: &Audience) -> Result<Option<Resolved>> {
        let catalog = &self.session.catalog;
        Ok(match catalog.relation(catalog.scope(), name)? {
            Relation::Table(table) if audience.names(&table) => Some(table),
            _ => None,
        })
    }

    /// Applies the contract's grants, if it is known who runs the statement, and one rule.
    fn permit(
        &self,
        table: &Resolved,
        audience: &Audience,
        rule: fn(&Target, &Policy) -> Result<()>,
    ) -> Result<()> {
        let (name, principal) = (table.to_string(), self.session.project().principal());
        if let Audience::Server(_) = audience {
            let access = Access::in_force(table.contract.as_deref(), None)?;
            access.require(Privilege::Modify, principal, &name)?;
        }
        rule(&blank::target(&name, table), &self.session.policy(table))
    }

    /// For a statement whose rows cannot be counted beforehand.
    fn refuse_under_limits(&self, table: &Resolved, what: &str) -> Result<()> {
        let has_limits = table.contract.iter().any(|contract| contract.limits != Limits::default());
        if !has_limits || self.session.options.overrides.limits {
            return Ok(());
        }
        let what = format!("{what} of a table with limits");
        Err(refusal(&what, "for a repair, pass `--override limits`"))
    }
}
