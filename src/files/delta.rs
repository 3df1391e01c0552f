//! Keeps a Delta table's own files from being read. They hold deleted rows and unmasked values.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, is_separator};

use futures::{StreamExt, TryStreamExt};

use super::{Context, Format, SourceFile};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::Location;

const DELTA_LOG: &str = "_delta_log";

pub async fn refuse_tables(files: &[SourceFile], format: Format, context: &Context) -> Result<()> {
    let mut folders = BTreeSet::new();
    for file in files {
        let real: Option<PathBuf> =
            file.location.local_path().and_then(|path| path.canonicalize().ok());
        let path =
            real.map_or_else(|| file.location.to_string(), |path| path.display().to_string());
        if path.split(is_separator).any(|name| name == DELTA_LOG) {
            return Err(file
                .error("is part of a Delta table's log")
                .help("DESCRIBE HISTORY and DESCRIBE DETAIL show what the log says"));
        }
        // An error about a data file would show its path, and with it a partition's value.
        if format == Format::Parquet || Format::of_file(file.name()) == Some(Format::Parquet) {
            let bucket = file.location.local_path().map_or(file.location.bucket().len(), |_| 0);
            let ends =
                path.match_indices(is_separator).map(|(at, _)| at).filter(|at| *at >= bucket);
            folders.extend(ends.map(|end| path[..=end].to_string()));
        }
    }
    let checks: Vec<_> = folders.into_iter().map(|folder| refuse_table(folder, context)).collect();
    futures::stream::iter(checks).buffered(super::OPEN_FILES).try_collect().await
}

async fn refuse_table(folder: String, context: &Context) -> Result<()> {
    let table = Location::parse(&folder, Path::new(""))?;
    let log = table.join(DELTA_LOG);
    let is_table = match log.local_path() {
        Some(path) => path.is_dir(),
        // Credentials may reach a folder and not those above it, so a refusal says nothing.
        None => {
            matches!(context.storage.store(&log)?.list(Some(&log.path())).next().await, Some(Ok(_)))
        }
    };
    if !is_table {
        return Ok(());
    }
    let message = format!("{table} is a Delta table, and its Parquet files alone are not its rows");
    Err(Diagnostic::error(Code::File, message)
        .help(format!("read it by name, or as delta.`{table}`")))
}
