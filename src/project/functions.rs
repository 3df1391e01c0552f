//! The `CREATE FUNCTION` statements of `contracts/**/*.sql`, read when a function is first wanted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::contracts::ends_with;
use super::{Folders, read_text};
use crate::diagnostic::{Code, Diagnostic, Result, Span};
use crate::document::fault;
use crate::syntax::{CatalogChange, CreateFunction, Statement, StatementKind, parse_script};

/// A function among the contracts.
#[derive(Debug)]
pub struct DeclaredFunction {
    pub definition: CreateFunction,
    /// Its statement.
    pub span: Span,
}

#[derive(Debug)]
pub struct Functions {
    /// Each file's path, and its name in messages.
    files: Vec<(PathBuf, String)>,
    read: OnceLock<Read>,
}

#[derive(Debug, Default)]
struct Read {
    /// By the parts of the name, in lower case.
    functions: BTreeMap<Vec<String>, Vec<DeclaredFunction>>,
    /// The faults of files that could not be parsed.
    unread: Vec<Diagnostic>,
    /// The faults of statements that have no place there.
    misplaced: Vec<Diagnostic>,
}

impl Functions {
    pub fn new(files: &[PathBuf], folders: &Folders) -> Self {
        let files = files.iter().filter(|path| ends_with(path, ".sql"));
        let files = files.map(|path| (path.clone(), folders.shown(path))).collect();
        Self { files, read: OnceLock::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = &DeclaredFunction> {
        self.read().functions.values().filter_map(|all| all.first())
    }

    pub fn named(&self, name: &[&str]) -> Result<Option<&DeclaredFunction>> {
        let name: Vec<_> = name.iter().map(|part| part.to_string()).collect();
        let all = self.read().functions.get(&name).map_or(&[][..], Vec::as_slice);
        duplicate(all).map_or(Ok(all.first()), Err)
    }

    pub fn unread(&self) -> Option<&Diagnostic> {
        self.read().unread.first()
    }

    pub fn problems(&self) -> impl Iterator<Item = Diagnostic> {
        let Read { functions, unread, misplaced } = self.read();
        unread
            .iter()
            .chain(misplaced)
            .cloned()
            .chain(functions.values().filter_map(|all| duplicate(all)))
    }

    fn read(&self) -> &Read {
        self.read.get_or_init(|| {
            let mut read = Read::default();
            for (path, shown) in &self.files {
                if let Err(mut error) = read.file(path, shown) {
                    error.code = Code::Contract;
                    read.unread.push(error);
                }
            }
            read
        })
    }
}

impl Read {
    fn file(&mut self, path: &Path, shown: &str) -> Result<()> {
        for statement in parse_script(read_text(path, shown)?)? {
            if let Err(error) = self.statement(&statement) {
                self.misplaced.push(error);
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let span = &statement.span;
        let change = match &statement.kind {
            StatementKind::Catalog(change) => Some(&**change),
            _ => None,
        };
        match change {
            _ if statement.has_variables() => {
                Err(fault(span, "SQL among the contracts cannot use variables")
                    .help("write the value out; a two-part name holds in every catalog"))
            }
            Some(CatalogChange::CreateFunction(function)) if function.name.parts.len() <= 3 => {
                let name = function.name.parts.iter().map(|part| part.to_lowercase()).collect();
                let declared =
                    DeclaredFunction { definition: function.clone(), span: span.clone() };
                self.functions.entry(name).or_default().push(declared);
                Ok(())
            }
            // The same file sets the functions up in Databricks, where their schema must be made.
            Some(CatalogChange::CreateSchema(_) | CatalogChange::CreateCatalog(_)) => Ok(()),
            _ => Err(fault(span, "a SQL file among the contracts holds only CREATE FUNCTION")
                .help("move this statement to a script outside the contracts folder")),
        }
    }
}

fn duplicate(all: &[DeclaredFunction]) -> Option<Diagnostic> {
    let [first, second, ..] = all else { return None };
    let message = format!("the function {} is declared twice", second.definition.name);
    Some(
        fault(&second.span, message)
            .label(first.span.clone(), "first here")
            .help("keep one of them"),
    )
}
