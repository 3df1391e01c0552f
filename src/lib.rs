//! A SQL shell for Delta Lake tables that are governed by contracts.
pub mod syntax;

pub mod compile;
pub mod diagnostic;
pub mod spark;
pub mod storage;
pub mod store;
pub mod types;
