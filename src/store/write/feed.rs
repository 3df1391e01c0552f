//! Change files: the rows that a statement inserts, deletes and updates, for the change data feed.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use futures::TryStreamExt;
use itertools::Itertools;

use super::apply::{Applier, EditedFile};
use super::edits::mask_within;
use super::insert::Inserter;
use super::source::{GroupPlace, SourceFile, SourceGroup};
use super::target::{Target, file_by_file};
use crate::diagnostic::Result;
use crate::store::DataFile;
use crate::store::layout::CHANGE_COLUMNS;
use crate::types;

pub struct Feed {
    inserter: Inserter,
    schema: SchemaRef,
}

impl Feed {
    pub fn new(target: Arc<Target>) -> Result<Self> {
        let mut fields = target.snapshot.schema().fields().to_vec();
        fields.push(Field::new(CHANGE_COLUMNS[0], types::STRING, true).into());
        Ok(Self { inserter: Inserter::of_changes(target)?, schema: Arc::new(Schema::new(fields)) })
    }

    async fn record(&self, change: &str, mut columns: Vec<ArrayRef>) -> Result<()> {
        columns
            .push(ScalarValue::Utf8View(Some(change.into())).to_array_of_size(columns[0].len())?);
        self.inserter.insert(0, RecordBatch::try_new(self.schema.clone(), columns)?).await
    }

    async fn record_stored(
        &self,
        change: &str,
        stored: &SourceGroup,
        rows: Option<BooleanBuffer>,
    ) -> Result<()> {
        for batch in stored.read(&self.table_columns(), rows)? {
            self.record(change, batch?.1).await?;
        }
        Ok(())
    }

    fn table_columns(&self) -> Vec<usize> {
        (0..self.schema.fields().len() - 1).collect()
    }

    pub async fn finish(&self) -> Result<Vec<DataFile>> {
        self.inserter.finish().await
    }
}

impl Applier {
    /// Records the rows of new files as inserted.
    pub async fn record_inserts(self: &Arc<Self>, files: Vec<DataFile>) -> Result<()> {
        let record = async |applier: Arc<Self>, file: DataFile| {
            let Some(feed) = &applier.feed else { return Ok(()) };
            let source =
                Arc::new(SourceFile::open(applier.target.snapshot.clone(), file.into()).await?);
            for group in source.groups() {
                let _room = applier.target.admit(group.bytes).await?;
                feed.record_stored(
                    "insert",
                    &source.fetch(&group, &feed.table_columns()).await?,
                    None,
                )
                .await?;
            }
            Ok(())
        };
        file_by_file(files.into_iter().map(|file| record(self.clone(), file)).collect()).await?;
        Ok(())
    }
}

impl EditedFile {
    /// Records the file's deleted rows, and its updated ones before and after.
    pub async fn record_changes(self: &Arc<Self>) -> Result<()> {
        if self.applier.feed.is_some() {
            let mut groups = self.applier.target.in_order(self.jobs(Self::record_group));
            while groups.try_next().await?.is_some() {}
        }
        Ok(())
    }

    async fn record_group(self: Arc<Self>, group: GroupPlace) -> Result<()> {
        let Some(feed) = &self.applier.feed else { return Ok(()) };
        let deleted = match self.edit.drops_file {
            true => !&mask_within(&self.hidden, &group.rows),
            false => mask_within(&self.edit.deleted, &group.rows),
        };
        let updates = self.updates(&group)?;
        if deleted.count_set_bits() == 0 && updates.is_empty() {
            return Ok(());
        }
        let columns = feed.table_columns();
        let stored = self.source.fetch(&group, &columns).await?;
        feed.record_stored("delete", &stored, Some(deleted)).await?;
        let mut done = 0;
        for batch in stored.read(&columns, Some(updates.mask(group.len())))? {
            let (rows, old) = batch?;
            let unassigned =
                self.unassigned().into_iter().map(|column| old[column].clone()).collect_vec();
            let new = self.new_rows(unassigned, &updates, done..done + rows)?;
            feed.record("update_preimage", old).await?;
            feed.record("update_postimage", new.columns().to_vec()).await?;
            done += rows;
        }
        Ok(())
    }
}
