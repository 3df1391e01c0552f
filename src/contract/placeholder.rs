//! `{catalog.x}`, `{path.x}`, `{env}` and `{env_short}`.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Result, did_you_mean, listed};
use crate::document::Node;

/// What fills the placeholders. The default is no environment at all.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub name: Option<String>,
    /// The name's first letter, unless given.
    pub short: Option<String>,
    pub catalogs: BTreeMap<String, String>,
    pub paths: BTreeMap<String, String>,
}

impl Environment {
    /// Fills a name or a path, in which all braces must be placeholders.
    pub fn fill_name(&self, node: &Node) -> Result<String> {
        fill(node.text()?, |key| match self.value(key, node)? {
            Some(value) => Ok(Some(value)),
            None => Err(node
                .fault(format!("unknown placeholder `{{{key}}}`"))
                .help("the placeholders are {catalog.NAME}, {path.NAME}, {env} and {env_short}")),
        })
    }

    /// Fills free text, in which other braces stay as they are.
    pub(super) fn fill_text(&self, node: &Node) -> Result<String> {
        fill(node.scalar()?, |key| self.value(key, node))
    }

    /// Fills SQL. A value may be a word, or part of a string, and cannot be more than that.
    pub(super) fn fill_sql(&self, node: &Node) -> Result<String> {
        let is_plain = |c: char| c.is_alphanumeric() || "_-./:@ ".contains(c);
        fill(node.scalar()?, |key| match self.value(key, node)? {
            Some(value) if !value.chars().all(is_plain) => Err(node
                .fault(format!("`{{{key}}}` is {value:?}, which cannot stand in SQL"))
                .help("write the value into the expression, in quotes")),
            value => Ok(value),
        })
    }

    /// `None` if `key` is no placeholder.
    fn value(&self, key: &str, node: &Node) -> Result<Option<String>> {
        let (section, values, name) = match (key.split_once('.'), &self.name) {
            (Some(("catalog", name)), None) => return Ok(Some(name.to_string())),
            (Some(("catalog", name)), Some(_)) => ("catalogs", &self.catalogs, name),
            (Some(("path", name)), Some(_)) => ("paths", &self.paths, name),
            (Some(("path", _)), None) => return Err(needs_environment(key, node)),
            (None, None) if matches!(key, "env" | "env_short") => {
                return Err(needs_environment(key, node));
            }
            (None, Some(env)) if key == "env" => return Ok(Some(env.clone())),
            (None, Some(env)) if key == "env_short" => {
                return Ok(self.short.clone().or_else(|| Some(env.chars().take(1).collect())));
            }
            _ => return Ok(None),
        };
        let Some(value) = values.get(name) else {
            let env = self.name.as_deref().unwrap_or_default();
            let has = if values.is_empty() { "none".into() } else { listed(values.keys()) };
            return Err(node
                .fault(format!("the environment `{env}` has no value for `{{{key}}}`"))
                .help(format!("add `{name}` to its `{section}`; it has {has}"))
                .maybe_help(did_you_mean(name, values.keys())));
        };
        Ok(Some(value.clone()))
    }
}

fn needs_environment(key: &str, node: &Node) -> Diagnostic {
    node.fault(format!("`{{{key}}}` needs an environment, and the project has none"))
        .help("add an [environments.dev] section to writ.toml, or pass --config config.json")
}

fn fill(text: &str, value: impl Fn(&str) -> Result<Option<String>>) -> Result<String> {
    let mut pieces = text.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        let replaced = match piece.split_once('}') {
            Some((key, rest)) => value(key.trim())?.map(|value| value + rest),
            None => None,
        };
        filled += &replaced.unwrap_or_else(|| format!("{{{piece}"));
    }
    Ok(filled)
}
