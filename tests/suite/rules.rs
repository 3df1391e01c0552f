//! Every rule, crossed with every form of statement that could break it.
//!
//! A form is a statement with holes for one row's values. Each must pass with a sound row, and each
//! must be refused, with the table left as it was, when the row or the contract breaks a rule.

use itertools::Itertools;
use writ::{Code, Diagnostic, Options, Session, TableWriter, Upsert};

use crate::support::Project;

const COLUMNS: &str = r#"{"name": "id", "type": "INT"}, {"name": "n", "type": "INT", "nullable": false},
    {"name": "code", "type": "VARCHAR(3)"}, {"name": "p", "type": "INT"}"#;
const SOUND: [(&str, &str); 4] = [("id", "9"), ("n", "5"), ("code", "'abc'"), ("p", "1")];

/// What a form does, and so which rules it could break.
#[derive(Clone, Copy, PartialEq)]
enum Does {
    /// It stores the row's values.
    Write,
    /// It inserts as many rows as its source has.
    Insert,
    /// It leaves the row with id 4, and would not take that for a match.
    KeepOthers,
    MatchByName,
    MatchByPosition,
    /// It leaves the table with fewer rows.
    Shrink,
    /// It updates the row with id 1.
    Update,
    /// It updates a row once for each row of its source.
    Match,
}
use Does::*;

struct Form {
    /// SQL, or `api` and a method of `TableWriter`.
    text: &'static str,
    does: &'static [Does],
}

const fn form(text: &'static str, does: &'static [Does]) -> Form {
    Form { text, does }
}

const APPEND: &[Does] = &[Write, Insert, KeepOthers, MatchByName];
const REPLACE_PART: &[Does] = &[Write, Insert, KeepOthers, MatchByName, Shrink];
const REPLACE_ALL: &[Does] = &[Write, Insert, MatchByName, Shrink];

#[rustfmt::skip]
const FORMS: &[Form] = &[
    form("CREATE OR REPLACE TABLE t AS {rows}", REPLACE_ALL),
    form("CREATE OR REPLACE TABLE scratch.x AS {rows}; CREATE OR REPLACE TABLE t CLONE scratch.x", REPLACE_ALL),
    form("INSERT OVERWRITE t BY NAME {rows}", REPLACE_ALL),
    form("INSERT OVERWRITE t {rows}", &[Write, Insert, MatchByPosition, Shrink]),
    form("INSERT INTO t {rows}", &[Write, Insert, KeepOthers, MatchByPosition]),
    form("INSERT INTO t (id, n, code, p) {rows}", &[Write, Insert, KeepOthers, MatchByPosition]),
    form("INSERT INTO t BY NAME {rows}", APPEND),
    form("INSERT INTO delta.`warehouse/c/s/t` BY NAME {rows}", APPEND),
    form("WITH w AS ({rows}) INSERT INTO t BY NAME SELECT * FROM w", APPEND),
    form("BEGIN; INSERT INTO t BY NAME {rows}; COMMIT", APPEND),
    form("COPY INTO t FROM (SELECT {select} FROM '{count}.csv') FILEFORMAT = CSV COPY_OPTIONS ('force' = 'true')", APPEND),
    form("INSERT OVERWRITE t PARTITION (p = 1) BY NAME SELECT * EXCEPT (p) FROM ({rows})", REPLACE_PART),
    form("INSERT OVERWRITE t PARTITION (p) BY NAME {rows}", REPLACE_PART),
    form("INSERT INTO t BY NAME REPLACE WHERE p = 1 {rows}", REPLACE_PART),
    form("MERGE INTO t USING ({rows}) s ON false WHEN NOT MATCHED THEN INSERT *", APPEND),
    form("MERGE INTO t USING ({rows}) s ON false WHEN NOT MATCHED THEN INSERT (id, n, code, p) VALUES (s.id, s.n, s.code, s.p)", &[Write, Insert, KeepOthers]),
    form("MERGE INTO t USING ({rows}) s ON t.id = 1 WHEN MATCHED THEN UPDATE SET *", &[Write, KeepOthers, Update, Match]),
    form("MERGE INTO t USING range({count}) s ON t.id = 1 WHEN MATCHED THEN UPDATE SET {sets}", &[Write, KeepOthers, Update, Match]),
    form("MERGE INTO t USING range(1) s ON t.id > 1 WHEN NOT MATCHED BY SOURCE THEN UPDATE SET {sets}", &[Write, KeepOthers, Update]),
    form("UPSERT INTO t {rows}", &[Write, Insert, MatchByName]),
    form("UPSERT INTO t SELECT 1 AS id, * EXCEPT (id) FROM ({rows})", &[Write, MatchByName, Update]),
    form("UPDATE t SET {sets} WHERE id = 1", &[Write, KeepOthers, Update]),
    form("UPDATE t SET {sets} WHERE id IN (SELECT 1)", &[Write, KeepOthers, Update]),
    form("DELETE FROM t WHERE id = 1", &[Shrink]),
    form("DELETE FROM t WHERE p = 1", &[Shrink]),
    form("MERGE INTO t USING range(2) s ON t.id = s.id WHEN MATCHED THEN DELETE", &[Shrink]),
    form("MERGE INTO t USING range(2) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE", &[Shrink]),
    form("TRUNCATE TABLE t", &[Shrink]),
    form("TRUNCATE TABLE t PARTITION (p = 1)", &[Shrink]),
    form("api overwrite", REPLACE_ALL),
    form("api append", APPEND),
    form("api upsert", &[Write, Insert, MatchByName]),
    form("api overwrite_partition", REPLACE_PART),
    form("api update", &[Write, KeepOthers, Update]),
    form("api delete", &[Shrink]),
];

/// One way to break a rule.
#[derive(Clone)]
struct Breach {
    /// The source's columns and their values.
    row: Vec<(&'static str, &'static str)>,
    /// How often the source has that row.
    count: usize,
    /// More fields for the contract.
    contract: &'static str,
    columns: String,
}

fn sound() -> Breach {
    Breach { row: SOUND.into(), count: 1, contract: "", columns: COLUMNS.into() }
}

fn with(column: &'static str, value: &'static str) -> Breach {
    let row = SOUND.map(|(name, sound)| (name, if name == column { value } else { sound }));
    Breach { row: row.into(), ..sound() }
}

fn under(contract: &'static str) -> Breach {
    Breach { contract, ..sound() }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_rule_holds_for_each_form() {
    let [id, n, code, p] = SOUND;
    let row = |row: &[_]| Breach { row: row.to_vec(), ..sound() };
    let drifted = Breach {
        columns: format!(r#"{COLUMNS}, {{"name": "z", "type": "INT", "default": "0"}}"#),
        ..sound()
    };
    let rules = [
        (Code::NotNull, Some(Write), with("n", "CAST(NULL AS INT)")),
        (Code::Check, Some(Write), with("n", "100")),
        (Code::Overflow, Some(Write), with("n", "3000000000")),
        (Code::InvalidValue, Some(Write), with("n", "'many'")),
        (Code::LossyCast, Some(Write), with("n", "1.5")),
        (Code::Overflow, Some(Write), with("code", "'abcd'")),
        (Code::Key, Some(KeepOthers), with("id", "4")),
        (Code::Key, Some(Insert), Breach { count: 2, ..sound() }),
        (Code::MultipleMatches, Some(Match), Breach { count: 2, ..sound() }),
        (Code::MissingColumn, Some(MatchByName), row(&[id, n, p])),
        (Code::UndeclaredColumn, Some(MatchByName), row(&[id, n, code, p, ("extra", "0")])),
        (Code::ColumnOrder, Some(MatchByPosition), row(&[n, id, code, p])),
        (Code::Limit, Some(Shrink), under(r#""limits": {"max_deleted_rows": 0},"#)),
        (Code::Limit, Some(Shrink), under(r#""limits": {"max_deleted_fraction": 0.1},"#)),
        (Code::Limit, Some(Update), under(r#""limits": {"max_updated_fraction": 0.1},"#)),
        (Code::NotAllowed, None, under(r#""allow": [],"#)),
        (
            Code::Permission,
            None,
            under(
                r#""owner": "others", "permissions": [{"action": "SELECT", "principal": "users"}],"#,
            ),
        ),
        (Code::Drift, None, drifted),
    ];
    let project = seeded().await;
    let (before, mut faults) = (state(&project), Vec::new());
    for (code, applies, breach) in rules {
        // It is the way out of drift.
        let mends = |form: &Form| {
            code == Code::Drift && (form.text.starts_with("CREATE") || form.text == "api overwrite")
        };
        for form in FORMS
            .iter()
            .filter(|form| applies.is_none_or(|does| form.does.contains(&does)) && !mends(form))
        {
            match attempt(&project, form, &breach, false).await {
                Err(refusal) if refusal.code == code => {}
                other => faults.push(format!("{code:?} in `{}`: {other:?}", form.text)),
            }
        }
        assert_eq!(state(&project), before, "after {code:?}: {faults:#?}");
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_form_passes_with_a_sound_row() {
    let project = seeded().await;
    for form in FORMS {
        attempt(&project, form, &sound(), true)
            .await
            .unwrap_or_else(|error| panic!("{}: {error}", form.text));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_form_updates_an_insert_only_column() {
    let columns =
        COLUMNS.replace(r#""nullable": false"#, r#""nullable": false, "insert_only": true"#);
    let breach = Breach { columns, ..with("id", "1") };
    let project = seeded().await;
    for form in FORMS.iter().filter(|form| form.does.contains(&Update)) {
        // A `*` leaves the column out in silence. To name it is an error, or a warning.
        match attempt(&project, form, &breach, false).await {
            Ok(()) => assert!(!form.text.contains("{sets}"), "{}", form.text),
            Err(refusal) => assert_eq!(refusal.code, Code::InsertOnly, "{}", form.text),
        }
        assert_eq!(project.rows("SELECT n FROM t WHERE id = 1"), ["1"], "{}", form.text);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_form_writes_without_a_contract() {
    let project = seeded().await;
    for form in FORMS {
        std::fs::remove_file(project.path().join("contracts/t.json")).ok();
        let mut session = open(&project, false);
        session.run("USE c.s").await.unwrap();
        let refusal = run(&mut session, form, &sound()).await.expect_err(form.text);
        assert_eq!(refusal.code, Code::NoContract, "{}", form.text);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_spelling_of_true_is_a_condition_for_delete() {
    let project = seeded().await;
    let mut session = open(&project, false);
    for condition in [
        "true",
        "1 = 1",
        "'a' < 'b'",
        "NOT false",
        "(1 = 1) AND 2 > 1",
        "id = 2 OR true",
        "NOT (id = 2 AND false)",
        "id = id",
        "t.ID <=> id",
        "NOT id < id",
        "id IS NULL OR id IS NOT NULL",
        "id = 1 OR n = 2 OR NOT (id = 1)",
        "id > 1 OR id <= 1",
        "coalesce(NULL, true)",
        "CASE WHEN 1 = 1 THEN true ELSE id = 1 END",
        "1 IN (1, 2)",
    ] {
        let by_sql = session.run(&format!("DELETE FROM t WHERE {condition}")).await.map(drop);
        let by_api = TableWriter::new(&mut session, "t").unwrap().delete(condition).await.map(drop);
        for result in [by_sql, by_api] {
            assert_eq!(
                result.expect_err(condition).code,
                Code::DeleteWithoutCondition,
                "{condition}"
            );
        }
    }
}

/// `BLESS=1` rewrites the list.
#[test]
fn the_manual_lists_every_code() {
    const MARK: &str = "<!-- The rest is generated from the table of codes. -->\n";
    let rows = Code::ALL
        .iter()
        .map(|code| format!("| `{}` | {} |\n", code.name(), code.summary()))
        .join("");
    let (path, list) = ("docs/rules.md", format!("\n| Code | Meaning |\n|---|---|\n{rows}"));
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (prose, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(path, [prose, MARK, &list].concat()).unwrap();
    }
    assert!(listed == list, "docs/rules.md is out of date: run this test with BLESS=1");
}

fn declare(project: &Project, breach: &Breach) {
    let Breach { contract, columns, .. } = breach;
    let contract = format!(
        r#"{{"catalog": "c", "schema": "s", "name": "t", {contract} "partitions": ["p"], "primary_key": ["id"],
            "checks": [{{"name": "small", "expr": "n < 100"}}], "columns": [{columns}]}}"#
    );
    project.file("contracts/t.json", &contract);
}

async fn seeded() -> Project {
    let project = Project::new();
    project.file("writ.toml", r#"ungoverned = ["main.scratch.*"]"#);
    project.file("1.csv", "x\n1\n");
    project.file("2.csv", "x\n1\n2\n");
    declare(&project, &sound());
    let rows = "(1, 1, 'a', 1), (2, 2, 'b', 1), (3, 3, 'c', 1), (4, 4, 'd', 2)";
    open(&project, false).run(&format!("INSERT INTO t VALUES {rows}")).await.unwrap();
    project
}

fn open(project: &Project, dry_run: bool) -> Session {
    Session::open(Options { dry_run, fail_on_warning: true, ..project.options() }).unwrap()
}

/// The files of the table's log.
fn state(project: &Project) -> Vec<std::ffi::OsString> {
    let log = project.path().join("warehouse/c/s/t/_delta_log");
    log.read_dir().unwrap().map(|file| file.unwrap().file_name()).sorted().collect()
}

async fn attempt(
    project: &Project,
    form: &Form,
    breach: &Breach,
    dry_run: bool,
) -> Result<(), Diagnostic> {
    declare(project, breach);
    run(&mut open(project, dry_run), form, breach).await
}

async fn run(session: &mut Session, form: &Form, breach: &Breach) -> Result<(), Diagnostic> {
    let select = breach.row.iter().map(|(name, value)| format!("{value} AS {name}")).join(", ");
    let sets = breach.row.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
    let rows = format!("SELECT {select} FROM range({})", breach.count);
    let Some(method) = form.text.strip_prefix("api ") else {
        let holes = [
            ("{rows}", rows),
            ("{select}", select),
            ("{sets}", sets),
            ("{count}", breach.count.to_string()),
        ];
        let sql =
            holes.iter().fold(form.text.to_string(), |sql, (hole, text)| sql.replace(hole, text));
        return session.run(&sql).await.map(drop);
    };
    let data = session.query(&rows).await?.into_batches().await?;
    let mut writer = TableWriter::new(session, "t")?;
    let outcome = match method {
        "overwrite" => writer.overwrite(data).await,
        "append" => writer.append(data).await,
        "upsert" => writer.upsert(data, Upsert::default()).await,
        "overwrite_partition" => writer.overwrite_partition(data, &[("p", "1")]).await,
        "update" => writer.update(&breach.row, "id = 1").await,
        _ => writer.delete("id = 1").await,
    };
    outcome.map(drop)
}
