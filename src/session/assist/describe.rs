//! Tables at a glance: those that exist, and those that so far have only a contract.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use itertools::Itertools;

use crate::catalog::{Relation, Resolved};
use crate::diagnostic::Result;
use crate::governance;
use crate::session::privacy::Privacy;
use crate::session::resolver::Resolver;
use crate::session::statements::catalog::everything_in;
use crate::session::{Rows, Session};
use crate::syntax::{Name, parse_name};
use crate::types::SqlType;

/// A column's name and type.
pub(super) type Column = (String, String);

impl Session {
    /// The tables and views of every catalog that have `text` in their name.
    pub async fn overview(&mut self, text: &str) -> Result<Rows> {
        self.catalog.refresh().await?;
        let (mut names, text) = (self.catalog.known_names(), text.to_lowercase());
        names.retain(|name| name.contains(&text));
        names.sort();
        let (mut kinds, mut versions, mut contracts) = (Vec::new(), Vec::new(), Vec::new());
        for name in &names {
            let (kind, version, contract) =
                self.glance(name).await.unwrap_or(("faulty", None, None));
            kinds.push(Some(kind.to_owned()));
            versions.push(version.map(|version| version as i64));
            contracts.push(contract);
        }
        self.release_tables();
        Ok(Rows::from_batch(RecordBatch::try_from_iter([
            ("name", strings(names.into_iter().map(Some))),
            ("kind", strings(kinds)),
            ("version", Arc::new(Int64Array::from(versions))),
            ("contract", strings(contracts)),
        ])?))
    }

    /// What a name stands for, its version, and its contract's file.
    async fn glance(&self, name: &str) -> Result<(&'static str, Option<u64>, Option<String>)> {
        let Relation::Table(target) =
            self.catalog.relation(self.catalog.scope(), &parse_name(name)?)?
        else {
            return Ok(("view", None, None));
        };
        let pinned = self.tables.pin(&target.location).await?;
        let kind = match pinned.transaction.snapshot() {
            Ok(table) if governance::is_dropped(table.definition()) => "dropped",
            Ok(_) => "table",
            Err(_) => "not created",
        };
        Ok((kind, pinned.version, target.contract.map(|contract| contract.file().to_owned())))
    }

    /// The columns of a table or view, with what its contract asks of each.
    pub async fn outline(&mut self, name: &str) -> Result<Rows> {
        let name = &parse_name(name)?;
        let columns = self.columns_of(name).await?;
        let contract = self.catalog.resolve(name).ok().and_then(|target| target.contract);
        let declared =
            |name: &str| Some((contract.as_deref()?, contract.as_deref()?.column(name)?));
        let rules = columns.iter().map(|(name, _)| {
            let Some((contract, column)) = declared(name) else { return Some(String::new()) };
            let is_key = contract.primary_key.contains(&column.name);
            let rules = [
                is_key.then(|| "key".to_owned()),
                (!column.nullable && !is_key).then(|| "not null".to_owned()),
                contract.partitions.contains(&column.name).then(|| "partition".to_owned()),
                column.insert_only.then(|| "insert only".to_owned()),
                column.default.as_ref().map(|default| format!("default {}", default.text)),
                column.on_update.as_ref().map(|value| format!("on update {}", value.text)),
                column.mask.as_ref().map(|mask| format!("mask {mask}")),
            ];
            Some(rules.into_iter().flatten().join(", "))
        });
        let comment = |name: &str| declared(name).and_then(|(_, column)| column.comment.clone());
        let comments = columns.iter().map(|(name, _)| Some(comment(name).unwrap_or_default()));
        let mut outline = vec![
            ("column", strings(columns.iter().map(|(name, _)| Some(name.clone())))),
            ("type", strings(columns.iter().map(|(_, ty)| Some(ty.clone())))),
        ];
        if contract.is_some() {
            outline.extend([("contract", strings(rules)), ("comment", strings(comments))]);
        }
        Ok(Rows::from_batch(RecordBatch::try_from_iter(outline)?))
    }

    /// The columns of a table, view or file. A table that does not exist yet has its contract's.
    pub(super) async fn columns_of(&mut self, name: &Name) -> Result<Vec<Column>> {
        self.catalog.refresh().await?;
        let mut resolver = Resolver::new(self, Privacy::default());
        resolver.target = self.catalog.resolve(name).ok().map(|Resolved { location, .. }| location);
        let planned = resolver.planner().draft(&everything_in(name)?).await;
        self.release_tables();
        let planned = planned?;
        let columns = planned.visible();
        columns
            .map(|column| {
                Ok((column.name.clone(), SqlType::from_arrow(&column.value.ty)?.to_string()))
            })
            .collect()
    }
}

fn strings(values: impl IntoIterator<Item = Option<String>>) -> ArrayRef {
    Arc::new(values.into_iter().collect::<StringViewArray>())
}
