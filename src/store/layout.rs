//! How a table's columns lie in its Parquet files, and how to read them as the table's own types.
//!
//! A file may be older than a column, know it by another name or only by an id, and hold it in any
//! encoding that some version of Spark wrote.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Field, Fields, Int64Type, Schema, SchemaRef, TimeUnit, TimestampNanosecondType,
};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY as FIELD_ID;

use super::Definition;
use super::schema::{StoredField, StoredType};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types::{self, same_name};

/// The columns that the change data feed adds to a table's own.
pub const CHANGE_COLUMNS: [&str; 3] = ["_change_type", "_commit_version", "_commit_timestamp"];

/// What a column is known by in the files.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mapping {
    None,
    Name,
    Id,
}

#[derive(Debug)]
pub struct Layout {
    /// The columns as queries see them.
    pub logical: SchemaRef,
    /// The same columns as files have them: under mapping, with other names and ids at every depth.
    pub physical: SchemaRef,
    /// The positions of the partition columns, whose values are in the log and not in the files.
    pub partitions: Vec<usize>,
    pub(super) mapping: Mapping,
}

impl Layout {
    pub(super) fn new(
        fields: &[StoredField],
        definition: &Definition,
        mapping: Mapping,
    ) -> Result<Self> {
        let logical = definition
            .columns
            .iter()
            .map(|column| Field::new(&column.name, column.ty.to_arrow(), true));
        let partitions = definition.partitions.iter().map(|name| {
            let missing = || {
                Diagnostic::error(
                    Code::DeltaLog,
                    format!("the table's schema lacks its partition column `{name}`"),
                )
            };
            definition.position(name).ok_or_else(missing)
        });
        Ok(Self {
            logical: Arc::new(Schema::new(Fields::from_iter(logical))),
            physical: Arc::new(Schema::new(physical_fields(fields, mapping)?)),
            partitions: partitions.collect::<Result<_>>()?,
            mapping,
        })
    }

    /// For Parquet files outside any table, whose columns go by name.
    pub fn plain(schema: SchemaRef) -> Self {
        Self {
            logical: schema.clone(),
            physical: schema,
            partitions: Vec::new(),
            mapping: Mapping::None,
        }
    }

    pub fn is_mapped(&self) -> bool {
        self.mapping != Mapping::None
    }

    /// Which of a file's fields holds a column. None does if the file predates the column.
    pub fn find(&self, column: usize, file_fields: &Fields) -> Option<usize> {
        // Most files have the columns in the table's order, which spares a wide table the search.
        let wanted = self.physical.field(column);
        let in_order =
            column - self.partitions.iter().filter(|&&partition| partition < column).count();
        let is_in_order = self.mapping != Mapping::Id
            && file_fields.get(in_order).is_some_and(|field| field.name() == wanted.name());
        if is_in_order { Some(in_order) } else { self.find_field(wanted, file_fields) }
    }

    fn find_field(&self, wanted: &Field, among: &Fields) -> Option<usize> {
        if self.mapping == Mapping::Id
            && among.iter().any(|field| field.metadata().contains_key(FIELD_ID))
        {
            return among.iter().position(|field| {
                field.metadata().get(FIELD_ID) == wanted.metadata().get(FIELD_ID)
            });
        }
        let exact = among.iter().position(|field| field.name() == wanted.name());
        exact.or_else(|| among.iter().position(|field| same_name(field.name(), wanted.name())))
    }

    /// Whether a file holds a column, or a field of one, that the table no longer has.
    pub fn has_dropped(&self, file: &Schema) -> bool {
        self.has_more(file.fields(), self.physical.fields())
    }

    fn has_more(&self, stored: &Fields, known: &Fields) -> bool {
        let pairs = known.iter().filter_map(|known| Some((self.find_field(known, stored)?, known)));
        let alike =
            pairs.filter(|(at, known)| !self.is_wider(stored[*at].data_type(), known.data_type()));
        alike.count() < stored.len()
    }

    fn is_wider(&self, stored: &DataType, known: &DataType) -> bool {
        use DataType::{List, Map, Struct};
        match (stored, known) {
            (Struct(stored), Struct(known)) => self.has_more(stored, known),
            (List(stored), List(known)) => self.is_wider(stored.data_type(), known.data_type()),
            // Writers differ in what they call a map's key and value.
            (Map(stored, _), Map(known, _)) => match (stored.data_type(), known.data_type()) {
                (Struct(stored), Struct(known)) => stored
                    .iter()
                    .zip(known)
                    .any(|(stored, known)| self.is_wider(stored.data_type(), known.data_type())),
                _ => false,
            },
            _ => false,
        }
    }

    /// A column as read from a file, in the table's type.
    pub fn conform(&self, column: usize, stored: &ArrayRef) -> Result<ArrayRef> {
        let logical = self.logical.field(column);
        self.convert(stored, self.physical.field(column).data_type(), logical.data_type())
            .map_err(|error| error.context(format_args!("column `{}`", logical.name())))
    }

    fn convert(
        &self,
        stored: &ArrayRef,
        physical: &DataType,
        logical: &DataType,
    ) -> Result<ArrayRef> {
        use DataType::{List, Map, Struct, Timestamp};
        Ok(match (stored.data_type(), physical, logical) {
            (from, _, to) if from == to && !(to.is_nested() && self.is_mapped()) => stored.clone(),
            (Struct(found), Struct(physical), Struct(logical)) => {
                let stored = stored.as_struct();
                let children = physical.iter().zip(logical).map(|(physical, logical)| {
                    match self.find_field(physical, found) {
                        Some(child) => self.convert(
                            stored.column(child),
                            physical.data_type(),
                            logical.data_type(),
                        ),
                        None => Ok(new_null_array(logical.data_type(), stored.len())),
                    }
                });
                let children = children.collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(
                    logical.clone(),
                    children,
                    stored.nulls().cloned(),
                    stored.len(),
                )?)
            }
            (List(_), List(physical), List(logical)) => {
                let list = stored.as_list::<i32>();
                let values =
                    self.convert(list.values(), physical.data_type(), logical.data_type())?;
                Arc::new(ListArray::try_new(
                    logical.clone(),
                    list.offsets().clone(),
                    values,
                    list.nulls().cloned(),
                )?)
            }
            (Map(..), Map(physical, _), Map(logical, _)) => {
                let map = stored.as_map();
                let (Struct(physical), Struct(entry)) = (physical.data_type(), logical.data_type())
                else {
                    return Err(Diagnostic::internal("a map without entries"));
                };
                let part = |i: usize| {
                    self.convert(
                        map.entries().column(i),
                        physical[i].data_type(),
                        entry[i].data_type(),
                    )
                };
                let entries = StructArray::try_new(entry.clone(), vec![part(0)?, part(1)?], None)?;
                Arc::new(MapArray::try_new(
                    logical.clone(),
                    map.offsets().clone(),
                    entries,
                    map.nulls().cloned(),
                    false,
                )?)
            }
            // Arrow would round a time before 1970 up.
            (Timestamp(TimeUnit::Nanosecond, _), _, Timestamp(..)) => {
                let nanos = stored.as_primitive::<TimestampNanosecondType>();
                cast(&nanos.unary::<_, Int64Type>(|nanos| nanos.div_euclid(1000)), logical)?
            }
            // Stored instants are in UTC whatever the file calls them, so only the unit changes.
            (Timestamp(..), _, Timestamp(..)) => {
                cast(&cast(&cast(stored, &types::timestamp_ntz())?, &DataType::Int64)?, logical)?
            }
            (from, _, to) if is_stored_as(from, to) => cast(stored, to)?,
            (from, _, to) => {
                let (from, to) = (types::type_name(from), types::type_name(to));
                return Err(Diagnostic::error(
                    Code::DeltaLog,
                    format!("a data file holds {from} where the table has {to}"),
                ));
            }
        })
    }
}

/// Whether a file may hold values of the type `table` as `file`, perhaps from before a widening.
fn is_stored_as(file: &DataType, table: &DataType) -> bool {
    use DataType::*;
    match (file, table) {
        (Null, _) | (Utf8View | Binary | FixedSizeBinary(_), Utf8View | Binary) => true,
        (Date32 | Int64, Timestamp(..)) | (Float32, Float64) => true,
        (Decimal128(..) | Decimal256(..), Decimal128(..)) => true,
        (file, table) => file.is_integer() && table.is_numeric(),
    }
}

/// A cast that fails, where Arrow's default would give NULL.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn physical_fields(fields: &[StoredField], mapping: Mapping) -> Result<Fields> {
    let physical = fields.iter().map(|field| {
        let ty = physical_type(&field.ty, mapping)?;
        match (mapping, field.physical_name(), field.id()) {
            (Mapping::None, ..) => Ok(Field::new(&field.name, ty, true)),
            (_, Some(name), Some(id)) => Ok(Field::new(name, ty, true)
                .with_metadata([(FIELD_ID.into(), id.to_string())].into())),
            _ => Err(Diagnostic::error(
                Code::DeltaLog,
                format!("the table's schema does not say how `{}` is mapped", field.name),
            )),
        }
    });
    physical.collect()
}

fn physical_type(ty: &StoredType, mapping: Mapping) -> Result<DataType> {
    Ok(match ty {
        StoredType::Struct { fields } => DataType::Struct(physical_fields(fields, mapping)?),
        StoredType::Array { element_type, .. } => {
            types::array_of(physical_type(element_type, mapping)?)
        }
        StoredType::Map { key_type, value_type, .. } => {
            types::map_of(physical_type(key_type, mapping)?, physical_type(value_type, mapping)?)
        }
        StoredType::Primitive(_) => ty.to_sql()?.to_arrow(),
    })
}
