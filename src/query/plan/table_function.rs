//! The functions that stand in FROM: `range`, `read_files`, `table_changes` and the generators.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use itertools::Itertools;
use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Spanned};

use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::query::engine::Range;
use crate::query::expr::is_unbound;
use crate::query::load::{Loaded, Need, not_loaded};
use crate::query::scope::{Clause, Scope};
use crate::query::{Description, Planner, Relation, Source, invalid, node};
use crate::spark::{self, Kind};
use crate::store::Bound;
use crate::syntax::{Name, parse_name};
use crate::types::STRING;

impl Planner<'_> {
    pub(super) fn table_function(
        &mut self,
        name: &Name,
        args: &[FunctionArg],
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let name = name.parts.join(".").to_lowercase();
        match name.as_str() {
            "range" => self.range(&positional(args, 1..=4, "range([start,] end [, step])")?),
            "table_changes" => self.table_changes(&positional(
                args,
                2..=3,
                "table_changes('table', start [, end])",
            )?),
            "read_files" => self.read_files(args),
            // What the parser makes of `(DESCRIBE HISTORY t LIMIT n)` and `(DESCRIBE DETAIL t)`.
            "describe_history" => {
                let args = positional(args, 1..=2, "(DESCRIBE HISTORY table [LIMIT n])")?;
                let limit = args.get(1).map(|rows| self.row_count(rows, "LIMIT")).transpose()?;
                self.description(
                    args[0],
                    Description::History { limit: limit.map(i64::unsigned_abs) },
                )
            }
            "describe_detail" => self.description(
                positional(args, 1..=1, "(DESCRIBE DETAIL table)")?[0],
                Description::Detail,
            ),
            _ if matches!(spark::function_kind(&name), Some(Kind::Generator)) => {
                let args = self.plan_arguments(
                    &name,
                    args,
                    &Scope::new(&[], outer, Clause::plain("FROM")),
                )?;
                let made = self.generated(&name, args, false, &[])?;
                self.with_generated(Relation { plan: node::one_row(), columns: Vec::new() }, made)
            }
            _ => {
                let known = [
                    "range",
                    "read_files",
                    "table_changes",
                    "explode",
                    "posexplode",
                    "inline",
                    "stack",
                ];
                let help = did_you_mean(&name, known)
                    .unwrap_or_else(|| format!("FROM takes {}", known.join(", ")));
                Err(Diagnostic::error(
                    Code::UnknownFunction,
                    format!("there is no table function `{name}`"),
                )
                .help(help))
            }
        }
    }

    fn range(&mut self, args: &[&Expr]) -> Result<Relation> {
        let number = |arg: &&Expr| {
            let value = if is_unbound(arg) {
                ScalarValue::from(1)
            } else {
                self.plan_constant(arg, "an argument of `range`")?
            };
            match self.coerced(value, &DataType::Int64).map_err(|error| error.near(arg.span()))? {
                ScalarValue::Int64(Some(number)) => Ok(number),
                _ => Err(invalid("`range` does not take NULL").near(arg.span())),
            }
        };
        let range = match *args.iter().map(number).collect::<Result<Vec<_>>>()? {
            [_, _, 0, ..] => return Err(invalid("the step of `range` cannot be 0")),
            // A fourth argument is the number of Spark's tasks.
            [start, end, step, ..] => Range::new(start, end, step),
            [start, end] => Range::new(start, end, 1),
            [end] => Range::new(0, end, 1),
            [] => Range::new(0, 0, 1),
        };
        self.plan_scan("range", Arc::new(range))
    }

    fn table_changes(&mut self, args: &[&Expr]) -> Result<Relation> {
        let name = parse_name(&self.text(args[0], "the table of `table_changes`")?)
            .map_err(|error| error.near(args[0].span()))?;
        let from = self.version_or_time(args[1])?;
        let to = args.get(2).map(|end| self.version_or_time(end)).transpose()?;
        match self.source(Need::Changes { name, from, to, within: self.context.within.clone() })? {
            Source::Table(feed) => self.plan_table(&feed),
            Source::View(_) | Source::Frame(_) => Err(not_loaded()),
        }
    }

    fn description(&mut self, table: &Expr, what: Description) -> Result<Relation> {
        let name =
            Name { span: table.span(), ..parse_name(&self.text(table, "the table of DESCRIBE")?)? };
        let need = Need::Description { name, what, within: self.context.within.clone() };
        let Loaded::Rows(rows) = self.loads.get(need)? else { return Err(not_loaded()) };
        self.plan_batches(rows.schema(), vec![rows])
    }

    fn version_or_time(&mut self, bound: &Expr) -> Result<Bound> {
        let place = "a version of `table_changes`";
        let value = self.plan_constant(bound, place)?;
        // The value of a `:parameter` is text.
        let is_digits =
            value.try_as_str().flatten().is_some_and(|text| text.parse::<u64>().is_ok());
        match value.data_type().is_integer() || is_digits || is_unbound(bound) {
            true => Ok(Bound::Version(self.row_count(bound, place)? as u64)),
            false => self.time(bound),
        }
    }

    fn read_files(&mut self, args: &[FunctionArg]) -> Result<Relation> {
        let (mut paths, mut options) = (Vec::new(), Vec::new());
        for arg in args {
            match arg {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ }
                    if !name.value.eq_ignore_ascii_case("path") =>
                {
                    options
                        .push((name.value.clone(), self.text(value, "an option of `read_files`")?));
                }
                FunctionArg::Named { name: _, arg: FunctionArgExpr::Expr(path), operator: _ }
                | FunctionArg::Unnamed(FunctionArgExpr::Expr(path)) => {
                    paths.push(self.text(path, "the path of `read_files`")?)
                }
                _ => {
                    return Err(
                        invalid("`read_files` does not take `*`").help("put the path in quotes")
                    );
                }
            }
        }
        let path = paths.into_iter().exactly_one().map_err(|_| {
            invalid("`read_files` takes one path, and then options by name")
                .help("call it as read_files('data/*.csv', format => 'csv')")
        })?;
        self.plan_files(path, None, options)
    }

    fn text(&mut self, expr: &Expr, place: &'static str) -> Result<String> {
        if is_unbound(expr) {
            return Err(Diagnostic::error(
                Code::Variable,
                format!("{place} is {expr}, which has no value"),
            )
            .near(expr.span())
            .help("give it one with -v NAME=VALUE"));
        }
        let value = self.plan_constant(expr, place)?;
        let text = self.coerced(value, &STRING)?.try_as_str().flatten().map(String::from);
        text.ok_or_else(|| invalid(format!("{place} is NULL")).near(expr.span()))
    }
}

fn positional<'e>(
    args: &'e [FunctionArg],
    count: std::ops::RangeInclusive<usize>,
    usage: &str,
) -> Result<Vec<&'e Expr>> {
    let exprs = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let exprs = exprs.collect::<Option<Vec<_>>>().filter(|exprs| count.contains(&exprs.len()));
    exprs.ok_or_else(|| {
        Diagnostic::error(Code::TypeMismatch, "the function does not take these arguments")
            .help(format!("call it as {usage}"))
    })
}
