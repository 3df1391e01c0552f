//! YAML, with a bound on what its aliases may expand to.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

use super::{Entry, MAX_DEPTH, Node, Value, span_near, unparsed};
use crate::diagnostic::{Result, Source, Span};

/// How many values the aliases of one file may stand for, together.
const MAX_ALIASED_VALUES: usize = 100_000;

impl Node {
    pub fn from_yaml(source: &Arc<Source>) -> Result<Node> {
        let options = serde_saphyr::options! {
            // `NO` is a country, and `on` a word.
            strict_booleans: true,
            with_snippet: false,
            budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES },
        };
        match serde_saphyr::from_str_with_options(&source.text, options) {
            Ok(yaml) => Ok(node(source, yaml)),
            Err(error) => {
                let place = span(source, error.location().unwrap_or(Location::UNKNOWN));
                let text = error.to_string();
                let cause = text.split(" at line ").next().unwrap_or_default();
                let help = if cause.contains("alias") || error.budget_breach().is_some() {
                    "write the values out, with fewer aliases and levels"
                } else {
                    "indent with spaces, and quote a value that holds `: ` or starts with `{`"
                };
                Err(unparsed(
                    &place,
                    format!("{} cannot be read as YAML: {cause}", source.name),
                    help,
                ))
            }
        }
    }
}

fn span(source: &Arc<Source>, location: Location) -> Span {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    span_near(source, start..start + location.span().byte_len().unwrap_or(0) as usize)
}

fn node(source: &Arc<Source>, yaml: Spanned<Yaml>) -> Node {
    let place = span(source, yaml.defined);
    let value = match yaml.value {
        // The text has the digits as written: `007` and `0.10` keep their zeros.
        Yaml::Number => Value::Number(place.text().to_string()),
        Yaml::Scalar(value) => value,
        Yaml::List(items) => {
            Value::List(items.into_iter().map(|item| node(source, item)).collect())
        }
        Yaml::Map(entries) => Value::Map(
            entries
                .into_iter()
                .map(|(key, value)| Entry {
                    span: span(source, key.defined),
                    key: key.value,
                    node: node(source, value),
                })
                .collect(),
        ),
    };
    Node { value, span: place }
}

enum Yaml {
    Number,
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Flag(flag)))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Yaml, E> {
        Ok(Yaml::Number)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Text(text.to_string())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Yaml::Map)
    }
}
