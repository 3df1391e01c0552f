//! Takes the rows that searches find: builds them, judges them, and hands them to the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{FilterBuilder, filter};
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::runtime::JoinSet;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use itertools::Itertools;
use parking_lot::Mutex;

use super::find::{Branch, Routes};
use super::keys::{Kind, Ranges, UniqueKey};
use super::matches::Matches;
use super::rows::{Rows, nullable_schema};
use super::rules::Rule;
use super::samples::Collected;
use super::stored::join;
use crate::diagnostic::{Diagnostic, Result};
use crate::spark::Zone;
use crate::store::ChangeWriter;

/// Shared by the tasks of one statement.
pub struct Changes {
    pub writer: ChangeWriter,
    pub schema: SchemaRef,
    pub zone: Zone,
    pub rules: Vec<Rule>,
    pub keys: Vec<UniqueKey>,
    /// The partition columns, if the partitions that rows are inserted into get replaced.
    pub partitions: Ranges,
    pub matches: Mutex<Matches>,
    pub inserted: Mutex<Collected>,
    pub updated: Mutex<Collected>,
    pub deleted: Mutex<Collected>,
    /// Some row has failed, so nothing more is written.
    pub doomed: AtomicBool,
    pub progress: Arc<AtomicU64>,
}

/// One search's way into [`Changes`].
struct Intake {
    changes: Arc<Changes>,
    routes: Arc<Routes>,
    every_column: Vec<usize>,
    updated_schema: SchemaRef,
    /// The rules that an updated row could fail.
    update_rules: Vec<usize>,
}

impl Changes {
    pub async fn take(
        self: &Arc<Self>,
        streams: Vec<SendableRecordBatchStream>,
        routes: Arc<Routes>,
    ) -> Result<()> {
        let intake = Arc::new(Intake {
            changes: self.clone(),
            every_column: (0..self.schema.fields().len()).collect(),
            updated_schema: nullable_schema(&self.schema, &routes.updated),
            update_rules: self
                .rules
                .iter()
                .positions(|rule| rule.concerns(&routes.updated))
                .collect(),
            routes,
        });
        let mut tasks = JoinSet::new();
        for (number, mut stream) in streams.into_iter().enumerate() {
            let intake = intake.clone();
            tasks.spawn(async move {
                while let Some(batch) = stream.try_next().await? {
                    intake.batch(number, &batch).await?;
                    tokio::task::coop::consume_budget().await;
                }
                Ok(())
            });
        }
        join(tasks).await.map(drop)
    }

    /// Counts rows, and says whether they are still worth writing.
    fn admit<'r>(
        &self,
        rows: &Rows,
        tally: &Mutex<Collected>,
        rules: impl Iterator<Item = &'r Rule>,
    ) -> Result<bool> {
        for rule in rules {
            if !rule.judge(rows, self.zone)? {
                self.doomed.store(true, Ordering::Relaxed);
            }
        }
        tally.lock().add(rows, &BooleanBuffer::new_set(rows.len), self.zone)?;
        self.progress.fetch_add(rows.len as u64, Ordering::Relaxed);
        Ok(!self.doomed.load(Ordering::Relaxed))
    }
}

impl Intake {
    async fn batch(&self, stream: usize, batch: &RecordBatch) -> Result<()> {
        if let (Some(matched), Some(ids)) = (&self.routes.matched, self.routes.ids) {
            let ids = batch.column(ids).as_primitive::<Int64Type>().iter().flatten();
            matched.lock().extend(ids.map(|id| id as u64));
        }
        for (number, branch) in self.routes.branches.iter().enumerate() {
            let taken = match self.routes.branch {
                Some(slot) => eq(batch.column(slot), &Int32Array::new_scalar(number as i32))?,
                None => BooleanArray::new(BooleanBuffer::new_set(batch.num_rows()), None),
            };
            let taken = FilterBuilder::new(&taken).optimize().build();
            if taken.count() == 0 {
                continue;
            }
            // Untouched arrays tell the store which chunks of a source it can copy.
            let slot = |slot: usize| match taken.count() == batch.num_rows() {
                true => Ok(batch.column(slot).clone()),
                false => Ok(taken.filter(batch.column(slot))?),
            };
            let ids = || -> Result<Int64Array> {
                let ids: ArrayRef =
                    slot(self.routes.ids.ok_or_else(|| Diagnostic::internal("no row ids"))?)?;
                Ok(ids.as_primitive::<Int64Type>().clone())
            };
            let rows = |ids| Rows::new(taken.count(), ids, self.every_column.len());
            match branch {
                Branch::Insert(builder) => {
                    self.insert(stream, builder.build(rows(None), slot)?).await?
                }
                Branch::Update(builder) => {
                    let ids = ids()?;
                    self.update(ids.clone(), builder.build(rows(Some(ids)), slot)?).await?
                }
                Branch::Delete => self.delete(ids()?).await?,
            }
        }
        Ok(())
    }

    async fn insert(&self, stream: usize, rows: Rows) -> Result<()> {
        let changes = &*self.changes;
        if !changes.admit(&rows, &changes.inserted, changes.rules.iter())? {
            return Ok(());
        }
        changes.keys.iter().try_for_each(|key| key.add(&rows))?;
        changes.partitions.include(&rows)?;
        changes.writer.insert(stream, rows.batch(&self.every_column, &changes.schema)?).await
    }

    async fn update(&self, ids: Int64Array, rows: Rows) -> Result<()> {
        let (changes, updated) = (&*self.changes, &self.routes.updated);
        if self.routes.may_repeat && !changes.matches.lock().update(&ids) {
            changes.doomed.store(true, Ordering::Relaxed);
        }
        let rules = self.update_rules.iter().map(|&rule| &changes.rules[rule]);
        if !changes.admit(&rows, &changes.updated, rules)? {
            return Ok(());
        }
        for key in changes.keys.iter().filter(|key| key.kind == Kind::Primary) {
            if key.columns.iter().any(|column| updated.contains(column)) {
                key.add(&rows)?;
            }
        }
        changes.writer.update(ids, rows.batch(updated, &self.updated_schema)?).await
    }

    async fn delete(&self, mut ids: Int64Array) -> Result<()> {
        let changes = &*self.changes;
        if self.routes.may_repeat {
            let first_time = changes.matches.lock().delete(&ids);
            ids = filter(&ids, &first_time)?.as_primitive().clone();
        }
        let rows = Rows::new(ids.len(), Some(ids.clone()), 0);
        changes.admit(&rows, &changes.deleted, std::iter::empty())?;
        changes.writer.delete(ids).await
    }
}
