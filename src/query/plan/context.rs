//! What a table's name means at one place in a statement, and what that place is inside of.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use sqlparser::ast::{self, Ident, Query, With};

use crate::catalog;
use crate::diagnostic::{Code, Diagnostic, Result, grouped};
use crate::query::engine::Once;
use crate::query::{Planner, Relation, invalid};
use crate::syntax::Name;
use crate::types::same_name;

/// How deep views and functions may stand inside each other.
const MAX_DEPTH: usize = 100;
/// How often one query may put a view, a CTE or a function in place of its name.
const MAX_EXPANSIONS: usize = 20_000;

#[derive(Clone, Default)]
pub struct Context {
    pub within: Option<catalog::Scope>,
    /// The innermost CTE in force.
    pub cte: Option<Arc<Cte>>,
    /// The views and functions being expanded, outermost first.
    entered: Vec<(&'static str, Name)>,
}

pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub body: Body,
    /// The context that it was defined in, which has the CTEs before it.
    pub context: Context,
    pub uses: AtomicUsize,
    /// Its rows, if all uses must share them.
    pub rows: OnceLock<Arc<Once>>,
}

pub enum Body {
    Query {
        query: Box<Query>,
        recursive: bool,
    },
    /// Inside a recursive CTE, its own name: the rows of the round before.
    Previous(Relation),
}

impl Context {
    pub fn with(&self, with: &With) -> Result<Self> {
        let With { with_token: _, recursive, cte_tables } = with;
        let names = cte_tables.iter().map(|cte| &cte.alias.name);
        if let Some(name) = names.duplicates_by(|name| name.value.to_lowercase()).next() {
            return Err(invalid(format!("WITH defines `{}` twice", name.value))
                .near(name.span)
                .help("rename one"));
        }
        Ok(cte_tables.iter().fold(self.clone(), |context, cte| {
            let ast::Cte { alias, query, from: _, materialized: _, closing_paren_token: _ } = cte;
            let columns = alias.columns.iter().map(|column| column.name.clone()).collect();
            context.defining(
                alias.name.clone(),
                columns,
                Body::Query { query: query.clone(), recursive: *recursive },
            )
        }))
    }

    pub fn defining(self, name: Ident, columns: Vec<Ident>, body: Body) -> Self {
        let cte = Cte {
            name,
            columns,
            body,
            context: self.clone(),
            uses: AtomicUsize::new(0),
            rows: OnceLock::new(),
        };
        Self { cte: Some(Arc::new(cte)), ..self }
    }

    /// The CTEs in force, innermost first.
    pub fn ctes(&self) -> impl Iterator<Item = &Arc<Cte>> {
        std::iter::successors(self.cte.as_ref(), |cte| cte.context.cte.as_ref())
    }

    pub fn find(&self, name: &Name) -> Option<Arc<Cte>> {
        let [name] = name.parts.as_slice() else { return None };
        self.ctes().find(|cte| same_name(&cte.name.value, name)).cloned()
    }

    /// The context inside a view or a function, which sees none of the caller's CTEs.
    pub fn entering(
        &self,
        kind: &'static str,
        name: &Name,
        within: Option<&catalog::Scope>,
    ) -> Result<Self> {
        let entered = [&self.entered[..], &[(kind, name.clone())]].concat();
        if let Some(first) = self.entered.iter().position(|(k, n)| *k == kind && n == name) {
            let cycle = entered[first..].iter().map(|(_, name)| name).join(" -> ");
            return Err(invalid(format!("the {kind} `{name}` is defined by itself: {cycle}"))
                .help("replace or drop one of them to break the cycle"));
        }
        if entered.len() > MAX_DEPTH {
            let message = format!("views and functions are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(Code::TooLarge, message).help("store a step in a table"));
        }
        Ok(Self { within: within.cloned(), cte: None, entered })
    }

    /// Says which view or function an error is in: the one that the statement itself names.
    pub fn blame(&self, error: Diagnostic) -> Diagnostic {
        match self.entered.as_slice() {
            [(kind, name)] => error.context(format_args!("in the {kind} `{name}`")),
            _ => error,
        }
    }
}

impl Planner<'_> {
    /// Plans something in another context.
    pub(in crate::query) fn inside<T>(
        &mut self,
        context: Context,
        plan: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS {
            let message = format!(
                "the query uses views, CTEs and functions more than {} times",
                grouped(MAX_EXPANSIONS as u64)
            );
            return Err(Diagnostic::error(Code::TooLarge, message).help(
                "each use is planned anew, so store a step that others read twice in a table",
            ));
        }
        let outside = std::mem::replace(&mut self.context, context);
        let planned = plan(self);
        self.context = outside;
        planned
    }
}
