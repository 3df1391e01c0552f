//! Taking back a write, but never anybody else's with it.

use crate::diagnostic::{Code, Diagnostic, Result, Source};
use crate::session::{Frontend, Outcome, Preview, Reply, Session, Verdict};
use crate::syntax::parse_name;

impl Session {
    /// Restores the version before a committed write, unless the table has a later version.
    pub async fn undo(&mut self, write: &Outcome, warnings: &mut Vec<Diagnostic>) -> Result<Reply> {
        let Outcome { table, version, .. } = write;
        if self.in_transaction() {
            return Err(Diagnostic::error(Code::Transaction, "a transaction is open")
                .help("ROLLBACK takes back its writes"));
        }
        let Some(before) = version.filter(|_| write.committed).and_then(|made| made.checked_sub(1))
        else {
            return Err(Diagnostic::error(
                Code::Version,
                format!("{table} had no version before that write"),
            )
            .help(format!("the write created the table; to remove it: DROP TABLE {table}")));
        };
        let restore = format!("RESTORE TABLE {table} TO VERSION AS OF {before}");
        let script = self.parse(Source::new("<undo>", &restore))?;
        let statement =
            script.first().ok_or_else(|| Diagnostic::internal("RESTORE did not parse"))?;

        // The statement runs on the version that is pinned here, and any later commit is a conflict.
        self.catalog.refresh().await?;
        let location = self.catalog.resolve(&parse_name(table)?)?.location;
        let latest = self.tables.pin(&location).await?.version;
        if latest != *version {
            self.tables.unpin();
            let message = format!("someone has committed to {table} since version {}", before + 1);
            return Err(Diagnostic::error(Code::Conflict, message).help(format!(
                "see what with DESCRIBE HISTORY {table}\nto take that back too: {restore}"
            )));
        }
        self.execute(statement, &mut Confirming(warnings)).await
    }
}

/// A confirmed change is never run again on a newer version.
struct Confirming<'a>(&'a mut Vec<Diagnostic>);

impl Frontend for Confirming<'_> {
    fn warn(&mut self, warning: Diagnostic) {
        self.0.push(warning);
    }

    fn wants_preview(&self) -> bool {
        true
    }

    fn review(&mut self, _: &Preview) -> Verdict {
        Verdict::Confirmed
    }

    fn allow_ungoverned(&mut self, _table: &str) -> bool {
        true
    }
}
