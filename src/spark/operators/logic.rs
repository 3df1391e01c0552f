//! AND, OR, NOT and CASE.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Case, Expr, Operator, binary_expr};

use crate::diagnostic::{Code, Diagnostic, Result};

use crate::spark::{Typed, Zone, coerce, unify};
use crate::types::type_name;

/// A value where a BOOLEAN is needed.
pub fn condition(value: Typed) -> Result<Typed> {
    match &value.ty {
        DataType::Boolean | DataType::Null | DataType::Utf8View => {
            coerce(value, &DataType::Boolean, Zone::UTC)
        }
        ty => Err(no_condition(ty)),
    }
}

fn no_condition(ty: &DataType) -> Diagnostic {
    Diagnostic::error(
        Code::TypeMismatch,
        format!("a condition must be BOOLEAN, not {}", type_name(ty)),
    )
    .help("compare the value with something, as in `x <> 0`")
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
    // AND, OR and NOT parse a string, but WHEN does not.
    if conditions.iter().any(|when| when.ty == DataType::Utf8View) {
        return Err(no_condition(&DataType::Utf8View));
    }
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
