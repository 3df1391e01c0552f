//! OPTIMIZE, REORG and VACUUM, by what they leave in the files.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::*;

async fn file_count(table: &Table) -> usize {
    latest(table).await.files().len()
}

/// Whether there was anything to do.
async fn rearrange(table: &Table, arrangement: Arrangement, filters: &[Expr]) -> bool {
    let mut transaction = begin(table).await.unwrap();
    transaction.optimize(&arrangement, filters, Arc::default()).await.unwrap();
    !transaction.is_empty() && commit(transaction).await.is_ok()
}

async fn append(table: &Table, ids: &[i64]) {
    let mut transaction = begin(table).await.unwrap();
    insert(&mut transaction, ids).await.unwrap();
    commit(transaction).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn compaction_leaves_one_file_a_partition_and_then_nothing_to_do() {
    let table = open(seeded(&[]).await);
    append(&table, &[3, 12, 21]).await;
    assert!(rearrange(&table, Arrangement::Compact, &[col("p").eq(lit(1_i64))]).await);
    assert_eq!(file_count(&table).await, 4);
    assert!(rearrange(&table, Arrangement::Compact, &[]).await);
    assert_eq!(file_count(&table).await, 3);
    assert!(!rearrange(&table, Arrangement::Compact, &[]).await);
    assert_eq!(ids(&table).await, [1, 2, 3, 11, 12, 21]);

    let actions = table.log.read(3).await.unwrap().actions;
    assert!(!actions.added[0].data_change && !actions.removed[0].data_change);
}

/// A table of the points of a square, in rows, in files of 512 points.
async fn square() -> Table {
    let table = open(Arc::new(InMemory::new()));
    let mut transaction = Transaction::begin(&table, None);
    let small =
        definition(&[("delta.targetFileSize", "1"), ("parquet.block.row.count.limit", "512")]);
    let columns = vec![Column::new("x", SqlType::BigInt), Column::new("y", SqlType::BigInt)];
    transaction.define(Definition { columns, partitions: Vec::new(), ..small }).unwrap();
    let snapshot = transaction.snapshot().unwrap();
    // The columns' ranges differ by far, which must not give one of them more weight.
    let xs = Int64Array::from_iter_values((0..128 * 128).map(|n| n % 128));
    let ys = Int64Array::from_iter_values((0..128 * 128).map(|n| (n / 128) << 40));
    let rows = RecordBatch::try_new(snapshot.schema(), vec![Arc::new(xs), Arc::new(ys)]).unwrap();
    let writer = ChangeWriter::new(snapshot, Arc::default()).unwrap();
    writer.insert(0, rows).await.unwrap();
    transaction.stage(writer.finish().await.unwrap()).unwrap();
    commit(transaction).await.unwrap();
    table
}

#[tokio::test(flavor = "multi_thread")]
async fn a_z_order_lets_a_filter_on_either_column_skip_most_files() {
    let table = square().await;
    let filters = [col("x").eq(lit(40_i64)), col("y").eq(lit(40_i64 << 40))];
    let opened = |table: &Snapshot| {
        filters.clone().map(|filter| table.files_matching(&[filter]).unwrap().len())
    };
    assert_eq!(opened(&*latest(&table).await), [32, 1]);

    assert!(rearrange(&table, Arrangement::ZOrder(vec![0, 1]), &[]).await);
    let sorted = latest(&table).await;
    assert_eq!((sorted.files().len(), sorted.row_count()), (32, Some(128 * 128)));
    assert!(opened(&sorted).iter().all(|files| *files <= 12), "{:?}", opened(&sorted));
    assert!(!rearrange(&table, Arrangement::ZOrder(vec![0, 1]), &[]).await);
    assert!(rearrange(&table, Arrangement::ZOrder(vec![0]), &[]).await);
    assert_eq!(opened(&*latest(&table).await), [1, 32]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_purge_leaves_nothing_of_deleted_rows() {
    let table = open(seeded(&[("delta.enableDeletionVectors", "true")]).await);
    let mut transaction = begin(&table).await.unwrap();
    delete(&mut transaction, 1).await.unwrap();
    commit(transaction).await.unwrap();
    let untouched = latest(&table).await.files()[0].clone();

    assert!(rearrange(&table, Arrangement::Purged, &[]).await);
    let purged = latest(&table).await;
    let stats: Value = serde_json::from_str(purged.files()[1].stats.as_ref().unwrap()).unwrap();
    assert_eq!((&stats["numRecords"], &stats["minValues"]["id"]), (&1.into(), &2.into()));
    assert_eq!((&purged.files()[0], &purged.files()[1].deletion_vector), (&untouched, &None));
    assert!(!rearrange(&table, Arrangement::Purged, &[]).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_purge_leaves_nothing_of_a_dropped_column() {
    let table = open(seeded(&[("delta.columnMapping.mode", "name")]).await);
    assert!(!rearrange(&table, Arrangement::Purged, &[]).await);
    let mut transaction = begin(&table).await.unwrap();
    let mut changed = transaction.snapshot().unwrap().definition().clone();
    changed.columns.push(Column::new("other", SqlType::Int));
    transaction.define(changed.clone()).unwrap();
    changed.columns.remove(0);
    transaction.define(changed).unwrap();
    commit(transaction).await.unwrap();

    assert!(rearrange(&table, Arrangement::Purged, &[]).await);
    let purged = latest(&table).await;
    for file in purged.files() {
        let stored = &purged.open(file, Default::default()).await.unwrap().footer;
        let names: Vec<_> = stored.schema().fields().iter().map(|field| field.name()).collect();
        assert_eq!(names, [purged.layout().physical.field(1).name()]);
    }
    assert_eq!(purged.row_count(), Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn vacuum_takes_only_the_tables_own_files_that_nothing_needs() {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::parse("t", folder.path()).unwrap();
    let (root, table) = (folder.path().join("t"), Table::new(&Storage::new(), location).unwrap());
    let mut transaction = Transaction::begin(&table, None);
    transaction.define(definition(&[])).unwrap();
    insert(&mut transaction, &[1, 11]).await.unwrap();
    commit(transaction).await.unwrap();
    let mut transaction = begin(&table).await.unwrap();
    delete(&mut transaction, 11).await.unwrap();
    commit(transaction).await.unwrap();
    let bystanders = ["notes.txt", "_mine/a.parquet", "inner/a.parquet", "inner/_delta_log/0.json"];
    for name in bystanders.into_iter().chain(["p=9/orphan.parquet", "_delta_log/.tmp-killed"]) {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), "x").unwrap();
    }
    let files = || {
        walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.path().is_file())
    };
    for file in files() {
        let long_ago = SystemTime::now() - Duration::from_secs(100 * 24 * 3600);
        std::fs::File::options()
            .write(true)
            .open(file.path())
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
    }
    let mut in_progress = begin(&table).await.unwrap();
    insert(&mut in_progress, &[21]).await.unwrap();

    // A file's age counts from its removal, and not from when it was written.
    for (retain, expected) in [(3600, &["/.tmp-killed", "/orphan.parquet"][..]), (0, &["/p=1/"])] {
        let vacuum = table.plan_vacuum(Duration::from_secs(retain)).await.unwrap();
        let doomed: Vec<_> = vacuum.files().map(|file| file.to_string()).collect();
        assert_eq!(doomed.len(), expected.len(), "{doomed:?}");
        assert!(doomed.iter().zip(expected).all(|(file, part)| file.contains(part)), "{doomed:?}");
        vacuum.delete().await.unwrap();
    }
    commit(in_progress).await.unwrap();
    assert_eq!(ids(&table).await, [1, 21]);
    assert!(bystanders.iter().all(|name| root.join(name).exists()));
    assert!(!root.join("p=1").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_survives_a_vacuum_that_began_before_it() {
    let brief = ("delta.deletedFileRetentionDuration", "interval 0 hours");
    let table = open(seeded(&[brief, ("delta.enableDeletionVectors", "true")]).await);
    append(&table, &[21, 22, 23]).await;
    // Version 3 has two deletion vectors. Then one of their files goes, and the other gets a new vector.
    for id in [1, 21, 2, 22] {
        let mut transaction = begin(&table).await.unwrap();
        delete(&mut transaction, id).await.unwrap();
        commit(transaction).await.unwrap();
    }
    let vacuum = table.plan_vacuum(Duration::ZERO).await.unwrap();
    assert_eq!(vacuum.files().count(), 3);

    let mut transaction = begin(&table).await.unwrap();
    transaction.restore(&table.at_version(3).await.unwrap()).await.unwrap();
    commit(transaction).await.unwrap();
    vacuum.delete().await.unwrap();
    assert_eq!(ids(&table).await, [2, 11, 22, 23]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_within_the_retention_writes_no_file() {
    let table = open(seeded(&[]).await);
    let first = latest(&table).await;
    let mut transaction = begin(&table).await.unwrap();
    delete(&mut transaction, 11).await.unwrap();
    commit(transaction).await.unwrap();
    let mut transaction = begin(&table).await.unwrap();
    transaction.restore(&first).await.unwrap();
    assert_eq!(transaction.snapshot().unwrap().files(), first.files());
}
