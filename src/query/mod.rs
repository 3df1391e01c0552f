//! Queries: from the syntax tree to rows.
//!
//! The [`Planner`] resolves names and builds DataFusion logical plans whose expressions are all
//! [`crate::spark::Typed`], so DataFusion's SQL planner, type coercion and simplifier never run.
//! Each column of a plan has a name that is unique in its statement, such as `price#7`. The names
//! that users write live beside the plan, in a [`Relation`].
//!
//! `expr` and `plan` build a plan, `optimize` rewrites it, and the [`Engine`] runs it.

mod engine;
mod expr;
mod load;
mod node;
mod optimize;
mod plan;
mod planner;
mod relation;
mod scope;
mod sources;

pub use engine::Engine;
pub use planner::Planner;
pub use relation::{Attribute, MaskedColumn, Relation};
pub use sources::{ColumnMask, Description, Source, Sources, TableSource};

use crate::diagnostic::{Code, Diagnostic};

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::InvalidQuery, message)
}

/// Runs one level of a recursion over a tree, on a new stack if this one is nearly full.
fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 8 << 20, level)
}
