//! Changes to a view, a schema or a catalog that is there.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::stored::{Namespace, Objects, ViewRecord, find, key};
use super::{Catalog, Relation, Scope, View};
use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{Amendment, CreateMode, CreateView, Name};

impl Catalog {
    /// `ALTER VIEW .. AS` as the `CREATE OR REPLACE` that keeps the view's comment and properties.
    pub fn completed(&self, create: &CreateView) -> Result<CreateView> {
        if create.mode != CreateMode::Replace {
            return Ok(create.clone());
        }
        let view = self.existing_view(&create.name)?;
        Ok(CreateView {
            mode: CreateMode::OrReplace,
            temporary: view.temporary,
            comment: view.comment.clone(),
            properties: view.properties.clone().into_iter().collect(),
            ..create.clone()
        })
    }

    /// Returns the view's full name.
    pub async fn amend_view(&mut self, name: &Name, change: &Amendment) -> Result<TableName> {
        let full = self.stored_view_name(name)?;
        let decide = |catalog: &Catalog| {
            let mut view = catalog.view_record(&full)?;
            amend(change, &mut view.comment, &mut view.properties, &mut view.owner)?;
            Ok(Objects { views: [(key(&full), Some(view))].into(), ..Objects::default() })
        };
        self.change(decide).await.map(|_| full)
    }

    /// The view's full name, and the one that `to` stands for. A short one stays in the view's schema.
    pub fn renamed_view(&self, name: &Name, to: &Name) -> Result<(TableName, TableName)> {
        let old = self.stored_view_name(name)?;
        let new = Scope::of_table(Some(&old)).qualify(to)?;
        Ok((old, new))
    }

    /// Whether a table without a contract has the new name is for the caller to see.
    pub async fn rename_view(&mut self, old: &TableName, new: &TableName) -> Result<()> {
        let decide = |catalog: &Catalog| {
            if catalog.project.has_contract(new) || catalog.view_record(new).is_ok() {
                return Err(Diagnostic::error(
                    Code::AlreadyExists,
                    format!("{new} already exists"),
                )
                .help("give the view another name"));
            }
            let views = [(key(old), None), (key(new), Some(catalog.view_record(old)?))];
            Ok(Objects { views: views.into(), ..Objects::default() })
        };
        self.change(decide).await.map(drop)
    }

    /// A namespace that only its contents implied gets a record.
    pub async fn amend_namespace(&mut self, parts: &[&str], change: &Amendment) -> Result<()> {
        let decide = |catalog: &Catalog| {
            let owner = catalog.project.principal().user.clone();
            let new = Namespace { owner, ..Namespace::default() };
            let mut record = catalog.namespace(parts).cloned().unwrap_or(new);
            amend(change, &mut record.comment, &mut record.properties, &mut record.owner)?;
            let namespaces = [(parts.join("."), Some(record))].into();
            Ok(Objects { namespaces, ..Objects::default() })
        };
        self.change(decide).await.map(drop)
    }

    fn existing_view(&self, name: &Name) -> Result<Arc<View>> {
        match self.relation(&self.scope, name)? {
            Relation::View(view) => Ok(view),
            Relation::Table(table) => Err(no_view(table).near(name.span)),
        }
    }

    fn stored_view_name(&self, name: &Name) -> Result<TableName> {
        let view = self.existing_view(name)?;
        if view.temporary {
            return Err(Diagnostic::unsupported("this change to a temporary view")
                .help("use CREATE OR REPLACE TEMPORARY VIEW"));
        }
        self.scope.qualify(&view.name)
    }

    fn view_record(&self, name: &TableName) -> Result<ViewRecord> {
        find(&self.stored.objects().views, &key(name)).cloned().ok_or_else(|| no_view(name))
    }
}

fn amend(
    change: &Amendment,
    comment: &mut Option<String>,
    properties: &mut BTreeMap<String, String>,
    owner: &mut String,
) -> Result<()> {
    match change {
        Amendment::Comment(text) => comment.clone_from(text),
        Amendment::Owner(principal) => owner.clone_from(principal),
        Amendment::SetProperties(pairs) => properties.extend(pairs.iter().cloned()),
        Amendment::UnsetProperties { keys, if_exists } => {
            for key in keys {
                if properties.remove(key).is_none() && !if_exists {
                    let message = format!("there is no property `{key}`");
                    return Err(Diagnostic::error(Code::Catalog, message).help("add IF EXISTS"));
                }
            }
        }
        Amendment::Rename(_) => return Err(Diagnostic::internal("only a view can be renamed")),
    }
    Ok(())
}

fn no_view(name: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::UnknownTable, format!("there is no view {name}"))
        .help("SHOW VIEWS lists them; a table is changed with ALTER TABLE")
}
