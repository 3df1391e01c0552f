//! Moving rows between files without changing any: OPTIMIZE and REORG.
//!
//! The files to rewrite are chosen partition by partition, and their rows stream through the same
//! writer as an insert's. The commit says that no data changed, so the change feed skips it, and it
//! conflicts only with a writer that took one of the same files.

mod zorder;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use parquet::file::metadata::PageIndexPolicy;

use super::log::CONCURRENT_REQUESTS;
use super::scan::{FileScan, Filter, Output, Reader};
use super::transaction::removal;
use super::{ChangeWriter, DataFile, FileChanges, Snapshot, Transaction, file_size};
use crate::diagnostic::{Code, Diagnostic, Result, listed};

/// The tag of the files that were sorted together: a format version, an id, and the columns.
const SORTED: &str = "writ.zorder";

/// What the rewritten files are to be like.
#[derive(Debug, Clone, PartialEq)]
pub enum Arrangement {
    /// Few and large, with no deleted rows.
    Compact,
    /// With rows that are close in these columns close together.
    ZOrder(Vec<usize>),
    /// With nothing left of deleted rows and dropped columns.
    Purged,
}

type Files = Vec<Arc<DataFile>>;

impl Transaction {
    /// Rewrites the files that need it, in the partitions that pass all `filters`.
    pub async fn optimize(
        &mut self,
        arrangement: &Arrangement,
        filters: &[Expr],
        context: Arc<TaskContext>,
    ) -> Result<()> {
        let table = self.snapshot()?;
        table.check_writable()?;
        let (mut chosen, mut threads) = (Vec::new(), context.session_config().target_partitions());
        if let Arrangement::ZOrder(columns) = arrangement {
            zorder::check(&table, columns)?;
            // A sort may take all the memory there is.
            threads = 1;
        }
        for files in partitions(&table, filters)? {
            let files = arrangement.choose(&table, files).await?;
            chosen.extend((!files.is_empty()).then_some(files));
        }
        let mut changes = FileChanges { data_change: false, ..removal(&table, &chosen.concat()) };
        let rewrites = futures::stream::iter(chosen).map(|files| {
            SpawnedTask::spawn(arrangement.clone().rewrite(table.clone(), files, context.clone()))
        });
        let mut rewrites = rewrites.buffered(threads).boxed();
        let mut staged = Vec::new();
        while let Some(rewritten) = rewrites.try_next().await? {
            let rewritten = rewritten?;
            changes.added.extend(rewritten.added);
            staged.push(rewritten.staged);
        }
        self.stage(changes)?;
        self.staged.extend(staged);
        Ok(())
    }
}

/// The files of each partition that passes, oldest first.
fn partitions(table: &Snapshot, filters: &[Expr]) -> Result<Vec<Files>> {
    if !filters.iter().all(|filter| Filter::is_exact(filter, table.layout())) {
        let help = match &table.definition().partitions[..] {
            [] => "the table has no partitions, so leave the WHERE out".to_string(),
            columns => format!("the table is partitioned by {}", listed(columns)),
        };
        let message = "whole partitions are rewritten, so WHERE can test partition columns only";
        return Err(Diagnostic::error(Code::Partition, message).help(help));
    }
    let mut partitions = BTreeMap::<_, Files>::new();
    for file in table.files_matching(filters)?.into_iter().map(|file| &table.files()[file]) {
        partitions.entry(&file.partition_values).or_default().push(file.clone());
    }
    Ok(partitions.into_values().collect())
}

impl Arrangement {
    /// Those of a partition's files that are to be rewritten. Right after a rewrite there are none.
    async fn choose(&self, table: &Snapshot, mut files: Files) -> Result<Files> {
        let hides_rows = |file: &Arc<DataFile>| file.deletion_vector.is_some();
        let is_done = match self {
            Self::Compact => {
                let large = file_size(table) / 4 * 3;
                files.retain(|file| file.size < large || hides_rows(file));
                files.len() < 2
            }
            Self::ZOrder(columns) => {
                let tag = |file: &DataFile| file.tags.as_ref()?.get(SORTED)?.clone();
                let order = order_name(table, columns);
                let first = files.first().and_then(|file| tag(file));
                first.as_ref().is_some_and(|tag| tag.splitn(3, ':').nth(2) == Some(&order))
                    && files.iter().all(|file| tag(file) == first)
            }
            Self::Purged => return with_remains(table, files).await,
        };
        Ok(if is_done && !files.iter().any(hides_rows) { Vec::new() } else { files })
    }

    async fn rewrite(
        self,
        table: Arc<Snapshot>,
        files: Files,
        context: Arc<TaskContext>,
    ) -> Result<FileChanges> {
        let mut rows = scan(&table, &files, None)?;
        if let Self::ZOrder(columns) = &self {
            let keys = scan(&table, &files, Some(columns))?;
            let count = table.count_rows(&files).await?;
            rows = zorder::sorted(rows, columns, keys.execute(0, context.clone())?, count).await?;
        }
        let mut rows = rows.execute(0, context.clone())?;
        let writer = ChangeWriter::new(table.clone(), context)?;
        let columns = Vec::from_iter(0..table.schema().fields().len());
        while let Some(batch) = rows.try_next().await? {
            writer.insert(0, batch.project(&columns)?).await?;
        }
        let mut changes = writer.finish().await?;
        if let Self::ZOrder(columns) = &self {
            let tag = format!("1:{}:{}", uuid::Uuid::new_v4(), order_name(&table, columns));
            for file in &mut changes.added {
                file.tags = Some([(SORTED.to_string(), Some(tag.clone()))].into());
            }
        }
        Ok(changes)
    }
}

/// The columns by the names that a RENAME leaves alone.
fn order_name(table: &Snapshot, columns: &[usize]) -> String {
    itertools::join(columns.iter().map(|&column| table.layout().physical.field(column).name()), ",")
}

/// The rows of some files, in order, as one stream.
fn scan(
    table: &Arc<Snapshot>,
    files: &Files,
    columns: Option<&Vec<usize>>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let everything = Arc::new(Filter::new(table.layout(), &[])?);
    let reader = Reader::new(table, &table.schema(), columns, |_| Output::RowId, everything)?;
    let files = files.iter().map(|file| FileScan::new(file.clone(), 0));
    Ok(reader.over(files.collect(), 1))
}

/// The files that still hold a deleted row or a dropped column.
async fn with_remains(table: &Snapshot, files: Files) -> Result<Files> {
    let verdicts = futures::stream::iter(files).map(|file| async move {
        let layout = table.layout();
        let has_remains = file.deletion_vector.is_some()
            || (layout.is_mapped()
                && layout
                    .has_dropped(table.open(&file, PageIndexPolicy::Skip).await?.footer.schema()));
        Ok(has_remains.then_some(file))
    });
    let verdicts: Result<Vec<_>> =
        verdicts.buffered(CONCURRENT_REQUESTS).boxed().try_collect().await;
    Ok(verdicts?.into_iter().flatten().collect())
}
