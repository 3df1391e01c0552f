//! Makes a syntax tree mean on a server what it means here.
//!
//! The server knows nothing of the project's short names, views and SQL functions. So views and
//! functions are put in line, and each table and file is handed to the caller, who says how the
//! server reaches it.

use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Query,
    TableAlias, TableAliasColumnDef, TableFactor, VisitMut, VisitorMut, With,
};

use crate::catalog::{self, Catalog, Relation, Resolved, Scope};
use crate::compile::{Action, Effect, Replaced, Value, WriterCall, tree};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{
    Name, edit_exprs, has_subquery, parse_expr, parse_name, quote_string, to_sql, walk,
};
use crate::types::same_name;
use crate::{files, spark};

/// How deep views and functions may lie within each other.
const MAX_DEPTH: usize = 64;

/// Something in `FROM` that holds rows. Its factor has no alias and no sample.
pub enum Leaf {
    Table(Resolved, TableFactor),
    /// `table_changes('t', ..)`.
    Changes(Resolved, TableFactor),
    /// Files, or rows that the Rust API has registered.
    Local(TableFactor),
}

pub struct Rewriter<'a> {
    pub catalog: &'a Catalog,
    /// Gives what stands for a leaf, as the SQL of a name or of a query in parentheses.
    pub place: &'a mut (dyn FnMut(Leaf) -> Result<String> + Send),
    /// Whether a name is that of registered rows.
    pub is_frame: &'a (dyn Fn(&str) -> bool + Sync),
    /// Whether the server knows who runs the statement, and in which groups they are.
    pub knows_principal: bool,
}

impl Rewriter<'_> {
    pub fn rewrite(&mut self, node: &mut impl VisitMut, scope: &Scope) -> Result<()> {
        self.within(node, scope, Vec::new(), 0)
    }

    /// Rewrites every tree of a call, whose table has the scope `own`. Its target gets an alias.
    pub fn rewrite_call(&mut self, call: &mut WriterCall, own: &Scope) -> Result<()> {
        let target = parse_name(&call.table)?.parts;
        let mut qualifiers = vec![target.clone()];
        let mut exprs: Vec<&mut Expr> = Vec::new();
        let mut values: Vec<&mut Value> = Vec::new();
        let mut source = None;
        let alias = |alias: &mut Option<Ident>| {
            *alias = alias.take().or(target.last().map(|name| tree::ident(name)))
        };
        let rows = match &mut call.action {
            Action::Overwrite(rows) => rows.as_mut(),
            Action::Append(rows) => Some(rows),
            Action::OverwritePartition { replaced, rows } => {
                if let Replaced::Where(filter) | Replaced::Named(filter) = replaced {
                    // `REPLACE WHERE` has no alias to go by.
                    tree::edit_references(filter, |path| {
                        *path = tree::unqualified(path, &target).unwrap_or(path).to_vec()
                    });
                    exprs.push(filter);
                }
                rows.as_mut()
            }
            Action::Update { alias: named, filter, sets } => {
                alias(named);
                exprs.push(filter);
                values.extend(sets.iter_mut().map(|set| &mut set.value));
                None
            }
            Action::Delete { alias: named, filter } => {
                alias(named);
                exprs.push(filter);
                None
            }
            Action::Upsert(merge) => {
                let merge = &mut **merge;
                alias(&mut merge.alias);
                qualifiers.push(merge.source_qualifier.clone());
                source = Some(&mut merge.source.query);
                exprs.push(&mut merge.on);
                for clause in &mut merge.clauses {
                    exprs.extend(&mut clause.condition);
                    match &mut clause.effect {
                        Effect::Update(sets) => {
                            values.extend(sets.iter_mut().map(|set| &mut set.value))
                        }
                        Effect::Insert(inserted) => values.extend(inserted),
                        Effect::Delete => {}
                    }
                }
                None
            }
            Action::ApplyMetadata | Action::Nothing => None,
        };
        if let Some(rows) = rows {
            source = Some(&mut rows.source.query);
            values.extend(&mut rows.values);
        }
        exprs.extend(values.into_iter().filter_map(|value| match value {
            Value::Expr(expr) | Value::Derived(expr) => Some(&mut **expr),
            Value::Source(_) => None,
        }));
        let scope = self.catalog.scope();
        source.map(|query| self.rewrite(query, scope)).transpose()?;
        exprs.into_iter().try_for_each(|expr| self.within(expr, scope, qualifiers.clone(), 0))?;
        call.rules.checks.iter_mut().try_for_each(|check| self.rewrite(&mut check.condition, own))
    }

    /// `qualifiers` are the full names of tables that will go by their last part alone.
    fn within(
        &mut self,
        node: &mut impl VisitMut,
        scope: &Scope,
        qualifiers: Vec<Vec<String>>,
        depth: usize,
    ) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Diagnostic::error(
                Code::TooLarge,
                format!("views and functions lie more than {MAX_DEPTH} deep"),
            ));
        }
        let mut visitor = Visitor {
            rewriter: self,
            scope,
            depth,
            qualifiers,
            ctes: Vec::new(),
            withs: Vec::new(),
        };
        if let ControlFlow::Break(error) = walk(node, &mut visitor) {
            return Err(error);
        }
        let qualifiers = visitor.qualifiers;
        edit_exprs(node, |expr| {
            if let Expr::CompoundIdentifier(path) = expr {
                let kept = qualifiers
                    .iter()
                    .find_map(|name| Some(tree::unqualified(path, name)?.len() + 1));
                path.drain(..path.len() - kept.unwrap_or(path.len()));
            }
        });
        Ok(())
    }
}

struct Visitor<'v, 'a> {
    rewriter: &'v mut Rewriter<'a>,
    scope: &'v Scope,
    depth: usize,
    qualifiers: Vec<Vec<String>>,
    /// The CTEs in sight.
    ctes: Vec<String>,
    /// The `WITH` of each query around the node, held here so that it is not visited twice.
    withs: Vec<Option<With>>,
}

impl VisitorMut for Visitor<'_, '_> {
    type Break = Diagnostic;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Diagnostic> {
        let mut with = query.with.take();
        let is_recursive = with.as_ref().is_some_and(|with| with.recursive);
        for cte in with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            let name = cte.alias.name.value.clone();
            self.ctes.extend(is_recursive.then(|| name.clone()));
            walk(&mut cte.query, self)?;
            self.ctes.extend((!is_recursive).then_some(name));
        }
        self.withs.push(with);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Diagnostic> {
        query.with = self.withs.pop().flatten();
        let own = query.with.as_ref().map_or(0, |with| with.cte_tables.len());
        self.ctes.truncate(self.ctes.len() - own);
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Diagnostic> {
        self.table(factor).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        let Expr::Function(call) = expr else { return ControlFlow::Continue(()) };
        match self.function(call) {
            Ok(Some(value)) => *expr = Expr::Nested(value.into()),
            Ok(None) => {}
            Err(error) => return ControlFlow::Break(error.near(Name::from(&call.name).span)),
        }
        ControlFlow::Continue(())
    }
}

impl Visitor<'_, '_> {
    fn table(&mut self, factor: &mut TableFactor) -> Result<()> {
        let mut bare = factor.clone();
        let (
            TableFactor::Table { name, alias, args, version, .. },
            TableFactor::Table { alias: no_alias, sample, .. },
        ) = (factor, &mut bare)
        else {
            return Ok(());
        };
        (*no_alias, *sample) = (None, None);
        let (written, catalog) = (Name::from(&*name), self.rewriter.catalog);
        let first_argument = args.iter().flat_map(|args| &args.args).next().map(to_sql);
        let place = match (written.parts.as_slice(), first_argument) {
            ([function], Some(table)) if same_name(function, "table_changes") => {
                let table = parse_name(table.trim_matches('\''))?;
                let Relation::Table(table) = catalog.relation(self.scope, &table)? else {
                    return Ok(());
                };
                (self.rewriter.place)(Leaf::Changes(table, bare))?
            }
            ([function], Some(_)) if same_name(function, "read_files") => {
                (self.rewriter.place)(Leaf::Local(bare))?
            }
            _ if args.is_some() => return Ok(()),
            ([cte], _) if self.ctes.iter().any(|name| same_name(name, cte)) => return Ok(()),
            ([frame], _) if (self.rewriter.is_frame)(frame) => {
                (self.rewriter.place)(Leaf::Local(bare))?
            }
            ([format, _], _) if files::is_format(format) => {
                (self.rewriter.place)(Leaf::Local(bare))?
            }
            _ => match catalog.relation(self.scope, &written)? {
                Relation::Table(table) => {
                    self.qualifiers.push(table.to_name().parts);
                    (self.rewriter.place)(Leaf::Table(table, bare))
                        .map_err(|error| error.near(written.span))?
                }
                Relation::View(view) => {
                    self.qualifiers.push(view.name.parts.clone());
                    self.view(&view)?
                }
            },
        };
        let keeps_name =
            parse_name(&place).is_ok_and(|place| same_name(place.last(), written.last()));
        if alias.is_none() && !keeps_name {
            let name =
                tree::ident(if written.last().contains('/') { "file" } else { written.last() });
            *alias = Some(TableAlias {
                explicit: true,
                name,
                columns: Vec::<TableAliasColumnDef>::new(),
                at: None,
            });
        }
        // An identifier without quotes is printed as it is.
        (*name, *args, *version) = (ObjectName::from(vec![Ident::new(place)]), None, None);
        Ok(())
    }

    fn view(&mut self, view: &catalog::View) -> Result<String> {
        let mut query = (*view.query).clone();
        self.rewriter.within(&mut query, &view.scope, Vec::new(), self.depth + 1)?;
        let names = view.columns.iter().map(|(name, _)| tree::ident(name)).join(", ");
        Ok(match names.as_str() {
            "" => format!("({})", to_sql(&query)),
            _ => format!("(SELECT * FROM ({}) AS renamed({names}))", to_sql(&query)),
        })
    }

    /// What stands for a call that the server could not answer as writ does.
    fn function(&mut self, call: &Function) -> Result<Option<Expr>> {
        let (name, catalog) = (Name::from(&call.name), self.rewriter.catalog);
        let arguments = match &call.args {
            FunctionArguments::List(list) => &list.args[..],
            FunctionArguments::None | FunctionArguments::Subquery(_) => &[],
        };
        let (principal, is_asked_here) =
            (catalog.project().principal(), !self.rewriter.knows_principal);
        let sql = match (name.parts.join(".").to_lowercase().as_str(), arguments) {
            ("current_catalog", []) => quote_string(&catalog.scope().catalog),
            ("current_schema" | "current_database", []) => quote_string(&catalog.scope().schema),
            ("current_user" | "session_user" | "user", []) if is_asked_here => {
                quote_string(&principal.user)
            }
            ("is_member" | "is_account_group_member", [group]) if is_asked_here => {
                let groups =
                    principal.groups().iter().map(|group| quote_string(&group.to_lowercase()));
                format!(
                    "lower({}) IN ({})",
                    to_sql(group),
                    groups.chain(["'users'".into(), "'account users'".into()]).join(", ")
                )
            }
            (built_in, _) if spark::function_kind(built_in).is_some() => return Ok(None),
            _ => {
                return catalog
                    .function(self.scope, &name)?
                    .map(|function| self.inline(&function, arguments))
                    .transpose();
            }
        };
        parse_expr(&sql).map(Some)
    }

    fn inline(&mut self, function: &catalog::Function, arguments: &[FunctionArg]) -> Result<Expr> {
        if has_subquery(&function.body) {
            return Err(Diagnostic::unsupported(format_args!(
                "{}, a function with a subquery, on a cluster",
                function.name
            ))
            .help("write its query into the statement"));
        }
        let mut body = function.body.clone();
        self.rewriter.within(&mut body, &function.scope, Vec::new(), self.depth + 1)?;
        let body = tree::substitute(&body, |name| {
            let (position, parameter) =
                function.parameters.iter().find_position(|p| same_name(&p.name.value, name))?;
            let given = arguments.iter().enumerate().find_map(|(at, argument)| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    (at == position).then_some(value)
                }
                FunctionArg::Named {
                    name: given,
                    arg: FunctionArgExpr::Expr(value),
                    operator: _,
                } => same_name(&given.value, name).then_some(value),
                _ => None,
            });
            Some(tree::cast(given.or(parameter.default.as_ref())?.clone(), &parameter.ty))
        });
        Ok(match &function.returns {
            Some(ty) => tree::cast(body, ty),
            None => body,
        })
    }
}
