//! Where a new file's bytes go: to a local file that is flushed as it grows, or to an upload in parts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, spawn_blocking};

use super::target::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::storage::{flush_folders, missing_folders};
use crate::store::StagedFiles;

const CONCURRENT_PARTS: usize = 4;

pub enum Sink {
    Local(LocalSink),
    Remote(Upload),
}

impl Sink {
    /// `relative` is `path` from the table's folder on.
    pub fn new(target: &Target, path: Path, relative: &str) -> Self {
        target.staged.track(path.clone());
        match target.snapshot.location().local_path() {
            Some(table) => {
                let (path, folders) = (table.join(relative), relative.split('/').count());
                let file =
                    LocalFile { path, folders, handle: None, _staged: target.staged.clone() };
                Self::Local(LocalSink { file, flushing: None })
            }
            None => Self::Remote(Upload {
                store: target.snapshot.store(),
                path,
                parts: None,
                staged: target.staged.clone(),
            }),
        }
    }

    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        match self {
            Self::Local(sink) => sink.write(bytes).await,
            Self::Remote(upload) => upload.write(bytes).await,
        }
    }

    /// Writes the last bytes, and returns when the file is durable.
    pub async fn finish(self, bytes: Bytes) -> Result<()> {
        match self {
            Self::Local(sink) => sink.finish(bytes).await,
            Self::Remote(upload) => upload.finish(bytes).await,
        }
    }
}

pub struct LocalSink {
    file: LocalFile,
    /// The disk takes what has been written while more is encoded, so little is left to flush at the end.
    flushing: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Clone)]
struct LocalFile {
    path: PathBuf,
    /// How many folders above the file must be flushed for its name to last.
    folders: usize,
    handle: Option<Arc<File>>,
    /// A blocking task cannot be cancelled, so the deletion of an abandoned file has to wait for it.
    _staged: StagedFiles,
}

impl LocalSink {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let mut file = self.file.clone();
        let (written, file) = spawn_blocking(move || (file.write(&bytes), file)).await?;
        self.file = file;
        let handle = written.map_err(|error| self.file.failed(error))?;
        if self.flushing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait_for_flush().await?;
            self.flushing = Some(spawn_blocking(move || handle.sync_data()));
        }
        Ok(())
    }

    /// A failed flush is reported once only, so none may go unheard.
    async fn wait_for_flush(&mut self) -> Result<()> {
        match self.flushing.take() {
            Some(flush) => flush.await?.map_err(|error| self.file.failed(error)),
            None => Ok(()),
        }
    }

    async fn finish(mut self, bytes: Bytes) -> Result<()> {
        let mut file = self.file.clone();
        spawn_blocking(move || file.finish(&bytes).map_err(|error| file.failed(error))).await??;
        self.wait_for_flush().await
    }
}

impl LocalFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<Arc<File>> {
        let handle = match self.handle.clone() {
            Some(handle) => handle,
            // A write that gives up removes the empty folders that it made, and this one may be among them.
            None => Arc::new(self.create().or_else(|_| self.create())?),
        };
        self.handle = Some(handle.clone());
        (&*handle).write_all(bytes)?;
        Ok(handle)
    }

    fn create(&mut self) -> io::Result<File> {
        let missing = missing_folders(&self.path).count();
        self.folders = self.folders.max(missing + 1);
        fs::create_dir_all(self.path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        File::create_new(&self.path)
    }

    fn finish(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(bytes)?.sync_all()?;
        flush_folders(&self.path, self.folders)
    }

    fn failed(&self, error: io::Error) -> Diagnostic {
        Diagnostic::from(error).context(format_args!("cannot write {}", self.path.display()))
    }
}

pub struct Upload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    parts: Option<WriteMultipart>,
    /// Kept until an abort is through, so that the session waits for it.
    staged: StagedFiles,
}

impl Upload {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let parts = match &mut self.parts {
            Some(parts) => parts,
            None => {
                self.parts.insert(WriteMultipart::new(self.store.put_multipart(&self.path).await?))
            }
        };
        parts.wait_for_capacity(CONCURRENT_PARTS).await?;
        parts.put(bytes);
        Ok(())
    }

    async fn finish(mut self, bytes: Bytes) -> Result<()> {
        if self.parts.is_some() {
            self.write(bytes.clone()).await?;
        }
        match self.parts.take() {
            Some(parts) => parts.finish().await?,
            None => self.store.put(&self.path, bytes.into()).await?,
        };
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // A store keeps the parts of an upload that is neither finished nor aborted, and bills for them.
        if let (Some(parts), Ok(runtime)) = (self.parts.take(), Handle::try_current()) {
            let staged = self.staged.clone();
            runtime.spawn(async move { (parts.abort().await, drop(staged)) });
        }
    }
}
