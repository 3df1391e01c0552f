//! The planner of one statement: whole queries, and the pieces that a write is put together from.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::{DFSchema, JoinType, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use foldhash::HashMap;
use itertools::Itertools;
use sqlparser::ast::{self, Query, TableFactor};

use super::load::Loads;
use super::node::{self, Named};
use super::optimize::simplify;
use super::plan::{Context, Deferred, Masks};
use super::relation::{Origin, Visibility};
use super::scope::{Clause, Scope};
use super::{Attribute, Relation, Sources, TableSource};
use crate::diagnostic::Result;
use crate::files::Files;
use crate::spark::{self, Env, Typed};
use crate::types::STRING;

const EXPRESSION: Clause = Clause::plain("this expression");

pub struct Planner<'a> {
    pub(super) sources: &'a dyn Sources,
    pub(super) env: Env,
    pub(super) loads: Loads,
    pub(super) context: Context,
    pub(super) masks: Masks,
    /// The type of every column made so far, by its unique name.
    pub(super) types: HashMap<String, DataType>,
    pub(super) origins: HashMap<String, Vec<Origin>>,
    pub(super) deferred: HashMap<String, Deferred>,
    /// The types that the columns of each file source are headed for.
    pub(super) wanted: HashMap<usize, Vec<(String, DataType)>>,
    pub(super) drafting: bool,
    /// How many views, CTEs and SQL functions this round has put in place of their names.
    pub(super) expansions: usize,
}

impl<'a> Planner<'a> {
    pub fn new(sources: &'a dyn Sources, env: Env) -> Self {
        Self {
            sources,
            env,
            loads: Loads::default(),
            context: Context::default(),
            masks: Masks::default(),
            types: HashMap::default(),
            origins: HashMap::default(),
            deferred: HashMap::default(),
            wanted: HashMap::default(),
            drafting: false,
            expansions: 0,
        }
    }

    /// Makes every file source of the statement read these files.
    pub fn with_files(mut self, files: Files) -> Self {
        self.loads.given = Some(self.loads.files.len());
        self.loads.files.push(files);
        self
    }

    /// Whether anything planned so far has a file source.
    pub fn reads_files(&self) -> bool {
        !self.loads.files.is_empty()
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub async fn query(&mut self, query: &Query) -> Result<Relation> {
        let relation = self.settle(|planner| planner.plan_query(query, None)).await?;
        self.refuse_missing_masks(&relation)?;
        Ok(relation)
    }

    pub async fn table_factor(&mut self, factor: &TableFactor) -> Result<Relation> {
        self.settle(|planner| planner.plan_factor(factor, None)).await
    }

    /// Like [`Self::query`], but that the types of CSV and JSON columns are guessed from the first
    /// rows alone. It is for names and for [`Self::want`], and must not be run.
    pub async fn draft(&mut self, query: &Query) -> Result<Relation> {
        let plan = |planner: &mut Self| planner.plan_query(query, None);
        self.drafting = true;
        let draft = self.settle(plan).await;
        self.drafting = false;
        match draft {
            Err(_) if !self.loads.files.is_empty() => self.settle(plan).await,
            draft => draft,
        }
    }

    /// From now on, a CSV or JSON column that reaches the n-th column of `planned` unchanged is
    /// parsed as the n-th type.
    pub fn want(&mut self, planned: &Relation, wanted: &[Option<DataType>]) {
        for (column, ty) in planned.visible().zip(wanted) {
            for origin in &column.origins {
                let (Origin::File(files, name), Some(ty)) = (origin, ty) else { continue };
                let wanted = self.wanted.entry(*files).or_default();
                match wanted.iter_mut().find(|(known, _)| known == name) {
                    // Text loses nothing on its way to either type.
                    Some((_, other)) if other != ty => *other = STRING,
                    Some(_) => {}
                    None => wanted.push((name.clone(), ty.clone())),
                }
            }
        }
    }

    /// A table's rows, through its masks.
    pub async fn scan(&mut self, table: TableSource) -> Result<Relation> {
        self.settle(|planner| planner.plan_table(&table)).await
    }

    /// The rows that `like` gave, in its place: its visible columns keep their names and values.
    pub fn adopt(&mut self, like: &Relation, batches: Vec<RecordBatch>) -> Result<Relation> {
        let rows = self.plan_batches(like.schema(), batches)?;
        let names = like.visible().filter_map(|column| node::column_name(&column.value.expr));
        let columns: Vec<Named> = names.map(String::from).zip(rows.values()).collect();
        let columns = columns.into_iter().unique_by(|(name, _)| name.clone());
        let plan = node::project(rows.plan, columns)?;
        Ok(Relation { plan, columns: like.visible().cloned().collect() })
    }

    /// An expression over a relation's columns. If it has subqueries, it can be used only through
    /// the methods below, which join them in.
    pub async fn expr(&mut self, expr: &ast::Expr, over: &Relation) -> Result<Typed> {
        let scope = Scope::new(&over.columns, None, EXPRESSION);
        self.settle(|planner| planner.plan_expr(expr, &scope)).await
    }

    pub async fn condition(&mut self, expr: &ast::Expr, over: &Relation) -> Result<Typed> {
        let scope = Scope::new(&over.columns, None, Clause::plain("this condition"));
        self.settle(|planner| planner.plan_condition(expr, &scope)).await
    }

    /// The value of an expression that reads no table.
    pub async fn constant(&mut self, expr: &ast::Expr) -> Result<ScalarValue> {
        self.settle(|planner| planner.plan_constant(expr, "this expression")).await
    }

    /// What a condition is, if that is the same on every row. The inner `None` is NULL.
    pub async fn truth(
        &mut self,
        expr: &ast::Expr,
        over: &Relation,
    ) -> Result<Option<Option<bool>>> {
        Ok(match simplify(self.condition(expr, over).await?.expr)? {
            Expr::Literal(ScalarValue::Boolean(value), _) => Some(value),
            _ => None,
        })
    }

    /// An expression that can be evaluated on batches of `schema`, outside any plan.
    pub async fn evaluator(
        &mut self,
        expr: &ast::Expr,
        schema: &Schema,
    ) -> Result<(Arc<dyn PhysicalExpr>, DataType)> {
        let columns = schema.fields().iter();
        let columns = columns.map(|field| {
            Attribute::new(field.name(), node::column(field.name(), field.data_type()))
        });
        let over = Relation { plan: node::one_row(), columns: columns.collect() };
        let value = self.expr(expr, &over).await?;
        let alone = simplify(self.stand_alone(value.expr, EXPRESSION.name)?)?;
        Ok((spark::compile(alone, &DFSchema::try_from(schema.clone())?)?, value.ty))
    }

    pub fn filter(&mut self, relation: Relation, condition: Typed) -> Result<Relation> {
        relation.map_plan(|plan| self.plan_filter(plan, condition.expr))
    }

    /// Appends columns that no name in SQL finds.
    pub fn extend(&mut self, relation: Relation, more: Vec<(String, Typed)>) -> Result<Relation> {
        let Relation { plan, mut columns } = relation;
        let (plan, more) = self.compute(plan, more)?;
        columns.extend(more.into_iter().map(|column| column.with_visibility(Visibility::Hidden)));
        Ok(Relation { plan, columns })
    }

    pub fn select(
        &mut self,
        relation: Relation,
        columns: Vec<(String, Typed)>,
    ) -> Result<Relation> {
        let (plan, columns) = self.compute(relation.plan, columns)?;
        let kept = columns.iter().filter_map(|column| {
            Some((node::column_name(&column.value.expr)?.to_string(), column.value.clone()))
        });
        let kept = kept.unique_by(|(name, _)| name.clone());
        Ok(Relation { plan: node::project(plan, kept)?, columns })
    }

    /// Every pair of rows, under the names of both sides.
    pub fn beside(&self, left: &Relation, right: &Relation) -> Result<Relation> {
        let plan = node::join(left.plan.clone(), right.plan.clone(), JoinType::Inner, Vec::new())?;
        Ok(Relation { plan, columns: [&left.columns[..], &right.columns[..]].concat() })
    }

    pub fn join_on(
        &mut self,
        left: Relation,
        right: Relation,
        kind: JoinType,
        on: Typed,
    ) -> Result<Relation> {
        let columns = match kind {
            JoinType::LeftSemi | JoinType::LeftAnti => left.columns,
            JoinType::RightSemi | JoinType::RightAnti => right.columns,
            _ => [left.columns, right.columns].concat(),
        };
        Ok(Relation { plan: self.plan_join_on(left.plan, right.plan, kind, on.expr)?, columns })
    }

    /// A column with a new name, and that name.
    pub(super) fn fresh(&mut self, name: &str, ty: &DataType) -> Named {
        let name = format!("{name}#{}", self.types.len());
        self.types.insert(name.clone(), ty.clone());
        let value = node::column(&name, ty);
        (name, value)
    }

    /// The column that will hold a value, which is added to `made` under a new name.
    pub(super) fn hold(&mut self, name: &str, value: Typed, made: &mut Vec<Named>) -> Typed {
        let (name, column) = self.fresh(name, &value.ty);
        made.push((name, value));
        column
    }

    /// A value under a user's name. A column brings its origins.
    pub(super) fn attribute(&self, name: impl Into<String>, value: Typed) -> Attribute {
        let origins = node::column_name(&value.expr).and_then(|column| self.origins.get(column));
        Attribute { origins: origins.cloned().unwrap_or_default(), ..Attribute::new(name, value) }
    }

    /// Adds a column for each of the values that is not one yet.
    pub(super) fn compute(
        &mut self,
        plan: LogicalPlan,
        values: Vec<(String, Typed)>,
    ) -> Result<(LogicalPlan, Vec<Attribute>)> {
        let plan = self.provide(plan, values.iter().map(|(_, value)| &value.expr))?;
        let (mut made, mut columns) = (Vec::new(), Vec::new());
        for (name, value) in values {
            let is_column = node::column_name(&value.expr).is_some();
            let column = if is_column { value } else { self.hold(&name, value, &mut made) };
            columns.push(self.attribute(name, column));
        }
        Ok((node::extend(plan, made)?, columns))
    }
}
