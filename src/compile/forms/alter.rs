//! `ALTER TABLE` and `COMMENT ON`.

use super::{alter_columns, clauses, grant};
use crate::compile::Draft;
use crate::diagnostic::Result;
use crate::syntax::AlterTable;

pub async fn alter(draft: &mut Draft<'_>, change: &AlterTable) -> Result<()> {
    match change {
        AlterTable::SetComment(comment) => clauses::comment(draft, comment),
        AlterTable::AddColumns(columns) => {
            columns.iter().try_for_each(|column| alter_columns::add(draft, column))?;
        }
        AlterTable::AlterColumns(changes) => {
            for (path, change) in changes {
                alter_columns::change(draft, path, change).await?;
            }
        }
        AlterTable::DropColumns { paths, if_exists } => {
            paths.iter().try_for_each(|path| alter_columns::remove(draft, path, *if_exists))?;
        }
        AlterTable::RenameColumn { path, to } => alter_columns::rename(draft, path, to)?,
        AlterTable::AddConstraint(constraint) => clauses::add_constraint(draft, constraint).await?,
        AlterTable::DropConstraint { name, if_exists } => {
            clauses::drop_constraint(draft, name, *if_exists)?
        }
        AlterTable::SetProperties(properties) => clauses::set_properties(draft, properties)?,
        AlterTable::UnsetProperties { keys, if_exists } => {
            clauses::unset_properties(draft, keys, *if_exists)?
        }
        AlterTable::ClusterBy(columns) => clauses::cluster_by(draft, columns)?,
        AlterTable::SetOwner(owner) => grant::set_owner(draft, owner)?,
    }
    Ok(())
}
