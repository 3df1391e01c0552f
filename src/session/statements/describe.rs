//! `DESCRIBE` of tables, views, queries, catalogs, schemas and functions, laid out as in Databricks.

use itertools::Itertools;
use sqlparser::ast::{Ident, Query};

use super::catalog::{everything_in, unknown_function};
use super::namespace::Parts;
use super::show::table;
use crate::catalog::{Origin, Relation, View};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::governance::{self, Access};
use crate::session::resolver::Opened;
use crate::session::{Reply, Run};
use crate::store::Column;
use crate::syntax::{Name, to_sql};
use crate::types::{SqlType, same_name};
use crate::{files, spark};

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];

type Row = [Option<String>; 3];

impl Run<'_> {
    /// The columns of a table, a view or a file.
    pub(super) async fn described_columns(&mut self, name: &Name) -> Result<Vec<Column>> {
        let comments = match self.stored_relation(name)? {
            Some(Relation::Table(_)) => {
                return Ok(self.readable(name).await?.snapshot.definition().columns.clone());
            }
            Some(Relation::View(view)) => {
                view.columns.iter().map(|(_, comment)| comment.clone()).collect()
            }
            None => Vec::new(),
        };
        let mut columns = self.query_columns(&everything_in(name)?).await?;
        columns.iter_mut().zip(comments).for_each(|(column, comment)| column.comment = comment);
        Ok(columns)
    }

    /// `None` for what only a query can read: files, and rows that the Rust API has named.
    pub(super) fn stored_relation(&self, name: &Name) -> Result<Option<Relation>> {
        let is_other = match name.parts.as_slice() {
            [only] => self.session.frames.contains_key(&only.to_lowercase()),
            [format, _] => files::is_format(format),
            _ => false,
        };
        (!is_other).then(|| self.relation(name)).transpose()
    }

    pub(super) async fn query_columns(&mut self, query: &Query) -> Result<Vec<Column>> {
        let resolver = self.resolver();
        let relation = resolver.planner().query(query).await?;
        self.warn_of_files(&resolver)?;
        relation
            .visible()
            .map(|column| Ok(Column::new(&column.name, SqlType::from_arrow(&column.value.ty)?)))
            .collect()
    }

    pub(super) async fn describe_query(&mut self, query: &Query) -> Result<Reply> {
        table(COLUMNS, self.query_columns(query).await?.iter().map(column_row))
    }

    pub(super) async fn describe_table(
        &mut self,
        name: &Name,
        extended: bool,
        only: Option<&Ident>,
    ) -> Result<Reply> {
        let columns = self.described_columns(name).await?;
        if let Some(only) = only {
            let Some(column) = columns.iter().find(|column| same_name(&column.name, &only.value))
            else {
                return Err(Diagnostic::error(
                    Code::UnknownColumn,
                    format!("{name} has no column `{}`", only.value),
                )
                .near(only.span)
                .help(format!("`DESCRIBE {name}` lists its columns"))
                .maybe_help(did_you_mean(&only.value, columns.iter().map(|column| &column.name))));
            };
            let facts = COLUMNS.into_iter().zip(column_row(column));
            return table(
                ["info_name", "info_value"],
                facts.map(|(key, value)| [Some(key.into()), value]),
            );
        }
        let mut rows = columns.iter().map(column_row).collect_vec();
        match self.stored_relation(name)? {
            Some(Relation::Table(_)) => {
                let opened = self.readable(name).await?;
                let definition = opened.snapshot.definition();
                let partitions =
                    definition.partitions.iter().filter_map(|name| definition.position(name));
                if !definition.partitions.is_empty() {
                    rows.push(fact("# Partition Information", ""));
                    rows.push(["# col_name", "data_type", "comment"].map(|text| Some(text.into())));
                    rows.extend(partitions.map(|position| column_row(&columns[position])));
                }
                if extended {
                    rows.extend(table_details(&opened)?);
                }
            }
            Some(Relation::View(view)) if extended => rows.extend(view_details(&view)),
            _ => {}
        }
        table(COLUMNS, rows)
    }

    pub(super) async fn describe_namespace(&self, parts: Parts) -> Result<Reply> {
        if let Some(absence) = self.absence(&parts).await? {
            return Err(absence);
        }
        let (catalog, borrowed) = (&self.session.catalog, parts.borrowed());
        let record = catalog.namespace(&borrowed).cloned().unwrap_or_default();
        let mut facts =
            ["Catalog Name", "Namespace Name"].into_iter().zip(parts.0.clone()).collect_vec();
        facts.extend([
            ("Comment", record.comment.unwrap_or_default()),
            ("Location", catalog.project().in_warehouse(&borrowed)?.to_string()),
            ("Owner", record.owner),
        ]);
        facts.extend(record.location.map(|location| ("Recorded Location", location)));
        facts.extend(
            (!record.properties.is_empty()).then(|| ("Properties", pairs(record.properties))),
        );
        let columns = match borrowed.len() {
            1 => ["info_name", "info_value"],
            _ => ["database_description_item", "database_description_value"],
        };
        table(columns, facts.into_iter().map(|(key, value)| [Some(key.into()), Some(value)]))
    }

    pub(super) fn describe_function(&self, name: &Name) -> Result<Reply> {
        let catalog = &self.session.catalog;
        let is_built_in = name.parts.len() == 1
            && spark::function_names().any(|known| same_name(known, name.last()));
        let facts = if is_built_in {
            vec![("Function", name.last().to_lowercase()), ("Type", "built-in".into())]
        } else {
            let function = catalog
                .function(catalog.scope(), name)?
                .ok_or_else(|| unknown_function(catalog, name))?;
            let mut input = function
                .parameters
                .iter()
                .map(|parameter| format!("{} {}", parameter.name.value, parameter.ty));
            let mut facts = vec![
                ("Function", function.name.to_string()),
                ("Type", "SCALAR".into()),
                ("Input", input.join(", ")),
            ];
            facts.extend(function.returns.as_ref().map(|ty| ("Returns", ty.to_string())));
            facts.extend(function.comment.clone().map(|comment| ("Comment", comment)));
            facts.extend(match &function.origin {
                Origin::Contracts(span) => Some(("File", span.source.name.clone())),
                Origin::Stored { owner } => Some(("Owner", owner.clone())),
                Origin::Temporary => None,
            });
            facts.push(("Body", to_sql(&function.body)));
            facts
        };
        table(
            ["function_desc"],
            facts
                .into_iter()
                .map(|(key, value)| [Some(format!("{:<10}{value}", format!("{key}:")))]),
        )
    }
}

fn column_row(column: &Column) -> Row {
    [Some(column.name.clone()), Some(spark::sql_type_name(&column.ty)), column.comment.clone()]
}

fn fact(key: &str, value: impl Into<String>) -> Row {
    [Some(key.into()), Some(value.into()), Some(String::new())]
}

/// A heading, and the facts that there are. Nothing if there are none.
fn section<K: AsRef<str>>(
    heading: &str,
    facts: impl IntoIterator<Item = (K, Option<String>)>,
) -> Vec<Row> {
    let facts =
        facts.into_iter().filter_map(|(key, value)| Some(fact(key.as_ref(), value?))).collect_vec();
    if facts.is_empty() {
        facts
    } else {
        [fact("", ""), fact(heading, "")].into_iter().chain(facts).collect()
    }
}

fn pairs(properties: impl IntoIterator<Item = (String, String)>) -> String {
    format!("[{}]", properties.into_iter().map(|(key, value)| format!("{key}={value}")).join(","))
}

fn table_details(opened: &Opened) -> Result<Vec<Row>> {
    let (target, definition) = (&opened.target, opened.snapshot.definition());
    let (contract, name) = (target.contract.as_deref(), target.name.clone());
    let access = Access::in_force(contract, Some(definition))?;
    let properties = opened
        .snapshot
        .properties()
        .into_iter()
        .filter(|(key, _)| !key.starts_with(governance::PREFIX));
    let details = [
        ("Catalog", name.as_ref().map(|name| name.catalog.clone())),
        ("Database", name.as_ref().map(|name| name.schema.clone())),
        ("Table", name.map(|name| name.name)),
        ("Type", Some(if target.external { "EXTERNAL" } else { "MANAGED" }.into())),
        ("Comment", definition.comment.clone()),
        ("Location", Some(target.location.to_string())),
        ("Provider", Some("delta".into())),
        ("Owner", access.owner.or(access.creator)),
        ("Contract", contract.map(|contract| contract.file().to_string())),
        ("Table Properties", Some(pairs(properties))),
    ];
    let constraints = definition.constraints().into_iter().map(|(name, sql)| (name, Some(sql)));
    let masks =
        opened.masks()?.into_iter().map(|mask| (mask.column, Some(mask.function.to_string())));
    Ok([
        section("# Detailed Table Information", details),
        section("# Constraints", constraints),
        section("# Column Masks", masks),
    ]
    .concat())
}

fn view_details(view: &View) -> Vec<Row> {
    let details = [
        ("Name", Some(view.name.to_string())),
        ("Type", Some(if view.temporary { "TEMPORARY VIEW" } else { "VIEW" }.into())),
        ("Comment", view.comment.clone()),
        ("Owner", Some(view.owner.clone())),
        ("View Text", Some(to_sql(&*view.query))),
        (
            "View Catalog and Namespace",
            Some(Name::new([&view.scope.catalog, &view.scope.schema]).to_string()),
        ),
        ("Table Properties", Some(pairs(view.properties.clone()))),
    ];
    section("# Detailed Table Information", details)
}
