//! What a session knows of its server: which kind it is, its catalogs, and their tables.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, OnceLock};

use arrow::array::{AsArray, RecordBatch};
use foldhash::HashSet;
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::refusal;
use crate::catalog::Resolved;
use crate::diagnostic::{Code, Diagnostic, Result, SampleRows};
use crate::remote::connect::Connection;
use crate::remote::sql;
use crate::session::settings::Settings;
use crate::spark::{Zone, show_array};
use crate::storage::Location;
use crate::store::{Column, Definition, stored_property};
use crate::syntax::{Name, quote_name, quote_string};
use crate::types::{SqlType, same_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Databricks,
    Spark,
    Sail,
}

pub(in crate::session) struct Server {
    pub connection: Connection,
    greeting: OnceLock<Greeting>,
    /// The names under which Sail has been told of warehouse tables.
    registered: Mutex<HashSet<String>>,
    /// The time zone that the server has been given.
    zone: Mutex<Option<String>>,
    /// The script's own settings that it has been given.
    settings: Mutex<BTreeMap<String, String>>,
}

struct Greeting {
    kind: Kind,
    catalogs: Vec<String>,
}

impl Server {
    pub fn new(url: &str) -> Result<Arc<Self>> {
        let connection = Connection::new(url)?;
        Ok(Arc::new(Self {
            connection,
            greeting: OnceLock::new(),
            registered: Mutex::default(),
            zone: Mutex::default(),
            settings: Mutex::default(),
        }))
    }

    /// Connects if need be, and brings the server's settings in line with the session's.
    pub async fn prepare(&self, settings: &Settings) -> Result<()> {
        let zone = settings.zone.to_string();
        if self.zone.lock().as_ref() != Some(&zone) {
            self.connection
                .configure(&[
                    ("spark.sql.ansi.enabled", "true"),
                    ("spark.sql.session.timeZone", &zone),
                ])
                .await?;
            *self.zone.lock() = Some(zone);
        }
        if self.greeting.get().is_none() {
            let kind = self.kind_by_version().await?;
            let catalogs = self
                .text("SHOW CATALOGS")
                .await?
                .rows
                .into_iter()
                .filter_map(|row| row.into_iter().next()?);
            // Sail's own catalog is forgotten with the session.
            let catalogs = catalogs.filter(|name| kind != Kind::Sail || name != "sail").collect();
            _ = self.greeting.set(Greeting { kind, catalogs });
        }
        // Sail has none of them.
        if self.kind() != Kind::Sail {
            let (given, wanted) = (self.settings.lock().clone(), settings.for_cluster());
            self.send_all(&sql::other::settings(&given, &wanted)).await?;
            *self.settings.lock() = wanted;
        }
        Ok(())
    }

    /// Only Databricks has `current_version`, and Spark Connect began with Spark 3.
    async fn kind_by_version(&self) -> Result<Kind> {
        let version =
            self.text("SELECT version()").await?.rows.into_iter().flatten().flatten().next();
        if version.is_some_and(|version| version.starts_with(['0', '1', '2'])) {
            return Ok(Kind::Sail);
        }
        Ok(if self.optional("SELECT current_version()").await?.is_some() {
            Kind::Databricks
        } else {
            Kind::Spark
        })
    }

    pub fn kind(&self) -> Kind {
        self.greeting.get().map_or(Kind::Spark, |greeting| greeting.kind)
    }

    /// Whether the server has this table's catalog.
    pub fn names(&self, table: &Resolved) -> bool {
        table.name.as_ref().is_some_and(|name| self.has_catalog(&name.catalog))
    }

    pub fn has_catalog(&self, name: &str) -> bool {
        let mut catalogs = self.greeting.get().into_iter().flat_map(|greeting| &greeting.catalogs);
        catalogs.any(|catalog| same_name(catalog, name))
    }

    /// Keeps a statement that runs here from taking a warehouse table for the server's of that name.
    pub fn require_in_warehouse(&self, table: &Resolved) -> Result<()> {
        if !self.names(table) {
            return Ok(());
        }
        Err(Diagnostic::error(
            Code::Engine,
            format!("{table} is in the server's catalog, and this statement runs on this machine"),
        )
        .help("under `--engine`, only queries, writes and views can read it"))
    }

    /// Ends the session on the server. A later statement starts another.
    pub async fn close(&self) {
        self.connection.close().await;
        self.registered.lock().clear();
        self.settings.lock().clear();
        *self.zone.lock() = None;
    }

    pub async fn batches(&self, sql: &str) -> Result<Vec<RecordBatch>> {
        self.connection.sql(sql).try_collect().await
    }

    /// Sends statements that can be sent again.
    pub async fn send_all(&self, statements: &[String]) -> Result<()> {
        for statement in statements {
            self.batches(statement).await?;
        }
        Ok(())
    }

    /// A small result, as text.
    pub async fn text(&self, sql: &str) -> Result<SampleRows> {
        as_text(&self.batches(sql).await?, Zone::UTC)
    }

    /// The result of a statement that some servers lack.
    pub async fn optional(&self, sql: &str) -> Result<Option<SampleRows>> {
        match self.text(sql).await {
            Err(error) if error.code == Code::Execution => Ok(None),
            other => other.map(Some),
        }
    }

    /// A table of the server's catalog, as far as the server tells. `None` if there is none.
    pub async fn definition(&self, table: &Resolved) -> Result<Option<Definition>> {
        let batches = match self.batches(&format!("SELECT * FROM {table} LIMIT 0")).await {
            Err(error)
                if ["TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND"]
                    .iter()
                    .any(|class| error.message.contains(class)) =>
            {
                return Ok(None);
            }
            other => other?,
        };
        let mut definition = Definition::default();
        for field in batches.first().iter().flat_map(|batch| batch.schema_ref().fields()) {
            // Arrow has no VARCHAR, so the contract's word is taken for a length.
            let declared = table
                .contract
                .as_ref()
                .and_then(|contract| contract.column(field.name())?.ty.exact());
            let declared = declared.filter(|ty| ty.to_arrow() == *field.data_type()).cloned();
            let ty = declared.map_or_else(|| SqlType::from_arrow(field.data_type()), Ok)?;
            definition
                .columns
                .push(Column { nullable: field.is_nullable(), ..Column::new(field.name(), ty) });
        }
        let mut section = String::new();
        for row in self.text(&format!("DESCRIBE TABLE EXTENDED {table}")).await?.rows {
            let [Some(name), _, comment] = &row[..] else { continue };
            match (definition.position(name), section.as_str()) {
                (Some(column), "") => definition.columns[column].comment.clone_from(comment),
                (Some(_), "# Partition Information") => definition.partitions.push(name.clone()),
                (None, _) if name.starts_with('#') && name != "# col_name" => {
                    section.clone_from(name)
                }
                _ => {}
            }
        }
        let properties =
            self.optional(&format!("SHOW TBLPROPERTIES {table}")).await?.unwrap_or_default();
        definition.properties.extend(properties.rows.iter().filter_map(|row| match &row[..] {
            [Some(key), Some(value)] => stored_property(key, value).ok()?,
            _ => None,
        }));
        Ok(Some(definition))
    }

    /// The latest version of a table of the server's catalog, if the server tells.
    pub async fn version(&self, table: &str) -> Result<Option<u64>> {
        let history = self.optional(&format!("DESCRIBE HISTORY {table} LIMIT 1")).await?;
        Ok(history.and_then(|history| history.rows.first()?.first()?.as_ref()?.parse().ok()))
    }

    /// A location as the server spells it, if the server can get there.
    pub fn reach(&self, location: &Location) -> Result<String> {
        let path = location.local_path().map(|path| path.display().to_string());
        if path.is_some() && !self.connection.is_loopback() {
            return Err(Diagnostic::error(
                Code::Engine,
                format!("the server cannot see {location}, which is on this machine"),
            )
            .help("name a catalog that the server has, or put the warehouse in cloud storage"));
        }
        // Sail would write to the folder of the escaped name.
        if self.kind() == Kind::Sail && location.url().as_str().contains('%') {
            return Err(refusal(
                &format!("a table at {location}"),
                "Sail needs a path without spaces or other special characters",
            ));
        }
        Ok(path.unwrap_or_else(|| location.url().to_string()))
    }

    /// The name by which the server reaches a table of the project's warehouse, which has to exist.
    pub async fn address(&self, table: &Resolved, definition: &Definition) -> Result<String> {
        let location = self.reach(&table.location)?;
        if self.kind() != Kind::Sail {
            return Ok(Name::new(["delta", &location]).to_string());
        }
        // Sail inserts into a named table alone, and keeps the columns that a name first had.
        let schema = format!("writ_{:016x}", fingerprint((&location, format!("{definition:?}"))));
        let name = format!(
            "{schema}.{}",
            quote_name(table.name.as_ref().map_or("path", |name| &name.name))
        );
        if !self.registered.lock().contains(&name) {
            // With a list of columns, Sail would refuse maps, and most partition columns.
            let location = quote_string(&location);
            self.send_all(&[
                format!("CREATE SCHEMA IF NOT EXISTS {schema}"),
                format!("CREATE TABLE IF NOT EXISTS {name} USING DELTA LOCATION {location}"),
            ])
            .await?;
            self.registered.lock().insert(name.clone());
        }
        Ok(name)
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

pub fn as_text(batches: &[RecordBatch], zone: Zone) -> Result<SampleRows> {
    let names = batches
        .first()
        .iter()
        .flat_map(|batch| batch.schema_ref().fields())
        .map(|field| field.name().clone())
        .collect();
    let mut text = SampleRows { columns: names, rows: Vec::new() };
    for batch in batches {
        let shown = batch
            .columns()
            .iter()
            .map(|column| show_array(column, zone))
            .collect::<Result<Vec<_>>>()?;
        let mut columns: Vec<_> =
            shown.iter().map(|column| column.as_string_view().iter()).collect();
        let mut next_row =
            || columns.iter_mut().map(|values| values.next().flatten().map(String::from)).collect();
        text.rows.extend((0..batch.num_rows()).map(|_| next_row()));
    }
    Ok(text)
}
