//! Text files as blocks of whole records, which are parsed in parallel and come out in order.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, ObjectStore};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::{Extent, OPEN_FILES, Source, SourceFile};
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

/// The lines within a file's first `size` bytes of text, and whether they are all of it. Blocks.
pub fn beginning(source: &Source, file: usize, size: usize) -> Result<(String, bool)> {
    let mut bytes = Vec::new();
    let is_whole = read(&mut open(source, file)?, size, &mut bytes, &source.files[file])? < size;
    if !is_whole {
        bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).unwrap_or(0));
    }
    Ok((decode(source, file, bytes, 1)?, is_whole))
}

fn read(
    reader: &mut impl Read,
    count: usize,
    into: &mut Vec<u8>,
    file: &SourceFile,
) -> Result<usize> {
    into.reserve(count.min(file.size as usize + 1));
    reader.take(count as u64).read_to_end(into).map_err(|error| unreadable(file, error))
}

fn unreadable(file: &SourceFile, error: io::Error) -> Diagnostic {
    file.error(format_args!("cannot be read: {error}"))
}

fn decode(source: &Source, file: usize, bytes: Vec<u8>, first_line: u64) -> Result<String> {
    let malformed = |before: &[u8], encoding: &str| {
        let (shown, line) = (&source.files[file].shown, first_line + line_breaks(before));
        Diagnostic::error(Code::File, format!("{shown}, line {line}: the text is not {encoding}"))
            .help("name its encoding, as in read_files(.., encoding => 'windows-1252'), or save it as UTF-8")
    };
    let text = String::from_utf8(bytes).map_err(|error| {
        malformed(&error.as_bytes()[..error.utf8_error().valid_up_to()], "UTF-8")
    })?;
    // A decoder puts the replacement character where it meets bytes that mean nothing.
    match source.options.encoding.filter(|encoding| *encoding != UTF_8) {
        Some(encoding) if let Some(at) = text.find(char::REPLACEMENT_CHARACTER) => {
            Err(malformed(&text.as_bytes()[..at], encoding.name()))
        }
        _ => Ok(text),
    }
}

/// A file's text as UTF-8, unzipped and without its byte-order mark.
fn open(source: &Source, file: usize) -> Result<Box<dyn Read + Send>> {
    let file = &source.files[file];
    let failed = |error| unreadable(file, error);
    let bytes: Box<dyn Read + Send> = match file.location.local_path() {
        Some(path) => Box::new(File::open(path).map_err(failed)?),
        None => {
            Box::new(Download::new(source.context.storage.store(&file.location)?, file.clone()))
        }
    };
    let mut bytes = BufReader::new(bytes);
    if bytes.fill_buf().map_err(failed)?.starts_with(b"\x1f\x8b") {
        bytes = BufReader::new(Box::new(MultiGzDecoder::new(bytes)));
    }
    let encoding = source.options.encoding.filter(|encoding| *encoding != UTF_8);
    refuse_binary(bytes.fill_buf().map_err(failed)?, encoding.is_some(), file)?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(decoder.build(bytes)))
}

fn refuse_binary(start: &[u8], has_encoding: bool, file: &SourceFile) -> Result<()> {
    const UNPACK: &str = "unpack it first: gzip is the only compression that writ reads";
    const SAVE: &str = "save the sheet as CSV, or unpack the archive";
    const UTF_16: &str = "name it, as in read_files(.., encoding => 'UTF-16LE')";
    let (what, help) = match start {
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", "read it as parquet.`path`"),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a workbook or an archive", SAVE),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("compressed with zstd", UNPACK),
        [b'B', b'Z', b'h', _, 0x31, 0x41, ..] => ("compressed with bzip2", UNPACK),
        [0xfd, b'7', b'z', b'X', ..] => ("compressed with xz", UNPACK),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32", "save it as UTF-8"),
        [1..=0xfd, 0, _, 0, ..] | [0, _, 0, _, ..] if !has_encoding => {
            ("in an encoding such as UTF-16, with no byte-order mark", UTF_16)
        }
        _ => return Ok(()),
    };
    Err(file.error(format_args!("cannot be read as text: it is {what}")).help(help))
}

/// An object, fetched in ranges that grow, so that a look at its header stays cheap.
struct Download {
    store: Arc<dyn ObjectStore>,
    file: SourceFile,
    fetched: u64,
    unread: Bytes,
}

impl Download {
    fn new(store: Arc<dyn ObjectStore>, file: SourceFile) -> Self {
        Self { store, file, fetched: 0, unread: Bytes::new() }
    }

    async fn fetch(&self) -> object_store::Result<Bytes> {
        let size = (self.fetched * 16).clamp(256 << 10, 8 << 20);
        let range = self.fetched..self.file.size.min(self.fetched + size);
        // The tag makes it an error if the object is replaced between two ranges.
        let options =
            GetOptions::new().with_range(Some(range)).with_if_match(self.file.e_tag.clone());
        self.store.get_opts(&self.file.location.path(), options).await?.bytes().await
    }
}

impl Read for Download {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.fetched < self.file.size {
            self.unread = Handle::current().block_on(self.fetch()).map_err(io::Error::other)?;
            self.fetched += self.unread.len() as u64;
        }
        (&mut self.unread).reader().read(into)
    }
}
