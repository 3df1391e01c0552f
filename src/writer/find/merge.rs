//! The clauses of a MERGE as branches, and what its ON says about keys.

use std::sync::Arc;

use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use itertools::Itertools;

use super::bind::{Reach, visible_values, whole_row};
use super::join::{Join, JoinKey};
use super::{Binder, Branch, Input, Search};
use crate::compile::{Clause, Effect, Merge};
use crate::diagnostic::Result;
use crate::spark::{self, Typed, Zone};
use crate::syntax::MergeWhen;
use crate::writer::build::{Assignment, Origin, RowBuilder};
use crate::writer::convert::{Pairing, has_length};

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
        let sweeps = clauses.iter().any(|clause| clause.when == MergeWhen::NotMatchedBySource);
        search.routes.matched = sweeps.then(Arc::default);
        let matched = search.routes.matched.clone();
        let stored_rows = self.transaction.snapshot()?.row_count().unwrap_or(0) as usize;
        let join =
            Join { source, target, stored_rows, on, keys, branches, matched, portions: None };
        search.routes.may_repeat = join.has(MergeWhen::Matched);
        if !join.only_inserts() {
            self.add_stored_values(&mut search, &join.target)?;
        }
        search.routes.branch = Some(search.slots.values.len());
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
            && matches!(set.origin, Origin::Slot(slot) if self.slots.values[slot].value == given[key.source])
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
