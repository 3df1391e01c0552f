//! Completion of half-typed SQL. It goes by lexemes, as such text does not parse.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;

use crate::catalog::Relation;
use crate::files;
use crate::session::Session;
use crate::spark::{function_kind, function_names};
use crate::syntax::{LexemeKind, Name, keywords, lexemes, parse_name, quote_name, statement_names};

/// A table's name comes after these.
const BEFORE_TABLE: [&str; 20] = [
    "CLONE",
    "CONTRACT",
    "DESC",
    "DESCRIBE",
    "DETAIL",
    "EXTENDED",
    "FROM",
    "HISTORY",
    "INTO",
    "JOIN",
    "OPTIMIZE",
    "OVERWRITE",
    "PARTITIONS",
    "RESTORE",
    "TABLE",
    "TRUNCATE",
    "UPDATE",
    "USING",
    "VACUUM",
    "VIEW",
];
/// Any other word after a table's name is its alias, even a keyword such as `source`.
const AFTER_TABLE: [&str; 24] = [
    "ANTI",
    "BY",
    "CROSS",
    "FULL",
    "GROUP",
    "INNER",
    "JOIN",
    "KEY",
    "LATERAL",
    "LEFT",
    "LIMIT",
    "NATURAL",
    "ON",
    "ORDER",
    "PARTITION",
    "QUALIFY",
    "RIGHT",
    "SELECT",
    "SET",
    "TIMESTAMP",
    "USING",
    "VALUES",
    "VERSION",
    "WHERE",
];
/// A table in slow storage must not hold up the keyboard.
const PATIENCE: Duration = Duration::from_secs(2);

/// A lexeme, with the parts of a dotted name joined into one.
struct Token {
    kind: LexemeKind,
    range: Range<usize>,
    /// In upper case.
    key: String,
}

impl Session {
    /// What could stand at the cursor, and the byte where the text that it replaces starts.
    pub async fn complete(&mut self, text: &str, cursor: usize) -> (usize, Vec<String>) {
        let Some(typed) = text.get(..cursor) else { return (cursor, Vec::new()) };
        let mut before = statement_tokens(typed, cursor);
        let word =
            before.pop_if(|last| last.range.end == cursor && last.kind != LexemeKind::Symbol);
        let start = word.as_ref().map_or(cursor, |word| word.range.start);
        match word.map(|word| word.kind) {
            Some(LexemeKind::Unclosed) => return self.complete_path(typed, start, &before),
            Some(LexemeKind::Word | LexemeKind::QuotedName) | None => {}
            Some(_) => return (cursor, Vec::new()),
        }
        let word = &typed[start..];
        let keys = before.iter().map(|token| token.key.as_str()).collect_vec();
        match keys.as_slice() {
            [] | ["EXPLAIN"] | ["DRY", "RUN"] => (start, spelled_like(word, statement_names())),
            [.., "THEN", "UPDATE"] => (start, spelled_like(word, ["SET"].into_iter())),
            [.., last] if BEFORE_TABLE.contains(last) && (*last != "DESC" || keys.len() == 1) => {
                _ = self.catalog.refresh().await;
                let tables = self.table_names(word);
                (start, if tables.is_empty() { self.after_table_keyword(word) } else { tables })
            }
            _ => self.complete_expression(text, start..cursor, &before).await,
        }
    }

    /// For each table, its shortest name that starts with the word and leads to it.
    fn table_names(&self, word: &str) -> Vec<String> {
        let meaning = |name: &Name| match self.catalog.relation(self.catalog.scope(), name).ok()? {
            Relation::Table(table) => Some(table.to_name()),
            Relation::View(view) => Some(view.name.clone()),
        };
        let shortest = |full: Name| {
            let endings = (0..full.parts.len()).rev().map(|from| Name::new(&full.parts[from..]));
            let mut endings = endings.filter(|name| starts_with(&name.to_string(), word));
            endings.find(|name| *name == full || meaning(name).as_ref() == Some(&full))
        };
        let known =
            self.catalog.known_names().into_iter().filter_map(|name| parse_name(&name).ok());
        known.filter_map(shortest).map(|name| name.to_string()).sorted().dedup().collect()
    }

    /// What else follows the words that a table follows: `FROM csv.`, `DESCRIBE HISTORY`.
    fn after_table_keyword(&self, word: &str) -> Vec<String> {
        let sources =
            ["csv.`", "json.`", "parquet.`", "delta.`", "read_files(", "range(", "table_changes("];
        let sources =
            sources.into_iter().filter(|source| starts_with(source, word)).map(str::to_owned);
        sources
            .chain(spelled_like(
                word,
                ["DETAIL", "EXTENDED", "HISTORY", "TABLE", "VALUES"].into_iter(),
            ))
            .collect()
    }

    async fn complete_expression(
        &mut self,
        text: &str,
        word: Range<usize>,
        before: &[Token],
    ) -> (usize, Vec<String>) {
        let (typed, cursor) = (&text[word.clone()], word.end);
        let mut tables = tables_of(text, &statement_tokens(text, cursor));
        if let Some((qualifier, column)) = typed.rsplit_once('.') {
            let qualifier = qualifier.rsplit('.').next().unwrap_or_default().trim_matches('`');
            tables.retain(|(_, alias)| alias.eq_ignore_ascii_case(qualifier));
            if tables.is_empty() {
                return (word.start, self.functions(typed));
            }
            return (cursor - column.len(), self.columns(tables, column).await);
        }
        // After a value or a name, only a keyword can come.
        let follows_value = before.last().is_some_and(|last| match last.kind {
            LexemeKind::Word => {
                !keywords().contains(last.key.as_str())
                    || tables.iter().any(|(_, alias)| alias.eq_ignore_ascii_case(&last.key))
            }
            LexemeKind::Symbol => last.key == ")" || last.key == "*" && before.len() == 2,
            _ => true,
        });
        let columns = if follows_value { Vec::new() } else { self.columns(tables, typed).await };
        if !columns.is_empty() || typed.is_empty() {
            return (word.start, columns);
        }
        let has_cases = before.iter().any(|token| token.key == "CASE" || token.key == "MERGE");
        let mut words =
            spelled_like(typed, keywords().filter(|keyword| has_cases || *keyword != "WHEN"));
        // The second word of `CREATE ..` or `SHOW ..` is no expression.
        if !follows_value && !matches!(before, [first] if first.key != "SELECT") {
            words.retain(|word| function_kind(word).is_none());
            words.extend(self.functions(typed));
        }
        (word.start, words)
    }

    async fn columns(&mut self, tables: Vec<(Name, String)>, word: &str) -> Vec<String> {
        let mut names = Vec::new();
        for (table, _) in tables {
            let columns = tokio::time::timeout(PATIENCE, self.columns_of(&table)).await;
            names.extend(columns.into_iter().flatten().flatten().map(|(name, _)| name));
        }
        self.release_tables();
        names
            .iter()
            .filter(|name| starts_with(name, word))
            .map(|name| quote_name(name))
            .unique()
            .collect()
    }

    fn functions(&self, word: &str) -> Vec<String> {
        let names = function_names().map(str::to_owned).chain(self.catalog.function_names());
        names.filter(|name| starts_with(name, word)).sorted().map(|name| name + "(").collect()
    }

    /// Local paths, in ``csv.`..`` and in the strings that name files.
    fn complete_path(&self, typed: &str, start: usize, before: &[Token]) -> (usize, Vec<String>) {
        let Some(open) = typed[start..].find(['`', '\'', '"']).map(|at| start + at) else {
            return (typed.len(), Vec::new());
        };
        let (quote, path) = typed[open..].split_at(1);
        let is_path = match (typed[start..open].strip_suffix('.'), before) {
            (Some(format), _) => files::is_format(format) || format.eq_ignore_ascii_case("delta"),
            (None, [.., function, last]) if last.key == "(" => function.key == "READ_FILES",
            (None, [.., last]) => quote != "`" && (last.key == "FROM" || last.key == "LOCATION"),
            (None, []) => false,
        };
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let folder = self.project().current_dir().join(self.project().mounted(folder));
        let entries =
            is_path.then(|| folder.read_dir().ok()).flatten().into_iter().flatten().flatten();
        let candidates = entries.filter_map(|entry| {
            let found = entry.file_name().into_string().ok()?;
            let is_offered =
                found.starts_with(name) && found.starts_with('.') == name.starts_with('.');
            let end = if entry.path().is_dir() { "/" } else { quote };
            (is_offered && !found.contains(quote)).then(|| found + end)
        });
        (typed.len() - name.len(), candidates.sorted().collect())
    }
}

/// The tokens of the statement that the cursor is in.
fn statement_tokens(text: &str, cursor: usize) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    for lexeme in lexemes(text) {
        let (kind, range) = (lexeme.kind, lexeme.range);
        let key = text[range.clone()].to_uppercase();
        match tokens.last_mut() {
            _ if kind == LexemeKind::Comment && range.end != cursor => {}
            _ if key == ";" && range.start >= cursor => break,
            _ if key == ";" => tokens.clear(),
            Some(name)
                if is_name(name)
                    && name.range.end == range.start
                    && (key == "." || name.key.ends_with('.') && kind != LexemeKind::Symbol) =>
            {
                name.range.end = range.end;
                name.key += &key;
                name.kind = if kind == LexemeKind::Unclosed { kind } else { LexemeKind::Word };
            }
            _ => tokens.push(Token { kind, range, key }),
        }
    }
    tokens
}

fn is_name(token: &Token) -> bool {
    matches!(token.kind, LexemeKind::Word | LexemeKind::QuotedName)
}

/// The tables that a statement names, each with the name that qualifies its columns.
fn tables_of(text: &str, tokens: &[Token]) -> Vec<(Name, String)> {
    let name_at = |at: usize| {
        let token = tokens.get(at).filter(|token| is_name(token))?;
        parse_name(&text[token.range.clone()]).ok()
    };
    let mut tables = Vec::new();
    // Where a comma would go on with the list after FROM.
    let mut list_end = None;
    for (at, token) in tokens.iter().enumerate() {
        let leads =
            BEFORE_TABLE.contains(&token.key.as_str()) || token.key == "," && list_end == Some(at);
        let Some(table) = name_at(at + 1).filter(|_| leads) else { continue };
        let has_as = tokens.get(at + 2).is_some_and(|next| next.key == "AS");
        let alias_at = at + 2 + usize::from(has_as);
        let alias = name_at(alias_at)
            .filter(|_| has_as || !AFTER_TABLE.contains(&tokens[alias_at].key.as_str()));
        list_end = Some(alias_at + usize::from(alias.is_some()));
        let qualifier = alias.as_ref().unwrap_or(&table).last().to_owned();
        tables.push((table, qualifier));
    }
    tables
}

fn starts_with(name: &str, word: &str) -> bool {
    name.to_lowercase().starts_with(&word.to_lowercase())
}

/// The keywords that start with the word, in lower case if it is.
fn spelled_like(word: &str, keywords: impl Iterator<Item = &'static str>) -> Vec<String> {
    let is_lower = word.contains(char::is_lowercase);
    let matching = keywords.filter(|keyword| starts_with(keyword, word));
    matching
        .map(|keyword| if is_lower { keyword.to_lowercase() } else { keyword.to_owned() })
        .collect()
}
