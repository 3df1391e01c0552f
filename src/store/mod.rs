//! Delta tables: their state, their rows, and changes to them.
//!
//! A [`Table`] replays its log into a [`Snapshot`], which is plain data, and a [`TableScan`] reads
//! any snapshot. A write encodes files first, stages them in a [`Transaction`], and becomes visible
//! only when the transaction puts one new file in the log. Contracts are unknown here.

mod commit;
mod definition;
mod files;
pub mod layout;
mod log;
pub mod partition;
mod properties;
mod protocol;
mod scan;
mod schema;
mod snapshot;
mod staged;
mod table;
mod transaction;

pub use commit::{CommitInfo, Committed};
pub use definition::{Column, Definition};
pub use layout::Layout;
pub use log::{DataFile, DeletionVector};
pub use scan::{ROW_BITS, ROW_ID, ReadLog, TableScan};
pub use snapshot::Snapshot;
pub use staged::{FileChanges, StagedFiles};
pub use table::Table;
pub use transaction::{FileTotals, Transaction};
