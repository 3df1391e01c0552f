//! The interactive shell: statements run as in a script, but a change is shown and then asked about.

mod commands;
mod editor;
mod history;

use std::cell::RefCell;

use console::Style;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::runtime::Runtime;
use writ::Statement;
use writ::diagnostic::{Code, Diagnostic, Result, Source};
use writ::text::{LexemeKind, is_complete, lexemes};

use self::editor::Editor;
use self::history::History;
use super::args::Cli;
use super::output::MaxRows;
use super::runner::Runner;
use super::text::printable;
use super::{Exit, signals};

struct Shell<'a> {
    runtime: &'a Runtime,
    /// Shared with the editor, which completes names from the session.
    runner: &'a RefCell<Runner>,
    /// What `\delete` starts from.
    last_query: Option<Statement>,
    /// What `\e` opens.
    last_sql: String,
    /// What the next prompt starts with.
    draft: String,
    is_quitting: bool,
}

pub fn run(cli: &Cli, runtime: &Runtime) -> Result<Exit> {
    let mut runner = Runner::open(cli)?;
    runner.messages.ask = Some(ask);
    runner.output.max_rows = Some(MaxRows::Auto);
    signals::cancel_statements(runner.session.control());
    runner.messages.note(&greeting(&runner));
    let mut history = History::of(runner.session.project().root());

    let runner = &RefCell::new(runner);
    let mut editor = editor::open(runtime, runner).map_err(no_terminal)?;
    history.load(&mut editor);
    let (last_sql, draft) = Default::default();
    let mut shell =
        Shell { runtime, runner, last_query: None, last_sql, draft, is_quitting: false };
    let ended = shell.converse(&mut editor, &mut history);
    let finished = runtime.block_on(runner.borrow_mut().session.finish());
    ended.and(finished).map(|()| Exit::Done)
}

fn greeting(runner: &Runner) -> String {
    let contracts = runner.session.project().contract_names().count() as u64;
    let project = match contracts {
        0 => "no contracts here (`writ init` makes a project)".to_owned(),
        _ => writ::diagnostic::counted(contracts, "contract"),
    };
    let version = env!("CARGO_PKG_VERSION");
    format!(
        "writ {version}, {project}\nEnd statements with ;   \\dt lists tables   \\? helps   \\q quits"
    )
}

fn no_terminal(error: ReadlineError) -> Diagnostic {
    Diagnostic::error(Code::Usage, format!("cannot read from the terminal: {error}"))
        .help("give writ a script: `writ FILE` or `writ -c SQL`")
}

/// Only a yes is a yes: not Enter alone, Ctrl-C or Ctrl-D.
fn ask(question: &str) -> bool {
    let editor = DefaultEditor::with_config(editor::settings().build());
    let answer = editor.and_then(|mut editor| editor.readline(&format!("{question} [y/N] ")));
    answer.is_ok_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

impl Shell<'_> {
    fn converse(&mut self, editor: &mut Editor, history: &mut History) -> Result<()> {
        let mut is_warned = false;
        loop {
            let draft = std::mem::take(&mut self.draft);
            let is_offered = !draft.is_empty() && !editor::can_edit();
            if is_offered {
                self.note(&format!("{draft}\n(Enter runs this)"));
            }
            match editor.readline_with_initial(&self.prompt(), (&draft, "")) {
                Ok(input) => {
                    let input = if is_offered && input.trim().is_empty() { draft } else { input };
                    if let Some(warning) = history.add(editor, &input) {
                        self.runner.borrow().messages.diagnostic(&warning);
                    }
                    self.take(&input);
                }
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => self.is_quitting = true,
                Err(ReadlineError::Io(error))
                    if error.kind() == std::io::ErrorKind::InvalidData =>
                {
                    self.note("that input is not UTF-8, and was dropped");
                }
                Err(error) => return Err(no_terminal(error)),
            }
            let would_lose_work = self.is_quitting && self.runner.borrow().session.in_transaction();
            is_warned = would_lose_work && !is_warned;
            if is_warned {
                self.note("a transaction is open: COMMIT it, or quit again to roll it back");
                self.is_quitting = false;
            } else if self.is_quitting {
                return if would_lose_work { self.sql("ROLLBACK").map(drop) } else { Ok(()) };
            }
        }
    }

    /// `writ (dev, dry run)> `, plain and in colour.
    fn prompt(&self) -> (String, String) {
        let session = &self.runner.borrow().session;
        let options = session.options();
        let states = [
            (options.engine.is_some(), "remote"),
            (options.dry_run, "dry run"),
            (session.in_transaction(), "in transaction"),
        ];
        let states = states.into_iter().filter_map(|(holds, state)| holds.then_some(state));
        let states: Vec<_> = session.project().env_name().into_iter().chain(states).collect();
        let prompt = match states.is_empty() {
            true => "writ> ".to_owned(),
            false => format!("writ ({})> ", printable(&states.join(", "))),
        };
        (prompt.clone(), Style::new().bold().green().apply_to(prompt).to_string())
    }

    /// Runs what was typed or pasted, up to its first failure.
    fn take(&mut self, input: &str) {
        self.runner.borrow_mut().forget_interruptions();
        for piece in pieces(input) {
            let result = match piece {
                Piece::Command(line) => self.command(line),
                Piece::Sql(text) => {
                    self.last_sql = text.trim().to_owned();
                    self.reload().and_then(|()| self.sql(text))
                }
            };
            if result.unwrap_or_else(|error| self.runner.borrow().fail(&error)) != Exit::Done {
                return;
            }
        }
    }

    /// Takes in the contracts and settings that were edited while the shell was open.
    fn reload(&self) -> Result<()> {
        self.runner.borrow_mut().session.reload()
    }

    fn sql(&mut self, text: &str) -> Result<Exit> {
        let mut runner = self.runner.borrow_mut();
        let statements = runner.parse(vec![Source::new("<input>", text)])?;
        let exit = self.runtime.block_on(runner.run(&statements, false));
        // After a setting, the query's names and variables may stand for something else.
        let last = statements.into_iter().rfind(|last| last.is_query() || last.is_setting());
        if let Some(last) = last {
            self.last_query = (last.is_query() && exit == Exit::Done).then_some(last);
        }
        Ok(exit)
    }

    fn note(&self, text: &str) {
        self.runner.borrow().messages.note(text);
    }
}

/// A part of the input.
enum Piece<'a> {
    Sql(&'a str),
    /// From a backslash between statements to the end of its line.
    Command(&'a str),
}

fn pieces(input: &str) -> Vec<Piece<'_>> {
    let word = input.trim().trim_end_matches(';').to_lowercase();
    match word.as_str() {
        "quit" | "exit" => return vec![Piece::Command("\\q")],
        "help" => return vec![Piece::Command("\\?")],
        _ => {}
    }
    let (mut pieces, mut rest) = (Vec::new(), input);
    while !rest.trim().is_empty() {
        let mut symbols = lexemes(rest).filter(|lexeme| lexeme.kind == LexemeKind::Symbol);
        let backslash = symbols.find(|symbol| &rest[symbol.range.clone()] == "\\");
        let start = backslash.map(|found| found.range.start).filter(|&at| is_complete(&rest[..at]));
        let (sql, command) = rest.split_at(start.unwrap_or(rest.len()));
        let (command, after) = command.split_once('\n').unwrap_or((command, ""));
        pieces.extend((!sql.trim().is_empty()).then_some(Piece::Sql(sql)));
        pieces.extend(start.map(|_| Piece::Command(command.trim_end())));
        rest = after;
    }
    pieces
}
