//! The change data feed: the rows that a range of commits inserted, updated and deleted.
//!
//! A commit with change files is read from those alone. Any other is worked out from the files that
//! it added and removed, and from how their deletion vectors differ.

mod range;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use foldhash::HashMap;
use futures::TryStreamExt;

use self::range::Range;
use super::layout::CHANGE_COLUMNS;
use super::log::Actions;
use super::scan::{FileScan, Filter, Output, Reader};
use super::schema::Shape;
use super::{Bound, DataFile, Layout, Snapshot, Table, Transaction, properties};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::types;

/// The changes, in the table's current columns followed by the [`CHANGE_COLUMNS`].
#[derive(Debug)]
pub struct ChangeFeed {
    table: Arc<Snapshot>,
    schema: SchemaRef,
    files: Vec<FileScan>,
}

/// A file to read, its kind of change unless it holds that itself, and its other state if any.
type ChangedFile = (DataFile, Option<&'static str>, Option<DataFile>);

impl Table {
    /// The changes of the versions `from` to `to`, both included. `None` is the latest.
    /// `uncommitted` are taken for the table's last versions, as a dry run needs.
    pub async fn changes(
        &self,
        from: Bound,
        to: Option<Bound>,
        uncommitted: &[(u64, Transaction)],
    ) -> Result<Arc<ChangeFeed>> {
        let range = Range::new(self, from, to, uncommitted).await?;
        let table = range.latest()?;
        let (mut before, mut shape) = range.first_shapes().await?;
        let mut files = Vec::new();
        let mut commits = range.commits();
        while let Some((version, time, mut actions)) = commits.try_next().await? {
            if actions.protocol.is_some() || actions.metadata.is_some() {
                let protocol = actions.protocol.take().unwrap_or_else(|| shape.protocol.clone());
                shape = Arc::new(Shape::new(
                    protocol,
                    actions.metadata.take().unwrap_or_else(|| shape.metadata.clone()),
                )?);
            }
            check_version(version, &actions, &before, &shape, table.layout())?;
            let time = ScalarValue::TimestampMicrosecond(Some(time), Some("UTC".into()));
            for (file, kind, only_deleted_in) in self.changed_files(actions)? {
                let kind = kind.map(|kind| ScalarValue::Utf8View(Some(kind.into())));
                let change = vec![kind, Some((version as i64).into()), Some(time.clone())];
                files.push(FileScan {
                    only_deleted_in,
                    change,
                    ..FileScan::new(Arc::new(file), 0)
                });
            }
            before = shape.clone();
        }
        let added =
            CHANGE_COLUMNS.into_iter().zip([types::STRING, DataType::Int64, types::timestamp()]);
        let mut fields = table.schema().fields().to_vec();
        fields.extend(added.map(|(name, ty)| Arc::new(Field::new(name, ty, true))));
        Ok(Arc::new(ChangeFeed { table, schema: Arc::new(Schema::new(fields)), files }))
    }

    fn changed_files(&self, actions: Actions) -> Result<Vec<ChangedFile>> {
        if !actions.change_files.is_empty() {
            return Ok(actions.change_files.into_iter().map(|file| (file, None, None)).collect());
        }
        let added: Vec<_> = actions.added.into_iter().filter(|file| file.data_change).collect();
        let mut unpaired: HashMap<_, _> =
            added.iter().map(|file| (file.path.as_str(), file)).collect();
        let mut files = Vec::new();
        for removed in actions.removed.into_iter().filter(|file| file.data_change) {
            let (Some(size), Some(partition_values)) = (removed.size, removed.partition_values)
            else {
                return Err(self.log.damaged(format_args!(
                    "the removal of {} does not describe the file",
                    removed.path
                )));
            };
            let old = DataFile {
                path: removed.path,
                partition_values,
                size,
                deletion_vector: removed.deletion_vector,
                ..DataFile::default()
            };
            let new = unpaired.remove(old.path.as_str()).cloned();
            files.extend(new.clone().map(|new| (new, Some("insert"), Some(old.clone()))));
            files.push((old, Some("delete"), new));
        }
        let inserted = added.iter().filter(|file| unpaired.contains_key(file.path.as_str()));
        files.extend(inserted.map(|file| (file.clone(), Some("insert"), None)));
        Ok(files)
    }
}

/// Refuses a version whose changes were not recorded, or cannot be given in today's columns.
fn check_version(
    version: u64,
    actions: &Actions,
    before: &Shape,
    after: &Shape,
    current: &Layout,
) -> Result<()> {
    if !after.enables(properties::CHANGE_DATA_FEED, "changeDataFeed") {
        return Err(Diagnostic::error(Code::DeltaFeature, format!("the change data feed was off at version {version}")).help(format!(
            "start at a version that has it on; to turn it on: ALTER TABLE .. SET TBLPROPERTIES ('{}' = 'true')",
            properties::CHANGE_DATA_FEED
        )));
    }
    let removes = actions.removed.iter().any(|file| file.data_change);
    let adds = actions.added.iter().any(|file| file.data_change);
    if (removes && !reads_as(&before.layout, current))
        || (adds && !reads_as(&after.layout, current))
    {
        return Err(Diagnostic::error(
            Code::DeltaFeature,
            format!("the rows of version {version} do not fit the table's current columns"),
        )
        .help(
            "start after the version that dropped or retyped a column, or changed the partitioning",
        ));
    }
    Ok(())
}

fn reads_as(old: &Layout, new: &Layout) -> bool {
    let partitions = |layout: &Layout| {
        layout
            .partitions
            .iter()
            .map(|&column| layout.physical.field(column).name().clone())
            .collect::<Vec<_>>()
    };
    let survives = |field: &Arc<Field>| {
        let same_kind = |a: &DataType, b: &DataType| {
            a == b || (a.is_nested() && std::mem::discriminant(a) == std::mem::discriminant(b))
        };
        new.physical
            .field_with_name(field.name())
            .is_ok_and(|now| same_kind(field.data_type(), now.data_type()))
    };
    old.physical == new.physical && old.partitions == new.partitions
        || (partitions(old) == partitions(new) && old.physical.fields().iter().all(survives))
}

#[async_trait]
impl TableProvider for ChangeFeed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let filter = Arc::new(Filter::new(self.table.layout(), &[])?);
        let reader = Reader::new(&self.table, &self.schema, projection, Output::Change, filter)?;
        Ok(reader.over(self.files.clone(), state.config().target_partitions()))
    }
}
