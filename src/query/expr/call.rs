//! Calls: which kind of function a name is, and where that kind may stand.

use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr as Planned;
use itertools::Itertools;
use sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    NullTreatment,
};

use super::name::own_name;
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, invalid};
use crate::spark::{self, Argument, Clauses, Kind, Typed};
use crate::syntax::{Name, star_except, to_sql};
use crate::types::{STRING, same_name};

impl Planner<'_> {
    pub(super) fn call(&mut self, function: &Function, scope: &Scope) -> Result<Typed> {
        let name = function_name(function);
        let kind = name.and_then(spark::function_kind);
        let (Some(name), Some(kind)) = (name, kind) else {
            return match name.map(str::to_ascii_lowercase).as_deref() {
                Some(name @ ("grouping" | "grouping_id")) => {
                    self.grouping(name, plain_arguments(function)?, scope)
                }
                _ => self.call_routine(
                    &Name::from(&function.name),
                    plain_arguments(function)?,
                    scope,
                ),
            };
        };
        match kind {
            // `current_date` and its kin are columns too, where there is one of that name.
            Kind::Scalar
                if function.args == FunctionArguments::None && scope.find(&[name])?.is_some() =>
            {
                self.resolve(&[name], scope)
            }
            Kind::Scalar if same_name(name, "arrays_zip") => {
                self.arrays_zip(name, plain_arguments(function)?, scope)
            }
            Kind::Scalar if same_name(name, "mask") => {
                self.mask_call(plain_arguments(function)?, scope)
            }
            Kind::Scalar => {
                let args = self.scalar_arguments(name, plain_arguments(function)?, scope)?;
                spark::scalar_with_keys(name, args, scope.keys, &self.env)
            }
            Kind::HigherOrder => self.higher_order(name, plain_arguments(function)?, scope),
            Kind::Aggregate | Kind::Window => self.aggregate_call(name, function, scope),
            // A time window has made its rows already, in a column that is named by its call.
            Kind::Generator if let Some(window) = scope.find(&[&to_sql(function)])? => {
                Ok(window.attribute.value.clone())
            }
            Kind::Generator => {
                Err(invalid(format!("`{name}` makes rows, so it cannot be part of an expression"))
                    .help("make it a whole item of SELECT in a subquery, or use LATERAL VIEW"))
            }
        }
    }

    pub(in crate::query) fn built_in(&self, name: &str, args: Vec<Typed>) -> Result<Typed> {
        spark::scalar(name, args, &self.env)
    }

    fn scalar_arguments(
        &mut self,
        name: &str,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Vec<Typed>> {
        match args {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(unit))), rest @ ..]
                if spark::takes_unit(name, args.len()) =>
            {
                Ok([vec![Typed::string(&unit.value)], self.plan_arguments(name, rest, scope)?]
                    .concat())
            }
            _ => self.plan_arguments(name, args, scope),
        }
    }

    /// The one built-in function whose arguments are often given by name.
    fn mask_call(&mut self, args: &[FunctionArg], scope: &Scope) -> Result<Typed> {
        const NAMES: [&str; 5] = ["str", "upperChar", "lowerChar", "digitChar", "otherChar"];
        let given = self.named_arguments("mask", &NAMES, args, scope)?;
        let defaults = [None, Some("X"), Some("x"), Some("n"), None]
            .into_iter()
            .chain(std::iter::repeat(None));
        let default = |text: Option<&str>| text.map_or_else(|| Typed::null(&STRING), Typed::string);
        if given[0].is_none() {
            return Err(invalid("`mask` needs a string").help("call it as mask(str)"));
        }
        self.built_in(
            "mask",
            given
                .into_iter()
                .zip(defaults)
                .map(|(value, text)| value.unwrap_or_else(|| default(text)))
                .collect(),
        )
    }

    /// A call's arguments in the order of these parameters, with `None` for those that it leaves out.
    pub(super) fn named_arguments(
        &mut self,
        function: &str,
        parameters: &[&str],
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Vec<Option<Typed>>> {
        let mut given = vec![None; parameters.len().max(args.len())];
        for (position, arg) in args.iter().enumerate() {
            let (position, expr) = match arg {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), operator: _ } => {
                    let position =
                        parameters.iter().position(|known| same_name(known, &name.value));
                    let unknown = || {
                        Diagnostic::error(
                            Code::TypeMismatch,
                            format!("`{function}` has no parameter `{}`", name.value),
                        )
                        .near(name.span)
                        .help(format!("call it as {function}({})", parameters.join(", ")))
                        .maybe_help(did_you_mean(&name.value, parameters))
                    };
                    (position.ok_or_else(unknown)?, expr)
                }
                other => (position, positional(function, other)?),
            };
            if given[position].replace(self.plan_expr(expr, scope)?).is_some() {
                return Err(invalid(format!(
                    "argument {} of `{function}` is given twice",
                    position + 1
                )));
            }
        }
        Ok(given)
    }

    /// Its fields are named after its arguments.
    fn arrays_zip(&mut self, name: &str, args: &[FunctionArg], scope: &Scope) -> Result<Typed> {
        let named = args.iter().map(|arg| {
            let array = positional(name, arg)?;
            Ok((own_name(array).map(String::from), self.plan_expr(array, scope)?))
        });
        spark::arrays_zip(named.collect::<Result<_>>()?, &self.env)
    }

    /// Arguments by position, where `*` stands for all its columns.
    pub(in crate::query) fn plan_arguments(
        &mut self,
        name: &str,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Vec<Typed>> {
        let mut planned = Vec::new();
        for arg in args {
            let starred = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => self.star(&[], scope)?,
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    self.star(&Name::from(table).parts, scope)?
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))
                    if let Some((qualifier, except)) = star_except(expr) =>
                {
                    self.star_but(&qualifier, &except, scope)?
                }
                other => {
                    planned.push(self.plan_expr(positional(name, other)?, scope)?);
                    continue;
                }
            };
            planned.extend(starred.into_iter().map(|column| column.value));
        }
        Ok(planned)
    }

    fn higher_order(&mut self, name: &str, args: &[FunctionArg], scope: &Scope) -> Result<Typed> {
        let exprs: Vec<_> = args.iter().map(|arg| positional(name, arg)).try_collect()?;
        let args = exprs.iter().map(|expr| match expr {
            Expr::Lambda(lambda) => Ok(Argument::Lambda { parameters: lambda.params.len() }),
            value => self.plan_expr(value, scope).map(Argument::Value),
        });
        let (args, env) = (args.try_collect()?, self.env.clone());
        spark::higher_order(name, args, scope.keys, &env, &mut |position, values| {
            let Some(Expr::Lambda(lambda)) = exprs.get(position) else {
                return Err(Diagnostic::internal("an argument was taken for a lambda"));
            };
            let names = lambda.params.iter().map(|parameter| &parameter.name.value);
            if let Some(name) = names.clone().duplicates_by(|name| name.to_lowercase()).next() {
                return Err(invalid(format!("the lambda has two parameters named `{name}`")));
            }
            let variables =
                names.zip(values).map(|(name, value)| Attribute::new(name, value)).collect_vec();
            self.plan_expr(
                &lambda.body,
                &scope.behind(&variables).within(Clause { in_lambda: true, ..scope.clause }),
            )
        })
    }

    fn aggregate_call(&mut self, name: &str, function: &Function, scope: &Scope) -> Result<Typed> {
        let Function {
            name: _,
            uses_odbc_syntax: _,
            parameters: _,
            args: _,
            filter,
            null_treatment,
            over,
            within_group,
        } = function;
        let inner = match over {
            Some(_) if scope.clause.windows => *scope,
            None if scope.clause.aggregates => {
                scope.aggregated.unwrap_or(scope).within(Clause::plain("an aggregate"))
            }
            _ => return Err(misplaced(name, over.is_some(), scope.clause)),
        };
        let (args, distinct) = arguments(function);
        let args = match args {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if same_name(name, "count") && !distinct =>
            {
                Vec::new()
            }
            [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table))]
                if same_name(name, "count") && !distinct =>
            {
                return Err(invalid(format!(
                    "count({table}.*) would leave out each row that has a NULL"
                ))
                .help("write count(*), or count a column"));
            }
            [] if same_name(name, "count") => {
                return Err(invalid("`count` needs an argument").help("write count(*)"));
            }
            args => self.plan_arguments(name, args, &inner)?,
        };
        let clauses = Clauses {
            distinct,
            filter: filter
                .as_ref()
                .map(|filter| self.plan_condition(filter, &inner))
                .transpose()?,
            ignore_nulls: null_treatment.map(|treatment| treatment == NullTreatment::IgnoreNulls),
            within_group: self.sort_keys(within_group, &inner)?,
            over: over.as_ref().map(|over| self.over(over, &inner)).transpose()?,
        };
        let value = spark::aggregate(name, args, clauses, &self.env)?;
        self.defer_windows(name, value)
    }

    /// A stand-in, which the grouping replaces once it knows its sets.
    fn grouping(&mut self, name: &str, args: &[FunctionArg], scope: &Scope) -> Result<Typed> {
        if !scope.clause.aggregates {
            return Err(misplaced(name, false, scope.clause));
        }
        let inner = scope.aggregated.unwrap_or(scope).within(Clause::plain("a grouping function"));
        let args = self.plan_arguments(name, args, &inner)?;
        let ty = match (name, args.len()) {
            ("grouping", 1) => DataType::Int8,
            ("grouping", _) => {
                return Err(
                    invalid("`grouping` takes one column").help("use `grouping_id` for several")
                );
            }
            _ => DataType::Int64,
        };
        Ok(spark::kernel(GROUPING, args, ty, |_| {
            Err(Diagnostic::internal("a grouping function was left in a plan"))
        }))
    }
}

const GROUPING: &str = "grouping";

/// Whether this is the stand-in for `grouping(..)` or `grouping_id(..)`.
pub fn is_grouping(expr: &Planned) -> bool {
    matches!(expr, Planned::ScalarFunction(call) if call.name() == GROUPING)
}

fn misplaced(name: &str, is_window: bool, clause: Clause) -> Diagnostic {
    let (kind, better) =
        if is_window { ("window function", "QUALIFY") } else { ("aggregate", "HAVING") };
    let help = match clause.name {
        "WHERE" | "HAVING" => format!("filter on it with {better}"),
        _ => "compute it in a subquery".to_string(),
    };
    invalid(format!("the {kind} `{name}` cannot stand in {}", clause.name)).help(help)
}

/// The name of a function that may be built in.
pub fn function_name(function: &Function) -> Option<&str> {
    let parts = function.name.0.iter().filter_map(|part| part.as_ident()).collect_vec();
    match parts[..] {
        [name] => Some(&name.value),
        [system, builtin, name]
            if same_name(&system.value, "system") && same_name(&builtin.value, "builtin") =>
        {
            Some(&name.value)
        }
        _ => None,
    }
}

/// A call's arguments, and whether DISTINCT comes before them.
pub fn arguments(function: &Function) -> (&[FunctionArg], bool) {
    match &function.args {
        FunctionArguments::List(list) => {
            (&list.args, list.duplicate_treatment == Some(DuplicateTreatment::Distinct))
        }
        FunctionArguments::None | FunctionArguments::Subquery(_) => (&[], false),
    }
}

/// The arguments of a call that may have none of an aggregate's clauses.
pub fn plain_arguments(function: &Function) -> Result<&[FunctionArg]> {
    let Function {
        name,
        uses_odbc_syntax: _,
        parameters: _,
        args: _,
        filter,
        null_treatment,
        over,
        within_group,
    } = function;
    let (args, distinct) = arguments(function);
    let clauses = [
        (distinct, "DISTINCT"),
        (filter.is_some(), "FILTER"),
        (null_treatment.is_some(), "IGNORE NULLS"),
        (over.is_some(), "OVER"),
        (!within_group.is_empty(), "WITHIN GROUP"),
    ];
    match (clauses.iter().find(|(present, _)| *present), function_name(function)) {
        (None, _) => Ok(args),
        (Some(_), Some(name)) if spark::function_kind(name).is_none() => {
            Err(spark::unknown_function(name))
        }
        (Some((_, clause)), _) => {
            Err(invalid(format!("`{name}` is not an aggregate, so it takes no {clause}")))
        }
    }
}

fn positional<'e>(function: &str, arg: &'e FunctionArg) -> Result<&'e Expr> {
    match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(_) => Err(invalid(format!("`{function}` does not take `*`"))),
        FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => {
            Err(Diagnostic::unsupported(format_args!("named arguments of `{function}`"))
                .help("give them by position"))
        }
    }
}
