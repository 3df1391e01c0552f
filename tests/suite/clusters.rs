//! `--engine`, against Sail on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::{Project, Ran, tools};

const SALES: &str = r#"{"catalog": "lake", "schema": "shop", "name": "sales", "partitions": ["day"], "primary_key": ["id"],
    "limits": {"max_deleted_fraction": 0.6},
    "checks": [{"name": "positive", "expr": "amount > 0"}, {"name": "plain_code", "expr": "shop.is_code(code)"}],
    "columns": [{"name": "id", "type": "LONG"}, {"name": "code", "type": "VARCHAR(5)", "nullable": false},
        {"name": "amount", "type": "DECIMAL(9,2)"}, {"name": "batch", "type": "INT", "insert_only": true, "default": "0"},
        {"name": "edits", "type": "INT", "default": "0", "on_update": "edits + 1"}, {"name": "day", "type": "DATE"}]}"#;

/// Each writer call, with files, a view, a function and awkward text on the way.
const SCRIPT: &str = r"
    CREATE OR REPLACE TABLE sales AS SELECT * FROM csv.`sales.csv`;
    INSERT INTO sales (id, code, amount, day) VALUES (5, 'a\'\\', '5.5', '2024-01-03'), (6, 'f', '6', NULL);
    CREATE TEMP VIEW late (id, code, amount, batch, day) AS SELECT id + 6, 'up', 7, 2, DATE '2024-01-03' FROM range(2);
    UPSERT INTO sales SELECT * FROM late;
    INSERT OVERWRITE sales PARTITION (day = '2024-01-01') (id, code, amount) VALUES (10, 'new', 1), (11, 'new', 1);
    INSERT OVERWRITE sales PARTITION (day) BY NAME SELECT 12 AS id, 'dyn' AS code, 2 AS amount, '2024-01-02' AS day;
    MERGE INTO sales USING (SELECT * FROM VALUES (10, 'D'), (11, 'U'), (13, 'I') v(id, op)) s ON shop.sales.id = s.id
      WHEN MATCHED AND op = 'D' THEN DELETE WHEN MATCHED THEN UPDATE SET amount = amount * 3
      WHEN NOT MATCHED THEN INSERT (id, code, amount) VALUES (id, op, 13);
    UPDATE sales SET amount = amount + 1 WHERE sales.id > 11;
    DELETE FROM sales WHERE code = 'I';
    DELETE FROM sales WHERE id = 99;
    INSERT INTO sales (id, code, amount) SELECT max(id) + 1, '00710', 1 FROM sales;
    SELECT * FROM sales ORDER BY id;";

/// Statements that the rules refuse once [`SCRIPT`] has run, with the code of each refusal.
const REFUSED: [(&str, &str); 13] = [
    ("DELETE FROM sales WHERE 1 = 1", "delete_without_condition"),
    ("UPDATE sales SET batch = 1 WHERE true", "insert_only"),
    ("INSERT INTO sales BY NAME SELECT 20 AS id", "missing_column"),
    ("INSERT INTO sales (id, code, amount) VALUES (20, NULL, 1)", "not_null"),
    ("INSERT INTO sales (id, code, amount) VALUES (20, 'longer', 1)", "overflow"),
    ("INSERT INTO sales (id, code, amount) VALUES (20, 'a b', 1)", "check"),
    ("UPDATE sales SET amount = -1 WHERE id = 5", "check"),
    ("INSERT INTO sales (id, code, amount) VALUES (5, 'x', 1)", "key"),
    ("UPDATE sales SET id = 5 WHERE id = 6", "key"),
    (
        "UPSERT INTO sales SELECT 20 AS id, 'x' AS code, 1 AS amount, NULL AS day FROM range(2)",
        "key",
    ),
    (
        "MERGE INTO sales t USING range(2) s ON t.id = 5 WHEN MATCHED THEN UPDATE SET amount = 1",
        "multiple_matches",
    ),
    ("INSERT INTO sales (id, code, amount) REPLACE WHERE id = 5 VALUES (20, 'x', 1)", "partition"),
    ("DELETE FROM sales WHERE id > 5", "limit"),
];

struct Sail {
    port: u16,
    _server: tools::Server,
    _folder: Project,
}

impl Sail {
    /// With `lake`, the server has a catalog of that name, which lasts for one session.
    fn start(lake: bool) -> Self {
        let (port, folder) = (tools::free_port(), Project::new());
        let mut command = tools::program("sail");
        command
            .args(["spark", "server", "--ip", "127.0.0.1", "--port", &port.to_string()])
            .current_dir(folder.path());
        if lake {
            command.env(
                "SAIL_CATALOG__LIST",
                r#"[{name="lake", type="memory", initial_database=["default"]}]"#,
            );
            command.env("SAIL_CATALOG__DEFAULT_CATALOG", "lake");
        }
        Self { port, _server: tools::Server::start(command, port), _folder: folder }
    }

    fn run(&self, project: &Project, flags: &[&str], sql: &str) -> Ran {
        project.run(&[&["--engine", &url(self.port), "--format", "csv"][..], flags].concat(), sql)
    }
}

fn url(port: u16) -> String {
    format!("sc://127.0.0.1:{port}/;token=s3cret")
}

fn project(contract: &str) -> Project {
    let project = Project::new();
    project.file("contracts/sales.json", contract);
    project.file(
        "contracts/functions.sql",
        "CREATE FUNCTION shop.is_code(c STRING) RETURN c NOT LIKE '% %';",
    );
    project.file("sales.csv", "day;code;id;amount\n2024-01-01;007;1;1.5\n2024-01-01;b;2;2\n2024-01-02;c;3;3\n2024-01-02;d;4;4\n");
    project
}

fn counts(project: &Project) -> Vec<String> {
    let line = |line: &str| {
        let outcome: Value = serde_json::from_str(line).unwrap();
        ["call", "inserted", "updated", "deleted"].map(|key| outcome[key].to_string()).join(" ")
    };
    project.read("report.jsonl").lines().map(line).collect()
}

#[test]
fn a_script_leaves_the_same_rows_and_meets_the_same_refusals() {
    let (sail, here, there) = (Sail::start(false), project(SALES), project(SALES));
    let local = here.run(&["--format", "csv", "--report", "report.jsonl"], SCRIPT).ok();
    let remote = sail.run(&there, &["--report", "report.jsonl"], SCRIPT).ok();
    assert_eq!(remote.stdout, local.stdout);
    assert_eq!(counts(&there), counts(&here));
    for (statement, code) in REFUSED {
        let code = format!("writ::{code}");
        here.run(&[], statement).fails(1, &code);
        sail.run(&there, &[], statement).fails(1, &code);
    }
    let all = "SELECT * FROM sales ORDER BY id";
    assert_eq!(there.rows(all), here.rows(all));
    assert!(
        there
            .read("warehouse/lake/shop/sales/_delta_log/00000000000000000002.json")
            .contains("sail")
    );

    let types = "SELECT array(1) AS a, map('k', named_struct('t', TIMESTAMP '2024-01-01 01:02:03')) AS m, NULL AS n,
        INTERVAL '1 02:00:00' DAY TO SECOND AS i, 1.50 AS d; SELECT id FROM sales WHERE false";
    assert_eq!(
        sail.run(&there, &[], types).ok().stdout,
        here.run(&["--format", "csv"], types).ok().stdout
    );
    let dry = sail.run(&there, &[], "DRY RUN UPDATE sales SET code = 'tried' WHERE id < 7").ok();
    assert!(
        dry.stderr.contains("updated 2 rows") && dry.stderr.contains("tried"),
        "{}",
        dry.stderr
    );
    sail.run(&there, &["--dry-run"], "DELETE FROM sales WHERE id = 5; SELECT * FROM sales")
        .fails(1, "a dry run cannot");
    for unenforced in [
        "BEGIN; DELETE FROM sales WHERE id = 5; COMMIT",
        "COPY INTO sales FROM 'sales.csv' FILEFORMAT = CSV",
    ] {
        let script = format!("DELETE FROM sales WHERE id = 6; {unenforced}");
        sail.run(&there, &[], &script).fails(1, "on a cluster");
    }
    for lossy in [
        "INSERT INTO sales (id, code, amount) VALUES (20, 'x', 1.005), (21, 'x', 1.010)",
        "UPSERT INTO sales SELECT 5 AS id, 'x' AS code, 1.005 AS amount, NULL AS day",
    ] {
        let said = "`amount` lost a fraction in 1 row, going from DECIMAL(4,3) to DECIMAL(9,2)";
        here.run(&["--fail-on-warning"], lossy).fails(1, said);
        sail.run(&there, &["--fail-on-warning"], lossy).fails(1, said);
    }
    let failed = sail
        .run(&there, &[], "SELECT 1;\nSELECT no_such_function(id) FROM sales")
        .fails(1, "the server says");
    assert!(failed.stderr.contains("no_such_function(id) FROM sales"), "{}", failed.stderr);
    assert_eq!(there.rows(all), here.rows(all));
}

#[test]
fn a_warehouse_table_may_have_maps_and_any_partition_columns() {
    let (sail, here, there) = (Sail::start(false), Project::new(), Project::new());
    let script =
        "CREATE TABLE t (site STRING, id INT, tags MAP<STRING, INT>) PARTITIONED BY (site);
        INSERT INTO t VALUES ('north', 1, map('a', 1)), ('south', 2, NULL);
        INSERT OVERWRITE t PARTITION (site) VALUES ('south', 3, map('b', 2));
        UPDATE t SET id = 4 WHERE site = 'north';
        SELECT * FROM t ORDER BY id";
    let local = here.run(&["--allow-ungoverned", "--format", "csv"], script).ok();
    assert_eq!(sail.run(&there, &["--allow-ungoverned"], script).ok().stdout, local.stdout);
    assert_eq!(there.rows("SELECT * FROM t ORDER BY id"), here.rows("SELECT * FROM t ORDER BY id"));
}

#[test]
fn a_table_of_the_servers_catalog_is_made_and_written_by_name() {
    let external = SALES.replace(
        r#""partitions""#,
        r#""type": "EXTERNAL", "location": "data/sales", "partitions""#,
    );
    let (sail, here, there) = (Sail::start(true), project(&external), project(&external));
    let script = format!("{SCRIPT} DESCRIBE TABLE sales;");
    let remote = sail.run(&there, &[], &script).ok();
    assert!(
        remote.stdout.starts_with(&here.run(&["--format", "csv"], SCRIPT).ok().stdout),
        "{}",
        remote.stdout
    );
    let creation = there.read("data/sales/_delta_log/00000000000000000000.json");
    assert!(
        creation.contains("sail") && creation.contains("delta.constraints.positive"),
        "{creation}"
    );
    sail.run(&there, &[], "DROP SCHEMA lake.shop CASCADE").fails(1, "on a cluster");
    sail.run(&there, &[], "ALTER TABLE sales RENAME TO other").fails(1, "writ::contradiction");
}

#[test]
fn masks_hold_on_a_server_that_has_none() {
    let (sail, project) = (Sail::start(false), Project::new());
    project.file(
        "contracts/masks.sql",
        "CREATE FUNCTION security.hide(x STRING) RETURN if(is_member('privacy'), x, '***');",
    );
    project.file(
        "contracts/people.json",
        r#"{"catalog": "c", "schema": "s", "name": "people", "checks": [{"name": "known", "expr": "id > 0"}],
            "columns": [{"name": "id", "type": "INT"}, {"name": "email", "type": "STRING", "mask": "security.hide"}]}"#,
    );
    let script =
        "INSERT INTO people VALUES (1, 'a@example.org'); DRY RUN DELETE FROM people WHERE id = 1;
        SELECT email, email LIKE 'a%' AS hit FROM delta.`warehouse/c/s/people`";
    let read = sail.run(&project, &[], script).ok();
    assert_eq!(read.stdout, "email,hit\n***,false\n");
    let refused = sail.run(&project, &[], "UPDATE people SET id = 0 WHERE true").fails(1, "known");
    assert!(!read.stderr.contains("example.org") && !refused.stderr.contains("example.org"));
    sail.run(&project, &[], "DELETE FROM people WHERE email LIKE 'a%'").fails(1, "writ::mask");
    sail.run(&project, &[], "SELECT no_such_function(1), * FROM parquet.`warehouse/c/s/people`")
        .fails(1, "Delta");
}

#[test]
fn a_server_that_is_not_there_or_says_nothing_is_reported() {
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    for port in [tools::free_port(), silent.local_addr().unwrap().port()] {
        let ran =
            Project::new().run(&["--engine", &url(port)], "SELECT 1").fails(1, "writ::engine");
        assert!(
            ran.stderr.contains(&port.to_string()) && !ran.stderr.contains("s3cret"),
            "{}",
            ran.stderr
        );
    }
}

/// Passes connections on to a port, and keeps what clients send. It drops the one that sends `cut`.
fn relay(to: u16, cut: &'static str) -> (u16, Arc<Mutex<String>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (port, sent) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(String::new())));
    let kept = sent.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, to)).unwrap();
            let (mut answers, mut back) =
                (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                let text = String::from_utf8_lossy(&buffer[..length]);
                kept.lock().unwrap().push_str(&text);
                if text.contains(cut) || server.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            _ = client.shutdown(Shutdown::Both);
        }
    });
    (port, sent)
}

#[test]
fn a_write_whose_connection_breaks_is_not_sent_again() {
    let (sail, project) = (Sail::start(false), project(SALES));
    let (port, sent) = relay(sail.port, "INSERT INTO");
    project
        .run(&["--engine", &url(port)], "INSERT INTO sales (id, code, amount) VALUES (1, 'a', 1)")
        .fails(1, "is unknown");
    assert_eq!(sent.lock().unwrap().matches("INSERT INTO").count(), 1);
}

#[cfg(unix)]
#[test]
fn ctrl_c_interrupts_the_servers_operation() {
    let (sail, project) = (Sail::start(false), Project::new());
    let (port, sent) = relay(sail.port, "nothing is cut");
    let endless = "SELECT sum(a.id * b.id % 7) FROM range(10000000) a, range(10000000) b";
    let mut command = project.command();
    let mut writ = command
        .args(["--engine", &url(port), "-c", endless])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while !sent.lock().unwrap().contains("sum(") {
        assert!(writ.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    std::process::Command::new("kill").args(["-INT", &writ.id().to_string()]).status().unwrap();
    assert_eq!(writ.wait().unwrap().code(), Some(130));
    // The query's id follows its text, and comes once more in the request to stop it.
    let sent = sent.lock().unwrap();
    let ids = regex::Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    let operation = ids.find(sent.split_once("sum(").unwrap().1).unwrap().as_str();
    assert_eq!(sent.matches(operation).count(), 2);
}
