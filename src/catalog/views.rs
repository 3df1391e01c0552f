//! Views: stored as SQL with the scope that they were made in, or temporary.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlparser::ast::Query;

use super::stored::{self, Objects, ViewRecord, find, key};
use super::{Catalog, Scope, goes_ahead, temporary_name};
use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{CreateView, Name, parse_query, quote_name, quote_string, to_sql};

/// A query with a name.
#[derive(Debug, Clone)]
pub struct View {
    /// In full and in lower case. A temporary view's has one part.
    pub name: Name,
    pub query: Arc<Query>,
    /// New names for the query's columns, with their comments. May be empty.
    pub columns: Vec<(String, Option<String>)>,
    /// Where the query's names resolve.
    pub scope: Scope,
    pub temporary: bool,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
    pub owner: String,
}

impl View {
    /// The statement that creates this view.
    pub fn to_sql(&self) -> String {
        let comment = |text: &Option<String>| {
            text.as_ref().map(|text| format!(" COMMENT {}", quote_string(text))).unwrap_or_default()
        };
        let listed = |keyword: &str, items: Vec<String>| match items.is_empty() {
            true => String::new(),
            false => format!("{keyword} ({})", items.join(", ")),
        };
        let columns = self.columns.iter().map(|(name, text)| quote_name(name) + &comment(text));
        let properties = self.properties.iter();
        let properties = properties
            .map(|(key, value)| format!("{} = {}", quote_string(key), quote_string(value)));
        format!(
            "CREATE {}VIEW {}{}{}{} AS {}",
            if self.temporary { "TEMPORARY " } else { "" },
            self.name,
            listed("", columns.collect()),
            comment(&self.comment),
            listed(" TBLPROPERTIES", properties.collect()),
            to_sql(&*self.query)
        )
    }
}

impl Catalog {
    pub fn is_temporary_view(&self, name: &str) -> bool {
        self.temporary_views.contains_key(&name.to_lowercase())
    }

    pub(super) fn temporary_view(&self, scope: &Scope, name: &Name) -> Option<Arc<View>> {
        match name.parts.as_slice() {
            [only] if scope.temporary => self.temporary_views.get(&only.to_lowercase()).cloned(),
            _ => None,
        }
    }

    /// A contract keeps its table's name, even if a view had the name before.
    pub(super) fn stored_view(&self, name: &TableName) -> Result<Option<Arc<View>>> {
        let record = find(&self.stored.objects().views, &key(name));
        let Some(record) = record.filter(|_| !self.project.has_contract(name)) else {
            return Ok(None);
        };
        let ViewRecord { query, columns, comment, properties, scope, owner } = record.clone();
        let query =
            parse_query(&query).map_err(|error| error.context(format_args!("the view {name}")))?;
        let (name, query) = (name.to_name(), Arc::new(query));
        Ok(Some(Arc::new(View {
            name,
            query,
            columns,
            scope,
            temporary: false,
            comment,
            properties,
            owner,
        })))
    }

    /// The names of the stored views in a schema.
    pub fn view_names(&self, schema: &[&str]) -> Vec<TableName> {
        let all = stored::named(&self.stored.objects().views).map(|(name, _)| name);
        all.filter(|name| name.parts().starts_with(schema)).collect()
    }

    pub fn temporary_view_names(&self) -> impl Iterator<Item = &str> {
        self.temporary_views.keys().map(String::as_str)
    }

    /// Returns the view's name, or `None` if `IF NOT EXISTS` found one. Whether the query has a
    /// meaning, and whether a table without a contract has the name, is for the caller to see.
    pub async fn create_view(&mut self, create: &CreateView) -> Result<Option<Name>> {
        let CreateView { name, mode, temporary, columns, comment, properties, query } = create;
        let view = View {
            name: match temporary {
                true => Name::new([temporary_name(name, "view")?]),
                false => self.scope.qualify(name)?.to_name(),
            },
            query: Arc::new(Query::clone(query)),
            columns: columns
                .iter()
                .map(|(name, comment)| (name.value.clone(), comment.clone()))
                .collect(),
            scope: if *temporary { self.scope.clone() } else { self.scope.stored() },
            temporary: *temporary,
            comment: comment.clone(),
            properties: properties.iter().cloned().collect(),
            owner: self.project.principal().user.clone(),
        };
        let shown = view.name.clone();
        if *temporary {
            let created = goes_ahead(*mode, self.is_temporary_view(shown.last()), "view", &shown)?;
            if created {
                Arc::make_mut(&mut self.temporary_views)
                    .insert(shown.last().into(), Arc::new(view));
            }
            return Ok(created.then_some(shown));
        }
        let full = self.scope.qualify(name)?;
        if self.project.has_contract(&full) {
            return Err(Diagnostic::error(
                Code::AlreadyExists,
                format!("{full} is a table with a contract"),
            )
            .near(name.span)
            .help("give the view another name"));
        }
        let View { query, columns, scope, comment, properties, owner, name: _, temporary: _ } =
            view;
        let record =
            ViewRecord { query: to_sql(&*query), columns, comment, properties, scope, owner };
        let decide = |catalog: &Catalog| {
            let exists = find(&catalog.stored.objects().views, &key(&full)).is_some();
            let wanted = goes_ahead(*mode, exists, "view", &shown)?;
            let views = wanted.then(|| (key(&full), Some(record.clone()))).into_iter().collect();
            Ok(Objects { views, ..Objects::default() })
        };
        Ok(self.change(decide).await?.then_some(shown))
    }

    /// Returns the name of the view that was dropped. A temporary one goes first.
    pub async fn drop_view(&mut self, name: &Name) -> Result<Option<Name>> {
        if let Some(view) = self.temporary_view(&self.scope, name) {
            Arc::make_mut(&mut self.temporary_views).remove(view.name.last());
            return Ok(Some(view.name.clone()));
        }
        let full = self.scope.qualify(name)?;
        let decide = |catalog: &Catalog| {
            let found = find(&catalog.stored.objects().views, &key(&full));
            Ok(Objects {
                views: found.map(|_| (key(&full), None)).into_iter().collect(),
                ..Objects::default()
            })
        };
        Ok(self.change(decide).await?.then(|| full.to_name()))
    }
}
