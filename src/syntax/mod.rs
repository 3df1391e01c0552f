//! Text to typed statements.

mod name;
mod print;
mod statement;

pub use name::Name;
pub use print::quote_name;
pub use statement::*;
