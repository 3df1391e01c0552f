//! What each kind of statement does, as methods of a `Run`.

pub(super) mod catalog;
mod copy_into;
mod create_contract;
mod describe;
mod explain;
mod external;
mod history;
mod namespace;
mod restore;
mod setting;
mod show;
pub(super) mod transaction;
mod upkeep;
pub(super) mod write;
