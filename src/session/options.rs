//! What a session is opened with.

use std::fmt;

use crate::compile::Overrides;
use crate::project::ProjectOptions;

/// The settings of a [`Session`](super::Session). Each has a flag of the same name.
#[derive(Clone)]
pub struct Options {
    /// Where the contracts and the warehouse are.
    pub project: ProjectOptions,
    /// Does everything but commit. Later statements see what earlier ones would have written.
    pub dry_run: bool,
    /// A warning fails its statement before the commit.
    pub fail_on_warning: bool,
    /// Refuses undeclared source columns, which are otherwise dropped with a warning. On by default.
    pub strict_columns: bool,
    /// Tables without a contract may be written.
    pub allow_ungoverned: bool,
    /// Rules that are lifted for a repair. Each commit says so.
    pub overrides: Overrides,
    /// The values of `:name` and `${name}`.
    pub variables: Vec<(String, String)>,
    /// Makes a rerun skip what has committed under the same id.
    pub run_id: Option<String>,
    /// In bytes. The default follows the machine or container.
    pub memory_limit: Option<u64>,
    /// The default follows the machine or container.
    pub threads: Option<usize>,
    /// A Spark Connect server to run on: `sc://host:port`.
    pub engine: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            project: ProjectOptions::default(),
            dry_run: false,
            fail_on_warning: false,
            strict_columns: true,
            allow_ungoverned: false,
            overrides: Overrides::default(),
            variables: Vec::new(),
            run_id: None,
            memory_limit: None,
            threads: None,
            engine: None,
        }
    }
}

/// Leaves out what may be secret: the engine's address has a token, and a variable can hold anything.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("dry_run", &self.dry_run)
            .field("fail_on_warning", &self.fail_on_warning)
            .field("strict_columns", &self.strict_columns)
            .field("allow_ungoverned", &self.allow_ungoverned)
            .field("overrides", &self.overrides)
            .field("run_id", &self.run_id)
            .finish_non_exhaustive()
    }
}
