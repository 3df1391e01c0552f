//! `USE`, `SET`, `RESET`, widgets and declared variables.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt};
use sqlparser::ast::{Expr, Ident, Query};

use super::show::table;
use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::session::settings::Declared;
use crate::session::{Reply, Run};
use crate::spark::{CastMode, cast_array, show_array};
use crate::syntax::{Setting, select_of};
use crate::types::{STRING, SqlType};

impl Run<'_> {
    pub(in crate::session) async fn setting(&mut self, setting: &Setting) -> Result<Reply> {
        match setting {
            Setting::UseCatalog(name) => self.use_namespace(name, true).await?,
            Setting::UseSchema(name) => self.use_namespace(name, false).await?,
            Setting::Show { key } => return self.show_settings(key.as_deref()),
            Setting::Declare { or_replace, names, ty, default } => {
                self.declare(*or_replace, names, ty.as_ref(), default.as_ref()).await?;
            }
            Setting::SetVariables(assignments) => self.set_variables(assignments).await?,
            Setting::SetVariablesFrom { names, query } => {
                let values = self.one_row(query, names.len()).await?;
                self.assign(names.iter().zip(values).collect())?;
            }
            Setting::DropVariable { name, if_exists } => {
                if !if_exists {
                    self.session.settings.declared_variable(name)?;
                }
                self.session.settings.declared.remove(&name.value.to_lowercase());
                self.session.settings.variables.set_declared(&name.value, None);
            }
            Setting::Set { .. }
            | Setting::Reset { .. }
            | Setting::TimeZone(_)
            | Setting::Widget { .. }
            | Setting::RemoveWidget(_) => {
                if let Some(warning) = self.session.settings.apply(setting)? {
                    self.warn(warning)?;
                }
            }
        }
        Ok(Reply::Done(None))
    }

    fn show_settings(&self, only: Option<&str>) -> Result<Reply> {
        let mut settings = self.session.settings.list();
        if let Some(only) = only {
            let value = settings
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(only))
                .map(|(_, value)| &**value);
            let value =
                value.or(self.session.settings.variables.get(only)).unwrap_or("<undefined>");
            settings = vec![(only.into(), value.into())];
        }
        table(["key", "value"], settings.into_iter().map(|(key, value)| [Some(key), Some(value)]))
    }

    async fn declare(
        &mut self,
        or_replace: bool,
        names: &[Ident],
        ty: Option<&SqlType>,
        default: Option<&Expr>,
    ) -> Result<()> {
        if let Some(taken) = names
            .iter()
            .find(|name| !or_replace && self.session.settings.declared_variable(name).is_ok())
        {
            return Err(Diagnostic::error(
                Code::AlreadyExists,
                format!("the variable `{}` is declared already", taken.value),
            )
            .help("use DECLARE OR REPLACE, or SET VAR")
            .near(taken.span));
        }
        let value = self.evaluate(default).await?;
        let ty = match (ty, value.data_type()) {
            (Some(ty), _) => ty.to_arrow(),
            (None, DataType::Null) => STRING,
            (None, own) => own,
        };
        let value = self.convert(&value, &ty)?;
        for name in names {
            self.store(name, Declared { value: value.clone(), default: default.cloned() })?;
        }
        Ok(())
    }

    /// Every value is computed before any is assigned.
    async fn set_variables(&mut self, assignments: &[(Ident, Option<Expr>)]) -> Result<()> {
        let mut values = Vec::new();
        for (name, value) in assignments {
            let default = self.session.settings.declared_variable(name)?.default.clone();
            values.push((name, self.evaluate(value.as_ref().or(default.as_ref())).await?));
        }
        self.assign(values)
    }

    fn assign(&mut self, values: Vec<(&Ident, ScalarValue)>) -> Result<()> {
        let mut converted = Vec::new();
        for (name, value) in values {
            let old = self.session.settings.declared_variable(name)?.clone();
            converted.push((
                name,
                Declared { value: self.convert(&value, &old.value.data_type())?, ..old },
            ));
        }
        converted.into_iter().try_for_each(|(name, variable)| self.store(name, variable))
    }

    /// `IDENTIFIER(name)` reads the value as text, so it is kept in that form too.
    pub(in crate::session) fn store(&mut self, name: &Ident, variable: Declared) -> Result<()> {
        let settings = &mut self.session.settings;
        let shown = show_array(&variable.value.to_array()?, settings.zone)?;
        settings
            .variables
            .set_declared(&name.value, shown.as_string_view().iter().next().flatten());
        settings.declared.insert(name.value.to_lowercase(), variable);
        Ok(())
    }

    fn convert(&self, value: &ScalarValue, ty: &DataType) -> Result<ScalarValue> {
        let converted =
            cast_array(&value.to_array()?, ty, CastMode::Ansi, self.session.settings.zone)?;
        Ok(ScalarValue::try_from_array(&converted, 0)?)
    }

    async fn evaluate(&mut self, value: Option<&Expr>) -> Result<ScalarValue> {
        let Some(value) = value else { return Ok(ScalarValue::Null) };
        Ok(self.one_row(&select_of(value.clone()), 1).await?.remove(0))
    }

    /// The query's one row, or NULLs if it has none.
    async fn one_row(&mut self, query: &Query, width: usize) -> Result<Vec<ScalarValue>> {
        let resolver = self.resolver();
        let mut planner = resolver.planner();
        let relation = planner.query(query).await?;
        // A later write could not tell that the variable holds a mask's output.
        if let Some(masked) = planner.masked_reads(&relation, None)?.first() {
            let message = format!(
                "`{}` of `{}` is masked for you, so a variable cannot take its value",
                masked.column, masked.table
            );
            return Err(Diagnostic::error(Code::Mask, message).help("leave that column out"));
        }
        self.warn_of_files(&resolver)?;
        let schema = relation.schema();
        if schema.fields().len() != width {
            let (columns, variables) = (
                counted(schema.fields().len() as u64, "column"),
                counted(width as u64, "variable"),
            );
            return Err(Diagnostic::error(
                Code::InvalidQuery,
                format!("the query gives {columns} for {variables}"),
            ));
        }
        let batches = self.session.engine.stream(&relation).await?;
        let filled = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        let rows = concat_batches(&schema, &filled.take(2).try_collect::<Vec<_>>().await?)?;
        let value = |column: &ArrayRef| match rows.num_rows() {
            0 => Ok(ScalarValue::Null),
            1 => Ok(ScalarValue::try_from_array(column, 0)?),
            _ => Err(Diagnostic::error(Code::InvalidQuery, "the query gives more than one row")
                .help("a variable holds one value: aggregate, or add LIMIT 1")),
        };
        rows.columns().iter().map(value).collect()
    }
}
