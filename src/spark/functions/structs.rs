//! Structs, and the syntax that reaches into nested values: `a.b` and `a[b]`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Fields};
use itertools::Itertools;

use super::{Call, Function, array, function, map};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean, listed};
use crate::spark::cast::hide;
use crate::spark::coercion::map_parts;
use crate::spark::kernel::{Lists, kernel};
use crate::spark::{Typed, Zone, can_store, coerce, is_interval};
use crate::types::{array_of, same_name, type_name};

pub const FUNCTIONS: &[Function] =
    &[function("named_struct", "[name], [value], ...", named_struct)];

fn named_struct(call: Call) -> Result<Typed> {
    if call.args.len() % 2 == 1 {
        return Err(Diagnostic::error(Code::TypeMismatch, "`named_struct` lacks its last value")
            .help("call it as named_struct('a', 1, 'b', 2)"));
    }
    let field = |index: usize| {
        let name =
            call.constant_text(index)?.ok_or_else(|| call.wrong_type(index, "a field's name"))?;
        Ok((name, call.args[index + 1].clone()))
    };
    make_struct((0..call.args.len()).step_by(2).map(field).collect::<Result<_>>()?)
}

pub fn make_struct(fields: Vec<(String, Typed)>) -> Result<Typed> {
    let (fields, values): (Vec<_>, Vec<_>) = fields
        .into_iter()
        .map(|(name, value)| (Field::new(name, value.ty.clone(), true), value))
        .unzip();
    let fields = Fields::from(fields);
    Ok(kernel("struct", values, Struct(fields.clone()), move |arrays| {
        let rows = arrays.first().map_or(1, |array| array.len());
        Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), arrays.to_vec(), None, rows)?))
    }))
}

/// A struct whose fields are named by their positions.
pub(super) fn tuple(values: Vec<Typed>) -> Result<Typed> {
    make_struct(
        values.into_iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect(),
    )
}

/// The fields of a struct, or of the structs in an array.
pub(super) fn fields_of(ty: &DataType) -> Option<&Fields> {
    let ty = if let List(item) = ty { item.data_type() } else { ty };
    if let Struct(fields) = ty { Some(fields).filter(|_| !is_interval(ty)) } else { None }
}

/// `value.name`: a struct's field, that field of each struct in an array, or a map's value.
pub fn field(value: Typed, name: &str, zone: Zone) -> Result<Typed> {
    if let Map(..) = value.ty {
        return subscript(value, Typed::string(name), zone);
    }
    let fields =
        fields_of(&value.ty).ok_or_else(|| no_parts(&value, &format!("field `{name}`")))?;
    let names = || fields.iter().map(|field| field.name());
    match names().positions(|known| same_name(known, name)).at_most_one().map_err(drop) {
        Ok(Some(position)) => field_at(value, position),
        Ok(None) => {
            Err(Diagnostic::error(Code::UnknownColumn, format!("the struct has no field `{name}`"))
                .help(format!("its fields are {}", listed(names())))
                .maybe_help(did_you_mean(name, names())))
        }
        Err(()) => Err(Diagnostic::error(
            Code::Ambiguous,
            format!("the struct has two fields named `{name}`"),
        )
        .help("cast it to a struct whose fields have different names")),
    }
}

/// Like [`field`], by position.
pub fn field_at(value: Typed, position: usize) -> Result<Typed> {
    let field = fields_of(&value.ty).and_then(|fields| fields.get(position));
    let ty = field.ok_or_else(|| no_parts(&value, "such field"))?.data_type().clone();
    let take =
        move |structs: &dyn Array| hide(structs.as_struct().column(position), structs.nulls());
    let name = format!("field_{position}");
    Ok(match value.ty {
        List(_) => kernel(&name, vec![value], array_of(ty), move |arrays| {
            let lists = Lists::of(&arrays[0])?;
            lists.with_items(take(&lists.items)?).finish(arrays[0].data_type())
        }),
        _ => kernel(&name, vec![value], ty, move |arrays| take(&arrays[0])),
    })
}

/// `value[index]`: an array's element counted from 0, a map's value, or a field by its name.
pub fn subscript(value: Typed, index: Typed, zone: Zone) -> Result<Typed> {
    if let Some((key, _)) = map_parts(&value.ty).filter(|(key, _)| can_store(&index.ty, key)) {
        let key = coerce(index, key, zone)?;
        return Ok(map::value_at(value, key));
    }
    if fields_of(&value.ty).is_some()
        && let Some(name) = index.constant()?.as_ref().and_then(|name| name.try_as_str().flatten())
    {
        return field(value, name, zone);
    }
    match &value.ty {
        List(item) if index.ty.is_integer() || index.ty.is_null() => {
            let ty = item.data_type().clone();

            Ok(array::element_from_zero(value, index, ty))
        }
        _ => Err(no_parts(&value, &format!("subscript of the type {}", type_name(&index.ty)))),
    }
}

fn no_parts(value: &Typed, part: &str) -> Diagnostic {
    let help =
        value.ty.is_string().then(|| "for JSON text, write `column:field` or use from_json".into());
    Diagnostic::error(Code::TypeMismatch, format!("{} has no {part}", type_name(&value.ty)))
        .maybe_help(help)
}
