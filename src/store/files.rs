//! Reaching the files that a snapshot names.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use parquet::errors::ParquetError;
use parquet::file::metadata::PageIndexPolicy;
use percent_encoding::percent_decode_str;
use roaring::RoaringTreemap;
use url::Url;

use super::log::{CONCURRENT_REQUESTS, DeletionVector, Log, found};
use super::parquet::{ParquetReader, StoredFile};
use super::{DataFile, Snapshot, partition};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::Location;

impl Log {
    /// The place in the store of a URL from the log.
    pub fn resolve(&self, url: &str) -> Result<Path> {
        let path = match Url::parse(url) {
            Ok(absolute) => {
                let bucket = Location::parse(
                    &format!("{}/", &absolute[..url::Position::BeforePath]),
                    "".as_ref(),
                )?;
                if bucket.bucket() != self.location.bucket() {
                    return Err(Diagnostic::unsupported(format_args!(
                        "a table with files in other storage ({bucket})"
                    ))
                    .help("make a deep clone of the table with the engine that wrote it"));
                }
                Path::from_url_path(absolute.path())
            }
            Err(_) if url.starts_with('/') => Path::from_url_path(url),
            Err(_) => Path::parse(format!(
                "{}/{}",
                self.root,
                percent_decode_str(url).decode_utf8_lossy()
            )),
        };
        path.map_err(|_| {
            self.damaged(format_args!("its log names a file at the unusable path `{url}`"))
        })
    }

    /// The file that holds a deletion vector, unless the log itself does.
    pub fn vector_path(&self, vector: &DeletionVector) -> Result<Option<Path>> {
        let url = vector
            .descriptor()
            .and_then(|descriptor| descriptor.absolute_path(&self.location.folder_url()));
        let url = url.map_err(|error| {
            self.damaged(format_args!("its log has a bad deletion vector: {error}"))
        })?;
        url.map(|url| self.resolve(url.as_str())).transpose()
    }

    /// A data file, and the file of its deletion vector.
    pub fn paths(&self, url: &str, vector: &Option<DeletionVector>) -> Result<Vec<Path>> {
        let vector = vector.as_ref().map(|vector| self.vector_path(vector)).transpose()?.flatten();
        Ok([self.resolve(url)?].into_iter().chain(vector).collect())
    }

    pub fn missing_file(&self, path: &Path) -> Diagnostic {
        let name = path.as_ref().strip_prefix(&format!("{}/", self.root)).unwrap_or(path.as_ref());
        let missing =
            |name| format!("the file {name} of the table at {} is missing", self.location);
        Diagnostic::error(Code::DeltaLog, missing(name))
            // A partition's folder is named after its value.
            .discreetly(missing(path.filename().unwrap_or_default()))
            .help("VACUUM removes the files of old versions; if this is the current version, put the file back from a backup")
    }

    fn unreadable(&self, path: &Path, error: ParquetError) -> Diagnostic {
        let name = path.filename().unwrap_or_default();
        match error {
            ParquetError::External(cause) if cause.is::<object_store::Error>() => {
                match cause.downcast_ref() {
                    Some(object_store::Error::NotFound { .. }) => self.missing_file(path),
                    _ => Diagnostic::from(ParquetError::External(cause))
                        .context(format_args!("reading {name}")),
                }
            }
            ParquetError::External(ref cause) if cause.is::<Diagnostic>() => error.into(),
            _ => self.damaged(format_args!("{name} cannot be read: {error}")),
        }
    }
}

impl Snapshot {
    pub fn path_of(&self, file: &DataFile) -> Result<Path> {
        self.log.resolve(&file.path)
    }

    pub fn partition_value(&self, file: &DataFile, column: usize) -> Result<ScalarValue> {
        Ok(ScalarValue::try_from_array(
            &partition::values(self.layout(), column, [file].into_iter())?,
            0,
        )?)
    }

    pub async fn open(
        &self,
        file: &DataFile,
        indexes: PageIndexPolicy,
    ) -> Result<Arc<ParquetReader>> {
        let (log, path) = (self.log.clone(), self.path_of(file)?);
        let stored = StoredFile {
            store: log.store.clone(),
            path: path.clone(),
            size: file.size,
            explain: Box::new(move |error| log.unreadable(&path, error)),
        };
        stored.open(indexes).await
    }

    /// The positions of the rows that the file's deletion vector hides.
    pub async fn deleted_rows(&self, file: &DataFile) -> Result<RoaringTreemap> {
        let Some(vector) = file.deletion_vector.clone() else { return Ok(RoaringTreemap::new()) };
        let unreadable = |name: &str| {
            self.log.damaged(format_args!("the deletion vector of {name} cannot be read"))
        };
        let Some(path) = self.log.vector_path(&vector)? else {
            let url = self.location().folder_url();
            let inline = self
                .log
                .kernel(move |engine| vector.descriptor()?.read(engine.storage_handler(), &url));
            return inline.await?.map_err(|_| unreadable(&file.path));
        };
        // The kernel would fetch the whole file, which may hold the vectors of thousands of others.
        let start = vector.offset.unwrap_or(1) as u64;
        let stored = found(
            self.log.store.get_range(&path, start..start + vector.size_in_bytes as u64 + 8).await,
        )
        .map_err(|error| {
            error.context(format_args!("reading {}", path.filename().unwrap_or_default()))
        })?;
        decode_vector(&stored.ok_or_else(|| self.log.missing_file(&path))?).ok_or_else(|| {
            unreadable(&format!("{}, in {},", file.path, path.filename().unwrap_or_default()))
        })
    }

    /// The name of one of these files or their deletion vectors that is not in the store.
    pub(super) async fn first_missing(&self, files: &[&DataFile]) -> Result<Option<String>> {
        let paths = files
            .iter()
            .map(|file| self.log.paths(&file.path, &file.deletion_vector))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let missing = futures::stream::iter(paths).map(|path| async move {
            let exists = found(self.log.store.head(&path).await)?.is_some();
            Ok(path.filename().filter(|_| !exists).map(String::from))
        });
        missing
            .buffered(CONCURRENT_REQUESTS)
            .try_filter_map(|name| std::future::ready(Ok(name)))
            .boxed()
            .try_next()
            .await
    }

    /// The live rows of some files, from their statistics or else their footers.
    pub async fn count_rows(&self, files: &[Arc<DataFile>]) -> Result<u64> {
        let counts = futures::stream::iter(0..files.len()).map(|index| async move {
            let file = &files[index];
            match file.live_rows() {
                Some(rows) => Ok(rows),
                None => Ok(self
                    .open(file, PageIndexPolicy::Skip)
                    .await?
                    .rows()
                    .saturating_sub(file.deleted_rows())),
            }
        });
        counts
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_fold(0, |total, rows| async move { Ok(total + rows) })
            .await
    }
}

/// A stored deletion vector is a length, a magic number, a bitmap, and a checksum of those two.
fn decode_vector(stored: &[u8]) -> Option<RoaringTreemap> {
    const PORTABLE_BITMAP: u32 = 1_681_511_377;
    let (body, checksum) = stored.get(4..)?.split_last_chunk()?;
    let bitmap = body
        .strip_prefix(&PORTABLE_BITMAP.to_le_bytes())
        .filter(|_| crc32fast::hash(body).to_be_bytes() == *checksum)?;
    RoaringTreemap::deserialize_from(bitmap).ok()
}
