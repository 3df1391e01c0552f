//! Decides what becomes of each file that a statement touches.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use futures::TryStreamExt;
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::arrays::differences;
use super::buckets::total_bytes;
use super::edits::{FileEdit, GroupUpdates, Updates};
use super::feed::Feed;
use super::insert::Inserter;
use super::source::{GroupPlace, SourceFile, SourceGroup};
use super::target::{Target, file_by_file};
use super::vectors::{self, Marked};
use crate::diagnostic::Result;
use crate::store::DataFile;

pub struct Applier {
    pub target: Arc<Target>,
    pub updates: Updates,
    /// Takes the updated rows that leave their file.
    pub inserter: Arc<Inserter>,
    pub feed: Option<Feed>,
}

enum Fate {
    Kept,
    Dropped,
    Rewritten(DataFile),
    Marked(Marked),
}

/// A file that has to be read to be changed.
pub struct EditedFile {
    pub applier: Arc<Applier>,
    pub edit: FileEdit,
    pub source: Arc<SourceFile>,
    /// The rows that its deletion vector hides already.
    pub hidden: RoaringTreemap,
}

impl Applier {
    /// Returns the files to add and the files to remove.
    pub async fn apply(
        self: &Arc<Self>,
        edits: Vec<FileEdit>,
    ) -> Result<(Vec<DataFile>, Vec<DataFile>)> {
        let files: Vec<_> = edits.iter().map(|edit| edit.file.clone()).collect();
        let fates =
            file_by_file(edits.into_iter().map(|edit| self.clone().fate(edit)).collect()).await?;
        let (mut added, mut removed, mut marked) = (Vec::new(), Vec::new(), Vec::new());
        for (file, fate) in files.into_iter().zip(fates) {
            match fate {
                Fate::Kept => continue,
                Fate::Dropped => {}
                Fate::Rewritten(new) => added.push(new),
                Fate::Marked(rows) => marked.push(rows),
            }
            removed.push(DataFile::clone(&file));
        }
        added.extend(vectors::write(&self.target, marked).await?);
        Ok((added, removed))
    }

    async fn fate(self: Arc<Self>, edit: FileEdit) -> Result<Fate> {
        let table = self.target.snapshot.clone();
        if edit.drops_file && self.feed.is_none() {
            return Ok(Fate::Dropped);
        }
        let hidden = table.deleted_rows(&edit.file).await?;
        let only_marks =
            table.writes_deletion_vectors() && edit.updated_rows == 0 && self.feed.is_none();
        if let Some(stored_rows) = edit.file.stored_rows().filter(|_| only_marks) {
            return Ok(marked(&edit.file, hidden | edit.deleted, stored_rows));
        }
        let file = self.open(edit, hidden).await?;
        file.record_changes().await?;
        if file.edit.drops_file {
            return Ok(Fate::Dropped);
        }
        if file.edit.deleted.is_empty() && !file.has_new_values().await? {
            return Ok(Fate::Kept);
        }
        // Moving most of a file's rows to another file costs more than rewriting it, and so does reading both.
        let live_rows = file.source.reader.rows().saturating_sub(file.hidden.len());
        if table.writes_deletion_vectors() && 2 * file.edit.updated_rows as u64 <= live_rows {
            let gone = file.move_updated_rows().await? | &file.edit.deleted | &file.hidden;
            return Ok(marked(&file.edit.file, gone, file.source.reader.rows()));
        }
        Ok(file.rewrite().await?.map_or(Fate::Dropped, Fate::Rewritten))
    }

    async fn open(
        self: Arc<Self>,
        edit: FileEdit,
        hidden: RoaringTreemap,
    ) -> Result<Arc<EditedFile>> {
        let source =
            Arc::new(SourceFile::open(self.target.snapshot.clone(), edit.file.clone()).await?);
        Ok(Arc::new(EditedFile { applier: self, edit, source, hidden }))
    }
}

fn marked(file: &DataFile, rows: RoaringTreemap, stored_rows: u64) -> Fate {
    if rows.len() >= stored_rows {
        Fate::Dropped
    } else {
        Fate::Marked(Marked { file: file.clone(), rows, stored_rows })
    }
}

impl EditedFile {
    pub fn updates(&self, group: &GroupPlace) -> Result<GroupUpdates> {
        GroupUpdates::load(
            &self.applier.updates.near(self.edit.index, &group.rows),
            self.edit.index,
            &group.rows,
        )
    }

    /// A job for each row group, with the memory that it needs: for its bytes, their copy, and its updates.
    pub fn jobs<F>(self: &Arc<Self>, job: impl Fn(Arc<Self>, GroupPlace) -> F) -> Vec<(usize, F)> {
        let size = |group: &GroupPlace| {
            2 * group.bytes + total_bytes(&self.applier.updates.near(self.edit.index, &group.rows))
        };
        self.source
            .groups()
            .into_iter()
            .map(|group| (size(&group), job(self.clone(), group)))
            .collect()
    }

    /// Whether any update gives a row a value that it does not have. The first one found ends the search.
    async fn has_new_values(&self) -> Result<bool> {
        for group in self.source.groups() {
            let pieces = self.applier.updates.near(self.edit.index, &group.rows);
            // The first few updates mostly settle it, and the others may be on disk.
            let (first, rest) = pieces.split_at(pieces.len().min(1));
            for pieces in [first, rest] {
                let _room = self.applier.target.admit(group.bytes + total_bytes(pieces)).await?;
                let updates = GroupUpdates::load(pieces, self.edit.index, &group.rows)?;
                if self.any_new_value(&group, &updates).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    async fn any_new_value(&self, group: &GroupPlace, updates: &GroupUpdates) -> Result<bool> {
        if updates.is_empty() {
            return Ok(false);
        }
        let columns =
            self.applier.updates.assigned.iter().map(|assigned| assigned.column).collect_vec();
        let stored = self.source.fetch(group, &columns).await?;
        for column in columns {
            if self.changes(column, &stored, updates, group)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the updates of a row group change any value of a column.
    pub fn changes(
        &self,
        column: usize,
        stored: &SourceGroup,
        updates: &GroupUpdates,
        group: &GroupPlace,
    ) -> Result<bool> {
        let Some(slot) = self.applier.updates.slot(column).filter(|_| !updates.is_empty()) else {
            return Ok(false);
        };
        let mut done = 0;
        for batch in stored.read(&[column], Some(updates.mask(group.len())))? {
            let (rows, old) = batch?;
            if differences(&old[0], &updates.values(slot, done..done + rows)?)?.count_set_bits() > 0
            {
                return Ok(true);
            }
            done += rows;
        }
        Ok(false)
    }

    /// Writes the updated rows to new files, and returns where they were.
    async fn move_updated_rows(self: &Arc<Self>) -> Result<RoaringTreemap> {
        let jobs = self.jobs(async |file: Arc<Self>, group: GroupPlace| {
            let updates = file.updates(&group)?;
            if !updates.is_empty() {
                let stored = file.source.fetch(&group, &file.unassigned()).await?;
                file.move_rows(&stored, &updates, &group).await?;
            }
            Ok(updates
                .positions
                .iter()
                .map(|&position| group.rows.start + position as u64)
                .collect::<RoaringTreemap>())
        });
        let (mut groups, mut moved) = (self.applier.target.in_order(jobs), RoaringTreemap::new());
        while let Some((rows, _room)) = groups.try_next().await? {
            moved |= rows;
        }
        Ok(moved)
    }

    /// Inserts the new versions of some updated rows.
    pub async fn move_rows(
        &self,
        stored: &SourceGroup,
        updates: &GroupUpdates,
        group: &GroupPlace,
    ) -> Result<()> {
        let (columns, mut done) = (self.unassigned(), 0);
        for batch in stored.read(&columns, Some(updates.mask(group.len())))? {
            let (rows, unassigned) = batch?;
            let new = self.new_rows(unassigned, updates, done..done + rows)?;
            self.applier.inserter.insert(0, new).await?;
            done += rows;
        }
        Ok(())
    }

    pub fn unassigned(&self) -> Vec<usize> {
        let columns = self.applier.target.snapshot.schema().fields().len();
        (0..columns).filter(|&column| self.applier.updates.slot(column).is_none()).collect()
    }

    /// Whole rows after some of the updates, given their unassigned columns.
    pub fn new_rows(
        &self,
        unassigned: Vec<ArrayRef>,
        updates: &GroupUpdates,
        which: std::ops::Range<usize>,
    ) -> Result<RecordBatch> {
        let schema = self.applier.target.snapshot.schema();
        let mut unassigned = unassigned.into_iter();
        let columns = (0..schema.fields().len()).filter_map(|column| {
            match self.applier.updates.slot(column) {
                Some(slot) => Some(updates.values(slot, which.clone())),
                None => unassigned.next().map(Ok),
            }
        });
        let columns = columns.try_collect()?;
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    /// The updates that take their row to another partition.
    pub fn leaving(&self, updates: &GroupUpdates) -> Result<BooleanBuffer> {
        let table = &self.applier.target.snapshot;
        let mut leaving = BooleanBuffer::new_unset(updates.len());
        for &column in &table.layout().partitions {
            if let Some(slot) = self.applier.updates.slot(column).filter(|_| !updates.is_empty()) {
                let old = table
                    .partition_value(&self.edit.file, column)?
                    .to_array_of_size(updates.len())?;
                leaving = &leaving | &differences(&old, &updates.values(slot, 0..updates.len())?)?;
            }
        }
        Ok(leaving)
    }
}
