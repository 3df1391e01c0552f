//! `ALTER` and `COMMENT ON` of views, schemas and catalogs.

use super::namespace::Parts;
use crate::diagnostic::Result;
use crate::session::Run;
use crate::syntax::{Amend, Amendment, CreateMode, Object};

impl Run<'_> {
    pub(super) async fn amend(&mut self, amend: &Amend) -> Result<String> {
        let Amend { object, name, change } = amend;
        match (object, change) {
            (Object::Catalog, _) => self.amend_namespace(self.catalog_parts(name)?, change).await,
            (Object::Schema, _) => self.amend_namespace(self.schema_parts(name)?, change).await,
            (Object::View, Amendment::Rename(to)) => {
                let (old, new) = self.session.catalog.renamed_view(name, to)?;
                self.is_free_of_tables(&new.to_name(), CreateMode::Create).await?;
                self.session.catalog.rename_view(&old, &new).await?;
                Ok(format!("renamed the view {old} to {new}"))
            }
            (Object::View, _) => {
                let view = self.session.catalog.amend_view(name, change).await?;
                Ok(format!("altered the view {view}"))
            }
        }
    }

    async fn amend_namespace(&mut self, parts: Parts, change: &Amendment) -> Result<String> {
        if let Some(absence) = self.absence(&parts).await? {
            return Err(absence);
        }
        self.session.catalog.amend_namespace(&parts.borrowed(), change).await?;
        Ok(format!("altered {}", parts.shown()))
    }
}
