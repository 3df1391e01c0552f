//! Path prefixes from Databricks, and the places that stand in for them here.

use std::path::Path;

use crate::contract::Environment;
use crate::diagnostic::Result;
use crate::document::{Node, fault};
use crate::storage::Location;

/// Prefixes and their places, the longest prefix first.
#[derive(Debug)]
pub struct Mounts(Vec<(String, Location)>);

impl Mounts {
    pub fn read(section: Option<&Node>, environment: &Environment, root: &Path) -> Result<Mounts> {
        let mut mounts = Vec::new();
        for entry in section.map(Node::entries).transpose()?.unwrap_or_default() {
            if !entry.key.contains(['/', ':']) {
                return Err(fault(&entry.span, format!("`{}` is no prefix of a path", entry.key))
                    .help("write \"/Volumes/main/raw\" = \"data/raw\"; other keys go above the first [section]"));
            }
            let place = Location::parse(&environment.fill_name(&entry.node)?, root)
                .map_err(|error| error.label(entry.node.span.clone(), ""))?;
            mounts.push((plain(&entry.key).trim_end_matches('/').to_string(), place));
        }
        mounts.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Ok(Mounts(mounts))
    }

    pub fn apply(&self, path: &str) -> String {
        let plain = plain(path);
        let mounted = self.0.iter().find_map(|(prefix, place)| {
            let rest = plain.strip_prefix(prefix.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then(|| format!("{place}{rest}"))
        });
        mounted.unwrap_or_else(|| path.to_string())
    }
}

/// One spelling for `dbfs:/mnt/a`, `/dbfs/mnt/a`, `/mnt//./a` and `/mnt/a`.
fn plain(path: &str) -> String {
    let in_dbfs = path.strip_prefix("dbfs:").or_else(|| path.strip_prefix("/dbfs"));
    let path = in_dbfs.filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path);
    if !path.starts_with('/') {
        return path.to_string();
    }
    let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
    names.flat_map(|name| ["/", name]).chain(path.ends_with('/').then_some("/")).collect()
}
