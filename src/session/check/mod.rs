//! `writ check`: every problem of the contracts and of scripts, with nothing run and nothing written.
//!
//! Statements go through the same compiler and planner as in a run, over tables that have columns
//! and no rows. What only a run can know (a file that is not here yet, a variable's value, a table
//! that nothing describes) is never taken for a fault: the rest of the statement is still checked.

mod catalog;
mod contracts;
mod describe;
mod script;
mod world;
mod write;

use std::sync::Arc;

use itertools::Itertools;

use self::world::World;
use super::{Options, Session};
use crate::diagnostic::{Diagnostic, Result, Severity, Source};
use crate::project::Project;
use crate::store::{Table, Transaction};

/// The session as the statements so far would have left it, and what is wrong with them.
struct Checker {
    session: Session,
    world: World,
    problems: Vec<Diagnostic>,
}

impl Session {
    /// The errors and warnings of the project's contracts, and then of the scripts, taken in order.
    pub async fn check(options: Options, scripts: &[Arc<Source>]) -> Vec<Diagnostic> {
        let strict = options.fail_on_warning;
        let problems = Checker::run(options, scripts).await.unwrap_or_else(|fault| vec![fault]);
        let place = |problem: &Diagnostic| {
            problem
                .labels
                .first()
                .map(|label| (label.span.source.name.clone(), label.span.range.clone()))
        };
        let once =
            problems.into_iter().unique_by(|problem| (problem.message.clone(), place(problem)));
        once.map(|problem| if strict { problem.with_severity(Severity::Error) } else { problem })
            .collect()
    }
}

impl Checker {
    /// Something to define a table in. It is never read or committed, so its place does not matter.
    fn blank_table(&self) -> Result<Transaction> {
        let place = self.session.project().locate(".")?;
        Ok(Transaction::begin(&Table::new(&self.session.storage, place)?, None))
    }

    async fn run(options: Options, scripts: &[Arc<Source>]) -> Result<Vec<Diagnostic>> {
        let (project, mut problems) = Project::open_leniently(&options.project)?;
        problems.extend(project.problems());
        let mut session = Session::of(project, Options { dry_run: true, run_id: None, ..options })?;
        // A warehouse on this machine tells of views and of tables without contracts. None is needed.
        if session.project().warehouse().local_path().is_some() {
            session.catalog.refresh().await?;
        }
        session.catalog.detach();
        let mut checker = Checker { session, world: World::default(), problems };
        checker.contracts().await;
        for script in scripts {
            checker.script(script).await;
        }
        checker.missing_masks();
        Ok(checker.problems)
    }
}
