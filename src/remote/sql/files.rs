//! A read of files, as Databricks's `read_files`.

use arrow::datatypes::Schema;
use itertools::Itertools;
use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, TableFactor};

use crate::syntax::{Name, quote_name, quote_string, to_sql};
use crate::types::{SqlType, same_name};

/// ``csv.`path` `` or `read_files('path', ..)`.
pub struct FileRead {
    pub path: String,
    /// Names, and values as SQL.
    options: Vec<(String, String)>,
}

impl FileRead {
    /// `None` if the factor is neither, or its path is not a plain string.
    pub fn of(factor: &TableFactor) -> Option<Self> {
        let TableFactor::Table { name, args, .. } = factor else { return None };
        let Some(args) = args else {
            let [format, path] = <[String; 2]>::try_from(Name::from(name).parts).ok()?;
            return Some(Self {
                path,
                options: vec![("format".into(), quote_string(&format.to_lowercase()))],
            });
        };
        let (mut path, mut options) = (None, Vec::new());
        for argument in &args.args {
            match argument {
                FunctionArg::Named { name, arg, operator: _ }
                    if !same_name(&name.value, "path") =>
                {
                    options.push((name.value.clone(), to_sql(arg)));
                }
                FunctionArg::Named { arg: FunctionArgExpr::Expr(Expr::Value(text)), .. }
                | FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text))) => {
                    path = text.clone().into_string()
                }
                _ => return None,
            }
        }
        Some(Self { path: path?, options })
    }

    /// Whether any server reads it as writ does.
    pub fn is_plain_parquet(&self) -> bool {
        self.is_parquet() && self.options.len() == 1
    }

    fn is_parquet(&self) -> bool {
        self.option("format")
            .map_or(self.path.ends_with(".parquet"), |format| same_name(format, "'parquet'"))
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .find(|(given, _)| same_name(given, name))
            .map(|(_, value)| value.as_str())
    }

    /// With the options that make Databricks as strict as writ, and the types that writ reads `columns` as.
    pub fn on_databricks(&self, columns: Option<&Schema>) -> String {
        let mut hints = columns.iter().flat_map(|schema| schema.fields()).filter_map(|field| {
            Some(format!(
                "{} {}",
                quote_name(field.name()),
                SqlType::from_arrow(field.data_type()).ok()?
            ))
        });
        let hints = Some(hints.join(", "))
            .filter(|hints| !hints.is_empty() && self.option("schema").is_none());
        let is_text = !self.is_parquet();
        let defaults = [
            ("mode", is_text.then(|| "FAILFAST".into())),
            ("schemaHints", hints.filter(|_| is_text)),
            (
                "schemaEvolutionMode",
                self.option("rescuedDataColumn").is_none().then(|| "none".into()),
            ),
        ];
        let defaults = defaults.into_iter().filter(|(name, _)| self.option(name).is_none());
        let defaults =
            defaults.filter_map(|(name, value)| Some((name.to_string(), quote_string(&value?))));
        let mut options = self
            .options
            .iter()
            .cloned()
            .chain(defaults)
            .map(|(name, value)| format!(", {name} => {value}"));
        format!("read_files({}{})", quote_string(&self.path), options.join(""))
    }
}
