//! What all parts of one write share: the table, the sizes to aim for, and the memory to stay within.

use std::sync::Arc;

use arrow::datatypes::Field;
use bytesize::ByteSize;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::statistics::Indexed;
use crate::diagnostic::{Diagnostic, Result};
use crate::store::parquet::Provenance;
use crate::store::{Snapshot, StagedFiles, properties};

pub const MIB: usize = 1 << 20;

/// Files worked on at once. Small ones spend their time waiting for storage.
const CONCURRENT_FILES: usize = 16;

const FILE_SIZE: &str = "delta.targetFileSize";
const ROW_GROUP_ROWS: &str = "parquet.block.row.count.limit";

pub struct Target {
    pub snapshot: Arc<Snapshot>,
    pub staged: StagedFiles,
    /// The columns that files hold: all but the partition columns.
    pub stored: Vec<usize>,
    pub indexed: Indexed,
    pub file_bytes: usize,
    /// A row group ends at this many rows, or at this many bytes of Arrow arrays.
    pub group_rows: usize,
    pub group_bytes: usize,
    pub memory: Arc<Memory>,
    pub provenance: Option<Arc<Provenance>>,
    threads: usize,
    /// Kibibytes that the row groups being worked on may still take.
    room: Arc<Semaphore>,
}

/// The size at which a file is complete. Files are what an update copies, so the default is modest.
pub fn file_size(table: &Snapshot) -> u64 {
    // To Delta, "64mb" is a binary multiple.
    let parse = |text: &String| {
        let text = text.trim().to_lowercase();
        let binary = text.trim_end_matches(['i', 'b']).to_string();
        let unit = if binary.ends_with(char::is_alphabetic) { "ib" } else { "" };
        (binary + unit).parse::<ByteSize>().ok()
    };
    table
        .definition()
        .properties
        .get(FILE_SIZE)
        .and_then(parse)
        .map_or(64 * MIB as u64, |size| size.as_u64())
}

impl Target {
    pub fn new(snapshot: Arc<Snapshot>, context: &TaskContext) -> Result<Self> {
        let layout = snapshot.layout();
        let stored: Vec<_> = (0..layout.logical.fields().len())
            .filter(|column| !layout.partitions.contains(column))
            .collect();
        if stored.is_empty() && !layout.partitions.is_empty() {
            return Err(Diagnostic::unsupported("a table with nothing but partition columns"));
        }
        let threads = context.session_config().target_partitions();
        let mut budget = (192 * MIB).max(threads * 48 * MIB);
        if let MemoryLimit::Finite(limit) = context.memory_pool().memory_limit() {
            budget = budget.min(limit / 4).max(MIB);
        }
        let reservation = MemoryConsumer::new("rows to write")
            .with_can_spill(true)
            .register(context.memory_pool());
        Ok(Self {
            staged: StagedFiles::new(&snapshot),
            indexed: Indexed::new(&snapshot, &stored),
            file_bytes: file_size(&snapshot) as usize,
            group_rows: properties::number(&snapshot.definition().properties, ROW_GROUP_ROWS)
                .unwrap_or(1 << 20)
                .max(1),
            group_bytes: (32 * MIB).max(stored.len() * MIB / 8).min(budget / 2),
            memory: Arc::new(Memory { reservation, budget }),
            room: Arc::new(Semaphore::new(budget / 1024)),
            provenance: context.session_config().get_extension(),
            threads,
            stored,
            snapshot,
        })
    }

    /// The stored columns as files name them.
    pub fn file_fields(&self) -> Vec<Field> {
        self.stored
            .iter()
            .map(|&column| self.snapshot.layout().physical.field(column).clone())
            .collect()
    }

    /// Waits until work on this many bytes fits in memory. Work larger than the budget runs alone.
    pub async fn admit(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let kibibytes = u32::try_from(bytes.min(self.memory.budget) / 1024).unwrap_or(u32::MAX);
        self.room.clone().acquire_many_owned(kibibytes).await.map_err(Diagnostic::internal)
    }

    /// Runs jobs of the given sizes in parallel, as memory allows. Each result comes in its turn, and
    /// keeps its share of memory until the permit is dropped.
    pub fn in_order<T: Send + 'static>(
        &self,
        jobs: Vec<(usize, impl Future<Output = Result<T>> + Send + 'static)>,
    ) -> impl Stream<Item = Result<(T, OwnedSemaphorePermit)>> + Send + Unpin {
        let admitted = stream::iter(jobs).then(async |(bytes, job)| (self.admit(bytes).await, job));
        let running = admitted.map(|(permit, job)| {
            let task = SpawnedTask::spawn(job);
            async move { Ok((task.await??, permit?)) }
        });
        running.buffered(self.threads + 1).boxed()
    }
}

/// Runs one job for each file, several at a time.
pub async fn file_by_file<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    let running = stream::iter(jobs.into_iter().enumerate()).map(|(index, job)| {
        let task = SpawnedTask::spawn(job);
        async move { Ok::<_, Diagnostic>((index, task.await??)) }
    });
    let mut results: Vec<_> =
        running.buffer_unordered(CONCURRENT_FILES).boxed().try_collect().await?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// The write's share of the session's memory, for rows that wait.
pub struct Memory {
    reservation: MemoryReservation,
    budget: usize,
}

impl Memory {
    /// Counts bytes that are in memory already. False means that some should go.
    pub fn hold(&self, bytes: usize) -> bool {
        let granted = self.reservation.try_grow(bytes).is_ok();
        if !granted {
            self.reservation.grow(bytes);
        }
        // A little is held even when the query has used the pool up, or every batch would be spilled alone.
        self.reservation.size() <= if granted { self.budget } else { self.budget / 16 }
    }

    pub fn release(&self, bytes: usize) {
        self.reservation.shrink(bytes);
    }
}
