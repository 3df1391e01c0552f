//! Drives the real binary in a project folder of its own.

pub mod tools;
pub mod transcript;

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use writ::{Options, Session};

/// The root of the checkout.
pub const REPO: &str = env!("CARGO_MANIFEST_DIR");

/// Settings of whoever runs the tests, which must not reach the binary.
const FOREIGN_VARIABLES: [&str; 8] =
    ["WRIT_", "AWS_", "AZURE_", "GOOGLE_", "DATABRICKS_", "CLICOLOR", "COLUMNS", "NO_COLOR"];

/// How much of something a test does: little, unless the variable asks for more.
pub fn amount(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// An empty project folder, removed on drop.
pub struct Project {
    path: PathBuf,
    _folder: TempDir,
}

/// How a run of the binary ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("writ").tempdir().unwrap();
        Self { path: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it.
    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The options of a library session in this folder.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.project.current_dir = Some(self.path.clone());
        options
    }

    pub fn session(&self) -> Session {
        Session::open(self.options()).unwrap()
    }

    /// The binary, to be run in this folder.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_writ"));
        command.current_dir(&self.path);
        for (name, _) in std::env::vars_os() {
            if FOREIGN_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Ran {
        Ran::of(self.command().args(arguments), input)
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub fn sql(&self, script: &str) -> Ran {
        self.run(&[], script).ok()
    }

    /// A query's rows as lines of CSV, without the header.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<String> {
        let ran = self.run(&["--format", "csv"], query).ok();
        ran.stdout.lines().skip(1).map(str::to_owned).collect()
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let output = command.stdin(input_file(input)).output().unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self
    }

    /// Asserts the exit code, and that standard error holds `text`.
    #[track_caller]
    pub fn fails(self, code: i32, text: &str) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }
}

/// A file, unlike a pipe, cannot block on a process that is not reading yet.
fn input_file(input: &str) -> fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}
