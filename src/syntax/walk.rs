//! Walks over sqlparser's tree.
//!
//! Its walk is compiled anew for each type of visitor, as thousands of functions. Here each visitor
//! goes through a trait object, so that the crate has one walk that reads and one that edits.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, ObjectName, Query, Select, TableFactor, ValueWithSpan, Visit, VisitMut, Visitor,
    VisitorMut,
};

use crate::diagnostic::Diagnostic;

/// Whether any expression in `node`, those of its subqueries included, passes `test`. Parents go first.
#[expect(clippy::disallowed_methods)]
pub fn any_expr(node: &impl Visit, mut test: impl FnMut(&Expr) -> bool) -> bool {
    node.visit(&mut Reader(&mut test)).is_break()
}

pub fn each_expr(node: &impl Visit, mut look: impl FnMut(&Expr)) {
    any_expr(node, |expr| {
        look(expr);
        false
    });
}

pub fn has_subquery(expr: &Expr) -> bool {
    any_expr(expr, |expr| {
        matches!(expr, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. })
    })
}

#[expect(clippy::disallowed_methods)]
pub fn walk(
    node: &mut impl VisitMut,
    visitor: &mut dyn VisitorMut<Break = Diagnostic>,
) -> ControlFlow<Diagnostic> {
    node.visit(&mut Editor(visitor))
}

/// Edits each expression, children first.
pub fn edit_exprs(node: &mut impl VisitMut, edit: impl FnMut(&mut Expr)) {
    struct Edit<F>(F);

    impl<F: FnMut(&mut Expr)> VisitorMut for Edit<F> {
        type Break = Diagnostic;

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
            (self.0)(expr);
            ControlFlow::Continue(())
        }
    }
    _ = walk(node, &mut Edit(edit));
}

struct Reader<'a>(&'a mut dyn FnMut(&Expr) -> bool);

impl Visitor for Reader<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if (self.0)(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

struct Editor<'a>(&'a mut dyn VisitorMut<Break = Diagnostic>);

macro_rules! forward {
    ($($node:ty: $($hook:ident)*,)*) => {$($(
        fn $hook(&mut self, node: &mut $node) -> ControlFlow<Diagnostic> {
            self.0.$hook(node)
        }
    )*)*};
}

impl VisitorMut for Editor<'_> {
    type Break = Diagnostic;

    forward! {
        Query: pre_visit_query post_visit_query,
        Select: pre_visit_select post_visit_select,
        TableFactor: pre_visit_table_factor post_visit_table_factor,
        ObjectName: pre_visit_relation post_visit_relation,
        Expr: pre_visit_expr post_visit_expr,
        ValueWithSpan: pre_visit_value post_visit_value,
    }
}
