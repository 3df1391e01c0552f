//! A few rows as text, for previews and diagnostics.
//!
//! The search reads few of a stored row's columns. So a sample keeps the row's id and the values at
//! hand, and the others are fetched only if it comes to be shown.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use datafusion::logical_expr::{ident, lit};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::rows::Rows;
use super::stored::Stored;
use crate::diagnostic::{Result, SampleRows};
use crate::spark::{self, Zone};
use crate::store::{ROW_ID, Snapshot};
use crate::types::same_name;

/// What stands in for a value that must not be shown.
const MASKED: &str = "<masked>";

/// The first rows of each kind of change.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    /// Rows that go.
    pub deleted: SampleRows,
    /// Rows that come.
    pub inserted: SampleRows,
    /// Updated rows as they were.
    pub before: SampleRows,
    /// The same rows as they will be.
    pub after: SampleRows,
}

#[derive(Clone)]
pub struct Sample {
    id: Option<i64>,
    /// The values at hand, by column.
    values: HashMap<usize, Option<String>>,
}

impl Sample {
    /// A row as the table has it.
    pub fn stored(id: i64) -> Self {
        Self { id: Some(id), values: HashMap::default() }
    }

    fn of(rows: &Rows, row: usize, zone: Zone) -> Result<Self> {
        let columns = rows.columns.iter().enumerate();
        let values = columns.filter_map(|(column, values)| {
            let text = spark::show_array(&values.as_ref()?.slice(row, 1), zone);
            let first =
                |texts: ArrayRef| texts.as_string_view().iter().flatten().next().map(String::from);
            Some(text.map(|texts| (column, first(texts))))
        });
        Ok(Self { id: rows.ids.as_ref().map(|ids| ids.value(row)), values: values.try_collect()? })
    }

    /// The row before its update.
    pub fn as_stored(&self) -> Option<Self> {
        self.id.map(Self::stored)
    }
}

/// A count of rows, and the first of them.
#[derive(Clone)]
pub struct Collected {
    pub count: u64,
    pub first: Vec<Sample>,
    limit: usize,
}

impl Collected {
    pub fn new(limit: usize) -> Self {
        Self { count: 0, first: Vec::new(), limit }
    }

    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.first.len())
    }

    pub fn add(&mut self, rows: &Rows, which: &BooleanBuffer, zone: Zone) -> Result<()> {
        self.count += which.count_set_bits() as u64;
        for row in which.set_indices().take(self.room()) {
            self.first.push(Sample::of(rows, row, zone)?);
        }
        Ok(())
    }
}

/// Turns samples into whole rows.
#[derive(Clone)]
pub struct Showing {
    /// The table that the ids belong to.
    pub table: Stored,
    /// The columns whose values are left out.
    pub hidden: Vec<String>,
    pub zone: Zone,
}

impl Showing {
    /// The same for another state of the table.
    pub fn of(&self, snapshot: Arc<Snapshot>) -> Self {
        Self { table: Stored { snapshot, context: self.table.context.clone() }, ..self.clone() }
    }

    pub async fn show(&self, samples: &[Sample]) -> Result<SampleRows> {
        let width = self.table.snapshot.schema().fields().len();
        self.show_columns(samples, &(0..width).collect_vec()).await
    }

    pub async fn show_columns(&self, samples: &[Sample], columns: &[usize]) -> Result<SampleRows> {
        let schema = self.table.snapshot.schema();
        let name = |column: usize| schema.field(column).name();
        let is_hidden = |column| self.hidden.iter().any(|hidden| same_name(hidden, name(column)));
        let shown = columns.iter().copied().filter(|&column| !is_hidden(column)).collect_vec();
        let stored =
            self.fetch(samples.iter().filter_map(|sample| sample.id).collect(), &shown).await?;
        let value = |sample: &Sample, column| {
            if is_hidden(column) {
                return Some(MASKED.to_string());
            }
            let stored = || stored.get(&sample.id?)?.values.get(&column);
            sample.values.get(&column).or_else(stored)?.clone()
        };
        let row = |sample| columns.iter().map(|&column| value(sample, column)).collect();
        Ok(SampleRows {
            columns: columns.iter().map(|&column| name(column).clone()).collect(),
            rows: samples.iter().map(row).collect(),
        })
    }

    async fn fetch(&self, ids: HashSet<i64>, columns: &[usize]) -> Result<HashMap<i64, Sample>> {
        if ids.is_empty() {
            return Ok(HashMap::default());
        }
        let filter = ident(ROW_ID).in_list(ids.iter().copied().map(lit).collect(), false);
        let zone = self.zone;
        let keep = move |found: &mut Vec<(i64, Sample)>, rows: Rows| {
            let all = rows.ids.iter().flat_map(|all| all.values()).enumerate();
            for (row, &id) in all.filter(|(_, id)| ids.contains(id)) {
                found.push((id, Sample::of(&rows, row, zone)?));
            }
            Ok(())
        };
        Ok(self.table.fold(columns, &[filter], keep).await?.into_iter().flatten().collect())
    }
}
