//! Sorting rows along a Z curve, so that files and row groups have narrow bounds in several columns.
//!
//! A value stands for its rank in a sample of its column. That gives each column the same weight,
//! whatever its type and however its values are spread. A row's key interleaves the ranks' bits.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use foldhash::quality::FixedState;
use futures::TryStreamExt;
use itertools::Itertools;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::Snapshot;
use crate::types::type_name;

/// Past a few, each further column takes more from the others than it gains.
const MAX_COLUMNS: usize = 16;
const SAMPLE_ROWS: u64 = 1 << 14;
const KEY: &str = "__writ_z";

pub fn check(table: &Snapshot, columns: &[usize]) -> Result<()> {
    let refusal = |message: String, help: &str| Diagnostic::error(Code::Upkeep, message).help(help);
    if columns.len() > MAX_COLUMNS {
        let message = format!("a Z-order has at most {MAX_COLUMNS} columns");
        return Err(refusal(message, "name the two to four that queries filter on most"));
    }
    for &column in columns {
        let field = table.layout().logical.field(column);
        let why = if table.layout().partitions.contains(&column) {
            "it is a partition column, so it has one value in each file".to_string()
        } else if field.data_type().is_nested() {
            format!("its type, {}, has no bounds to skip by", type_name(field.data_type()))
        } else {
            continue;
        };
        let message = format!("cannot Z-order by `{}`: {why}", field.name());
        return Err(refusal(
            message,
            "leave it out of ZORDER BY, or of the contract's `clustering`",
        ));
    }
    Ok(())
}

/// `rows` in the order of `columns`, with the key as one more column. `keys` has the same `count`
/// rows, but those columns only.
pub async fn sorted(
    rows: Arc<dyn ExecutionPlan>,
    columns: &[usize],
    keys: SendableRecordBatchStream,
    count: u64,
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = rows.schema();
    let column = |index: usize| -> Arc<dyn PhysicalExpr> {
        Arc::new(Column::new(schema.field(index).name(), index))
    };
    if let [only] = columns {
        return Ok(sort(rows, column(*only)));
    }
    let types = keys.schema().fields().iter().map(|field| field.data_type().clone()).collect();
    let samples = sample(keys, count).await?;
    let key = move |values: &[ColumnarValue]| {
        let keys = interleave(&samples, &ColumnarValue::values_to_arrays(values)?)?;
        Ok(ColumnarValue::Array(Arc::new(keys)))
    };
    let key = create_udf(KEY, types, DataType::UInt64, Volatility::Immutable, Arc::new(key));
    let arguments = columns.iter().map(|&index| column(index)).collect();
    let key = ScalarFunctionExpr::try_new(key.into(), arguments, &schema, Arc::default())?;
    let width = schema.fields().len();
    let mut outputs =
        (0..width).map(|index| (column(index), schema.field(index).name().clone())).collect_vec();
    outputs.push((Arc::new(key), KEY.to_string()));
    let keyed = ProjectionExec::try_new(outputs, rows)?;
    Ok(sort(Arc::new(keyed), Arc::new(Column::new(KEY, width))))
}

/// Spills to disk when memory runs short.
fn sort(rows: Arc<dyn ExecutionPlan>, key: Arc<dyn PhysicalExpr>) -> Arc<dyn ExecutionPlan> {
    Arc::new(SortExec::new([PhysicalSortExpr::new_default(key)].into(), rows))
}

/// Some of a column's values, in order, as bytes that compare as the values do.
struct Sample {
    converter: RowConverter,
    values: Vec<OwnedRow>,
}

async fn sample(mut keys: SendableRecordBatchStream, count: u64) -> Result<Vec<Sample>> {
    let empty = |ty: &DataType| {
        let converter = RowConverter::new(vec![SortField::new(ty.clone())])?;
        Ok::<_, ArrowError>(Sample { converter, values: Vec::new() })
    };
    let mut samples: Vec<_> =
        keys.schema().fields().iter().map(|field| empty(field.data_type())).try_collect()?;
    // By a hash of its position, since taking every n-th row would miss values that recur in step.
    let (hasher, one_in) = (FixedState::default(), count.div_ceil(SAMPLE_ROWS).max(1));
    let mut picks = (0_u64..).map(|row| hasher.hash_one(row) % one_in == 0);
    while let Some(batch) = keys.try_next().await? {
        let picked = BooleanArray::from(picks.by_ref().take(batch.num_rows()).collect_vec());
        for (sample, values) in
            samples.iter_mut().zip(filter_record_batch(&batch, &picked)?.columns())
        {
            let rows = sample.converter.convert_columns(std::slice::from_ref(values))?;
            sample.values.extend(rows.iter().map(|row| row.owned()));
        }
    }
    samples.iter_mut().for_each(|sample| sample.values.sort_unstable());
    Ok(samples)
}

fn interleave(samples: &[Sample], columns: &[ArrayRef]) -> Result<UInt64Array, ArrowError> {
    let (width, bits) = (samples.len(), (64 / samples.len()).min(16));
    let mut keys = vec![0_u64; columns.first().map_or(0, |column| column.len())];
    // The first column takes the highest bit of each round.
    for (shift, (sample, values)) in samples.iter().zip(columns).rev().enumerate() {
        let rows = sample.converter.convert_columns(std::slice::from_ref(values))?;
        for (key, row) in keys.iter_mut().zip(&rows) {
            let below = sample.values.partition_point(|value| value.row() < row) as u64;
            let rank = (below << bits) / (sample.values.len() as u64 + 1);
            *key |= (0..bits).map(|bit| (rank >> bit & 1) << (bit * width + shift)).sum::<u64>();
        }
    }
    Ok(keys.into())
}
