//! `*`, `t.*` and `s.*`, and what `EXCEPT` takes from them.

use arrow::datatypes::DataType;
use itertools::Itertools;

use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::query::relation::Visibility;
use crate::query::scope::{Clause, Scope};
use crate::query::{Attribute, Planner, invalid};
use crate::spark::{self, Typed};
use crate::syntax::Name;
use crate::types::type_name;

impl Planner<'_> {
    /// The columns of `*` or `t.*`, or the fields of `s.*`.
    pub(super) fn star(&mut self, qualifier: &[String], scope: &Scope) -> Result<Vec<Attribute>> {
        let parts = qualifier.iter().map(String::as_str).collect_vec();
        let columns = scope.star(&parts);
        if !columns.is_empty() {
            return Ok(columns.into_iter().cloned().collect());
        }
        if parts.is_empty() {
            return Err(invalid("`*` has no columns to stand for here").help("add a FROM clause"));
        }
        if scope.find(&parts)?.is_none() {
            let tables = scope.columns.iter().filter_map(|column| column.qualifier.last()).unique();
            let message =
                format!("there is no table or struct `{}` in this query", parts.join("."));
            let help = did_you_mean(&parts.join("."), tables);
            return Err(Diagnostic::error(Code::UnknownTable, message).maybe_help(help));
        }
        fields(&self.resolve(&parts, scope)?, &parts.join("."))
    }

    /// Like [`Self::star`], but for the columns and fields that `EXCEPT` names.
    pub(in crate::query) fn star_but(
        &mut self,
        qualifier: &[String],
        except: &[Name],
        scope: &Scope,
    ) -> Result<Vec<Attribute>> {
        except.iter().try_fold(self.star(qualifier, scope)?, |columns, name| {
            let parts = name.parts.iter().map(String::as_str).collect_vec();
            without(columns, &parts).map_err(|error| error.near(name.span))
        })
    }
}

/// The fields of a struct, which was written as `name`.
pub fn fields(value: &Typed, name: &str) -> Result<Vec<Attribute>> {
    match &value.ty {
        DataType::Struct(fields) if !spark::is_interval(&value.ty) => {
            let fields = fields.iter().enumerate();
            fields
                .map(|(at, field)| {
                    Ok(Attribute::new(field.name(), spark::field_at(value.clone(), at)?))
                })
                .collect()
        }
        other => Err(Diagnostic::error(
            Code::TypeMismatch,
            format!("`{name}` is {}, which has no fields", type_name(other)),
        )),
    }
}

/// The columns but for one, or but for a field of one.
fn without(mut columns: Vec<Attribute>, path: &[&str]) -> Result<Vec<Attribute>> {
    columns =
        columns.into_iter().map(|column| column.with_visibility(Visibility::Visible)).collect();
    let scope = Scope::new(&columns, None, Clause::plain("EXCEPT"));
    let found = scope.find(path)?.ok_or_else(|| scope.unknown(path))?;
    let at =
        columns.iter().position(|column| std::ptr::eq(column, found.attribute)).unwrap_or_default();
    let rest = &path[found.parts..];
    if rest.is_empty() {
        columns.remove(at);
        return Ok(columns);
    }
    let kept = without(fields(&columns[at].value, &columns[at].name)?, rest)?;
    // As in Spark, a struct that was NULL becomes one of NULLs.
    columns[at].value =
        spark::make_struct(kept.into_iter().map(|field| (field.name, field.value)).collect())?;
    Ok(columns)
}
