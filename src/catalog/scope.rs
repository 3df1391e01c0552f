//! Where short names resolve.

use serde::{Deserialize, Serialize};

use crate::contract::TableName;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::Name;

pub const MAIN: &str = "main";
pub const DEFAULT: &str = "default";

/// The current catalog and schema: of the session, or of a view or function as it was created.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub catalog: String,
    pub schema: String,
    /// Whether `USE` chose them. Until it does, a short name may stand for any contract's table.
    pub(super) chosen: bool,
    /// Whether temporary views and functions are seen. Nothing that is stored sees them.
    #[serde(skip)]
    pub(super) temporary: bool,
}

/// That of a new session.
impl Default for Scope {
    fn default() -> Self {
        Self { catalog: MAIN.into(), schema: DEFAULT.into(), chosen: false, temporary: true }
    }
}

impl Scope {
    /// For a table's masks, checks and defaults, which must mean the same in every session.
    pub fn of_table(name: Option<&TableName>) -> Scope {
        let (catalog, schema) = name.map_or((MAIN, DEFAULT), |name| (&name.catalog, &name.schema));
        Scope { catalog: catalog.into(), schema: schema.into(), chosen: false, temporary: false }
    }

    /// Whether temporary views and functions, and the session's variables, are seen here.
    pub fn sees_temporary(&self) -> bool {
        self.temporary
    }

    pub fn is_chosen(&self) -> bool {
        self.chosen
    }

    pub(super) fn stored(&self) -> Scope {
        Scope { temporary: false, ..self.clone() }
    }

    /// The full name of a table, view or function.
    pub fn qualify(&self, name: &Name) -> Result<TableName> {
        let [catalog, schema, name] = complete(name, [&self.catalog, &self.schema, ""])?;
        Ok(TableName { catalog, schema, name })
    }

    /// The catalog and name of a schema.
    pub fn qualify_schema(&self, name: &Name) -> Result<[String; 2]> {
        complete(name, [&self.catalog, ""])
    }

    pub fn catalog_name(name: &Name) -> Result<String> {
        complete(name, [""]).map(|[catalog]| catalog)
    }
}

/// `name` in lower case, with the parts that it lacks in front taken from `defaults`.
fn complete<const N: usize>(name: &Name, defaults: [&str; N]) -> Result<[String; N]> {
    let fault = |message: String| Diagnostic::error(Code::Catalog, message).near(name.span);
    let Some(missing) = N.checked_sub(name.parts.len()) else {
        return Err(fault(format!("{name} has too many parts"))
            .help(format!("write it as {}", ["catalog", "schema", "name"][..N].join("."))));
    };
    let mut parts = defaults.map(String::from);
    for (slot, part) in parts[missing..].iter_mut().zip(&name.parts) {
        if let Some(why) = TableName::objection(part) {
            return Err(fault(format!("the name {part:?} {why}")).help(
                "quote each part by itself, as in `my catalog`.`my schema`.t; a path is written delta.`path`",
            ));
        }
        *slot = part.to_lowercase();
    }
    Ok(parts)
}
