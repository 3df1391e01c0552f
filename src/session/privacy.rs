//! Keeps the values of masked columns out of what ends up in logs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::contract::Contract;
use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::governance;
use crate::store::Definition;
use crate::syntax::blank_literals;

/// Whether a statement has touched a table with a mask. Clones share the answer.
#[derive(Debug, Clone, Default)]
pub(super) struct Privacy(Arc<AtomicBool>);

impl Privacy {
    pub fn note(&self, contract: Option<&Contract>, table: Option<&Definition>) -> Result<()> {
        if !governance::masks(contract, table)?.is_empty() {
            self.require();
        }
        Ok(())
    }

    pub fn require(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_required(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// A diagnostic as users see it: on its statement, and if need be with no values and no literals.
    pub fn present(&self, diagnostic: Diagnostic, statement: &Span) -> Diagnostic {
        let diagnostic = diagnostic.within(statement);
        if !self.is_required() {
            return diagnostic;
        }
        let mut diagnostic = diagnostic.without_values();
        let script = &statement.source;
        let blanked = Source::new(script.name.clone(), blank_literals(&script.text));
        for label in &mut diagnostic.labels {
            if Arc::ptr_eq(&label.span.source, script) {
                label.span.source = blanked.clone();
            }
        }
        diagnostic
    }
}
