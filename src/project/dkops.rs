//! The environments of a DKOps `config.json`. Its other keys configure Spark and logging.

use std::sync::Arc;

use super::settings::{Choice, choose, read_environment, section_of};
use crate::contract::Environment;
use crate::diagnostic::{Result, Source};
use crate::document::{Entry, Node};

const TARGET: &str = "DATABRICKS_TARGET";

/// The environment that is asked for, else the target in the variable or the file, else `default`.
pub fn environment(
    source: &Arc<Source>,
    asked: Option<Choice>,
    default: Option<Choice>,
) -> Result<Environment> {
    let file = Node::from_json(source)?;
    file.entries()?;
    let listing = file.require("environments", "a DKOps config")?;
    let sections = section_of(&file, "environments")?.iter();
    let mut all = sections
        .filter(|entry| !entry.key.starts_with('_'))
        .map(read)
        .collect::<Result<Vec<_>>>()?;
    let written = file.get(TARGET).map(Choice::written).transpose()?;
    let variable = std::env::var(TARGET).ok().filter(|name| !name.trim().is_empty());
    let choice = asked
        .or(variable.map(|name| Choice { name, span: None }))
        .or(written.filter(|choice| !choice.name.trim().is_empty()))
        .or(default);
    match choose(&all, choice, &format!("set {TARGET}"))? {
        Some(chosen) => Ok(all.swap_remove(chosen)),
        None => {
            Err(listing.fault("the config has no environment").help("add one, or drop --config"))
        }
    }
}

/// The key is a workspace's id, and stands in for a missing `env`.
fn read(entry: &Entry) -> Result<Environment> {
    entry.node.entries()?;
    let name = entry.node.get("env").map(Node::text).transpose()?;
    read_environment(name.unwrap_or(&entry.key), &entry.node)
}
