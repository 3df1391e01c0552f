//! The line editor: when input is complete, its colours, and completion.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;

use clap::ValueEnum;
use console::Style;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, ColorMode, CompletionType, Config, Context, config};
use tokio::runtime::Runtime;
use writ::text::{LexemeKind, is_complete, keywords, lexemes, statement_names};

use super::commands::COMMANDS;
use super::{Piece, pieces};
use crate::cli::output::Format;
use crate::cli::runner::Runner;
use crate::cli::text::printable;

const HISTORY_ENTRIES: usize = 10_000;
/// Each key redraws the whole input, so a long paste goes without colours.
const COLOURED_BYTES: usize = 20_000;

pub type Editor<'a> = rustyline::Editor<Helper<'a>, FileHistory>;

pub struct Helper<'a> {
    runtime: &'a Runtime,
    runner: &'a RefCell<Runner>,
    keywords: HashSet<&'static str>,
}

/// On these terminals rustyline reads plain lines, and cannot start one with a text.
pub fn can_edit() -> bool {
    let kind = std::env::var("TERM").unwrap_or_default().to_lowercase();
    !["dumb", "cons25", "emacs"].contains(&kind.as_str())
}

pub fn settings() -> config::Builder {
    // With standard output in a file, the prompt must still reach the user.
    let is_redirected = !console::Term::stdout().is_term();
    Config::builder()
        .behavior(if is_redirected { Behavior::PreferTerm } else { Behavior::Stdio })
        .color_mode(if console::colors_enabled() {
            ColorMode::Enabled
        } else {
            ColorMode::Disabled
        })
}

pub fn open<'a>(
    runtime: &'a Runtime,
    runner: &'a RefCell<Runner>,
) -> rustyline::Result<Editor<'a>> {
    let settings = settings()
        .max_history_size(HISTORY_ENTRIES)?
        .history_ignore_space(true)
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true);
    let mut editor = Editor::with_config(settings.build())?;
    // The `D` of `1D` is in the grammar too, but alone it is an alias.
    let keywords = keywords().filter(|word| word.len() > 1).collect();
    editor.set_helper(Some(Helper { runtime, runner, keywords }));
    Ok(editor)
}

impl rustyline::Helper for Helper<'_> {}

/// Says why Enter did not run the statement, as later lines have no prompt of their own.
pub struct Unfinished(&'static str);

impl Hint for Unfinished {
    fn display(&self) -> &str {
        self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper<'_> {
    type Hint = Unfinished;

    fn hint(&self, input: &str, cursor: usize, _: &Context) -> Option<Unfinished> {
        if cursor < input.len() || !input.ends_with('\n') || is_ready(input) {
            return None;
        }
        Some(Unfinished(match lexemes(input).last()?.kind {
            LexemeKind::Unclosed => "-- a quote or comment is open; Ctrl-C starts again",
            _ => "-- go on, or end with ;",
        }))
    }
}

impl Validator for Helper<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_ready(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

fn is_ready(input: &str) -> bool {
    match pieces(input).last() {
        // A backslash is no SQL, so whoever types one is not waiting for more lines.
        Some(Piece::Sql(sql)) => {
            is_complete(sql) || lexemes(sql).any(|lexeme| &sql[lexeme.range] == "\\")
        }
        Some(Piece::Command(_)) | None => true,
    }
}

impl Highlighter for Helper<'_> {
    fn highlight<'l>(&self, input: &'l str, _cursor: usize) -> Cow<'l, str> {
        if input.len() > COLOURED_BYTES || input.starts_with('\\') {
            return input.into();
        }
        let (mut coloured, mut done) = (String::new(), 0);
        for lexeme in lexemes(input) {
            let text = &input[lexeme.range.clone()];
            let is_keyword = || {
                self.keywords.contains(text.to_ascii_uppercase().as_str())
                    && !input[..lexeme.range.start].ends_with('.')
            };
            let style = match lexeme.kind {
                LexemeKind::Word if is_keyword() => Style::new().bold().blue(),
                LexemeKind::String | LexemeKind::Unclosed => Style::new().yellow(),
                LexemeKind::Number => Style::new().cyan(),
                LexemeKind::Variable => Style::new().magenta(),
                LexemeKind::Comment => Style::new().dim(),
                LexemeKind::Word | LexemeKind::QuotedName | LexemeKind::Symbol => continue,
            };
            coloured += &format!("{}{}", &input[done..lexeme.range.start], style.apply_to(text));
            done = lexeme.range.end;
        }
        (coloured + &input[done..]).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Style::new().dim().apply_to(hint).to_string().into()
    }

    fn highlight_char(&self, input: &str, _cursor: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && input.len() <= COLOURED_BYTES && console::colors_enabled()
    }
}

impl Completer for Helper<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        input: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &input[..cursor];
        let line = typed.rsplit('\n').next().unwrap_or_default();
        let (start, candidates) = match line.split_once(' ') {
            // A tab at the start of a line indents, as in a pasted script.
            _ if line.trim().is_empty() && line.len() < typed.len() => {
                (cursor, vec!["    ".into()])
            }
            _ if !line.starts_with('\\') => self.sql(input, cursor),
            None => among(cursor, line, COMMANDS.iter().map(|command| command.name)),
            Some(("\\i" | "\\o", _)) => {
                return FilenameCompleter::new().complete_path(input, cursor);
            }
            Some(("\\h", word)) => among(cursor, word, statement_names()),
            Some(("\\format", word)) => {
                let names = Format::value_variants().iter().filter_map(Format::to_possible_value);
                among(cursor, word, names.map(|name| name.get_name().to_owned()))
            }
            Some(("\\d", name)) => {
                let sql = format!("DESCRIBE {name}");
                let (start, tables) = self.sql(&sql, sql.len());
                (cursor.saturating_sub(sql.len() - start), tables)
            }
            Some(_) => (cursor, Vec::new()),
        };
        // A name with control characters in it cannot be put on the line safely.
        let candidates = candidates.into_iter().filter(|text| printable(text) == text.as_str());
        Ok((
            start,
            candidates.map(|text| Pair { display: text.clone(), replacement: text }).collect(),
        ))
    }
}

impl Helper<'_> {
    fn sql(&self, input: &str, cursor: usize) -> (usize, Vec<String>) {
        self.runtime.block_on(self.runner.borrow_mut().session.complete(input, cursor))
    }
}

/// The words that start with what has been typed up to the cursor.
fn among(
    cursor: usize,
    typed: &str,
    words: impl Iterator<Item = impl Into<String>>,
) -> (usize, Vec<String>) {
    let words = words
        .map(Into::into)
        .filter(|word: &String| word.to_lowercase().starts_with(&typed.to_lowercase()));
    (cursor - typed.len(), words.collect())
}
