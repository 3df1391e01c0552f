//! Which statements of a script have committed, for when a later one fails.

use itertools::Itertools;
use writ::Outcome;
use writ::Statement;
use writ::text::{CatalogChange, StatementKind, TransactionControl};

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
        if outcome.committed {
            let version = outcome.version.map(|version| format!(", version {version}"));
            let left = format!("{}{}", outcome.table, version.unwrap_or_default());
            self.committed.extend(statements.map(|position| (position, left.clone())));
        }
    }

    /// Takes a statement that wrote no table.
    pub fn did(&mut self, position: usize, statement: &Statement, had_effect: bool) {
        let changed = match &statement.kind {
            StatementKind::Transaction(TransactionControl::Rollback) => {
                return self.pending.clear();
            }
            _ if !had_effect => return,
            StatementKind::CreateContract { .. } => "a new contract",
            // `CREATE TABLE .. LOCATION` gave a name to a table that was there.
            StatementKind::Write(_) => "the catalog",
            StatementKind::Catalog(change) => match change.as_ref() {
                CatalogChange::CreateView(view) if view.temporary => return,
                CatalogChange::CreateFunction(function) if function.temporary => return,
                CatalogChange::DropFunction { temporary: true, .. } => return,
                _ => "the catalog",
            },
            _ => return,
        };
        self.committed.push((position, changed.to_owned()));
    }

    /// What a script that stopped at this position has left behind.
    pub fn account(&self, statements: &[Statement], stopped: usize) -> String {
        let mut text = match stopped < statements.len() {
            true => format!("stopped at statement {} of {}; ", stopped + 1, statements.len()),
            false => String::new(),
        };
        match self.committed.len() {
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

    /// `1-3, 5`.
    fn ranges(&self) -> String {
        let singles = self.committed.iter().map(|(position, _)| (position + 1, position + 1));
        let runs =
            singles.coalesce(|a, b| if a.1 + 1 == b.0 { Ok((a.0, b.1)) } else { Err((a, b)) });
        runs.map(|(from, to)| if from == to { from.to_string() } else { format!("{from}-{to}") })
            .join(", ")
    }
}
