//! `MERGE INTO`.

use sqlparser::ast::{Query, TableFactor};

use super::{Parser, node, syntax_error};
use crate::diagnostic::{Result, counted};
use crate::syntax::Name;
use crate::syntax::statement::*;

impl Parser<'_> {
    pub(super) fn merge(&mut self) -> Result<Write> {
        let schema_evolution = self.eat("WITH SCHEMA EVOLUTION");
        self.expect("INTO")?;
        let table = self.name()?;
        let alias = self.target_alias()?;
        self.expect("USING")?;
        let (source, source_qualifier) = self.merge_source()?;
        self.expect("ON")?;
        let on = self.expr()?;
        let mut clauses = vec![self.merge_clause()?];
        while self.sees("WHEN") {
            let clause = self.merge_clause()?;
            let previous = clauses.iter().rfind(|earlier| earlier.when == clause.when);
            if previous.is_some_and(|previous| previous.condition.is_none()) {
                return Err(syntax_error(
                    "this clause is never reached, as an earlier one takes all of its rows",
                    clause.span,
                )
                .help("give the earlier clause a condition with `AND`, or put it last"));
            }
            clauses.push(clause);
        }
        Ok(Write {
            table,
            kind: WriteKind::Merge(Merge {
                schema_evolution,
                alias,
                source,
                source_qualifier,
                on,
                clauses,
            }),
        })
    }

    fn merge_source(&mut self) -> Result<(Box<Query>, Vec<String>)> {
        let span = self.peek(0).span;
        let source = self.table_factor()?;
        let qualifier = match &source {
            TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::Derived { alias: Some(alias), .. }
            | TableFactor::NestedJoin { alias: Some(alias), .. } => vec![alias.name.value.clone()],
            TableFactor::Table { name, .. } => Name::from(name).parts,
            _ => Vec::new(),
        };
        let query = match source {
            TableFactor::Derived { lateral: false, subquery, alias, sample: None }
                if alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) =>
            {
                subquery
            }
            other => node::query(node::select_from(span, None, other)),
        };
        Ok((query, qualifier))
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let start = self.peek(0).span;
        self.expect("WHEN")?;
        let when = self.choose(&[
            ("MATCHED", MergeWhen::Matched),
            ("NOT MATCHED BY SOURCE", MergeWhen::NotMatchedBySource),
            ("NOT MATCHED BY TARGET", MergeWhen::NotMatched),
            ("NOT MATCHED", MergeWhen::NotMatched),
        ]);
        let when = when.ok_or_else(|| self.expected("`MATCHED` or `NOT MATCHED`"))?;
        let condition = self.after("AND", Self::expr)?;
        self.expect("THEN")?;
        let action = if when == MergeWhen::NotMatched {
            self.merge_insert()?
        } else {
            self.merge_change(when)?
        };
        Ok(MergeClause { when, condition, action, span: self.span_from(start) })
    }

    fn merge_change(&mut self, when: MergeWhen) -> Result<MergeAction> {
        if self.eat("DELETE") {
            return Ok(MergeAction::Delete);
        }
        if !self.eat("UPDATE") {
            return Err(self.expected("`UPDATE` or `DELETE`"));
        }
        self.expect("SET")?;
        if when == MergeWhen::Matched && self.eat("*") {
            return Ok(MergeAction::UpdateAll { except: self.idents_after("EXCEPT")? });
        }
        self.list(Self::assignment).map(MergeAction::Update)
    }

    fn merge_insert(&mut self) -> Result<MergeAction> {
        self.expect("INSERT")?;
        if self.eat("*") {
            return Ok(MergeAction::InsertAll { except: self.idents_after("EXCEPT")? });
        }
        if !self.sees("(") {
            return Err(self
                .expected("`*` or a list of columns")
                .help("write `INSERT *`, or `INSERT (a, b) VALUES (s.a, s.b)`"));
        }
        let targets = self.paren_list(Self::path)?;
        let start = self.peek(0).span;
        self.expect("VALUES")?;
        let values = self.paren_list(Self::expr)?;
        if values.len() != targets.len() {
            let (columns, values) =
                (counted(targets.len() as u64, "column"), counted(values.len() as u64, "value"));
            return Err(syntax_error(
                format!("the insert has {columns} but {values}"),
                self.span_from(start),
            )
            .help("give one value for each column"));
        }
        Ok(MergeAction::Insert(
            targets
                .into_iter()
                .zip(values)
                .map(|(target, value)| Assignment { target, value })
                .collect(),
        ))
    }
}
