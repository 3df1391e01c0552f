//! A source's row group that goes into the table whole, and so need not be encoded again.
//!
//! Its rows are decoded and checked like any others. But the columns that arrive as they were decoded
//! are only looked at, and once the last row has come their chunks are copied. If the rows turn out
//! not to come whole and in order, those so far are decoded again and take the usual way.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::ColumnChunkMetaData;

use super::arrays::byte_size;
use super::encode::{Chunk, FileSchema, Summary, column_by_column};
use super::splice::Splice;
use super::target::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::store::parquet::{Decoded, RowGroup};

/// A file with smaller row groups than this is better encoded anew, in larger ones.
const MIN_GROUP_ROWS: u64 = 50_000;

pub struct Passage {
    pub partition: u64,
    group: Arc<RowGroup>,
    splice: Splice,
    columns: Vec<Column>,
    schema: SchemaRef,
    rows: usize,
    batch_rows: usize,
    /// The bytes that the columns to be encoded may take for each row.
    room_per_row: usize,
}

enum Column {
    /// A field of the source, and what was seen of each of its leaves. Its own statistics are not trusted.
    Copied(usize, Vec<Summary>),
    /// The values so far.
    Encoded(Vec<ArrayRef>),
}

impl Passage {
    /// Begins with the first rows of a row group, if copying it is possible and worth while.
    /// `rows` have the stored columns.
    pub fn begin(
        target: &Target,
        decoded: &Decoded,
        rows: &RecordBatch,
        partition: u64,
    ) -> Result<Option<Self>> {
        let group = decoded.group.clone();
        if decoded.first_row > 0 || !is_well_made(&group, target) {
            return Ok(None);
        }
        let footer = group.file.footer.metadata().file_metadata();
        let written = parquet_to_arrow_schema(footer.schema_descr(), footer.key_value_metadata());
        let Ok(written) = written else { return Ok(None) };
        let is_fit = |&field: &usize| {
            !is_categorical(written.field(field).data_type())
                && group.file.leaves(field).all(|leaf| is_common(group.metadata().column(leaf)))
        };
        let fields = decoded.fields_of(rows.columns()).into_iter();
        let fields = fields.map(|field| field.filter(is_fit)).collect_vec();
        let splice = Splice::new(target, &group.file, &fields)?;
        // A column that is required but not copied may yet be given a NULL.
        let splice = Splice::new(target, &group.file, &splice.copyable)?;
        let columns = splice.copyable.iter().map(|field| match *field {
            Some(field) => {
                Column::Copied(field, vec![Summary::default(); group.file.leaves(field).len()])
            }
            None => Column::Encoded(Vec::new()),
        });
        let mut passage = Self {
            partition,
            columns: columns.collect(),
            schema: rows.schema(),
            rows: 0,
            batch_rows: rows.num_rows(),
            room_per_row: 2 * target.group_bytes / group.rows().max(1),
            splice,
            group,
        };
        let copies = passage.splice.copyable.iter().any(Option::is_some);
        Ok((copies && passage.follow(decoded, rows, partition)?).then_some(passage))
    }

    /// Takes the rows, if they are the next ones of the row group.
    pub fn follow(
        &mut self,
        decoded: &Decoded,
        rows: &RecordBatch,
        partition: u64,
    ) -> Result<bool> {
        let mut fields = self.splice.copyable.iter().zip(decoded.fields_of(rows.columns()));
        let is_alike = fields.all(|(copied, found)| copied.is_none() || *copied == found);
        let encoded = self.splice.copyable.iter().positions(Option::is_none);
        let held: usize = encoded.map(|position| byte_size(rows.column(position))).sum();
        let is_next = Arc::ptr_eq(&decoded.group, &self.group) && decoded.first_row == self.rows;
        if !is_next
            || !is_alike
            || partition != self.partition
            || held > self.room_per_row * rows.num_rows()
        {
            return Ok(false);
        }
        for (position, (column, values)) in self.columns.iter_mut().zip(rows.columns()).enumerate()
        {
            match column {
                Column::Copied(_, leaves) => {
                    self.splice.schema.summarize(position, values, leaves)?
                }
                Column::Encoded(arrays) => arrays.push(values.clone()),
            }
        }
        self.rows += rows.num_rows();
        Ok(true)
    }

    pub fn is_whole(&self) -> bool {
        self.rows == self.group.rows()
    }

    pub fn file_schema(&self) -> Arc<FileSchema> {
        self.splice.schema.clone()
    }

    /// The chunks of the whole row group.
    pub async fn chunks(self) -> Result<Vec<Chunk>> {
        let Self { group, splice, columns, rows, .. } = self;
        let count = columns.len();
        column_by_column(count, rows, move |position| match &columns[position] {
            Column::Encoded(arrays) => {
                splice.schema.encode(position, arrays.iter().cloned().map(Ok))
            }
            Column::Copied(field, leaves) => {
                let chunks = splice.copy(&group, *field, position)?.into_iter().zip(leaves);
                chunks.map(|(chunk, summary)| chunk.described_by(summary)).collect()
            }
        })
        .await
    }

    /// The rows so far, in the batches in which they came.
    pub fn give_back(self) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let Self { group, splice, columns, schema, rows, batch_rows, .. } = self;
        let fields = splice.copyable.iter().flatten().copied().sorted().dedup().collect_vec();
        let batches = group.decode(&fields, None, batch_rows)?.take(rows.div_ceil(batch_rows));
        Ok(batches.enumerate().map(move |(turn, batch)| {
            let batch = batch?;
            let arrays = columns.iter().map(|column| match column {
                Column::Copied(field, _) => batch.columns().get(fields.binary_search(field).ok()?),
                Column::Encoded(arrays) => arrays.get(turn),
            });
            let arrays = arrays.map(Option::<&ArrayRef>::cloned).collect::<Option<_>>();
            let arrays = arrays.ok_or_else(|| Diagnostic::internal("a batch was lost"))?;
            Ok(RecordBatch::try_new(schema.clone(), arrays)?)
        }))
    }
}

/// Whether the table would be as small and as quick to read as if the rows were encoded here.
fn is_well_made(group: &RowGroup, target: &Target) -> bool {
    let groups = group.file.footer.metadata().num_row_groups() as u64;
    let uses_dictionaries =
        group.metadata().columns().iter().any(|chunk| chunk.dictionary_page_offset().is_some());
    uses_dictionaries
        && group.file.rows() >= groups * MIN_GROUP_ROWS
        && group.rows() <= target.group_rows
        && group.metadata().compressed_size() as usize <= target.file_bytes
}

/// Whether a writer may have stored a whole list of categories, with values that are in no row.
fn is_categorical(ty: &DataType) -> bool {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Map, Struct};
    match ty {
        Dictionary(..) => true,
        Struct(fields) => fields.iter().any(|field| is_categorical(field.data_type())),
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            is_categorical(item.data_type())
        }
        _ => false,
    }
}

/// Whether a chunk uses only what every reader knows.
fn is_common(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::{PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
    #[expect(deprecated, reason = "Spark lists it for the levels of a flat column")]
    let known = [PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY, Encoding::BIT_PACKED];
    chunk.compression() == Compression::SNAPPY
        && chunk.encodings().all(|encoding| known.contains(&encoding))
}
