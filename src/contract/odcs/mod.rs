//! Files of the Open Data Contract Standard, version 3, as trees of JSON contracts.
//!
//! Each value of the new tree keeps the place of the YAML that it came from, so faults found later
//! still point into the user's file. What only describes (teams, prices, tags) is passed over. A
//! rule that cannot become a condition on one row is reported as a warning.

mod rules;
mod types;

use itertools::Itertools;
use rules::{Rules, Subject};

use super::Environment;
use crate::diagnostic::{Result, Severity};
use crate::document::{Entry, Node, Problems, Value};

const OBJECT_FIELDS: &[&str] = &[
    "id",
    "name",
    "physicalName",
    "physicalType",
    "logicalType",
    "description",
    "businessName",
    "properties",
    "quality",
    "relationships",
    "dataGranularityDescription",
    "deprecated",
    "synonyms",
    "authoritativeDefinitions",
    "tags",
    "customProperties",
    "context",
];

const PROPERTY_FIELDS: &[&str] = &[
    "id",
    "name",
    "physicalName",
    "physicalType",
    "logicalType",
    "logicalTypeOptions",
    "description",
    "businessName",
    "required",
    "unique",
    "primaryKey",
    "primaryKeyPosition",
    "partitioned",
    "partitionKeyPosition",
    "enum",
    "quality",
    "relationships",
    "properties",
    "items",
    "map",
    "classification",
    "encryptedName",
    "semanticType",
    "transformSourceObjects",
    "transformLogic",
    "transformDescription",
    "examples",
    "criticalDataElement",
    "deprecated",
    "synonyms",
    "authoritativeDefinitions",
    "tags",
    "customProperties",
    "context",
];

/// A tree for each table of the file, with what was found on the way.
pub(super) fn translate(file: &Node, env: &Environment) -> Result<Vec<(Node, Problems)>> {
    file.entries().map_err(|error| {
        error.help("an ODCS file has `apiVersion` and `schema`; if this one is empty, remove it")
    })?;
    let version = file.require("apiVersion", "an ODCS file")?;
    if !version.scalar()?.trim_start_matches('v').starts_with("3.") {
        return Err(version
            .fault(format!("writ reads version 3 of ODCS, not {}", version.scalar()?))
            .help("convert the file, and set `apiVersion: v3.1.0`"));
    }
    let servers = file.get("servers").map(Node::list).transpose()?.unwrap_or_default();
    let objects = file.require("schema", "an ODCS file")?.list()?;
    objects.iter().map(|object| table(object, servers, objects.len() == 1, env)).try_collect()
}

fn table(
    object: &Node,
    servers: &[Node],
    is_alone: bool,
    env: &Environment,
) -> Result<(Node, Problems)> {
    let mut problems = Problems::default();
    problems.fields(object, OBJECT_FIELDS);
    let written = physical_name(object, "a schema object")?;
    let path = env.fill_name(written)?;
    let mut parts = path.rsplitn(3, '.').map(|part| text(part.trim_matches('`'), written));
    let name = parts.next().unwrap_or_else(|| written.clone());
    let server = server(servers, env, &mut problems);
    let mut part = |keys: &[&str], default| {
        let on_server = || keys.iter().find_map(|key| server?.get(key)).cloned();
        parts.next().or_else(on_server).unwrap_or_else(|| text(default, written))
    };
    let schema = part(&["schema", "dataset"], "default");
    let catalog = part(&["catalog", "database", "project"], "main");
    let location =
        server.and_then(|server| location(server, name.text().ok()?, is_alone, &mut problems));

    let properties = problems.items(object, "properties");
    let columns =
        properties.iter().filter_map(|property| column(property, &mut problems)).collect();
    let key = flagged(properties, "primaryKey", "primaryKeyPosition", &mut problems);
    let partitions = flagged(properties, "partitioned", "partitionKeyPosition", &mut problems);
    let key_names =
        key.iter().filter_map(|name| Some(name.scalar().ok()?.to_lowercase())).collect();
    let mut rules = Rules::new(name.text()?, key_names, &mut problems);
    rules.of_object(object);
    for property in properties {
        rules.of_property(property, &Subject::default());
    }
    let checks = rules.into_checks();
    let list = |items| Some(Node { value: Value::List(items), span: written.span.clone() });
    let fields = [
        ("catalog", Some(catalog)),
        ("schema", Some(schema)),
        ("name", Some(name)),
        ("type", location.as_ref().map(|location| text("EXTERNAL", location))),
        ("location", location),
        ("comment", description(object)),
        ("columns", list(columns)),
        ("primary_key", list(key)),
        ("partitions", list(partitions)),
        ("checks", list(checks)),
    ];
    Ok((map(fields, written), problems))
}

/// The server of the environment in force, else the first.
fn server<'a>(servers: &'a [Node], env: &Environment, problems: &mut Problems) -> Option<&'a Node> {
    let says = |server: &'a Node, key| server.get(key).and_then(|node| node.scalar().ok());
    let of_environment = servers.iter().find(|server| {
        env.name.is_some()
            && ["environment", "server"].iter().any(|key| says(server, key) == env.name.as_deref())
    });
    let first = servers.first()?;
    let places = servers.iter().map(|server| {
        ["catalog", "database", "project", "schema", "dataset", "location", "path"]
            .map(|key| says(server, key))
    });
    if of_environment.is_none() && !places.into_iter().all_equal() {
        problems.add(
            first
                .fault("no server is of the environment in force, so the first one names the table")
                .with_severity(Severity::Warning)
                .help("choose an environment in writ.toml that is named like a server's `environment`"),
        );
    }
    of_environment.or(Some(first))
}

/// A server that holds Delta files gives the table's folder.
fn location(server: &Node, table: &str, is_alone: bool, problems: &mut Problems) -> Option<Node> {
    server.get("format")?.text().ok().filter(|format| format.eq_ignore_ascii_case("delta"))?;
    let written = server.get("location").or(server.get("path"))?;
    let pattern = problems.keep(written.text())?;
    let path = pattern.replace("{object}", table).replace("{model}", table);
    if path == pattern && !is_alone {
        problems.add(
            written
                .fault("the file's tables cannot share one folder")
                .help("put `{object}` in the path"),
        );
    }
    Some(text(&path, written))
}

fn column(property: &Node, problems: &mut Problems) -> Option<Node> {
    problems.fields(property, PROPERTY_FIELDS)?;
    let name = problems.keep(physical_name(property, "a property"))?;
    let ty = problems.keep(types::of(property)).unwrap_or_else(|| "STRING".into());
    let required = problems.optional(property, "required", Node::flag).unwrap_or(false);
    let fields = [
        ("name", Some(name.clone())),
        ("type", Some(text(&ty, property.get("physicalType").unwrap_or(name)))),
        ("nullable", Some(Node { value: Value::Flag(!required), span: name.span.clone() })),
        ("comment", description(property)),
    ];
    Some(map(fields, name))
}

/// The names of the properties that have `flag`, in the order of their `position`.
fn flagged(properties: &[Node], flag: &str, position: &str, problems: &mut Problems) -> Vec<Node> {
    let rank = |property: &&Node| {
        let rank = property.get(position).and_then(|node| node.scalar().ok()?.parse::<u64>().ok());
        rank.unwrap_or(u64::MAX)
    };
    let chosen = properties
        .iter()
        .filter(|property| problems.optional(property, flag, Node::flag) == Some(true));
    chosen
        .sorted_by_key(rank)
        .filter_map(|property| physical_name(property, "").ok().cloned())
        .collect()
}

fn physical_name<'a>(node: &'a Node, what: &str) -> Result<&'a Node> {
    node.entries()?;
    node.get("physicalName").map_or_else(|| node.require("name", what), Ok)
}

fn description(node: &Node) -> Option<Node> {
    let description = node.get("description")?;
    Some(
        description
            .scalar()
            .map_or_else(|_| description.clone(), |words| text(words.trim(), description)),
    )
}

fn text(text: &str, from: &Node) -> Node {
    Node { value: Value::Text(text.to_string()), span: from.span.clone() }
}

fn map<const N: usize>(fields: [(&str, Option<Node>); N], from: &Node) -> Node {
    let entries = fields.into_iter().filter_map(|(key, node)| {
        node.map(|node| Entry { key: key.to_string(), span: node.span.clone(), node })
    });
    Node { value: Value::Map(entries.collect()), span: from.span.clone() }
}
