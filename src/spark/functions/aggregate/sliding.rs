//! A fold over a window frame whose start moves.
//!
//! Rows are never subtracted, which would lose precision and could not undo a NaN. A short frame is
//! folded anew for each row, as Spark does, so that doubles round alike. A long one is kept as two
//! stacks of merged states, at a constant cost for each row.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

use super::fold::{Fold, State, finish_one};
use crate::spark::kernel::each_row;

const SHORT_FRAME: usize = 128;

pub struct Sliding<F: Fold> {
    fold: Arc<F>,
    /// The state of each row of the frame.
    rows: VecDeque<F::State>,
    /// The frame's older rows, the oldest on top. Each holds itself and those below it.
    older: Vec<F::State>,
    /// The rows after those in `older`, and how many they are.
    newer: (F::State, usize),
}

impl<F: Fold> Sliding<F> {
    pub fn new(fold: Arc<F>) -> Self {
        Self { fold, rows: VecDeque::new(), older: Vec::new(), newer: (State::EMPTY, 0) }
    }

    fn merged<'a>(&self, states: impl IntoIterator<Item = &'a F::State>) -> F::State {
        let mut merged = State::EMPTY;
        states.into_iter().for_each(|state| self.fold.merge(&mut merged, state));
        merged
    }

    fn by_stacks(&mut self) -> F::State {
        if self.older.is_empty() {
            for row in self.rows.iter().rev() {
                self.older.push(self.merged([row].into_iter().chain(self.older.last())));
            }
        }
        let (newer, count) = &mut self.newer;
        for row in self.rows.range(self.older.len() + *count..) {
            self.fold.merge(newer, row);
            *count += 1;
        }
        self.merged(self.older.last().into_iter().chain([&self.newer.0]))
    }
}

impl<F: Fold> Accumulator for Sliding<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        Ok(each_row(args, |_, row| {
            let mut state = State::EMPTY;
            self.fold.add(&mut state, row);
            self.rows.push_back(state);
        })?)
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        let count = args[0].len().min(self.rows.len());
        self.rows.drain(..count);
        self.older.truncate(self.older.len().saturating_sub(count));
        if self.older.is_empty() {
            self.newer = (State::EMPTY, 0);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let is_short = self.rows.len() <= SHORT_FRAME || F::GROWS;
        let state = if is_short { self.merged(&self.rows) } else { self.by_stacks() };
        finish_one(&*self.fold, &state)
    }

    fn size(&self) -> usize {
        (self.rows.capacity() + self.older.capacity()) * size_of::<F::State>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window's state is never saved")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window's state is never merged")
    }
}

impl<F: Fold> fmt::Debug for Sliding<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a frame of {} rows", self.rows.len())
    }
}
