//! Runs files that hold commands with their expected output: the SQL scripts and the manual.
//!
//! `SCRIPTS=text` runs only the cases whose path or name holds the text. `BLESS=1` rewrites the
//! expected output to what was printed.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use itertools::Itertools;
use serde_json::Value;

use super::{Project, REPO, input_file};

/// In an expected line, it matches any text.
const WILDCARD: &str = "[..]";

/// Steps that share one project folder.
#[derive(Default)]
pub struct Case {
    pub name: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    /// Counted from 0.
    pub line: usize,
    pub action: Action,
    /// The lines of the file that hold the expected output, if it is compared.
    pub output: Option<Range<usize>>,
    pub succeeds: Option<bool>,
}

pub enum Action {
    Write { path: String, text: String },
    Show { path: String },
    Run { arguments: Vec<String>, input: String },
}

/// How a kind of file spells its cases.
pub struct Notation {
    pub parse: fn(&[&str]) -> Vec<Case>,
    /// Rows as CSV, diagnostics on a line each, the exit code, and `.` for a blank line.
    pub is_terse: bool,
}

#[derive(Default)]
struct Findings {
    failures: Vec<String>,
    /// A file, lines of it, and what they should be.
    corrections: Vec<(usize, Range<usize>, Vec<String>)>,
}

/// The files under a folder of the checkout.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(Path::new(REPO).join(folder)).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// Runs the cases of these files in parallel, and fails with every difference.
pub fn check(paths: &[PathBuf], notation: &Notation) {
    let filter = env::var("SCRIPTS").unwrap_or_default();
    let texts = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect_vec();
    let lines = texts.iter().map(|text| text.lines().collect_vec()).collect_vec();
    let name = |file: usize| paths[file].strip_prefix(REPO).unwrap().display().to_string();
    let cases = (0..paths.len())
        .flat_map(|file| (notation.parse)(&lines[file]).into_iter().map(move |case| (file, case)))
        .filter(|(file, case)| name(*file).contains(&filter) || case.name.contains(&filter))
        .collect_vec();
    assert!(!cases.is_empty(), "no case matches SCRIPTS={filter}");

    let (queue, findings) = (Mutex::new(cases.iter()), Mutex::new(Findings::default()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some((file, case)) = next() {
                    let page = Page { index: *file, name: name(*file), lines: &lines[*file] };
                    page.run(case, notation, &findings);
                }
            });
        }
    });

    let Findings { failures, corrections } = findings.into_inner().unwrap();
    for (file, corrections) in corrections.into_iter().into_group_map_by(|(file, ..)| *file) {
        let mut lines = lines[file].iter().map(|line| line.to_string()).collect_vec();
        for (_, range, new) in corrections.into_iter().sorted_by_key(|c| c.1.start).rev() {
            lines.splice(range, new);
        }
        fs::write(&paths[file], lines.join("\n") + "\n").unwrap();
    }
    assert!(failures.is_empty(), "\n{}", failures.iter().sorted().join("\n\n"));
}

struct Page<'a> {
    index: usize,
    name: String,
    lines: &'a [&'a str],
}

impl Page<'_> {
    fn run(&self, case: &Case, notation: &Notation, findings: &Mutex<Findings>) {
        let stage = Stage::new(notation.is_terse);
        for step in &case.steps {
            let (succeeded, printed) = stage.perform(&step.action);
            let place = format!("{}:{}: {}", self.name, step.line + 1, case.name);
            let mut findings = findings.lock().unwrap();
            if step.succeeds.is_some_and(|succeeds| succeeds != succeeded) {
                let verb = if succeeded { "succeeded" } else { "failed" };
                findings.failures.push(format!("{place}\n{verb}:\n{}", printed.join("\n")));
                return;
            }
            let Some(range) = step.output.clone() else { continue };
            let expected = &self.lines[range.clone()];
            let actual = stage.reconcile(&printed, expected);
            let is_reordered =
                || actual.iter().map(String::as_str).sorted().eq(expected.iter().copied().sorted());
            if actual == expected || is_unordered(&step.action) && is_reordered() {
                continue;
            }
            if env::var_os("BLESS").is_some() {
                findings.corrections.push((self.index, range, actual));
            } else {
                let (expected, actual) = (expected.join("\n"), actual.join("\n"));
                findings
                    .failures
                    .push(format!("{place}\n-- expected\n{expected}\n-- printed\n{actual}"));
            }
        }
    }
}

/// Whether a step is one query with no `ORDER BY` of its own, whose rows may come in any order.
fn is_unordered(action: &Action) -> bool {
    let Action::Run { arguments: _, input } = action else { return false };
    let mut depth = 0;
    let mut outside = input.trim().trim_end_matches(';').to_uppercase();
    outside.retain(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    let is_query = ["SELECT", "WITH", "FROM", ")"].iter().any(|start| outside.starts_with(start));
    is_query && !outside.contains(';') && !outside.contains("ORDER BY")
}

/// Where a case runs.
struct Stage {
    project: Project,
    placeholders: [(&'static str, String); 3],
    is_terse: bool,
}

impl Stage {
    fn new(is_terse: bool) -> Self {
        let project = Project::new();
        let placeholders = [
            ("$PROJECT", project.path().display().to_string()),
            ("$REPO", REPO.to_owned()),
            ("$USER", whoami::username().unwrap()),
        ];
        Self { project, placeholders, is_terse }
    }

    fn fill(&self, text: &str) -> String {
        let placeholders = self.placeholders.iter();
        placeholders.fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// Whether the action succeeded, and the lines that it printed.
    fn perform(&self, action: &Action) -> (bool, Vec<String>) {
        let (code, printed) = match action {
            Action::Write { path, text } => {
                self.project.file(path, self.fill(text));
                (0, String::new())
            }
            Action::Show { path } => match fs::read_to_string(self.project.path().join(path)) {
                Ok(text) => (0, text),
                Err(error) => (1, error.kind().to_string()),
            },
            Action::Run { arguments, input } => self.run(arguments, input),
        };
        let mut lines = printed.lines().map(|line| line.trim_end().to_owned()).collect_vec();
        if self.is_terse {
            lines.iter_mut().filter(|line| line.is_empty()).for_each(|line| line.push('.'));
            lines.extend((code != 0).then(|| format!("[exit {code}]")));
        } else {
            lines.pop_if(|line| line.is_empty());
        }
        (code == 0, lines)
    }

    fn run(&self, arguments: &[String], input: &str) -> (i32, String) {
        let mut command = self.project.command();
        command.args(arguments.iter().map(|argument| self.fill(argument)));
        if self.is_terse {
            command.env("WRIT_FORMAT", "csv").env("WRIT_ERROR_FORMAT", "json");
        }
        // One pipe for both streams keeps their order.
        let (reader, writer) = io::pipe().unwrap();
        command.stdin(input_file(&self.fill(input)));
        let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        drop(command);
        let mut printed = io::read_to_string(reader).unwrap();
        if !arguments.iter().any(|argument| argument.starts_with("--error-format")) {
            let shortened = |line| short_diagnostic(line).unwrap_or_else(|| line.to_owned());
            printed = printed.lines().map(|line| shortened(line) + "\n").collect();
        }
        (child.wait().unwrap().code().unwrap_or(-1), printed)
    }

    /// The printed lines as the file would hold them: those that match keep their spelling.
    fn reconcile(&self, printed: &[String], expected: &[&str]) -> Vec<String> {
        let spell = |(position, line): (usize, &String)| {
            let wildcards = expected.iter().filter(|pattern| pattern.contains(WILDCARD));
            let mut patterns = expected.get(position).into_iter().chain(wildcards);
            match patterns.find(|pattern| matches(&self.fill(pattern), line)) {
                Some(pattern) => pattern.to_string(),
                None => self.placeholders.iter().fold(line.clone(), |line, (name, value)| {
                    let whole = format!(r"\b{{start-half}}{}\b", regex::escape(value));
                    let whole = regex::Regex::new(&whole).unwrap();
                    whole.replace_all(&line, regex::NoExpand(name)).into_owned()
                }),
            }
        };
        printed.iter().enumerate().map(spell).collect()
    }
}

fn matches(pattern: &str, line: &str) -> bool {
    let Some((first, rest)) = pattern.split_once(WILDCARD) else { return pattern == line };
    line.strip_prefix(first).is_some_and(|line| {
        (0..=line.len()).any(|skipped| line.get(skipped..).is_some_and(|end| matches(rest, end)))
    })
}

/// A line of `--error-format json`, without its places.
fn short_diagnostic(line: &str) -> Option<String> {
    let json: Value = serde_json::from_str(line).ok()?;
    let text = |key| json[key].as_str();
    let (severity, message) = (text("severity")?, text("message")?);
    let Some(code) = text("code") else { return Some(message.to_owned()) };
    let mut lines = vec![format!("{severity}[{code}]: {message}")];
    if let Some(rows) = json["rows"]["values"].as_array() {
        for row in std::iter::once(&json["rows"]["columns"]).chain(rows) {
            let cells = row.as_array()?.iter().map(|cell| cell.as_str().unwrap_or("NULL"));
            lines.push(format!("  | {}", { cells }.join(" | ")));
        }
    }
    lines.extend(text("help").map(|help| format!("  help: {}", help.replace('\n', "\n  "))));
    Some(lines.join("\n"))
}

#[test]
fn a_wildcard_matches_any_text_and_the_rest_must_be_equal() {
    assert!(matches("took [..] s, [..]", "took 0.3 s, twice"));
    assert!(!matches("took [..] s", "took 0.3 ms later"));
    assert!(!matches("took", "took 0.3 s"));
}
