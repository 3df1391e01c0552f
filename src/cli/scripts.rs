//! Reads the scripts that the command line names.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use writ::diagnostic::{Code, Diagnostic, Result, Source, nearest};
use writ::text::decode_text;

use super::args::Cli;

/// Longer scripts are refused before they are read whole.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone)]
pub enum Script {
    File(PathBuf),
    Text(String),
    Input,
}

impl Script {
    pub fn at(path: &Path) -> Self {
        if path == Path::new("-") { Self::Input } else { Self::File(path.to_owned()) }
    }

    pub fn read(&self) -> Result<Arc<Source>> {
        match self {
            Self::Text(text) => Ok(Source::new("<command>", text)),
            Self::Input => read_from(Ok(io::stdin()), "<stdin>"),
            Self::File(path) => read_from(std::fs::File::open(path), &path.to_string_lossy()),
        }
    }
}

pub fn read(scripts: &[Script]) -> Result<Vec<Arc<Source>>> {
    scripts.iter().map(Script::read).collect()
}

fn read_from(file: io::Result<impl Read>, name: &str) -> Result<Arc<Source>> {
    let mut bytes = Vec::new();
    let read = file.and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(name, &error))? as u64 > MAX_BYTES {
        return Err(Diagnostic::error(Code::TooLarge, format!("`{name}` is larger than 1 GiB"))
            .help("put the rows in a file, and load that with `COPY INTO`"));
    }
    decode_text(bytes, name)
}

fn unreadable(name: &str, error: &io::Error) -> Diagnostic {
    let definition = Cli::definition();
    let help = match nearest(name, definition.get_subcommands().map(clap::Command::get_name)) {
        _ if error.kind() == io::ErrorKind::IsADirectory => {
            format!("name the scripts in it, such as {}", Path::new(name).join("*.sql").display())
        }
        Some(command) => format!("did you mean `writ {command}`?"),
        None if name.contains(' ') => "to run SQL itself, put -c before it".to_owned(),
        None => "a script's path is relative to the current folder".to_owned(),
    };
    Diagnostic::error(Code::Usage, format!("cannot read the script `{name}`: {error}")).help(help)
}
