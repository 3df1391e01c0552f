//! S3 and Azure, against servers on loopback with static credentials.

use std::process::Command;

use crate::support::tools::{self, Server};
use crate::support::{Project, Ran, amount};

const SECRETS: [&str; 4] = ["AKIDOFTHETEST", "hush-key", "hush-token", AZURE_KEY];
const AZURE_KEY: &str = "aHVzaC1odXNoLWh1c2g=";

struct Cloud {
    project: Project,
    root: &'static str,
    variables: Vec<(&'static str, String)>,
    _server: Server,
}

impl Cloud {
    fn s3() -> Self {
        let port = tools::free_port();
        let mut server = tools::script("s3_server.py");
        server.arg(port.to_string());
        let variables = vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", SECRETS[0].into()),
            ("AWS_SECRET_ACCESS_KEY", SECRETS[1].into()),
            ("AWS_SESSION_TOKEN", SECRETS[2].into()),
        ];
        Self::new("s3://lake", variables, Server::start(server, port))
    }

    fn azure() -> Self {
        let number = tools::free_port();
        let port = number.to_string();
        let mut server = tools::program("azurite-blob");
        server.args(["--blobHost", "127.0.0.1", "--blobPort", &port, "--silent"]);
        server.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]);
        server.env("AZURITE_ACCOUNTS", format!("tester:{AZURE_KEY}"));
        let server = Server::start(server, number);
        Ran::of(tools::script("azure_container.py").args([&port, "tester", AZURE_KEY]), "").ok();
        let connection = format!(
            "AccountName=tester;AccountKey={AZURE_KEY};BlobEndpoint=http://127.0.0.1:{port}/tester"
        );
        let variables = vec![("AZURE_STORAGE_CONNECTION_STRING", connection)];
        Self::new("abfss://lake@tester.dfs.core.windows.net", variables, server)
    }

    fn new(root: &'static str, variables: Vec<(&'static str, String)>, server: Server) -> Self {
        let project = Project::new();
        project.file("writ.toml", format!("warehouse = \"{root}/house\"\nungoverned = [\"*\"]"));
        Self { project, root, variables, _server: server }
    }

    fn command(&self) -> Command {
        let mut command = self.project.command();
        command.envs(self.variables.clone()).args([
            "--format=csv",
            "--report=report.jsonl",
            "--allow-ungoverned",
        ]);
        command
    }

    /// No run may show a secret, however it ends.
    fn run_with(&self, command: &mut Command, script: &str) -> Ran {
        let ran = Ran::of(command, &script.replace("$ROOT", self.root));
        let report =
            std::fs::read_to_string(self.project.path().join("report.jsonl")).unwrap_or_default();
        let said = format!("{}{}{report}", ran.stdout, ran.stderr);
        assert!(!SECRETS.iter().any(|secret| said.contains(secret)), "{said}");
        ran
    }

    fn run(&self, script: &str) -> Ran {
        self.run_with(&mut self.command(), script)
    }

    fn rows(&self, query: &str) -> Vec<String> {
        self.run(query).ok().stdout.lines().skip(1).map(str::to_owned).collect()
    }

    fn lives_a_tables_life(&self) {
        self.run(
            "CREATE TABLE t (id BIGINT, p STRING) PARTITIONED BY (p) TBLPROPERTIES (
               'delta.enableDeletionVectors' = 'true', 'delta.enableChangeDataFeed' = 'true',
               'delta.checkpointInterval' = '2', 'delta.deletedFileRetentionDuration' = 'interval 0 hours');
             INSERT INTO t VALUES (1, 'a b'), (2, 'a b'), (3, '50%/é'), (4, NULL);
             INSERT INTO t SELECT * FROM csv.`$ROOT/in/*.csv`;
             DELETE FROM t WHERE id = 2;
             UPDATE t SET p = 'a b' WHERE id = 4;
             CREATE VIEW v AS SELECT id, p FROM t",
        )
        .ok();
        let changes = "SELECT _change_type FROM table_changes('t', 3) ORDER BY 1";
        assert_eq!(self.rows(changes), ["delete", "update_postimage", "update_preimage"]);
        assert_eq!(self.rows("SELECT count(*) FROM t VERSION AS OF 2"), ["5"]);
        self.run("OPTIMIZE t; VACUUM t; DESCRIBE HISTORY t; DESCRIBE DETAIL t").ok();
        assert_eq!(
            self.rows("SELECT * FROM v ORDER BY id"),
            ["1,a b", "3,50%/é", "4,a b", "5,a b"]
        );
        self.run("RESTORE t VERSION AS OF 2").fails(1, "VACUUM");
    }

    fn keeps_a_catalog(&self) {
        let script = "CREATE SCHEMA s COMMENT 'kept';
             CREATE FUNCTION s.twice(n INT) RETURN 2 * n;
             CREATE TABLE s.outside LOCATION '$ROOT/outside' AS SELECT 1 AS n;
             CREATE VIEW s.doubled AS SELECT s.twice(n) AS n FROM s.outside";
        self.run_with(self.command().arg("--run-id=first"), script).ok();
        let again = self.run_with(self.command().arg("--run-id=first"), script).ok();
        assert_eq!(again.stderr.matches("skipped").count(), 4, "{}", again.stderr);
        assert_eq!(self.rows("SELECT n FROM s.doubled"), ["2"]);
        assert_eq!(self.rows("SHOW TABLES IN s"), ["s,doubled,false", "s,outside,false"]);

        let create = || self.run("CREATE VIEW s.contested AS SELECT 1").code;
        let codes = std::thread::scope(|scope| {
            [scope.spawn(create), scope.spawn(create)].map(|rival| rival.join().unwrap())
        });
        assert!(codes == [0, 1] || codes == [1, 0], "{codes:?}");
        self.run("DROP SCHEMA s CASCADE").ok();
        assert_eq!(self.rows("SHOW SCHEMAS"), ["default"]);
        assert_eq!(self.rows("SELECT n FROM delta.`$ROOT/outside`"), ["1"]);
    }

    fn copies_each_file_once(&self) {
        let copy = "COPY INTO copied FROM '$ROOT/in' FILEFORMAT = CSV;";
        self.run(&format!("CREATE TABLE copied (id INT, p STRING); {copy}")).ok();
        assert_eq!(self.rows(&format!("{copy} SELECT * FROM copied")), ["5,a b"]);
        let source = "SELECT _metadata.file_name FROM read_files('$ROOT/in')";
        assert_eq!(self.rows(source), ["a.csv"]);
        self.run("SELECT * FROM csv.`$ROOT/in/*.tsv`").fails(1, "no file matches");
        self.run("SELECT * FROM parquet.`$ROOT/house/main/default/copied`").fails(1, "Delta table");
    }

    /// The data file is too large for one request.
    fn uploads_in_parts(&self) {
        let create = "CREATE TABLE delta.`$ROOT/large` AS
                      SELECT id, uuid() || uuid() || uuid() || uuid() AS text FROM range(50000);
                      UPDATE delta.`$ROOT/large` SET id = -id WHERE id = 7";
        self.run_with(self.command().arg("--threads=1"), create).ok();
        let report = self.project.read("report.jsonl");
        let last: serde_json::Value = serde_json::from_str(report.lines().last().unwrap()).unwrap();
        assert!(last["bytes_written"].as_u64().unwrap() > 5 << 20, "{last}");
        let summary = "SELECT count(DISTINCT text), min(id) FROM delta.`$ROOT/large`";
        assert_eq!(self.rows(summary), ["50000,-7"]);
    }

    fn loses_no_commit_in_a_race(&self) {
        let each = amount("WRIT_TEST_INCREMENTS", 3);
        self.run("CREATE TABLE counter AS SELECT 0 AS id, 0 AS n").ok();
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    for _ in 0..each {
                        self.run("INSERT INTO counter VALUES (1, 1)").ok();
                        let tries = std::iter::repeat_with(|| {
                            self.run("UPDATE counter SET n = n + 1 WHERE id = 0")
                        });
                        tries.take(20).find(|ran| ran.code != 3).unwrap().ok();
                    }
                });
            }
        });
        let totals = self.rows("SELECT sum(n) FROM counter GROUP BY id");
        assert_eq!(totals, vec![(2 * each).to_string(); 2]);
    }
}

#[test]
fn s3() {
    let cloud = Cloud::s3();
    cloud.lives_a_tables_life();
    cloud.keeps_a_catalog();
    cloud.copies_each_file_once();
    cloud.uploads_in_parts();
    cloud.loses_no_commit_in_a_race();

    let mut other = tools::script("read_table.py");
    other
        .envs(cloud.variables.clone())
        .envs([("AWS_ALLOW_HTTP", "true"), ("AWS_REGION", "us-east-1")]);
    other.env("AWS_EC2_METADATA_DISABLED", "true");
    other.args(["s3://lake/house/main/default/t", "SELECT id FROM t ORDER BY id"]);
    assert_eq!(Ran::of(&mut other, "").ok().stdout, "1\n3\n4\n5\n");

    cloud.run("SELECT * FROM delta.`s3://denied/t`").fails(1, "403");
    cloud.run("SELECT * FROM csv.`s3://denied/a.csv`").fails(1, "403");
    cloud.run("CREATE TABLE delta.`s3://absent/t` AS SELECT 1 AS id").fails(1, "NoSuchBucket");
    let mut keyless = cloud.command();
    keyless
        .env_remove("AWS_ACCESS_KEY_ID")
        .env("AWS_SHARED_CREDENTIALS_FILE", "keys")
        .env("AWS_CONFIG_FILE", "none");
    cloud.run_with(&mut keyless, "SELECT * FROM t").fails(1, "no AWS credentials");
    cloud
        .project
        .file("keys", "[default]\r\naws_access_key_id = a\r\naws_secret_access_key = b\r\n");
    cloud.run_with(&mut keyless, "SELECT * FROM t").ok();
}

#[test]
fn azure() {
    let cloud = Cloud::azure();
    cloud.lives_a_tables_life();
    cloud.keeps_a_catalog();
    cloud.copies_each_file_once();
    cloud.uploads_in_parts();
    cloud.loses_no_commit_in_a_race();

    let (name, connection) = &cloud.variables[0];
    for (key, complaint) in [("d3Jvbmc=", "403"), ("hush-key!", "malformed")] {
        let mut wrong = cloud.command();
        cloud
            .run_with(wrong.env(name, connection.replace(AZURE_KEY, key)), "SELECT * FROM t")
            .fails(1, complaint);
    }
}

#[test]
fn a_url_with_a_secret_in_it_is_refused_and_not_repeated() {
    let project = Project::new();
    for url in
        ["s3://me:hush-key@lake/t", "abfss://lake@tester.dfs.core.windows.net/t?sig=hush-key"]
    {
        // Should the refusal ever go, the request stays on this machine.
        let mut command = project.command();
        command.envs([
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:0"),
            ("AZURE_STORAGE_ENDPOINT", "http://127.0.0.1:0"),
        ]);
        command.envs([("AWS_SKIP_SIGNATURE", "true"), ("AZURE_STORAGE_ACCOUNT_KEY", AZURE_KEY)]);
        for script in
            [format!("SELECT * FROM delta.`{url}`"), format!("SELECT * FROM read_files('{url}')")]
        {
            let ran = Ran::of(&mut command, &script).fails(1, "credentials");
            assert!(!ran.stderr.contains("hush-key"), "{}", ran.stderr);
        }
    }
}
