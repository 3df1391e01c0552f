//! Answers the compiler where a source cannot be planned, so that its other rules still apply.

use async_trait::async_trait;
use sqlparser::ast::{Expr, Query, SelectItem, SetExpr};

use super::world::Imagined;
use crate::compile::{Describe, Wanted};
use crate::diagnostic::Result;
use crate::query::{Planner, Sources};
use crate::syntax::{LexemeKind, lexemes, to_sql};
use crate::types::{Field, SqlType};

pub struct Guessing<'a> {
    imagined: &'a Imagined<'a>,
    pub planner: Planner<'a>,
    pub guess: Guess,
    /// Whether the target has columns of its own, so that the source's types do not matter.
    may_guess: bool,
}

/// How much of a source was made up.
#[derive(Clone, Copy)]
pub enum Guess {
    Nothing,
    /// Its text names its columns.
    Types,
    /// It is taken to have just the columns that are wanted of it.
    Columns,
}

impl<'a> Guessing<'a> {
    pub fn new(imagined: &'a Imagined<'a>, may_guess: bool) -> Self {
        Self { imagined, planner: imagined.planner(), guess: Guess::Nothing, may_guess }
    }
}

#[async_trait]
impl Describe for Guessing<'_> {
    async fn columns(&mut self, query: &Query, wanted: &Wanted) -> Result<Vec<Field>> {
        match self.planner.columns(query, wanted).await {
            Err(_) if self.may_guess && self.imagined.doubts().stopped => {}
            other => return other,
        }
        self.imagined.doubts().stopped = false;
        let names: Vec<String>;
        (self.guess, names) = match (written_names(query), wanted) {
            (Some(names), _) => (Guess::Types, names),
            (None, Wanted::ByName(columns)) => {
                (Guess::Columns, columns.iter().map(|(name, _)| name.clone()).collect())
            }
            (None, Wanted::ByPosition(types)) => {
                (Guess::Columns, (0..types.len()).map(|at| format!("_c{at}")).collect())
            }
        };
        let types = wanted.for_columns(names.iter().map(String::as_str));
        let typed = names.iter().zip(types.into_iter().chain(std::iter::repeat(None)));
        Ok(typed.map(|(name, ty)| Field::new(name, ty.unwrap_or(SqlType::Void))).collect())
    }

    /// A variable is planned as NULL, and a condition on it is no constant for that.
    async fn constant(
        &mut self,
        condition: &Expr,
        columns: &[Field],
        qualifier: &[String],
    ) -> Option<Option<bool>> {
        let text = to_sql(condition);
        let has_variable = text.contains("$\\{")
            || text.contains("IDENTIFIER(..)")
            || lexemes(&text).any(|lexeme| {
                lexeme.kind == LexemeKind::Variable
                    || self.imagined.variable(&text[lexeme.range]).is_some()
            });
        if has_variable {
            return None;
        }
        let value = Describe::constant(&mut self.planner, condition, columns, qualifier).await;
        self.imagined.doubts().stopped = false;
        value
    }
}

/// The names of a query's columns, if its text alone tells them.
fn written_names(query: &Query) -> Option<Vec<String>> {
    let mut body = &*query.body;
    loop {
        body = match body {
            SetExpr::Select(select) => return select.projection.iter().map(written_name).collect(),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        }
    }
}

fn written_name(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { expr: _, alias: name }
        | SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(name.value.clone()),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
            Some(parts.last()?.value.clone())
        }
        _ => None,
    }
}
