//! Functions that make several rows of one. Each output column is an array, which the plan unnests.

use arrow::array::AsArray;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType::*;

use super::array::array;
use super::call::of_rows;
use super::structs::{field_at, fields_of};
use super::{Build, Call, Env, Function, json, map, misplaced, resolve};
use crate::diagnostic::Result;
use crate::spark::Typed;
use crate::spark::kernel::{Lists, kernel, list_of};
use crate::spark::value::invalid;
use crate::types::{array_of, type_name};

/// The name of each output column, and the array of its values. On each row they are equally long.
pub type Columns = Vec<(String, Typed)>;

pub struct Generator {
    pub columns: Columns,
    /// Whether a row that makes none stays, with NULLs. Its arrays are then NULL.
    pub outer: bool,
}

pub const FUNCTIONS: &[Function] = &[
    of_rows("explode explode_outer", "array_or_map", |call| explode(&call)),
    of_rows("posexplode posexplode_outer", "array_or_map", |call| {
        let columns = explode(&call)?;
        let positions = kernel("positions", call.args, array_of(Int32), |arrays| {
            let lists = Lists::of(&arrays[0])?;
            lists.with_items(lists.positions()).finish(&array_of(Int32))
        });
        Ok([vec![("pos".into(), positions)], columns].concat())
    }),
    of_rows("inline inline_outer", "array_of_structs", |call| {
        let fields = fields_of(&call.args[0].ty).filter(|_| call.element(0).is_ok());
        let fields =
            fields.ok_or_else(|| call.wrong_type(0, "an ARRAY of structs"))?.iter().enumerate();
        fields
            .map(|(index, field)| {
                Ok((field.name().clone(), field_at(call.args[0].clone(), index)?))
            })
            .collect()
    }),
    of_rows("stack", "rows INT, value, ...", stack),
    of_rows("json_tuple", "json STRING, key STRING, ...", |call| {
        let column = |(index, key): (usize, &Typed)| {
            let value = json::member(call.args[0].clone(), key.clone());
            Ok((format!("c{index}"), array(vec![value], call.env.zone)?))
        };
        call.args[1..].iter().enumerate().map(column).collect()
    }),
];

/// A call of a generator. `outer` is that of `LATERAL VIEW OUTER`.
pub fn generator(name: &str, args: Vec<Typed>, outer: bool, env: &Env) -> Result<Generator> {
    let (Build::Generator(build), call) = resolve(name, args, env)? else {
        return Err(misplaced(name));
    };
    let outer = outer || call.name.ends_with("_outer");
    let mut columns = build(call)?;
    if outer {
        columns = columns.into_iter().map(|(name, values)| (name, null_if_empty(values))).collect();
    }
    Ok(Generator { columns, outer })
}

fn null_if_empty(values: Typed) -> Typed {
    let ty = values.ty.clone();
    kernel("null_if_empty", vec![values], ty, |arrays| {
        let (_, offsets, items, nulls) = arrays[0].as_list::<i32>().clone().into_parts();
        let filled: NullBuffer = offsets.lengths().map(|length| length > 0).collect();
        list_of(offsets, items, NullBuffer::union(nulls.as_ref(), Some(&filled)))
    })
}

fn explode(call: &Call) -> Result<Columns> {
    match call.args[0].ty {
        List(_) => Ok(vec![("col".into(), call.args[0].clone())]),
        Map(..) => {
            Ok(vec![("key".into(), map::part(call, 0)?), ("value".into(), map::part(call, 1)?)])
        }
        _ => Err(call.wrong_type(0, "an ARRAY or a MAP")),
    }
}

/// Deals the values out to the rows, from left to right.
fn stack(call: Call) -> Result<Columns> {
    let rows = call.setting(0, |rows| rows.long())?;
    let rows = usize::try_from(rows).ok().filter(|rows| (1..=100_000).contains(rows));
    let rows = rows.ok_or_else(|| invalid("`stack` makes from 1 to 100,000 rows"))?;
    let width = (call.args.len() - 1).div_ceil(rows);
    let column = |column: usize| {
        let indexes = (0..rows).map(|row| 1 + row * width + column);
        let mut typed = indexes
            .clone()
            .filter(|&index| call.args.get(index).is_some_and(|arg| !arg.ty.is_null()));
        if let Some(ty) = typed.next().map(|first| &call.args[first].ty)
            && let Some(other) = typed.find(|&index| &call.args[index].ty != ty)
        {
            return Err(call
                .wrong_type(other, &type_name(ty))
                .help("cast a column's values to one type"));
        }
        let values = indexes
            .map(|index| call.args.get(index).cloned().unwrap_or_else(|| Typed::null(&Null)));
        Ok((format!("col{column}"), array(values.collect(), call.env.zone)?))
    };
    (0..width).map(column).collect()
}
