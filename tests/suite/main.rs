//! The integration tests, in one binary. CONTRIBUTING.md says how to write and run them.

mod docs;
mod scripts;
mod support;
