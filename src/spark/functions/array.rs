//! Making arrays, and reading and changing them by position.

use arrow::array::new_empty_array;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType::{self, *};
use itertools::Itertools;

use super::array_sets::with_element;
use super::sequence::check_length;
use super::{Call, Env, Function, function, map, resolve};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::kernel::{Cell, Row, Rows, Value, kernel, list_of};
use crate::spark::value::invalid;
use crate::spark::{Typed, Zone, unify};
use crate::types::{STRING, array_of, struct_of};

pub const FUNCTIONS: &[Function] = &[
    function("array", "[value], ...", |call| array(call.args, call.env.zone)),
    function("size cardinality", "array_or_map", size),
    function("array_size", "array", |call| match call.args[0].ty {
        Map(..) => Err(call.wrong_type(0, "an ARRAY")),
        _ => size(call),
    }),
    function("element_at try_element_at", "array_or_map, index_or_key", element_at),
    function("get", "array, index INT", |call| {
        let ty = call.element(0)?;
        call.borrowing(ty, |row| Ok(nth(row.arg(0), row.long(1)).into()))
    }),
    function("slice", "array, start INT, length INT", |call| {
        let ty = array_of(call.element(0)?);
        call.borrowing(ty, |row| {
            let start = position(row.arg(0), row.long(1))?;
            let length = usize::try_from(row.long(2))
                .map_err(|_| invalid("the length of a slice is negative"))?;
            Ok(row
                .arg(0)
                .items()
                .skip(usize::try_from(start).unwrap_or(usize::MAX))
                .take(length)
                .collect())
        })
    }),
    function("array_append", "array, value", |mut call| {
        let ty = with_element(&mut call, 1)?;
        call.with_nulls(ty, |row| {
            Ok(row
                .arg(0)
                .present()
                .map_or(Value::Null, |array| array.items().chain([row.arg(1)]).collect()))
        })
    }),
    function("array_prepend", "array, value", |mut call| {
        call.args.insert(1, Typed::literal(1));
        insert(call)
    }),
    function("array_insert", "array, position, value", insert),
    function("array_repeat", "value, count", |mut call| {
        call.plain_int(1)?;
        let ty = array_of(call.args[0].ty.clone());
        call.with_nulls(ty, |row| {
            let Some(count) = row.arg(1).present() else { return Ok(Value::Null) };
            Ok(std::iter::repeat_n(row.arg(0), check_length(count.long().max(0).into())?).collect())
        })
    }),
    function("array_compact", "array", |call| {
        let ty = array_of(call.element(0)?);
        call.borrowing(ty, |row| Ok(row.arg(0).items().filter_map(Cell::present).collect()))
    }),
    function("flatten", "array_of_arrays", |call| {
        let ty @ List(_) = call.element(0)? else {
            return Err(call.wrong_type(0, "an ARRAY of arrays"));
        };
        call.borrowing(ty, |row| {
            let has_null = row.arg(0).items().any(Cell::is_null);
            Ok(if has_null {
                Value::Null
            } else {
                row.arg(0).items().flat_map(Cell::items).collect()
            })
        })
    }),
    function("array_join", "array, separator STRING, [for_null STRING]", |mut call| {
        call.cast(0, &array_of(STRING))?;
        call.strict(STRING, |row| {
            let texts = row.arg(0).items().filter_map(|item| item.present().or(row.optional(2)));
            Ok(texts.map(Cell::str).join(row.str(1)))
        })
    }),
    function("arrays_zip", "array, ...", |call| zip(call, &[])),
];

pub(super) fn array(values: Vec<Typed>, zone: Zone) -> Result<Typed> {
    let values = unify(values, zone)?;
    let ty = array_of(values.first().map_or(Null, |value| value.ty.clone()));
    Ok(kernel("array", values, ty, |arrays| {
        let (width, rows) = (arrays.len(), arrays.first().map_or(1, |array| array.len()));
        let picks =
            (0..rows).flat_map(|row| (0..width).map(move |source| (source, row))).collect_vec();
        let items = match arrays {
            [] => new_empty_array(&Null),
            _ => {
                arrow::compute::interleave(&arrays.iter().map(AsRef::as_ref).collect_vec(), &picks)?
            }
        };
        list_of(OffsetBuffer::from_repeated_length(width, rows), items, None)
    }))
}

fn size(call: Call) -> Result<Typed> {
    if !matches!(call.args[0].ty, List(_) | Map(..) | Null) {
        return Err(call.wrong_type(0, "an ARRAY or a MAP"));
    }
    call.strict(Int32, |row| Ok(row.arg(0).items().len()))
}

fn nth(array: Cell, index: i64) -> Option<Cell> {
    array.item(usize::try_from(index).ok()?)
}

/// The index from 0 of a position that counts from 1, or back from -1.
fn position(array: Cell, position: i64) -> Result<i64> {
    match position {
        0 => Err(invalid("an array has no position 0").help("the first is 1, and the last is -1")),
        1.. => Ok(position - 1),
        _ => Ok(array.items().len() as i64 + position),
    }
}

fn out_of_bounds(array: Cell, index: i64, instead: &str) -> Diagnostic {
    let message =
        format!("the index {index} is outside an array of length {}", array.items().len());
    Diagnostic::error(Code::InvalidValue, message).help(format!("{instead} gives NULL instead"))
}

/// `array[index]`.
pub(super) fn element_from_zero(array: Typed, index: Typed, ty: DataType) -> Typed {
    Rows::of(ty).call("subscript", vec![array, index], |row| {
        let (array, index) = (row.arg(0), row.long(1));
        Ok(nth(array, index)
            .ok_or_else(|| out_of_bounds(array, index, "get(array, index)"))?
            .into())
    })
}

fn element_at(mut call: Call) -> Result<Typed> {
    if let Map(..) = call.args[0].ty {
        map::with_key(&mut call)?;
        let [map, key] = call.into_args()?;
        return Ok(map::value_at(map, key));
    }
    let (ty, trying) = (call.element(0)?, call.is_try());
    call.plain_int(1)?;
    // Position 0 is an error even for try_element_at.
    Ok(Rows::of(ty).call(call.name, call.args, move |row| {
        match nth(row.arg(0), position(row.arg(0), row.long(1))?) {
            None if !trying => Err(out_of_bounds(row.arg(0), row.long(1), "try_element_at")),
            element => Ok(element.into()),
        }
    }))
}

/// A position past either end is reached by adding NULLs.
fn insert(mut call: Call) -> Result<Typed> {
    call.plain_int(1)?;
    let ty = with_element(&mut call, 2)?;
    call.with_nulls(ty, |row| {
        let (Some(array), Some(at)) = (row.arg(0).present(), row.arg(1).present()) else {
            return Ok(Value::Null);
        };
        let index = position(array, at.long())? + i64::from(at.long() < 0);
        let mut items = vec![Value::Null; check_length((-index).max(0).into())?];
        items.extend(array.items().map(Value::from));
        let index = check_length(index.max(0).into())?;
        items.resize(items.len().max(index), Value::Null);
        items.insert(index, row.arg(2).into());
        Ok(Value::Nested(items))
    })
}

/// `arrays_zip`, which names a field after its argument, if that has a name, and else by position.
pub fn arrays_zip(arrays: Vec<(Option<String>, Typed)>, env: &Env) -> Result<Typed> {
    let (names, args): (Vec<_>, _) = arrays.into_iter().unzip();
    zip(resolve("arrays_zip", args, env)?.1, &names)
}

fn zip(call: Call, names: &[Option<String>]) -> Result<Typed> {
    let field = |index: usize| {
        let name = names.get(index).cloned().flatten().unwrap_or_else(|| index.to_string());
        Ok((name, call.element(index)?))
    };
    let fields = (0..call.args.len()).map(field).collect::<Result<Vec<_>>>()?;
    call.borrowing(array_of(struct_of(fields)), |row| Ok(side_by_side(row)))
}

/// For each index, a struct of the arrays' elements. The shorter arrays give NULL.
pub(super) fn side_by_side(arrays: Row) -> Value {
    let length = arrays.args().map(|array| array.items().len()).max().unwrap_or(0);
    (0..length)
        .map(|index| arrays.args().map(|array| array.item(index)).collect::<Value>())
        .collect()
}
