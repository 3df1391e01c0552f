//! Files that exist and are not yet part of a table.

use std::sync::Arc;

use object_store::path::Path;
use parking_lot::Mutex;

use super::log::Log;
use super::{DataFile, Snapshot};
use crate::storage::Pending;

/// What one statement does to a table's files. A file that gets a new deletion vector is both
/// removed and added.
#[derive(Debug)]
pub struct FileChanges {
    pub added: Vec<DataFile>,
    pub removed: Vec<DataFile>,
    pub change_files: Vec<DataFile>,
    /// False when rows only move between files.
    pub data_change: bool,
    /// The statement replaces every row, so it conflicts with any that another writer adds.
    pub replaces_all: bool,
    pub staged: StagedFiles,
}

/// Deletes the files that it tracks when its last clone is dropped, unless they were committed.
#[derive(Debug, Clone)]
pub struct StagedFiles(Arc<Tracked>);

#[derive(Debug)]
struct Tracked {
    log: Arc<Log>,
    paths: Mutex<Vec<Path>>,
    _pending: Pending,
}

impl StagedFiles {
    pub fn new(table: &Snapshot) -> Self {
        let log = table.log.clone();
        Self(Arc::new(Tracked { _pending: log.storage.pending(), log, paths: Mutex::default() }))
    }

    /// Takes charge of a file. Call it before the file or its folder is made.
    pub fn track(&self, path: Path) {
        self.0.log.storage.announce(&self.0.log.location, &path);
        self.0.paths.lock().push(path);
    }

    /// Gives up the files, which will then stay.
    pub(super) fn release(&self) -> Vec<Path> {
        std::mem::take(&mut self.0.paths.lock())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let paths = std::mem::take(&mut *self.paths.lock());
        if !paths.is_empty() {
            self.log.storage.discard(&self.log.location, paths);
        }
    }
}
