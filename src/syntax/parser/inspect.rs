//! `SHOW` and `DESCRIBE`.

use super::{Parser, refuse};
use crate::diagnostic::Result;
use crate::syntax::Name;
use crate::syntax::statement::Inspect;
use crate::syntax::token::Kind;

impl Parser<'_> {
    pub(super) fn show(&mut self) -> Result<Inspect> {
        let functions = [
            ("FUNCTIONS", (true, true)),
            ("ALL FUNCTIONS", (true, true)),
            ("USER FUNCTIONS", (true, false)),
            ("SYSTEM FUNCTIONS", (false, true)),
        ];
        Ok(if let Some((user, system)) = self.choose(&functions) {
            Inspect::Functions { user, system, schema: self.container()?, like: self.pattern()? }
        } else if self.eat("CATALOGS") {
            Inspect::Catalogs { like: self.pattern()? }
        } else if self.eat_any(&["SCHEMAS", "DATABASES", "NAMESPACES"]) {
            Inspect::Schemas { catalog: self.container()?, like: self.pattern()? }
        } else if self.eat("TABLES") {
            self.refuse_phrase(
                "DROPPED",
                "SHOW TABLES DROPPED",
                "use `DESCRIBE HISTORY` on the dropped table's path",
            )?;
            Inspect::Tables { schema: self.container()?, like: self.pattern()? }
        } else if self.eat("VIEWS") {
            Inspect::Views { schema: self.container()?, like: self.pattern()? }
        } else if self.eat_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            let mut table = self.name()?;
            table.parts.splice(..0, self.container()?.into_iter().flat_map(|schema| schema.parts));
            Inspect::Columns(table)
        } else if self.eat("PARTITIONS") {
            let table = self.name()?;
            self.refuse_phrase(
                "PARTITION (",
                "SHOW PARTITIONS .. PARTITION",
                "select the distinct partition columns, with a WHERE",
            )?;
            Inspect::Partitions(table)
        } else if self.eat("TBLPROPERTIES") {
            let table = self.name()?;
            Inspect::Properties {
                table,
                key: self.sees("(").then(|| self.parens(Self::property_key)).transpose()?,
            }
        } else if self.eat("CREATE TABLE") {
            Inspect::CreateTable(self.name()?)
        } else if self.eat_any(&["GRANTS", "GRANT"]) {
            self.show_grants()?
        } else if self.eat("CONTRACT") {
            Inspect::Contract(self.name()?)
        } else {
            self.refuse(refuse::OBJECTS)?;
            self.refuse_phrase(
                "TABLE EXTENDED",
                "SHOW TABLE EXTENDED",
                "use `DESCRIBE TABLE EXTENDED`",
            )?;
            let help = "use `SELECT current_catalog(), current_schema()`";
            self.refuse_phrase("CURRENT", "SHOW CURRENT", help)?;
            return Err(self.expected("what to show"));
        })
    }

    fn container(&mut self) -> Result<Option<Name>> {
        self.eat_any(&["IN", "FROM"]).then(|| self.name()).transpose()
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        (self.eat("LIKE") || self.sees_string(0)).then(|| self.string()).transpose()
    }

    fn show_grants(&mut self) -> Result<Inspect> {
        let principal = (!self.sees("ON")).then(|| self.principal()).transpose()?;
        self.expect("ON")?;
        self.refuse_other_than_table("privileges on a", "show the grants of a table")?;
        self.eat("TABLE");
        Ok(Inspect::Grants { table: self.name()?, principal })
    }

    pub(super) fn describe(&mut self) -> Result<Inspect> {
        if matches!(self.key(0), "SELECT" | "WITH" | "VALUES" | "(") {
            return self.query().map(Inspect::Query);
        }
        // A table may be named `history` or `detail`.
        if self.key(1) == "." || self.peek(1).kind == Kind::End {
            return self.describe_table();
        }
        self.refuse(refuse::OBJECTS)?;
        Ok(if self.eat("HISTORY") {
            Inspect::History {
                table: self.name_or_path()?,
                limit: self.after("LIMIT", |parser| parser.number("a number of versions"))?,
            }
        } else if self.eat("DETAIL") {
            Inspect::Detail(self.name_or_path()?)
        } else if self.eat("QUERY") {
            Inspect::Query(self.query()?)
        } else if self.eat("CATALOG") {
            Inspect::Catalog(self.described()?.0)
        } else if self.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]) {
            Inspect::Schema(self.described()?.0)
        } else if self.eat("FUNCTION") {
            Inspect::Function(self.described()?.0)
        } else {
            self.eat("TABLE");
            self.describe_table()?
        })
    }

    fn describe_table(&mut self) -> Result<Inspect> {
        let (name, extended) = self.described()?;
        self.refuse_phrase("PARTITION (", "describing one partition", "use `SHOW PARTITIONS`")?;
        self.refuse_phrase("AS JSON", "DESCRIBE .. AS JSON", "run it with `--format json`")?;
        let column = (!self.at_end()).then(|| self.ident()).transpose()?;
        Ok(Inspect::Table { name, extended, column })
    }

    /// A name, and whether `EXTENDED` came before it.
    fn described(&mut self) -> Result<(Name, bool)> {
        let extended = self.peek(1).is_name() && self.eat_any(&["EXTENDED", "FORMATTED"]);
        Ok((self.name()?, extended))
    }
}
