//! Errors and warnings as data. Nothing here prints: the command line renders them.

mod code;
mod external;
mod secrets;
mod source;
mod suggest;

use std::fmt;
use std::ops::{Deref, DerefMut};

pub use code::{Code, Fault};
pub use secrets::without_secrets;
pub use source::{Source, Span};
pub use suggest::{did_you_mean, nearest};

/// A value, or the error that stands in its way.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Whether a diagnostic stops its statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// It stops its statement.
    Error,
    /// The statement goes on.
    Warning,
}

/// An error or a warning. Boxed, so that a `Result` stays small.
#[derive(Debug, Clone)]
pub struct Diagnostic(Box<Details>);

/// What a [`Diagnostic`] says.
#[derive(Debug, Clone)]
pub struct Details {
    /// Whether it stops its statement.
    pub severity: Severity,
    /// Its kind, under a name that does not change.
    pub code: Code,
    /// The cause, in one line.
    pub message: String,
    /// Places in scripts and contracts, the main one first.
    pub labels: Vec<Label>,
    /// What to type or change next.
    pub help: Option<String>,
    /// The rows at fault.
    pub rows: Option<SampleRows>,
    /// A place in the running statement, until [`Diagnostic::within`] turns it into a label.
    near: Option<sqlparser::tokenizer::Span>,
    /// The message without any value from the data.
    discreet: Option<String>,
}

/// A place, and what there is to say about it. The text may be empty.
#[derive(Debug, Clone)]
pub struct Label {
    /// The place.
    pub span: Span,
    /// What to say of it. May be empty.
    pub text: String,
}

/// A few rows as text. `None` is NULL.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SampleRows {
    /// The columns' names.
    pub columns: Vec<String>,
    /// The values. `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
}

impl Diagnostic {
    /// An error with no place and no help yet.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            severity: Severity::Error,
            code,
            message: message.into(),
            labels: Vec::new(),
            help: None,
            rows: None,
            near: None,
            discreet: None,
        }))
    }

    /// A warning with no place and no help yet.
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::error(code, message).with_severity(Severity::Warning)
    }

    /// Refuses by name something that Databricks can do and writ cannot.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::error(Code::Unsupported, format!("writ does not support {what}"))
    }

    /// A broken assumption of writ's own.
    pub fn internal(what: impl fmt::Display) -> Self {
        Self::error(Code::Internal, format!("internal error: {what}"))
            .help("this is a fault in writ: please report it, with the statement")
    }

    /// The same diagnostic, as an error or as a warning.
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    /// Sets the next step.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Sets the help, if there is any.
    pub fn maybe_help(mut self, help: Option<String>) -> Self {
        self.help = help.or(self.help.take());
        self
    }

    /// Adds a place, with what to say of it.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push(Label { span, text: text.into() });
        self
    }

    /// Points at a node of the running statement. The first place given wins, as it is the narrowest.
    pub fn near(mut self, span: sqlparser::tokenizer::Span) -> Self {
        if self.near.is_none() && span.start.line > 0 {
            self.near = Some(span);
        }
        self
    }

    /// Makes the statement the main label, narrowed to the node given to [`Self::near`].
    pub fn within(mut self, statement: &Span) -> Self {
        let node = self.near.take().and_then(|near| statement.source.locate(near));
        let span =
            node.filter(|node| statement.contains(node)).unwrap_or_else(|| statement.clone());
        if !self.labels.iter().any(|label| statement.contains(&label.span)) {
            self.labels.insert(0, Label { span, text: String::new() });
        }
        self
    }

    /// Adds the first rows at fault.
    pub fn with_rows(mut self, rows: SampleRows) -> Self {
        self.rows = Some(rows);
        self
    }

    /// Says where the fault arose, ahead of the message: "column `price`: ...".
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        let discreet = self.discreet_message();
        self.discreet = Some(format!("{context}: {discreet}"));
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Gives the message to use where values must not be shown.
    pub fn discreetly(mut self, message: impl Into<String>) -> Self {
        self.discreet = Some(message.into());
        self
    }

    /// Takes out of the message any value that may have come from a masked column.
    pub fn without_values(mut self) -> Self {
        self.message = self.discreet_message();
        self
    }

    fn discreet_message(&self) -> String {
        match &self.discreet {
            Some(message) => message.clone(),
            None if self.code.quotes_data() => self.code.summary().to_string(),
            None => self.message.clone(),
        }
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// A number with thousands separators: `2,807`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count with its noun: `1 row`, `2,807 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Names for a message: `` `a`, `b` ``.
pub fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_prose() {
        assert_eq!(counted(1, "row"), "1 row");
        assert_eq!(counted(0, "row"), "0 rows");
        assert_eq!(counted(1_234_567, "row"), "1,234,567 rows");
    }

    #[test]
    fn a_message_that_may_quote_data_loses_it_but_keeps_its_context() {
        let error =
            Diagnostic::error(Code::InvalidValue, "'secret' is not an INT").context("column `n`");
        assert_eq!(error.message, "column `n`: 'secret' is not an INT");
        assert_eq!(
            error.without_values().message,
            format!("column `n`: {}", Code::InvalidValue.summary())
        );
    }
}
