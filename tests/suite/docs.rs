//! Runs the examples of the README and the manual. CONTRIBUTING.md says which blocks run.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use crate::support::REPO;
use crate::support::transcript::{self, Action, Case, Notation, Step};

#[test]
fn the_manuals_examples_run() {
    let mut paths = transcript::files("docs", "md");
    paths.push(Path::new(REPO).join("README.md"));
    transcript::check(&paths, &Notation { parse, is_terse: false });
}

/// A page is one case.
fn parse(lines: &[&str]) -> Vec<Case> {
    let mut steps: Vec<Step> = Vec::new();
    let fences = lines.iter().positions(|line| line.trim_start().starts_with("```"));
    for (line, close) in fences.tuples() {
        let body = line + 1..close;
        let info = shlex::split(lines[line].trim_start_matches([' ', '`'])).unwrap_or_default();
        let Some((language, words)) = info.split_first() else { continue };
        let has = |word: &str| words.iter().any(|found| found == word);
        let text = lines[body.clone()].join("\n") + "\n";
        if has("skip") {
            continue;
        } else if let Some(path) = words.iter().find_map(|word| word.strip_prefix("file=")) {
            let action = Action::Write { path: path.to_owned(), text };
            steps.push(Step { line, action, output: None, succeeds: None });
        } else if has("output") {
            steps.last_mut().expect("output follows a block that runs").output = Some(body);
        } else if language == "sql" {
            let arguments = words.iter().filter(|word| *word != "fails").cloned().collect();
            let action = Action::Run { arguments, input: text };
            steps.push(Step { line, action, output: None, succeeds: Some(!has("fails")) });
        } else if language == "console" {
            steps.extend(commands(lines, body));
        }
    }
    vec![Case { name: String::new(), steps }]
}

/// Each `$ writ ..` line, with the lines below it as its output.
fn commands(lines: &[&str], body: Range<usize>) -> Vec<Step> {
    let starts = body.clone().filter(|&at| lines[at].starts_with("$ ")).chain([body.end]);
    let command = |(line, end): (usize, usize)| {
        let words = shlex::split(&lines[line]["$ ".len()..]).unwrap_or_default();
        let action = match words.split_first() {
            Some((program, arguments)) if program == "writ" => {
                Action::Run { arguments: arguments.to_vec(), input: String::new() }
            }
            Some((program, [path])) if program == "cat" => Action::Show { path: path.clone() },
            _ => panic!("only `writ` and `cat` run: mark the block of `{}` skip", lines[line]),
        };
        Step { line, action, output: Some(line + 1..end), succeeds: None }
    };
    starts.tuple_windows().map(command).collect()
}
