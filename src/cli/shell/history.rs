//! What was typed, kept in the project for its owner alone.

use std::path::{Path, PathBuf};
use std::{fs, io};

use writ::diagnostic::{Code, Diagnostic};

use super::editor::Editor;

pub struct History {
    /// `None` once it has turned out not to be writable.
    file: Option<PathBuf>,
}

impl History {
    /// Each user has a file, since rustyline makes it readable by nobody else.
    pub fn of(project: &Path) -> Self {
        let user = whoami::username().unwrap_or_default();
        let user = user.replace(|c: char| !c.is_alphanumeric(), "_");
        Self { file: Some(project.join(".writ").join(format!("history-{user}"))) }
    }

    pub fn load(&self, editor: &mut Editor) {
        // There is no file before the first entry.
        _ = self.file.as_ref().map(|file| editor.load_history(file));
    }

    /// Saves an entry at once, for other shells and against a crash. Warns the first time it cannot.
    pub fn add(&mut self, editor: &mut Editor, input: &str) -> Option<Diagnostic> {
        let is_new = editor.add_history_entry(input.trim_end()).unwrap_or(false);
        let file = self.file.as_ref().filter(|_| is_new)?;
        let folder = prepare(file.parent()?).map_err(Into::into);
        let error = folder.and_then(|()| editor.append_history(file)).err()?;
        let message = format!("history is not kept: cannot write `{}`: {error}", file.display());
        self.file = None;
        Some(Diagnostic::warning(Code::Storage, message))
    }
}

/// Statements can hold personal data, so the folder keeps itself out of git.
fn prepare(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(folder)?;
    fs::write(folder.join(".gitignore"), "*\n")
}
