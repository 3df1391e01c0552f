//! Delta tables: their state, their rows, and changes to them.
//!
//! A [`Table`] replays its log into a [`Snapshot`], which is plain data, and a [`TableScan`] reads
//! any snapshot. A write encodes files first, stages them in a [`Transaction`], and becomes visible
//! only when the transaction puts one new file in the log. Contracts are unknown here.

mod changes;
mod commit;
mod definition;
mod files;
mod history;
pub mod layout;
mod log;
mod optimize;
pub mod parquet;
pub mod partition;
mod properties;
mod protocol;
mod restore;
mod scan;
mod schema;
mod snapshot;
mod staged;
mod table;
#[cfg(test)]
mod tests;
mod transaction;
mod vacuum;
mod write;

pub use commit::CommitInfo;
pub use definition::{Column, Definition};
pub use history::{Bound, HistoryEntry};
pub use layout::Layout;
pub use log::{DataFile, DeletionVector};
pub use optimize::Arrangement;
pub use properties::stored_property;
pub use restore::Restored;
pub use scan::{Filter, ROW_BITS, ROW_ID, ReadLog, TableScan, leaf};
pub use snapshot::Snapshot;
pub use staged::{FileChanges, StagedFiles};
pub use table::Table;
pub use transaction::{FileTotals, Transaction};
pub use write::{ChangeWriter, file_size};
