//! Arrays and maps that may not hold NULL. SQL cannot declare them, but Spark's data frames do.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{filter, is_not_null};

use super::StoredType;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::Snapshot;

impl Snapshot {
    /// Refuses a NULL where the stored schema forbids one. `rows` has some of the table's columns.
    pub fn check_elements(&self, rows: &RecordBatch) -> Result<()> {
        for field in self.shape.fields.iter().filter(|field| forbids_null(&field.ty)) {
            if let Some(values) = rows.column_by_name(&field.name)
                && has_forbidden_null(&field.ty, values)?
            {
                return Err(Diagnostic::error(
                    Code::NotNull,
                    format!("the arrays and maps in `{}` cannot hold NULL", field.name),
                )
                .help("leave the NULLs out, with array_compact or map_filter"));
            }
        }
        Ok(())
    }
}

fn forbids_null(ty: &StoredType) -> bool {
    match ty {
        StoredType::Struct { fields } => fields.iter().any(|field| forbids_null(&field.ty)),
        StoredType::Array { element_type, contains_null } => {
            !contains_null || forbids_null(element_type)
        }
        StoredType::Map { key_type, value_type, value_contains_null } => {
            !value_contains_null || forbids_null(key_type) || forbids_null(value_type)
        }
        StoredType::Primitive(_) => false,
    }
}

fn has_forbidden_null(ty: &StoredType, values: &dyn Array) -> Result<bool> {
    if !forbids_null(ty) {
        return Ok(false);
    }
    // What lies under a NULL is never written.
    let values = filter(values, &is_not_null(values)?)?;
    let within = |ty, nullable: bool, children: &ArrayRef, offsets: &[i32]| {
        let children =
            children.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize);
        Ok::<_, Diagnostic>(
            (!nullable && children.null_count() > 0) || has_forbidden_null(ty, &children)?,
        )
    };
    match ty {
        StoredType::Struct { fields } => {
            let mut children = fields.iter().zip(values.as_struct().columns());
            children.try_fold(false, |found, (field, child)| {
                Ok(found || has_forbidden_null(&field.ty, child)?)
            })
        }
        StoredType::Array { element_type, contains_null } => {
            let list = values.as_list::<i32>();
            within(element_type, *contains_null, list.values(), list.offsets())
        }
        StoredType::Map { key_type, value_type, value_contains_null } => {
            let map = values.as_map();
            Ok(within(key_type, true, map.keys(), map.offsets())?
                || within(value_type, *value_contains_null, map.values(), map.offsets())?)
        }
        StoredType::Primitive(_) => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::ListArray;
    use arrow::datatypes::Int32Type;

    use super::*;

    #[test]
    fn only_a_null_element_of_a_written_row_counts() {
        let ty = StoredType::Array {
            element_type: StoredType::Primitive("integer".into()).into(),
            contains_null: false,
        };
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([
            Some(vec![Some(1)]),
            None,
            Some(vec![None]),
        ]);
        assert!(has_forbidden_null(&ty, &lists).unwrap());
        assert!(!has_forbidden_null(&ty, &lists.slice(0, 2)).unwrap());
    }
}
