//! `DELETE` needs a real condition, and `UPDATE` a stated one.

use std::collections::HashSet;

use futures::future::BoxFuture;
use sqlparser::ast::{BinaryOperator, Expr, Spanned, UnaryOperator, Value};

use crate::compile::{Describe, Target, declared, tree};
use crate::contract::references;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{Delete, Update, Write, WriteKind, to_sql};
use crate::types::Field;

pub async fn screen(write: &Write, target: &Target<'_>, describe: &mut dyn Describe) -> Result<()> {
    let refuse_delete = |message: &str| {
        Diagnostic::error(Code::DeleteWithoutCondition, message).help(format!(
            "say which rows with WHERE, or delete them all with `TRUNCATE TABLE {}`",
            write.table
        ))
    };
    match &write.kind {
        WriteKind::Update(Update { filter: None, .. }) => {
            Err(Diagnostic::error(Code::UpdateWithoutCondition, "this UPDATE has no WHERE")
                .help("say which rows with WHERE, or write `WHERE true` for every row"))
        }
        WriteKind::Delete(Delete { alias: _, filter: None }) => {
            Err(refuse_delete("this DELETE has no condition"))
        }
        WriteKind::Delete(Delete { alias, filter: Some(filter) }) => {
            let (columns, qualifier) = (columns(target)?, target.qualifier(alias.as_ref()));
            if (Prover { describe, columns, qualifier }).is_always(filter, true).await {
                return Err(refuse_delete("the condition of this DELETE is always true")
                    .near(filter.span()));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn columns(target: &Target) -> Result<Vec<Field>> {
    let table = match (target.live(), target.contract) {
        (Some(table), _) => table.clone(),
        (None, Some(contract)) => declared::definition(contract, None)?,
        (None, None) => return Ok(Vec::new()),
    };
    Ok(table.columns.into_iter().map(|column| Field::new(column.name, column.ty)).collect())
}

/// Proves conditions true or false for every row. A row that only a NULL spares does not count:
/// `id = id` says nothing of which rows are meant.
struct Prover<'a> {
    describe: &'a mut dyn Describe,
    columns: Vec<Field>,
    qualifier: Vec<String>,
}

impl Prover<'_> {
    fn is_always<'a>(&'a mut self, condition: &'a Expr, value: bool) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            if let Some(plain) = with_operators(condition) {
                return self.is_always(&plain, value).await;
            }
            match tree::without_parentheses(condition) {
                Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                    self.is_always(expr, !value).await
                }
                Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                    // One true operand makes an OR true, and one false operand an AND false.
                    let one_decides = (*op == BinaryOperator::Or) == value;
                    let operands = tree::operands(condition, op);
                    if one_decides && self.has_opposites(&operands) {
                        return true;
                    }
                    for operand in operands {
                        if self.is_always(operand, value).await == one_decides {
                            return one_decides;
                        }
                    }
                    !one_decides
                }
                leaf => match self.compares_with_itself(leaf) {
                    Some(outcome) => outcome == value,
                    None if self.follows_from_parts(leaf, value).await => true,
                    None => {
                        let (columns, qualifier) = (&self.columns, &self.qualifier);
                        self.describe.constant(leaf, columns, qualifier).await == Some(Some(value))
                    }
                },
            }
        })
    }

    /// Looks into `IS TRUE`, `IN`, `BETWEEN`, and whatever chooses among conditions.
    async fn follows_from_parts(&mut self, leaf: &Expr, value: bool) -> bool {
        use BinaryOperator::{Eq, GtEq, LtEq};
        match leaf {
            Expr::IsTrue(part) | Expr::IsNotFalse(part) => self.is_always(part, value).await,
            Expr::IsFalse(part) | Expr::IsNotTrue(part) => self.is_always(part, !value).await,
            Expr::InList { expr, list, negated } if value != *negated => {
                let sought = self.normalized(expr);
                let is_listed = list.iter().any(|item| self.normalized(item) == sought);
                is_listed
                    && self.is_always(&tree::binary(*expr.clone(), Eq, *expr.clone()), true).await
            }
            Expr::Between { expr, negated, low, high } => {
                let bounds = [(GtEq, low), (LtEq, high)]
                    .map(|(op, bound)| tree::binary(*expr.clone(), op, *bound.clone()));
                self.is_always(&tree::all(bounds), value != *negated).await
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let branches: Vec<_> = conditions
                    .iter()
                    .map(|when| (operand.is_none().then_some(&when.condition), &when.result))
                    .collect();
                self.always_chooses(&branches, else_result.as_deref(), value).await
            }
            _ => {
                let Some((function, arguments)) = tree::call(leaf) else { return false };
                match (function.as_str(), arguments.as_slice()) {
                    ("if" | "iff", &[test, then, otherwise]) => {
                        self.always_chooses(&[(Some(test), then)], Some(otherwise), value).await
                    }
                    ("nvl2", &[_, ref results @ .., last])
                    | ("coalesce" | "nvl" | "ifnull", &[ref results @ .., last]) => {
                        let branches: Vec<_> = results.iter().map(|&then| (None, then)).collect();
                        self.always_chooses(&branches, Some(last), value).await
                    }
                    _ => false,
                }
            }
        }
    }

    /// Whether each result that can be reached has this value. A branch has its test, if that is a condition.
    async fn always_chooses(
        &mut self,
        branches: &[(Option<&Expr>, &Expr)],
        otherwise: Option<&Expr>,
        value: bool,
    ) -> bool {
        for &(test, result) in branches {
            if !self.is_always(result, value).await {
                return false;
            }
            if let Some(test) = test
                && self.is_always(test, true).await
            {
                return true;
            }
        }
        let Some(otherwise) = otherwise else { return false };
        self.is_always(otherwise, value).await
    }

    /// The value of `x = x` and its kin.
    fn compares_with_itself(&self, leaf: &Expr) -> Option<bool> {
        use BinaryOperator::{Eq, Lt, Spaceship};
        let (claim, asserted) = self.claim(leaf);
        let Expr::BinaryOp { left, op: op @ (Eq | Spaceship | Lt), right } = claim else {
            return None;
        };
        let (left, right) = (tree::without_parentheses(&left), tree::without_parentheses(&right));
        // Between constants the planner knows better: `NULL = NULL` is not true.
        (left == right && !references(left).is_empty())
            .then_some(matches!(op, Eq | Spaceship) == asserted)
    }

    /// Whether one operand is the negation of another.
    fn has_opposites(&self, operands: &[&Expr]) -> bool {
        let claims: HashSet<_> = operands.iter().map(|operand| self.claim(operand)).collect();
        claims.iter().any(|(claim, asserted)| *asserted && claims.contains(&(claim.clone(), false)))
    }

    /// A condition in one spelling for itself and its negation, and which of the two it is.
    fn claim(&self, condition: &Expr) -> (Expr, bool) {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Spaceship};
        if let Some(plain) = with_operators(condition) {
            return self.claim(&plain);
        }
        let (claim, asserted) = match tree::without_parentheses(condition).clone() {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                let (claim, asserted) = self.claim(&expr);
                return (claim, !asserted);
            }
            Expr::IsNotNull(expr) => (Expr::IsNull(expr), false),
            Expr::IsNotDistinctFrom(a, b) => (tree::binary(*a, Spaceship, *b), true),
            Expr::IsDistinctFrom(a, b) => (tree::binary(*a, Spaceship, *b), false),
            Expr::BinaryOp { left, op: NotEq, right } => (tree::binary(*left, Eq, *right), false),
            Expr::BinaryOp { left, op: GtEq, right } => (tree::binary(*left, Lt, *right), false),
            Expr::BinaryOp { left, op: LtEq, right } => (tree::binary(*right, Lt, *left), false),
            Expr::BinaryOp { left, op: Gt, right } => (tree::binary(*right, Lt, *left), true),
            Expr::IsNotTrue(expr) => (Expr::IsTrue(expr), false),
            Expr::IsNotFalse(expr) => (Expr::IsFalse(expr), false),
            mut other => {
                let is_negated = match &mut other {
                    Expr::InList { negated, .. }
                    | Expr::Between { negated, .. }
                    | Expr::Like { negated, any: false, .. } => std::mem::take(negated),
                    _ => false,
                };
                (other, !is_negated)
            }
        };
        let mut claim = self.normalized(&claim);
        if let Expr::BinaryOp { left, op: Eq | Spaceship, right } = &mut claim
            && to_sql(&**left) > to_sql(&**right)
        {
            std::mem::swap(left, right);
        }
        (claim, asserted)
    }

    /// An expression with its columns unqualified and in lower case.
    fn normalized(&self, expr: &Expr) -> Expr {
        let mut expr = tree::without_parentheses(expr).clone();
        tree::edit_references(&mut expr, |path| {
            let bare = tree::unqualified(path, &self.qualifier).unwrap_or(path);
            *path = bare.iter().map(|part| tree::ident(&part.value.to_lowercase())).collect();
        });
        expr
    }
}

/// The plain form of `p = true`, `isnull(x)` and their kin.
fn with_operators(condition: &Expr) -> Option<Expr> {
    use BinaryOperator::{Eq, NotEq, Spaceship};
    let condition = tree::without_parentheses(condition);
    if let Expr::BinaryOp { left, op: op @ (Eq | NotEq), right } = condition {
        return [(left, right), (right, left)].into_iter().find_map(|(part, other)| {
            let Expr::Value(literal) = &**other else { return None };
            let Value::Boolean(truth) = literal.value else { return None };
            Some(match truth == (*op == Eq) {
                true => *part.clone(),
                false => Expr::UnaryOp { op: UnaryOperator::Not, expr: part.clone() },
            })
        });
    }
    let (function, arguments) = tree::call(condition)?;
    match (function.as_str(), arguments.as_slice()) {
        ("isnull", &[value]) => Some(Expr::IsNull(value.clone().into())),
        ("isnotnull", &[value]) => Some(Expr::IsNotNull(value.clone().into())),
        ("equal_null", &[a, b]) => Some(tree::binary(a.clone(), Spaceship, b.clone())),
        _ => None,
    }
}
