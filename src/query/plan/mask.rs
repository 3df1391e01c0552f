//! Masks. A masked column leaves its scan only as the argument of its mask, so no filter, join or
//! statistic above the scan can see the stored value.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, LogicalPlan};
use foldhash::HashMap;
use itertools::Itertools;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::query::optimize::{prune, simplify};
use crate::query::relation::Origin;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, ColumnMask, MaskedColumn, Planner, Relation, TableSource, node};
use crate::spark::{self, Typed};
use crate::syntax::quote_name;
use crate::types::{STRING, same_name, type_name};

#[derive(Default)]
pub struct Masks {
    /// Whether any table that was read has a mask, whatever it hides from this principal.
    any: bool,
    /// The plan columns that hold masked values, each with its refusal if the function is missing.
    hiding: HashMap<String, (MaskedColumn, Option<Diagnostic>)>,
}

impl Planner<'_> {
    /// Whether a table that was read has a mask, so that errors must not quote values.
    pub fn touches_masks(&self) -> bool {
        self.masks.any
    }

    /// The columns masked for this principal that a relation's rows depend on, or, given `exprs`,
    /// that those do. It is an error if one's function is missing.
    pub fn masked_reads(
        &mut self,
        relation: &Relation,
        exprs: Option<&[Typed]>,
    ) -> Result<Vec<MaskedColumn>> {
        if self.masks.hiding.is_empty() {
            return Ok(Vec::new());
        }
        let relation = match exprs {
            Some(exprs) => &self.select(
                relation.clone(),
                exprs.iter().map(|expr| (String::new(), expr.clone())).collect(),
            )?,
            None => relation,
        };
        self.masks.read_by(relation)
    }

    pub(in crate::query) fn refuse_missing_masks(&self, relation: &Relation) -> Result<()> {
        match self.masks.hiding.values().any(|(_, refusal)| refusal.is_some()) {
            true => self.masks.read_by(relation).map(drop),
            false => Ok(()),
        }
    }

    /// A table's scan with each mask in place of its column.
    pub(super) fn masked(&mut self, scan: Relation, table: &TableSource) -> Result<Relation> {
        let Relation { plan, mut columns } = scan;
        let (stored, mut computed) = (columns.clone(), Vec::new());
        for mask in &table.masks {
            self.masks.any = true;
            let Some(at) = stored.iter().position(|column| same_name(&column.name, &mask.column))
            else {
                continue;
            };
            let masked =
                MaskedColumn { table: table.name.to_string(), column: stored[at].name.clone() };
            let (value, refusal) = match self.mask(mask, &columns[at], &masked) {
                Ok(value) => (value, None),
                Err(error) => (refusing(&stored[at].value, error.clone()), Some(error)),
            };
            if value != columns[at].value {
                let (name, column) = self.fresh(&masked.column, &value.ty);
                // A second mask of one column goes over the first.
                let earlier = |node: &_| {
                    Ok(computed
                        .iter()
                        .find(|(name, _): &&node::Named| Some(&**name) == node::column_name(node))
                        .map(|(_, value)| value.expr.clone()))
                };
                let value = Typed::new(node::replace(value.expr, earlier)?, value.ty);
                self.masks.hiding.insert(name.clone(), (masked.clone(), refusal));
                computed.push((name, value));
                columns[at].value = column;
            }
            self.set_origins(&mut columns[at], vec![Origin::Masked(masked)]);
        }
        let plan = self.provide(plan, computed.iter().map(|(_, value)| &value.expr))?;
        Ok(Relation { plan: node::extend(plan, computed)?, columns })
    }

    fn mask(
        &mut self,
        mask: &ColumnMask,
        column: &Attribute,
        masked: &MaskedColumn,
    ) -> Result<Typed> {
        let ColumnMask { column: _, name, function } = mask;
        let (MaskedColumn { table, column: column_name }, ty) = (masked, &column.value.ty);
        let Some(function) = function else {
            let (parameter, ty) = (quote_name(column_name), type_name(ty));
            return Err(Diagnostic::error(Code::Mask, format!("`{column_name}` of `{table}` cannot be read: its mask `{name}` does not exist"))
                .help(format!(
                    "leave the column out, or put this in a .sql file among the contracts:\n\
                     CREATE FUNCTION {name}({parameter} {ty}) RETURNS {ty} RETURN CASE WHEN is_member('admins') THEN {parameter} END;"
                )));
        };
        let scope = Scope::new(&[], None, Clause::plain("a mask"));
        let value =
            self.inline(function, vec![Some(column.value.clone())], &scope).and_then(|value| {
                let value = spark::coerce(value, ty, self.env.zone)?;
                let value = Typed::new(simplify(value.expr)?, value.ty);
                Ok(if self.is_round_trip(&value.expr, &column.value) {
                    column.value.clone()
                } else {
                    value
                })
            });
        value.map_err(|error| {
            error.context(format_args!("the mask of `{column_name}` of `{table}`"))
        })
    }

    /// Whether an expression only casts a column through types that lose nothing of it. That is what
    /// is left of a mask's CASE if the branch for other readers has a wider type.
    fn is_round_trip(&self, expr: &Expr, column: &Typed) -> bool {
        let inner = match expr {
            Expr::Cast(cast) => &*cast.expr,
            Expr::ScalarFunction(call)
                if call.name().starts_with("cast_to_") && call.args.len() == 1 =>
            {
                &call.args[0]
            }
            other => return *other == column.expr,
        };
        self.type_of(expr).is_ok_and(|ty| keeps(&column.ty, &ty))
            && self.is_round_trip(inner, column)
    }
}

/// Whether every value of one type comes back unchanged from another.
fn keeps(from: &DataType, through: &DataType) -> bool {
    let is_wider = spark::common_type(&[from.clone(), through.clone()]).as_ref() == Some(through);
    match (from, through) {
        _ if from == through || *through == STRING => true,
        (DataType::Decimal128(_, scale), DataType::Decimal128(_, wider)) => {
            is_wider && wider >= scale
        }
        (DataType::Int64 | DataType::Decimal128(..), DataType::Float64) => false,
        _ => is_wider && (from.is_numeric() || *from == DataType::Date32),
    }
}

impl Masks {
    fn read_by(&self, relation: &Relation) -> Result<Vec<MaskedColumn>> {
        let mut read = Vec::new();
        prune(relation.output()?, false)?.apply_with_subqueries(|plan| {
            if let LogicalPlan::Projection(projection) = plan {
                read.extend(
                    projection
                        .schema
                        .fields()
                        .iter()
                        .filter_map(|field| self.hiding.get(field.name())),
                );
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        match read.iter().find_map(|(_, refusal)| refusal.clone()) {
            Some(refusal) => Err(refusal),
            None => Ok(read.into_iter().map(|(column, _)| column.clone()).unique().collect()),
        }
    }
}

/// What stands for a column whose mask cannot be applied. Most plans that read it are refused
/// before they run, and this stops the others.
fn refusing(column: &Typed, refusal: Diagnostic) -> Typed {
    spark::kernel("missing_mask", vec![column.clone()], column.ty.clone(), move |_| {
        Err(refusal.clone())
    })
}
