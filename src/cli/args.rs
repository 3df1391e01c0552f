//! The command line's commands and flags.

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Arg, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use itertools::Itertools;
use writ::{Code, Diagnostic, Options, Overrides, ProjectOptions};

use super::Exit;
use super::diagnostics::ErrorFormat;
use super::messages::Messages;
use super::output::Format;
use super::scripts::Script;

const AFTER_HELP: &str = "\
Examples:
  writ init shop                        Write a small project that runs as it is
  writ                                  Open the shell
  writ load.sql -v day=2024-01-05       Run a script with a variable
  writ --dry-run --preview fix.sql      See what a script would change
  writ --format csv -c 'SELECT * FROM orders' > orders.csv
  writ check jobs/*.sql                 Check contracts and scripts

Exit codes: 0 done; 1 a statement was malformed, refused or failed; 2 bad usage,
project or contract; 3 another writer won, and a rerun may pass; 130 interrupted.";

/// A SQL shell for Delta Lake tables that are governed by contracts.
///
/// With no script, writ opens its shell on a terminal, and otherwise runs standard input.
#[derive(Parser)]
#[command(name = "writ", version, after_help = AFTER_HELP, args_override_self = true)]
#[command(override_usage = "writ [OPTIONS] [FILE]...\n       writ [OPTIONS] <COMMAND>")]
pub struct Cli {
    #[command(subcommand)]
    pub action: Option<Action>,
    /// Scripts to run, in order; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run this script
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Run this SQL
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,
    /// What the three above name, in the order given.
    #[arg(skip)]
    pub scripts: Vec<Script>,

    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    pub writing: WriteFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub running: RunFlags,
}

#[derive(Subcommand)]
pub enum Action {
    /// Write a small project that runs as it is
    Init {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Check contracts and scripts, write nothing, and report every problem
    Check {
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Show the changes that would bring tables in line with their contracts
    Plan {
        /// Exit 1 if a table is not in line
        #[arg(long)]
        exit_code: bool,
    },
    /// Make those changes, and create missing tables
    Apply,
    /// Print a script's governed statements as plain Databricks SQL
    Compile {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(next_help_heading = "Project")]
struct ProjectFlags {
    /// The folder of contracts, in place of writ.toml's
    #[arg(long, global = true, env = "WRIT_CONTRACTS", value_name = "DIR")]
    contracts: Option<PathBuf>,
    /// Where managed tables live: a folder, s3://, abfss:// or gs://
    #[arg(long, global = true, env = "WRIT_WAREHOUSE", value_name = "DIR")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    warehouse: Option<String>,
    /// The environment that fills the contracts' placeholders
    #[arg(long, global = true, env = "WRIT_ENV", value_name = "NAME")]
    env: Option<String>,
    /// Take the environments from a DKOps config.json
    #[arg(long, global = true, env = "WRIT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct WriteFlags {
    /// Do everything but commit
    #[arg(long, global = true, env = "WRIT_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    /// Show the affected rows, and then write, unless --dry-run is given too
    #[arg(long, global = true, env = "WRIT_PREVIEW", value_parser = BoolishValueParser::new())]
    pub preview: bool,
    /// Fail a statement that warns, before it commits
    #[arg(long, global = true, env = "WRIT_FAIL_ON_WARNING")]
    #[arg(value_parser = BoolishValueParser::new())]
    fail_on_warning: bool,
    /// Drop undeclared source columns with a warning, instead of refusing them
    #[arg(long, global = true, env = "WRIT_NO_STRICT_COLUMNS")]
    #[arg(value_parser = BoolishValueParser::new())]
    no_strict_columns: bool,
    /// Let tables without a contract be written
    #[arg(long, global = true, env = "WRIT_ALLOW_UNGOVERNED")]
    #[arg(value_parser = BoolishValueParser::new())]
    allow_ungoverned: bool,
    /// For repairs: lift these rules for this run, and say so in the commit
    #[arg(long = "override", global = true, value_name = "RULES", value_delimiter = ',')]
    overrides: Vec<Rule>,
    /// Make a rerun under this id skip what already committed
    #[arg(long, global = true, env = "WRIT_RUN_ID", value_name = "ID")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    run_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Rule {
    Limits,
    InsertOnly,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// How rows are printed
    #[arg(long, global = true, env = "WRIT_FORMAT", default_value = "table", ignore_case = true)]
    pub format: Format,
    /// How errors and warnings are printed
    #[arg(long, global = true, env = "WRIT_ERROR_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "human", ignore_case = true)]
    pub error_format: ErrorFormat,
    /// Append one JSON line for each write and each COMMIT
    #[arg(long, global = true, env = "WRIT_REPORT", value_name = "FILE")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// Set a variable, for :name and ${name}
    #[arg(short = 'v', long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,
    /// Such as 2GB; the default follows the machine or container
    #[arg(long, global = true, env = "WRIT_MEMORY_LIMIT", value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
    /// The default follows the machine or container
    #[arg(long, global = true, env = "WRIT_THREADS", value_name = "N", value_parser = threads)]
    pub threads: Option<usize>,
    /// Run on a Spark Connect server: sc://HOST:PORT
    #[arg(long, global = true, env = "WRIT_ENGINE", value_name = "URL")]
    engine: Option<String>,
}

impl Cli {
    /// Reads the process's arguments. Exits on `--help` and on bad usage.
    pub fn read() -> Self {
        let matches = Self::definition().try_get_matches().unwrap_or_else(|error| refuse(&error));
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| refuse(&error));
        cli.scripts = cli.scripts_in_order(&matches);
        // A global flag keeps the values of one side of the command alone, so these are two flags.
        let after = matches.subcommand().and_then(|(_, own)| own.try_get_many("variables").ok()?);
        cli.running.variables.extend(after.into_iter().flatten().cloned());
        cli
    }

    pub fn definition() -> clap::Command {
        let command = Self::command().mut_args(|flag| {
            // CI systems set a variable that has no value to the empty string.
            let is_empty = flag.get_env().and_then(env::var_os).is_some_and(|v| v.is_empty());
            // An engine's URL may hold a token.
            if is_empty { flag.env(None) } else { flag.hide_env_values(true) }
        });
        let variables: Vec<Arg> =
            command.get_arguments().filter(|flag| flag.get_id() == "variables").cloned().collect();
        ["check", "compile"].iter().fold(command, |command, name| {
            command.mut_subcommand(name, |subcommand| subcommand.args(&variables))
        })
    }

    fn scripts_in_order(&self, matches: &ArgMatches) -> Vec<Script> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let files = places("files").zip(&self.files).chain(places("file").zip(&self.file));
        let files = files.map(|(place, path)| (place, Script::at(path)));
        let texts = places("command").zip(self.command.iter().cloned().map(Script::Text));
        files.chain(texts).sorted_by_key(|(place, _)| *place).map(|(_, script)| script).collect()
    }

    pub fn options(&self) -> Options {
        let Self { project, writing, running, .. } = self;
        Options {
            project: ProjectOptions {
                current_dir: None,
                contracts: project.contracts.clone(),
                warehouse: project.warehouse.clone(),
                env: project.env.clone(),
                config: project.config.clone(),
            },
            dry_run: writing.dry_run,
            fail_on_warning: writing.fail_on_warning,
            strict_columns: !writing.no_strict_columns,
            allow_ungoverned: writing.allow_ungoverned,
            overrides: Overrides {
                limits: writing.overrides.contains(&Rule::Limits),
                insert_only: writing.overrides.contains(&Rule::InsertOnly),
            },
            variables: running.variables.clone(),
            run_id: writing.run_id.clone(),
            memory_limit: running.memory_limit,
            threads: running.threads,
            engine: running.engine.clone(),
        }
    }
}

/// Reports bad usage in the error format that was asked for, and exits.
fn refuse(error: &clap::Error) -> ! {
    let format = wanted_error_format().unwrap_or(ErrorFormat::Human);
    if format == ErrorFormat::Human || !error.use_stderr() {
        error.exit();
    }
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let problem = Diagnostic::error(Code::Usage, message.lines().map(str::trim).join(" "));
    Messages::new(format, false).diagnostic(&problem.help("`writ --help` lists the flags"));
    std::process::exit(Exit::BadSetup as i32)
}

/// Found by hand, as clap reads no further than the first fault.
fn wanted_error_format() -> Option<ErrorFormat> {
    let words = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect_vec();
    let words = words.iter().flat_map(|word| word.splitn(2, '='));
    let given = words.tuple_windows().filter(|(flag, _)| *flag == "--error-format").last();
    let name = given.map(|(_, name)| name.to_owned()).or(env::var("WRIT_ERROR_FORMAT").ok())?;
    ErrorFormat::from_str(&name, true).ok()
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("write NAME=VALUE, such as day=2024-01-05"),
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size >= bytesize::ByteSize::mb(1) => Ok(size.as_u64()),
        _ => Err("write a size of at least 1MB with its unit, such as 512MB or 2GB"),
    }
}

fn threads(text: &str) -> Result<usize, &'static str> {
    let count = text.parse().ok().map(NonZeroUsize::get);
    count.filter(|count| *count <= 1024).ok_or("write a number from 1 to 1024")
}
