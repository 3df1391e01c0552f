//! Spark 2 wrote early dates in the Julian calendar, and later versions do so on request.
//!
//! Read as they are, such values are days off. Copied into a new file, they would lose the note that
//! tells Spark how to read them. So a file that has any is refused.

use parquet::basic::ConvertedType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use crate::diagnostic::{Diagnostic, Result};

/// 1582-10-15, from which the two calendars agree.
const FIRST_SHARED_DAY: i32 = -141_427;
/// 1900-01-01, from which their time zones agree too.
const FIRST_SHARED_SECOND: i64 = -2_208_988_800;

pub fn refuse_julian(footer: &ParquetMetaData) -> Result<()> {
    let mut notes = footer.file_metadata().key_value_metadata().into_iter().flatten();
    let is_julian = notes.any(|note| match note.key.as_str() {
        "org.apache.spark.legacyDateTime" => true,
        "org.apache.spark.version" => {
            note.value.as_ref().is_some_and(|version| version.starts_with("2."))
        }
        _ => false,
    });
    let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    match is_julian.then(|| chunks.find(|chunk| is_early(chunk))).flatten() {
        Some(chunk) => Err(Diagnostic::unsupported(format_args!(
            "the early dates of `{}`, which Spark wrote in its legacy calendar",
            chunk.column_path().string()
        ))
        .help("rewrite the data in Spark, with spark.sql.parquet.datetimeRebaseModeInWrite = CORRECTED")),
        None => Ok(()),
    }
}

fn is_early(chunk: &ColumnChunkMetaData) -> bool {
    let per_second = match chunk.column_descr().converted_type() {
        ConvertedType::TIMESTAMP_MILLIS => 1_000,
        ConvertedType::TIMESTAMP_MICROS => 1_000_000,
        ConvertedType::DATE => 1,
        _ => return false,
    };
    match chunk.statistics() {
        Some(Statistics::Int32(days)) => days.min_opt().is_some_and(|day| *day < FIRST_SHARED_DAY),
        Some(Statistics::Int64(times)) => {
            times.min_opt().is_some_and(|time| *time < FIRST_SHARED_SECOND * per_second)
        }
        _ => false,
    }
}
