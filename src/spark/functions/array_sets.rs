//! Functions that compare an array's elements: searching, sorting, and arrays as sets.

use std::collections::HashSet;

use arrow::datatypes::DataType::{self, *};
use itertools::Itertools;

use super::{Call, Function, function};
use crate::diagnostic::Result;
use crate::spark::coercion::{tightest, wider_alike};
use crate::spark::kernel::{Cell, Value};
use crate::spark::operators::require_order;
use crate::spark::{Typed, comparable};
use crate::types::{array_of, type_name};

pub const FUNCTIONS: &[Function] = &[
    function("array_contains", "array, value", |mut call| {
        sought(&mut call)?;
        call.strict(Boolean, |row| {
            let found = row.arg(0).items().contains(&row.arg(1));
            Ok((found || !row.arg(0).items().any(Cell::is_null)).then_some(found))
        })
    }),
    function("array_position", "array, value", |mut call| {
        require_order(&with_element(&mut call, 1)?)?;
        call.strict(Int64, |row| {
            Ok(row.arg(0).items().position(|item| item == row.arg(1)).map_or(0, |index| index + 1))
        })
    }),
    function("array_remove", "array, value", |mut call| {
        let ty = with_element(&mut call, 1)?;
        require_order(&ty)?;
        call.borrowing(ty, |row| {
            Ok(row.arg(0).items().filter(|item| *item != row.arg(1)).collect())
        })
    }),
    function("array_min", "array", |call| {
        let ty = ordered_element(&call)?;
        call.borrowing(ty, |row| Ok(row.arg(0).items().filter_map(Cell::present).min().into()))
    }),
    function("array_max", "array", |call| {
        let ty = ordered_element(&call)?;
        call.borrowing(ty, |row| {
            Ok(row.arg(0).items().filter_map(Cell::present).rev().max().into())
        })
    }),
    function("sort_array", "array, [ascending]", |call| {
        if call.args.get(1).is_some_and(|ascending| ascending.ty != Boolean) {
            return Err(call.wrong_type(1, "BOOLEAN"));
        }
        let ty = array_of(ordered_element(&call)?);
        call.borrowing(ty, |row| {
            let ascending = row.optional(1).is_none_or(Cell::bool);
            Ok(row
                .arg(0)
                .items()
                .sorted_by(|a, b| if ascending { a.cmp(b) } else { b.cmp(a) })
                .collect())
        })
    }),
    function("array_distinct", "array", |mut call| {
        call.args[0] = comparable(call.args[0].clone());
        let ty = array_of(ordered_element(&call)?);
        call.borrowing(ty, |row| Ok(row.arg(0).items().unique().collect()))
    }),
    function("array_union", "a, b", |mut call| {
        let ty = two_sets(&mut call)?;
        call.borrowing(ty, |row| Ok(row.args().flat_map(Cell::items).unique().collect()))
    }),
    function("array_intersect", "a, b", |call| by_membership(call, true)),
    function("array_except", "a, b", |call| by_membership(call, false)),
    function("arrays_overlap", "a, b", |mut call| {
        two_sets(&mut call)?;
        call.strict(Boolean, |row| {
            let others: HashSet<_> = row.arg(1).items().collect();
            let found = row.arg(0).items().any(|item| !item.is_null() && others.contains(&item));
            let unknown = row.args().all(|array| array.items().len() > 0)
                && row.args().flat_map(Cell::items).any(Cell::is_null);
            Ok((found || !unknown).then_some(found))
        })
    }),
];

pub(super) fn ordered_element(call: &Call) -> Result<DataType> {
    let ty = call.element(0)?;
    require_order(&ty)?;
    Ok(ty)
}

type Common = fn(&DataType, &DataType) -> Option<DataType>;

/// Brings the array that is the first argument and the value at `index` to one element type.
fn unify_element(call: &mut Call, index: usize, common: Common) -> Result<DataType> {
    let element = call.element(0)?;
    let ty = common(&element, &call.args[index].ty)
        .ok_or_else(|| call.wrong_type(index, &type_name(&element)))?;
    call.cast(index, &ty)?;
    let ty = array_of(ty);
    call.cast(0, &ty)?;
    Ok(ty)
}

/// The type of the array that is the first argument, once it can hold the value at `index`.
pub(super) fn with_element(call: &mut Call, index: usize) -> Result<DataType> {
    unify_element(call, index, tightest)
}

fn sought(call: &mut Call) -> Result<()> {
    if call.args[1].ty.is_null() {
        return Err(call
            .wrong_type(1, "a value to look for")
            .help("exists(array, x -> x IS NULL) looks for NULL"));
    }
    require_order(&unify_element(call, 1, wider_alike)?)
}

fn two_sets(call: &mut Call) -> Result<DataType> {
    let element = tightest(&ordered_element(call)?, &call.element(1)?);
    let ty = array_of(element.ok_or_else(|| call.wrong_type(1, &type_name(&call.args[0].ty)))?);
    call.cast(0, &ty)?;
    call.cast(1, &ty)?;
    call.args = call.args.drain(..).map(comparable).collect();
    Ok(ty)
}

/// The distinct elements of the first array that are in the second, or that are not.
fn by_membership(mut call: Call, is_member: bool) -> Result<Typed> {
    let ty = two_sets(&mut call)?;
    call.borrowing(ty, move |row| {
        let others: HashSet<_> = row.arg(1).items().collect();
        Ok(row
            .arg(0)
            .items()
            .filter(|item| others.contains(item) == is_member)
            .unique()
            .collect::<Value>())
    })
}
