//! One leaf column's values to the pages of a column chunk.

use std::mem::take;

use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{BoundaryOrder, Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::bounds::Bounds;
use super::dictionary::Dictionary;
use super::levels::Leaf;
use super::values::Values;
use super::{Chunk, hybrid};
use crate::diagnostic::Result;
use crate::store::parquet::Windows;

pub const PAGE_BYTES: usize = 1 << 20;
const PAGE_ROWS: usize = 20_000;

/// Values are coded against a dictionary for as long as that pays, and written plainly from then on.
pub struct ChunkEncoder {
    column: ColumnDescPtr,
    dictionary: Dictionary,
    coding: Coding,
    /// The page being filled.
    summary: Summary,
    definition: Vec<u16>,
    repetition: Vec<u16>,
    codes: Vec<u16>,
    plain: Vec<u8>,
    pages: Vec<(CompressedPage, Summary)>,
    body: Vec<u8>,
    snappy: Snappy,
}

#[derive(Clone, Copy, PartialEq)]
enum Coding {
    /// The first page with values will show whether a dictionary pays.
    OnTrial,
    Dictionary,
    Plain,
}

/// What is known of the values of a page or a chunk.
#[derive(Clone, Default)]
pub struct Summary {
    rows: usize,
    nulls: usize,
    bounds: Bounds,
}

impl Summary {
    pub(super) fn include(&mut self, rows: usize, leaf: &Leaf, values: &Values) {
        self.rows += rows;
        self.nulls += leaf.levels.definition.len() - leaf.values.len();
        self.bounds.widen(values.bounds());
    }

    pub(super) fn to_statistics(&self, column: &ColumnDescriptor) -> Statistics {
        self.bounds.to_statistics(column, self.nulls as u64)
    }
}

impl ChunkEncoder {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            column,
            dictionary: Dictionary::default(),
            coding: Coding::OnTrial,
            summary: Summary::default(),
            definition: Vec::new(),
            repetition: Vec::new(),
            codes: Vec::new(),
            plain: Vec::new(),
            pages: Vec::new(),
            body: Vec::new(),
            snappy: Snappy { encoder: snap::raw::Encoder::new(), scratch: Vec::new() },
        }
    }

    pub fn write(&mut self, rows: usize, leaf: &Leaf) -> Result<()> {
        let values = Values::new(&leaf.values, &self.column)?;
        if self.coding != Coding::Plain && !self.dictionary.encode(&values, &mut self.codes) {
            self.end_page()?;
            self.coding = Coding::Plain;
        }
        if self.coding == Coding::Plain {
            values.write_plain(&mut self.plain, &mut self.codes);
        }
        self.definition.extend_from_slice(&leaf.levels.definition);
        self.repetition.extend_from_slice(&leaf.levels.repetition);
        self.summary.include(rows, leaf, &values);
        if self.summary.rows >= PAGE_ROWS || self.plain.len() + self.definition.len() >= PAGE_BYTES
        {
            self.end_page()?;
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        if self.summary.rows == 0 {
            return Ok(());
        }
        self.judge_dictionary();
        let num_values = self.definition.len() as u32;
        self.body.clear();
        write_levels(&mut self.repetition, self.column.max_rep_level(), &mut self.body);
        write_levels(&mut self.definition, self.column.max_def_level(), &mut self.body);
        let encoding = if self.coding == Coding::Plain {
            self.body.append(&mut self.plain);
            hybrid::encode_bits(&mut self.codes, &mut self.body);
            Encoding::PLAIN
        } else {
            self.body.push(self.dictionary.code_width() as u8);
            hybrid::encode(&mut self.codes, self.dictionary.code_width(), &mut self.body);
            Encoding::RLE_DICTIONARY
        };
        let page = Page::DataPage {
            buf: self.snappy.compress(&self.body)?,
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.pages.push((CompressedPage::new(page, self.body.len()), take(&mut self.summary)));
        Ok(())
    }

    fn judge_dictionary(&mut self) {
        if self.coding != Coding::OnTrial || self.codes.is_empty() {
            return;
        }
        if self.dictionary.saves_space(&self.codes) {
            self.coding = Coding::Dictionary;
        } else {
            take(&mut self.dictionary).write_plain(&take(&mut self.codes), &mut self.plain);
            self.coding = Coding::Plain;
        }
    }

    fn dictionary_page(&mut self) -> Result<Option<CompressedPage>> {
        if self.pages.iter().all(|(page, _)| page.encoding() == Encoding::PLAIN) {
            return Ok(None);
        }
        let page = Page::DictionaryPage {
            buf: self.snappy.compress(self.dictionary.page())?,
            num_values: self.dictionary.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Ok(Some(CompressedPage::new(page, self.dictionary.page().len())))
    }

    pub fn finish(mut self) -> Result<Chunk> {
        self.end_page()?;
        let dictionary = self.dictionary_page()?;
        let first_data_page = usize::from(dictionary.is_some());
        let (data, summaries): (Vec<_>, Vec<_>) = self.pages.into_iter().unzip();
        let pages: Vec<_> = dictionary.into_iter().chain(data).collect();
        let kinds = pages.iter().map(|page| (page.page_type(), page.encoding())).dedup_with_count();
        let kinds: Vec<_> = kinds
            .map(|(count, (page_type, encoding))| PageEncodingStats {
                page_type,
                encoding,
                count: count as i32,
            })
            .collect();

        let mut out = TrackedWrite::new(Vec::with_capacity(
            pages.iter().map(|page| page.compressed_size() + 64).sum(),
        ));
        let mut writer = SerializedPageWriter::new(&mut out);
        let written: Vec<_> =
            pages.into_iter().map(|page| writer.write_page(page)).try_collect()?;
        let bytes = Bytes::from(out.into_inner()?);

        let data = &written[first_data_page..];
        let (mut whole, mut offsets) = (Summary::default(), OffsetIndexBuilder::new());
        for (page, summary) in data.iter().zip(&summaries) {
            offsets.append_offset_and_size(page.offset as i64, page.compressed_size as i32);
            offsets.append_row_count(summary.rows as i64);
            whole.rows += summary.rows;
            whole.nulls += summary.nulls;
            whole.bounds.widen(summary.bounds.clone());
        }
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(kinds)
            .set_num_values(data.iter().map(|page| i64::from(page.num_values)).sum())
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(
                written.iter().map(|page| page.uncompressed_size as i64).sum(),
            )
            .set_dictionary_page_offset((first_data_page > 0).then_some(0))
            .set_data_page_offset(data.first().map_or(0, |page| page.offset as i64))
            .set_statistics(whole.to_statistics(&self.column))
            .build()?;
        let description = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: whole.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: (whole.bounds != Bounds::Unknown)
                .then(|| column_index(&self.column, &summaries))
                .transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok(Chunk { bytes: Windows::new(vec![(0, bytes)]), description })
    }
}

fn write_levels(levels: &mut Vec<u16>, max: i16, out: &mut Vec<u8>) {
    if max > 0 {
        let mut encoded = Vec::new();
        hybrid::encode(levels, hybrid::bit_width(max as u16), &mut encoded);
        super::values::write_plain_bytes(&encoded, out);
    }
    levels.clear();
}

fn column_index(column: &ColumnDescPtr, pages: &[Summary]) -> Result<ColumnIndexMetaData> {
    let mut index = ColumnIndexBuilder::new(column.physical_type());
    index.set_boundary_order(BoundaryOrder::UNORDERED);
    for page in pages {
        let statistics = page.to_statistics(column);
        let [min, max] =
            [statistics.min_bytes_opt(), statistics.max_bytes_opt()].map(Option::unwrap_or_default);
        index.append(page.bounds == Bounds::Empty, min.to_vec(), max.to_vec(), page.nulls as i64);
    }
    Ok(index.build()?)
}

struct Snappy {
    encoder: snap::raw::Encoder,
    scratch: Vec<u8>,
}

impl Snappy {
    fn compress(&mut self, bytes: &[u8]) -> std::io::Result<Bytes> {
        self.scratch.resize(snap::raw::max_compress_len(bytes.len()).max(self.scratch.len()), 0);
        let length = self.encoder.compress(bytes, &mut self.scratch)?;
        Ok(Bytes::copy_from_slice(&self.scratch[..length]))
    }
}
