//! A table that differs from its contract in columns, types or partitioning takes no rows.

use itertools::Itertools;

use crate::compile::{Draft, difference};
use crate::diagnostic::{Code, Diagnostic, Result};

pub fn check(draft: &Draft) -> Result<()> {
    let (Some(contract), Some(table)) = (draft.target.contract, draft.target.live()) else {
        return Ok(());
    };
    let drift = difference::of_shape(contract, table);
    let Some(first) = drift.first() else { return Ok(()) };
    let name = draft.target.name;
    let causes = drift.iter().map(|change| change.cause.as_str()).join("; ");
    let help = match drift.iter().any(|change| change.lossy) {
        true => difference::rewrite_advice(name, contract, &drift),
        false => format!("run `APPLY CONTRACT {name}`, which loses nothing"),
    };
    Err(Diagnostic::error(Code::Drift, format!("{name} has drifted from its contract: {causes}"))
        .label(first.declared.clone(), "the contract")
        .help(help))
}
