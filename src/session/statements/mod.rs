//! What each kind of statement does, as methods of a `Run`.

mod amend;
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
pub(super) mod upkeep;
pub(super) mod write;
