//! An entry of the function table, and a call of one.

use std::cell::RefCell;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use hashbrown::HashMap;
use itertools::Itertools;

use super::generator::Columns;
use super::lambda::Lambdas;
use super::{Clauses, Env};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::spark::coercion::map_parts;
use crate::spark::kernel::{Cell, Row, Rows, Value, each_row, kernel};
use crate::spark::{Typed, Zone, can_store, coerce};
use crate::types::{STRING, map_of, timestamp, type_name};

/// How many prepared patterns are kept at once. A compiled regular expression can be large.
const MAX_PREPARED: usize = 256;

/// The functions for which Spark casts no other type to a STRING parameter.
const ONLY_STRINGS: &str = "array_join get_json_object json_array_length json_object_keys json_tuple \
    schema_of_json mask parse_url try_parse_url soundex str_to_map";

/// A function of any kind.
pub struct Function {
    /// Its names, with spaces between.
    pub names: &'static str,
    /// Its parameters, as in `str STRING, pos INT, [len INT]`. The manual shows this text, and calls
    /// are checked by it: an argument is cast to its parameter's type, if that has one. `[x]` is
    /// optional, and `...` repeats the last. A lambda's parameters have `;` between them.
    pub params: &'static str,
    pub build: Build,
}

/// How a call becomes an expression.
pub enum Build {
    Scalar(fn(Call) -> Result<Typed>),
    HigherOrder(fn(Call, Lambdas) -> Result<Typed>),
    Aggregate(fn(Call, Clauses) -> Result<Typed>),
    Window(fn(Call, Clauses) -> Result<Typed>),
    Generator(fn(Call) -> Result<Columns>),
}

macro_rules! entries {
    ($($name:ident $kind:ident $build:ty,)*) => {$(
        pub const fn $name(names: &'static str, params: &'static str, build: $build) -> Function {
            Function { names, params, build: Build::$kind(build) }
        }
    )*};
}

entries! {
    function Scalar fn(Call) -> Result<Typed>,
    with_lambda HigherOrder fn(Call, Lambdas) -> Result<Typed>,
    of_group Aggregate fn(Call, Clauses) -> Result<Typed>,
    of_window Window fn(Call, Clauses) -> Result<Typed>,
    of_rows Generator fn(Call) -> Result<Columns>,
}

/// Counts a call's arguments and casts them, by a text like [`Function::params`].
pub fn check_args(name: &str, params: &str, args: Vec<Typed>, zone: Zone) -> Result<Vec<Typed>> {
    let each: Vec<_> =
        params.split(',').map(str::trim).filter(|param| !matches!(*param, "" | "...")).collect();
    let required = each.iter().filter(|param| !param.starts_with('[')).count();
    if args.len() < required || args.len() > each.len() && !params.contains("...") {
        let message = format!("`{name}` does not take {}", counted(args.len() as u64, "argument"));
        return Err(Diagnostic::error(Code::TypeMismatch, message)
            .help(format!("call it as {name}({})", params.replace(';', ","))));
    }
    let cast = |(index, arg): (usize, Typed)| match each
        .get(index)
        .or(each.last())
        .and_then(|param: &&str| declared_type(param))
    {
        Some(ty)
            if ty == STRING
                && arg.ty != STRING
                && !arg.ty.is_null()
                && ONLY_STRINGS.split(' ').contains(&name) =>
        {
            Err(wrong_type(name, index, &arg, "STRING"))
        }
        Some(ty) => cast_arg(name, index, arg, &ty, zone),
        None => Ok(arg),
    };
    args.into_iter().enumerate().map(cast).collect()
}

fn cast_arg(name: &str, index: usize, arg: Typed, to: &DataType, zone: Zone) -> Result<Typed> {
    if can_store(&arg.ty, to) {
        coerce(arg, to, zone)
    } else {
        Err(wrong_type(name, index, &arg, &type_name(to)))
    }
}

fn wrong_type(name: &str, index: usize, arg: &Typed, wanted: &str) -> Diagnostic {
    let message =
        format!("argument {} of `{name}` must be {wanted}, not {}", index + 1, type_name(&arg.ty));
    Diagnostic::error(Code::TypeMismatch, message)
}

fn declared_type(param: &str) -> Option<DataType> {
    Some(match param.trim_end_matches([']', '.', ' ']).rsplit(' ').next()? {
        "STRING" => STRING,
        "INT" => DataType::Int32,
        "BIGINT" => DataType::Int64,
        "DOUBLE" => DataType::Float64,
        "BOOLEAN" => DataType::Boolean,
        "DATE" => DataType::Date32,
        "TIMESTAMP" => timestamp(),
        "BINARY" => DataType::Binary,
        _ => return None,
    })
}

/// A call whose arguments fit the function's parameters.
pub struct Call<'a> {
    /// The name that it was called by, in lower case.
    pub name: &'static str,
    pub args: Vec<Typed>,
    /// The expressions of the query's GROUP BY.
    pub keys: &'a [Expr],
    pub env: &'a Env,
}

impl Call<'_> {
    /// The call as a function of whole arrays.
    pub fn kernel(
        self,
        ty: DataType,
        run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        Ok(kernel(self.name, self.args, ty, run))
    }

    /// The call as a function of one row. It is NULL where an argument is, and for a `try_` function
    /// also where it fails.
    pub fn strict<T: Into<Value<'static>>>(
        self,
        ty: DataType,
        function: impl Fn(Row) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Typed> {
        self.borrowing(ty, move |row| Ok(function(row)?.into()))
    }

    /// Like [`Self::strict`], for a result that may be a part of an argument.
    pub fn borrowing(
        self,
        ty: DataType,
        function: impl for<'a> Fn(Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        Ok(Rows::of(ty).trying(self.is_try()).call(self.name, self.args, function))
    }

    /// The call as a function of one row, whose arguments may be NULL.
    pub fn with_nulls(
        self,
        ty: DataType,
        function: impl for<'a> Fn(Row<'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        Ok(Rows::of(ty).seeing_nulls().call(self.name, self.args, function))
    }

    /// Like [`Self::borrowing`], where the string at `index` must first be made ready, as a pattern
    /// must. That is done once for a constant, and else once for each text in a batch.
    pub fn prepared<T: Send + Sync + 'static>(
        self,
        ty: DataType,
        index: usize,
        prepare: fn(&str) -> Result<T>,
        function: impl for<'a> Fn(Row<'a>, &T) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let constant =
            self.constant_text(index).ok().flatten().map(|text| prepare(&text)).transpose()?;
        let rows = Rows::of(ty.clone()).trying(self.is_try());
        self.kernel(ty, move |arrays| {
            let seen = RefCell::new(HashMap::<String, Result<T>>::new());
            rows.run(arrays, |row| match (&constant, &mut *seen.borrow_mut()) {
                (Some(ready), _) => function(row, ready),
                (None, seen) => {
                    if seen.len() > MAX_PREPARED {
                        seen.clear();
                    }
                    let ready =
                        seen.entry_ref(row.str(index)).or_insert_with(|| prepare(row.str(index)));
                    function(row, ready.as_ref().map_err(Clone::clone)?)
                }
            })
        })
    }

    /// Supplies the optional argument at `index`, if the call ends just before it.
    pub fn or_default(&mut self, index: usize, default: Typed) {
        if self.args.len() == index {
            self.args.push(default);
        }
    }

    pub fn is_try(&self) -> bool {
        self.name.starts_with("try_")
    }

    /// The arguments, of which the parameters allow exactly `N`.
    pub fn into_args<const N: usize>(self) -> Result<[Typed; N]> {
        self.args.try_into().map_err(|_| {
            Diagnostic::internal(format_args!("`{}` miscounts its arguments", self.name))
        })
    }

    /// Casts an argument, if Spark would do so unasked.
    pub fn cast(&mut self, index: usize, to: &DataType) -> Result<()> {
        let arg = std::mem::replace(&mut self.args[index], Typed::literal(ScalarValue::Null));
        self.args[index] = cast_arg(self.name, index, arg, to, self.env.zone)?;
        Ok(())
    }

    /// Casts an argument to INT, where Spark takes no other type but a narrower one.
    pub fn plain_int(&mut self, index: usize) -> Result<()> {
        if !matches!(self.args[index].ty, DataType::Int8 | DataType::Int16 | DataType::Int32) {
            return Err(self.wrong_type(index, "INT"));
        }
        self.cast(index, &DataType::Int32)
    }

    /// The element type of an argument that must be an array.
    pub fn element(&self, index: usize) -> Result<DataType> {
        match &self.args[index].ty {
            DataType::List(item) => Ok(item.data_type().clone()),
            _ => Err(self.wrong_type(index, "an ARRAY")),
        }
    }

    /// The key and value types of an argument that must be a map.
    pub fn key_and_value(&self, index: usize) -> Result<(DataType, DataType)> {
        let parts =
            map_parts(&self.args[index].ty).map(|(key, value)| (key.clone(), value.clone()));
        parts.ok_or_else(|| self.wrong_type(index, "a MAP"))
    }

    /// The value of a constant argument that may not be NULL, as `read` reads it.
    pub fn setting<T>(&self, index: usize, read: impl Fn(Cell) -> T) -> Result<T> {
        let mut setting = None;
        each_row(&[self.constant(index)?.to_array()?], |_, row| {
            setting = row.arg(0).present().map(&read)
        })?;
        setting.ok_or_else(|| {
            let message = format!("argument {} of `{}` may not be NULL", index + 1, self.name);
            Diagnostic::error(Code::TypeMismatch, message)
        })
    }

    /// The value of an argument that may not vary by row.
    pub fn constant(&self, index: usize) -> Result<ScalarValue> {
        self.args[index].constant()?.ok_or_else(|| {
            Diagnostic::error(
                Code::TypeMismatch,
                format!("argument {} of `{}` must be a constant", index + 1, self.name),
            )
        })
    }

    /// The value of a constant string argument. `None` is NULL.
    pub fn constant_text(&self, index: usize) -> Result<Option<String>> {
        Ok(self.constant(index)?.try_as_str().flatten().map(String::from))
    }

    /// The entries of the constant map in the argument at `index`, if the call has it.
    pub fn options(&mut self, index: usize) -> Result<Vec<(String, String)>> {
        if index >= self.args.len() {
            return Ok(Vec::new());
        }
        self.cast(index, &map_of(STRING, STRING))?;
        let map = self.constant(index)?.to_array()?;
        let keys = map.as_map().keys().as_string_view().iter().flatten().map(String::from);
        let values = map.as_map().values().as_string_view().iter();
        Ok(keys.zip(values.map(|value| value.unwrap_or_default().to_string())).collect())
    }

    pub fn wrong_type(&self, index: usize, wanted: &str) -> Diagnostic {
        wrong_type(self.name, index, &self.args[index], wanted)
    }
}
