//! AND and OR that evaluate an operand only on the rows that those before it leave open.
//!
//! DataFusion evaluates both sides on the whole batch, so `x <> 0 AND 1 / x > 2` would divide by
//! zero. A chain in which that could happen becomes one kernel, whose arguments are the columns
//! that the chain reads.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{and_kleene, or_kleene};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{split_binary, split_binary_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, ident};
use datafusion::physical_expr::PhysicalExpr;
use foldhash::HashMap;

use super::may_fail;
use crate::diagnostic::Result;
use crate::spark::kernel::volatile_kernel;
use crate::spark::typed::reads_rows;
use crate::spark::{Typed, compile};

/// Guards every chain of a plan. This comes after the optimizer, which needs plain conjunctions to
/// find join keys and filters for scans.
pub fn short_circuit(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        if let LogicalPlan::TableScan(_) = plan {
            return Ok(Transformed::no(plan));
        }
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(guard_all(expr)?.update_data(|expr| name.restore(expr)))
        })
    });
    Ok(rewritten?.data)
}

/// [`short_circuit`] for one expression.
pub fn guard_all(expr: Expr) -> datafusion::error::Result<Transformed<Expr>> {
    expr.transform_down(|expr| match expr {
        Expr::BinaryExpr(BinaryExpr {
            left: _,
            op: op @ (Operator::And | Operator::Or),
            right: _,
        }) if split_binary(&expr, op).into_iter().skip(1).any(may_fail) => {
            Ok(Transformed::yes(chain(op, split_binary_owned(expr, op))?))
        }
        other => Ok(Transformed::no(other)),
    })
}

fn chain(op: Operator, operands: Vec<Expr>) -> Result<Expr> {
    let mut inputs = HashMap::default();
    let operands = operands.into_iter().map(|operand| Operand::new(operand, &mut inputs));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let mut inputs = Vec::from_iter(inputs);
    inputs.sort_by_key(|(_, number)| *number);
    let args = inputs.into_iter().map(|(input, _)| Typed::new(input, DataType::Null)).collect();
    // As a volatile kernel it is never taken for another chain of the same columns.
    let name = format!("{}_in_order", op.to_string().to_lowercase());
    let run = move |arrays: &[ArrayRef], rows| run(&operands, op == Operator::Or, arrays, rows);
    Ok(volatile_kernel(&name, args, DataType::Boolean, run).expr)
}

fn run(operands: &[Operand], is_or: bool, arrays: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    let mut result = BooleanArray::from(vec![!is_or; rows]);
    for operand in operands {
        let open = if is_or { !result.values() } else { result.values().clone() };
        let open = match result.nulls() {
            Some(known) => &open | &!known.inner(),
            None => open,
        };
        if open.count_set_bits() == 0 {
            break;
        }
        let value = operand.evaluate(arrays, &BooleanArray::new(open, None))?;
        result = if is_or { or_kleene } else { and_kleene }(&result, value.as_boolean())?;
    }
    Ok(Arc::new(result))
}

struct Operand {
    /// It reads each of the kernel's arguments from a column named by that one's number.
    expr: Expr,
    arguments: Vec<usize>,
    may_fail: bool,
    compiled: OnceLock<Result<Compiled>>,
}

type Compiled = (Arc<Schema>, Arc<dyn PhysicalExpr>);

impl Operand {
    fn new(expr: Expr, inputs: &mut HashMap<Expr, usize>) -> Result<Self> {
        let mut arguments = Vec::new();
        let expr = expr.transform_down(|part| {
            if !reads_rows(&part) {
                return Ok(Transformed::no(part));
            }
            let next = inputs.len();
            let number = *inputs.entry(part).or_insert(next);
            arguments.push(number);
            Ok(Transformed::new(ident(number.to_string()), true, TreeNodeRecursion::Jump))
        })?;
        arguments.sort_unstable();
        arguments.dedup();
        Ok(Self {
            may_fail: may_fail(&expr.data),
            expr: expr.data,
            arguments,
            compiled: OnceLock::new(),
        })
    }

    /// Its values on the open rows. Those on the others mean nothing.
    fn evaluate(&self, arrays: &[ArrayRef], open: &BooleanArray) -> Result<ArrayRef> {
        let compiled = self.compiled.get_or_init(|| {
            let field = |&number: &usize| {
                Field::new(number.to_string(), arrays[number].data_type().clone(), true)
            };
            let schema =
                Arc::new(Schema::new(self.arguments.iter().map(field).collect::<Vec<_>>()));
            Ok((schema.clone(), compile(self.expr.clone(), &DFSchema::try_from(schema)?)?))
        });
        let (schema, expr) = compiled.as_ref().map_err(Clone::clone)?;
        let columns = self.arguments.iter().map(|&number| arrays[number].clone()).collect();
        let rows = RecordBatchOptions::new().with_row_count(Some(open.len()));
        let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &rows)?;
        let value = if self.may_fail {
            expr.evaluate_selection(&batch, open)
        } else {
            expr.evaluate(&batch)
        };
        Ok(value?.into_array(open.len())?)
    }
}
