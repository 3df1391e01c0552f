//! The full names of tables, views and functions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::syntax::Name;

/// `catalog.schema.name`, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub catalog: String,
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn new(catalog: &str, schema: &str, name: &str) -> Self {
        let [catalog, schema, name] = [catalog, schema, name].map(str::to_lowercase);
        Self { catalog, schema, name }
    }

    pub fn parts(&self) -> [&str; 3] {
        [&self.catalog, &self.schema, &self.name]
    }

    pub fn to_name(&self) -> Name {
        Name::new(self.parts())
    }

    /// Why `part` cannot be in a name, if it cannot. Each part names a folder of the warehouse.
    pub fn objection(part: &str) -> Option<&'static str> {
        if part.trim().is_empty() {
            Some("is empty")
        } else if part.contains(['.', '/', '\\', ':']) {
            Some("has a dot, a slash or a colon")
        } else if part.contains(char::is_control) {
            Some("has a control character")
        } else if part != part.trim() {
            Some("starts or ends with a space")
        } else if part.len() > 240 {
            Some("is longer than 240 bytes")
        } else if ["_writ", "_delta_log"].iter().any(|kept| part.eq_ignore_ascii_case(kept)) {
            Some("is kept for the warehouse's own folders")
        } else {
            None
        }
    }
}

/// As SQL, with backticks where a part needs them.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_name().fmt(f)
    }
}
