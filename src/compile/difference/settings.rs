//! Differences in a table's comment, properties, key, checks, owner and grants.

use std::collections::BTreeSet;

use super::{Change, ChangeKind, Edit, transition};
use crate::compile::declared::{self, Origins};
use crate::compile::{Requirement, tree};
use crate::contract::Contract;
use crate::diagnostic::{Result, Span};
use crate::governance::Access;
use crate::store::{Definition, stored_property};
use crate::syntax::quote_string;

/// Delta has no way back from column mapping.
const PERMANENT: &str = "delta.columnMapping.mode";

/// `earlier` are the changes to the columns.
pub fn of_settings(
    contract: &Contract,
    table: &Definition,
    earlier: &[Change],
) -> Result<Vec<Change>> {
    let origins = Origins::recorded(table)?;
    let mut changes = Vec::new();
    if let Some(comment) = &contract.comment {
        let step = transition(
            "comment",
            table.comment.as_deref().map(quote_string),
            Some(quote_string(comment)),
        );
        let edit = Edit::Comment(comment.clone());
        changes.extend(
            step.map(|(kind, text)| {
                Change::new(kind, text, contract.span_of("comment"), Some(edit))
            }),
        );
    }
    let wanted = declared::definition(contract, None)?.properties;
    let former = origins.properties.iter().filter(|key| *key != PERMANENT);
    for key in wanted.keys().chain(former).collect::<BTreeSet<_>>() {
        let (old, new) = (table.properties.get(key), wanted.get(key));
        changes.extend(match rule(contract, key) {
            Some(rule) => rule.change(contract, key, old, new, earlier),
            None => property(contract, key, old, new)?,
        });
    }
    changes.extend(of_access(contract, table, &origins)?);
    Ok(changes)
}

fn property(
    contract: &Contract,
    key: &str,
    old: Option<&String>,
    new: Option<&String>,
) -> Result<Option<Change>> {
    // A request for a protocol leaves no property to compare with.
    if let Some(value) = new
        && stored_property(key, value)?.is_none()
    {
        return Ok(None);
    }
    let [from, to] = [old, new].map(|value| value.map(|value| quote_string(value)));
    Ok(transition(&format!("property `{key}`"), from, to).map(|(kind, text)| {
        let span = contract.span_of(&format!("properties/{key}"));
        Change::new(kind, text, span, Some(Edit::Property(key.into(), new.cloned())))
    }))
}

/// A key or a check, which a property records once the rows meet it.
struct Rule {
    subject: String,
    span: Span,
    /// `None` if the contract no longer declares it.
    requirement: Option<Requirement>,
}

fn rule(contract: &Contract, key: &str) -> Option<Rule> {
    if key == declared::KEY {
        let columns = &contract.primary_key;
        return Some(Rule {
            subject: "primary key".into(),
            span: contract.span_of("primary_key"),
            requirement: (!columns.is_empty()).then(|| Requirement::key(columns)),
        });
    }
    let name = key.strip_prefix(Definition::CONSTRAINT).or(key.strip_prefix(declared::CHECK))?;
    let mut checks = contract.checks.iter();
    let check = checks.find(|check| declared::check_key(check).as_deref() == Some(key));
    Some(Rule {
        subject: format!("check `{name}`"),
        span: check.map_or_else(|| contract.span_of("checks"), |check| check.span.clone()),
        requirement: check.map(|check| {
            Requirement::new(format!("the check `{}`", check.name), check.expr.expr.clone())
        }),
    })
}

impl Rule {
    fn change(
        self,
        contract: &Contract,
        key: &str,
        old: Option<&String>,
        new: Option<&String>,
        earlier: &[Change],
    ) -> Option<Change> {
        let (kind, text) = transition(&self.subject, old.cloned(), new.cloned())?;
        // The rows cannot be judged by a column that they will not have.
        let is_blocked = contract.columns.iter().any(|column| {
            earlier.iter().any(|change| change.lossy && change.declared == column.span)
                && self.requirement.iter().any(|asked| tree::reads(&asked.condition, &column.name))
        });
        if is_blocked {
            return Some(Change { lossy: true, ..Change::new(kind, text, self.span, None) });
        }
        let edit = Edit::Property(key.into(), new.cloned());
        Some(Change::new(kind, text, self.span, Some(edit)).requiring(self.requirement))
    }
}

fn of_access(contract: &Contract, table: &Definition, origins: &Origins) -> Result<Vec<Change>> {
    let old = Access::recorded(table)?;
    let mut own = old.clone();
    own.grants.retain(|grant| !origins.grants.contains(grant));
    // With the last of its contract's permissions gone, a table is open again.
    own.closed &= origins.grants.is_empty() || !own.grants.is_empty();
    let mut undeclared = Definition::default();
    own.record(&mut undeclared);
    let new = Access::in_force(Some(contract), Some(&undeclared))?;

    let grant = |kind, (to, privilege): &(String, String)| {
        (kind, format!("grant of {privilege} to `{to}`"))
    };
    let [from, to] =
        [&old, &new].map(|access| access.owner.as_ref().map(|owner| format!("`{owner}`")));
    let mut steps: Vec<_> = transition("owner", from, to).into_iter().collect();
    steps.extend(new.grants.difference(&old.grants).map(|pair| grant(ChangeKind::Add, pair)));
    steps.extend(old.grants.difference(&new.grants).map(|pair| grant(ChangeKind::Remove, pair)));
    if steps.is_empty() && old.closed != new.closed {
        steps.push((ChangeKind::Alter, "access: open -> by grant only".into()));
    }
    let change = |(kind, text)| {
        Change::new(kind, text, contract.span_of("permissions"), Some(Edit::Access(new.clone())))
    };
    Ok(steps.into_iter().map(change).collect())
}
