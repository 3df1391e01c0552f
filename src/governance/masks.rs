//! Which function masks which column.

use super::damaged;
use crate::contract::Contract;
use crate::diagnostic::Result;
use crate::store::{Column, Definition, Snapshot};
use crate::syntax::{Name, parse_name};
use crate::types::same_name;

#[derive(Debug, Clone, PartialEq)]
pub struct Mask {
    pub column: String,
    pub function: Name,
}

/// The name of the function that the table records for this column, as SQL.
pub fn recorded_mask(column: &Column) -> Option<&str> {
    // A value that is not text still counts as a mask, and fails to parse.
    column.metadata.get(Column::MASK).map(|name| name.as_str().unwrap_or_default())
}

pub fn record_mask(column: &mut Column, function: Option<&str>) {
    match function {
        Some(function) => column.metadata.insert(Column::MASK.into(), function.into()),
        None => column.metadata.remove(Column::MASK),
    };
}

/// The contract's masks, and those that the table records for other columns.
pub fn masks(contract: Option<&Contract>, table: Option<&Definition>) -> Result<Vec<Mask>> {
    let declared = contract.iter().flat_map(|contract| &contract.columns);
    let mut masks: Vec<_> = declared
        .filter_map(|column| {
            Some(Mask { column: column.name.clone(), function: column.mask.clone()? })
        })
        .collect();
    for column in table.iter().flat_map(|table| &table.columns) {
        if let Some(function) = recorded_mask(column)
            && find(&masks, &column.name).is_none()
        {
            let function = parse_name(function).map_err(|error| damaged(Column::MASK, error))?;
            masks.push(Mask { column: column.name.clone(), function });
        }
    }
    Ok(masks)
}

/// The masks for an old version: today's, also on a column that had another name then. A column that
/// is gone keeps the mask that it had.
pub fn masks_of_past(
    contract: Option<&Contract>,
    today: &Snapshot,
    past: &Snapshot,
) -> Result<Vec<Mask>> {
    let current = masks(contract, Some(today.definition()))?;
    let former = masks(None, Some(past.definition()))?;
    let columns = past.definition().columns.iter().zip(past.layout().physical.fields());
    let masks = columns.filter_map(|(column, stored)| {
        let position = today.layout().physical.index_of(stored.name()).ok();
        let name_today = position.map(|position| &today.definition().columns[position].name);
        let mask = match name_today {
            Some(name) => find(&current, name),
            None => find(&former, &column.name),
        };
        let function = mask.or_else(|| find(&current, &column.name))?.function.clone();
        Some(Mask { column: column.name.clone(), function })
    });
    Ok(masks.collect())
}

fn find<'a>(masks: &'a [Mask], column: &str) -> Option<&'a Mask> {
    masks.iter().find(|mask| same_name(&mask.column, column))
}
