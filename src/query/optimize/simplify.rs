//! Folds constants, and the conditions and branches that they settle.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::DataType;
use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    BinaryExpr, Case, ColumnarValue, Expr, LogicalPlan, Operator, SkipType, binary_expr, lit,
};

use crate::diagnostic::Result;
use crate::query::{deeper, node};
use crate::spark;
use crate::spark::Typed;

/// The value of an expression that reads no column.
pub fn evaluate(expr: Expr) -> Result<ScalarValue> {
    if let Expr::Literal(value, _) = expr {
        return Ok(value);
    }
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    Ok(match spark::compile(expr, &DFSchema::empty())?.evaluate(&batch)? {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}

pub fn simplify(expr: Expr) -> Result<Expr> {
    Ok(expr.transform_up(|expr| Ok(Transformed::yes(step(expr))))?.data)
}

fn step(expr: Expr) -> Expr {
    // A constant that fails is left for the first row that reaches it.
    if is_foldable(&expr)
        && let Ok(value) = evaluate(expr.clone())
    {
        return lit(value);
    }
    match expr {
        // Its left side is evaluated first, whatever the right side would settle.
        Expr::BinaryExpr(BinaryExpr { ref left, op: Operator::And | Operator::Or, ref right })
            if right.as_literal().is_some()
                && Typed::new((**left).clone(), DataType::Null).constant().is_err() =>
        {
            expr
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            connective(*left, op, *right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if is_comparison(op) && (is_null(&left) || is_null(&right)) =>
        {
            lit(ScalarValue::Boolean(None))
        }
        Expr::ScalarSubquery(ref scalar)
            if let Some([value]) = constant_row(&scalar.subquery).as_deref() =>
        {
            value.clone()
        }
        Expr::Not(inner) => negation(*inner),
        Expr::Case(Case { expr: None, when_then_expr, else_expr }) => {
            case(when_then_expr, else_expr)
        }
        other => other,
    }
}

fn is_foldable(expr: &Expr) -> bool {
    let is_operation = match expr {
        Expr::ScalarFunction(_) => !expr.is_volatile_node(),
        Expr::BinaryExpr(_)
        | Expr::Like(_)
        | Expr::Not(_)
        | Expr::Negative(_)
        | Expr::Case(_)
        | Expr::Cast(_)
        | Expr::InList(_) => true,
        Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsTrue(_)
        | Expr::IsFalse(_)
        | Expr::IsNotTrue(_)
        | Expr::IsNotFalse(_) => true,
        _ => false,
    };
    let is_literal = |child: &Expr| {
        Ok(if child.as_literal().is_some() {
            TreeNodeRecursion::Continue
        } else {
            TreeNodeRecursion::Stop
        })
    };
    is_operation && matches!(expr.apply_children(is_literal), Ok(TreeNodeRecursion::Continue))
}

/// The values of a plan that reads no table and gives one row of constants, as `SELECT 1` does.
fn constant_row(plan: &LogicalPlan) -> Option<Vec<Expr>> {
    let on_row = |expr: &Expr, input: &LogicalPlan, row: &[Expr]| {
        let value = |node: &Expr| {
            row.get(input.schema().maybe_index_of_column(node.try_as_col()?)?).cloned()
        };
        let expr = node::replace(node::unaliased(expr).clone(), |node| Ok(value(node)));
        expr.and_then(simplify).ok().filter(|expr| expr.as_literal().is_some())
    };
    deeper(|| match plan {
        LogicalPlan::EmptyRelation(empty) if empty.produce_one_row => Some(Vec::new()),
        LogicalPlan::Projection(projection) => {
            let row = constant_row(&projection.input)?;
            projection.expr.iter().map(|expr| on_row(expr, &projection.input, &row)).collect()
        }
        LogicalPlan::Filter(filter) => constant_row(&filter.input)
            .filter(|row| on_row(&filter.predicate, &filter.input, row) == Some(lit(true))),
        LogicalPlan::Limit(limit) if matches!(limit.get_skip_type(), Ok(SkipType::Literal(0))) => {
            constant_row(&limit.input)
        }
        _ => None,
    })
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(ScalarValue::is_null)
}

pub fn is_comparison(op: Operator) -> bool {
    matches!(
        op,
        Operator::Eq
            | Operator::NotEq
            | Operator::Lt
            | Operator::LtEq
            | Operator::Gt
            | Operator::GtEq
    )
}

fn connective(left: Expr, op: Operator, right: Expr) -> Expr {
    let is_or = op == Operator::Or;
    match (left, right) {
        (settled, _) | (_, settled) if settled == lit(is_or) => settled,
        (idle, other) | (other, idle) if idle == lit(!is_or) => other,
        (left, right)
            if is_or && listed(&left).is_some_and(|column| Some(column) == listed(&right)) =>
        {
            one_list(left, right)
        }
        (left, right) => binary_expr(left, op, right),
    }
}

/// The column in `column = constant` or `column IN (constants)`.
fn listed(expr: &Expr) -> Option<&Expr> {
    let is_plain =
        |value: &Expr| value.as_literal().is_some_and(|value| !value.data_type().is_nested());
    let column = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_plain(right) => left,
        Expr::InList(InList { expr, list, negated: false }) if list.iter().all(is_plain) => expr,
        _ => return None,
    };
    column.try_as_col().map(|_| &**column)
}

/// Two [`listed`] tests of one column as one, so that a long chain of ORs is one look-up.
fn one_list(left: Expr, right: Expr) -> Expr {
    let split = |expr| match expr {
        Expr::InList(InList { expr, list, negated: _ }) => (*expr, list),
        Expr::BinaryExpr(BinaryExpr { left, op: _, right }) => (*left, vec![*right]),
        other => (other, Vec::new()),
    };
    let ((column, mut list), (_, more)) = (split(left), split(right));
    list.extend(more);
    column.in_list(list, false)
}

/// A scan prunes by a comparison, and not by the negation of one.
fn negation(expr: Expr) -> Expr {
    match expr {
        Expr::Not(inner) => *inner,
        Expr::IsNull(value) => Expr::IsNotNull(value),
        Expr::IsNotNull(value) => Expr::IsNull(value),
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if is_comparison(op)
                && let Some(op) = op.negate() =>
        {
            binary_expr(*left, op, *right)
        }
        other => !other,
    }
}

fn case(branches: Vec<(Box<Expr>, Box<Expr>)>, mut otherwise: Option<Box<Expr>>) -> Expr {
    let (mut open, mut never) = (Vec::new(), None);
    for (when, then) in branches {
        match when.as_literal() {
            Some(ScalarValue::Boolean(Some(true))) => {
                otherwise = Some(then);
                break;
            }
            Some(_) => never = Some((when, then)),
            None => open.push((when, then)),
        }
    }
    match otherwise {
        Some(value) if open.is_empty() => *value,
        // With no ELSE, a branch has to stay to give the NULL its type.
        None if open.is_empty() => Expr::Case(Case::new(None, Vec::from_iter(never), None)),
        otherwise => Expr::Case(Case::new(None, open, otherwise)),
    }
}
