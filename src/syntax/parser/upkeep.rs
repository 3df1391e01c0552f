//! `RESTORE`, `OPTIMIZE`, `VACUUM`, `REORG`, `ANALYZE` and `REFRESH`.

use super::{Parser, refuse};
use crate::diagnostic::Result;
use crate::syntax::Name;
use crate::syntax::statement::{Upkeep, UpkeepKind};
use crate::syntax::token::Kind;

impl Parser<'_> {
    /// A table's name, or its path as a string.
    pub(super) fn name_or_path(&mut self) -> Result<Name> {
        let token = self.peek(0);
        if token.kind != Kind::String {
            return self.name();
        }
        Ok(Name { parts: vec!["delta".to_owned(), self.string()?], span: token.span })
    }

    pub(super) fn restore(&mut self) -> Result<Upkeep> {
        self.eat("TABLE");
        let table = self.name()?;
        self.eat("TO");
        let as_of =
            self.as_of()?.ok_or_else(|| self.expected("`VERSION AS OF` or `TIMESTAMP AS OF`"))?;
        Ok(Upkeep { table, kind: UpkeepKind::Restore(as_of) })
    }

    pub(super) fn optimize(&mut self) -> Result<Upkeep> {
        let table = self.name_or_path()?;
        self.refuse_phrase("FULL", "OPTIMIZE FULL", "use `OPTIMIZE .. ZORDER BY (..)`")?;
        let filter = self.after("WHERE", Self::expr)?;
        let zorder_by = self
            .after("ZORDER BY", |parser| parser.maybe_paren_list(Self::ident))?
            .unwrap_or_default();
        Ok(Upkeep { table, kind: UpkeepKind::Optimize { filter, zorder_by } })
    }

    pub(super) fn vacuum(&mut self) -> Result<Upkeep> {
        let table = self.name_or_path()?;
        self.refuse_phrase("LITE", "VACUUM LITE", "use `VACUUM` without LITE")?;
        self.eat("FULL");
        let dry_run = self.eat("DRY RUN");
        let retain_hours = self.after("RETAIN", |parser| {
            let hours = parser.number("a number of hours")?;
            parser.expect("HOURS").map(|()| hours)
        })?;
        Ok(Upkeep {
            table,
            kind: UpkeepKind::Vacuum { retain_hours, dry_run: dry_run || self.eat("DRY RUN") },
        })
    }

    pub(super) fn reorg(&mut self) -> Result<Upkeep> {
        self.eat("TABLE");
        let table = self.name()?;
        let filter = self.after("WHERE", Self::expr)?;
        self.refuse_phrase(
            "APPLY ( UPGRADE",
            "upgrading to UniForm",
            "writ runs `APPLY (PURGE)` only",
        )?;
        self.expect("APPLY ( PURGE )")?;
        Ok(Upkeep { table, kind: UpkeepKind::Purge { filter } })
    }

    pub(super) fn analyze(&mut self) -> Result<Upkeep> {
        self.expect("TABLE")?;
        let table = self.name()?;
        self.partition()?;
        if !self.eat("COMPUTE DELTA STATISTICS") {
            self.expect("COMPUTE STATISTICS")?;
        }
        if !self.eat_any(&["NOSCAN", "FOR ALL COLUMNS"]) {
            self.list_after("FOR COLUMNS", Self::ident)?;
        }
        Ok(Upkeep { table, kind: UpkeepKind::Refresh })
    }

    pub(super) fn refresh(&mut self) -> Result<Upkeep> {
        self.refuse(refuse::OBJECTS)?;
        self.eat("TABLE");
        Ok(Upkeep { table: self.name()?, kind: UpkeepKind::Refresh })
    }
}
