//! Files as a table for DataFusion.

use std::fmt;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array,
};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::stats::{Precision, Statistics};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{StreamExt, TryStreamExt};

use super::{Column, Files, Names};
use crate::diagnostic::counted;

/// What a reader is asked for.
#[derive(Debug)]
pub struct Scan {
    pub files: Vec<usize>,
    pub columns: Vec<Column>,
    /// The names of `columns`.
    pub names: Names,
    /// Whether the rescued-data column is wanted.
    pub rescues: bool,
    /// Rows that fail one of these may be left out.
    pub filters: Vec<Expr>,
    pub batch_rows: usize,
}

/// Some rows of one file, in the columns of a [`Scan`].
pub struct Part {
    pub file: usize,
    pub rows: usize,
    pub columns: Vec<ArrayRef>,
    pub rescued: Option<ArrayRef>,
}

/// Where a column's values come from.
#[derive(Debug, Clone)]
pub enum Origin {
    Stored(Column),
    /// One value for each file.
    Path(ArrayRef),
    Rescued,
}

#[derive(Debug)]
pub struct FileTable {
    files: Files,
    schema: SchemaRef,
    origins: Vec<Origin>,
}

impl FileTable {
    pub fn new(files: Files, columns: Vec<(Field, Origin)>) -> Self {
        let (fields, origins): (Vec<_>, _) = columns.into_iter().unzip();
        Self { files, schema: Arc::new(Schema::new(fields)), origins }
    }

    /// Which files a filter lets pass, if it needs nothing but their paths.
    fn files_passing(&self, filter: &Expr) -> Option<Vec<bool>> {
        let columns = self.schema.fields().iter().zip(&self.origins).filter_map(
            |(field, origin)| match origin {
                Origin::Path(values) => Some((field.name(), values.clone())),
                _ => None,
            },
        );
        let paths = RecordBatch::try_from_iter(columns).ok().filter(|_| !filter.is_volatile())?;
        let schema = DFSchema::try_from(paths.schema()).ok()?;
        let filter = crate::spark::compile(unnormalize_col(filter.clone()), &schema).ok()?;
        let verdicts = filter.evaluate(&paths).ok()?.into_array(paths.num_rows()).ok()?;
        Some(verdicts.as_boolean_opt()?.iter().map(|verdict| verdict == Some(true)).collect())
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.origins.len()).collect());
        let origins: Vec<_> =
            projection.iter().map(|&column| self.origins[column].clone()).collect();
        // What a row has had rescued depends on all its columns.
        let rescues = origins.iter().any(|origin| matches!(origin, Origin::Rescued));
        let columns =
            if rescues { &self.origins } else { &origins }.iter().filter_map(
                |origin| match origin {
                    Origin::Stored(column) => Some(column.clone()),
                    _ => None,
                },
            );
        let columns: Vec<_> = columns.collect();
        let mut files: Vec<_> = (0..self.files.source.files.len()).collect();
        for passes in filters.iter().filter_map(|filter| self.files_passing(filter)) {
            files.retain(|&file| passes[file]);
        }
        let names = columns.iter().map(|column| &column.name).collect();
        let (filters, batch_rows) = (filters.to_vec(), state.config().batch_size());
        let scan = Arc::new(Scan { files, columns, names, rescues, filters, batch_rows });
        let (rows, partitions) = self.files.reader.size(&scan, state.config().target_partitions());
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::new(self.schema.project(&projection)?)),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(FileScan {
            files: self.files.clone(),
            scan,
            origins: origins.into(),
            rows,
            properties,
        }))
    }
}

#[derive(Debug)]
struct FileScan {
    files: Files,
    scan: Arc<Scan>,
    origins: Arc<[Origin]>,
    /// An estimate.
    rows: usize,
    properties: Arc<PlanProperties>,
}

impl ExecutionPlan for FileScan {
    fn name(&self) -> &str {
        "FileScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let sharers = partition.map_or(1, |_| self.properties.partitioning.partition_count());
        let rows = Precision::Inexact(self.rows / sharers);
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows)))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partitions = self.properties.partitioning.partition_count();
        let parts = self.files.reader.clone().read(self.scan.clone(), partition, partitions);
        let (schema, scan, origins) = (self.schema(), self.scan.clone(), self.origins.clone());
        let batches = parts.try_filter(|part| std::future::ready(part.rows > 0)).map(move |part| {
            assemble(part.map_err(DataFusionError::from)?, &scan, &origins, &schema)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

fn assemble(
    part: Part,
    scan: &Scan,
    origins: &[Origin],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let columns = origins.iter().zip(schema.fields()).map(|(origin, field)| {
        let found = match origin {
            Origin::Stored(column) => {
                scan.names.find(&column.name).map(|at| part.columns[at].clone())
            }
            Origin::Path(values) => {
                Some(take(values, &UInt32Array::from_value(part.file as u32, part.rows), None)?)
            }
            Origin::Rescued => part.rescued.clone(),
        };
        Ok(found.unwrap_or_else(|| new_null_array(field.data_type(), part.rows)))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(part.rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

impl DisplayAs for FileScan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let files = counted(self.scan.files.len() as u64, &format!("{} file", self.files.format));
        let columns =
            itertools::join(self.schema().fields().iter().map(|field| field.name()), ", ");
        write!(f, "FileScan: {files}, columns=[{columns}]")
    }
}
