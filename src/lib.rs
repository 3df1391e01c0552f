//! A SQL shell for Delta Lake tables that are governed by contracts.
pub mod syntax;

pub mod catalog;
pub mod compile;
pub mod contract;
pub mod diagnostic;
pub mod document;
pub mod files;
pub mod governance;
pub mod project;
pub mod query;
pub mod remote;
pub mod spark;
pub mod storage;
pub mod store;
pub mod types;
pub mod writer;
