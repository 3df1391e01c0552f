//! `MERGE INTO`, with each `*` spelled out.

use sqlparser::ast::{BinaryOperator, Expr, Ident};

use super::assign;
use crate::compile::rules::evolution::{self, Evolution};
use crate::compile::rules::{by_name, insert_only, on_update};
use crate::compile::{Action, Clause, Draft, Effect, Merge, Set, Source, Value, Wanted, tree};
use crate::contract::references;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{self, Assignment, MergeAction, MergeClause};
use crate::types::{SqlType, same_name};

/// A statement, and what qualifies the columns of its two sides.
struct Sides<'a> {
    merge: &'a syntax::Merge,
    target: Vec<String>,
    source: Vec<String>,
}

pub async fn merge(draft: &mut Draft<'_>, merge: &syntax::Merge) -> Result<Action> {
    let syntax::Merge { schema_evolution, alias, source, source_qualifier, on, clauses } = merge;
    let sides = Sides {
        merge,
        target: draft.target.qualifier(alias.as_ref()),
        source: if source_qualifier.is_empty() {
            vec!["_source".into()]
        } else {
            source_qualifier.clone()
        },
    };
    let source = draft.source(source.clone(), Wanted::ByName(sides.wanted(draft))).await?;
    let paired = sides.pair(draft, &source, Evolution::Merge { asked: *schema_evolution })?;
    let clauses = clauses.iter().map(|MergeClause { when, condition, action, span }| {
        let effect = sides.effect(draft, action, &paired).map_err(|error| error.near(*span))?;
        Ok(Clause { when: *when, condition: condition.clone(), effect })
    });
    Ok(Action::Upsert(Box::new(Merge {
        alias: alias.clone(),
        clauses: clauses.collect::<Result<_>>()?,
        source,
        source_qualifier: sides.source,
        on: on.clone(),
        source_keys: Vec::new(),
    })))
}

impl Sides<'_> {
    /// The `EXCEPT` list of each clause with a `*`.
    fn stars(&self) -> impl Iterator<Item = &[Ident]> {
        self.merge.clauses.iter().filter_map(|clause| match &clause.action {
            MergeAction::UpdateAll { except } | MergeAction::InsertAll { except } => {
                Some(&except[..])
            }
            _ => None,
        })
    }

    fn assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.merge.clauses.iter().flat_map(|clause| match &clause.action {
            MergeAction::Update(assignments) | MergeAction::Insert(assignments) => &assignments[..],
            _ => &[],
        })
    }

    /// The column that a name stands for on one side, if it is a whole column.
    fn column<'a>(path: &'a [Ident], side: &[String]) -> Option<&'a str> {
        match tree::unqualified(path, side).unwrap_or(path) {
            [name] => Some(&name.value),
            _ => None,
        }
    }

    /// The source's columns that are assigned to a column or matched with one, with its type.
    fn wanted(&self, draft: &Draft) -> Vec<(String, SqlType)> {
        let keys =
            tree::operands(&self.merge.on, &BinaryOperator::And).into_iter().flat_map(|term| {
                match term {
                    Expr::BinaryOp {
                        left,
                        op: BinaryOperator::Eq | BinaryOperator::Spaceship,
                        right,
                    } => {
                        vec![(tree::path(left), &**right), (tree::path(right), &**left)]
                    }
                    _ => Vec::new(),
                }
            });
        let assigned = self.assignments().map(|a| (Some(&a.target[..]), &a.value));
        let wanted = assigned.chain(keys).filter_map(|(target, value)| {
            let column = draft.definition.position(Self::column(target?, &self.target)?)?;
            let name = Self::column(tree::path(value)?, &self.source)?;
            Some((name.to_string(), draft.wanted_type(column)?))
        });
        let by_name = self.stars().next().map(|_| draft.wanted_by_name());
        by_name.into_iter().flatten().chain(wanted).collect()
    }

    /// Adds the columns that the statement may add, and gives the source's column for each of the table's.
    fn pair(
        &self,
        draft: &mut Draft,
        source: &Source,
        evolution: Evolution,
    ) -> Result<Vec<Option<usize>>> {
        let evolves = evolution.adds_columns(draft);
        for name in self.assignments().filter_map(|a| Self::column(&a.target, &self.target)) {
            let Some(field) = source.position(name).map(|at| &source.columns[at]) else { continue };
            match draft.definition.position(name) {
                Some(column) => evolution::widen(draft, evolution, column, &field.ty),
                None if evolves => _ = evolution::add_column(draft, name, &field.ty)?,
                None => {}
            }
        }
        if self.stars().next().is_none() {
            return Ok(Vec::new());
        }
        for name in self.stars().flatten().filter(|name| source.position(&name.value).is_none()) {
            draft.find(name)?;
        }
        let conditions = self.merge.clauses.iter().flat_map(|clause| &clause.condition);
        let read: Vec<_> = conditions.chain([&self.merge.on]).flat_map(references).collect();
        let is_read = |name: &str| {
            let mut columns =
                read.iter().map(|path| &tree::unqualified(path, &self.source).unwrap_or(path)[0]);
            columns.any(|column| same_name(&column.value, name))
        };
        // With no contract, `*` passes over the columns that the table lacks, as in Databricks.
        let is_ungoverned = draft.target.contract.is_none();
        by_name::pair(draft, source, evolution, |name| match evolves {
            true => self.stars().all(|except| by_name::lists(except, name)),
            false => {
                is_ungoverned
                    || is_read(name)
                    || self.stars().any(|except| by_name::lists(except, name))
            }
        })
    }

    fn effect(
        &self,
        draft: &mut Draft,
        action: &MergeAction,
        paired: &[Option<usize>],
    ) -> Result<Effect> {
        let mut sets = match action {
            MergeAction::Delete => return Ok(Effect::Delete),
            MergeAction::Insert(assignments) => return self.insert(draft, assignments),
            MergeAction::InsertAll { except } => {
                self.require_all(draft, paired, except, |draft, column| {
                    draft.default(column).map(|d| d.is_some())
                })?;
                return insert_all(draft, paired, except);
            }
            MergeAction::Update(assignments) => assign::sets(draft, assignments, &self.target)?,
            MergeAction::UpdateAll { except } => {
                self.require_all(draft, paired, except, |draft, column| {
                    Ok(draft.column(column).generated().is_some())
                })?;
                let columns =
                    draft.columns().filter(|&c| !by_name::lists(except, &draft.column(c).name));
                let columns: Vec<_> = columns.collect();
                update_by_name(draft, paired, &columns)?
            }
        };
        assign::complete(draft, &mut sets, &self.target)?;
        Ok(Effect::Update(sets))
    }

    fn insert(&self, draft: &mut Draft, assignments: &[Assignment]) -> Result<Effect> {
        let mut given = vec![None; draft.definition.columns.len()];
        for Set { column, fields, value } in assign::resolve(draft, assignments, &self.target)? {
            if !fields.is_empty() {
                return Err(Diagnostic::unsupported("inserting into a field of a struct")
                    .help("give the whole struct, with named_struct(..)"));
            }
            given[column] = Some(value);
        }
        draft.complete(given).map(Effect::Insert)
    }

    /// With no contract, `*` needs every column in the source, as in Databricks.
    fn require_all(
        &self,
        draft: &Draft,
        paired: &[Option<usize>],
        except: &[Ident],
        fills_itself: impl Fn(&Draft, usize) -> Result<bool>,
    ) -> Result<()> {
        if draft.target.contract.is_some() || self.merge.schema_evolution {
            return Ok(());
        }
        let mut missing = Vec::new();
        for column in draft.columns().filter(|&column| paired[column].is_none()) {
            if !by_name::lists(except, &draft.column(column).name) && !fills_itself(draft, column)?
            {
                missing.push(column);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let message =
            format!("`*` needs every column, and the source lacks {}", draft.names(&missing));
        Err(Diagnostic::error(Code::MissingColumn, message)
            .help("select it in the source, or leave it out with `* EXCEPT (..)`"))
    }
}

/// A new row from the source's columns of the same names.
pub fn insert_all(draft: &mut Draft, paired: &[Option<usize>], except: &[Ident]) -> Result<Effect> {
    let given = draft.columns().map(|column| {
        paired[column]
            .filter(|_| !by_name::lists(except, &draft.column(column).name))
            .map(Value::Source)
    });
    let given: Vec<_> = given.collect();
    by_name::require_complete(draft, &given, |name| by_name::lists(except, name))?;
    draft.complete(given).map(Effect::Insert)
}

/// Assigns those of `columns` that the source has and that are not insert-only.
pub fn update_by_name(
    draft: &mut Draft,
    paired: &[Option<usize>],
    columns: &[usize],
) -> Result<Vec<Set>> {
    let (mut sets, mut withheld) = (Vec::new(), Vec::new());
    for &column in columns {
        match paired[column] {
            None => on_update::keeps_stored_value(draft, column),
            Some(_) if insert_only::withholds(draft, column, None) => withheld.push(column),
            Some(at) => sets.push(Set { column, fields: Vec::new(), value: Value::Source(at) }),
        }
    }
    match (sets.is_empty(), withheld.is_empty()) {
        (false, _) => Ok(sets),
        (true, false) => Err(insert_only::nothing_to_set(&draft.names(&withheld))),
        (true, true) => Err(Diagnostic::error(
            Code::MissingColumn,
            "the source has no column for the update to set",
        )
        .help("to add new rows alone, write a MERGE with only `WHEN NOT MATCHED THEN INSERT *`")),
    }
}
