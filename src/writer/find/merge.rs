//! MERGE: a join of the source with the table, and the choice of a clause for each joined row.
//!
//! A source of modest size is read first. The range of its keys then tells which files to skip.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::JoinType;
use datafusion::common::runtime::JoinSet;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, lit};
use futures::TryStreamExt;
use itertools::Itertools;

use super::bind::{Reach, row_id, visible_values, whole_row};
use super::{Binder, Branch, Input, Search, boolean};
use crate::compile::{Clause, Effect, Merge};
use crate::diagnostic::{Diagnostic, Result};
use crate::query::{Engine, Planner, Relation};
use crate::spark::{self, CastMode, Typed, Zone};
use crate::syntax::MergeWhen;
use crate::writer::build::{Assignment, Origin, RowBuilder};
use crate::writer::convert::{Pairing, has_length};
use crate::writer::keys::ValueRange;
use crate::writer::stored::join;

/// A source of more bytes than this is not read ahead.
const MODEST_SOURCE: usize = 128 << 20;

pub struct Join {
    source: Relation,
    target: Relation,
    on: Typed,
    keys: Vec<JoinKey>,
    /// The rows that each branch is for.
    branches: Vec<(MergeWhen, Option<Typed>)>,
}

/// A column of the table that ON requires to equal a column of the source.
#[derive(Clone, Copy)]
struct JoinKey {
    column: usize,
    source: usize,
}

impl Binder<'_, '_> {
    pub async fn merge(&mut self, merge: &Merge) -> Result<Search> {
        let Merge { alias, source, source_qualifier, on, clauses, source_keys: _ } = merge;
        let source = self.source(source).await?.qualified(source_qualifier);
        let target = self.target(alias.as_ref()).await?;
        let both = self.planner.beside(&target, &source)?;
        let on = self.planner.condition(on, &both).await?;
        let (given, stored) = (visible_values(&source), visible_values(&target));
        let terms = split_conjunction(&on.expr);
        let keys = terms
            .iter()
            .filter_map(|term| join_key(term, &stored, &given, self.planner.env().zone))
            .collect_vec();
        let mut search = Search::new(both.clone(), Input::All);
        search.expressions.push(on.clone());
        let mut branches = Vec::new();
        for Clause { when, condition, effect } in clauses {
            let names = match when {
                MergeWhen::Matched => &both,
                MergeWhen::NotMatched => &source,
                MergeWhen::NotMatchedBySource => &target,
            };
            let condition = match condition {
                Some(condition) => Some(self.planner.condition(condition, names).await?),
                None => None,
            };
            search.expressions.extend(condition.clone());
            branches.push((*when, condition));
            let reach = Reach { names, source: &given, pairing: Pairing::ByName };
            let branch = match effect {
                Effect::Delete => Branch::Delete,
                Effect::Update(sets) => {
                    let mut builder = self.builder(&mut search, sets, &reach).await?;
                    search.drop_assigned_keys(&mut builder, &keys, &given);
                    Branch::Update(builder)
                }
                Effect::Insert(values) => {
                    Branch::Insert(self.builder(&mut search, &whole_row(values), &reach).await?)
                }
            };
            search.routes.branches.push(branch);
        }
        if keys.len() == terms.len() && self.inserts_keep(&search, &keys, &given, &stored) {
            search.routes.new_in = keys.iter().map(|key| key.column).collect();
        }
        let joined = on.expr.column_refs();
        let is_joined =
            |value: &Typed| value.expr.try_as_col().is_some_and(|name| joined.contains(name));
        search.routes.join_columns = stored.iter().positions(is_joined).collect();
        let join = Join { source, target, on, keys, branches };
        search.routes.may_repeat = join.has(MergeWhen::Matched);
        if !join.only_inserts() {
            self.add_stored_values(&mut search, &join.target)?;
        }
        search.input = Input::Join(Box::new(join));
        Ok(search)
    }

    /// Whether every inserted row has exactly the keys that found no partner.
    fn inserts_keep(
        &self,
        search: &Search,
        keys: &[JoinKey],
        given: &[Typed],
        stored: &[Typed],
    ) -> bool {
        let is_exact = |key: &JoinKey| {
            let from = &given[key.source].ty;
            (*from == stored[key.column].ty || from.is_integer())
                && !self.call.definition.columns[key.column].ty.any(&has_length)
        };
        let inserts_keys = |branch: &Branch| match branch {
            Branch::Insert(builder) => keys.iter().all(|key| {
                builder.assignments.iter().any(|set| search.assigns_key(set, key, given))
            }),
            Branch::Update(_) | Branch::Delete => true,
        };
        keys.iter().all(is_exact) && search.routes.branches.iter().all(inserts_keys)
    }
}

impl Search {
    fn assigns_key(&self, set: &Assignment, key: &JoinKey, given: &[Typed]) -> bool {
        set.column == key.column
            && set.fields.is_empty()
            && matches!(set.origin, Origin::Slot(slot) if self.slots.values[slot].0 == given[key.source])
    }

    /// `SET *` gives a matched row the key that it has. That needs neither comparing nor checking.
    fn drop_assigned_keys(&self, builder: &mut RowBuilder, keys: &[JoinKey], given: &[Typed]) {
        let changes = |set: &Assignment| !keys.iter().any(|key| self.assigns_key(set, key, given));
        if builder.assignments.iter().any(changes) {
            builder.assignments.retain(changes);
        }
    }
}

/// Either side may be widened by DataFusion's own cast, and the source may be cast to the column's type.
fn join_key(term: &Expr, stored: &[Typed], given: &[Typed], zone: Zone) -> Option<JoinKey> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term else { return None };
    let find = |side: &Expr, columns: &[Typed]| {
        let bare = if let Expr::Cast(cast) = side { &cast.expr } else { side };
        columns.iter().position(|column| column.expr == *bare)
    };
    let key = |ours: &Expr, theirs: &Expr| {
        let column = find(ours, stored)?;
        let is_cast = |value: &Typed| {
            spark::coerce(value.clone(), &stored[column].ty, zone)
                .is_ok_and(|cast| cast.expr == *theirs)
        };
        Some(JoinKey {
            column,
            source: find(theirs, given).or_else(|| given.iter().position(is_cast))?,
        })
    };
    key(left, right).or_else(|| key(right, left))
}

impl Join {
    fn has(&self, when: MergeWhen) -> bool {
        self.branches.iter().any(|(other, _)| *other == when)
    }

    fn only_inserts(&self) -> bool {
        !self.has(MergeWhen::Matched) && !self.has(MergeWhen::NotMatchedBySource)
    }

    /// The joined rows, and their column that numbers the branch which each takes.
    pub async fn plan(
        mut self,
        planner: &mut Planner<'_>,
        engine: &Engine,
    ) -> Result<(Relation, Typed)> {
        if let Some(batches) = read_if_modest(&self.source, engine).await? {
            if !self.has(MergeWhen::NotMatchedBySource) {
                self.narrow_target(&batches, planner)?;
            }
            self.source = planner.adopt(&self.source, batches)?;
        }
        let (inserts, sweeps) =
            (self.has(MergeWhen::NotMatched), self.has(MergeWhen::NotMatchedBySource));
        let mut kinds = Vec::new();
        if inserts {
            kinds.push((row_id(&self.target)?.expr.is_null(), self.choice(MergeWhen::NotMatched)));
        }
        if sweeps {
            let present;
            (self.source, present) =
                with_column(planner, self.source.clone(), Typed::literal(true))?;
            kinds.push((present.expr.is_null(), self.choice(MergeWhen::NotMatchedBySource)));
        }
        let (kind, branch) = match (inserts, sweeps) {
            _ if self.only_inserts() => (JoinType::LeftAnti, self.choice(MergeWhen::NotMatched)),
            sides => {
                let kind = match sides {
                    (true, true) => JoinType::Full,
                    (true, false) => JoinType::Left,
                    (false, true) => JoinType::Right,
                    (false, false) => JoinType::Inner,
                };
                (kind, first_of(kinds, self.choice(MergeWhen::Matched)))
            }
        };
        let joined = planner.join_on(self.source, self.target, kind, self.on)?;
        with_column(planner, joined, Typed::new(branch, DataType::Int32))
    }

    /// The first branch for such rows whose condition holds, or NULL.
    fn choice(&self, when: MergeWhen) -> Expr {
        let mut conditional = Vec::new();
        for (branch, (other, condition)) in self.branches.iter().enumerate() {
            match condition {
                _ if *other != when => {}
                Some(condition) => conditional.push((condition.expr.clone(), lit(branch as i32))),
                None => return first_of(conditional, lit(branch as i32)),
            }
        }
        first_of(conditional, Typed::null(&DataType::Int32).expr)
    }

    /// Leaves out the stored rows whose keys lie outside those of the source.
    fn narrow_target(&mut self, source: &[RecordBatch], planner: &mut Planner<'_>) -> Result<()> {
        let (stored, zone) = (visible_values(&self.target), planner.env().zone);
        let mut conditions = Vec::new();
        for key in &self.keys {
            let (column, mut range) = (&stored[key.column], ValueRange::default());
            for batch in source {
                // What the column's type cannot hold matches no row.
                let keys =
                    spark::cast_array(batch.column(key.source), &column.ty, CastMode::Try, zone)?;
                range.include(ValueRange::of(&keys)?);
            }
            conditions.push(range.equal(column.expr.clone()));
        }
        if let Some(condition) = conditions.into_iter().reduce(Expr::and) {
            self.target = planner.filter(self.target.clone(), boolean(condition))?;
        }
        Ok(())
    }
}

fn first_of(cases: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if cases.is_empty() {
        return otherwise;
    }
    let cases = cases.into_iter().map(|(when, then)| (Box::new(when), Box::new(then)));
    Expr::Case(Case::new(None, cases.collect(), Some(Box::new(otherwise))))
}

fn with_column(
    planner: &mut Planner<'_>,
    relation: Relation,
    value: Typed,
) -> Result<(Relation, Typed)> {
    let relation = planner.extend(relation, vec![("merge".to_string(), value)])?;
    let column = relation.columns.last().map(|column| column.value.clone());
    Ok((relation, column.ok_or_else(|| Diagnostic::internal("a column was lost"))?))
}

async fn read_if_modest(source: &Relation, engine: &Engine) -> Result<Option<Vec<RecordBatch>>> {
    let most = MODEST_SOURCE.min(engine.memory_limit() as usize / 8);
    let (bytes, mut tasks) = (Arc::new(AtomicUsize::new(0)), JoinSet::new());
    for (position, mut stream) in engine.partitions(source).await?.into_iter().enumerate() {
        let bytes = bytes.clone();
        tasks.spawn(async move {
            let mut batches = Vec::new();
            while bytes.load(Ordering::Relaxed) <= most
                && let Some(batch) = stream.try_next().await?
            {
                bytes.fetch_add(get_record_batch_memory_size(&batch), Ordering::Relaxed);
                batches.push(batch);
            }
            Ok((position, batches))
        });
    }
    let parts = join(tasks).await?.into_iter().sorted_by_key(|(position, _)| *position);
    Ok((bytes.load(Ordering::Relaxed) <= most)
        .then(|| parts.flat_map(|(_, batches)| batches).collect()))
}
