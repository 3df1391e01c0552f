//! `INSERT`, `MERGE`, `UPDATE` and `DELETE`, with every column and default spelled out.

use itertools::Itertools;
use sqlparser::ast::{Expr, Ident};

use crate::compile::{
    Action, Clause, Effect, Load, Merge, Replaced, Set, Source, Value, Wanted, WriterCall, tree,
};
use crate::syntax::{MergeWhen, Name, parse_name, quote_name, to_sql};
use crate::types::SqlType;

const SOURCE: &str = "source";

/// The statement that changes the rows, unless the call changes none.
pub fn change_rows(call: &WriterCall, table: &str) -> Option<String> {
    let target = |alias: &Option<Ident>| match alias {
        Some(alias) => format!("{table} AS {}", quote_name(&alias.value)),
        None => table.to_string(),
    };
    Some(match &call.action {
        Action::Overwrite(Some(rows)) => {
            format!("INSERT OVERWRITE {table}\n{}", loaded_rows(call, rows))
        }
        // Delta outside Databricks has no TRUNCATE.
        Action::Overwrite(None) => format!("DELETE FROM {table} WHERE true"),
        Action::Append(rows) => format!("INSERT INTO {table}\n{}", loaded_rows(call, rows)),
        Action::OverwritePartition {
            replaced: Replaced::Where(filter) | Replaced::Named(filter),
            rows,
        } => {
            let filter = to_sql(&**filter);
            match rows {
                Some(rows) => format!(
                    "INSERT INTO {table} REPLACE WHERE {filter}\n{}",
                    loaded_rows(call, rows)
                ),
                None => format!("DELETE FROM {table} WHERE {filter}"),
            }
        }
        // It takes partitionOverwriteMode = dynamic, which its sender has to see to.
        Action::OverwritePartition { replaced: Replaced::Dynamic, rows } => {
            let columns = call.definition.partitions.iter().map(|name| quote_name(name)).join(", ");
            format!(
                "INSERT OVERWRITE {table} PARTITION ({columns})\n{}",
                loaded_rows(call, rows.as_ref()?)
            )
        }
        Action::Update { alias, filter, sets } => {
            let sets = Scope::of_table(call).assignments(sets);
            format!("UPDATE {}\nSET {sets}\nWHERE {}", target(alias), to_sql(&**filter))
        }
        Action::Delete { alias, filter } => {
            format!("DELETE FROM {} WHERE {}", target(alias), to_sql(&**filter))
        }
        Action::Upsert(merge) => {
            let scope = Scope::of_merge(call, merge);
            let clauses = merge.clauses.iter().map(|clause| scope.clause(clause)).join("\n");
            let (source, on) = (merge_source(merge), to_sql(&merge.on));
            format!("MERGE INTO {}\nUSING {source}\nON {on}\n{clauses}", target(&merge.alias))
        }
        Action::ApplyMetadata | Action::Nothing => return None,
    })
}

/// A query of the new rows, with the table's columns in order.
pub fn loaded_rows(call: &WriterCall, rows: &Load) -> String {
    let (scope, source) = Scope::of_load(call, rows);
    let values = scope.inserted(&rows.values).into_iter().zip(&call.definition.columns);
    let mut items = values.map(|(value, column)| {
        let (value, name) = (to_sql(&value), quote_name(&column.name));
        if value == name { name } else { format!("{value} AS {name}") }
    });
    format!("SELECT {}\nFROM {source}", items.join(", "))
}

/// New names for a source's columns, if its own may repeat or be another engine's to choose.
fn source_names(call: &WriterCall, rows: &Load) -> Option<Vec<String>> {
    let Source { query: _, wanted, columns } = &rows.source;
    let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if matches!(wanted, Wanted::ByName(_)) && columns.iter().all(|column| is_plain(&column.name)) {
        return None;
    }
    let name = |at| match rows.values.iter().position(|value| *value == Value::Source(at)) {
        Some(column) => call.definition.columns[column].name.clone(),
        None => format!("_unused_{at}"),
    };
    Some((0..columns.len()).map(name).collect())
}

/// What stands after `USING`.
pub fn merge_source(merge: &Merge) -> String {
    let alias = merge.source_qualifier.last().map_or(SOURCE, String::as_str);
    format!("({}) AS {}", to_sql(&*merge.source.query), quote_name(alias))
}

/// What the values of a call can read.
pub struct Scope<'a> {
    call: &'a WriterCall,
    /// What qualifies the table's columns.
    target: Vec<String>,
    source: Vec<(Expr, SqlType)>,
}

impl<'a> Scope<'a> {
    pub fn of_table(call: &'a WriterCall) -> Self {
        Self { call, target: Vec::new(), source: Vec::new() }
    }

    /// The scope of a load's values, and its source as it stands after `FROM`.
    pub fn of_load(call: &'a WriterCall, rows: &Load) -> (Self, String) {
        let Source { query, wanted: _, columns } = &rows.source;
        let mut from = format!("({}) AS {SOURCE}", to_sql(&**query));
        let names = match source_names(call, rows) {
            Some(names) => {
                from += &format!("({})", names.iter().map(|name| quote_name(name)).join(", "));
                names
            }
            None => columns.iter().map(|column| column.name.clone()).collect(),
        };
        let source = names.iter().zip(columns);
        let source = source.map(|(name, field)| (tree::column(&[], name), field.ty.clone()));
        (Self { call, target: Vec::new(), source: source.collect() }, from)
    }

    /// The source column that a value is, with its type.
    pub fn source_of(&self, value: &Value) -> Option<&(Expr, SqlType)> {
        let Value::Source(at) = value else { return None };
        self.source.get(*at)
    }

    pub fn of_merge(call: &'a WriterCall, merge: &Merge) -> Self {
        let target = match &merge.alias {
            Some(alias) => vec![alias.value.clone()],
            None => parse_name(&call.table).map(|name| name.parts).unwrap_or_default(),
        };
        let alias = &merge.source_qualifier[merge.source_qualifier.len().saturating_sub(1)..];
        let source = merge
            .source
            .columns
            .iter()
            .map(|field| (tree::column(alias, &field.name), field.ty.clone()));
        Self { call, target, source: source.collect() }
    }

    fn clause(&self, clause: &Clause) -> String {
        let Clause { when, condition, effect } = clause;
        let when = match when {
            MergeWhen::Matched => "MATCHED",
            MergeWhen::NotMatched => "NOT MATCHED",
            MergeWhen::NotMatchedBySource => "NOT MATCHED BY SOURCE",
        };
        let condition =
            condition.as_ref().map(|c| format!(" AND {}", to_sql(c))).unwrap_or_default();
        let effect = match effect {
            Effect::Delete => "DELETE".into(),
            Effect::Update(sets) => format!("UPDATE SET {}", self.assignments(sets)),
            Effect::Insert(values) => {
                let names = self
                    .call
                    .definition
                    .columns
                    .iter()
                    .map(|column| quote_name(&column.name))
                    .join(", ");
                format!(
                    "INSERT ({names}) VALUES ({})",
                    self.inserted(values).iter().map(to_sql).join(", ")
                )
            }
        };
        format!("WHEN {when}{condition} THEN {effect}")
    }

    fn assignments(&self, sets: &[Set]) -> String {
        let row = self.updated(sets);
        let assignment = |set: &Set| {
            let column = &self.call.definition.columns[set.column];
            let (path, ty) = field_path(&column.name, &column.ty, &set.fields);
            let value = if set.fields.is_empty() {
                row[set.column].clone()
            } else {
                self.value(&set.value, ty)
            };
            format!("{} = {}", Name::new(path), to_sql(&value))
        };
        sets.iter().map(assignment).join(", ")
    }

    /// Each column's value in an inserted row.
    pub fn inserted(&self, values: &[Value]) -> Vec<Expr> {
        let columns = values.iter().zip(&self.call.definition.columns);
        self.derive(
            columns.map(|(value, column)| self.value(value, &column.ty)).collect(),
            values.iter().enumerate(),
        )
    }

    /// Each column's value in an updated row.
    pub fn updated(&self, sets: &[Set]) -> Vec<Expr> {
        let columns = self.call.definition.columns.iter().enumerate().map(|(at, column)| {
            let sets =
                sets.iter().filter(|set| set.column == at).map(|set| (&set.fields[..], &set.value));
            self.assigned(tree::column(&self.target, &column.name), &column.ty, sets.collect())
        });
        self.derive(columns.collect(), sets.iter().map(|set| (set.column, &set.value)))
    }

    /// A stored value after these assignments to it or to its fields.
    fn assigned(&self, stored: Expr, ty: &SqlType, sets: Vec<(&[usize], &Value)>) -> Expr {
        match (sets.as_slice(), ty) {
            ([([], value)], _) => self.value(value, ty),
            ([_, ..], SqlType::Struct(fields)) => {
                tree::named_struct(fields.iter().enumerate().map(|(at, field)| {
                    let inner = sets
                        .iter()
                        .filter_map(|(path, value)| Some((path.strip_prefix(&[at])?, *value)));
                    (
                        field.name.as_str(),
                        self.assigned(
                            tree::field(stored.clone(), &field.name),
                            &field.ty,
                            inner.collect(),
                        ),
                    )
                }))
            }
            _ => stored,
        }
    }

    /// Puts the row's other values in the place of the columns that its derived values read.
    fn derive<'v>(
        &self,
        mut row: Vec<Expr>,
        values: impl Iterator<Item = (usize, &'v Value)>,
    ) -> Vec<Expr> {
        for (column, _) in values.filter(|(_, value)| matches!(value, Value::Derived(_))) {
            row[column] = tree::substitute(&row[column], |name| {
                Some(row[self.call.definition.position(name)?].clone())
            });
        }
        row
    }

    /// A value, cast unless it is known to have the type. Spark would not turn text into a number unasked.
    fn value(&self, value: &Value, ty: &SqlType) -> Expr {
        let (expr, known) = match value {
            Value::Source(at) => (&self.source[*at].0, Some(&self.source[*at].1)),
            Value::Expr(expr) | Value::Derived(expr) => (&**expr, literal_type(expr)),
        };
        // A cast to VARCHAR checks no length, and one to a struct goes by position. The store does both right.
        let ty = match ty {
            SqlType::Char(_) | SqlType::Varchar(_) => &SqlType::String,
            nested if nested.any(&|ty| matches!(ty, SqlType::Struct(_))) => return expr.clone(),
            other => other,
        };
        if known == Some(ty) { expr.clone() } else { tree::cast(expr.clone(), ty) }
    }
}

fn literal_type(expr: &Expr) -> Option<&'static SqlType> {
    use sqlparser::ast::Value::{Boolean, Number, SingleQuotedString};
    let Expr::Value(literal) = expr else { return None };
    match &literal.value {
        SingleQuotedString(_) => Some(&SqlType::String),
        Boolean(_) => Some(&SqlType::Boolean),
        Number(digits, false) if digits.parse::<i32>().is_ok() => Some(&SqlType::Int),
        _ => None,
    }
}

/// The names on the way to a nested field, and its type.
fn field_path<'a>(
    column: &'a str,
    mut ty: &'a SqlType,
    positions: &[usize],
) -> (Vec<&'a str>, &'a SqlType) {
    let mut path = vec![column];
    for &position in positions {
        if let SqlType::Struct(fields) = ty {
            path.push(&fields[position].name);
            ty = &fields[position].ty;
        }
    }
    (path, ty)
}
