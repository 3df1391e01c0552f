//! The contracts folder: which file speaks of which table.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use walkdir::{DirEntry, WalkDir};

use super::{Folders, Project, Settings, read_text};
use crate::contract::{Contract, Draft, TableName};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::document::fault;
use crate::storage::Location;

#[derive(Debug, Clone, Default)]
pub struct Contracts {
    entries: Vec<Arc<Entry>>,
    by_name: BTreeMap<TableName, Vec<usize>>,
    by_place: OnceLock<HashMap<Location, Vec<usize>>>,
}

#[derive(Debug)]
struct Entry {
    draft: Draft,
    loaded: OnceLock<Result<Arc<Contract>, Vec<Diagnostic>>>,
}

/// The files beneath the contracts folder, in order, without hidden ones and tables' own.
pub fn files(settings: &Settings, folders: &Folders) -> Result<Vec<PathBuf>> {
    if !settings.contracts.exists() {
        return Ok(Vec::new());
    }
    let real = |path: &Path| path.canonicalize().ok();
    let warehouse = settings.warehouse.local_path();
    let config = settings.config.as_deref();
    let is_other = |entry: &DirEntry| {
        let is = |other: &Path| {
            other.file_name() == Some(entry.file_name()) && real(other) == real(entry.path())
        };
        entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_name() == "_delta_log"
            || warehouse.as_deref().is_some_and(is)
            || config.is_some_and(is)
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(&settings.contracts).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_other(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            // A link to a folder above holds nothing new. An editor's lock is a link to nothing.
            Err(error)
                if error.loop_ancestor().is_some() || error.path().is_some_and(is_hidden) => {}
            Err(error) => {
                let path = folders.shown(error.path().unwrap_or(&settings.contracts));
                let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                return Err(Diagnostic::error(
                    Code::Project,
                    format!("cannot read {path}: {cause}"),
                )
                .help("it may hold a contract: repair it, or remove it"));
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn ends_with(path: &Path, ending: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().ends_with(ending))
}

impl Contracts {
    /// The contracts among `files`, and the faults of those that do not name their table.
    pub fn read(
        files: &[PathBuf],
        settings: &Settings,
        folders: &Folders,
    ) -> (Self, Vec<Diagnostic>) {
        let drafts = |path: &PathBuf| -> Result<Vec<Draft>> {
            let source = || read_text(path, &folders.shown(path));
            if ends_with(path, ".odcs.yaml") || ends_with(path, ".odcs.yml") {
                Draft::from_odcs(&source()?, &settings.environment)
            } else if ends_with(path, ".json") {
                Ok(Vec::from_iter(Draft::from_json(&source()?, &settings.environment)?))
            } else {
                Ok(Vec::new())
            }
        };
        let (drafts, unnamed): (Vec<_>, Vec<_>) = files.iter().map(drafts).partition_result();
        let mut contracts = Contracts::default();
        drafts.into_iter().flatten().for_each(|draft| contracts.add(draft));
        (contracts, unnamed)
    }

    pub fn add(&mut self, draft: Draft) {
        self.by_name.entry(draft.name.clone()).or_default().push(self.entries.len());
        self.entries.push(Arc::new(Entry { draft, loaded: OnceLock::new() }));
        self.by_place.take();
    }

    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.by_name.keys()
    }

    pub fn has(&self, name: &TableName) -> bool {
        self.by_name.contains_key(name)
    }

    pub fn named(&self, name: &TableName, project: &Project) -> Result<Option<Arc<Contract>>> {
        let Some(&index) = self.by_name.get(name).and_then(|all| all.first()) else {
            return Ok(None);
        };
        if let Some(duplicate) = self.namesake(index) {
            return Err(duplicate);
        }
        let contract =
            self.load(index, project).as_ref().map_err(|problems| first_fault(problems))?;
        match self.neighbour(&project.location_of(contract)?, project) {
            Some(duplicate) => Err(duplicate),
            None => Ok(Some(contract.clone())),
        }
    }

    pub fn at(&self, location: &Location, project: &Project) -> Result<Option<Arc<Contract>>> {
        match self.places(project).get(location).and_then(|all| all.first()) {
            Some(&index) => self.named(&self.entries[index].draft.name, project),
            None => Ok(None),
        }
    }

    pub fn above(&self, location: &Location, project: &Project) -> Option<&TableName> {
        let within = |place: &Location| {
            place != location && location.url().as_str().starts_with(place.folder_url().as_str())
        };
        let (_, all) = self.places(project).iter().find(|(place, _)| within(place))?;
        Some(&self.entries[*all.first()?].draft.name)
    }

    pub fn problems(&self, project: &Project) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let is_second =
                |all: Option<&Vec<usize>>| all.is_some_and(|all| all.get(1) == Some(&index));
            if is_second(self.by_name.get(&entry.draft.name)) {
                problems.extend(self.namesake(index));
            }
            match self.load(index, project) {
                Err(faults) => problems.extend(faults.iter().cloned()),
                Ok(contract) => {
                    problems.extend(contract.notes.iter().cloned());
                    match project.location_of(contract) {
                        Ok(place) if is_second(self.places(project).get(&place)) => {
                            problems.extend(self.neighbour(&place, project));
                        }
                        other => problems.extend(other.err()),
                    }
                }
            }
        }
        problems
    }

    fn load(&self, index: usize, project: &Project) -> &Result<Arc<Contract>, Vec<Diagnostic>> {
        let entry = &self.entries[index];
        entry.loaded.get_or_init(|| entry.draft.load(&project.settings.environment).map(Arc::new))
    }

    fn places(&self, project: &Project) -> &HashMap<Location, Vec<usize>> {
        self.by_place.get_or_init(|| {
            let mut schemas = HashMap::new();
            // Following links costs a system call for each folder, so each schema's are followed once.
            let mut place = |Draft { name, location, .. }: &Draft| {
                let schema = schemas
                    .entry([name.catalog.clone(), name.schema.clone()])
                    .or_insert_with(|| project.in_warehouse(&[&name.catalog, &name.schema]).ok());
                let plain =
                    schema.as_ref().filter(|_| location.is_none()).map(|at| at.join(&name.name));
                plain
                    .filter(|place| !place.local_path().is_some_and(|path| path.is_symlink()))
                    .or_else(|| project.place(name, location.as_deref()).ok())
            };
            let entries = self.entries.iter().enumerate();
            entries
                .filter_map(|(index, entry)| Some((place(&entry.draft)?, index)))
                .into_group_map()
        })
    }

    /// The fault of a table that has two contracts.
    fn namesake(&self, index: usize) -> Option<Diagnostic> {
        let name = &self.entries[index].draft.name;
        let all = self.by_name.get(name).filter(|all| all.len() > 1)?;
        Some(self.duplicate(all, &format!("the table {name}")))
    }

    /// The fault of a place that contracts give to two tables.
    fn neighbour(&self, place: &Location, project: &Project) -> Option<Diagnostic> {
        let all = self.places(project).get(place)?;
        let differ = !all.iter().map(|&index| &self.entries[index].draft.name).all_equal();
        differ.then(|| self.duplicate(all, &format!("the table at {place}")))
    }

    fn duplicate(&self, all: &[usize], table: &str) -> Diagnostic {
        let spans = || all.iter().map(|&index| &self.entries[index].draft.span);
        let files = spans().map(|span| &span.source.name).join(" and ");
        let mut spans = spans().rev();
        let message = format!("duplicate contracts for {table}: {files}");
        let error = match spans.next() {
            Some(last) => fault(last, message),
            None => Diagnostic::error(Code::Contract, message),
        };
        spans
            .fold(error, |error, span| error.label(span.clone(), "also declared here"))
            .help("keep one, and move the others out of the contracts folder")
    }
}

/// The first error, with a word on the others.
fn first_fault(problems: &[Diagnostic]) -> Diagnostic {
    let mut errors = problems.iter().filter(|problem| problem.severity == Severity::Error);
    let first = errors.next().cloned().unwrap_or_else(|| Diagnostic::internal("a fault was lost"));
    match errors.count() {
        0 => first,
        more => {
            let others = format!("`writ check` shows {more} more in this contract");
            let help = first.help.iter().chain([&others]).join("\n");
            first.help(help)
        }
    }
}
