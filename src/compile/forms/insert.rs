//! `INSERT`, `COPY INTO` and `TRUNCATE`.

use sqlparser::ast::{Expr, Ident, Query, SetExpr, Spanned};

use crate::compile::rules::evolution::{self, Evolution};
use crate::compile::rules::{by_name, by_position, partition};
use crate::compile::{Action, Draft, Load, Replaced, Source, Value, Wanted, declared, tree};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{CopyInto, Insert, InsertColumns, InsertMode, PartitionValue, is_default};

pub async fn insert(draft: &mut Draft<'_>, insert: &Insert) -> Result<Action> {
    let Insert { mode, schema_evolution: asked, partition: clause, columns, query } = insert;
    let replaced = match mode {
        InsertMode::Append => None,
        InsertMode::Overwrite => partition::replaced(draft, clause)?,
        InsertMode::ReplaceWhere(condition) => Some(Replaced::Where(condition.clone())),
    };
    let is_whole = *mode == InsertMode::Overwrite && replaced.is_none();
    let evolution = match is_whole {
        true => Evolution::Overwrite { asked: *asked },
        false => Evolution::Append { asked: *asked },
    };
    let fixed = partition::fixed(draft, clause)?;
    let rows = load(draft, query, columns, fixed, evolution).await?;
    Ok(match replaced {
        Some(replaced) => Action::OverwritePartition { replaced, rows: Some(rows) },
        None if is_whole => Action::Overwrite(Some(rows)),
        None => Action::Append(rows),
    })
}

/// The files and their options are in the query by now.
pub async fn copy_into(draft: &mut Draft<'_>, copy: &CopyInto) -> Result<Action> {
    let columns = match copy.columns.as_slice() {
        [] => InsertColumns::ByName,
        listed => InsertColumns::Listed(listed.to_vec()),
    };
    let evolution = Evolution::Append { asked: copy.merge_schema };
    load(draft, &copy.query, &columns, Vec::new(), evolution).await.map(Action::Append)
}

pub fn truncate(draft: &Draft, clause: &[PartitionValue]) -> Result<Action> {
    if let Some(PartitionValue { column, .. }) = clause.iter().find(|named| named.value.is_none()) {
        let message = format!("TRUNCATE needs a value for the partition column `{}`", column.value);
        return Err(Diagnostic::error(Code::Partition, message)
            .near(column.span)
            .help(format!("write `PARTITION ({column} = ..)`")));
    }
    Ok(match partition::fixed(draft, clause)?.as_slice() {
        [] => Action::Overwrite(None),
        fixed => {
            Action::OverwritePartition { replaced: partition::named(draft, fixed), rows: None }
        }
    })
}

/// The rows of a query as rows of the table. `fixed` are the values that `PARTITION (..)` gives.
pub async fn load(
    draft: &mut Draft<'_>,
    query: &Query,
    columns: &InsertColumns,
    fixed: Vec<(usize, Expr)>,
    evolution: Evolution,
) -> Result<Load> {
    let is_fixed = |column: usize| fixed.iter().any(|(fixed, _)| *fixed == column);
    let (source, mut given) = match columns {
        InsertColumns::ByName => named(draft, query, evolution).await?,
        InsertColumns::Listed(names) => listed(draft, query, names, evolution).await?,
        InsertColumns::ByPosition => {
            let columns = draft.columns().filter(|&column| !is_fixed(column)).collect();
            positional(draft, query, columns, evolution).await?
        }
    };
    for (column, value) in fixed {
        let span = value.span();
        if given[column].replace(Value::Expr(value.into())).is_some() {
            let name = &draft.column(column).name;
            let message = format!("`{name}` has a value in PARTITION (..) and in the source too");
            return Err(Diagnostic::error(Code::Partition, message).near(span).help(format!(
                "leave `{name}` out of the source, or its value out of PARTITION (..)"
            )));
        }
    }
    if *columns == InsertColumns::ByName {
        by_name::require_complete(draft, &given, |_| false)?;
    }
    Ok(Load { source, values: draft.complete(given)? })
}

/// A source, and what it gives each column of the table.
type Matched = (Source, Vec<Option<Value>>);

async fn named(draft: &mut Draft<'_>, query: &Query, evolution: Evolution) -> Result<Matched> {
    let source = draft.source(query.clone().into(), Wanted::ByName(draft.wanted_by_name())).await?;
    let paired = by_name::pair(draft, &source, evolution, |_| false)?;
    Ok((source, paired.into_iter().map(|position| position.map(Value::Source)).collect()))
}

async fn positional(
    draft: &mut Draft<'_>,
    query: &Query,
    mut columns: Vec<usize>,
    evolution: Evolution,
) -> Result<Matched> {
    let known: Vec<_> = columns.iter().copied().map(Some).collect();
    let rows = Positional::describe(draft, query, &known).await?;
    by_position::fit(draft, &mut columns, &rows.source, evolution)?;
    rows.into_columns(draft, &columns, evolution)
}

async fn listed(
    draft: &mut Draft<'_>,
    query: &Query,
    names: &[Ident],
    evolution: Evolution,
) -> Result<Matched> {
    by_name::distinct(names)?;
    let known = names.iter().map(|name| match draft.find(name) {
        Err(_) if evolution.adds_columns(draft) => Ok(None),
        found => found.map(Some),
    });
    let known = known.collect::<Result<Vec<_>>>()?;
    let rows = Positional::describe(draft, query, &known).await?;
    let mut columns = Vec::new();
    for (position, (name, known)) in names.iter().zip(known).enumerate() {
        columns.push(match (known, rows.source.columns.get(position)) {
            (Some(column), _) => column,
            (None, Some(field)) => evolution::add_column(draft, &name.value, &field.ty)?,
            (None, None) => return Err(draft.unknown_column(name)),
        });
    }
    rows.into_columns(draft, &columns, evolution)
}

/// A source whose columns go by position.
struct Positional {
    source: Source,
    /// The positions that hold `DEFAULT` in every row, for a column that is derived from the others.
    derived: Vec<usize>,
}

impl Positional {
    /// `columns` has the table's column for each position, unless that is a new one.
    async fn describe(
        draft: &mut Draft<'_>,
        query: &Query,
        columns: &[Option<usize>],
    ) -> Result<Self> {
        let mut query = Box::new(query.clone());
        let derived = fill_defaults(draft, &mut query, columns)?;
        let wanted = columns.iter().map(|column| draft.wanted_type((*column)?)).collect();
        Ok(Self { source: draft.source(query, Wanted::ByPosition(wanted)).await?, derived })
    }

    fn into_columns(
        self,
        draft: &mut Draft,
        columns: &[usize],
        evolution: Evolution,
    ) -> Result<Matched> {
        let Self { source, derived } = self;
        by_position::require_same_count(draft, columns, source.columns.len())?;
        // The columns of bare VALUES have numbers for names.
        if !matches!(*source.query.body, SetExpr::Values(_)) {
            by_position::require_order(draft, columns, &source)?;
        }
        let mut given = vec![None; draft.definition.columns.len()];
        for (position, &column) in columns.iter().enumerate() {
            evolution::widen(draft, evolution, column, &source.columns[position].ty);
            given[column] = (!derived.contains(&position)).then_some(Value::Source(position));
        }
        Ok((source, given))
    }
}

/// Puts each column's default in the place of the keyword, in `VALUES` or a plain select list.
fn fill_defaults(
    draft: &Draft,
    query: &mut Query,
    columns: &[Option<usize>],
) -> Result<Vec<usize>> {
    let mut rows = cells(&mut query.body);
    let mut derived = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        let total = rows.len();
        let cells = rows.iter_mut().filter_map(|row| row.get_mut(position));
        let cells: Vec<_> = cells.filter(|cell| is_default(cell)).collect();
        let Some(first) = cells.first() else { continue };
        let default = match column.map(|column| draft.default_or_null(column)).transpose()? {
            // Among other rows it has to be of a type that goes with theirs.
            Some(Value::Expr(default)) => match column.and_then(|column| draft.wanted_type(column))
            {
                Some(ty) if cells.len() < total && *default != tree::null() => {
                    tree::cast(*default, &declared::nullable(&ty))
                }
                _ => *default,
            },
            Some(Value::Derived(_)) if cells.len() < total => {
                return Err(Diagnostic::unsupported(
                    "DEFAULT in only some rows of a computed column",
                )
                .near(first.span())
                .help("write DEFAULT in every row, or leave the column out of the insert"));
            }
            Some(Value::Derived(_)) => {
                derived.push(position);
                tree::null()
            }
            Some(Value::Source(_)) | None => tree::null(),
        };
        cells.into_iter().for_each(|cell| **cell = default.clone());
    }
    Ok(derived)
}

/// The expression at each position of each row, as far as the text shows it.
fn cells(body: &mut SetExpr) -> Vec<Vec<&mut Expr>> {
    use sqlparser::ast::SelectItem::{ExprWithAlias, UnnamedExpr};
    match body {
        SetExpr::Values(values) => {
            values.rows.iter_mut().map(|row| row.iter_mut().collect()).collect()
        }
        SetExpr::Query(query) => cells(&mut query.body),
        SetExpr::Select(select) => {
            let items = select.projection.iter_mut().map_while(|item| match item {
                UnnamedExpr(expr) | ExprWithAlias { expr, alias: _ } => Some(expr),
                _ => None,
            });
            vec![items.collect()]
        }
        _ => Vec::new(),
    }
}
