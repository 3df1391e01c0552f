//! Values to the type of the column that stores them.
//!
//! This is Spark's cast, and what a store adds to it: fields of structs are paired up, lengths of
//! strings are enforced, and values that lose a fraction or a time of day are counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, StructArray, new_null_array};
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::{DataType, Field as ArrowField, Fields};
use itertools::Itertools;

use super::rows::is_true;
use crate::diagnostic::{Code, Diagnostic, Result, counted, listed};
use crate::spark::{self, CastMode, Zone};
use crate::types::{self, Field, SqlType, same_name, type_name};

/// How the fields of a struct find theirs in the table.
#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    ByPosition,
    ByName,
    /// By name, and a field that is not given is NULL.
    Optional,
}

pub struct Conversion {
    /// The column or nested field, for messages.
    name: String,
    from: DataType,
    to: SqlType,
    step: Step,
    zone: Zone,
    lossy: AtomicU64,
}

enum Step {
    Keep,
    /// A value that differs from its cast, with both taken as `witness`, has lost something.
    Cast {
        witness: Option<DataType>,
    },
    /// `order` is the source's field for each of a struct's.
    Parts {
        order: Vec<Option<usize>>,
        parts: Vec<Conversion>,
    },
}

impl Conversion {
    pub fn new(
        name: String,
        from: &DataType,
        to: &SqlType,
        pairing: Pairing,
        zone: Zone,
    ) -> Result<Self> {
        let stored = to.to_arrow();
        let part = |name, from: &DataType, to: &SqlType| Self::new(name, from, to, pairing, zone);
        let step = match (from, to) {
            _ if *from == stored && !to.any(&has_length) => Step::Keep,
            (DataType::List(from), SqlType::Array(to)) => {
                let parts = vec![part(name.clone(), from.data_type(), to)?];
                Step::Parts { order: Vec::new(), parts }
            }
            (DataType::Map(entry, _), SqlType::Map(key, value))
                if let DataType::Struct(entry) = entry.data_type() =>
            {
                let parts = entry.iter().zip([key, value]);
                let parts = parts.map(|(from, to)| part(name.clone(), from.data_type(), to));
                Step::Parts { order: Vec::new(), parts: parts.try_collect()? }
            }
            (DataType::Struct(given), SqlType::Struct(fields)) if !spark::is_interval(from) => {
                let order = pair_fields(&name, given, fields, pairing)?;
                let parts = order.iter().zip(fields).map(|(&position, field)| {
                    part(
                        format!("{name}.{}", field.name),
                        position.map_or(&DataType::Null, |position| given[position].data_type()),
                        &field.ty,
                    )
                });
                Step::Parts { parts: parts.try_collect()?, order }
            }
            _ if spark::can_store(from, &stored) => Step::Cast { witness: witness(from, &stored) },
            _ => {
                let message = format!("`{name}` is {to}, and cannot take {}", type_name(from));
                return Err(Diagnostic::error(Code::TypeMismatch, message)
                    .help(format!("check the order of the columns, or write CAST(.. AS {to})")));
            }
        };
        Ok(Self { name, from: from.clone(), to: to.clone(), step, zone, lossy: AtomicU64::new(0) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        match &self.step {
            Step::Keep => Ok(values.clone()),
            Step::Cast { witness } => {
                let cast =
                    spark::cast_array(values, &self.to.to_arrow(), CastMode::Ansi, self.zone)?;
                if let Some(witness) = witness {
                    let [before, after] = [values, &cast].map(|values| {
                        spark::normalize(&spark::cast_array(
                            values,
                            witness,
                            CastMode::Try,
                            self.zone,
                        )?)
                    });
                    let differs = is_true(&neq(&before?, &after?)?).count_set_bits();
                    self.lossy.fetch_add(differs as u64, Ordering::Relaxed);
                }
                fit_length(cast, &self.to)
            }
            Step::Parts { order, parts } => {
                let convert =
                    |position: usize, part: &ArrayRef, _: &DataType| parts[position].apply(part);
                spark::convert_parts(&reorder(values, order)?, &self.to.to_arrow(), &convert)
            }
        }
    }

    /// A warning for each place in which values have lost something so far.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.losses("row")
    }

    fn losses(&self, noun: &str) -> Vec<Diagnostic> {
        let Self { name, from, to, step, zone: _, lossy } = self;
        if let Step::Parts { order: _, parts } = step {
            let noun = if matches!(to, SqlType::Struct(_)) { noun } else { "element" };
            return parts.iter().flat_map(|part| part.losses(noun)).collect();
        }
        let lost = match (lossy.load(Ordering::Relaxed), to) {
            (0, _) => return Vec::new(),
            (count, SqlType::Date) => format!("a time of day in {}", counted(count, noun)),
            (count, _) => format!("a fraction in {}", counted(count, noun)),
        };
        let message = format!("`{name}` lost {lost}, going from {} to {to}", type_name(from));
        let help = format!("if that is meant, say so with CAST(.. AS {to})");
        vec![Diagnostic::warning(Code::LossyCast, message).help(help)]
    }
}

pub fn has_length(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Varchar(_) | SqlType::Char(_))
}

/// A type that shows what a cast cuts off, if it can cut anything.
pub fn witness(from: &DataType, to: &DataType) -> Option<DataType> {
    let scale = |ty: &DataType| match ty {
        DataType::Decimal128(_, scale) => Some(*scale),
        _ => ty.is_integer().then_some(0),
    };
    match (from, to) {
        (DataType::Timestamp(..), DataType::Date32) => Some(from.clone()),
        (DataType::Utf8View, DataType::Date32) => Some(types::timestamp_ntz()),
        (DataType::Utf8View, &DataType::Decimal128(precision, scale)) => {
            Some(DataType::Decimal128(38, 38 - (precision as i8 - scale)))
        }
        _ => {
            let kept = scale(to)?;
            (from.is_floating() || scale(from)? > kept).then(|| from.clone())
        }
    }
}

/// The position in `given` of each of `fields`.
fn pair_fields(
    name: &str,
    given: &Fields,
    fields: &[Field],
    pairing: Pairing,
) -> Result<Vec<Option<usize>>> {
    let find = |field: &Field| given.iter().position(|other| same_name(other.name(), &field.name));
    let found = fields.iter().map(find).collect_vec();
    let (named, as_many) = (found.iter().flatten().count(), given.len() == fields.len());
    // A field that is named like another is most likely meant for that one.
    let in_place =
        found.iter().enumerate().all(|(position, at)| at.is_none_or(|at| at == position));
    let paired = match pairing {
        Pairing::Optional if named == given.len() => Some(found),
        Pairing::ByName | Pairing::Optional if named > 0 => {
            (as_many && named == fields.len()).then_some(found)
        }
        _ => (as_many && in_place).then(|| (0..fields.len()).map(Some).collect()),
    };
    paired.ok_or_else(|| {
        let message = format!(
            "`{name}` has the fields {}, and was given {}",
            listed(fields.iter().map(|field| &field.name)),
            listed(given.iter().map(|field| field.name())),
        );
        let call = fields.iter().map(|field| format!("'{}', ..", field.name)).join(", ");
        Diagnostic::error(Code::TypeMismatch, message).help(format!("write named_struct({call})"))
    })
}

fn reorder(values: &ArrayRef, order: &[Option<usize>]) -> Result<ArrayRef> {
    let Some(values) = values.as_struct_opt() else { return Ok(values.clone()) };
    let column = |position: &Option<usize>| match position {
        Some(position) => values.column(*position).clone(),
        None => new_null_array(&DataType::Null, values.len()),
    };
    let columns = order.iter().map(column).collect_vec();
    let fields = columns.iter().map(|column| ArrowField::new("", column.data_type().clone(), true));
    Ok(Arc::new(StructArray::try_new(fields.collect(), columns, values.nulls().cloned())?))
}

/// As in Spark, spaces beyond the length are cut, and a CHAR is padded with them.
fn fit_length(values: ArrayRef, ty: &SqlType) -> Result<ArrayRef> {
    let (length, pads) = match *ty {
        SqlType::Varchar(length) => (length as usize, false),
        SqlType::Char(length) => (length as usize, true),
        _ => return Ok(values),
    };
    let texts = values.as_string_view();
    let fits = |text: &str| match pads {
        true => text.chars().count() == length,
        false => text.len() <= length || text.chars().count() <= length,
    };
    if texts.iter().flatten().all(fits) {
        return Ok(values);
    }
    let fit = |text: &str| {
        if text.trim_end_matches(' ').chars().count() > length {
            let shown: String = text.chars().take(80).collect();
            let message =
                format!("'{shown}' has {} characters, too many for {ty}", text.chars().count());
            return Err(Diagnostic::error(Code::Overflow, message)
                .help(format!("shorten it with left(.., {length}), or widen the column")));
        }
        let padding = std::iter::repeat_n(' ', if pads { length } else { 0 });
        Ok(text.chars().chain(padding).take(length).collect::<String>())
    };
    let fitted = texts.iter().map(|text| text.map(fit).transpose());
    Ok(Arc::new(fitted.collect::<Result<StringViewArray>>()?))
}
