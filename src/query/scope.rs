//! The names that an expression can see, in layers: the first layer that has a name decides.

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::NamedWindowDefinition;

use super::relation::{Attribute, Visibility};
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean, listed};
use crate::syntax::Name;
use crate::types::same_name;

/// How many names a message lists.
const NAMES_SHOWN: usize = 12;

#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub columns: &'s [Attribute],
    next: Option<&'s Scope<'s>>,
    /// Whether `next` belongs to the query around this one.
    next_is_outer: bool,
    pub clause: Clause,
    pub windows: &'s [NamedWindowDefinition],
    /// The expressions of GROUP BY, which must stay in the grouping's sight where a lambda uses them.
    pub keys: &'s [Expr],
    /// What an aggregate's arguments see, where select aliases would otherwise hide the columns.
    pub aggregated: Option<&'s Scope<'s>>,
}

/// Where an expression stands, which limits the functions that it may call.
#[derive(Clone, Copy)]
pub struct Clause {
    pub name: &'static str,
    pub aggregates: bool,
    pub windows: bool,
    pub in_lambda: bool,
}

impl Clause {
    /// A place for functions of one row only.
    pub const fn plain(name: &'static str) -> Self {
        Self { name, aggregates: false, windows: false, in_lambda: false }
    }

    pub const fn any(name: &'static str) -> Self {
        Self { name, aggregates: true, windows: true, in_lambda: false }
    }
}

/// What the first parts of a dotted name stand for. The other parts are fields.
pub struct Found<'s> {
    pub attribute: &'s Attribute,
    pub parts: usize,
    pub is_outer: bool,
}

impl<'s> Scope<'s> {
    /// The scope of a query, inside that of the query around it.
    pub fn new(columns: &'s [Attribute], outer: Option<&'s Scope<'s>>, clause: Clause) -> Self {
        Self {
            columns,
            next: outer,
            next_is_outer: true,
            clause,
            windows: &[],
            keys: &[],
            aggregated: None,
        }
    }

    /// This scope behind a layer of names that come first.
    pub fn behind(&'s self, columns: &'s [Attribute]) -> Self {
        Self { columns, next: Some(self), next_is_outer: false, ..*self }
    }

    /// This scope with other names in place of its first layer.
    pub fn beside(&self, columns: &'s [Attribute], clause: Clause) -> Self {
        Self { columns, clause, ..*self }
    }

    pub fn within(self, clause: Clause) -> Self {
        Self { clause, ..self }
    }

    fn layers(&self) -> impl Iterator<Item = (&Scope<'s>, bool)> {
        std::iter::successors(Some((self, false)), |(layer, is_outer)| {
            Some((layer.next?, *is_outer || layer.next_is_outer))
        })
    }

    pub fn find(&self, parts: &[&str]) -> Result<Option<Found<'s>>> {
        for (layer, is_outer) in self.layers() {
            for qualifiers in (0..parts.len()).rev() {
                if let Some(attribute) =
                    find(layer.columns, &parts[..qualifiers], parts[qualifiers])?
                {
                    return Ok(Some(Found { attribute, parts: qualifiers + 1, is_outer }));
                }
            }
        }
        Ok(None)
    }

    /// The columns of `*`, or of `qualifier.*`.
    pub fn star(&self, qualifier: &[&str]) -> Vec<&'s Attribute> {
        let fits = |column: &&Attribute| match column.visibility {
            Visibility::Visible => column.has_qualifier(qualifier),
            Visibility::Qualified => !qualifier.is_empty() && column.has_qualifier(qualifier),
            Visibility::Named | Visibility::Hidden => false,
        };
        self.columns.iter().filter(fits).collect()
    }

    pub fn unknown(&self, parts: &[&str]) -> Diagnostic {
        let known = self.layers().flat_map(|(layer, _)| layer.columns);
        let known = known.filter(|column| column.is_visible()).collect_vec();
        let spell = |column: &&Attribute| match column.qualifier.last() {
            Some(table) if parts.len() > 1 => format!("{table}.{}", column.name),
            _ => column.name.clone(),
        };
        let names = known.iter().map(spell).unique().collect_vec();
        let written = parts.join(".");
        let elsewhere = known
            .iter()
            .find(|column| parts.last().is_some_and(|name| same_name(name, &column.name)));
        let help = elsewhere
            .map(|column| format!("did you mean `{}`?", spell(column)))
            .or_else(|| did_you_mean(&written, &names))
            .or_else(|| {
                let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
                let names = listed(names.iter().take(NAMES_SHOWN));
                (!names.is_empty()).then(|| format!("the columns are {names}{more}"))
            });
        Diagnostic::error(Code::UnknownColumn, format!("there is no column `{written}`"))
            .maybe_help(help)
    }
}

fn find<'c>(
    columns: &'c [Attribute],
    qualifier: &[&str],
    name: &str,
) -> Result<Option<&'c Attribute>> {
    let named = columns
        .iter()
        .filter(|column| same_name(&column.name, name) && column.has_qualifier(qualifier));
    let named = named.collect_vec();
    for visibility in [Visibility::Visible, Visibility::Qualified, Visibility::Named] {
        let found = named.iter().copied().filter(|column| column.visibility == visibility);
        let found = found.collect_vec();
        if !found.iter().map(|column| &column.value).all_equal() {
            return Err(ambiguous(name, &found));
        }
        if let Some(column) = found.first() {
            return Ok(Some(column));
        }
    }
    Ok(None)
}

fn ambiguous(name: &str, found: &[&Attribute]) -> Diagnostic {
    let spell =
        |column: &&Attribute| Name::new(column.qualifier.last().into_iter().chain([&column.name]));
    let spellings = found.iter().map(|column| spell(column).to_string()).collect_vec();
    let help = match spellings.iter().all_unique() {
        true => format!("write {}", spellings.join(" or ")),
        false => "give the columns different names with AS".to_string(),
    };
    Diagnostic::error(
        Code::Ambiguous,
        format!("`{name}` is ambiguous: it names more than one column"),
    )
    .help(help)
}
