//! JSON, read one level at a time: serde_json hands over each value's own text, and with it its place.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Entry, MAX_DEPTH, Node, Value, fault, span_near, unparsed};
use crate::diagnostic::{Diagnostic, Result, Source, Span};

impl Node {
    pub fn from_json(source: &Arc<Source>) -> Result<Node> {
        Json { source, outline: false }.document()
    }

    /// The top level alone, which is much quicker. Lists and objects beneath it come out empty.
    pub fn outline_of_json(source: &Arc<Source>) -> Result<Node> {
        Json { source, outline: true }.document()
    }
}

struct Json<'a> {
    source: &'a Arc<Source>,
    outline: bool,
}

impl<'a> Json<'a> {
    fn document(&self) -> Result<Node> {
        let raw =
            serde_json::from_str(&self.source.text).map_err(|error| self.malformed(&error))?;
        self.node(raw, 0)
    }

    fn node(&self, raw: &'a RawValue, depth: usize) -> Result<Node> {
        let span = self.span(raw);
        if depth > MAX_DEPTH {
            let start = span.range.start;
            let message = format!("the JSON nests more than {MAX_DEPTH} levels deep");
            return Err(fault(&span_near(self.source, start..start + 1), message));
        }
        let skipped = self.outline && depth > 0;
        let value = match raw.get().chars().next() {
            Some('{') if skipped => Value::Map(Vec::new()),
            Some('[') if skipped => Value::List(Vec::new()),
            Some('{') => {
                let Members(members) = self.parse(raw)?;
                let entries = members.into_iter().map(|(key, value)| {
                    let node = self.node(value, depth + 1)?;
                    Ok(Entry { key: self.parse(key)?, span: self.span(key), node })
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
            Some('[') => {
                let items: Vec<&RawValue> = self.parse(raw)?;
                let nodes = items.into_iter().map(|item| self.node(item, depth + 1));
                Value::List(nodes.collect::<Result<_>>()?)
            }
            Some('"') => Value::Text(self.parse(raw)?),
            Some('t' | 'f') => Value::Flag(raw.get() == "true"),
            Some('n') => Value::Null,
            _ => Value::Number(raw.get().to_string()),
        };
        Ok(Node { value, span })
    }

    fn parse<T: Deserialize<'a>>(&self, raw: &'a RawValue) -> Result<T> {
        serde_json::from_str(raw.get()).map_err(|error| fault(&self.span(raw), self.cause(&error)))
    }

    fn span(&self, raw: &RawValue) -> Span {
        let start = raw.get().as_ptr().addr() - self.source.text.as_ptr().addr();
        self.source.span(start..start + raw.get().len())
    }

    fn cause(&self, error: &serde_json::Error) -> String {
        let text = error.to_string();
        let cause = text.split(" at line ").next().unwrap_or_default();
        format!("{} is not valid JSON: {cause}", self.source.name)
    }

    fn malformed(&self, error: &serde_json::Error) -> Diagnostic {
        let text = &self.source.text;
        let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let span = span_near(self.source, at..at + 1);
        let after_comma = text[..span.range.start].trim_end().ends_with(',');
        let help = match span.text() {
            _ if text.trim().is_empty() => "the file is empty: fill it, or remove it",
            _ if error.is_eof() => "close every string, [ and { that the file opens",
            "]" | "}" if after_comma => "remove the comma before it: JSON allows no trailing comma",
            "/" | "#" => "JSON has no comments: put remarks in a \"_doc\" field",
            "'" | "“" | "”" | "‘" | "’" => "JSON needs straight double quotes: \"",
            _ if error.to_string().contains("escape") => "write a backslash twice: \\\\",
            _ => "look for a missing comma, quote or bracket just before this place",
        };
        unparsed(&span, self.cause(error), help)
    }
}

/// An object's keys and values in order, repeats included.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
