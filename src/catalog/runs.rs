//! Which of a run's changes the catalog has, so that a rerun under the same id can skip them.

use super::Catalog;
use super::stored::{Objects, RunRecord, find};
use crate::diagnostic::{Code, Diagnostic, Result};

/// How many runs are remembered. The oldest make room.
const MAX_RUNS: usize = 1_000;

/// One statement of a run.
#[derive(Debug, Clone)]
pub struct RunMark {
    pub run: String,
    /// Its place among the run's statements that change the catalog.
    pub ordinal: usize,
    pub fingerprint: String,
}

impl Catalog {
    /// The fingerprint of the statement that committed at this place of a run.
    pub fn marked(&self, run: &str, ordinal: usize) -> Option<&str> {
        Some(find(&self.stored.objects().runs, run)?.statements.get(ordinal)?)
    }

    /// Sets the mark that the next change is stored with, and returns the one before.
    pub fn mark_next(&mut self, mark: Option<RunMark>) -> Option<RunMark> {
        std::mem::replace(&mut self.mark, mark)
    }

    /// Stores the mark by itself, if no change has taken it along.
    pub async fn store_mark(&mut self) -> Result<()> {
        self.change(|catalog| Ok(catalog.with_mark(Objects::default()))).await.map(drop)
    }

    /// A conflict has the statement tried again, and then it is skipped.
    pub(super) fn refuse_marked(&self) -> Result<()> {
        match &self.mark {
            Some(mark) if self.marked(&mark.run, mark.ordinal).is_some() => Err(Diagnostic::error(
                Code::Conflict,
                "another run with this id made the change first",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn with_mark(&self, mut changes: Objects) -> Objects {
        let Some(mark) = &self.mark else { return changes };
        let runs = &self.stored.objects().runs;
        let mut record = find(runs, &mark.run).cloned().unwrap_or_else(|| {
            let oldest =
                runs.iter().min_by_key(|(_, record)| record.as_ref().map(|run| run.started));
            changes.runs.extend(
                oldest.filter(|_| runs.len() >= MAX_RUNS).map(|(id, _)| (id.clone(), None)),
            );
            RunRecord { started: chrono::Utc::now().timestamp_millis(), statements: Vec::new() }
        });
        record.statements.push(mark.fingerprint.clone());
        changes.runs.insert(mark.run.clone(), Some(record));
        changes
    }
}
