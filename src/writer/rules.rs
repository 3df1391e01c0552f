//! What each written row must meet, and the rows that do not.
//!
//! A failure does not end the search: the rest is still judged, though no longer written, so that
//! the error can say how many rows are at fault.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Schema;
use parking_lot::Mutex;
use sqlparser::ast::Expr;

use super::rows::{RowExpr, Rows, is_null};
use super::samples::{Collected, Showing};
use crate::compile::{Check, Requirement, WriterCall};
use crate::diagnostic::{Code, Diagnostic, Result, Severity, counted};
use crate::query::Planner;
use crate::spark::Zone;
use crate::types::{Field, SqlType};

/// How many offending rows a diagnostic shows.
pub const SHOWN: usize = 5;

pub struct Rule {
    test: Test,
    /// Whether the rows already in the table are known to pass.
    holds: bool,
    /// The diagnostic, whose message goes after a count of rows.
    complaint: Diagnostic,
    offenders: Mutex<Collected>,
}

enum Test {
    /// A column, and the way to a field in it.
    NotNull(usize, Vec<usize>),
    Condition(RowExpr),
}

impl Rule {
    /// NOT NULL and the checks.
    pub async fn of_call(
        call: &WriterCall,
        planner: &mut Planner<'_>,
        table: &Schema,
    ) -> Result<Vec<Self>> {
        let mut rules = Vec::new();
        for (column, field) in call.rules.columns.iter().enumerate() {
            for (name, path) in required_parts(field) {
                let help = if call.definition.partitions.contains(&field.name) {
                    "give it a value; in a partition column '' is NULL too, as Delta reads it back so"
                } else {
                    "give it a value, as with coalesce, or leave these rows out with WHERE"
                };
                let role = if path.is_empty() && call.rules.key.contains(&column) {
                    "part of the primary key"
                } else {
                    "NOT NULL"
                };
                let message = format!("would hold NULL in `{name}`, which is {role}");
                let holds = !path.is_empty() || !call.definition.columns[column].nullable;
                let complaint = Diagnostic::error(Code::NotNull, message).help(help);
                rules.push(Self::new(Test::NotNull(column, path), holds, complaint));
            }
        }
        for check in &call.rules.checks {
            rules.push(Self::check(check, planner, table).await?);
        }
        Ok(rules)
    }

    async fn check(check: &Check, planner: &mut Planner<'_>, table: &Schema) -> Result<Self> {
        let Check { name, condition, severity, stored, declared, outdated } = check;
        let placed = |diagnostic: Diagnostic| match declared {
            Some(span) => diagnostic.label(span.clone(), "declared here"),
            None => diagnostic,
        };
        let test = RowExpr::condition(planner, condition, table).await;
        let test =
            test.map_err(|error| placed(error.context(format_args!("the check `{name}`"))))?;
        let complaint = Diagnostic::error(Code::Check, format!("would fail the check `{name}`"))
            .with_severity(*severity)
            .help(format!(
                "`{condition}` must be true, so NULL fails too: correct these rows, or leave them out with WHERE"
            ))
            .maybe_help(outdated.then(|| format!("the table still has `{condition}` from an earlier contract: APPLY CONTRACT brings it in line")));
        Ok(Self::new(Test::Condition(test), *stored, placed(complaint)))
    }

    /// New rows must lie among those that they replace.
    pub async fn within(
        condition: &Expr,
        planner: &mut Planner<'_>,
        table: &Schema,
    ) -> Result<Self> {
        let complaint = Diagnostic::error(Code::Partition, "would fall outside REPLACE WHERE")
            .help("give the query the same condition, or widen the one after REPLACE WHERE");
        let test = RowExpr::condition(planner, condition, table).await?;
        Ok(Self::new(Test::Condition(test), true, complaint))
    }

    /// A NULL key matches no row, so it is found among the inserted ones.
    pub fn upsert_key(column: usize, table: &Schema) -> Self {
        let message =
            format!("would hold NULL in `{}`, a key of the UPSERT", table.field(column).name());
        let complaint = Diagnostic::error(Code::Key, message)
            .help("give the key a value, or leave these rows out with WHERE");
        Self::new(Test::NotNull(column, Vec::new()), true, complaint)
    }

    pub async fn required(
        requirement: &Requirement,
        planner: &mut Planner<'_>,
        table: &Schema,
    ) -> Result<Self> {
        let Requirement { what, condition, unique: _ } = requirement;
        let complaint = Diagnostic::error(Code::Check, format!("of the table would fail {what}"))
            .help("correct them with UPDATE or DELETE first");
        let test = RowExpr::condition(planner, condition, table).await?;
        Ok(Self::new(Test::Condition(test), false, complaint))
    }

    fn new(test: Test, holds: bool, complaint: Diagnostic) -> Self {
        Self { test, holds, complaint, offenders: Mutex::new(Collected::new(SHOWN)) }
    }

    /// The columns that it reads.
    pub fn inputs(&self) -> &[usize] {
        match &self.test {
            Test::NotNull(column, _) => std::slice::from_ref(column),
            Test::Condition(condition) => &condition.inputs,
        }
    }

    /// Whether a row could fail it after an update of these columns.
    pub fn concerns(&self, updated: &[usize]) -> bool {
        !self.holds || self.inputs().iter().any(|column| updated.contains(column))
    }

    /// Notes the rows that fail, and says whether the write can still succeed.
    pub fn judge(&self, rows: &Rows, zone: Zone) -> Result<bool> {
        let failing = match &self.test {
            Test::NotNull(column, path) => missing(rows.column(*column)?, path),
            Test::Condition(condition) => condition.fails(rows)?,
        };
        if failing.count_set_bits() == 0 {
            return Ok(true);
        }
        self.offenders.lock().add(rows, &failing, zone)?;
        Ok(self.complaint.severity == Severity::Warning)
    }

    /// The error or warning, if any row has failed.
    pub async fn verdict(&self, showing: &Showing) -> Result<Option<Diagnostic>> {
        let offenders = self.offenders.lock().clone();
        if offenders.count == 0 {
            return Ok(None);
        }
        let mut complaint = self.complaint.clone();
        complaint.message = format!("{} {}", counted(offenders.count, "row"), complaint.message);
        Ok(Some(complaint.with_rows(showing.show(&offenders.first).await?)))
    }
}

/// The name and path of the column, if it is NOT NULL, and of each such field of its structs.
fn required_parts(field: &Field) -> Vec<(String, Vec<usize>)> {
    let mut parts = Vec::from_iter((!field.nullable).then(|| (field.name.clone(), Vec::new())));
    if let SqlType::Struct(fields) = &field.ty {
        for (position, inner) in fields.iter().enumerate() {
            parts.extend(required_parts(inner).into_iter().map(|(name, path)| {
                (format!("{}.{name}", field.name), [vec![position], path].concat())
            }));
        }
    }
    parts
}

/// The rows in which a field is NULL though the structs around it are not.
fn missing(values: &ArrayRef, path: &[usize]) -> BooleanBuffer {
    let Some((&position, rest)) = path.split_first() else { return is_null(values) };
    let inner = missing(values.as_struct().column(position), rest);
    values.nulls().map_or_else(|| inner.clone(), |present| &inner & present.inner())
}
