//! The options of `read_files` and `COPY INTO`, under Databricks's names.

use std::fmt;

use arrow::datatypes::DataType;
use encoding_rs::Encoding;
use itertools::{Either, Itertools};

use super::Names;
use super::hints::NestedHint;
use super::values::{DecimalMark, Spelling};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::spark::Zone;
use crate::spark::value::pattern::Pattern;
use crate::spark::value::timestamp::Written;
use crate::syntax::{parse_columns, parse_hints};
use crate::types::{Field, SqlType, same_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    Parquet,
}

impl Format {
    /// Formats that Databricks reads and writ does not.
    pub const REFUSED: [&str; 6] = ["avro", "orc", "text", "xml", "binaryFile", "excel"];

    pub fn named(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "parquet" => Ok(Self::Parquet),
            "delta" => {
                Err(bad("a Delta table is not a file format").help("read it as delta.`path`"))
            }
            _ => Err(Diagnostic::unsupported(format_args!("the file format `{name}`"))
                .help("the formats are csv, json and parquet")),
        }
    }

    pub fn of_file(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1 {
            "csv" | "tsv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "CSV",
            Self::Json => "JSON",
            Self::Parquet => "Parquet",
        })
    }
}

/// What was asked for. `None` leaves the choice to the default, or to what each file shows.
#[derive(Default)]
pub struct Options {
    pub format: Option<Format>,
    pub schema: Option<Vec<Field>>,
    pub hints: Vec<Field>,
    pub nested_hints: Vec<NestedHint>,
    pub infer_types: Option<bool>,
    pub merge_schema: bool,
    pub rescued_column: Option<String>,
    pub encoding: Option<&'static Encoding>,
    pub spelling: Spelling,

    pub name_filter: Option<String>,
    pub modified_after: Option<i64>,
    pub modified_before: Option<i64>,
    /// The folder names that become columns.
    pub partition_columns: Option<Vec<String>>,

    pub header: Option<bool>,
    pub separator: Option<String>,
    pub quote: Option<Option<u8>>,
    pub escape: Option<Option<u8>>,
    pub comment: Option<u8>,
    pub skip_rows: Option<usize>,
    pub null_value: String,
    pub trim_start: Option<bool>,
    pub trim_end: bool,

    pub infer_timestamps: bool,
    pub primitives_as_string: bool,

    /// The options given that only some formats have.
    particular: Vec<(&'static str, &'static [Format])>,
}

type Setter = fn(&mut Options, &str) -> Result<()>;

const ANY: &[Format] = &[Format::Csv, Format::Json, Format::Parquet];
const TEXT: &[Format] = &[Format::Csv, Format::Json];
const CSV: &[Format] = &[Format::Csv];
const JSON: &[Format] = &[Format::Json];

macro_rules! set {
    ($($field:ident).+ = |$text:ident| $value:expr) => {
        |options, $text| {
            options.$($field).+ = $value;
            Ok(())
        }
    };
}

/// Each option's names, the formats that have it, and what it sets.
const OPTIONS: &[(&[&str], &[Format], Setter)] = &[
    (&["format"], ANY, set!(format = |text| Some(Format::named(text)?))),
    (&["schema"], ANY, set!(schema = |text| Some(columns(text)?))),
    (&["schemaHints"], ANY, hints),
    (&["inferColumnTypes", "inferSchema"], ANY, set!(infer_types = |text| Some(flag(text)?))),
    (&["mergeSchema"], ANY, set!(merge_schema = |text| flag(text)?)),
    (&["rescuedDataColumn"], ANY, set!(rescued_column = |text| Some(filled(text)?))),
    (&["schemaEvolutionMode"], ANY, |_, text| one_of(text, &["none"])),
    (&["mode"], ANY, |_, text| {
        let help = "writ drops no row; rescuedDataColumn sets aside the values that do not fit";
        one_of(text, &["FAILFAST", "PERMISSIVE"]).map_err(|error| error.help(help))
    }),
    (&["ignoreCorruptFiles"], ANY, |_, text| one_of(text, &["false"])),
    (&["ignoreMissingFiles"], ANY, |_, text| one_of(text, &["false"])),
    (&["pathGlobFilter", "fileNamePattern"], ANY, set!(name_filter = |text| Some(filled(text)?))),
    (&["modifiedAfter"], ANY, |options, text| {
        options.modified_after = Some(instant(text, options.spelling.zone)?);
        Ok(())
    }),
    (&["modifiedBefore"], ANY, |options, text| {
        options.modified_before = Some(instant(text, options.spelling.zone)?);
        Ok(())
    }),
    (&["recursiveFileLookup"], ANY, |options, text| {
        if flag(text)? {
            options.partition_columns.get_or_insert_default();
        }
        Ok(())
    }),
    (&["partitionColumns"], ANY, set!(partition_columns = |text| Some(names(text)))),
    (&["timeZone"], ANY, set!(spelling.zone = |text| Zone::parse(text)?)),
    (&["encoding", "charset"], TEXT, set!(encoding = |text| Some(encoding(text)?))),
    // A line break inside quotes or between JSON tokens never ends a record, asked for or not.
    (&["multiLine"], TEXT, |_, text| flag(text).map(drop)),
    (&["lineSep"], TEXT, |_, text| one_of(text, &["\n", "\r\n", "\r"])),
    (&["dateFormat"], TEXT, set!(spelling.dates = |text| Some(Pattern::for_reading(text)?))),
    (
        &["timestampFormat"],
        TEXT,
        set!(spelling.timestamps = |text| Some(Pattern::for_reading(text)?)),
    ),
    (
        &["timestampNTZFormat"],
        TEXT,
        set!(spelling.local_timestamps = |text| Some(Pattern::for_reading(text)?)),
    ),
    (&["locale"], TEXT, set!(spelling.decimal_mark = |text| Some(DecimalMark::of(text)?))),
    (&["samplingRatio"], TEXT, |_, text| one_of(text, &["1", "1.0"])),
    (&["readerCaseSensitive"], ANY, |_, text| one_of(text, &["false"])),
    (&["enforceSchema"], CSV, |_, text| one_of(text, &["false"])),
    (&["preferDate"], CSV, |_, text| one_of(text, &["true"])),
    (&["emptyValue"], CSV, |_, text| one_of(text, &[""])),
    (&["nanValue"], CSV, |_, text| one_of(text, &["NaN"])),
    (&["allowSingleQuotes"], JSON, |_, text| one_of(text, &["true"])),
    (&["header"], CSV, set!(header = |text| Some(flag(text)?))),
    (&["sep", "delimiter"], CSV, set!(separator = |text| Some(separator(text)?))),
    (&["quote"], CSV, set!(quote = |text| Some(character(text)?))),
    (&["escape"], CSV, set!(escape = |text| Some(character(text)?))),
    (&["comment"], CSV, set!(comment = |text| character(text)?)),
    (&["skipRows"], CSV, set!(skip_rows = |text| Some(count(text)?))),
    (&["nullValue"], CSV, set!(null_value = |text| text.to_string())),
    (&["ignoreLeadingWhiteSpace"], CSV, set!(trim_start = |text| Some(flag(text)?))),
    (&["ignoreTrailingWhiteSpace"], CSV, set!(trim_end = |text| flag(text)?)),
    (&["inferTimestamp"], JSON, set!(infer_timestamps = |text| flag(text)?)),
    (&["primitivesAsString"], JSON, set!(primitives_as_string = |text| flag(text)?)),
];

impl Options {
    pub fn parse(given: &[(String, String)], zone: Zone) -> Result<Self> {
        let mut options = Self::default();
        options.spelling.zone = zone;
        let mut found = Vec::new();
        for (name, value) in given {
            let is_named = |names: &[&str]| names.iter().any(|known| same_name(known, name));
            let option = OPTIONS.iter().find(|(names, ..)| is_named(names));
            let (names, formats, set) = option.ok_or_else(|| unknown(name))?;
            if found.iter().any(|&(first, earlier, _)| first == names[0] && earlier != value) {
                return Err(bad(format!("the option `{}` is given twice", names[0]))
                    .help("keep one of the two"));
            }
            found.push((names[0], value, set));
            options.particular.push((names[0], formats));
        }
        // The zone goes first, since other options are read in it.
        found.sort_by_key(|(name, ..)| *name != "timeZone");
        for (name, value, set) in found {
            set(&mut options, value)
                .map_err(|error| error.context(format_args!("option `{name}`")))?;
        }
        Ok(options)
    }

    /// Refuses an option that would have no effect on this format.
    pub fn check_for(&self, format: Format) -> Result<()> {
        if format != Format::Json && !self.nested_hints.is_empty() {
            return Err(Diagnostic::unsupported(format_args!(
                "hints for nested fields of {format} files"
            ))
            .help("give the whole column's type, or cast the field in the SELECT"));
        }
        // Scripts often pass `header` whatever the format, and the others do name their columns.
        let is_harmless = |name: &str| name == "header" && self.header == Some(true);
        let mut given = self.particular.iter();
        match given.find(|(name, formats)| !formats.contains(&format) && !is_harmless(name)) {
            Some((name, _)) => Err(bad(format!("{format} files have no option `{name}`"))
                .help("take the option out, or name another format")),
            None => Ok(()),
        }
    }

    /// A column's type under the hints for its parts.
    pub fn hinted(&self, column: &str, ty: DataType) -> Result<DataType> {
        let mut hints = self.nested_hints.iter().filter(|hint| same_name(&hint.column, column));
        hints.try_fold(ty, |ty, hint| {
            let mut ty = SqlType::from_arrow(&ty)?;
            hint.apply(&mut ty);
            Ok(ty.to_arrow())
        })
    }

    /// The type that `schema` or `schemaHints` gives a column.
    pub fn declared(&self, name: &str) -> Option<&Field> {
        let mut fields = self.hints.iter().chain(self.schema.iter().flatten());
        fields.find(|field| same_name(&field.name, name))
    }
}

pub fn option_names() -> impl Iterator<Item = &'static str> {
    OPTIONS.iter().flat_map(|(names, ..)| names.iter().copied())
}

fn bad(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::File, message)
}

fn unknown(name: &str) -> Diagnostic {
    Diagnostic::unsupported(format_args!("the file option `{name}`"))
        .help(format!("the options are {}", itertools::join(option_names(), ", ")))
        .maybe_help(did_you_mean(name, option_names()))
}

fn flag(text: &str) -> Result<bool> {
    let flag = text.trim().to_ascii_lowercase().parse();
    flag.map_err(|_| bad(format!("{text:?} is neither true nor false")))
}

fn count(text: &str) -> Result<usize> {
    text.trim().parse().map_err(|_| bad(format!("{text:?} is not a count")))
}

fn filled(text: &str) -> Result<String> {
    if text.is_empty() { Err(bad("it is empty")) } else { Ok(text.to_string()) }
}

fn one_of(text: &str, supported: &[&str]) -> Result<()> {
    if supported.iter().any(|value| value.eq_ignore_ascii_case(text)) {
        return Ok(());
    }
    Err(Diagnostic::unsupported(format_args!("the value {text:?}")).help(format!(
        "here it is always {}",
        itertools::join(supported.iter().map(|value| format!("{value:?}")), " or ")
    )))
}

fn names(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

fn columns(ddl: &str) -> Result<Vec<Field>> {
    let fields =
        parse_columns(ddl).map_err(|error| like(error, "id INT, place STRUCT<zip: STRING>"))?;
    refuse_repeats(&fields)?;
    Ok(fields)
}

fn hints(options: &mut Options, ddl: &str) -> Result<()> {
    let all = parse_hints(ddl).map_err(|error| like(error, "id INT, place.zip STRING"))?;
    (options.hints, options.nested_hints) = all.into_iter().partition_map(|(parents, field)| {
        let Some((column, between)) = parents.split_first() else { return Either::Left(field) };
        let path = between.iter().cloned().chain([field.name]).collect();
        Either::Right(NestedHint { column: column.clone(), path, ty: field.ty })
    });
    refuse_repeats(&options.hints)
}

fn like(error: Diagnostic, example: &str) -> Diagnostic {
    match error.help {
        Some(_) => error,
        None => error.help(format!("list columns with their types, as in '{example}'")),
    }
}

fn refuse_repeats(fields: &[Field]) -> Result<()> {
    let mut names = Names::default();
    match fields.iter().enumerate().find(|(index, field)| names.add(&field.name) != *index) {
        Some((_, field)) => Err(bad(format!("it names `{}` twice", field.name))),
        None => Ok(()),
    }
}

fn instant(text: &str, zone: Zone) -> Result<i64> {
    Written::parse(text).and_then(|written| written.instant(zone)).ok_or_else(|| {
        bad(format!("{text:?} is not a timestamp")).help("write '2024-01-31 18:00:00'")
    })
}

fn encoding(text: &str) -> Result<&'static Encoding> {
    let labels = [text.to_string(), text.replace('_', "-"), text.replace(['-', '_'], "")];
    let known =
        labels.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    known.ok_or_else(|| {
        Diagnostic::unsupported(format_args!("the encoding {text:?}"))
            .help("some that it reads are UTF-8, UTF-16LE, ISO-8859-1, windows-1252 and Shift_JIS")
    })
}

fn separator(text: &str) -> Result<String> {
    if text.contains(['\n', '\r']) {
        return Err(bad("a line break cannot stand between fields"));
    }
    // Spark takes a backslash and a `t` for a tab.
    filled(&text.replace("\\t", "\t"))
}

/// One ASCII character, or none.
fn character(text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] | [0] => Ok(None),
        [byte] if !b"\r\n ".contains(byte) => Ok(Some(*byte)),
        _ => {
            Err(bad(format!("{text:?} is not one visible ASCII character")).help("'' turns it off"))
        }
    }
}
