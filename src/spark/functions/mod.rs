//! The table of functions. It is constant data: an expression is built only when it is called.

mod aggregate;
mod array;
mod array_sets;
mod bits;
mod call;
mod casts;
mod conditional;
mod csv;
mod date_convert;
mod date_math;
mod date_part;
mod encoding;
mod format;
mod generator;
mod hash;
mod higher_order;
mod json;
mod lambda;
#[cfg(test)]
mod manual;
mod map;
mod math;
mod picture;
mod random;
mod refused;
mod regex;
mod rounding;
mod search;
mod sequence;
mod session;
mod structs;
mod text;
mod time_window;
mod url;

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::logical_expr::Expr;

pub use self::aggregate::{Bound, Clauses, Frame, Over, SortKey, aggregate};
pub use self::array::arrays_zip;
use self::call::{Build, Call, Function, check_args, function};
pub use self::conditional::shares_operands;
pub use self::date_math::add_calendar_interval;
pub use self::generator::{Generator, generator};
pub use self::json::{PathStep, json_path};
pub(super) use self::lambda::share;
pub use self::lambda::{Argument, higher_order};
pub use self::refused::unknown_function;
pub use self::session::Env;
pub use self::structs::{field, field_at, make_struct, subscript};
pub(super) use self::text::concat;
use super::Typed;
use crate::diagnostic::{Code, Diagnostic, Result};

/// Every function, under the heading that the manual lists it by.
const GROUPS: &[(&str, &[Function])] = &[
    ("Conditions and NULL", conditional::FUNCTIONS),
    ("Casts", casts::FUNCTIONS),
    ("Arithmetic", math::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Bits and bases", bits::FUNCTIONS),
    ("Random values", random::FUNCTIONS),
    ("Strings", text::FUNCTIONS),
    ("Searching in strings", search::FUNCTIONS),
    ("Regular expressions", regex::FUNCTIONS),
    ("Formatting", format::FUNCTIONS),
    ("Formatting", picture::FUNCTIONS),
    ("Encodings", url::FUNCTIONS),
    ("Encodings", encoding::FUNCTIONS),
    ("Hashes", hash::FUNCTIONS),
    ("Parts of dates", date_part::FUNCTIONS),
    ("Date arithmetic", date_math::FUNCTIONS),
    ("Making and converting dates", date_convert::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("CSV", csv::FUNCTIONS),
    ("Arrays", array::FUNCTIONS),
    ("Arrays", array_sets::FUNCTIONS),
    ("Arrays", sequence::FUNCTIONS),
    ("Maps", map::FUNCTIONS),
    ("Structs", structs::FUNCTIONS),
    ("Functions that take a lambda", higher_order::FUNCTIONS),
    ("Generators", generator::FUNCTIONS),
    ("Generators", time_window::FUNCTIONS),
    ("Aggregates", aggregate::totals::FUNCTIONS),
    ("Aggregates", aggregate::picks::FUNCTIONS),
    ("Aggregates", aggregate::collect::FUNCTIONS),
    ("Aggregates", aggregate::sketch::FUNCTIONS),
    ("Statistics", aggregate::moments::FUNCTIONS),
    ("Statistics", aggregate::percentile::FUNCTIONS),
    ("Window functions", aggregate::window::FUNCTIONS),
    ("Session", session::FUNCTIONS),
];

fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = GROUPS.iter().flat_map(|(_, functions)| *functions);
    functions.flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    all().map(|(name, _)| name)
}

fn find(name: &str) -> Option<(&'static str, &'static Function)> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| all().collect());
    let (name, function) = BY_NAME.get_key_value(name.to_ascii_lowercase().as_str())?;
    Some((name, function))
}

/// The function of that name, and a call of it whose arguments are counted and cast.
fn resolve<'a>(name: &str, args: Vec<Typed>, env: &'a Env) -> Result<(&'static Build, Call<'a>)> {
    let (name, function) = find(name).ok_or_else(|| unknown_function(name))?;
    let args = check_args(name, function.params, args, env.zone)?;
    Ok((&function.build, Call { name, args, keys: &[], env }))
}

/// The kinds of function. Each is called in a way of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    HigherOrder,
    Aggregate,
    Window,
    Generator,
}

pub fn function_kind(name: &str) -> Option<Kind> {
    Some(match find(name)?.1.build {
        Build::Scalar(_) => Kind::Scalar,
        Build::HigherOrder(_) => Kind::HigherOrder,
        Build::Aggregate(_) => Kind::Aggregate,
        Build::Window(_) => Kind::Window,
        Build::Generator(_) => Kind::Generator,
    })
}

fn misplaced(name: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidQuery, format!("`{name}` cannot be called here"))
}

/// A call of a scalar function.
pub fn scalar(name: &str, args: Vec<Typed>, env: &Env) -> Result<Typed> {
    scalar_with_keys(name, args, &[], env)
}

/// The same in a query that groups by `keys`, which must stay in the grouping's sight.
pub fn scalar_with_keys(name: &str, args: Vec<Typed>, keys: &[Expr], env: &Env) -> Result<Typed> {
    match resolve(name, args, env)? {
        (Build::Scalar(build), call) => build(Call { keys, ..call }),
        _ => Err(misplaced(name)),
    }
}

/// Whether the first argument is a bare unit, as in `datediff(DAY, a, b)`. It is passed as a string.
pub fn takes_unit(name: &str, arg_count: usize) -> bool {
    let names = [
        "timestampadd",
        "dateadd",
        "date_add",
        "timestampdiff",
        "timediff",
        "datediff",
        "date_diff",
    ];
    arg_count == 3 && names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
