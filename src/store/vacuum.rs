//! Deleting the files that no retained version needs.

use std::time::Duration;

use foldhash::HashMap;
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;

use super::log::{Actions, DeletionVector, Log, ago};
use super::write::is_own_name;
use super::{Snapshot, Table, Transaction, properties};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::{DRAFT_PREFIX, Location};

/// A file that the log has never named may belong to a write in progress. It is left for at least
/// this long, however short the retention.
pub(super) const WRITE_IN_PROGRESS: Duration = Duration::from_secs(24 * 3600);

/// The files that a vacuum would delete.
#[derive(Debug)]
pub struct Vacuum {
    table: Table,
    files: Vec<ObjectMeta>,
}

impl Table {
    /// Finds what has not been needed for `retain`, which comes from [`Snapshot::retention`].
    pub async fn plan_vacuum(&self, retain: Duration) -> Result<Vacuum> {
        // The folder is listed before the log is read, so that a commit made between counts.
        let mut files: Vec<_> = self.log.store.list(Some(&self.log.root)).try_collect().await?;
        let Some(table) = self.latest().await? else {
            return Ok(Vacuum { table: self.clone(), files: Vec::new() });
        };
        table.check_writable()?;
        let needed_until = self.needed_until(&table).await?;
        let (cutoff, orphan_cutoff) = (ago(retain), ago(retain.max(WRITE_IN_PROGRESS)));
        let inner_tables = inner_tables(&files, &self.log.root);
        files.retain(|file| {
            let is_expired = match needed_until.get(&file.location) {
                Some(time) => *time <= cutoff,
                None => file.last_modified.timestamp_millis() <= orphan_cutoff,
            };
            is_expired
                && self.owns(&file.location)
                && !inner_tables.iter().any(|table| file.location.prefix_matches(table))
        });
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(Vacuum { table: self.clone(), files })
    }

    /// Whether the files that have left the table since `past` are, or soon will be, old enough to be deleted.
    pub(super) async fn may_be_vacuumed(&self, past: &Snapshot, now: &Snapshot) -> Result<bool> {
        let Some(next) = past.version().filter(|_| past.version() < now.version()) else {
            return Ok(false);
        };
        let safe = now.retention(None)?.saturating_sub(WRITE_IN_PROGRESS / 2);
        let Some(next) = self.log.try_read(next + 1).await? else { return Ok(true) };
        let removals = next.actions.removed.iter().filter_map(|file| file.deletion_timestamp);
        Ok(removals.fold(next.stamp.time, i64::min) <= ago(safe))
    }

    /// For each file that the log names, the last time at which the current version needed it.
    async fn needed_until(&self, table: &Snapshot) -> Result<HashMap<Path, i64>> {
        let log = &self.log;
        let mut needs = Needs { log, until: HashMap::default() };
        for file in table.files() {
            needs.note(&file.path, &file.deletion_vector, i64::MAX)?;
        }
        // Later checkpoints forget old removals, so the log is read from as far back as it goes.
        let listing = log.list(0).await?;
        let mut first = 0;
        if let Some(earliest) = listing.earliest().filter(|earliest| *earliest > 0) {
            let parts = &listing.checkpoints[&earliest];
            needs.note_all(
                &log.read_checkpoint(parts).await?,
                parts[0].last_modified.timestamp_millis(),
            )?;
            first = if listing.commits.contains_key(&earliest) { earliest } else { earliest + 1 };
        }
        let mut commits =
            log.read_range(first..=listing.latest().max(table.version()).unwrap_or(0));
        while let Some(commit) = commits.try_next().await? {
            needs.note_all(&commit.actions, commit.stamp.time)?;
            for file in
                commit.actions.added.iter().filter(|_| Some(commit.stamp.version) > table.version())
            {
                needs.note(&file.path, &file.deletion_vector, i64::MAX)?;
            }
        }
        Ok(needs.until)
    }

    /// Whether this is a kind of file that Delta writers make, in a place where they make them.
    fn owns(&self, file: &Path) -> bool {
        let parts: Vec<_> = file.prefix_match(&self.log.root).into_iter().flatten().collect();
        let Some((name, folders)) = parts.split_last() else { return false };
        let name = name.as_ref();
        let is_visible = |name: &str| !name.starts_with(['_', '.']);
        let is_data_folder =
            |name: &str| is_visible(name) || name == "_change_data" || name.contains('=');
        let is_data = is_visible(name)
            && (name.ends_with(".parquet")
                || (name.starts_with("deletion_vector_") && name.ends_with(".bin")));
        // A listing follows symbolic links, and what they lead to is not the table's.
        let is_linked = || {
            self.place(file)
                .local_path()
                .is_some_and(|path| !path.canonicalize().is_ok_and(|real| real == path))
        };
        let is_owned = match folders {
            [log] if log.as_ref() == "_delta_log" => name.starts_with(DRAFT_PREFIX),
            _ => is_data && folders.iter().all(|folder| is_data_folder(folder.as_ref())),
        };
        is_owned && !is_linked()
    }

    fn place(&self, file: &Path) -> Location {
        let parts = file.prefix_match(&self.log.root).into_iter().flatten();
        parts.fold(self.location().clone(), |place, part| place.join(part.as_ref()))
    }
}

impl Transaction {
    /// Refuses to make a table among somebody's Parquet files, which VACUUM would take for leftovers.
    pub async fn check_vacant(&self) -> Result<()> {
        let (table, log) = (&self.table, &self.table.log);
        if self.base.is_some() {
            return Ok(());
        }
        let files: Vec<_> = log.store.list(Some(&log.root)).try_collect().await?;
        let inner_tables = inner_tables(&files, &log.root);
        let foreign = files.iter().map(|file| &file.location).find(|path| {
            path.filename().is_some_and(|name| name.ends_with(".parquet") && !is_own_name(name))
                && table.owns(path)
                && !inner_tables.iter().any(|table| path.prefix_matches(table))
        });
        let Some(name) = foreign.and_then(Path::filename) else { return Ok(()) };
        if table.latest().await?.is_some() {
            // Another writer has just made the table, which the commit will find.
            return Ok(());
        }
        let message = format!(
            "{} is no Delta table, and holds Parquet files such as {name}, which a VACUUM of a table there would delete",
            log.location
        );
        Err(Diagnostic::error(Code::Storage, message)
            .help("give the table an empty folder, and load these with COPY INTO or INSERT .. SELECT * FROM parquet.`..`"))
    }
}

impl Vacuum {
    pub fn files(&self) -> impl Iterator<Item = Location> {
        self.files.iter().map(|file| self.table.place(&file.location))
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    pub async fn delete(self) -> Result<()> {
        let local: Vec<_> = self.files().filter_map(|file| file.local_path()).collect();
        self.table.log.delete(self.files).await?;
        // An emptied partition's folder would still tell its value. No other can be removed.
        let root = self.table.location().local_path().unwrap_or_default();
        for file in &local {
            let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
            _ = folders.try_for_each(std::fs::remove_dir);
        }
        Ok(())
    }
}

impl Snapshot {
    /// How long a vacuum keeps old files: as long as asked, which cannot be less than the table says.
    pub fn retention(&self, asked: Option<Duration>) -> Result<Duration> {
        let key = properties::FILE_RETENTION;
        let own = properties::retention(&self.shape.metadata.configuration, key, 7)?;
        let Some(short) = asked.filter(|asked| *asked < own) else {
            return Ok(asked.unwrap_or(own));
        };
        let [own, short] = [own, short].map(|length| length.as_secs_f64() / 3600.0);
        let message = format!(
            "the table keeps old files for {own} hours, so VACUUM cannot retain only {short}"
        );
        let alter = format!("SET TBLPROPERTIES ('{key}' = 'interval {} hours')", short.floor());
        Err(Diagnostic::error(Code::Upkeep, message)
            .help(format!("if no reader needs those versions: ALTER TABLE .. {alter}")))
    }
}

/// The folders of other tables that somebody has put inside this one.
fn inner_tables(files: &[ObjectMeta], root: &Path) -> std::collections::BTreeSet<Path> {
    let folders = files
        .iter()
        .filter_map(|file| Path::parse(file.location.as_ref().rsplit_once("/_delta_log/")?.0).ok());
    folders.filter(|folder| folder != root).collect()
}

struct Needs<'a> {
    log: &'a Log,
    until: HashMap<Path, i64>,
}

impl Needs<'_> {
    fn note_all(&mut self, actions: &Actions, time: i64) -> Result<()> {
        for file in &actions.removed {
            self.note(&file.path, &file.deletion_vector, file.deletion_timestamp.unwrap_or(time))?;
        }
        actions.change_files.iter().try_for_each(|file| self.note(&file.path, &None, time))
    }

    fn note(&mut self, url: &str, vector: &Option<DeletionVector>, time: i64) -> Result<()> {
        for path in self.log.paths(url, vector)? {
            let until = self.until.entry(path).or_insert(time);
            *until = time.max(*until);
        }
        Ok(())
    }
}
