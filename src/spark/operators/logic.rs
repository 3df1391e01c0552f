//! AND, OR, NOT and CASE: an operand is evaluated only on the rows that need it.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, binary_expr, lit};

use crate::diagnostic::{Code, Diagnostic, Result};

use crate::spark::{Typed, Zone, coerce, unify};
use crate::types::type_name;

/// A value where a BOOLEAN is needed.
pub fn condition(value: Typed) -> Result<Typed> {
    match &value.ty {
        DataType::Boolean | DataType::Null | DataType::Utf8View => {
            coerce(value, &DataType::Boolean, Zone::UTC)
        }
        ty => Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("a condition must be BOOLEAN, not {}", type_name(ty)),
        )
        .help("compare the value with something, as in `x <> 0`")),
    }
}

pub fn not(value: Typed) -> Result<Typed> {
    Ok(Typed::boolean(!condition(value)?.expr))
}

/// `left AND right`, or `left OR right`.
pub fn connect(op: Operator, left: Typed, right: Typed) -> Result<Typed> {
    Ok(Typed::boolean(binary_expr(condition(left)?.expr, op, condition(right)?.expr)))
}

/// `CASE WHEN .. THEN .. ELSE .. END`.
pub fn case(branches: Vec<(Typed, Typed)>, otherwise: Option<Typed>, zone: Zone) -> Result<Typed> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    results.extend(otherwise);
    let results = unify(results, zone)?;
    let ty = results.first().map_or(DataType::Null, |result| result.ty.clone());
    let mut results = results.into_iter().map(|result| Box::new(result.expr));
    let branches = conditions.into_iter().zip(results.by_ref());
    let branches = branches
        .map(|(when, then)| Ok((Box::new(condition(when)?.expr), then)))
        .collect::<Result<Vec<_>>>()?;
    let expr = match results.next() {
        Some(otherwise) if branches.is_empty() => *otherwise,
        otherwise => Expr::Case(Case::new(None, branches, otherwise)),
    };
    Ok(Typed::new(expr, ty))
}

/// Makes AND and OR skip their right side on the rows that the left side settles, if it could fail.
///
/// DataFusion evaluates both on the whole batch, so `x <> 0 AND 1 / x > 2` would divide by zero. This
/// runs after the optimizer, which needs plain conjunctions to find join keys and filters for scans.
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
    expr.transform_up(|expr| Ok(guard(expr)))
}

fn guard(expr: Expr) -> Transformed<Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if may_fail(&right) =>
        {
            let settles = op == Operator::Or;
            // One side has to be written twice. Choosing the smaller keeps a long chain from doubling at each link.
            Transformed::yes(if size(&left) <= size(&right) && !left.is_volatile() {
                let open =
                    if settles { left.clone().is_not_true() } else { left.clone().is_not_false() };
                binary_expr(
                    *left,
                    op,
                    Expr::Case(Case::new(None, vec![(Box::new(open), right)], None)),
                )
            } else {
                let unknown = binary_expr(lit(ScalarValue::Boolean(None)), op, *right.clone());
                let known =
                    vec![(lit(settles).into(), lit(settles).into()), (lit(!settles).into(), right)];
                Expr::Case(Case::new(Some(left), known, Some(unknown.into())))
            })
        }
        other => Transformed::no(other),
    }
}

/// Whether some value could make it fail.
pub fn may_fail(expr: &Expr) -> bool {
    let fails = |expr: &Expr| {
        Ok(match expr {
            Expr::ScalarFunction(call) => call.name() != "comparable",
            other => matches!(other, Expr::HigherOrderFunction(_)),
        })
    };
    expr.exists(fails).unwrap_or(true)
}

fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    let _ = expr.apply(|_| {
        nodes += 1;
        Ok(TreeNodeRecursion::Continue)
    });
    nodes
}
