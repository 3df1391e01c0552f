//! Answers a planner's questions for a cluster, whose tables have columns here and no rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::ScalarValue;
use parking_lot::Mutex;

use super::{Audience, refusal};
use crate::catalog::{Function, Relation, Resolved, Scope};
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::files::Files;
use crate::governance::{self, Access, Privilege};
use crate::query::{Planner, Source, Sources, TableSource};
use crate::session::blank;
use crate::session::resolver::Resolver;
use crate::store::{Bound, Definition};
use crate::syntax::Name;
use crate::types::{Field, same_name};

pub struct Outlines {
    pub resolver: Resolver,
    pub audience: Audience,
    /// The declared variables that the statement reads.
    pub variables: Mutex<BTreeSet<String>>,
    stand_ins: Mutex<Vec<tempfile::NamedTempFile>>,
}

impl Outlines {
    pub fn new(resolver: Resolver, audience: &Audience) -> Self {
        Self {
            resolver,
            audience: audience.clone(),
            variables: Mutex::default(),
            stand_ins: Mutex::default(),
        }
    }

    pub fn planner(&self) -> Planner<'_> {
        Planner::new(self, self.resolver.env.clone())
    }

    /// The definition of a table of the other side's catalog, if it is there or can be taken to be.
    pub async fn definition(&self, table: &Resolved) -> Result<Option<Definition>> {
        let known = self.audience.definition(table).await?;
        let is_presumed = matches!(self.audience, Audience::Paper(_))
            || self.resolver.target.as_ref() == Some(&table.location);
        match (known, &table.contract) {
            (None, Some(contract)) if is_presumed => compile::outline(contract).map(Some),
            (known, _) => Ok(known),
        }
    }

    /// A table of the other side's catalog, under its contract's grants and masks.
    fn source(&self, table: &Resolved, columns: &[Field]) -> Result<TableSource> {
        let mut source = blank::table(table.to_name(), columns);
        // Nobody knows who will run a printed script.
        if let Audience::Server(_) = self.audience {
            let (contract, project) = (table.contract.as_deref(), self.resolver.catalog.project());
            let access = Access::in_force(contract, None)?;
            access.require(Privilege::Select, project.principal(), &table.to_string())?;
            source.masks =
                self.resolver.with_functions(table, governance::masks(contract, None)?)?;
        }
        Ok(source)
    }

    /// The table that a name stands for, if it is one of the other side's catalog.
    fn named(&self, name: &Name, within: Option<&Scope>) -> Result<Option<Resolved>> {
        let catalog = &self.resolver.catalog;
        Ok(match catalog.relation(within.unwrap_or(catalog.scope()), name)? {
            _ if matches!(&name.parts[..], [short] if self.resolver.has_frame(short)) => None,
            Relation::Table(table) => Some(table).filter(|table| self.audience.names(table)),
            Relation::View(_) => None,
        })
    }
}

#[async_trait]
impl Sources for Outlines {
    async fn relation(
        &self,
        name: &Name,
        at: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<Source> {
        let Some(table) = self.named(name, within)? else {
            return self.resolver.relation(name, at, within).await;
        };
        let definition = match (self.definition(&table).await?, &self.audience) {
            (Some(definition), _) => definition,
            // The warehouse may have a table of that name to take the columns from.
            (None, Audience::Paper(_)) => return self.resolver.relation(name, None, within).await,
            (None, Audience::Server(_)) => {
                return Err(self.resolver.catalog.unknown_table(name, &table).near(name.span));
            }
        };
        self.source(&table, &blank::stored_columns(&definition)).map(Source::Table)
    }

    async fn changes(
        &self,
        name: &Name,
        _: Bound,
        _: Option<Bound>,
        within: Option<&Scope>,
    ) -> Result<TableSource> {
        let Some(table) = self.named(name, within)?.filter(|_| self.audience.is_databricks())
        else {
            return Err(no_change_feed());
        };
        let definition = match self.definition(&table).await? {
            Some(definition) => definition,
            None => self.resolver.open(name, table.clone()).await?.snapshot.definition().clone(),
        };
        self.source(&table, &blank::with_change_columns(blank::stored_columns(&definition)))
    }

    async fn function(&self, name: &Name, within: Option<&Scope>) -> Result<Option<Arc<Function>>> {
        self.resolver.function(name, within).await
    }

    async fn files(
        &self,
        path: &str,
        format: Option<String>,
        options: Vec<(String, String)>,
    ) -> Result<Files> {
        if let Audience::Server(_) = self.audience {
            return self.resolver.files(path, format, options).await;
        }
        let Some(schema) = options.iter().find(|(name, _)| same_name(name, "schema")) else {
            return self.resolver.files(path, format, options).await.map_err(|error| match error.code {
                Code::File => error.help("to compile without the files, give their columns: read_files(.., schema => 'id INT, ..')"),
                _ => error,
            });
        };
        // The script gives the columns, so one empty record stands in for the files.
        let stand_in = tempfile::NamedTempFile::new().map_err(Diagnostic::internal)?;
        std::fs::write(&stand_in, "{}").map_err(Diagnostic::internal)?;
        let path = stand_in.path().display().to_string();
        self.stand_ins.lock().push(stand_in);
        self.resolver.files(&path, Some("json".into()), vec![schema.clone()]).await
    }

    fn variable(&self, name: &str) -> Option<ScalarValue> {
        let value = self.resolver.variable(name)?;
        self.variables.lock().insert(name.to_lowercase());
        Some(value)
    }
}

pub fn no_change_feed() -> Diagnostic {
    refusal("`table_changes` outside Databricks", "run the statement without `--engine`")
}
