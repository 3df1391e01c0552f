//! A diagnostic for people: the message, each place in its text, the rows at fault, the help.

use std::fmt;

use console::Term;
use itertools::Itertools;
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents,
    SourceCode, SourceSpan, SpanContents, ThemeStyles,
};
use writ::diagnostic::{Diagnostic, Label, Severity, without_secrets};

use crate::cli::output::table;
use crate::cli::text::{cut_end, cut_start, printable, printable_lines, terminal_width, width};

/// A statement can be megabytes long, so only this much of a place is quoted.
const QUOTED_LINES: usize = 6;
const QUOTED_COLUMNS: usize = 160;
/// The line number and the bars before a quoted line.
const GUTTER: usize = 10;
/// Stands for a space at which no line may break. It is a noncharacter, so no text has it.
const GLUE: &str = "\u{fdd0}";

pub fn render(diagnostic: &Diagnostic) -> String {
    let (room, has_color) = (terminal_width(&Term::stderr()), console::colors_enabled_stderr());
    let paragraph = |title: &str, severity, message: &str, label: Option<&Label>| {
        let columns = room.map_or(QUOTED_COLUMNS, |room| room.saturating_sub(GUTTER).max(20));
        let excerpt = label.map(|label| Excerpt::new(label, columns));
        let message = glue_code(&printable_lines(message));
        Paragraph { severity, message, excerpt }.render(title, room, has_color)
    };
    let severity = match diagnostic.severity {
        Severity::Error => miette::Severity::Error,
        Severity::Warning => miette::Severity::Warning,
    };
    let advice = miette::Severity::Advice;
    let title = format!("{}[{}]:", super::severity(diagnostic), diagnostic.code.name());
    let mut parts =
        vec![paragraph(&title, severity, &diagnostic.message, diagnostic.labels.first())];
    for Label { span, text } in diagnostic.labels.iter().skip(1) {
        let bare = Label { span: span.clone(), text: String::new() };
        parts.push(paragraph(
            "note:",
            advice,
            if text.is_empty() { "see" } else { text },
            Some(&bare),
        ));
    }
    if let Some(rows) = &diagnostic.rows {
        let room = room.map(|room| room.saturating_sub(2));
        let table = table::sample(rows, &[], room, has_color);
        parts.extend(table.lines().map(|line| format!("  {line}")));
    }
    parts.extend(diagnostic.help.as_ref().map(|help| paragraph("help:", advice, help, None)));
    parts.join("\n")
}

/// Keeps what stands in backticks on one line, so that it can be copied.
fn glue_code(message: &str) -> String {
    let glue = |(position, part): (usize, &str)| match position % 2 == 1 && part.len() < 70 {
        true => part.replace(' ', GLUE),
        false => part.to_owned(),
    };
    message.split('`').enumerate().map(glue).join("`")
}

/// One message, with at most one place.
#[derive(Debug)]
struct Paragraph {
    severity: miette::Severity,
    message: String,
    excerpt: Option<Excerpt>,
}

impl Paragraph {
    fn render(&self, title: &str, room: Option<usize>, has_color: bool) -> String {
        let mut theme = GraphicalTheme::unicode_nocolor();
        if has_color {
            theme.styles = ThemeStyles::ansi();
        }
        let icons = &mut theme.characters;
        (icons.error, icons.warning, icons.advice) = (title.into(), title.into(), title.into());
        if self.excerpt.is_none() {
            // Without a bar before its lines, what the help says to type can be copied.
            icons.vbar = ' ';
        }
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_context_lines(0)
            .with_break_words(false)
            .with_word_separator(textwrap::WordSeparator::AsciiSpace)
            .with_word_splitter(textwrap::WordSplitter::NoHyphenation)
            .with_wrap_lines(room.is_some())
            .with_width(room.unwrap_or(QUOTED_COLUMNS));
        let mut text = String::new();
        match handler.render_report(&mut text, self) {
            Ok(()) => text.trim_matches('\n').lines().map(str::trim_end).join("\n"),
            Err(fmt::Error) => format!("{title} {self}"),
        }
        .replace(GLUE, " ")
    }
}

impl fmt::Display for Paragraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Paragraph {}

impl miette::Diagnostic for Paragraph {
    fn severity(&self) -> Option<miette::Severity> {
        Some(self.severity)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.excerpt.as_ref().map(|excerpt| excerpt as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.excerpt.iter().map(|excerpt| excerpt.mark.clone())))
    }
}

/// The lines of one place, cut to a size that can be read.
#[derive(Debug)]
struct Excerpt {
    name: String,
    text: String,
    mark: LabeledSpan,
    /// Where the mark starts in the whole text, counted from 1.
    start: (usize, usize),
}

impl Excerpt {
    fn new(Label { span, text: label }: &Label, columns: usize) -> Self {
        let text = &span.source.text;
        let start = text[..span.range.start].rfind('\n').map_or(0, |newline| newline + 1);
        let end =
            text[span.range.end..].find('\n').map_or(text.len(), |rest| span.range.end + rest);
        let lines = without_secrets(&text[start..end]);
        let (before, rest) = lines.split_at(span.range.start - start);
        let (marked, after) = rest.split_at(span.range.len());
        let clean =
            |line: &str| printable(&line.trim_end_matches('\r').replace('\t', "    ")).into_owned();
        let (before, after) = (clean(before), clean(after));
        let mut marked = marked.split('\n').take(QUOTED_LINES + 1).map(clean).collect_vec();

        let first_width = marked.first().map_or(0, |line| width(line));
        let before = cut_start(&before, columns.saturating_sub(first_width + 10).max(columns / 3));
        let is_long = marked.len() > QUOTED_LINES;
        let mut left = 0;
        for (number, line) in marked.iter_mut().enumerate() {
            let room = if number == 0 { columns - width(&before) } else { columns };
            *line = if number == QUOTED_LINES { "…".into() } else { cut_end(line, room).into() };
            left = room.saturating_sub(width(line));
        }
        let after = if is_long || left == 0 { "".into() } else { cut_end(&after, left) };

        let marked = marked.join("\n");
        let label = (!label.is_empty()).then(|| printable(label).into_owned());
        Self {
            name: printable(&span.source.name).into_owned(),
            mark: LabeledSpan::new(label, before.len(), marked.len()),
            text: format!("{before}{marked}{after}\n"),
            start: span.line_and_column(),
        }
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (name, all) = (self.name.clone(), (0..self.text.len()).into());
        let (line, column, lines) = (self.start.0 - 1, self.start.1 - 1, self.text.lines().count());
        Ok(Box::new(MietteSpanContents::new_named(
            name,
            self.text.as_bytes(),
            all,
            line,
            column,
            lines,
        )))
    }
}
