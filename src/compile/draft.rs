//! A writer call in the making.

use sqlparser::ast::{Expr, Ident, Query};

use super::difference::Pending;
use super::{
    Action, Check, Describe, Policy, Requirement, Reshape, Source, Target, Value, Wanted,
    WriterCall, declared, rules, tree,
};
use crate::contract;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, did_you_mean, listed};
use crate::store::{Column, Definition};
use crate::syntax::{parse_expr, to_sql};
use crate::types::SqlType;

pub struct Draft<'a> {
    pub target: Target<'a>,
    pub policy: Policy<'a>,
    pub describe: &'a mut dyn Describe,
    /// The table as the call will leave it. A new column of a bare type is `VOID` until data settles it.
    pub definition: Definition,
    pub reshape: Reshape,
    /// Checks that this one statement calls for.
    pub checks: Vec<Check>,
    pub requirements: Vec<Requirement>,
    pub pending: Option<Pending>,
    pub optional_fields: bool,
    notes: Vec<String>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Draft<'a> {
    pub fn new(
        target: &Target<'a>,
        policy: &Policy<'a>,
        describe: &'a mut dyn Describe,
    ) -> Result<Self> {
        let (definition, reshape) = match (target.live(), target.table) {
            (Some(table), _) => (table.clone(), Reshape::Keep),
            (None, dropped) => (
                target
                    .contract
                    .map(|c| declared::definition(c, None))
                    .transpose()?
                    .unwrap_or_default(),
                if dropped.is_some() { Reshape::Replace } else { Reshape::Create },
            ),
        };
        Ok(Self {
            target: *target,
            policy: *policy,
            describe,
            definition,
            reshape,
            checks: Vec::new(),
            requirements: Vec::new(),
            pending: None,
            optional_fields: false,
            notes: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Whether the call starts from no rows and a definition of its own.
    pub fn is_new(&self) -> bool {
        matches!(self.reshape, Reshape::Create | Reshape::Replace)
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        if !self.warnings.iter().any(|earlier| earlier.message == warning.message) {
            self.warnings.push(warning.with_severity(Severity::Warning));
        }
    }

    pub fn column(&self, column: usize) -> &Column {
        &self.definition.columns[column]
    }

    pub fn columns(&self) -> std::ops::Range<usize> {
        0..self.definition.columns.len()
    }

    /// The names of some columns, for a message.
    pub fn names(&self, columns: &[usize]) -> String {
        listed(columns.iter().map(|&column| &self.column(column).name))
    }

    /// What the contract says of a column.
    pub fn declared(&self, column: usize) -> Option<&'a contract::Column> {
        self.target.contract?.column(&self.column(column).name)
    }

    /// The position of the column that a statement names.
    pub fn find(&self, name: &Ident) -> Result<usize> {
        self.definition.position(&name.value).ok_or_else(|| self.unknown_column(name))
    }

    /// The positions of a list of columns, none of which may be there twice.
    pub fn find_each(&self, names: &[Ident]) -> Result<Vec<usize>> {
        rules::by_name::distinct(names)?;
        names.iter().map(|name| self.find(name)).collect()
    }

    pub fn unknown_column(&self, name: &Ident) -> Diagnostic {
        let names = || self.definition.columns.iter().map(|column| &column.name);
        let message = format!("{} has no column `{}`", self.target.name, name.value);
        Diagnostic::error(Code::UnknownColumn, message)
            .near(name.span)
            .help(format!("`DESCRIBE {}` lists its columns", self.target.name))
            .maybe_help(did_you_mean(&name.value, names()))
    }

    /// What a column is given when a statement gives it nothing, if it has a default or is generated.
    pub fn default(&self, column: usize) -> Result<Option<Value>> {
        if let Some(generated) = self.generated(column)? {
            return Ok(Some(Value::Derived(generated.into())));
        }
        let default = match self.declared(column).and_then(|column| column.default.as_ref()) {
            Some(default) => Some(default.expr.clone()),
            None => self.stored_expr(column, "default", self.column(column).default_value())?,
        };
        Ok(default.map(|default| {
            let is_column = |path: &Vec<Ident>| self.definition.position(&path[0].value).is_some();
            match contract::references(&default).iter().any(is_column) {
                true => Value::Derived(default.into()),
                false => Value::Expr(default.into()),
            }
        }))
    }

    /// What the keyword `DEFAULT` stands for in a column.
    pub fn default_or_null(&self, column: usize) -> Result<Value> {
        Ok(self.default(column)?.unwrap_or_else(|| Value::Expr(tree::null().into())))
    }

    pub fn generated(&self, column: usize) -> Result<Option<Expr>> {
        self.stored_expr(column, "expression", self.column(column).generated())
    }

    fn stored_expr(&self, column: usize, what: &str, sql: Option<&str>) -> Result<Option<Expr>> {
        let context = || format!("the {what} of the column `{}`", self.column(column).name);
        sql.map(parse_expr).transpose().map_err(|error| error.context(context()))
    }

    pub fn require_columns(&self) -> Result<()> {
        if self.definition.columns.is_empty() {
            let message = format!("{} has no columns yet, so it takes no rows", self.target.name);
            return Err(Diagnostic::error(Code::UnknownColumn, message)
                .help("let the write add them, with WITH SCHEMA EVOLUTION or mergeSchema"));
        }
        Ok(())
    }

    /// The values of a new row, from those that the statement gives.
    pub fn complete(&mut self, given: Vec<Option<Value>>) -> Result<Vec<Value>> {
        self.require_columns()?;
        let mut given = given.into_iter();
        let mut values = Vec::new();
        for column in self.columns() {
            let value = match given.next().flatten() {
                Some(value) => value,
                None => self.fill(column)?,
            };
            rules::generated::check_given(self, column, &value)?;
            values.push(value);
        }
        self.refuse_circular(&values)?;
        Ok(values)
    }

    /// Refuses defaults that wait for each other.
    fn refuse_circular(&self, values: &[Value]) -> Result<()> {
        let derived = values.iter().enumerate().filter_map(|(column, value)| match value {
            Value::Derived(expr) => Some((column, &**expr)),
            Value::Source(_) | Value::Expr(_) => None,
        });
        let mut waiting: Vec<_> = derived.collect();
        let waits = |expr: &Expr, waiting: &[(usize, &Expr)]| {
            waiting.iter().any(|&(other, _)| tree::reads(expr, &self.column(other).name))
        };
        while let Some(ready) = waiting.iter().position(|(_, expr)| !waits(expr, &waiting)) {
            waiting.remove(ready);
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let names = listed(waiting.iter().map(|&(column, _)| &self.column(column).name));
        let message = format!("the defaults of {names} read each other, and none is given a value");
        Err(Diagnostic::error(Code::MissingColumn, message).help("give one of them a value"))
    }

    fn fill(&mut self, column: usize) -> Result<Value> {
        let name = self.column(column).name.clone();
        let (value, note) = match self.default(column)? {
            Some(Value::Derived(expr)) => {
                let note = format!("`{name}` is computed as {}", to_sql(&*expr));
                (Value::Derived(expr), note)
            }
            Some(Value::Expr(expr)) => {
                let note = format!("`{name}` takes its default, {}", to_sql(&*expr));
                (Value::Expr(expr), note)
            }
            Some(Value::Source(_)) | None => {
                rules::rows::require_nullable(self, column)?;
                (Value::Expr(tree::null().into()), format!("`{name}` is left NULL"))
            }
        };
        self.note(note);
        Ok(value)
    }

    /// The type that text in a file should be read as, on its way into a column.
    pub fn wanted_type(&self, column: usize) -> Option<SqlType> {
        match &self.column(column).ty {
            SqlType::Void => self.declared(column)?.ty.settle(None),
            ty => Some(ty.clone()),
        }
    }

    /// Each column's name with its [`Self::wanted_type`].
    pub fn wanted_by_name(&self) -> Vec<(String, SqlType)> {
        let wanted = |column| Some((self.column(column).name.clone(), self.wanted_type(column)?));
        self.columns().filter_map(wanted).collect()
    }

    pub async fn source(&mut self, query: Box<Query>, wanted: Wanted) -> Result<Source> {
        let columns = self.describe.columns(&query, &wanted).await?;
        Ok(Source { query, wanted, columns })
    }

    pub async fn finish(mut self, action: Action) -> Result<WriterCall> {
        if self.is_new() {
            rules::creation::finish(&mut self, &action).await?;
            self.requirements.clear();
        } else if self.reshape == Reshape::Keep && self.target.table != Some(&self.definition) {
            self.reshape = Reshape::Alter;
        }
        let rules = rules::rows::collect(&mut self, &action)?;
        Ok(WriterCall {
            table: self.target.name.to_string(),
            definition: self.definition,
            reshape: self.reshape,
            action,
            rules,
            requirements: self.requirements,
            notes: self.notes,
            warnings: self.warnings,
            pending: self.pending,
        })
    }
}
