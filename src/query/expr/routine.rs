//! Functions written in SQL. A call is replaced by the body, so the optimizer sees through it.

use arrow::datatypes::DataType;
use itertools::Itertools;
use sqlparser::ast::FunctionArg;

use crate::catalog::Function;
use crate::diagnostic::{Code, Diagnostic, Result, counted, did_you_mean};
use crate::query::load::{Loaded, Need};
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, node};
use crate::spark::{self, Typed};
use crate::syntax::{Name, Parameter};
use crate::types::type_name;

/// The most nodes that one call may grow to. A body that names a parameter twice doubles it.
const MAX_NODES: usize = 500_000;

impl Planner<'_> {
    pub(super) fn call_routine(
        &mut self,
        name: &Name,
        args: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Typed> {
        let need = Need::Function { name: name.clone(), within: self.context.within.clone() };
        let Loaded::Function(Some(function)) = self.loads.get(need)? else {
            let (unknown, known) =
                (spark::unknown_function(&name.parts.join(".")), self.sources.function_names());
            let nearest = known
                .iter()
                .find(|known| did_you_mean(name.last(), known.rsplit('.').next()).is_some());
            let help = nearest
                .filter(|_| unknown.help.is_none())
                .map(|known| format!("did you mean `{known}`?"));
            return Err(unknown.maybe_help(help));
        };
        let parameters =
            function.parameters.iter().map(|parameter| parameter.name.value.as_str()).collect_vec();
        let given = self.named_arguments(&function.name.to_string(), &parameters, args, scope)?;
        self.inline(&function, given, scope)
    }

    /// The body of a function, for these arguments. One that is absent takes its default.
    pub(in crate::query) fn inline(
        &mut self,
        function: &Function,
        args: Vec<Option<Typed>>,
        caller: &Scope,
    ) -> Result<Typed> {
        let Function { name, parameters, returns, body, scope, comment: _, origin: _ } = function;
        if args.len() > parameters.len() {
            return Err(miscounted(
                function,
                format!("does not take {}", counted(args.len() as u64, "argument")),
            ));
        }
        let clause =
            Clause { in_lambda: caller.clause.in_lambda, ..Clause::plain("a function's body") };
        let context = self.context.entering("function", name, Some(scope))?;
        let value = self.inside(context, |planner| {
            let mut bound = Vec::new();
            for (parameter, arg) in
                parameters.iter().zip(args.into_iter().chain(std::iter::repeat(None)))
            {
                let value = planner.argument(function, parameter, arg)?;
                let value = planner.share(&parameter.name.value, value, caller);
                bound.push(Attribute {
                    qualifier: name.parts.clone(),
                    ..Attribute::new(&parameter.name.value, value)
                });
            }
            let mut parameters = Scope::new(&bound, None, clause);
            parameters.keys = caller.keys;
            let value = planner.plan_expr(body, &parameters);
            value.map_err(|error| planner.context.blame(error))
        })?;
        if node::size(&value.expr) > MAX_NODES {
            return Err(Diagnostic::error(
                Code::TooLarge,
                format!("the call of `{name}` grows too large"),
            )
            .help("nest fewer calls, or compute some in a subquery"));
        }
        match returns {
            Some(ty) => self.stored(value, &ty.to_arrow(), format_args!("the result of `{name}`")),
            None => Ok(value),
        }
    }

    fn argument(
        &mut self,
        function: &Function,
        parameter: &Parameter,
        given: Option<Typed>,
    ) -> Result<Typed> {
        let Parameter { name, ty, default, comment: _ } = parameter;
        let value = match (given, default) {
            (Some(value), _) => value,
            (None, Some(default)) => {
                self.plan_expr(default, &Scope::new(&[], None, Clause::plain("a default")))?
            }
            (None, None) => {
                return Err(miscounted(function, format!("needs a value for `{}`", name.value)));
            }
        };
        self.stored(value, &ty.to_arrow(), format_args!("`{}` of `{}`", name.value, function.name))
    }

    fn stored(&self, value: Typed, ty: &DataType, what: std::fmt::Arguments) -> Result<Typed> {
        if !spark::can_store(&value.ty, ty) {
            let message = format!("{what} must be {}, not {}", type_name(ty), type_name(&value.ty));
            return Err(Diagnostic::error(Code::TypeMismatch, message).help("cast the value"));
        }
        spark::cast(value, ty, spark::CastMode::Ansi, self.env.zone)
    }
}

fn miscounted(function: &Function, fault: String) -> Diagnostic {
    let name = &function.name;
    let parameters = function
        .parameters
        .iter()
        .map(|parameter| format!("{} {}", parameter.name, parameter.ty))
        .join(", ");
    Diagnostic::error(Code::TypeMismatch, format!("`{name}` {fault}"))
        .help(format!("call it as {name}({parameters})"))
}
