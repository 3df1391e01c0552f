//! What names mean: tables and their contracts, views, functions, catalogs and schemas.
//!
//! Most names need no record. A contract says where its table is, and any other table lives at
//! `<warehouse>/<catalog>/<schema>/<name>`. The rest is kept in the warehouse ([`stored`]), or, if
//! it is temporary, in memory. Look-ups use the state of the last [`Catalog::refresh`], and wait
//! for nothing.

mod amend;
mod functions;
mod namespaces;
mod resolve;
mod runs;
mod scope;
mod stored;
mod tables;
#[cfg(test)]
mod tests;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use functions::{Function, Origin};
pub use namespaces::Presence;
pub use resolve::{Relation, Resolved};
pub use runs::RunMark;
pub use scope::Scope;
use stored::{Objects, Stored};
pub use views::View;

use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::project::Project;
use crate::storage::Storage;
use crate::syntax::{CreateMode, Name};

/// How often a change is made afresh because another process got in first.
const ATTEMPTS: usize = 200;

/// A session's view of the names. A clone is cheap, and goes its own way.
#[derive(Debug, Clone)]
pub struct Catalog {
    project: Arc<Project>,
    storage: Storage,
    stored: Stored,
    scope: Scope,
    temporary_views: Arc<BTreeMap<String, Arc<View>>>,
    temporary_functions: Arc<BTreeMap<String, Arc<Function>>>,
    /// The folders in the catalog `main` of a cloud warehouse, which short names try first.
    in_main: Arc<BTreeSet<TableName>>,
    /// What the next change is stored with.
    mark: Option<RunMark>,
}

impl Catalog {
    pub fn new(project: Arc<Project>, storage: Storage) -> Self {
        Self {
            stored: Stored::new(project.warehouse(), storage.clone()),
            project,
            storage,
            scope: Scope::default(),
            temporary_views: Arc::default(),
            temporary_functions: Arc::default(),
            in_main: Arc::default(),
            mark: None,
        }
    }

    pub fn project(&self) -> &Arc<Project> {
        &self.project
    }

    /// Goes on with the project as it is now, once its contracts have changed.
    pub fn set_project(&mut self, project: Project) {
        if project.warehouse() != self.project.warehouse() {
            self.stored = self.stored.in_another(project.warehouse());
        }
        self.project = Arc::new(project);
    }

    /// Where the session's short names resolve.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Takes in what other processes have changed. Creates nothing.
    pub async fn refresh(&mut self) -> Result<()> {
        self.stored.refresh().await?;
        let is_remote = self.project.warehouse().local_path().is_none();
        if is_remote && self.project.contract_names().next().is_some() {
            let mut tables = BTreeSet::new();
            for schema in self.folders(&[scope::MAIN]).await? {
                let names = self.folders(&[scope::MAIN, &schema]).await?;
                tables.extend(names.iter().map(|name| TableName::new(scope::MAIN, &schema, name)));
            }
            self.in_main = Arc::new(tables);
        }
        Ok(())
    }

    /// From now on, changes are seen here and never stored.
    pub fn keep_in_memory(&mut self) {
        self.stored.keep_in_memory();
    }

    /// From now on, the warehouse's catalog is neither read nor written.
    pub fn detach(&mut self) {
        self.stored.detach();
    }

    /// Makes short names resolve as they do in `scope`.
    pub fn enter(&mut self, scope: Scope) {
        self.scope = scope;
    }

    /// Stores the changes that `decide` wants, asking it again whenever another process gets in
    /// first. Returns whether it wanted any.
    async fn change(&mut self, decide: impl Fn(&Catalog) -> Result<Objects>) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            self.stored.refresh().await?;
            self.refuse_marked()?;
            let changes = decide(self)?;
            if changes.is_empty() {
                return Ok(false);
            }
            let changes = self.with_mark(changes);
            if self.stored.commit(changes).await? {
                self.mark = None;
                return Ok(true);
            }
        }
        Err(Diagnostic::error(Code::Conflict, "other processes kept changing the catalog")
            .help("nothing was changed: run the statement again"))
    }

    /// The folders at a place in the warehouse whose names could be parts of a table's name.
    async fn folders(&self, within: &[&str]) -> Result<Vec<String>> {
        let location = self.project.in_warehouse(within)?;
        let listing =
            self.storage.store(&location)?.list_with_delimiter(Some(&location.path())).await?;
        let names = listing.common_prefixes.iter().filter_map(|folder| folder.filename());
        let usable = names
            .filter(|name| TableName::objection(name).is_none() && name.to_lowercase() == *name);
        Ok(usable.map(String::from).collect())
    }
}

/// Whether a `CREATE` in this mode goes ahead, given whether its name is taken.
fn goes_ahead(mode: CreateMode, exists: bool, kind: &str, name: &Name) -> Result<bool> {
    match (mode, exists) {
        (CreateMode::Create, true) => {
            let keyword = kind.to_uppercase();
            Err(Diagnostic::error(Code::AlreadyExists, format!("the {kind} {name} already exists"))
                .help(format!(
                    "write CREATE OR REPLACE {keyword}, or CREATE {keyword} IF NOT EXISTS"
                )))
        }
        (CreateMode::IfNotExists, true) => Ok(false),
        _ => Ok(true),
    }
}

/// The one-part name of something temporary, in lower case.
fn temporary_name(name: &Name, kind: &str) -> Result<String> {
    match name.parts.as_slice() {
        [only] => Ok(only.to_lowercase()),
        _ => Err(Diagnostic::error(
            Code::Catalog,
            format!("a temporary {kind} belongs to no schema"),
        )
        .near(name.span)
        .help(format!("name it {}, or leave out TEMPORARY", Name::new([name.last()])))),
    }
}
