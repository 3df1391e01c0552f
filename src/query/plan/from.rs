//! FROM: its items, their aliases and samples, and LATERAL VIEW.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::lit;
use foldhash::HashMap;
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, LateralView, Spanned, TableAlias, TableFactor,
    TableSample, TableSampleKind, TableSampleQuantity, TableSampleUnit, TableWithJoins,
};

use super::items::as_generator;
use super::query::renamed;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::expr::plain_arguments;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation, deeper, invalid, node};
use crate::spark::{self, Typed};
use crate::syntax::Name;
use crate::types::same_name;

impl Planner<'_> {
    pub(super) fn plan_from(
        &mut self,
        from: &[TableWithJoins],
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let Some((first, rest)) = from.split_first() else {
            return Ok(Relation { plan: node::one_row(), columns: Vec::new() });
        };
        let mut left = self.plan_joins(first, outer)?;
        // As in Spark, a comma is a join like any other: `a, b JOIN c ON ..` may name `a`.
        for TableWithJoins { relation, joins } in rest {
            left =
                self.join(left, relation, &JoinOperator::CrossJoin(JoinConstraint::None), outer)?;
            left = joins.iter().try_fold(left, |left, join| {
                self.join(left, &join.relation, &join.join_operator, outer)
            })?;
        }
        Ok(left)
    }

    fn plan_joins(&mut self, table: &TableWithJoins, outer: Option<&Scope>) -> Result<Relation> {
        let first = self.plan_factor(&table.relation, outer)?;
        table.joins.iter().try_fold(first, |left, join| {
            self.join(left, &join.relation, &join.join_operator, outer)
        })
    }

    pub(in crate::query) fn plan_factor(
        &mut self,
        factor: &TableFactor,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        deeper(|| self.factor(factor, outer)).map_err(|error| error.near(factor.span()))
    }

    fn factor(&mut self, factor: &TableFactor, outer: Option<&Scope>) -> Result<Relation> {
        let (relation, sample, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints: _,
                version,
                with_ordinality: false,
                partitions: _,
                json_path: None,
                sample,
                index_hints: _,
            } => {
                let name = Name::from(name);
                let relation = match args {
                    Some(args) => self.table_function(&name, &args.args, outer)?,
                    None => self
                        .named(&name, version.as_ref(), outer)
                        .map_err(|error| error.near(name.span))?,
                };
                (relation, sample, alias)
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality: false, alias } => {
                (self.table_function(&Name::from(name), args, outer)?, &None, alias)
            }
            TableFactor::Derived { lateral: _, subquery, alias, sample } => {
                (self.plan_query(subquery, outer)?, sample, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.plan_joins(table_with_joins, outer)?, &None, alias)
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source,
                default_on_null: None,
                alias,
            } => {
                let table = self.plan_factor(table, outer)?;

                (
                    self.pivot(table, aggregate_functions, value_column, value_source, outer)?,
                    &None,
                    alias,
                )
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let table = self.plan_factor(table, outer)?;

                (self.unpivot(table, value, name, columns, null_inclusion.as_ref())?, &None, alias)
            }
            _ => return Err(Diagnostic::unsupported("this kind of item in FROM")),
        };
        let relation = match sample {
            Some(
                TableSampleKind::BeforeTableAlias(sample)
                | TableSampleKind::AfterTableAlias(sample),
            ) => self.sample(relation, sample)?,
            None => relation,
        };
        self.apart(aliased(relation, alias.as_ref())?)
    }

    /// Gives each name a plan column of its own. To PIVOT and ROLLUP, a column's copy is another column.
    fn apart(&mut self, relation: Relation) -> Result<Relation> {
        let Relation { plan, mut columns } = relation;
        let (mut first_names, mut copies) = (HashMap::default(), Vec::new());
        for column in &mut columns {
            let first =
                first_names.entry(column.value.expr.clone()).or_insert_with(|| column.name.clone());
            if !same_name(first, &column.name) {
                let origins = column.origins.clone();
                column.value = self.hold(&column.name, column.value.clone(), &mut copies);
                self.set_origins(column, origins);
            }
        }
        Ok(Relation { plan: node::extend(plan, copies)?, columns })
    }

    fn sample(&mut self, relation: Relation, sample: &TableSample) -> Result<Relation> {
        let TableSample {
            modifier: _,
            name: None,
            quantity: Some(TableSampleQuantity { parenthesized: _, value, unit }),
            seed,
            bucket: None,
            offset: None,
        } = sample
        else {
            return Err(Diagnostic::unsupported("this kind of TABLESAMPLE"));
        };
        if *unit == Some(TableSampleUnit::Rows) {
            let rows = self.row_count(value, "TABLESAMPLE")?;
            return relation.map_plan(|plan| Ok(node::limit(plan, 0, Some(rows))));
        }
        let percent = self.plan_constant(value, "TABLESAMPLE")?;
        let ScalarValue::Float64(Some(percent @ 0.0..=100.0)) =
            self.coerced(percent, &DataType::Float64)?
        else {
            return Err(invalid("TABLESAMPLE takes between 0 and 100 PERCENT").near(value.span()));
        };
        let seed: Vec<Typed> = seed
            .iter()
            .map(|seed| spark::number(&seed.value.to_string()))
            .collect::<Result<_>>()?;
        let drawn = self.built_in("rand", seed)?.expr.lt(lit(percent / 100.0));
        relation.map_plan(|plan| Ok(node::filter(plan, vec![drawn])))
    }

    pub(super) fn lateral_view(
        &mut self,
        from: Relation,
        view: &LateralView,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let LateralView {
            lateral_view: call,
            lateral_view_name: name,
            lateral_col_alias: names,
            outer: keeps_rows,
        } = view;
        let scope = Scope::new(&from.columns, outer, Clause::plain("LATERAL VIEW"));
        let made = self
            .generator_columns(call, *keeps_rows, names, &scope)
            .map_err(|error| error.near(call.span()))?;
        let qualifier = Name::from(name).parts;
        self.with_generated(
            from,
            made.into_iter()
                .map(|column| Attribute { qualifier: qualifier.clone(), ..column })
                .collect(),
        )
    }

    fn generator_columns(
        &mut self,
        call: &Expr,
        outer: bool,
        names: &[Ident],
        scope: &Scope,
    ) -> Result<Vec<Attribute>> {
        let (name, function) = as_generator(call).ok_or_else(|| {
            invalid("LATERAL VIEW takes a function that makes rows")
                .help("use one such as `explode`, `posexplode` or `inline`")
        })?;
        let args = self.plan_arguments(name, plain_arguments(function)?, scope)?;
        self.generated(name, args, outer, names)
    }

    /// The relation with a generator's rows and columns.
    pub(super) fn with_generated(
        &mut self,
        relation: Relation,
        made: Vec<Attribute>,
    ) -> Result<Relation> {
        let plan = self.provide(relation.plan, made.iter().map(|column| &column.value.expr))?;
        for name in made.iter().filter_map(|column| node::column_name(&column.value.expr)) {
            self.deferred.remove(name);
        }
        Ok(Relation { plan, columns: [relation.columns, made].concat() })
    }
}

pub fn aliased(relation: Relation, alias: Option<&TableAlias>) -> Result<Relation> {
    let Some(TableAlias { explicit: _, name, columns, at: _ }) = alias else { return Ok(relation) };
    let relation = renamed(relation, columns.iter().map(|column| &column.name.value), &name.value);
    Ok(relation.map_err(|error| error.near(name.span))?.alias(&name.value))
}
