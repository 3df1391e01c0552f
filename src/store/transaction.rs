//! Work on one table that has not been committed.
//!
//! A transaction is two snapshots: the one it began with, and the one it wants. Statements edit the
//! second, and the commit is their difference.

use std::sync::Arc;

use foldhash::HashSet;

use super::schema::{self, Existing, Shape};
use super::snapshot::NO_MARK;
use super::{DataFile, Definition, FileChanges, ReadLog, Snapshot, StagedFiles, Table};
use crate::diagnostic::{Code, Diagnostic, Result};

/// Dropping a transaction deletes the files that it staged.
#[derive(Debug, Clone)]
pub struct Transaction {
    pub(super) table: Table,
    pub(super) base: Option<Arc<Snapshot>>,
    wanted: Option<Arc<Snapshot>>,
    pub(super) reads: ReadLog,
    pub(super) staged: Vec<StagedFiles>,
    pub(super) change_files: Vec<DataFile>,
    pub(super) data_change: bool,
    /// Some rows changed with no change file to say so.
    pub(super) unrecorded_change: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FileTotals {
    pub files_added: u64,
    pub files_removed: u64,
    pub bytes_added: u64,
}

impl Transaction {
    /// Begins at `base`. With none, the transaction creates the table, and must first define it.
    pub fn begin(table: &Table, base: Option<Arc<Snapshot>>) -> Self {
        Self {
            table: table.clone(),
            wanted: base.clone(),
            base,
            reads: ReadLog::default(),
            staged: Vec::new(),
            change_files: Vec::new(),
            data_change: false,
            unrecorded_change: false,
        }
    }

    pub fn base(&self) -> Option<&Arc<Snapshot>> {
        self.base.as_ref()
    }

    /// The table as it would be if the transaction were committed now.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.wanted.clone().ok_or_else(|| self.table.absent())
    }

    /// Where scans record what they read, for the commit to judge other writers by.
    pub fn reads(&self) -> ReadLog {
        self.reads.clone()
    }

    /// Whether a commit would say nothing.
    pub fn is_empty(&self) -> bool {
        match (&self.base, &self.wanted) {
            (Some(base), Some(wanted)) => {
                base.shape.metadata == wanted.shape.metadata
                    && base.shape.protocol == wanted.shape.protocol
                    && base.files == wanted.files
                    && base.marks == wanted.marks
            }
            (_, wanted) => wanted.is_none(),
        }
    }

    /// Creates the table, or alters it in a way that its files can follow.
    pub fn define(&mut self, definition: Definition) -> Result<()> {
        self.reshape(schema::define(&definition, self.writable_shape()?, Existing::Kept)?);
        Ok(())
    }

    /// Creates the table, or empties it and gives it any new definition.
    pub fn replace(&mut self, definition: Definition) -> Result<()> {
        let old = self.writable_shape()?;
        // Columns keep their ids if they all stay as they are, so that the change feed reads on.
        let unchanged = old.filter(|old| old.definition.columns == definition.columns);
        let altered = unchanged.and_then(|_| schema::define(&definition, old, Existing::Kept).ok());
        let shape =
            altered.map_or_else(|| schema::define(&definition, old, Existing::Dropped), Ok)?;
        if let Some(table) = self.wanted.clone() {
            self.stage(FileChanges { replaces_all: true, ..removal(&table, table.files()) })?;
        }
        self.reshape(shape);
        Ok(())
    }

    /// Renames a column, or with a longer path a field of a struct.
    pub fn rename_column(&mut self, path: &[String], name: &str) -> Result<()> {
        let old = self.writable_shape()?.ok_or_else(|| self.table.absent())?;
        self.reshape(schema::rename_column(old, path, name)?);
        Ok(())
    }

    /// Lays one statement's changes over the table. On an error the transaction is as it was.
    pub fn stage(&mut self, changes: FileChanges) -> Result<()> {
        let FileChanges { added, removed, change_files, data_change, replaces_all, staged } =
            changes;
        let table = self.snapshot()?;
        table.check_writable()?;
        if data_change && !removed.is_empty() && table.append_only() {
            return Err(Diagnostic::error(
                Code::DeltaFeature,
                "the table is append-only, so its rows cannot be changed or deleted",
            )
            .help("to allow it: ALTER TABLE .. SET TBLPROPERTIES ('delta.appendOnly' = 'false')"));
        }
        let changes_rows = data_change && !(added.is_empty() && removed.is_empty());
        let gone: HashSet<_> = removed.iter().map(DataFile::key).collect();
        let mut files: Vec<_> =
            table.files.iter().filter(|file| !gone.contains(&file.key())).cloned().collect();
        if files.len() + gone.len() != table.files.len() {
            return Err(Diagnostic::internal(
                "a statement removed a file that the table does not have",
            ));
        }
        files.extend(added.into_iter().map(Arc::new));
        self.edit(|table| table.files = files);
        if replaces_all {
            self.reads.everything();
        }
        self.data_change |= changes_rows;
        self.unrecorded_change |= changes_rows && change_files.is_empty();
        self.change_files.extend(change_files);
        self.staged.push(staged);
        Ok(())
    }

    /// Records how far an application has got. Two commits that both mark one id conflict.
    pub fn mark(&mut self, app_id: impl Into<String>, version: i64) {
        self.edit(|table| _ = Arc::make_mut(&mut table.marks).insert(app_id.into(), version));
    }

    /// Takes a mark back.
    pub fn unmark(&mut self, app_id: &str) {
        if self.wanted.as_ref().is_some_and(|table| table.mark(app_id).is_some()) {
            self.mark(app_id, NO_MARK);
        }
    }

    /// The files that the commit would add and remove.
    pub fn totals(&self) -> FileTotals {
        let (added, removed) = self.difference();
        let bytes_added = added.iter().map(|file| file.size).sum();
        FileTotals {
            files_added: added.len() as u64,
            files_removed: removed.len() as u64,
            bytes_added,
        }
    }

    /// The files added, and the files removed.
    pub(super) fn difference(&self) -> (Vec<&DataFile>, Vec<&DataFile>) {
        let [old, new] = [&self.base, &self.wanted]
            .map(|table| table.as_deref().map_or(&[][..], Snapshot::files));
        (only_in(new, old).collect(), only_in(old, new).collect())
    }

    fn writable_shape(&self) -> Result<Option<&Shape>> {
        self.wanted.as_ref().map(|table| table.check_writable().map(|()| &*table.shape)).transpose()
    }

    pub(super) fn reshape(&mut self, shape: Shape) {
        match &self.wanted {
            Some(old)
                if old.shape.protocol == shape.protocol && old.shape.metadata == shape.metadata => {
            }
            Some(_) => {
                // Rows that another writer adds meanwhile were not checked against the new shape.
                self.reads.everything();
                self.edit(|table| table.shape = Arc::new(shape));
            }
            None => {
                let (log, shape) = (self.table.log.clone(), Arc::new(shape));
                self.wanted = Some(Arc::new(Snapshot {
                    log,
                    stamp: None,
                    shape,
                    files: Vec::new(),
                    marks: Arc::default(),
                }));
            }
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Snapshot)) {
        if let Some(table) = &mut self.wanted {
            change(Arc::make_mut(table));
        }
    }
}

pub(super) fn removal(table: &Snapshot, files: &[Arc<DataFile>]) -> FileChanges {
    FileChanges {
        added: Vec::new(),
        removed: files.iter().map(|file| DataFile::clone(file)).collect(),
        change_files: Vec::new(),
        data_change: true,
        replaces_all: false,
        staged: StagedFiles::new(table),
    }
}

pub(super) fn only_in<'a>(
    these: &'a [Arc<DataFile>],
    others: &'a [Arc<DataFile>],
) -> impl Iterator<Item = &'a DataFile> {
    // Most writes leave a long run of the oldest files alone.
    let shared = these.iter().zip(others).take_while(|(a, b)| Arc::ptr_eq(a, b)).count();
    let others: HashSet<_> = others[shared..].iter().map(|file| file.key()).collect();
    these[shared..].iter().map(|file| &**file).filter(move |file| !others.contains(&file.key()))
}
