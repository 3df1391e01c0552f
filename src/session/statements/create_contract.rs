//! `CREATE CONTRACT`: a file to start from.

use std::io::Write;
use std::path::Path;

use sqlparser::ast::Query;

use super::catalog::{everything_in, refuse_repeats};
use crate::catalog::{Relation, Resolved};
use crate::compile;
use crate::contract::{
    CheckEntry, Clustering, ColumnEntry, ContractFile, Operation, PermissionEntry, TableName,
};
use crate::diagnostic::{Code, Diagnostic, Result, Source};
use crate::governance::{self, Access};
use crate::project::Project;
use crate::session::{Reply, Run};
use crate::storage::Location;
use crate::store::{Column, Definition};
use crate::syntax::{ContractSource, Name};

impl Run<'_> {
    pub(in crate::session) async fn create_contract(
        &mut self,
        name: &Name,
        source: &ContractSource,
    ) -> Result<Reply> {
        let (own, present) = self.free_name(name)?;
        let (definition, location) = match source {
            ContractSource::Table(table)
                if matches!(self.stored_relation(table)?, Some(Relation::Table(_))) =>
            {
                let opened = self.readable(table).await?;
                refuse_second_contract(&opened.target)?;
                if opened.target.location != present.location && self.exists(&present).await? {
                    return Err(Diagnostic::error(
                        Code::AlreadyExists,
                        format!("{own} is another table already"),
                    )
                    .near(name.span)
                    .help("give the contract another name"));
                }
                (opened.snapshot.definition().clone(), opened.target.location)
            }
            ContractSource::Table(other) => {
                (self.definition_of(&everything_in(other)?).await?, present.location)
            }
            ContractSource::Query(query) => (self.definition_of(query).await?, present.location),
        };
        let project = self.session.catalog.project().clone();
        let path = project
            .contracts_dir()
            .join(&own.catalog)
            .join(&own.schema)
            .join(format!("{}.json", own.name));
        let file = contract_file(&project, &own, &definition, &location)?;
        let json = Source::new(project.shown(&path), file.to_json());
        let with_it = project.with_contract(&json)?;
        with_it.contract(&own).map_err(|mut fault| {
            fault.code = Code::InvalidQuery;
            fault.context("the contract would not load")
        })?;
        if !self.dry_run {
            write_new(&path, &json)?;
        }
        if !self.trial {
            self.session.catalog.set_project(with_it);
        }
        Ok(match self.trial {
            true => Reply::Text(json.text.trim_end().to_string()),
            false if self.dry_run => {
                Reply::Done(Some(format!("would write {} (dry run)", json.name)))
            }
            false => Reply::Done(Some(format!("wrote {}, the contract of {own}", json.name))),
        })
    }

    /// The full name, which must have no contract, and where it leads now.
    fn free_name(&self, name: &Name) -> Result<(TableName, Resolved)> {
        let present = self.resolve(name)?;
        refuse_second_contract(&present)?;
        match present.name.clone().filter(|_| name.path().is_none()) {
            Some(own) => Ok((own, present)),
            None => {
                Err(Diagnostic::error(Code::InvalidQuery, "a contract needs a name, not a path")
                    .near(name.span)
                    .help(format!("write CREATE CONTRACT catalog.schema.name FROM {name}")))
            }
        }
    }

    async fn definition_of(&mut self, query: &Query) -> Result<Definition> {
        let columns = self.query_columns(query).await?;
        refuse_repeats(columns.iter().map(|column| column.name.as_str()))?;
        if self.privacy.is_required() {
            let message = "the query reads a table with masks, and the new contract has none";
            let help = "give `mask` to the columns that copy masked values";
            self.warn(Diagnostic::warning(Code::Mask, message).help(help))?;
        }
        Ok(Definition { columns, ..Definition::default() })
    }
}

fn refuse_second_contract(table: &Resolved) -> Result<()> {
    let Some(contract) = &table.contract else { return Ok(()) };
    Err(Diagnostic::error(Code::AlreadyExists, format!("{table} already has a contract, in {}", contract.file()))
        .label(contract.span.clone(), "its contract")
        .help(format!("edit that file; for a new table like it, write CREATE CONTRACT name AS SELECT * FROM {table}")))
}

fn contract_file(
    project: &Project,
    name: &TableName,
    table: &Definition,
    location: &Location,
) -> Result<ContractFile> {
    let is_external = *location != project.in_warehouse(&name.parts())?;
    let relative = || {
        let (path, root) = (location.local_path()?, project.root().canonicalize().ok()?);
        Some(path.strip_prefix(root).ok()?.to_str()?.to_string()).filter(|path| !path.is_empty())
    };
    let catalogs = &project.environment().catalogs;
    let placeholder = catalogs.iter().find(|(_, value)| value.to_lowercase() == name.catalog);
    let access = Access::recorded(table)?;
    let grants = access.grants.iter().cloned();
    let mut properties = table.properties.clone();
    properties.retain(|key, _| {
        !key.starts_with(governance::PREFIX) && !key.starts_with(Definition::CONSTRAINT)
    });
    let clustering = compile::clustering(None, table);
    Ok(ContractFile {
        catalog: placeholder.map_or(name.catalog.clone(), |(key, _)| format!("{{catalog.{key}}}")),
        schema: name.schema.clone(),
        name: name.name.clone(),
        kind: is_external.then(|| "EXTERNAL".into()),
        location: is_external.then(|| relative().unwrap_or_else(|| location.to_string())),
        comment: table.comment.clone(),
        owner: access.owner.clone(),
        columns: table.columns.iter().map(column_entry).collect(),
        partitions: table.partitions.clone(),
        clustering: (!clustering.is_empty()).then_some(Clustering { columns: clustering }),
        checks: table
            .constraints()
            .into_iter()
            .map(|(name, expr)| CheckEntry { name, expr, severity: None })
            .collect(),
        properties,
        permissions: grants
            .map(|(principal, action)| PermissionEntry {
                action,
                principal,
                operation: Operation::Grant,
            })
            .collect(),
        ..ContractFile::default()
    })
}

fn column_entry(column: &Column) -> ColumnEntry {
    ColumnEntry {
        name: column.name.clone(),
        ty: column.ty.to_string(),
        nullable: (!column.nullable).then_some(false),
        comment: column.comment.clone(),
        default: column.default_value().map(String::from),
        mask: governance::recorded_mask(column).map(String::from),
        ..ColumnEntry::default()
    }
}

/// The file appears whole or not at all, since half a contract would stop every run.
fn write_new(path: &Path, json: &Source) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file =
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(json.text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Diagnostic::error(Code::AlreadyExists, format!("{} already exists", json.name))
                .help("move that file, or choose another name")
        }
        _ => Diagnostic::error(Code::Storage, format!("cannot write {}: {error}", json.name)),
    })
}
