//! Looking into DataFusion's expressions, and making the few that are not Spark's.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Spans};
use datafusion::functions_aggregate::count::count;
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, SortExpr, Subquery, binary_expr, lit};

use super::Names;
use crate::diagnostic::Result;
use crate::spark::Typed;

pub fn column(name: &str, ty: &DataType) -> Typed {
    Typed::new(Expr::Column(Column::from_name(name)), ty.clone())
}

pub fn column_name(expr: &Expr) -> Option<&str> {
    expr.try_as_col().map(|column| column.name.as_str())
}

/// The name that a user knows a plan's column by.
pub fn written_name(name: &str) -> &str {
    name.rsplit_once('#').map_or(name, |(name, _)| name)
}

pub fn boolean(expr: Expr) -> Typed {
    Typed::new(expr, DataType::Boolean)
}

pub fn unaliased(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => &alias.expr,
        other => other,
    }
}

/// Calls `visit` on every node of an expression, parents first.
pub fn walk<'e>(expr: &'e Expr, mut visit: impl FnMut(&'e Expr)) {
    let _ = expr.apply(|node| {
        visit(node);
        Ok(TreeNodeRecursion::Continue)
    });
}

pub fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(test(node))).unwrap_or(true)
}

pub fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    walk(expr, |_| nodes += 1);
    nodes
}

/// The names of the columns that an expression reads, in order and with repeats.
pub fn reads(expr: &Expr) -> Vec<&str> {
    let mut names = Vec::new();
    walk(expr, |node| names.extend(column_name(node)));
    names
}

pub fn reads_only(expr: &Expr, names: &Names) -> bool {
    !contains(expr, |node| column_name(node).is_some_and(|name| !names.contains(name)))
}

/// Replaces each node that `with` has an answer for, and looks no further into it.
pub fn replace(expr: Expr, mut with: impl FnMut(&Expr) -> Result<Option<Expr>>) -> Result<Expr> {
    let replaced = expr.transform_down(|node| {
        Ok(match with(&node)? {
            Some(new) => Transformed::new(new, true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    });
    Ok(replaced?.data)
}

/// The operands of a chain of one operator, in order.
pub fn operands(expr: Expr, op: Operator) -> Vec<Expr> {
    let (mut found, mut open) = (Vec::new(), vec![expr]);
    while let Some(expr) = open.pop() {
        match expr {
            Expr::BinaryExpr(binary) if binary.op == op => {
                open.extend([*binary.right, *binary.left])
            }
            other => found.push(other),
        }
    }
    found
}

/// The opposite of [`operands`], as a tree of logarithmic height.
pub fn chain(mut operands: Vec<Expr>, op: Operator) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len() / 2);
    Some(binary_expr(chain(operands, op)?, op, chain(right, op)?))
}

pub fn conjuncts(expr: Expr) -> Vec<Expr> {
    let mut conjuncts = operands(expr, Operator::And);
    conjuncts.retain(|conjunct| *conjunct != lit(true));
    conjuncts
}

/// `a <=> b`, for values that already have one type.
pub fn same(a: Expr, b: Expr) -> Expr {
    binary_expr(a, Operator::IsNotDistinctFrom, b)
}

pub fn count_rows() -> Typed {
    Typed::new(count(lit(1_i64)), DataType::Int64)
}

pub fn row_number(partition_by: Vec<Expr>, order_by: Vec<SortExpr>) -> Typed {
    let mut function = WindowFunction::new(row_number_udwf(), Vec::new());
    (function.params.partition_by, function.params.order_by) = (partition_by, order_by);
    Typed::new(function.into(), DataType::UInt64)
}

/// The one value of a plan that refers to nothing outside itself.
pub fn scalar(plan: LogicalPlan) -> Expr {
    let subquery = Arc::new(plan);
    Expr::ScalarSubquery(Subquery { subquery, outer_ref_columns: Vec::new(), spans: Spans::new() })
}
