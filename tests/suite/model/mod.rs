//! Random sequences of every call, against a table kept as a list of rows.
//!
//! `WRIT_MODEL_STEPS` sets the length of a run, and `WRIT_MODEL_SEED` the seed of its first table.

mod statistics;
mod steps;
mod values;

use arrow::array::AsArray;
use itertools::Itertools;
use rand::prelude::*;
use serde_json::json;
use writ::{Options, Outcome, Reply, Session};

use self::steps::{CHECKED_BELOW, Step, Traits};
use self::values::{COLUMNS, Row, Value};
use crate::support::{Project, amount};

const STEPS_PER_TABLE: u64 = 25;

#[tokio::test(flavor = "multi_thread")]
async fn random_statements_agree_with_the_model() {
    let (first, steps) = (amount("WRIT_MODEL_SEED", 0), amount("WRIT_MODEL_STEPS", 100));
    for seed in first..first + steps.div_ceil(STEPS_PER_TABLE) {
        Trial::new(seed).run().await;
    }
}

struct Trial {
    seed: u64,
    random: StdRng,
    traits: Traits,
    project: Project,
    session: Session,
    /// The rows of each version.
    versions: Vec<Vec<Row>>,
    script: Vec<String>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        // Four tables have each mix of any two of these, and eight each mix of all three.
        let [partitioned, keyed, vectors] =
            [1, 2, 7].map(|bits| (seed & bits).count_ones() % 2 == 1);
        let traits =
            Traits { partitioned, keyed, feed: random.random(), mapped: random.random_bool(0.3) };
        let contract = json!({
            "catalog": "main", "schema": "default", "name": "t",
            "columns": COLUMNS.map(|(name, ty)| json!({"name": name, "type": ty})),
            "partitions": Vec::from_iter(partitioned.then_some("p")),
            "primary_key": Vec::from_iter(keyed.then_some("id")),
            "checks": [{"name": "small", "expr": format!("n IS NULL OR n < {CHECKED_BELOW}")}],
            "change_data_feed": traits.feed,
            "properties": {
                "delta.enableDeletionVectors": vectors.to_string(),
                "delta.columnMapping.mode": if traits.mapped { "name" } else { "none" },
                "delta.checkpointInterval": "7",
                "parquet.block.row.count.limit": random.random_range(1..9).to_string(),
            },
        });
        let project = Project::new();
        project.file("contracts/t.json", contract.to_string());
        let session = open(&project);
        Self { seed, random, traits, project, session, versions: Vec::new(), script: Vec::new() }
    }

    async fn run(mut self) {
        self.execute("APPLY CONTRACT t", &[]).await;
        self.versions.push(Vec::new());
        for _ in 0..STEPS_PER_TABLE {
            let (outcome, rows) = self.step().await;
            self.check(outcome, rows).await;
            if self.random.random_bool(0.1) {
                self.session = open(&self.project);
            }
        }
        for version in 0..self.versions.len() {
            self.check_version(version).await;
        }
        self.session.finish().await.unwrap();
    }

    /// Runs a statement or a transaction. Gives its outcome, and the rows that the table must have.
    async fn step(&mut self) -> (Option<Outcome>, Vec<Row>) {
        let mut rows = self.versions.last().unwrap().clone();
        match self.random.random_range(0..25) {
            0 => (self.execute("OPTIMIZE t", &[]).await, rows),
            1 => {
                let version = self.random.random_range(0..self.versions.len());
                let outcome =
                    self.execute(&format!("RESTORE TABLE t TO VERSION AS OF {version}"), &[]).await;
                (outcome, self.versions[version].clone())
            }
            2..5 => {
                self.execute("BEGIN", &[]).await;
                for _ in 0..3 {
                    let step = Step::random(&mut self.random, &rows, self.traits);
                    if step.errors.is_empty() {
                        rows = self.write(step, rows).await.1;
                    }
                }
                (self.execute("COMMIT", &[]).await, rows)
            }
            _ => {
                let step = Step::random(&mut self.random, &rows, self.traits);
                self.write(step, rows).await
            }
        }
    }

    async fn write(&mut self, step: Step, before: Vec<Row>) -> (Option<Outcome>, Vec<Row>) {
        let Some(outcome) = self.execute(&step.sql, &step.errors).await else {
            return (None, before);
        };
        assert_eq!(
            [outcome.inserted, outcome.updated, outcome.deleted],
            step.counts,
            "{}",
            self.story()
        );
        (Some(outcome), step.rows)
    }

    async fn execute(&mut self, sql: &str, errors: &[writ::Code]) -> Option<Outcome> {
        self.script.push(sql.to_string());
        match self.session.run(sql).await.map(|mut replies| replies.pop()) {
            Ok(Some(Reply::Written(outcome))) if errors.is_empty() => Some(outcome),
            Ok(_) if errors.is_empty() => None,
            Err(error) if errors.contains(&error.code) => None,
            other => panic!("{}\nexpected the errors {errors:?}, and got {other:?}", self.story()),
        }
    }

    async fn check(&mut self, outcome: Option<Outcome>, rows: Vec<Row>) {
        assert_eq!(self.read("t").await, lines(&rows), "{}", self.story());
        if let Some(outcome) = outcome.filter(|outcome| outcome.committed) {
            let version = self.versions.len();
            assert_eq!(outcome.version, Some(version as u64), "{}", self.story());
            self.versions.push(rows);
            statistics::check(
                &self.project.path().join("warehouse/main/default/t"),
                version as u64,
            );
            if self.traits.feed {
                self.check_feed(version).await;
            }
        }
        let version = self.random.random_range(0..self.versions.len());
        self.check_version(version).await;
    }

    async fn check_version(&mut self, version: usize) {
        let read = self.read(&format!("t VERSION AS OF {version}")).await;
        assert_eq!(read, lines(&self.versions[version]), "version {version}\n{}", self.story());
    }

    /// The rows before and those that came must be the rows after and those that went.
    async fn check_feed(&mut self, version: usize) {
        let changes = |kinds| {
            format!("table_changes('t', {version}, {version}) WHERE _change_type IN ({kinds})")
        };
        let came = self.read(&changes("'insert', 'update_postimage'")).await;
        let went = self.read(&changes("'delete', 'update_preimage'")).await;
        let with = |version: usize, more| {
            [lines(&self.versions[version]), more].concat().into_iter().sorted().collect_vec()
        };
        assert_eq!(with(version - 1, came), with(version, went), "the feed\n{}", self.story());
    }

    async fn read(&mut self, from: &str) -> Vec<String> {
        let columns = COLUMNS.iter().map(|(name, _)| format!("CAST({name} AS STRING)")).join(", ");
        let rows = self.session.query(&format!("SELECT {columns} FROM {from}")).await;
        let rows = rows.unwrap_or_else(|error| panic!("{}\n{from}: {error}", self.story()));
        let mut lines = Vec::new();
        for batch in rows.into_batches().await.unwrap() {
            let mut columns =
                batch.columns().iter().map(|column| column.as_string_view().iter()).collect_vec();
            for _ in 0..batch.num_rows() {
                lines.push(
                    columns
                        .iter_mut()
                        .map(|values| values.next().flatten().unwrap_or("null"))
                        .join("|"),
                );
            }
        }
        lines.into_iter().sorted().collect()
    }

    fn story(&self) -> String {
        format!("WRIT_MODEL_SEED={} {:?}\n{};", self.seed, self.traits, self.script.join(";\n"))
    }
}

fn open(project: &Project) -> Session {
    let mut options = Options::default();
    options.project.current_dir = Some(project.path().into());
    Session::open(options).unwrap()
}

fn lines(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| row.iter().map(Value::shown).join("|")).sorted().collect()
}
