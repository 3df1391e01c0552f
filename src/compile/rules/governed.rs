//! A write to a table with no contract is refused, unless the project or the run allows it.

use itertools::Itertools;
use sqlparser::ast::{Query, SetExpr};

use crate::compile::{Policy, Target};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::syntax::{
    CreateMode, CreateSource, CreateTable, Insert, Name, Upsert, Write, WriteKind, parse_name,
    quote_name, to_sql,
};

/// A longer query is left out of the help.
const LONGEST_QUOTED: usize = 200;

pub fn screen(write: &Write, target: &Target, policy: &Policy) -> Result<()> {
    match &write.kind {
        // If a table is there it only gets a name, which is no write.
        WriteKind::Create(CreateTable {
            location: Some(_),
            source: CreateSource::Empty,
            mode: CreateMode::Create | CreateMode::IfNotExists,
            ..
        }) => Ok(()),
        _ => check(write, target, policy),
    }
}

pub fn check(write: &Write, target: &Target, policy: &Policy) -> Result<()> {
    if is_writable(target, policy) {
        return Ok(());
    }
    let source = target.live().is_none().then(|| contract_source(&write.kind));
    Err(refusal(target, source).near(write.table.span))
}

/// This rule alone, for the statements that change a table without a writer call.
pub fn require_contract(target: &Target, policy: &Policy) -> Result<()> {
    if is_writable(target, policy) { Ok(()) } else { Err(refusal(target, None)) }
}

fn is_writable(target: &Target, policy: &Policy) -> bool {
    target.contract.is_some() || policy.ungoverned
}

fn refusal(target: &Target, source: Option<String>) -> Diagnostic {
    let table = target.name;
    let source = source.unwrap_or_else(|| format!("FROM {table}"));
    let folder = parse_name(table).ok().and_then(|name| {
        name.path()?.rsplit(['/', '\\']).find(|part| !part.is_empty()).map(quote_name)
    });
    let name = folder.as_deref().unwrap_or(table);
    Diagnostic::error(Code::NoContract, format!("{table} has no contract")).help(format!(
        "give it one: CREATE CONTRACT {name} {source}\n\
         or write it without: pass --allow-ungoverned, or list it under `ungoverned` in writ.toml"
    ))
}

/// What `CREATE CONTRACT` could take the columns of a table from, before that table exists.
fn contract_source(write: &WriteKind) -> String {
    let query = match write {
        WriteKind::CopyInto(copy) => {
            return format!("FROM {}", Name::new([&copy.format, &copy.path]));
        }
        WriteKind::Create(create) => created_columns(create),
        WriteKind::Insert(Insert { query, .. }) | WriteKind::Upsert(Upsert { query, .. }) => {
            (!matches!(*query.body, SetExpr::Values(_))).then(|| quoted(query))
        }
        WriteKind::Merge(merge) => Some(quoted(&merge.source)),
        _ => None,
    };
    format!("AS {}", query.as_deref().unwrap_or("SELECT .."))
}

fn created_columns(create: &CreateTable) -> Option<String> {
    match &create.source {
        CreateSource::Like(table) | CreateSource::Clone { table, as_of: _ } => {
            Some(format!("SELECT * FROM {table}"))
        }
        CreateSource::Query(query) => Some(quoted(query)),
        CreateSource::Empty if create.columns.is_empty() => None,
        CreateSource::Empty => {
            let mut columns = create.columns.iter().map(|column| {
                format!("CAST(NULL AS {}) AS {}", column.ty, quote_name(&column.name.value))
            });
            Some(format!("SELECT {}", columns.join(", ")))
        }
    }
}

fn quoted(query: &Query) -> String {
    let sql = to_sql(query);
    if sql.len() > LONGEST_QUOTED { "<the query>".into() } else { sql }
}
