//! From a name or a path, however it is spelled, to a table and its contract.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::stored::{self, TableRecord, find, key};
use super::{Catalog, Scope, View};
use crate::contract::{Contract, TableName};
use crate::diagnostic::{Code, Diagnostic, Result, listed, nearest};
use crate::storage::Location;
use crate::syntax::Name;

/// A table, which need not exist yet.
#[derive(Debug, Clone)]
pub struct Resolved {
    /// `None` for a path that no name leads to.
    pub name: Option<TableName>,
    pub location: Location,
    pub contract: Option<Arc<Contract>>,
    /// Whether its files are not the warehouse's to drop.
    pub external: bool,
}

/// What a name in `FROM` stands for.
#[derive(Debug, Clone)]
pub enum Relation {
    Table(Resolved),
    View(Arc<View>),
}

impl Resolved {
    /// Where the names in the table's masks, checks and defaults resolve.
    pub fn scope(&self) -> Scope {
        Scope::of_table(
            self.contract.as_ref().map(|contract| &contract.name).or(self.name.as_ref()),
        )
    }

    /// The full name, or ``delta.`path` ``.
    pub fn to_name(&self) -> Name {
        match &self.name {
            Some(name) => name.to_name(),
            None => Name::new(["delta".to_string(), self.location.to_string()]),
        }
    }
}

impl fmt::Display for Resolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_name().fmt(f)
    }
}

impl Catalog {
    /// The table that a name or a path stands for in the session's scope.
    pub fn resolve(&self, name: &Name) -> Result<Resolved> {
        match self.relation(&self.scope, name)? {
            Relation::Table(table) => Ok(table),
            Relation::View(view) => Err(Diagnostic::error(
                Code::Catalog,
                format!("{} is a view, not a table", view.name),
            )
            .near(name.span)
            .help("name the table beneath it; a view is changed with ALTER VIEW or DROP VIEW")),
        }
    }

    pub fn relation(&self, scope: &Scope, name: &Name) -> Result<Relation> {
        let found = if let Some(path) = name.path() {
            self.project.locate(path).and_then(|location| self.at(location)).map(Relation::Table)
        } else if let Some(view) = self.temporary_view(scope, name) {
            Ok(Relation::View(view))
        } else {
            self.full_name(scope, name).and_then(|full| match self.stored_view(&full)? {
                Some(view) => Ok(Relation::View(view)),
                None => self.named(&full).map(Relation::Table),
            })
        };
        found.map_err(|error| if error.labels.is_empty() { error.near(name.span) } else { error })
    }

    /// The name in `scope`; or, if nothing has that name, the one contract that ends so.
    pub(super) fn full_name(&self, scope: &Scope, name: &Name) -> Result<TableName> {
        let here = scope.qualify(name)?;
        if scope.chosen || name.parts.len() == 3 {
            return Ok(here);
        }
        let ends_so = |other: &&TableName| {
            other.name == here.name && (name.parts.len() == 1 || other.schema == here.schema)
        };
        match *self.project.contract_names().filter(ends_so).collect_vec() {
            [] => Ok(here),
            _ if self.is_taken(&here) => Ok(here),
            [only] => Ok(only.clone()),
            ref all => {
                Err(Diagnostic::error(Code::Ambiguous, format!("{name} could be {}", listed(all)))
                    .help(format!(
                        "write its full name, such as {}, or choose a schema with USE",
                        all[0]
                    )))
            }
        }
    }

    fn is_taken(&self, name: &TableName) -> bool {
        let objects = self.stored.objects();
        let has_log = |table: Resolved| match table.location.local_path() {
            Some(folder) => folder.join("_delta_log").is_dir(),
            None => table.external || self.in_main.contains(name),
        };
        self.project.has_contract(name)
            || find(&objects.views, &key(name)).is_some()
            || self.place(name).is_ok_and(has_log)
    }

    /// The table with this full name.
    pub fn named(&self, name: &TableName) -> Result<Resolved> {
        if let Some(contract) = self.project.contract(name)? {
            return self.governed(contract);
        }
        // Another name for a governed table's folder is no way round its contract.
        let table = self.place(name)?;
        let contract = self.project.contract_at(&table.location)?;
        let external = table.external || contract.as_ref().is_some_and(|c| c.location.is_some());
        let contract = contract.map(|contract| self.with_full_function_names(contract));
        Ok(Resolved { contract, external, ..table })
    }

    fn governed(&self, contract: Arc<Contract>) -> Result<Resolved> {
        Ok(Resolved {
            name: Some(contract.name.clone()),
            location: self.project.location_of(&contract)?,
            external: contract.location.is_some(),
            contract: Some(self.with_full_function_names(contract)),
        })
    }

    /// Where the records, or else the name alone, put a table.
    pub(super) fn place(&self, name: &TableName) -> Result<Resolved> {
        let (location, external) = match find(&self.stored.objects().tables, &key(name)) {
            Some(TableRecord::External { location }) => {
                (Location::parse(location, self.project.root())?, true)
            }
            Some(TableRecord::Managed { folder }) => {
                (self.project.in_warehouse(&folder.split('/').collect_vec())?, false)
            }
            Some(TableRecord::Dropped { location: _ }) | None => {
                (self.project.in_warehouse(&name.parts())?, false)
            }
        };
        Ok(Resolved { name: Some(name.clone()), location, contract: None, external })
    }

    /// The table at a place, under its name if it has one.
    pub fn at(&self, location: Location) -> Result<Resolved> {
        if let Some(contract) = self.project.contract_at(&location)? {
            return self.governed(contract);
        }
        if let Some(table) = self.project.contract_above(&location) {
            let message = format!("{location} lies inside the table {table}");
            return Err(Diagnostic::error(Code::Catalog, message)
                .help(format!("name the table itself, {table}, and choose its rows with WHERE")));
        }
        let recorded = stored::named(&self.stored.objects().tables).map(|(name, _)| name);
        let mut tables = self
            .natural_name(&location)
            .into_iter()
            .chain(recorded)
            .filter(|name| !self.project.has_contract(name))
            .filter_map(|name| self.place(&name).ok());
        let unnamed = Resolved { name: None, location, contract: None, external: true };
        Ok(tables.find(|table| table.location == unnamed.location).unwrap_or(unnamed))
    }

    /// The folders from the warehouse down to `location`, if it is in the warehouse.
    pub(super) fn folders_to(&self, location: &Location) -> Option<Vec<String>> {
        let warehouse = self.project.warehouse();
        let (path, root) = (location.path(), warehouse.path());
        let parts = path.prefix_match(&root).filter(|_| warehouse.contains(location))?;
        Some(parts.map(|part| part.as_ref().to_string()).collect())
    }

    fn natural_name(&self, location: &Location) -> Option<TableName> {
        match self.folders_to(location)?.as_slice() {
            parts if parts.iter().any(|part| TableName::objection(part).is_some()) => None,
            [catalog, schema, name] => Some(TableName::new(catalog, schema, name)),
            _ => None,
        }
    }

    /// The full names of contracts' tables, recorded tables and views, and temporary views.
    pub fn known_names(&self) -> Vec<String> {
        let full = self.known().map(|name| name.to_string());
        full.chain(self.temporary_views.values().map(|view| view.name.to_string())).collect()
    }

    /// Those, and the folders of a local warehouse.
    fn known(&self) -> impl Iterator<Item = TableName> {
        let on_disk = self.project.warehouse().local_path().into_iter().flat_map(|warehouse| {
            walkdir::WalkDir::new(warehouse).min_depth(3).max_depth(3).into_iter().flatten()
        });
        let on_disk =
            on_disk.filter(|entry| entry.path().join("_delta_log").is_dir()).filter_map(|entry| {
                let (name, schema, catalog) =
                    entry.path().iter().rev().map(|part| part.to_str()).next_tuple()?;
                Some(TableName::new(catalog?, schema?, name?))
            });
        let views = stored::named(&self.stored.objects().views).map(|(name, _)| name);
        let on_disk = on_disk.filter(|name| !self.stored.objects().tables.contains_key(&key(name)));
        let on_disk = on_disk.filter(|name| TableName::objection(&name.name).is_none());
        self.project
            .contract_names()
            .cloned()
            .chain(self.recorded_tables())
            .chain(views)
            .chain(on_disk)
            .unique()
    }

    /// The error for a table that was resolved, and is not there.
    pub fn unknown_table(&self, written: &Name, table: &Resolved) -> Diagnostic {
        let error =
            |message: String| Diagnostic::error(Code::UnknownTable, message).near(written.span);
        let Some(name) = &table.name else {
            return error(format!("there is no Delta table at {}", table.location)).help(
                "check the path; files are read as csv.`path`, json.`path` or parquet.`path`",
            );
        };
        match &table.contract {
            Some(_) => error(format!("the table {name} has a contract, but does not exist yet"))
                .help(format!("its first write creates it, and so does `APPLY CONTRACT {name}`")),
            None => error(format!("the table or view {name} does not exist"))
                .help("SHOW TABLES lists those that do")
                .maybe_help(
                    self.nearest_name(name).map(|other| format!("did you mean `{other}`?")),
                ),
        }
    }

    /// Offers another name for a table that is refused for having no contract, and is not there either.
    pub fn with_nearest_name(&self, error: Diagnostic, absent: &Resolved) -> Diagnostic {
        let name = absent.name.as_ref().filter(|_| error.code == Code::NoContract);
        let Some(meant) = name.and_then(|name| self.nearest_name(name)) else { return error };
        let help = [format!("did you mean `{meant}`?")].iter().chain(&error.help).join("\n");
        error.help(help)
    }

    /// Another table or view that `name` may have been meant for.
    pub fn nearest_name(&self, name: &TableName) -> Option<String> {
        let others = self.known().filter(|other| other != name).collect_vec();
        let last_parts = others.iter().map(|other| &other.name).chain(self.temporary_views.keys());
        let meant = nearest(&name.name, last_parts)?;
        let alike =
            |other: &&TableName| (other.schema == name.schema, other.catalog == name.catalog);
        let full = others.iter().filter(|other| other.name == *meant).max_by_key(alike);
        Some(full.map_or_else(|| meant.clone(), ToString::to_string))
    }
}
