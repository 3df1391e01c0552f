//! `CREATE` and `DROP`, of everything but a table's own definition.

use sqlparser::ast::{Expr, Query};

use super::{Parser, node, refuse, syntax_error};
use crate::diagnostic::Result;
use crate::syntax::statement::*;

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<StatementKind> {
        let mode = if self.eat("OR REPLACE") { CreateMode::OrReplace } else { CreateMode::Create };
        self.refuse_phrase(
            "GLOBAL",
            "global temporary views",
            "use a temporary view, and read it without `global_temp.`",
        )?;
        let temporary = self.eat_any(&["TEMPORARY", "TEMP"]);
        self.refuse(refuse::OBJECTS)?;
        if self.eat("VIEW") {
            return Ok(CatalogChange::CreateView(self.create_view(mode, temporary)?).into());
        } else if self.eat("FUNCTION") {
            return Ok(CatalogChange::CreateFunction(self.create_function(mode, temporary)?).into());
        } else if temporary {
            self.refuse_phrase("TABLE", "temporary tables", "use `CREATE TEMPORARY VIEW`")?;
            return Err(self.expected("`VIEW` or `FUNCTION`"));
        } else if self.eat_any(&["TABLE", "EXTERNAL TABLE"]) {
            return Ok(self.create_table(mode)?.into());
        } else if mode == CreateMode::OrReplace {
            return Err(self.expected("`TABLE`, `VIEW` or `FUNCTION`"));
        }
        if self.eat("CATALOG") {
            Ok(CatalogChange::CreateCatalog(self.create_namespace()?).into())
        } else if self.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]) {
            Ok(CatalogChange::CreateSchema(self.create_namespace()?).into())
        } else if self.eat("CONTRACT") {
            self.create_contract()
        } else if self.eat("WIDGET") {
            Ok(self.create_widget()?.into())
        } else {
            Err(self.expected("what to create"))
        }
    }

    fn create_contract(&mut self) -> Result<StatementKind> {
        let name = self.name()?;
        let source = if self.eat("FROM") {
            ContractSource::Table(self.name()?)
        } else if self.eat("AS") {
            ContractSource::Query(self.query()?)
        } else {
            return Err(self.expected("`FROM` and a table, or `AS` and a query"));
        };
        Ok(StatementKind::CreateContract { name, source })
    }

    fn create_namespace(&mut self) -> Result<CreateNamespace> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut namespace = CreateNamespace {
            name: self.name()?,
            if_not_exists,
            comment: None,
            location: None,
            properties: Vec::new(),
        };
        self.clauses(|parser| {
            if parser.eat("COMMENT") {
                namespace.comment = Some(parser.string()?);
            } else if parser.eat_any(&["LOCATION", "MANAGED LOCATION"]) {
                namespace.location = Some(parser.string()?);
            } else if parser.eat_any(&["WITH DBPROPERTIES", "WITH PROPERTIES"]) {
                namespace.properties = parser.properties()?;
            } else {
                return Ok(false);
            }
            Ok(true)
        })?;
        Ok(namespace)
    }

    fn create_view(&mut self, mode: CreateMode, temporary: bool) -> Result<CreateView> {
        let mode = self.if_not_exists(mode)?;
        let name = self.name()?;
        let (mut columns, mut comment, mut properties) = (Vec::new(), None, Vec::new());
        if temporary
            && (self.sees("USING") || self.sees("(") && self.after_parens(self.at) == "USING")
        {
            return Ok(CreateView {
                name,
                mode,
                temporary,
                columns,
                comment,
                properties,
                query: self.file_view()?,
            });
        }
        if self.sees("(") {
            columns = self.paren_list(|parser| {
                Ok((parser.ident()?, parser.after("COMMENT", Self::string)?))
            })?;
        }
        self.clauses(|parser| {
            parser.refuse_phrase(
                "WITH",
                "schema binding and metric views",
                "remove the WITH clause",
            )?;
            if parser.eat("COMMENT") {
                comment = Some(parser.string()?);
            } else if parser.eat("TBLPROPERTIES") {
                properties = parser.properties()?;
            } else {
                return Ok(false);
            }
            Ok(true)
        })?;
        self.expect("AS")?;
        Ok(CreateView { name, mode, temporary, columns, comment, properties, query: self.query()? })
    }

    /// `[(columns)] USING format OPTIONS (..)`, as a query on `read_files`.
    fn file_view(&mut self) -> Result<Box<Query>> {
        let span = self.peek(0).span;
        let schema = self.sees("(").then(|| self.parens(Self::schema)).transpose()?;
        self.expect("USING")?;
        let format = self.file_format()?;
        self.expect("OPTIONS")?;
        let mut options = self.properties()?;
        let position = |options: &Properties, wanted| {
            options.iter().position(|(key, _)| key.eq_ignore_ascii_case(wanted))
        };
        let path = position(&options, "path").map(|index| options.remove(index).1);
        let path = path.ok_or_else(|| {
            syntax_error("the view has no path", span).help("add `path '..'` to its OPTIONS")
        })?;
        // Spark's CSV source has other defaults than `read_files`.
        for key in ["header", "inferSchema"] {
            if format == "csv" && position(&options, key).is_none() {
                options.push((key.to_owned(), "false".to_owned()));
            }
        }
        options.extend(schema.map(|fields| ("schema".to_owned(), itertools::join(fields, ", "))));
        let files = node::read_files(&path, &format, &options, span);
        Ok(node::query(node::select_from(span, None, files)))
    }

    fn create_function(&mut self, mode: CreateMode, temporary: bool) -> Result<CreateFunction> {
        const IN_SQL: &str = "write the function in SQL, with `RETURN expression`";
        let mode = self.if_not_exists(mode)?;
        let name = self.name()?;
        self.refuse_phrase("AS", "functions in Java or Scala", IN_SQL)?;
        let parameters = self.paren_list0(|parser| {
            let (name, ty) = (parser.ident()?, parser.sql_type()?);
            Ok(Parameter {
                name,
                ty,
                default: parser.after("DEFAULT", Self::expr)?,
                comment: parser.after("COMMENT", Self::string)?,
            })
        })?;
        self.refuse_phrase("RETURNS TABLE", "table functions", "use a view")?;
        let returns = self.after("RETURNS", Self::sql_type)?;
        let mut comment = None;
        self.clauses(|parser| {
            parser.refuse_phrase("LANGUAGE PYTHON", "Python functions", IN_SQL)?;
            if parser.eat("COMMENT") {
                comment = Some(parser.string()?);
                return Ok(true);
            }
            Ok(parser.eat_any(&[
                "LANGUAGE SQL",
                "DETERMINISTIC",
                "NOT DETERMINISTIC",
                "CONTAINS SQL",
                "READS SQL DATA",
                "SQL SECURITY INVOKER",
            ]))
        })?;
        self.expect("RETURN")?;
        let body = if matches!(self.key(0), "SELECT" | "WITH") {
            Expr::Subquery(self.query()?)
        } else {
            self.expr()?
        };
        Ok(CreateFunction { name, mode, temporary, parameters, returns, comment, body })
    }

    pub(super) fn drop(&mut self) -> Result<StatementKind> {
        let temporary = self.eat_any(&["TEMPORARY", "TEMP"]);
        self.refuse(refuse::OBJECTS)?;
        let objects: &[_] = match temporary {
            true => &["FUNCTION", "VARIABLE", "VAR"],
            false => &["TABLE", "VIEW", "FUNCTION", "SCHEMA", "DATABASE", "NAMESPACE", "CATALOG"],
        };
        let object = self.key(0);
        if !self.eat_any(objects) {
            return Err(self.expected("what to drop"));
        }
        let if_exists = self.eat("IF EXISTS");
        if object.starts_with("VAR") {
            return Ok(Setting::DropVariable { name: self.variable_name()?, if_exists }.into());
        }
        let name = self.name()?;
        let change = match object {
            "TABLE" => {
                self.refuse_phrase(
                    "PURGE",
                    "DROP TABLE .. PURGE",
                    "drop the table, and then `VACUUM` it",
                )?;
                CatalogChange::DropTable { name, if_exists }
            }
            "VIEW" => CatalogChange::DropView { name, if_exists },
            "FUNCTION" => CatalogChange::DropFunction { name, if_exists, temporary },
            "CATALOG" => CatalogChange::DropCatalog { name, if_exists, cascade: self.cascade() },
            _ => CatalogChange::DropSchema { name, if_exists, cascade: self.cascade() },
        };
        Ok(change.into())
    }

    fn cascade(&mut self) -> bool {
        self.choose(&[("CASCADE", true), ("RESTRICT", false)]).unwrap_or(false)
    }

    pub(super) fn undrop(&mut self) -> Result<CatalogChange> {
        self.expect("TABLE")?;
        self.refuse_phrase("WITH ID", "UNDROP TABLE WITH ID", "give the table's name")?;
        self.name().map(CatalogChange::UndropTable)
    }
}
