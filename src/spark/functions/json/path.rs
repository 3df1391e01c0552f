//! The paths of `get_json_object`: `$.a.b[0]`, `$['a b']`, `$.a[*].b`.

use crate::diagnostic::{Diagnostic, Result};
use crate::spark::value::json::Json;
use crate::spark::value::quoted;
use crate::spark::value::scanner::Scanner;

pub struct Path(Vec<Step>);

enum Step {
    Key(String),
    Index(usize),
    Each,
}

impl Path {
    /// A malformed path is no error: it finds nothing.
    pub fn parse(text: &str) -> Result<Option<Path>> {
        if text.contains("[*][*]") {
            return Err(Diagnostic::unsupported(format_args!(
                "[*][*] in the JSON path {}",
                quoted(text)
            ))
            .help("read the arrays with from_json, and flatten them"));
        }
        let mut text = Scanner(text);
        let is_rooted = text.eat('$');
        let steps = std::iter::from_fn(|| (!text.is_done()).then(|| step(&mut text)))
            .collect::<Option<_>>();
        Ok(steps.filter(|_| is_rooted).map(Path))
    }

    /// A string's own text, or any other value as JSON.
    pub fn find(&self, json: &Json) -> Option<String> {
        find(json, &self.0, false)
    }
}

fn step(text: &mut Scanner) -> Option<Step> {
    let name_before = |text: &mut Scanner, ends: [char; 2]| {
        let (name, rest) = text.0.split_at(text.0.find(ends).unwrap_or(text.0.len()));
        text.0 = rest;
        Some(name.trim_start())
            .filter(|name| !name.is_empty() && !name.starts_with('*'))
            .map(|name| Step::Key(name.into()))
    };
    if text.eat('.') {
        name_before(text, ['.', '['])
    } else if text.eat_word("['") {
        name_before(text, ['\'', '?']).filter(|_| text.eat_word("']"))
    } else if text.eat_word("[*]") {
        Some(Step::Each)
    } else {
        text.eat('[')
            .then(|| text.number(1..=18))?
            .filter(|_| text.eat(']'))
            .map(|index| Step::Index(index as usize))
    }
}

/// Under a `[*]`, or just before one, strings keep their quotes and one result keeps its brackets.
fn find(json: &Json, steps: &[Step], within_each: bool) -> Option<String> {
    let Some((step, rest)) = steps.split_first() else {
        return Some(if within_each { json.to_json() } else { json.to_text().into_owned() });
    };
    match (step, json) {
        (Step::Key(name), Json::Object(members)) => (members.iter())
            .filter(|(key, value)| key == name && !matches!(value, Json::Null))
            .find_map(|(_, value)| find(value, rest, within_each)),
        (Step::Index(index), Json::Array(items)) => {
            find(items.get(*index)?, rest, within_each || matches!(rest.first(), Some(Step::Each)))
        }
        (Step::Each, Json::Array(items)) => {
            let mut found: Vec<_> =
                items.iter().filter_map(|item| find(item, rest, true)).collect();
            if found.len() > usize::from(!within_each) {
                Some(format!("[{}]", found.join(",")))
            } else {
                found.pop()
            }
        }
        _ => None,
    }
}
