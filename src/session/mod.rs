//! Runs statements and scripts.
//!
//! A [`Session`] holds what lasts between statements: settings, the catalog, and uncommitted work.
//! Each try of a statement is a `Run`, which `dispatch` hands to one of the `statements`. Whatever
//! changes a table ends in `land`, the one place that previews, rehearses or commits.

mod assist;
mod blank;
mod check;
mod cluster;
mod commit_info;
mod control;
mod describe;
mod dispatch;
mod frame;
mod frontend;
mod land;
mod options;
mod plan;
mod privacy;
mod reply;
mod resolver;
mod rows;
mod run;
mod run_id;
mod screen;
mod script;
mod settings;
mod statements;
mod table_writer;
mod tables;

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::logical_expr::LogicalPlan;
use foldhash::{HashMap, HashSet};
use futures::FutureExt;

pub use self::control::{Control, Progress};
pub use self::frame::Data;
pub use self::frontend::{Frontend, Preview, Verdict};
pub use self::options::Options;
pub use self::plan::TablePlan;
pub use self::reply::{Outcome, Reply};
pub use self::rows::Rows;
use self::run::Run;
use self::run_id::RunLog;
use self::settings::Settings;
use self::statements::transaction::OpenTransaction;
pub use self::table_writer::{TableWriter, Upsert};
use self::tables::Tables;
use crate::catalog::Catalog;
use crate::diagnostic::{Code, Diagnostic, Result, Source};
use crate::project::Project;
use crate::query::Engine;
use crate::storage::{Location, Storage};
use crate::syntax::Statement;

/// How often a statement that loses to another writer is run, before the conflict is reported.
const MAX_TRIES: u32 = 10;

/// A project, opened for running SQL.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use writ::{Options, Reply, Session};
///
/// let project = tempfile::tempdir()?;
/// std::fs::create_dir(project.path().join("contracts"))?;
/// std::fs::write(
///     project.path().join("contracts/sales.json"),
///     r#"{"catalog": "silver", "schema": "shop", "name": "sales",
///         "columns": [{"name": "id", "type": "LONG", "nullable": false}]}"#,
/// )?;
/// let mut options = Options::default();
/// options.project.current_dir = Some(project.path().into());
/// let mut session = Session::open(options)?;
///
/// let replies = session.run("INSERT INTO sales VALUES (1), (2)").await?;
/// assert!(matches!(&replies[0], Reply::Written(outcome) if outcome.inserted == 2));
///
/// let refusal = session.run("DELETE FROM sales").await.unwrap_err();
/// assert_eq!(refusal.code, writ::Code::DeleteWithoutCondition);
///
/// let batches = session.query("SELECT id FROM sales").await?.into_batches().await?;
/// assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
/// # Ok(()) }
/// ```
pub struct Session {
    options: Options,
    settings: Settings,
    storage: Storage,
    catalog: Catalog,
    engine: Engine,
    /// The Spark Connect server that `--engine` names.
    server: Option<Arc<cluster::Server>>,
    tables: Tables,
    /// The rows that the Rust API has given a name, in lower case.
    frames: HashMap<String, LogicalPlan>,
    transaction: Option<OpenTransaction>,
    run_log: RunLog,
    /// The tables with no contract that the user has agreed to write.
    admitted: HashSet<Location>,
    /// The tables whose contracts' notes have been shown.
    noted: HashSet<Location>,
    control: Control,
}

impl Session {
    /// Reads the project's settings and names its contracts. No table is touched.
    pub fn open(options: Options) -> Result<Self> {
        Self::of(Project::open(&options.project)?, options)
    }

    /// Reads the settings and contracts again, as a shell does between statements.
    pub fn reload(&mut self) -> Result<()> {
        // A transaction keeps the rules that it began under, and a dry run the contracts that it made.
        if self.transaction.is_none() && !self.options.dry_run {
            self.catalog.set_project(Project::open(&self.options.project)?);
        }
        Ok(())
    }

    fn of(project: Project, options: Options) -> Result<Self> {
        let storage = Storage::new();
        let mut catalog = Catalog::new(Arc::new(project), storage.clone());
        if options.dry_run {
            catalog.keep_in_memory();
        }
        Ok(Self {
            settings: Settings::new(&options),
            engine: Engine::new(options.memory_limit, options.threads)?,
            server: options.engine.as_deref().map(cluster::Server::new).transpose()?,
            tables: Tables::new(storage.clone()),
            run_log: RunLog::new(options.run_id.clone())?,
            frames: HashMap::default(),
            transaction: None,
            admitted: HashSet::default(),
            noted: HashSet::default(),
            control: Control::default(),
            options,
            storage,
            catalog,
        })
    }

    /// The statements of a script, each `%run` followed by those of its file.
    pub fn parse(&self, source: Arc<Source>) -> Result<Vec<Statement>> {
        script::parse(source, self.project())
    }

    /// Applies the rules that need no data to a whole script, before any of it runs.
    pub async fn screen(
        &mut self,
        script: &[Statement],
        frontend: &mut dyn Frontend,
    ) -> Result<()> {
        if !frontend.is_interactive() && self.transaction.is_none() {
            screen::transactions(script)?;
        }
        screen::rules(self, script, frontend.is_interactive()).await
    }

    /// Runs one statement. On an error its table is as it was.
    pub async fn execute(
        &mut self,
        statement: &Statement,
        frontend: &mut dyn Frontend,
    ) -> Result<Reply> {
        let started = Instant::now();
        let statement = &*self.settings.bind(statement)?;
        let control = self.control();
        let mut warnings = Vec::new();
        let mut tries = 1;
        loop {
            let mut run = Run::new(self, statement, frontend, &mut warnings);
            let result = control.watch(run.dispatch().boxed()).await;
            let may_rerun = run.may_rerun && tries < MAX_TRIES;
            match run.conclude(result) {
                Ok(Reply::Written(outcome)) => {
                    let seconds = started.elapsed().as_secs_f64();
                    return Ok(Reply::Written(Outcome { seconds, warnings, ..outcome }));
                }
                Err(error) if error.code == Code::Conflict && may_rerun => pause(tries).await,
                other => return other,
            }
            tries += 1;
        }
    }

    /// Parses, screens and runs a script, and stops at its first failure. Each query's rows are held
    /// in memory, and a write's warnings are in its [`Outcome`].
    pub async fn run(&mut self, sql: &str) -> Result<Vec<Reply>> {
        let script = self.parse(Source::new("<sql>", sql))?;
        screen::rules(self, &script, false).await?;
        let mut replies = Vec::new();
        for statement in &script {
            replies.push(match self.execute(statement, &mut Vec::new()).await? {
                Reply::Rows(rows) => Reply::Rows(rows.buffered().await?),
                other => other,
            });
        }
        Ok(replies)
    }

    /// Runs one query, and gives its rows as a stream.
    pub async fn query(&mut self, sql: &str) -> Result<Rows> {
        let script = self.parse(Source::new("<sql>", sql))?;
        if let [statement] = script.as_slice()
            && dispatch::only_reads(&statement.kind)
            && let Reply::Rows(rows) = self.execute(statement, &mut Vec::new()).await?
        {
            return Ok(rows);
        }
        Err(Diagnostic::error(Code::Usage, "`Session::query` takes one statement that gives rows")
            .help("use `Session::run` for anything else"))
    }

    /// Lets SQL read these rows under a name, like a temporary view.
    pub fn register(&mut self, name: &str, data: impl Into<Data>) -> Result<()> {
        self.frames.insert(name.to_lowercase(), data.into().into_plan()?);
        Ok(())
    }

    /// Drops uncommitted work and waits until its files are gone. An open transaction is an error.
    pub async fn finish(&mut self) -> Result<()> {
        let unfinished = self.transaction.take().map(|open| screen::unfinished(&open.begun));
        self.tables.abandon();
        self.storage.settle().await;
        if let Some(server) = &self.server {
            server.close().await;
        }
        unfinished.map_or(Ok(()), Err)
    }

    /// A handle that can cancel this session's statements.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// The project's settings and contracts.
    pub fn project(&self) -> &Project {
        self.catalog.project()
    }

    /// What the session was opened with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether a `BEGIN` waits for its `COMMIT`.
    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// Lets the next statement see other writers' commits, unless a transaction holds the tables.
    fn release_tables(&self) {
        if !self.in_transaction() {
            self.tables.unpin();
        }
    }
}

/// Waits a random time that grows with each try, so that rivals do not meet again.
async fn pause(tries: u32) {
    let longest = 10 << tries.min(7);
    let random = uuid::Uuid::new_v4().as_u64_pair().1;
    tokio::time::sleep(Duration::from_millis(random % longest)).await;
}
