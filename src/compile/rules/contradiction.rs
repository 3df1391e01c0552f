//! SQL may add to what a contract declares. It may not say otherwise, or take any of it away.

use std::fmt::Display;

use sqlparser::ast::{Expr, Ident};

use crate::compile::Draft;
use crate::contract::{Column, Contract, Sql};
use crate::diagnostic::{Code, Diagnostic, Result, Span, listed};
use crate::syntax::{ColumnDef, Name, to_sql};
use crate::types::same_name;

/// The refusal of a statement, where `fact` is what the contract says at `declared`.
pub fn refusal(contract: &Contract, declared: Span, fact: impl Display) -> Diagnostic {
    let message = format!("this contradicts the contract of {}: {fact}", contract.name);
    Diagnostic::error(Code::Contradiction, message).label(declared, "declared here").help(format!(
        "to change that, edit {}, and run `APPLY CONTRACT {}`",
        contract.file(),
        contract.name
    ))
}

/// Compares a column in `CREATE TABLE` or `ADD COLUMN` with its declaration. To leave a thing
/// unsaid is no contradiction.
pub fn column(
    draft: &mut Draft,
    contract: &Contract,
    declared: &Column,
    given: &ColumnDef,
) -> Result<()> {
    let ColumnDef {
        name,
        ty,
        nullable,
        comment: given_comment,
        default: given_default,
        generated,
        mask: given_mask,
    } = given;
    let refuse = |fact: String| {
        Err(refusal(contract, declared.span.clone(), format!("`{}` {fact}", declared.name))
            .near(name.span))
    };
    if !declared.ty.accepts(ty) {
        return refuse(format!("is {}, not {ty}", declared.ty));
    }
    if declared.nullable && !nullable {
        return refuse("is nullable".into());
    }
    if generated.is_some() {
        return refuse("is not generated".into());
    }
    if given_default.is_some() {
        default(contract, declared, given_default.as_ref()).map_err(|e| e.near(name.span))?;
    }
    if given_mask.is_some() {
        mask(contract, declared, given_mask.as_ref()).map_err(|e| e.near(name.span))?;
    }
    if given_comment.is_some() {
        column_comment(draft, declared, given_comment);
    }
    Ok(())
}

pub fn default(contract: &Contract, column: &Column, given: Option<&Expr>) -> Result<()> {
    let declared = column.default.as_ref();
    if declared.map(Sql::normalized) == given.map(to_sql) {
        return Ok(());
    }
    let fact =
        declared.map_or("no default".into(), |default| format!("the default {}", default.text));
    Err(refusal(contract, column.span.clone(), format!("`{}` has {fact}", column.name)))
}

pub fn mask(contract: &Contract, column: &Column, given: Option<&Name>) -> Result<()> {
    let is_given =
        |mask: &Name| given.is_some_and(|given| same_name(&given.to_string(), &mask.to_string()));
    match column.mask.as_ref().filter(|mask| !is_given(mask)) {
        Some(mask) => Err(refusal(
            contract,
            column.span.clone(),
            format!("`{}` has the mask {mask}", column.name),
        )),
        None => Ok(()),
    }
}

/// Compares a list of columns with the contract's `field`. `what` words it: "its primary key is".
pub fn columns(
    contract: &Contract,
    field: &str,
    what: &str,
    declared: &[String],
    given: &[Ident],
) -> Result<()> {
    if declared.len() == given.len()
        && declared.iter().zip(given).all(|(a, b)| same_name(a, &b.value))
    {
        return Ok(());
    }
    let names = if declared.is_empty() { "nothing".into() } else { listed(declared) };
    Err(refusal(contract, contract.span_of(field), format!("{what} {names}"))
        .near(Name::from(given).span))
}

pub fn table_comment(draft: &mut Draft, given: &Option<String>) {
    if let Some(contract) = draft.target.contract {
        comment(draft, "the table", &contract.comment, contract.span_of("comment"), given);
    }
}

pub fn column_comment(draft: &mut Draft, column: &Column, given: &Option<String>) {
    comment(draft, &format!("`{}`", column.name), &column.comment, column.span.clone(), given);
}

/// A comment is the one thing that may differ, with a warning.
fn comment(
    draft: &mut Draft,
    of: &str,
    declared: &Option<String>,
    span: Span,
    given: &Option<String>,
) {
    if declared.is_some() && declared != given {
        let help = format!(
            "change it in {} too, or APPLY CONTRACT will put the old one back",
            span.source.name
        );
        let message = format!("the comment of {of} now differs from the contract's");
        draft.warn(
            Diagnostic::warning(Code::Drift, message).label(span, "declared here").help(help),
        );
    }
}
