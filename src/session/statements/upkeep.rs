//! `OPTIMIZE`, `REORG` and `VACUUM`, which change a table's files and none of its rows.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, ident};
use itertools::Itertools;
use serde_json::{Map, json};
use sqlparser::ast::{self, Ident};

use super::history::rows;
use crate::compile;
use crate::diagnostic::{Code, Diagnostic, Result, counted, did_you_mean};
use crate::governance;
use crate::query::TableSource;
use crate::session::land::Change;
use crate::session::run::Writable;
use crate::session::{Reply, Rows, Run};
use crate::store::{Arrangement, Definition};
use crate::syntax::{Name, Upkeep, UpkeepKind};
use crate::types::{STRING, same_name};
use crate::writer;

impl Run<'_> {
    pub(in crate::session) async fn upkeep(&mut self, upkeep: &Upkeep) -> Result<Reply> {
        let Upkeep { table, kind } = upkeep;
        match kind {
            UpkeepKind::Restore(as_of) => self.restore(table, as_of).await,
            UpkeepKind::Optimize { filter, zorder_by } => {
                self.rearrange(table, filter.as_ref(), Some(zorder_by)).await
            }
            UpkeepKind::Purge { filter } => self.rearrange(table, filter.as_ref(), None).await,
            UpkeepKind::Vacuum { retain_hours, dry_run } => {
                self.vacuum(table, *retain_hours, *dry_run).await
            }
            UpkeepKind::Refresh => self.readable(table).await.map(|_| Reply::Done(None)),
        }
    }

    /// Refuses a table with no contract, as any write does.
    pub(super) fn require_contract(&mut self, name: &Name, writable: &Writable) -> Result<()> {
        self.admit(&writable.target);
        compile::require_contract(&writable.as_target(), &self.session.policy(&writable.target))
            .map_err(|error| error.near(name.span))
    }

    /// `OPTIMIZE`, or with no `zorder_by` at all, `REORG`.
    async fn rearrange(
        &mut self,
        name: &Name,
        filter: Option<&ast::Expr>,
        zorder_by: Option<&[Ident]>,
    ) -> Result<Reply> {
        let mut writable = self.writable(name).await?;
        let table = self.live(name, &writable)?;
        self.require_contract(name, &writable)?;
        let mut parameters = BTreeMap::new();
        let (arrangement, call, operation) = match zorder_by {
            None => (Arrangement::Purged, "reorg", "REORG"),
            Some(named) => {
                let columns = zorder_columns(named, &writable, table.definition())?;
                self.refuse_masked_order(name, &columns, &writable).await?;
                let names = columns.iter().map(|&column| &table.definition().columns[column].name);
                parameters.insert("zOrderBy".into(), json!(names.collect_vec()).to_string());
                let arrangement = if columns.is_empty() {
                    Arrangement::Compact
                } else {
                    Arrangement::ZOrder(columns)
                };
                (arrangement, "optimize", "OPTIMIZE")
            }
        };
        let filters = match filter {
            Some(filter) => vec![self.over_columns(name, filter, &writable).await?],
            None => Vec::new(),
        };
        let context = self.session.engine.task_context();
        writable.transaction.optimize(&arrangement, &filters, context).await?;
        self.land(writable, Change { call, operation, parameters, ..Change::default() }).await
    }

    /// The order of the rows would tell that of a column's values. The contract may ask for it, though.
    async fn refuse_masked_order(
        &mut self,
        name: &Name,
        columns: &[usize],
        writable: &Writable,
    ) -> Result<()> {
        let contract = writable.target.contract.as_deref();
        let schema = writable.transaction.snapshot()?.schema();
        let declared = contract.map_or(&[][..], |contract| &contract.clustering[..]);
        let mut chosen = columns.to_vec();
        chosen.retain(|&at| !declared.iter().any(|name| same_name(name, schema.field(at).name())));
        let resolver = self.resolver();
        let masks = governance::masks(contract, writable.definition())?;
        let masks = resolver.with_functions(&writable.target, masks)?;
        let mut planner = resolver.planner();
        writer::refuse_masked_columns(&mut planner, name.clone(), schema, &masks, &chosen).await
    }

    /// A condition in terms of the table's own column names.
    async fn over_columns(
        &mut self,
        name: &Name,
        condition: &ast::Expr,
        writable: &Writable,
    ) -> Result<Expr> {
        let resolver = self.resolver();
        let masks = governance::masks(writable.target.contract.as_deref(), writable.definition())?;
        let masks = resolver.with_functions(&writable.target, masks)?;
        let source = TableSource::empty(name.clone(), writable.transaction.snapshot()?.schema());
        let mut planner = resolver.planner();
        let table = planner.scan(TableSource { masks, ..source }).await?;
        let condition = planner.condition(condition, &table).await?;
        // The files that it rewrites would tell which values the column has.
        if let Some(masked) =
            planner.masked_reads(&table, Some(std::slice::from_ref(&condition)))?.first()
        {
            let message = format!("WHERE reads `{}`, which is masked for you", masked.column);
            return Err(Diagnostic::error(Code::Mask, message).help("leave the WHERE out"));
        }
        let renamed = condition.expr.transform(|node| {
            Ok(match table.visible().find(|column| column.value.expr == node) {
                Some(column) => Transformed::yes(ident(&column.name)),
                None => Transformed::no(node),
            })
        });
        Ok(renamed?.data)
    }

    async fn vacuum(&mut self, name: &Name, hours: Option<f64>, only_lists: bool) -> Result<Reply> {
        let writable = self.writable(name).await?;
        let table = self.existing(name, &writable)?;
        if !only_lists {
            self.require_contract(name, &writable)?;
        }
        let asked =
            hours.map(|hours| Duration::try_from_secs_f64(hours * 3600.0).unwrap_or(Duration::MAX));
        let vacuum = writable.table.plan_vacuum(table.retention(asked)?).await?;
        if only_lists {
            // A partition's folder is named after its value.
            let is_masked = self.privacy.is_required();
            let paths = vacuum.files().map(|file| file.to_string());
            let paths =
                paths.map(|path| if is_masked { without_partition_values(&path) } else { path });
            let paths = paths.map(|path| Map::from_iter([("path".into(), path.into())]));
            return rows(&[("path", STRING)], paths).map(Rows::from_batch).map(Reply::Rows);
        }
        let files = counted(vacuum.files().count() as u64, "file");
        let what = format!("{files} ({})", ByteSize(vacuum.bytes()).display().si());
        if self.dry_run {
            return Ok(Reply::Done(Some(format!(
                "{}: would delete {what} (dry run)",
                writable.name
            ))));
        }
        vacuum.delete().await?;
        Ok(Reply::Done(Some(format!("{}: deleted {what}", writable.name))))
    }
}

/// Whether the statement changes its table, and so needs a contract as a write does.
pub(in crate::session) fn needs_contract(upkeep: &Upkeep) -> bool {
    !matches!(upkeep.kind, UpkeepKind::Refresh | UpkeepKind::Vacuum { dry_run: true, .. })
}

/// The positions of the columns that the statement names, else of the table's clustering.
fn zorder_columns(named: &[Ident], writable: &Writable, table: &Definition) -> Result<Vec<usize>> {
    let clustering = compile::clustering(writable.target.contract.as_deref(), table);
    let names =
        if named.is_empty() { clustering.iter().map(Ident::new).collect() } else { named.to_vec() };
    let position = |name: &Ident| {
        table.position(&name.value).ok_or_else(|| {
            let message = format!("{} has no column `{}`", writable.name, name.value);
            Diagnostic::error(Code::UnknownColumn, message)
                .maybe_help(did_you_mean(
                    &name.value,
                    table.columns.iter().map(|column| &column.name),
                ))
                .near(name.span)
        })
    };
    let mut positions: Vec<_> = names.iter().map(position).try_collect()?;
    if named.is_empty() {
        positions.retain(|position| !table.partitions.contains(&table.columns[*position].name));
    }
    Ok(positions.into_iter().unique().collect())
}

fn without_partition_values(path: &str) -> String {
    let hide = |part: &str| {
        part.split_once('=').map_or(part.into(), |(column, _)| format!("{column}=<masked>"))
    };
    path.split('/').map(hide).join("/")
}
