//! TOML, whose parser keeps the places itself.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entry, Node, Value, span_near, unparsed};
use crate::diagnostic::{Result, Source};

impl Node {
    pub fn from_toml(source: &Arc<Source>) -> Result<Node> {
        let table = DeTable::parse(&source.text).map_err(|error| {
            let span = span_near(source, error.span().unwrap_or_default());
            let help = if error.message().contains("escape") {
                "write a Windows path with / or in single quotes"
            } else {
                "each line is `key = \"value\"`, `key = [..]` or a `[section]`"
            };
            unparsed(&span, format!("{} is not valid TOML: {}", source.name, error.message()), help)
        })?;
        Ok(Node { value: map(source, table.get_ref()), span: source.span(0..source.text.len()) })
    }
}

fn map(source: &Arc<Source>, table: &DeTable) -> Value {
    let entries = table.iter().map(|(key, value)| Entry {
        key: key.get_ref().to_string(),
        span: span_near(source, key.span()),
        node: node(source, value),
    });
    Value::Map(entries.collect())
}

fn node(source: &Arc<Source>, spanned: &Spanned<DeValue>) -> Node {
    let span = span_near(source, spanned.span());
    let value = match spanned.get_ref() {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Integer(_) | DeValue::Float(_) | DeValue::Datetime(_) => {
            Value::Number(span.text().to_string())
        }
        DeValue::Array(items) => Value::List(items.iter().map(|item| node(source, item)).collect()),
        DeValue::Table(table) => map(source, table),
    };
    Node { value, span }
}
