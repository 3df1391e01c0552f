//! Keeps the lists in `docs/functions.md` true. `BLESS=1` rewrites them.

use itertools::Itertools;

use super::refused::REFUSED;
use super::{Function, GROUPS, function_names, unknown_function};

const MARK: &str = "<!-- The rest is generated from the table of functions. -->\n";

fn entry(function: &Function) -> String {
    let mut names = function.names.split(' ');
    let (name, params) = (names.next().unwrap(), function.params.replace(';', ","));
    format!("| `{name}({params})` | {} |\n", names.map(|name| format!("`{name}`")).join(", "))
}

fn lists() -> String {
    let mut text = String::new();
    for (heading, groups) in &GROUPS.iter().chunk_by(|(heading, _)| heading) {
        text += &format!("\n### {heading}\n\n| Function | With the same parameters |\n|---|---|\n");
        text.extend(groups.flat_map(|(_, functions)| *functions).map(entry));
    }
    text += "\n## Refused functions\n\n| Function | What to do |\n|---|---|\n";
    for (names, help) in REFUSED {
        text += &format!("| `{}` | {help} |\n", names.replace(' ', "`, `"));
    }
    text
}

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (prose, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(path, [prose, MARK, &lists()].concat()).unwrap();
    }
    assert!(listed == lists(), "docs/functions.md is out of date: run this test with BLESS=1");
}

#[test]
fn a_name_has_one_meaning() {
    assert_eq!(function_names().duplicates().collect_vec(), [""; 0]);
    let is_refused = |name: &&str| unknown_function(name).to_string().contains("writ has no");
    assert_eq!(function_names().filter(is_refused).collect_vec(), [""; 0]);
    assert!(is_refused(&"AI_Query"));
}
