//! Where bytes live: local folders and cloud buckets, behind `object_store`.
//!
//! Every store is rooted at its bucket, or at the top of the file system, and a put that has
//! returned is durable.

mod cloud;
mod local;
mod location;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use local::{DRAFT_PREFIX, flush_folders, missing_folders};
pub use location::Location;

use crate::diagnostic::Result;

/// How long to wait for clean-up, which a store that is down would never finish.
const PATIENCE: Duration = Duration::from_secs(30);

/// The object stores of a session, each opened on first use. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Storage(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    stores: HashMap<String, Arc<dyn ObjectStore>>,
    /// Local folders that did not exist until this session wrote into them.
    new_folders: HashSet<PathBuf>,
    /// Nothing is sent. Its receivers are the [`Pending`] tokens.
    pending: watch::Sender<()>,
}

/// Held by whatever may still have files to delete. [`Storage::settle`] waits for all to be dropped.
#[derive(Debug)]
pub struct Pending {
    _receiver: watch::Receiver<()>,
}

impl Storage {
    pub fn new() -> Self {
        Self::default()
    }

    /// Storage in which `store` stands in for the bucket of `location`.
    #[cfg(test)]
    pub fn with_store(location: &Location, store: Arc<dyn ObjectStore>) -> Self {
        let storage = Self::new();
        storage.0.lock().stores.insert(location.bucket().to_string(), store);
        storage
    }

    /// The store in which [`Location::path`] finds `location`.
    pub fn store(&self, location: &Location) -> Result<Arc<dyn ObjectStore>> {
        let mut state = self.0.lock();
        if let Some(store) = state.stores.get(location.bucket()) {
            return Ok(store.clone());
        }
        let store = match location.local_path() {
            Some(_) => Arc::new(local::DurableFiles::default()),
            None => cloud::open(location)?,
        };
        state.stores.insert(location.bucket().to_string(), store.clone());
        Ok(store)
    }

    /// Notes which folders a file is about to bring into being, for [`Self::discard`].
    pub fn announce(&self, within: &Location, file: &Path) {
        if let Some(file) = local::file_within(within, file) {
            let missing: Vec<_> = local::missing_folders(&file).map(PathBuf::from).collect();
            self.0.lock().new_folders.extend(missing);
        }
    }

    /// Deletes abandoned files, and the folders made only for them. What cannot be deleted is left
    /// for VACUUM. Cloud files go in the background: see [`Self::settle`].
    pub fn discard(&self, within: &Location, files: Vec<Path>) {
        if within.local_path().is_some() {
            let state = self.0.lock();
            for file in files.iter().filter_map(|file| local::file_within(within, file)) {
                let _ = std::fs::remove_file(&file);
                for folder in file.ancestors().filter(|folder| state.new_folders.contains(*folder))
                {
                    // Fails, as it should, on a folder that holds anything else.
                    let _ = std::fs::remove_dir(folder);
                }
            }
        } else if let (Ok(store), Ok(runtime)) =
            (self.store(within), tokio::runtime::Handle::try_current())
        {
            let deletions = store.delete_stream(futures::stream::iter(files).map(Ok).boxed());
            let pending = self.pending();
            runtime.spawn(deletions.count().map(move |_| drop(pending)));
        }
    }

    pub fn pending(&self) -> Pending {
        Pending { _receiver: self.0.lock().pending.subscribe() }
    }

    /// Waits until abandoned files are gone. The tasks of a failed write end in their own time, and
    /// its files go only with the last of them.
    pub async fn settle(&self) {
        let pending = self.0.lock().pending.clone();
        _ = tokio::time::timeout(PATIENCE, pending.closed()).await;
    }
}
