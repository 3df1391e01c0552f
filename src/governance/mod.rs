//! Who may read and write a table, and which of its columns are masked.
//!
//! A contract declares these, and the table records them under keys that start with [`PREFIX`], so
//! that they hold from a project without the contract too. What is in force is both together.

mod access;
mod masks;

pub use access::{Access, Privilege};
pub use masks::{Mask, masks, masks_of_past, record_mask, recorded_mask};

use crate::contract::Contract;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::store::Definition;

/// What writ's own table properties and column metadata start with.
pub const PREFIX: &str = "writ.";

const VERSION_KEY: &str = "writ.version";
const VERSION: &str = "1";
const DROPPED: &str = "writ.dropped";

/// Whether this is the empty version that `DROP TABLE` leaves.
pub fn is_dropped(table: &Definition) -> bool {
    table.properties.contains_key(DROPPED)
}

pub fn set_dropped(table: &mut Definition) {
    table.properties.insert(DROPPED.into(), "true".into());
    stamp_version(table);
}

/// Carries masks, grants and the owner over to a table's new definition. A mask that `new` has
/// stays, where `old` has none.
pub fn keep_protection(old: &Definition, new: &mut Definition) -> Result<()> {
    for column in &old.columns {
        if let (Some(mask), Some(position)) = (recorded_mask(column), new.position(&column.name)) {
            record_mask(&mut new.columns[position], Some(mask));
        }
    }
    Access::recorded(old)?.record(new);
    Ok(())
}

/// Whether a new definition changes a mask or the grants in force, which takes the owner. Anyone
/// who may write can add a mask, or record what the contract declares.
pub fn is_weakened(
    contract: Option<&Contract>,
    old: &Definition,
    new: &Definition,
) -> Result<bool> {
    let kept = masks(contract, Some(new))?;
    let is_lost = |mask: &Mask| new.position(&mask.column).is_some() && !kept.contains(mask);
    let [before, after] = [old, new].map(|table| Access::in_force(contract, Some(table)));
    let (before, after) = (before?, after?);
    Ok(masks(contract, Some(old))?.iter().any(is_lost)
        || (before.owner, before.closed, before.grants)
            != (after.owner, after.closed, after.grants))
}

fn stamp_version(table: &mut Definition) {
    table.properties.insert(VERSION_KEY.into(), VERSION.into());
}

/// A later format may protect the table in ways that this one would miss.
fn check_version(table: &Definition) -> Result<()> {
    match table.properties.get(VERSION_KEY) {
        Some(version) if version != VERSION => Err(Diagnostic::error(
            Code::DeltaFeature,
            format!("the table's masks and grants are in format {version}, which is unknown here"),
        )
        .help("a newer writ wrote them: upgrade writ")),
        _ => Ok(()),
    }
}

/// The error for one of writ's own properties that cannot be parsed.
pub fn damaged(key: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::DeltaLog, format!("the table's `{key}` cannot be read: {cause}"))
        .help("another engine has changed it: put back its earlier value there")
}
