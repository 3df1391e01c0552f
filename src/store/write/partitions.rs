//! The partitions that a write touches: which rows belong to each, and the folder of its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::diagnostic::Result;
use crate::store::{Layout, Snapshot, partition};

/// A partition's values as the log has them, by physical column name.
pub type Partition = BTreeMap<String, Option<String>>;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Two of these fit in a file name. Readers take values from the log, so a folder may say less.
const MAX_FOLDER_PART: usize = 120;

/// Numbers the partitions in order of appearance.
pub struct Partitions {
    layout: Arc<Layout>,
    converter: RowConverter,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    numbers: HashMap<Partition, u64>,
    values: Vec<Partition>,
}

impl Partitions {
    pub fn new(layout: Arc<Layout>) -> Result<Self> {
        let fields = layout
            .partitions
            .iter()
            .map(|&column| SortField::new(layout.logical.field(column).data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(fields.collect())?,
            layout,
            known: Mutex::default(),
        })
    }

    /// The number of each row's partition.
    pub fn of_rows(&self, rows: &RecordBatch) -> Result<Vec<u64>> {
        let columns: Vec<_> =
            self.layout.partitions.iter().map(|&column| rows.column(column).clone()).collect();
        if columns.is_empty() || arrow::compute::partition(&columns)?.len() == 1 {
            return Ok(vec![self.number(&columns, 0)?; rows.num_rows()]);
        }
        let keys = self.converter.convert_columns(&columns)?;
        let mut numbers = HashMap::default();
        let numbered = keys.iter().enumerate().map(|(row, key)| match numbers.get(&key) {
            Some(&number) => Ok(number),
            None => self.number(&columns, row).inspect(|&number| _ = numbers.insert(key, number)),
        });
        numbered.collect()
    }

    /// The positions of the table's files that lie in one of the partitions seen so far.
    pub fn files_within(&self, table: &Snapshot) -> Result<Vec<usize>> {
        // Writers spell one value in different ways, so it is parsed and spelled again.
        let values = |&column| {
            partition::values(&self.layout, column, table.files().iter().map(|file| &**file))
        };
        let columns = self.layout.partitions.iter().map(values).collect::<Result<Vec<_>>>()?;
        let known = self.known.lock();
        let mut within = Vec::new();
        for file in 0..table.files().len() {
            if known.numbers.contains_key(&self.of_row(&columns, file)?) {
                within.push(file);
            }
        }
        Ok(within)
    }

    fn of_row(&self, columns: &[ArrayRef], row: usize) -> Result<Partition> {
        let names = self
            .layout
            .partitions
            .iter()
            .map(|&column| self.layout.physical.field(column).name().clone());
        names.zip(columns).map(|(name, column)| Ok((name, partition::text(column, row)?))).collect()
    }

    fn number(&self, columns: &[ArrayRef], row: usize) -> Result<u64> {
        let values = self.of_row(columns, row)?;
        let Known { numbers, values: all } = &mut *self.known.lock();
        Ok(*numbers.entry(values).or_insert_with_key(|values| {
            all.push(values.clone());
            all.len() as u64 - 1
        }))
    }

    pub fn values(&self, number: u64) -> Partition {
        self.known.lock().values[number as usize].clone()
    }
}

/// The folders of a partition's files as Hive names them, each with its `/`.
pub fn folder(layout: &Layout, partition: &Partition) -> String {
    let escape = |text: &str| {
        utf8_percent_encode(text, ESCAPED)
            .flat_map(str::chars)
            .take(MAX_FOLDER_PART)
            .collect::<String>()
    };
    let folders = layout.partitions.iter().map(|&column| {
        let name = layout.physical.field(column).name();
        let value =
            partition.get(name).and_then(Option::as_deref).filter(|value| !value.is_empty());
        format!("{}={}/", escape(name), escape(value.unwrap_or("__HIVE_DEFAULT_PARTITION__")))
    });
    folders.into_iter().join("")
}
