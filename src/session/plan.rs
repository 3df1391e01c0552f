//! `writ plan`: how each table differs from its contract.

use super::Session;
use crate::compile::{self, Change};
use crate::contract::TableName;
use crate::diagnostic::Result;

/// What would bring one table in line with its contract.
#[derive(Debug)]
#[non_exhaustive]
pub struct TablePlan {
    /// The table's full name, as SQL.
    pub table: String,
    /// Empty if it is in line. `APPLY CONTRACT` makes those that lose nothing.
    pub changes: Result<Vec<Change>>,
}

impl Session {
    /// Compares each contract with its table. No rows are read.
    pub async fn plan(&mut self) -> Vec<TablePlan> {
        let mut plans = Vec::new();
        for name in self.project().contract_names() {
            plans.push(TablePlan { table: name.to_string(), changes: self.changes(name).await });
            self.release_tables();
        }
        plans
    }

    async fn changes(&self, name: &TableName) -> Result<Vec<Change>> {
        let table = self.catalog.named(name)?;
        let Some(contract) = &table.contract else { return Ok(Vec::new()) };
        if let Some(server) = &self.server {
            server.prepare(&self.settings).await?;
            if server.names(&table) {
                return compile::difference(contract, server.definition(&table).await?.as_ref());
            }
        }
        let snapshot = self.tables.pin(&table.location).await?.transaction.snapshot().ok();
        compile::difference(contract, snapshot.as_ref().map(|snapshot| snapshot.definition()))
    }
}
