//! The integration tests, in one binary. CONTRIBUTING.md says how to write and run them.

mod api;
mod assist;
#[cfg(feature = "spark-connect")]
mod clusters;
mod command_line;
mod differential;
mod docs;
mod files;
mod model;
mod oracle;
mod rules;
mod scripts;
mod shell;
mod support;
