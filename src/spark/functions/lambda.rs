//! Lambdas. A body is an expression of its own, evaluated on the elements of all rows at once.
//!
//! What it takes from the query around it, such as a column, becomes an argument of the call. So to
//! the plan a call with a lambda is an ordinary kernel.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_empty_array};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::LambdaVariable;
use datafusion::logical_expr::{Expr, ident};
use datafusion::physical_expr::PhysicalExpr;

use super::{Build, Call, Env, misplaced, resolve};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::spark::kernel::{kernel, volatile_kernel};
use crate::spark::typed::reads_rows;
use crate::spark::{Typed, compile};

pub enum Argument {
    Value(Typed),
    Lambda { parameters: usize },
}

/// Plans the body of the lambda that is the argument at an index, given its parameters' values.
type PlanBody<'a> = &'a mut dyn FnMut(usize, Vec<Typed>) -> Result<Typed>;

/// A call of a function that takes a lambda. A body takes each of `keys` from the query as a whole.
pub fn higher_order(
    name: &str,
    args: Vec<Argument>,
    keys: &[Expr],
    env: &Env,
    body: PlanBody,
) -> Result<Typed> {
    let split = |arg| match arg {
        Argument::Value(value) => (value, None),
        Argument::Lambda { parameters } => (Typed::null(&DataType::Null), Some(parameters)),
    };
    let (args, parameters) = args.into_iter().map(split).unzip();
    let (Build::HigherOrder(build), call) = resolve(name, args, env)? else {
        return Err(misplaced(name));
    };
    build(call, Lambdas { parameters, keys, body, bodies: Vec::new() })
}

/// The lambdas of a call.
pub struct Lambdas<'a> {
    /// For each argument that is a lambda still to be planned, how many parameters it has.
    parameters: Vec<Option<usize>>,
    keys: &'a [Expr],
    body: PlanBody<'a>,
    bodies: Vec<Expr>,
}

impl Lambdas<'_> {
    /// How many parameters the lambda at `index` has. `None` if the call has no lambda there.
    pub fn parameters(&self, index: usize) -> Option<usize> {
        self.parameters.get(index).copied().flatten()
    }

    /// Plans the lambda at `index`, for parameters of these types. `fit` checks or casts its result.
    pub fn plan(
        &mut self,
        call: &mut Call,
        index: usize,
        types: &[DataType],
        fit: impl FnOnce(Typed) -> Result<Typed>,
    ) -> Result<Lambda> {
        if self.parameters[index].take() != Some(types.len()) {
            let wanted = counted(types.len() as u64, "parameter");
            let message =
                format!("argument {} of `{}` must be a lambda with {wanted}", index + 1, call.name);
            return Err(Diagnostic::error(Code::TypeMismatch, message)
                .help("a lambda is written `x -> x + 1`, or `(a, b) -> a + b`"));
        }
        let lambda = Lambda::new(types, self.keys, &mut call.args, |values| {
            fit((self.body)(index, values)?)
        })?;
        self.bodies.push(lambda.body.clone());
        Ok(lambda)
    }

    /// The call as a function of whole arrays.
    pub fn kernel(
        self,
        call: Call,
        ty: DataType,
        run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<Typed> {
        if let Some(index) = self.parameters.iter().position(Option::is_some) {
            let message = format!("argument {} of `{}` may not be a lambda", index + 1, call.name);
            return Err(Diagnostic::error(Code::TypeMismatch, message));
        }
        Ok(kernel_with(call.name, &self.bodies, call.args, ty, run))
    }
}

/// A kernel that runs these bodies.
fn kernel_with(
    name: &str,
    bodies: &[Expr],
    args: Vec<Typed>,
    ty: DataType,
    run: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    // The name tells apart the calls that differ only in their bodies.
    let mut hasher = DefaultHasher::new();
    bodies.hash(&mut hasher);
    let name = format!("{name}_{:x}", hasher.finish());
    match bodies.iter().any(Expr::is_volatile) {
        true => volatile_kernel(&name, args, ty, move |arrays, _| run(arrays)),
        false => kernel(&name, args, ty, run),
    }
}

/// Whether a value may simply be written twice. A random one would differ, and large ones would
/// double at each level of nesting.
pub fn is_repeatable(value: &Typed) -> bool {
    let mut nodes = 0;
    let too_much = value.expr.exists(|node| {
        nodes += 1;
        Ok(nodes > 64 || node.is_volatile_node())
    });
    matches!(too_much, Ok(false))
}

/// An expression that may name `value` several times, and still has only one of it. It takes
/// each of `keys` from the query as a whole.
pub fn share(
    value: Typed,
    keys: &[Expr],
    body: impl FnOnce(Typed) -> Result<Typed>,
) -> Result<Typed> {
    if is_repeatable(&value) {
        return body(value);
    }
    let (types, mut args) = ([value.ty.clone()], vec![value]);
    let lambda = Lambda::new(&types, keys, &mut args, |mut values| body(values.remove(0)))?;
    let (bodies, ty) = ([lambda.body.clone()], lambda.ty.clone());
    Ok(kernel_with("with_value", &bodies, args, ty, move |args| {
        lambda.run(vec![args[0].clone()], args, &(0..args[0].len() as u32).collect())
    }))
}

/// Makes a body read each of its inputs from the column of that number, and adds those not yet listed.
fn read_inputs(body: Expr, keys: &[Expr], inputs: &mut Vec<Expr>) -> Result<Expr> {
    let body = body.transform_down(|part| {
        if !reads_rows(&part) && !keys.contains(&part) {
            return Ok(Transformed::no(part));
        }
        let number = inputs.iter().position(|input| *input == part).unwrap_or_else(|| {
            inputs.push(part);
            inputs.len() - 1
        });
        Ok(Transformed::new(ident(number.to_string()), true, TreeNodeRecursion::Jump))
    });
    Ok(body?.data)
}

pub struct Lambda {
    pub ty: DataType,
    body: Expr,
    /// Which arguments of the call it reads.
    captured: std::ops::Range<usize>,
    compiled: OnceLock<Result<Arc<dyn PhysicalExpr>>>,
}

impl Lambda {
    /// A lambda with parameters of these types. What its body takes from the query is added to `args`.
    fn new(
        types: &[DataType],
        keys: &[Expr],
        args: &mut Vec<Typed>,
        body: impl FnOnce(Vec<Typed>) -> Result<Typed>,
    ) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let variable = |ty: &DataType| {
            let name = SERIAL.fetch_add(1, Ordering::Relaxed).to_string();
            Typed::new(Expr::LambdaVariable(LambdaVariable::new(name, None)), ty.clone())
        };
        let variables: Vec<_> = types.iter().map(variable).collect();
        let Typed { expr, ty } = body(variables.clone())?;
        let mut inputs: Vec<_> = variables.into_iter().map(|variable| variable.expr).collect();
        let body = read_inputs(expr, keys, &mut inputs)?;
        let (variables, captured) = inputs.split_at(types.len());
        let holds_variable =
            |input: &Expr| matches!(input.exists(|part| Ok(variables.contains(part))), Ok(true));
        if captured.iter().any(holds_variable) {
            return Err(Diagnostic::unsupported(
                "a lambda's parameter in an aggregate, a window or a subquery",
            ));
        }
        let first = args.len();
        args.extend(captured.iter().map(|input| Typed::new(input.clone(), DataType::Null)));
        Ok(Self { ty, body, captured: first..args.len(), compiled: OnceLock::new() })
    }

    /// Its results for columns of parameters. `rows` says which row of the call's `args` each is from.
    pub fn run(
        &self,
        parameters: Vec<ArrayRef>,
        args: &[ArrayRef],
        rows: &UInt32Array,
    ) -> Result<ArrayRef> {
        if rows.is_empty() {
            return Ok(new_empty_array(&self.ty));
        }
        let mut inputs = parameters;
        inputs.extend(arrow::compute::take_arrays(&args[self.captured.clone()], rows, None)?);
        let field = |(number, input): (usize, &ArrayRef)| {
            Field::new(number.to_string(), input.data_type().clone(), true)
        };
        let schema =
            Arc::new(Schema::new(inputs.iter().enumerate().map(field).collect::<Vec<_>>()));
        let compiled = self
            .compiled
            .get_or_init(|| compile(self.body.clone(), &DFSchema::try_from(schema.clone())?));
        let batch = RecordBatch::try_new(schema, inputs)?;
        Ok(compiled.clone()?.evaluate(&batch)?.into_array(rows.len())?)
    }
}
