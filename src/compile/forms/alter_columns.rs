//! Adding, changing, dropping and renaming columns and nested fields.

use sqlparser::ast::Ident;

use super::assign::find_field;
use super::clauses;
use crate::compile::rules::contradiction;
use crate::compile::{Draft, Requirement, Reshape, declared};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance;
use crate::store::Column;
use crate::syntax::{ColumnChange, ColumnPosition, Name, NewColumn, to_sql};
use crate::types::{Field, SqlType, same_name};

pub fn add(draft: &mut Draft, new: &NewColumn) -> Result<()> {
    let NewColumn { parent, column: given, position } = new;
    let name = &given.name;
    let refuse =
        |what: &str, help: &str| Err(Diagnostic::unsupported(what).near(name.span).help(help));
    if !given.nullable {
        return refuse(
            "adding a NOT NULL column",
            "add it, fill it, and then `ALTER COLUMN .. SET NOT NULL`",
        );
    }
    if given.generated.is_some() {
        return refuse(
            "adding a generated column",
            "rewrite the table with CREATE OR REPLACE TABLE",
        );
    }
    if !parent.is_empty() {
        if given.default.is_some() || given.mask.is_some() {
            return refuse("a default or a mask on a nested field", "put it on the whole column");
        }
        let field =
            Field { comment: given.comment.clone(), ..Field::new(&name.value, given.ty.clone()) };
        return edit_struct(draft, parent, |fields| insert(fields, field, name, position));
    }
    let column =
        match draft.target.contract.map(|contract| (contract, contract.column(&name.value))) {
            Some((contract, Some(declared))) => Column {
                nullable: true,
                ..clauses::declared_column(draft, contract, declared, given)?
            },
            Some((contract, None)) if !contract.merge_schema => {
                let fact = format!("it has no column `{}`, and no merge_schema", name.value);
                return Err(contradiction::refusal(contract, contract.span_of("columns"), fact)
                    .near(name.span));
            }
            _ if given.default.is_some() => {
                return refuse(
                    "adding a column with a default, which its old rows would lack",
                    "add it, and then `ALTER COLUMN .. SET DEFAULT`",
                );
            }
            _ => clauses::column(given),
        };
    insert(&mut draft.definition.columns, column, name, position)
}

pub async fn change(draft: &mut Draft<'_>, path: &[Ident], change: &ColumnChange) -> Result<()> {
    let (name, parent) = split(path)?;
    if !parent.is_empty() {
        return edit_struct(draft, parent, |fields| change_field(fields, name, change));
    }
    let at = draft.find(name)?;
    permit(draft, at, change).map_err(|error| error.near(name.span))?;
    if let ColumnChange::Default(Some(default)) = change {
        clauses::check_default(draft, default).await?;
    }
    let is_declared = draft.declared(at).is_some();
    let column = &mut draft.definition.columns[at];
    match change {
        ColumnChange::Comment(comment) => column.comment.clone_from(comment),
        ColumnChange::Nullable(nullable) => {
            if column.nullable && !nullable {
                draft.requirements.push(Requirement::not_null(&column.name));
            }
            column.nullable = *nullable;
        }
        // The contract's default is applied by writ, and storing it would raise the table's protocol.
        ColumnChange::Default(Some(_)) if is_declared => {}
        ColumnChange::Default(Some(default)) => {
            column.metadata.insert(Column::DEFAULT.into(), to_sql(&**default).into());
        }
        ColumnChange::Default(None) => _ = column.metadata.remove(Column::DEFAULT),
        ColumnChange::Mask(mask) => {
            governance::record_mask(column, mask.as_ref().map(ToString::to_string).as_deref());
        }
        ColumnChange::Type(ty) => {
            let needs =
                declared::retype(column, ty).ok_or_else(|| needs_rewrite(name, &column.ty, ty))?;
            draft.requirements.extend(needs);
            column.ty = ty.clone();
        }
        ColumnChange::Position(position) => {
            reposition(&mut draft.definition.columns, at, name, position)?
        }
    }
    Ok(())
}

/// Refuses a change to a column that its contract speaks against.
fn permit(draft: &mut Draft, at: usize, change: &ColumnChange) -> Result<()> {
    let (Some(contract), Some(column)) = (draft.target.contract, draft.declared(at)) else {
        return Ok(());
    };
    let refuse = |fact: &str| {
        Err(contradiction::refusal(
            contract,
            column.span.clone(),
            format!("`{}` is {fact}", column.name),
        ))
    };
    match change {
        ColumnChange::Comment(comment) => {
            contradiction::column_comment(draft, column, comment);
            Ok(())
        }
        ColumnChange::Nullable(true) if !column.nullable => refuse("NOT NULL"),
        ColumnChange::Nullable(false) if column.nullable => refuse("nullable"),
        ColumnChange::Default(default) => {
            contradiction::default(contract, column, default.as_deref())
        }
        ColumnChange::Mask(mask) => contradiction::mask(contract, column, mask.as_ref()),
        ColumnChange::Type(ty) if !column.ty.accepts(ty) => refuse(&column.ty.to_string()),
        ColumnChange::Nullable(_) | ColumnChange::Type(_) | ColumnChange::Position(_) => Ok(()),
    }
}

fn change_field(fields: &mut Vec<Field>, name: &Ident, change: &ColumnChange) -> Result<()> {
    let at = find_field(fields, name)?;
    match change {
        ColumnChange::Comment(comment) => fields[at].comment.clone_from(comment),
        ColumnChange::Nullable(true) => fields[at].nullable = true,
        ColumnChange::Position(position) => reposition(fields, at, name, position)?,
        ColumnChange::Type(ty) if *ty == fields[at].ty => {}
        ColumnChange::Type(ty) => return Err(needs_rewrite(name, &fields[at].ty, ty)),
        ColumnChange::Nullable(false) | ColumnChange::Default(_) | ColumnChange::Mask(_) => {
            return Err(Diagnostic::unsupported(
                "NOT NULL, a default or a mask on an existing nested field",
            )
            .near(name.span)
            .help("put it on the whole column, or add a CHECK constraint"));
        }
    }
    Ok(())
}

pub fn remove(draft: &mut Draft, path: &[Ident], if_exists: bool) -> Result<()> {
    let removed = match split(path)? {
        (name, []) => loose_column(draft, name).map(|at| _ = draft.definition.columns.remove(at)),
        (name, parent) => edit_struct(draft, parent, |fields| {
            fields.remove(find_field(fields, name)?);
            Ok(())
        }),
    };
    removed.or_else(|error| {
        if if_exists && error.code == Code::UnknownColumn { Ok(()) } else { Err(error) }
    })
}

pub fn rename(draft: &mut Draft, path: &[Ident], to: &Ident) -> Result<()> {
    match split(path)? {
        (name, []) => {
            let at = loose_column(draft, name)?;
            let partitions = draft.definition.partitions.iter_mut();
            partitions
                .filter(|column| same_name(column, &name.value))
                .for_each(|column| column.clone_from(&to.value));
            draft.definition.columns[at].name.clone_from(&to.value);
        }
        (name, parent) => edit_struct(draft, parent, |fields| {
            let at = find_field(fields, name)?;
            fields[at].name.clone_from(&to.value);
            Ok(())
        })?,
    }
    if !draft.is_new() {
        draft.reshape = Reshape::Rename { path: Name::from(path).parts, to: to.value.clone() };
    }
    Ok(())
}

/// The position of a column that may be dropped or renamed.
fn loose_column(draft: &Draft, name: &Ident) -> Result<usize> {
    let at = draft.find(name)?;
    if let (Some(contract), Some(column)) = (draft.target.contract, draft.declared(at)) {
        let fact = format!("it has the column `{}`", column.name);
        return Err(contradiction::refusal(contract, column.span.clone(), fact).near(name.span));
    }
    if declared::clustering(None, &draft.definition)
        .iter()
        .any(|column| same_name(column, &name.value))
    {
        return Err(Diagnostic::error(
            Code::InvalidQuery,
            format!("the table is clustered by `{}`", name.value),
        )
        .near(name.span)
        .help(format!("first run `ALTER TABLE {} CLUSTER BY NONE`", draft.target.name)));
    }
    Ok(at)
}

/// Edits the struct at a path, which enters an array by `element` and a map by `key` or `value`.
fn edit_struct(
    draft: &mut Draft,
    path: &[Ident],
    edit: impl FnOnce(&mut Vec<Field>) -> Result<()>,
) -> Result<()> {
    let (name, nested) = path.split_first().ok_or_else(|| Diagnostic::internal("an empty name"))?;
    let at = draft.find(name)?;
    let agreed = draft.declared(at).filter(|column| column.ty.accepts(&draft.column(at).ty));
    let not_struct = || {
        let name = Name::from(path);
        Diagnostic::error(Code::TypeMismatch, format!("{name} is not a struct"))
            .near(name.span)
            .help("a path enters an array by `.element`, and a map by `.key` or `.value`")
    };
    let mut ty = &mut draft.definition.columns[at].ty;
    for step in nested {
        ty = match (ty, step.value.to_lowercase().as_str()) {
            (SqlType::Struct(fields), _) => {
                let at = find_field(fields, step)?;
                &mut fields[at].ty
            }
            (SqlType::Array(inner), "element")
            | (SqlType::Map(inner, _), "key")
            | (SqlType::Map(_, inner), "value") => inner,
            _ => return Err(not_struct()),
        };
    }
    let SqlType::Struct(fields) = ty else { return Err(not_struct()) };
    edit(fields)?;
    match (draft.target.contract, agreed) {
        (Some(contract), Some(column)) if !column.ty.accepts(&draft.column(at).ty) => {
            let fact = format!("`{}` is {}", column.name, column.ty);
            Err(contradiction::refusal(contract, column.span.clone(), fact).near(name.span))
        }
        _ => Ok(()),
    }
}

/// A column or a field.
trait Named {
    fn name(&self) -> &str;
}

impl Named for Column {
    fn name(&self) -> &str {
        &self.name
    }
}

impl Named for Field {
    fn name(&self) -> &str {
        &self.name
    }
}

fn insert<T: Named>(
    list: &mut Vec<T>,
    new: T,
    name: &Ident,
    position: &Option<ColumnPosition>,
) -> Result<()> {
    let find = |name: &Ident| list.iter().position(|other| same_name(other.name(), &name.value));
    if find(name).is_some() {
        return Err(Diagnostic::error(
            Code::AlreadyExists,
            format!("there is a column `{}` already", name.value),
        )
        .near(name.span)
        .help("choose another name, or change it with ALTER COLUMN"));
    }
    let at = match position {
        None => list.len(),
        Some(ColumnPosition::First) => 0,
        Some(ColumnPosition::After(other)) => {
            let message = format!("there is no other column `{}` to come after", other.value);
            1 + find(other)
                .ok_or_else(|| Diagnostic::error(Code::UnknownColumn, message).near(other.span))?
        }
    };
    list.insert(at, new);
    Ok(())
}

fn reposition<T: Named>(
    list: &mut Vec<T>,
    at: usize,
    name: &Ident,
    position: &ColumnPosition,
) -> Result<()> {
    let moved = list.remove(at);
    insert(list, moved, name, &Some(position.clone()))
}

fn split(path: &[Ident]) -> Result<(&Ident, &[Ident])> {
    path.split_last().ok_or_else(|| Diagnostic::internal("an empty name"))
}

fn needs_rewrite(name: &Ident, from: &SqlType, to: &SqlType) -> Diagnostic {
    Diagnostic::unsupported(format_args!("changing `{}` from {from} to {to} in place", name.value))
        .near(name.span)
        .help("rewrite the table with CREATE OR REPLACE TABLE .. AS SELECT, and cast the column there")
}
