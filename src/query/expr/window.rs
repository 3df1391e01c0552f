//! Sort keys, and what follows OVER.

use sqlparser::ast::{
    Ident, NamedWindowDefinition, NamedWindowExpr, OrderByExpr, OrderByOptions, WindowFrame,
    WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use crate::diagnostic::{Result, did_you_mean};
use crate::query::scope::Scope;
use crate::query::{Planner, invalid};
use crate::spark::{Bound, Frame, Over, SortKey, Typed};
use crate::types::same_name;

impl Planner<'_> {
    pub(super) fn sort_keys(
        &mut self,
        keys: &[OrderByExpr],
        scope: &Scope,
    ) -> Result<Vec<SortKey>> {
        let key = |OrderByExpr { expr, options, with_fill: _ }: &OrderByExpr| {
            Ok(sort_key(self.plan_expr(expr, scope)?, *options))
        };
        keys.iter().map(key).collect()
    }

    pub(super) fn over(&mut self, window: &WindowType, scope: &Scope) -> Result<Over> {
        let WindowSpec { window_name: _, partition_by, order_by, window_frame } = match window {
            WindowType::WindowSpec(spec) => spec,
            WindowType::NamedWindow(name) => named(name, scope.windows)?,
        };
        Ok(Over {
            partition_by: self.plan_exprs(partition_by, scope)?,
            order_by: self.sort_keys(order_by, scope)?,
            frame: window_frame.as_ref().map(|frame| self.frame(frame)).transpose()?,
        })
    }

    fn frame(&mut self, frame: &WindowFrame) -> Result<Frame> {
        let WindowFrame { units, start_bound: start, end_bound: end } = frame;
        let end = end.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        if *start == WindowFrameBound::Following(None) || *end == WindowFrameBound::Preceding(None)
        {
            return Err(invalid("the window's frame ends before it starts")
                .help("a frame may start at UNBOUNDED PRECEDING, and end at UNBOUNDED FOLLOWING"));
        }
        Ok(Frame {
            rows: *units == WindowFrameUnits::Rows,
            start: self.bound(start)?,
            end: self.bound(end)?,
        })
    }

    fn bound(&mut self, bound: &WindowFrameBound) -> Result<Bound> {
        let mut distance = |expr| self.plan_constant(expr, "a window's frame").map(Typed::literal);
        Ok(match bound {
            WindowFrameBound::CurrentRow => Bound::CurrentRow,
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                Bound::Unbounded
            }
            WindowFrameBound::Preceding(Some(expr)) => Bound::Preceding(distance(expr)?),
            WindowFrameBound::Following(Some(expr)) => Bound::Following(distance(expr)?),
        })
    }
}

/// NULL is the least value, unless the options place it.
pub fn sort_key(value: Typed, options: OrderByOptions) -> SortKey {
    let ascending = options.asc.unwrap_or(true);
    SortKey { value, ascending, nulls_first: options.nulls_first.unwrap_or(ascending) }
}

fn named<'w>(first: &Ident, windows: &'w [NamedWindowDefinition]) -> Result<&'w WindowSpec> {
    let mut name = first;
    for _ in 0..=windows.len() {
        match windows.iter().find(|window| same_name(&window.0.value, &name.value)) {
            Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec))) => return Ok(spec),
            Some(NamedWindowDefinition(_, NamedWindowExpr::NamedWindow(other))) => name = other,
            None => {
                let help = did_you_mean(&name.value, windows.iter().map(|window| &window.0.value))
                    .unwrap_or_else(|| format!("define it with `WINDOW {name} AS (..)`"));
                return Err(invalid(format!("there is no window `{}`", name.value))
                    .near(name.span)
                    .help(help));
            }
        }
    }
    Err(invalid(format!("the window `{}` is defined by itself", first.value)))
}
