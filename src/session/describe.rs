//! Answers the compiler's questions about queries and conditions, by planning them.

use async_trait::async_trait;
use itertools::Itertools;
use sqlparser::ast::{Expr, Query};

use super::blank;
use crate::compile::{Describe, Wanted};
use crate::diagnostic::Result;
use crate::query::Planner;
use crate::syntax::Name;
use crate::types::{Field, SqlType};

#[async_trait]
impl Describe for Planner<'_> {
    async fn columns(&mut self, query: &Query, wanted: &Wanted) -> Result<Vec<Field>> {
        let mut relation = self.draft(query).await?;
        // A draft only guesses the types of files, which are now read as the columns that they go into.
        if self.reads_files() {
            let wanted = wanted.for_columns(relation.visible().map(|column| column.name.as_str()));
            let wanted = wanted.iter().map(|ty| ty.as_ref().map(SqlType::to_arrow)).collect_vec();
            self.want(&relation, &wanted);
            relation = self.query(query).await?;
        }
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
        let table = self.scan(blank::table(Name::new(qualifier), columns)).await.ok()?;
        self.truth(condition, &table).await.ok()?
    }
}
