//! A write may not read a column that is masked for whoever runs it.

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::build::{Origin, RowBuilder};
use super::find::{Branch, Search};
use super::rules::Rule;
use crate::compile::{Action, Replaced, WriterCall, tree};
use crate::diagnostic::{Code, Diagnostic, Result, listed};
use crate::query::{ColumnMask, MaskedColumn, Planner, TableSource};
use crate::syntax::{Name, parse_expr};

/// Judges the statement's own expressions.
pub(super) fn refuse_masked_reads(searches: &[Search], planner: &mut Planner<'_>) -> Result<()> {
    if !planner.touches_masks() {
        return Ok(());
    }
    searches.iter().try_for_each(|search| {
        refuse(&planner.masked_reads(&search.scope, Some(&search.expressions))?)
    })
}

/// Refuses to act on the stored values of a table's `columns`, if a mask hides one of them.
pub async fn refuse_masked_columns(
    planner: &mut Planner<'_>,
    name: Name,
    schema: SchemaRef,
    masks: &[ColumnMask],
    columns: &[usize],
) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let source = TableSource { masks: masks.to_vec(), ..TableSource::empty(name, schema) };
    let table = planner.scan(source).await?;
    let read = table.visible().enumerate().filter(|(position, _)| columns.contains(position));
    let read = read.map(|(_, column)| column.value.clone()).collect_vec();
    refuse(&planner.masked_reads(&table, Some(&read))?)
}

/// The columns whose stored values a call acts on outside its searches.
pub(super) fn implied_reads(
    call: &WriterCall,
    searches: &[Search],
    requirements: &[Rule],
) -> Result<Vec<usize>> {
    let mut read = Vec::new();
    // What APPLY CONTRACT asks of the rows is not the user's choice, so it is no way to probe them.
    if !call.has_requirements_of_contract() {
        read.extend(requirements.iter().flat_map(Rule::inputs).copied());
    }
    if let Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ } = call.action {
        let table = &call.definition;
        read.extend(table.partitions.iter().filter_map(|name| table.position(name)));
    }
    for branch in searches.iter().flat_map(|search| &search.routes.branches) {
        if let Branch::Update(builder) = branch {
            read.extend(computed_from(call, builder)?);
        }
    }
    Ok(read)
}

/// The stored columns that an update computes others from, or checks a generated one against.
fn computed_from(call: &WriterCall, update: &RowBuilder) -> Result<Vec<usize>> {
    let (columns, mut inputs) = (&call.definition.columns, Vec::new());
    for assignment in &update.assignments {
        if let Origin::Derived(expr) = &assignment.origin {
            inputs.extend(expr.inputs.iter().copied());
        } else if let Some(sql) = columns[assignment.column].generated() {
            let expr = parse_expr(sql)?;
            inputs.extend(columns.iter().positions(|column| tree::reads(&expr, &column.name)));
        }
    }
    inputs.retain(|input| update.stored.iter().any(|(column, _)| column == input));
    Ok(inputs)
}

fn refuse(read: &[MaskedColumn]) -> Result<()> {
    let Some(first) = read.first() else { return Ok(()) };
    let columns = read.iter().filter(|masked| masked.table == first.table);
    let message = format!(
        "this write reads {} of {}, which a mask hides from you",
        listed(columns.map(|masked| &masked.column).unique()),
        first.table
    );
    Err(Diagnostic::error(Code::Mask, message).help(
        "it would store or act on masked values: leave the column out, or run as someone who may see it",
    ))
}
