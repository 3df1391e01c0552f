//! Globs as Hadoop reads them: `*`, `?`, `[a-c]`, `[^a]` and `{a,b}`.

use glob::Pattern;

use crate::diagnostic::{Code, Diagnostic, Result};

const MAX_ALTERNATIVES: usize = 4096;

/// One pattern for each level of a path, for each way to choose among the braces.
pub struct Glob(Vec<Vec<Pattern>>);

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

impl Glob {
    pub fn new(text: &str) -> Result<Self> {
        let levels = |path: &String| {
            path.split('/').filter(|level| !level.is_empty()).map(level).collect::<Option<_>>()
        };
        let alternatives = expand(text).and_then(|paths| paths.iter().map(levels).collect());
        alternatives.map(Self).ok_or_else(|| {
            let message = format!(
                "the glob `{text}` has an unclosed bracket, or over {MAX_ALTERNATIVES} alternatives"
            );
            Diagnostic::error(Code::File, message).help("write [[] or [*] for the character itself")
        })
    }

    /// Whether the glob names this path, or a folder above it.
    pub fn covers(&self, path: &[impl AsRef<str>]) -> bool {
        self.0.iter().any(|levels| levels.len() <= path.len() && agree(levels, path))
    }

    /// Whether something at or beneath this path may be covered.
    pub fn may_lead_through(&self, path: &[impl AsRef<str>]) -> bool {
        self.0.iter().any(|levels| agree(levels, path))
    }
}

fn agree(levels: &[Pattern], path: &[impl AsRef<str>]) -> bool {
    levels.iter().zip(path).all(|(level, name)| level.matches(name.as_ref()))
}

fn level(text: &str) -> Option<Pattern> {
    let mut characters: Vec<char> = text.replace("[^", "[!").chars().collect();
    characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    Pattern::new(&String::from_iter(characters)).ok()
}

/// Every path that the braces stand for, innermost braces first.
fn expand(text: &str) -> Option<Vec<String>> {
    let (mut pending, mut paths) = (vec![text.to_string()], Vec::new());
    while let Some(path) = pending.pop() {
        let Some((before, rest)) = path.rsplit_once('{') else {
            paths.push(path);
            continue;
        };
        let (choices, after) = rest.split_once('}')?;
        pending.extend(choices.split(',').map(|choice| format!("{before}{choice}{after}")));
        if pending.len() + paths.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_covers_what_it_names_and_what_lies_beneath() {
        for (glob, path, covered) in [
            ("*.csv", "a.csv", true),
            ("*.csv", "x/a.csv", false),
            ("**/*.csv", "x/a.csv", true),
            ("2024-0[^2]", "2024-01/a.csv", true),
            ("2024-0[^2]", "2024-02/a.csv", false),
            ("{a,b/{c,d}}/?.json", "b/d/é.json", true),
            ("{a,b/{c,d}}/?.json", "b/e/1.json", false),
        ] {
            let path: Vec<_> = path.split('/').collect();
            assert_eq!(Glob::new(glob).unwrap().covers(&path), covered, "{glob} {path:?}");
        }
    }

    #[test]
    fn a_broken_or_exploding_glob_is_refused() {
        for glob in ["a{b", "a[b", &"{a,b}".repeat(40)] {
            assert!(Glob::new(glob).is_err(), "{glob}");
        }
    }
}
