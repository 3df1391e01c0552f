//! The rules in `grammar/`, for the shell's help and completion.

use itertools::Itertools;

const FILES: [&str; 3] = [
    include_str!("../../grammar/statements.ebnf"),
    include_str!("../../grammar/queries.ebnf"),
    include_str!("../../grammar/expressions.ebnf"),
];

/// A paragraph of a grammar file, such as `undrop = UNDROP TABLE name ;`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Rule {
    pub name: &'static str,
    pub body: &'static str,
    file: usize,
}

pub(super) fn rules() -> impl Iterator<Item = Rule> {
    FILES.iter().enumerate().flat_map(|(file, text)| {
        let paragraphs = text.split("\n\n").flat_map(|paragraph| paragraph.split("\r\n\r\n"));
        paragraphs.filter_map(move |paragraph| {
            let (name, body) = paragraph.rsplit("*)").next()?.trim().split_once(" = ")?;
            Some(Rule { name, body, file })
        })
    })
}

/// The words that statements start with.
pub fn statement_names() -> impl Iterator<Item = &'static str> {
    "ALTER ANALYZE APPLY BEGIN COMMENT COMMIT COPY CREATE DECLARE DELETE DESCRIBE DROP DRY EXPLAIN GRANT INSERT MERGE \
     OPTIMIZE REFRESH REMOVE REORG REPLACE RESET RESTORE REVOKE ROLLBACK SELECT SET SHOW TRUNCATE UNDROP UPDATE UPSERT \
     USE VACUUM VALUES WITH"
        .split(' ')
}

/// Every keyword, in upper case and in order.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    let is_keyword =
        |word: &&str| word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    rules()
        .filter(|rule| !rule.body.starts_with('?'))
        .flat_map(Rule::words)
        .filter(is_keyword)
        .sorted()
        .dedup()
}

/// The grammar of the statements that start with these words, such as `merge` or `CREATE VIEW`.
pub fn statement_help(words: &str) -> Option<String> {
    let wanted = words.trim_end_matches(';').to_lowercase().split_whitespace().join("_");
    let mut shown = rules()
        .filter(|rule| format!("{}_", rule.name).starts_with(&format!("{wanted}_")))
        .collect_vec();
    if shown.is_empty() {
        return statement_help(wanted.rsplit_once('_')?.0);
    }
    // Then the parts that they name, but not whole other statements or queries.
    let mut next = 0;
    while let Some(&rule) = shown.get(next) {
        for part in rule.words().filter_map(|word| rules().find(|part| part.name == word)) {
            let is_part = part.file == rule.file
                && !matches!(part.name, "write" | "catalog_change" | "upkeep" | "query");
            if is_part && !shown.contains(&part) {
                shown.push(part);
            }
        }
        next += 1;
    }
    Some(shown.iter().map(|rule| format!("{} = {}", rule.name, rule.body)).join("\n\n"))
}

impl Rule {
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        self.body.split_whitespace()
    }
}
