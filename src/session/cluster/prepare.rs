//! A write, compiled and rewritten for the other side.

use itertools::Itertools;

use super::Audience;
use super::catalog::replacing;
use super::outline::Outlines;
use super::places::Purpose;
use crate::catalog::{Function, Resolved};
use crate::compile::{self, Target, WriterCall};
use crate::contract::TableName;
use crate::diagnostic::Result;
use crate::governance::{self, Access};
use crate::remote::rewrite::Rewriter;
use crate::session::Run;
use crate::session::run::Writable;
use crate::store::{Column, Definition, Transaction, stored_property};
use crate::syntax::{AlterTable, ColumnChange, CreateSource, CreateTable, Name, Write, WriteKind};
use crate::writer;

pub struct Prepared {
    pub call: WriterCall,
    pub writable: Writable,
    /// The statements that have to run first.
    pub preamble: Vec<String>,
}

impl Run<'_> {
    /// `outline` is the table, if it is in the other side's catalog and exists.
    pub(super) async fn prepare(
        &mut self,
        write: &Write,
        target: Resolved,
        mut outline: Option<Definition>,
        audience: &Audience,
    ) -> Result<Prepared> {
        if audience.names(&target) {
            outline.iter_mut().try_for_each(|outline| presume(&write.kind, outline))?;
            self.stand_in(&target, outline).await?;
        }
        let writable = match audience {
            Audience::Server(_) => self.open_target(write, target).await?,
            Audience::Paper(_) => self.open_for(target, None).await?,
        };
        let outlines = Outlines::new(self.resolver_for(&writable), audience);
        let mut planner = outlines.planner();
        let mut call = match self.named_model(write, &outlines).await? {
            Some(model) => {
                let (target, policy) = (
                    Target { like: Some(&model), ..writable.as_target() },
                    self.session.policy(&writable.target),
                );
                compile::compile(write, &target, &policy, &mut planner).await?
            }
            None => self.compile(write, &writable, &mut planner).await?,
        };
        call.warnings.iter().try_for_each(|warning| self.warn(warning.clone()))?;

        // The local plan is only made for its refusals, and for the types that it reads files as.
        let masks = match audience {
            Audience::Server(_) => {
                governance::masks(writable.target.contract.as_deref(), Some(&call.definition))?
            }
            Audience::Paper(_) => Vec::new(),
        };
        let masks = outlines.resolver.with_functions(&writable.target, masks)?;
        writer::plan(&call, &mut planner, &writable.transaction, &masks).await?;

        let scope = writable.target.scope();
        let rewrite =
            |rewriter: &mut Rewriter, call: &mut WriterCall| rewriter.rewrite_call(call, &scope);
        let preamble =
            self.localise(&outlines, &mut planner, &mut call, Purpose::Store, &rewrite).await?;
        Ok(Prepared { call, writable, preamble })
    }

    /// The schema of a new table, and the functions of new masks. The call's masks get those functions' full names.
    pub(super) fn prerequisites(
        &self,
        call: &mut WriterCall,
        writable: &Writable,
    ) -> Result<Vec<String>> {
        let schema_of = |name: &TableName| {
            format!("CREATE SCHEMA IF NOT EXISTS {}", Name::new([&name.catalog, &name.schema]))
        };
        let mut needed = Vec::from_iter(
            writable.target.name.iter().filter(|_| writable.before.is_none()).map(schema_of),
        );
        let (scope, old) =
            (writable.target.scope(), governance::masks(None, writable.definition())?);
        for mask in governance::masks(None, Some(&call.definition))?
            .into_iter()
            .filter(|mask| !old.contains(mask))
        {
            let Some(function) = self.session.catalog.function(&scope, &mask.function)? else {
                continue;
            };
            let name = scope.qualify(&function.name)?;
            let function = Function { name: name.to_name(), ..(*function).clone() };
            needed.extend([schema_of(&name), replacing(&function)]);
            if let Some(at) = call.definition.position(&mask.column) {
                governance::record_mask(&mut call.definition.columns[at], Some(&name.to_string()));
            }
        }
        Ok(needed.into_iter().unique().collect())
    }

    /// Makes this statement see an empty table of that definition, in the place of the warehouse's.
    async fn stand_in(&mut self, target: &Resolved, outline: Option<Definition>) -> Result<()> {
        let pinned = self.session.tables.pin(&target.location).await?;
        let mut transaction = Transaction::begin(&pinned.table, None);
        outline.map(|outline| transaction.define(outline)).transpose()?;
        self.session.tables.hold(&target.location, transaction);
        Ok(())
    }

    /// The table that a `LIKE` or `CLONE` copies, if that is in the other side's catalog.
    async fn named_model(&self, write: &Write, outlines: &Outlines) -> Result<Option<Definition>> {
        let WriteKind::Create(CreateTable {
            source: CreateSource::Like(table) | CreateSource::Clone { table, as_of: _ },
            ..
        }) = &write.kind
        else {
            return Ok(None);
        };
        let table = self.resolve(table)?;
        if outlines.audience.names(&table) { outlines.definition(&table).await } else { Ok(None) }
    }
}

/// An outline lacks much of what a table has, and the statements that are sent are the difference
/// to it. So whatever a statement takes away or sets is presumed to be there, and to be different.
fn presume(write: &WriteKind, table: &mut Definition) -> Result<()> {
    const UNKNOWN: &str = "_unknown";
    let mut presume_property =
        |key: &str, value: &str| _ = table.properties.entry(key.into()).or_insert(value.into());
    match write {
        WriteKind::Alter(AlterTable::SetComment(_)) => table.comment = Some(UNKNOWN.into()),
        WriteKind::Alter(AlterTable::UnsetProperties { keys, if_exists: _ }) => {
            for key in keys {
                let values = ["false", "1", "interval 1 day", "none"]
                    .map(|value| stored_property(key, value));
                values
                    .into_iter()
                    .flatten()
                    .flatten()
                    .for_each(|(key, value)| presume_property(&key, &value));
            }
        }
        WriteKind::Alter(AlterTable::DropConstraint { name, if_exists: _ }) => {
            presume_property(
                &format!("{}{}", Definition::CONSTRAINT, name.value.to_lowercase()),
                "true",
            );
        }
        WriteKind::Alter(AlterTable::ClusterBy(_)) => {
            presume_property(compile::CLUSTERING, &format!("[\"{UNKNOWN}\"]"))
        }
        WriteKind::Alter(AlterTable::AlterColumns(changes)) => {
            for (path, change) in changes {
                let [name] = &path[..] else { continue };
                let Some(column) = table.position(&name.value).map(|at| &mut table.columns[at])
                else {
                    continue;
                };
                match change {
                    ColumnChange::Comment(_) => column.comment = Some(UNKNOWN.into()),
                    ColumnChange::Nullable(nullable) => column.nullable = !nullable,
                    ColumnChange::Mask(None) => governance::record_mask(column, Some(UNKNOWN)),
                    ColumnChange::Default(None) => {
                        _ = column.metadata.insert(Column::DEFAULT.into(), "NULL".into())
                    }
                    _ => {}
                }
            }
        }
        WriteKind::Revoke(revoke) => {
            let mut access = Access::recorded(table)?;
            revoke
                .privileges
                .iter()
                .for_each(|privilege| access.grant(&revoke.principal, privilege));
            access.record(table);
        }
        _ => {}
    }
    Ok(())
}
