//! Makes a rerun skip what has committed.
//!
//! Each write leaves a mark in its own commit: Delta's transaction identifier, named after the run id
//! and the write's place among the run's writes to that table. Its value is a hash of the statement.
//! A change to the catalog leaves its mark there, in the same way.

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::{Outcome, Reply, Run, Session};
use crate::catalog::{Resolved, RunMark};
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::storage::Location;
use crate::store::Snapshot;
use crate::syntax::{
    CatalogChange, CreateMode, CreateTable, LexemeKind, Name, Statement, StatementKind, UpkeepKind,
    WriteKind, lexemes,
};

/// In the catalog, the mark of a statement whose own is in a table's commit, where `RESTORE` reaches it.
const IN_TABLE: &str = "table";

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

    pub fn is_on(&self) -> bool {
        self.id.is_some()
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

    /// Notes a statement that has run, or has been skipped, and the table that has its mark.
    fn record(&mut self, statement: &Statement, table: Option<Location>) {
        if let Some(table) = table {
            *self.writes.entry(table).or_default() += 1;
        }
        for name in defined_names(&statement.kind) {
            self.definitions.insert(name.to_lowercase(), self.hash(statement));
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
    /// Performs a statement, unless it has committed under the run id.
    pub(super) async fn perform_once(&mut self, kind: &StatementKind) -> Result<Reply> {
        // The table is looked at first: whatever a rival run has put there, its catalog marks came before.
        let committed = self.committed_write(kind).await;
        let is_stored = self.is_stored(kind);
        let reply = if is_stored && self.is_marked_in_catalog().await? {
            Reply::Done(Some("skipped, as it has committed under this run id".into()))
        } else {
            let committed = committed?;
            if let (Some(open), Some(_)) = (&mut self.session.transaction, &self.mark) {
                open.note_rerun(committed.as_ref())?;
            }
            match committed {
                Some(outcome) => self.skip_write(kind, outcome).await?,
                None => self.perform(kind).await?,
            }
        };
        // A statement that changed nothing is marked too: by the time of a rerun, it might.
        if is_stored {
            self.session.catalog.store_mark().await?;
            self.session.run_log.catalog_changes += 1;
        }
        let mark = self.mark.take().filter(|_| matches!(reply, Reply::Written(_)));
        self.session.run_log.record(self.statement, mark.map(|mark| mark.table));
        Ok(reply)
    }

    /// Whether the catalog has this statement's mark. If it has none, its next change stores one.
    async fn is_marked_in_catalog(&mut self) -> Result<bool> {
        let Session { catalog, run_log: log, .. } = &mut *self.session;
        catalog.refresh().await?;
        let (run, ordinal) = (log.id.clone().unwrap_or_default(), log.catalog_changes);
        let fingerprint = hex::encode(&log.hash(self.statement)[..8]);
        match catalog.marked(&run, ordinal) {
            Some(IN_TABLE) if self.mark.is_some() => Ok(false),
            Some(stored) if stored == fingerprint => Ok(true),
            Some(_) => Err(changed(&run, ordinal as u64, "the catalog")),
            None => {
                catalog.mark_next(Some(RunMark { run, ordinal, fingerprint }));
                Ok(false)
            }
        }
    }

    /// Makes the catalog's mark of this statement, if one is still to be stored, point to its table.
    pub(super) fn leave_mark_to_table(&mut self) -> bool {
        let pending = self.session.catalog.mark_next(None);
        let pointer = pending.map(|mark| RunMark { fingerprint: IN_TABLE.into(), ..mark });
        let is_pending = pointer.is_some();
        self.session.catalog.mark_next(pointer);
        is_pending
    }

    async fn skip_write(&mut self, kind: &StatementKind, outcome: Outcome) -> Result<Reply> {
        // The earlier run stopped between creating an external table and giving it its name.
        if self.leave_mark_to_table()
            && let StatementKind::Write(write) = kind
        {
            let target = self.resolve_target(write)?;
            self.session.catalog.register(&target).await?;
        }
        Ok(Reply::Written(outcome))
    }

    /// Whether the statement may have an effect that outlasts the session, and is in no table's log.
    fn is_stored(&self, kind: &StatementKind) -> bool {
        let catalog = &self.session.catalog;
        let is_temporary_view =
            |name: &Name| name.parts.len() == 1 && catalog.is_temporary_view(name.last());
        match kind {
            _ if self.session.in_transaction() => false,
            StatementKind::Write(write) => {
                matches!(write.kind, WriteKind::Create(CreateTable { location: Some(_), .. }))
            }
            StatementKind::Catalog(change) => match &**change {
                CatalogChange::CreateView(view) if view.mode == CreateMode::Replace => {
                    !is_temporary_view(&view.name)
                }
                CatalogChange::CreateView(view) => !view.temporary,
                CatalogChange::CreateFunction(function) => !function.temporary,
                CatalogChange::DropView { name, .. } => !is_temporary_view(name),
                CatalogChange::DropFunction { name, temporary, .. } => {
                    !temporary
                        && (name.parts.len() > 1 || !catalog.is_temporary_function(name.last()))
                }
                _ => true,
            },
            other => matches!(other, StatementKind::CreateContract { .. }),
        }
    }

    /// The table whose rows or definition the statement changes, and the name of its call.
    fn written_table(&self, kind: &StatementKind) -> Result<Option<(Resolved, &'static str)>> {
        Ok(Some(match kind {
            StatementKind::Write(write) => {
                let call = compile::call_of(write, self.session.settings.partition_overwrite);
                (self.resolve_target(write)?, call.name())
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
        }))
    }

    /// Gives a write its mark, and its outcome if the table has that mark already.
    async fn committed_write(&mut self, kind: &StatementKind) -> Result<Option<Outcome>> {
        let Some((target, call)) = self.written_table(kind)? else { return Ok(None) };
        let pinned = self.session.tables.pin(&target.location).await?;
        let log = &self.session.run_log;
        let run = log.id.as_deref().unwrap_or_default();
        let ordinal = log.writes.get(&target.location).copied().unwrap_or(0);
        let prefix = format!("writ:{run}:");
        let id = format!("{prefix}{ordinal}");
        let fingerprint =
            log.hash(self.statement)[..7].iter().fold(0, |sum, byte| sum << 8 | i64::from(*byte));
        self.mark = Some(Mark { id: id.clone(), fingerprint, table: target.location.clone() });
        let Ok(table) = pinned.transaction.snapshot() else { return Ok(None) };
        match table.mark(&id) {
            Some(stored) if stored != fingerprint => Err(changed(run, ordinal, &target)),
            None if !has_later_mark(&table, &prefix, ordinal) => Ok(None),
            _ => Ok(Some(Outcome {
                table: target.to_string(),
                call: call.into(),
                version: pinned.version,
                dry_run: self.dry_run,
                skipped: true,
                ..Outcome::default()
            })),
        }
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
