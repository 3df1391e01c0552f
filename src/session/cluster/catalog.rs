//! `writ compile` of catalogs, schemas, views and functions.
//!
//! Views and functions are put in line where they are used, so only stored ones are printed.

use std::sync::Arc;

use super::{Audience, refusal};
use crate::catalog::{Function, Relation, Scope, View};
use crate::diagnostic::Result;
use crate::remote::sql;
use crate::session::Run;
use crate::syntax::{
    Amend, Amendment, CatalogChange, CreateFunction, CreateMode, CreateView, Name, Object,
    parse_query,
};

impl Run<'_> {
    pub(super) async fn print_catalog_change(
        &mut self,
        change: &CatalogChange,
        audience: &Audience,
    ) -> Result<Option<String>> {
        let catalog = &mut self.session.catalog;
        Ok(match change {
            CatalogChange::CreateCatalog(create) => {
                Some(sql::other::create_namespace("CATALOG", &create.name, create))
            }
            CatalogChange::CreateSchema(create) => {
                let name = Name::new(catalog.scope().qualify_schema(&create.name)?);
                Some(sql::other::create_namespace("SCHEMA", &name, create))
            }
            CatalogChange::CreateView(create) => self.print_view(create, audience).await?,
            CatalogChange::CreateFunction(create) => self.print_function(create, audience).await?,
            CatalogChange::Amend(amend) => Some(self.print_amendment(amend).await?),
            CatalogChange::DropCatalog { name, if_exists, cascade: false } => {
                Some(sql::other::drop("CATALOG", name, *if_exists))
            }
            CatalogChange::DropSchema { name, if_exists, cascade: false } => {
                let name = Name::new(catalog.scope().qualify_schema(name)?);
                Some(sql::other::drop("SCHEMA", &name, *if_exists))
            }
            CatalogChange::DropView { name, if_exists } => {
                let is_stored = name.parts.len() > 1 || !catalog.is_temporary_view(name.last());
                let full = catalog.scope().qualify(name)?;
                catalog.drop_view(name).await?;
                is_stored.then(|| sql::other::drop("VIEW", &full, *if_exists))
            }
            CatalogChange::DropFunction { name, if_exists, temporary } => {
                let full = catalog.scope().qualify(name)?;
                catalog.drop_function(name, *temporary).await?;
                (!temporary).then(|| sql::other::drop("FUNCTION", &full, *if_exists))
            }
            _ => {
                let what = "this statement, whose tables cannot be checked here,";
                return Err(refusal(what, "drop the tables one by one"));
            }
        })
    }

    async fn print_view(
        &mut self,
        create: &CreateView,
        audience: &Audience,
    ) -> Result<Option<String>> {
        let query = self.query_for(&create.query, audience).await?.pop().unwrap_or_default();
        let catalog = &mut self.session.catalog;
        let is_altered = create.mode == CreateMode::Replace;
        let own = match catalog.completed(create) {
            Ok(own) if own.temporary => return catalog.create_view(&own).await.map(|_| None),
            // What the warehouse has of this name says nothing of the reader's catalog.
            _ => CreateView { mode: CreateMode::OrReplace, ..create.clone() },
        };
        catalog.create_view(&own).await?;
        let name = catalog.scope().qualify(&create.name)?.to_name();
        let (false, Relation::View(view)) = (is_altered, catalog.relation(catalog.scope(), &name)?)
        else {
            return Ok(Some(format!("ALTER VIEW {name} AS {query}")));
        };
        let view = View { query: Arc::new(parse_query(&query)?), ..View::clone(&view) };
        let verb = match create.mode {
            CreateMode::Create => "CREATE VIEW",
            CreateMode::IfNotExists => "CREATE VIEW IF NOT EXISTS",
            CreateMode::OrReplace | CreateMode::Replace => "CREATE OR REPLACE VIEW",
        };
        Ok(Some(view.to_sql().replacen("CREATE VIEW", verb, 1)))
    }

    async fn print_function(
        &mut self,
        create: &CreateFunction,
        audience: &Audience,
    ) -> Result<Option<String>> {
        let catalog = &mut self.session.catalog;
        catalog.create_function(create).await?;
        let function = catalog.function(catalog.scope(), &create.name)?;
        let Some(function) = function.filter(|_| !create.temporary) else { return Ok(None) };
        let body = self.expression_for(&function.body, audience).await?;
        Ok(Some(replacing(&Function { body, ..Function::clone(&function) })))
    }

    async fn print_amendment(&mut self, amend: &Amend) -> Result<String> {
        let catalog = &mut self.session.catalog;
        let mut amend = amend.clone();
        match amend.object {
            Object::Catalog => {}
            Object::Schema => amend.name = Name::new(catalog.schema_named(&amend.name)?),
            Object::View => {
                let old = catalog.scope().qualify(&amend.name)?;
                amend.name = old.to_name();
                if let Amendment::Rename(to) = &mut amend.change {
                    let new = Scope::of_table(Some(&old)).qualify(to)?;
                    *to = new.to_name();
                    // The view may be one that only the reader has.
                    _ = catalog.rename_view(&old, &new).await;
                }
            }
        }
        Ok(sql::other::amend(&amend))
    }
}

/// The statement that creates the function, be it there already.
pub(super) fn replacing(function: &Function) -> String {
    function.to_sql().replacen("CREATE", "CREATE OR REPLACE", 1)
}
