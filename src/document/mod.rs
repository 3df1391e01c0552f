//! JSON, YAML and TOML as one tree, in which every value knows its place in the file.
//!
//! Contracts and settings are read from this tree rather than through serde, so that one pass
//! finds every fault of a file, and each can point at its own text.

mod json;
mod text;
mod toml;
mod yaml;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

pub use text::{decode_text, read_text};

use crate::diagnostic::{Code, Diagnostic, Result, Severity, Source, Span, did_you_mean, listed};

/// How deep a document may nest.
const MAX_DEPTH: usize = 64;

/// A value and its place.
#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Flag(bool),
    /// As written.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

/// A key, its place, and its value.
#[derive(Debug, Clone)]
pub struct Entry {
    pub key: String,
    pub span: Span,
    pub node: Node,
}

impl Node {
    /// The value under `key`. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(entries) = &self.value else { return None };
        let entry = entries.iter().find(|entry| entry.key == key)?;
        (!matches!(entry.node.value, Value::Null)).then_some(&entry.node)
    }

    pub fn require(&self, key: &str, what: &str) -> Result<&Node> {
        self.get(key).ok_or_else(|| {
            // The opening of the object is enough, and the whole of it could fill the screen.
            let first_line = self.span.text().lines().next().unwrap_or_default();
            let start = self.span.range.start;
            fault(
                &self.span.source.span(start..start + first_line.len()),
                format!("{what} needs `{key}`"),
            )
            .help(format!("add the field `{key}`"))
        })
    }

    /// An error that points at this value.
    pub fn fault(&self, message: impl Into<String>) -> Diagnostic {
        fault(&self.span, message)
    }

    pub fn expected(&self, wanted: &str) -> Diagnostic {
        let found = match &self.value {
            Value::Null => "null",
            Value::Flag(_) => "true or false",
            Value::Number(_) => "a number",
            Value::Text(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "an object",
        };
        self.fault(format!("expected {wanted}, found {found}"))
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected("a string").help("write it in double quotes")),
        }
    }

    /// A string, number or flag, as text.
    pub fn scalar(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Ok(text),
            Value::Flag(flag) => Ok(if *flag { "true" } else { "false" }),
            _ => Err(self.expected("a string, a number, true or false")),
        }
    }

    /// True or false, with or without quotes.
    pub fn flag(&self) -> Result<bool> {
        let flag = self.scalar().ok().and_then(|text| text.trim().to_lowercase().parse().ok());
        flag.ok_or_else(|| self.expected("true or false"))
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ => Err(self.expected("a list").help("put it in brackets: [..]")),
        }
    }

    pub fn entries(&self) -> Result<&[Entry]> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ => Err(self.expected("an object")),
        }
    }

    /// The one of `choices` that this text names, in any case and spacing.
    pub fn choice<'a>(&self, what: &str, choices: &[&'a str]) -> Result<&'a str> {
        let text = self.text()?;
        let plain = |text: &str| text.replace([' ', '_'], "").to_lowercase();
        let found = choices.iter().find(|choice| plain(choice) == plain(text));
        found.copied().ok_or_else(|| unknown(&self.span, what, text, choices))
    }
}

/// The faults and warnings of one file, gathered so that all can be shown at once.
#[derive(Debug, Default)]
pub struct Problems(pub Vec<Diagnostic>);

impl Problems {
    pub fn add(&mut self, problem: Diagnostic) {
        self.0.push(problem);
    }

    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.add(problem)).ok()
    }

    pub fn first_error(&self) -> Option<&Diagnostic> {
        self.0.iter().find(|problem| problem.severity == Severity::Error)
    }

    /// Reads the field `key`, if it is there.
    pub fn optional<'a, T>(
        &mut self,
        node: &'a Node,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T>,
    ) -> Option<T> {
        self.keep(read(node.get(key)?))
    }

    /// The items of the list `key`, if it is there.
    pub fn items<'a>(&mut self, node: &'a Node, key: &str) -> &'a [Node] {
        self.optional(node, key, Node::list).unwrap_or_default()
    }

    /// The entries of an object, none of whose keys may repeat.
    pub fn entries<'a>(&mut self, node: &'a Node) -> Option<&'a [Entry]> {
        let entries = self.keep(node.entries())?;
        let mut seen = HashSet::new();
        for entry in entries.iter().filter(|entry| !seen.insert(&entry.key)) {
            self.add(
                fault(&entry.span, format!("`{}` is given twice", entry.key))
                    .help("keep one of them"),
            );
        }
        Some(entries)
    }

    /// Checks that `node` is an object with no field outside `known`. `_doc` is for remarks.
    pub fn fields(&mut self, node: &Node, known: &[&str]) -> Option<()> {
        for entry in self.entries(node)? {
            if entry.key != "_doc" && !known.contains(&entry.key.as_str()) {
                self.add(unknown(&entry.span, "field", &entry.key, known));
            }
        }
        Some(())
    }
}

/// An error at a place in a file. Those who read settings change its code.
pub fn fault(span: &Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Contract, message).label(span.clone(), "")
}

/// An error for a name that is none of `known`, which offers the nearest, or else all of them.
pub fn unknown(span: &Span, what: &str, name: &str, known: &[impl AsRef<str>]) -> Diagnostic {
    let known = || known.iter().map(AsRef::as_ref);
    let all = || match known().count() {
        1..=30 => Some(format!("use one of {}", listed(known()))),
        _ => None,
    };
    fault(span, format!("unknown {what} `{name}`"))
        .maybe_help(did_you_mean(name, known()).or_else(all))
}

/// The error for a file that cannot be parsed. What a paste from a web page leaves goes before `help`.
fn unparsed(span: &Span, message: String, help: &str) -> Diagnostic {
    let text = &span.source.text;
    let line = text.lines().nth(span.line_and_column().0 - 1).unwrap_or_default();
    fault(span, message).help(if text.trim_start().starts_with("```") {
        "remove the lines with ``` around the text"
    } else if line.contains('\u{a0}') {
        "this line has a no-break space: type a plain space in its place"
    } else {
        help
    })
}

/// The span of `range`, moved to the nearest characters' boundaries: parsers count bytes.
fn span_near(source: &Arc<Source>, range: Range<usize>) -> Span {
    let start = source.text.floor_char_boundary(range.start);
    source.span(start..source.text.ceil_char_boundary(range.end).max(start))
}
