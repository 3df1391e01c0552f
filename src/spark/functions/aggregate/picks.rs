//! Aggregates that keep one value of the group, or combine its bits.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};

use super::Clauses;
use super::encoded::{Decoder, encode};
use super::fold::{Fold, State};
use crate::diagnostic::Result;
use crate::spark::functions::call::of_group;
use crate::spark::functions::{Call, Function};
use crate::spark::kernel::{Row, build};
use crate::spark::operators::require_order;
use crate::spark::{Typed, comparable, condition};

pub const FUNCTIONS: &[Function] = &[
    of_group("min", "value", |call, clauses| extreme(call, clauses, Ordering::is_lt)),
    of_group("max", "value", |call, clauses| extreme(call, clauses, Ordering::is_gt)),
    of_group("min_by", "value, key", |call, clauses| by_key(call, clauses, Ordering::is_le)),
    of_group("max_by", "value, key", |call, clauses| by_key(call, clauses, Ordering::is_ge)),
    of_group("first first_value any_value", "value, [ignore_nulls BOOLEAN]", |call, clauses| {
        by_position(call, clauses, |_| false)
    }),
    of_group("last last_value", "value, [ignore_nulls BOOLEAN]", |call, clauses| {
        by_position(call, clauses, |_| true)
    }),
    of_group("bool_and every", "condition", |call, clauses| truths(call, clauses, |a, b| a & b)),
    of_group("bool_or any some", "condition", |call, clauses| truths(call, clauses, |a, b| a | b)),
    of_group("bit_and", "integer", |call, clauses| bits(call, clauses, |a, b| a & b)),
    of_group("bit_or", "integer", |call, clauses| bits(call, clauses, |a, b| a | b)),
    of_group("bit_xor", "integer", |call, clauses| bits(call, clauses, |a, b| a ^ b)),
];

/// Whether a row replaces the one that is kept, given how its key compares with that one's.
type Replaces = fn(Ordering) -> bool;

fn extreme(mut call: Call, mut clauses: Clauses, replaces: Replaces) -> Result<Typed> {
    clauses.distinct = false;
    let ty = call.args[0].ty.clone();
    if ty.is_floating() || ty.is_nested() || matches!(ty, Null | Boolean) {
        call.args.push(call.args[0].clone());
        return by_key(call, clauses, replaces);
    }
    clauses.apply(call, if replaces(Ordering::Less) { min_udaf() } else { max_udaf() }, ty)
}

fn by_key(mut call: Call, clauses: Clauses, replaces: Replaces) -> Result<Typed> {
    require_order(&call.args[1].ty)?;
    let key = encode(comparable(call.args.remove(1)), false);
    let decoder = Decoder::new(&call.args[0].ty)?;
    call.args = vec![encode(call.args.remove(0), true), key];
    clauses.fold(call, Pick { decoder, replaces })
}

fn by_position(mut call: Call, mut clauses: Clauses, replaces: Replaces) -> Result<Typed> {
    call.or_default(1, Typed::literal(false));
    let ignores_nulls =
        call.setting(1, |flag| flag.bool())? | (clauses.ignore_nulls.take() == Some(true));
    let decoder = Decoder::new(&call.args[0].ty)?;
    call.args = vec![encode(call.args.remove(0), !ignores_nulls)];
    clauses.fold(call, Pick { decoder, replaces })
}

/// Keeps one row's value. Its arguments are the encoded value and, if it has one, the encoded key.
struct Pick {
    decoder: Decoder,
    replaces: Replaces,
}

impl Pick {
    /// A state is empty, or the key's length, the key and the value.
    fn kept(state: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = state.split_first_chunk()?;
        Some(rest.split_at(u32::from_le_bytes(*length) as usize))
    }

    fn offer(&self, state: &mut Vec<u8>, key: &[u8], value: &[u8]) {
        if Self::kept(state).is_none_or(|(kept, _)| (self.replaces)(key.cmp(kept))) {
            state.clear();
            state.extend((key.len() as u32).to_le_bytes());
            state.extend_from_slice(key);
            state.extend_from_slice(value);
        }
    }
}

impl Fold for Pick {
    type State = Vec<u8>;

    fn ty(&self) -> DataType {
        self.decoder.ty.clone()
    }

    fn add(&self, state: &mut Vec<u8>, row: Row) {
        if row.args().all(|arg| !arg.is_null()) {
            self.offer(state, row.optional(1).map_or(&[], |key| key.bytes()), row.arg(0).bytes());
        }
    }

    fn merge(&self, state: &mut Vec<u8>, later: &Vec<u8>) {
        if let Some((key, value)) = Self::kept(later) {
            self.offer(state, key, value);
        }
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        self.decoder.decode(states.iter().map(|state| Self::kept(state).map(|(_, value)| value)))
    }
}

fn truths(mut call: Call, clauses: Clauses, combine: fn(i64, i64) -> i64) -> Result<Typed> {
    call.args = vec![condition(call.args.remove(0))?];
    clauses.fold(call, Bits { ty: Boolean, combine })
}

fn bits(mut call: Call, clauses: Clauses, combine: fn(i64, i64) -> i64) -> Result<Typed> {
    if call.args[0].ty.is_null() {
        call.cast(0, &Int32)?;
    }
    let ty = call.args[0].ty.clone();
    if !ty.is_integer() {
        return Err(call.wrong_type(0, "an integer"));
    }
    clauses.fold(call, Bits { ty, combine })
}

struct Bits {
    ty: DataType,
    combine: fn(i64, i64) -> i64,
}

impl State for Option<i64> {
    const EMPTY: Self = None;

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.iter().flat_map(|bits| bits.to_le_bytes()));
    }

    fn load(bytes: &[u8]) -> Self {
        bytes.first_chunk().copied().map(i64::from_le_bytes)
    }
}

impl Fold for Bits {
    type State = Option<i64>;

    fn ty(&self) -> DataType {
        self.ty.clone()
    }

    fn add(&self, state: &mut Option<i64>, row: Row) {
        self.merge(state, &row.arg(0).present().map(|value| value.long()));
    }

    fn merge(&self, state: &mut Option<i64>, later: &Option<i64>) {
        *state = state.iter().chain(later).copied().reduce(self.combine);
    }

    fn finish(&self, states: &[Option<i64>]) -> Result<ArrayRef> {
        build(&self.ty, states.iter().map(|&bits| Ok(bits.into())))
    }
}
