//! The records of tables that are not where their names would put them: external and renamed ones.

use itertools::Itertools;

use super::stored::{self, Objects, TableRecord, find, key};
use super::{Catalog, Resolved, Scope};
use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::Location;
use crate::syntax::Name;

impl Catalog {
    /// The target of `CREATE TABLE name LOCATION 'path'`.
    pub fn resolve_at(&self, name: &Name, path: &str) -> Result<Resolved> {
        let (table, location) = (self.resolve(name)?, self.project.locate(path)?);
        if table.location == location {
            return Ok(table);
        }
        let elsewhere = format!("{table} is at {}, not at {location}", table.location);
        if let Some(contract) = &table.contract {
            return Err(Diagnostic::error(Code::Contradiction, elsewhere)
                .label(contract.span_of("location"), "its contract")
                .help(format!(
                    "leave out LOCATION, or change the location in {}",
                    contract.file()
                )));
        }
        if table.external {
            return Err(Diagnostic::error(Code::AlreadyExists, elsewhere)
                .help(format!("leave out LOCATION, or first run `DROP TABLE {table}`")));
        }
        Ok(Resolved { name: table.name, external: true, ..self.at(location)? })
    }

    /// Makes the table's name lead to its place, if it does not already.
    pub async fn register(&mut self, table: &Resolved) -> Result<()> {
        let Some(name) = &table.name else { return Ok(()) };
        let decide = |catalog: &Catalog| match catalog.resolve(&name.to_name())? {
            found if found.location == table.location => Ok(Objects::default()),
            found if found.external => {
                let message = format!("{name} already exists, at {}", found.location);
                Err(Diagnostic::error(Code::AlreadyExists, message).help("choose another name"))
            }
            _ => Ok(record(
                name,
                Some(TableRecord::External { location: table.location.to_string() }),
            )),
        };
        self.change(decide).await.map(drop)
    }

    /// Forgets the name of an external table, and leaves its files alone.
    pub async fn unregister(&mut self, table: &Resolved) -> Result<()> {
        let Some(name) = &table.name else { return Ok(()) };
        let decide = |catalog: &Catalog| match find(&catalog.stored.objects().tables, &key(name)) {
            Some(TableRecord::External { location }) => {
                Ok(catalog.release(name, Some(TableRecord::Dropped { location: location.clone() })))
            }
            _ => Ok(Objects::default()),
        };
        self.change(decide).await.map(drop)
    }

    /// Gives a dropped external table its name back. False if there is none.
    pub async fn reregister(&mut self, name: &Name) -> Result<bool> {
        if name.path().is_some() {
            return Ok(false);
        }
        let name = &self.scope.qualify(name)?;
        self.change(|catalog| {
            Ok(match find(&catalog.stored.objects().tables, &key(name)) {
                Some(TableRecord::Dropped { location }) => {
                    record(name, Some(TableRecord::External { location: location.clone() }))
                }
                _ => Objects::default(),
            })
        })
        .await
    }

    /// What `to` stands for as the new name of `table`. A short name stays in the table's schema.
    pub fn renamed(&self, table: &Resolved, to: &Name) -> Result<Resolved> {
        match (&table.name, to.path()) {
            (Some(name), None) => self.resolve(&Scope::of_table(Some(name)).qualify(to)?.to_name()),
            _ => self.resolve(to),
        }
    }

    /// Gives a table another name. Its files stay where they are.
    pub async fn rename(&mut self, from: &Resolved, to: &Resolved) -> Result<()> {
        let (Some(old), Some(new)) = (&from.name, &to.name) else {
            return Err(Diagnostic::error(
                Code::Catalog,
                "a path cannot be renamed, or be a new name",
            )
            .help("give the table a name with CREATE TABLE name LOCATION 'path'"));
        };
        let decide = |catalog: &Catalog| {
            let has_moved = |table: &Resolved| {
                Ok::<_, Diagnostic>(catalog.resolve(&table.to_name())?.location != table.location)
            };
            if has_moved(from)? || has_moved(to)? {
                return Err(Diagnostic::error(
                    Code::Conflict,
                    format!("another process changed {old} or {new}"),
                )
                .help("nothing was changed: run the statement again"));
            }
            let moved = match catalog.folders_to(&from.location).filter(|_| !from.external) {
                Some(folders) => TableRecord::Managed { folder: folders.join("/") },
                None => TableRecord::External { location: from.location.to_string() },
            };
            let mut changes = match from.location == catalog.natural_place(old)? {
                true => record(old, Some(fresh_folder(old))),
                false => catalog.release(old, None),
            };
            let is_home = from.location == catalog.natural_place(new)? && !from.external;
            changes.tables.insert(key(new), (!is_home).then_some(moved));
            Ok(changes)
        };
        self.change(decide).await.map(drop)
    }

    /// Frees a name. If a renamed table lives in the name's own folder, the name gets another.
    fn release(&self, name: &TableName, otherwise: Option<TableRecord>) -> Objects {
        let own = TableRecord::Managed { folder: name.parts().join("/") };
        let is_occupied =
            self.stored.objects().tables.values().flatten().any(|other| *other == own);
        record(name, if is_occupied { Some(fresh_folder(name)) } else { otherwise })
    }

    fn natural_place(&self, name: &TableName) -> Result<Location> {
        self.project.in_warehouse(&name.parts())
    }

    pub(super) fn recorded_tables(&self) -> impl Iterator<Item = TableName> {
        let all = stored::named(&self.stored.objects().tables);
        all.filter(|(_, record)| !matches!(record, TableRecord::Dropped { .. }))
            .map(|(name, _)| name)
    }

    /// The names in a schema that may have a table: those with a contract, a record or a folder.
    pub async fn table_names(&self, catalog: &str, schema: &str) -> Result<Vec<TableName>> {
        let folders = self.folders(&[catalog, schema]).await?;
        let on_disk = folders.iter().map(|name| TableName::new(catalog, schema, name));
        let all =
            self.project.contract_names().cloned().chain(self.recorded_tables()).chain(on_disk);
        Ok(all
            .filter(|name| name.catalog == catalog && name.schema == schema)
            .sorted()
            .dedup()
            .collect())
    }
}

fn record(name: &TableName, record: Option<TableRecord>) -> Objects {
    Objects { tables: [(key(name), record)].into(), ..Objects::default() }
}

/// A folder that no name leads to by itself, since no part of a name has a dot.
fn fresh_folder(name: &TableName) -> TableRecord {
    let suffix = uuid::Uuid::new_v4().as_fields().0;
    TableRecord::Managed { folder: format!("{}.{suffix:08x}", name.parts().join("/")) }
}
