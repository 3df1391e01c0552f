//! What an interactive client needs beyond running statements.

mod complete;
mod delete;
mod describe;
mod statement;
mod undo;
