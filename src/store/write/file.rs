//! A new Parquet file, put together from column chunks.

use std::mem::take;
use std::sync::Arc;

use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use uuid::Uuid;

use super::encode::{Chunk, FileSchema};
use super::partitions::{Partition, folder};
use super::sink::Sink;
use super::target::{MIB, Target};
use crate::diagnostic::Result;
use crate::store::DataFile;

/// How a footer's `created_by` begins in writ's files.
pub const CREATED_BY: &str = "writ version ";

const SUFFIX: &str = ".snappy.parquet";

/// Less than this is not sent to storage before the file ends.
const SEND_BYTES: usize = 4 * MIB;

/// Well under Parquet's limit.
const MAX_ROW_GROUPS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Data,
    Changes,
}

pub struct ParquetFile {
    target: Arc<Target>,
    kind: Kind,
    pub schema: Arc<FileSchema>,
    /// What the log will say, but for size and statistics.
    entry: DataFile,
    writer: SerializedFileWriter<Vec<u8>>,
    sink: Sink,
}

/// Names a new file, and opens the way to it.
pub fn new_file(target: &Target, kind: Kind, partition: Partition) -> Result<(DataFile, Sink)> {
    let (top, name) = if kind == Kind::Data { ("", "part") } else { ("_change_data/", "cdc") };
    let folder = folder(target.snapshot.layout(), &partition);
    let relative = format!("{top}{folder}{name}-{}{SUFFIX}", Uuid::new_v4());
    let mut entry = DataFile::new(&relative, 0);
    entry.partition_values = partition;
    let sink = Sink::new(target, target.snapshot.path_of(&entry)?, &relative);
    Ok((entry, sink))
}

/// Whether writ could have given a file this name.
pub fn is_own_name(name: &str) -> bool {
    let id = name.strip_suffix(SUFFIX).and_then(|name| name.split_once('-'));
    id.is_some_and(|(kind, id)| matches!(kind, "part" | "cdc") && Uuid::try_parse(id).is_ok())
}

impl ParquetFile {
    pub fn new(
        target: Arc<Target>,
        kind: Kind,
        partition: Partition,
        schema: Arc<FileSchema>,
    ) -> Result<Self> {
        let (entry, sink) = new_file(&target, kind, partition)?;
        let properties = WriterProperties::builder()
            .set_created_by(format!("{CREATED_BY}{}", env!("CARGO_PKG_VERSION")));
        let writer = SerializedFileWriter::new(
            Vec::new(),
            schema.parquet.root_schema_ptr(),
            properties.build().into(),
        )?;
        Ok(Self { target, kind, schema, entry, writer, sink })
    }

    /// Adds a row group.
    pub async fn append(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let size =
            chunks.iter().map(|chunk| chunk.description.bytes_written as usize).sum::<usize>();
        self.writer.inner_mut().reserve(size + size / 16);
        let mut group = self.writer.next_row_group()?;
        for Chunk { bytes, mut description } in chunks {
            if !self.schema.has_page_index {
                (description.offset_index, description.column_index) = (None, None);
            }
            group.append_column(&bytes, description)?;
        }
        group.close()?;
        if self.writer.inner().len() >= SEND_BYTES {
            self.sink.write(take(self.writer.inner_mut()).into()).await?;
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.writer.bytes_written() >= self.target.file_bytes
            || self.writer.flushed_row_groups().len() >= MAX_ROW_GROUPS
    }

    /// Makes the file durable.
    pub async fn finish(mut self) -> Result<DataFile> {
        let footer = self.writer.finish()?;
        self.entry.size = self.writer.bytes_written() as u64;
        if self.kind == Kind::Data {
            self.entry.stats = Some(self.target.indexed.statistics(&footer)?);
        }
        self.sink.finish(take(self.writer.inner_mut()).into()).await?;
        Ok(self.entry)
    }
}
