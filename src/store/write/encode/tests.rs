//! Whatever is encoded here must come back from the `parquet` crate's reader.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatchReader, StringViewArray};
use arrow::compute::{concat, filter};
use arrow::datatypes::Field;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::basic::Encoding;
use parquet::file::metadata::{ColumnChunkMetaData, PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::writer::SerializedFileWriter;
use rand::prelude::*;

use super::*;
use crate::store::parquet::reader_metadata;
use crate::store::write::arrays::differences;
use crate::store::write::tests::random::{TYPES, random_array};
use crate::syntax::parse_type;

fn encoded(array: &ArrayRef, step: usize) -> (Bytes, Vec<ColumnChunkMetaData>) {
    let schema = FileSchema::new(vec![Field::new("c", array.data_type().clone(), true)]).unwrap();
    let slices = (0..array.len())
        .step_by(step)
        .map(|start| Ok(array.slice(start, step.min(array.len() - start))));
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.parquet.root_schema_ptr(), Arc::default())
            .unwrap();
    let mut group = file.next_row_group().unwrap();
    for chunk in schema.encode(0, slices).unwrap() {
        group.append_column(&chunk.bytes, chunk.description).unwrap();
    }
    let chunks = group.close().unwrap().columns().to_vec();
    (file.into_inner().unwrap().into(), chunks)
}

/// Reads through the offset index, so that a wrong one shows.
fn assert_reads_back(array: &ArrayRef, step: usize, rows: &BooleanArray) {
    let (bytes, _) = encoded(array, step);
    let footer = ParquetMetaDataReader::new()
        .with_page_index_policy(PageIndexPolicy::Optional)
        .parse_and_finish(&bytes);
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
        bytes,
        reader_metadata(footer.unwrap().into()).unwrap(),
    )
    .with_row_selection(RowSelection::from_filters(std::slice::from_ref(rows)))
    .build()
    .unwrap();
    let found = arrow::compute::concat_batches(
        &reader.schema(),
        &reader.collect::<Result<Vec<_>, _>>().unwrap(),
    )
    .unwrap();
    let (found, expected) = (
        arrow::compute::cast(found.column(0), array.data_type()).unwrap(),
        filter(array, rows).unwrap(),
    );
    assert_eq!(found.len(), expected.len());
    assert_eq!(
        differences(&found, &expected).unwrap().set_indices().next(),
        None,
        "{}",
        array.data_type()
    );
}

fn all(array: &ArrayRef) -> BooleanArray {
    vec![true; array.len()].into()
}

#[test]
fn every_type_reads_back() {
    let mut random = StdRng::seed_from_u64(1);
    for ty in TYPES.map(|ty| parse_type(ty).unwrap().to_arrow()) {
        for (rows, nulls, distinct) in [
            (1, 0.0, 9),
            (7, 1.0, 9),
            (300, 0.0, 1),
            (900, 0.3, 5),
            (900, 0.02, 700),
            (500, 0.0, u64::MAX),
        ] {
            let array = random_array(&mut random, &ty, rows, nulls, distinct);
            assert_reads_back(&array, random.random_range(1..400), &all(&array));
        }
    }
}

#[test]
fn long_columns_read_back_whole_and_in_part() {
    let mut random = StdRng::seed_from_u64(2);
    for ty in
        ["BOOLEAN", "BIGINT", "STRING", "ARRAY<INT>"].map(|ty| parse_type(ty).unwrap().to_arrow())
    {
        // NULLs, then few values, then so many that the dictionary is given up.
        let parts = [(21_000, 1.0, 1), (25_000, 0.1, 40), (75_000, 0.0, u64::MAX)]
            .map(|(rows, nulls, distinct)| random_array(&mut random, &ty, rows, nulls, distinct));
        let array = concat(&parts.each_ref().map(AsRef::as_ref)).unwrap();
        assert_reads_back(&array, 7000, &all(&array));
        assert_reads_back(
            &array,
            7000,
            &(0..array.len()).map(|row| Some(row % 50_021 == 49_000)).collect(),
        );
    }
}

#[test]
fn codes_of_every_width_read_back() {
    for width in 1..=16 {
        // Repeats at the start make the dictionary pay.
        let values = std::iter::repeat_n(0, 25_000).chain(0..1i64 << width).chain([1; 20]);
        let array: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
        assert_reads_back(&array, 8192, &all(&array));
    }
}

#[test]
fn a_dictionary_is_used_only_where_it_pays() {
    let has_dictionary = |distinct: i64| {
        let array: ArrayRef =
            Arc::new(Int64Array::from_iter_values((0..1000).map(|n| n % distinct)));
        encoded(&array, 1000).1[0].encodings().any(|encoding| encoding == Encoding::RLE_DICTIONARY)
    };
    assert!(has_dictionary(10));
    assert!(!has_dictionary(1000));
}

#[test]
fn string_bounds_hold_and_are_short() {
    let mut random = StdRng::seed_from_u64(3);
    let letters = ["", "\0", "a", "z", "é", "\u{d7ff}", "\u{10ffff}"];
    for _ in 0..300 {
        let mut word = || letters.choose(&mut random).unwrap().repeat(random.random_range(0..40));
        let values: Vec<String> = (0..5).map(|_| word() + &word()).collect();
        let array: ArrayRef = Arc::new(StringViewArray::from_iter_values(&values));
        let Bounds::Between(Bound::Bytes(min), Bound::Bytes(max)) =
            Bounds::of_chunk(&encoded(&array, 2).1[0])
        else {
            panic!("no bounds for {values:?}");
        };
        let (min, max) = (String::from_utf8(min).unwrap(), String::from_utf8(max).unwrap());
        assert!(values.iter().all(|value| min <= *value && *value <= max), "{values:?}");
        assert!(
            min.len() <= 64 && (max.len() <= 66 || max.starts_with(['\u{d7ff}', '\u{10ffff}'])),
            "{max:?}"
        );
    }
}
