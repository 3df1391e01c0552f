//! Joins: ON, USING, NATURAL and LATERAL.

use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, lit};
use itertools::Itertools;
use sqlparser::ast::{BinaryOperator, JoinConstraint, JoinOperator, TableFactor};

use super::from::aliased;
use super::subquery::as_filter;
use crate::diagnostic::{Diagnostic, Result};
use crate::query::node::{self, Names};
use crate::query::relation::Visibility;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, Relation, invalid};
use crate::spark::{self, Kind};
use crate::syntax::Name;
use crate::types::same_name;

impl Planner<'_> {
    pub(super) fn join(
        &mut self,
        left: Relation,
        right: &TableFactor,
        operator: &JoinOperator,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let (kind, constraint) = match operator {
            JoinOperator::Inner(constraint) | JoinOperator::CrossJoin(constraint) => {
                (JoinType::Inner, constraint)
            }
            JoinOperator::LeftOuter(constraint) => (JoinType::Left, constraint),
            JoinOperator::RightOuter(constraint) => (JoinType::Right, constraint),
            JoinOperator::FullOuter(constraint) => (JoinType::Full, constraint),
            JoinOperator::LeftSemi(constraint) => (JoinType::LeftSemi, constraint),
            JoinOperator::LeftAnti(constraint) => (JoinType::LeftAnti, constraint),
            _ => return Err(Diagnostic::unsupported("this kind of join")),
        };
        if matches!(
            right,
            TableFactor::Derived { lateral: true, .. } | TableFactor::Function { .. }
        ) {
            return self.lateral_join(left, right, kind, constraint, outer);
        }
        let right = self.plan_factor(right, outer)?;
        let keys = match constraint {
            JoinConstraint::Using(names) => names.iter().map(Name::from).collect(),
            JoinConstraint::Natural => {
                let is_shared = |column: &&Attribute| {
                    right.visible().any(|other| same_name(&column.name, &other.name))
                };
                left.visible().filter(is_shared).map(|column| Name::new([&column.name])).collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => {
                let on = self.join_condition(&left, &right, constraint, outer)?;
                return self.join_on(left, right, kind, node::boolean(on));
            }
        };
        self.join_using(left, right, kind, keys)
    }

    fn join_condition(
        &mut self,
        left: &Relation,
        right: &Relation,
        constraint: &JoinConstraint,
        outer: Option<&Scope>,
    ) -> Result<Expr> {
        let JoinConstraint::On(condition) = constraint else { return Ok(lit(true)) };
        let columns = [&left.columns[..], &right.columns[..]].concat();
        Ok(self.plan_condition(condition, &Scope::new(&columns, outer, Clause::plain("ON")))?.expr)
    }

    /// A subquery in the condition is joined to the side whose columns it reads.
    pub(in crate::query) fn plan_join_on(
        &mut self,
        left: LogicalPlan,
        right: LogicalPlan,
        kind: JoinType,
        on: Expr,
    ) -> Result<LogicalPlan> {
        let on = as_filter(on, false);
        let (left_names, right_names) = (node::names(&left), node::names(&right));
        let both: Names = left_names.union(&right_names).cloned().collect();
        let (mut for_left, mut for_right) = (Vec::new(), Vec::new());
        for name in node::reads(&on).into_iter().unique().filter(|name| !both.contains(*name)) {
            let (column, mut needs) = (Expr::Column(Column::from_name(name)), Names::default());
            self.needs(&column, &both, &mut needs);
            match (needs.is_subset(&left_names), needs.is_subset(&right_names)) {
                (true, _) => for_left.push(column),
                (_, true) => for_right.push(column),
                _ if kind == JoinType::Inner => {
                    return self.plan_filter(node::join(left, right, kind, Vec::new())?, on);
                }
                _ => {
                    return Err(Diagnostic::unsupported("a subquery in ON that reads both sides of a join that is not an inner join")
                        .help("move the condition to WHERE"));
                }
            }
        }
        node::join(
            self.provide(left, &for_left)?,
            self.provide(right, &for_right)?,
            kind,
            node::conjuncts(on),
        )
    }

    /// Each key comes once and first. The sides' own keys stay within reach of a qualified name.
    fn join_using(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        kind: JoinType,
        keys: Vec<Name>,
    ) -> Result<Relation> {
        let (mut pairs, mut equalities) = (Vec::new(), Vec::new());
        for key in keys.iter().unique_by(|key| key.last().to_lowercase()) {
            let (a, b) = (take_key(&mut left, key, "left")?, take_key(&mut right, key, "right")?);
            let equal =
                spark::binary(&BinaryOperator::Eq, a.value.clone(), b.value.clone(), self.env.zone);
            equalities.push(equal.map_err(|error| error.near(key.span))?.expr);
            pairs.push((a, b));
        }
        let on = node::boolean(node::chain(equalities, Operator::And).unwrap_or(lit(true)));
        let Relation { plan, columns: rest } = self.join_on(left, right, kind, on)?;
        let (mut computed, mut columns, mut sides) = (Vec::new(), Vec::new(), Vec::new());
        for (a, b) in pairs {
            let (key, others) = match kind {
                JoinType::Full => {
                    let either =
                        self.built_in("coalesce", vec![a.value.clone(), b.value.clone()])?;
                    (Attribute::new(&a.name, self.hold(&a.name, either, &mut computed)), vec![a, b])
                }
                JoinType::Right => (b, vec![a]),
                JoinType::LeftSemi | JoinType::LeftAnti => (a, Vec::new()),
                _ => (a, vec![b]),
            };
            columns.push(key);
            sides.extend(
                others.into_iter().map(|column| column.with_visibility(Visibility::Qualified)),
            );
        }
        Ok(Relation {
            plan: node::extend(plan, computed)?,
            columns: [columns, sides, rest].concat(),
        })
    }

    fn lateral_join(
        &mut self,
        left: Relation,
        right: &TableFactor,
        kind: JoinType,
        constraint: &JoinConstraint,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        if !matches!(kind, JoinType::Inner | JoinType::Left)
            || !matches!(constraint, JoinConstraint::On(_) | JoinConstraint::None)
        {
            return Err(invalid(
                "LATERAL needs an inner, cross or left join, with ON or no condition",
            ));
        }
        let scope = Scope::new(&left.columns, outer, Clause::plain("LATERAL"));
        // A generator needs no join: it multiplies the rows where they are. With no ON, Spark does
        // that for a left join too, and so drops the rows that make none.
        if let TableFactor::Function { lateral: _, name, args, with_ordinality: _, alias } = right
            && let [name] = Name::from(name).parts.as_slice()
            && matches!(spark::function_kind(name), Some(Kind::Generator))
            && (kind == JoinType::Inner || *constraint == JoinConstraint::None)
        {
            let args = self.plan_arguments(name, args, &scope)?;
            let columns = self.generated(name, args, false, &[])?;
            let made = aliased(Relation { plan: node::one_row(), columns }, alias.as_ref())?;
            let on = self.join_condition(&left, &made, constraint, outer)?;
            return self
                .with_generated(left, made.columns)?
                .map_plan(|plan| self.plan_filter(plan, on));
        }
        let right = self.plan_factor(right, Some(&scope))?;
        let is_bare = *constraint == JoinConstraint::None && is_one_generator(&right.plan);
        let kind = if is_bare { JoinType::Inner } else { kind };
        let on = self.join_condition(&left, &right, constraint, outer)?;
        let on = node::conjuncts(self.stand_alone(on, "the ON of a lateral join")?);
        let plan = self.join_subquery(left.plan, right.plan, kind, on)?;
        Ok(Relation { plan, columns: [left.columns, right.columns].concat() })
    }
}

/// Whether a subquery only selects from one generator.
fn is_one_generator(subquery: &LogicalPlan) -> bool {
    fn source(plan: &LogicalPlan) -> &LogicalPlan {
        match plan {
            LogicalPlan::Projection(projection) => source(&projection.input),
            other => other,
        }
    }
    matches!(source(subquery), LogicalPlan::Unnest(unnest) if *source(&unnest.input) == node::one_row())
}

fn take_key(side: &mut Relation, key: &Name, which: &str) -> Result<Attribute> {
    let scope = Scope::new(&side.columns, None, Clause::plain("USING"));
    let found = scope
        .find(&[key.last()])
        .and_then(|found| found.ok_or_else(|| scope.unknown(&[key.last()])));
    let found = found.map_err(|error| {
        error.context(format_args!("on the {which} of the join")).near(key.span)
    })?;
    let at = side
        .columns
        .iter()
        .position(|column| std::ptr::eq(column, found.attribute))
        .unwrap_or_default();
    Ok(side.columns.remove(at))
}
