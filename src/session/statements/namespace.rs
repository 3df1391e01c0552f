//! `CREATE`, `DROP` and `USE` of catalogs and schemas, and what is in them.

use itertools::Itertools;

use crate::catalog::{Presence, Scope};
use crate::compile;
use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, counted, did_you_mean, listed};
use crate::governance::Privilege;
use crate::session::{Reply, Run};
use crate::syntax::{CreateNamespace, Name};

/// A catalog's name, or a catalog's and a schema's, in lower case.
pub(super) struct Parts(pub Vec<String>);

impl Parts {
    pub fn borrowed(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    fn kind(&self) -> &'static str {
        if self.0.len() == 1 { "catalog" } else { "schema" }
    }

    pub fn shown(&self) -> String {
        format!("the {} {}", self.kind(), Name::new(&self.0))
    }
}

impl Run<'_> {
    pub(super) fn catalog_parts(&self, name: &Name) -> Result<Parts> {
        Ok(Parts(vec![Scope::catalog_name(name)?]))
    }

    pub(super) fn schema_parts(&self, name: &Name) -> Result<Parts> {
        Ok(Parts(self.session.catalog.schema_named(name)?.into()))
    }

    /// For `CREATE` and `DROP`, which never guess a schema's catalog from the contracts.
    pub(super) fn exact_schema_parts(&self, name: &Name) -> Result<Parts> {
        Ok(Parts(self.session.catalog.scope().qualify_schema(name)?.into()))
    }

    /// The catalogs, or the schemas of a catalog.
    pub(super) async fn children(&self, parent: &[&str]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, presence) in self.session.catalog.children(parent).await? {
            if presence == Presence::Exists
                || !self.tables_in(&[parent, &[&name]].concat()).await?.is_empty()
            {
                names.push(name);
            }
        }
        Ok(names)
    }

    async fn schemas_in(&self, parts: &[&str]) -> Result<Vec<[String; 2]>> {
        Ok(match parts {
            [catalog, schema] => vec![[catalog.to_string(), schema.to_string()]],
            _ => self
                .session
                .catalog
                .children(parts)
                .await?
                .into_keys()
                .map(|schema| [parts.concat(), schema])
                .collect(),
        })
    }

    /// The tables that exist in a catalog or schema.
    pub(super) async fn tables_in(&self, parts: &[&str]) -> Result<Vec<TableName>> {
        let mut names = Vec::new();
        for [catalog, schema] in self.schemas_in(parts).await? {
            names.extend(self.session.catalog.table_names(&catalog, &schema).await?);
        }
        let rehearsed = self.session.tables.rehearsed().into_iter();
        let rehearsed =
            rehearsed.filter_map(|location| self.session.catalog.at(location).ok()?.name);
        names.extend(rehearsed.filter(|name| name.parts().starts_with(parts)));
        Ok(self.those_that_exist(names.into_iter().sorted().dedup().collect()).await)
    }

    /// A table that cannot be opened counts as there: using it will say what is wrong.
    pub(super) async fn those_that_exist(&self, names: Vec<TableName>) -> Vec<TableName> {
        let resolver = self.resolver();
        let mut found = Vec::new();
        for name in names {
            match resolver.catalog.named(&name) {
                Ok(table) if matches!(resolver.exists(&table.location).await, Ok(false)) => {}
                _ => found.push(name),
            }
        }
        found
    }

    /// The error for a catalog or schema that does not exist, if it does not.
    pub(super) async fn absence(&self, parts: &Parts) -> Result<Option<Diagnostic>> {
        let borrowed = parts.borrowed();
        let Some((name, parent)) = borrowed.split_last() else { return Ok(None) };
        let siblings = self.children(parent).await?;
        if siblings.iter().any(|sibling| sibling == name)
            || (parent.len() == 1 && *name == "default")
        {
            return Ok(None);
        }
        let error = Diagnostic::error(Code::Catalog, format!("{} does not exist", parts.shown()));
        let list = format!("SHOW {}S lists those that do", parts.kind().to_uppercase());
        Ok(Some(error.help(did_you_mean(name, &siblings).unwrap_or(list))))
    }

    /// A namespace that is not there yet may be used, since a write will bring it into being.
    pub(super) async fn use_namespace(&mut self, name: &Name, is_catalog: bool) -> Result<()> {
        let parts = if is_catalog { self.catalog_parts(name)? } else { self.schema_parts(name)? };
        if let Some(mut absence) = self.absence(&parts).await? {
            if let (false, [only]) = (is_catalog, name.parts.as_slice())
                && self.children(&[]).await?.contains(&only.to_lowercase())
            {
                absence = absence.help(format!("for the catalog of that name: USE CATALOG {name}"));
            }
            self.warn(absence.with_severity(Severity::Warning).near(name.span))?;
        }
        match is_catalog {
            true => self.session.catalog.use_catalog(name),
            false => self.session.catalog.use_schema(name),
        }
    }

    pub(super) async fn create_namespace(
        &mut self,
        parts: Parts,
        create: &CreateNamespace,
    ) -> Result<Option<String>> {
        if let Some(location) = &create.location {
            let message = format!(
                "the location `{location}` is recorded, but managed tables live in the warehouse"
            );
            self.warn(
                Diagnostic::warning(Code::Catalog, message)
                    .help("to put a table elsewhere, make it EXTERNAL in its contract"),
            )?;
        }
        // One that contracts or tables only imply can still be created, once.
        match self.session.catalog.create_namespace(&parts.borrowed(), create).await? {
            true => Ok(Some(format!("created {}", parts.shown()))),
            false if create.if_not_exists => Ok(None),
            false => Err(Diagnostic::error(
                Code::AlreadyExists,
                format!("{} already exists", parts.shown()),
            )
            .near(create.name.span)
            .help(format!("write CREATE {} IF NOT EXISTS", parts.kind().to_uppercase()))),
        }
    }

    fn require_empty(
        &self,
        parts: &Parts,
        tables: &[TableName],
        schemas: &[[String; 2]],
    ) -> Result<()> {
        let (catalog, borrowed) = (&self.session.catalog, parts.borrowed());
        let created = schemas.iter().filter(|[parent, schema]| {
            borrowed.len() == 1
                && schema != "default"
                && catalog.namespace(&[parent, schema]).is_some()
        });
        let others = catalog.contents(&borrowed);
        let held = tables.iter().chain(&others).map(ToString::to_string);
        let held = held.chain(created.map(|parts| Name::new(parts).to_string())).collect_vec();
        if held.is_empty() {
            return Ok(());
        }
        let (first, more) =
            (listed(held.iter().take(3)), if held.len() > 3 { " and more" } else { "" });
        let message = format!("{} is not empty: it holds {first}{more}", parts.shown());
        Err(Diagnostic::error(Code::Catalog, message).help("drop those first, or add CASCADE"))
    }

    pub(super) async fn drop_namespace(
        &mut self,
        parts: Parts,
        if_exists: bool,
        cascade: bool,
    ) -> Result<Option<String>> {
        let borrowed = parts.borrowed();
        if let Some(absence) = self.absence(&parts).await? {
            return if if_exists { Ok(None) } else { Err(absence) };
        }
        let (tables, schemas) =
            (self.tables_in(&borrowed).await?, self.schemas_in(&borrowed).await?);
        if !cascade {
            self.require_empty(&parts, &tables, &schemas)?;
        }
        // Each table is a commit of its own, so all that can be refused beforehand is.
        let mut rehearsal = self.session.catalog.clone();
        rehearsal.keep_in_memory();
        rehearsal.drop_namespace(&borrowed, &schemas).await?;
        for name in &tables {
            let table = self.session.catalog.named(name)?;
            self.admit(&table);
            let writable = self.open_for(table, Some(Privilege::Modify)).await?;
            compile::permit_overwrite(
                &writable.as_target(),
                &self.session.policy(&writable.target),
            )?;
        }
        // The run id marks the last step, so that a rerun finishes what a failure left.
        let mark = self.session.catalog.mark_next(None);
        for (done, name) in tables.iter().enumerate() {
            let after = format!("after dropping {}", counted(done as u64, "table"));
            let external = self.session.catalog.named(name)?.external;
            match self.drop_table(&name.to_name(), true).await {
                // The user was asked, and said no.
                Ok(Reply::Done(_)) if !external => return Ok(Some(format!("stopped {after}"))),
                Ok(Reply::Written(outcome)) => self.frontend.wrote(outcome),
                Ok(_) => {}
                Err(error) => return Err(if done > 0 { error.context(after) } else { error }),
            }
        }
        self.session.catalog.mark_next(mark);
        self.session.catalog.drop_namespace(&borrowed, &schemas).await?;
        let with = if tables.is_empty() {
            String::new()
        } else {
            format!(", and {}", counted(tables.len() as u64, "table"))
        };
        Ok(Some(format!("dropped {}{with}", parts.shown())))
    }
}
