//! What a query reads from: tables, their versions, subqueries, joins and pivots.

use sqlparser::ast::*;

use super::{Parser, node, syntax_error};
use crate::diagnostic::Result;
use crate::syntax::{AsOf, Name};

type JoinKind = fn(JoinConstraint) -> JoinOperator;

const JOINS: [(&str, JoinKind); 13] = [
    ("JOIN", JoinOperator::Inner),
    ("INNER JOIN", JoinOperator::Inner),
    ("LEFT JOIN", JoinOperator::LeftOuter),
    ("LEFT OUTER JOIN", JoinOperator::LeftOuter),
    ("RIGHT JOIN", JoinOperator::RightOuter),
    ("RIGHT OUTER JOIN", JoinOperator::RightOuter),
    ("FULL JOIN", JoinOperator::FullOuter),
    ("FULL OUTER JOIN", JoinOperator::FullOuter),
    ("LEFT SEMI JOIN", JoinOperator::LeftSemi),
    ("SEMI JOIN", JoinOperator::LeftSemi),
    ("LEFT ANTI JOIN", JoinOperator::LeftAnti),
    ("ANTI JOIN", JoinOperator::LeftAnti),
    ("CROSS JOIN", |constraint| match constraint {
        JoinConstraint::None => JoinOperator::CrossJoin(constraint),
        _ => JoinOperator::Inner(constraint),
    }),
];

impl Parser<'_> {
    pub(super) fn joined_table(&mut self) -> Result<TableWithJoins> {
        self.nested(|parser| {
            let mut table = TableWithJoins { relation: parser.table_factor()?, joins: Vec::new() };
            loop {
                if let Some(join) = parser.join()? {
                    table.joins.push(join);
                } else if parser.eat("PIVOT") {
                    table = TableWithJoins {
                        relation: parser.pivot(as_one(table))?,
                        joins: Vec::new(),
                    };
                } else if parser.eat("UNPIVOT") {
                    table = TableWithJoins {
                        relation: parser.unpivot(as_one(table))?,
                        joins: Vec::new(),
                    };
                } else {
                    return Ok(table);
                }
                parser.grow(1)?;
            }
        })
    }

    fn join(&mut self) -> Result<Option<Join>> {
        let natural = self.eat("NATURAL");
        let Some(kind) = self.choose(&JOINS) else {
            return if natural { Err(self.expected("`JOIN`")) } else { Ok(None) };
        };
        let relation = self.subtree(Self::table_factor)?;
        let constraint = if natural {
            JoinConstraint::Natural
        } else if self.eat("ON") {
            JoinConstraint::On(self.expr()?)
        } else if self.eat("USING") {
            JoinConstraint::Using(
                self.idents()?.into_iter().map(|column| vec![column].into()).collect(),
            )
        } else {
            JoinConstraint::None
        };
        Ok(Some(Join { relation, global: false, join_operator: kind(constraint) }))
    }

    pub(super) fn table_factor(&mut self) -> Result<TableFactor> {
        let lateral = self.eat("LATERAL");
        if self.sees_subquery() {
            let subquery = self.parens(Self::query)?;
            let (sample, alias) = self.sample_and_alias()?;
            Ok(TableFactor::Derived { lateral, subquery, alias, sample })
        } else if lateral {
            let name = self.name_parts()?.into();
            let args = self.paren_list0(Self::argument)?;
            Ok(TableFactor::Function {
                lateral,
                name,
                args,
                with_ordinality: false,
                alias: self.table_alias()?,
            })
        } else if self.sees("(")
            && matches!(self.key(1), "DESCRIBE" | "DESC")
            && matches!(self.key(2), "HISTORY" | "DETAIL")
        {
            let (function, args) = self.parens(Self::description)?;
            Ok(node::table(vec![function], Some(args), None, None, self.table_alias()?))
        } else if matches!(self.key(1), "DESCRIBE" | "DESC" | "SHOW")
            && self.sees("(")
            && self.peek(2).is_name()
        {
            Err(self
                .unsupported("SHOW, or this DESCRIBE, as a subquery")
                .help("run it as a statement of its own"))
        } else if self.sees("(") {
            let table_with_joins = Box::new(self.parens(Self::joined_table)?);
            Ok(match self.table_alias()? {
                None => as_one(*table_with_joins),
                alias => TableFactor::NestedJoin { table_with_joins, alias },
            })
        } else if self.sees("VALUES") && (self.starts_query(self.at) || self.key(1) == "-") {
            self.skip(1);
            Ok(derived(node::query(self.values()?), self.table_alias()?))
        } else {
            self.table()
        }
    }

    /// The tree has no place for `DESCRIBE HISTORY t` in FROM, so it becomes `describe_history('t')`.
    fn description(&mut self) -> Result<(Ident, Vec<FunctionArg>)> {
        let span = self.next().span;
        let is_history = self.next().key == "HISTORY";
        let table = self.name_or_path()?;
        let mut args = vec![node::string(table.to_string(), table.span)];
        if is_history && self.eat("LIMIT") {
            let versions: u64 = self.number("a number of versions")?;
            args.push(Expr::value(Value::Number(versions.to_string(), false)));
        }
        let function = if is_history { "describe_history" } else { "describe_detail" };
        Ok((Ident::with_span(span, function), args.into_iter().map(node::unnamed).collect()))
    }

    fn table(&mut self) -> Result<TableFactor> {
        if self.sees("STREAM") && (self.key(1) == "(" || matches!(self.key(2), "." | "(")) {
            return Err(self
                .unsupported("streaming reads")
                .help("read the table without STREAM, or load files with `COPY INTO`"));
        }
        let mut name = self.name_parts()?;
        let args = self.sees("(").then(|| self.paren_list0(Self::argument)).transpose()?;
        let as_of = if args.is_none() { self.version_of(&mut name)? } else { None };
        let version = as_of.map(|as_of| match as_of {
            AsOf::Version(number) => {
                TableVersion::VersionAsOf(Expr::value(Value::Number(number.to_string(), false)))
            }
            AsOf::Timestamp(time) => TableVersion::TimestampAsOf(*time),
        });
        let (sample, alias) = self.sample_and_alias()?;
        Ok(node::table(name, args, version, sample, alias))
    }

    /// The version that follows a table's name, or that its path ends with.
    pub(super) fn version_of(&mut self, name: &mut [Ident]) -> Result<Option<AsOf>> {
        let span = self.peek(0).span;
        if self.eat("@") {
            let as_of = version_suffix(&self.peek(0).text, span);
            let as_of = as_of.ok_or_else(|| {
                self.expected("a version such as `v3`, or a time as yyyyMMddHHmmssSSS")
            })?;
            self.skip(1);
            return Ok(Some(as_of));
        }
        if Name::from(&*name).path().is_some()
            && let Some((path, suffix)) = name[1].value.rsplit_once('@')
            && let Some(as_of) = version_suffix(suffix, name[1].span)
        {
            name[1].value = path.to_owned();
            return Ok(Some(as_of));
        }
        self.as_of()
    }

    pub(super) fn as_of(&mut self) -> Result<Option<AsOf>> {
        if self.eat_any(&[
            "VERSION AS OF",
            "FOR VERSION AS OF",
            "SYSTEM_VERSION AS OF",
            "FOR SYSTEM_VERSION AS OF",
        ]) {
            return Ok(Some(AsOf::Version(self.number("a version number")?)));
        }
        if self.eat_any(&[
            "TIMESTAMP AS OF",
            "FOR TIMESTAMP AS OF",
            "SYSTEM_TIME AS OF",
            "FOR SYSTEM_TIME AS OF",
        ]) {
            return Ok(Some(AsOf::Timestamp(Box::new(self.argument_value()?))));
        }
        Ok(None)
    }

    /// Spark has the sample first, and Databricks either.
    fn sample_and_alias(&mut self) -> Result<(Option<TableSampleKind>, Option<TableAlias>)> {
        let before = self.after("TABLESAMPLE", Self::sample)?;
        let alias = self.table_alias()?;
        self.refuse_table_options()?;
        if self.sees("VERSION AS OF") || self.sees("TIMESTAMP AS OF") {
            return Err(syntax_error("the version comes before the alias", self.peek(0).span)
                .help("write `t VERSION AS OF 1 AS a`"));
        }
        let sample =
            if before.is_some() { before } else { self.after("TABLESAMPLE", Self::sample)? };
        Ok((sample.map(|sample| TableSampleKind::BeforeTableAlias(Box::new(sample))), alias))
    }

    fn sample(&mut self) -> Result<TableSample> {
        self.refuse_phrase("( BUCKET", "sampling by bucket", "use `TABLESAMPLE (10 PERCENT)`")?;
        let quantity = self.parens(|parser| {
            let value = parser.expr()?;
            let unit = parser
                .choose(&[("PERCENT", TableSampleUnit::Percent), ("ROWS", TableSampleUnit::Rows)]);
            let unit = unit.ok_or_else(|| parser.expected("`PERCENT` or `ROWS`"))?;
            Ok(TableSampleQuantity { parenthesized: true, value, unit: Some(unit) })
        })?;
        let seed = self
            .after("REPEATABLE", |parser| parser.parens(|parser| parser.number::<u64>("a seed")))?
            .map(|seed| TableSampleSeed {
                modifier: TableSampleSeedModifier::Repeatable,
                value: Value::Number(seed.to_string(), false).into(),
            });
        let modifier = TableSampleModifier::TableSample;
        Ok(TableSample {
            modifier,
            name: None,
            quantity: Some(quantity),
            seed,
            bucket: None,
            offset: None,
        })
    }

    pub(super) fn table_alias(&mut self) -> Result<Option<TableAlias>> {
        let Some(name) = self.alias()? else {
            return Ok(None);
        };
        let columns = if self.sees("(") { self.idents()? } else { Vec::new() };
        Ok(Some(node::alias(name, columns, true)))
    }

    pub(super) fn lateral_view(&mut self) -> Result<LateralView> {
        let outer = self.eat("OUTER");
        let function = self.name_parts()?;
        let args = node::arguments(self.paren_list0(Self::argument)?, None);
        let name = self.sees_bare_alias().then(|| self.ident()).transpose()?;
        let has_columns = self.eat("AS") || self.sees_bare_alias();
        let lateral_col_alias = if has_columns { self.list(Self::ident)? } else { Vec::new() };
        self.grow(1)?;
        let lateral_view = Expr::Function(node::function(function, args));
        Ok(LateralView {
            lateral_view,
            lateral_view_name: Vec::from_iter(name).into(),
            lateral_col_alias,
            outer,
        })
    }

    fn pivot(&mut self, table: TableFactor) -> Result<TableFactor> {
        self.expect("(")?;
        let aggregate_functions = self.list(Self::aliased)?;
        self.expect("FOR")?;
        let value_column =
            if self.sees("(") { self.paren_list(Self::column)? } else { vec![self.column()?] };
        self.expect("IN")?;
        let value_source = PivotValueSource::List(self.paren_list(Self::aliased)?);
        self.expect(")")?;
        let (table, alias) = (Box::new(table), self.table_alias()?);
        Ok(TableFactor::Pivot {
            table,
            aggregate_functions,
            value_column,
            value_source,
            default_on_null: None,
            alias,
        })
    }

    fn unpivot(&mut self, table: TableFactor) -> Result<TableFactor> {
        let null_inclusion = self.choose(&[
            ("INCLUDE NULLS", NullInclusion::IncludeNulls),
            ("EXCLUDE NULLS", NullInclusion::ExcludeNulls),
        ]);
        self.expect("(")?;
        let value = if self.sees("(") {
            Expr::Tuple(self.paren_list(Self::column)?)
        } else {
            self.column()?
        };
        self.expect("FOR")?;
        let name = self.ident()?;
        self.expect("IN")?;
        let columns = self.paren_list(Self::aliased)?;
        self.expect(")")?;
        Ok(TableFactor::Unpivot {
            table: Box::new(table),
            value,
            name,
            columns,
            null_inclusion,
            alias: self.table_alias()?,
        })
    }

    pub(super) fn column(&mut self) -> Result<Expr> {
        let mut parts = self.path()?;
        Ok(if parts.len() == 1 {
            Expr::Identifier(parts.remove(0))
        } else {
            Expr::CompoundIdentifier(parts)
        })
    }

    fn aliased(&mut self) -> Result<ExprWithAlias> {
        Ok(ExprWithAlias { expr: self.expr()?, alias: self.alias()? })
    }
}

pub(super) fn derived(subquery: Box<Query>, alias: Option<TableAlias>) -> TableFactor {
    TableFactor::Derived { lateral: false, subquery, alias, sample: None }
}

fn as_one(table: TableWithJoins) -> TableFactor {
    if table.joins.is_empty() {
        table.relation
    } else {
        TableFactor::NestedJoin { table_with_joins: Box::new(table), alias: None }
    }
}

/// What follows the `@` in `t@v3` or `t@20240105100000000`.
fn version_suffix(suffix: &str, span: sqlparser::tokenizer::Span) -> Option<AsOf> {
    if let Some(number) = suffix.strip_prefix(['v', 'V']) {
        return number.parse().ok().map(AsOf::Version);
    }
    let time = chrono::NaiveDateTime::parse_from_str(suffix, "%Y%m%d%H%M%S%3f").ok()?;
    Some(AsOf::Timestamp(Box::new(node::string(time.to_string(), span))))
}
