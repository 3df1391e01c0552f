//! Compares the statistics that a commit records with the files that it adds.

use std::fs::{self, File};
use std::path::Path;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Int64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use percent_encoding::percent_decode_str;
use serde_json::Value;

pub fn check(table: &Path, version: u64) {
    let commit = fs::read_to_string(table.join(format!("_delta_log/{version:020}.json"))).unwrap();
    for line in commit.lines() {
        let add = &serde_json::from_str::<Value>(line).unwrap()["add"];
        let Some(path) = add["path"].as_str() else { continue };
        let path = table.join(&*percent_decode_str(path).decode_utf8().unwrap());
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let schema = reader.schema().clone();
        let batches: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
        let rows = concat_batches(&schema, &batches).unwrap();
        let stats: Value = serde_json::from_str(add["stats"].as_str().unwrap()).unwrap();
        assert_eq!(stats["numRecords"], rows.num_rows(), "{path:?}");
        for (field, values) in schema.fields().iter().zip(rows.columns()) {
            let of_column =
                ["minValues", "maxValues", "nullCount"].map(|kind| &stats[kind][field.name()]);
            assert!(hold(values, of_column), "{} in {path:?}: {stats}\n{values:?}", field.name());
        }
    }
}

fn hold(values: &ArrayRef, [min, max, nulls]: [&Value; 3]) -> bool {
    let bounded = match values.data_type() {
        DataType::Struct(_) => {
            let (fields, columns) = values.as_struct().flatten();
            let mut parts = fields.iter().zip(&columns);
            return parts.all(|(field, part)| {
                hold(part, [min, max, nulls].map(|stat| &stat[field.name()]))
            });
        }
        DataType::Int32 | DataType::Int64 => {
            let numbers = cast(values, &DataType::Int64).unwrap();
            let numbers = || numbers.as_primitive::<Int64Type>().iter().flatten();
            (min.as_i64(), max.as_i64()) == (numbers().min(), numbers().max())
        }
        DataType::Utf8 => values.as_string::<i32>().iter().flatten().all(|text| {
            min.as_str().is_some_and(|min| min <= text)
                && max.as_str().is_some_and(|max| text <= max)
        }),
        _ => return nulls.is_null() || *nulls == values.null_count(),
    };
    bounded && *nulls == values.null_count()
}
