mod fixture;
pub mod random;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::*;
use arrow::compute::{cast, concat_batches, interleave, take, take_record_batch};
use itertools::Itertools;
use parquet::basic::{Compression, Type as Physical};
use parquet::data_type::{Int32Type, Int64Type, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rand::prelude::*;

use self::fixture::{Fixture, assert_same_rows, integers, sorted};
use self::random::{TYPES, random_array};
use crate::store::{DataFile, FileChanges};
use crate::types;

const VECTORS: (&str, &str) = ("delta.enableDeletionVectors", "true");
const FEED: (&str, &str) = ("delta.enableChangeDataFeed", "true");

fn named(name: &str, values: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([(name, values)]).unwrap()
}

async fn update(table: &Fixture, ids: &[i64], name: &str, values: ArrayRef) -> FileChanges {
    let writer = table.writer().await;
    writer.update(ids.to_vec().into(), named(name, values)).await.unwrap();
    writer.finish().await.unwrap()
}

/// Inserts, updates and deletes random rows in one statement, and returns the rows that must result.
async fn random_statement(table: &Fixture, random: &mut StdRng, first_key: i64) -> RecordBatch {
    let ((rows, ids), writer) = (table.rows().await, table.writer().await);
    let schema = rows.schema();
    let mut order: Vec<u32> = (0..rows.num_rows() as u32).collect();
    order.shuffle(random);
    let share = |random: &mut StdRng| rows.num_rows() * [0, 1, 5, 60].choose(random).unwrap() / 200;
    let (deleted, kept) = order.split_at(share(random));
    let updated = (2 * share(random)).min(kept.len());
    let ids_of = |rows: &[u32]| {
        take(&ids, &UInt32Array::from(rows.to_vec()), None).unwrap().as_primitive().clone()
    };
    let values = |random: &mut StdRng, column: usize, rows| {
        random_array(
            random,
            schema.field(column).data_type(),
            rows,
            0.2,
            if column == 1 { 3 } else { 50 },
        )
    };

    let assigned = (1..schema.fields().len())
        .filter(|&column| column == 2 || random.random_bool(0.3))
        .collect_vec();
    let new = assigned
        .iter()
        .map(|&column| (schema.field(column).name(), values(random, column, updated)));
    let new = RecordBatch::try_from_iter(new).unwrap();
    for start in (0..updated).step_by(17) {
        let count = 17.min(updated - start);
        writer.update(ids_of(&kept[start..start + count]), new.slice(start, count)).await.unwrap();
    }
    writer.delete(ids_of(deleted)).await.unwrap();
    let count = random.random_range(0..120);
    let others = (1..schema.fields().len()).map(|column| values(random, column, count));
    let inserted = table
        .batch([integers((first_key..).take(count))].into_iter().chain(others).collect())
        .await;
    writer.insert(0, inserted.clone()).await.unwrap();
    table.commit(writer.finish().await.unwrap()).await;

    let (_, mut columns, _) =
        take_record_batch(&rows, &kept.iter().copied().collect::<UInt32Array>())
            .unwrap()
            .into_parts();
    let picks = (0..kept.len()).map(|row| (usize::from(row < updated), row)).collect_vec();
    for (&column, new) in assigned.iter().zip(new.columns()) {
        columns[column] = interleave(&[&columns[column], new], &picks).unwrap();
    }
    sorted(&concat_batches(&inserted.schema(), &[table.batch(columns).await, inserted]).unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn random_changes_give_the_expected_rows() {
    let columns = TYPES.iter().enumerate().map(|(index, ty)| format!("c{index} {ty}")).join(", ");
    let groups = ("parquet.block.row.count.limit", "25");
    let mapped = ("delta.columnMapping.mode", "id");
    let cases: [(&[&str], &[_]); 4] = [
        (&[], &[groups]),
        (&["p"], &[groups, FEED]),
        (&[], &[groups, VECTORS]),
        (&["p"], &[VECTORS, FEED, mapped]),
    ];
    for (seed, (partitions, properties)) in cases.into_iter().enumerate() {
        let table =
            Fixture::new(&format!("k BIGINT, p INT, {columns}"), partitions, properties).await;
        let mut random = StdRng::seed_from_u64(seed as u64);
        for step in 0..6 {
            let expected = random_statement(&table, &mut random, step * 1000).await;
            assert_same_rows(&table.rows().await.0, &expected);
        }
    }
}

/// A table of one file that has what writ never writes: gzip, INT96, required columns, no page index.
async fn foreign_table() -> Fixture {
    let table =
        Fixture::new("k BIGINT, n BIGINT, at TIMESTAMP, list ARRAY<INT>, later STRING", &[], &[])
            .await;
    let schema = "message spark { required int64 k; required int64 n; required int96 at;
        optional group list (LIST) { repeated int32 array; } required int64 dropped; }";
    let properties = WriterProperties::builder()
        .set_compression(Compression::GZIP(Default::default()))
        .set_statistics_enabled(parquet::file::properties::EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let mut file = SerializedFileWriter::new(
        Vec::new(),
        parse_message_type(schema).unwrap().into(),
        properties.build().into(),
    )
    .unwrap();
    for keys in [[0, 1], [2, 3]] {
        let mut group = file.next_row_group().unwrap();
        for index in 0.. {
            let Some(mut column) = group.next_column().unwrap() else { break };
            match index {
                2 => column.typed::<Int96Type>().write_batch(
                    &[Int96::from(vec![5000, 0, 2_440_588]); 2],
                    None,
                    None,
                ),
                3 => column.typed::<Int32Type>().write_batch(
                    &[7, 8],
                    Some(&[2, 2, 0]),
                    Some(&[0, 1, 0]),
                ),
                _ => column.typed::<Int64Type>().write_batch(&keys, None, None),
            }
            .unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    let bytes = file.into_inner().unwrap();
    std::fs::write(table.folder.path().join("t/old.parquet"), &bytes).unwrap();
    let added = vec![DataFile::new("old.parquet", bytes.len() as u64)];
    table.commit(FileChanges { added, ..table.writer().await.finish().await.unwrap() }).await;
    table
}

/// For each row group, the columns that still have the foreign file's bytes.
async fn copied_chunks(table: &Fixture) -> Vec<String> {
    let snapshot = table.snapshot().await;
    let file = snapshot.open(&snapshot.files()[0], Default::default()).await.unwrap();
    let footer = file.footer.metadata();
    let copied = footer.row_groups().iter().map(|group| {
        assert!(group.columns().iter().all(|chunk| chunk.column_type() != Physical::INT96));
        let chunks =
            group.columns().iter().filter(|chunk| chunk.compression() != Compression::SNAPPY);
        chunks.map(|chunk| chunk.column_path().string()).join(" ")
    });
    copied.collect()
}

#[tokio::test]
async fn an_update_encodes_only_what_changed_or_is_laid_out_otherwise() {
    let table = foreign_table().await;
    let (before, _) = table.rows().await;
    table.commit(update(&table, &[0, 3], "n", integers([0, 30])).await).await;
    assert_eq!(copied_chunks(&table).await, ["k n", "k"]);
    let mut expected = before.columns().to_vec();
    expected[1] = integers([0, 1, 2, 30]);
    assert_same_rows(&table.rows().await.0, &table.batch(expected).await);
}

#[tokio::test]
async fn a_required_column_can_be_given_a_null() {
    let table = foreign_table().await;
    table.commit(update(&table, &[1], "n", Arc::new(Int64Array::new_null(1))).await).await;
    assert_eq!(copied_chunks(&table).await, ["k", "k"]);
    assert_eq!(
        table.rows().await.0.column(1).as_ref(),
        &Int64Array::from(vec![Some(0), None, Some(2), Some(3)])
    );
}

#[tokio::test]
async fn a_delete_encodes_only_its_own_row_group() {
    let table = foreign_table().await;
    let writer = table.writer().await;
    writer.delete(vec![0].into()).await.unwrap();
    table.commit(writer.finish().await.unwrap()).await;
    assert_eq!(copied_chunks(&table).await, ["", "k n"]);
    assert_eq!(table.rows().await.0.column(0), &integers(1..4));
}

#[tokio::test]
async fn an_update_that_changes_no_value_changes_no_file() {
    for properties in [&[][..], &[VECTORS], &[FEED]] {
        let table = Fixture::new("k BIGINT", &[], properties).await;
        table.insert(vec![integers(0..10)]).await;
        let changes = update(&table, &[4, 2], "k", integers([4, 2])).await;
        assert!(
            changes.added.is_empty()
                && changes.removed.is_empty()
                && changes.change_files.is_empty()
        );
        assert_eq!(table.files_on_disk().len(), 1);
    }
}

#[tokio::test]
async fn a_wholly_deleted_file_is_dropped_unread() {
    let table = Fixture::new("k BIGINT", &[], &[FEED]).await;
    table.insert(vec![integers(0..3)]).await;
    std::fs::remove_file(&table.files_on_disk()[0]).unwrap();
    let writer = table.writer().await;
    writer.delete(vec![2, 0, 1].into()).await.unwrap();
    let changes = writer.finish().await.unwrap();
    assert_eq!((changes.added.len(), changes.removed.len(), changes.change_files.len()), (0, 1, 0));
}

#[tokio::test]
async fn deletion_vectors_add_up_and_loosen_the_statistics() {
    let table = Fixture::new("k BIGINT", &[], &[VECTORS]).await;
    table.insert(vec![integers(0..5)]).await;
    for id in [0, 4] {
        let writer = table.writer().await;
        writer.delete(vec![id].into()).await.unwrap();
        table.commit(writer.finish().await.unwrap()).await;
    }
    let file = table.snapshot().await.files()[0].clone();
    assert_eq!((file.stored_rows(), file.live_rows()), (Some(5), Some(3)));
    assert!(file.stats.as_ref().unwrap().contains(r#""tightBounds":false"#));
    assert_eq!(table.rows().await.0.column(0), &integers(1..4));
}

#[tokio::test]
async fn change_files_tell_each_kind_of_change() {
    let table = Fixture::new("k BIGINT", &[], &[FEED]).await;
    table.insert(vec![integers(0..4)]).await;
    let writer = table.writer().await;
    writer.insert(0, table.batch(vec![integers([9])]).await).await.unwrap();
    writer.update(vec![1].into(), named("k", integers([5]))).await.unwrap();
    writer.delete(vec![2].into()).await.unwrap();
    let changes = writer.finish().await.unwrap();
    let [file] = &changes.change_files[..] else { panic!("{changes:?}") };
    let file = std::fs::File::open(table.folder.path().join("t").join(&file.path)).unwrap();
    let rows =
        parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(file, 100).unwrap().next();
    let rows = sorted(&rows.unwrap().unwrap());
    assert_eq!(rows.column(0), &integers([1, 2, 5, 9]));
    let kinds = rows["_change_type"].as_string::<i32>().iter().flatten().collect_vec();
    assert_eq!(kinds, ["update_preimage", "delete", "update_postimage", "insert"]);
}

async fn statistics(columns: &str, properties: &[(&str, &str)], values: Vec<ArrayRef>) -> String {
    let table = Fixture::new(columns, &[], properties).await;
    let schema = table.snapshot().await.schema();
    table
        .insert(
            values
                .iter()
                .zip(schema.fields())
                .map(|(array, field)| cast(array, field.data_type()).unwrap())
                .collect(),
        )
        .await;
    table.snapshot().await.files()[0].stats.clone().unwrap()
}

#[tokio::test]
async fn bounds_are_exact_widened_or_left_out() {
    let cases = [
        ("DOUBLE", ["1.5", "NaN"], "", ""),
        ("DOUBLE", ["0", "inf"], "-0.0", ""),
        ("FLOAT", ["0.1", "-0.0"], "-0.0", "0.10000000149011612"),
        (
            "DECIMAL(38,2)",
            ["-0.01", "123456789012345678901234567890123456.78"],
            "-0.01",
            "123456789012345678901234567890123456.78",
        ),
        (
            "TIMESTAMP",
            ["1969-12-31 23:59:59.9995", "2024-01-01 00:00:00.0001"],
            r#""1969-12-31T23:59:59.999Z""#,
            r#""2024-01-01T00:00:00.001Z""#,
        ),
        (
            "TIMESTAMP_NTZ",
            ["2024-01-01 00:00:00", "9999-12-31 23:59:59.999999"],
            r#""2024-01-01T00:00:00.000""#,
            "",
        ),
        ("DATE", ["0001-01-01", "2024-02-29"], r#""0001-01-01""#, r#""2024-02-29""#),
        ("STRING", ["\"", &"b".repeat(99)], r#""\"""#, &format!(r#""{}c""#, "b".repeat(63))),
        ("BINARY", ["a", "b"], "", ""),
    ];
    for (ty, values, min, max) in cases {
        let values = StringArray::from(vec![Some(values[0]), None, Some(values[1])]);
        let [min, max] = [min, max]
            .map(|bound| if bound.is_empty() { String::new() } else { format!(r#""c":{bound}"#) });
        assert_eq!(
            statistics(&format!("c {ty}"), &[], vec![Arc::new(values)]).await,
            format!(
                r#"{{"numRecords":3,"minValues":{{{min}}},"maxValues":{{{max}}},"nullCount":{{"c":1}}}}"#
            )
        );
    }
}

#[tokio::test]
async fn table_properties_choose_the_columns_with_statistics() {
    let pair = types::struct_of([
        ("x", arrow::datatypes::DataType::Int64),
        ("y", arrow::datatypes::DataType::Int64),
    ]);
    let arrow::datatypes::DataType::Struct(fields) = &pair else { unreachable!() };
    let values = vec![
        new_null_array(&types::array_of(pair.clone()), 1),
        Arc::new(StructArray::new(fields.clone(), vec![integers([1]), integers([2])], None)),
        integers([3]),
    ];
    let columns = "a ARRAY<STRUCT<x: BIGINT, y: BIGINT>>, s STRUCT<x: BIGINT, y: BIGINT>, z BIGINT";
    for (property, expected) in [
        (("delta.dataSkippingNumIndexedCols", "2"), r#"{"s":{"x":1}}"#),
        (("delta.dataSkippingNumIndexedCols", "-1"), r#"{"s":{"x":1,"y":2},"z":3}"#),
        (("delta.dataSkippingStatsColumns", "Z, `s`.y"), r#"{"s":{"y":2},"z":3}"#),
    ] {
        let found = statistics(columns, &[property], values.clone()).await;
        assert!(found.contains(&format!(r#""minValues":{expected},"#)), "{found}");
    }
}

#[tokio::test]
async fn any_text_can_be_a_partition_value() {
    let table = Fixture::new("k BIGINT, p STRING", &["p"], &[]).await;
    let values = ["a b", "a%20b", "../up", "k=v/", "ñ~|\n", &"é".repeat(400), &"é".repeat(401)];
    let columns = vec![integers(0..7), Arc::new(StringViewArray::from_iter_values(values))];
    table.insert(columns.clone()).await;
    assert_same_rows(&table.rows().await.0, &table.batch(columns).await);
    assert!(
        table.files_on_disk().iter().all(|file| file.ancestors().nth(2).unwrap().ends_with("t"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn scattered_rows_spill_and_still_make_one_file_for_each_partition() {
    let mut table = Fixture::new("k BIGINT, p BIGINT, s STRING", &["p"], &[]).await;
    table.memory_limit = 1 << 20;
    let text = |tag: &str, keys: std::ops::Range<i64>| -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(keys.map(|key| format!("{tag}{key:>200}"))))
    };
    // Sixteen partitions at a time, so that rows are sorted into buckets as they come.
    let partition = |key: i64| key % 16 + key / 200 % 4 * 16;
    let columns =
        |tag| vec![integers(0..20_000), integers((0..20_000).map(partition)), text(tag, 0..20_000)];
    let (writer, rows) = (table.writer().await, table.batch(columns("old")).await);
    for start in (0..20_000).step_by(200) {
        writer.insert(0, rows.slice(start, 200)).await.unwrap();
    }
    table.commit(writer.finish().await.unwrap()).await;
    assert_eq!(table.snapshot().await.files().len(), 64);

    let ((_, ids), writer) = (table.rows().await, table.writer().await);
    for start in (0..20_000).step_by(200) {
        writer
            .update(ids.slice(start as usize, 200), named("s", text("new", start..start + 200)))
            .await
            .unwrap();
    }
    table.commit(writer.finish().await.unwrap()).await;
    assert_same_rows(&table.rows().await.0, &table.batch(columns("new")).await);
}

#[tokio::test]
async fn short_streams_share_a_file_and_long_ones_keep_their_order() {
    for (length, expected) in [(3, vec![(0, 5)]), (400, vec![(0, 399), (400, 799)])] {
        let table =
            Fixture::new("k BIGINT", &[], &[("parquet.block.row.count.limit", "100")]).await;
        let writer = table.writer().await;
        for (key, stream) in (0..length).cartesian_product(0..2) {
            writer
                .insert(stream, table.batch(vec![integers([stream as i64 * length + key])]).await)
                .await
                .unwrap();
        }
        let bounds = writer.finish().await.unwrap().added.into_iter().map(|file| {
            let stats: serde_json::Value = serde_json::from_str(&file.stats.unwrap()).unwrap();
            (stats["minValues"]["k"].as_i64().unwrap(), stats["maxValues"]["k"].as_i64().unwrap())
        });
        assert_eq!(bounds.collect_vec(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dropped_writer_leaves_no_file() {
    let table = Fixture::new(
        "k BIGINT",
        &[],
        &[("parquet.block.row.count.limit", "10"), ("delta.targetFileSize", "1")],
    )
    .await;
    let writer = table.writer().await;
    writer.insert(0, table.batch(vec![integers(0..50)]).await).await.unwrap();
    assert!(table.files_on_disk().len() >= 4);
    drop(writer);
    let emptied = async {
        while !table.files_on_disk().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), emptied).await.unwrap();
}
