//! `writ compile` of settings and declared variables.
//!
//! A variable gets its value where the script is run, as that may depend on the clock or on rows.

use datafusion::common::ScalarValue;
use itertools::Itertools;
use sqlparser::ast::{Expr, Ident, Query};

use super::Audience;
use super::outline::Outlines;
use crate::diagnostic::Result;
use crate::remote::sql;
use crate::session::Run;
use crate::session::settings::Declared;
use crate::syntax::{
    Setting, has_subquery, parse_query, quote_name, quote_string, select_of, to_sql,
};
use crate::types::SqlType;

impl Run<'_> {
    /// Names are printed in full and `:name` as its value, so `USE` and most of `SET` print nothing.
    pub(super) async fn print_setting(
        &mut self,
        setting: &Setting,
        audience: &Audience,
    ) -> Result<Vec<String>> {
        let mut statements = Vec::new();
        let names = setting.assigned_variables();
        let assignment = match self.assigned_values(setting)? {
            Some(values) => self.query_for(&values, audience).await?.pop(),
            None => None,
        };
        let before = self.session.settings.clone();
        match takes_rows(setting) {
            true => self.leave_unknown(setting, audience).await?,
            false => _ = self.setting(setting).await?,
        }
        let after = &self.session.settings;
        match setting {
            Setting::Declare { .. } => {
                for name in &names {
                    let ty = SqlType::from_arrow(
                        &self.session.settings.declared_variable(name)?.value.data_type(),
                    )?;
                    statements.push(format!("DECLARE OR REPLACE VARIABLE {} {ty}", quoted(name)));
                }
            }
            Setting::DropVariable { name, if_exists } => {
                statements.push(sql::other::drop("TEMPORARY VARIABLE", &quoted(name), *if_exists));
            }
            Setting::Show { .. } => statements.push(self.statement.for_history(false)),
            _ if after.zone.to_string() != before.zone.to_string() => {
                statements.push(format!("SET TIME ZONE {}", quote_string(&after.zone.to_string())));
            }
            _ => {}
        }
        statements.extend(sql::other::settings(&before.for_cluster(), &after.for_cluster()));
        let names = names.into_iter().map(quoted).join(", ");
        statements.extend(assignment.map(|values| format!("SET VAR ({names}) = ({values})")));
        Ok(statements)
    }

    /// A query with a column for each variable that the statement gives a value.
    fn assigned_values(&self, setting: &Setting) -> Result<Option<Query>> {
        let values: Vec<Option<&Expr>> = match setting {
            Setting::SetVariablesFrom { names: _, query } => return Ok(Some(Query::clone(query))),
            Setting::Declare { names, default: Some(value), .. } => vec![Some(value); names.len()],
            Setting::SetVariables(assignments) => {
                let mut values = Vec::new();
                for (name, value) in assignments {
                    values.push(
                        value.as_ref().or(self
                            .session
                            .settings
                            .declared_variable(name)?
                            .default
                            .as_ref()),
                    );
                }
                values
            }
            _ => return Ok(None),
        };
        let items = values.into_iter().map(|value| value.map_or("NULL".into(), to_sql)).join(", ");
        parse_query(&format!("SELECT {items}")).map(Some)
    }

    /// Gives variables that are set from rows their types, and no value.
    async fn leave_unknown(&mut self, setting: &Setting, audience: &Audience) -> Result<()> {
        for name in setting.assigned_variables() {
            let (ty, default) = match setting {
                Setting::Declare { ty: Some(ty), default, .. } => (ty.to_arrow(), default.clone()),
                Setting::Declare { default: Some(value), .. } => {
                    let outlines = Outlines::new(self.resolver(), audience);
                    let planned = outlines.planner().query(&select_of(value.clone())).await?;
                    (planned.schema().field(0).data_type().clone(), Some(value.clone()))
                }
                _ => {
                    let old = self.session.settings.declared_variable(name)?;
                    (old.value.data_type(), old.default.clone())
                }
            };
            self.store(name, Declared { value: ScalarValue::try_new_null(&ty)?, default })?;
        }
        Ok(())
    }
}

fn takes_rows(setting: &Setting) -> bool {
    match setting {
        Setting::Declare { default, .. } => default.iter().any(has_subquery),
        Setting::SetVariables(values) => {
            values.iter().flat_map(|(_, value)| value).any(has_subquery)
        }
        other => matches!(other, Setting::SetVariablesFrom { .. }),
    }
}

fn quoted(name: &Ident) -> String {
    quote_name(&name.value)
}
