//! Runs statements on a session and prints what they give. Scripts and the shell share it.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use writ::diagnostic::{Code, Diagnostic, Result, Source};
use writ::{Outcome, Reply, Session, Statement};

use super::Exit;
use super::args::Cli;
use super::ledger::Ledger;
use super::messages::Messages;
use super::output::{Format, Output};

pub struct Runner {
    pub session: Session,
    pub messages: Messages,
    pub output: Output,
    /// `\timing`.
    pub shows_time: bool,
    /// The last write that committed.
    pub last_commit: Option<Outcome>,
    report: Option<File>,
}

impl Runner {
    pub fn open(cli: &Cli) -> Result<Self> {
        let session = Session::open(cli.options())?;
        let messages = Messages::new(cli.output.error_format, cli.writing.preview);
        messages.progress.watch(session.control());
        let output = Output::new(cli.output.format, messages.progress.clone());
        let report = cli.output.report.as_deref().map(open_report).transpose()?;
        Ok(Self { session, messages, output, shows_time: false, last_commit: None, report })
    }

    /// Parses every script, before any of them runs.
    pub fn parse(&self, sources: Vec<Arc<Source>>) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for source in sources {
            statements.extend(self.session.parse(source)?);
        }
        Ok(statements)
    }

    /// Runs statements up to the first that fails, and then says which committed.
    /// With `is_all`, nothing comes after them, so a transaction must not stay open.
    pub async fn run(&mut self, statements: &[Statement], is_all: bool) -> Exit {
        let (mut ledger, mut position) = (Ledger::default(), 0);
        self.messages.progress.start();
        let mut result = self.session.screen(statements, &mut self.messages).await;
        let has_started = result.is_ok();
        while let Some(statement) = statements.get(position).filter(|_| result.is_ok()) {
            result = self.statement(statement, position, &mut ledger).await;
            if self.messages.was_declined {
                result = Err(Diagnostic::error(Code::Interrupted, "declined"));
            }
            position += usize::from(result.is_ok());
        }
        if is_all {
            result = result.and(self.session.finish().await);
        }
        self.messages.progress.stop();

        let Err(error) = result else { return Exit::Done };
        let exit = self.fail(&error);
        if has_started && statements.len() > 1 {
            self.messages.note(&ledger.account(statements, position));
        }
        exit
    }

    async fn statement(
        &mut self,
        statement: &Statement,
        position: usize,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let started = Instant::now();
        self.messages.progress.start();
        let was_in_transaction = self.session.in_transaction();
        let reply = self.session.execute(statement, &mut self.messages).await;
        for step in std::mem::take(&mut self.messages.steps) {
            ledger.wrote(position, &step);
            self.announce(step);
        }
        let reply = reply?;
        let is_dry = self.session.options().dry_run || statement.is_dry_run();
        match &reply {
            _ if is_dry || self.messages.was_declined => {}
            Reply::Written(outcome) => ledger.wrote(position, outcome),
            Reply::Done(Some(_)) if was_in_transaction => ledger.rolled_back(),
            Reply::Done(Some(line)) => ledger.did(position, line),
            Reply::Done(None) | Reply::Rows(_) | Reply::Text(_) => {}
        }
        self.show(reply).await?;
        if self.shows_time {
            self.messages.note(&format!("time: {:.3} s", started.elapsed().as_secs_f64()));
        }
        Ok(())
    }

    pub async fn show(&mut self, reply: Reply) -> Result<()> {
        match reply {
            _ if self.messages.was_declined => {}
            Reply::Rows(rows) => {
                let printed = self.output.rows(rows).await?;
                let footer = printed.footer(self.output.max_rows.is_some());
                if let Some(footer) = footer.filter(|_| self.output.format == Format::Table) {
                    self.messages.note(&footer);
                }
            }
            Reply::Text(text) => self.output.text(&text)?,
            Reply::Written(outcome) => self.announce(outcome),
            Reply::Done(line) => line.iter().for_each(|line| self.messages.note(line)),
        }
        Ok(())
    }

    fn announce(&mut self, outcome: Outcome) {
        self.report(&outcome);
        self.messages.note(&outcome.to_string());
        if outcome.committed {
            self.last_commit = Some(outcome);
        }
    }

    /// Lets the next statement run, although an earlier one was declined or Ctrl-C was pressed.
    pub fn forget_interruptions(&mut self) {
        self.messages.was_declined = false;
        self.session.control().reset();
    }

    /// Prints an error, and gives its exit code.
    pub fn fail(&self, error: &Diagnostic) -> Exit {
        match self.messages.was_declined {
            true => self.messages.note("cancelled: nothing was written"),
            false => self.messages.diagnostic(error),
        }
        Exit::of(error)
    }

    /// The write has landed by now, so a report that cannot be written only warns.
    fn report(&mut self, outcome: &Outcome) {
        let Some(file) = &mut self.report else { return };
        // One write for each line, so that processes can share the file.
        let line = serde_json::to_string(outcome).map_err(std::io::Error::from);
        if let Err(error) = line.and_then(|line| file.write_all((line + "\n").as_bytes())) {
            let message = format!("this write is missing from the report: {error}");
            self.messages.diagnostic(&Diagnostic::warning(Code::Storage, message));
        }
    }
}

fn open_report(path: &Path) -> Result<File> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.map_err(|error| super::unwritable(path, &error))
}
