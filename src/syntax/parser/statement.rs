//! Picks a statement's rule by its first words.

use super::{Parser, refuse, syntax_error};
use crate::diagnostic::{Result, did_you_mean};
use crate::syntax::statement::*;

impl Parser<'_> {
    pub fn statement(&mut self) -> Result<StatementKind> {
        let start = self.peek(0).span;
        if self.eat("EXPLAIN") {
            self.eat_any(&["EXTENDED", "FORMATTED", "COST", "CODEGEN"]);
            return match self.plain_statement()? {
                inner @ (StatementKind::Query(_) | StatementKind::Write(_)) => {
                    Ok(StatementKind::Explain(inner.into()))
                }
                _ => Err(syntax_error("EXPLAIN takes a query or a write", start)
                    .help("run the statement without EXPLAIN")),
            };
        }
        if self.eat("DRY RUN") {
            return match self.plain_statement()? {
                inner @ (StatementKind::Write(_)
                | StatementKind::Catalog(_)
                | StatementKind::CreateContract { .. }
                | StatementKind::Upkeep(_)) => Ok(StatementKind::DryRun(inner.into())),
                _ => Err(syntax_error(
                    "DRY RUN takes a statement that changes a table or the catalog",
                    start,
                )
                .help("run the statement without DRY RUN")),
            };
        }
        self.plain_statement()
    }

    fn plain_statement(&mut self) -> Result<StatementKind> {
        self.refuse(refuse::STATEMENTS)?;
        match self.key(0) {
            "WITH" => return self.with_statement(),
            "SELECT" | "VALUES" | "TABLE" | "(" => return self.query().map(StatementKind::Query),
            _ => {}
        }
        if let Some(write) = self.row_write()? {
            return Ok(write.into());
        }
        let first = self.next();
        Ok(match &*first.key {
            "CREATE" => self.create()?,
            "REPLACE" => {
                self.expect("TABLE")?;
                self.create_table(CreateMode::Replace)?.into()
            }
            "ALTER" => self.alter_object()?,
            "DROP" => self.drop()?,
            "UNDROP" => self.undrop()?.into(),
            "COPY" => self.copy_into()?.into(),
            "TRUNCATE" => self.truncate()?.into(),
            "COMMENT" => self.comment_on_object()?,
            "GRANT" => self.grant("TO", WriteKind::Grant)?.into(),
            "REVOKE" => self.grant("FROM", WriteKind::Revoke)?.into(),
            "APPLY" => {
                self.expect("CONTRACT")?;
                Write { table: self.name()?, kind: WriteKind::ApplyContract }.into()
            }
            "SHOW" => self.show()?.into(),
            "DESCRIBE" | "DESC" => self.describe()?.into(),
            "RESTORE" => self.restore()?.into(),
            "OPTIMIZE" => self.optimize()?.into(),
            "VACUUM" => self.vacuum()?.into(),
            "REORG" => self.reorg()?.into(),
            "ANALYZE" => self.analyze()?.into(),
            "REFRESH" => self.refresh()?.into(),
            "USE" => self.use_namespace()?.into(),
            "SET" => self.set()?.into(),
            "RESET" => self.reset()?.into(),
            "DECLARE" => self.declare()?.into(),
            "REMOVE" => {
                self.expect("WIDGET")?;
                Setting::RemoveWidget(self.ident()?).into()
            }
            "BEGIN" | "START" => self.transaction(TransactionControl::Begin)?,
            "COMMIT" => self.transaction(TransactionControl::Commit)?,
            "ROLLBACK" => self.transaction(TransactionControl::Rollback)?,
            _ => {
                self.at -= usize::from(first.kind != crate::syntax::token::Kind::End);
                let error = self.expected("a statement");
                let help = did_you_mean(&first.key, crate::syntax::statement_names())
                    .or(error.help.clone());
                return Err(error.help(help.unwrap_or_else(|| {
                    "a statement starts with a word such as SELECT, INSERT or CREATE".into()
                })));
            }
        })
    }

    fn transaction(&mut self, control: TransactionControl) -> Result<StatementKind> {
        let has_noun = self.eat_any(&["TRANSACTION", "WORK"]);
        if control == TransactionControl::Begin && !has_noun && !self.at_end() {
            return Err(self
                .unsupported("BEGIN .. END blocks")
                .help("for a transaction, write `BEGIN;` and end it with `COMMIT;`"));
        }
        Ok(StatementKind::Transaction(control))
    }
}

macro_rules! into_statement {
    ($($group:ident => $variant:ident,)*) => {$(
        impl From<$group> for StatementKind {
            fn from(statement: $group) -> Self {
                StatementKind::$variant(Box::new(statement))
            }
        }
    )*};
}

into_statement! {
    Write => Write,
    CatalogChange => Catalog,
    Inspect => Inspect,
    Upkeep => Upkeep,
    Setting => Setting,
}
