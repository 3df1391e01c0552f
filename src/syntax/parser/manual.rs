//! Keeps the lists in `docs/statements.md` true. `BLESS=1` rewrites the generated one.

use itertools::Itertools;

use super::refuse::{ALTERATIONS, OBJECTS, QUERY_CLAUSES, Refusal, STATEMENTS, TABLE_CLAUSES};
use crate::diagnostic::{Code, Result, Source};
use crate::syntax::grammar::rules;
use crate::syntax::parse_script;

/// Tests run in the package's folder.
const PATH: &str = "docs/statements.md";
const MARK: &str = "<!-- The rest is generated from the parser's table of refusals. -->\n";

fn page() -> String {
    std::fs::read_to_string(PATH).unwrap().replace("\r\n", "\n")
}

/// The first two cells of each row that starts with code, in the section of that heading.
fn rows(heading: &str) -> Vec<(String, String)> {
    let page = page();
    let section = page.split_once(heading).unwrap().1.split("\n## ").next().unwrap();
    let cell = |cell: &str| cell.trim().trim_matches('`').to_string();
    let rows = section.split(MARK).next().unwrap().lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(cell).next_tuple().unwrap()).collect()
}

fn parse(sql: &str) -> Result<()> {
    parse_script(Source::new("example", sql)).map(drop)
}

/// The rules that a rule chooses among, down to those that are statements of their own.
fn statements(name: &'static str) -> Vec<&'static str> {
    let rule = rules().find(|rule| rule.name == name).unwrap();
    let is_choice = ["statement", "write", "catalog_change", "upkeep", "setting", "transaction"]
        .contains(&name);
    let parts =
        rule.words().filter(|word| *word != "with" && rules().any(|rule| rule.name == *word));
    if is_choice { parts.flat_map(statements).collect() } else { vec![name] }
}

#[test]
fn the_manual_has_an_example_of_each_statement() {
    let rows = rows("## Every statement");
    rows.iter().for_each(|(example, _)| parse(example).expect(example));
    let listed = rows.iter().map(|(_, rule)| rule.as_str()).sorted().dedup().collect_vec();
    assert_eq!(listed, statements("statement").into_iter().sorted().collect_vec());
}

#[test]
fn the_manual_lists_what_is_refused() {
    for (example, _) in rows("## What is refused") {
        assert_eq!(parse(&example).expect_err(&example).code, Code::Unsupported, "{example}");
    }
    let refusals =
        [STATEMENTS, OBJECTS, TABLE_CLAUSES, ALTERATIONS, QUERY_CLAUSES].into_iter().flatten();
    let lines = refusals.map(|Refusal(_, what, help)| format!("| {what} | {help} |\n")).unique();
    let list = format!("\n| Refused | What to do |\n|---|---|\n{}", { lines }.join(""));
    let page = page();
    let (prose, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(PATH, [prose, MARK, &list].concat()).unwrap();
    }
    assert!(listed == list, "docs/statements.md is out of date: run this test with BLESS=1");
}
