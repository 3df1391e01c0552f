//! Nodes of DataFusion's logical plans.
//!
//! DataFusion's own builders look up every column by a linear search and work out types that are
//! known here already, which is slow on wide tables. These take the types as given.

mod exprs;

use std::sync::Arc;

use arrow::datatypes::{Field, Fields};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{
    Column, DFSchema, DFSchemaRef, JoinConstraint, JoinType, NullEquality, TableReference,
    UnnestOptions,
};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, Filter, Join, Limit, LogicalPlan, LogicalPlanBuilder, Operator,
    Projection, Sort, SortExpr, Union, Unnest, Window, lit,
};
use foldhash::HashSet;

pub use self::exprs::*;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::Typed;

/// An expression, and the name of the column that holds it.
pub type Named = (String, Typed);
pub type Names = HashSet<String>;

const MAX_COPIED_NODES: usize = 20_000;

/// The column that a mark join adds.
pub const MARK: &str = "mark";

/// A plan's columns, each under its own name.
pub fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Named> + '_ {
    let fields = plan.schema().fields().iter();
    fields.map(|field| (field.name().clone(), column(field.name(), field.data_type())))
}

pub fn names(plan: &LogicalPlan) -> Names {
    plan.schema().fields().iter().map(|field| field.name().clone()).collect()
}

/// A projection's expressions, without their aliases.
pub fn projected(exprs: Vec<Expr>, schema: &DFSchema) -> impl Iterator<Item = Named> + '_ {
    exprs.into_iter().zip(schema.fields()).map(|(expr, field)| {
        (field.name().clone(), Typed::new(expr.unalias(), field.data_type().clone()))
    })
}

/// Calls `visit` on every expression node of a plan, and of the subqueries in it.
pub fn walk_plan(plan: &LogicalPlan, mut visit: impl FnMut(&Expr)) {
    let _ = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            walk(expr, &mut visit);
            Ok(TreeNodeRecursion::Continue)
        })
    });
}

/// Refuses a plan that has grown too large to be copied. Each level of nesting may double it.
pub fn check_size(plan: &LogicalPlan) -> Result<()> {
    let mut nodes = 0;
    plan.apply_with_subqueries(|_| {
        nodes += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    if nodes > MAX_COPIED_NODES {
        return Err(Diagnostic::error(
            Code::TooLarge,
            "the subqueries are too large, or nested too deep",
        )
        .help("store the rows of an inner one in a table"));
    }
    Ok(())
}

/// Whether two runs of a plan may give different rows.
pub fn is_volatile(plan: &LogicalPlan) -> bool {
    let mut volatile = false;
    walk_plan(plan, |node| volatile |= node.is_volatile_node());
    volatile
}

fn schema(fields: Fields) -> Result<DFSchemaRef> {
    Ok(Arc::new(DFSchema::from_unqualified_fields(fields, Default::default())?))
}

fn aliased(columns: impl IntoIterator<Item = Named>) -> (Vec<Expr>, Vec<Field>) {
    let alias = |(name, value): Named| {
        let field = Field::new(&name, value.ty, true);
        let is_named =
            value.expr.try_as_col().is_some_and(|c| c.relation.is_none() && c.name == name);
        (if is_named { value.expr } else { value.expr.alias(name) }, field)
    };
    columns.into_iter().map(alias).unzip()
}

pub fn one_row() -> LogicalPlan {
    let schema = Arc::new(DFSchema::empty());
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema })
}

pub fn no_rows(schema: DFSchemaRef) -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema })
}

/// A table's rows, with these names for its columns.
pub fn scan(
    table: &str,
    provider: Arc<dyn TableProvider>,
    names: impl IntoIterator<Item = String>,
) -> Result<LogicalPlan> {
    let scan =
        LogicalPlanBuilder::scan(TableReference::bare(table), provider_as_source(provider), None)?
            .build()?;
    let stored = scan
        .schema()
        .iter()
        .map(|(table, field)| Typed::new(Expr::from((table, field)), field.data_type().clone()));
    let columns: Vec<_> = names.into_iter().zip(stored).collect();
    project(scan, columns)
}

pub fn project(
    input: LogicalPlan,
    columns: impl IntoIterator<Item = Named>,
) -> Result<LogicalPlan> {
    let (exprs, fields) = aliased(columns);
    let projection = Projection::try_new_with_schema(exprs, input.into(), schema(fields.into())?)?;
    Ok(LogicalPlan::Projection(projection))
}

/// The input's columns, and these after them.
pub fn extend(input: LogicalPlan, more: Vec<Named>) -> Result<LogicalPlan> {
    if more.is_empty() {
        return Ok(input);
    }
    let all: Vec<_> = columns(&input).chain(more).collect();
    project(input, all)
}

pub fn filter(input: LogicalPlan, conjuncts: Vec<Expr>) -> LogicalPlan {
    match chain(conjuncts, Operator::And) {
        Some(condition) => LogicalPlan::Filter(Filter::new(condition, input.into())),
        None => input,
    }
}

/// A join whose keys are still among its conditions. The optimizer picks them out.
pub fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    on: Vec<Expr>,
) -> Result<LogicalPlan> {
    keyed_join(left, right, kind, Vec::new(), NullEquality::NullEqualsNothing, on)
}

pub fn keyed_join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    keys: Vec<(Expr, Expr)>,
    nulls: NullEquality,
    rest: Vec<Expr>,
) -> Result<LogicalPlan> {
    let (left, right, rest) = (left.into(), right.into(), chain(rest, Operator::And));
    let join = Join::try_new(left, right, keys, rest, kind, JoinConstraint::On, nulls, false)?;
    Ok(LogicalPlan::Join(join))
}

/// One row for each value of `keys`, or just one if there are no keys.
pub fn aggregate(
    input: LogicalPlan,
    keys: Vec<Named>,
    aggregates: Vec<Named>,
) -> Result<LogicalPlan> {
    if keys.is_empty() && aggregates.is_empty() {
        return Ok(one_row());
    }
    let ((keys, mut fields), (aggregates, results)) = (aliased(keys), aliased(aggregates));
    fields.extend(results);
    let schema = schema(fields.into())?;
    Ok(LogicalPlan::Aggregate(Aggregate::try_new_with_schema(
        input.into(),
        keys,
        aggregates,
        schema,
    )?))
}

/// The input's columns, and after them window functions that share their partitions and order.
pub fn window(input: LogicalPlan, functions: Vec<Named>) -> Result<LogicalPlan> {
    if functions.is_empty() {
        return Ok(input);
    }
    let (exprs, results) = aliased(functions);
    let fields = input.schema().fields().iter().cloned().chain(results.into_iter().map(Arc::new));
    let schema = schema(fields.collect())?;
    Ok(LogicalPlan::Window(Window::try_new_with_schema(exprs, input.into(), schema)?))
}

/// The rows of inputs that all have the same columns.
pub fn union(inputs: Vec<LogicalPlan>) -> LogicalPlan {
    let schema =
        inputs.first().map_or_else(|| DFSchema::empty().into(), |plan| plan.schema().clone());
    LogicalPlan::Union(Union { inputs: inputs.into_iter().map(Arc::new).collect(), schema })
}

/// One row for each element of the arrays in these columns, which then hold the elements.
pub fn unnest(input: LogicalPlan, arrays: Vec<Column>, outer: bool) -> Result<LogicalPlan> {
    let options = UnnestOptions::new().with_preserve_nulls(outer);
    Ok(LogicalPlan::Unnest(Unnest::try_new(input.into(), arrays, options)?))
}

pub fn sort(input: LogicalPlan, keys: Vec<SortExpr>) -> LogicalPlan {
    if keys.is_empty() {
        return input;
    }
    LogicalPlan::Sort(Sort { expr: keys, input: input.into(), fetch: None })
}

pub fn limit(input: LogicalPlan, skip: i64, fetch: Option<i64>) -> LogicalPlan {
    match (skip, fetch) {
        (0, None) => return input,
        (_, Some(0)) => return no_rows(input.schema().clone()),
        _ => {}
    }
    let (skip, fetch) = (Some(lit(skip).into()), fetch.map(|rows| lit(rows).into()));
    LogicalPlan::Limit(Limit { skip, fetch, input: input.into() })
}

/// A node's input, to rebuild the node from.
pub fn take(input: Arc<LogicalPlan>) -> LogicalPlan {
    Arc::unwrap_or_clone(input)
}

/// The columns that a window node adds.
pub fn window_functions(window: &Window) -> Vec<Named> {
    let fields = window.schema.fields().iter().skip(window.input.schema().fields().len());
    let named = fields.zip(&window.window_expr);
    named
        .map(|(field, expr)| {
            (field.name().clone(), Typed::new(unaliased(expr).clone(), field.data_type().clone()))
        })
        .collect()
}
