//! Queries that are too many or too large to keep as scripts.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::support::{Project, Ran, tools};

type Cases = (BTreeMap<String, String>, Vec<(String, Vec<String>)>);

/// Runs random queries and compares them with SQLite. `padding` goes after each table's rows.
fn agrees_with_sqlite(seed: u32, count: u32, padding: &str, flags: &[&str]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/random_queries.py");
    let drawn = Ran::of(tools::python().args([script, &seed.to_string(), &count.to_string()]), "");
    let (tables, cases): Cases = serde_json::from_str(&drawn.ok().stdout).unwrap();
    let views = tables.iter().map(|(name, rows)| {
        format!("CREATE TEMP VIEW {name} AS SELECT * FROM VALUES {rows} AS v(a, b) {padding}")
    });
    let sql = views.chain(cases.iter().map(|(query, _)| query.clone())).join(";\n");
    let output = Project::new().run(&[flags, &["--format", "csv"]].concat(), &sql).ok().stdout;
    let answers = output.split("a,b\n").skip(1).collect_vec();
    assert_eq!(answers.len(), cases.len());
    for ((query, expected), answer) in cases.iter().zip(answers) {
        let rows = answer.lines().filter(|line| !line.is_empty()).collect_vec();
        assert_eq!(&rows, expected, "{query}\nover {tables:?}");
    }
}

/// No rows, from a table that looks large to the engine.
const LOOKS_LARGE: &str =
    "UNION ALL SELECT 0, 0 FROM (SELECT id FROM range(30000) LIMIT 1) WHERE id < 0";

#[test]
fn random_queries_on_one_thread() {
    agrees_with_sqlite(1, 100, "", &[]);
}

#[test]
fn random_queries_on_several_threads() {
    agrees_with_sqlite(2, 30, LOOKS_LARGE, &["--threads", "3"]);
}

#[test]
fn a_join_too_large_for_memory_sorts_and_spills() {
    let (project, flags) =
        (Project::new(), ["--memory-limit", "24MB", "--threads", "2", "--format", "csv"]);
    let side = |step: u32| format!("(SELECT nullif(id * {step}, 0) AS k FROM range(300000))");
    let (a, b) = (side(1), side(2));
    let joined = |kind| {
        format!("SELECT count(*) FROM {a} a {kind} JOIN {b} b ON a.k = b.k AND a.k + b.k > 4")
    };
    let marked =
        format!("SELECT count_if(EXISTS (SELECT 1 FROM {b} b WHERE a.k = b.k)) FROM {a} a");
    let cases = [(joined("FULL"), 450_002), (joined("ANTI"), 150_002), (marked, 149_999)];
    for (query, rows) in cases {
        let output = project.run(&flags, &format!("EXPLAIN {query}; {query}")).ok().stdout;
        assert!(output.contains("SortMergeJoin"), "{output}");
        assert_eq!(output.lines().last(), Some(rows.to_string().as_str()), "{query}");
    }
}

#[test]
fn long_lists_work() {
    let project = Project::new();
    let count = |rows: String| project.rows(&format!("SELECT count(*) FROM {rows}"));
    assert_eq!(
        count(format!("VALUES {}", (0..100_000).map(|n| format!("({n}, 'n{n}')")).join(", "))),
        ["100000"]
    );
    assert_eq!(count(format!("range(-5, 5) WHERE id IN ({})", (0..100_000).join(", "))), ["5"]);
    let ors = (0..2000).map(|n| format!("(id = {n} AND 1 / id > 0)")).skip(1).join(" OR ");
    assert_eq!(count(format!("range(-5, 5) WHERE {ors}")), ["4"]);
    let columns = (0..2000).map(|n| format!("id + {n} AS c{n}")).join(", ");
    let wide = project.rows(&format!(
        "SELECT DISTINCT * FROM (SELECT {columns} FROM range(3)) WHERE c1999 = 1999"
    ));
    assert_eq!(wide, [(0..2000).join(",")]);
}

#[test]
fn what_doubles_at_each_step_is_computed_once_or_refused() {
    let project = Project::new();
    let aliases = (0..60).map(|n| format!("c{n} + c{n} AS c{}", n + 1)).join(", ");
    assert_eq!(
        project.rows(&format!("SELECT c60 FROM (SELECT id AS c0, {aliases} FROM range(1, 2))")),
        [(1_u64 << 60).to_string()]
    );
    let ctes =
        (0..40).map(|n| format!("c{} AS (TABLE c{n} UNION ALL TABLE c{n})", n + 1)).join(", ");
    project.run(&[], &format!("WITH c0 AS (SELECT 1), {ctes} TABLE c40")).fails(1, "20,000 times");
    let nested = format!(
        "{}SELECT 1{}",
        "SELECT id FROM range(3) WHERE id NOT IN (".repeat(40),
        ")".repeat(40)
    );
    project.run(&[], &nested).fails(1, "nested too deep");
    let endless =
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT count(*) FROM t";
    project.run(&[], endless).fails(1, "100 rounds");
}

#[test]
fn a_filter_skips_files_by_the_value_of_its_subquery() {
    let project = Project::new();
    project.file("writ.toml", "ungoverned = ['main.*']");
    project
        .sql("CREATE TABLE t PARTITIONED BY (day) AS SELECT id, id % 3 AS day FROM range(30000)");
    std::fs::remove_dir_all(project.path().join("warehouse/main/default/t/day=0")).unwrap();
    let after = |days| format!("SELECT count(*) FROM t WHERE day > (SELECT id FROM range({days}))");
    assert_eq!(project.rows(&after("1, 2")), ["10000"]);
    assert_eq!(project.rows(&after("0")), ["0"]);
    project.run(&[], &after("2")).fails(1, "more than one row");
}
