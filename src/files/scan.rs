//! Files as a table for DataFusion.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array,
};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};

use super::{Column, Files, Names};
use crate::diagnostic::counted;
use crate::store::leaf;
use crate::store::parquet::Provenance;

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
    pub provenance: Option<Arc<Provenance>>,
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
        let provenance = state.config().get_extension();
        let scan =
            Arc::new(Scan { files, columns, names, rescues, filters, batch_rows, provenance });
        let (rows, partitions) = self.files.reader.size(&scan, state.config().target_partitions());
        let schema = Arc::new(self.schema.project(&projection)?);
        let description = format!(
            "FileScan: {}, columns=[{}]",
            counted(scan.files.len() as u64, &format!("{} file", self.files.format)),
            itertools::join(schema.fields().iter().map(|field| field.name()), ", ")
        );
        let reader = self.files.reader.clone();
        Ok(leaf(
            description,
            schema.clone(),
            partitions,
            Precision::Inexact(rows),
            move |partition, _| {
                let parts = reader.clone().read(scan.clone(), partition, partitions);
                let (scan, origins, schema) = (scan.clone(), origins.clone(), schema.clone());
                let parts = parts.try_filter(|part| std::future::ready(part.rows > 0));
                parts.map(move |part| Ok(assemble(part?, &scan, &origins, &schema)?)).boxed()
            },
        ))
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
