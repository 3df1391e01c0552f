//! The tables as `check` imagines them: columns without rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::ScalarValue;
use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use crate::catalog::{Function, Relation, Resolved, Scope};
use crate::contract::Contract;
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::files::Files;
use crate::governance;
use crate::project::Project;
use crate::query::{Description, Planner, Source, Sources, TableSource};
use crate::session::privacy::Privacy;
use crate::session::resolver::Resolver;
use crate::session::{Session, blank};
use crate::storage::Location;
use crate::store::{Bound, Definition};
use crate::syntax::Name;
use crate::types::Field;

/// What the statements so far have done to tables.
#[derive(Default)]
pub struct World {
    pub tables: HashMap<Location, Known>,
    /// The tables that the present script has written, and not dropped.
    pub written: HashSet<Location>,
    /// Views whose queries could not be planned, by name. Their readers are not blamed for it.
    pub opaque_views: HashSet<String>,
    /// A statement has created or chosen something whose name only a variable could tell.
    pub has_unknown_names: bool,
    /// That was a `USE`, so a short name may stand for any table.
    pub has_unknown_scope: bool,
    /// The open transaction's written table, if it has one yet.
    pub transaction: Option<Option<Resolved>>,
}

impl World {
    pub fn begin_script(&mut self) {
        self.tables.retain(|_, known| !matches!(known, Known::Dropped(_) | Known::Absent));
        self.written.clear();
        self.has_unknown_scope = false;
        self.transaction = None;
    }
}

#[derive(Clone)]
pub enum Known {
    Defined(Definition),
    /// It is there, with columns that only a run could tell.
    Opaque,
    Dropped(Box<Known>),
    Absent,
}

/// What planning one statement has met that `check` cannot see into.
#[derive(Default)]
pub struct Doubts {
    /// Planning stopped at such a thing, so its error is no fault.
    pub stopped: bool,
    /// A table was read that may have more columns, or other types, than its contract tells.
    pub vague: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Answers a planner from the contracts and the [`World`].
pub struct Imagined<'a> {
    pub resolver: Resolver,
    session: &'a Session,
    world: &'a World,
    doubts: Mutex<Doubts>,
}

impl<'a> Imagined<'a> {
    pub fn new(session: &'a Session, world: &'a World) -> Self {
        let resolver = Resolver::new(session, Privacy::default());
        Self { resolver, session, world, doubts: Mutex::default() }
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(self, self.resolver.env.clone())
    }

    pub fn doubts(&self) -> MutexGuard<'_, Doubts> {
        self.doubts.lock()
    }

    /// Ends the planning of a statement, and blames nobody.
    pub fn give_up(&self) -> Diagnostic {
        self.doubts().stopped = true;
        Diagnostic::internal("only a run can tell")
    }

    /// What is known of a table. For one with a contract, that contract stands in for the warehouse.
    pub async fn known(&self, table: &Resolved) -> Option<Known> {
        if table.contract.as_deref().is_some_and(is_vague) {
            self.doubts().vague = true;
        }
        if let Some(known) = self.world.tables.get(&table.location) {
            return Some(known.clone());
        }
        table.location.local_path().filter(|_| table.contract.is_none())?;
        let found =
            self.session.tables.pin(&table.location).await.ok()?.transaction.snapshot().ok()?;
        (!governance::is_dropped(found.definition()))
            .then(|| Known::Defined(found.definition().clone()))
    }

    /// The columns of a table that is read.
    pub async fn columns(&self, name: &Name, table: &Resolved) -> Result<Vec<Field>> {
        let is_target = self.resolver.target.as_ref() == Some(&table.location);
        let missing = || self.resolver.catalog.unknown_table(name, table);
        match (self.known(table).await, &table.contract) {
            (Some(Known::Defined(definition)), _) => Ok(blank::stored_columns(&definition)),
            (Some(Known::Dropped(_) | Known::Absent), _) if !is_target => Err(missing()),
            (_, Some(contract)) => Ok(blank::declared_columns(contract)),
            (None, None) if table.name.is_some() && !self.world.has_unknown_names && !is_target => {
                let mut warning = missing().with_severity(Severity::Warning);
                warning.message = format!(
                    "{table} has no contract, and no script creates it, so its use is not checked"
                );
                warning.help.take_if(|help| !help.starts_with("did you"));
                self.doubts().warnings.push(warning);
                Err(self.give_up())
            }
            _ => Err(self.give_up()),
        }
    }

    /// What a name stands for, unless that is unknown, or a faulty contract that has been reported.
    pub fn find(&self, name: &Name, within: Option<&Scope>) -> Result<Relation> {
        let catalog = &self.resolver.catalog;
        let name = &with_likely_catalog(name, catalog.project());
        if is_unbound(name) {
            return Err(self.give_up());
        }
        match catalog.relation(within.unwrap_or(catalog.scope()), name) {
            Err(error) if error.code == Code::Contract => Err(self.give_up()),
            Err(error) if error.code == Code::Ambiguous && self.world.has_unknown_names => {
                Err(self.give_up())
            }
            Ok(Relation::View(view))
                if self.world.opaque_views.contains(&view.name.to_string()) =>
            {
                Err(self.give_up())
            }
            other => other,
        }
    }
}

/// Whether a name has a variable in it that has no value.
pub fn is_unbound(name: &Name) -> bool {
    name.parts
        .iter()
        .any(|part| part.contains("${") || part.starts_with(':') || part == "IDENTIFIER(..)")
}

/// `${catalog}.s.t` is taken for the one table with a contract that ends so.
pub fn with_likely_catalog(name: &Name, project: &Project) -> Name {
    let mut likely = name.clone();
    if let [catalog, schema, table] = likely.parts.as_mut_slice()
        && is_unbound(name)
    {
        let (schema, table) = (schema.to_lowercase(), table.to_lowercase());
        let mut fits =
            project.contract_names().filter(|fit| fit.schema == schema && fit.name == table);
        if let (Some(only), None) = (fits.next(), fits.next()) {
            *catalog = only.catalog.clone();
        }
    }
    likely
}

fn is_vague(contract: &Contract) -> bool {
    contract.merge_schema || contract.columns.iter().any(|column| column.ty.settle(None).is_none())
}

#[async_trait]
impl Sources for Imagined<'_> {
    async fn relation(
        &self,
        name: &Name,
        _: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<Source> {
        Ok(match self.find(name, within)? {
            Relation::View(view) => Source::View(view),
            Relation::Table(table) => {
                Source::Table(blank::table(table.to_name(), &self.columns(name, &table).await?))
            }
        })
    }

    async fn changes(
        &self,
        name: &Name,
        _: Bound,
        _: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<TableSource> {
        let Relation::Table(table) = self.find(name, within)? else { return Err(self.give_up()) };
        let columns = blank::with_change_columns(self.columns(name, &table).await?);
        Ok(blank::table(table.to_name(), &columns))
    }

    async fn describe(
        &self,
        name: &Name,
        _: Description,
        within: Option<&Scope>,
    ) -> Result<RecordBatch> {
        self.find(name, within)?;
        Err(self.give_up())
    }

    async fn function(&self, name: &Name, within: Option<&Scope>) -> Result<Option<Arc<Function>>> {
        match self.resolver.function(name, within).await {
            Ok(None)
                if is_unbound(name) || (self.world.has_unknown_names && name.parts.len() > 1) =>
            {
                Err(self.give_up())
            }
            Err(error) if error.code == Code::Contract => Err(self.give_up()),
            other => other,
        }
    }

    /// What a file holds today says nothing of the one that a run will find.
    async fn files(&self, _: &str, _: Option<String>, _: Vec<(String, String)>) -> Result<Files> {
        Err(self.give_up())
    }

    fn variable(&self, name: &str) -> Option<ScalarValue> {
        self.resolver.variable(name)
    }
}
