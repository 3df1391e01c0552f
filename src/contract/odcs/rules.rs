//! ODCS's bounds and quality rules, as checks.
//!
//! The standard counts the rows that break a rule. So a rule is a check if that count must be zero,
//! and if one row is enough to tell. NULL breaks only the rules that are about it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{PROPERTY_FIELDS, map, physical_name, text};
use crate::contract::{Environment, Sql};
use crate::diagnostic::{Result, Severity};
use crate::document::{Entry, Node, Problems, Value};
use crate::syntax::{quote_name, quote_string};

const NOT_ON_A_ROW: &str = "it is not a condition on one row";
const NOT_THE_KEY: &str = "only the primary key is kept unique";

/// A rule as a condition, or else why it is not enforced. An empty condition holds already.
type Translated = std::result::Result<String, &'static str>;

/// What a rule speaks of: a column, or something nested in one.
#[derive(Default, Clone)]
pub struct Subject {
    /// Its names from the column down. Empty for the table.
    path: Vec<String>,
    sql: String,
    /// What stands before and after a condition on `sql`, to make it a condition on the row.
    around: (String, String),
}

pub struct Rules<'a> {
    table: String,
    /// In lower case.
    key: BTreeSet<String>,
    problems: &'a mut Problems,
    checks: Vec<Node>,
    /// How often each check's name has been used.
    names: HashMap<String, usize>,
}

impl Subject {
    fn field(&self, name: &str) -> Subject {
        let sql = if self.path.is_empty() {
            quote_name(name)
        } else {
            format!("{}.{}", self.sql, quote_name(name))
        };
        Subject {
            path: [&self.path[..], &[name.to_string()]].concat(),
            sql,
            around: self.around.clone(),
        }
    }

    /// Each element of `array`, which is this or comes from it.
    fn elements(&self, array: &str, name: &str) -> Subject {
        let sql = format!("_e{}", self.path.len());
        let (before, after) = &self.around;
        let around = (
            format!("{before}{} IS NULL OR forall({array}, {sql} -> ", self.sql),
            format!("){after}"),
        );
        Subject { sql, around, ..self.field(name) }
    }

    fn unless_null(&self, condition: String) -> Translated {
        Ok(format!("{} IS NULL OR {condition}", self.sql))
    }
}

impl<'a> Rules<'a> {
    pub fn new(table: &str, key: BTreeSet<String>, problems: &'a mut Problems) -> Self {
        Self { table: table.to_string(), key, problems, checks: Vec::new(), names: HashMap::new() }
    }

    pub fn into_checks(self) -> Vec<Node> {
        self.checks
    }

    pub fn of_object(&mut self, object: &Node) {
        self.quality(object, &Subject::default());
    }

    pub fn of_property(&mut self, property: &Node, parent: &Subject) {
        let Ok(name) = physical_name(property, "").and_then(Node::scalar) else { return };
        let subject = parent.field(name);
        if !parent.path.is_empty() {
            self.problems.fields(property, PROPERTY_FIELDS);
            if let Some(required) = self.flag(property, "required") {
                let condition = parent.unless_null(format!("{} IS NOT NULL", subject.sql));
                self.add(required, "required", &subject, Ok(condition));
            }
        }
        self.of_value(property, &subject);
    }

    fn of_value(&mut self, property: &Node, subject: &Subject) {
        if let Some(unique) = self.flag(property, "unique") {
            self.add(unique, "unique", subject, Ok(self.uniqueness([subject.path.join(".")])));
        }
        if let Some(values) = property.get("enum") {
            let condition =
                literals(values).map(|values| subject.unless_null(is_one_of(subject, &values)));
            self.add(values, "enum", subject, condition);
        }
        if let Some(options) = property.get("logicalTypeOptions") {
            let is_text = property
                .get("logicalType")
                .is_some_and(|ty| ty.text().is_ok_and(|ty| ty == "string"));
            for entry in self.problems.entries(options).unwrap_or_default() {
                self.add(&entry.node, &entry.key, subject, bound(entry, options, is_text, subject));
            }
        }
        self.quality(property, subject);
        for field in self.problems.items(property, "properties") {
            self.of_property(field, subject);
        }
        let side = |side| property.get("map").and_then(|map| map.get(side));
        for (name, element, array) in [
            ("items", property.get("items"), subject.sql.clone()),
            ("key", side("key"), format!("map_keys({})", subject.sql)),
            ("value", side("value"), format!("map_values({})", subject.sql)),
        ] {
            let Some(element) = element else { continue };
            let each = subject.elements(&array, name);
            self.problems.fields(element, PROPERTY_FIELDS);
            if let Some(required) = self.flag(element, "required") {
                self.add(required, "required", &each, Ok(Ok(format!("{} IS NOT NULL", each.sql))));
            }
            self.of_value(element, &each);
        }
    }

    /// The flag's node, if it is true.
    fn flag<'n>(&mut self, node: &'n Node, key: &str) -> Option<&'n Node> {
        node.get(key).filter(|flag| self.problems.keep(flag.flag()) == Some(true))
    }

    fn quality(&mut self, owner: &Node, subject: &Subject) {
        for relationship in self.problems.items(owner, "relationships") {
            self.add(relationship, "relationship", subject, Ok(Err(NOT_ON_A_ROW)));
        }
        for rule in self.problems.items(owner, "quality") {
            let says = |key| rule.get(key).and_then(|node| node.scalar().ok());
            let metric = says("metric").or(says("rule"));
            let condition = rule.entries().and_then(|_| match (metric, says("query")) {
                (Some(metric), _) => self.library(rule, metric, subject),
                (None, Some(query)) if must_be_zero(rule) => Ok(self.query(query, rule, subject)),
                _ => Ok(Err(NOT_ON_A_ROW)),
            });
            let kind = metric.or(says("type")).unwrap_or("quality");
            self.add(rule, kind, subject, condition);
        }
    }

    fn library(&self, rule: &Node, metric: &str, subject: &Subject) -> Result<Translated> {
        let argument = |key| rule.get("arguments").and_then(|all| all.get(key)).or(rule.get(key));
        // Version 3.0's `validValues` and `nullCheck` have no threshold.
        let has_threshold = rule.entries()?.iter().any(|entry| entry.key.starts_with("must"));
        if has_threshold && !must_be_zero(rule) {
            return Ok(Err("it lets some rows fail, or counts them all"));
        }
        let sql = &subject.sql;
        Ok(match metric {
            "duplicateValues" | "duplicateCount" => match argument("properties") {
                Some(names) => {
                    self.uniqueness(names.list()?.iter().flat_map(Node::scalar).map(String::from))
                }
                None => self.uniqueness([subject.path.join(".")]),
            },
            _ if subject.path.is_empty() => Err(NOT_ON_A_ROW),
            "nullValues" | "nullCount" | "nullCheck" => Ok(format!("{sql} IS NOT NULL")),
            "missingValues" => match argument("missingValues") {
                None => Ok(format!("{sql} IS NOT NULL AND CAST({sql} AS STRING) <> ''")),
                Some(missing) => {
                    let values = missing.list()?;
                    let texts = values.iter().flat_map(Node::scalar).map(quote_string).join(", ");
                    let not_null = values.iter().any(|value| matches!(value.value, Value::Null));
                    match (texts.is_empty(), not_null) {
                        (true, _) => Ok(format!("{sql} IS NOT NULL")),
                        (_, true) => Ok(format!("CAST({sql} AS STRING) NOT IN ({texts})")),
                        (_, false) => {
                            subject.unless_null(format!("CAST({sql} AS STRING) NOT IN ({texts})"))
                        }
                    }
                }
            },
            "invalidValues" | "validValues" => {
                let listed = argument("validValues").map(literals).transpose()?;
                let pattern = argument("pattern").map(Node::scalar).transpose()?;
                let listed = listed.map(|values| is_one_of(subject, &values));
                let matches =
                    pattern.map(|pattern| format!("{sql} RLIKE {}", quote_string(pattern)));
                match listed.into_iter().chain(matches).join(" AND ") {
                    valid if valid.is_empty() => Err("it does not say which values are valid"),
                    valid => subject.unless_null(valid),
                }
            }
            _ => Err(NOT_ON_A_ROW),
        })
    }

    /// `SELECT count(*) FROM the table WHERE a row is bad`.
    fn query(&self, query: &str, rule: &Node, subject: &Subject) -> Translated {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r"\$?\{(object|table|model)\}",
                r"\$?\{(property|column|field)\}",
                r"(?is)^\s*select\s+count\s*\(\s*[*1]\s*\)(?:\s+(?:as\s+)?\w+)??\s+from\s+(\S+)\s+where\s(.+?)[;\s]*$",
            ]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        });
        let [object, property, count] = &*PATTERNS;
        let query = object.replace_all(query, regex::NoExpand(&quote_name(&self.table)));
        let query = property.replace_all(&query, regex::NoExpand(&subject.sql));
        let (_, [from, bad]) = count.captures(&query).ok_or(NOT_ON_A_ROW)?.extract();
        let from = from.rsplit('.').next().unwrap_or_default().trim_matches('`');
        let bad = Sql::read(&text(bad, rule), &Environment::default()).map_err(|_| NOT_ON_A_ROW)?;
        match from.eq_ignore_ascii_case(&self.table) {
            true => Ok(format!("({}) IS NOT TRUE", crate::syntax::to_sql(&bad.expr))),
            false => Err("it reads another table"),
        }
    }

    /// Columns are unique together if the key is among them.
    fn uniqueness(&self, columns: impl IntoIterator<Item = String>) -> Translated {
        let columns = columns.into_iter().map(|name| name.to_lowercase()).collect();
        match !self.key.is_empty() && self.key.is_subset(&columns) {
            true => Ok(String::new()),
            false => Err(NOT_THE_KEY),
        }
    }

    fn add(&mut self, rule: &Node, kind: &str, subject: &Subject, condition: Result<Translated>) {
        let says = |key| rule.get(key).and_then(|node| node.scalar().ok());
        let given = says("name").or(says("id"));
        match self.problems.keep(condition) {
            Some(Ok(condition)) if !condition.is_empty() => {
                let made_up = || subject.path.iter().map(String::as_str).chain([kind]).join("_");
                let name = self.unused(&given.map_or_else(made_up, String::from));
                let is_mild = says("severity").is_some_and(|severity| {
                    ["warning", "warn", "info"].contains(&severity.to_lowercase().as_str())
                });
                let (before, after) = &subject.around;
                let fields = [
                    ("name", Some(text(&name, rule))),
                    ("expr", Some(text(&format!("{before}{condition}{after}"), rule))),
                    ("severity", is_mild.then(|| text("warning", rule))),
                ];
                self.checks.push(map(fields, rule));
            }
            Some(Err(why)) => {
                let of = if subject.path.is_empty() {
                    self.table.clone()
                } else {
                    subject.path.join(".")
                };
                let message = format!(
                    "the rule `{}` of `{of}` is not enforced: {why}",
                    given.unwrap_or(kind)
                );
                let help = "test it with a query after the load, as in SELECT assert_true(..)";
                self.problems.add(rule.fault(message).with_severity(Severity::Warning).help(help));
            }
            _ => {}
        }
    }

    /// A name that Delta takes for a constraint, and that no other check has.
    fn unused(&mut self, name: &str) -> String {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
        let uses = self.names.entry(name.to_lowercase()).or_default();
        *uses += 1;
        match *uses {
            1 => name,
            nth => self.unused(&format!("{name}_{nth}")),
        }
    }
}

/// One of `logicalTypeOptions`.
fn bound(entry: &Entry, options: &Node, is_text: bool, subject: &Subject) -> Result<Translated> {
    let (sql, value) = (&subject.sql, &entry.node);
    // In version 3.0, `exclusiveMinimum` is a flag on `minimum`.
    let is_set =
        |flag| options.get(flag).is_some_and(|node| matches!(node.value, Value::Flag(true)));
    let compare = |left: &str, sign: &str| {
        Ok(subject.unless_null(format!("{left} {sign} {}", literal(value)?)))
    };
    match (entry.key.as_str(), &value.value) {
        (_, Value::Null | Value::Flag(false))
        | ("exclusiveMinimum" | "exclusiveMaximum", Value::Flag(_)) => Ok(Ok(String::new())),
        ("minimum", _) => compare(sql, if is_set("exclusiveMinimum") { ">" } else { ">=" }),
        ("maximum", _) => compare(sql, if is_set("exclusiveMaximum") { "<" } else { "<=" }),
        ("exclusiveMinimum", _) => compare(sql, ">"),
        ("exclusiveMaximum", _) => compare(sql, "<"),
        ("minLength", _) => compare(&format!("length({sql})"), ">="),
        ("maxLength", _) => compare(&format!("length({sql})"), "<="),
        ("minItems", _) => compare(&format!("size({sql})"), ">="),
        ("maxItems", _) => compare(&format!("size({sql})"), "<="),
        ("dimensions", _) => compare(&format!("size({sql})"), "="),
        ("pattern", _) => {
            Ok(subject.unless_null(format!("{sql} RLIKE {}", quote_string(value.scalar()?))))
        }
        ("multipleOf", _) => {
            Ok(subject
                .unless_null(format!("CAST({sql} AS DECIMAL(38,10)) % {} = 0", literal(value)?)))
        }
        ("uniqueItems", _) => {
            Ok(subject.unless_null(format!("size(array_distinct({sql})) = size({sql})")))
        }
        ("required", _) => {
            let names: Vec<_> = value.list()?.iter().map(Node::scalar).try_collect()?;
            let filled =
                names.iter().map(|name| format!("{} IS NOT NULL", subject.field(name).sql));
            Ok(subject.unless_null(filled.chain(["true".to_string()]).join(" AND ")))
        }
        ("format", _) if is_text => Ok(Err("writ knows no formats of text, but takes a `pattern`")),
        ("format", Value::Text(format)) if format.starts_with('u') => {
            Ok(subject.unless_null(format!("{sql} >= 0")))
        }
        // These choose the type, or only describe.
        (
            "format"
            | "timezone"
            | "defaultTimezone"
            | "elementType"
            | "distanceMetric"
            | "embeddingModel"
            | "embeddingModelVersion",
            _,
        ) => Ok(Ok(String::new())),
        _ => Ok(Err("writ does not know this option")),
    }
}

fn must_be_zero(rule: &Node) -> bool {
    let thresholds =
        rule.entries().unwrap_or_default().iter().filter(|entry| entry.key.starts_with("must"));
    let in_rows = rule.get("unit").is_none_or(|unit| unit.text().is_ok_and(|unit| unit == "rows"));
    let is_zero = |entry: &Entry| match (
        entry.key.as_str(),
        entry.node.scalar().ok().and_then(|n| n.parse::<f64>().ok()),
    ) {
        ("mustBe" | "mustBeLessOrEqualTo", Some(0.0)) => true,
        ("mustBeLessThan", Some(1.0)) => in_rows,
        _ => false,
    };
    thresholds.map(is_zero).all_equal_value().is_ok_and(|all| all)
}

fn is_one_of(subject: &Subject, literals: &[String]) -> String {
    match literals {
        [] => "false".to_string(),
        _ => format!("{} IN ({})", subject.sql, literals.join(", ")),
    }
}

/// A list's values as strings, which Spark casts to the type of whatever they are compared with.
fn literals(list: &Node) -> Result<Vec<String>> {
    let values = list.list()?.iter().map(|item| item.get("value").unwrap_or(item));
    let values = values.filter(|value| !matches!(value.value, Value::Null));
    values.map(|value| Ok(quote_string(value.scalar()?))).collect()
}

fn literal(node: &Node) -> Result<String> {
    let text = node.scalar()?;
    Ok(if text.parse().is_ok_and(f64::is_finite) { text.to_string() } else { quote_string(text) })
}
