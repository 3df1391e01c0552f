//! Which files and row groups a scan's filters leave to be read.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::physical_expr::{PhysicalExpr, conjunction_opt, create_physical_expr};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use super::bounds::{FileBounds, RowGroupBounds};
use crate::diagnostic::Result;
use crate::spark;
use crate::store::{DataFile, Layout, partition};

#[derive(Debug)]
pub struct Filter {
    layout: Arc<Layout>,
    /// Conditions on the partition columns alone, over `partition_schema`.
    exact: Vec<Arc<dyn PhysicalExpr>>,
    partition_schema: SchemaRef,
    /// The other conditions, as a test of bounds.
    pruning: Option<Arc<PruningPredicate>>,
}

impl Filter {
    /// Whether a file's partition values settle this condition for all its rows.
    pub fn is_exact(condition: &Expr, layout: &Layout) -> bool {
        let is_partition = |name: &str| {
            layout.partitions.iter().any(|&column| layout.logical.field(column).name() == name)
        };
        is_plain(condition)
            && condition.column_refs().iter().all(|column| is_partition(&column.name))
    }

    pub fn new(layout: &Arc<Layout>, conditions: &[Expr]) -> Result<Self> {
        let (exact, others): (Vec<_>, Vec<_>) =
            conditions.iter().partition(|condition| Self::is_exact(condition, layout));
        let partition_schema = Arc::new(layout.logical.project(&layout.partitions)?);
        // Leaving a condition out only means that less is skipped.
        let others = others.into_iter().filter(|condition| is_plain(condition));
        let pruning = conjunction_opt(
            others.filter_map(|condition| compile(condition, &layout.logical).ok()),
        )
        .and_then(|condition| {
            PruningPredicateBuilder::new().with_file_schema(layout.logical.clone()).build(condition)
        });
        // In these, one side of an AND or an OR may guard the other.
        let partitions = DFSchema::try_from(partition_schema.clone())?;
        let exact = exact
            .into_iter()
            .map(|condition| spark::compile(unnormalize_col(condition.clone()), &partitions))
            .collect::<Result<_>>()?;
        Ok(Self { layout: layout.clone(), exact, partition_schema, pruning })
    }

    /// The positions of the files that may hold a row that passes.
    pub fn select(&self, files: &[impl Borrow<DataFile>]) -> Result<Vec<usize>> {
        let mut selected: Vec<usize> = (0..files.len()).collect();
        // One condition at a time, so that an earlier one can guard a later one that would fail.
        for condition in &self.exact {
            if selected.is_empty() {
                break;
            }
            let values = |&column| {
                partition::values(
                    &self.layout,
                    column,
                    selected.iter().map(|&file| files[file].borrow()),
                )
            };
            let columns = self.layout.partitions.iter().map(values).collect::<Result<_>>()?;
            let options =
                arrow::array::RecordBatchOptions::new().with_row_count(Some(selected.len()));
            let batch = RecordBatch::try_new_with_options(
                self.partition_schema.clone(),
                columns,
                &options,
            )?;
            let passes = condition.evaluate(&batch)?.into_array(selected.len())?;
            let passes = arrow::compute::cast(&passes, &arrow::datatypes::DataType::Boolean)?;
            selected =
                keep(selected, passes.as_boolean().iter().map(|passes| passes == Some(true)));
        }
        if self.pruning.is_none() {
            return Ok(selected);
        }
        let bounds = FileBounds::new(
            &self.layout,
            selected.iter().map(|&file| files[file].borrow()).collect(),
        );
        Ok(self.prune(selected, &bounds))
    }

    pub fn skips_row_groups(&self) -> bool {
        self.pruning.is_some()
    }

    /// The row groups of one file that may hold a row that passes.
    pub fn row_groups(&self, file: &ArrowReaderMetadata) -> Vec<usize> {
        self.prune(
            (0..file.metadata().num_row_groups()).collect(),
            &RowGroupBounds { layout: &self.layout, file },
        )
    }

    fn prune(&self, candidates: Vec<usize>, bounds: &impl PruningStatistics) -> Vec<usize> {
        match self
            .pruning
            .as_ref()
            .filter(|_| !candidates.is_empty())
            .map(|pruning| pruning.prune(bounds))
        {
            Some(Ok(may_pass)) => keep(candidates, may_pass),
            // A bound can overflow where no row does.
            Some(Err(_)) | None => candidates,
        }
    }
}

fn keep(candidates: Vec<usize>, verdicts: impl IntoIterator<Item = bool>) -> Vec<usize> {
    candidates
        .into_iter()
        .zip(verdicts)
        .filter_map(|(candidate, kept)| kept.then_some(candidate))
        .collect()
}

/// Whether a condition depends on its row alone.
fn is_plain(condition: &Expr) -> bool {
    let reaches_out = |node: &Expr| {
        Ok(matches!(
            node,
            Expr::Exists(_)
                | Expr::InSubquery(_)
                | Expr::SetComparison(_)
                | Expr::ScalarSubquery(_)
                | Expr::OuterReferenceColumn(..)
        ))
    };
    !condition.is_volatile() && condition.exists(reaches_out).is_ok_and(|found| !found)
}

fn compile(condition: &Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = DFSchema::try_from(Schema::clone(schema))?;
    Ok(create_physical_expr(
        &unnormalize_col(condition.clone()),
        &schema,
        &ExecutionProps::new(),
        &Default::default(),
    )?)
}
