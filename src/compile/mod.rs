//! A statement and its table's contract to one [`WriterCall`].

mod call;

pub use call::*;
