//! Standard error: diagnostics, outcomes, previews, and the shell's questions.

use std::io::{self, IsTerminal, Write};

use writ::diagnostic::Diagnostic;
use writ::{Frontend, Outcome, Preview, Verdict};

use super::diagnostics::ErrorFormat;
use super::preview;
use super::progress::Progress;
use super::text::{printable, printable_lines};

/// Puts a question to the user. True for yes.
pub type Ask = fn(&str) -> bool;

pub struct Messages {
    pub format: ErrorFormat,
    pub progress: Progress,
    /// `--preview`.
    pub always_previews: bool,
    /// Set for what is typed in the shell. Scripts never ask.
    pub ask: Option<Ask>,
    /// Whether the user has said no to the running statement.
    pub was_declined: bool,
    /// The writes that the running statement has made on its way.
    pub steps: Vec<Outcome>,
}

impl Messages {
    pub fn new(format: ErrorFormat, always_previews: bool) -> Self {
        let progress = Progress::default();
        Self {
            format,
            progress,
            always_previews,
            ask: None,
            was_declined: false,
            steps: Vec::new(),
        }
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) {
        self.print(&self.format.diagnostic(diagnostic));
    }

    pub fn note(&self, text: &str) {
        self.print(&self.format.note(&printable_lines(text)));
    }

    /// A closing line for people. A program can count for itself.
    pub fn summary(&self, text: &str) {
        if self.format != ErrorFormat::Json {
            self.note(text);
        }
    }

    fn print(&self, text: &str) {
        // With standard error closed, there is nowhere left to complain.
        _ = self.progress.make_way(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
    }

    fn agrees(&mut self, ask: Ask, question: &str) -> bool {
        self.was_declined = !self.progress.make_way(|| ask(question));
        !self.was_declined
    }
}

impl Frontend for Messages {
    fn warn(&mut self, warning: Diagnostic) {
        self.diagnostic(&warning);
    }

    fn wrote(&mut self, step: Outcome) {
        self.steps.push(step);
    }

    fn wants_preview(&self) -> bool {
        self.always_previews || self.ask.is_some()
    }

    fn shows_masked_values(&self) -> bool {
        io::stderr().is_terminal()
    }

    fn review(&mut self, preview: &Preview) -> Verdict {
        if self.always_previews || preview.dry_run || preview.destructive {
            self.print(&self.format.note(&preview::render(preview)));
        }
        match self.ask.filter(|_| preview.destructive && !preview.dry_run) {
            None => Verdict::Proceed,
            Some(ask) if self.agrees(ask, &preview::question(preview)) => Verdict::Confirmed,
            Some(_) => Verdict::Refused,
        }
    }

    fn allow_ungoverned(&mut self, table: &str) -> bool {
        let question = format!("{} has no contract. Write to it anyway?", printable(table));
        self.ask.is_some_and(|ask| self.agrees(ask, &question))
    }

    fn is_interactive(&self) -> bool {
        self.ask.is_some()
    }
}
