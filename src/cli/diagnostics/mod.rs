//! Diagnostics as text: for people, for programs, and for GitHub's annotations.

mod human;

use clap::ValueEnum;
use itertools::Itertools;
use serde_json::json;
use writ::diagnostic::{Diagnostic, Label, Severity, Span};

use super::output::table;
use super::text::{printable, printable_lines};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ErrorFormat {
    Human,
    Json,
    Github,
}

impl ErrorFormat {
    pub fn diagnostic(self, diagnostic: &Diagnostic) -> String {
        match self {
            Self::Human => human::render(diagnostic),
            Self::Json => printable(&as_json(diagnostic).to_string()).into_owned(),
            Self::Github => annotation(diagnostic),
        }
    }

    /// An outcome, a preview or another remark. As JSON, every line of standard error parses.
    pub fn note(self, text: &str) -> String {
        match self {
            Self::Json => json!({ "severity": "note", "message": text }).to_string(),
            Self::Human | Self::Github => text.to_owned(),
        }
    }
}

fn severity(diagnostic: &Diagnostic) -> &'static str {
    match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

/// The lines and columns where a span starts and ends.
fn extent(span: &Span) -> [(usize, usize); 2] {
    let end = span.source.span(span.range.end..span.range.end);
    [span.line_and_column(), end.line_and_column()]
}

fn as_json(diagnostic: &Diagnostic) -> serde_json::Value {
    let label = |Label { span, text }: &Label| {
        let [(line, column), (end_line, end_column)] = extent(span);
        json!({ "file": span.source.name, "line": line, "column": column,
                "end_line": end_line, "end_column": end_column, "text": text })
    };
    let labels = diagnostic.labels.iter().map(label).collect_vec();
    let main = |key: &str| labels.first().map(|label| label[key].clone());
    let rows = diagnostic.rows.as_ref();
    json!({
        "severity": severity(diagnostic),
        "code": diagnostic.code.name(),
        "message": diagnostic.message,
        "help": diagnostic.help,
        "file": main("file"),
        "line": main("line"),
        "column": main("column"),
        "labels": labels,
        "rows": rows.map(|rows| json!({ "columns": rows.columns, "values": rows.rows })),
    })
}

/// A workflow command, which GitHub shows on the line of the pull request.
fn annotation(diagnostic: &Diagnostic) -> String {
    let data = |text: &str| printable_lines(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut properties = Vec::new();
    if let Some(Label { span, text: _ }) = diagnostic.labels.first() {
        let [(line, column), (end_line, end_column)] = extent(span);
        properties.push(format!("file={},line={line}", property(&span.source.name)));
        properties.push(match line == end_line {
            true => format!("col={column},endColumn={end_column}"),
            false => format!("endLine={end_line}"),
        });
    }
    properties.push(format!("title={}", property(diagnostic.code.name())));

    let mut lines = vec![diagnostic.message.clone()];
    for Label { span, text } in diagnostic.labels.iter().filter(|label| !label.text.is_empty()) {
        lines.push(format!("{}:{}: {text}", span.source.name, span.line_and_column().0));
    }
    let rows = diagnostic.rows.as_ref();
    lines.extend(rows.map(|rows| table::sample(rows, &[], None, false)));
    lines.extend(diagnostic.help.as_ref().map(|help| format!("help: {help}")));
    format!("::{} {}::{}", severity(diagnostic), properties.join(","), data(&lines.join("\n")))
}
