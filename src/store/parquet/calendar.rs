//! Spark 2 wrote early dates in the Julian calendar, and later versions do so on request.
//!
//! Read as they are, such values are days off. Copied into a new file, they would lose the note that
//! tells Spark how to read them. So a file that has any is refused.

use arrow::array::{ArrayData, RecordBatch, TimestampMicrosecondArray};
use arrow::compute::min;
use arrow::datatypes::{DataType, TimeUnit};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use crate::diagnostic::{Diagnostic, Result};

/// 1582-10-15, from which the two calendars agree.
const FIRST_SHARED_DAY: i32 = -141_427;
/// 1900-01-01, from which their time zones agree too.
const FIRST_SHARED_SECOND: i64 = -2_208_988_800;
const FIRST_SHARED_MICROSECOND: i64 = FIRST_SHARED_SECOND * 1_000_000;

/// Refuses a file by its statistics.
pub fn refuse_julian(footer: &ParquetMetaData) -> Result<()> {
    if !is_legacy(footer, "org.apache.spark.legacyDateTime", &["2."]) {
        return Ok(());
    }
    let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    match chunks.find(|chunk| is_early(chunk)) {
        Some(chunk) => Err(refusal(&chunk.column_path().string(), "datetimeRebaseModeInWrite")),
        None => Ok(()),
    }
}

/// Whether a file's timestamps must be looked at, since INT96 has no statistics.
pub fn has_julian_int96(footer: &ParquetMetaData) -> bool {
    let leaves = footer.file_metadata().schema_descr().columns();
    is_legacy(footer, "org.apache.spark.legacyINT96", &["2.", "3.0."])
        && leaves.iter().any(|leaf| leaf.physical_type() == Type::INT96)
}

pub fn refuse_early_times(rows: &RecordBatch) -> Result<()> {
    fn has_early_time(values: &ArrayData) -> bool {
        if !matches!(values.data_type(), DataType::Timestamp(TimeUnit::Microsecond, _)) {
            return values.child_data().iter().any(has_early_time);
        }
        min(&TimestampMicrosecondArray::from(values.clone()))
            .is_some_and(|time| time < FIRST_SHARED_MICROSECOND)
    }
    match rows.columns().iter().position(|values| has_early_time(&values.to_data())) {
        Some(column) => {
            Err(refusal(rows.schema_ref().field(column).name(), "int96RebaseModeInWrite"))
        }
        None => Ok(()),
    }
}

/// Whether the footer has this note, or is from one of the versions of Spark that knew no other way.
fn is_legacy(footer: &ParquetMetaData, key: &str, versions: &[&str]) -> bool {
    let is_old = |version: &String| versions.iter().any(|old| version.starts_with(old));
    footer.file_metadata().key_value_metadata().into_iter().flatten().any(|note| {
        note.key == key
            || note.key == "org.apache.spark.version" && note.value.as_ref().is_some_and(is_old)
    })
}

fn refusal(column: &str, setting: &str) -> Diagnostic {
    Diagnostic::unsupported(format_args!(
        "the early dates of `{column}`, which Spark wrote in its legacy calendar"
    ))
    .help(format!("rewrite the data in Spark, with spark.sql.parquet.{setting} = CORRECTED"))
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::TryStreamExt;
    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;
    use parquet::data_type::{Int96, Int96Type};
    use parquet::file::metadata::{KeyValue, PageIndexPolicy};
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;
    use crate::store::parquet::StoredFile;

    async fn read(spark: &str, julian_day: u32) -> Result<Vec<RecordBatch>> {
        let schema = parse_message_type("message m { required int96 at; }")?.into();
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default())?;
        writer.append_key_value_metadata(KeyValue::new(
            "org.apache.spark.version".into(),
            spark.to_string(),
        ));
        let mut group = writer.next_row_group()?;
        let mut column = group.next_column()?.unwrap();
        column.typed::<Int96Type>().write_batch(
            &[Int96::from(vec![0, 0, julian_day])],
            None,
            None,
        )?;
        column.close()?;
        group.close()?;
        let (bytes, store) = (writer.into_inner()?, Arc::new(InMemory::new()));
        let size = bytes.len() as u64;
        store.put(&"a".into(), bytes.into()).await?;
        let file = StoredFile { store, path: "a".into(), size, explain: Box::new(Into::into) };
        file.open(PageIndexPolicy::Skip).await?.scan(0, [0].into(), 1, None).try_collect().await
    }

    #[tokio::test]
    async fn only_an_early_int96_from_an_old_spark_is_refused() {
        let (in_1500, in_1970) = (2_269_000, 2_440_588);
        assert!(read("3.0.1", in_1500).await.unwrap_err().message.contains("legacy calendar"));
        assert_eq!(read("3.0.1", in_1970).await.unwrap().len(), 1);
        assert_eq!(read("3.5.0", in_1500).await.unwrap().len(), 1);
    }
}
