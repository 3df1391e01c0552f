//! Statements drawn from `grammar/`, which keep it true, and damaged ones, which must not panic.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use rand::prelude::*;

use super::*;
use crate::diagnostic::Code;
use crate::syntax::grammar::rules;

enum Node {
    Word(&'static str),
    Rule(&'static str),
    Choice(Vec<Vec<Node>>),
    Optional(Box<Node>),
    Repeated(Box<Node>),
}

/// Reads the words of a rule up to the bracket or semicolon that ends them.
fn read(words: &mut impl Iterator<Item = &'static str>) -> Node {
    let mut choices = vec![Vec::new()];
    while let Some(word) = words.next() {
        let node = match word {
            ")" | "]" | "}" | ";" => break,
            "|" => {
                choices.push(Vec::new());
                continue;
            }
            "(" => read(words),
            "[" => Node::Optional(read(words).into()),
            "{" => Node::Repeated(read(words).into()),
            _ if word.starts_with(char::is_lowercase) => Node::Rule(word),
            _ => Node::Word(word.trim_matches('"')),
        };
        choices.last_mut().unwrap().push(node);
    }
    Node::Choice(choices)
}

struct Grammar {
    rules: HashMap<&'static str, Node>,
    /// How many rules deep the shortest text of each rule is.
    depths: HashMap<&'static str, usize>,
}

impl Grammar {
    fn load() -> Self {
        let rules = rules().filter(|rule| !rule.body.starts_with('?'));
        let rules: HashMap<_, _> = rules.map(|rule| (rule.name, read(&mut rule.words()))).collect();
        let mut grammar = Self { depths: rules.keys().map(|name| (*name, 1000)).collect(), rules };
        for _ in 0..20 {
            grammar.depths =
                grammar.rules.iter().map(|(name, node)| (*name, grammar.depth(node) + 1)).collect();
        }
        grammar
    }

    fn depth(&self, node: &Node) -> usize {
        match node {
            Node::Rule(name) => self.depths.get(name).copied().unwrap_or(0),
            Node::Choice(choices) => {
                choices.iter().map(|nodes| self.depth_of_all(nodes)).min().unwrap()
            }
            _ => 0,
        }
    }

    fn depth_of_all(&self, nodes: &[Node]) -> usize {
        nodes.iter().map(|node| self.depth(node)).max().unwrap_or(0)
    }
}

struct Generator<'g> {
    grammar: &'g Grammar,
    random: StdRng,
    words: Vec<String>,
    /// How often each rule is open.
    open: HashMap<&'static str, usize>,
    used: BTreeSet<&'static str>,
}

impl<'g> Generator<'g> {
    fn new(grammar: &'g Grammar, seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        Self { grammar, random, words: Vec::new(), open: HashMap::new(), used: BTreeSet::new() }
    }

    fn draw(&mut self, rule: &'static str) -> String {
        self.words.clear();
        self.expand(&Node::Rule(rule));
        self.words.join(" ").replace(" . ", ".")
    }

    fn expand(&mut self, node: &Node) {
        // The chance of more falls as the text grows, and as rules come to contain themselves.
        let repeats = self.open.values().copied().max().unwrap_or(0);
        let is_free =
            self.words.len() < 60 && self.random.random_ratio(1, repeats.max(1).pow(2) as u32);
        let is_inside = self.open.get("expression").is_some_and(|count| *count > 0);
        match node {
            Node::Word(word) => {
                self.used.insert(word);
                self.words.push(word.to_string());
            }
            Node::Rule(name) => match self.grammar.rules.get(name) {
                Some(rule) => {
                    *self.open.entry(name).or_default() += 1;
                    self.expand(rule);
                    *self.open.entry(name).or_default() -= 1;
                }
                None => self.terminal(name),
            },
            Node::Choice(choices) => {
                let chosen = match is_free {
                    true => choices.choose(&mut self.random),
                    false => choices.iter().min_by_key(|nodes| self.grammar.depth_of_all(nodes)),
                };
                chosen.unwrap().iter().for_each(|node| self.expand(node));
            }
            Node::Optional(inner)
                if is_free && self.random.random_bool(if is_inside { 0.25 } else { 0.5 }) =>
            {
                self.expand(inner)
            }
            Node::Repeated(inner) if is_free && self.random.random_bool(0.12) => self.expand(inner),
            Node::Optional(_) | Node::Repeated(_) => {}
        }
    }

    fn terminal(&mut self, name: &str) {
        let forms: &[&str] = match name {
            "identifier" => &["c#", "`a b#`"],
            "json_path" => &["j:items[#].id", "j:items[*].`a #`"],
            "string" => &["'s#'", "\"it's \\\"#\"", r"r'\d#'"],
            "binary" => &["X'1F'"],
            "number" => &["#", "#.5", "1e3"],
            "integer" => &["7"],
            _ => panic!("the grammar lacks the rule `{name}`"),
        };
        self.words.push(
            forms.choose(&mut self.random).unwrap().replace('#', &self.words.len().to_string()),
        );
    }
}

/// What the parser asks of a statement beyond its grammar.
const CONDITIONS: &[&str] =
    &["contradict each other", "is given twice", "the insert has", "is never reached"];

#[test]
fn what_the_grammar_allows_parses() {
    let grammar = Grammar::load();
    let mut generator = Generator::new(&grammar, 1);
    let (mut parsed, mut faults) = (0, Vec::new());
    let starts = [
        "statement",
        "write",
        "write",
        "catalog_change",
        "query",
        "setting",
        "alter_table",
        "create_table",
    ];
    let drawn = starts
        .into_iter()
        .chain([
            "type",
            "special_call",
            "literal",
            "call",
            "show",
            "join",
            "upkeep",
            "table_element",
            "merge",
            "transaction",
        ])
        .cycle()
        .take(50_000);
    for (count, rule) in drawn.enumerate() {
        // Some keywords lie deep in the grammar, and take more draws to reach.
        if count >= 5000 && keywords().all(|keyword| generator.used.contains(&keyword)) {
            break;
        }
        let text = match (rule, generator.draw(rule)) {
            ("type", ty) => format!("DECLARE x {ty}"),
            ("special_call" | "literal" | "call", expr) => format!("SELECT {expr}"),
            ("join", join) => format!("SELECT * FROM t {join}"),
            ("table_element", element) => format!("CREATE TABLE t ({element})"),
            (_, statement) => statement,
        };
        match parse(&text) {
            Ok(_) => parsed += 1,
            Err(error) if CONDITIONS.iter().any(|known| error.message.contains(known)) => {}
            Err(error) => faults.push((error.message.clone(), text)),
        }
    }
    faults.sort_by_key(|(_, text)| text.len());
    let shown =
        faults.iter().unique_by(|(message, _)| message.replace(char::is_numeric, "")).take(40);
    assert!(
        faults.is_empty(),
        "{}",
        shown.map(|(message, text)| format!("{message}: {text}")).join("\n")
    );
    assert!(parsed > 4500, "{parsed}");
    let undrawn = keywords().filter(|keyword| !generator.used.contains(keyword)).collect_vec();
    assert_eq!(undrawn, [""; 0]);
}

#[test]
fn every_statement_has_its_help() {
    for word in statement_names() {
        assert!(statement_help(word).is_some_and(|help| help.contains(word)), "{word}");
    }
}

#[test]
fn a_printed_query_reads_back_as_the_same_tree() {
    let grammar = Grammar::load();
    let mut generator = Generator::new(&grammar, 2);
    let (mut compared, mut faults) = (0, Vec::new());
    for rule in ["query", "expression", "joined_table"].into_iter().cycle().take(3000) {
        let prefix = match rule {
            "query" => "",
            "expression" => "SELECT ",
            _ => "SELECT * FROM ",
        };
        let text = format!("{prefix}{}", generator.draw(rule));
        let Ok(query) = parse_query(&text) else { continue };
        let printed = to_sql(&query);
        compared += 1;
        if parse_query(&printed).ok() != Some(query) {
            faults.push(format!("{text}\n  {printed}"));
        }
    }
    faults.sort_by_key(String::len);
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.iter().take(12).join("\n"));
    assert!(compared > 2000, "{compared}");
}

#[test]
fn damaged_scripts_get_an_error_with_a_place() {
    const DEBRIS: &[&str] = &[
        "'",
        "\"",
        "`",
        "(",
        ")",
        ";",
        ",",
        ".",
        "/*",
        "*/",
        "--",
        "\\",
        "\n",
        "\r\n",
        "\u{feff}",
        "é",
        "😀",
        "\0",
        ":x",
        "${x}",
        "${",
        "'${y}'",
        "IDENTIFIER(",
        "IDENTIFIER(:x)",
        "@",
        "1e",
        "x'",
        "'\\u12",
        "\n-- COMMAND ----------\n",
        "\n-- MAGIC ",
        "\n-- MAGIC %sql ",
        "\n%run ",
        "\n%md ",
        "$a=",
        "VALUES",
        "WITH",
        "SET",
        "99999999999999999999",
    ];
    let grammar = Grammar::load();
    let (mut generator, mut random) = (Generator::new(&grammar, 3), StdRng::seed_from_u64(4));
    let mut variables = Variables::default();
    let mut refused = 0;
    for _ in 0..4000 {
        let mut text = generator.draw("statement");
        for _ in 0..random.random_range(1..4) {
            let start = text.floor_char_boundary(random.random_range(0..=text.len()));
            let end =
                text.floor_char_boundary(start + [0, 0, 1, 6, 1000].choose(&mut random).unwrap());
            text.replace_range(start..end, DEBRIS.choose(&mut random).unwrap());
        }
        ["x", "y"]
            .iter()
            .for_each(|name| variables.set(name, *DEBRIS.choose(&mut random).unwrap()));
        assert_eq!(blank_literals(&text).len(), text.len());
        let bind = |statements: Vec<Statement>| {
            statements.iter().try_for_each(|statement| statement.bind(&variables).map(drop))
        };
        if let Err(error) = parse(&text).and_then(bind) {
            let place = error.labels.first().and_then(|label| text.get(label.span.range.clone()));
            assert!(place.is_some() && error.code != Code::Internal, "{text:?}: {error}");
            refused += 1;
        }
    }
    assert!(refused > 2000, "{refused}");
}
