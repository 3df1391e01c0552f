//! The integration tests, in one binary. CONTRIBUTING.md says how to write and run them.

mod api;
mod assist;
mod command_line;
mod differential;
mod docs;
mod files;
mod model;
mod oracle;
mod scripts;
mod shell;
mod support;
