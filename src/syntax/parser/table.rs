//! `CREATE TABLE`, with its columns and constraints.

use itertools::Itertools;
use sqlparser::ast::Ident;

use super::{Parser, refuse, syntax_error};
use crate::diagnostic::Result;
use crate::syntax::Name;
use crate::syntax::statement::*;

/// These say how Databricks's optimizer may use a key, which it never enforces.
const KEY_OPTIONS: &[&str] = &[
    "NOT ENFORCED",
    "RELY",
    "NORELY",
    "DEFERRABLE",
    "INITIALLY DEFERRED",
    "ENABLE NOVALIDATE",
    "MATCH FULL",
    "ON UPDATE NO ACTION",
    "ON DELETE NO ACTION",
];

impl Parser<'_> {
    /// What follows `CREATE TABLE`.
    pub(super) fn create_table(&mut self, mode: CreateMode) -> Result<Write> {
        let mode = self.if_not_exists(mode)?;
        let name = self.name()?;
        let mut table = CreateTable {
            mode,
            columns: Vec::new(),
            constraints: Vec::new(),
            partitioned_by: Vec::new(),
            cluster_by: Vec::new(),
            location: None,
            comment: None,
            properties: Vec::new(),
            source: CreateSource::Empty,
        };
        if self.eat("LIKE") {
            table.source = CreateSource::Like(self.name()?);
        } else if self.eat_any(&["DEEP CLONE", "CLONE"]) {
            let mut parts = self.name_parts()?;
            let as_of = self.version_of(&mut parts)?;
            table.source = CreateSource::Clone { table: Name::from(parts.as_slice()), as_of };
        } else if self.sees("(") && !self.sees_subquery() {
            self.paren_list(|parser| parser.table_element(&mut table))?;
        }
        self.clauses(|parser| parser.table_clause(&mut table))?;
        if table.source == CreateSource::Empty
            && (self.eat("AS") || self.starts_query(self.at) || self.sees("("))
        {
            table.source = CreateSource::Query(self.query()?);
        }
        if let Some(twice) = table
            .columns
            .iter()
            .map(|column| &column.name)
            .duplicates_by(|name| name.value.to_lowercase())
            .next()
        {
            return Err(syntax_error(
                format!("the column `{}` is defined twice", twice.value),
                twice.span,
            )
            .help("names ignore case, so rename one of the two"));
        }
        Ok(Write { table: name, kind: WriteKind::Create(table) })
    }

    pub(super) fn if_not_exists(&mut self, mode: CreateMode) -> Result<CreateMode> {
        let span = self.peek(0).span;
        match (self.eat("IF NOT EXISTS"), mode) {
            (false, _) => Ok(mode),
            (true, CreateMode::Create) => Ok(CreateMode::IfNotExists),
            (true, _) => Err(syntax_error("REPLACE and IF NOT EXISTS contradict each other", span)
                .help("keep one of them")),
        }
    }

    /// Takes clauses in any order, each at most once, until `clause` finds none.
    pub(super) fn clauses(
        &mut self,
        mut clause: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        let mut seen = Vec::new();
        loop {
            let first = self.peek(0);
            if !clause(self)? {
                return Ok(());
            }
            if seen.contains(&&first.key) && first.key != "CONSTRAINT" {
                return Err(syntax_error(format!("`{}` is given twice", first.key), first.span)
                    .help("keep one"));
            }
            seen.push(&first.key);
        }
    }

    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        self.refuse(refuse::TABLE_CLAUSES)?;
        if self.eat("USING") {
            if !self.is_unbound() && !self.peek(0).text.eq_ignore_ascii_case("delta") {
                let format = self.ident()?;
                return Err(crate::diagnostic::Diagnostic::unsupported(format_args!(
                    "tables in the format `{}`",
                    format.value
                ))
                .near(format.span)
                .help("tables are Delta; to query files, create a view of `read_files(..)`"));
            }
            self.skip(1);
        } else if self.eat("PARTITIONED BY") {
            table.partitioned_by = self.paren_list(|parser| parser.partition_column(table))?;
        } else if self.eat("CLUSTER BY") {
            table.cluster_by = self.cluster_columns()?;
        } else if self.eat("LOCATION") {
            table.location = Some(self.string()?);
        } else if self.eat("COMMENT") {
            table.comment = Some(self.string()?);
        } else if self.eat_any(&["TBLPROPERTIES", "OPTIONS"]) {
            for (key, value) in self.properties()? {
                if key.eq_ignore_ascii_case("path") && table.location.is_none() {
                    table.location = Some(value);
                } else {
                    table.properties.retain(|(earlier, _)| *earlier != key);
                    table.properties.push((key, value));
                }
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn cluster_columns(&mut self) -> Result<Vec<Ident>> {
        if self.eat("NONE") { Ok(Vec::new()) } else { self.idents() }
    }

    fn partition_column(&mut self, table: &mut CreateTable) -> Result<Ident> {
        if self.key(1) == "(" {
            return Err(self
                .unsupported("partitioning by an expression")
                .help("partition by a column that is `GENERATED ALWAYS AS (..)`"));
        }
        let name = self.ident()?;
        if self.peek(0).is_name() {
            let column = self.column_def(name.clone(), &mut table.constraints)?;
            table.columns.push(column);
        }
        Ok(name)
    }

    fn table_element(&mut self, table: &mut CreateTable) -> Result<()> {
        if self.sees_constraint() {
            table.constraints.push(self.constraint(None)?);
        } else {
            let name = self.ident()?;
            table.columns.push(self.column_def(name, &mut table.constraints)?);
        }
        Ok(())
    }

    /// What follows a column's name. Its constraints go to `constraints`.
    pub(super) fn column_def(
        &mut self,
        name: Ident,
        constraints: &mut Vec<Constraint>,
    ) -> Result<ColumnDef> {
        let ty = self.sql_type()?;
        let mut column = ColumnDef {
            name,
            ty,
            nullable: true,
            comment: None,
            default: None,
            generated: None,
            mask: None,
        };
        self.clauses(|parser| {
            if parser.sees("GENERATED ALWAYS AS IDENTITY") || parser.sees("GENERATED BY DEFAULT") {
                return Err(parser
                    .unsupported("identity columns")
                    .help("fill the column with `uuid()`, or with `row_number()`"));
            } else if parser.eat("NOT NULL") {
                column.nullable = false;
            } else if parser.eat("COMMENT") {
                column.comment = Some(parser.string()?);
            } else if parser.eat("DEFAULT") {
                column.default = Some(parser.expr()?);
            } else if parser.eat("GENERATED ALWAYS AS") {
                column.generated = Some(parser.parens(Self::expr)?);
            } else if parser.eat("MASK") {
                column.mask = Some(parser.mask()?);
            } else if matches!(
                parser.key(0),
                "CONSTRAINT" | "PRIMARY" | "FOREIGN" | "REFERENCES" | "CHECK" | "UNIQUE"
            ) {
                constraints.push(parser.constraint(Some(&column.name))?);
            } else {
                return Ok(false);
            }
            Ok(true)
        })?;
        Ok(column)
    }

    pub(super) fn mask(&mut self) -> Result<Name> {
        let function = self.name()?;
        self.refuse_phrase(
            "USING COLUMNS",
            "masks that read other columns",
            "use a function of the masked column alone, or a view",
        )?;
        Ok(function)
    }

    /// Tells a constraint from a column named `check` or `constraint`.
    pub(super) fn sees_constraint(&self) -> bool {
        ["PRIMARY KEY", "FOREIGN KEY", "CHECK (", "UNIQUE ("].iter().any(|phrase| self.sees(phrase))
            || self.sees("CONSTRAINT")
                && matches!(self.key(2), "PRIMARY" | "FOREIGN" | "CHECK" | "UNIQUE" | "EXPECT")
    }

    fn key_column(&mut self) -> Result<Ident> {
        let column = self.ident()?;
        self.refuse_phrase("TIMESERIES", "time-series keys", "take TIMESERIES out")?;
        Ok(column)
    }

    /// A constraint on `column`, or else one that lists its columns.
    pub(super) fn constraint(&mut self, column: Option<&Ident>) -> Result<Constraint> {
        let name = self.after("CONSTRAINT", Self::ident)?;
        self.refuse_phrase(
            "UNIQUE",
            "UNIQUE constraints",
            "declare a `primary_key` in the contract",
        )?;
        self.refuse_phrase(
            "EXPECT",
            "expectations",
            "use `CHECK (..)`, or `checks` in the contract",
        )?;
        let columns = |parser: &mut Self| {
            column.map_or_else(
                || parser.paren_list(Self::key_column),
                |column| Ok(vec![column.clone()]),
            )
        };
        if self.eat("CHECK") {
            let kind = ConstraintKind::Check(Box::new(self.parens(Self::expr)?));
            self.eat("ENFORCED");
            return Ok(Constraint { name, kind });
        }
        let kind = if self.eat("PRIMARY KEY") {
            ConstraintKind::PrimaryKey(columns(self)?)
        } else if self.eat("FOREIGN KEY") || column.is_some() {
            let columns = columns(self)?;
            self.expect("REFERENCES")?;
            let parent = self.name()?;
            ConstraintKind::ForeignKey {
                columns,
                parent,
                parent_columns: if self.sees("(") { self.idents()? } else { Vec::new() },
            }
        } else {
            return Err(self.expected("`CHECK`, `PRIMARY KEY` or `FOREIGN KEY`"));
        };
        while self.eat_any(KEY_OPTIONS) {}
        Ok(Constraint { name, kind })
    }
}
