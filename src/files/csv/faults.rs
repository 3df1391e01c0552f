//! The errors for rows that cannot be cut into their columns.

use super::head::Head;
use super::records::{Cell, Malformed};
use crate::diagnostic::{Code, Diagnostic, counted};
use crate::files::SourceFile;

pub fn quoting(fault: Malformed, file: &SourceFile, line: u64) -> Diagnostic {
    let what = match fault {
        Malformed::Unclosed => "a quote is never closed",
        Malformed::TextAfterQuote => "text follows the quote that closes a field",
    };
    Diagnostic::error(Code::File, format!("{}, line {line}: {what}", file.shown)).help(
        "correct the quotes; or pass escape => '\\\\' to read_files if the file writes \\\" for a quote, or quote => '' if it quotes nothing",
    )
}

pub fn ragged(cells: &[Cell], head: &Head, file: &SourceFile, line: u64) -> Diagnostic {
    let (fields, columns) = (counted(cells.len() as u64, "field"), head.names.len());
    let what = match head.names.iter().skip(cells.len()).flatten().next() {
        Some(name) => {
            format!("the row has {fields} for {columns} columns, and ends before `{name}`")
        }
        None if cells.len() > columns => {
            format!("the row has {fields} for {}", counted(columns as u64, "column"))
        }
        None => "the row has a value in a column that has no name".to_string(),
    };
    let help = if cells.first().is_some_and(|cell| cell.raw.starts_with('#')) {
        "if it is a comment, say so with read_files(.., comment => '#')".to_string()
    } else {
        let separator = &head.dialect.separator;
        format!(
            "correct the row or the header, and quote any value that holds {separator:?}; read_files \
             takes sep, skipRows for lines above the header, and locale for numbers such as 1,234"
        )
    };
    Diagnostic::error(Code::File, format!("{}, line {line}: {what}", file.shown)).help(help)
}
