//! Cuts an exported Databricks notebook into cells. A plain script is a notebook of one cell.

use std::ops::Range;
use std::sync::Arc;

use super::lexer::is_space;
use super::statement::StatementKind;
use crate::diagnostic::{Code, Diagnostic, Result, Source};

/// Starts each line of a cell that has a `%command`.
pub(super) const MAGIC: &str = "-- MAGIC";

pub(super) enum Cell {
    Sql { range: Range<usize>, magic: bool },
    Run { range: Range<usize>, kind: StatementKind },
}

pub(super) fn cells(source: &Arc<Source>) -> Result<Vec<Cell>> {
    let text = source.text.as_str();
    let first = lines(text, 0..text.len()).next().unwrap_or_default();
    if let Some(comment @ ("#" | "//")) =
        text[first.clone()].strip_suffix(" Databricks notebook source")
    {
        let language = if comment == "#" { "Python" } else { "Scala" };
        return Err(Diagnostic::unsupported(format_args!("{language} notebooks"))
            .label(source.span(first), "")
            .help("move the SQL to a notebook whose default language is SQL, and export that"));
    }
    if source.name.ends_with(".ipynb") {
        return Err(Diagnostic::unsupported("Jupyter notebooks")
            .label(source.span(first), "")
            .help("in Databricks, export the notebook as a source file"));
    }
    let mut cells = Vec::new();
    let mut start = 0;
    let separators = lines(text, 0..text.len()).filter(|line| is_separator(&text[line.clone()]));
    for separator in separators.chain(std::iter::once(text.len()..text.len())) {
        read_cell(source, start..separator.start, &mut cells)?;
        start = separator.end;
    }
    Ok(cells)
}

fn is_separator(line: &str) -> bool {
    line.strip_prefix("-- COMMAND")
        .is_some_and(|rest| rest.trim_start().bytes().all(|byte| byte == b'-'))
}

/// The lines that are not blank, without the white space around them.
fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut next = range.start;
    text[range].split_inclusive(['\n', '\r']).filter_map(move |line| {
        next += line.len();
        let start = next - line.trim_start_matches(is_space).len();
        let length = line.trim_matches(is_space).len();
        (length > 0).then_some(start..start + length)
    })
}

fn read_cell(source: &Arc<Source>, range: Range<usize>, cells: &mut Vec<Cell>) -> Result<()> {
    let text = source.text.as_str();
    let is_magic = |line: &Range<usize>| text[line.clone()].starts_with(MAGIC);
    let content = |line: &Range<usize>| text[line.clone()].trim_start_matches(MAGIC).trim_start();
    let mut code = lines(text, range.clone())
        .filter(|line| !content(line).is_empty() && !content(line).starts_with("--"));
    let Some(first) = code.next() else {
        return Ok(());
    };
    let magic = is_magic(&first);
    let command = content(&first).split(is_space).next().unwrap_or_default();
    let after_command = first.end - content(&first).len() + command.len();
    let is_stray = |line: &Range<usize>| {
        !magic
            && is_magic(line)
            && content(line).starts_with('%')
            && !content(line).starts_with("%md")
    };
    // A heading may touch its command, as in `%md## Title`.
    match command.split('#').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        // Lines that were added by hand below the markdown have no prefix, and are SQL.
        "%md" | "%md-sandbox" | "%skip" if magic => cells.push(Cell::Sql { range, magic: false }),
        "%md" | "%md-sandbox" | "%skip" => {}
        "%sql" => cells.push(Cell::Sql { range: after_command..range.end, magic }),
        "%run" => {
            let mut arguments = text[after_command..first.end].to_owned();
            let mut range = first;
            for line in code {
                arguments = arguments + " " + content(&line);
                range.end = line.end;
            }
            let kind =
                run(&arguments).map_err(|error| error.label(source.span(range.clone()), ""))?;
            cells.push(Cell::Run { range, kind });
        }
        _ if command.starts_with('%') => {
            return Err(Diagnostic::unsupported(format_args!("`{command}` cells"))
                .label(source.span(first), "")
                .help("writ runs SQL, `%sql`, `%md` and `%run` cells: rewrite this one in SQL, or remove it"));
        }
        // It would pass for a comment, and a cell would be lost.
        _ if let Some(line) = lines(text, range.clone()).find(is_stray) => {
            return Err(Diagnostic::error(
                Code::Syntax,
                "a `%command` must be the first line of its cell",
            )
            .label(source.span(line), "")
            .help("put a line `-- COMMAND ----------` before it"));
        }
        _ => cells.push(Cell::Sql { range, magic }),
    }
    Ok(())
}

/// Reads `path $name="value" ..`.
fn run(arguments: &str) -> Result<StatementKind> {
    let malformed = || {
        Diagnostic::error(Code::Syntax, "`%run` takes one path, in a cell of its own")
            .help("write `%run ./setup`, or `%run ./setup $name=\"value\"`")
    };
    let (path, mut rest) =
        argument(arguments.trim()).filter(|(path, _)| !path.is_empty()).ok_or_else(malformed)?;
    let mut variables = Vec::new();
    while !rest.is_empty() {
        let (name, value) =
            rest.strip_prefix('$').and_then(|rest| rest.split_once('=')).ok_or_else(malformed)?;
        let (value, after) = argument(value.trim_start()).ok_or_else(malformed)?;
        variables.push((name.trim().to_owned(), value.to_owned()));
        rest = after;
    }
    Ok(StatementKind::Run { path: path.to_owned(), variables })
}

/// The first word or quoted text, and what follows it.
fn argument(text: &str) -> Option<(&str, &str)> {
    let (argument, rest) = match text.chars().next()? {
        quote @ ('"' | '\'') => text[1..].split_once(quote)?,
        _ => text.split_once(is_space).unwrap_or((text, "")),
    };
    Some((argument, rest.trim_start()))
}
