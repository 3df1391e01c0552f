//! Catalogs and schemas. One exists if it was created, or if anything is in it.
//!
//! A namespace is given by its parts: `["c"]` is a catalog, `["c", "s"]` a schema, and `[]` the top.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::scope::{DEFAULT, MAIN};
use super::stored::{self, Namespace, Objects, TableRecord, find, key};
use super::{Catalog, Scope};
use crate::contract::TableName;
use crate::diagnostic::Result;
use crate::syntax::{CreateNamespace, Name};

/// What the catalog can tell of a namespace without opening tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Exists,
    /// It was dropped and its folder stayed. It exists again if a table has been written there.
    Dropped,
}

impl Catalog {
    pub fn use_catalog(&mut self, name: &Name) -> Result<()> {
        self.choose([Scope::catalog_name(name)?, DEFAULT.to_string()]);
        Ok(())
    }

    pub fn use_schema(&mut self, name: &Name) -> Result<()> {
        self.choose(self.schema_named(name)?);
        Ok(())
    }

    /// Before any `USE`, a schema's short name finds its contracts, as a table's does.
    pub fn schema_named(&self, name: &Name) -> Result<[String; 2]> {
        let [catalog, schema] = self.scope.qualify_schema(name)?;
        if self.scope.chosen || name.parts.len() > 1 || self.is_recorded(&[&catalog, &schema]) {
            return Ok([catalog, schema]);
        }
        let tables = self.project.contract_names().filter(|table| table.schema == schema);
        let home = tables.map(|table| table.catalog.clone()).all_equal_value();
        Ok([home.unwrap_or(catalog), schema])
    }

    fn is_recorded(&self, [catalog, schema]: &[&str; 2]) -> bool {
        let has_folder =
            self.project.in_warehouse(&[catalog, schema]).ok().and_then(|at| at.local_path());
        *schema == DEFAULT
            || self.namespace(&[catalog, schema]).is_some()
            || has_folder.is_some_and(|folder| folder.is_dir())
            || self.in_main.iter().any(|table| table.schema == *schema)
            || self.members().any(|name| name.parts().starts_with(&[catalog, schema]))
    }

    fn choose(&mut self, [catalog, schema]: [String; 2]) {
        self.scope = Scope { catalog, schema, chosen: true, temporary: true };
    }

    /// What `CREATE` said of a namespace.
    pub fn namespace(&self, parts: &[&str]) -> Option<&Namespace> {
        find(&self.stored.objects().namespaces, &parts.join(".")).filter(|found| !found.dropped)
    }

    /// Everything with a full name that is known without a listing.
    fn members(&self) -> impl Iterator<Item = TableName> {
        let objects = self.stored.objects();
        let views = stored::named(&objects.views).map(|(name, _)| name);
        let functions = stored::named(&objects.functions).map(|(name, _)| name);
        let external = stored::named(&objects.tables)
            .filter(|(_, record)| matches!(record, TableRecord::External { .. }))
            .map(|(name, _)| name);
        self.project.contract_names().cloned().chain(external).chain(views).chain(functions)
    }

    /// The catalogs, or the schemas of a catalog.
    pub async fn children(&self, parent: &[&str]) -> Result<BTreeMap<String, Presence>> {
        let child = |parts: &[&str]| Some(parts.strip_prefix(parent)?.first()?.to_string());
        let namespaces = &self.stored.objects().namespaces;
        let renamed = self.recorded_tables().filter_map(|name| child(&name.parts()));
        let mut children = BTreeMap::new();
        for name in self.folders(parent).await?.into_iter().chain(renamed) {
            let key = [parent, &[&name]].concat().join(".");
            let dropped = find(namespaces, &key).is_some_and(|found| found.dropped);
            children.insert(name, if dropped { Presence::Dropped } else { Presence::Exists });
        }
        let created = namespaces
            .iter()
            .filter(|(_, found)| found.as_ref().is_some_and(|found| !found.dropped));
        let created = created.filter_map(|(key, _)| child(&key.split('.').collect::<Vec<_>>()));
        let members = self.members().filter_map(|name| child(&name.parts()));
        let certain = created.chain(members).chain(child(&[MAIN, DEFAULT]));
        children.extend(certain.map(|name| (name, Presence::Exists)));
        Ok(children)
    }

    /// Records a namespace. False if it has a record already.
    pub async fn create_namespace(
        &mut self,
        parts: &[&str],
        create: &CreateNamespace,
    ) -> Result<bool> {
        let CreateNamespace { comment, location, properties, name: _, if_not_exists: _ } =
            create.clone();
        let owner = self.project.principal().user.clone();
        let properties = properties.into_iter().collect();
        let record = Namespace { owner, comment, location, properties, dropped: false };
        self.change(|catalog| {
            let new =
                catalog.namespace(parts).is_none().then(|| (parts.join("."), Some(record.clone())));
            Ok(Objects { namespaces: new.into_iter().collect(), ..Objects::default() })
        })
        .await
    }

    /// The stored views and functions in a namespace.
    pub fn contents(&self, parts: &[&str]) -> Vec<TableName> {
        let objects = self.stored.objects();
        let views = stored::named(&objects.views).map(|(name, _)| name);
        let all = views.chain(stored::named(&objects.functions).map(|(name, _)| name));
        all.filter(|name| name.parts().starts_with(parts)).collect()
    }

    /// Drops a namespace with these schemas, and their views and functions. Not their tables.
    pub async fn drop_namespace(&mut self, parts: &[&str], schemas: &[[String; 2]]) -> Result<()> {
        let decide = |catalog: &Catalog| {
            let mut changes = Objects::default();
            for name in catalog.contents(parts) {
                changes.views.insert(key(&name), None);
                changes.functions.append(&mut catalog.set_function(&name, None)?.functions);
            }
            let dropped = schemas.iter().map(|schema| schema.join(".")).chain([parts.join(".")]);
            let tombstone = Namespace { dropped: true, ..Namespace::default() };
            changes.namespaces.extend(dropped.map(|key| (key, Some(tombstone.clone()))));
            Ok(changes)
        };
        self.change(decide).await.map(drop)
    }
}
