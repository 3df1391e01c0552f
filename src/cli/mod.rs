//! The command line and the shell. Nothing else prints.
//!
//! `args` reads the flags, and `runner` takes statements through a [`writ::Session`], for scripts
//! and for `shell` alike. Rows go to standard output through `output`, and everything else to
//! standard error through `messages`.

mod args;
mod commands;
mod diagnostics;
mod init;
mod ledger;
mod messages;
mod output;
mod preview;
mod progress;
mod runner;
mod scripts;
mod shell;
mod signals;
mod text;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::Runtime;
use writ::diagnostic::{Code, Diagnostic, Fault, Result};

use self::args::{Action, Cli};
use self::messages::Messages;
use self::output::Output;
use self::runner::Runner;
use self::scripts::Script;

/// Planning and evaluation recurse over expressions. Only the pages that get used take memory.
pub const STACK_SIZE: usize = 256 << 20;

/// The exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadSetup = 2,
    Conflict = 3,
    Interrupted = 130,
}

impl Exit {
    fn of(error: &Diagnostic) -> Self {
        match error.code.fault() {
            Fault::Statement => Self::Failed,
            Fault::Setup => Self::BadSetup,
            Fault::Conflict => Self::Conflict,
            Fault::Interrupted => Self::Interrupted,
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::read();
    let exit = start_runtime(cli.running.threads).and_then(|runtime| {
        let exit = dispatch(&cli, &runtime);
        // Threads are joined, not detached: glibc can crash in detaching one that is just ending. The
        // wait is short, as what a cancelled query left running is not worth more.
        runtime.shutdown_timeout(Duration::from_millis(200));
        exit
    });
    let exit = exit.unwrap_or_else(|error| {
        Messages::new(cli.output.error_format, false).diagnostic(&error);
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

fn start_runtime(threads: Option<usize>) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = threads {
        builder.worker_threads(threads);
    }
    builder.enable_all().thread_stack_size(STACK_SIZE / 4).build().map_err(Diagnostic::internal)
}

fn dispatch(cli: &Cli, runtime: &Runtime) -> Result<Exit> {
    let _context = runtime.enter();
    match &cli.action {
        Some(_) if !cli.scripts.is_empty() => {
            Err(Diagnostic::error(Code::Usage, "a command cannot be run together with a script")
                .help("name the scripts after the command, as in `writ check load.sql`"))
        }
        Some(Action::Completions { shell }) => print_completions(*shell),
        Some(Action::Init { dir }) => {
            init::run(dir, &Messages::new(cli.output.error_format, false)).map(|()| Exit::Done)
        }
        Some(Action::Check { files }) => runtime.block_on(commands::check(cli, files)),
        Some(Action::Plan { exit_code }) => runtime.block_on(commands::plan(cli, *exit_code)),
        Some(Action::Apply) => runtime.block_on(commands::apply(cli)),
        Some(Action::Compile { files }) => runtime.block_on(commands::compile(cli, files)),
        None if cli.scripts.is_empty() && io::stdin().is_terminal() => shell::run(cli, runtime),
        None if cli.scripts.is_empty() => runtime.block_on(run_scripts(cli, &[Script::Input])),
        None => runtime.block_on(run_scripts(cli, &cli.scripts)),
    }
}

async fn run_scripts(cli: &Cli, scripts: &[Script]) -> Result<Exit> {
    let sources = scripts::read(scripts)?;
    let mut runner = Runner::open(cli)?;
    let statements = runner.parse(sources)?;
    signals::stop_script(runner.session.control());
    let exit = runner.run(&statements, true).await;
    // Freeing a large script's trees takes longer than the exit that follows.
    std::mem::forget(statements);
    Ok(exit)
}

fn print_completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::definition(), "writ", &mut script);
    Output::new(output::Format::Table, Default::default())
        .text(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}

/// A file that a flag or a command names cannot be made.
fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(Code::Usage, format!("cannot write `{}`: {error}", path.display()))
        .help("name a file in a folder that exists, and that you may write to")
}
