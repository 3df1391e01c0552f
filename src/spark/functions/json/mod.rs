//! JSON in strings.

mod member;
mod path;
mod read;
mod schema;
mod write;

use arrow::datatypes::DataType::Int32;

pub use self::member::{PathStep, json_path, member};
pub(super) use self::read::decimal;
use super::{Call, Function, function};
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::Zone;
use crate::spark::value::json::Json;
use crate::spark::value::pattern::Pattern;
use crate::types::{STRING, array_of};

pub const FUNCTIONS: &[Function] = &[
    function("from_json", "json STRING, schema STRING, [options]", read::from_json),
    function("to_json", "value, [options]", write::to_json),
    function("get_json_object", "json STRING, path STRING", |call| {
        call.prepared(STRING, 1, path::Path::parse, |row, path| {
            Ok(path.as_ref().and_then(|path| path.find(&Json::parse(row.str(0))?)).into())
        })
    }),
    function("schema_of_json", "json STRING", schema::schema_of_json),
    function("json_array_length", "json STRING", |call| {
        call.strict(Int32, |row| {
            Ok(if let Some(Json::Array(items)) = Json::parse(row.str(0)) {
                Some(items.len())
            } else {
                None
            })
        })
    }),
    function("json_object_keys", "json STRING", |call| {
        call.borrowing(array_of(STRING), |row| match Json::parse(row.str(0)) {
            Some(Json::Object(members)) => Ok(members.into_iter().map(|(key, _)| key).collect()),
            _ => Ok(crate::spark::Value::Null),
        })
    }),
];

/// The options of `from_json` and `to_json`.
struct Options {
    zone: Zone,
    fail_fast: bool,
    keep_nulls: bool,
    raw_controls: bool,
    /// The field that gets the text of a document that does not fit.
    corrupt_field: String,
    dates: Option<Pattern>,
    timestamps: Option<Pattern>,
}

impl Options {
    /// Reads the map in the argument at `index`, if the call has it.
    fn of(call: &mut Call, index: usize, pattern: fn(&str) -> Result<Pattern>) -> Result<Self> {
        let mut options = Self {
            zone: call.env.zone,
            fail_fast: false,
            keep_nulls: false,
            raw_controls: false,
            corrupt_field: "_corrupt_record".into(),
            dates: None,
            timestamps: None,
        };
        for (key, value) in call.options(index)? {
            match (key.to_lowercase().as_str(), value.to_lowercase().as_str()) {
                ("mode", mode @ ("permissive" | "failfast")) => {
                    options.fail_fast = mode == "failfast"
                }
                ("ignorenullfields", flag @ ("true" | "false")) => {
                    options.keep_nulls = flag == "false"
                }
                ("allowunquotedcontrolchars", flag @ ("true" | "false")) => {
                    options.raw_controls = flag == "true"
                }
                ("columnnameofcorruptrecord", _) => options.corrupt_field = value,
                // These are for reading files and for inferring types.
                ("multiline" | "primitivesasstring", "true" | "false") => {}
                ("allowsinglequotes", "true") => {}
                ("dateformat", _) => options.dates = Some(pattern(&value)?),
                ("timestampformat", _) => options.timestamps = Some(pattern(&value)?),
                ("timezone", _) => options.zone = Zone::parse(&value)?,
                _ => {
                    return Err(Diagnostic::unsupported(format_args!("the JSON option {key} = '{value}'"))
                        .help("the options are mode, columnNameOfCorruptRecord, allowUnquotedControlChars, ignoreNullFields, dateFormat, timestampFormat and timeZone"));
                }
            }
        }
        Ok(options)
    }
}
