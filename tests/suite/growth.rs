//! Tables with very many partitions or commits. `WRIT_TEST_MANY=10000` gives the full size.

use crate::support::{Project, amount};

#[test]
fn one_write_fills_many_partitions_with_one_file_each() {
    let (project, many) = (Project::new(), amount("WRIT_TEST_MANY", 200));
    let script = format!(
        "CREATE TABLE t PARTITIONED BY (p) AS SELECT id, id % {many} AS p FROM range({many} * 10);
         DELETE FROM t WHERE id < {many};
         INSERT OVERWRITE t PARTITION (p) SELECT id + 1, p FROM t WHERE p % 2 = 0"
    );
    project.run(&["--allow-ungoverned", "--report", "report.jsonl"], &script).ok();
    let first: serde_json::Value =
        serde_json::from_str(project.read("report.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!(first["files_added"], many);
    let summary = project.rows("SELECT count(DISTINCT p), count(*), count_if(id % 2 = 1) FROM t");
    assert_eq!(summary, [format!("{many},{0},{0}", many * 9)]);
}

#[test]
fn a_table_of_many_commits_keeps_each_version() {
    let (project, many) = (Project::new(), amount("WRIT_TEST_MANY", 200));
    let inserts: String = (1..=many).map(|id| format!("INSERT INTO t VALUES ({id});\n")).collect();
    project.run(&["--allow-ungoverned"], &format!("CREATE TABLE t (id INT); {inserts}")).ok();
    for version in [1, many / 2 + 1, many] {
        let summary =
            project.rows(&format!("SELECT count(*), max(id) FROM t VERSION AS OF {version}"));
        assert_eq!(summary, [format!("{version},{version}")]);
    }
    assert_eq!(project.rows("DESCRIBE HISTORY t").len() as u64, many + 1);
    project.run(&["--allow-ungoverned"], "OPTIMIZE t; VACUUM t").ok();
    assert_eq!(project.rows("SELECT count(DISTINCT id) FROM t"), [many.to_string()]);
}
