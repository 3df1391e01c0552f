//! The local file system, with puts that survive a power cut.
//!
//! `object_store` never calls fsync. Here a file is written under a temporary name, flushed, given
//! its name in one step, and then its folder is flushed.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result, UploadPart,
};
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

use super::Location;

/// How the name of a file begins while it is written. A killed process leaves such files behind.
pub const DRAFT_PREFIX: &str = ".tmp-";

/// The file that `path` stands for, if `within` is local.
pub fn file_within(within: &Location, path: &Path) -> Option<PathBuf> {
    within.local_path()?;
    LocalFileSystem::new().path_to_filesystem(path).ok()
}

/// The folders above `file` that do not exist, innermost first.
pub fn missing_folders(file: &std::path::Path) -> impl Iterator<Item = &std::path::Path> {
    file.ancestors().skip(1).take_while(|folder| !folder.exists())
}

#[derive(Debug, Default)]
pub struct DurableFiles(LocalFileSystem);

/// Each open takes a thread, which then keeps megabytes, and a checkpoint opens every commit at once.
static OPENING: Semaphore = Semaphore::const_new(8);

/// A file that has not got its name yet. Dropping it deletes it.
#[derive(Debug)]
struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    new_folders: usize,
}

impl Draft {
    fn create(target: PathBuf) -> io::Result<Self> {
        let new_folders = missing_folders(&target).count();
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        // Made by `File`, so that it gets the usual permissions and not a temporary file's.
        let file = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .rand_bytes(12)
            .make_in(folder, |path| File::create_new(path))?;
        Ok(Self { file, target, new_folders })
    }

    fn write(&mut self, payload: &PutPayload) -> io::Result<()> {
        payload.iter().try_for_each(|bytes| self.file.as_file_mut().write_all(bytes))
    }

    fn publish(self, overwrite: bool) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        if overwrite {
            self.file.persist(&self.target)
        } else {
            self.file.persist_noclobber(&self.target)
        }?;
        flush_folders(&self.target, 1 + self.new_folders)
    }
}

/// Makes a file's name last, by flushing the nearest `count` folders above it.
pub fn flush_folders(file: &std::path::Path, count: usize) -> io::Result<()> {
    // Only Unix lets a folder be opened and flushed.
    let mut folders = file.ancestors().skip(1).take(if cfg!(unix) { count } else { 0 });
    folders.try_for_each(|folder| File::open(folder)?.sync_all())
}

fn failed(path: &std::path::Path, error: io::Error) -> Error {
    let path = path.display().to_string();
    match error.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists { path, source: error.into() },
        _ => {
            Error::Generic { store: "file", source: format!("cannot write {path}: {error}").into() }
        }
    }
}

#[derive(Debug)]
struct Upload(Option<Draft>);

impl Upload {
    fn finished() -> Error {
        Error::Generic { store: "file", source: "the upload has already ended".into() }
    }
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let draft = self.0.as_mut().ok_or_else(Self::finished);
        Box::pin(std::future::ready(
            draft.and_then(|draft| draft.write(&data).map_err(|e| failed(&draft.target, e))),
        ))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let draft = self.0.take().ok_or_else(Self::finished)?;
        let target = draft.target.clone();
        tokio::task::spawn_blocking(move || draft.publish(true))
            .await?
            .map_err(|error| failed(&target, error))?;
        Ok(PutResult { e_tag: None, version: None })
    }

    async fn abort(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

#[async_trait]
impl ObjectStore for DurableFiles {
    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let overwrite = match options.mode {
            PutMode::Overwrite => true,
            PutMode::Create => false,
            PutMode::Update(_) => return self.0.put_opts(location, payload, options).await,
        };
        let target = self.0.path_to_filesystem(location)?;
        tokio::task::spawn_blocking(move || {
            let written = Draft::create(target.clone()).and_then(|mut draft| {
                draft.write(&payload)?;
                draft.publish(overwrite)
            });
            written.map_err(|error| failed(&target, error))
        })
        .await??;
        Ok(PutResult { e_tag: self.0.head(location).await?.e_tag, version: None })
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let target = self.0.path_to_filesystem(location)?;
        Ok(Box::new(Upload(Some(
            Draft::create(target.clone()).map_err(|error| failed(&target, error))?,
        ))))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (files, location) = (self.0.clone(), location.clone());
        // A task gives its permit back even if the caller is not polling.
        let opened = tokio::spawn(async move {
            let _permit = OPENING.acquire().await;
            files.get_opts(&location, options).await
        });
        opened.await?
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.0.get_ranges(location, ranges).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

impl std::fmt::Display for DurableFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
