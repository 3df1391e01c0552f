//! Tables shared with other engines: `deltalake` for Python, and Spark's Parquet reader.

use std::process::Command;

use crate::support::{Project, Ran, amount, tools};

fn writ() -> String {
    Project::new().command().get_program().to_str().unwrap().to_owned()
}

fn python(project: &Project, script: &str, arguments: &[&str]) -> Vec<String> {
    lines(tools::script(script).current_dir(project.path()).args(arguments))
}

fn lines(command: &mut Command) -> Vec<String> {
    Ran::of(command, "").ok().stdout.lines().map(str::to_owned).collect()
}

#[test]
fn writ_and_deltalake_take_turns_and_agree_on_every_version_and_its_changes() {
    let (seed, steps) = (amount("WRIT_TEST_SEED", 1), amount("WRIT_TEST_TURNS", 14));
    python(&Project::new(), "alternate.py", &[&writ(), &seed.to_string(), &steps.to_string()]);
}

#[test]
fn no_statistic_or_partition_value_hides_a_row_from_deltalake() {
    python(&Project::new(), "bounds.py", &[&writ()]);
}

#[test]
fn files_in_old_layouts_are_read_and_changed() {
    let project = Project::new();
    project.file("writ.toml", "").file("contracts/.keep", "");
    python(&project, "layouts.py", &[]);
    let query = "SELECT id, at, price, tags[0], size(tags), n FROM delta.`old` ORDER BY id";
    let rows = |n: &str| {
        (0..4).map(|id| format!("{id},9999-12-31 01:02:03,-12.34,a,2,{n}")).collect::<Vec<_>>()
    };
    assert_eq!(project.rows(query), rows(""));

    project.run(&["--allow-ungoverned"], "UPDATE delta.`old` SET n = 7 WHERE price < 0").ok();
    assert_eq!(project.rows(query), rows("7"));
    let query = "SELECT id, left(replace(CAST(at AS VARCHAR), 'T', ' '), 19), price, tags[1], cardinality(tags), n FROM t ORDER BY id";
    assert_eq!(python(&project, "read_table.py", &["old", query]), rows("7"));
}

/// Run it with `WRIT_TEST_SPARK=<a Python that has pyspark> scripts/test spark_reads -- --ignored`.
#[test]
#[ignore = "needs Java and pyspark"]
fn spark_reads_files_whose_chunks_were_copied() {
    let project = Project::new();
    python(&project, "layouts.py", &[]);
    let script = "
        CREATE TABLE delta.`own` TBLPROPERTIES ('delta.targetFileSize' = '2mb') AS
        SELECT id, timestamp_seconds(id) AS at, CAST(id / 7 AS DECIMAL(30, 4)) AS price,
               if(id % 5 = 0, NULL, array(string(id % 9), NULL)) AS tags, int(id % 100) AS n,
               map('k', named_struct('day', date_add(DATE '2020-01-01', int(id % 999)), 'x', id / 3)) AS deep,
               md5(string(id)) AS text, id % 3 = 0 AS flag, float(id % 11) AS real
        FROM range(700000);
        UPDATE delta.`own` SET n = -1, text = NULL WHERE id % 1000 = 3;
        DELETE FROM delta.`own` WHERE id BETWEEN 600000 AND 600100;
        UPDATE delta.`old` SET n = 7 WHERE true";
    project.run(&["--allow-ungoverned"], script).ok();
    for table in ["own", "old"] {
        let own =
            if table == "own" { ", deep['k'].day, deep['k'].x, text, flag, real" } else { "" };
        let row = format!("concat_ws('|', id, at, price, tags[0], size(tags), n{own})");
        let query = format!("SELECT count(*), sum(crc32(CAST({row} AS BINARY))) FROM");
        let expected = project.rows(&format!("{query} delta.`{table}`"));
        let mut spark = Command::new(std::env::var("WRIT_TEST_SPARK").unwrap());
        spark.arg(format!("{}/tests/python/spark_reads.py", crate::support::REPO));
        let found = lines(spark.current_dir(project.path()).args([table, &format!("{query} t")]));
        assert_eq!(found, [expected.clone(), expected].concat(), "{table}");
    }
}
