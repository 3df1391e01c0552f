//! Makes a rerun skip what has committed.
//!
//! Each write leaves a mark in its own commit: Delta's transaction identifier, named after the run id
//! and the write's place among the run's writes to that table. Its value is a hash of the statement.

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::{Outcome, Run};
use crate::catalog::RunMark;
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::Location;
use crate::store::Snapshot;
use crate::syntax::{CatalogChange, LexemeKind, Statement, StatementKind, UpkeepKind, lexemes};

#[derive(Default)]
pub(super) struct RunLog {
    id: Option<String>,
    /// How many of the run's writes each table has had.
    writes: HashMap<Location, u64>,
    /// How many of its statements have changed the catalog.
    catalog_changes: usize,
    /// For each view, function and variable that the run has made, the hash of what made it.
    definitions: HashMap<String, [u8; 32]>,
}

#[derive(Debug)]
pub(super) struct Mark {
    pub id: String,
    pub fingerprint: i64,
    table: Location,
}

impl RunLog {
    pub fn new(id: Option<String>) -> Result<Self> {
        // An unset variable in a scheduler would otherwise make every run look like the first one's rerun.
        if id.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return Err(Diagnostic::error(Code::Usage, "the run id is empty")
                .help("give each run an id of its own, such as its date"));
        }
        Ok(Self { id, ..Self::default() })
    }

    /// Marks are found by a table's name, so a rerun after a rename would look for them in vain.
    pub fn check_repeatable(&self, kind: &StatementKind) -> Result<()> {
        let renames = matches!(kind, StatementKind::Catalog(change) if matches!(**change, CatalogChange::RenameTable { .. }));
        if renames && self.id.is_some() {
            return Err(Diagnostic::error(Code::RunId, "a run with an id cannot rename a table")
                .help("a rerun could repeat the writes under the old name: rename it in a run of its own, without --run-id"));
        }
        Ok(())
    }

    /// Notes a statement that has run, or has been skipped.
    pub fn record(&mut self, statement: &Statement, mark: Option<&Mark>) {
        if let Some(mark) = mark {
            *self.writes.entry(mark.table.clone()).or_default() += 1;
        }
        if self.id.is_some() {
            for name in defined_names(&statement.kind) {
                self.definitions.insert(name.to_lowercase(), self.hash(statement));
            }
        }
    }

    /// Covers the definitions that the statement names, so a variable that reaches it by a view counts.
    fn hash(&self, statement: &Statement) -> [u8; 32] {
        let mut hash = Sha256::new_with_prefix(statement.fingerprint());
        let text = statement.span.text();
        let names = lexemes(text)
            .filter(|lexeme| matches!(lexeme.kind, LexemeKind::Word | LexemeKind::QuotedName));
        for name in names.map(|name| text[name.range].trim_matches('`').to_lowercase()) {
            if let Some(definition) = self.definitions.get(&name) {
                hash.update(definition);
            }
        }
        hash.finalize().into()
    }
}

impl Run<'_> {
    /// Whether a change to the catalog has committed under this run id. Any other gets its mark.
    pub(super) fn skip_if_stored(&mut self) -> Result<bool> {
        let log = &self.session.run_log;
        let Some(run) = log.id.clone().filter(|_| !self.trial) else {
            return Ok(false);
        };
        let (ordinal, fingerprint) =
            (log.catalog_changes, hex::encode(&log.hash(self.statement)[..8]));
        match self.session.catalog.marked(&run, ordinal) {
            Some(stored) if stored != fingerprint => {
                Err(changed(&run, ordinal as u64, "the catalog"))
            }
            Some(_) => Ok(true),
            None => {
                self.session.catalog.mark_next(Some(RunMark { run, ordinal, fingerprint }));
                Ok(false)
            }
        }
    }

    /// Marks a statement that changed nothing too: by the time of a rerun, it might.
    pub(super) async fn finish_stored(&mut self) -> Result<()> {
        if self.session.run_log.id.is_some() && !self.trial {
            self.session.catalog.store_mark().await?;
            self.session.run_log.catalog_changes += 1;
        }
        Ok(())
    }

    /// Whether the statement's effect outlasts the session, and is in no table's log.
    pub(super) fn is_stored(&self, kind: &StatementKind) -> bool {
        let catalog = &self.session.catalog;
        let StatementKind::Catalog(change) = kind else {
            return matches!(kind, StatementKind::CreateContract { .. });
        };
        match &**change {
            CatalogChange::CreateView(view) => !view.temporary,
            CatalogChange::CreateFunction(function) => !function.temporary,
            CatalogChange::DropView { name, .. } => {
                name.parts.len() > 1 || !catalog.is_temporary_view(name.last())
            }
            CatalogChange::DropFunction { name, temporary, .. } => {
                !temporary && (name.parts.len() > 1 || !catalog.is_temporary_function(name.last()))
            }
            CatalogChange::DropTable { .. } | CatalogChange::UndropTable(_) => false,
            _ => true,
        }
    }

    /// The outcome of a write that has committed under this run id. Any other write gets its mark.
    pub(super) async fn skip_if_committed(
        &mut self,
        kind: &StatementKind,
    ) -> Result<Option<Outcome>> {
        let Some(id) = self.session.run_log.id.clone().filter(|_| !self.trial) else {
            return Ok(None);
        };
        let (target, call) = match kind {
            StatementKind::Write(write) => {
                let target = self.resolve_target(write)?;
                let call = compile::call_of(write, self.session.settings.partition_overwrite);
                (target, call.name())
            }
            StatementKind::Upkeep(upkeep) if matches!(upkeep.kind, UpkeepKind::Restore(_)) => {
                (self.resolve(&upkeep.table)?, "restore")
            }
            StatementKind::Catalog(change) => match &**change {
                CatalogChange::DropTable { name, .. } => (self.resolve(name)?, "drop"),
                CatalogChange::UndropTable(name) => (self.resolve(name)?, "undrop"),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let pinned = self.session.tables.pin(&target.location).await?;
        let log = &mut self.session.run_log;
        let ordinal = log.writes.get(&target.location).copied().unwrap_or(0);
        let prefix = format!("writ:{id}:");
        let fingerprint =
            log.hash(self.statement)[..7].iter().fold(0, |sum, byte| sum << 8 | i64::from(*byte));
        let mark =
            Mark { id: format!("{prefix}{ordinal}"), fingerprint, table: target.location.clone() };
        let table = pinned.transaction.snapshot().ok();
        let committed = match table.as_ref().map(|table| (table, table.mark(&mark.id))) {
            Some((_, Some(stored))) if stored != fingerprint => {
                return Err(changed(&id, ordinal, &target));
            }
            Some((table, stored)) => stored.is_some() || has_later_mark(table, &prefix, ordinal),
            None => false,
        };
        if !committed {
            self.mark = Some(mark);
            return Ok(None);
        }
        log.record(self.statement, Some(&mark));
        Ok(Some(Outcome {
            table: target.to_string(),
            call: call.into(),
            version: pinned.version,
            dry_run: self.dry_run,
            skipped: true,
            ..Outcome::default()
        }))
    }
}

/// Whether the run got past a write that left no mark, such as one that the run itself undid.
fn has_later_mark(table: &Snapshot, prefix: &str, ordinal: u64) -> bool {
    let mut ordinals =
        table.marks().filter_map(|(id, _)| id.strip_prefix(prefix)?.parse::<u64>().ok());
    ordinals.any(|later| later > ordinal)
}

fn changed(id: &str, ordinal: u64, table: impl std::fmt::Display) -> Diagnostic {
    let place = ordinal + 1;
    let message = format!(
        "write {place} to `{table}` has committed under the run id `{id}`, with other text or variables"
    );
    Diagnostic::error(Code::RunId, message).help(
        "to finish that run, put the statement back as it was; for a new run, give a new --run-id",
    )
}

fn defined_names(kind: &StatementKind) -> Vec<&str> {
    match kind {
        StatementKind::Catalog(change) => match &**change {
            CatalogChange::CreateView(view) => vec![view.name.last()],
            CatalogChange::CreateFunction(function) => vec![function.name.last()],
            _ => Vec::new(),
        },
        StatementKind::Setting(setting) => {
            setting.assigned_variables().into_iter().map(|name| name.value.as_str()).collect()
        }
        _ => Vec::new(),
    }
}
