//! Queries and their clauses, as logical plans.

mod context;
mod cte;
mod decorrelate;
mod deferred;
mod from;
mod group;
mod group_by;
mod items;
mod join;
mod mask;
mod pivot;
mod query;
mod select;
mod set;
mod subquery;
mod table;
mod table_function;
mod time_window;
mod values;

pub use context::Context;
pub use deferred::Deferred;
pub use mask::Masks;
