//! Expressions against the answers that Apache Spark gave. `ANSWERS=file` runs another draw.

use std::panic::AssertUnwindSafe;

use arrow::array::AsArray;
use futures::{FutureExt, TryStreamExt};
use serde::Deserialize;
use writ::{Code, Options, Reply, Session};

#[derive(Deserialize)]
struct Case {
    expr: String,
    /// The same expression on the columns of `from`.
    columns: Option<String>,
    from: Option<String>,
    zone: Option<String>,
    value: Option<String>,
    #[serde(rename = "type")]
    ty: Option<String>,
    error: Option<String>,
}

/// The value as text, and the name of its type.
type Answer = (Option<String>, Option<String>);

async fn ask(session: &mut Session, zone: &str, expr: &str, from: &str) -> writ::Result<Answer> {
    let sql =
        format!("SET TIME ZONE '{zone}'; SELECT CAST(({expr}) AS STRING), typeof(({expr})) {from}");
    let Some(Reply::Rows(rows)) = session.run(&sql).await?.pop() else { panic!("no rows") };
    let batches: Vec<_> = rows.try_collect().await?;
    let batch = batches.iter().find(|batch| batch.num_rows() == 1).unwrap();
    let text =
        |column| batch.column(column).as_string_view().iter().next().unwrap().map(String::from);
    Ok((text(0), text(1)))
}

#[tokio::test(flavor = "multi_thread")]
async fn expressions_mean_what_they_do_in_spark() {
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle/answers.jsonl");
    let cases =
        std::fs::read_to_string(std::env::var("ANSWERS").unwrap_or(recorded.into())).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut options = Options::default();
    options.project.current_dir = Some(folder.path().into());
    let mut session = Session::open(options).unwrap();
    let (mut right, mut refused, mut wrong) = (0, 0, 0);
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let spark = case.error.map_or(Ok((case.value, case.ty)), Err);
        let on_columns = case.columns.zip(case.from.map(|from| format!("FROM {from}")));
        for (expr, from) in [(case.expr, String::new())].into_iter().chain(on_columns) {
            let asked = ask(&mut session, case.zone.as_deref().unwrap_or("UTC"), &expr, &from);
            let ours = AssertUnwindSafe(asked).catch_unwind().await;
            let (verdict, count) = match (&ours, &spark) {
                (Ok(Ok(ours)), Ok(spark)) if ours == spark => ("", &mut right),
                (Ok(Err(error)), Err(_)) if error.code != Code::Internal => ("", &mut right),
                (Ok(Err(error)), Ok(_)) if error.code != Code::Internal => {
                    ("refused", &mut refused)
                }
                _ => ("WRONG", &mut wrong),
            };
            *count += 1;
            if !verdict.is_empty() {
                let ours =
                    ours.map(|ours| ours.map_err(|error| error.to_string())).map_err(|_| "a panic");
                println!("{verdict} {expr} {from}\n    Spark: {spark:?}\n    writ: {ours:?}");
            }
        }
    }
    println!("{right} right, {refused} refused, {wrong} wrong");
    assert!(wrong == 0 && refused * 50 < right);
}
