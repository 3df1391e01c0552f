//! What each kind of statement does, as methods of a `Run`.

mod explain;
mod external;
mod setting;
pub(super) mod transaction;
pub(super) mod write;
