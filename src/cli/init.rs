//! `writ init`: the repository's own example project, written somewhere else.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use writ::diagnostic::{Code, Diagnostic, Result, listed};

use super::messages::Messages;

macro_rules! from_repository {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../", $path)))),*] };
}

const FILES: [(&str, &str); 8] = from_repository![
    "writ.toml",
    "contracts/contract.schema.json",
    "contracts/customers.json",
    "contracts/masks.sql",
    "contracts/orders.json",
    "example/customers.csv",
    "example/load.sql",
    "example/orders.csv",
];

pub fn run(dir: &Path, messages: &Messages) -> Result<()> {
    let mut taken =
        FILES.iter().map(|(path, _)| *path).filter(|path| dir.join(path).exists()).peekable();
    if taken.peek().is_some() {
        let message = format!("`{}` already has {}", dir.display(), listed(taken));
        return Err(Diagnostic::error(Code::Usage, message)
            .help("nothing was written; name a new folder, as in `writ init shop`"));
    }
    let ignore = (!dir.join(".gitignore").exists()).then_some((".gitignore", "/warehouse\n"));
    for (path, text) in FILES.into_iter().chain(ignore) {
        let path = dir.join(path);
        create(&path, text).map_err(|error| super::unwritable(&path, &error))?;
    }
    let folder = dir.to_string_lossy();
    let enter = match shlex::try_quote(&folder) {
        Ok(folder) if folder != "." => format!("\n  cd {folder}"),
        _ => String::new(),
    };
    messages.note(&format!(
        "Wrote writ.toml, contracts/ and example/. Next:{enter}
  writ example/load.sql    # load two tables under their contracts
  writ                     # look at them in the shell"
    ));
    Ok(())
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    OpenOptions::new().write(true).create_new(true).open(path)?.write_all(text.as_bytes())
}
