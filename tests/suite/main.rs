//! The integration tests, in one binary. CONTRIBUTING.md says how to write and run them.

mod api;
mod assist;
mod cloud;
#[cfg(feature = "spark-connect")]
mod clusters;
mod command_line;
mod copying;
mod crashes;
mod differential;
mod docs;
mod erasure;
mod files;
mod growth;
mod interop;
mod model;
mod oracle;
mod queries;
mod races;
mod rules;
mod scripts;
mod shell;
mod support;
