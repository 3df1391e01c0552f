//! Files in a bucket. Those on disk are tested through SQL.

use arrow::util::display::array_value_to_string;
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

use super::*;

struct Bucket(Arc<InMemory>, Context);

impl Bucket {
    async fn with(objects: &[(&str, &str)]) -> Self {
        let store = Arc::new(InMemory::new());
        let storage = Storage::with_store(&locate(""), store.clone());
        let bucket = Self(
            store,
            Context { storage, zone: Zone::UTC, threads: 2, notices: Notices::default() },
        );
        for (key, text) in objects {
            bucket.put(key, text).await;
        }
        bucket
    }

    async fn put(&self, key: &str, text: &str) {
        self.0
            .put(&object_store::path::Path::parse(key).unwrap(), text.to_string().into())
            .await
            .unwrap();
    }

    async fn open(&self, format: &str, path: &str) -> Result<Files> {
        let (written, format) = (format!("s3://lake/{path}"), Some(format.into()));
        Files::open(
            &Request { written, location: locate(path), format, options: Vec::new() },
            &self.1,
        )
        .await
    }
}

fn locate(path: &str) -> Location {
    Location::parse(&format!("s3://lake/{path}"), "".as_ref()).unwrap()
}

/// Each row's values, but for `_metadata`.
async fn rows(files: &Files) -> Result<Vec<String>> {
    let batches = SessionContext::new().read_table(files.table(&[]).await?)?.collect().await?;
    let rows = batches.iter().flat_map(|batch| {
        let columns = &batch.columns()[..batch.num_columns() - 1];
        let row = move |row| {
            columns.iter().map(|column| array_value_to_string(column, row).unwrap()).join(" ")
        };
        (0..batch.num_rows()).map(row)
    });
    Ok(rows.collect())
}

#[tokio::test]
async fn a_key_a_prefix_and_a_glob_find_their_objects() {
    let bucket = Bucket::with(&[
        ("in/d=a%2Fb/1 x.csv", "n\n1\n"),
        ("in/d=c/2.csv", "n\n2\n"),
        ("in/_temporary/3.csv", "n\n3\n"),
        ("inner/4.csv", "n\n4\n"),
    ])
    .await;
    for (path, expected) in
        [("in", "1 a/b,2 c"), ("in/d=c/2.csv", "2"), ("in/*/?.csv", "2 c"), ("*r/4*", "4")]
    {
        assert_eq!(
            rows(&bucket.open("csv", path).await.unwrap()).await.unwrap().join(","),
            expected
        );
    }
    assert!(bucket.open("csv", "i").await.unwrap_err().message.contains("no file matches"));
}

#[tokio::test]
async fn a_large_object_comes_in_ranges_that_are_all_of_one_version() {
    let text: String = (0..30_000).map(|n| format!("{{\"n\": {n}}}\n")).collect();
    let bucket = Bucket::with(&[("a.json", &text)]).await;
    let files = bucket.open("json", "a.json").await.unwrap();
    assert_eq!(rows(&files).await.unwrap(), (0..30_000).map(|n| n.to_string()).collect_vec());
    bucket.put("a.json", &text.replace('1', "2")).await;
    assert!(rows(&files).await.unwrap_err().message.contains("a.json cannot be read"));
}

#[tokio::test]
async fn a_tables_objects_are_refused() {
    let bucket = Bucket::with(&[("t/_delta_log/0.json", "{}"), ("t/d=1/a.parquet", "rows")]).await;
    for path in ["", "t", "t/d=1/a.parquet"] {
        assert!(
            bucket.open("parquet", path).await.unwrap_err().message.contains("is a Delta table")
        );
    }
}

#[test]
fn the_manual_has_every_option() {
    let manual = include_str!("../../docs/files.md");
    let missing = options::option_names().filter(|name| !manual.contains(&format!("`{name}`")));
    assert_eq!(missing.collect_vec(), [""; 0]);
}
