//! `writ.toml`, with the options laid over it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::{Folders, Mounts, ProjectOptions, dkops, read_text};
use crate::contract::{Environment, TableName};
use crate::diagnostic::{Code, Diagnostic, Result, Source, Span, did_you_mean, listed};
use crate::document::{Entry, Node, Problems};
use crate::storage::Location;

pub const FILE: &str = "writ.toml";

const KEYS: &[&str] = &[
    "contracts",
    "warehouse",
    "config",
    "default_env",
    "ungoverned",
    "environments",
    "mounts",
    "groups",
];

#[derive(Debug)]
pub struct Settings {
    pub contracts: PathBuf,
    pub warehouse: Location,
    /// The DKOps file that the environments came from.
    pub config: Option<PathBuf>,
    pub environment: Environment,
    pub ungoverned: Vec<Pattern>,
    pub mounts: Mounts,
    /// The members of each group. Both are in lower case.
    pub groups: BTreeMap<String, Vec<String>>,
}

/// An entry of `ungoverned`, in which `*` is any text.
#[derive(Debug)]
pub enum Pattern {
    Name(Regex),
    Path(Regex),
}

/// The name of an environment to use, and where it was written.
pub struct Choice {
    pub name: String,
    pub span: Option<Span>,
}

impl Settings {
    pub fn load(folders: &Folders, options: &ProjectOptions) -> Result<Settings> {
        let path = folders.root.join(FILE);
        let source = match path.is_file() {
            true => read_text(&path, &folders.shown(&path))?,
            false => Source::new(FILE, ""),
        };
        let file = Node::from_toml(&source)?;
        only(&file, KEYS)?;
        let config = local_path(options.config.as_deref(), file.get("config"), folders)?;
        let (environment, section) = environment(&file, config.as_deref(), options, folders)?;
        let mounts = Mounts::read(file.get("mounts"), &environment, &folders.root)?;
        let written =
            section.and_then(|section| section.get("warehouse")).or(file.get("warehouse"));
        let warehouse = match (&options.warehouse, written) {
            (Some(path), _) => Location::parse(&mounts.apply(path), &folders.current)?,
            (None, Some(node)) => locate(node, &environment, &mounts, folders)?,
            (None, None) => Location::parse("warehouse", &folders.root)?,
        };
        let patterns = file.get("ungoverned").map(Node::list).transpose()?.unwrap_or_default();
        let ungoverned =
            patterns.iter().map(|node| Pattern::read(node, &environment, &mounts, folders));
        Ok(Settings {
            contracts: contracts(&file, options, folders)?,
            ungoverned: ungoverned.collect::<Result<_>>()?,
            groups: section_of(&file, "groups")?.iter().map(group).collect::<Result<_>>()?,
            warehouse,
            config,
            environment,
            mounts,
        })
    }
}

/// Refuses a key outside `known`.
fn only(node: &Node, known: &[&str]) -> Result<()> {
    let mut problems = Problems::default();
    problems.fields(node, known);
    problems.first_error().cloned().map_or(Ok(()), Err)
}

pub fn section_of<'a>(node: &'a Node, key: &str) -> Result<&'a [Entry]> {
    Ok(node.get(key).map(Node::entries).transpose()?.unwrap_or_default())
}

fn local_path(
    flag: Option<&Path>,
    key: Option<&Node>,
    folders: &Folders,
) -> Result<Option<PathBuf>> {
    Ok(match (flag, key) {
        (Some(path), _) => Some(folders.current.join(path)),
        (None, Some(node)) => Some(folders.root.join(node.text()?)),
        (None, None) => None,
    })
}

fn locate(node: &Node, env: &Environment, mounts: &Mounts, folders: &Folders) -> Result<Location> {
    Location::parse(&mounts.apply(&env.fill_name(node)?), &folders.root)
        .map_err(|error| error.label(node.span.clone(), ""))
}

/// The default folder may be missing. One that was asked for may not: every write would be refused.
fn contracts(file: &Node, options: &ProjectOptions, folders: &Folders) -> Result<PathBuf> {
    let default = folders.root.join("contracts");
    match local_path(options.contracts.as_deref(), file.get("contracts"), folders)? {
        Some(path) if !path.exists() && (path != default || options.contracts.is_some()) => {
            let message = format!("there is no folder of contracts at {}", folders.shown(&path));
            Err(Diagnostic::error(Code::Project, message).help(
                "create it, or correct --contracts, WRIT_CONTRACTS or `contracts` in writ.toml",
            ))
        }
        path => Ok(path.unwrap_or(default)),
    }
}

/// The environment in force, and its section if it comes from `writ.toml`.
fn environment<'a>(
    file: &'a Node,
    config: Option<&Path>,
    options: &ProjectOptions,
    folders: &Folders,
) -> Result<(Environment, Option<&'a Node>)> {
    let asked =
        options.env.clone().filter(|name| !name.is_empty()).map(|name| Choice { name, span: None });
    let default = file.get("default_env").map(Choice::written).transpose()?;
    let sections = section_of(file, "environments")?;
    for section in sections {
        only(&section.node, &["catalogs", "paths", "env_short", "warehouse"])?;
    }
    if let Some(path) = config {
        let config = read_text(path, &folders.shown(path))?;
        return Ok((dkops::environment(&config, asked, default)?, None));
    }
    let all = sections.iter().map(|section| read_environment(&section.key, &section.node));
    let mut all = all.collect::<Result<Vec<_>>>()?;
    Ok(match choose(&all, asked.or(default), "set `default_env` in writ.toml")? {
        Some(chosen) => (all.swap_remove(chosen), Some(&sections[chosen].node)),
        None => (Environment::default(), None),
    })
}

pub fn read_environment(name: &str, section: &Node) -> Result<Environment> {
    let values = |key| -> Result<BTreeMap<String, String>> {
        let pair = |entry: &Entry| Ok((entry.key.clone(), entry.node.text()?.to_string()));
        section_of(section, key)?.iter().filter(|entry| entry.key != "_doc").map(pair).collect()
    };
    Ok(Environment {
        name: Some(name.to_string()),
        short: section.get("env_short").map(Node::text).transpose()?.map(String::from),
        catalogs: values("catalogs")?,
        paths: values("paths")?,
    })
}

/// The position of the chosen environment, or of the only one. `None` if there is none at all.
pub fn choose(all: &[Environment], choice: Option<Choice>, or_else: &str) -> Result<Option<usize>> {
    let names = || all.iter().flat_map(|environment| &environment.name);
    let Some(Choice { name, span }) = choice else {
        return match all.len() {
            0 | 1 => Ok(all.len().checked_sub(1)),
            _ => Err(Diagnostic::error(
                Code::Project,
                format!("choose an environment: {}", listed(names())),
            )
            .help(format!("pass --env NAME, or {or_else}"))),
        };
    };
    let by = |key: fn(&Environment) -> &Option<String>| {
        all.iter().position(|environment| key(environment).as_deref() == Some(name.trim()))
    };
    if let Some(position) = by(|env| &env.name).or_else(|| by(|env| &env.short)) {
        return Ok(Some(position));
    }
    let help = match all {
        [] => format!("add an [environments.{name}] section to writ.toml, or pass --config"),
        _ => format!("use one of {}", listed(names())),
    };
    let error = Diagnostic::error(Code::Project, format!("unknown environment `{name}`"))
        .help(did_you_mean(&name, names()).unwrap_or(help));
    Err(span.into_iter().fold(error, |error, span| error.label(span, "")))
}

impl Choice {
    pub fn written(node: &Node) -> Result<Choice> {
        Ok(Choice { name: node.text()?.to_string(), span: Some(node.span.clone()) })
    }
}

fn group(entry: &Entry) -> Result<(String, Vec<String>)> {
    // TOML files a line under the last heading, however far below it the line was added.
    if entry.key == "ungoverned" {
        return Err(crate::document::fault(&entry.span, "`ungoverned` stands under [groups]")
            .help("move it above the first [section]"));
    }
    let members = entry.node.list()?.iter().map(|member| Ok(member.text()?.trim().to_lowercase()));
    Ok((entry.key.to_lowercase(), members.collect::<Result<_>>()?))
}

impl Pattern {
    fn read(node: &Node, env: &Environment, mounts: &Mounts, folders: &Folders) -> Result<Pattern> {
        let regex = |pattern: &str| {
            let pieces: Vec<_> = pattern.split('*').map(regex::escape).collect();
            Regex::new(&format!("^{}$", pieces.join(".*")))
                .map_err(|_| node.fault("the pattern is too long"))
        };
        let text = env.fill_name(node)?;
        Ok(match text.trim() {
            "*" => Pattern::Path(regex("*")?),
            path if path.contains('/') => {
                Pattern::Path(regex(&locate(node, env, mounts, folders)?.to_string())?)
            }
            name => Pattern::Name(regex(&name.to_lowercase().replace('`', ""))?),
        })
    }

    /// A name is matched in full, and as a script may write it at its start: without `main.default`.
    pub fn covers(&self, name: Option<&TableName>, location: &Location) -> bool {
        match (self, name) {
            (Pattern::Path(pattern), _) => pattern.is_match(&location.to_string()),
            (Pattern::Name(pattern), Some(name)) => {
                let full = name.parts().join(".");
                let spellings =
                    ["", "main.", "main.default."].map(|start| full.strip_prefix(start));
                spellings.into_iter().flatten().any(|spelling| pattern.is_match(spelling))
            }
            (Pattern::Name(_), None) => false,
        }
    }
}
