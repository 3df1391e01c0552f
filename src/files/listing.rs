//! Which files a path names: one file, all beneath a folder, or those of a glob.

use std::io;
use std::path::{Path, is_separator};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use walkdir::WalkDir;

use super::glob::{Glob, is_glob};
use super::options::{Format, Options};
use super::{Context, Request};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::storage::Location;

#[derive(Debug, Clone)]
pub struct SourceFile {
    pub location: Location,
    /// The path for messages: as the user would write it.
    pub shown: String,
    /// The names from the listed folder down to the file. Empty if the path named the file itself.
    pub levels: Vec<String>,
    pub size: u64,
    pub modified: DateTime<Utc>,
    pub e_tag: Option<String>,
}

impl SourceFile {
    pub fn name(&self) -> &str {
        self.shown.rsplit(is_separator).next().unwrap_or_default()
    }

    pub fn error(&self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(Code::File, format!("{} {what}", self.shown))
    }
}

/// `FILES` and `PATTERN` of a `COPY INTO`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Selection<'a> {
    pub files: &'a [String],
    pub pattern: Option<&'a str>,
}

/// Files in the order of their paths, and how to read them.
pub struct Listing {
    pub files: Vec<SourceFile>,
    pub(super) options: Options,
    pub(super) written: String,
}

/// The files of a request. There may be none.
pub async fn list(
    request: &Request,
    context: &Context,
    selection: Selection<'_>,
) -> Result<Listing> {
    let mut options = Options::parse(&request.options, context.zone)?;
    if let Some(format) = &request.format {
        options.format = Some(Format::named(format)?);
    }
    options.format.map_or(Ok(()), |format| options.check_for(format))?;
    let (root, glob) = Root::of(request, context)?;
    let mut files = match (selection.files, glob, selection.pattern) {
        ([], None, None) => root.files(None).await?,
        ([], Some(glob), None) => root.files(Some(Glob::new(&glob)?)).await?,
        ([], glob, Some(pattern)) => {
            root.files(Some(Glob::new(&format!("{}/{pattern}", glob.unwrap_or_default()))?)).await?
        }
        (names, None, None) => root.named_files(names).await?,
        _ => {
            return Err(Diagnostic::error(Code::File, "FILES cannot go with a glob or a PATTERN")
                .help("name the folder that holds the files"));
        }
    };
    let name_filter = options.name_filter.as_deref().map(Glob::new).transpose()?;
    files.retain(|file| {
        let modified = file.modified.timestamp_micros();
        name_filter.as_ref().is_none_or(|filter| filter.covers(&[file.name()]))
            && options.modified_after.is_none_or(|after| modified > after)
            && options.modified_before.is_none_or(|before| modified < before)
    });
    files.sort_by(|a, b| a.levels.cmp(&b.levels));
    files.dedup_by(|a, b| a.levels == b.levels);
    Ok(Listing { files, options, written: request.written.clone() })
}

pub(super) fn nothing_found(request: &Request) -> Diagnostic {
    let siblings = || {
        let path = request.location.local_path().filter(|path| !path.exists())?;
        let names = std::fs::read_dir(path.parent()?).ok()?.flatten();
        let names = names.map(|entry| entry.file_name().to_string_lossy().into_owned());
        did_you_mean(path.file_name()?.to_str()?, names)
    };
    Diagnostic::error(Code::File, format!("no file matches `{}`", request.written))
        .help(format!(
            "writ looked at {}, and passes over names that start with . or _",
            request.location
        ))
        .maybe_help(siblings())
}

/// The part of a path before any glob.
#[derive(Clone)]
struct Root {
    location: Location,
    shown: String,
    store: Arc<dyn ObjectStore>,
}

impl Root {
    fn of(request: &Request, context: &Context) -> Result<(Self, Option<String>)> {
        let store = context.storage.store(&request.location)?;
        let text = request.location.to_string();
        let levels: Vec<&str> = text.split(is_separator).collect();
        // A folder that is really called `[old]` is no glob.
        let is_real = |level: usize| {
            request.location.local_path().is_some()
                && Path::new(&levels[..=level].join("/")).exists()
        };
        let Some(first) = (0..levels.len()).find(|&at| is_glob(levels[at]) && !is_real(at)) else {
            let (location, shown) = (request.location.clone(), request.written.clone());
            return Ok((Self { location, shown, store }, None));
        };
        let location = Location::parse(&(levels[..first].join("/") + "/"), Path::new(""))?;
        let glob = levels[first..].join("/");
        let shown = request.written.trim_end_matches('/').strip_suffix(&glob);
        let shown = shown.map_or_else(|| location.to_string(), String::from);
        Ok((Self { location, shown, store }, Some(glob)))
    }

    fn file(&self, levels: Vec<String>, size: u64, modified: DateTime<Utc>) -> SourceFile {
        let location = levels.iter().fold(self.location.clone(), |folder, name| folder.join(name));
        let is_joined = levels.is_empty() || self.shown.is_empty() || self.shown.ends_with('/');
        let shown =
            format!("{}{}{}", self.shown, if is_joined { "" } else { "/" }, levels.join("/"));
        SourceFile { location, shown, levels, size, modified, e_tag: None }
    }

    fn object(&self, levels: Vec<String>, object: ObjectMeta) -> SourceFile {
        SourceFile { e_tag: object.e_tag, ..self.file(levels, object.size, object.last_modified) }
    }

    async fn files(&self, glob: Option<Glob>) -> Result<Vec<SourceFile>> {
        let root = self.clone();
        match self.location.local_path() {
            Some(path) => tokio::task::spawn_blocking(move || root.walk(&path, glob)).await?,
            None => self.objects(glob).await,
        }
    }

    async fn named_files(&self, names: &[String]) -> Result<Vec<SourceFile>> {
        let lookups = names.iter().cloned().map(|name| async move {
            let levels = name.split('/').filter(|level| !matches!(*level, "" | "."));
            let levels: Vec<String> = levels.map(String::from).collect();
            let named = self.file(levels.clone(), 0, DateTime::UNIX_EPOCH);
            if levels.iter().any(|level| level == "..") {
                return Err(named
                    .error("is not beneath the folder")
                    .help("name a folder above it"));
            }
            match self.store.head(&named.location.path()).await {
                Err(object_store::Error::NotFound { .. }) => {
                    Err(named.error("does not exist").help("correct FILES, or use PATTERN"))
                }
                found => Ok(self.object(levels, found?)),
            }
        });
        let lookups: Vec<_> = lookups.collect();
        futures::stream::iter(lookups).buffered(super::OPEN_FILES).try_collect().await
    }

    fn walk(&self, root: &Path, glob: Option<Glob>) -> Result<Vec<SourceFile>> {
        let levels = |path: &Path| -> Vec<String> {
            let names = path.strip_prefix(root).unwrap_or(path).iter();
            names.map(|name| name.to_string_lossy().into_owned()).collect()
        };
        let is_entered = |levels: Vec<String>| {
            !levels.last().is_some_and(|name| is_hidden(name))
                && glob.as_ref().is_none_or(|glob| glob.may_lead_through(&levels))
        };
        let mut files = Vec::new();
        let entries = WalkDir::new(root).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| is_entered(levels(entry.path()))) {
            let unreadable =
                |error| Diagnostic::error(Code::File, format!("cannot list files: {error}"));
            let entry = match entry {
                Err(error) if error.depth() == 0 && is_absent(error.io_error()) => break,
                Err(error) if error.path().is_some_and(|path| !is_entered(levels(path))) => {
                    continue;
                }
                entry => entry.map_err(unreadable)?,
            };
            let levels = levels(entry.path());
            if entry.file_type().is_dir() || glob.as_ref().is_some_and(|glob| !glob.covers(&levels))
            {
                continue;
            }
            let metadata = entry.metadata().map_err(unreadable)?;
            let file = self.file(levels, metadata.len(), metadata.modified()?.into());
            if !metadata.is_file() {
                return Err(file
                    .error("is a pipe or a device")
                    .help("save its output to a file first"));
            }
            files.push(file);
        }
        Ok(files)
    }

    async fn objects(&self, glob: Option<Glob>) -> Result<Vec<SourceFile>> {
        let root = self.location.path();
        let mut objects = self.store.list(Some(&root));
        let mut files = Vec::new();
        while let Some(object) = objects.try_next().await? {
            let levels = object.location.prefix_match(&root).into_iter().flatten();
            let levels: Vec<String> = levels.map(|name| name.as_ref().to_string()).collect();
            let is_covered = glob.as_ref().is_none_or(|glob| glob.covers(&levels));
            if is_covered && !levels.iter().any(|name| is_hidden(name)) {
                files.push(self.object(levels, object));
            }
        }
        if files.is_empty() && glob.is_none() && !root.as_ref().is_empty() {
            match self.store.head(&root).await {
                Err(object_store::Error::NotFound { .. }) => {}
                found => files.push(self.object(Vec::new(), found?)),
            }
        }
        Ok(files)
    }
}

fn is_absent(error: Option<&io::Error>) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    error.is_some_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// Names that writers use for their own bookkeeping, and for files still being copied.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with('_') && !name.contains('=')
        || name.ends_with("._COPYING_")
}
