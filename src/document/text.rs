//! Text files as editors save them.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::diagnostic::{Code, Diagnostic, Result, Source};

const MAX_MEBIBYTES: u64 = 16;

/// Reads a contract or a settings file in UTF-8 or UTF-16, with or without a byte-order mark.
pub fn read_text(path: &Path, shown_as: &str) -> Result<Arc<Source>> {
    let limit = MAX_MEBIBYTES << 20;
    let mut bytes = Vec::with_capacity(8192);
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(format!("cannot read {shown_as}: {error}")))?;
    if bytes.len() as u64 > limit {
        return Err(fault(format!("{shown_as} is larger than {MAX_MEBIBYTES} MiB"))
            .help("if it holds data, move it out of the contracts folder"));
    }
    decode_text(bytes, shown_as)
}

/// Text in UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode_text(bytes: Vec<u8>, shown_as: &str) -> Result<Arc<Source>> {
    // These files start with an ASCII character, so a zero byte gives unmarked UTF-16 away.
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or(match bytes.as_slice() {
        [0, 1..=127, ..] => (UTF_16BE, 0),
        [1..=127, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let source = Source::new(shown_as, text);
    match source.text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        None => Ok(source),
        Some(at) => Err(fault(format!("{shown_as} is not valid {}", encoding.name()))
            .label(source.span(at..at + char::REPLACEMENT_CHARACTER.len_utf8()), "")
            .help("save the file as UTF-8")),
    }
}

fn fault(message: String) -> Diagnostic {
    Diagnostic::error(Code::Project, message)
}
