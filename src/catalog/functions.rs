//! SQL functions: those among the contracts, which come first, then temporary and stored ones.

use std::sync::Arc;

use itertools::Itertools;
use sqlparser::ast::Expr;

use super::stored::{self, FunctionRecord, Objects, find, key};
use super::{Catalog, Scope, goes_ahead, temporary_name};
use crate::contract::{Contract, TableName};
use crate::diagnostic::{Code, Diagnostic, Result, Source, Span};
use crate::project::DeclaredFunction;
use crate::spark::function_kind;
use crate::syntax::{
    CatalogChange, CreateFunction, CreateMode, Name, Parameter, StatementKind, any_expr,
    edit_exprs, parse_expr, parse_script, quote_name, quote_string, to_sql,
};
use crate::types::SqlType;

/// A scalar function in SQL.
#[derive(Debug, Clone)]
pub struct Function {
    /// In lower case: in full, or as the contracts declare it. A temporary function's has one part.
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub returns: Option<SqlType>,
    pub body: Expr,
    /// Where the body's names resolve.
    pub scope: Scope,
    pub comment: Option<String>,
    pub origin: Origin,
}

/// Where a function comes from.
#[derive(Debug, Clone)]
pub enum Origin {
    Contracts(Span),
    Stored { owner: String },
    Temporary,
}

impl Function {
    fn new(name: Name, create: &CreateFunction, scope: Scope, origin: Origin) -> Function {
        let CreateFunction { parameters, returns, comment, body, name: _, mode: _, temporary: _ } =
            create.clone();
        Function { name, parameters, returns, body, scope, comment, origin }
    }

    /// The statement that creates this function.
    pub fn to_sql(&self) -> String {
        let comment = |text: &Option<String>| {
            text.as_ref().map(|text| format!("COMMENT {}", quote_string(text)))
        };
        let mut parameters =
            self.parameters.iter().map(|Parameter { name, ty, default, comment: text }| {
                let default = default.as_ref().map(|expr| format!("DEFAULT {}", to_sql(expr)));
                [quote_name(&name.value), ty.to_string()]
                    .into_iter()
                    .chain(default)
                    .chain(comment(text))
                    .join(" ")
            });
        let head = format!("CREATE FUNCTION {}({})", self.name, parameters.join(", "));
        let returns = self.returns.as_ref().map(|ty| format!("RETURNS {ty}"));
        let body = format!("RETURN {}", to_sql(&self.body));
        [head].into_iter().chain(returns).chain(comment(&self.comment)).chain([body]).join(" ")
    }
}

impl Catalog {
    /// The function that a name stands for. Built-in functions are for the caller to try first.
    pub fn function(&self, scope: &Scope, name: &Name) -> Result<Option<Arc<Function>>> {
        let Ok(full) = scope.qualify(name) else { return Ok(None) };
        if let Some(declared) = self.declared(&full, name.parts.len())? {
            let parts = declared.definition.name.parts.iter().map(|part| part.to_lowercase());
            let origin = Origin::Contracts(declared.span.clone());
            let scope = Scope::of_table(Some(&full));
            return Ok(Some(Arc::new(Function::new(
                Name::new(parts),
                &declared.definition,
                scope,
                origin,
            ))));
        }
        if let ([_], true) = (name.parts.as_slice(), scope.temporary)
            && let Some(function) = self.temporary_functions.get(&full.name)
        {
            return Ok(Some(function.clone()));
        }
        // A table's mask may name a function that a script made before any USE.
        let at_start = Scope::default().qualify(name)?;
        let found = match (self.stored_function(&full)?, scope.chosen) {
            (None, false) => self.stored_function(&at_start)?,
            (found, _) => found,
        };
        match (found, self.project.unread_functions()) {
            // The file that cannot be read may be the one that declares this name.
            (_, Some(fault)) => Err(fault.clone()),
            (found, None) => Ok(found.map(Arc::new)),
        }
    }

    /// The contract with each SQL function that it calls named in full, so that neither `USE` nor a
    /// temporary function changes what it means.
    pub(super) fn with_full_function_names(&self, mut contract: Arc<Contract>) -> Arc<Contract> {
        let scope = Scope::of_table(Some(&contract.name));
        let full_name = |expr: &Expr| {
            let Expr::Function(call) = expr else { return None };
            let name = Name::from(&call.name);
            if name.parts.len() == 1 && function_kind(name.last()).is_some() {
                return None;
            }
            // One that is missing or faulty is reported by the statement that needs it.
            let function = self.function(&scope, &name).ok()??;
            match parse_expr(&format!("{}()", function.name)) {
                Ok(Expr::Function(named)) => Some(named.name),
                _ => None,
            }
        };
        if !contract.expressions().any(|sql| any_expr(&sql.expr, |expr| full_name(expr).is_some()))
        {
            return contract;
        }
        for sql in Arc::make_mut(&mut contract).expressions_mut() {
            edit_exprs(&mut sql.expr, |expr| {
                if let (Some(name), Expr::Function(call)) = (full_name(expr), expr) {
                    call.name = name;
                }
            });
        }
        contract
    }

    /// A two-part name there holds in every catalog, and a one-part name wherever it is so written.
    fn declared(&self, name: &TableName, written: usize) -> Result<Option<&DeclaredFunction>> {
        let parts = name.parts();
        let spellings = [&parts[..], &parts[1..], &parts[2..]];
        let spellings = &spellings[..if written == 1 { 3 } else { 2 }];
        spellings.iter().find_map(|name| self.project.function(name).transpose()).transpose()
    }

    fn stored_function(&self, name: &TableName) -> Result<Option<Function>> {
        let Some(record) = find(&self.stored.objects().functions, &key(name)) else {
            return Ok(None);
        };
        let FunctionRecord { sql, scope, owner } = record.clone();
        let statement = parse_script(Source::new(name.to_string(), sql))?.pop();
        if let Some(StatementKind::Catalog(change)) = statement.map(|statement| statement.kind)
            && let CatalogChange::CreateFunction(create) = *change
        {
            return Ok(Some(Function::new(
                name.to_name(),
                &create,
                scope,
                Origin::Stored { owner },
            )));
        }
        Err(Diagnostic::error(
            Code::Catalog,
            format!("the record of the function {name} is damaged"),
        )
        .help("create it again with CREATE OR REPLACE FUNCTION"))
    }

    pub fn is_temporary_function(&self, name: &str) -> bool {
        self.temporary_functions.contains_key(&name.to_lowercase())
    }

    /// The names of all SQL functions.
    pub fn function_names(&self) -> Vec<String> {
        self.functions().map(|name| name.to_string()).collect()
    }

    /// In lower case.
    pub fn functions(&self) -> impl Iterator<Item = Name> {
        let declared = self.project.functions().map(|function| {
            Name::new(function.definition.name.parts.iter().map(|part| part.to_lowercase()))
        });
        let stored =
            stored::named(&self.stored.objects().functions).map(|(name, _)| name.to_name());
        declared.chain(stored).chain(self.temporary_functions.values().map(|f| f.name.clone()))
    }

    /// Returns the function's name, or `None` if `IF NOT EXISTS` found one.
    pub async fn create_function(&mut self, create: &CreateFunction) -> Result<Option<Name>> {
        let full = self.scope.qualify(&create.name)?;
        if create.mode == CreateMode::IfNotExists && self.declared(&full, 1)?.is_some() {
            return Ok(None);
        }
        self.refuse_declared(&full, &create.name)?;
        if create.temporary {
            let name = Name::new([temporary_name(&create.name, "function")?]);
            let exists = self.temporary_functions.contains_key(&full.name);
            if !goes_ahead(create.mode, exists, "function", &name)? {
                return Ok(None);
            }
            let function =
                Function::new(name.clone(), create, self.scope.clone(), Origin::Temporary);
            Arc::make_mut(&mut self.temporary_functions).insert(full.name, Arc::new(function));
            return Ok(Some(name));
        }
        let (scope, owner) = (self.scope.stored(), self.project.principal().user.clone());
        let origin = Origin::Stored { owner: owner.clone() };
        let sql = Function::new(full.to_name(), create, scope.clone(), origin).to_sql();
        let record = FunctionRecord { sql, scope, owner };
        let decide = |catalog: &Catalog| {
            let exists = find(&catalog.stored.objects().functions, &key(&full)).is_some();
            match goes_ahead(create.mode, exists, "function", &full.to_name())? {
                true => catalog.set_function(&full, Some(record.clone())),
                false => Ok(Objects::default()),
            }
        };
        Ok(self.change(decide).await?.then(|| full.to_name()))
    }

    /// Returns the name of the function that was dropped.
    pub async fn drop_function(&mut self, name: &Name, temporary: bool) -> Result<Option<Name>> {
        let full = self.scope.qualify(name)?;
        let is_temporary =
            name.parts.len() == 1 && self.temporary_functions.contains_key(&full.name);
        let is_stored = find(&self.stored.objects().functions, &key(&full)).is_some();
        if temporary || (is_temporary && !is_stored) {
            let name = temporary_name(name, "function")?;
            return Ok(Arc::make_mut(&mut self.temporary_functions)
                .remove(&name)
                .map(|f| f.name.clone()));
        }
        if !is_stored {
            self.refuse_declared(&full, name)?;
        }
        let decide =
            |catalog: &Catalog| match find(&catalog.stored.objects().functions, &key(&full)) {
                Some(_) => catalog.set_function(&full, None),
                None => Ok(Objects::default()),
            };
        Ok(self.change(decide).await?.then(|| full.to_name()))
    }

    fn refuse_declared(&self, full: &TableName, written: &Name) -> Result<()> {
        let Some(declared) = self.declared(full, 1)? else { return Ok(()) };
        let (name, file) = (&declared.definition.name, &declared.span.source.name);
        let message = format!(
            "the function {name} is declared among the contracts, so SQL cannot replace, shadow or drop it"
        );
        Err(Diagnostic::error(Code::Permission, message)
            .near(written.span)
            .label(declared.span.clone(), "declared here")
            .help(format!("change it in {file}, or choose another name")))
    }

    /// Only its creator may replace or drop a function, or hide it from the masks that use it.
    pub(super) fn set_function(
        &self,
        name: &TableName,
        record: Option<FunctionRecord>,
    ) -> Result<Objects> {
        let [_, schema, last] = name.parts();
        let hidden = [
            TableName::new(super::scope::MAIN, schema, last),
            Scope::default().qualify(&Name::new([last]))?,
        ];
        let hidden = hidden.iter().filter(|_| record.is_some());
        for other in [name].into_iter().chain(hidden) {
            if let Some(FunctionRecord { owner, .. }) =
                find(&self.stored.objects().functions, &key(other))
                && !self.project.principal().is(owner)
            {
                return Err(Diagnostic::error(
                    Code::Permission,
                    format!("the function {other} belongs to {owner}"),
                )
                .help(format!("ask {owner} to change it, or choose another name")));
            }
        }
        Ok(Objects { functions: [(key(name), record)].into(), ..Objects::default() })
    }
}
