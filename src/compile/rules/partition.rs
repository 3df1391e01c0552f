//! `PARTITION (..)` names partition columns only, and says which partitions are replaced.

use sqlparser::ast::{BinaryOperator, Expr, Value as Literal};

use super::by_name;
use crate::compile::{Draft, PartitionOverwrite, Replaced, Target, tree};
use crate::diagnostic::{Code, Diagnostic, Result, listed};
use crate::syntax::{PartitionValue, Write, WriteKind};
use crate::types::same_name;

pub fn screen(write: &Write, target: &Target) -> Result<()> {
    let clause = match &write.kind {
        WriteKind::Insert(insert) => &insert.partition,
        WriteKind::Truncate { partition } => partition,
        _ => return Ok(()),
    };
    by_name::distinct(clause.iter().map(|named| &named.column))?;
    let partitions = match (target.contract, target.live()) {
        (Some(contract), _) => &contract.partitions,
        (None, Some(table)) => &table.partitions,
        (None, None) => return Ok(()),
    };
    let is_partition = |name: &str| partitions.iter().any(|column| same_name(column, name));
    let Some(stray) = clause.iter().map(|named| &named.column).find(|n| !is_partition(&n.value))
    else {
        return Ok(());
    };
    let layout = match partitions.as_slice() {
        [] => "it has no partitions".to_string(),
        _ => format!("it is partitioned by {}", listed(partitions)),
    };
    let message =
        format!("`{}` is not a partition column of {}: {layout}", stray.value, target.name);
    let error = Diagnostic::error(Code::Partition, message).near(stray.span).help(format!(
        "to replace rows by any column: INSERT INTO {} REPLACE WHERE {stray} = ..",
        write.table
    ));
    Err(match target.contract {
        Some(contract) => error.label(contract.span_of("partitions"), "the contract"),
        None => error,
    })
}

/// The columns that a clause gives values, with those values.
pub fn fixed(draft: &Draft, clause: &[PartitionValue]) -> Result<Vec<(usize, Expr)>> {
    let valued = clause.iter().filter_map(|named| Some((&named.column, named.value.as_ref()?)));
    valued.map(|(column, value)| Ok((draft.find(column)?, value.clone()))).collect()
}

/// The partitions that hold these values.
pub fn named(draft: &Draft, fixed: &[(usize, Expr)]) -> Replaced {
    let conditions = fixed.iter().map(|(column, value)| {
        let column = draft.column(*column);
        let name = tree::column(&[], &column.name);
        let cast = tree::cast(value.clone(), &column.ty);
        match tree::without_parentheses(value) {
            Expr::Value(literal) if is_null_partition(&literal.value) => Expr::IsNull(name.into()),
            Expr::Value(_) | Expr::TypedString(_) => tree::binary(name, BinaryOperator::Eq, cast),
            _ => tree::binary(name, BinaryOperator::Spaceship, cast),
        }
    });
    Replaced::Named(tree::all(conditions).into())
}

/// Delta reads an empty partition value back as NULL.
fn is_null_partition(value: &Literal) -> bool {
    *value == Literal::Null || *value == Literal::SingleQuotedString(String::new())
}

/// What `INSERT OVERWRITE` replaces. `None` is the whole table.
pub fn replaced(draft: &mut Draft, clause: &[PartitionValue]) -> Result<Option<Replaced>> {
    let fixed = fixed(draft, clause)?;
    let is_dynamic = match draft.policy.partition_overwrite {
        Some(PartitionOverwrite::Static) => false,
        Some(PartitionOverwrite::Dynamic) => fixed.len() < draft.definition.partitions.len(),
        None => fixed.len() < clause.len(),
    };
    if is_dynamic {
        draft.note("the partitions that the rows fall in are replaced, and the others stay");
        return Ok(Some(Replaced::Dynamic));
    }
    Ok((!fixed.is_empty()).then(|| named(draft, &fixed)))
}
