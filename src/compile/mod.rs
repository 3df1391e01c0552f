//! A statement and its table's contract to one [`WriterCall`].
//!
//! Compiling starts a `Draft` from the table as it is, or as its contract would create it. Each form
//! of statement, in `forms/`, works on the draft and asks `rules/` what may be done. Rules that only
//! rows can answer go into the call as data. Nothing here reads a row or knows which engine will.

mod call;
mod declared;
mod difference;
mod draft;
mod forms;
mod portable;
mod probe;
mod rules;
pub mod tree;

use async_trait::async_trait;
pub use call::*;
pub use declared::{CLUSTERING, INFORMATIONAL, clustering, outline};
pub use difference::{Change, ChangeKind, difference};
use draft::Draft;
pub use forms::call_of;
pub use rules::governed::require_contract;
use sqlparser::ast::{Expr, Ident, Query};

use crate::contract::{Call, Contract};
use crate::diagnostic::Result;
use crate::governance;
use crate::store::Definition;
use crate::syntax::{Write, parse_name};
use crate::types::Field;

/// The table that a statement writes.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The full name, as SQL.
    pub name: &'a str,
    pub contract: Option<&'a Contract>,
    /// The table as it is now, be it dropped. `None` if there is none.
    pub table: Option<&'a Definition>,
    /// The table that `LIKE` or `CLONE` names.
    pub like: Option<&'a Definition>,
}

/// The options of a run that bear on the rules.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    /// Whether an undeclared source column is refused, rather than dropped with a warning.
    pub strict_columns: bool,
    /// Whether this table may be written without a contract.
    pub ungoverned: bool,
    pub overrides: Overrides,
    pub partition_overwrite: Option<PartitionOverwrite>,
    /// Who is recorded as the creator of a new table.
    pub user: &'a str,
}

/// The rules that are lifted for a repair.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Overrides {
    /// The contract's `limits`.
    pub limits: bool,
    /// The protection of insert-only columns.
    pub insert_only: bool,
}

/// The values of `spark.sql.sources.partitionOverwriteMode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PartitionOverwrite {
    Static,
    Dynamic,
}

/// What the compiler needs to know of queries and expressions.
#[async_trait]
pub trait Describe: Send {
    /// The columns of a query.
    async fn columns(&mut self, query: &Query, wanted: &Wanted) -> Result<Vec<Field>>;

    /// A condition's value, if it is the same on every row that these columns could hold.
    /// `Some(None)` is NULL. A condition that cannot be planned gives `None`.
    async fn constant(
        &mut self,
        condition: &Expr,
        columns: &[Field],
        qualifier: &[String],
    ) -> Option<Option<bool>>;
}

/// Applies the rules that need neither the table nor the source, so a script can fail before it starts.
pub async fn screen(
    write: &Write,
    target: &Target<'_>,
    policy: &Policy<'_>,
    describe: &mut dyn Describe,
) -> Result<()> {
    screen_form(write, target, policy, describe).await?;
    let Some(contract) = target.contract else { return Ok(()) };
    let as_declared = Target { table: None, ..*target };
    let mut draft = Draft::new(&as_declared, policy, describe)?;
    forms::foresee(&mut draft, contract, target.live(), write).await
}

/// The call that a statement stands for, or the rule that refuses it.
pub async fn compile(
    write: &Write,
    target: &Target<'_>,
    policy: &Policy<'_>,
    describe: &mut dyn Describe,
) -> Result<WriterCall> {
    screen_form(write, target, policy, describe).await?;
    rules::governed::check(write, target, policy)?;
    let mut draft = Draft::new(target, policy, describe)?;
    let action = forms::action(&mut draft, write).await?;
    rules::allow::check(&action, &draft)?;
    draft.finish(action).await
}

/// The rules that the form of a statement answers.
async fn screen_form(
    write: &Write,
    target: &Target<'_>,
    policy: &Policy<'_>,
    describe: &mut dyn Describe,
) -> Result<()> {
    rules::condition::screen(write, target, describe).await?;
    rules::governed::screen(write, target, policy)?;
    rules::allow::screen(write, target)?;
    rules::insert_only::screen(write, target, policy)?;
    rules::partition::screen(write, target)
}

/// The rules that hold for `DROP TABLE`, as they do for an overwrite.
pub fn permit_overwrite(target: &Target, policy: &Policy) -> Result<()> {
    require_contract(target, policy)?;
    rules::allow::require(Call::Overwrite, target)
}

impl<'a> Target<'a> {
    /// The table, unless it is absent or dropped.
    pub fn live(&self) -> Option<&'a Definition> {
        self.table.filter(|table| !governance::is_dropped(table))
    }

    /// What qualifies the table's columns in a statement that gives it this alias.
    fn qualifier(&self, alias: Option<&Ident>) -> Vec<String> {
        match alias {
            Some(alias) => vec![alias.value.clone()],
            None => {
                parse_name(self.name).map_or_else(|_| vec![self.name.into()], |name| name.parts)
            }
        }
    }
}
