//! The columns that come from a file's place: folders such as `year=2024`, and `_metadata`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::infer::Kind;
use super::values::Spelling;
use super::{Names, Source, SourceFile};
use crate::diagnostic::Result;
use crate::spark::{Builder, Value};
use crate::types::{self, same_name};

/// The name of the column that describes each row's file.
pub const METADATA: &str = "_metadata";
const HIDDEN: &str = "writ.hidden";
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Whether `*` leaves this column out.
pub fn is_hidden(field: &Field) -> bool {
    field.metadata().contains_key(HIDDEN)
}

/// `_metadata`, with a row for each file.
pub fn metadata(files: &[SourceFile]) -> Result<(Field, ArrayRef)> {
    let text = |of: fn(&SourceFile) -> &str| {
        Arc::new(StringViewArray::from_iter_values(files.iter().map(of)))
    };
    let long =
        |of: fn(&SourceFile) -> i64| Arc::new(Int64Array::from_iter_values(files.iter().map(of)));
    let modified = files.iter().map(|file| file.modified.timestamp_micros());
    let modified =
        TimestampMicrosecondArray::from_iter_values(modified).with_data_type(types::timestamp());
    let parts: [(&str, ArrayRef); 6] = [
        ("file_path", text(|file| file.location.url().as_str())),
        ("file_name", text(SourceFile::name)),
        ("file_size", long(|file| file.size as i64)),
        ("file_block_start", long(|_| 0)),
        ("file_block_length", long(|file| file.size as i64)),
        ("file_modification_time", Arc::new(modified)),
    ];
    let fields =
        parts.iter().map(|(name, values)| Field::new(*name, values.data_type().clone(), true));
    let values: ArrayRef = Arc::new(StructArray::try_new(
        fields.collect(),
        parts.map(|(_, values)| values).into(),
        None,
    )?);
    let field = Field::new(METADATA, values.data_type().clone(), true);
    Ok((field.with_metadata([(HIDDEN.into(), String::new())].into()), values))
}

/// The `name=value` folders between the path that was read and a file.
fn folders(file: &SourceFile) -> impl Iterator<Item = (String, String)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = file.levels.iter().dropping_back(1).filter_map(|folder| folder.split_once('='));
    folders
        .filter(|(name, _)| !name.is_empty())
        .map(move |(name, value)| (decode(name), decode(value)))
}

fn value(file: &SourceFile, column: &str) -> Option<String> {
    let (_, value) = folders(file).filter(|(name, _)| same_name(name, column)).last()?;
    Some(value).filter(|value| !value.is_empty() && value != NULL_FOLDER)
}

impl Source {
    pub fn partition_names(&self) -> Names {
        match &self.options.partition_columns {
            Some(names) => names.iter().collect(),
            None => self.files.iter().flat_map(folders).map(|(name, _)| name).collect(),
        }
    }

    /// A partition column, with a row for each file.
    pub fn partition(&self, name: &str, ty: Option<DataType>) -> Result<(Field, ArrayRef)> {
        // Programs name these folders, so the options about how people write values do not apply.
        let spelling = Spelling { zone: self.options.spelling.zone, ..Spelling::default() };
        let texts: Vec<_> = self.files.iter().map(|file| value(file, name)).collect();
        let widen = |kind: Kind, text: &String| match text.as_bytes() {
            // `month=01` is a number.
            [b'0', b'0'..=b'9'] => kind.join(Kind::Int, &spelling),
            _ => kind.widen(text, &spelling),
        };
        let ty =
            ty.unwrap_or_else(|| texts.iter().flatten().fold(Kind::Nothing, widen).data_type());
        let mut values = Builder::new(&ty, texts.len());
        for (text, file) in texts.iter().zip(&self.files) {
            let parse = |text| {
                let mut is_lossy = false;
                spelling.parse(text, &ty, &mut is_lossy).filter(|_| !is_lossy).ok_or_else(|| {
                    spelling
                        .misfit(text, &ty)
                        .context(format_args!("{}, folder `{name}=`", file.shown))
                })
            };
            values.push(text.as_deref().map_or(Ok(Value::Null), parse)?)?;
        }
        Ok((Field::new(name, ty, true), values.finish()?))
    }
}
