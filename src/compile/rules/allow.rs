//! A contract's `allow` lists the calls that may change rows.

use itertools::Itertools;

use crate::compile::{Action, Draft, PartitionOverwrite, Target, call_of};
use crate::contract::Call;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{CreateMode, CreateSource, Write, WriteKind};

pub fn screen(write: &Write, target: &Target) -> Result<()> {
    if let WriteKind::Create(create) = &write.kind {
        let has_rows = matches!(create.source, CreateSource::Query(_) | CreateSource::Clone { .. });
        match create.mode {
            CreateMode::IfNotExists => return Ok(()),
            CreateMode::Create if !has_rows => return Ok(()),
            _ => {}
        }
    }
    // An earlier statement of the script may yet set the mode.
    let mut modes =
        [Some(PartitionOverwrite::Static), Some(PartitionOverwrite::Dynamic)].into_iter();
    if modes.any(|mode| require(call_of(write, mode), target).is_ok()) {
        return Ok(());
    }
    require(call_of(write, None), target)
}

pub fn check(action: &Action, draft: &Draft) -> Result<()> {
    match action {
        Action::Nothing => Ok(()),
        // An empty table comes into being, and no row changes.
        Action::Overwrite(None) if draft.target.live().is_none() => Ok(()),
        _ => require(action.call(), &draft.target),
    }
}

pub fn require(call: Call, target: &Target) -> Result<()> {
    let Some(contract) = target.contract.filter(|contract| !contract.allows(call)) else {
        return Ok(());
    };
    let allowed = contract.allow.iter().flatten().map(|call| format!("`{call}`")).join(", ");
    let label =
        if allowed.is_empty() { "allows no call".into() } else { format!("allows {allowed}") };
    let message = format!("the contract of {} does not allow `{call}`", target.name);
    Err(Diagnostic::error(Code::NotAllowed, message)
        .label(contract.span_of("allow"), label)
        .help(format!("if it should, add \"{call}\" to \"allow\" in {}", contract.file())))
}
