//! What scripts of SQL cannot show of the command line: bytes, variables, pipes and signals.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use crate::support::{Project, Ran};

const CONTRACT: &str =
    r#"{"catalog": "c", "schema": "s", "name": "t", "columns": [{"name": "id", "type": "LONG"}]}"#;

fn spawn(project: &Project, script: &str) -> Child {
    let mut command = project.command();
    command.args(["--format", "csv", "-c", script]).stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_script_runs_the_same_however_it_was_saved() {
    let project = Project::new();
    let script = "-- café\r\nSELECT 'ñ' AS a;\r\n";
    let marked = format!("\u{feff}{script}");
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [script.as_bytes(), marked.as_bytes(), &little, &big] {
        project.file("a.sql", bytes);
        assert_eq!(project.run(&["--format", "csv", "a.sql"], "").ok().stdout, "a\nñ\n");
    }
    project.file("a.sql", b"SELECT 'caf\xe9'");
    project.run(&["a.sql"], "").fails(2, "not valid UTF-8");
}

#[test]
fn a_variable_sets_a_flag_unless_it_is_empty_or_the_flag_is_given() {
    let project = Project::new();
    project.file("contracts/t.json", CONTRACT);
    let run = |variables: &[(&str, &str)], arguments: &[&str], sql| {
        Ran::of(project.command().envs(variables.iter().copied()).args(arguments), sql)
    };
    let jsonl = [("WRIT_FORMAT", "jsonl"), ("WRIT_THREADS", ""), ("WRIT_WAREHOUSE", "")];
    assert_eq!(run(&jsonl, &[], "SELECT 1 AS a").ok().stdout, "{\"a\":1}\n");
    assert_eq!(run(&jsonl, &["--format", "csv"], "SELECT 1 AS a").ok().stdout, "a\n1\n");

    let insert = "INSERT INTO t VALUES (1)";
    run(&[("WRIT_DRY_RUN", "maybe")], &[], insert).fails(2, "maybe");
    run(&[("WRIT_DRY_RUN", "1"), ("WRIT_WAREHOUSE", "lake")], &[], insert).ok();
    assert!(!project.path().join("lake/c/s/t/_delta_log").exists());
    run(&[("WRIT_DRY_RUN", "false"), ("WRIT_WAREHOUSE", "lake")], &[], insert).ok();
    assert!(project.path().join("lake/c/s/t/_delta_log").exists());

    let help = run(&[("WRIT_ENGINE", "sc://localhost/;token=hush")], &["--help"], "").ok();
    assert!(help.stdout.contains("WRIT_ENGINE") && !help.stdout.contains("hush"));
}

#[test]
fn rows_stream_and_a_closed_pipe_ends_only_the_query() {
    let project = Project::new();
    project.file("contracts/t.json", CONTRACT);
    let mut child =
        spawn(&project, "SELECT id FROM range(1000000000000); INSERT INTO t VALUES (7)");
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.take(2).map(Result::unwrap).next().unwrap(), "id");
    let ended = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&ended.stderr), "c.s.t: inserted 1 row, version 0\n");
    assert!(ended.status.success());
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let full = std::fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    let project = Project::new();
    Ran::of(project.command().stdout(full), "SELECT 1").fails(1, "cannot write the output");
}

#[cfg(unix)]
#[test]
fn a_signal_stops_a_script_and_says_what_committed() {
    for signal in ["-INT", "-TERM"] {
        let project = Project::new();
        project.file("contracts/t.json", CONTRACT);
        let mut child = spawn(
            &project,
            "INSERT INTO t VALUES (1); INSERT INTO t SELECT id FROM range(1000000000000)",
        );
        let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut said).unwrap();
        std::process::Command::new("kill")
            .args([signal, &child.id().to_string()])
            .status()
            .unwrap();
        stderr.read_to_string(&mut said).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{said}");
        assert!(said.contains("statement 1 committed"), "{said}");
        assert_eq!(project.rows("SELECT * FROM t"), ["1"]);
    }
}

#[test]
fn a_diagnostic_quotes_little_of_a_huge_statement_and_no_control_character() {
    let project = Project::new();
    let values = "(1), ".repeat(5000);
    for script in [
        format!("SELECT '\x1b[2J', oops FROM VALUES {values} (2)"),
        format!("SELECT * FROM VALUES {values} (`\x1b[2J`), {values} (2)"),
        format!("INSERT INTO nowhere VALUES {} (2)", values.replace(' ', "\n")),
    ] {
        let said = project.run(&[], &script).fails(1, "<stdin>:1:").stderr;
        assert!(said.len() < 2000 && !said.contains('\x1b'), "{said}");
    }
}

#[test]
fn completions_are_printed_for_each_shell() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(project.run(&["completions", shell], "").ok().stdout.contains("allow-ungoverned"));
    }
}
