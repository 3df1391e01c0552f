//! Columns matched by name: none may be missing without a default, and none undeclared.

use std::collections::HashSet;

use itertools::Itertools;
use sqlparser::ast::Ident;

use super::evolution::{self, Evolution};
use crate::compile::{Draft, Source, Value};
use crate::diagnostic::{Code, Diagnostic, Result, listed, nearest};
use crate::syntax::quote_name;
use crate::types::same_name;

/// Refuses a list that has a name twice.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.value.to_lowercase())) {
        Some(name) => {
            Err(Diagnostic::error(Code::Ambiguous, format!("`{}` is listed twice", name.value))
                .near(name.span)
                .help("name each column once"))
        }
        None => Ok(()),
    }
}

/// For each column of the table, the source's column of that name. The source's other columns are
/// added to the table, dropped or refused, but for those that the statement `excuses`.
pub fn pair(
    draft: &mut Draft,
    source: &Source,
    evolution: Evolution,
    excuses: impl Fn(&str) -> bool,
) -> Result<Vec<Option<usize>>> {
    let mut paired = vec![None; draft.definition.columns.len()];
    let mut undeclared = Vec::new();
    for (position, field) in source.columns.iter().enumerate() {
        match draft.definition.position(&field.name) {
            Some(column) if paired[column].is_some() => {
                let message = format!("the source has two columns named `{}`", field.name);
                return Err(Diagnostic::error(Code::Ambiguous, message)
                    .help("leave one out, or give it another name with AS"));
            }
            Some(column) => {
                evolution::widen(draft, evolution, column, &field.ty);
                paired[column] = Some(position);
            }
            None if excuses(&field.name) => {}
            None if evolution.adds_columns(draft) => {
                evolution::add_column(draft, &field.name, &field.ty)?;
                paired.push(Some(position));
            }
            None => undeclared.push(field.name.as_str()),
        }
    }
    let is_nameless = !paired.is_empty() && paired.iter().all(Option::is_none);
    if is_nameless && undeclared.len() > 1 && draft.policy.strict_columns {
        return Err(nameless(draft, &undeclared));
    }
    if !undeclared.is_empty() {
        refuse_or_drop(draft, &undeclared, &paired, evolution)?;
    }
    Ok(paired)
}

/// The error for a source with none of the table's names. They may be values: a file's first row.
fn nameless(draft: &Draft, names: &[&str]) -> Diagnostic {
    let fault = format!("no column of the source is named like one of {}", draft.target.name);
    Diagnostic::error(Code::UndeclaredColumn, format!("{fault}: it has {}", listed(names)))
        .discreetly(fault)
        .help(
            "name them with AS, as in SELECT * FROM VALUES .. AS v(a, b), and leave out others with `* EXCEPT (..)`\n\
             if a file's first line is not its header, read_files takes skipRows, or header => false and schema",
        )
}

fn refuse_or_drop(
    draft: &mut Draft,
    names: &[&str],
    paired: &[Option<usize>],
    evolution: Evolution,
) -> Result<()> {
    let (table, list) = (draft.target.name, listed(names));
    let lacks = match draft.target.contract {
        Some(_) => format!("the contract of {table} does not declare"),
        None => format!("{table} does not have"),
    };
    let unpaired = || paired.iter().positions(Option::is_none).map(|c| &draft.column(c).name);
    let typos = names.iter().filter(|name| name.len() > 2).filter_map(|name| {
        Some(format!(
            "if `{name}` is meant for `{}`, rename it with AS",
            nearest(name, unpaired())?
        ))
    });
    let except = names.iter().map(|name| quote_name(name)).join(", ");
    let leave_out = format!("leave it out with `SELECT * EXCEPT ({except})`");
    let help = typos.chain([leave_out, evolution.advice(draft)]).join("\n");
    let mut problem =
        Diagnostic::error(Code::UndeclaredColumn, format!("the source has {list}, which {lacks}"))
            .help(help);
    if let Some(contract) = draft.target.contract {
        problem = problem.label(contract.span.clone(), "the contract");
    }
    if draft.policy.strict_columns {
        return Err(problem);
    }
    problem.message += ", so it is dropped";
    draft.warn(problem);
    draft.note(format!("the undeclared {list} is dropped"));
    Ok(())
}

/// Refuses an insert by name that lacks a declared column with no default.
pub fn require_complete(
    draft: &Draft,
    given: &[Option<Value>],
    excuses: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut missing = Vec::new();
    for column in given.iter().positions(Option::is_none) {
        if let Some(declared) = draft.declared(column)
            && draft.default(column)?.is_none()
            && !excuses(&declared.name)
        {
            missing.push(declared);
        }
    }
    let Some(first) = missing.first() else { return Ok(()) };
    let names = listed(missing.iter().map(|column| &column.name));
    let message = format!("the source lacks {names}, for which the contract has no default");
    let name = quote_name(&first.name);
    let help = match first.nullable {
        true => format!(
            "select it, if only as `NULL AS {name}`, or make it optional in the contract with \"default\": \"NULL\""
        ),
        false => format!("select a value `AS {name}`, or give it a \"default\" in the contract"),
    };
    Err(Diagnostic::error(Code::MissingColumn, message)
        .label(first.span.clone(), "declared here")
        .help(help))
}

/// Whether a list has this name.
pub fn lists(names: &[Ident], name: &str) -> bool {
    names.iter().any(|listed| same_name(&listed.value, name))
}
