//! Answers a planner's questions about names. Every read of a table passes here, and gets its masks.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use foldhash::HashMap;

use super::cluster::Server;
use super::privacy::Privacy;
use super::settings::Declared;
use super::tables::Tables;
use super::{Session, blank};
use crate::catalog::{Catalog, Function, Relation, Resolved, Scope};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::files::{self, Files};
use crate::governance::{self, Access, Mask, Privilege};
use crate::query::{ColumnMask, Description, Planner, Source, Sources, TableSource};
use crate::spark::Env;
use crate::storage::Location;
use crate::store::{Bound, ReadLog, Snapshot, Table, TableScan};
use crate::syntax::Name;

pub(super) struct Resolver {
    pub catalog: Catalog,
    pub files: files::Context,
    /// The table being written, which reads as empty until it exists.
    pub target: Option<Location>,
    tables: Tables,
    pub env: Env,
    frames: HashMap<String, LogicalPlan>,
    declared: HashMap<String, Declared>,
    in_transaction: bool,
    server: Option<Arc<Server>>,
    privacy: Privacy,
}

/// A table that exists, and that this user may read.
pub(super) struct Opened {
    pub target: Resolved,
    pub table: Table,
    /// With this session's uncommitted work.
    pub snapshot: Arc<Snapshot>,
    pub tables: Tables,
    reads: ReadLog,
}

impl Resolver {
    pub fn new(session: &Session, privacy: Privacy) -> Self {
        let (scope, principal) = (session.catalog.scope(), session.project().principal());
        let zone = session.settings.zone;
        Self {
            catalog: session.catalog.clone(),
            files: files::Context {
                storage: session.storage.clone(),
                zone,
                threads: session.engine.threads(),
                notices: files::Notices::default(),
            },
            target: None,
            tables: session.tables.clone(),
            env: Env {
                zone,
                user: principal.user.clone(),
                groups: principal.groups().iter().cloned().collect(),
                catalog: scope.catalog.clone(),
                schema: scope.schema.clone(),
                ..Env::default()
            },
            frames: session.frames.clone(),
            declared: session.settings.declared.clone(),
            server: session.server.clone(),
            in_transaction: session.transaction.is_some(),
            privacy,
        }
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(self, self.env.clone())
    }

    pub fn has_frame(&self, name: &str) -> bool {
        self.frames.contains_key(&name.to_lowercase())
    }

    pub async fn open(&self, name: &Name, target: Resolved) -> Result<Opened> {
        self.server.iter().try_for_each(|server| server.require_in_warehouse(&target))?;
        let pinned = self.tables.pin(&target.location).await?;
        let Ok(snapshot) = pinned.transaction.snapshot() else {
            return Err(self.catalog.unknown_table(name, &target).near(name.span));
        };
        let (contract, definition) = (target.contract.as_deref(), Some(snapshot.definition()));
        self.privacy.note(contract, definition)?;
        Access::in_force(contract, definition)?
            .require(Privilege::Select, self.catalog.project().principal(), &target.to_string())
            .map_err(|error| error.near(name.span))?;
        if governance::is_dropped(snapshot.definition()) {
            return Err(dropped(&target).near(name.span));
        }
        let (tables, reads) = (self.tables.clone(), pinned.transaction.reads());
        Ok(Opened { target, table: pinned.table, snapshot, tables, reads })
    }

    /// An old version, with the masks that hold for it today.
    pub async fn past(&self, opened: &Opened, bound: Bound) -> Result<(Arc<Snapshot>, Vec<Mask>)> {
        let past = self.tables.at(&opened.table, bound).await?;
        let masks =
            governance::masks_of_past(opened.target.contract.as_deref(), &opened.snapshot, &past)?;
        Ok((past, masks))
    }

    /// The masks with their functions, which are looked up from the table's own schema.
    pub fn with_functions(&self, target: &Resolved, masks: Vec<Mask>) -> Result<Vec<ColumnMask>> {
        if !masks.is_empty() {
            self.privacy.require();
        }
        let scope = target.scope();
        let with_function = |Mask { column, function: name }| {
            Ok(ColumnMask { column, function: self.catalog.function(&scope, &name)?, name })
        };
        masks.into_iter().map(with_function).collect()
    }

    async fn scan(&self, name: &Name, target: Resolved, at: Option<Bound>) -> Result<TableSource> {
        let is_target = self.target.as_ref() == Some(&target.location);
        if let (true, None, Some(contract)) = (is_target, at, &target.contract)
            && !self.exists(&target.location).await?
        {
            return Ok(blank::table(target.to_name(), &blank::declared_columns(contract)));
        }
        let opened = self.open(name, target).await?;
        let (scan, masks) = match at {
            Some(bound) => {
                let (past, masks) = self.past(&opened, bound).await?;
                (TableScan::new(past), masks)
            }
            None if is_target || self.in_transaction => (
                TableScan::new(opened.snapshot.clone()).recording(opened.reads.clone()),
                opened.masks()?,
            ),
            None => (TableScan::new(opened.snapshot.clone()), opened.masks()?),
        };
        let masks = self.with_functions(&opened.target, masks)?;
        Ok(TableSource { name: opened.target.to_name(), provider: Arc::new(scan), masks })
    }

    pub async fn exists(&self, location: &Location) -> Result<bool> {
        let snapshot = self.tables.pin(location).await?.transaction.snapshot();
        Ok(snapshot.is_ok_and(|table| !governance::is_dropped(table.definition())))
    }

    fn scope<'s>(&'s self, within: Option<&'s Scope>) -> &'s Scope {
        within.unwrap_or(self.catalog.scope())
    }
}

impl Opened {
    pub fn masks(&self) -> Result<Vec<Mask>> {
        governance::masks(self.target.contract.as_deref(), Some(self.snapshot.definition()))
    }
}

#[async_trait]
impl Sources for Resolver {
    async fn relation(
        &self,
        name: &Name,
        at: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<Source> {
        let source = match name.parts.as_slice() {
            [short] if within.is_none_or(Scope::sees_temporary) => {
                self.frames.get(&short.to_lowercase()).cloned().map(Source::Frame)
            }
            _ => None,
        };
        let source = match source {
            Some(frame) => frame,
            None => match self.catalog.relation(self.scope(within), name)? {
                Relation::Table(target) => {
                    return Ok(Source::Table(self.scan(name, target, at).await?));
                }
                Relation::View(view) => Source::View(view),
            },
        };
        match at {
            Some(_) => Err(no_versions(name)),
            None => Ok(source),
        }
    }

    async fn changes(
        &self,
        name: &Name,
        from: Bound,
        to: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<TableSource> {
        let Relation::Table(target) = self.catalog.relation(self.scope(within), name)? else {
            return Err(no_versions(name));
        };
        let opened = self.open(name, target).await?;
        let rehearsed = self.tables.rehearsed_writes(&opened.target.location);
        let masks = self.with_functions(&opened.target, opened.masks()?)?;
        let provider = opened.table.changes(from, to, &rehearsed).await?;
        Ok(TableSource { name: opened.target.to_name(), provider, masks })
    }

    async fn describe(
        &self,
        name: &Name,
        what: Description,
        within: Option<&Scope>,
    ) -> Result<RecordBatch> {
        let Relation::Table(target) = self.catalog.relation(self.scope(within), name)? else {
            return Err(no_versions(name));
        };
        self.open(name, target).await?.description(what).await
    }

    async fn function(&self, name: &Name, within: Option<&Scope>) -> Result<Option<Arc<Function>>> {
        self.catalog.function(self.scope(within), name)
    }

    fn function_names(&self) -> Vec<String> {
        self.catalog.function_names()
    }

    async fn files(
        &self,
        path: &str,
        format: Option<String>,
        options: Vec<(String, String)>,
    ) -> Result<Files> {
        let location = self.catalog.project().locate(path)?;
        Files::open(
            &files::Request { written: path.into(), location, format, options },
            &self.files,
        )
        .await
    }

    fn variable(&self, name: &str) -> Option<ScalarValue> {
        self.declared.get(&name.to_lowercase()).map(|variable| variable.value.clone())
    }
}

fn no_versions(name: &Name) -> Diagnostic {
    Diagnostic::error(Code::Version, format!("`{name}` is a view, and only a table has versions"))
        .help("ask for a version of the table that it reads")
        .near(name.span)
}

pub(super) fn dropped(table: &Resolved) -> Diagnostic {
    Diagnostic::error(Code::UnknownTable, format!("`{table}` has been dropped"))
        .help(format!("until a VACUUM, it can be brought back: UNDROP TABLE {table}"))
}
