//! The rules, one a file. `docs/rules.md` states each for users.

pub mod allow;
pub mod by_name;
pub mod by_position;
pub mod condition;
pub mod contradiction;
pub mod creation;
pub mod drift;
pub mod evolution;
pub mod generated;
pub mod governed;
pub mod insert_only;
pub mod on_update;
pub mod partition;
pub mod rows;
