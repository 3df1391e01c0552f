//! A table's schema as the log stores it, and the [`Definition`] that it stands for.

mod define;
mod elements;
mod validate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use define::{Existing, define, rename_column};

use super::layout::{Layout, Mapping};
use super::log::Metadata;
use super::properties::{self, BOOKKEEPING, COLUMN_MAPPING};
use super::protocol::{Protocol, refusal};
use super::{Column, Definition};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::parse_type;
use crate::types::{Field, SqlType};

const COMMENT: &str = "comment";
const ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
/// Where Spark keeps a type with CHAR or VARCHAR in it, which the schema itself calls `string`.
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

const PRIMITIVES: &[(&str, SqlType)] = &[
    ("boolean", SqlType::Boolean),
    ("byte", SqlType::TinyInt),
    ("short", SqlType::SmallInt),
    ("integer", SqlType::Int),
    ("long", SqlType::BigInt),
    ("float", SqlType::Float),
    ("double", SqlType::Double),
    ("string", SqlType::String),
    ("binary", SqlType::Binary),
    ("date", SqlType::Date),
    ("timestamp", SqlType::Timestamp),
    ("timestamp_ntz", SqlType::TimestampNtz),
    ("void", SqlType::Void),
];

/// Everything about a table but its files: the two actions that say it, and what they mean.
#[derive(Debug)]
pub struct Shape {
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub fields: Vec<StoredField>,
    pub definition: Definition,
    pub layout: std::sync::Arc<Layout>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredField {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: StoredType,
    pub nullable: bool,
    #[serde(default)]
    pub metadata: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum StoredType {
    Struct {
        fields: Vec<StoredField>,
    },
    Array {
        element_type: Box<StoredType>,
        contains_null: bool,
    },
    Map {
        key_type: Box<StoredType>,
        value_type: Box<StoredType>,
        value_contains_null: bool,
    },
    #[serde(untagged)]
    Primitive(String),
}

impl Shape {
    pub fn new(protocol: Protocol, metadata: Metadata) -> Result<Self> {
        protocol.check_readable()?;
        if !metadata.format.provider.eq_ignore_ascii_case("parquet") {
            return Err(refusal(
                "read",
                format_args!("the file format `{}`", metadata.format.provider),
            ));
        }
        let Ok(StoredType::Struct { fields }) = serde_json::from_str(&metadata.schema_string)
        else {
            return Err(Diagnostic::error(
                Code::DeltaLog,
                "the schema in the table's log cannot be read",
            ));
        };
        let mut properties = metadata.configuration.clone();
        properties.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
        let definition = Definition {
            columns: fields.iter().map(StoredField::to_column).collect::<Result<_>>()?,
            partitions: metadata.partition_columns.clone(),
            comment: metadata.description.clone(),
            properties,
        };
        let mapping = if protocol.has("columnMapping") {
            mapping(&metadata.configuration)
        } else {
            Mapping::None
        };
        let layout = Layout::new(&fields, &definition, mapping)?.into();
        Ok(Self { protocol, metadata, fields, definition, layout })
    }

    /// Whether a property is on, and the protocol has the feature that gives it meaning.
    pub fn enables(&self, property: &str, feature: &str) -> bool {
        properties::is(&self.metadata.configuration, property, "true") && self.protocol.has(feature)
    }

    pub fn check_writable(&self) -> Result<()> {
        self.protocol.check_writable()?;
        let mut all = Vec::new();
        self.fields.iter().for_each(|field| field.flatten(&mut all));
        for field in all {
            let feature = match field
                .metadata
                .keys()
                .map(String::as_str)
                .find_map(|key| self.unhonoured(field, key))
            {
                Some(feature) => feature,
                None => continue,
            };
            return Err(refusal("write to", format_args!("{feature} (`{}`)", field.name)));
        }
        Ok(())
    }

    fn unhonoured(&self, field: &StoredField, key: &str) -> Option<&'static str> {
        match key {
            "delta.typeChanges" => Some("a widened column"),
            Column::INVARIANT if !self.fields.contains(field) => {
                Some("an invariant on a nested field")
            }
            _ => key.starts_with("delta.identity.").then_some("an identity column"),
        }
    }
}

fn mapping(properties: &properties::Properties) -> Mapping {
    match properties.get(COLUMN_MAPPING).map(|mode| mode.to_lowercase()).as_deref() {
        Some("name") => Mapping::Name,
        Some("id") => Mapping::Id,
        _ => Mapping::None,
    }
}

impl StoredField {
    pub fn id(&self) -> Option<i64> {
        self.metadata.get(ID)?.as_i64()
    }

    pub fn physical_name(&self) -> Option<&str> {
        self.metadata.get(PHYSICAL_NAME)?.as_str()
    }

    fn to_column(&self) -> Result<Column> {
        let Field { name, ty, nullable, comment } = self.to_field()?;
        let mut metadata = self.metadata.clone();
        metadata
            .retain(|key, _| ![COMMENT, ID, PHYSICAL_NAME, DECLARED_TYPE].contains(&key.as_str()));
        Ok(Column { name, ty, nullable, comment, metadata })
    }

    fn to_field(&self) -> Result<Field> {
        let text = |key| self.metadata.get(key).and_then(Value::as_str);
        let mut ty = self
            .ty
            .to_sql()
            .map_err(|error| error.context(format_args!("column `{}`", self.name)))?;
        if let Some(declared) = text(DECLARED_TYPE).and_then(|text| parse_type(text).ok()) {
            copy_lengths(&declared, &mut ty);
        }
        Ok(Field {
            name: self.name.clone(),
            ty,
            nullable: self.nullable,
            comment: text(COMMENT).map(String::from),
        })
    }

    /// Lists this field and all those within it.
    fn flatten<'a>(&'a self, into: &mut Vec<&'a StoredField>) {
        fn within<'a>(ty: &'a StoredType, into: &mut Vec<&'a StoredField>) {
            match ty {
                StoredType::Struct { fields } => {
                    fields.iter().for_each(|field| field.flatten(into))
                }
                StoredType::Array { element_type, .. } => within(element_type, into),
                StoredType::Map { key_type, value_type, .. } => {
                    [key_type, value_type].iter().for_each(|ty| within(ty, into))
                }
                StoredType::Primitive(_) => {}
            }
        }
        into.push(self);
        within(&self.ty, into);
    }
}

impl StoredType {
    pub fn to_sql(&self) -> Result<SqlType> {
        Ok(match self {
            Self::Struct { fields } => {
                SqlType::Struct(fields.iter().map(StoredField::to_field).collect::<Result<_>>()?)
            }
            Self::Array { element_type, .. } => SqlType::Array(element_type.to_sql()?.into()),
            Self::Map { key_type, value_type, .. } => {
                SqlType::Map(key_type.to_sql()?.into(), value_type.to_sql()?.into())
            }
            Self::Primitive(name) => match PRIMITIVES.iter().find(|(known, _)| known == name) {
                Some((_, ty)) => ty.clone(),
                None => match parse_type(name) {
                    Ok(ty @ (SqlType::Decimal(..) | SqlType::Varchar(_) | SqlType::Char(_))) => ty,
                    _ => return Err(refusal("read", format_args!("the type `{name}`"))),
                },
            },
        })
    }
}

/// Makes each STRING in `ty` the CHAR or VARCHAR that it was declared as.
fn copy_lengths(declared: &SqlType, ty: &mut SqlType) {
    match (declared, ty) {
        (SqlType::Char(_) | SqlType::Varchar(_), ty @ SqlType::String) => *ty = declared.clone(),
        (SqlType::Array(declared), SqlType::Array(element)) => copy_lengths(declared, element),
        (SqlType::Map(declared_key, declared_value), SqlType::Map(key, value)) => {
            copy_lengths(declared_key, key);
            copy_lengths(declared_value, value);
        }
        (SqlType::Struct(declared), SqlType::Struct(fields)) => {
            declared
                .iter()
                .zip(fields)
                .for_each(|(declared, field)| copy_lengths(&declared.ty, &mut field.ty));
        }
        _ => {}
    }
}
