//! `CREATE` and `DROP` of views and functions, and `RENAME TABLE`.

use itertools::Itertools;
use sqlparser::ast::{Expr, Query, SelectItem, SetExpr};

use super::transaction::misfit;
use crate::catalog::{Catalog, Function, Relation, Resolved};
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, did_you_mean};
use crate::governance::Privilege;
use crate::query::Planner;
use crate::session::{Reply, Run};
use crate::spark;
use crate::syntax::{
    CatalogChange, CreateFunction, CreateMode, CreateView, Name, parse_expr, parse_query,
    quote_name, select_of, to_sql,
};

impl Run<'_> {
    pub(in crate::session) async fn change_catalog(
        &mut self,
        change: &CatalogChange,
    ) -> Result<Reply> {
        if self.trial {
            self.catalog_before_trial = Some(self.session.catalog.clone());
            self.session.catalog.keep_in_memory();
        }
        let done = match change {
            CatalogChange::DropTable { name, if_exists } => {
                return self.drop_table(name, *if_exists).await;
            }
            CatalogChange::UndropTable(name) => return self.undrop_table(name).await,
            CatalogChange::CreateCatalog(create) => {
                self.create_namespace(self.catalog_parts(&create.name)?, create).await?
            }
            CatalogChange::CreateSchema(create) => {
                self.create_namespace(self.exact_schema_parts(&create.name)?, create).await?
            }
            CatalogChange::DropCatalog { name, if_exists, cascade } => {
                self.drop_namespace(self.catalog_parts(name)?, *if_exists, *cascade).await?
            }
            CatalogChange::DropSchema { name, if_exists, cascade } => {
                self.drop_namespace(self.exact_schema_parts(name)?, *if_exists, *cascade).await?
            }
            CatalogChange::CreateView(create) => self.create_view(create).await?,
            CatalogChange::CreateFunction(create) => self.create_function(create).await?,
            CatalogChange::DropView { name, if_exists } => self.drop_view(name, *if_exists).await?,
            CatalogChange::DropFunction { name, if_exists, temporary } => {
                self.drop_function(name, *if_exists, *temporary).await?
            }
            CatalogChange::Amend(amendment) => Some(self.amend(amendment).await?),
            CatalogChange::RenameTable { from, to } => Some(self.rename_table(from, to).await?),
        };
        let suffix = if self.dry_run { " (dry run: nothing stored)" } else { "" };
        Ok(Reply::Done(done.map(|line| line + suffix)))
    }

    /// Whether a table is there and not dropped.
    pub(super) async fn exists(&self, table: &Resolved) -> Result<bool> {
        self.resolver().exists(&table.location).await
    }

    /// Whether a stored view may take this name. If a table has it, only `IF NOT EXISTS` is no error.
    pub(in crate::session) async fn is_free_of_tables(
        &self,
        name: &Name,
        mode: CreateMode,
    ) -> Result<bool> {
        let full = self.session.catalog.scope().qualify(name)?.to_name();
        let Relation::Table(table) = self.relation(&full)? else { return Ok(true) };
        match (self.exists(&table).await?, mode) {
            (false, _) => Ok(true),
            (true, CreateMode::IfNotExists) => Ok(false),
            _ => Err(Diagnostic::error(Code::AlreadyExists, format!("{table} is a table"))
                .near(name.span)
                .help(format!("give the view another name, or first run `DROP TABLE {table}`"))),
        }
    }

    async fn create_view(&mut self, create: &CreateView) -> Result<Option<String>> {
        let done = if create.mode == CreateMode::Replace { "altered" } else { "created" };
        let create = &self.session.catalog.completed(create)?;
        if !create.temporary && !self.is_free_of_tables(&create.name, create.mode).await? {
            return Ok(None);
        }
        // The view is tried out in a copy of the catalog, which finds cycles too.
        let mut resolver = self.resolver();
        resolver.catalog.keep_in_memory();
        let Some(name) = resolver.catalog.create_view(create).await? else { return Ok(None) };
        let own = self.resolver().planner().draft(&create.query).await?;
        let own = own.visible().map(|column| column.name.clone()).collect_vec();
        let read = resolver.planner().draft(&everything_in(&name)?).await;
        let read =
            read.map_err(|error| if create.temporary { error } else { explain_temporary(error) })?;
        refuse_repeats(read.visible().map(|column| column.name.as_str()))?;
        let created = self.session.catalog.create_view(&with_fixed_columns(create, &own)?).await?;
        if create.temporary {
            self.session.frames.remove(name.last());
        }
        Ok(created.filter(|_| !create.temporary).map(|name| format!("{done} the view {name}")))
    }

    async fn drop_view(&mut self, name: &Name, if_exists: bool) -> Result<Option<String>> {
        if let [only] = name.parts.as_slice()
            && !self.trial
            && self.session.frames.remove(&only.to_lowercase()).is_some()
        {
            return Ok(None);
        }
        if self.session.in_transaction()
            && !self.trial
            && matches!(self.relation(name)?, Relation::View(view) if !view.temporary)
        {
            return Err(misfit());
        }
        if let Some(dropped) = self.session.catalog.drop_view(name).await? {
            return Ok((dropped.parts.len() > 1).then(|| format!("dropped the view {dropped}")));
        }
        let table = self.resolve(name)?;
        if self.exists(&table).await? {
            return Err(Diagnostic::error(
                Code::Catalog,
                format!("{table} is a table, not a view"),
            )
            .near(name.span)
            .help(format!("to drop it, run `DROP TABLE {table}`")));
        }
        if if_exists { Ok(None) } else { Err(self.session.catalog.unknown_table(name, &table)) }
    }

    async fn create_function(&mut self, create: &CreateFunction) -> Result<Option<String>> {
        let mut resolver = self.resolver();
        resolver.catalog.keep_in_memory();
        let Some(name) = resolver.catalog.create_function(create).await? else { return Ok(None) };
        if let Some(warning) = hidden_by_built_in(create, &name)? {
            self.warn(warning)?;
        }
        if let Some(function) = resolver.catalog.function(resolver.catalog.scope(), &name)? {
            let tried = try_function(&mut resolver.planner(), &name, &function).await;
            tried
                .map_err(|error| if create.temporary { error } else { explain_temporary(error) })?;
        }
        let created = self.session.catalog.create_function(create).await?;
        Ok(created.filter(|_| !create.temporary).map(|name| format!("created the function {name}")))
    }

    async fn drop_function(
        &mut self,
        name: &Name,
        if_exists: bool,
        temporary: bool,
    ) -> Result<Option<String>> {
        match self.session.catalog.drop_function(name, temporary).await? {
            Some(dropped) => {
                Ok((dropped.parts.len() > 1).then(|| format!("dropped the function {dropped}")))
            }
            None if if_exists => Ok(None),
            None => Err(unknown_function(&self.session.catalog, name)),
        }
    }

    async fn rename_table(&mut self, from: &Name, to: &Name) -> Result<String> {
        let table = self.readable(from).await?.target;
        let new = self.session.catalog.renamed(&table, to)?;
        refuse_governed_rename(&table, &new)?;
        if self.exists(&new).await? {
            return Err(Diagnostic::error(
                Code::AlreadyExists,
                format!("the table {new} already exists"),
            )
            .near(to.span)
            .help(format!("choose another name, or first run `DROP TABLE {new}`")));
        }
        self.admit(&table);
        let writable = self.open_for(table.clone(), Some(Privilege::Modify)).await?;
        compile::require_contract(&writable.as_target(), &self.session.policy(&table))?;
        self.session.catalog.rename(&table, &new).await?;
        Ok(format!("renamed {table} to {new}"))
    }
}

pub(in crate::session) fn refuse_governed_rename(table: &Resolved, new: &Resolved) -> Result<()> {
    if let Some(contract) = table.contract.as_ref().or(new.contract.as_ref()) {
        let message = format!(
            "a contract names {}, so SQL cannot rename it, or give its name away",
            contract.name
        );
        return Err(Diagnostic::error(Code::Contradiction, message)
                .label(contract.span.clone(), "named here")
                .help(format!("copy the rows with INSERT OVERWRITE; or change `name` in {}, and make the table EXTERNAL at its present location", contract.file())));
    }
    Ok(())
}

/// As in Databricks, `*` in a stored view means the columns of the day that it was made.
fn with_fixed_columns(create: &CreateView, columns: &[String]) -> Result<CreateView> {
    let is_star = |item: &SelectItem| {
        matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
    };
    let has_star = matches!(&*create.query.body, SetExpr::Select(select) if select.projection.iter().any(is_star));
    if create.temporary || !has_star || !columns.iter().map(|name| name.to_lowercase()).all_unique()
    {
        return Ok(create.clone());
    }
    let columns = columns.iter().map(|name| quote_name(name)).join(", ");
    let query = parse_query(&format!("SELECT {columns} FROM ({})", to_sql(&*create.query)))?;
    Ok(CreateView { query: Box::new(query), ..create.clone() })
}

/// `SELECT * FROM name`.
pub(in crate::session) fn everything_in(name: &Name) -> Result<Query> {
    parse_query(&format!("SELECT * FROM {name}"))
}

/// Plans a call of the function, to see that its body has a meaning.
pub(in crate::session) async fn try_function(
    planner: &mut Planner<'_>,
    name: &Name,
    function: &Function,
) -> Result<()> {
    let mut arguments =
        function.parameters.iter().map(|parameter| format!("CAST(NULL AS {})", parameter.ty));
    let call: Expr = parse_expr(&format!("{name}({})", arguments.join(", ")))?;
    planner.draft(&select_of(call)).await.map(drop)
}

pub(super) fn unknown_function(catalog: &Catalog, name: &Name) -> Diagnostic {
    let known = catalog.functions().map(|known| known.last().to_string());
    Diagnostic::error(Code::UnknownFunction, format!("there is no SQL function {name}"))
        .near(name.span)
        .help("SHOW USER FUNCTIONS lists them")
        .maybe_help(did_you_mean(name.last(), known))
}

/// A one-part name always calls the built-in function.
fn hidden_by_built_in(create: &CreateFunction, name: &Name) -> Result<Option<Diagnostic>> {
    if !spark::function_names().any(|built_in| built_in == name.last()) {
        return Ok(None);
    }
    let error =
        Diagnostic::error(Code::AlreadyExists, format!("`{}` is a built-in function", name.last()))
            .near(create.name.span);
    match (create.temporary, create.name.parts.len()) {
        (true, _) => Err(error.help("choose another name")),
        (false, 1) => {
            Ok(Some(error.with_severity(Severity::Warning).help(format!("call yours as {name}"))))
        }
        (false, _) => Ok(None),
    }
}

fn explain_temporary(error: Diagnostic) -> Diagnostic {
    if !matches!(error.code, Code::UnknownTable | Code::UnknownFunction) {
        return error;
    }
    let note = "what is stored cannot use temporary views and functions";
    let help = error.help.as_ref().map_or(note.to_string(), |help| format!("{help}\n{note}"));
    error.help(help)
}

pub(super) fn refuse_repeats<'a>(columns: impl Iterator<Item = &'a str>) -> Result<()> {
    match columns.duplicates_by(|name| name.to_lowercase()).next() {
        Some(name) => Err(Diagnostic::error(
            Code::Ambiguous,
            format!("the query has two columns named `{name}`"),
        )
        .help("give one of them an alias")),
        None => Ok(()),
    }
}
