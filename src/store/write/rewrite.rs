//! Writes a file anew, encoding as little of it as possible.
//!
//! A row group that loses rows is encoded in full. In any other, a column is encoded only if one of
//! its values changes, or if the old file lays it out in a way of its own. All other chunks are copied.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave};
use futures::TryStreamExt;
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use super::apply::EditedFile;
use super::edits::{GroupUpdates, mask_within};
use super::encode::{Chunk, FileSchema, column_by_column};
use super::file::{Kind, ParquetFile};
use super::source::{GroupPlace, SourceGroup};
use crate::diagnostic::Result;
use crate::store::DataFile;

/// The columns of the new file.
struct Plan {
    schema: FileSchema,
    /// Whether the old file's chunks of each column can stand in the new one.
    copyable: Vec<bool>,
}

struct EditedGroup {
    file: Arc<EditedFile>,
    plan: Arc<Plan>,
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
            let Some(mut chunks) = chunks else { continue };
            // A file has an offset index for every chunk or for none.
            if !self.source.has_offset_index() {
                for Chunk { description, .. } in &mut chunks {
                    (description.offset_index, description.column_index) = (None, None);
                }
            }
            let file = match &mut new {
                Some(file) => file,
                None => {
                    let partition = self.edit.file.partition_values.clone();
                    new.insert(ParquetFile::new(
                        target.clone(),
                        Kind::Data,
                        partition,
                        &plan.schema,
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

    fn plan(&self) -> Result<Plan> {
        let (target, updates) = (&self.applier.target, &self.applier.updates);
        let stored_types: Vec<_> =
            target.stored.iter().map(|&column| self.source.stored_type(column)).collect();
        let fields = target.file_fields().into_iter().zip(&target.stored).zip(&stored_types).map(
            |((field, &column), stored)| {
                // A required column has no levels in its pages, so its chunks can be copied only if it stays required.
                let gains_nulls =
                    updates.slot(column).is_some_and(|slot| updates.assigned[slot].has_nulls);
                field.with_nullable(
                    gains_nulls
                        || stored.is_none_or(|ty| {
                            ty.get_basic_info().repetition() != Repetition::REQUIRED
                        }),
                )
            },
        );
        let schema = FileSchema::new(fields.collect())?;
        let types = stored_types.iter().zip(schema.parquet.root_schema().get_fields());
        let copyable = types
            .map(|(stored, new)| stored.is_some_and(|stored| same_layout(stored, new)))
            .collect();
        Ok(Plan { schema, copyable })
    }

    async fn rewrite_group(
        self: Arc<Self>,
        plan: Arc<Plan>,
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
            && self.plan.copyable[position]
            && !self.file.changes(column, &self.stored, &self.updates, &self.place)?
        {
            return self
                .stored
                .copy(column, &schema.parquet.columns()[schema.leaves[position].clone()]);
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

/// Whether pages written for one type mean the same under the other.
fn same_layout(stored: &Type, new: &Type) -> bool {
    let annotation = |ty: &Type| match ty.get_basic_info().converted_type() {
        ConvertedType::INT_32 | ConvertedType::INT_64 | ConvertedType::MAP_KEY_VALUE => {
            ConvertedType::NONE
        }
        other => other,
    };
    let repetition = new.get_basic_info().repetition();
    if stored.get_basic_info().repetition() != repetition || annotation(stored) != annotation(new) {
        return false;
    }
    match (stored, new) {
        (Type::GroupType { fields: stored, .. }, Type::GroupType { fields, .. }) => {
            // Writers differ in what they call the parts of lists and maps. Only a struct's names matter.
            let is_struct =
                annotation(new) == ConvertedType::NONE && repetition != Repetition::REPEATED;
            let same = |(stored, new): (&Arc<Type>, &Arc<Type>)| {
                (!is_struct || stored.name() == new.name()) && same_layout(stored, new)
            };
            stored.len() == fields.len() && stored.iter().zip(fields).all(same)
        }
        (
            Type::PrimitiveType { physical_type, type_length, scale, .. },
            Type::PrimitiveType {
                physical_type: new_type,
                type_length: new_length,
                scale: new_scale,
                ..
            },
        ) => {
            let is_fixed = *new_type == parquet::basic::Type::FIXED_LEN_BYTE_ARRAY;
            let is_decimal = annotation(new) == ConvertedType::DECIMAL;
            physical_type == new_type
                && (!is_fixed || type_length == new_length)
                && (!is_decimal || scale == new_scale)
        }
        _ => false,
    }
}
