//! Aggregates that need all of a group's values: each is a function of the array of them.

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use itertools::Itertools;

use super::encoded::{Decoder, encode};
use super::fold::{Fold, State};
use super::{Clauses, SortKey, refused};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::functions::call::of_group;
use crate::spark::functions::structs::tuple;
use crate::spark::functions::text::text_or_bytes;
use crate::spark::functions::{Call, Function};
use crate::spark::kernel::{Cell, Lists, Row, Rows, Value, each_row, list_of};
use crate::spark::operators::require_order;
use crate::spark::{Typed, comparable};
use crate::types::{array_of, type_name};

pub const FUNCTIONS: &[Function] = &[
    of_group("collect_list array_agg", "value", |call, clauses| collect(call, clauses, Keep::All)),
    of_group("collect_set", "value", |call, clauses| collect(call, clauses, Keep::Sorted)),
    of_group("listagg string_agg", "str, [separator]", listagg),
    of_group("mode", "[value], [deterministic BOOLEAN]", mode),
];

fn collect(mut call: Call, mut clauses: Clauses, keep: Keep) -> Result<Typed> {
    let mut value = call.args.remove(0);
    if keep != Keep::All {
        require_order(&value.ty)?;
        value = comparable(value);
    }
    let keeps_nulls = clauses.ignore_nulls.take() == Some(false);
    let decoder = Decoder::new(&value.ty)?;
    let ty = array_of(value.ty.clone());
    call.args = vec![encode(value, keeps_nulls)];
    clauses.fold(call, Collect { decoder, keep, ty, then: Box::new(Ok) })
}

impl Clauses {
    /// The call as a function of the array of a group's values, of those that are not NULL.
    pub(super) fn of_values(
        self,
        mut call: Call,
        value: Typed,
        settings: &str,
        ty: DataType,
        function: impl for<'a> Fn(Cell<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let rows = Rows::of(ty.clone());
        let then = Box::new(move |lists| rows.run(&[lists], |row| function(row.arg(0))));
        let decoder = Decoder::new(&value.ty)?;
        call.args = vec![encode(value, false)];
        self.fold_with(call, settings, Collect { decoder, keep: Keep::All, ty, then })
    }
}

/// Makes `fold` see each row of arguments once, and changes the call's arguments to fit.
pub(super) fn distinct<F: Fold>(call: &mut Call, fold: F) -> Result<Collect> {
    let args = tuple(std::mem::take(&mut call.args))?;
    let (decoder, ty) = (Decoder::new(&args.ty)?, fold.ty());
    call.args = vec![encode(args, false)];
    let then = Box::new(move |lists: ArrayRef| {
        let mut states = vec![F::State::EMPTY; lists.len()];
        let lists = Lists::of(&lists)?;
        let groups = lists.rows();
        each_row(lists.items.as_struct().columns(), |index, row| {
            fold.add(&mut states[groups.value(index) as usize], row)
        })?;
        fold.finish(&states)
    });
    Ok(Collect { decoder, keep: Keep::Distinct, ty, then })
}

#[derive(PartialEq)]
enum Keep {
    All,
    /// The first of equal values.
    Distinct,
    /// The distinct values, in order.
    Sorted,
}

pub(super) struct Collect {
    decoder: Decoder,
    keep: Keep,
    ty: DataType,
    /// From each group's array to its result.
    then: Box<dyn Fn(ArrayRef) -> Result<ArrayRef> + Send + Sync>,
}

/// The values of a state, where each has its length before it.
fn values(mut state: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = state.split_first_chunk()?;
        let value;
        (value, state) = rest.split_at(u32::from_le_bytes(*length) as usize);
        Some(value)
    })
}

fn push(state: &mut Vec<u8>, value: &[u8]) {
    state.extend((value.len() as u32).to_le_bytes());
    state.extend_from_slice(value);
}

fn distinct_values(state: &[u8]) -> impl Iterator<Item = &[u8]> {
    values(state).unique()
}

impl Collect {
    /// Drops repeated values when the state is full, so that it grows only with the distinct ones.
    fn make_room(&self, state: &mut Vec<u8>, bytes: usize) {
        if self.keep != Keep::All && state.len() > 256 && state.len() + bytes > state.capacity() {
            let mut kept = Vec::new();
            distinct_values(state).for_each(|value| push(&mut kept, value));
            kept.reserve(kept.len() + bytes);
            *state = kept;
        }
    }
}

impl Fold for Collect {
    type State = Vec<u8>;
    const GROWS: bool = true;

    fn ty(&self) -> DataType {
        self.ty.clone()
    }

    fn add(&self, state: &mut Vec<u8>, row: Row) {
        if let Some(value) = row.arg(0).present().map(Cell::bytes) {
            self.make_room(state, size_of::<u32>() + value.len());
            push(state, value);
        }
    }

    fn merge(&self, state: &mut Vec<u8>, later: &Vec<u8>) {
        self.make_room(state, later.len());
        state.extend_from_slice(later);
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        let (mut all, mut lengths) = (Vec::new(), Vec::new());
        for state in states {
            let before = all.len();
            match self.keep {
                Keep::All => all.extend(values(state)),
                Keep::Distinct => all.extend(distinct_values(state)),
                Keep::Sorted => all.extend(distinct_values(state).sorted_unstable()),
            }
            lengths.push(all.len() - before);
        }
        let items = self.decoder.decode(all.into_iter().map(Some))?;
        (self.then)(list_of(OffsetBuffer::from_lengths(lengths), items, None)?)
    }
}

fn listagg(mut call: Call, mut clauses: Clauses) -> Result<Typed> {
    let keys = std::mem::take(&mut clauses.within_group);
    if clauses.distinct && keys.iter().any(|key| comparable(key.value.clone()) != call.args[0]) {
        return Err(refused(call.name, "DISTINCT with an order by anything but its argument"));
    }
    keys.iter().try_for_each(|key| require_order(&key.value.ty))?;
    let ty = text_or_bytes(&mut call, 0)?;
    call.or_default(1, Typed::null(&ty));
    if call.args[1].ty != ty && !call.args[1].ty.is_null() {
        return Err(call.wrong_type(1, &type_name(&ty)));
    }
    let separator = if call.constant(1)?.is_null() {
        Vec::new()
    } else {
        call.setting(1, |text| text.bytes().to_vec())?
    };
    let directions = keys.iter().map(|key| (key.ascending, key.nulls_first)).collect_vec();
    let settings = format!("{separator:?}{directions:?}");
    let fields = [call.args[0].clone()].into_iter().chain(keys.into_iter().map(|key| key.value));
    clauses.of_values(call, tuple(fields.collect())?, &settings, ty, move |rows| {
        let mut rows = rows.items().filter(|row| !row.field(0).is_null()).collect_vec();
        rows.sort_by(|a, b| {
            let keys = a.fields().zip(b.fields()).skip(1).zip(&directions);
            let mut orders = keys.map(|((a, b), &(ascending, nulls_first))| {
                let as_it_is = if a.is_null() || b.is_null() { nulls_first } else { ascending };
                if as_it_is { a.cmp(&b) } else { b.cmp(&a) }
            });
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let joined = rows.iter().map(|row| row.field(0).bytes()).collect_vec().join(&separator[..]);
        Ok(match rows.first().map(|row| row.field(0).ty()) {
            None => Value::Null,
            Some(DataType::Binary) => joined.into(),
            Some(_) => String::from_utf8_lossy(&joined).into_owned().into(),
        })
    })
}

/// The one key of a function that takes its values from `WITHIN GROUP (ORDER BY value)`.
pub(super) fn ordered_value(name: &str, clauses: &mut Clauses) -> Result<SortKey> {
    if clauses.distinct {
        return Err(refused(name, "DISTINCT together with WITHIN GROUP"));
    }
    std::mem::take(&mut clauses.within_group).into_iter().exactly_one().map_err(|_| {
        Diagnostic::error(Code::InvalidQuery, format!("`{name}` needs one value to order by"))
            .help("add WITHIN GROUP (ORDER BY value)")
    })
}

/// The most frequent value. Of several, it is the first in the order, which by default ascends.
fn mode(call: Call, mut clauses: Clauses) -> Result<Typed> {
    let (value, ascending) = match call.args.first() {
        Some(value) => (value.clone(), true),
        None => ordered_value(call.name, &mut clauses).map(|key| (key.value, key.ascending))?,
    };
    require_order(&value.ty)?;
    let ty = value.ty.clone();
    let settings = if ascending { "" } else { "_descending" };
    clauses.of_values(call, comparable(value), settings, ty, move |values| {
        let counts = values.items().sorted_unstable().dedup_with_count();
        let most = if ascending {
            counts.min_by_key(|(count, _)| std::cmp::Reverse(*count))
        } else {
            counts.max_by_key(|(count, _)| *count)
        };
        Ok(most.map(|(_, value)| value).into())
    })
}
