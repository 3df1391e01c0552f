//! Which statements of a script have committed, for when a later one fails.

use itertools::Itertools;
use writ::{Outcome, Statement};

/// The last few commits are listed with their place and version.
const LISTED: usize = 10;

/// Statements are known by their position in the script.
#[derive(Default)]
pub struct Ledger {
    /// Each with what it left behind.
    committed: Vec<(usize, String)>,
    /// The writes of an open transaction.
    pending: Vec<usize>,
}

impl Ledger {
    pub fn wrote(&mut self, position: usize, outcome: &Outcome) {
        if outcome.pending {
            return self.pending.push(position);
        }
        let statements = self.pending.drain(..).chain([position]);
        let left = match outcome.version {
            _ if outcome.skipped => format!("{}, in an earlier run", outcome.table),
            _ if !outcome.committed => return,
            Some(version) => format!("{}, version {version}", outcome.table),
            None => outcome.table.clone(),
        };
        self.committed.extend(statements.map(|position| (position, left.clone())));
    }

    /// Takes the line of a statement that changed something other than a table's rows.
    pub fn did(&mut self, position: usize, line: &str) {
        self.committed.push((position, line.to_owned()));
    }

    pub fn rolled_back(&mut self) {
        self.pending.clear();
    }

    /// What a script that stopped at this position has left behind.
    pub fn account(&self, statements: &[Statement], stopped: usize) -> String {
        let mut text = match stopped < statements.len() {
            true => format!("stopped at statement {} of {}; ", stopped + 1, statements.len()),
            false => String::new(),
        };
        match self.positions().count() {
            0 => return text + "nothing was committed",
            1 => text += &format!("statement {} committed:", self.ranges()),
            _ => text += &format!("statements {} committed:", self.ranges()),
        }
        if self.committed.len() > LISTED {
            text += "\n  …";
        }
        for (position, left) in self.committed.iter().tail(LISTED) {
            let span = &statements[*position].span;
            let (name, line) = (&span.source.name, span.line_and_column().0);
            text += &format!("\n  {} ({name}:{line}): {left}", position + 1);
        }
        text
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.committed.iter().map(|(position, _)| *position).dedup()
    }

    /// `1-3, 5`.
    fn ranges(&self) -> String {
        let singles = self.positions().map(|position| (position + 1, position + 1));
        let runs =
            singles.coalesce(|a, b| if a.1 + 1 == b.0 { Ok((a.0, b.1)) } else { Err((a, b)) });
        runs.map(|(from, to)| if from == to { from.to_string() } else { format!("{from}-{to}") })
            .join(", ")
    }
}
