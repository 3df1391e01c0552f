//! Answers the compiler's questions about queries and conditions, by planning them.

use std::sync::Arc;

use arrow::datatypes::{Field as ArrowField, Schema};
use async_trait::async_trait;
use sqlparser::ast::{Expr, Query};

use crate::compile::{Describe, Wanted};
use crate::diagnostic::Result;
use crate::query::{Planner, TableSource};
use crate::syntax::Name;
use crate::types::{Field, SqlType};

#[async_trait]
impl Describe for Planner<'_> {
    async fn columns(&mut self, query: &Query, wanted: &Wanted) -> Result<Vec<Field>> {
        // A draft guesses types from a file's first rows, and may fail where the whole file would not.
        let draft = match self.draft(query).await {
            Ok(draft) => draft,
            Err(_) => self.query(query).await?,
        };
        let wanted = wanted.for_columns(draft.visible().map(|column| column.name.as_str()));
        let wanted: Vec<_> = wanted.iter().map(|ty| ty.as_ref().map(SqlType::to_arrow)).collect();
        self.want(&draft, &wanted);
        let relation = self.query(query).await?;
        let columns = relation.visible();
        columns
            .map(|column| Ok(Field::new(&column.name, SqlType::from_arrow(&column.value.ty)?)))
            .collect()
    }

    async fn constant(
        &mut self,
        condition: &Expr,
        columns: &[Field],
        qualifier: &[String],
    ) -> Option<Option<bool>> {
        let fields =
            columns.iter().map(|column| ArrowField::new(&column.name, column.ty.to_arrow(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let table = self.scan(TableSource::empty(Name::new(qualifier), schema)).await.ok()?;
        self.truth(condition, &table).await.ok()?
    }
}
