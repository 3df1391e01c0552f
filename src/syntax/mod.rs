//! Text to typed statements.
//!
//! A script is cut into notebook cells, a cell into lexemes, and the lexemes into statements at
//! each semicolon. A statement's lexemes become tokens, which is where variables get their values,
//! so that a value is never read as SQL. The parser follows Spark's grammar, which `grammar/`
//! spells out, and builds queries and expressions in sqlparser's syntax tree.

mod grammar;
mod identifier;
mod lexer;
mod name;
mod notebook;
mod parser;
mod print;
mod script;
mod statement;
mod summary;
#[cfg(test)]
mod tests;
mod token;
mod variables;
mod walk;

pub use grammar::{keywords, statement_help, statement_names};
pub use lexer::{LexemeKind, lexemes};
pub use name::Name;
use parser::Parser;
pub use parser::select_of;
pub use print::{quote_name, quote_string, to_sql};
pub use script::{is_complete, parse_each, parse_generated, parse_script};
use sqlparser::ast::{DataType, ExceptSelectItem, Expr, Query};
pub use statement::*;
pub use summary::blank_literals;
pub use variables::Variables;
pub use walk::{any_expr, each_expr, edit_exprs, has_subquery, walk};

use crate::diagnostic::Result;
use crate::types::{Field, SqlType};

/// An expression that stands in no script, such as a contract's check. Its nodes have no spans.
pub fn parse_expr(text: &str) -> Result<Expr> {
    parse_fragment(text, |parser| parser.expr())
}

/// A query that stands in no script, such as a stored view. Its nodes have no spans.
pub fn parse_query(text: &str) -> Result<Query> {
    parse_fragment(text, |parser| parser.query()).map(|query| *query)
}

/// A name such as ``silver.`my shop`.sales``.
pub fn parse_name(text: &str) -> Result<Name> {
    parse_fragment(text, |parser| parser.path()).map(|parts| Name::from(parts.as_slice()))
}

/// A type such as `ARRAY<DECIMAL(9,2)>`.
pub fn parse_type(text: &str) -> Result<SqlType> {
    parse_fragment(text, |parser| parser.sql_type())
}

/// Columns such as `a INT, b STRING NOT NULL`, or the fields of `STRUCT<a: INT>`.
pub fn parse_columns(ddl: &str) -> Result<Vec<Field>> {
    parse_fragment(ddl, |parser| parser.schema())
}

/// The `schemaHints` of `read_files`.
pub fn parse_hints(ddl: &str) -> Result<Vec<(Vec<String>, Field)>> {
    parse_fragment(ddl, |parser| parser.hints())
}

/// The type in a cast or a typed literal.
pub fn sql_type(ty: &DataType) -> Result<SqlType> {
    parse_type(&ty.to_string())
}

/// The columns in `* EXCEPT (..)`.
pub fn excepted(except: &ExceptSelectItem) -> Vec<Name> {
    // The tree has room for one identifier each, so the parser puts `s.id` there as SQL text.
    let names = std::iter::once(&except.first_element).chain(&except.additional_elements);
    names
        .map(|ident| match parse_name(&ident.value) {
            Ok(name) if ident.quote_style.is_none() => Name { span: ident.span, ..name },
            _ => Name::from(std::slice::from_ref(ident)),
        })
        .collect()
}

/// The qualifier and the columns of a `t.* EXCEPT (..)` among arguments.
pub fn star_except(expr: &Expr) -> Option<(Vec<String>, Vec<Name>)> {
    let Expr::BinaryOp { left, op: _, right } = expr else { return None };
    let Expr::Tuple(columns) = &**right else { return None };
    let qualifier = match &**left {
        Expr::Wildcard(_) => Vec::new(),
        Expr::QualifiedWildcard(qualifier, _) => Name::from(qualifier).parts,
        _ => return None,
    };
    let name = |column: &Expr| match column {
        Expr::Identifier(name) => Some(Name::from(std::slice::from_ref(name))),
        Expr::CompoundIdentifier(parts) => Some(Name::from(parts.as_slice())),
        _ => None,
    };
    Some((qualifier, columns.iter().map(name).collect::<Option<_>>()?))
}

fn parse_fragment<T>(text: &str, parse: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let tokens = variables::without_variables(text)?;
    let mut parser = Parser::new(&tokens);
    let parsed = parse(&mut parser)?;
    parser.expect_end()?;
    Ok(parsed)
}
