//! The rounds of a MERGE.
//!
//! Each round holds a portion of the source in a hash table, and streams past it the stored rows
//! that lie in the range of its keys. So memory is bounded, nothing is sorted or spilled, and most
//! sources need one round. A last one takes the stored rows that no portion has matched.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::JoinType;
use datafusion::logical_expr::{Case, Expr, lit};
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::bind::{row_id, visible_values};
use super::portions::Portions;
use super::{Slot, select};
use crate::diagnostic::{Diagnostic, Result};
use crate::query::{Engine, Planner, Relation};
use crate::spark::{self, CastMode, Typed, Zone};
use crate::syntax::MergeWhen;
use crate::writer::keys::ValueRange;

const SMALLEST_PORTION: usize = 64 << 20;
/// A round may have to read every stored key. With this much of the source for each, that pays.
const PORTION_BYTES_PER_STORED_ROW: usize = 16;

pub struct Join {
    pub source: Relation,
    pub target: Relation,
    pub stored_rows: usize,
    pub on: Typed,
    pub keys: Vec<JoinKey>,
    /// The rows that each branch is for.
    pub branches: Vec<(MergeWhen, Option<Typed>)>,
    /// The stored rows that have had a partner, while a last round is to come.
    pub matched: Option<Arc<Mutex<RoaringTreemap>>>,
    pub portions: Option<Portions>,
}

/// A column of the table that ON requires to equal a column of the source.
#[derive(Clone, Copy)]
pub struct JoinKey {
    pub column: usize,
    pub source: usize,
}

impl Join {
    pub fn has(&self, when: MergeWhen) -> bool {
        self.branches.iter().any(|(other, _)| *other == when)
    }

    pub fn only_inserts(&self) -> bool {
        !self.has(MergeWhen::Matched) && !self.has(MergeWhen::NotMatchedBySource)
    }

    /// The slots of the next round, and after them the branch that each row takes.
    pub async fn round(
        &mut self,
        slots: &[Slot],
        planner: &mut Planner<'_>,
        engine: &Engine,
    ) -> Result<Option<Relation>> {
        let portions = match &mut self.portions {
            Some(portions) => portions,
            None => {
                let bytes = SMALLEST_PORTION.max(self.stored_rows * PORTION_BYTES_PER_STORED_ROW);
                let bytes = bytes.min(engine.memory_limit() as usize / 16);
                self.portions.insert(Portions::new(engine.partitions(&self.source).await?, bytes))
            }
        };
        let runs = portions.next().await?;
        if !runs.is_empty() {
            let (rows, branch) = self.join(runs, planner)?;
            return fill(slots, rows, branch, |_| true, planner).map(Some);
        }
        let Some(matched) = self.matched.take() else { return Ok(None) };
        let rows = self.unmatched(take(&mut *matched.lock()), planner)?;
        let is_known = |slot: &Slot| {
            slot.branch
                .is_some_and(|branch| self.branches[branch].0 == MergeWhen::NotMatchedBySource)
                || self.target.columns.iter().any(|column| column.value == slot.value)
        };
        fill(slots, rows, self.choice(MergeWhen::NotMatchedBySource), is_known, planner).map(Some)
    }

    fn join(
        &self,
        runs: Vec<Vec<RecordBatch>>,
        planner: &mut Planner<'_>,
    ) -> Result<(Relation, Expr)> {
        let mut target = self.target.clone();
        if let Some(within) = self.within(&runs, planner.env().zone)? {
            target = planner.filter(target, Typed::new(within, DataType::Boolean))?;
        }
        let (matched, new) = (self.choice(MergeWhen::Matched), self.choice(MergeWhen::NotMatched));
        let (kind, branch) = if self.only_inserts() {
            (JoinType::LeftAnti, new)
        } else if self.has(MergeWhen::NotMatched) {
            (JoinType::Left, first_of(vec![(row_id(&target)?.expr.is_null(), new)], matched))
        } else {
            (JoinType::Inner, matched)
        };
        let source = planner.adopt(&self.source, runs.concat())?;
        Ok((planner.join_on(source, target, kind, self.on.clone())?, branch))
    }

    /// A condition that every stored row with a partner among these meets.
    fn within(&self, runs: &[Vec<RecordBatch>], zone: Zone) -> Result<Option<Expr>> {
        let stored = visible_values(&self.target);
        let of_run = |run: &Vec<RecordBatch>| {
            let mut conditions = Vec::new();
            for key in &self.keys {
                let (column, mut range) = (&stored[key.column], ValueRange::default());
                for batch in run {
                    // What the column's type cannot hold matches no row.
                    let keys = spark::cast_array(
                        batch.column(key.source),
                        &column.ty,
                        CastMode::Try,
                        zone,
                    )?;
                    range.include(ValueRange::of(&keys)?);
                }
                conditions.push(range.equal(column.expr.clone()));
            }
            Ok(conditions.into_iter().reduce(Expr::and))
        };
        if self.portions.as_ref().is_some_and(Portions::is_done) {
            return of_run(&runs.concat());
        }
        // If the source is sorted, each run has a narrow range, far from those of the others.
        let ranges = runs.iter().map(of_run).collect::<Result<Vec<_>>>()?;
        Ok(ranges.into_iter().flatten().reduce(Expr::or))
    }

    fn unmatched(&self, matched: RoaringTreemap, planner: &mut Planner<'_>) -> Result<Relation> {
        let ids = vec![row_id(&self.target)?];
        let is_alone =
            spark::volatile_kernel("unmatched", ids, DataType::Boolean, move |ids, _| {
                let ids = ids[0].as_primitive::<Int64Type>();
                Ok(Arc::new(BooleanArray::from_unary(ids, |id| !matched.contains(id as u64))))
            });
        planner.filter(self.target.clone(), is_alone)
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
}

fn fill(
    slots: &[Slot],
    rows: Relation,
    branch: Expr,
    is_known: impl Fn(&Slot) -> bool,
    planner: &mut Planner<'_>,
) -> Result<Relation> {
    let rows =
        planner.extend(rows, vec![("branch".into(), Typed::new(branch, DataType::Int32))])?;
    let branch = rows.columns.last().map(|column| column.value.clone());
    let branch = branch.ok_or_else(|| Diagnostic::internal("a column was lost"))?;
    let value = |slot: &Slot| {
        let Typed { expr, ty } = slot.value.clone();
        match (&expr, slot.branch) {
            _ if !is_known(slot) => Typed::null(&ty),
            (Expr::Column(_) | Expr::Literal(..), _) | (_, None) => Typed::new(expr, ty),
            // It may fail on a row that it is not meant for.
            (_, Some(owner)) => {
                let is_taken = branch.expr.clone().eq(lit(owner as i32));
                Typed::new(first_of(vec![(is_taken, expr)], Typed::null(&ty).expr), ty)
            }
        }
    };
    select(rows, slots.iter().map(value).chain([branch.clone()]), planner)
}

fn first_of(cases: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if cases.is_empty() {
        return otherwise;
    }
    let cases = cases.into_iter().map(|(when, then)| (Box::new(when), Box::new(then)));
    Expr::Case(Case::new(None, cases.collect(), Some(Box::new(otherwise))))
}
