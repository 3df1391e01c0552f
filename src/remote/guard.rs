//! The rules that need data, as SQL.

use itertools::Itertools;

use super::effect::{Effect, union};
use super::sql::merge_source;
use crate::compile::{self, Action, Replaced, WriterCall};
use crate::contract::Limits;
use crate::diagnostic::{Code, Diagnostic, Severity, listed};
use crate::syntax::{quote_name, quote_string, to_sql};
use crate::types::{STRING, SqlType};

/// A condition that each written row must meet.
pub struct RowGuard {
    /// True of the rows at fault.
    pub broken: String,
    /// Its message goes after "N rows".
    pub complaint: Diagnostic,
    /// Whether the table's own constraints see to it as well.
    pub is_stored: bool,
}

/// A query that must give no rows.
pub struct Guard {
    pub offenders: String,
    pub complaint: Diagnostic,
}

pub fn row_guards(call: &WriterCall) -> Vec<RowGuard> {
    let mut guards = Vec::new();
    let mut add =
        |broken, is_stored, complaint| guards.push(RowGuard { broken, complaint, is_stored });
    for (field, stored) in call.rules.columns.iter().zip(&call.definition.columns) {
        let (name, shown) = (quote_name(&field.name), &field.name);
        let not_null = |what: &str| {
            Diagnostic::error(
                Code::NotNull,
                format!("would have {what} in `{shown}`, which is NOT NULL"),
            )
            .help("filter those rows out, or give them a value with coalesce(..)")
        };
        if !field.nullable {
            add(format!("{name} IS NULL"), !stored.nullable, not_null("NULL"));
            if field.ty.to_arrow() == STRING && call.definition.partitions.contains(shown) {
                add(
                    format!("{name} = ''"),
                    false,
                    not_null("'', which a partition reads back as NULL,"),
                );
            }
        }
        if let SqlType::Char(length) | SqlType::Varchar(length) = field.ty {
            let complaint = Diagnostic::error(
                Code::Overflow,
                format!("would have more in `{shown}` than {} holds", field.ty),
            );
            add(
                format!("length(rtrim({name})) > {length}"),
                true,
                complaint.help("shorten the values, or widen the column"),
            );
        }
    }
    for check in &call.rules.checks {
        let condition = to_sql(&check.condition);
        let mut complaint =
            Diagnostic::error(Code::Check, format!("would fail the check `{}`", check.name))
                .with_severity(check.severity)
                .help("mend those rows or filter them out; a NULL fails a check too");
        if let Some(declared) = &check.declared {
            complaint = complaint.label(declared.clone(), "declared here");
        }
        add(format!("({condition}) IS NOT TRUE"), check.stored, complaint);
    }
    if let Action::OverwritePartition { replaced: Replaced::Where(filter), rows: _ } = &call.action
    {
        let complaint = Diagnostic::error(Code::Partition, "would fall outside REPLACE WHERE");
        add(
            format!("({}) IS NOT TRUE", to_sql(&**filter)),
            true,
            complaint.help("filter the source by the same condition"),
        );
    }
    guards
}

/// `UPSERT`'s keys are unique and not NULL in its source.
pub fn source_keys(call: &WriterCall) -> Option<Guard> {
    let Action::Upsert(merge) = &call.action else { return None };
    let names = merge.source_keys.iter().map(|&at| &merge.source.columns[at].name).collect_vec();
    let keys = names.iter().map(|name| quote_name(name)).collect_vec();
    let is_null =
        keys.iter().map(|key| format!("{key} IS NULL")).reduce(|a, b| format!("{a} OR {b}"))?;
    let (keys, source) = (keys.join(", "), merge_source(merge));
    Some(Guard {
        offenders: format!(
            "SELECT {keys} FROM {source} GROUP BY {keys} HAVING count(*) > 1 OR {is_null}"
        ),
        complaint: Diagnostic::error(
            Code::Key,
            format!("the key {} is NULL or repeats in the source", listed(names)),
        )
        .help("keep one row for each key, as with QUALIFY row_number() OVER (..) = 1"),
    })
}

/// Counts each key: the rows that have it now, less those that go, plus those that come.
pub fn primary_key(call: &WriterCall, effect: &Effect) -> Option<Guard> {
    let names = call.rules.key.iter().map(|&at| &call.definition.columns[at].name).collect_vec();
    let sets_key =
        |sets: &[compile::Set]| sets.iter().any(|set| call.rules.key.contains(&set.column));
    if names.is_empty() || matches!(&call.action, Action::Update { sets, .. } if !sets_key(sets)) {
        return None;
    }
    let keys = names.iter().map(|name| quote_name(name)).join(", ");
    let counted = |rows: &String, weight: i8, is_new: u8| {
        format!("SELECT {keys}, {weight} AS _weight, {is_new} AS _new FROM ({rows}) AS counted")
    };
    let mut parts = vec![counted(&effect.written(call)?, 1, 1)];
    if !matches!(call.action, Action::Overwrite(_)) {
        parts.push(counted(&effect.stored, 1, 0));
        parts.extend(effect.deleted.iter().chain(&effect.taken).map(|gone| counted(gone, -1, 0)));
    }
    Some(Guard {
        offenders: format!(
            "SELECT {keys} FROM ({}) AS keyed\nGROUP BY {keys} HAVING sum(_weight) > 1 AND max(_new) = 1",
            union(parts)?
        ),
        complaint: Diagnostic::error(
            Code::Key,
            format!("the primary key {} would not be unique", listed(names)),
        )
        .help("keep one row for each key, and use UPSERT for those that the table has"),
    })
}

/// The statements that fail where writ would refuse the write, for a reader that is not writ.
/// With `is_constrained` the table's constraints are in place, and are left to it.
pub fn assertions(
    call: &WriterCall,
    effect: &Effect,
    limits: Limits,
    is_constrained: bool,
) -> Vec<String> {
    let mut statements = Vec::new();
    let guards = row_guards(call).into_iter().filter(|guard| !(guard.is_stored && is_constrained));
    let items = guards.map(|RowGuard { broken, complaint, is_stored: _ }| {
        let text = format!("rows {}", complaint.message);
        match complaint.severity {
            Severity::Error => {
                format!("assert_true(count_if({broken}) = 0, {})", message(call, &text))
            }
            Severity::Warning => {
                format!("count_if({broken}) AS {}", quote_name(&text.replace('`', "")))
            }
        }
    });
    if let (Some(items), Some(written)) =
        (items.reduce(|a, b| format!("{a},\n  {b}")), effect.written(call))
    {
        statements.push(format!("SELECT {items}\nFROM ({written}) AS written"));
    }
    statements.extend(source_keys(call).into_iter().chain(primary_key(call, effect)).map(
        |Guard { offenders, complaint }| {
            format!(
                "SELECT assert_true(count(*) = 0, {})\nFROM ({offenders}) AS offenders",
                message(call, &complaint.message)
            )
        },
    ));
    statements.extend(limit_assertions(call, effect, limits));
    statements
}

fn limit_assertions(call: &WriterCall, effect: &Effect, limits: Limits) -> Vec<String> {
    let mut statements = Vec::new();
    let count = |rows: &String| format!("(SELECT count(*) FROM ({rows}) AS counted)");
    let lost = effect.deleted.as_ref().map(|deleted| {
        match call.action.load().and(effect.inserted.as_ref()) {
            Some(inserted) => format!("{} - {}", count(deleted), count(inserted)),
            None => count(deleted),
        }
    });
    let share = |fraction: f64| format!("{fraction} * {}", count(&effect.stored));
    let Limits { max_deleted_rows, max_deleted_fraction, max_updated_fraction } = limits;
    for (limit, rows, most) in [
        ("max_deleted_rows", lost.clone(), max_deleted_rows.map(|rows| rows.to_string())),
        ("max_deleted_fraction", lost, max_deleted_fraction.map(share)),
        ("max_updated_fraction", effect.taken.as_ref().map(count), max_updated_fraction.map(share)),
    ] {
        if let (Some(rows), Some(most)) = (rows, most) {
            statements.push(format!(
                "SELECT assert_true(\n  {rows}\n  <= {most},\n  {})",
                message(call, &format!("the write is past `{limit}`"))
            ));
        }
    }
    statements
}

fn message(call: &WriterCall, text: &str) -> String {
    quote_string(&format!("{}: {text}", call.table))
}
