//! `INSERT`, `UPSERT`, `UPDATE`, `DELETE`, `TRUNCATE` and `COPY INTO`, and `WITH` in front of a write.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Ident, Query, SetExpr, VisitorMut, With};
use sqlparser::tokenizer::Span;

use super::{Parser, node, syntax_error};
use crate::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::syntax::statement::*;
use crate::syntax::walk;

impl Parser<'_> {
    /// A query or a write that starts with `WITH`.
    pub(super) fn with_statement(&mut self) -> Result<StatementKind> {
        let with = self.with()?;
        let Some(mut write) = self.row_write()? else {
            return self.query_after(with).map(StatementKind::Query);
        };
        if let Some(with) = with {
            Prefix { with, depth: 0 }.write(&mut write.kind);
        }
        Ok(write.into())
    }

    /// The statements that `WITH` may stand in front of.
    pub(super) fn row_write(&mut self) -> Result<Option<Write>> {
        let rules = [
            ("INSERT", Self::insert as fn(&mut Self) -> Result<Write>),
            ("MERGE", Self::merge),
            ("UPSERT", Self::upsert),
            ("UPDATE", Self::update),
            ("DELETE", Self::delete),
        ];
        self.choose(&rules).map(|rule| rule(self)).transpose()
    }

    fn insert(&mut self) -> Result<Write> {
        let schema_evolution = self.eat("WITH SCHEMA EVOLUTION");
        let mode =
            self.choose(&[("INTO", InsertMode::Append), ("OVERWRITE", InsertMode::Overwrite)]);
        let mut mode = mode.ok_or_else(|| self.expected("`INTO` or `OVERWRITE`"))?;
        if self.sees("LOCAL DIRECTORY")
            || self.sees("DIRECTORY") && (self.sees_string(1) || self.key(1) == "USING")
        {
            return Err(self
                .unsupported("INSERT OVERWRITE DIRECTORY")
                .help("run the query with `--format csv`, and redirect its output"));
        }
        self.eat("TABLE");
        let table = self.name()?;
        self.refuse_table_options()?;
        let partition = self.partition()?;
        let columns = if self.eat("BY NAME") {
            InsertColumns::ByName
        } else if self.sees("(") && !self.sees_subquery() {
            InsertColumns::Listed(self.idents()?)
        } else {
            InsertColumns::ByPosition
        };
        for phrase in ["REPLACE USING", "REPLACE ON"] {
            self.refuse_phrase(
                phrase,
                phrase,
                "use `REPLACE WHERE`, `INSERT OVERWRITE t PARTITION (..)` or `MERGE`",
            )?;
        }
        if mode == InsertMode::Append && partition.is_empty() && self.eat("REPLACE WHERE") {
            mode = InsertMode::ReplaceWhere(Box::new(self.expr()?));
        }
        Ok(Write {
            table,
            kind: WriteKind::Insert(Insert {
                mode,
                schema_evolution,
                partition,
                columns,
                query: self.query()?,
            }),
        })
    }

    pub(super) fn partition(&mut self) -> Result<Vec<PartitionValue>> {
        if !self.eat("PARTITION") {
            return Ok(Vec::new());
        }
        self.paren_list(|parser| {
            Ok(PartitionValue { column: parser.ident()?, value: parser.after("=", Self::expr)? })
        })
    }

    fn upsert(&mut self) -> Result<Write> {
        self.expect("INTO")?;
        let table = self.name()?;
        let keys = self.idents_after("KEY")?;
        let update = self.idents_after("UPDATE")?;
        let insert_only = self.idents_after("INSERT ONLY")?;
        Ok(Write {
            table,
            kind: WriteKind::Upsert(Upsert { keys, update, insert_only, query: self.query()? }),
        })
    }

    fn update(&mut self) -> Result<Write> {
        let table = self.name()?;
        let alias = self.target_alias()?;
        self.expect("SET")?;
        let assignments = self.list(Self::assignment)?;
        self.refuse_phrase("FROM", "UPDATE .. FROM", "use `MERGE INTO`")?;
        let filter = self.after("WHERE", Self::expr)?;
        Ok(Write { table, kind: WriteKind::Update(Update { alias, assignments, filter }) })
    }

    pub(super) fn assignment(&mut self) -> Result<Assignment> {
        let target = self.path()?;
        self.expect("=")?;
        Ok(Assignment { target, value: self.expr()? })
    }

    fn delete(&mut self) -> Result<Write> {
        self.expect("FROM")?;
        let table = self.name()?;
        let alias = self.target_alias()?;
        self.refuse_phrase("USING", "DELETE .. USING", "use `WHERE EXISTS (..)`, or `MERGE INTO`")?;
        let filter = (self.eat("WHERE") && !self.at_end()).then(|| self.expr()).transpose()?;
        Ok(Write { table, kind: WriteKind::Delete(Delete { alias, filter }) })
    }

    pub(super) fn target_alias(&mut self) -> Result<Option<Ident>> {
        if self.sees("@") || self.sees("VERSION AS OF") || self.sees("TIMESTAMP AS OF") {
            return Err(syntax_error("an earlier version cannot be changed", self.peek(0).span)
                .help("`RESTORE` it first"));
        }
        let alias = self.alias()?;
        self.refuse_table_options()?;
        Ok(alias)
    }

    pub(super) fn truncate(&mut self) -> Result<Write> {
        self.eat("TABLE");
        Ok(Write {
            table: self.name()?,
            kind: WriteKind::Truncate { partition: self.partition()? },
        })
    }

    pub(super) fn copy_into(&mut self) -> Result<Write> {
        self.expect("INTO")?;
        let table = self.name()?;
        self.refuse_phrase(
            "BY POSITION",
            "COPY INTO .. BY POSITION",
            "list the table's columns: `COPY INTO t (a, b)`",
        )?;
        let columns = if self.sees("(") { self.idents()? } else { Vec::new() };
        self.expect("FROM")?;
        let projection = self.after("( SELECT", |parser| {
            let projection = parser.list(Self::select_item)?;
            parser.expect("FROM").map(|()| projection)
        })?;
        let span = self.peek(0).span;
        let path = self.string()?;
        self.refuse_phrase(
            "WITH",
            "credentials in a statement",
            "writ takes credentials from the environment",
        )?;
        if projection.is_some() {
            self.expect(")")?;
        }
        self.expect("FILEFORMAT")?;
        self.eat("=");
        let format = self.file_format()?;
        self.refuse_phrase("VALIDATE", "COPY INTO .. VALIDATE", "write `DRY RUN COPY INTO ..`")?;
        let files =
            self.after("FILES =", |parser| parser.paren_list(Self::string))?.unwrap_or_default();
        let pattern = if files.is_empty() { self.after("PATTERN =", Self::string)? } else { None };
        let (format_options, [force, merge_schema]) = self.copy_options(&format)?;
        let source = node::read_files(&path, &format, &format_options, span);
        let query = node::query(node::select_from(span, projection, source));
        let copy = CopyInto {
            columns,
            query,
            path,
            format,
            files,
            pattern,
            format_options,
            force,
            merge_schema,
        };
        Ok(Write { table, kind: WriteKind::CopyInto(copy) })
    }

    /// `FORMAT_OPTIONS`, and `force` and `mergeSchema` of `COPY_OPTIONS`, in either order.
    fn copy_options(&mut self, format: &str) -> Result<(Properties, [bool; 2])> {
        let mut options = self.after("FORMAT_OPTIONS", Self::properties)?;
        let (start, mut flags) = (self.peek(0).span, [false; 2]);
        for (key, value) in self.after("COPY_OPTIONS", Self::properties)?.unwrap_or_default() {
            set_copy_option(&mut flags, &key, &value, self.span_from(start))?;
        }
        if options.is_none() {
            options = self.after("FORMAT_OPTIONS", Self::properties)?;
        }
        let mut options = options.unwrap_or_default();
        // Unlike `read_files`, this statement infers no CSV column's type unless it is asked to.
        let is_about_inference = |key: &str| key.to_ascii_lowercase().starts_with("infer");
        if format == "csv" && !options.iter().any(|(key, _)| is_about_inference(key)) {
            options.push(("inferSchema".to_owned(), "false".to_owned()));
        }
        Ok((options, flags))
    }

    /// `csv`, `json` or `parquet`.
    pub(super) fn file_format(&mut self) -> Result<String> {
        let format = self.peek(0).text.to_lowercase();
        if !self.peek(0).is_name() && !self.sees_string(0) {
            return Err(self.expected("a file format"));
        }
        if !self.is_unbound() && !matches!(format.as_str(), "csv" | "json" | "parquet") {
            return Err(self
                .unsupported(format_args!("the file format `{format}`"))
                .help("writ reads CSV, JSON and PARQUET"));
        }
        self.skip(1);
        Ok(format)
    }
}

fn set_copy_option(
    [force, merge_schema]: &mut [bool; 2],
    key: &str,
    value: &str,
    span: Span,
) -> Result<()> {
    let flag = match key.to_lowercase().as_str() {
        "force" => force,
        "mergeschema" => merge_schema,
        _ => {
            return Err(Diagnostic::unsupported(format_args!("the copy option `{key}`"))
                .near(span)
                .help("the options are `force` and `mergeSchema`")
                .maybe_help(did_you_mean(key, ["force", "mergeSchema"])));
        }
    };
    *flag = match value.to_lowercase().parse() {
        Ok(flag) => flag,
        // A variable, which is checked once it has its value.
        Err(_) if value.starts_with([':', '$']) => false,
        Err(_) => {
            return Err(syntax_error(format!("`{key}` cannot be `{value}`"), span)
                .help("it is 'true' or 'false'"));
        }
    };
    Ok(())
}

/// Puts a `WITH` clause in front of each outermost query.
struct Prefix {
    with: With,
    depth: usize,
}

impl Prefix {
    fn write(&mut self, write: &mut WriteKind) {
        let mut exprs: Vec<&mut Expr> = Vec::new();
        fn values(assignments: &mut [Assignment]) -> impl Iterator<Item = &mut Expr> {
            assignments.iter_mut().map(|assignment| &mut assignment.value)
        }
        match write {
            WriteKind::Insert(insert) => {
                self.query(&mut insert.query);
                exprs
                    .extend(insert.partition.iter_mut().flat_map(|partition| &mut partition.value));
                if let InsertMode::ReplaceWhere(filter) = &mut insert.mode {
                    exprs.push(filter);
                }
            }
            WriteKind::Upsert(upsert) => self.query(&mut upsert.query),
            WriteKind::Update(update) => {
                exprs.extend(values(&mut update.assignments).chain(&mut update.filter))
            }
            WriteKind::Delete(delete) => exprs.extend(&mut delete.filter),
            WriteKind::Merge(merge) => {
                self.query(&mut merge.source);
                exprs.push(&mut merge.on);
                for clause in &mut merge.clauses {
                    exprs.extend(&mut clause.condition);
                    if let MergeAction::Update(assignments) | MergeAction::Insert(assignments) =
                        &mut clause.action
                    {
                        exprs.extend(values(assignments));
                    }
                }
            }
            _ => {}
        }
        for expr in exprs {
            _ = walk(expr, self);
        }
    }

    fn query(&self, query: &mut Query) {
        if query.with.is_some() {
            let inner = std::mem::replace(
                query,
                *node::query(SetExpr::Select(node::select(Span::empty(), vec![], vec![]))),
            );
            *query.body = SetExpr::Query(Box::new(inner));
        }
        query.with = Some(self.with.clone());
    }
}

impl VisitorMut for Prefix {
    type Break = Diagnostic;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Diagnostic> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Diagnostic> {
        self.depth -= 1;
        if self.depth == 0 {
            self.query(query);
        }
        ControlFlow::Continue(())
    }
}
