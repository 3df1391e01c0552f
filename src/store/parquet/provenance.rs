//! Which column chunk an array was decoded from.
//!
//! A query hands on the columns that it does not touch as the very same arrays. So a write that gets
//! one of a scan's latest arrays knows that it has the file's values, whatever the plan was.

use std::sync::{Arc, Weak};

use arrow::array::{ArrayRef, RecordBatch};
use parking_lot::Mutex;

use super::RowGroup;

/// The latest batch of each row group that is being scanned. A session's plans share one.
#[derive(Debug, Default)]
pub struct Provenance(Mutex<Vec<Weak<Decoded>>>);

/// A batch as it came out of its file.
pub struct Decoded {
    pub group: Arc<RowGroup>,
    pub first_row: usize,
    /// The file's field for each column of `rows`.
    pub fields: Arc<[usize]>,
    pub rows: RecordBatch,
}

impl Provenance {
    /// Knows of a batch for as long as the caller keeps it.
    pub(super) fn note(&self, batch: &Arc<Decoded>) {
        let mut latest = self.0.lock();
        latest.retain(|batch| batch.strong_count() > 0);
        latest.push(Arc::downgrade(batch));
    }

    /// The batch that any of these arrays is from.
    pub fn of(&self, arrays: &[ArrayRef]) -> Option<Arc<Decoded>> {
        let latest: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        latest.into_iter().find(|batch| batch.fields_of(arrays).iter().any(Option::is_some))
    }
}

impl Decoded {
    /// The file's field that each array is, if it is one.
    pub fn fields_of(&self, arrays: &[ArrayRef]) -> Vec<Option<usize>> {
        let address = |array: &ArrayRef| Arc::as_ptr(array).addr();
        let fields: foldhash::HashMap<_, _> =
            self.rows.columns().iter().map(address).zip(self.fields.iter().copied()).collect();
        arrays.iter().map(|array| fields.get(&address(array)).copied()).collect()
    }
}
