//! A script with the notebooks that it includes by `%run`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Result, Source};
use crate::project::{Project, read_text};
use crate::syntax::{Statement, StatementKind, parse_script};

/// Files that each include the next one twice would otherwise grow without bound.
const MAX_INCLUDES: usize = 1_000;

pub(super) fn parse(source: Arc<Source>, project: &Project) -> Result<Vec<Statement>> {
    let mut script = Script { project, statements: Vec::new(), open: Vec::new(), includes: 0 };
    script.open.extend(project.current_dir().join(&source.name).canonicalize());
    script.add(source)?;
    Ok(script.statements)
}

struct Script<'a> {
    project: &'a Project,
    statements: Vec<Statement>,
    /// The files that are being included, outermost first.
    open: Vec<PathBuf>,
    includes: usize,
}

impl Script<'_> {
    fn add(&mut self, source: Arc<Source>) -> Result<()> {
        for statement in parse_script(source.clone())? {
            let included = match &statement.kind {
                StatementKind::Run { path, variables: _ } => {
                    Some(self.read(&source, path).map_err(|error| error.within(&statement.span))?)
                }
                _ => None,
            };
            self.statements.push(statement);
            if let Some(included) = included {
                self.add(included)?;
                self.open.pop();
            }
        }
        Ok(())
    }

    fn read(&mut self, from: &Source, path: &str) -> Result<Arc<Source>> {
        let folder = Path::new(&from.name).parent().unwrap_or(Path::new(""));
        let path = self.project.mounted(path);
        let path = path.strip_prefix("./").unwrap_or(&path);
        let shown = [format!("{path}.sql"), path.to_string()].map(|name| folder.join(name));
        let found = shown.iter().find_map(|shown| {
            let file = self.project.current_dir().join(shown).canonicalize().ok()?;
            file.is_file().then_some((shown, file))
        });
        let Some((shown, file)) = found else {
            let message = format!("there is no SQL file `{}` to %run", shown[0].display());
            return Err(Diagnostic::error(Code::File, message)
                .help("the path is relative to the notebook; export the other notebook as SQL"));
        };
        if self.open.contains(&file) {
            let message = format!("`{}` includes itself by %run", shown.display());
            return Err(Diagnostic::error(Code::InvalidQuery, message)
                .help("take out one %run of the cycle"));
        }
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            let message = format!("the script includes more than {MAX_INCLUDES} files by %run");
            return Err(Diagnostic::error(Code::TooLarge, message).help("split the script"));
        }
        let source = read_text(&file, &shown.to_string_lossy())?;
        self.open.push(file);
        Ok(source)
    }
}
