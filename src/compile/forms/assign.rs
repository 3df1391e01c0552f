//! Assignments, and `UPDATE`.

use sqlparser::ast::{Expr, Ident};

use crate::compile::rules::{generated, insert_only, on_update};
use crate::compile::{Action, Draft, Set, Value, tree};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::syntax::{Assignment, Name, Update, is_default};
use crate::types::{Field, SqlType, same_name};

pub fn update(draft: &mut Draft, update: &Update) -> Result<Action> {
    let Update { alias, assignments, filter } = update;
    let mut sets = sets(draft, assignments, &draft.target.qualifier(alias.as_ref()))?;
    complete(draft, &mut sets, &[])?;
    Ok(Action::Update { alias: alias.clone(), filter: screened(filter)?, sets })
}

/// The condition that screening has found to be there.
pub fn screened(filter: &Option<Expr>) -> Result<Box<Expr>> {
    filter.clone().map(Box::new).ok_or_else(|| Diagnostic::internal("a write lost its condition"))
}

/// The assignments of `SET`, but for those of insert-only columns.
pub fn sets(
    draft: &mut Draft,
    assignments: &[Assignment],
    qualifier: &[String],
) -> Result<Vec<Set>> {
    let mut sets = resolve(draft, assignments, qualifier)?;
    let mut named = assignments.iter().map(|assignment| assignment.target.last());
    sets.retain(|set| !insert_only::withholds(draft, set.column, named.next().flatten()));
    Ok(sets)
}

/// Adds the assignments that the table makes in every update.
pub fn complete(draft: &mut Draft, sets: &mut Vec<Set>, qualifier: &[String]) -> Result<()> {
    on_update::assign(draft, sets, qualifier);
    generated::follow(draft, sets)
}

/// Finds the column or field of each assignment.
pub fn resolve(
    draft: &Draft,
    assignments: &[Assignment],
    qualifier: &[String],
) -> Result<Vec<Set>> {
    let mut sets: Vec<Set> = Vec::new();
    for Assignment { target, value } in assignments {
        let is_column = |name: &str| draft.definition.position(name).is_some();
        let path = assigned_path(target, qualifier, is_column);
        let (column, fields) = locate(draft, path)?;
        let overlaps =
            |set: &Set| set.column == column && set.fields.iter().zip(&fields).all(|(a, b)| a == b);
        if sets.iter().any(overlaps) {
            let name = Name::from(path);
            return Err(Diagnostic::error(Code::Ambiguous, format!("{name} is assigned twice"))
                .near(name.span)
                .help("keep one of the assignments"));
        }
        let value = match is_default(value) {
            true if fields.is_empty() => draft.default_or_null(column)?,
            true => Value::Expr(tree::null().into()),
            false => Value::Expr(value.clone().into()),
        };
        sets.push(Set { column, fields, value });
    }
    Ok(sets)
}

/// An assignment's target without the table's qualifier. As in Spark, `t.a` is the column `a` of
/// the table `t` before it is the field `a` of a column `t`.
pub fn assigned_path<'a>(
    target: &'a [Ident],
    qualifier: &[String],
    is_column: impl Fn(&str) -> bool,
) -> &'a [Ident] {
    let starts_with_column =
        |path: &[Ident]| path.first().is_some_and(|name| is_column(&name.value));
    tree::unqualified(target, qualifier)
        .filter(|path| starts_with_column(path) || !starts_with_column(target))
        .unwrap_or(target)
}

fn locate(draft: &Draft, path: &[Ident]) -> Result<(usize, Vec<usize>)> {
    let (name, nested) = path.split_first().ok_or_else(|| Diagnostic::internal("an empty name"))?;
    let column = draft.find(name)?;
    let (mut ty, mut fields) = (&draft.column(column).ty, Vec::new());
    for (depth, name) in nested.iter().enumerate() {
        let parent = Name::from(&path[..=depth]);
        let SqlType::Struct(within) = ty else {
            let message = format!("{parent} is {ty}, which has no field to assign");
            return Err(Diagnostic::error(Code::TypeMismatch, message)
                .near(name.span)
                .help(format!("assign {parent} as a whole")));
        };
        let position = find_field(within, name)?;
        fields.push(position);
        ty = &within[position].ty;
    }
    Ok((column, fields))
}

pub fn find_field(fields: &[Field], name: &Ident) -> Result<usize> {
    fields.iter().position(|field| same_name(&field.name, &name.value)).ok_or_else(|| {
        let names = || fields.iter().map(|field| &field.name);
        Diagnostic::error(Code::UnknownColumn, format!("the struct has no field `{}`", name.value))
            .near(name.span)
            .help(format!("its fields are {}", crate::diagnostic::listed(names())))
            .maybe_help(did_you_mean(&name.value, names()))
    })
}
