//! Warnings that arise while files are opened or read.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parking_lot::Mutex;

use super::Column;
use crate::diagnostic::{Code, Diagnostic, counted};
use crate::types::type_name;

/// A thousand files with a title each need not say so a thousand times.
const MAX_SHOWN: usize = 5;

/// Clones share their warnings. Whoever runs a statement takes them before it commits.
#[derive(Debug, Clone, Default)]
pub struct Notices(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    warnings: BTreeMap<String, Diagnostic>,
    /// Rows by column and by block, so that a block that is read twice counts once.
    lossy: BTreeMap<(String, DataType), BTreeMap<(String, u64), u64>>,
}

impl Notices {
    pub fn take(&self) -> Vec<Diagnostic> {
        let State { warnings, lossy } = std::mem::take(&mut *self.0.lock());
        let hidden = warnings.len().saturating_sub(MAX_SHOWN) as u64;
        let more = format!("and {} about source files", counted(hidden, "more warning"));
        let more = (hidden > 0).then(|| Diagnostic::warning(Code::File, more));
        let lossy = lossy.into_iter().map(|((column, ty), blocks)| {
            let lost = if ty == DataType::Date32 { "a time of day" } else { "a fraction" };
            let (rows, ty) = (counted(blocks.values().sum(), "row"), type_name(&ty));
            Diagnostic::warning(
                Code::LossyCast,
                format!("{rows} lost {lost} when `{column}` was read as {ty}"),
            )
            .help("to say that this is meant, round or cast the column in the SELECT")
        });
        warnings.into_values().take(MAX_SHOWN).chain(more).chain(lossy).collect()
    }

    pub fn add(&self, warning: Diagnostic) {
        self.0.lock().warnings.insert(warning.message.clone(), warning);
    }

    pub(super) fn count_lossy(&self, column: &Column, block: (String, u64), rows: u64) {
        let column = (column.name.clone(), column.ty.clone());
        self.0.lock().lossy.entry(column).or_default().insert(block, rows);
    }
}
