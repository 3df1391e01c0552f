//! What loading a contract cannot see: whether its SQL has a meaning, and whether Delta takes its table.

use std::sync::Arc;

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::Checker;
use super::world::Imagined;
use crate::catalog::{Function, Resolved, Scope};
use crate::contract::{Column, Contract, Sql};
use crate::diagnostic::{Code, Diagnostic, Result, Span};
use crate::session::blank;
use crate::session::statements::catalog::try_function;
use crate::spark;
use crate::store::{self, Definition};
use crate::syntax::{Name, parse_expr, quote_name};
use crate::types::{SqlType, type_name};

impl Checker {
    pub(super) async fn contracts(&mut self) {
        let project = self.session.catalog.project().clone();
        for declared in project.functions() {
            let (name, imagined) =
                (&declared.definition.name, Imagined::new(&self.session, &self.world));
            if let Ok(Some(function)) = self.session.catalog.function(&Scope::of_table(None), name)
                && let Err(error) = try_function(&mut imagined.planner(), name, &function).await
                && !imagined.doubts().stopped
            {
                self.problems.push(as_fault(error.within(&declared.span)));
            }
        }
        for (table, contract) in self.governed() {
            let faults = self.contract(&table, &contract).await;
            self.problems.extend(faults);
        }
    }

    /// The tables whose contracts load.
    fn governed(&self) -> Vec<(Resolved, Arc<Contract>)> {
        let catalog = &self.session.catalog;
        let tables = catalog.project().contract_names().filter_map(|name| catalog.named(name).ok());
        tables.filter_map(|table| Some((table.clone(), table.contract?))).collect()
    }

    async fn contract(&self, table: &Resolved, contract: &Contract) -> Vec<Diagnostic> {
        let mut faults = Vec::from_iter(self.definable(table, contract).err());
        let boolean = SqlType::Boolean;
        let checks = contract.checks.iter().map(|check| {
            (format!("the check `{}`", check.name), check.expr.clone(), Some(&boolean))
        });
        let of_columns = contract.columns.iter().flat_map(|column| {
            let expressions = [
                ("default", column.default.clone()),
                ("on_update", column.on_update.clone()),
                ("mask", self.mask_call(table, column)),
            ];
            expressions.into_iter().filter_map(|(field, sql)| {
                Some((format!("the {field} of `{}`", column.name), sql?, column.ty.exact()))
            })
        });
        for (what, sql, wanted) in checks.chain(of_columns).collect_vec() {
            let mut imagined = Imagined::new(&self.session, &self.world);
            imagined.resolver.catalog.enter(table.scope());
            // A bare ARRAY, MAP or STRUCT has no type to judge an expression by.
            let is_untyped = sql
                .columns()
                .iter()
                .filter_map(|name| contract.column(name))
                .any(|column| column.ty.settle(None).is_none());
            if let (false, Err(error)) =
                (is_untyped, meaning(&imagined, contract, &sql, wanted).await)
                && !imagined.doubts().stopped
            {
                faults.push(at(error.context(what), &sql.span));
            }
        }
        faults
    }

    /// Lets the store judge the names and the properties.
    fn definable(&self, table: &Resolved, contract: &Contract) -> Result<()> {
        let columns = contract.columns.iter().map(|column| {
            store::Column::new(&column.name, column.ty.settle(None).unwrap_or(SqlType::String))
        });
        let definition = Definition {
            columns: columns.collect(),
            partitions: contract.partitions.clone(),
            comment: None,
            properties: contract.properties.clone(),
        };
        self.blank_table()?.define(definition).map_err(|error| {
            let is_named = |name: &str| {
                error.message.to_lowercase().contains(&format!("`{}`", name.to_lowercase()))
            };
            let property = contract
                .properties
                .keys()
                .find(|key| is_named(key))
                .map(|key| contract.span_of(&format!("properties/{key}")));
            let column = contract
                .columns
                .iter()
                .find(|column| is_named(&column.name))
                .map(|column| column.span.clone());
            let span = property.or(column).unwrap_or_else(|| contract.span.clone());
            at(error.context(table), &span)
        })
    }

    fn mask_function(&self, table: &Resolved, name: &Name) -> Result<Option<Arc<Function>>> {
        self.session.catalog.function(&table.scope(), name)
    }

    /// The mask as an expression, if its function is there.
    fn mask_call(&self, table: &Resolved, column: &Column) -> Option<Sql> {
        let name = column.mask.as_ref()?;
        self.mask_function(table, name).ok()??;
        let text = format!("{name}({})", quote_name(&column.name));
        Some(Sql { expr: parse_expr(&text).ok()?, text, span: column.span.clone() })
    }

    /// Comes after the scripts, which may create the functions.
    pub(super) fn missing_masks(&mut self) {
        for (table, contract) in self.governed() {
            for column in &contract.columns {
                let Some(name) = &column.mask else { continue };
                if let Ok(None) = self.mask_function(&table, name) {
                    let message = format!(
                        "the mask function {name} is missing, so `{}` of {table} cannot be read",
                        column.name
                    );
                    let help = format!(
                        "put it in a .sql file among the contracts, starting from:\nCREATE FUNCTION {name}(value {}) RETURN CASE WHEN is_account_group_member('privacy') THEN value END;",
                        column.ty
                    );
                    self.problems.push(
                        Diagnostic::warning(Code::Mask, message)
                            .label(column.span.clone(), "")
                            .help(help),
                    );
                }
            }
        }
    }
}

/// Plans an expression over the table's columns, and sees that its value can be stored as `wanted`.
async fn meaning(
    imagined: &Imagined<'_>,
    contract: &Contract,
    sql: &Sql,
    wanted: Option<&SqlType>,
) -> Result<()> {
    let mut planner = imagined.planner();
    let table = blank::table(contract.name.to_name(), &blank::declared_columns(contract));
    let row = planner.scan(table).await?;
    let value = planner.expr(&sql.expr, &row).await?;
    let Some(wanted) = wanted.map(SqlType::to_arrow) else { return Ok(()) };
    let fits = match wanted {
        DataType::Boolean => {
            matches!(value.ty, DataType::Boolean | DataType::Null)
                || value.constant().is_ok_and(|value| value.is_some())
        }
        _ => spark::can_store(&value.ty, &wanted),
    };
    if !fits {
        let message = format!("it is {}, not {}", type_name(&value.ty), type_name(&wanted));
        return Err(Diagnostic::error(Code::TypeMismatch, message)
            .help("change the expression, or cast it"));
    }
    spark::cast(value, &wanted, spark::CastMode::Ansi, imagined.resolver.env.zone)?
        .constant()
        .map(drop)
}

fn at(mut error: Diagnostic, span: &Span) -> Diagnostic {
    error.labels.clear();
    as_fault(error.label(span.clone(), ""))
}

fn as_fault(mut error: Diagnostic) -> Diagnostic {
    error.code = Code::Contract;
    error
}
