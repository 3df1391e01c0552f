//! What a definition must meet for other engines to open the table, and for its files to still fit.

use std::collections::{HashMap, HashSet};

use sqlparser::ast::Expr;

use super::Shape;
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::store::Definition;
use crate::store::layout::{CHANGE_COLUMNS, Mapping};
use crate::store::properties::{self, Properties};
use crate::syntax::{any_expr, parse_expr};
use crate::types::{SqlType, same_name};

/// Spark refuses these in the name of a column that is not mapped.
const AWKWARD: &[char] = &[' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='];
/// Delta readers parse a schema as JSON, with a limit on its depth.
const MAX_NESTING: usize = 32;

type Named<'a> = (&'a str, &'a SqlType);

/// Checks a definition. `kept` is the table as it stands, if its files stay.
pub fn definition(
    new: &Definition,
    configuration: &Properties,
    mapping: Mapping,
    kept: Option<&Shape>,
) -> Result<()> {
    fn columns(definition: &Definition) -> Vec<Named<'_>> {
        definition.columns.iter().map(|column| (column.name.as_str(), &column.ty)).collect()
    }
    if let Some(old) = kept {
        same_layout(new, mapping, old)?;
    }
    let check = Check {
        new,
        mapped: mapping != Mapping::None,
        was_mapped: kept.is_some_and(|old| old.layout.is_mapped()),
    };
    check.fields(
        &columns(new),
        &kept.map(|old| columns(&old.definition)).unwrap_or_default(),
        &[],
        0,
    )?;
    partitions(new)?;
    let reserved = CHANGE_COLUMNS.into_iter().find(|name| new.position(name).is_some());
    if let Some(name) =
        reserved.filter(|_| properties::is(configuration, properties::CHANGE_DATA_FEED, "true"))
    {
        return Err(Diagnostic::error(
            Code::DeltaFeature,
            format!("the change data feed needs the column name `{name}` for itself"),
        )
        .help("rename the column, or leave the feed off"));
    }
    Ok(())
}

fn same_layout(new: &Definition, mapping: Mapping, old: &Shape) -> Result<()> {
    let old_partitions = &old.definition.partitions;
    if new.partitions.len() != old_partitions.len()
        || !new.partitions.iter().zip(old_partitions).all(|(a, b)| same_name(a, b))
    {
        return Err(needs_rewrite("the table's partitioning cannot change".into()));
    }
    if mapping != old.layout.mapping
        && (old.layout.mapping, mapping) != (Mapping::None, Mapping::Name)
    {
        return Err(needs_rewrite("column mapping can only change from 'none' to 'name'".into()));
    }
    Ok(())
}

struct Check<'a> {
    new: &'a Definition,
    mapped: bool,
    was_mapped: bool,
}

impl Check<'_> {
    fn fields(&self, new: &[Named], old: &[Named], parent: &[String], depth: usize) -> Result<()> {
        let path = |name: &str| [parent, &[name.to_string()]].concat();
        // A table may start with no columns, and cannot lose its last.
        if new.is_empty() && !(parent.is_empty() && old.is_empty()) {
            let what = if parent.is_empty() {
                "a table".into()
            } else {
                format!("the struct `{}`", parent.join("."))
            };
            return Err(Diagnostic::error(
                Code::InvalidQuery,
                format!("{what} needs at least one column"),
            ));
        }
        let mut old: HashMap<_, _> = old.iter().copied().collect();
        let mut seen = HashSet::new();
        for &(name, ty) in new {
            let (path, old) = (path(name), old.remove(name));
            if !seen.insert(name.to_lowercase()) {
                return Err(Diagnostic::error(
                    Code::Ambiguous,
                    format!("two columns are named `{}`", path.join(".")),
                )
                .help("give one of them another name, with AS"));
            }
            if name.is_empty() {
                return Err(Diagnostic::error(Code::InvalidQuery, "a column has no name")
                    .help("give it one, with AS"));
            }
            if let Some(character) =
                name.chars().find(|c| AWKWARD.contains(c)).filter(|_| old.is_none() && !self.mapped)
            {
                return Err(Diagnostic::error(Code::DeltaFeature, format!("the column name `{name}` holds {character:?}, which needs column mapping"))
                    .help("give the column a plain name with AS, or add TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"));
            }
            self.ty(ty, old, &path, depth + 1)?;
        }
        for dropped in old.into_keys().map(path) {
            if !self.was_mapped {
                return Err(needs_mapping(format!(
                    "dropping `{}` needs column mapping",
                    dropped.join(".")
                )));
            }
            not_depended_on(self.new, &dropped)?;
        }
        Ok(())
    }

    fn ty(
        &self,
        new: &SqlType,
        old: Option<&SqlType>,
        path: &[String],
        depth: usize,
    ) -> Result<()> {
        fn named(fields: &[crate::types::Field]) -> Vec<Named<'_>> {
            fields.iter().map(|field| (field.name.as_str(), &field.ty)).collect()
        }
        if depth > MAX_NESTING {
            return Err(Diagnostic::error(
                Code::TooLarge,
                format!("the type of `{}` nests more than {MAX_NESTING} deep", path[0]),
            ));
        }
        let within = |new, old| self.ty(new, old, path, depth + 1);
        match (new, old) {
            (SqlType::Struct(new), Some(SqlType::Struct(old))) => {
                self.fields(&named(new), &named(old), path, depth)
            }
            (SqlType::Struct(new), None) => self.fields(&named(new), &[], path, depth),
            (SqlType::Array(new), Some(SqlType::Array(old))) => within(new, Some(old)),
            (SqlType::Array(new), None) => within(new, None),
            (SqlType::Map(key, value), Some(SqlType::Map(old_key, old_value))) => {
                within(key, Some(old_key)).and(within(value, Some(old_value)))
            }
            (SqlType::Map(key, value), None) => within(key, None).and(within(value, None)),
            (new, Some(old)) if new.to_arrow() != old.to_arrow() => Err(needs_rewrite(format!(
                "`{}` cannot change from {old} to {new}",
                path.join(".")
            ))),
            _ => Ok(()),
        }
    }
}

fn partitions(definition: &Definition) -> Result<()> {
    let refuse = |message: String| {
        Err(Diagnostic::error(Code::Partition, message).help("partition by other columns"))
    };
    let mut seen = HashSet::new();
    for name in &definition.partitions {
        let Some(position) = definition.position(name) else {
            return Err(Diagnostic::error(
                Code::UnknownColumn,
                format!("the partition column `{name}` is not in the table"),
            )
            .maybe_help(did_you_mean(name, definition.columns.iter().map(|column| &column.name))));
        };
        let ty = &definition.columns[position].ty;
        if ty.to_arrow().is_nested() {
            return refuse(format!("a table cannot be partitioned by `{name}`, which is {ty}"));
        }
        if !seen.insert(position) {
            return refuse(format!("the partition column `{name}` is listed twice"));
        }
    }
    if !seen.is_empty() && seen.len() == definition.columns.len() {
        return refuse("a table cannot be partitioned by all of its columns".into());
    }
    Ok(())
}

/// Refuses to drop or rename a column that a constraint or a generated column reads.
pub fn not_depended_on(definition: &Definition, path: &[String]) -> Result<()> {
    let constraints = definition
        .constraints()
        .into_iter()
        .map(|(name, sql)| (format!("the constraint `{name}`"), sql));
    let generated = definition.columns.iter().filter_map(|column| {
        Some((format!("the generated column `{}`", column.name), column.generated()?.to_string()))
    });
    for (dependant, sql) in constraints.chain(generated) {
        let reads = any_expr(&parse_expr(&sql)?, |expr| {
            let parts = match expr {
                Expr::Identifier(name) => std::slice::from_ref(name),
                Expr::CompoundIdentifier(parts) => parts,
                _ => return false,
            };
            parts.iter().zip(path).all(|(part, name)| same_name(&part.value, name))
        });
        if reads {
            return Err(Diagnostic::error(
                Code::DeltaFeature,
                format!("{dependant} depends on `{}`", path.join(".")),
            )
            .help(format!("drop {dependant} first")));
        }
    }
    Ok(())
}

pub fn needs_mapping(message: String) -> Diagnostic {
    Diagnostic::error(Code::DeltaFeature, message).help(
        "turn it on first: ALTER TABLE .. SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
    )
}

fn needs_rewrite(message: String) -> Diagnostic {
    Diagnostic::error(Code::DeltaFeature, format!("{message} while the table keeps its files"))
        .help("rewrite the table with CREATE OR REPLACE TABLE .. AS SELECT")
}
