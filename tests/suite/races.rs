//! Concurrent writers end as some serial order of them would, or one exits 3 with nothing written.

use writ::{Code, Diagnostic, Frontend, Options, Preview, Session, Source, Verdict};

use crate::support::{Project, Ran, amount};

const KEYED: &str = r#"{"catalog": "main", "schema": "default", "name": "keyed", "primary_key": ["id"],
    "columns": [{"name": "id", "type": "INT"}, {"name": "n", "type": "INT"}]}"#;
const TWO_FILES: &str = "CREATE TABLE t AS SELECT 1 AS id, 10 AS n; INSERT INTO t VALUES (2, 20)";

fn project() -> Project {
    let project = Project::new();
    project
        .file("writ.toml", r#"ungoverned = ["main.default.t"]"#)
        .file("contracts/keyed.json", KEYED);
    project.file("in/a.csv", "id,n\n3,30\n");
    project
}

/// Lets another process commit in the moment between a write's staging and its commit.
struct Overtaken<'a> {
    project: &'a Project,
    rival: Option<&'a str>,
    arguments: &'a [&'a str],
    verdict: Verdict,
}

impl Frontend for Overtaken<'_> {
    fn warn(&mut self, _: Diagnostic) {}

    fn wants_preview(&self) -> bool {
        true
    }

    fn review(&mut self, _: &Preview) -> Verdict {
        if let Some(rival) = self.rival.take() {
            self.project.run(self.arguments, rival).ok();
        }
        self.verdict
    }
}

impl Overtaken<'_> {
    async fn run(mut self, script: &str) -> Result<(), Code> {
        let run_id = self.arguments.last().map(|id| id.to_string());
        let options = Options { run_id, ..self.project.options() };
        let mut session = Session::open(options).unwrap();
        let mut outcome = Ok(());
        for statement in session.parse(Source::new("script", script)).unwrap() {
            outcome = outcome.and(
                session.execute(&statement, &mut self).await.map(drop).map_err(|error| error.code),
            );
        }
        _ = session.finish().await;
        assert!(self.rival.is_none(), "{script} never staged: {outcome:?}");
        outcome
    }
}

/// `rival` commits first, though `loser` began first. The table must end with these rows.
#[track_caller]
fn race(setup: &str, rival: &str, loser: &str, outcome: Result<(), Code>, rows: &[&str]) {
    race_with(&[], Verdict::Proceed, [setup, rival, loser], outcome, rows);
}

#[track_caller]
fn race_with(
    arguments: &[&str],
    verdict: Verdict,
    scripts: [&str; 3],
    outcome: Result<(), Code>,
    rows: &[&str],
) {
    let ([setup, rival, loser], project) = (scripts, project());
    project.sql(setup);
    let overtaken = Overtaken { project: &project, rival: Some(rival), arguments, verdict };
    let found = tokio::runtime::Runtime::new().unwrap().block_on(overtaken.run(loser));
    let table = if loser.contains("keyed") { "keyed" } else { "t" };
    let found_rows = project.rows(&format!("SELECT * FROM {table} ORDER BY id, n"));
    assert_eq!((found, found_rows), (outcome, rows.iter().map(|row| row.to_string()).collect()));
    assert_no_stray_files(&project, table);
}

/// Every Parquet file in the table's folder is one that some commit names.
fn assert_no_stray_files(project: &Project, table: &str) {
    let folder = walkdir::WalkDir::new(project.path().join("warehouse/main/default").join(table));
    let files: Vec<_> = folder.into_iter().map(|entry| entry.unwrap().into_path()).collect();
    let ending =
        |end: &'static str| files.iter().filter(move |file| file.to_string_lossy().ends_with(end));
    let log: String =
        ending(".json").map(|commit| std::fs::read_to_string(commit).unwrap()).collect();
    for file in ending(".snappy.parquet") {
        assert!(log.contains(file.file_name().unwrap().to_str().unwrap()), "{file:?} is left over");
    }
}

#[test]
fn of_two_creates_one_finds_the_table_there() {
    let rival = "CREATE TABLE t AS SELECT 1 AS id, 1 AS n";
    race("", rival, "CREATE TABLE t AS SELECT 2 AS id, 2 AS n", Err(Code::AlreadyExists), &["1,1"]);
    race("", rival, "CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS id, 2 AS n", Ok(()), &["1,1"]);
    race(
        "",
        "INSERT INTO keyed VALUES (1, 1)",
        "INSERT INTO keyed VALUES (2, 2)",
        Ok(()),
        &["1,1", "2,2"],
    );
}

#[test]
fn a_new_key_gets_in_once() {
    let (setup, rival) =
        ("INSERT INTO keyed VALUES (1, 10)", "UPSERT INTO keyed SELECT 5 AS id, 1 AS n");
    race(setup, rival, "UPSERT INTO keyed SELECT 5 AS id, 2 AS n", Ok(()), &["1,10", "5,2"]);
    race(setup, rival, "INSERT INTO keyed VALUES (5, 2)", Err(Code::Key), &["1,10", "5,1"]);
    race(setup, rival, "UPDATE keyed SET id = 5 WHERE id = 1", Err(Code::Key), &["1,10", "5,1"]);
    let merge = "MERGE INTO t USING (SELECT 5 AS id, 1 AS n) s ON t.id = s.id
                 WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT *";
    race(TWO_FILES, merge, merge, Ok(()), &["1,10", "2,20", "5,2"]);
}

#[test]
fn an_overwrite_and_an_append_take_turns() {
    let (append, overwrite) = ("INSERT INTO t VALUES (3, 30)", "INSERT OVERWRITE t VALUES (9, 90)");
    race(TWO_FILES, append, overwrite, Ok(()), &["9,90"]);
    race(TWO_FILES, overwrite, append, Ok(()), &["3,30", "9,90"]);
    race(
        TWO_FILES,
        append,
        "INSERT INTO t REPLACE WHERE id > 1 VALUES (9, 90)",
        Ok(()),
        &["1,10", "9,90"],
    );
    let next_id = "INSERT INTO t SELECT max(id) + 1, 0 FROM t";
    race(TWO_FILES, next_id, next_id, Ok(()), &["1,10", "2,20", "3,0", "4,0"]);
}

#[test]
fn optimize_neither_loses_a_delete_nor_undoes_it() {
    let delete = "DELETE FROM t WHERE id = 1";
    race(TWO_FILES, delete, "OPTIMIZE t", Ok(()), &["2,20"]);
    race(TWO_FILES, "OPTIMIZE t", delete, Ok(()), &["2,20"]);
    let vectors = format!(
        "{TWO_FILES}, (3, 30); ALTER TABLE t SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')"
    );
    race(&vectors, "DELETE FROM t WHERE id = 2", "OPTIMIZE t", Ok(()), &["1,10", "3,30"]);
}

#[test]
fn a_write_meets_the_rules_that_came_meanwhile() {
    let (constrain, bad) =
        ("ALTER TABLE t ADD CONSTRAINT positive CHECK (n > 0)", "INSERT INTO t VALUES (3, -1)");
    race(TWO_FILES, constrain, bad, Err(Code::Check), &["1,10", "2,20"]);
    race(TWO_FILES, bad, constrain, Err(Code::Check), &["1,10", "2,20", "3,-1"]);
    let update = "UPDATE t SET n = 0 WHERE id = 1";
    race(TWO_FILES, "ALTER TABLE t ADD COLUMN note STRING", update, Ok(()), &["1,0,", "2,20,"]);
}

#[test]
fn work_that_must_happen_once_does() {
    let copy = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'true')";
    let (append, rows) = ("INSERT INTO t VALUES (3, 30)", ["1,10", "2,20", "3,30"]);
    race(TWO_FILES, copy, copy, Ok(()), &rows);
    race_with(&["--run-id", "night"], Verdict::Proceed, [TWO_FILES, append, append], Ok(()), &rows);
}

#[test]
fn a_transaction_or_a_confirmed_preview_is_never_run_again() {
    let (update, rows) = ("UPDATE t SET n = n + 1 WHERE id = 1", ["1,11", "2,20"]);
    race(TWO_FILES, update, update, Ok(()), &["1,12", "2,20"]);
    race(TWO_FILES, update, &format!("BEGIN; {update}; COMMIT"), Err(Code::Conflict), &rows);
    race_with(&[], Verdict::Confirmed, [TWO_FILES, update, update], Err(Code::Conflict), &rows);
}

fn at_once<T: Send>(count: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let running: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn eight_processes_that_increment_one_row_lose_no_increment() {
    let (project, each) = (project(), amount("WRIT_TEST_INCREMENTS", 3));
    project.sql("INSERT INTO keyed VALUES (1, 0)");
    at_once(8, |_| {
        for _ in 0..each {
            let tries = std::iter::repeat_with(|| {
                project.run(&[], "UPDATE keyed SET n = n + 1 WHERE id = 1")
            });
            tries.take(100).find(|ran| ran.code != 3).unwrap().ok();
        }
    });
    assert_eq!(project.rows("SELECT n FROM keyed"), [(8 * each).to_string()]);
    assert_no_stray_files(&project, "keyed");
}

#[test]
fn eight_processes_that_append_all_succeed_at_the_first_try() {
    let (project, each) = (project(), amount("WRIT_TEST_INCREMENTS", 3));
    project.sql("CREATE TABLE t (id INT, n INT) TBLPROPERTIES ('delta.checkpointInterval' = '5')");
    // A transaction is never run again, so a conflict would show.
    let script = |id| {
        (0..each)
            .map(|n| format!("BEGIN; INSERT INTO t VALUES ({id}, {n}); COMMIT;"))
            .collect::<String>()
    };
    for ran in at_once(8, |id| project.sql(&script(id))) {
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    }
    assert_eq!(
        project.rows("SELECT count(*), count(DISTINCT id, n) FROM t"),
        [format!("{0},{0}", 8 * each)]
    );
}

#[test]
fn eight_processes_that_change_the_catalog_lose_no_change() {
    let project = project();
    let script = |n| {
        format!("CREATE VIEW own_{n} AS SELECT {n} AS n; CREATE VIEW contested AS SELECT {n} AS n")
    };
    let runs: Vec<Ran> = at_once(8, |n| project.run(&[], &script(n)));
    let winners: Vec<_> = (0..8).filter(|&n| runs[n].code == 0).map(|n| n.to_string()).collect();
    assert!(runs.iter().all(|ran| ran.code == 0 || ran.stderr.contains("already")), "{runs:?}");
    assert_eq!(project.rows("SELECT n FROM contested"), winners);
    let all = (0..8).map(|n| format!("(SELECT n FROM own_{n})")).collect::<Vec<_>>().join(" + ");
    assert_eq!(project.rows(&format!("SELECT {all}")), ["28"]);
}
