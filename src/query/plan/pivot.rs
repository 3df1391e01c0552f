//! PIVOT and UNPIVOT.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr as Planned, Operator, lit};
use itertools::Itertools;
use sqlparser::ast::{
    BinaryOperator, Expr, ExprWithAlias, Ident, NullInclusion, PivotValueSource, Spanned,
};
use sqlparser::tokenizer::Span;

use super::group::Grouping;
use super::group_by::GroupBy;
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::query::expr::default_name;
use crate::query::node::{self, Names};
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation, invalid};
use crate::spark::{self, Generator, Typed};
use crate::types::{STRING, type_name};

impl Planner<'_> {
    /// Groups by the columns that the clause does not name, with an aggregate for each value.
    pub(super) fn pivot(
        &mut self,
        table: Relation,
        aggregates: &[ExprWithAlias],
        by: &[Expr],
        values: &PivotValueSource,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let PivotValueSource::List(values) = values else {
            return Err(Diagnostic::unsupported("PIVOT without a list of values"));
        };
        let scope =
            Scope::new(&table.columns, outer, Clause { windows: false, ..Clause::any("PIVOT") });
        let by = self.plan_exprs(by, &scope.within(Clause::plain("the FOR of PIVOT")))?;
        let mut totals = Vec::new();
        for ExprWithAlias { expr, alias } in aggregates {
            let total = self.plan_expr(expr, &scope)?;
            if !node::contains(&total.expr, |node| matches!(node, Planned::AggregateFunction(_))) {
                return Err(invalid("PIVOT takes aggregates")
                    .near(expr.span())
                    .help("wrap it in one, such as max(..)"));
            }
            totals.push((
                alias
                    .as_ref()
                    .map_or_else(|| default_name(expr, None), |alias| alias.value.clone()),
                total,
            ));
        }
        let mut columns =
            self.unread(&table, by.iter().chain(totals.iter().map(|(_, total)| total)));
        let grouping = Grouping::new(
            GroupBy::of(columns.iter().map(|(_, value)| value.clone()).collect()),
            &table.columns,
        );
        // Spark has two ways to pivot. The one for numbers leaves NULL where there are no rows, even for `count`.
        let nulls_gaps =
            totals.iter().all(|(_, total)| total.ty.is_numeric() || total.ty == DataType::Boolean);
        for value in values {
            let (name, is_mine) =
                self.pivot_value(value, &by).map_err(|error| error.near(value.expr.span()))?;
            let has_rows =
                node::boolean(only_where(node::count_rows(), &is_mine)?.expr.gt(lit(0_i64)));
            for (suffix, total) in &totals {
                let total = only_where(total.clone(), &is_mine)?;
                let total = if nulls_gaps {
                    spark::case(vec![(has_rows.clone(), total)], None, self.env.zone)?
                } else {
                    total
                };
                columns.push((
                    if totals.len() == 1 { name.clone() } else { format!("{name}_{suffix}") },
                    total,
                ));
            }
        }
        let span = Span::empty();
        let plan = self.group(
            table.plan,
            grouping,
            columns.iter_mut().map(|(_, value)| (&mut value.expr, span)),
        )?;
        self.select(Relation { plan, columns: Vec::new() }, columns)
    }

    /// A value's column name, and the condition that a row has that value.
    fn pivot_value(&mut self, value: &ExprWithAlias, by: &[Typed]) -> Result<(String, Planned)> {
        let parts =
            if by.len() == 1 { std::slice::from_ref(&value.expr) } else { parts(&value.expr) };
        if parts.len() != by.len() {
            return Err(invalid(format!(
                "PIVOT is FOR {}, so each value needs as many parts",
                counted(by.len() as u64, "column")
            )));
        }
        let (mut texts, mut tests) = (Vec::new(), Vec::new());
        for (part, column) in parts.iter().zip(by) {
            let constant = self.plan_constant(part, "the IN of PIVOT")?;
            texts.push(
                self.coerced(constant.clone(), &STRING)?
                    .try_as_str()
                    .flatten()
                    .unwrap_or("null")
                    .to_string(),
            );
            let constant = Typed::literal(self.coerced(constant, &column.ty)?);
            tests.push(
                spark::binary(&BinaryOperator::Spaceship, column.clone(), constant, self.env.zone)?
                    .expr,
            );
        }
        let name = match (&value.alias, texts.as_slice()) {
            (Some(alias), _) => alias.value.clone(),
            (None, [text]) => text.clone(),
            (None, texts) => format!("{{{}}}", texts.join(", ")),
        };
        Ok((name, node::chain(tests, Operator::And).unwrap_or(lit(true))))
    }

    /// The visible columns that none of these values reads.
    fn unread<'v>(
        &self,
        table: &Relation,
        values: impl Iterator<Item = &'v Typed>,
    ) -> Vec<(String, Typed)> {
        let (at_hand, mut read) = (node::names(&table.plan), Names::default());
        values.for_each(|value| self.needs(&value.expr, &at_hand, &mut read));
        let unread = table.visible().filter(|column| {
            node::column_name(&column.value.expr).is_none_or(|name| !read.contains(name))
        });
        unread.map(|column| (column.name.clone(), column.value.clone())).collect()
    }

    /// Gathers each row's values into arrays, and makes a row of each element.
    pub(super) fn unpivot(
        &mut self,
        table: Relation,
        into: &Expr,
        label: &Ident,
        sources: &[ExprWithAlias],
        nulls: Option<&NullInclusion>,
    ) -> Result<Relation> {
        let (scope, into) =
            (Scope::new(&table.columns, None, Clause::plain("UNPIVOT")), parts(into));
        let (mut labels, mut gathered) = (Vec::new(), vec![Vec::new(); into.len()]);
        for ExprWithAlias { expr, alias } in sources {
            if parts(expr).len() != into.len() {
                return Err(invalid(format!(
                    "UNPIVOT makes {}, so each item of IN needs as many",
                    counted(into.len() as u64, "value column")
                ))
                .near(expr.span()));
            }
            let name = alias.as_ref().map_or_else(
                || parts(expr).iter().map(|part| default_name(part, None)).join("_"),
                |alias| alias.value.clone(),
            );
            labels.push(Typed::string(&name));
            gathered
                .iter_mut()
                .zip(self.plan_exprs(parts(expr), &scope)?)
                .for_each(|(values, value)| values.push(value));
        }
        let mut columns = self.unread(&table, gathered.iter().flatten());
        let mut arrays = vec![(label.value.clone(), self.built_in("array", labels)?)];
        for (name, values) in into.iter().zip(gathered) {
            let types = values
                .iter()
                .map(|value| &value.ty)
                .filter(|ty| !ty.is_null())
                .unique()
                .collect_vec();
            if types.len() > 1 && types.contains(&&STRING) {
                let message = format!(
                    "UNPIVOT cannot put {} in one column",
                    types.into_iter().map(type_name).join(" and ")
                );
                return Err(Diagnostic::error(Code::TypeMismatch, message)
                    .help("cast them to one type in a subquery"));
            }
            arrays.push((default_name(name, None), self.built_in("array", values)?));
        }
        let made = self.defer_generator(Generator { columns: arrays, outer: false })?;
        let mut rows = self.with_generated(
            table,
            made.iter().map(|(name, value)| Attribute::new(name, value.clone())).collect(),
        )?;
        if nulls != Some(&NullInclusion::IncludeNulls) {
            let present = made.iter().skip(1).map(|(_, value)| value.expr.clone().is_not_null());
            rows.plan = node::filter(
                rows.plan,
                Vec::from_iter(node::chain(present.collect(), Operator::Or)),
            );
        }
        columns.extend(made);
        self.select(rows, columns)
    }
}

fn parts(expr: &Expr) -> &[Expr] {
    match expr {
        Expr::Tuple(parts) => parts,
        single => std::slice::from_ref(single),
    }
}

/// A value whose aggregates see only the rows that meet a condition.
fn only_where(value: Typed, condition: &Planned) -> Result<Typed> {
    let expr = node::replace(value.expr, |node| {
        let Planned::AggregateFunction(call) = node else { return Ok(None) };
        let mut call = call.clone();
        let filter =
            call.params.filter.take().into_iter().fold(condition.clone(), |all, own| all.and(*own));
        call.params.filter = Some(Box::new(filter));
        Ok(Some(Planned::AggregateFunction(call)))
    })?;
    Ok(Typed::new(expr, value.ty))
}
