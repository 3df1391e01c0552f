//! SELECT: its clauses in the order that they take effect, each with the names that it sees.

use datafusion::logical_expr::Expr as Planned;
use itertools::Itertools;
use sqlparser::ast::{Distinct, Expr, OrderByExpr, OrderByKind, Select, Spanned};
use sqlparser::tokenizer::Span;

use super::group::Grouping;
use super::group_by::GroupBy;
use super::items::Item;
use super::query::Ending;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation, node};
use crate::spark::SortKey;

/// The expressions that are evaluated after grouping.
struct Late {
    items: Vec<Item>,
    having: Option<(Planned, Span)>,
    qualify: Option<(Planned, Span)>,
    order: Vec<SortKey>,
    order_span: Span,
}

impl Late {
    fn exprs(&mut self) -> impl Iterator<Item = (&mut Planned, Span)> {
        let items = self.items.iter_mut().map(|item| (&mut item.column.value.expr, item.span));
        let conditions =
            self.having.iter_mut().chain(&mut self.qualify).map(|(expr, span)| (expr, *span));
        items
            .chain(conditions)
            .chain(self.order.iter_mut().map(|key| (&mut key.value.expr, self.order_span)))
    }
}

impl Planner<'_> {
    pub(super) fn plan_select(
        &mut self,
        select: &Select,
        ending: Ending,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Select {
            select_token: _,
            optimizer_hints: _,
            distinct: distinct @ (None | Some(Distinct::Distinct)),
            select_modifiers: None,
            top: None,
            top_before_distinct: _,
            projection,
            exclude: None,
            into: None,
            from,
            lateral_views,
            prewhere: None,
            selection,
            connect_by: _,
            group_by,
            cluster_by: _,
            distribute_by: _,
            sort_by: _,
            having: _,
            named_window,
            qualify: _,
            window_before_qualify: _,
            value_table_mode: None,
            flavor: _,
        } = select
        else {
            return Err(Diagnostic::unsupported("this clause of SELECT"));
        };
        let from = self.plan_from(from, outer)?;
        let from = lateral_views
            .iter()
            .try_fold(from, |from, view| self.lateral_view(from, view, outer))?;
        let Relation { mut plan, columns } = self.with_time_window(from, select, outer)?;
        let mut rows = Scope::new(&columns, outer, Clause::plain("WHERE"));
        rows.windows = named_window;
        if let Some(condition) = selection {
            let condition = self.plan_condition(condition, &rows)?;
            plan = self.plan_filter(plan, condition.expr)?;
        }
        let keys = self.keys_for_lambdas(select, &rows);
        rows.keys = &keys;
        let items = self.items(projection, &rows)?;
        let output = items.iter().map(|item| item.column.clone()).collect_vec();
        let aliases = rows.beside(&output, Clause::plain("GROUP BY"));
        let groups = self.group_by(group_by, &output, &aliases.behind(&columns))?;
        let mut late = self.late(select, ending, items, groups.as_ref(), &rows, &aliases)?;
        let is_grouped = groups.is_some()
            || late.having.is_some()
            || late.exprs().any(|(expr, _)| self.has_aggregate(expr));
        if is_grouped {
            plan = self.group(
                plan,
                Grouping::new(groups.unwrap_or_default(), &columns),
                late.exprs(),
            )?;
        }
        self.finish_select(Relation { plan, columns }, late, distinct.is_some(), ending)
    }

    /// HAVING, QUALIFY and ORDER BY, which see both the rows' columns and the select list's names.
    fn late(
        &mut self,
        select: &Select,
        ending: Ending,
        items: Vec<Item>,
        groups: Option<&GroupBy>,
        rows: &Scope,
        aliases: &Scope,
    ) -> Result<Late> {
        let columns_first = aliases.behind(rows.columns);
        let mut aliases_first = rows.behind(aliases.columns);
        aliases_first.aggregated = Some(&columns_first);
        let is_key =
            |column: &&Attribute| groups.is_some_and(|groups| groups.keys.contains(&column.value));
        let keys = rows.columns.iter().filter(is_key).cloned().collect_vec();
        let keys_first = aliases_first.behind(&keys);
        let is_grouped = groups.is_some()
            || aliases.columns.iter().any(|column| self.has_aggregate(&column.value.expr));
        let mut condition = |expr: &Option<Expr>, scope: Scope| {
            expr.as_ref()
                .map(|expr| Result::<_>::Ok((self.plan_condition(expr, &scope)?.expr, expr.span())))
                .transpose()
        };
        let having = condition(
            &select.having,
            keys_first.within(Clause { windows: false, ..Clause::any("HAVING") }),
        )?;
        let qualify = condition(
            &select.qualify,
            if is_grouped { keys_first } else { columns_first }.within(Clause::any("QUALIFY")),
        )?;
        let scope = aliases_first.within(Clause {
            aggregates: is_grouped || having.is_some(),
            ..Clause::any("ORDER BY")
        });
        // There is one partition here, so sorting within partitions sorts everything.
        self.plan_exprs(&select.distribute_by, &scope)?;
        let within_partitions = local_order(select);
        let order = ending.order.or(within_partitions.as_ref());
        let order_span = match order {
            Some(OrderByKind::Expressions(keys)) => {
                Span::union_iter(keys.iter().map(Spanned::span))
            }
            _ => Span::empty(),
        };
        Ok(Late {
            items,
            having,
            qualify,
            order: self.ordering(order, aliases.columns, &scope)?,
            order_span,
        })
    }

    fn finish_select(
        &mut self,
        rows: Relation,
        mut late: Late,
        distinct: bool,
        ending: Ending,
    ) -> Result<Relation> {
        let Relation { mut plan, columns } = rows;
        if let Some((having, _)) = late.having.take() {
            plan = self.plan_filter(plan, having)?;
        }
        // The window functions see the rows that QUALIFY then drops.
        plan = self.provide(plan, late.exprs().map(|(expr, _)| &*expr))?;
        if let Some((qualify, _)) = late.qualify.take() {
            plan = self.plan_filter(plan, qualify)?;
        }
        if distinct {
            let keys = late.items.iter().map(|item| item.column.value.clone()).collect();
            plan = self.group(plan, Grouping::distinct(keys, &columns), late.exprs())?;
        }
        let plan = self.end(plan, late.order, ending)?;
        let flags = late.items.iter().map(|item| item.column.origins.clone()).collect_vec();
        let columns = late.items.into_iter().map(|item| (item.column.name, item.column.value));
        let mut relation =
            self.select(Relation { plan, columns: Vec::new() }, columns.collect())?;
        for (column, origins) in relation.columns.iter_mut().zip(flags) {
            if column.origins.is_empty() && !origins.is_empty() {
                self.set_origins(column, origins);
            }
        }
        // To the queries around this one, its columns are columns like any other.
        for (name, _) in node::columns(&relation.plan) {
            self.deferred.remove(&name);
        }
        Ok(relation)
    }
}

/// The order that SORT BY or CLUSTER BY asks for.
fn local_order(select: &Select) -> Option<OrderByKind> {
    let clustered = select.cluster_by.iter().map(|expr| OrderByExpr {
        expr: expr.clone(),
        options: Default::default(),
        with_fill: None,
    });
    let keys = clustered.chain(select.sort_by.iter().cloned()).collect_vec();
    (!keys.is_empty()).then_some(OrderByKind::Expressions(keys))
}
