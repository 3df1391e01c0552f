//! Parquet sources whose column chunks are copied into the table, and not encoded again.

use std::fs::{self, File};
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use memchr::memmem;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::Value;

use crate::support::{Project, Ran, tools};

const GROUP_ROWS: i64 = 50_000;
const ROWS: i64 = 2 * GROUP_ROWS;
const SOURCE: &str = "parquet.`a.parquet`";
const TABLE: &str = "warehouse/main/default/t";

/// A project with a source of two row groups, and the bytes of each group's chunks.
fn with_source() -> (Project, Vec<Vec<Vec<u8>>>) {
    let ids = || 0..ROWS;
    let price = |id| if id == ROWS - 1 { f64::NAN } else { (id % 7) as f64 };
    let name = |id| (id % 5 > 0).then(|| format!("name {}", id % 11));
    let tags =
        ListArray::from_iter_primitive::<Int64Type, _, _>(ids().map(|id| Some([Some(id % 3)])));
    let columns: [(_, ArrayRef, _); 5] = [
        ("id", Arc::new(Int64Array::from_iter_values(ids())), false),
        ("price", Arc::new(Float64Array::from_iter_values(ids().map(price))), true),
        ("name", Arc::new(StringArray::from_iter(ids().map(name))), true),
        ("tags", Arc::new(tags), true),
        ("day", Arc::new(Int64Array::from_iter_values(ids().map(|id| id / 70_000))), true),
    ];
    let rows = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_row_count(Some(GROUP_ROWS as usize));
    let project = Project::new();
    project.file("writ.toml", "ungoverned = ['main.*']");
    let path = project.path().join("a.parquet");
    let file = File::create(&path).unwrap();
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
    writer.write(&rows).unwrap();
    let (footer, bytes) = (writer.close().unwrap(), fs::read(path).unwrap());
    let chunks = footer.row_groups().iter().map(|group| {
        let ranges = group.columns().iter().map(|chunk| chunk.byte_range());
        ranges.map(|(start, length)| bytes[start as usize..][..length as usize].to_vec()).collect()
    });
    (project, chunks.collect())
}

fn stored_bytes(project: &Project) -> Vec<u8> {
    let files = walkdir::WalkDir::new(project.path().join(TABLE)).into_iter().flatten();
    files.filter_map(|file| fs::read(file.path()).ok()).flatten().collect()
}

/// Makes the table from a query, checks its rows, and says which of the first three chunks of each group it holds.
fn create(
    project: &Project,
    chunks: &[Vec<Vec<u8>>],
    clauses: &str,
    query: &str,
) -> Vec<Vec<bool>> {
    let [table, source] = ["SELECT * FROM t", query].map(|rows| {
        format!("SELECT count(*), sum(hash(id, price, name, tags, day)) FROM ({rows});")
    });
    // On one thread, so that a LIMIT takes the same rows each time.
    let run = |sql: &str| project.run(&["--threads=1", "--format=csv"], sql).ok().stdout;
    run(&format!("CREATE TABLE t {clauses} AS {query}"));
    assert_eq!(run(&table), run(&source));
    let stored = stored_bytes(project);
    let is_held = |chunk: &Vec<u8>| memmem::find(&stored, chunk).is_some();
    chunks.iter().map(|group| group[..3].iter().map(is_held).collect()).collect()
}

#[test]
fn untouched_columns_are_copied_and_get_their_true_statistics() {
    let (project, chunks) = with_source();
    let query = format!("SELECT id, price, upper(name) AS name, tags, day FROM {SOURCE}");
    assert_eq!(create(&project, &chunks, "", &query), [[true, true, false]; 2]);

    let log = project.read(&format!("{TABLE}/_delta_log/{:020}.json", 0));
    let add: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    let statistics: Value = serde_json::from_str(add["add"]["stats"].as_str().unwrap()).unwrap();
    assert_eq!(statistics["numRecords"], ROWS);
    assert_eq!(
        statistics["maxValues"],
        serde_json::json!({"id": ROWS - 1, "name": "NAME 9", "day": 1})
    );
    assert_eq!(statistics["nullCount"]["name"], ROWS / 5);

    project.sql("UPDATE t SET id = NULL WHERE id = 3; DELETE FROM t WHERE price > 6");
    assert_eq!(project.rows("SELECT count(*), count(id) FROM t"), ["99999,99998"]);
}

#[test]
fn a_row_group_that_does_not_come_whole_is_encoded() {
    for (clauses, rest) in [("", "LIMIT 90000"), ("PARTITIONED BY (day)", "")] {
        let (project, chunks) = with_source();
        let held = create(&project, &chunks, clauses, &format!("SELECT * FROM {SOURCE} {rest}"));
        assert_eq!((held[0][0], held[1][0]), (true, false), "{clauses}{rest}");
    }
}

#[test]
fn copied_rows_are_checked_like_any_others() {
    let (project, _) = with_source();
    let columns = "id BIGINT, price DOUBLE, name STRING, tags ARRAY<BIGINT>, day BIGINT";
    project.sql(&format!(
        "CREATE TABLE t ({columns}); ALTER TABLE t ADD CONSTRAINT c CHECK (id <> 77777)"
    ));
    project.run(&[], &format!("INSERT INTO t SELECT * FROM {SOURCE}")).fails(1, "1 row would fail");
    assert_eq!(fs::read_dir(project.path().join(TABLE)).unwrap().count(), 1);
}

#[test]
fn a_category_that_no_row_has_stays_out_of_the_table() {
    let script = "import pyarrow as pa, pyarrow.parquet as pq
names = pa.DictionaryArray.from_arrays(pa.array([0] * 60_000, pa.int32()), ['kept', 'ERASED'])
pq.write_table(pa.table({'id': range(60_000), 'name': names}), 'a.parquet')";
    let project = Project::new();
    Ran::of(tools::python().current_dir(project.path()).args(["-c", script]), "").ok();
    project.run(&["--allow-ungoverned"], &format!("CREATE TABLE t AS SELECT * FROM {SOURCE}")).ok();
    let has_erased = |bytes: &[u8]| memmem::find(bytes, b"ERASED").is_some();
    assert!(has_erased(&fs::read(project.path().join("a.parquet")).unwrap()));
    assert!(!has_erased(&stored_bytes(&project)));
}
