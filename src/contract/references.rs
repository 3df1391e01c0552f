//! The columns that an expression reads.
//!
//! sqlparser's tree also holds other words as identifiers: the `b` of `a[0].b`, the `DAY` of
//! `datediff(DAY, a, b)`, and the parameters of lambdas. Those are passed over.

use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, VisitorMut,
};

use crate::diagnostic::Diagnostic;
use crate::spark::takes_unit;
use crate::syntax::walk;
use crate::types::same_name;

/// Every dotted name that an expression reads.
pub fn references(expr: &Expr) -> Vec<Vec<Ident>> {
    let mut found = Vec::new();
    replace_references(&mut expr.clone(), |path| {
        found.push(path.to_vec());
        None
    });
    found
}

/// Puts what `replace` gives, if anything, in the place of each dotted name.
pub fn replace_references(expr: &mut Expr, replace: impl FnMut(&[Ident]) -> Option<Expr>) {
    _ = walk(expr, &mut References { replace, parameters: Vec::new(), words: Vec::new() });
}

struct References<F> {
    replace: F,
    /// The parameters of each lambda around the node.
    parameters: Vec<Vec<String>>,
    /// The addresses of the fields and units that are yet to be visited.
    words: Vec<*const Expr>,
}

impl<F: FnMut(&[Ident]) -> Option<Expr>> VisitorMut for References<F> {
    type Break = Diagnostic;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        match &*expr {
            Expr::Lambda(lambda) => {
                let names = lambda.params.iter().map(|parameter| parameter.name.value.clone());
                self.parameters.push(names.collect());
            }
            Expr::CompoundFieldAccess { root: _, access_chain } => {
                self.words.extend(access_chain.iter().filter_map(|access| match access {
                    AccessExpr::Dot(field) => Some(std::ptr::from_ref(field)),
                    AccessExpr::Subscript(_) => None,
                }));
            }
            Expr::Function(function) => self.words.extend(unit(function).map(std::ptr::from_ref)),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        if let Some(at) = self.words.iter().rposition(|&word| std::ptr::eq(word, expr)) {
            self.words.swap_remove(at);
            return ControlFlow::Continue(());
        }
        let path = match &*expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(parts) => parts.as_slice(),
            Expr::Lambda(_) => {
                self.parameters.pop();
                return ControlFlow::Continue(());
            }
            _ => return ControlFlow::Continue(()),
        };
        if !self.parameters.iter().flatten().any(|name| same_name(name, &path[0].value))
            && let Some(replacement) = (self.replace)(path)
        {
            *expr = replacement;
        }
        ControlFlow::Continue(())
    }
}

fn unit(function: &Function) -> Option<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return None };
    match list.args.first()? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(unit @ Expr::Identifier(_))) => {
            takes_unit(&function.name.to_string(), list.args.len()).then_some(unit)
        }
        _ => None,
    }
}
