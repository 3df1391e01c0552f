//! What each kind of statement does, as methods of a `Run`.

mod explain;
mod external;
mod history;
mod restore;
mod setting;
pub(super) mod transaction;
mod upkeep;
pub(super) mod write;
