//! What a call would do, as queries. They let a server count, preview and check a write before it runs.

use itertools::Itertools;
use sqlparser::ast::{Expr, Ident};

use super::sql::{Scope, loaded_rows, merge_source, plain_type};
use crate::compile::{self, Action, Merge, Replaced, Set, Value, WriterCall};
use crate::store::Definition;
use crate::syntax::{MergeWhen, parse_name, quote_name, to_sql};
use crate::types::SqlType;
use crate::writer::witness;

/// Each query is `None` if the call cannot have such rows.
#[derive(Default)]
pub struct Effect {
    /// The table's rows before the call.
    pub stored: String,
    pub inserted: Option<String>,
    /// Stored rows that go.
    pub deleted: Option<String>,
    /// Stored rows that an update takes, each once.
    pub taken: Option<String>,
    /// Their old values as `_old_0` and on, and then their new ones. A row comes once for each of its partners.
    pub updated: Option<String>,
    pub losses: Vec<Loss>,
}

/// A source column whose cast to the table's can cut off a fraction or a time of day.
pub struct Loss {
    pub column: String,
    pub from: SqlType,
    pub to: SqlType,
    /// The rows in which it does.
    pub rows: String,
}

impl Effect {
    /// `table` is the table's name, or a query in parentheses with the columns of the call's definition.
    pub fn of(call: &WriterCall, table: &str) -> Self {
        let stored = format!("SELECT * FROM {table} AS stored");
        let filtered = |alias: &Option<Ident>, filter: &Expr| {
            format!("FROM {table} AS {} WHERE {}", alias_of(call, alias), to_sql(filter))
        };
        let inserted = call.action.load().map(|rows| loaded_rows(call, rows));
        let mut effect = Self { stored: stored.clone(), inserted, ..Self::default() };
        if let Some(load) = call.action.load() {
            let (scope, source) = Scope::of_load(call, load);
            let rows = format!("FROM {source} WHERE true");
            effect.losses.extend(losses(call, &scope, load.values.iter().enumerate(), &rows));
        }
        match &call.action {
            Action::Overwrite(_) => effect.deleted = Some(stored),
            Action::OverwritePartition {
                replaced: Replaced::Where(filter) | Replaced::Named(filter),
                rows: _,
            } => {
                effect.deleted = Some(format!("SELECT * {}", filtered(&None, filter)));
            }
            Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ } => {
                let names = call.definition.partitions.iter().map(|name| quote_name(name));
                let on = names.map(|name| format!("stored.{name} <=> fresh.{name}")).join(" AND ");
                effect.deleted = effect
                    .inserted
                    .as_ref()
                    .map(|rows| format!("{stored} LEFT SEMI JOIN ({rows}) AS fresh ON {on}"));
            }
            Action::Delete { alias, filter } => {
                effect.deleted = Some(format!("SELECT * {}", filtered(alias, filter)))
            }
            Action::Update { alias, filter, sets } => {
                let rows = filtered(alias, filter);
                effect.updated = Some(format!(
                    "SELECT {} {rows}",
                    new_and_old(call, &Scope::of_table(call), sets)
                ));
                effect.taken = Some(format!("SELECT * {rows}"));
            }
            Action::Upsert(merge) => effect.add_merge(call, merge, table),
            Action::Append(_) | Action::ApplyMetadata | Action::Nothing => {}
        }
        effect
    }

    fn add_merge(&mut self, call: &WriterCall, merge: &Merge, table: &str) {
        let (scope, alias) = (Scope::of_merge(call, merge), alias_of(call, &merge.alias));
        let (target, source, on) =
            (format!("{table} AS {alias}"), merge_source(merge), to_sql(&merge.on));
        // The stored rows that these clauses take. Two of them may take one row, for two partners.
        let stored_rows = |is_kind: fn(&compile::Effect) -> bool| {
            let parts = [MergeWhen::Matched, MergeWhen::NotMatchedBySource].into_iter().filter_map(|when| {
                let clauses = merge.clauses.iter().positions(|clause| clause.when == when && is_kind(&clause.effect));
                let takes = clauses.map(|clause| format!("({})", takes(merge, clause))).reduce(|a, b| format!("{a} OR {b}"))?;
                Some(match when {
                    MergeWhen::Matched => format!("SELECT {alias}.* FROM {target} LEFT SEMI JOIN {source} ON ({on}) AND ({takes})"),
                    _ => format!("SELECT {alias}.* FROM {target} LEFT ANTI JOIN {source} ON {on} WHERE {takes}"),
                })
            });
            union(parts)
        };
        self.deleted = stored_rows(|effect| matches!(effect, compile::Effect::Delete));
        self.taken = stored_rows(|effect| matches!(effect, compile::Effect::Update(_)));
        let (mut inserted, mut updated) = (Vec::new(), Vec::new());
        for (position, clause) in merge.clauses.iter().enumerate() {
            let join = match clause.when {
                MergeWhen::Matched => format!("{target} JOIN {source}"),
                MergeWhen::NotMatched => format!("{source} LEFT ANTI JOIN {target}"),
                MergeWhen::NotMatchedBySource => format!("{target} LEFT ANTI JOIN {source}"),
            };
            let rows = format!("FROM {join} ON {on} WHERE {}", takes(merge, position));
            match &clause.effect {
                compile::Effect::Insert(values) => {
                    inserted.push(format!("SELECT {} {rows}", named(call, scope.inserted(values))));
                    self.losses.extend(losses(call, &scope, values.iter().enumerate(), &rows));
                }
                compile::Effect::Update(sets) => {
                    updated.push(format!("SELECT {} {rows}", new_and_old(call, &scope, sets)));
                    let whole = sets.iter().filter(|set| set.fields.is_empty());
                    let values = whole.map(|set| (set.column, &set.value));
                    self.losses.extend(losses(call, &scope, values, &rows));
                }
                compile::Effect::Delete => {}
            }
        }
        (self.inserted, self.updated) = (union(inserted), union(updated));
    }

    /// The rows that are inserted, and those that are updated as they will be.
    pub fn written(&self, call: &WriterCall) -> Option<String> {
        let columns =
            call.definition.columns.iter().map(|column| quote_name(&column.name)).join(", ");
        let updated =
            self.updated.iter().map(|rows| format!("SELECT {columns} FROM ({rows}) AS updated"));
        union(self.inserted.iter().cloned().chain(updated))
    }
}

/// `values` go to the columns at their positions. `rows` is a `FROM` with its `WHERE`.
fn losses<'v>(
    call: &WriterCall,
    scope: &Scope,
    values: impl Iterator<Item = (usize, &'v Value)>,
    rows: &str,
) -> Vec<Loss> {
    let loss = |(position, value): (usize, &Value)| {
        let ((source, from), column) =
            (scope.source_of(value)?, &call.definition.columns[position]);
        let exact = SqlType::from_arrow(&witness(&from.to_arrow(), &column.ty.to_arrow())?).ok()?;
        let (source, to) = (to_sql(source), column.ty.clone());
        let rows =
            format!("SELECT 1 {rows} AND CAST({source} AS {to}) <> try_cast({source} AS {exact})");
        Some(Loss { column: column.name.clone(), from: from.clone(), to, rows })
    };
    values.filter_map(loss).collect()
}

/// A table that has the columns of `before`, or is not there, as one with the columns of `after`.
pub fn widened(table: &str, before: Option<&Definition>, after: &Definition) -> String {
    let has = |name: &str| before.is_some_and(|before| before.position(name).is_some());
    if after.columns.iter().all(|column| has(&column.name)) {
        return table.to_string();
    }
    let mut columns = after.columns.iter().map(|column| match quote_name(&column.name) {
        name if has(&column.name) => name,
        name => format!("CAST(NULL AS {}) AS {name}", plain_type(&column.ty)),
    });
    let rows = if before.is_some() { format!("FROM {table}") } else { "WHERE false".into() };
    format!("(SELECT {} {rows})", columns.join(", "))
}

pub fn union(queries: impl IntoIterator<Item = String>) -> Option<String> {
    queries.into_iter().reduce(|a, b| format!("{a}\nUNION ALL {b}"))
}

/// The condition under which a row gets to a clause of its kind, and is taken by it.
fn takes(merge: &Merge, position: usize) -> String {
    let clause = &merge.clauses[position];
    let earlier = merge.clauses[..position].iter().filter(|earlier| earlier.when == clause.when);
    let passed = earlier
        .flat_map(|earlier| &earlier.condition)
        .map(|c| format!("({}) IS NOT TRUE", to_sql(c)));
    let own = clause
        .condition
        .as_ref()
        .map_or("true".into(), |condition| format!("({})", to_sql(condition)));
    passed.chain([own]).join(" AND ")
}

fn alias_of(call: &WriterCall, alias: &Option<Ident>) -> String {
    let own = || parse_name(&call.table).map(|name| name.last().to_string()).unwrap_or_default();
    quote_name(&alias.as_ref().map_or_else(own, |alias| alias.value.clone()))
}

fn named(call: &WriterCall, values: Vec<Expr>) -> String {
    let columns = values.iter().zip(&call.definition.columns);
    columns
        .map(|(value, column)| format!("{} AS {}", to_sql(value), quote_name(&column.name)))
        .join(", ")
}

fn new_and_old(call: &WriterCall, scope: &Scope, sets: &[Set]) -> String {
    let mut old = scope
        .updated(&[])
        .into_iter()
        .enumerate()
        .map(|(at, old)| format!("{} AS _old_{at}", to_sql(&old)));
    format!("{}, {}", old.join(", "), named(call, scope.updated(sets)))
}
