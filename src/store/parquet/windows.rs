//! Some ranges of a file, held in memory under their offsets in the file.

use std::sync::Arc;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

#[derive(Clone)]
pub struct Windows(Arc<[(u64, Bytes)]>);

impl Windows {
    pub fn new(mut windows: Vec<(u64, Bytes)>) -> Self {
        windows.sort_by_key(|(start, _)| *start);
        Self(windows.into())
    }

    /// The bytes from `offset` to the end of its window, if they are at least `length`.
    fn rest(&self, offset: u64, length: usize) -> Result<Bytes> {
        let window = self.0[..self.0.partition_point(|(start, _)| *start <= offset)].last();
        window
            .filter(|(start, bytes)| offset + length as u64 <= start + bytes.len() as u64)
            .map(|(start, bytes)| bytes.slice((offset - start) as usize..))
            .ok_or_else(|| {
                ParquetError::EOF(format!(
                    "a page at offset {offset} lies outside its column chunk"
                ))
            })
    }
}

impl Length for Windows {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }
}

impl ChunkReader for Windows {
    type T = Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(self.rest(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.rest(start, length)?.slice(..length))
    }
}
