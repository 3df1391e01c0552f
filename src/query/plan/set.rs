//! UNION, INTERSECT and EXCEPT.

use arrow::datatypes::DataType;
use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;
use sqlparser::ast::{SetOperator, SetQuantifier};

use crate::diagnostic::{Code, Diagnostic, Result, counted};
use crate::query::node::{self, take};
use crate::query::{Attribute, Planner, Relation, invalid};
use crate::spark::{self, Typed};
use crate::types::type_name;

impl Planner<'_> {
    pub(super) fn set_operation(
        &mut self,
        left: Relation,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: Relation,
    ) -> Result<Relation> {
        let types = common_types(&left, op, &right)?;
        let keeps_repeats = quantifier == SetQuantifier::All;
        let kind = match op {
            SetOperator::Union => {
                let Relation { plan, columns } = self.union(vec![left, right], &types)?;
                let values = columns.iter().map(|column| column.value.clone()).collect();
                return Ok(Relation {
                    plan: if keeps_repeats { plan } else { self.distinct(plan, values)? },
                    columns,
                });
            }
            SetOperator::Intersect => JoinType::LeftSemi,
            SetOperator::Except | SetOperator::Minus => JoinType::LeftAnti,
        };
        let (left, right) = (self.widened(left, &types)?, self.widened(right, &types)?);
        let (left_plan, left_keys) = self.match_keys(&left, keeps_repeats)?;
        let (right_plan, right_keys) = self.match_keys(&right, keeps_repeats)?;
        let on = left_keys.into_iter().zip(right_keys).map(|(left, right)| node::same(left, right));
        let plan = node::join(left_plan, right_plan, kind, on.collect())?;
        Ok(Relation {
            plan: if keeps_repeats { plan } else { self.distinct(plan, left.values())? },
            columns: left.columns,
        })
    }

    /// What a row must share with one of the other side. With ALL, that includes which repeat it is.
    fn match_keys(
        &mut self,
        side: &Relation,
        keeps_repeats: bool,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut keys =
            side.values().into_iter().map(|value| spark::comparable(value).expr).collect_vec();
        let mut numbered = Vec::new();
        if keeps_repeats {
            keys.push(
                self.hold("repeat", node::row_number(keys.clone(), Vec::new()), &mut numbered).expr,
            );
        }
        Ok((node::window(side.plan.clone(), numbered)?, keys))
    }

    pub(super) fn coerced_values(&self, side: &Relation, types: &[DataType]) -> Result<Vec<Typed>> {
        side.values()
            .into_iter()
            .zip(types)
            .map(|(value, ty)| spark::coerce(value, ty, self.env.zone))
            .collect()
    }

    fn widened(&mut self, side: Relation, types: &[DataType]) -> Result<Relation> {
        let names = side.visible().map(|column| column.name.clone());
        let columns = names.zip(self.coerced_values(&side, types)?).collect();
        self.select(side, columns)
    }

    /// The rows of all sides in these types, under the names of the first.
    pub(super) fn union(&mut self, sides: Vec<Relation>, types: &[DataType]) -> Result<Relation> {
        let names = sides
            .iter()
            .take(1)
            .flat_map(Relation::visible)
            .map(|column| column.name.clone())
            .collect_vec();
        let columns = names.iter().zip(types).map(|(name, ty)| self.fresh(name, ty)).collect_vec();
        let mut inputs = Vec::new();
        for side in sides {
            for (column, (name, _)) in side.visible().zip(&columns) {
                let origins = self.origins.entry(name.clone()).or_default();
                origins.extend(
                    column
                        .origins
                        .iter()
                        .filter(|origin| !origins.contains(origin))
                        .cloned()
                        .collect_vec(),
                );
            }
            let values = columns
                .iter()
                .map(|(name, _)| name.clone())
                .zip(self.coerced_values(&side, types)?)
                .collect_vec();
            let branches = match side.plan {
                LogicalPlan::Union(union) => union.inputs.into_iter().map(take).collect(),
                other => vec![other],
            };
            for branch in branches {
                inputs.push(node::project(branch, values.clone())?);
            }
        }
        let columns =
            names.into_iter().zip(columns).map(|(name, (_, value))| self.attribute(name, value));
        Ok(Relation { columns: columns.collect(), plan: node::union(inputs) })
    }
}

pub fn common_types(left: &Relation, op: SetOperator, right: &Relation) -> Result<Vec<DataType>> {
    let widths = [left, right].map(|side| side.visible().count() as u64);
    if widths[0] != widths[1] {
        let message = format!(
            "{op} has {} on its left and {} on its right",
            counted(widths[0], "column"),
            widths[1]
        );
        return Err(invalid(message).help("select as many columns on both sides"));
    }
    let common = |(a, b): (&Attribute, &Attribute)| {
        // The names of fields count only where their types differ too.
        let alike = || a.value.ty.equals_datatype(&b.value.ty).then(|| a.value.ty.clone());
        spark::common_type(&[a.value.ty.clone(), b.value.ty.clone()]).or_else(alike).ok_or_else(
            || {
                let (left, right) = (type_name(&a.value.ty), type_name(&b.value.ty));
                Diagnostic::error(
                    Code::TypeMismatch,
                    format!("in {op}, `{}` is {left} on the left and {right} on the right", a.name),
                )
                .help("columns are matched by position: cast one side, or reorder them")
            },
        )
    };
    left.visible().zip(right.visible()).map(common).collect()
}
