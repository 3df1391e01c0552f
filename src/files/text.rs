//! Text files as blocks of whole records, which are parsed in parallel and come out in order.

use std::io::Read;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::task::spawn_blocking;

use super::decode::{decode, open, read};
use super::{Extent, OPEN_FILES, Source};
use crate::diagnostic::{Code, Diagnostic, Result};

const BLOCK_BYTES: usize = 1 << 20;
const SAMPLE_BYTES: usize = 64 << 10;
const MAX_RECORD_BYTES: usize = 128 << 20;

/// Finds where a file's records end.
pub trait Cutter: Clone + Send + 'static {
    /// What may be wrong with a file whose record does not end.
    const ENDLESS: &str;

    /// The length of some whole records at the start of `bytes`, after which the cutter then stands.
    fn cut(&mut self, bytes: &[u8]) -> Option<usize>;
}

/// Where a file's records begin, in its decoded text.
pub struct Start<C> {
    pub offset: usize,
    pub line: u64,
    pub cutter: C,
}

pub struct Block<C> {
    pub file: usize,
    pub text: String,
    pub first_line: u64,
    /// How many line breaks it has.
    pub lines: u64,
    pub is_first: bool,
    pub is_last: bool,
    /// The cutter as it stood at the start of the block.
    pub cutter: C,
}

impl<C> Block<C> {
    pub fn line_at(&self, offset: usize) -> u64 {
        self.first_line + line_breaks(&self.text.as_bytes()[..offset])
    }
}

pub fn line_breaks(bytes: &[u8]) -> u64 {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count() as u64,
        count => count as u64,
    }
}

/// The place of the first of three bytes from `at` on, else the end. Values are short, so eight
/// bytes at a time beats a call to vector code.
#[inline(always)]
pub fn find_any(bytes: &[u8], mut at: usize, [a, b, c]: [u8; 3]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(word) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*word);
        let find = |byte: u8| {
            let difference = word ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let found = find(a) | find(b) | find(c);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    memchr::memchr3(a, b, c, &bytes[at..]).map_or(bytes.len(), |length| at + length)
}

/// Runs `parse` on the blocks of the files.
pub fn parse_blocks<C: Cutter, T: Send + 'static>(
    source: Arc<Source>,
    mut files: Vec<(usize, Start<C>)>,
    extent: Extent,
    parse: impl Fn(&Block<C>) -> Result<T> + Send + Sync + 'static,
) -> BoxStream<'static, Result<T>> {
    let (threads, parse) = (source.context.threads.max(1), Arc::new(parse));
    let (opener, is_sample) = (source.clone(), extent == Extent::FirstRows);
    if is_sample {
        files.truncate(OPEN_FILES);
    }
    let size = if is_sample { SAMPLE_BYTES } else { BLOCK_BYTES };
    // Each file's first block is read as it is opened, so that small files overlap.
    let opened = stream::iter(files).map(move |(file, start)| {
        let source = opener.clone();
        spawn_blocking(move || Blocks::open(source, file, start)?.next(size))
    });
    let blocks = opened.buffered(OPEN_FILES).map(move |first| {
        let (block, rest) = first??;
        let rest =
            stream::try_unfold(rest.filter(|_| !is_sample), |rest: Option<Blocks<C>>| async {
                let Some(blocks) = rest else { return Ok(None) };
                spawn_blocking(|| blocks.next(BLOCK_BYTES)).await?.map(Some)
            });
        Ok::<_, Diagnostic>(stream::iter([Ok(block)]).chain(rest))
    });
    let parsed = blocks.try_flatten().map(move |block: Result<RawBlock<C>>| {
        let (source, parse) = (source.clone(), parse.clone());
        async move { spawn_blocking(move || parse(&block?.decode(&source)?)).await? }
    });
    parsed.buffered(threads + 1).boxed()
}

/// A block whose bytes have not been checked yet.
struct RawBlock<C>(Vec<u8>, Block<C>);

impl<C> RawBlock<C> {
    fn decode(self, source: &Source) -> Result<Block<C>> {
        let Self(bytes, block) = self;
        Ok(Block { text: decode(source, block.file, bytes, block.first_line)?, ..block })
    }
}

struct Blocks<C> {
    source: Arc<Source>,
    file: usize,
    reader: Box<dyn Read + Send>,
    /// Bytes after the last whole record.
    rest: Vec<u8>,
    line: u64,
    is_first: bool,
    cutter: C,
}

impl<C: Cutter> Blocks<C> {
    fn open(source: Arc<Source>, file: usize, start: Start<C>) -> Result<Self> {
        let mut reader = open(&source, file)?;
        read(&mut reader, start.offset, &mut Vec::new(), &source.files[file])?;
        Ok(Self {
            source,
            file,
            reader,
            rest: Vec::new(),
            line: start.line,
            is_first: true,
            cutter: start.cutter,
        })
    }

    /// The next block, and the reader again unless that was the last.
    fn next(mut self, size: usize) -> Result<(RawBlock<C>, Option<Self>)> {
        let (file, cutter) = (&self.source.files[self.file], self.cutter.clone());
        let mut bytes = std::mem::take(&mut self.rest);
        let is_last = loop {
            let more = size.max(bytes.len());
            if read(&mut self.reader, more, &mut bytes, file)? < more {
                break true;
            }
            if let Some(end) = self.cutter.cut(&bytes) {
                self.rest = bytes.split_off(end);
                break false;
            }
            if bytes.len() >= MAX_RECORD_BYTES {
                let (shown, line, size) = (&file.shown, self.line, MAX_RECORD_BYTES >> 20);
                let message = format!("{shown}, line {line}: a record is longer than {size} MiB");
                return Err(Diagnostic::error(Code::TooLarge, message).help(C::ENDLESS));
            }
        };
        let (first_line, lines) = (self.line, line_breaks(&bytes));
        self.line += lines;
        let is_first = std::mem::take(&mut self.is_first);
        let block = Block {
            file: self.file,
            text: String::new(),
            first_line,
            lines,
            is_first,
            is_last,
            cutter,
        };
        Ok((RawBlock(bytes, block), (!is_last).then_some(self)))
    }
}
