//! A contract's file, read far enough to know its table.

use std::sync::Arc;

use super::{Contract, Environment, TableName, odcs, read};
use crate::diagnostic::{Diagnostic, Result, Source, Span, nearest};
use crate::document::{Node, Problems, fault};

/// The name and place of a table, and the means to read the rest of its contract.
#[derive(Debug)]
pub struct Draft {
    pub name: TableName,
    /// Where the file names the table.
    pub span: Span,
    /// The path of an external table. `None` too if it is faulty, which [`Self::load`] reports.
    pub location: Option<String>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Json(Arc<Source>),
    /// With what its translation found.
    Translated(Node, Vec<Diagnostic>),
}

impl Draft {
    /// `None` for a JSON Schema, which may lie among the contracts that it describes.
    pub fn from_json(source: &Arc<Source>, environment: &Environment) -> Result<Option<Draft>> {
        let outline = Node::outline_of_json(source)?;
        let dialect = outline.get("$schema").and_then(|node| node.text().ok());
        if dialect.is_some_and(|url| url.contains("json-schema.org/"))
            && outline.get("columns").is_none()
        {
            return Ok(None);
        }
        Self::read(&outline, Body::Json(source.clone()), environment).map(Some)
    }

    /// One for each table of an Open Data Contract Standard file.
    pub fn from_odcs(source: &Arc<Source>, environment: &Environment) -> Result<Vec<Draft>> {
        let tables = odcs::translate(&Node::from_yaml(source)?, environment)?;
        let draft = |(tree, problems): (Node, Problems)| {
            Self::read(&tree, Body::Translated(tree.clone(), problems.0), environment)
        };
        tables.into_iter().map(draft).collect()
    }

    /// The contract, or all that is wrong with it, in the order of the file.
    pub fn load(&self, environment: &Environment) -> Result<Contract, Vec<Diagnostic>> {
        let (tree, found) = match &self.body {
            Body::Json(source) => (Node::from_json(source).map_err(|error| vec![error])?, vec![]),
            Body::Translated(tree, found) => (tree.clone(), found.clone()),
        };
        read::contract(self, tree, environment, Problems(found))
    }

    fn read(tree: &Node, body: Body, environment: &Environment) -> Result<Draft> {
        if tree.entries().is_err() {
            return Err(tree.expected("an object").help(
                "each JSON file in the contracts folder holds one contract: {\"catalog\": ..}",
            ));
        }
        let part = |key| name_part(tree, key, environment);
        let ((catalog, _), (schema, _), (name, span)) =
            (part("catalog")?, part("schema")?, part("name")?);
        let location = read::location(tree, environment, &mut Problems::default());
        Ok(Draft { name: TableName::new(&catalog, &schema, &name), span, location, body })
    }
}

fn name_part(tree: &Node, key: &str, environment: &Environment) -> Result<(String, Span)> {
    let node = tree.require(key, "a contract").map_err(|missing| {
        let strangers = tree.entries().unwrap_or_default().iter();
        let mut strangers = strangers.filter(|entry| !read::FIELDS.contains(&entry.key.as_str()));
        match strangers.find(|entry| nearest(&entry.key, [key]).is_some()) {
            Some(typo) => fault(&typo.span, format!("unknown field `{}`", typo.key))
                .help(format!("did you mean `{key}`?")),
            None => missing.help(format!(
                "add `{key}`; or, if this file is no contract, move it out of the contracts folder"
            )),
        }
    })?;
    let part = environment.fill_name(node)?.trim().to_string();
    match TableName::objection(&part) {
        None => Ok((part, node.span.clone())),
        Some(why) => Err(node
            .fault(format!("the {key} {part:?} {why}"))
            .help("`catalog`, `schema` and `name` each hold one part of the table's name")),
    }
}
