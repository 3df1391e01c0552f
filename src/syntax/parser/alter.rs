//! `ALTER TABLE`, `COMMENT ON`, `GRANT` and `REVOKE`.

use itertools::Itertools;
use sqlparser::ast::Ident;

use super::{Parser, refuse, syntax_error};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::Name;
use crate::syntax::statement::*;
use crate::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<StatementKind> {
        self.refuse(refuse::OBJECTS)?;
        self.refuse_other_than_table("ALTER", "give comments and properties when you create it")?;
        self.expect("TABLE")?;
        let table = self.name()?;
        if self.eat("RENAME TO") {
            return Ok(CatalogChange::RenameTable { from: table, to: self.name()? }.into());
        }
        Ok(Write { table, kind: WriteKind::Alter(self.alteration()?) }.into())
    }

    /// Fails at `SCHEMA s` and the like, but not at a table named `schema`.
    pub(super) fn refuse_other_than_table(&self, statement: &str, help: &str) -> Result<()> {
        let is_name_next = self.peek(1).is_name() && !matches!(self.key(1), "TO" | "FROM" | "IS");
        match self.key(0) {
            object @ ("CATALOG" | "SCHEMA" | "DATABASE" | "VIEW" | "FUNCTION" | "VOLUME"
            | "METASTORE" | "EXTERNAL" | "ANY" | "SHARE")
                if is_name_next =>
            {
                Err(self.unsupported(format_args!("{statement} {object}")).help(help))
            }
            _ => Ok(()),
        }
    }

    fn alteration(&mut self) -> Result<AlterTable> {
        self.refuse(refuse::ALTERATIONS)?;
        Ok(if self.eat("ADD") {
            if self.sees_constraint() {
                return self.constraint(None).map(AlterTable::AddConstraint);
            }
            self.eat_any(&["COLUMNS", "COLUMN"]);
            self.refuse_phrase(
                "IF NOT EXISTS",
                "ADD COLUMN IF NOT EXISTS",
                "declare the column in the contract, and run `APPLY CONTRACT`",
            )?;
            AlterTable::AddColumns(self.maybe_paren_list(Self::new_column)?)
        } else if self.eat_any(&["ALTER", "CHANGE"]) {
            self.eat("COLUMN");
            AlterTable::AlterColumns(
                self.list(|parser| Ok((parser.path()?, parser.column_change()?)))?,
            )
        } else if self.eat("DROP CONSTRAINT") {
            let if_exists = self.eat("IF EXISTS");
            let name = self.ident()?;
            let help = "drop each foreign key by its name, and take CASCADE out";
            self.refuse_phrase("CASCADE", "DROP CONSTRAINT .. CASCADE", help)?;
            self.eat("RESTRICT");
            AlterTable::DropConstraint { name, if_exists }
        } else if self.eat_any(&["DROP COLUMNS", "DROP COLUMN"]) {
            let if_exists = self.eat("IF EXISTS");
            AlterTable::DropColumns { paths: self.maybe_paren_list(Self::path)?, if_exists }
        } else if self.eat("RENAME COLUMN") {
            let path = self.path()?;
            self.expect("TO")?;
            AlterTable::RenameColumn { path, to: self.ident()? }
        } else if self.eat("SET TBLPROPERTIES") {
            AlterTable::SetProperties(self.properties()?)
        } else if self.eat("UNSET TBLPROPERTIES") {
            let if_exists = self.eat("IF EXISTS");
            AlterTable::UnsetProperties { keys: self.paren_list(Self::property_key)?, if_exists }
        } else if self.eat("CLUSTER BY") {
            self.refuse_phrase(
                "AUTO",
                "automatic clustering",
                "name the columns: `CLUSTER BY (a, b)`",
            )?;
            AlterTable::ClusterBy(self.cluster_columns()?)
        } else if self.eat_any(&["SET OWNER TO", "OWNER TO"]) {
            AlterTable::SetOwner(self.principal()?)
        } else {
            return Err(self.expected("a change to the table"));
        })
    }

    pub(super) fn maybe_paren_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.sees("(") { self.paren_list(item) } else { self.list(item) }
    }

    fn new_column(&mut self) -> Result<NewColumn> {
        let mut parent = self.path()?;
        let name = parent.remove(parent.len() - 1);
        let mut constraints = Vec::new();
        let column = self.column_def(name, &mut constraints)?;
        if !constraints.is_empty() {
            return Err(Diagnostic::unsupported("a constraint in ADD COLUMN")
                .near(column.name.span)
                .help("add it afterwards, with `ADD CONSTRAINT`"));
        }
        Ok(NewColumn { parent, column, position: self.column_position()? })
    }

    fn column_position(&mut self) -> Result<Option<ColumnPosition>> {
        if self.eat("FIRST") {
            return Ok(Some(ColumnPosition::First));
        }
        Ok(self.after("AFTER", Self::ident)?.map(ColumnPosition::After))
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        self.refuse(refuse::ALTERATIONS)?;
        self.refuse_phrase("SYNC IDENTITY", "identity columns", "remove this statement")?;
        let starts_change = matches!(self.key(0), "SET" | "DROP" | "TYPE" | "AFTER" | "COMMENT");
        if !starts_change && self.peek(0).is_name() && self.peek(1).is_name() {
            return Err(self.unsupported("Hive's `CHANGE COLUMN old new type`").help(
                "use `RENAME COLUMN`, `ALTER COLUMN c TYPE ..` or `ALTER COLUMN c COMMENT ..`",
            ));
        }
        let fixed = self.choose(&[
            ("SET NOT NULL", ColumnChange::Nullable(false)),
            ("DROP NOT NULL", ColumnChange::Nullable(true)),
            ("DROP DEFAULT", ColumnChange::Default(None)),
            ("DROP MASK", ColumnChange::Mask(None)),
        ]);
        Ok(if let Some(change) = fixed {
            change
        } else if self.eat("COMMENT") {
            ColumnChange::Comment(Some(self.string()?))
        } else if self.eat("SET DEFAULT") {
            ColumnChange::Default(Some(Box::new(self.expr()?)))
        } else if self.eat("SET MASK") {
            ColumnChange::Mask(Some(self.mask()?))
        } else if self.eat_any(&["TYPE", "SET DATA TYPE"]) {
            ColumnChange::Type(self.sql_type()?)
        } else {
            ColumnChange::Position(
                self.column_position()?.ok_or_else(|| self.expected("a change to the column"))?,
            )
        })
    }

    pub(super) fn comment_on(&mut self) -> Result<Write> {
        self.refuse_other_than_table("COMMENT ON", "give the comment when you create it")?;
        let (table, column) = if self.eat("COLUMN") {
            let (table, column) = self.table_and_column()?;
            (table, Some(column))
        } else {
            self.expect("TABLE")?;
            (self.name()?, None)
        };
        self.expect("IS")?;
        let comment = self.string_or_null()?;
        let change = match column {
            Some(column) => {
                AlterTable::AlterColumns(vec![(vec![column], ColumnChange::Comment(comment))])
            }
            None => AlterTable::SetComment(comment),
        };
        Ok(Write { table, kind: WriteKind::Alter(change) })
    }

    fn table_and_column(&mut self) -> Result<(Name, Ident)> {
        let may_grow = self.is_unbound();
        let parts = self.path()?;
        match parts.as_slice() {
            [both] if may_grow => Ok((Name::from(parts.as_slice()), both.clone())),
            [table @ .., column] if (1..=3).contains(&table.len()) => {
                Ok((Name::from(table), column.clone()))
            }
            _ => Err(syntax_error(
                "expected a table's name and then a column's",
                Name::from(parts.as_slice()).span,
            )
            .help("write `COMMENT ON COLUMN table.column IS '..'`")),
        }
    }

    pub(super) fn grant(
        &mut self,
        preposition: &'static str,
        kind: fn(Grant) -> WriteKind,
    ) -> Result<Write> {
        let privileges = self.list(Self::privilege)?;
        self.expect("ON")?;
        self.refuse_other_than_table(
            "privileges on a",
            "grant on each table, or list `permissions` in the contracts",
        )?;
        self.eat("TABLE");
        let table = self.name()?;
        self.expect(preposition)?;
        Ok(Write { table, kind: kind(Grant { privileges, principal: self.principal()? }) })
    }

    fn privilege(&mut self) -> Result<String> {
        let length = (0..)
            .take_while(|&ahead| self.peek(ahead).is_name() && self.key(ahead) != "ON")
            .count();
        let privilege = (0..length).map(|_| self.next().text.to_uppercase()).join(" ");
        match privilege.as_str() {
            "" => Err(self.expected("a privilege, such as SELECT or MODIFY")),
            "ALL" => Ok("ALL PRIVILEGES".to_owned()),
            _ => Ok(privilege),
        }
    }

    pub(super) fn principal(&mut self) -> Result<String> {
        if self.peek(0).kind == Kind::String { self.string() } else { Ok(self.ident()?.value) }
    }
}
