//! A source, read a portion at a time.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::runtime::JoinSet;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::diagnostic::Result;
use crate::writer::stored::join;

/// What a join's hash table takes for each row.
const ENTRY_BYTES: usize = 32;

pub struct Portions {
    /// Those that have not ended. The lock only makes a plan `Sync`.
    streams: Mutex<Vec<SendableRecordBatchStream>>,
    bytes: usize,
    /// A portion that has been read before its turn.
    ahead: Option<Runs>,
}

/// Some rows, as a run of neighbours from each stream.
type Runs = Vec<Vec<RecordBatch>>;

impl Portions {
    pub fn new(streams: Vec<SendableRecordBatchStream>, bytes: usize) -> Self {
        Self { streams: Mutex::new(streams), bytes, ahead: None }
    }

    pub fn is_done(&self) -> bool {
        self.streams.lock().is_empty()
    }

    pub async fn read_ahead(&mut self) -> Result<()> {
        self.ahead = Some(self.next().await?);
        Ok(())
    }

    /// The next rows. There are no runs at the end.
    pub async fn next(&mut self) -> Result<Runs> {
        if let Some(runs) = self.ahead.take() {
            return Ok(runs);
        }
        let (size, is_full) = (Arc::new(AtomicUsize::new(0)), CancellationToken::new());
        let mut tasks = JoinSet::new();
        let streams = take(&mut *self.streams.lock());
        for (position, mut stream) in streams.into_iter().enumerate() {
            let (size, is_full, most) = (size.clone(), is_full.clone(), self.bytes);
            tasks.spawn(async move {
                let mut run = Vec::new();
                while let Some(next) = is_full.run_until_cancelled(stream.try_next()).await {
                    let Some(batch) = next? else { return Ok((position, run, None)) };
                    let bytes =
                        get_record_batch_memory_size(&batch) + ENTRY_BYTES * batch.num_rows();
                    if size.fetch_add(bytes, Ordering::Relaxed) + bytes > most {
                        is_full.cancel();
                    }
                    run.push(batch);
                    tokio::task::coop::consume_budget().await;
                }
                Ok((position, run, Some(stream)))
            });
        }
        let mut runs = Vec::new();
        for (_, run, stream) in
            join(tasks).await?.into_iter().sorted_by_key(|(position, ..)| *position)
        {
            runs.extend((!run.is_empty()).then_some(run));
            self.streams.lock().extend(stream);
        }
        Ok(runs)
    }
}
