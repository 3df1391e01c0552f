//! The statements that take a table from one definition to another, and leave its rows.

use itertools::Itertools;

use super::create;
use crate::compile::{INFORMATIONAL, clustering};
use crate::governance::{self, Access, recorded_mask};
use crate::store::{Column, Definition};
use crate::syntax::{Name, quote_name, quote_string};
use crate::types::{Field, SqlType};

/// Delta wants this ahead of a column's default.
pub const ALLOW_DEFAULTS: &str = "'delta.feature.allowColumnDefaults' = 'supported'";

pub fn rename(table: &str, path: &[String], to: &str) -> String {
    format!("ALTER TABLE {table} RENAME COLUMN {} TO {}", Name::new(path), quote_name(to))
}

pub fn alterations(table: &str, old: &Definition, new: &Definition) -> Vec<String> {
    // A property may be what allows a change to a column, and a constraint may read a new column.
    let mut changes = properties(old, new);
    changes
        .extend(constraints(old, new).map(|(name, _)| format!("DROP CONSTRAINT IF EXISTS {name}")));
    fields("", &as_fields(old), &as_fields(new), &mut changes);
    for column in &new.columns {
        details(old.position(&column.name).map(|at| &old.columns[at]), column, &mut changes);
    }
    changes.extend(constraints(new, old).map(|(name, sql)| format!("ADD CONSTRAINT {name} {sql}")));
    match clustering(None, new) {
        same if same == clustering(None, old) => {}
        none if none.is_empty() => changes.push("CLUSTER BY NONE".into()),
        names => changes
            .push(format!("CLUSTER BY ({})", names.iter().map(|name| quote_name(name)).join(", "))),
    }
    let mut statements =
        changes.iter().map(|change| format!("ALTER TABLE {table} {change}")).collect_vec();
    if old.comment != new.comment {
        let comment = new.comment.as_deref().map_or("NULL".into(), quote_string);
        statements.push(format!("COMMENT ON TABLE {table} IS {comment}"));
    }
    statements.extend(access(table, old, new));
    statements
}

fn properties(old: &Definition, new: &Definition) -> Vec<String> {
    let is_plain = |key: &str| {
        !key.starts_with(governance::PREFIX) && !key.starts_with(Definition::CONSTRAINT)
    };
    let set = new
        .properties
        .iter()
        .filter(|&(key, value)| is_plain(key) && old.properties.get(key) != Some(value));
    let unset =
        old.properties.keys().filter(|&key| is_plain(key) && !new.properties.contains_key(key));
    let lists = [
        ("SET TBLPROPERTIES", set.map(create::property).join(", ")),
        ("UNSET TBLPROPERTIES IF EXISTS", unset.map(|key| quote_string(key)).join(", ")),
    ];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
    lists.map(|(verb, list)| format!("{verb} ({list})")).collect()
}

/// The name and text of each constraint that `table` has and `other` has not.
fn constraints<'a>(
    table: &'a Definition,
    other: &'a Definition,
) -> impl Iterator<Item = (String, String)> {
    let own = table.properties.iter().filter(|&(key, sql)| other.properties.get(key) != Some(sql));
    own.filter_map(|(key, sql)| match key.strip_prefix(Definition::CONSTRAINT) {
        Some(name) => Some((quote_name(name), format!("CHECK ({sql})"))),
        None => Some((quote_name(key.strip_prefix(INFORMATIONAL)?), sql.clone())),
    })
}

fn as_fields(table: &Definition) -> Vec<Field> {
    let field =
        |Column { name, ty, nullable, comment, metadata: _ }| Field { name, ty, nullable, comment };
    table.columns.iter().cloned().map(field).collect()
}

/// The changes to the columns of a table, or to the fields of the struct at `parent`.
fn fields(parent: &str, old: &[Field], new: &[Field], changes: &mut Vec<String>) {
    let path = |field: &Field| format!("{parent}{}", quote_name(&field.name));
    let (mut order, dropped): (Vec<_>, Vec<_>) =
        old.iter().partition(|old| new.iter().any(|new| new.name == old.name));
    changes.extend(dropped.into_iter().map(|field| format!("DROP COLUMN {}", path(field))));
    for (at, field) in new.iter().enumerate() {
        let place = match at.checked_sub(1) {
            Some(previous) => format!("AFTER {}", quote_name(&new[previous].name)),
            None => "FIRST".into(),
        };
        let comment = quote_string(field.comment.as_deref().unwrap_or_default());
        let Some(found) = order.iter().position(|old| old.name == field.name) else {
            let comment =
                field.comment.as_ref().map(|_| format!(" COMMENT {comment}")).unwrap_or_default();
            let place = if at < order.len() { format!(" {place}") } else { String::new() };
            changes.push(format!(
                "ADD COLUMNS ({} {}{comment}{place})",
                path(field),
                create::data_type(&field.ty)
            ));
            order.insert(at, field);
            continue;
        };
        let old = order.remove(found);
        order.insert(at, old);
        let altered = [
            (found != at).then_some(place),
            (old.nullable != field.nullable)
                .then(|| if field.nullable { "DROP NOT NULL" } else { "SET NOT NULL" }.into()),
            (old.comment != field.comment).then(|| format!("COMMENT {comment}")),
        ];
        changes.extend(
            altered
                .into_iter()
                .flatten()
                .map(|change| format!("ALTER COLUMN {} {change}", path(field))),
        );
        within(&path(field), &old.ty, &field.ty, changes);
    }
}

fn within(path: &str, old: &SqlType, new: &SqlType, changes: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (SqlType::Struct(old), SqlType::Struct(new)) => {
            fields(&format!("{path}."), old, new, changes)
        }
        (SqlType::Array(old), SqlType::Array(new)) => {
            within(&format!("{path}.element"), old, new, changes)
        }
        (SqlType::Map(old_key, old), SqlType::Map(key, new)) => {
            within(&format!("{path}.key"), old_key, key, changes);
            within(&format!("{path}.value"), old, new, changes);
        }
        _ => changes.push(format!("ALTER COLUMN {path} TYPE {}", create::data_type(new))),
    }
}

/// The changes to a column's default and mask.
fn details(old: Option<&Column>, new: &Column, changes: &mut Vec<String>) {
    let (default, mask) = (new.default_value(), recorded_mask(new));
    let settings = [
        ("DEFAULT", old.and_then(Column::default_value), default),
        ("MASK", old.and_then(recorded_mask), mask),
    ];
    for (setting, _, value) in settings.into_iter().filter(|(_, old, new)| old != new) {
        if setting == "DEFAULT" && value.is_some() {
            changes.push(format!("SET TBLPROPERTIES ({ALLOW_DEFAULTS})"));
        }
        let change =
            value.map_or(format!("DROP {setting}"), |value| format!("SET {setting} {value}"));
        changes.push(format!("ALTER COLUMN {} {change}", quote_name(&new.name)));
    }
}

/// The owner changes last, as only an owner may grant.
fn access(table: &str, old: &Definition, new: &Definition) -> Vec<String> {
    // The compiler has read both already, and would have refused a record that cannot be read.
    let [old, new] = [old, new].map(|table| Access::recorded(table).unwrap_or_default());
    let principal = |name: &str| format!("`{}`", name.replace('`', "``"));
    let revoked = old.grants.difference(&new.grants).map(|(from, privilege)| {
        format!("REVOKE {privilege} ON TABLE {table} FROM {}", principal(from))
    });
    let granted = new
        .grants
        .difference(&old.grants)
        .map(|(to, privilege)| format!("GRANT {privilege} ON TABLE {table} TO {}", principal(to)));
    let owner = new.owner.iter().filter(|_| old.owner != new.owner);
    let owner = owner.map(|owner| format!("ALTER TABLE {table} SET OWNER TO {}", principal(owner)));
    revoked.chain(granted).chain(owner).collect()
}
