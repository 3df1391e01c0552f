//! Drops the columns that nothing reads, down to the scans.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::{
    Expr, FetchType, Limit, LogicalPlan, Projection, SkipType, TableScan,
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::in_subqueries;
use crate::diagnostic::Result;
use crate::query::deeper;
use crate::query::node::{self, Named, Names, take};

/// With `merge`, a projection that only renames or picks columns also becomes one with its neighbour.
pub fn prune(plan: LogicalPlan, merge: bool) -> Result<LogicalPlan> {
    let needed = node::names(&plan);
    in_subqueries(Pruner { merge }.keep(plan, &needed)?, &|subquery| prune(subquery, merge))
}

struct Pruner {
    merge: bool,
}

fn and_read<'e>(needed: &Names, exprs: impl IntoIterator<Item = &'e Expr>) -> Names {
    let mut needed = needed.clone();
    needed.extend(exprs.into_iter().flat_map(node::reads).map(String::from));
    needed
}

fn read_by<'n>(columns: impl IntoIterator<Item = &'n Named>) -> Names {
    and_read(&Names::default(), columns.into_iter().map(|(_, value)| &value.expr))
}

impl Pruner {
    /// A plan with at least the needed columns.
    fn keep(&self, plan: LogicalPlan, needed: &Names) -> Result<LogicalPlan> {
        deeper(|| match plan {
            LogicalPlan::Projection(Projection { expr, input, schema, .. }) => {
                let columns = node::projected(expr, &schema)
                    .filter(|(name, _)| needed.contains(name))
                    .collect_vec();
                self.project(self.keep(take(input), &read_by(&columns))?, columns)
            }
            LogicalPlan::Filter(filter) => {
                let input =
                    self.keep(take(filter.input), &and_read(needed, [&filter.predicate]))?;
                Ok(node::filter(input, vec![filter.predicate]))
            }
            LogicalPlan::Sort(sort) => {
                let needed = and_read(needed, sort.expr.iter().map(|key| &key.expr));
                Ok(node::sort(self.only(take(sort.input), &needed)?, sort.expr))
            }
            LogicalPlan::Limit(limit) => self.limit(limit, needed),
            LogicalPlan::Aggregate(aggregate) => {
                let own_keys = aggregate.group_expr.len();
                let mut keys = node::projected(
                    [aggregate.group_expr, aggregate.aggr_expr].concat(),
                    &aggregate.schema,
                )
                .collect_vec();
                let mut totals = keys.split_off(own_keys);
                totals.retain(|(name, _)| needed.contains(name));
                node::aggregate(
                    self.keep(take(aggregate.input), &read_by(keys.iter().chain(&totals)))?,
                    keys,
                    totals,
                )
            }
            LogicalPlan::Window(window) => {
                let mut functions = node::window_functions(&window);
                functions.retain(|(name, _)| needed.contains(name));
                let needed = and_read(needed, functions.iter().map(|(_, function)| &function.expr));
                node::window(self.only(take(window.input), &needed)?, functions)
            }
            LogicalPlan::Join(join) => {
                let needed =
                    and_read(needed, join.on.iter().flat_map(|(a, b)| [a, b]).chain(&join.filter));
                let (left, right) =
                    (self.only(take(join.left), &needed)?, self.only(take(join.right), &needed)?);
                node::keyed_join(
                    left,
                    right,
                    join.join_type,
                    join.on,
                    join.null_equality,
                    Vec::from_iter(join.filter),
                )
            }
            LogicalPlan::Unnest(unnest) => {
                let mut needed = needed.clone();
                needed.extend(unnest.exec_columns.iter().map(|column| column.name.clone()));
                node::unnest(
                    self.only(take(unnest.input), &needed)?,
                    unnest.exec_columns,
                    unnest.options.preserve_nulls(),
                )
            }
            LogicalPlan::Union(union) => Ok(node::union(
                union
                    .inputs
                    .into_iter()
                    .map(|input| self.only(take(input), needed))
                    .try_collect()?,
            )),
            LogicalPlan::TableScan(scan) => narrowed(scan, needed),
            LogicalPlan::RecursiveQuery(mut recursive) => {
                let whole =
                    |term: &LogicalPlan| self.keep(term.clone(), &node::names(term)).map(Arc::new);
                (recursive.static_term, recursive.recursive_term) =
                    (whole(&recursive.static_term)?, whole(&recursive.recursive_term)?);
                Ok(LogicalPlan::RecursiveQuery(recursive))
            }
            other => Ok(other),
        })
    }

    /// A sort beneath a limit keeps only the first rows.
    fn limit(&self, mut limit: Limit, needed: &Names) -> Result<LogicalPlan> {
        let rows = match (limit.get_skip_type()?, limit.get_fetch_type()?) {
            (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) => Some(skip + fetch),
            _ => None,
        };
        let mut input = self.keep(take(limit.input), needed)?;
        if let LogicalPlan::Sort(sort) = &mut input {
            sort.fetch = rows;
        }
        limit.input = Arc::new(input);
        Ok(LogicalPlan::Limit(limit))
    }

    /// A plan with no other than the needed columns, for a node that would copy the rest.
    fn only(&self, plan: LogicalPlan, needed: &Names) -> Result<LogicalPlan> {
        let plan = self.keep(plan, needed)?;
        let columns = node::columns(&plan).filter(|(name, _)| needed.contains(name)).collect_vec();
        if columns.len() == plan.schema().fields().len() {
            Ok(plan)
        } else {
            self.project(plan, columns)
        }
    }

    fn project(&self, input: LogicalPlan, columns: Vec<Named>) -> Result<LogicalPlan> {
        let inner = match input {
            LogicalPlan::Projection(inner) if self.merge && can_merge(&columns, &inner) => inner,
            other => return node::project(other, columns),
        };
        let exprs: HashMap<_, _> = node::projected(inner.expr, &inner.schema).collect();
        let inlined = columns.into_iter().map(|(name, mut value)| {
            value.expr = node::replace(value.expr, |node| {
                Ok(node::column_name(node)
                    .and_then(|name| exprs.get(name))
                    .map(|value| value.expr.clone()))
            })?;
            Ok((name, value))
        });
        node::project(take(inner.input), inlined.collect::<Result<Vec<_>>>()?)
    }
}

/// Whether merging computes nothing twice, and puts no expression inside another.
fn can_merge(outer: &[Named], inner: &Projection) -> bool {
    let names = inner.schema.fields().iter().map(|field| field.name().as_str());
    let computed =
        names.zip(&inner.expr).filter(|(_, expr)| node::unaliased(expr).try_as_col().is_none());
    let computed: HashSet<_> = computed.map(|(name, _)| name).collect();
    let is_safe = |(_, value): &Named| {
        value.expr.try_as_col().is_some()
            || !node::reads(&value.expr).iter().any(|name| computed.contains(name))
    };
    let mut picked = outer
        .iter()
        .filter_map(|(_, value)| node::column_name(&value.expr))
        .filter(|name| computed.contains(name));
    outer.iter().all(is_safe) && picked.all_unique()
}

fn narrowed(mut scan: TableScan, needed: &Names) -> Result<LogicalPlan> {
    let schema = scan.source.schema();
    let positions =
        schema.fields().iter().positions(|field| needed.contains(field.name())).collect_vec();
    scan.projected_schema = Arc::new(DFSchema::try_from_qualified_schema(
        scan.table_name.clone(),
        &schema.project(&positions)?,
    )?);
    scan.projection = Some(positions);
    Ok(LogicalPlan::TableScan(scan))
}
