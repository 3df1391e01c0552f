//! The table of scalar functions. It is constant data: an expression is built only when it is called.

mod bits;
mod call;
mod casts;
mod conditional;
mod date_convert;
mod date_math;
mod date_part;
mod encoding;
mod format;
mod hash;
mod json;
mod math;
mod random;
mod regex;
mod rounding;
mod search;
mod session;
mod text;

pub use self::call::{Call, Function, check_args, function};
pub use self::session::Env;
pub(super) use self::text::concat;
use super::Typed;
use crate::diagnostic::Result;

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
    ("Encodings", encoding::FUNCTIONS),
    ("Hashes", hash::FUNCTIONS),
    ("Parts of dates", date_part::FUNCTIONS),
    ("Date arithmetic", date_math::FUNCTIONS),
    ("Making and converting dates", date_convert::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("Session", session::FUNCTIONS),
];

fn all() -> impl Iterator<Item = (&'static str, &'static Function)> {
    let functions = GROUPS.iter().flat_map(|(_, functions)| *functions);
    functions.flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
}

pub fn function_names() -> impl Iterator<Item = &'static str> {
    all().map(|(name, _)| name)
}

/// A call of a scalar function. `None` if there is none of that name.
pub fn call(name: &str, args: Vec<Typed>, env: &Env) -> Option<Result<Typed>> {
    let (name, function) = all().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    let args = check_args(name, function.params, args, env.zone);
    Some(args.and_then(|args| (function.build)(Call { name, args, env })))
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
