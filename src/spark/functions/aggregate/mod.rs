//! Aggregates and window functions.
//!
//! An aggregate is a [`fold::Fold`]: a state, a way to add a row to it, and a way to merge two. From
//! that alone follow grouping, DISTINCT and sliding windows. DataFusion's own `count`, `min` and
//! `max` are used for the types on which they mean what Spark's do.

pub mod collect;
mod encoded;
mod fold;
mod frame;
pub mod moments;
pub mod percentile;
pub mod picks;
pub mod sketch;
mod sliding;
pub mod totals;
pub mod window;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr};

use self::fold::Fold;
pub use self::frame::{Bound, Frame, Over, SortKey};
use super::{Build, Call, Env, misplaced, resolve};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::operators::{may_fail, require_order};
use crate::spark::{Typed, case, comparable, condition};

/// What a call may have besides its arguments.
#[derive(Default)]
pub struct Clauses {
    pub distinct: bool,
    pub filter: Option<Typed>,
    /// `IGNORE NULLS` is true, and `RESPECT NULLS` false.
    pub ignore_nulls: Option<bool>,
    pub within_group: Vec<SortKey>,
    pub over: Option<Over>,
}

/// A call of an aggregate or a window function. `count(*)` has no arguments.
pub fn aggregate(name: &str, args: Vec<Typed>, mut clauses: Clauses, env: &Env) -> Result<Typed> {
    let (build, mut call) = resolve(name, args, env)?;
    clauses.filter = clauses.filter.map(condition).transpose()?;
    if clauses.distinct {
        if clauses.over.is_some() {
            return Err(refused(name, "DISTINCT together with OVER")
                .help("size(collect_set(x) OVER (..)) counts the distinct values of a window"));
        }
        call.args.iter().try_for_each(|arg| require_order(&arg.ty))?;
        call.args = call.args.into_iter().map(comparable).collect();
    }
    match build {
        Build::Aggregate(build) | Build::Window(build) => build(call, clauses),
        _ => Err(misplaced(name)),
    }
}

fn refused(name: &str, clause: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidQuery, format!("`{name}` does not take {clause}"))
}

impl Clauses {
    /// A function takes away the clauses that it heeds. Those that are left are refused.
    fn check_heeded(&self, name: &str) -> Result<()> {
        if self.ignore_nulls.is_some() {
            return Err(refused(name, "IGNORE NULLS or RESPECT NULLS"));
        }
        if !self.within_group.is_empty() {
            return Err(refused(name, "WITHIN GROUP"));
        }
        Ok(())
    }

    /// The call as a fold of its arguments.
    fn fold(self, call: Call, fold: impl Fold) -> Result<Typed> {
        self.fold_with(call, "", fold)
    }

    /// Like [`Self::fold`]. `settings` spells out what the fold knows beyond the call's name and
    /// arguments, since DataFusion computes calls that look alike only once.
    fn fold_with(mut self, mut call: Call, settings: &str, fold: impl Fold) -> Result<Typed> {
        let ty = fold.ty();
        // DataFusion rewrites aggregates that are named `sum`, `min` or `max`, as if they were its own.
        let name = format!("spark_{}{settings}", call.name);
        let function = if std::mem::take(&mut self.distinct) {
            let distinct = collect::distinct(&mut call, fold)?;
            fold::function(format!("distinct_{name}"), distinct)
        } else {
            fold::function(name, fold)
        };
        self.apply(call, function, ty)
    }

    /// The call as one of `function`.
    fn apply(self, call: Call, function: Arc<AggregateUDF>, ty: DataType) -> Result<Typed> {
        self.check_heeded(call.name)?;
        // DataFusion evaluates the arguments also on the rows that the filter drops.
        let guard = |arg: Typed| match &self.filter {
            Some(filter) if may_fail(&arg.expr) && !filter.expr.is_volatile() => {
                Ok(case(vec![(filter.clone(), arg)], None, call.env.zone)?.expr)
            }
            _ => Ok(arg.expr),
        };
        let args = call.args.into_iter().map(guard).collect::<Result<_>>()?;
        let filter = self.filter.map(|filter| Box::new(filter.expr));
        let expr = match self.over {
            Some(over) => over.apply(function.into(), args, filter, false, call.env.zone)?,
            None => {
                let order = Vec::new();
                let call =
                    AggregateFunction::new_udf(function, args, self.distinct, filter, order, None);
                Expr::AggregateFunction(call)
            }
        };
        Ok(Typed::new(expr, ty))
    }
}
