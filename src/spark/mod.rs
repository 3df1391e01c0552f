//! What Spark SQL's expressions mean with ANSI mode on, as DataFusion expressions.
//!
//! Every expression is built as a [`Typed`], with its operands already cast, so DataFusion never
//! infers or coerces a type by its own rules. Its native operators are used only where they mean
//! what Spark's do, which lets scans prune and joins hash. Everything else is a [`kernel`].
//!
//! `value` works on single values, `kernel` runs such work over arrays, and `cast`, `operators`
//! and `functions` build the expressions.

mod cast;
mod coercion;
mod functions;
mod kernel;
mod literal;
mod operators;
mod typed;
pub(crate) mod value;

pub use cast::{CastMode, can_store, cast, cast_array, coerce, convert_parts, show_array};
pub use coercion::common_type;
use coercion::unify;
pub use functions::{
    Argument, Bound, Clauses, Env, Frame, Generator, Kind, Over, PathStep, SortKey,
    add_calendar_interval, aggregate, arrays_zip, field, field_at, function_kind, function_names,
    generator, higher_order, json_path, make_struct, scalar, scalar_with_keys, shares_operands,
    subscript, takes_unit, unknown_function,
};
pub use kernel::{Rows, Value, kernel, volatile_kernel};
pub use literal::{interval, interval_in, number, typed_literal, written_cast};
pub use operators::{
    between, binary, case, comparable, condition, in_list, like, may_fail, normalize,
    require_order, short_circuit, unary,
};
pub use typed::{Typed, compile, is_interval, sql_type_name};
pub use value::zone::Zone;
pub(crate) use {cast::parse_value, kernel::Builder};
