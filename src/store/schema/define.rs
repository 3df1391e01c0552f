//! From a [`Definition`] to the metadata and protocol that store it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{
    COMMENT, DECLARED_TYPE, ID, PHYSICAL_NAME, PRIMITIVES, Shape, StoredField, StoredType, mapping,
    validate,
};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::layout::Mapping;
use crate::store::log::{Format, Metadata, now};
use crate::store::properties::{self, Properties};
use crate::store::protocol::Protocol;
use crate::store::{Column, Definition};
use crate::types::{Field, SqlType, same_name};

/// What becomes of the rows that a table has when its definition changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Kept,
    Dropped,
}

/// The shape that stores `definition`, in place of `old` if there is one.
pub fn define(definition: &Definition, old: Option<&Shape>, rows: Existing) -> Result<Shape> {
    let stored = old.map(|old| old.metadata.configuration.clone()).unwrap_or_default();
    let mut configuration = properties::normalise(&definition.properties, &stored)?;
    configuration.retain(|key, _| !properties::BOOKKEEPING.contains(&key.as_str()));
    for key in properties::BOOKKEEPING.into_iter().chain([properties::COLUMN_MAPPING]) {
        if let Some(value) = stored.get(key) {
            configuration.entry(key.to_string()).or_insert_with(|| value.clone());
        }
    }
    let kept = old.filter(|_| rows == Existing::Kept);
    let mapping = mapping(&configuration);
    validate::definition(definition, &configuration, mapping, kept)?;

    let last_id = properties::number(&configuration, properties::MAX_COLUMN_ID).unwrap_or(0);
    let mut builder = Builder { mapped: mapping != Mapping::None, last_id };
    let fields = builder.columns(&definition.columns, kept.map_or(&[], |old| &old.fields))?;
    if builder.mapped {
        configuration.insert(properties::MAX_COLUMN_ID.into(), builder.last_id.to_string());
    }
    let protocol = protocol(
        definition,
        &mut configuration,
        old.map(|old| old.protocol.clone()).unwrap_or_default(),
    )?;
    let spelled = |name: &String| {
        definition.position(name).map(|column| definition.columns[column].name.clone())
    };
    let metadata = Metadata {
        description: definition.comment.clone(),
        schema_string: match old {
            Some(old) if old.fields == fields => old.metadata.schema_string.clone(),
            _ => schema_string(fields)?,
        },
        partition_columns: definition.partitions.iter().filter_map(spelled).collect(),
        configuration,
        ..old.map_or_else(new_metadata, |old| old.metadata.clone())
    };
    let shape = Shape::new(protocol, metadata)?;
    shape.check_writable()?;
    Ok(shape)
}

/// Gives the column or nested field at `path` another name, and leaves its physical name.
pub fn rename_column(old: &Shape, path: &[String], name: &str) -> Result<Shape> {
    fn find<'a>(fields: &'a mut [StoredField], path: &[String]) -> Option<&'a mut StoredField> {
        let (first, rest) = path.split_first()?;
        let field = fields.iter_mut().find(|field| same_name(&field.name, first))?;
        if rest.is_empty() {
            return Some(field);
        }
        let StoredType::Struct { fields } = &mut field.ty else { return None };
        find(fields, rest)
    }
    if !old.layout.is_mapped() {
        return Err(validate::needs_mapping(format!(
            "renaming `{}` needs column mapping",
            path.join(".")
        )));
    }
    let mut fields = old.fields.clone();
    find(&mut fields, path)
        .ok_or_else(|| {
            Diagnostic::error(
                Code::UnknownColumn,
                format!("the table has no column `{}`", path.join(".")),
            )
        })?
        .name = name.to_string();
    validate::not_depended_on(&old.definition, path)?;
    let mut metadata = Metadata { schema_string: schema_string(fields)?, ..old.metadata.clone() };
    for partition in metadata
        .partition_columns
        .iter_mut()
        .filter(|column| path.len() == 1 && same_name(column, &path[0]))
    {
        *partition = name.to_string();
    }
    let renamed = Shape::new(old.protocol.clone(), metadata)?;
    define(&renamed.definition, Some(&renamed), Existing::Kept)
}

fn new_metadata() -> Metadata {
    Metadata {
        id: uuid::Uuid::new_v4().to_string(),
        name: None,
        description: None,
        format: Format { provider: "parquet".into(), options: BTreeMap::new() },
        schema_string: String::new(),
        partition_columns: Vec::new(),
        configuration: BTreeMap::new(),
        created_time: Some(now()),
    }
}

fn schema_string(fields: Vec<StoredField>) -> Result<String> {
    serde_json::to_string(&StoredType::Struct { fields }).map_err(Diagnostic::internal)
}

/// Raises `old` as far as the definition needs, and takes the requests for it out of `configuration`.
fn protocol(
    definition: &Definition,
    configuration: &mut Properties,
    old: Protocol,
) -> Result<Protocol> {
    let on = |key| properties::is(configuration, key, "true");
    let any_column = |test: fn(&Column) -> bool| definition.columns.iter().any(test);
    let needs = [
        ("appendOnly", on(properties::APPEND_ONLY)),
        (
            "invariants",
            any_column(|column| {
                !column.nullable || column.metadata.contains_key(Column::INVARIANT)
            }),
        ),
        (
            "checkConstraints",
            configuration.keys().any(|key| key.starts_with(Definition::CONSTRAINT)),
        ),
        ("changeDataFeed", on(properties::CHANGE_DATA_FEED)),
        ("generatedColumns", any_column(|column| column.generated().is_some())),
        ("columnMapping", mapping(configuration) != Mapping::None),
        ("allowColumnDefaults", any_column(|column| column.default_value().is_some())),
        ("deletionVectors", on(properties::DELETION_VECTORS)),
        ("inCommitTimestamp", on(properties::IN_COMMIT_TIMESTAMPS)),
        ("timestampNtz", any_column(|column| column.ty.any(&|ty| *ty == SqlType::TimestampNtz))),
        ("typeWidening", on("delta.enableTypeWidening") && !old.has("typeWidening-preview")),
        ("v2Checkpoint", properties::is(configuration, properties::CHECKPOINT_POLICY, "v2")),
    ];
    let needed = needs.into_iter().filter_map(|(feature, needed)| needed.then_some(feature));
    let asked = configuration.keys().filter_map(|key| key.strip_prefix(properties::FEATURE));
    let version = |key| properties::number(configuration, key).unwrap_or(1);
    let features: Vec<_> = needed.chain(asked).collect();
    let protocol = old.with(
        &features,
        version(properties::READER_VERSION),
        version(properties::WRITER_VERSION),
    )?;
    configuration.retain(|key, _| {
        !key.starts_with(properties::FEATURE)
            && key != properties::READER_VERSION
            && key != properties::WRITER_VERSION
    });
    Ok(protocol)
}

/// Builds stored fields. Each inherits from the old field of its name what a definition does not say.
struct Builder {
    mapped: bool,
    last_id: i64,
}

impl Builder {
    fn columns(&mut self, columns: &[Column], old: &[StoredField]) -> Result<Vec<StoredField>> {
        let old: HashMap<_, _> = old.iter().map(|field| (field.name.as_str(), field)).collect();
        let stored = columns.iter().map(|Column { name, ty, nullable, comment, metadata }| {
            let field = Field {
                name: name.clone(),
                ty: ty.clone(),
                nullable: *nullable,
                comment: comment.clone(),
            };
            let mut stored =
                self.field(&field, old.get(name.as_str()).copied(), metadata.clone())?;
            if ty.any(&|ty| matches!(ty, SqlType::Char(_) | SqlType::Varchar(_))) {
                let declared = if matches!(stored.ty, StoredType::Primitive(_)) {
                    ty.to_string().to_lowercase()
                } else {
                    ty.to_string()
                };
                stored.metadata.insert(DECLARED_TYPE.into(), declared.into());
            }
            Ok(stored)
        });
        stored.collect()
    }

    fn field(
        &mut self,
        field: &Field,
        old: Option<&StoredField>,
        mut metadata: BTreeMap<String, Value>,
    ) -> Result<StoredField> {
        metadata.retain(|key, _| ![COMMENT, ID, PHYSICAL_NAME].contains(&key.as_str()));
        metadata.extend(field.comment.clone().map(|comment| (COMMENT.into(), comment.into())));
        if self.mapped {
            let id = old.and_then(StoredField::id).unwrap_or(self.last_id + 1);
            self.last_id = self.last_id.max(id);
            // A column that existed before mapping was turned on is in the files under its own name.
            let physical_name = match old {
                Some(old) => old.physical_name().unwrap_or(&old.name).to_string(),
                None => format!("col-{}", uuid::Uuid::new_v4()),
            };
            metadata.extend([(ID.into(), id.into()), (PHYSICAL_NAME.into(), physical_name.into())]);
        }
        let ty = self.ty(&field.ty, old.map(|old| &old.ty));
        let ty = ty.map_err(|error| error.context(format_args!("column `{}`", field.name)))?;
        Ok(StoredField { name: field.name.clone(), ty, nullable: field.nullable, metadata })
    }

    fn ty(&mut self, ty: &SqlType, old: Option<&StoredType>) -> Result<StoredType> {
        Ok(match ty {
            SqlType::Struct(fields) => {
                let old =
                    if let Some(StoredType::Struct { fields }) = old { &fields[..] } else { &[] };
                let fields = fields.iter().map(|field| {
                    let old = old.iter().find(|old| old.name == field.name);
                    self.field(field, old, old.map(|old| old.metadata.clone()).unwrap_or_default())
                });
                StoredType::Struct { fields: fields.collect::<Result<_>>()? }
            }
            SqlType::Array(element) => {
                let (old, contains_null) = match old {
                    Some(StoredType::Array { element_type, contains_null }) => {
                        (Some(&**element_type), *contains_null)
                    }
                    _ => (None, true),
                };
                StoredType::Array { element_type: self.ty(element, old)?.into(), contains_null }
            }
            SqlType::Map(key, value) => {
                let (old_key, old_value, value_contains_null) = match old {
                    Some(StoredType::Map { key_type, value_type, value_contains_null }) => {
                        (Some(&**key_type), Some(&**value_type), *value_contains_null)
                    }
                    _ => (None, None, true),
                };
                let (key_type, value_type) =
                    (self.ty(key, old_key)?.into(), self.ty(value, old_value)?.into());
                StoredType::Map { key_type, value_type, value_contains_null }
            }
            SqlType::Decimal(precision, scale) => {
                StoredType::Primitive(format!("decimal({precision},{scale})"))
            }
            SqlType::Char(_) | SqlType::Varchar(_) => StoredType::Primitive("string".into()),
            _ => match PRIMITIVES.iter().find(|(_, known)| known == ty) {
                Some((name, _)) if *ty != SqlType::Void || old.is_some() => {
                    StoredType::Primitive(name.to_string())
                }
                _ => {
                    return Err(Diagnostic::error(
                        Code::TypeMismatch,
                        format!("a Delta table cannot store the type {ty}"),
                    )
                    .help("give the column another type, with CAST(.. AS ..)"));
                }
            },
        })
    }
}
