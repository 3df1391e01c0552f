//! Runs `tests/scripts/**/*.test`. CONTRIBUTING.md describes the notation.

use std::ops::Range;

use crate::support::transcript::{self, Action, Case, Notation, Step};

#[test]
fn scripts_print_what_they_expect() {
    let paths = transcript::files("tests/scripts", "test");
    transcript::check(&paths, &Notation { parse, is_terse: true });
}

fn parse(lines: &[&str]) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    let mut flags = Vec::new();
    let mut at = 0;
    while let Some(&line) = lines.get(at) {
        let mut length = 1;
        if let Some(name) = line.strip_prefix("== ") {
            cases.push(Case { name: name.to_owned(), steps: Vec::new() });
            flags.clear();
        } else if line == "flags" || line.starts_with("flags ") {
            flags = words(&line["flags".len()..]);
        } else if !line.trim().is_empty() && !line.starts_with('#') {
            length = lines[at..].iter().take_while(|line| !line.trim().is_empty()).count();
            let case = cases.last_mut().expect("a script starts with `== name`");
            case.steps.push(step(lines, at..at + length, &flags));
        }
        at += length;
    }
    cases
}

fn step(lines: &[&str], range: Range<usize>, flags: &[String]) -> Step {
    let (line, head) = (range.start, lines[range.start]);
    let text = |range: Range<usize>| -> String {
        let body = lines[range].iter().map(|&line| if line == "." { "" } else { line });
        body.map(|line| format!("{line}\n")).collect()
    };
    if let Some(path) = head.strip_prefix("file ") {
        let action = Action::Write { path: path.to_owned(), text: text(line + 1..range.end) };
        return Step { line, action, output: None, succeeds: None };
    }
    let divider = range.clone().find(|&at| lines[at] == "---");
    let end = divider.unwrap_or(range.end);
    let action = match (head.strip_prefix("show "), head.strip_prefix("$ writ")) {
        // SQL has a SHOW too, but no statement that names a file with its extension.
        (Some(path), _) if path.contains('.') && !path.contains([' ', ';']) => {
            Action::Show { path: path.to_owned() }
        }
        (_, Some(own)) => {
            Action::Run { arguments: [flags, &words(own)].concat(), input: text(line + 1..end) }
        }
        _ => Action::Run { arguments: flags.to_vec(), input: text(line..end) },
    };
    let output = divider.map(|divider| divider + 1..range.end);
    Step { line, action, succeeds: output.is_none().then_some(true), output }
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("a quote is not closed in `{line}`"))
}
