//! The search for the rows that a statement changes, as a DataFusion plan.
//!
//! Each row of its output holds the branch that it takes, the id of a stored row, and values in
//! numbered slots. It reads no column that a condition, an assignment or a rule does not need.

mod bind;
mod merge;

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, ident, lit, when};
use foldhash::HashMap;
use itertools::Itertools;

pub use self::bind::Binder;
use self::merge::Join;
use super::build::RowBuilder;
use crate::diagnostic::Result;
use crate::query::{Engine, MaskedColumn, Planner, Relation};
use crate::spark::Typed;
use crate::store::TableScan;

pub struct Search {
    input: Input,
    slots: Slots,
    pub routes: Routes,
    /// Every column that the statement's expressions could name.
    pub scope: Relation,
    /// Those expressions.
    pub expressions: Vec<Typed>,
    /// Columns that have a mask, and the table's column that each is copied to.
    pub copies: Vec<(MaskedColumn, usize)>,
}

enum Input {
    /// Every row of the scope.
    All,
    /// The table's rows that meet a condition.
    Where(Typed),
    Join(Box<Join>),
}

/// How to read the search's output.
#[derive(Default)]
pub struct Routes {
    pub branches: Vec<Branch>,
    /// The slot of the row ids.
    pub ids: Option<usize>,
    /// The slot that says which branch a row takes, if any. Without it all take the only one.
    pub branch: Option<usize>,
    /// The columns that updates write.
    pub updated: Vec<usize>,
    /// Whether a stored row can come up more than once.
    pub may_repeat: bool,
    /// The table's columns that a MERGE joins on.
    pub join_columns: Vec<usize>,
    /// If not empty, no stored row agrees with an inserted one in all of these columns.
    pub new_in: Vec<usize>,
}

pub enum Branch {
    Insert(RowBuilder),
    Update(RowBuilder),
    Delete,
}

#[derive(Default)]
struct Slots {
    /// Each value, and the branch that it is computed for.
    values: Vec<(Typed, Option<usize>)>,
    of_columns: HashMap<Expr, usize>,
}

impl Slots {
    fn add(&mut self, value: Typed, branch: Option<usize>) -> usize {
        let next = self.values.len();
        let (slot, can_fail) = match &value.expr {
            Expr::Column(_) => (*self.of_columns.entry(value.expr.clone()).or_insert(next), false),
            other => (next, !matches!(other, Expr::Literal(..))),
        };
        if slot == next {
            self.values.push((value, branch.filter(|_| can_fail)));
        }
        slot
    }
}

impl Search {
    /// The plan to run. A MERGE may read its source now.
    pub async fn plan(
        self,
        planner: &mut Planner<'_>,
        engine: &Engine,
    ) -> Result<(Relation, Routes)> {
        let Self { input, mut slots, mut routes, scope, expressions: _, copies: _ } = self;
        let found = match input {
            Input::All => scope,
            Input::Where(condition) => planner.filter(scope, condition)?,
            Input::Join(join) => {
                let (joined, branch) = join.plan(planner, engine).await?;
                // A value may fail on a row that it is not meant for.
                for (value, owner) in &mut slots.values {
                    if let Some(owner) = *owner {
                        let is_taken = branch.expr.clone().eq(lit(owner as i32));
                        value.expr = when(is_taken, value.expr.clone()).end()?;
                    }
                }
                routes.branch = Some(slots.add(branch, None));
                joined
            }
        };
        let named = slots.values.into_iter().map(|(value, _)| ("slot".to_string(), value));
        Ok((planner.select(found, named.collect())?, routes))
    }

    /// The condition of a plain deletion as filters on files, if partition values alone settle it.
    pub fn partition_filters(&self, table: &TableScan) -> Option<Vec<Expr>> {
        let (Input::Where(condition), [Branch::Delete]) = (&self.input, &self.routes.branches[..])
        else {
            return None;
        };
        let names: HashMap<_, _> =
            self.scope.visible().map(|column| (&column.value.expr, &column.name)).collect();
        let renamed = condition.expr.clone().transform_up(|expr| match &expr {
            // What is no column of the table stands for a subquery, and no partition has this name.
            Expr::Column(_) => {
                Ok(Transformed::yes(ident(names.get(&expr).map_or("", |name| name))))
            }
            _ => Ok(Transformed::no(expr)),
        });
        let renamed = renamed.ok()?.data;
        let filters = split_conjunction(&renamed);
        let support = table.supports_filters_pushdown(&filters).ok()?;
        let is_exact = support.iter().all(|support| *support == TableProviderFilterPushDown::Exact);
        is_exact.then(|| filters.into_iter().cloned().collect_vec())
    }
}

fn boolean(expr: Expr) -> Typed {
    Typed::new(expr, DataType::Boolean)
}
