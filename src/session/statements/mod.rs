//! What each kind of statement does, as methods of a `Run`.

mod explain;
mod external;
mod history;
mod restore;
mod setting;
mod upkeep;
pub(super) mod transaction;
pub(super) mod write;
