//! Nested arrays to Parquet's flat leaves, with their definition and repetition levels.

use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use parquet::basic::Repetition;
use parquet::schema::types::Type;

use crate::diagnostic::{Diagnostic, Result};
use crate::store::write::arrays::elements;

/// The values of one leaf column, without NULLs, and where each belongs.
pub struct Leaf {
    pub values: ArrayRef,
    pub levels: Levels,
}

/// One slot for each value, NULL and empty list. On the way down a type, the slots whose definition
/// level has kept up with `depth` stand for the entries of the array at hand, in order.
#[derive(Clone)]
pub struct Levels {
    pub definition: Vec<u16>,
    /// Empty outside lists and maps.
    pub repetition: Vec<u16>,
    depth: u16,
    lists: u16,
}

pub fn shred(array: &ArrayRef, ty: &Type) -> Result<Vec<Leaf>> {
    let levels =
        Levels { definition: vec![0; array.len()], repetition: Vec::new(), depth: 0, lists: 0 };
    let mut leaves = Vec::new();
    descend(array.clone(), ty, levels, &mut leaves)?;
    Ok(leaves)
}

fn descend(
    mut array: ArrayRef,
    ty: &Type,
    mut levels: Levels,
    leaves: &mut Vec<Leaf>,
) -> Result<()> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    if ty.get_basic_info().repetition() == Repetition::OPTIONAL {
        levels.enter_optional(nulls.as_ref());
    } else if nulls.is_some() {
        return Err(Diagnostic::internal(format!(
            "NULL in the required Parquet field `{}`",
            ty.name()
        )));
    }
    if let Some(nulls) = nulls {
        array = filter(&array, &BooleanArray::new(nulls.into_inner(), None))?;
    }
    if let Some((offsets, elements)) = elements(&array) {
        levels.enter_list(offsets);
        // A map's entries are its repeated group. A list's elements are one level further in.
        let repeated = &ty.get_fields()[0];
        let is_map = matches!(array.data_type(), DataType::Map(..));
        descend(
            elements,
            if is_map { repeated } else { &repeated.get_fields()[0] },
            levels,
            leaves,
        )?;
    } else if let Some(fields) = array.as_struct_opt() {
        for (field, ty) in fields.columns().iter().zip(ty.get_fields()) {
            descend(field.clone(), ty, levels.clone(), leaves)?;
        }
    } else {
        leaves.push(Leaf { values: array, levels });
    }
    Ok(())
}

impl Levels {
    fn enter_optional(&mut self, nulls: Option<&NullBuffer>) {
        let depth = self.depth;
        match nulls {
            None => {
                self.definition.iter_mut().for_each(|level| *level += u16::from(*level == depth))
            }
            Some(nulls) => {
                let entries = self.definition.iter_mut().filter(|level| **level == depth);
                entries.zip(nulls).for_each(|(level, valid)| *level += u16::from(valid));
            }
        }
        self.depth += 1;
    }

    fn enter_list(&mut self, offsets: &OffsetBuffer<i32>) {
        self.repetition.resize(self.definition.len(), 0);
        self.lists += 1;
        let (mut definition, mut repetition) = (Vec::new(), Vec::new());
        let mut lengths = offsets.lengths();
        for (&defined, &repeated) in self.definition.iter().zip(&self.repetition) {
            let length = if defined == self.depth { lengths.next().unwrap_or(0) } else { 0 };
            definition.extend(repeat_n(defined + u16::from(length > 0), length.max(1)));
            repetition.push(repeated);
            repetition.extend(repeat_n(self.lists, length.saturating_sub(1)));
        }
        (self.definition, self.repetition) = (definition, repetition);
        self.depth += 1;
    }
}
