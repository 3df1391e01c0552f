//! Making an earlier version the current one again.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::log::Metadata;
use super::schema::Shape;
use super::transaction::{only_in, removal};
use super::write::duplicate;
use super::{DataFile, FileChanges, Snapshot, Transaction, properties};
use crate::diagnostic::{Code, Diagnostic, Result};

/// What the ids of writ's own marks start with. Other applications' marks are theirs to move.
const OWN_MARKS: &str = "writ";

/// The rows that a restore brings back, and those that it takes away.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Restored {
    pub inserted: u64,
    pub deleted: u64,
}

impl Transaction {
    /// Stages the files, definition and marks of `past`. The protocol stays, as it never goes down.
    pub async fn restore(&mut self, past: &Snapshot) -> Result<Restored> {
        let current = self.snapshot()?;
        past.check_writable()?;
        let shape = restored_shape(&current, past)?;
        let owned = |file: &DataFile| Arc::new(file.clone());
        let returning: Vec<_> = only_in(past.files(), current.files()).map(owned).collect();
        let leaving: Vec<_> = only_in(current.files(), past.files()).map(owned).collect();
        if let Some(missing) =
            past.first_missing(&Vec::from_iter(returning.iter().map(Arc::as_ref))).await?
        {
            let version = past.version().unwrap_or(0);
            return Err(Diagnostic::error(
                Code::Version,
                format!("version {version} cannot be restored: its file {missing} is gone"),
            )
            .help("VACUUM has removed it; choose a later version"));
        }
        let (inserted, deleted) =
            (past.count_rows(&returning).await?, current.count_rows(&leaving).await?);
        let staying = shared_rows(&current, &leaving, &returning).await?;

        let mut changes = FileChanges { replaces_all: true, ..removal(&current, &leaving) };
        if self.table.may_be_vacuumed(past, &current).await? {
            // A VACUUM that is under way has not seen this commit, and may yet delete the old files.
            let live: HashSet<_> = leaving.iter().map(|file| &file.path).collect();
            let stays = |file: &DataFile| live.contains(&file.path);
            (changes.added, changes.staged) =
                duplicate(Arc::new(past.clone()), &returning, stays).await?;
        } else {
            changes.added = returning.iter().map(|file| DataFile::clone(file)).collect();
        }
        self.stage(changes)?;
        self.reshape(shape);
        for (id, _) in
            current.marks().filter(|(id, _)| id.starts_with(OWN_MARKS) && past.mark(id).is_none())
        {
            self.unmark(id);
        }
        for (id, version) in past.marks().filter(|(id, _)| id.starts_with(OWN_MARKS)) {
            self.mark(id, version);
        }
        Ok(Restored {
            inserted: inserted.saturating_sub(staying),
            deleted: deleted.saturating_sub(staying),
        })
    }
}

/// The rows that are live on both sides of the files that differ only in their deletion vectors.
async fn shared_rows(
    table: &Snapshot,
    leaving: &[Arc<DataFile>],
    returning: &[Arc<DataFile>],
) -> Result<u64> {
    let returning: HashMap<_, _> = returning.iter().map(|file| (&file.path, file)).collect();
    let mut shared = 0;
    for old in leaving {
        if let Some(new) = returning.get(&old.path) {
            let newly_deleted = table.deleted_rows(new).await? - table.deleted_rows(old).await?;
            shared += table
                .count_rows(std::slice::from_ref(old))
                .await?
                .saturating_sub(newly_deleted.len());
        }
    }
    Ok(shared)
}

fn restored_shape(current: &Snapshot, past: &Snapshot) -> Result<Shape> {
    let now = &current.shape.metadata;
    let mut metadata = Metadata { id: now.id.clone(), ..past.shape.metadata.clone() };
    // Column ids are never reused, and the times of past commits must stay as they are.
    for key in properties::BOOKKEEPING.into_iter().chain([properties::IN_COMMIT_TIMESTAMPS]) {
        metadata.configuration.remove(key);
        metadata
            .configuration
            .extend(now.configuration.get(key).map(|value| (key.to_string(), value.clone())));
    }
    // Another engine may have dropped a feature since.
    let features = Vec::from_iter(past.shape.protocol.features());
    Shape::new(current.shape.protocol.with(&features, 1, 1)?, metadata)
}
