//! After a kill, a signal or a failing disk, a table is at its old version or its new one.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::{Project, Ran, amount, tools};

const TABLE: &str = "warehouse/main/default/t";

fn project(properties: &str) -> Project {
    let project = Project::new();
    project.file("writ.toml", r#"ungoverned = ["main.default.t"]"#).sql(&format!(
        "CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES ({properties}) AS
         SELECT id, id % 3 AS p, 0 AS n, '' AS text FROM range(300)"
    ));
    project
}

fn files(project: &Project) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(project.path().join(TABLE)).sort_by_file_name();
    entries.into_iter().flatten().map(walkdir::DirEntry::into_path).collect()
}

fn latest_version(project: &Project) -> u64 {
    let names = files(project)
        .into_iter()
        .filter_map(|file| file.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok());
    names.max().unwrap()
}

#[test]
fn a_kill_at_any_moment_loses_no_reported_commit() {
    let project = project(
        "'delta.checkpointInterval' = '2', 'delta.enableDeletionVectors' = 'true', 'delta.enableChangeDataFeed' = 'true'",
    );
    // Each commit touches every partition and adds 30 to the sum, so half of one would show.
    let script: String = (0..50)
        .map(|turn| format!("UPDATE t SET n = n + 1 WHERE id % 10 = {};", turn % 10))
        .collect();
    let mut random = StdRng::seed_from_u64(amount("WRIT_TEST_SEED", 1));
    for _ in 0..amount("WRIT_TEST_KILLS", 8) {
        let mut child =
            project.command().args(["-c", &script]).stderr(Stdio::piped()).spawn().unwrap();
        let mut reports = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        // The first statement shows how long one takes here, and the kill falls within the next two or so.
        let started = Instant::now();
        let first = reports.next().unwrap();
        std::thread::sleep(started.elapsed().mul_f64(random.random_range(0.0..2.0)));
        child.kill().unwrap();
        child.wait().unwrap();

        // The last line may have been cut short.
        let version_in = |line: String| line.rsplit_once("version ")?.1.parse::<u64>().ok();
        let reported = [first].into_iter().chain(reports).filter_map(version_in).max().unwrap();
        let version = latest_version(&project);
        assert!(version == reported || version == reported + 1, "{version} after {reported}");
        assert_eq!(
            project.rows("SELECT count(*), sum(n) FROM t"),
            [format!("300,{}", 30 * version)]
        );
    }
    let mut other = tools::script("read_table.py");
    other.current_dir(project.path()).args([TABLE, "SELECT count(*), sum(n) FROM t"]);
    assert_eq!(
        Ran::of(&mut other, "").ok().stdout,
        format!("300,{}\n", 30 * latest_version(&project))
    );
}

#[test]
fn a_signal_stops_a_write_and_its_files_are_removed() {
    let project = project("'delta.targetFileSize' = '1'");
    let before = files(&project);
    for signal in ["-TERM", "-INT"] {
        let endless = "INSERT INTO t SELECT id, 7, 0, '' FROM range(1000000000000)";
        let mut child =
            project.command().args(["-c", endless]).stderr(Stdio::null()).spawn().unwrap();
        while files(&project).len() < before.len() + 2 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(files(&project), before);
    }
}

/// A limit on the size of files makes a write fail part of the way, as a full disk does.
#[test]
fn a_disk_that_takes_no_more_leaves_the_old_version() {
    let project = project("'delta.checkpointInterval' = '1'");
    let cramped = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            r#"trap '' XFSZ; ulimit -f 8; exec "$0" "$@""#,
            project.command().get_program().to_str().unwrap(),
        ]);
        Ran::of(shell.current_dir(project.path()), script)
    };
    let before = files(&project);
    let large_files = "UPDATE t SET text = uuid() || uuid() || uuid() WHERE true";
    cramped(large_files).fails(1, ".parquet");
    cramped("INSERT INTO t SELECT id, id, 0, '' FROM range(100)").fails(1, ".json");
    assert_eq!(files(&project), before);

    // Only the checkpoint is too large, and by then the commit has landed.
    let ran = cramped("INSERT INTO t VALUES (300, 0, 0, '')").ok();
    assert!(ran.stderr.contains("version 1 is committed, but"), "{}", ran.stderr);
    project.sql(large_files);
    assert_eq!(project.rows("SELECT count(DISTINCT text) FROM t"), ["301"]);
}

#[test]
fn a_read_only_folder_can_be_read_and_refuses_writes() {
    let project = project("'a' = 'b'");
    let set_modes = |folders: u32, log: u32| {
        for folder in files(&project).into_iter().filter(|file| file.is_dir()) {
            let mode = if folder.ends_with("_delta_log") { log } else { folders };
            std::fs::set_permissions(folder, PermissionsExt::from_mode(mode)).unwrap();
        }
    };
    // Nothing is read-only to root, and nobody else may be able to reach the build's folder.
    let (binary, copy) = (&project.command().get_program().to_owned(), project.path().join("writ"));
    std::fs::hard_link(binary, &copy).or_else(|_| std::fs::copy(binary, &copy).map(drop)).unwrap();
    std::fs::set_permissions(project.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let run = |script: &str| {
        let mut command = Command::new(&copy);
        if project.path().metadata().unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
        Ran::of(command.current_dir(project.path()), script)
    };
    let before = files(&project);
    for (folders, culprit) in [(0o555, ".parquet"), (0o777, ".json")] {
        set_modes(folders, 0o555);
        run("SELECT * FROM t").ok();
        let ran = run("UPDATE t SET n = 1 WHERE true").fails(1, "ermission denied");
        assert!(ran.stderr.contains(culprit), "{}", ran.stderr);
        assert_eq!(files(&project), before);
    }
    set_modes(0o777, 0o777);
    run("UPDATE t SET n = 1 WHERE true").ok();
}

#[test]
fn damage_is_named_and_nothing_is_written() {
    let commit = |version: u64| format!("_delta_log/{version:020}.json");
    for (name, content) in
        [(commit(1), None), (commit(2), Some("")), (commit(1), Some("{\"add\": {\"pa"))]
            .into_iter()
            .chain([None, Some("PAR1 not Parquet")].map(|content| ("p=9".to_string(), content)))
    {
        let project = project("'a' = 'b'");
        project.sql("INSERT INTO t VALUES (900, 9, 0, ''); COMMENT ON TABLE t IS 'x'");
        let place = project.path().join(TABLE).join(name);
        let victim = files(&project).into_iter().rfind(|file| file.starts_with(&place)).unwrap();
        content
            .map_or_else(|| std::fs::remove_file(&victim), |text| std::fs::write(&victim, text))
            .unwrap();
        let before = files(&project);
        for script in ["SELECT * FROM t", "UPDATE t SET n = 1 WHERE id > 5"] {
            project.run(&[], script).fails(1, victim.file_name().unwrap().to_str().unwrap());
        }
        assert_eq!(files(&project), before);
    }
}
