//! An aggregate as a state for each group, and DataFusion's accumulators made from that.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::sliding::Sliding;
use crate::diagnostic::Result;
use crate::spark::kernel::{Row, each_row};

pub trait Fold: Send + Sync + 'static {
    type State: State;

    /// Whether the state grows with the number of rows.
    const GROWS: bool = false;

    /// The result's type.
    fn ty(&self) -> DataType;

    fn add(&self, state: &mut Self::State, row: Row);

    /// Adds the rows of `later`, which come after those of `state`.
    fn merge(&self, state: &mut Self::State, later: &Self::State);

    /// The result for each state.
    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;
}

/// What a fold keeps of the rows so far. It moves between threads, and to disk, as bytes.
pub trait State: Clone + Send + Sync + 'static {
    const EMPTY: Self;

    fn save(&self, out: &mut Vec<u8>);

    fn load(bytes: &[u8]) -> Self;

    /// The memory that it owns.
    #[inline]
    fn heap(&self) -> usize {
        0
    }
}

impl<const N: usize> State for [f64; N] {
    const EMPTY: Self = [0.0; N];

    fn save(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|number| out.extend(number.to_le_bytes()));
    }

    fn load(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| f64::from_le_bytes(bytes.as_chunks().0[index]))
    }
}

impl State for Vec<u8> {
    const EMPTY: Self = Vec::new();

    fn save(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn load(bytes: &[u8]) -> Self {
        bytes.to_vec()
    }

    fn heap(&self) -> usize {
        self.capacity()
    }
}

pub fn function(name: String, fold: impl Fold) -> Arc<AggregateUDF> {
    let signature = Signature::variadic_any(Volatility::Immutable);
    Arc::new(AggregateUDF::new_from_impl(Folding { name, signature, fold: Arc::new(fold) }))
}

/// The result for one state.
pub fn finish_one<F: Fold>(fold: &F, state: &F::State) -> Outcome<ScalarValue> {
    ScalarValue::try_from_array(&fold.finish(std::slice::from_ref(state))?, 0)
}

struct Folding<F> {
    name: String,
    signature: Signature,
    fold: Arc<F>,
}

impl<F: Fold> Folding<F> {
    fn groups(&self, count: usize) -> Box<Groups<F>> {
        Box::new(Groups { fold: self.fold.clone(), states: vec![State::EMPTY; count], heap: 0 })
    }
}

impl<F: Fold> AggregateUDFImpl for Folding<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Outcome<DataType> {
        Ok(self.fold.ty())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Outcome<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[state]", args.name), DataType::LargeBinary, true).into()])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Outcome<Box<dyn Accumulator>> {
        Ok(self.groups(1))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Outcome<Box<dyn GroupsAccumulator>> {
        Ok(self.groups(0))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Outcome<Box<dyn Accumulator>> {
        Ok(Box::new(Sliding::new(self.fold.clone())))
    }

    fn default_value(&self, _: &DataType) -> Outcome<ScalarValue> {
        finish_one(&*self.fold, &State::EMPTY)
    }
}

impl<F: Fold> PartialEq for Folding<F> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.fold.ty() == other.fold.ty()
    }
}

impl<F: Fold> Eq for Folding<F> {}

impl<F> Hash for Folding<F> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl<F> fmt::Debug for Folding<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The states of all groups. Without GROUP BY there is one.
struct Groups<F: Fold> {
    fold: Arc<F>,
    states: Vec<F::State>,
    heap: usize,
}

impl<F: Fold> Groups<F> {
    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&F, &mut F::State)) {
        let state = &mut self.states[group];
        let before = state.heap();
        change(&self.fold, state);
        self.heap = self.heap + state.heap() - before;
    }

    fn merge_saved(&mut self, saved: &ArrayRef, group: impl Fn(usize) -> usize) {
        for (row, bytes) in saved.as_binary::<i64>().iter().enumerate() {
            if let Some(bytes) = bytes {
                self.change(group(row), |fold, state| fold.merge(state, &State::load(bytes)));
            }
        }
    }

    fn emit(&mut self, emit_to: EmitTo) -> Vec<F::State> {
        let states = emit_to.take_needed(&mut self.states);
        self.heap -= states.iter().map(State::heap).sum::<usize>();
        states
    }
}

fn save<S: State>(states: &[S]) -> ArrayRef {
    let mut saved = LargeBinaryBuilder::with_capacity(states.len(), size_of_val(states));
    let mut bytes = Vec::new();
    for state in states {
        bytes.clear();
        state.save(&mut bytes);
        saved.append_value(&bytes);
    }
    Arc::new(saved.finish())
}

#[inline]
fn passes(filter: Option<&BooleanArray>, row: usize) -> bool {
    filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        args: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Outcome<()> {
        self.states.resize(group_count, State::EMPTY);
        Ok(each_row(args, |index, row| {
            if passes(filter, index) {
                self.change(groups[index], |fold, state| fold.add(state, row));
            }
        })?)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], groups: &[usize], count: usize) -> Outcome<()> {
        self.states.resize(count, State::EMPTY);
        self.merge_saved(&saved[0], |row| groups[row]);
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Outcome<ArrayRef> {
        let states = self.emit(emit_to);
        Ok(self.fold.finish(&states)?)
    }

    fn state(&mut self, emit_to: EmitTo) -> Outcome<Vec<ArrayRef>> {
        Ok(vec![save(&self.emit(emit_to))])
    }

    fn convert_to_state(
        &self,
        args: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<ArrayRef>> {
        let mut states = vec![State::EMPTY; args[0].len()];
        each_row(args, |index, row| {
            if passes(filter, index) {
                self.fold.add(&mut states[index], row);
            }
        })?;
        Ok(vec![save(&states)])
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap
    }
}

impl<F: Fold> Accumulator for Groups<F> {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Outcome<()> {
        Ok(each_row(args, |_, row| self.change(0, |fold, state| fold.add(state, row)))?)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> Outcome<()> {
        self.merge_saved(&saved[0], |_| 0);
        Ok(())
    }

    fn evaluate(&mut self) -> Outcome<ScalarValue> {
        finish_one(&*self.fold, &self.states[0])
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&save(&self.states), 0)?])
    }

    fn size(&self) -> usize {
        GroupsAccumulator::size(self)
    }
}

impl<F: Fold> fmt::Debug for Groups<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} groups", self.states.len())
    }
}
