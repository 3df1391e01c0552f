//! A contract's tree to its model. Reading goes on after a fault, to find the others.

use std::collections::{BTreeMap, HashMap, HashSet};

use sha2::{Digest, Sha256};
use sqlparser::ast::Expr;

use super::{
    Call, Check, Column, Contract, Draft, Environment, Limits, Operation, Permission, Sql,
};
use crate::diagnostic::{Diagnostic, Result, Severity, Span, did_you_mean, nearest};
use crate::document::{Node, Problems, fault, unknown};

pub(super) const FIELDS: &[&str] = &[
    "$schema",
    "catalog",
    "schema",
    "name",
    "type",
    "location",
    "format",
    "comment",
    "owner",
    "columns",
    "partitions",
    "clustering",
    "primary_key",
    "checks",
    "limits",
    "allow",
    "properties",
    "merge_schema",
    "change_data_feed",
    "permissions",
];
pub(super) const CHECK_FIELDS: &[&str] = &["name", "expr", "severity"];
pub(super) const LIMIT_FIELDS: &[&str] =
    &["max_deleted_rows", "max_deleted_fraction", "max_updated_fraction"];
pub(super) const PERMISSION_FIELDS: &[&str] = &["action", "principal", "operation"];

/// The first three mean something here. The others are Unity Catalog's, and are only recorded.
pub(super) const ACTIONS: &[&str] = &[
    "SELECT",
    "MODIFY",
    "ALL PRIVILEGES",
    "MANAGE",
    "APPLY TAG",
    "CREATE",
    "READ_METADATA",
    "USAGE",
    "EXECUTE",
];

pub(super) const CHANGE_DATA_FEED: &str = "delta.enableChangeDataFeed";

pub(super) fn contract(
    draft: &Draft,
    tree: Node,
    env: &Environment,
    problems: Problems,
) -> Result<Contract, Vec<Diagnostic>> {
    let mut reader = Reader { env, problems, columns: Vec::new(), positions: HashMap::new() };
    let mut contract = reader.contract(draft, tree);
    let mut problems = reader.problems;
    problems.0.sort_by_key(|problem| problem.labels.first().map(|label| label.span.range.start));
    if problems.first_error().is_some() {
        return Err(problems.0);
    }
    contract.notes = problems.0;
    contract.hash = hex::encode(Sha256::digest(contract.to_json()));
    Ok(contract)
}

/// The path of an external table.
pub(super) fn location(tree: &Node, env: &Environment, problems: &mut Problems) -> Option<String> {
    let kinds = ["MANAGED", "EXTERNAL"];
    let kind = tree.get("type").map_or(Ok("MANAGED"), |node| node.choice("table type", &kinds));
    let path = tree.get("location").filter(|node| !node.text().is_ok_and(|t| t.trim().is_empty()));
    match (problems.keep(kind)?, path) {
        ("EXTERNAL", Some(path)) => return problems.keep(env.fill_name(path)),
        ("EXTERNAL", None) => problems.add(
            tree.get("type")?
                .fault("an EXTERNAL table needs `location`")
                .help("add `location`, or make the table MANAGED"),
        ),
        (_, Some(path)) => problems.add(
            path.fault("a MANAGED table lives in the warehouse, so its `location` is not used")
                .with_severity(Severity::Warning)
                .help("add \"type\": \"EXTERNAL\", or remove `location`"),
        ),
        (_, None) => {}
    }
    None
}

/// A required name that is not blank.
pub(super) fn label(node: &Node, key: &str, of: &str, env: &Environment) -> Result<(String, Span)> {
    let node = node.require(key, of)?;
    match env.fill_text(node)?.trim() {
        "" => Err(node.fault(format!("the {key} of {of} is empty"))),
        name => Ok((name.to_string(), node.span.clone())),
    }
}

/// Optional text. DKOps writes an empty string for none.
pub(super) fn prose(
    node: &Node,
    key: &str,
    env: &Environment,
    problems: &mut Problems,
) -> Option<String> {
    problems.optional(node, key, |node| env.fill_text(node)).filter(|text| !text.trim().is_empty())
}

struct Reader<'a> {
    env: &'a Environment,
    problems: Problems,
    columns: Vec<Column>,
    /// By name in lower case.
    positions: HashMap<String, usize>,
}

impl Reader<'_> {
    fn contract(&mut self, draft: &Draft, tree: Node) -> Contract {
        self.problems.fields(&tree, FIELDS);
        self.problems.optional(&tree, "format", |node| node.choice("format", &["DELTA"]));
        self.read_columns(&tree);
        let mut properties = self.properties(&tree);
        let change_data_feed = self.flag(&tree, "change_data_feed", Some(CHANGE_DATA_FEED));
        if let Some(enabled) =
            change_data_feed.filter(|&on| on || properties.contains_key(CHANGE_DATA_FEED))
        {
            properties.insert(CHANGE_DATA_FEED.to_string(), enabled.to_string());
        }
        let clustering = tree.get("clustering").and_then(|node| {
            let entries = node.entries().map_err(|error| error.help("write {\"columns\": [..]}"));
            self.problems.keep(entries)?;
            self.problems.fields(node, &["columns"])?;
            Some(self.column_list(node, "columns"))
        });
        Contract {
            name: draft.name.clone(),
            location: location(&tree, self.env, &mut self.problems),
            comment: prose(&tree, "comment", self.env, &mut self.problems),
            owner: prose(&tree, "owner", self.env, &mut self.problems).map(|o| o.trim().into()),
            partitions: self.partitions(&tree),
            clustering: clustering.unwrap_or_default(),
            primary_key: self.primary_key(&tree),
            properties,
            merge_schema: self.flag(&tree, "merge_schema", None).unwrap_or(false),
            change_data_feed: change_data_feed.unwrap_or(false),
            permissions: self.each(&tree, "permissions", Self::permission),
            checks: self.checks(&tree),
            limits: tree.get("limits").and_then(|node| self.limits(node)).unwrap_or_default(),
            allow: tree.get("allow").map(|_| self.each(&tree, "allow", Self::call)),
            columns: std::mem::take(&mut self.columns),
            hash: String::new(),
            span: draft.span.clone(),
            notes: Vec::new(),
            tree,
        }
    }

    fn each<T>(
        &mut self,
        node: &Node,
        key: &str,
        read: impl Fn(&mut Self, &Node) -> Option<T>,
    ) -> Vec<T> {
        self.problems.items(node, key).iter().filter_map(|item| read(self, item)).collect()
    }

    fn read_columns(&mut self, tree: &Node) {
        let Some(list) = self.problems.keep(tree.require("columns", "a contract")) else { return };
        if list.list().is_ok_and(<[Node]>::is_empty) {
            self.problems.add(
                list.fault("a contract needs at least one column")
                    .help("add one: {\"name\": \"id\", \"type\": \"BIGINT\"}"),
            );
        }
        for node in self.problems.items(tree, "columns") {
            let Some(column) = Column::read(node, self.env, &mut self.problems) else { continue };
            let position =
                *self.positions.entry(column.name.to_lowercase()).or_insert(self.columns.len());
            match self.columns.get(position) {
                None => self.columns.push(column),
                Some(first) => self.problems.add(
                    fault(&column.span, format!("the column `{}` is declared twice", column.name))
                        .label(first.span.clone(), "first here")
                        .help("remove or rename one; case does not tell names apart"),
                ),
            }
        }
        let expressions = self.columns.iter().flat_map(|c| c.default.iter().chain(&c.on_update));
        let faults: Vec<_> = expressions.flat_map(|sql| self.unknown_columns(sql)).collect();
        self.problems.0.extend(faults);
    }

    fn unknown_column(&self, span: &Span, name: &str) -> Diagnostic {
        let known: Vec<_> = self.columns.iter().map(|column| &column.name).collect();
        unknown(span, "column", name, &known)
    }

    fn unknown_columns(&self, sql: &Sql) -> Vec<Diagnostic> {
        let mut seen = HashSet::new();
        let names = sql.columns().into_iter().filter(|name| {
            !self.positions.contains_key(&name.to_lowercase()) && seen.insert(name.to_lowercase())
        });
        let as_string = matches!(sql.expr, Expr::Identifier(_))
            .then(|| format!("this is SQL, so text needs its own quotes: \"'{}'\"", sql.text));
        // Each suggestion looks at every column, so a few faults must do.
        names
            .take(10)
            .map(|name| {
                self.unknown_column(&sql.span, &name)
                    .maybe_help(as_string.clone())
                    .maybe_help(did_you_mean(&name, self.columns.iter().map(|c| &c.name)))
            })
            .collect()
    }

    /// The columns that a list names, each once, as they are spelled where declared.
    fn column_list(&mut self, node: &Node, key: &str) -> Vec<String> {
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        for item in self.problems.items(node, key) {
            let Some(name) = self.problems.keep(self.env.fill_text(item)) else { continue };
            match self.positions.get(&name.trim().to_lowercase()) {
                None => self.problems.add(self.unknown_column(&item.span, &name)),
                Some(&position) if seen.insert(position) => {
                    names.push(self.columns[position].name.clone());
                }
                Some(_) => self
                    .problems
                    .add(item.fault(format!("`{name}` is listed twice")).help("keep one of them")),
            }
        }
        names
    }

    /// A list of columns, none of which may be an array, a map or a struct.
    fn plain_columns(&mut self, tree: &Node, key: &str) -> Vec<String> {
        let names = self.column_list(tree, key);
        for column in names.iter().map(|name| &self.columns[self.positions[&name.to_lowercase()]]) {
            if let (true, Some(list)) = (column.ty.is_nested(), tree.get(key)) {
                let message =
                    format!("`{}` is {}, so it cannot be in `{key}`", column.name, column.ty);
                self.problems.add(list.fault(message).help("use columns of simple types"));
            }
        }
        names
    }

    fn partitions(&mut self, tree: &Node) -> Vec<String> {
        let names = self.plain_columns(tree, "partitions");
        if let Some(list) = tree.get("partitions")
            && !names.is_empty()
            && names.len() == self.columns.len()
        {
            self.problems.add(
                list.fault("a table cannot be partitioned by all of its columns")
                    .help("leave at least one column out of `partitions`"),
            );
        }
        names
    }

    fn primary_key(&mut self, tree: &Node) -> Vec<String> {
        let names = self.plain_columns(tree, "primary_key");
        for name in &names {
            self.columns[self.positions[&name.to_lowercase()]].nullable = false;
        }
        names
    }

    fn properties(&mut self, tree: &Node) -> BTreeMap<String, String> {
        let mut properties = BTreeMap::new();
        let entries = tree.get("properties").and_then(|node| self.problems.entries(node));
        for entry in entries.unwrap_or_default() {
            let key = match entry.key.trim() {
                "merge_schema" | "change_data_feed" | "_doc" => continue,
                key if key.eq_ignore_ascii_case(CHANGE_DATA_FEED) => CHANGE_DATA_FEED,
                key if key.to_lowercase().starts_with("writ.") => {
                    let message = format!("the property `{key}` is writ's own");
                    let help = "give it a name that does not start with `writ.`";
                    self.problems.add(fault(&entry.span, message).help(help));
                    continue;
                }
                key => key,
            };
            if let Some(flag) = nearest(key, ["merge_schema", "change_data_feed"]) {
                let message = format!("`{key}` is stored as a plain property, and has no effect");
                self.problems.add(
                    fault(&entry.span, message)
                        .with_severity(Severity::Warning)
                        .help(format!("did you mean `{flag}`?")),
                );
            }
            let value = self.problems.keep(self.env.fill_text(&entry.node));
            properties.extend(value.map(|value| (key.to_string(), value)));
        }
        properties
    }

    /// A flag that may stand at the top, among the properties, or as the property that it means.
    fn flag(&mut self, tree: &Node, key: &str, property: Option<&str>) -> Option<bool> {
        let properties = tree.get("properties").and_then(|node| node.entries().ok());
        let among = properties.unwrap_or_default().iter().filter(|entry| {
            let name = entry.key.trim();
            name == key || property.is_some_and(|property| name.eq_ignore_ascii_case(property))
        });
        let mut first: Option<(bool, &Node)> = None;
        for node in tree.get(key).into_iter().chain(among.map(|entry| &entry.node)) {
            let Some(flag) = self.problems.keep(node.flag()) else { continue };
            let (earlier, place) = *first.get_or_insert((flag, node));
            if earlier != flag {
                self.problems.add(
                    node.fault(format!("`{key}` is both true and false"))
                        .label(place.span.clone(), "also set here")
                        .help("keep one of them"),
                );
            }
        }
        first.map(|(flag, _)| flag)
    }

    fn permission(&mut self, node: &Node) -> Option<Permission> {
        self.problems.fields(node, PERMISSION_FIELDS)?;
        let action =
            node.require("action", "a permission").and_then(|n| n.choice("action", ACTIONS));
        let action = self.problems.keep(action);
        let principal = self.problems.keep(label(node, "principal", "a permission", self.env));
        let choose = |node: &Node| node.choice("operation", &["GRANT", "REVOKE"]);
        let operation = match self.problems.optional(node, "operation", choose) {
            Some("REVOKE") => Operation::Revoke,
            _ => Operation::Grant,
        };
        let (principal, _) = principal?;
        Some(Permission { action: action?.to_string(), principal, operation })
    }

    fn checks(&mut self, tree: &Node) -> Vec<Check> {
        let checks = self.each(tree, "checks", Self::check);
        let mut seen = HashSet::new();
        for check in checks.iter().filter(|check| !seen.insert(check.name.to_lowercase())) {
            let message = format!("two checks are named `{}`", check.name);
            self.problems.add(fault(&check.span, message).help("rename one of them"));
        }
        checks
    }

    fn check(&mut self, node: &Node) -> Option<Check> {
        self.problems.fields(node, CHECK_FIELDS)?;
        let name = self.problems.keep(label(node, "name", "a check", self.env));
        let choose = |node: &Node| node.choice("severity", &["error", "warning"]);
        let severity = match self.problems.optional(node, "severity", choose) {
            Some("warning") => Severity::Warning,
            _ => Severity::Error,
        };
        let expr = node.require("expr", "a check").and_then(|node| Sql::read(node, self.env));
        let expr = self.problems.keep(expr)?;
        self.problems.0.extend(self.unknown_columns(&expr));
        let (name, span) = name?;
        Some(Check { name, expr, severity, span })
    }

    fn limits(&mut self, node: &Node) -> Option<Limits> {
        self.problems.fields(node, LIMIT_FIELDS)?;
        let number = |node: &Node| node.scalar().ok()?.trim().parse::<f64>().ok();
        let rows = |node: &Node| match number(node) {
            Some(rows) if rows >= 0.0 && rows.fract() == 0.0 => Ok(rows as u64),
            _ => Err(node.fault("expected a whole number of rows").help("write it as in 1000")),
        };
        let fraction = |node: &Node| match number(node) {
            Some(fraction) if (0.0..=1.0).contains(&fraction) => Ok(fraction),
            _ => Err(node.fault("expected a fraction from 0 to 1").help("write 20% as 0.2")),
        };
        Some(Limits {
            max_deleted_rows: self.problems.optional(node, "max_deleted_rows", rows),
            max_deleted_fraction: self.problems.optional(node, "max_deleted_fraction", fraction),
            max_updated_fraction: self.problems.optional(node, "max_updated_fraction", fraction),
        })
    }

    fn call(&mut self, node: &Node) -> Option<Call> {
        let name = self.problems.keep(node.choice("call", &Call::ALL.map(Call::name)))?;
        Call::ALL.into_iter().find(|call| call.name() == name)
    }
}
