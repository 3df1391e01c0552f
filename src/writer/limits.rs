//! How much of a table one commit may change.

use super::Counts;
use crate::contract::Contract;
use crate::diagnostic::{Code, Diagnostic, Result, counted, grouped};

/// Refuses a commit of `counts` to a table that had `table_rows`, if that is past a limit.
pub fn check_limits(contract: &Contract, counts: Counts, table_rows: u64) -> Result<()> {
    let limits = contract.limits;
    let refuse = |limit: &str, value: String, change: String| {
        let message = format!("this would {change} of {}, and `{limit}` is {value}", contract.name);
        Err(Diagnostic::error(Code::Limit, message)
            .label(contract.span_of(&format!("limits/{limit}")), "the limit")
            .help("look at the rows with DRY RUN; for a repair, run with --override limits"))
    };
    if let Some(most) = limits.max_deleted_rows.filter(|most| counts.lost > *most) {
        let change = format!("delete {}", counted(counts.lost, "row"));
        return refuse("max_deleted_rows", grouped(most), change);
    }
    for (limit, most, verb, rows) in [
        ("max_deleted_fraction", limits.max_deleted_fraction, "delete", counts.lost),
        ("max_updated_fraction", limits.max_updated_fraction, "update", counts.updated),
    ] {
        // A transaction can change rows that it added itself, even in a table that had none.
        let fraction = rows.min(table_rows) as f64 / table_rows.max(1) as f64;
        if let Some(most) = most.filter(|most| fraction > *most) {
            let change = format!(
                "{verb} {} of the {} ({:.1}%)",
                grouped(rows),
                counted(table_rows, "row"),
                100.0 * fraction
            );
            return refuse(limit, most.to_string(), change);
        }
    }
    Ok(())
}
