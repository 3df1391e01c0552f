//! The first write creates the table from its contract, and its data settles the bare types.

use crate::compile::{Action, Draft, Effect, Target, Value, declared};
use crate::contract::Column;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance::{self, Access};
use crate::syntax::Name;
use crate::types::SqlType;

/// Readies a table that a statement other than `CREATE TABLE` is the first to write.
pub fn start(draft: &mut Draft, name: &Name) -> Result<()> {
    let Target { name: table, contract, table: dropped, like: _ } = draft.target;
    if !draft.is_new() {
        return Ok(());
    }
    if contract.is_some() {
        return protect(draft);
    }
    let help = match dropped {
        Some(_) => format!("it was dropped: `UNDROP TABLE {table}` brings it back"),
        None => format!("create it first: CREATE TABLE {table} AS SELECT .."),
    };
    Err(Diagnostic::error(Code::UnknownTable, format!("the table {table} does not exist"))
        .near(name.span)
        .help(help))
}

/// Gives a new definition the masks, grants and owner of its contract and of the table that it
/// replaces, whose old versions can still be read.
pub fn protect(draft: &mut Draft) -> Result<()> {
    let Target { contract, table: old, .. } = draft.target;
    for governance::Mask { column, function } in governance::masks(contract, old)? {
        let Some(position) = draft.definition.position(&column) else { continue };
        let function = function.to_string();
        let given = governance::recorded_mask(draft.column(position));
        if given.is_some_and(|given| !crate::types::same_name(given, &function)) {
            let table = draft.target.name;
            return Err(Diagnostic::error(
                Code::Mask,
                format!("`{column}` has the mask {function}, which a replacement keeps"),
            )
            .help(format!(
                "change it first: ALTER TABLE {table} ALTER COLUMN {} SET MASK ..",
                crate::syntax::quote_name(&column)
            )));
        }
        governance::record_mask(&mut draft.definition.columns[position], Some(&function));
    }
    let mut access = Access::in_force(contract, old)?;
    access.creator.get_or_insert_with(|| draft.policy.user.to_string());
    access.record(&mut draft.definition);
    Ok(())
}

/// Completes the definition of a table that the call creates or replaces.
pub async fn finish(draft: &mut Draft<'_>, action: &Action) -> Result<()> {
    for position in draft.columns() {
        if let Some(column) = draft.declared(position)
            && draft.column(position).ty == SqlType::Void
        {
            let data = first_data(draft, action, position).await?;
            let ty = column.ty.settle(data.as_ref()).ok_or_else(|| unsettled(column, data))?;
            draft.note(format!("the bare {} of `{}` becomes {ty}", column.ty, column.name));
            draft.definition.columns[position].ty = declared::nullable(&ty);
        }
    }
    let Some(contract) = draft.target.contract else { return Ok(()) };
    if draft.target.live().is_none() {
        draft.note("the table is created from its contract, in the same commit");
    }
    declared::Origins::record(contract, draft.target.table, &mut draft.definition)
}

/// The type of what the call inserts into a column.
async fn first_data(
    draft: &mut Draft<'_>,
    action: &Action,
    column: usize,
) -> Result<Option<SqlType>> {
    let (source, values) = match (action, action.load()) {
        (_, Some(rows)) => (&rows.source, Some(&rows.values)),
        (Action::Upsert(merge), _) => {
            let inserted = merge.clauses.iter().find_map(|clause| match &clause.effect {
                Effect::Insert(values) => Some(values),
                Effect::Update(_) | Effect::Delete => None,
            });
            (&merge.source, inserted)
        }
        _ => return Ok(None),
    };
    match values.map(|values| &values[column]) {
        Some(Value::Source(position)) => Ok(Some(source.columns[*position].ty.clone())),
        Some(Value::Expr(expr)) => {
            let over = match action {
                Action::Upsert(merge) => {
                    merge.source_qualifier.last().map(|alias| (&*source.query, alias.as_str()))
                }
                _ => None,
            };
            draft.type_of(expr, over).await.map(Some)
        }
        Some(Value::Derived(_)) | None => Ok(None),
    }
}

fn unsettled(column: &Column, data: Option<SqlType>) -> Diagnostic {
    let (name, bare) = (&column.name, &column.ty);
    let cause = match data.filter(|ty| *ty != SqlType::Void) {
        Some(ty) => format!("the first data is {ty}"),
        None => "there is no data yet to take its type from".to_string(),
    };
    Diagnostic::error(
        Code::TypeMismatch,
        format!("`{name}` is a bare {bare} in the contract, and {cause}"),
    )
    .label(column.span.clone(), "declared here")
    .help("let the first write bring such values, or spell the type out, as in ARRAY<STRING>")
}
