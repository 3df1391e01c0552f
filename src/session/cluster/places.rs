//! How the other side reaches the tables, files and variables that a statement reads.

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use itertools::Itertools;
use sqlparser::ast::{Expr, Ident, ObjectName, Query, TableFactor};

use super::outline::{Outlines, no_change_feed};
use super::{Audience, Server, refusal};
use crate::catalog::Resolved;
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance::{self, Access, Privilege};
use crate::query::{Planner, Relation, Sources};
use crate::remote::effect::widened;
use crate::remote::rewrite::{Leaf, Rewriter};
use crate::remote::sql::{self, files::FileRead};
use crate::session::Run;
use crate::store::Definition;
use crate::syntax::{Name, parse_expr, quote_name, quote_string, to_sql};
use crate::types::same_name;

/// The most that is read here and sent along, which stays within what servers take in one message.
const MAX_UPLOAD: usize = 64 << 20;

/// What the rows of a statement are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The user sees them, so masks apply.
    Show,
    /// They are stored. A write that reads what is masked for this user has been refused by then.
    Store,
}

impl Run<'_> {
    /// A query as the other side can run it. It is the last of these statements.
    pub(super) async fn query_for(
        &mut self,
        query: &Query,
        audience: &Audience,
    ) -> Result<Vec<String>> {
        let outlines = Outlines::new(self.resolver(), audience);
        let mut planner = outlines.planner();
        // The other side may have functions that writ has not, and tables and files that it cannot see.
        let is_excused = |code| match audience {
            Audience::Server(_) => matches!(code, Code::UnknownFunction | Code::Unsupported),
            Audience::Paper(_) => matches!(
                code,
                Code::UnknownFunction | Code::Unsupported | Code::UnknownTable | Code::File
            ),
        };
        planner
            .query(query)
            .await
            .map(drop)
            .or_else(|error| if is_excused(error.code) { Ok(()) } else { Err(error) })?;
        let (mut query, scope) = (query.clone(), outlines.resolver.catalog.scope());
        let rewrite = |rewriter: &mut Rewriter, query: &mut Query| rewriter.rewrite(query, scope);
        let mut statements =
            self.localise(&outlines, &mut planner, &mut query, Purpose::Show, &rewrite).await?;
        statements.push(to_sql(&query));
        Ok(statements)
    }

    /// An expression as a reader of the printed script can run it.
    pub(super) async fn expression_for(
        &mut self,
        expr: &Expr,
        audience: &Audience,
    ) -> Result<Expr> {
        let outlines = Outlines::new(self.resolver(), audience);
        let (mut expr, scope) = (expr.clone(), outlines.resolver.catalog.scope());
        let rewrite = |rewriter: &mut Rewriter, expr: &mut Expr| rewriter.rewrite(expr, scope);
        self.localise(&outlines, &mut outlines.planner(), &mut expr, Purpose::Show, &rewrite)
            .await?;
        Ok(expr)
    }

    /// Rewrites a node for the other side, and gives the statements that have to run ahead of it.
    pub(super) async fn localise<T: Clone>(
        &mut self,
        outlines: &Outlines,
        planner: &mut Planner<'_>,
        node: &mut T,
        purpose: Purpose,
        rewrite: &(dyn Fn(&mut Rewriter, &mut T) -> Result<()> + Sync),
    ) -> Result<Vec<String>> {
        // Finding a place takes I/O, so a first pass only lists the leaves.
        let mut leaves = Vec::new();
        let mut list = |leaf| {
            leaves.push(leaf);
            Ok(String::new())
        };
        with_rewriter(outlines, &mut list, |rewriter| rewrite(rewriter, &mut node.clone()))?;
        let mut places = Vec::new();
        for leaf in leaves {
            places.push(match leaf {
                Leaf::Table(table, factor) => {
                    self.table_place(outlines, &table, factor, purpose).await?
                }
                Leaf::Changes(table, factor) => changes_place(&outlines.audience, &table, &factor)?,
                Leaf::Local(factor) => {
                    self.local_place(outlines, planner, &factor, places.len()).await?
                }
            });
        }
        let mut places = places.into_iter();
        let mut next =
            |_| places.next().ok_or_else(|| Diagnostic::internal("a rewrite met a new table"));
        with_rewriter(outlines, &mut next, |rewriter| rewrite(rewriter, node))?;
        self.warn_of_files(&outlines.resolver)?;
        // A printed script declares its variables itself.
        if let Audience::Paper(_) = outlines.audience {
            return Ok(Vec::new());
        }
        let variables = outlines.variables.lock().clone();
        variables.iter().map(|name| self.declaration(outlines, name)).collect()
    }

    fn declaration(&self, outlines: &Outlines, name: &str) -> Result<String> {
        let value = outlines
            .resolver
            .variable(name)
            .ok_or_else(|| Diagnostic::internal("a variable is gone"))?;
        let value = sql::other::literals(&value.to_array()?, self.session.settings.zone)?.concat();
        Ok(format!("DECLARE OR REPLACE VARIABLE {} = {value}", quote_name(name)))
    }

    async fn table_place(
        &mut self,
        outlines: &Outlines,
        table: &Resolved,
        mut factor: TableFactor,
        purpose: Purpose,
    ) -> Result<String> {
        let (address, definition) = match &outlines.audience {
            Audience::Paper(_) => (Some(table.to_string()), None),
            Audience::Server(server) => self.find_on(server, outlines, table).await?,
        };
        let Some(address) = address else {
            // The statement's own target, which reads as empty until it exists.
            let contract = table
                .contract
                .as_ref()
                .filter(|_| outlines.resolver.target.as_ref() == Some(&table.location));
            let contract = contract
                .ok_or_else(|| outlines.resolver.catalog.unknown_table(&table.to_name(), table))?;
            return Ok(widened("", None, &compile::outline(contract)?));
        };
        if let TableFactor::Table { name, .. } = &mut factor {
            *name = ObjectName::from(vec![Ident::new(address)]);
        }
        let is_masked_there = outlines.audience.is_databricks() && outlines.audience.names(table);
        match definition.filter(|_| purpose == Purpose::Show && !is_masked_there) {
            Some(definition) => masked(outlines, table, &definition, &factor),
            None => Ok(to_sql(&factor)),
        }
    }

    /// A table's name on the server and its definition, if it exists and this user may read it.
    async fn find_on(
        &mut self,
        server: &Server,
        outlines: &Outlines,
        table: &Resolved,
    ) -> Result<(Option<String>, Option<Definition>)> {
        self.session.tables.require_committed(&table.location, "the server's rows")?;
        let definition = match server.names(table) {
            true => server.definition(table).await?,
            false => {
                let snapshot =
                    self.session.tables.pin(&table.location).await?.transaction.snapshot().ok();
                snapshot
                    .map(|snapshot| snapshot.definition().clone())
                    .filter(|table| !governance::is_dropped(table))
            }
        };
        let Some(definition) = definition else { return Ok((None, None)) };
        let contract = table.contract.as_deref();
        self.privacy.note(contract, Some(&definition))?;
        let principal = outlines.resolver.catalog.project().principal();
        Access::in_force(contract, Some(&definition))?.require(
            Privilege::Select,
            principal,
            &table.to_string(),
        )?;
        let address = if server.names(table) {
            table.to_string()
        } else {
            server.address(table, &definition).await?
        };
        Ok((Some(address), Some(definition)))
    }

    /// Files that the other side has are read there. Any others are read here, and sent along.
    async fn local_place(
        &mut self,
        outlines: &Outlines,
        planner: &mut Planner<'_>,
        factor: &TableFactor,
        ordinal: usize,
    ) -> Result<String> {
        let (read, relation) = (FileRead::of(factor), planner.table_factor(factor).await);
        let project = self.session.project();
        let Audience::Server(server) = &outlines.audience else {
            let read =
                read.ok_or_else(|| refusal("registered rows", "read them from a file or a table"))?;
            return Ok(
                read.on_databricks(relation.ok().map(|relation| relation.schema()).as_deref())
            );
        };
        if let Some(read) = &read {
            let location = project.locate(&read.path)?;
            let is_theirs =
                location.local_path().is_none() || project.mounted(&read.path) != read.path;
            if is_theirs && outlines.audience.is_databricks() {
                return Ok(
                    read.on_databricks(relation.ok().map(|relation| relation.schema()).as_deref())
                );
            }
            if let (true, Ok(_), Ok(path)) =
                (read.is_plain_parquet(), &relation, server.reach(&location))
            {
                return Ok(Name::new(["parquet", &path]).to_string());
            }
        }
        let view = format!("writ_rows_{ordinal}");
        self.upload(server, &view, &relation?).await?;
        Ok(view)
    }

    async fn upload(&mut self, server: &Server, view: &str, rows: &Relation) -> Result<()> {
        let (mut batches, mut size) = (vec![RecordBatch::new_empty(rows.schema())], 0);
        let mut stream = self.session.engine.stream(rows).await?;
        while let Some(batch) = stream.try_next().await? {
            size += batch.get_array_memory_size();
            if size > MAX_UPLOAD {
                return Err(Diagnostic::error(Code::TooLarge, format!("the rows to send to the server pass {} MiB", MAX_UPLOAD >> 20))
                    .help("load them into a table without `--engine`, or put them as Parquet where the server can read them"));
            }
            batches.push(batch);
        }
        server.connection.upload(view, &batches).await
    }
}

fn with_rewriter<T>(
    outlines: &Outlines,
    place: &mut (dyn FnMut(Leaf) -> Result<String> + Send),
    work: impl FnOnce(&mut Rewriter) -> T,
) -> T {
    work(&mut Rewriter {
        catalog: &outlines.resolver.catalog,
        place,
        is_frame: &|name| outlines.resolver.has_frame(name),
        knows_principal: outlines.audience.is_databricks(),
    })
}

/// A table under its masks, for a server that has none.
fn masked(
    outlines: &Outlines,
    table: &Resolved,
    definition: &Definition,
    factor: &TableFactor,
) -> Result<String> {
    let masks = governance::masks(table.contract.as_deref(), Some(definition))?;
    if masks.is_empty() {
        return Ok(to_sql(factor));
    }
    // A column may have had another name then.
    if matches!(factor, TableFactor::Table { version: Some(_), .. }) {
        return Err(refusal(
            "an old version of a table with a mask",
            "run the query without `--engine`",
        ));
    }
    let masks = outlines.resolver.with_functions(table, masks)?;
    let mut items = Vec::new();
    for column in &definition.columns {
        let name = quote_name(&column.name);
        let value = match masks.iter().find(|mask| same_name(&mask.column, &column.name)) {
            None => name.clone(),
            Some(mask) if mask.function.is_some() => format!("{}({name})", mask.name),
            // The planner has refused a query that reads it.
            Some(_) => "NULL".into(),
        };
        let mut value = parse_expr(&format!("CAST({value} AS {})", sql::plain_type(&column.ty)))?;
        let mut no_table = |_| Err(Diagnostic::internal("a mask reads a table"));
        with_rewriter(outlines, &mut no_table, |rewriter| {
            rewriter.rewrite(&mut value, &table.scope())
        })?;
        items.push(format!("{} AS {name}", to_sql(&value)));
    }
    Ok(format!("(SELECT {} FROM {})", items.join(", "), to_sql(factor)))
}

fn changes_place(audience: &Audience, table: &Resolved, factor: &TableFactor) -> Result<String> {
    match factor {
        TableFactor::Table { args: Some(args), .. }
            if audience.is_databricks() && audience.names(table) =>
        {
            let bounds = args.args.iter().skip(1).map(to_sql).join(", ");
            Ok(format!("table_changes({}, {bounds})", quote_string(&table.to_string())))
        }
        _ => Err(no_change_feed()),
    }
}
