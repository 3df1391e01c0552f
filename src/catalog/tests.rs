//! The stored catalog, as several processes see it.

use object_store::memory::InMemory;
use tempfile::TempDir;

use super::*;
use crate::diagnostic::Source;
use crate::project::ProjectOptions;
use crate::syntax::{CatalogChange, StatementKind, parse_name, parse_script};

/// A project whose warehouse is a folder, or a bucket in memory.
struct Fixture {
    folder: TempDir,
    bucket: Option<Arc<InMemory>>,
}

impl Fixture {
    fn both() -> [Fixture; 2] {
        [None, Some(Arc::default())]
            .map(|bucket| Fixture { folder: TempDir::new().unwrap(), bucket })
    }

    async fn open(&self) -> Result<Catalog> {
        let project = Project::open(&ProjectOptions {
            current_dir: Some(self.folder.path().into()),
            warehouse: self.bucket.as_ref().map(|_| "s3://lake/house".into()),
            ..ProjectOptions::default()
        })?;
        let storage = match &self.bucket {
            Some(bucket) => Storage::with_store(project.warehouse(), bucket.clone()),
            None => Storage::new(),
        };
        let mut catalog = Catalog::new(Arc::new(project), storage);
        catalog.refresh().await?;
        Ok(catalog)
    }

    fn file(&self, version: u64) -> std::path::PathBuf {
        self.folder.path().join(format!("warehouse/_writ/catalog/{version:020}.json"))
    }
}

async fn run(catalog: &mut Catalog, sql: &str) -> Result<Option<Name>> {
    let StatementKind::Catalog(change) = parse_script(Source::new("", sql))?.remove(0).kind else {
        panic!("{sql} does not change the catalog");
    };
    match &*change {
        CatalogChange::CreateView(view) => catalog.create_view(view).await,
        CatalogChange::CreateFunction(function) => catalog.create_function(function).await,
        CatalogChange::DropView { name, .. } => catalog.drop_view(name).await,
        CatalogChange::DropFunction { name, .. } => catalog.drop_function(name, false).await,
        other => panic!("{other:?}"),
    }
}

fn views(catalog: &Catalog) -> usize {
    catalog.view_names(&[]).len()
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_processes_lose_no_change_and_one_gets_a_contested_name() {
    for fixture in Fixture::both() {
        let mut racers = Vec::new();
        for racer in 0..4 {
            let mut catalog = fixture.open().await.unwrap();
            racers.push(tokio::spawn(async move {
                for view in 0..10 {
                    run(&mut catalog, &format!("CREATE VIEW v{racer}_{view} AS SELECT 1"))
                        .await
                        .unwrap();
                }
                run(&mut catalog, "CREATE VIEW contested AS SELECT 1")
                    .await
                    .map_err(|error| error.code)
            }));
        }
        let ends = futures::future::try_join_all(racers).await.unwrap();
        assert_eq!(ends.iter().filter(|end| **end == Err(Code::AlreadyExists)).count(), 3);
        assert_eq!(views(&fixture.open().await.unwrap()), 41);
    }
}

#[tokio::test]
async fn a_reader_that_is_far_behind_catches_up_on_drops_too() {
    for fixture in Fixture::both() {
        let mut writer = fixture.open().await.unwrap();
        run(&mut writer, "CREATE VIEW gone AS SELECT 1").await.unwrap();
        let mut reader = fixture.open().await.unwrap();
        run(&mut writer, "DROP VIEW gone").await.unwrap();
        for view in 0..35 {
            run(&mut writer, &format!("CREATE VIEW v{view} AS SELECT 1")).await.unwrap();
        }
        assert_eq!(views(&reader), 1);
        reader.refresh().await.unwrap();
        assert_eq!(views(&reader), 35);
    }
}

#[tokio::test]
async fn nothing_is_stored_by_a_dry_run_or_for_a_change_that_changes_nothing() {
    let [fixture, _] = Fixture::both();
    let mut rehearsal = fixture.open().await.unwrap();
    rehearsal.keep_in_memory();
    run(&mut rehearsal, "CREATE VIEW v AS SELECT 1").await.unwrap();
    rehearsal.refresh().await.unwrap();
    assert_eq!(views(&rehearsal), 1);
    assert!(!fixture.folder.path().join("warehouse").exists());

    let mut catalog = fixture.open().await.unwrap();
    for _ in 0..2 {
        run(&mut catalog, "CREATE OR REPLACE VIEW v AS SELECT 1").await.unwrap();
    }
    assert!(fixture.file(0).exists() && !fixture.file(1).exists());
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_named() {
    let [fixture, _] = Fixture::both();
    run(&mut fixture.open().await.unwrap(), "CREATE VIEW v AS SELECT 1").await.unwrap();
    for (version, text, expected) in [
        (1, "{", "01.json cannot be read"),
        (1, r#"{"format": 2, "views": 7}"#, "a newer writ wrote"),
        (2, r#"{"format": 1, "id": ""}"#, "01.json is missing"),
    ] {
        std::fs::write(fixture.file(version), text).unwrap();
        let message = fixture.open().await.unwrap_err().message.clone();
        assert!(message.contains(expected), "{message}");
        std::fs::remove_file(fixture.file(version)).unwrap();
    }
}

#[tokio::test]
async fn a_function_reads_back_as_it_was_written_and_is_its_creator_s() {
    let [fixture, _] = Fixture::both();
    let sql = r"CREATE FUNCTION main.s.`my f`(`a b` ARRAY<INT> COMMENT 'it\'s', n INT DEFAULT -1) RETURNS STRING COMMENT '$\{x}' RETURN concat('\\', n)";
    run(&mut fixture.open().await.unwrap(), sql).await.unwrap();
    let stored = std::fs::read_to_string(fixture.file(0)).unwrap();
    let mut catalog = fixture.open().await.unwrap();
    let function =
        catalog.function(catalog.scope(), &parse_name("S.`MY F`").unwrap()).unwrap().unwrap();
    assert_eq!(function.to_sql(), sql);

    let owner = format!("\"owner\": \"{}\"", catalog.project.principal().user);
    std::fs::write(fixture.file(0), stored.replace(&owner, "\"owner\": \"someone else\"")).unwrap();
    catalog = fixture.open().await.unwrap();
    for sql in [
        "CREATE OR REPLACE FUNCTION s.`my f`() RETURN 1",
        "CREATE FUNCTION nearer.s.`my f`() RETURN 1",
        "DROP FUNCTION s.`my f`",
    ] {
        assert_eq!(run(&mut catalog, sql).await.unwrap_err().code, Code::Permission, "{sql}");
    }
}
