//! Two transactions begin at one version. The first commits; what becomes of the second?

use futures::{StreamExt, TryStreamExt};

use super::*;
use crate::diagnostic::Code;

#[derive(Debug, Clone, Copy)]
enum Work {
    Insert(i64),
    Delete(i64),
    DeletePartition(i64),
    Replace,
    Comment,
    Mark(&'static str),
}

async fn stage(table: &Table, work: Work) -> Transaction {
    let mut transaction = begin(table).await.unwrap();
    let current = transaction.snapshot().unwrap().definition().clone();
    match work {
        Work::Insert(id) => insert(&mut transaction, &[id]).await.unwrap(),
        Work::Delete(id) => delete(&mut transaction, id).await.unwrap(),
        Work::DeletePartition(p) => {
            let (snapshot, filters) = (transaction.snapshot().unwrap(), [col("p").eq(lit(p))]);
            let files = snapshot.files_matching(&filters).unwrap();
            let files: Vec<_> = files.iter().map(|&file| snapshot.files()[file].clone()).collect();
            transaction.reads().record(&snapshot, &filters).unwrap();
            transaction.stage(crate::store::transaction::removal(&snapshot, &files)).unwrap();
        }
        Work::Replace => transaction.replace(current).unwrap(),
        Work::Comment => {
            transaction.define(Definition { comment: Some("new".into()), ..current }).unwrap()
        }
        Work::Mark(id) => transaction.mark(id, 1),
    }
    transaction
}

#[tokio::test(flavor = "multi_thread")]
async fn the_second_commits_only_if_the_first_could_not_have_changed_it() {
    use Work::*;
    let cases: &[(Work, Work, Option<&[i64]>)] = &[
        (Insert(3), Insert(3), Some(&[1, 2, 3, 3, 11])),
        (Replace, Insert(3), Some(&[3])),
        (Insert(3), Replace, None),
        (Delete(1), Delete(11), Some(&[2])),
        (Delete(1), Delete(2), None),
        (Insert(5), Delete(1), Some(&[2, 5, 11])),
        (Insert(1), Delete(1), None),
        // The second found nothing to delete, and would have now.
        (Insert(7), Delete(7), None),
        (Insert(3), DeletePartition(1), Some(&[1, 2, 3])),
        (Insert(12), DeletePartition(1), None),
        (Comment, Insert(3), None),
        (Insert(3), Comment, None),
        (Mark("a"), Mark("b"), Some(&[1, 2, 11])),
        (Mark("a"), Mark("a"), None),
    ];
    for vectors in ["false", "true"] {
        for &(first, second, expected) in cases {
            let store = seeded(&[("delta.enableDeletionVectors", vectors)]).await;
            let (one, other) = (open(store.clone()), open(store.clone()));
            let (winner, loser) = (stage(&one, first).await, stage(&other, second).await);
            commit(winner).await.unwrap();
            let outcome =
                commit(loser).await.map(|committed| committed.version).map_err(|error| error.code);
            assert_eq!(
                outcome,
                expected.map(|_| 2).ok_or(Code::Conflict),
                "{first:?}, then {second:?}"
            );
            let fresh = ids(&open(store)).await;
            assert!(
                expected.is_none_or(|expected| expected == fresh),
                "{first:?}, then {second:?}: {fresh:?}"
            );
            assert_eq!((ids(&one).await, ids(&other).await), (fresh.clone(), fresh));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_made_anew_in_the_same_place_is_another_table() {
    let store = seeded(&[]).await;
    let table = open(store.clone());
    let stale = stage(&table, Work::Delete(1)).await;
    store.delete_stream(store.list(None).map_ok(|file| file.location).boxed()).count().await;
    let mut anew = Transaction::begin(&open(store), None);
    anew.define(definition(&[])).unwrap();
    insert(&mut anew, &[50]).await.unwrap();
    commit(anew).await.unwrap();

    assert_eq!(commit(stale).await.unwrap_err().code, Code::Conflict);
    assert_eq!(ids(&table).await, [50]);
}

#[tokio::test(flavor = "multi_thread")]
async fn in_commit_timestamps_rise_though_commits_race() {
    let table = open(seeded(&[("delta.enableInCommitTimestamps", "true")]).await);
    for transaction in
        futures::future::join_all((3..9).map(|id| stage(&table, Work::Insert(id)))).await
    {
        commit(transaction).await.unwrap();
    }
    let history = table.history(None).await.unwrap();
    assert!(history.len() == 7 && history.is_sorted_by(|newer, older| newer.time > older.time));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_takes_back_only_writs_own_marks() {
    let table = open(seeded(&[("delta.checkpointInterval", "1")]).await);
    for work in [Work::Mark("writ-run"), Work::Mark("a-stream"), Work::Delete(1)] {
        commit(stage(&table, work).await).await.unwrap();
    }
    let mut restore = begin(&table).await.unwrap();
    restore.restore(&table.at_version(0).await.unwrap()).await.unwrap();
    commit(restore).await.unwrap();

    let table = open(table.log.store.clone());
    assert_eq!(ids(&table).await, [1, 2, 11]);
    assert_eq!(Vec::from_iter(latest(&table).await.marks()), [("a-stream", 1)]);
}
