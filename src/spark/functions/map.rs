//! Maps. A key is never NULL, and no map has one twice.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use itertools::Itertools;

use super::array::array;
use super::structs::fields_of;
use super::{Call, Function, function};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::cast::shown;
use crate::spark::coercion::{map_parts, tightest};
use crate::spark::kernel::{Cell, Lists, Rows, Value, kernel};
use crate::spark::operators::require_order;
use crate::spark::value::{invalid, quoted};
use crate::spark::{Typed, Zone, unify};
use crate::types::{STRING, array_of, map_of, struct_of, type_name};

pub const FUNCTIONS: &[Function] = &[
    function("map", "[key], [value], ...", |mut call| {
        if call.args.len() % 2 == 1 {
            return Err(Diagnostic::error(Code::TypeMismatch, "`map` lacks its last value")
                .help("call it as map('a', 1, 'b', 2)"));
        }
        let (keys, values) = std::mem::take(&mut call.args).into_iter().tuples().unzip();
        call.args = vec![array(keys, call.env.zone)?, array(values, call.env.zone)?];
        from_arrays(call)
    }),
    function("map_from_arrays", "keys, values", from_arrays),
    function("map_from_entries", "array_of_pairs", |call| {
        let pair =
            fields_of(&call.args[0].ty).filter(|pair| pair.len() == 2 && call.element(0).is_ok());
        let pair = pair.ok_or_else(|| call.wrong_type(0, "an ARRAY of structs with two fields"))?;
        let ty = map_type(pair[0].data_type().clone(), pair[1].data_type().clone())?;
        call.borrowing(ty, |row| match row.arg(0).items().any(Cell::is_null) {
            true => Ok(Value::Null),
            false => checked(row.arg(0).items().map(pair_of)),
        })
    }),
    function("map_concat", "[map], ...", |mut call| {
        (0..call.args.len()).try_for_each(|index| call.key_and_value(index).map(drop))?;
        call.args = unify(call.args, call.env.zone)?;
        let (key, value) =
            if call.args.is_empty() { (STRING, STRING) } else { call.key_and_value(0)? };
        call.borrowing(map_of(key, value), |row| {
            checked(row.args().flat_map(Cell::items).map(pair_of))
        })
    }),
    function("map_keys", "map", |call| part(&call, 0)),
    function("map_values", "map", |call| part(&call, 1)),
    function("map_entries", "map", |call| {
        let (key, value) = call.key_and_value(0)?;
        call.borrowing(array_of(struct_of([("key", key), ("value", value)])), |row| {
            Ok(row.arg(0).into())
        })
    }),
    function("map_contains_key", "map, key", |mut call| {
        if call.args[1].ty.is_null() {
            return Err(call.wrong_type(1, "a key"));
        }
        with_key(&mut call)?;
        call.strict(Boolean, |row| Ok(entry(row.arg(0), row.arg(1)).is_some()))
    }),
];

pub(super) fn map_type(key: DataType, value: DataType) -> Result<DataType> {
    require_order(&key)?;
    Ok(map_of(key, value))
}

pub(super) fn pair_of(entry: Cell) -> (Cell, Cell) {
    (entry.field(0), entry.field(1))
}

/// The map of these keys and values.
pub(super) fn checked<'a>(pairs: impl Iterator<Item = (Cell<'a>, Cell<'a>)>) -> Result<Value<'a>> {
    let pairs = pairs.collect_vec();
    if pairs.iter().any(|(key, _)| key.is_null()) {
        return Err(invalid("a map's key may not be NULL"));
    }
    if let Some(key) = pairs.iter().map(|&(key, _)| key).duplicates().next() {
        return Err(invalid(format!(
            "the map has the key {} twice",
            quoted(&shown(key, Zone::UTC)?)
        )));
    }
    let stored =
        |key: Cell<'a>| if key.ty().is_floating() { key.canonical().into() } else { key.into() };
    Ok(pairs
        .into_iter()
        .map(|(key, value)| Value::Nested(vec![stored(key), value.into()]))
        .collect())
}

/// Maps of the type `ty`, from a column of arrays of keys and one of arrays of values.
pub(super) fn zip_arrays(ty: &DataType, arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Rows::of(ty.clone()).run(arrays, |row| {
        let (keys, values) = (row.arg(0).items(), row.arg(1).items());
        if keys.len() != values.len() {
            return Err(invalid("a map needs as many values as keys"));
        }
        checked(keys.zip(values))
    })
}

fn from_arrays(call: Call) -> Result<Typed> {
    let ty = map_type(call.element(0)?, call.element(1)?)?;

    call.kernel(ty.clone(), move |arrays| zip_arrays(&ty, arrays))
}

/// The array of the keys, or of the values, of the map that is the first argument.
pub(super) fn part(call: &Call, position: usize) -> Result<Typed> {
    let (key, value) = call.key_and_value(0)?;
    let (name, ty) =
        if position == 0 { ("map_keys", array_of(key)) } else { ("map_values", array_of(value)) };
    Ok(kernel(name, vec![call.args[0].clone()], ty.clone(), move |arrays| {
        let maps = Lists::of(&arrays[0])?;
        maps.with_items(maps.entries().remove(position)).finish(&ty)
    }))
}

/// Brings a map and a key, the first two arguments, to one type of key.
pub(super) fn with_key(call: &mut Call) -> Result<()> {
    let (key, value) = call.key_and_value(0)?;
    let key =
        tightest(&key, &call.args[1].ty).ok_or_else(|| call.wrong_type(1, &type_name(&key)))?;
    call.cast(1, &key)?;
    call.cast(0, &map_of(key, value))
}

fn entry<'a>(map: Cell<'a>, key: Cell<'a>) -> Option<Cell<'a>> {
    map.items().find(|entry| entry.field(0) == key)
}

/// A map's value for a key of its own key type, or NULL.
pub(super) fn value_at(map: Typed, key: Typed) -> Typed {
    let ty = map_parts(&map.ty).map_or(Null, |(_, value)| value.clone());
    Rows::of(ty).call("value_at", vec![map, key], |row| {
        Ok(entry(row.arg(0), row.arg(1)).map(|entry| entry.field(1)).into())
    })
}
