//! A project: its settings, its contracts and their functions, and who is running it.
//!
//! Nothing here changes once the project is open. What statements create is in the catalog.

mod contracts;
mod dkops;
mod functions;
mod mounts;
mod principal;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use contracts::Contracts;
pub use functions::DeclaredFunction;
use functions::Functions;
use mounts::Mounts;
pub use principal::Principal;
use settings::Settings;

use crate::contract::{Contract, Draft, Environment, TableName};
use crate::diagnostic::{Code, Diagnostic, Result, Source};
pub use crate::document::{decode_text, read_text};
use crate::storage::Location;

/// Where to find a project, and what to override in its `writ.toml`.
///
/// Paths are relative to `current_dir`.
#[derive(Debug, Default, Clone)]
pub struct ProjectOptions {
    /// Where the search for `writ.toml` starts. By default, the process's current folder.
    pub current_dir: Option<PathBuf>,
    /// The folder of contracts.
    pub contracts: Option<PathBuf>,
    /// The folder or URL of the managed tables.
    pub warehouse: Option<String>,
    /// The environment that fills the contracts' placeholders.
    pub env: Option<String>,
    /// A DKOps `config.json` to take the environments from.
    pub config: Option<PathBuf>,
}

/// An open project.
#[derive(Debug, Clone)]
pub struct Project {
    folders: Folders,
    settings: Arc<Settings>,
    contracts: Contracts,
    functions: Arc<Functions>,
    principal: Principal,
}

/// The two folders that paths are relative to.
#[derive(Debug, Clone)]
struct Folders {
    root: PathBuf,
    current: PathBuf,
}

impl Project {
    /// Reads the settings, and each contract as far as its table's name.
    pub fn open(options: &ProjectOptions) -> Result<Project> {
        let (project, mut unnamed) = Self::open_leniently(options)?;
        match unnamed.drain(..).next() {
            Some(fault) => Err(fault),
            None => Ok(project),
        }
    }

    /// Leaves out the contracts that do not name their table, and gives their faults.
    pub(crate) fn open_leniently(options: &ProjectOptions) -> Result<(Project, Vec<Diagnostic>)> {
        let folders = Folders::find(options.current_dir.as_deref())?;
        let settings = Arc::new(Settings::load(&folders, options).map_err(as_project_fault)?);
        let files = contracts::files(&settings, &folders)?;
        let (contracts, unnamed) = Contracts::read(&files, &settings, &folders);
        let functions = Arc::new(Functions::new(&files, &folders));
        let principal = Principal::current(settings.groups.clone());
        Ok((Project { folders, settings, contracts, functions, principal }, unnamed))
    }

    /// This project with one more contract, whose file need not have been written.
    pub(crate) fn with_contract(&self, json: &Arc<Source>) -> Result<Project> {
        let mut project = self.clone();
        Draft::from_json(json, self.environment())?
            .into_iter()
            .for_each(|draft| project.contracts.add(draft));
        Ok(project)
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.settings.environment
    }

    /// The folder with `writ.toml`, else the current folder.
    pub fn root(&self) -> &Path {
        &self.folders.root
    }

    pub(crate) fn current_dir(&self) -> &Path {
        &self.folders.current
    }

    pub(crate) fn warehouse(&self) -> &Location {
        &self.settings.warehouse
    }

    pub(crate) fn contracts_dir(&self) -> &Path {
        &self.settings.contracts
    }

    /// The name of the environment in force.
    pub fn env_name(&self) -> Option<&str> {
        self.settings.environment.name.as_deref()
    }

    pub(crate) fn principal(&self) -> &Principal {
        &self.principal
    }

    /// A local path as messages show it: relative to the current folder, if it is in the project.
    pub(crate) fn shown(&self, path: &Path) -> String {
        self.folders.shown(path)
    }

    /// The place that a path in SQL stands for.
    pub(crate) fn locate(&self, path: &str) -> Result<Location> {
        Location::parse(&self.mounted(path), self.current_dir())
    }

    /// A path in SQL with its mount's prefix replaced. Any other path stays as it is.
    pub(crate) fn mounted(&self, path: &str) -> String {
        self.settings.mounts.apply(path)
    }

    /// The place beneath the warehouse, with any link on the way followed.
    pub(crate) fn in_warehouse(&self, folders: &[&str]) -> Result<Location> {
        match self.warehouse().local_path() {
            Some(warehouse) => Location::parse(&format!("./{}", folders.join("/")), &warehouse),
            None => Ok(folders.iter().fold(self.warehouse().clone(), |at, name| at.join(name))),
        }
    }

    /// Whether `ungoverned` in `writ.toml` covers a table, by its name or by its place.
    pub(crate) fn is_ungoverned(&self, name: Option<&TableName>, location: &Location) -> bool {
        self.settings.ungoverned.iter().any(|pattern| pattern.covers(name, location))
    }

    /// The tables that have contracts, in order.
    pub fn contract_names(&self) -> impl Iterator<Item = &TableName> {
        self.contracts.names()
    }

    /// Whether a file declares this table, whatever its faults.
    pub(crate) fn has_contract(&self, name: &TableName) -> bool {
        self.contracts.has(name)
    }

    /// A table's contract. Its first fault, if it has any, is the error.
    pub(crate) fn contract(&self, name: &TableName) -> Result<Option<Arc<Contract>>> {
        self.contracts.named(name, self)
    }

    /// The contract of the table at this place.
    pub(crate) fn contract_at(&self, location: &Location) -> Result<Option<Arc<Contract>>> {
        self.contracts.at(location, self)
    }

    /// The table with a contract whose folder holds this place, at any depth.
    pub(crate) fn contract_above(&self, location: &Location) -> Option<&TableName> {
        self.contracts.above(location, self)
    }

    /// Where a contract puts its table.
    pub(crate) fn location_of(&self, contract: &Contract) -> Result<Location> {
        self.place(&contract.name, contract.location.as_deref()).map_err(|mut error| {
            error.code = Code::Contract;
            error.label(contract.span_of("location"), "")
        })
    }

    fn place(&self, name: &TableName, external: Option<&str>) -> Result<Location> {
        match external {
            Some(path) => Location::parse(&self.mounted(path), self.root()),
            None => self.in_warehouse(&name.parts()),
        }
    }

    /// The functions of `contracts/**/*.sql`.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &DeclaredFunction> {
        self.functions.all()
    }

    /// The function there with exactly this name, in lower case.
    pub(crate) fn function(&self, name: &[&str]) -> Result<Option<&DeclaredFunction>> {
        self.functions.named(name)
    }

    /// A fault in those files that may hide a function.
    pub(crate) fn unread_functions(&self) -> Option<&Diagnostic> {
        self.functions.unread()
    }

    /// Every fault and warning of the contracts and their functions.
    pub(crate) fn problems(&self) -> Vec<Diagnostic> {
        self.contracts.problems(self).into_iter().chain(self.functions.problems()).collect()
    }
}

impl Folders {
    fn find(current: Option<&Path>) -> Result<Folders> {
        let current = current.unwrap_or(Path::new("."));
        let current = std::path::absolute(current).map_err(|error| {
            Diagnostic::error(Code::Project, format!("cannot find the current folder: {error}"))
        })?;
        let root = current.ancestors().find(|folder| folder.join(settings::FILE).is_file());
        Ok(Folders { root: root.unwrap_or(&current).to_path_buf(), current })
    }

    fn shown(&self, path: &Path) -> String {
        let nearest = self.current.ancestors().take_while(|folder| folder.starts_with(&self.root));
        let relative = nearest.enumerate().find_map(|(up, folder)| {
            Some(PathBuf::from("../".repeat(up)).join(path.strip_prefix(folder).ok()?))
        });
        relative.as_deref().unwrap_or(path).display().to_string()
    }
}

fn as_project_fault(mut fault: Diagnostic) -> Diagnostic {
    fault.code = Code::Project;
    fault
}
