//! The Rust API: `TableWriter`, and what a `Session` asks of its frontend.

use std::sync::Arc;

use writ::datafusion::arrow::array::{Int32Array, LargeStringArray, RecordBatch};
use writ::datafusion::prelude::{SessionContext, col, lit};
use writ::{Code, Diagnostic, Frontend, Preview, Source, TableWriter, Upsert, Verdict};

use crate::support::Project;

const SALES: &str = r#"{"catalog": "c", "schema": "s", "name": "sales", "partitions": ["day"],
    "primary_key": ["id"], "checks": [{"name": "positive", "expr": "id > 0"}],
    "columns": [{"name": "id", "type": "LONG"}, {"name": "day", "type": "STRING"},
                {"name": "batch", "type": "INTEGER", "insert_only": true, "default": "0"}]}"#;

fn project() -> Project {
    let project = Project::new();
    project.file("contracts/sales.json", SALES);
    project
}

/// In other Arrow types, and another order, than the table's.
fn sales(rows: &[(i32, &str)]) -> RecordBatch {
    let days = Arc::new(LargeStringArray::from_iter_values(rows.iter().map(|row| row.1)));
    let ids = Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.0)));
    RecordBatch::try_from_iter([("DAY", days as _), ("id", ids as _)]).unwrap()
}

#[tokio::test]
async fn each_call_writes_as_its_statement_does() {
    let project = project();
    let mut session = project.session();
    let mut writer = TableWriter::new(&mut session, "sales").unwrap();
    let awkward = "it's ${x} \\";
    let outcomes = [
        writer.overwrite(sales(&[(1, "mon"), (2, awkward)])).await,
        writer.append(vec![sales(&[(3, "tue")]), sales(&[(4, "tue")])]).await,
        writer.upsert(sales(&[(4, "wed"), (5, "wed")]), Upsert::default()).await,
        writer.overwrite_partition(sales(&[(6, awkward)]), &[("day", awkward)]).await,
        writer.update(&[("id", "id * 10")], "day = 'mon' -- why").await,
        writer.delete("id IN (3, 5)").await,
        writer.apply_metadata().await,
    ];
    let outcomes = outcomes.map(|outcome| {
        let done = outcome.unwrap();
        format!(
            "{} +{} ~{} -{} v{}",
            done.call,
            done.inserted,
            done.updated,
            done.deleted,
            done.version.unwrap()
        )
    });
    let expected = [
        "overwrite +2 ~0 -0 v0",
        "append +2 ~0 -0 v1",
        "upsert +1 ~1 -0 v2",
        "overwrite_partition +1 ~0 -1 v3",
        "update +0 ~1 -0 v4",
        "delete +0 ~0 -2 v5",
        "apply_metadata +0 ~0 -0 v5",
    ];
    assert_eq!(outcomes, expected);
    let rows = project.rows("SELECT id, day FROM sales ORDER BY id");
    assert_eq!(rows, ["4,wed", &format!("6,{awkward}"), "10,mon"]);
}

#[tokio::test]
async fn the_rules_hold_and_text_stays_an_expression() {
    let project = project();
    let mut session = project.session();
    let mut writer = TableWriter::new(&mut session, "sales").unwrap();
    writer.append(sales(&[(1, "mon")])).await.unwrap();
    let extra = || {
        let row = sales(&[(2, "mon")]);
        let columns =
            ["day", "id", "x"].into_iter().zip([0, 1, 1].map(|at| row.column(at).clone()));
        RecordBatch::try_from_iter(columns).unwrap()
    };
    let refusals = [
        (writer.append(sales(&[(1, "tue")])).await, Code::Key),
        (writer.append(sales(&[(-1, "tue")])).await, Code::Check),
        (writer.append(extra()).await, Code::UndeclaredColumn),
        (writer.append(Vec::new()).await, Code::Usage),
        (writer.overwrite_partition(sales(&[(2, "mon")]), &[]).await, Code::Usage),
        (
            writer.overwrite_partition(sales(&[(2, "tue")]), &[("day", "mon")]).await,
            Code::Partition,
        ),
        (writer.update(&[("batch", "1")], "id = 1").await, Code::InsertOnly),
        (writer.update(&[("id", "2")], "").await, Code::UpdateWithoutCondition),
        (writer.update(&[("id", "2, batch = 1")], "id = 1").await, Code::Syntax),
        (writer.delete(" ").await, Code::DeleteWithoutCondition),
        (writer.delete("id = 1; TRUNCATE TABLE sales").await, Code::Syntax),
    ];
    for (result, code) in refusals {
        assert_eq!(result.unwrap_err().code, code);
    }

    let mut lenient = writer.strict_columns(false).dry_run(true);
    let tried = lenient.append(extra()).await.unwrap();
    assert_eq!((tried.dry_run, tried.warnings[0].code), (true, Code::UndeclaredColumn));
    assert!(lenient.fail_on_warning(true).append(extra()).await.is_err());
    let strict_again = session.run("INSERT INTO sales BY NAME SELECT 2 id, 'a' day, 0 x").await;
    assert_eq!(strict_again.unwrap_err().code, Code::UndeclaredColumn);
    assert_eq!(project.rows("SELECT count(*) FROM sales"), ["1"]);
}

#[tokio::test]
async fn a_data_frame_runs_in_its_own_context() {
    let project = project();
    let mut session = project.session();
    let context = SessionContext::new();
    let frame = context.sql("SELECT 7 / 2 AS id, 'mon' AS day UNION ALL SELECT 9, 'x'");
    let frame = frame.await.unwrap().filter(col("id").lt(lit(5.5))).unwrap();
    TableWriter::new(&mut session, "c.s.sales").unwrap().append(frame).await.unwrap();
    assert_eq!(project.rows("SELECT id, day FROM sales"), ["3,mon"]);
}

/// Lets another process commit while the first preview is on screen.
struct Overtaken<'a> {
    project: &'a Project,
    verdict: Verdict,
    seen: Vec<u64>,
}

impl Frontend for Overtaken<'_> {
    fn warn(&mut self, warning: Diagnostic) {
        panic!("{warning}");
    }

    fn wants_preview(&self) -> bool {
        true
    }

    fn review(&mut self, preview: &Preview) -> Verdict {
        if self.seen.is_empty() {
            self.project.sql("INSERT INTO sales (id, day) VALUES (2, 'mon')");
        }
        self.seen.push(preview.deleted);
        self.verdict
    }
}

#[tokio::test]
async fn a_write_that_loses_is_rerun_unless_it_was_confirmed() {
    let cases = [
        (Verdict::Proceed, vec![1, 2], None, "0"),
        (Verdict::Confirmed, vec![1], Some(Code::Conflict), "2"),
        (Verdict::Refused, vec![1], None, "2"),
    ];
    for (verdict, previews, error, left) in cases {
        let project = project();
        let mut session = project.session();
        session.run("INSERT INTO sales (id, day) VALUES (1, 'mon')").await.unwrap();
        let script = session.parse(Source::new("test", "DELETE FROM sales WHERE id < 5")).unwrap();
        let mut frontend = Overtaken { project: &project, verdict, seen: Vec::new() };
        let result = session.execute(&script[0], &mut frontend).await;
        assert_eq!((result.err().map(|error| error.code), frontend.seen), (error, previews));
        assert_eq!(project.rows("SELECT count(*) FROM sales"), [left]);
    }
}

#[tokio::test]
async fn a_transaction_conflicts_with_a_change_to_what_it_read() {
    let project = project();
    let mut session = project.session();
    let script = "INSERT INTO sales (id, day) VALUES (1, 'mon');
        BEGIN; DECLARE top = (SELECT max(id) FROM sales)";
    session.run(script).await.unwrap();
    project.sql("INSERT INTO sales (id, day) VALUES (50, 'tue')");
    session.run("INSERT INTO sales (id, day) VALUES (top + 1, 'mon')").await.unwrap();
    assert_eq!(session.run("COMMIT").await.unwrap_err().code, Code::Conflict);
    assert!(!session.in_transaction());
    assert_eq!(project.rows("SELECT id FROM sales ORDER BY id"), ["1", "50"]);
}

#[tokio::test]
async fn a_cancel_stops_one_statement_and_a_dry_run_leaves_no_folder() {
    let project = project();
    let mut session = project.session();
    session.control().cancel();
    let insert = "INSERT INTO sales (id, day) VALUES (1, 'mon')";
    assert_eq!(session.run(insert).await.unwrap_err().code, Code::Interrupted);
    session.run(&format!("DRY RUN {insert}")).await.unwrap();
    session.finish().await.unwrap();
    project.run(&["--dry-run"], insert).ok();
    assert!(!project.path().join("warehouse").exists());
}

#[test]
fn a_session_can_move_between_threads() {
    let project = project();
    let mut session = project.session();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let task = runtime.spawn(async move { session.query("SELECT 1").await?.into_batches().await });
    assert_eq!(runtime.block_on(task).unwrap().unwrap()[0].num_rows(), 1);
}
