//! What a transaction has read, which decides whether another writer's commit conflicts with it.

use std::sync::Arc;

use datafusion::logical_expr::Expr;
use foldhash::HashSet;
use parking_lot::Mutex;

use super::Filter;
use crate::diagnostic::Result;
use crate::store::{DataFile, Snapshot};

/// Clones share one record.
#[derive(Debug, Clone, Default)]
pub struct ReadLog(Arc<Mutex<Reads>>);

#[derive(Debug, Clone, Default)]
struct Reads {
    everything: bool,
    filters: Vec<Arc<Filter>>,
    paths: HashSet<String>,
}

impl ReadLog {
    /// Notes that the outcome depends on every row, also on those not yet there.
    pub fn everything(&self) {
        self.0.lock().everything = true;
    }

    /// Notes a read of the rows of `table` that pass all `filters`, made without a scan.
    pub fn record(&self, table: &Snapshot, filters: &[Expr]) -> Result<()> {
        let filter = Arc::new(Filter::new(table.layout(), filters)?);
        let selected = filter.select(table.files())?;
        self.note(filter, selected.into_iter().map(|file| &table.files()[file]));
        Ok(())
    }

    pub(super) fn note<'a>(
        &self,
        filter: Arc<Filter>,
        files: impl IntoIterator<Item = &'a Arc<DataFile>>,
    ) {
        let mut reads = self.0.lock();
        reads.filters.push(filter);
        reads.paths.extend(files.into_iter().map(|file| file.path.clone()));
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        let reads = self.0.lock();
        !reads.everything && reads.filters.is_empty()
    }

    pub(in crate::store) fn has_read(&self, path: &str) -> bool {
        let reads = self.0.lock();
        reads.everything || reads.paths.contains(path)
    }

    /// Whether a scan would have opened any of these files for new rows.
    pub(in crate::store) fn would_have_read(&self, added: &[DataFile]) -> bool {
        let new: Vec<_> = added.iter().filter(|file| file.data_change).collect();
        let reads = self.0.lock();
        let selects =
            |filter: &Arc<Filter>| !filter.select(&new).is_ok_and(|files| files.is_empty());
        !new.is_empty() && (reads.everything || reads.filters.iter().any(selects))
    }
}
