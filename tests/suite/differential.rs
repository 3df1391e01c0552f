//! The same random UPDATE, DELETE and MERGE, by writ and by delta-rs, on copies of one table.
//!
//! delta-rs writes the table and reads both results, so this also shows that each takes the other's files.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::util::display::array_value_to_string;
use datafusion::prelude::SessionContext;
use deltalake_core::DeltaTable;
use futures::TryStreamExt;
use itertools::Itertools;
use parquet::file::properties::WriterProperties;
use rand::prelude::*;
use url::Url;
use writ::{Options, Reply, Session};

use crate::support::Project;

const COLUMNS: [&str; 5] = ["id", "p", "n", "x", "s"];

#[tokio::test(flavor = "multi_thread")]
async fn writ_and_delta_rs_end_with_the_same_rows() {
    for seed in 0..2 {
        compare(seed).await;
    }
}

async fn compare(seed: u64) {
    let (mut random, project) = (StdRng::seed_from_u64(seed), Project::new());
    let (ours, theirs) = (project.path().join("ours"), project.path().join("theirs"));
    for ids in [0..150, 150..300] {
        let batch = rows(&mut random, ids.collect());
        for folder in [&ours, &theirs] {
            let small_groups =
                WriterProperties::builder().set_max_row_group_row_count(Some(16)).build();
            let write =
                open(folder).await.write([batch.clone()]).with_writer_properties(small_groups);
            write.with_partition_columns((seed % 2 == 1).then_some("p")).await.unwrap();
        }
    }
    let options = Options { allow_ungoverned: true, ..project.options() };
    let mut session = Session::open(options).unwrap();
    for turn in 0..9 {
        let table = open(&theirs).await;
        let (sql, counts) = match turn % 3 {
            0 => update(&mut random, table).await,
            1 => merge(&mut random, table, &mut session).await,
            _ => delete(&mut random, table).await,
        };
        let replies = session.run(&sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        let [Reply::Written(outcome)] = &replies[..] else { panic!("{sql} wrote nothing") };
        let ours_counts =
            [outcome.inserted, outcome.updated, outcome.deleted].map(|count| count as usize);
        assert_eq!(ours_counts, counts, "seed {seed}: {sql}");
        assert_eq!(read(&ours).await, read(&theirs).await, "seed {seed}: {sql}");
    }
}

/// Each of these changes `table`, and gives the same statement for writ with its counts.
async fn update(random: &mut StdRng, table: DeltaTable) -> (String, [usize; 3]) {
    let (filter, (column, value)) = (condition(random, ""), assignment(random, ""));
    let (_, metrics) =
        table.update().with_predicate(&*filter).with_update(column, &*value).await.unwrap();
    (
        format!("UPDATE delta.`ours` SET {column} = {value} WHERE {filter}"),
        [0, metrics.num_updated_rows, 0],
    )
}

async fn delete(random: &mut StdRng, table: DeltaTable) -> (String, [usize; 3]) {
    let filter = format!("{} AND {}", condition(random, ""), condition(random, ""));
    let (_, metrics) = table.delete().with_predicate(&*filter).await.unwrap();
    (format!("DELETE FROM delta.`ours` WHERE {filter}"), [0, 0, metrics.num_deleted_rows.unwrap()])
}

async fn merge(
    random: &mut StdRng,
    table: DeltaTable,
    session: &mut Session,
) -> (String, [usize; 3]) {
    let ids = (0..400).filter(|_| random.random_bool(0.2)).collect();
    let source = rows(random, ids);
    session.register("source", source.clone()).unwrap();
    let [drops, adds, sweeps] = ["src.", "src.", "t."].map(|table| condition(random, table));
    let ((column, value), (swept, left)) = (assignment(random, "src."), assignment(random, "t."));
    let sql = format!(
        "MERGE INTO delta.`ours` t USING source src ON t.id = src.id
         WHEN MATCHED AND {drops} THEN DELETE
         WHEN MATCHED THEN UPDATE SET {column} = {value}
         WHEN NOT MATCHED AND {adds} THEN INSERT *
         WHEN NOT MATCHED BY SOURCE AND {sweeps} THEN UPDATE SET {swept} = {left}"
    );
    let source = SessionContext::new().read_batch(source).unwrap();
    let merge =
        table.merge(source, "t.id = src.id").with_source_alias("src").with_target_alias("t");
    let merge = merge.when_matched_delete(|clause| clause.predicate(drops)).unwrap();
    let merge = merge.when_matched_update(|clause| clause.update(column, value)).unwrap();
    let merge = merge.when_not_matched_insert(|clause| {
        COLUMNS
            .into_iter()
            .fold(clause.predicate(adds), |clause, name| clause.set(name, format!("src.{name}")))
    });
    let merge = merge
        .unwrap()
        .when_not_matched_by_source_update(|clause| clause.predicate(sweeps).update(swept, left));
    let (_, metrics) = merge.unwrap().await.unwrap();
    (
        sql,
        [
            metrics.num_target_rows_inserted,
            metrics.num_target_rows_updated,
            metrics.num_target_rows_deleted,
        ],
    )
}

/// These mean the same in both dialects.
fn condition(random: &mut StdRng, table: &str) -> String {
    let number = random.random_range(0..100);
    match random.random_range(0..6) {
        0 => format!("{table}id BETWEEN {} AND {}", 2 * number, 2 * number + 60),
        1 => format!("{table}n < {number}"),
        2 => format!("({table}n IS NULL OR {table}x > {number})"),
        3 => format!("{table}p = 'p{}'", number % 3),
        4 => format!("{table}s <> 'text {}'", number % 5),
        _ => format!("{table}id % 7 = {}", number % 7),
    }
}

fn assignment(random: &mut StdRng, table: &str) -> (&'static str, String) {
    match random.random_range(0..5) {
        0 => ("n", format!("{table}n + {table}id")),
        1 => ("x", format!("{table}x * 2")),
        2 => ("s", format!("{table}s || '!'")),
        3 => ("p", "'p1'".into()),
        _ => ("n", format!("nullif({table}n, {table}n)")),
    }
}

fn rows(random: &mut StdRng, ids: Vec<i64>) -> RecordBatch {
    let mut numbers = |below: i64| {
        ids.iter()
            .map(|_| random.random_bool(0.9).then(|| random.random_range(0..below)))
            .collect_vec()
    };
    let texts = |numbers: Vec<Option<i64>>, prefix: &str| {
        Arc::new(StringArray::from_iter(
            numbers.into_iter().map(|n| n.map(|n| format!("{prefix}{n}"))),
        ))
    };
    let columns: [ArrayRef; 5] = [
        Arc::new(Int64Array::from(ids.clone())),
        texts(numbers(3), "p"),
        Arc::new(Int64Array::from(numbers(100))),
        Arc::new(Float64Array::from_iter(
            numbers(400).into_iter().map(|n| n.map(|n| n as f64 / 4.0)),
        )),
        texts(numbers(5), "text "),
    ];
    let columns = COLUMNS.into_iter().zip(columns).map(|(name, values)| (name, values, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

async fn open(folder: &Path) -> DeltaTable {
    std::fs::create_dir_all(folder).unwrap();
    DeltaTable::try_from_url(Url::from_directory_path(folder).unwrap()).await.unwrap()
}

async fn read(folder: &Path) -> Vec<String> {
    let (_, stream) = open(folder).await.scan_table().await.unwrap();
    let mut lines = Vec::new();
    for batch in stream.try_collect::<Vec<_>>().await.unwrap() {
        for row in 0..batch.num_rows() {
            lines.push(
                COLUMNS
                    .iter()
                    .map(|name| array_value_to_string(&batch[*name], row).unwrap())
                    .join("|"),
            );
        }
    }
    lines.into_iter().sorted().collect()
}
