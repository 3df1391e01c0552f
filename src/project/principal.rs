//! Who is running: the operating system's user, with their groups and those of `writ.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

/// The groups that everybody is in, as in Databricks.
const EVERYBODY: [&str; 2] = ["users", "account users"];

/// A user and their groups. Names match in any case.
#[derive(Debug, Clone)]
pub struct Principal {
    pub user: String,
    /// The members of each group in `writ.toml`.
    declared: Arc<BTreeMap<String, Vec<String>>>,
    /// Found on first use, since the system may ask a directory server.
    groups: Arc<OnceLock<BTreeSet<String>>>,
}

impl Principal {
    pub(super) fn current(declared: BTreeMap<String, Vec<String>>) -> Self {
        let user = whoami::username().unwrap_or_else(|_| nameless());
        Self { user, declared: Arc::new(declared), groups: Arc::default() }
    }

    /// Whether this is that user, or a member of that group.
    pub fn is(&self, user_or_group: &str) -> bool {
        crate::types::same_name(&self.user, user_or_group) || self.is_member(user_or_group)
    }

    pub fn is_member(&self, group: &str) -> bool {
        self.groups().contains(&group.to_lowercase())
    }

    /// In lower case.
    pub fn groups(&self) -> &BTreeSet<String> {
        self.groups.get_or_init(|| {
            let user = self.user.to_lowercase();
            let mut groups: BTreeSet<_> =
                system_groups().into_iter().chain(EVERYBODY.map(String::from)).collect();
            // A group may list other groups.
            while let Some((group, _)) = self.declared.iter().find(|(group, members)| {
                !groups.contains(*group)
                    && members.iter().any(|member| *member == user || groups.contains(member))
            }) {
                groups.insert(group.clone());
            }
            groups
        })
    }

    /// The lines of `writ.toml` that would put this user in `group`.
    pub fn how_to_join(&self, group: &str) -> String {
        let quoted = |text: &String| serde_json::json!(text).to_string();
        let is_bare = group.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = if is_bare { group.to_string() } else { quoted(&group.to_string()) };
        let members = self.declared.get(&group.to_lowercase()).into_iter().flatten();
        format!(
            "[groups]\n{key} = [{}]",
            itertools::join(members.chain([&self.user]).map(quoted), ", ")
        )
    }
}

#[cfg(unix)]
fn system_groups() -> Vec<String> {
    let primary = uzers::get_group_by_gid(uzers::get_effective_gid());
    let groups = uzers::group_access_list().unwrap_or_default().into_iter().chain(primary);
    groups.map(|group| group.name().to_string_lossy().to_lowercase()).collect()
}

/// What to call a user who has no name, as in a container.
#[cfg(unix)]
fn nameless() -> String {
    uzers::get_effective_uid().to_string()
}

#[cfg(not(unix))]
fn system_groups() -> Vec<String> {
    Vec::new()
}

#[cfg(not(unix))]
fn nameless() -> String {
    "unknown".to_string()
}
