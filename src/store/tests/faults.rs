//! A store that fails at each of a write's requests in turn.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result as StoreResult,
};

use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// The request never arrives.
    Dropped,
    /// The request is carried out, and its answer is lost.
    TimedOut,
    /// The request is carried out, and the client sends it again.
    Repeated,
    /// The answer is lost, and so is every later request.
    Outage,
}

#[derive(Debug)]
struct Faulty {
    inner: Arc<InMemory>,
    fault: Fault,
    at: usize,
    requests: AtomicUsize,
}

impl Faulty {
    fn next_fault(&self) -> Option<Fault> {
        match self.requests.fetch_add(1, Ordering::SeqCst) {
            request if request == self.at => Some(self.fault),
            request => (request > self.at && self.fault == Fault::Outage).then_some(Fault::Dropped),
        }
    }

    fn admit(&self) -> StoreResult<()> {
        self.next_fault()
            .filter(|fault| *fault != Fault::Repeated)
            .map_or(Ok(()), |_| Err(injected()))
    }

    fn stream<T: Send + 'static>(
        &self,
        items: BoxStream<'static, StoreResult<T>>,
    ) -> BoxStream<'static, StoreResult<T>> {
        futures::stream::iter([self.admit().map(|()| items)]).try_flatten().boxed()
    }
}

fn injected() -> Error {
    Error::Generic { store: "faulty", source: "injected".into() }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> StoreResult<PutResult> {
        let put = || self.inner.put_opts(path, payload.clone(), options.clone());
        match self.next_fault() {
            None => put().await,
            Some(Fault::Dropped) => Err(injected()),
            Some(Fault::TimedOut | Fault::Outage) => put().await.and(Err(injected())),
            Some(Fault::Repeated) => put().await.and(put().await),
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        self.admit()?;
        self.inner.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> StoreResult<GetResult> {
        self.admit()?;
        self.inner.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, StoreResult<Path>>,
    ) -> BoxStream<'static, StoreResult<Path>> {
        self.stream(self.inner.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        self.stream(self.inner.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> StoreResult<ListResult> {
        self.admit()?;
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> StoreResult<()> {
        self.admit()?;
        self.inner.copy_opts(from, to, options).await
    }
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("faulty")
    }
}

async fn write(table: &Table) -> Result<Committed> {
    let mut transaction = begin(table).await?;
    delete(&mut transaction, 1).await?;
    insert(&mut transaction, &[21]).await?;
    commit(transaction).await
}

/// The table has a checkpoint to read, and the write has one to make.
async fn checkpointed(vectors: &str) -> Arc<InMemory> {
    let store =
        seeded(&[("delta.checkpointInterval", "1"), ("delta.enableDeletionVectors", vectors)])
            .await;
    let mut transaction = begin(&open(store.clone())).await.unwrap();
    delete(&mut transaction, 11).await.unwrap();
    commit(transaction).await.unwrap();
    store
}

#[tokio::test(flavor = "multi_thread")]
async fn whichever_request_fails_the_outcome_reported_is_the_true_one() {
    let faults = [Fault::Dropped, Fault::TimedOut, Fault::Repeated, Fault::Outage];
    let runs = itertools::iproduct!(["false", "true"], faults)
        .map(|(vectors, fault)| fail_in_turn(vectors, fault));
    futures::future::join_all(runs).await;
}

async fn fail_in_turn(vectors: &str, fault: Fault) {
    let pristine = checkpointed(vectors).await;
    for at in 0.. {
        let inner = Arc::new(pristine.fork());
        let faulty =
            Arc::new(Faulty { inner: inner.clone(), fault, at, requests: AtomicUsize::new(0) });
        let table = open(faulty.clone());
        let outcome = write(&table).await;
        table.log.storage.settle().await;

        let case = format!("{fault:?} at request {at}: {outcome:?}");
        let healthy = open(inner.clone());
        let found = ids(&healthy).await;
        match outcome {
            Ok(committed) => {
                assert_eq!((committed.version, &found[..]), (2, &[2, 21][..]), "{case}")
            }
            Err(error) if error.message.contains("may or may not") => {
                assert!(fault == Fault::Outage && (found == [1, 2] || found == [2, 21]), "{case}");
            }
            Err(error) => {
                assert!(
                    found == [1, 2] && error.code == crate::diagnostic::Code::Storage,
                    "{case}"
                );
                assert!(
                    fault == Fault::Outage
                        || inner.list(None).count().await == pristine.list(None).count().await,
                    "{case}"
                );
                assert_eq!(write(&healthy).await.unwrap().version, 2, "{case}");
            }
        }
        if faulty.requests.load(Ordering::SeqCst) <= at {
            break;
        }
    }
}
