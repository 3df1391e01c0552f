//! `SHOW`. The columns have the names that Databricks gives them.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringViewArray};
use itertools::Itertools;
use regex::RegexBuilder;

use super::namespace::Parts;
use crate::catalog::Relation;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance::{self, Access};
use crate::query::Description;
use crate::session::{Reply, Rows, Run};
use crate::syntax::{Inspect, Name, parse_query, quote_name};
use crate::types::same_name;
use crate::{remote, spark};

impl Run<'_> {
    pub(in crate::session) async fn inspect(&mut self, inspect: &Inspect) -> Result<Reply> {
        match inspect {
            Inspect::Catalogs { like } => names("catalog", self.children(&[]).await?, like),
            Inspect::Schemas { catalog, like } => {
                let current = Name::new([&self.session.catalog.scope().catalog]);
                let parts = self.catalog_parts(catalog.as_ref().unwrap_or(&current))?;
                self.require(&parts, catalog).await?;
                names("databaseName", self.children(&parts.borrowed()).await?, like)
            }
            Inspect::Tables { schema, like } => self.show_relations(schema, like, true).await,
            Inspect::Views { schema, like } => self.show_relations(schema, like, false).await,
            Inspect::Functions { user, system, schema, like } => {
                self.show_functions(*user, *system, schema, like)
            }
            Inspect::Columns(name) => table(
                ["col_name"],
                self.described_columns(name).await?.into_iter().map(|column| [Some(column.name)]),
            ),
            Inspect::Partitions(name) => self.show_partitions(name).await,
            Inspect::Properties { table, key } => self.show_properties(table, key.as_deref()).await,
            Inspect::CreateTable(name) => {
                table(["createtab_stmt"], [[Some(self.creation_of(name).await?)]])
            }
            Inspect::Grants { table, principal } => {
                self.show_grants(table, principal.as_deref()).await
            }
            Inspect::Contract(name) => self.show_contract(name).await,
            Inspect::Table { name, extended, column } => {
                self.describe_table(name, *extended, column.as_ref()).await
            }
            Inspect::History { table, limit } => {
                self.description(table, Description::History { limit: *limit }).await
            }
            Inspect::Detail(name) => self.description(name, Description::Detail).await,
            Inspect::Query(query) => self.describe_query(query).await,
            Inspect::Catalog(name) => self.describe_namespace(self.catalog_parts(name)?).await,
            Inspect::Schema(name) => self.describe_namespace(self.schema_parts(name)?).await,
            Inspect::Function(name) => self.describe_function(name),
        }
    }

    /// A namespace that the statement names must exist. The current one need not yet.
    async fn require(&self, parts: &Parts, written: &Option<Name>) -> Result<()> {
        match (written, self.absence(parts).await?) {
            (Some(name), Some(absence)) => Err(absence.near(name.span)),
            _ => Ok(()),
        }
    }

    fn schema_or_current(&self, schema: &Option<Name>) -> Result<Parts> {
        let scope = self.session.catalog.scope();
        self.schema_parts(schema.as_ref().unwrap_or(&Name::new([&scope.catalog, &scope.schema])))
    }

    pub(super) fn relation(&self, name: &Name) -> Result<Relation> {
        self.session.catalog.relation(self.session.catalog.scope(), name)
    }

    async fn show_relations(
        &self,
        schema: &Option<Name>,
        like: &Option<String>,
        with_tables: bool,
    ) -> Result<Reply> {
        let (catalog, parts) = (&self.session.catalog, self.schema_or_current(schema)?);
        self.require(&parts, schema).await?;
        let mut stored = catalog.view_names(&parts.borrowed());
        if with_tables {
            stored.extend(self.tables_in(&parts.borrowed()).await?);
        }
        // Until a USE, short names reach the tables of all contracts.
        if with_tables && schema.is_none() && !catalog.scope().is_chosen() {
            stored.extend(
                self.those_that_exist(catalog.project().contract_names().cloned().collect()).await,
            );
        }
        let stored =
            stored.into_iter().sorted().dedup().map(|name| match name.catalog == parts.0[0] {
                true => (name.schema, name.name, false),
                false => (format!("{}.{}", name.catalog, name.schema), name.name, false),
            });
        let temporary =
            catalog.temporary_view_names().chain(self.session.frames.keys().map(String::as_str));
        let temporary =
            temporary.sorted().dedup().map(|name| (String::new(), name.to_string(), true));
        let matches = matcher(like)?;
        let (schemas, names, flags): (Vec<_>, Vec<_>, Vec<_>) =
            stored.chain(temporary).filter(|(_, name, _)| matches(name)).multiunzip();
        let [schema, name] =
            if with_tables { ["database", "tableName"] } else { ["namespace", "viewName"] };
        let columns: [(_, ArrayRef); 3] = [
            (schema, Arc::new(StringViewArray::from(schemas))),
            (name, Arc::new(StringViewArray::from(names))),
            ("isTemporary", Arc::new(BooleanArray::from(flags))),
        ];
        Ok(Reply::Rows(Rows::from_batch(RecordBatch::try_from_iter(columns)?)))
    }

    /// Without `IN`, the SQL functions of every schema are listed.
    fn show_functions(
        &self,
        user: bool,
        system: bool,
        schema: &Option<Name>,
        like: &Option<String>,
    ) -> Result<Reply> {
        let (within, matches) = (self.schema_or_current(schema)?, matcher(like)?);
        let is_within = |name: &Name| {
            schema.is_none() || within.0.ends_with(&name.parts[..name.parts.len() - 1])
        };
        let own = self.session.catalog.functions().filter(|name| user && is_within(name));
        let own = own
            .filter(|name| matches(name.last()) || matches(&name.to_string()))
            .map(|name| name.to_string());
        let built_in =
            spark::function_names().filter(|name| system && matches(name)).map(String::from);
        names("function", own.chain(built_in).sorted().dedup().collect(), &None)
    }

    /// A query, so that masks hold, and a partition whose rows are all deleted is not shown.
    async fn show_partitions(&mut self, name: &Name) -> Result<Reply> {
        let opened = self.readable(name).await?;
        let columns =
            opened.snapshot.definition().partitions.iter().map(|name| quote_name(name)).join(", ");
        if columns.is_empty() {
            return Err(Diagnostic::error(
                Code::Partition,
                format!("{} is not partitioned", opened.target),
            )
            .help(format!("`DESCRIBE DETAIL {name}` shows its files")));
        }
        let query = parse_query(&format!(
            "SELECT DISTINCT {columns} FROM {} ORDER BY {columns}",
            opened.target
        ))?;
        Ok(Reply::Rows(self.query(&query).await?))
    }

    async fn show_properties(&mut self, name: &Name, key: Option<&str>) -> Result<Reply> {
        let mut properties = match self.relation(name)? {
            Relation::View(view) => view.properties.clone(),
            Relation::Table(_) => self.readable(name).await?.snapshot.properties(),
        };
        if let Some(key) = key {
            // Databricks answers with this sentence, and not with an error.
            let value = properties
                .remove(key)
                .unwrap_or_else(|| format!("Table {name} does not have property: {key}"));
            return table(["key", "value"], [[Some(key.to_string()), Some(value)]]);
        }
        properties.retain(|key, _| !key.starts_with(governance::PREFIX));
        table(["key", "value"], properties.into_iter().map(|(key, value)| [Some(key), Some(value)]))
    }

    async fn creation_of(&mut self, name: &Name) -> Result<String> {
        if let Relation::View(view) = self.relation(name)? {
            return Ok(view.to_sql());
        }
        let opened = self.readable(name).await?;
        let location = (opened.target.external && opened.target.name.is_some())
            .then(|| opened.target.location.to_string());
        Ok(remote::create_table(
            &opened.target.to_string(),
            opened.snapshot.definition(),
            location.as_deref(),
        ))
    }

    /// Needs no privilege: it is how someone who was refused finds out whom to ask.
    async fn show_grants(&self, name: &Name, principal: Option<&str>) -> Result<Reply> {
        let target = self.resolve(name)?;
        let snapshot = self.session.tables.pin(&target.location).await?.transaction.snapshot().ok();
        if snapshot.is_none() && target.contract.is_none() {
            return Err(self.session.catalog.unknown_table(name, &target));
        }
        let access = Access::in_force(
            target.contract.as_deref(),
            snapshot.as_ref().map(|table| table.definition()),
        )?;
        let grants = access
            .grants
            .into_iter()
            .filter(|(holder, _)| principal.is_none_or(|only| same_name(only, holder)));
        let rows = grants
            .map(|(holder, action)| [holder, action, "TABLE".into(), target.to_string()].map(Some));
        table(["Principal", "ActionType", "ObjectType", "ObjectKey"], rows)
    }

    async fn show_contract(&self, name: &Name) -> Result<Reply> {
        let target = self.resolve(name)?;
        let Some(contract) = &target.contract else {
            if !self.exists(&target).await? {
                return Err(self.session.catalog.unknown_table(name, &target));
            }
            let near =
                target.name.as_ref().and_then(|name| self.session.catalog.nearest_name(name));
            let own = target.name.as_ref().map_or("name".to_string(), ToString::to_string);
            return Err(Diagnostic::error(Code::NoContract, format!("{target} has no contract"))
                .near(name.span)
                .help(format!("write one with `CREATE CONTRACT {own} FROM {target}`"))
                .maybe_help(near.map(|near| format!("did you mean `{near}`?"))));
        };
        Ok(Reply::Text(contract.to_json().trim_end().to_string()))
    }
}

/// Rows of text. `None` is NULL.
pub(super) fn table<const N: usize>(
    columns: [&str; N],
    rows: impl IntoIterator<Item = [Option<String>; N]>,
) -> Result<Reply> {
    let rows = rows.into_iter().collect_vec();
    let arrays = columns.iter().enumerate().map(|(at, name)| {
        let values: StringViewArray = rows.iter().map(|row| row[at].as_deref()).collect();
        (name, Arc::new(values) as ArrayRef, true)
    });
    Ok(Reply::Rows(Rows::from_batch(RecordBatch::try_from_iter_with_nullable(arrays)?)))
}

fn names(column: &str, names: Vec<String>, like: &Option<String>) -> Result<Reply> {
    let matches = matcher(like)?;
    table([column], names.into_iter().filter(|name| matches(name)).map(|name| [Some(name)]))
}

/// Spark's patterns for names: regular expressions in which `*` is any text and `|` parts choices.
fn matcher(like: &Option<String>) -> Result<impl Fn(&str) -> bool + use<>> {
    let pattern = like.as_deref().unwrap_or("*").trim();
    let regex = RegexBuilder::new(&format!("^(?:{})$", pattern.replace('*', ".*")))
        .case_insensitive(true)
        .build();
    let regex = regex.map_err(|_| {
        Diagnostic::error(Code::InvalidQuery, format!("`{pattern}` is not a pattern of names"))
            .help("use * for any text and | between choices, as in 'sales*|orders'")
    })?;
    Ok(move |name: &str| regex.is_match(name))
}
