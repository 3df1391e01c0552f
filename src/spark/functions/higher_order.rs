//! The functions that take a lambda.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::Int32Type;
use itertools::Itertools;

use super::array_sets::ordered_element;
use super::call::with_lambda;
use super::lambda::{Lambda, Lambdas};
use super::map::{map_type, pair_of, zip_arrays};
use super::{Call, Function};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::spark::coercion::wider_alike;
use crate::spark::kernel::{Cell, Lists, Row, Rows, Value};
use crate::spark::value::invalid;
use crate::spark::{Typed, Zone, coerce};
use crate::types::{array_of, map_of, struct_of, type_name};

pub const FUNCTIONS: &[Function] = &[
    with_lambda("transform", "array, element -> value", |mut call, mut lambdas| {
        let each = Each::of_array(&mut call, &mut lambdas, Ok)?;
        let ty = array_of(each.lambda.ty.clone());
        each.then(call, lambdas, ty, |lists, results, ty| lists.with_items(results).finish(ty))
    }),
    with_lambda("filter", "array, element -> condition", |mut call, mut lambdas| {
        Each::of_array(&mut call, &mut lambdas, condition)?.filter(call, lambdas)
    }),
    with_lambda("exists", "array, element -> condition", |call, lambdas| {
        quantify(call, lambdas, true)
    }),
    with_lambda("forall", "array, element -> condition", |call, lambdas| {
        quantify(call, lambdas, false)
    }),
    with_lambda(
        "aggregate reduce",
        "array, start, (total; element) -> total, [total -> value]",
        reduce,
    ),
    with_lambda("array_sort", "array, [(a; b) -> order]", sort),
    with_lambda("zip_with", "a, b, (x; y) -> value", zip_with),
    with_lambda("map_filter", "map, (key; value) -> condition", |mut call, mut lambdas| {
        Each::of_map(&mut call, &mut lambdas, condition)?.filter(call, lambdas)
    }),
    with_lambda("transform_keys", "map, (key; value) -> key", |call, lambdas| {
        replace_part(call, lambdas, 0)
    }),
    with_lambda("transform_values", "map, (key; value) -> value", |call, lambdas| {
        replace_part(call, lambdas, 1)
    }),
    with_lambda("map_zip_with", "a, b, (key; x; y) -> value", map_zip_with),
];

/// A lambda that is run on each element of the first argument, or on each of its entries.
struct Each {
    lambda: Lambda,
    parameters: fn(&Lists) -> Vec<ArrayRef>,
}

type Fit = fn(Typed) -> Result<Typed>;

impl Each {
    /// The lambda may take the element's index too.
    fn of_array(call: &mut Call, lambdas: &mut Lambdas, fit: Fit) -> Result<Self> {
        let element = call.element(0)?;
        Ok(if lambdas.parameters(1) == Some(2) && matches!(call.name, "transform" | "filter") {
            let lambda = lambdas.plan(call, 1, &[element, Int32], fit)?;
            Self { lambda, parameters: |lists| vec![lists.items.clone(), lists.positions()] }
        } else {
            let lambda = lambdas.plan(call, 1, &[element], fit)?;
            Self { lambda, parameters: |lists| vec![lists.items.clone()] }
        })
    }

    fn of_map(call: &mut Call, lambdas: &mut Lambdas, fit: Fit) -> Result<Self> {
        let (key, value) = call.key_and_value(0)?;
        Ok(Self { lambda: lambdas.plan(call, 1, &[key, value], fit)?, parameters: Lists::entries })
    }

    /// The call, where `finish` makes its result from the items and the lambda's result for each.
    fn then(
        self,
        call: Call,
        lambdas: Lambdas,
        ty: DataType,
        finish: impl Fn(Lists, ArrayRef, &DataType) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        lambdas.kernel(call, ty.clone(), move |args| {
            let lists = Lists::of(&args[0])?;
            let results = self.lambda.run((self.parameters)(&lists), args, &lists.rows())?;
            finish(lists, results, &ty)
        })
    }

    fn filter(self, call: Call, lambdas: Lambdas) -> Result<Typed> {
        let ty = call.args[0].ty.clone();
        self.then(call, lambdas, ty, |lists, keep, ty| lists.filter(keep.as_boolean())?.finish(ty))
    }
}

/// Maps of the type `ty` with the rows of `lists`, and these keys and values.
fn maps(lists: &Lists, parts: Vec<ArrayRef>, ty: &DataType) -> Result<ArrayRef> {
    let arrays = parts.into_iter().map(|part| lists.with_items(part).finish(&Null));
    zip_arrays(ty, &arrays.collect::<Result<Vec<_>>>()?)
}

fn replace_part(mut call: Call, mut lambdas: Lambdas, part: usize) -> Result<Typed> {
    let each = Each::of_map(&mut call, &mut lambdas, Ok)?;
    let ((key, value), new) = (call.key_and_value(0)?, each.lambda.ty.clone());
    let ty = if part == 0 { map_type(new, value)? } else { map_of(key, new) };
    each.then(call, lambdas, ty, move |lists, results, ty| {
        let mut parts = lists.entries();
        parts[part] = results;
        maps(&lists, parts, ty)
    })
}

/// `exists` or `forall`. The first element for which the condition is `decisive` settles the row.
fn quantify(mut call: Call, mut lambdas: Lambdas, decisive: bool) -> Result<Typed> {
    let lambda = Each::of_array(&mut call, &mut lambdas, condition)?.lambda;
    lambdas.kernel(call, Boolean, move |args| {
        let lists = Lists::of(&args[0])?;
        let results = match lambda.run(vec![lists.items.clone()], args, &lists.rows()) {
            Ok(results) => results,
            // The element that failed may come after the one that settles its row.
            Err(_) => until_settled(&lambda, &lists, args, decisive)?,
        };
        Rows::of(Boolean).run(&[lists.with_items(results).finish(&Null)?], |row| {
            let settled = row
                .arg(0)
                .items()
                .filter_map(Cell::present)
                .any(|result| result.bool() == decisive);
            let known = settled || !row.arg(0).items().any(Cell::is_null);
            Ok(known.then_some(settled == decisive).into())
        })
    })
}

/// A condition's result for each item, one at a time. It is NULL after the one that settles a row.
fn until_settled(
    lambda: &Lambda,
    lists: &Lists,
    args: &[ArrayRef],
    decisive: bool,
) -> Result<ArrayRef> {
    let (rows, mut settled) = (lists.rows(), None);
    let result = |item| {
        if settled == Some(rows.value(item)) {
            return Ok(None);
        }
        let result = lambda.run(vec![lists.items.slice(item, 1)], args, &rows.slice(item, 1))?;
        let result = result.as_boolean().iter().next().flatten();
        settled = (result == Some(decisive)).then(|| rows.value(item));
        Ok(result)
    };
    Ok(std::sync::Arc::new(
        (0..rows.len()).map(result).collect::<Result<arrow::array::BooleanArray>>()?,
    ))
}

fn condition(result: Typed) -> Result<Typed> {
    giving(&Boolean, result, "compare the value with something, as in `x -> x <> 0`")
}

/// Checks that a lambda gives the type that it must.
fn giving(ty: &DataType, result: Typed, help: &str) -> Result<Typed> {
    if result.ty.equals_datatype(ty) || result.ty.is_null() {
        return coerce(result, ty, Zone::UTC);
    }
    let message = format!("the lambda must give {}, not {}", type_name(ty), type_name(&result.ty));
    Err(Diagnostic::error(Code::TypeMismatch, message).help(help))
}

fn reduce(mut call: Call, mut lambdas: Lambdas) -> Result<Typed> {
    let (types, has_finish) = ([call.args[1].ty.clone(), call.element(0)?], call.args.len() == 4);
    let help = "cast the start value to the type of the total";
    let step = lambdas.plan(&mut call, 2, &types, |total| giving(&types[0], total, help))?;
    let finish = has_finish.then(|| lambdas.plan(&mut call, 3, &types[..1], Ok)).transpose()?;
    let ty = finish.as_ref().unwrap_or(&step).ty.clone();
    lambdas.kernel(call, ty.clone(), move |args| {
        let lists = Lists::of(&args[0])?;
        // Each round adds the next element of every row that has one. A row's total is then in that round's results.
        let mut rounds = vec![args[1].clone()];
        let mut totals = (0..args[0].len()).map(|row| (0, row)).collect_vec();
        let present =
            (0..args[0].len() as u32).filter(|&row| args[0].is_valid(row as usize)).collect_vec();
        let mut open = present.clone();
        for position in 0.. {
            open.retain(|&row| {
                lists.offsets[row as usize] + position < lists.offsets[row as usize + 1]
            });
            if open.is_empty() {
                break;
            }
            let pick = |array, index: &dyn Fn(usize) -> usize| {
                take(
                    array,
                    &open.iter().map(|&row| index(row as usize) as u32).collect::<UInt32Array>(),
                    None,
                )
            };
            let so_far = pick(&rounds[position as usize], &|row| totals[row].1)?;
            let elements = pick(&lists.items, &|row| (lists.offsets[row] + position) as usize)?;
            rounds.push(step.run(vec![so_far, elements], args, &open.clone().into())?);
            open.iter()
                .enumerate()
                .for_each(|(index, &row)| totals[row as usize] = (rounds.len() - 1, index));
        }
        let totals = present.iter().map(|&row| totals[row as usize]).collect_vec();
        let mut results = interleave(&rounds.iter().map(AsRef::as_ref).collect_vec(), &totals)?;
        if let Some(finish) = &finish {
            results = finish.run(vec![results], args, &present.clone().into())?;
        }
        let mut places = vec![(1, 0); args[0].len()];
        present.iter().enumerate().for_each(|(index, &row)| places[row as usize] = (0, index));
        Ok(interleave(&[&results, &new_null_array(&ty, 1)], &places)?)
    })
}

fn sort(mut call: Call, mut lambdas: Lambdas) -> Result<Typed> {
    let element = call.element(0)?;
    let ty = array_of(element.clone());
    if call.args.len() == 1 {
        ordered_element(&call)?;
        return call.borrowing(ty, |row| {
            Ok(row.arg(0).items().sorted_by_key(|item| (item.is_null(), *item)).collect())
        });
    }
    let help =
        "give a negative INT if the first comes first, and a positive one if the second does";
    let order = lambdas
        .plan(&mut call, 1, &[element.clone(), element], |order| giving(&Int32, order, help))?;
    lambdas.kernel(call, ty.clone(), move |args| {
        let lists = Lists::of(&args[0])?;
        let sorted = merge_sort(&lists, |left, right| {
            let rows = left.values().iter().map(|&item| {
                lists.offsets.partition_point(|&start| start as u32 <= item) as u32 - 1
            });
            let pairs = vec![take(&lists.items, right, None)?, take(&lists.items, left, None)?];
            let orders = order.run(pairs, args, &rows.collect())?;
            let precedes = |order: Option<i32>| {
                Ok(order.ok_or_else(|| invalid("the order of two elements is NULL"))? < 0)
            };
            orders.as_primitive::<Int32Type>().iter().map(precedes).collect()
        })?;
        lists.with_items(take(&lists.items, &sorted, None)?).finish(&ty)
    })
}

/// The items' indexes, sorted within each row. All merges of one width advance together, so that
/// `swaps` is asked about many pairs at once: whether the right item comes before the left.
fn merge_sort(
    lists: &Lists,
    swaps: impl Fn(&UInt32Array, &UInt32Array) -> Result<Vec<bool>>,
) -> Result<UInt32Array> {
    let mut order = (0..lists.items.len() as u32).collect_vec();
    let longest = lists.offsets.lengths().max().unwrap_or(0);
    for width in (0..31).map(|level| 1 << level).take_while(|&width| width < longest) {
        let runs = |row: &[i32]| {
            let end = row[1] as usize;
            let clip = move |start: usize| start.min(end)..(start + width).min(end);
            (row[0] as usize..end)
                .step_by(2 * width)
                .map(move |start| (start, clip(start), clip(start + width)))
        };
        let (mut merges, mut merged) =
            (lists.offsets.windows(2).flat_map(runs).collect_vec(), order.clone());
        loop {
            for (out, left, right) in merges.extract_if(.., |(_, left, right)| {
                left.start == left.end || right.start == right.end
            }) {
                left.chain(right).zip(out..).for_each(|(from, to)| merged[to] = order[from]);
            }
            if merges.is_empty() {
                break;
            }
            let lefts = merges.iter().map(|(_, left, _)| order[left.start]).collect();
            let rights = merges.iter().map(|(_, _, right)| order[right.start]).collect();
            for ((out, left, right), swap) in merges.iter_mut().zip(swaps(&lefts, &rights)?) {
                let run = if swap { right } else { left };
                merged[*out] = order[run.start];
                (*out, run.start) = (*out + 1, run.start + 1);
            }
        }
        order = merged;
    }
    Ok(order.into())
}

/// Runs the lambda at index 2 on the fields of the structs that `align` makes of the first two arguments.
fn zip(
    mut call: Call,
    mut lambdas: Lambdas,
    types: &[DataType],
    align: for<'a> fn(Row<'a>) -> Value<'a>,
) -> Result<Typed> {
    let lambda = lambdas.plan(&mut call, 2, types, Ok)?;
    let of_maps = types.len() == 3;
    let ty = if of_maps {
        map_of(types[0].clone(), lambda.ty.clone())
    } else {
        array_of(lambda.ty.clone())
    };
    let aligned = Rows::of(array_of(struct_of(
        types.iter().enumerate().map(|(index, ty)| (index.to_string(), ty.clone())),
    )));
    lambdas.kernel(call, ty.clone(), move |args| {
        let lists = Lists::of(&aligned.run(&args[..2], |row| Ok(align(row)))?)?;
        let results = lambda.run(lists.entries(), args, &lists.rows())?;
        match of_maps {
            true => maps(&lists, vec![lists.entries().remove(0), results], &ty),
            false => lists.with_items(results).finish(&ty),
        }
    })
}

fn zip_with(call: Call, lambdas: Lambdas) -> Result<Typed> {
    let types = [call.element(0)?, call.element(1)?];
    zip(call, lambdas, &types, super::array::side_by_side)
}

fn map_zip_with(mut call: Call, lambdas: Lambdas) -> Result<Typed> {
    let ((a_key, a), (b_key, b)) = (call.key_and_value(0)?, call.key_and_value(1)?);
    let key = wider_alike(&a_key, &b_key)
        .ok_or_else(|| call.wrong_type(1, "a MAP with the first one's type of key"))?;
    call.cast(0, &map_of(key.clone(), a.clone()))?;
    call.cast(1, &map_of(key.clone(), b.clone()))?;
    zip(call, lambdas, &[key, a, b], |row| {
        let [a, b] = [0, 1].map(|map| {
            row.arg(map).items().map(pair_of).collect::<std::collections::HashMap<_, _>>()
        });
        let keys = row.args().flat_map(Cell::items).map(|entry| entry.field(0)).unique();
        keys.map(|key| Value::from_iter([Some(key), a.get(&key).copied(), b.get(&key).copied()]))
            .collect()
    })
}
