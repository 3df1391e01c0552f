//! `EXPLAIN`.

use crate::compile::WriterCall;
use crate::diagnostic::{Diagnostic, Result};
use crate::remote;
use crate::session::Run;
use crate::session::run::Writable;
use crate::syntax::{StatementKind, WriteKind};

impl Run<'_> {
    pub(in crate::session) async fn explain(
        &mut self,
        statement: &StatementKind,
    ) -> Result<String> {
        // Explaining a write is no write, so it may name any table inside a transaction.
        self.trial = true;
        match statement {
            StatementKind::Query(query) => {
                let resolver = self.resolver();
                let relation = resolver.planner().query(query).await?;
                self.session.engine.explain(&relation).await
            }
            StatementKind::Write(write) => {
                let writable = self.open_target(write, self.resolve_target(write)?).await?;
                if let WriteKind::CopyInto(copy) = &write.kind {
                    return self.explain_copy(write, copy, &writable).await;
                }
                let resolver = self.resolver_for(&writable);
                let call = self.compile(write, &writable, &mut resolver.planner()).await?;
                self.explanation(&call, &writable)
            }
            _ => Err(Diagnostic::unsupported("EXPLAIN of this statement")
                .help("EXPLAIN takes a query or a write")),
        }
    }

    pub(super) fn explanation(&mut self, call: &WriterCall, writable: &Writable) -> Result<String> {
        call.warnings.iter().try_for_each(|warning| self.warn(warning.clone()))?;
        Ok(remote::explain(call, &writable.as_target()))
    }
}
