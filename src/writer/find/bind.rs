//! From a call's syntax trees to typed expressions and the builders of its rows.

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::ast::{self, Ident, SetExpr};

use super::{Branch, Input, Routes, Search, Slots};
use crate::compile::{Load, Set, Source, Value, Wanted, WriterCall};
use crate::diagnostic::{Diagnostic, Result};
use crate::query::{ColumnMask, Planner, Relation, TableSource};
use crate::spark::Typed;
use crate::store::{ROW_ID, TableScan, Transaction};
use crate::syntax::parse_name;
use crate::types::{SqlType, same_name};
use crate::writer::build::{Assignment, Origin, RowBuilder};
use crate::writer::convert::{Conversion, Pairing};
use crate::writer::rows::RowExpr;
use crate::writer::rules::Rule;

pub struct Binder<'b, 'a> {
    pub planner: &'b mut Planner<'a>,
    pub call: &'b WriterCall,
    /// It has the call's definition.
    pub transaction: &'b Transaction,
    pub rules: &'b [Rule],
    pub masks: &'b [ColumnMask],
    /// Whether the table is read through its masks. Such a search is only for looking at.
    pub masked: bool,
}

/// What the values of one branch are made from.
pub(super) struct Reach<'r> {
    /// The columns that its expressions can name.
    pub names: &'r Relation,
    pub source: &'r [Typed],
    pub pairing: Pairing,
}

impl Search {
    pub(super) fn new(scope: Relation, input: Input) -> Self {
        let (slots, routes) = (Slots::default(), Routes::default());
        Self { input, slots, routes, scope, expressions: Vec::new(), copies: Vec::new() }
    }
}

impl Binder<'_, '_> {
    pub async fn load(&mut self, Load { source, values }: &Load) -> Result<Search> {
        let pairing = match source.wanted {
            Wanted::ByPosition(_) => Pairing::ByPosition,
            Wanted::ByName(_) => Pairing::ByName,
        };
        let source = self.source(source).await?;
        let mut search = Search::new(source.clone(), Input::All);
        let reach = Reach { names: &source, source: &visible_values(&source), pairing };
        let builder = self.builder(&mut search, &whole_row(values), &reach).await?;
        search.routes.branches.push(Branch::Insert(builder));
        Ok(search)
    }

    /// An UPDATE, or with no `sets` a DELETE.
    pub async fn filtered(
        &mut self,
        alias: Option<&Ident>,
        filter: &ast::Expr,
        sets: Option<&[Set]>,
    ) -> Result<Search> {
        let target = self.target(alias).await?;
        let condition = self.planner.condition(filter, &target).await?;
        let mut search = Search::new(target.clone(), Input::Where(condition.clone()));
        search.expressions.push(condition);
        let reach = Reach { names: &target, source: &[], pairing: Pairing::ByName };
        let branch = match sets {
            Some(sets) => Branch::Update(self.builder(&mut search, sets, &reach).await?),
            None => Branch::Delete,
        };
        search.routes.branches.push(branch);
        self.add_stored_values(&mut search, &target)?;
        Ok(search)
    }

    pub(super) async fn target(&mut self, alias: Option<&Ident>) -> Result<Relation> {
        let scan = TableScan::new(self.transaction.snapshot()?).with_row_ids();
        let table = TableSource {
            name: parse_name(&self.call.table)?,
            provider: Arc::new(scan.recording(self.transaction.reads())),
            masks: if self.masked { self.masks.to_vec() } else { Vec::new() },
        };
        let target = self.planner.scan(table).await?;
        Ok(match alias {
            Some(alias) => target.alias(&alias.value),
            None => target,
        })
    }

    pub(super) async fn source(&mut self, source: &Source) -> Result<Relation> {
        let Source { query, wanted, columns: _ } = source;
        // Only files are read differently for what is wanted, and a list of values can be long.
        if !matches!(*query.body, SetExpr::Values(_)) {
            let draft = self.planner.draft(query).await?;
            let wanted = wanted.for_columns(draft.visible().map(|column| column.name.as_str()));
            let wanted = wanted.iter().map(|ty| ty.as_ref().map(SqlType::to_arrow)).collect_vec();
            self.planner.want(&draft, &wanted);
        }
        self.planner.query(query).await
    }

    /// The builder of the search's next branch.
    pub(super) async fn builder(
        &mut self,
        search: &mut Search,
        sets: &[Set],
        reach: &Reach<'_>,
    ) -> Result<RowBuilder> {
        let mut assignments = Vec::new();
        for set in sets {
            assignments.push(self.assignment(search, set, reach).await?);
        }
        assignments.sort_by_key(|assignment| matches!(assignment.origin, Origin::Derived(_)));
        Ok(RowBuilder { stored: Vec::new(), assignments })
    }

    async fn assignment(
        &mut self,
        search: &mut Search,
        Set { column, fields, value }: &Set,
        reach: &Reach<'_>,
    ) -> Result<Assignment> {
        let (origin, from) = match value {
            Value::Derived(expr) => {
                let table = self.transaction.snapshot()?.schema();
                let expr = RowExpr::new(self.planner, expr, &table).await?;
                let ty = expr.ty.clone();
                (Origin::Derived(expr), ty)
            }
            Value::Source(position) => {
                let value = reach.source.get(*position).cloned();
                search.hold(value.ok_or_else(|| Diagnostic::internal("no such column"))?, *column)
            }
            Value::Expr(expr) => search.hold(self.planner.expr(expr, reach.names).await?, *column),
        };
        let definition = &self.call.definition;
        let stored = &definition.columns[*column];
        let (mut name, mut ty) = (stored.name.clone(), &stored.ty);
        for &position in fields {
            let SqlType::Struct(fields) = ty else {
                return Err(Diagnostic::internal("no such field"));
            };
            (name, ty) = (format!("{name}.{}", fields[position].name), &fields[position].ty);
        }
        let pairing =
            if self.call.rules.optional_fields { Pairing::Optional } else { reach.pairing };
        // A derived value may come from any of the row's columns.
        let is_masked = |mask: &ColumnMask| {
            same_name(&mask.column, &stored.name) || matches!(origin, Origin::Derived(_))
        };
        Ok(Assignment {
            column: *column,
            fields: fields.clone(),
            conversion: Conversion::new(name, &from, ty, pairing, self.planner.env().zone)?,
            is_partition: definition.partitions.iter().any(|name| same_name(name, &stored.name)),
            quotable: !self.planner.touches_masks() && !self.masks.iter().any(is_masked),
            origin,
        })
    }

    /// Adds the row ids, and the stored values that updates need: all of them write the same
    /// columns, and rules and keys read more.
    pub(super) fn add_stored_values(&self, search: &mut Search, target: &Relation) -> Result<()> {
        let Search { slots, routes, .. } = search;
        routes.ids = Some(slots.add(row_id(target)?, None));
        let mut updates = Vec::new();
        for branch in &mut routes.branches {
            if let Branch::Update(builder) = branch {
                updates.push(builder);
            }
        }
        let assignments = || updates.iter().flat_map(|builder| &builder.assignments);
        routes.updated =
            assignments().map(|assignment| assignment.column).sorted().dedup().collect();
        let mut needed = routes.updated.clone();
        for assignment in assignments() {
            if let Origin::Derived(expr) = &assignment.origin {
                needed.extend(&expr.inputs);
            }
        }
        let rules = self.rules.iter().filter(|rule| rule.concerns(&routes.updated));
        needed.extend(rules.flat_map(Rule::inputs));
        let key = &self.call.rules.key;
        if key.iter().any(|column| routes.updated.contains(column)) {
            needed.extend(key);
        }
        let values = visible_values(target);
        for builder in updates {
            let mut is_stored = vec![false; values.len()];
            needed.iter().for_each(|&column| is_stored[column] = true);
            for assignment in builder.assignments.iter().filter(|set| set.fields.is_empty()) {
                is_stored[assignment.column] = false;
            }
            let stored = is_stored.into_iter().positions(|is_stored| is_stored);
            builder.stored =
                stored.map(|column| (column, slots.add(values[column].clone(), None))).collect();
        }
        Ok(())
    }
}

impl Search {
    /// Gives a slot to a value of the next branch.
    fn hold(&mut self, value: Typed, column: usize) -> (Origin, arrow::datatypes::DataType) {
        let mut masked = self.scope.columns.iter().filter_map(|read| Some((read, read.masked()?)));
        if let Some((_, masked)) = masked.find(|(read, _)| read.value == value) {
            self.copies.push((masked.clone(), column));
        }
        self.expressions.push(value.clone());
        let ty = value.ty.clone();
        (Origin::Slot(self.slots.add(value, Some(self.routes.branches.len()))), ty)
    }
}

pub(super) fn whole_row(values: &[Value]) -> Vec<Set> {
    let set =
        |(column, value): (usize, &Value)| Set { column, fields: Vec::new(), value: value.clone() };
    values.iter().enumerate().map(set).collect()
}

pub(super) fn visible_values(relation: &Relation) -> Vec<Typed> {
    relation.visible().map(|column| column.value.clone()).collect()
}

pub(super) fn row_id(target: &Relation) -> Result<Typed> {
    let column =
        target.column(ROW_ID).ok_or_else(|| Diagnostic::internal("a scan has no row ids"))?;
    Ok(column.value.clone())
}
