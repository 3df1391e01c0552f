//! The views, functions and tables that a script creates, drops and renames.

use super::Checker;
use super::world::{Imagined, Known, is_unbound};
use crate::compile;
use crate::diagnostic::{Code, Result};
use crate::session::blank;
use crate::session::statements::catalog::try_function;
use crate::syntax::{
    Amend, Amendment, CatalogChange, CreateFunction, CreateMode, CreateView, Name,
};

impl Checker {
    pub(super) async fn change(&mut self, change: &CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateView(view) if !is_unbound(&view.name) => self.view(view).await,
            CatalogChange::CreateFunction(create) if !is_unbound(&create.name) => {
                self.function(create).await
            }
            CatalogChange::CreateView(_)
            | CatalogChange::CreateFunction(_)
            | CatalogChange::Amend(Amend { change: Amendment::Rename(_), .. }) => {
                self.world.has_unknown_names = true;
                Ok(())
            }
            CatalogChange::DropView { name, if_exists: _ } if !is_unbound(name) => {
                self.session.catalog.drop_view(name).await.map(drop)
            }
            CatalogChange::DropFunction { name, if_exists: _, temporary } if !is_unbound(name) => {
                self.session.catalog.drop_function(name, *temporary).await.map(drop)
            }
            CatalogChange::DropTable { name, if_exists } => self.drop_table(name, *if_exists).await,
            CatalogChange::UndropTable(name) => self.move_table(None, name).await,
            CatalogChange::RenameTable { from, to } => self.move_table(Some(from), to).await,
            _ => Ok(()),
        }
    }

    async fn view(&mut self, create: &CreateView) -> Result<()> {
        let planned = self.query(&create.query).await;
        // Whether the view is there when the script starts is for the run to find.
        let create = self.session.catalog.completed(create).unwrap_or_else(|_| create.clone());
        let create = CreateView { mode: CreateMode::OrReplace, ..create };
        let name = self.session.catalog.create_view(&create).await?.unwrap_or(create.name);
        match planned {
            Ok(Some(_)) => self.world.opaque_views.remove(&name.to_string()),
            _ => self.world.opaque_views.insert(name.to_string()),
        };
        planned.map(drop)
    }

    async fn function(&mut self, create: &CreateFunction) -> Result<()> {
        let catalog = &mut self.session.catalog;
        let name = match catalog.create_function(create).await {
            Err(error) if error.code == Code::AlreadyExists => return Ok(()),
            created => created?.unwrap_or_else(|| create.name.clone()),
        };
        let Ok(Some(function)) = catalog.function(catalog.scope(), &name) else { return Ok(()) };
        let imagined = Imagined::new(&self.session, &self.world);
        let tried = try_function(&mut imagined.planner(), &name, &function).await;
        Self::judge(&mut self.problems, &imagined, tried).map(drop)
    }

    async fn drop_table(&mut self, name: &Name, if_exists: bool) -> Result<()> {
        let Some(table) = self.target(name, self.session.catalog.resolve(name))? else {
            return Ok(());
        };
        let known = Imagined::new(&self.session, &self.world).known(&table).await;
        if !if_exists
            || table.contract.is_some()
            || matches!(known, Some(Known::Defined(_) | Known::Opaque))
        {
            compile::permit_overwrite(
                &blank::target(&table.to_string(), &table),
                &self.session.policy(&table),
            )?;
        }
        self.world.written.remove(&table.location);
        self.world
            .tables
            .insert(table.location, Known::Dropped(Box::new(known.unwrap_or(Known::Opaque))));
        Ok(())
    }

    /// Gives `to` the columns of `from`, or with none, those that it had before it was dropped.
    async fn move_table(&mut self, from: Option<&Name>, to: &Name) -> Result<()> {
        let old = from.unwrap_or(to);
        let Some(old) = self.target(old, self.session.catalog.resolve(old))? else { return Ok(()) };
        let known = match Imagined::new(&self.session, &self.world).known(&old).await {
            Some(Known::Dropped(before)) => *before,
            known => known.unwrap_or(Known::Opaque),
        };
        let new = if from.is_none() || is_unbound(to) {
            old.clone()
        } else {
            self.session.catalog.renamed(&old, to)?
        };
        self.world.written.remove(&old.location);
        self.world.tables.insert(old.location, Known::Absent);
        self.world.tables.insert(new.location, known);
        Ok(())
    }
}
