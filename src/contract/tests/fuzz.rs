//! Damaged files give a contract or a diagnostic that can be shown, and never a panic.

use std::sync::LazyLock;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use regex::Regex;

use super::odcs::{ORDERS, load_odcs};
use super::*;

const PIECES: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    ",",
    ":",
    "\\",
    "\\ud800",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "é",
    "😀",
    "\u{feff}",
    "null",
    "true",
    "-1",
    "1e999",
    "[]",
    "{}",
    "\"\"",
    "{env}",
    "${x}",
    "*date",
    "&a ",
    "- ",
    "<<: ",
    "!!binary ",
    "---\n",
    "`",
    "(",
    "..",
];

/// Most edits swap whole words and values, so that the text still parses and reaches the loader.
fn damaged(text: &str, random: &mut StdRng) -> String {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"\n]*"|\[[^\[\]]*\]|[\w.]+|(?s:.)"#).unwrap());
    let mut words = WORDS.find_iter(text).map(|word| word.as_str()).collect_vec();
    let long = (0..words.len()).filter(|&at| words[at].len() > 1).collect_vec();
    for _ in 0..random.random_range(1..4) {
        let (at, other) = (*long.choose(random).unwrap(), *long.choose(random).unwrap());
        match random.random_range(0..4) {
            0 | 1 => words[at] = words[other],
            2 => words[at] = PIECES.choose(random).unwrap(),
            _ => words[at.saturating_sub(1)] = PIECES.choose(random).unwrap(),
        }
    }
    words.concat()
}

fn fuzz(text: &str, rounds: usize, load: impl Fn(&str) -> Result<Vec<Contract>, Vec<Diagnostic>>) {
    let mut random = StdRng::seed_from_u64(7);
    let mut loaded = 0;
    for _ in 0..rounds {
        let text = damaged(text, &mut random);
        match load(&text) {
            Ok(contracts) => {
                loaded += 1;
                for contract in contracts {
                    let again = super::load(&contract.to_json(), &dev());
                    assert_eq!(again.map(|again| again.hash).ok(), Some(contract.hash), "{text}");
                }
            }
            Err(problems) => assert!(!shown(&problems).is_empty(), "{text}"),
        }
    }
    assert!(loaded > 0 && loaded < rounds, "{loaded} of {rounds} loaded");
}

#[test]
fn json() {
    fuzz(FULL, 1500, |text| load(text, &dev()).map(|contract| vec![contract]));
}

#[test]
fn yaml() {
    fuzz(ORDERS, 400, load_odcs);
}
