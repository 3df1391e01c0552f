//! A file's bytes as text: fetched, unzipped, and in UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use object_store::{GetOptions, ObjectStore};
use tokio::runtime::Handle;

use super::text::line_breaks;
use super::{Source, SourceFile};
use crate::diagnostic::{Code, Diagnostic, Result};

/// The lines within a file's first `size` bytes of text, and whether they are all of it. Blocks.
pub fn beginning(source: &Source, file: usize, size: usize) -> Result<(String, bool)> {
    let mut bytes = Vec::new();
    let is_whole = read(&mut open(source, file)?, size, &mut bytes, &source.files[file])? < size;
    if !is_whole {
        bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).unwrap_or(0));
    }
    Ok((decode(source, file, bytes, 1)?, is_whole))
}

pub fn read(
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

pub fn decode(source: &Source, file: usize, bytes: Vec<u8>, first_line: u64) -> Result<String> {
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
pub fn open(source: &Source, file: usize) -> Result<Box<dyn Read + Send>> {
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
