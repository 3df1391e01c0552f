//! Columns matched by position: the counts agree, and no source column is named like another target.

use itertools::Itertools;

use super::evolution::{self, Evolution};
use crate::compile::{Draft, Source};
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::syntax::quote_name;

/// Fits the columns that an insert with no list fills to the number that its source has.
pub fn fit(
    draft: &mut Draft,
    columns: &mut Vec<usize>,
    source: &Source,
    evolution: Evolution,
) -> Result<()> {
    let is_optional = |&column: &usize| {
        let was_added = draft.target.contract.is_some() && draft.declared(column).is_none();
        was_added || draft.column(column).generated().is_some()
    };
    let width = source.columns.len();
    if columns.get(width..).is_some_and(|left_out| left_out.iter().all(is_optional)) {
        columns.truncate(width);
    }
    let extra = source.columns.get(columns.len()..).unwrap_or_default();
    let is_new =
        |name| evolution::is_chosen_name(name) && draft.definition.position(name).is_none();
    if evolution.adds_columns(draft) && extra.iter().all(|field| is_new(&field.name)) {
        for field in extra {
            columns.push(evolution::add_column(draft, &field.name, &field.ty)?);
        }
    }
    Ok(())
}

pub fn require_same_count(draft: &Draft, columns: &[usize], given: usize) -> Result<()> {
    draft.require_columns()?;
    if columns.len() == given {
        return Ok(());
    }
    let message = format!(
        "the source has {}, and the insert needs {}: {}",
        counted(given as u64, "column"),
        columns.len(),
        draft.names(columns),
    );
    Err(Diagnostic::error(Code::ColumnOrder, message).help(
        "list the columns that you fill after the table's name, or match them with `BY NAME`",
    ))
}

/// Refuses a source column that goes into one column while it bears the name of another.
pub fn require_order(draft: &mut Draft, columns: &[usize], source: &Source) -> Result<()> {
    let misplaced = columns.iter().zip(&source.columns).filter(|&(&column, field)| {
        draft.definition.position(&field.name).is_some_and(|namesake| namesake != column)
    });
    let misplaced: Vec<_> =
        misplaced.map(|(&c, field)| (&field.name, &draft.column(c).name)).collect();
    let Some((_, into)) = misplaced.first() else { return Ok(()) };
    let moves = misplaced.iter().map(|(from, into)| format!("`{from}` into `{into}`")).join(", ");
    let problem = Diagnostic::error(
        Code::ColumnOrder,
        format!("by position, this insert puts {moves}"),
    )
    .help(format!(
        "match the columns with `BY NAME`, or if this is meant, say so with an alias: `AS {}`",
        quote_name(into)
    ));
    if draft.target.contract.is_some() {
        return Err(problem);
    }
    draft.warn(problem);
    Ok(())
}
