//! The search for the rows that a statement changes, as a DataFusion plan.
//!
//! Each row of its output holds the branch that it takes, the id of a stored row, and values in
//! numbered slots. It reads no column that a condition, an assignment or a rule does not need.

mod bind;
mod join;
mod merge;
mod portions;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, ident};
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

pub use self::bind::Binder;
use self::join::Join;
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
    /// Its one round has been run.
    Spent,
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
    /// Where to note every stored row that comes up, whether it takes a branch or not.
    pub matched: Option<Arc<Mutex<RoaringTreemap>>>,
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
    values: Vec<Slot>,
    of_columns: HashMap<Expr, usize>,
}

struct Slot {
    value: Typed,
    /// The branch that first asked for it.
    branch: Option<usize>,
}

impl Slots {
    /// Branches share the slot of a bare column.
    fn add(&mut self, value: Typed, branch: Option<usize>) -> usize {
        let next = self.values.len();
        let slot = match &value.expr {
            Expr::Column(_) => *self.of_columns.entry(value.expr.clone()).or_insert(next),
            _ => next,
        };
        if slot == next {
            self.values.push(Slot { value, branch });
        }
        slot
    }
}

impl Search {
    /// The streams of the next round, if there is one. Only a MERGE has more than one.
    pub async fn round(
        &mut self,
        planner: &mut Planner<'_>,
        engine: &Engine,
    ) -> Result<Option<Vec<SendableRecordBatchStream>>> {
        let found = match &mut self.input {
            Input::All => self.scope.clone(),
            Input::Where(condition) => planner.filter(self.scope.clone(), condition.clone())?,
            Input::Join(join) => {
                let Some(round) = join.round(&self.slots.values, planner, engine).await? else {
                    return Ok(None);
                };
                return engine.partitions_holding_left(&round).await.map(Some);
            }
            Input::Spent => return Ok(None),
        };
        self.input = Input::Spent;
        let values = self.slots.values.iter().map(|slot| slot.value.clone());
        engine.partitions(&select(found, values, planner)?).await.map(Some)
    }

    /// Reads the source of the next round. A join leaves cores idle while it builds its hash table.
    pub async fn read_ahead(&mut self) -> Result<()> {
        if let Input::Join(join) = &mut self.input
            && let Some(portions) = &mut join.portions
        {
            portions.read_ahead().await?;
        }
        Ok(())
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

fn select(
    rows: Relation,
    values: impl Iterator<Item = Typed>,
    planner: &mut Planner<'_>,
) -> Result<Relation> {
    planner.select(rows, values.map(|value| ("slot".to_string(), value)).collect())
}
