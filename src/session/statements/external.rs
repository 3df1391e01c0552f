//! `CREATE TABLE .. LOCATION` under a name that does not lead there yet.

use crate::catalog::Resolved;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::governance;
use crate::session::{Reply, Run};
use crate::store::Definition;
use crate::syntax::{CreateMode, CreateSource, CreateTable, Write};
use crate::types::same_name;

impl Run<'_> {
    /// If a table is there already, it only gets the name.
    pub(super) async fn create_external(
        &mut self,
        write: &Write,
        create: &CreateTable,
        target: Resolved,
    ) -> Result<Reply> {
        if self.session.transaction.is_some() {
            return Err(Diagnostic::error(
                Code::Transaction,
                "a transaction cannot give a location a name",
            )
            .help("run CREATE TABLE .. LOCATION before BEGIN"));
        }
        let named = self.resolve(&write.table)?;
        if self.exists(&named).await? {
            return match create.mode {
                CreateMode::IfNotExists => Ok(Reply::Done(None)),
                _ => Err(Diagnostic::error(
                    Code::AlreadyExists,
                    format!("{named} is at {}, not at {}", named.location, target.location),
                )
                .near(write.table.span)
                .help(format!("leave out LOCATION, or first run `DROP TABLE {named}`"))),
            };
        }
        let found = self.session.tables.pin(&target.location).await?.transaction.snapshot().ok();
        let found = found.filter(|table| !governance::is_dropped(table.definition()));
        let reply = match found {
            Some(table)
                if create.source == CreateSource::Empty
                    && matches!(create.mode, CreateMode::Create | CreateMode::IfNotExists) =>
            {
                check_describes(create, table.definition(), &target)?;
                Reply::Done(Some(format!("{} names the table at {}", write.table, target.location)))
            }
            _ => {
                let writable = self.open_target(write, target.clone()).await?;
                let resolver = self.resolver_for(&writable);
                match self.carry_out(write, writable, &resolver, resolver.planner()).await? {
                    refused @ Reply::Done(_) => return Ok(refused),
                    written => written,
                }
            }
        };
        if !self.trial {
            self.session.catalog.register(&target).await?;
        }
        Ok(reply)
    }
}

/// Whatever the statement says of the table must be true of it already.
fn check_describes(create: &CreateTable, table: &Definition, target: &Resolved) -> Result<()> {
    let columns_agree = create.columns.is_empty()
        || create.columns.len() == table.columns.len()
            && create.columns.iter().all(|column| {
                table.position(&column.name.value).is_some_and(|at| {
                    table.columns[at].ty == column.ty
                        && table.columns[at].nullable == column.nullable
                        && column.mask.is_none()
                })
            });
    let partitions_agree = create.partitioned_by.is_empty()
        || create.partitioned_by.len() == table.partitions.len()
            && create
                .partitioned_by
                .iter()
                .zip(&table.partitions)
                .all(|(a, b)| same_name(&a.value, b));
    let differences = [
        ("columns", columns_agree),
        ("partitions", partitions_agree),
        (
            "constraints or clustering",
            create.constraints.is_empty() && create.cluster_by.is_empty(),
        ),
        ("comment", create.comment.is_none() || create.comment == table.comment),
        (
            "properties",
            create.properties.iter().all(|(key, value)| table.properties.get(key) == Some(value)),
        ),
    ];
    match differences.iter().find(|(_, agrees)| !agrees) {
        Some((what, _)) => {
            let message =
                format!("there is a table at {}, and it differs in its {what}", target.location);
            Err(Diagnostic::error(Code::AlreadyExists, message)
                .help("to give it a name as it is, write only CREATE TABLE name LOCATION '..'"))
        }
        None => Ok(()),
    }
}
