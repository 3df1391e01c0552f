//! Source files that a script cannot spell out: large, compressed, binary, or written by pyarrow.

use std::io::Write as _;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::{Project, REPO, Ran, tools};

/// Enough for several blocks.
const ROWS: u64 = 40_000;
const PADDING: &str = "..................................................";

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn repeated(row: impl Fn(u64) -> String) -> String {
    (0..ROWS).map(row).collect()
}

#[test]
fn the_last_row_of_a_large_csv_file_decides_its_type_and_has_its_line() {
    let rows = repeated(|n| format!("{n},\"{PADDING}\r\n\"\"{n}\"\",\"\r\n"));
    let project = Project::new();
    project.file("a.csv", format!("n,note\r\n{rows}0.5,last\r\n"));
    let query = format!(
        "SELECT sum(n), count_if(note = '{PADDING}\\n\"' || int(n) || '\",') AS c FROM csv.`a.csv`"
    );
    assert_eq!(project.rows(&query), ["7.999800005E8,40000"]);
    let typed = project.run(&[], "SELECT sum(n) FROM read_files('a.csv', schema => 'n INT')");
    typed.fails(1, "a.csv, line 80002, column `n`");
}

#[test]
fn large_json_is_cut_between_its_records_in_any_layout() {
    let record = |n| format!(r#"{{"n": {n}, "s": ["}},{{\"{PADDING}"]}}"#);
    let project = Project::new();
    project.file("in/lines.json", repeated(|n| record(n) + "\n") + r#"{"late": 1}"#);
    project.file("in/array.json", format!("[{}{{}}]", repeated(|n| record(n) + ",")));
    assert_eq!(
        project.rows("SELECT count(*), sum(n), sum(late) FROM json.`in`"),
        ["80002,1599960000,1"]
    );
    project.file("cut.json", format!("[{{\"n\": [1,\n{}]", repeated(|n| record(n) + ",\n")));
    project.run(&[], "SELECT * FROM json.`cut.json`").fails(1, "cut.json, line 40002");
    project.file("deep.json", format!("{{\"a\": {}", "[".repeat(100_000)));
    project.run(&[], "SELECT * FROM json.`deep.json`").fails(1, "100 levels");
}

#[test]
fn marks_and_gzip_are_read_and_other_bytes_are_not_guessed_at() {
    let text = "name\tn\rJosé\t1\r";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let project = Project::new();
    project
        .file("in/1.csv", format!("\u{feff}{text}"))
        .file("in/2.csv", utf16(&format!("\u{feff}{text}")));
    project
        .file("in/3.csv.gz", [gzip(&text.as_bytes()[..9]), gzip(&text.as_bytes()[9..])].concat());
    project.file("in/4.csv", "");
    assert_eq!(project.rows("SELECT * FROM read_files('in')"), ["José,1"; 3]);

    project.file("latin.csv", b"name\nAnn\nJos\xe9\n");
    let latin = "SELECT * FROM read_files('latin.csv', encoding => 'ISO-8859-1')";
    assert_eq!(project.rows(latin), ["Ann", "José"]);
    project.run(&[], "SELECT * FROM csv.`latin.csv`").fails(1, "line 3: the text is not UTF-8");
    project.file("bare.csv", utf16(text));
    project.run(&[], "SELECT * FROM csv.`bare.csv`").fails(1, "no byte-order mark");
    project.file("cut.csv.gz", &gzip(text.as_bytes())[..20]);
    project.run(&[], "SELECT * FROM csv.`cut.csv.gz`").fails(1, "cannot be read");
}

#[test]
fn parquet_from_pyarrow_has_sparks_types() {
    let project = Project::new();
    let script = format!("{REPO}/tests/python/write_parquet.py");
    Ran::of(tools::python().arg(script).current_dir(project.path()), "").ok();
    let row = "255,18446744073709551615,1.5,a,é,ab,-1.25,1969-12-31 23:59:59.999999,\
               2024-01-01 10:00:00,,[{1}],{k -> 1}";
    assert_eq!(project.rows("SELECT * FROM parquet.`ways`"), [row; 4]);
    for (query, expected) in [
        ("SELECT at, typeof(at) FROM parquet.`int96.parquet`", "1600-01-01 12:00:00,timestamp"),
        ("SELECT id, s.a, s.b, new FROM parquet.`grown`", "1,1,, 1099511627776,2,x,1.5"),
        ("SELECT * FROM read_files('time.parquet', schema => 'id INT')", "1"),
        (
            "SELECT id FROM read_files('{grown/1,text}.parquet', schemaHints => 'id STRING')",
            "1 three",
        ),
        ("SELECT * FROM parquet.`modern.parquet`", "1582-10-15"),
        ("SELECT count(*), sum(n) FROM parquet.`groups.parquet`", "200000,19999900000"),
        ("SELECT n FROM parquet.`groups.parquet` WHERE n = 150000", "150000"),
    ] {
        assert_eq!(project.rows(query).join(" "), expected, "{query}");
    }
    for (query, error) in [
        ("SELECT * FROM parquet.`time.parquet`", "column `at`"),
        ("SELECT * FROM parquet.`julian.parquet`", "early dates"),
        ("SELECT * FROM parquet.`{grown/1,text}.parquet`", "holds `id` as STRING"),
        ("SELECT * FROM read_files('grown', schemaHints => 'new INT')", "does not fit INT"),
        ("SELECT * FROM read_files('grown', schemaHints => 'id INT')", "out of range"),
    ] {
        project.run(&[], query).fails(1, error);
    }
}

#[test]
fn racing_copies_load_each_file_once_and_a_moved_project_remembers() {
    let project = Project::new();
    let contract = r#"{"catalog": "c", "schema": "s", "name": "t", "columns": [{"name": "n", "type": "INT"}]}"#;
    project.file("a/contracts/t.json", contract);
    let run_in = |folder: &str, sql: &str| {
        Ran::of(
            project.command().current_dir(project.path().join(folder)).args(["--format", "csv"]),
            sql,
        )
        .ok()
    };
    let copy = "COPY INTO t FROM 'in' FILEFORMAT = CSV;";
    for round in 1..=3 {
        project.file(&format!("a/in/{round}.csv"), format!("n\n{round}\n"));
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| run_in("a", copy))));
    }
    std::fs::rename(project.path().join("a"), project.path().join("b")).unwrap();
    assert_eq!(run_in("b", &format!("{copy} SELECT n FROM t ORDER BY n")).stdout, "n\n1\n2\n3\n");
}
