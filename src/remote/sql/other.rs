//! The statements that are not writer calls, and values as literals.

use std::collections::BTreeMap;
use std::fmt::Display;

use arrow::array::{Array, ArrayRef, AsArray};
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::spark::{Zone, show_array};
use crate::syntax::{
    Amend, Amendment, AsOf, CreateNamespace, Inspect, Name, Object, Properties, UpkeepKind,
    quote_name, quote_string, to_sql,
};
use crate::types::SqlType;

pub fn upkeep(table: &str, kind: &UpkeepKind) -> String {
    let only = |filter: &Option<_>| {
        filter.as_ref().map(|filter| format!(" WHERE {}", to_sql(filter))).unwrap_or_default()
    };
    match kind {
        UpkeepKind::Restore(AsOf::Version(version)) => {
            format!("RESTORE TABLE {table} TO VERSION AS OF {version}")
        }
        UpkeepKind::Restore(AsOf::Timestamp(time)) => {
            format!("RESTORE TABLE {table} TO TIMESTAMP AS OF {}", to_sql(&**time))
        }
        UpkeepKind::Optimize { filter, zorder_by } if zorder_by.is_empty() => {
            format!("OPTIMIZE {table}{}", only(filter))
        }
        UpkeepKind::Optimize { filter, zorder_by } => {
            let columns = zorder_by.iter().map(|name| quote_name(&name.value)).join(", ");
            format!("OPTIMIZE {table}{} ZORDER BY ({columns})", only(filter))
        }
        UpkeepKind::Vacuum { retain_hours, dry_run } => {
            let retain =
                retain_hours.map(|hours| format!(" RETAIN {hours} HOURS")).unwrap_or_default();
            format!("VACUUM {table}{retain}{}", if *dry_run { " DRY RUN" } else { "" })
        }
        UpkeepKind::Purge { filter } => {
            format!("REORG TABLE {table}{} APPLY (PURGE)", only(filter))
        }
        UpkeepKind::Refresh => format!("REFRESH TABLE {table}"),
    }
}

/// For a statement that looks at one table: its name, and the text before and after that.
pub fn inspection(inspect: &Inspect) -> Option<(&Name, &'static str, String)> {
    let (table, before, after) = match inspect {
        Inspect::Columns(table) => (table, "SHOW COLUMNS IN", None),
        Inspect::Partitions(table) => (table, "SHOW PARTITIONS", None),
        Inspect::Properties { table, key } => (
            table,
            "SHOW TBLPROPERTIES",
            key.as_ref().map(|key| format!(" ({})", quote_string(key))),
        ),
        Inspect::CreateTable(table) => (table, "SHOW CREATE TABLE", None),
        Inspect::Grants { table, principal: None } => (table, "SHOW GRANTS ON TABLE", None),
        Inspect::Table { name, extended, column } => {
            let before = if *extended { "DESCRIBE TABLE EXTENDED" } else { "DESCRIBE TABLE" };
            (name, before, column.as_ref().map(|column| format!(" {}", quote_name(&column.value))))
        }
        Inspect::History { table, limit } => {
            (table, "DESCRIBE HISTORY", limit.map(|limit| format!(" LIMIT {limit}")))
        }
        Inspect::Detail(table) => (table, "DESCRIBE DETAIL", None),
        _ => return None,
    };
    Some((table, before, after.unwrap_or_default()))
}

/// `CREATE CATALOG` or `CREATE SCHEMA`.
pub fn create_namespace(kind: &str, name: &Name, create: &CreateNamespace) -> String {
    let CreateNamespace { name: _, if_not_exists, comment, location, properties } = create;
    let properties = pair_list(properties);
    let parts = [
        Some(format!("CREATE {kind}")),
        if_not_exists.then(|| "IF NOT EXISTS".into()),
        Some(name.to_string()),
        comment.as_ref().map(|comment| format!("COMMENT {}", quote_string(comment))),
        location.as_ref().map(|location| format!("MANAGED LOCATION {}", quote_string(location))),
        (!properties.is_empty()).then(|| format!("WITH DBPROPERTIES ({properties})")),
    ];
    parts.into_iter().flatten().join(" ")
}

/// `DROP` of a catalog, schema, table, view or function.
pub fn drop(kind: &str, name: &dyn Display, if_exists: bool) -> String {
    format!("DROP {kind} {}{name}", if if_exists { "IF EXISTS " } else { "" })
}

/// `ALTER` or `COMMENT ON` of a catalog, schema or view. Its names are in full.
pub fn amend(Amend { object, name, change }: &Amend) -> String {
    let (kind, properties) = match object {
        Object::Catalog => ("CATALOG", "DBPROPERTIES"),
        Object::Schema => ("SCHEMA", "DBPROPERTIES"),
        Object::View => ("VIEW", "TBLPROPERTIES"),
    };
    let change = match change {
        Amendment::Comment(text) => {
            let kind = if *object == Object::View { "TABLE" } else { kind };
            let text = text.as_deref().map_or("NULL".into(), quote_string);
            return format!("COMMENT ON {kind} {name} IS {text}");
        }
        Amendment::Owner(owner) => format!("OWNER TO {}", quote_name(owner)),
        Amendment::SetProperties(pairs) => format!("SET {properties} ({})", pair_list(pairs)),
        Amendment::UnsetProperties { keys, if_exists } => {
            let keys = keys.iter().map(|key| quote_string(key)).join(", ");
            format!("UNSET {properties} {}({keys})", if *if_exists { "IF EXISTS " } else { "" })
        }
        Amendment::Rename(to) => format!("RENAME TO {to}"),
    };
    format!("ALTER {kind} {name} {change}")
}

fn pair_list(pairs: &Properties) -> String {
    pairs.iter().map(|(key, value)| super::create::property((key, value))).join(", ")
}

/// The statements that take a session from the settings `old` to `new`.
pub fn settings(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> Vec<String> {
    let reset = old.keys().filter(|key| !new.contains_key(*key));
    let set = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    // Spark takes a value as it stands, quotes and all, unless it is in backticks.
    let text = |text: &str| match text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.') {
        true if !text.is_empty() => text.to_string(),
        _ => format!("`{}`", text.replace('`', "``")),
    };
    let set = set.map(|(key, value)| format!("SET {} = {}", text(key), text(value)));
    reset.map(|key| format!("RESET {}", text(key))).chain(set).collect()
}

/// Each value of a column as a constant.
pub fn literals(values: &ArrayRef, zone: Zone) -> Result<Vec<String>> {
    let ty = SqlType::from_arrow(values.data_type())?;
    if values.data_type().is_nested() || matches!(ty, SqlType::Binary | SqlType::Interval(_)) {
        return Err(Diagnostic::unsupported(format_args!("sending a {ty} value to a cluster")));
    }
    let literal = |text: Option<&str>| match (text.map(quote_string), &ty) {
        (Some(text), SqlType::String) => text,
        (text, ty) => format!("CAST({} AS {ty})", text.as_deref().unwrap_or("NULL")),
    };
    Ok(show_array(values, zone)?.as_string_view().iter().map(literal).collect())
}
