//! Writes a file anew, encoding as little of it as possible.
//!
//! A row group that loses rows is encoded in full. In any other, a column is encoded only if one of
//! its values changes, or if the old file lays it out in a way of its own. All other chunks are copied.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave};
use futures::TryStreamExt;

use super::apply::EditedFile;
use super::edits::{GroupUpdates, mask_within};
use super::encode::{Chunk, column_by_column};
use super::file::{Kind, ParquetFile};
use super::source::{GroupPlace, SourceGroup};
use super::splice::Splice;
use crate::diagnostic::Result;
use crate::store::DataFile;

struct EditedGroup {
    file: Arc<EditedFile>,
    plan: Arc<Splice>,
    place: GroupPlace,
    stored: SourceGroup,
    updates: GroupUpdates,
    /// The rows that stay, unless all do.
    kept: Option<BooleanBuffer>,
}

impl EditedFile {
    /// The new file, if any row is left for it.
    pub async fn rewrite(self: &Arc<Self>) -> Result<Option<DataFile>> {
        let (target, plan) = (&self.applier.target, Arc::new(self.plan()?));
        let mut groups =
            target.in_order(self.jobs(|file, group| file.rewrite_group(plan.clone(), group)));
        let mut new = None;
        while let Some((chunks, _room)) = groups.try_next().await? {
            let Some(chunks) = chunks else { continue };
            let file = match &mut new {
                Some(file) => file,
                None => {
                    let partition = self.edit.file.partition_values.clone();
                    new.insert(ParquetFile::new(
                        target.clone(),
                        Kind::Data,
                        partition,
                        plan.schema.clone(),
                    )?)
                }
            };
            file.append(chunks).await?;
        }
        match new {
            Some(file) => file.finish().await.map(Some),
            None => Ok(None),
        }
    }

    fn plan(&self) -> Result<Splice> {
        let (target, updates) = (&self.applier.target, &self.applier.updates);
        let reader = &self.source.reader;
        let fields = target.stored.iter().map(|&column| {
            let gains_nulls =
                updates.slot(column).is_some_and(|slot| updates.assigned[slot].has_nulls);
            self.source.fields[column].filter(|&field| !(gains_nulls && reader.is_required(field)))
        });
        Splice::new(target, reader, &fields.collect::<Vec<_>>())
    }

    async fn rewrite_group(
        self: Arc<Self>,
        plan: Arc<Splice>,
        place: GroupPlace,
    ) -> Result<Option<Vec<Chunk>>> {
        let mut gone =
            &mask_within(&self.hidden, &place.rows) | &mask_within(&self.edit.deleted, &place.rows);
        if gone.count_set_bits() == place.len() {
            return Ok(None);
        }
        let stored = self.source.fetch(&place, &self.applier.target.stored).await?;
        let updates = self.updates(&place)?;
        let leaving = updates.filter(&self.leaving(&updates)?);
        if !leaving.is_empty() {
            self.move_rows(&stored, &leaving, &place).await?;
            gone = &gone | &leaving.mask(place.len());
        }
        let kept = match gone.count_set_bits() {
            0 => None,
            all if all == place.len() => return Ok(None),
            _ => Some(!&gone),
        };
        let (columns, rows) = (plan.copyable.len(), place.len());
        let group = EditedGroup { file: self, plan, place, stored, updates, kept };
        column_by_column(columns, rows, move |position| group.chunks(position)).await.map(Some)
    }
}

impl EditedGroup {
    /// The chunks of the column at `position` in the new file.
    fn chunks(&self, position: usize) -> Result<Vec<Chunk>> {
        let (column, schema) = (self.file.applier.target.stored[position], &self.plan.schema);
        if self.kept.is_none()
            && let Some(field) = self.plan.copyable[position]
            && !self.file.changes(column, &self.stored, &self.updates, &self.place)?
        {
            return self.plan.copy(&self.stored.chunks, field, position);
        }
        let (columns, slot, mut next) = ([column], self.file.applier.updates.slot(column), 0);
        let edited = self.stored.read(&columns, None)?.map(|batch| {
            let (rows, old) = batch?;
            next += rows;
            self.edited(&old[0], next - rows, slot)
        });
        schema.encode(position, edited)
    }

    /// The values from row `start` on, after their updates and deletes.
    fn edited(&self, old: &ArrayRef, start: usize, slot: Option<usize>) -> Result<ArrayRef> {
        let positions = &self.updates.positions;
        let first_from = |row| positions.partition_point(|&position| position < row);
        let updates = first_from(start)..first_from(start + old.len());
        let values = match slot {
            Some(slot) if updates.len() == old.len() => self.updates.values(slot, updates)?,
            Some(slot) if !updates.is_empty() => {
                let mut picks: Vec<_> = (0..old.len()).map(|row| (0, row)).collect();
                for (update, position) in positions[updates.clone()].iter().enumerate() {
                    picks[position - start] = (1, update);
                }
                interleave(&[old, &self.updates.values(slot, updates)?], &picks)?
            }
            _ => old.clone(),
        };
        match &self.kept {
            Some(kept) => {
                Ok(filter(&values, &BooleanArray::new(kept.slice(start, old.len()), None))?)
            }
            None => Ok(values),
        }
    }
}
