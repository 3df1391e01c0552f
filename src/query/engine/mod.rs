//! Runs plans, on DataFusion's physical operators and within a limit of memory.

mod joins;
mod subqueries;
mod tables;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{
    SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext,
};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, displayable, execute_stream, execute_stream_partitioned,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt};

use self::joins::JoinBySize;
pub use self::tables::{Frame, Once, Range};
use super::Relation;
use super::optimize::{keep_orders, optimize};
use crate::diagnostic::Result;
use crate::store::parquet::Provenance;

/// A query that reads no more rows than this runs on one thread, which is quicker for so few, and
/// gives them in the same order each time.
const FEW_ROWS: usize = 20_000;
/// The share of the machine's memory that operators may hold, unless a limit is given.
const DEFAULT_MEMORY_PERCENT: u64 = 60;
/// What is assumed of a machine that does not tell.
const UNKNOWN_MEMORY: u64 = 4 << 30;

/// Clones share one pool of memory.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    threads: usize,
    memory_limit: u64,
    runtime: Arc<RuntimeEnv>,
    provenance: Arc<Provenance>,
    serial: OnceLock<SessionState>,
    parallel: OnceLock<SessionState>,
}

/// The cores that this process may use.
fn default_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

fn default_memory_limit() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    let total =
        container.into_iter().chain([system.total_memory()]).filter(|&bytes| bytes > 0).min();
    total.unwrap_or(UNKNOWN_MEMORY) / 100 * DEFAULT_MEMORY_PERCENT
}

impl Engine {
    pub fn new(memory_limit: Option<u64>, threads: Option<usize>) -> Result<Self> {
        let memory_limit = memory_limit.unwrap_or_else(default_memory_limit);
        let pool = FairSpillPool::new(usize::try_from(memory_limit).unwrap_or(usize::MAX));
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(pool))
            .with_max_temp_directory_size(u64::MAX)
            .build_arc()?;
        let threads = threads.unwrap_or_else(default_threads).max(1);
        Ok(Self(Arc::new(Shared {
            threads,
            memory_limit,
            runtime,
            provenance: Arc::default(),
            serial: OnceLock::new(),
            parallel: OnceLock::new(),
        })))
    }

    pub fn threads(&self) -> usize {
        self.0.threads
    }

    pub fn memory_limit(&self) -> u64 {
        self.0.memory_limit
    }

    pub fn task_context(&self) -> Arc<TaskContext> {
        self.state(true).task_ctx()
    }

    /// A relation's rows, in its order if it has one.
    pub async fn stream(&self, relation: &Relation) -> Result<SendableRecordBatchStream> {
        let (plan, state) = self.prepare(relation).await?;
        let task = state.task_ctx();
        if state.config().target_partitions() > 1 {
            return Ok(named(execute_stream(plan, task)?, relation.schema()));
        }
        // These partitions are the branches of a union, and none waits for another.
        let (schema, partitions) = (plan.schema(), 0..plan.output_partitioning().partition_count());
        let batches = futures::stream::iter(partitions)
            .map(move |partition| plan.execute(partition, task.clone()))
            .try_flatten();
        Ok(named(Box::pin(RecordBatchStreamAdapter::new(schema, batches)), relation.schema()))
    }

    /// A relation's rows as streams that must all be polled, since one may wait for another.
    pub async fn partitions(&self, relation: &Relation) -> Result<Vec<SendableRecordBatchStream>> {
        let (plan, state) = self.prepare(relation).await?;
        partitions(plan, state, relation.schema())
    }

    /// The same, for a caller who has seen to it that the left side of a join fits in memory.
    pub async fn partitions_holding_left(
        &self,
        relation: &Relation,
    ) -> Result<Vec<SendableRecordBatchStream>> {
        let (plan, state) = self.optimized(relation.output()?)?;
        let mut state = state.clone();
        let options = &mut state.config_mut().options_mut().optimizer;
        options.join_reordering = false;
        options.hash_join_single_partition_threshold = usize::MAX;
        options.hash_join_single_partition_threshold_rows = usize::MAX;
        let plan = DefaultPhysicalPlanner::default().create_physical_plan(&plan, &state).await?;
        partitions(plan, &state, relation.schema())
    }

    /// The operators that would run, one on a line, each above its inputs.
    pub async fn explain(&self, relation: &Relation) -> Result<String> {
        let (plan, _) = self.physical(relation.output()?).await?;
        Ok(displayable(plan.as_ref()).indent(false).to_string())
    }

    async fn prepare(
        &self,
        relation: &Relation,
    ) -> Result<(Arc<dyn ExecutionPlan>, &SessionState)> {
        self.physical(self.with_subqueries_run(relation.output()?).await?).await
    }

    async fn physical(&self, plan: LogicalPlan) -> Result<(Arc<dyn ExecutionPlan>, &SessionState)> {
        let (plan, state) = self.optimized(plan)?;
        Ok((DefaultPhysicalPlanner::default().create_physical_plan(&plan, state).await?, state))
    }

    fn optimized(&self, plan: LogicalPlan) -> Result<(LogicalPlan, &SessionState)> {
        let is_large = is_large(&plan);
        let (plan, has_order) = keep_orders(optimize(plan, is_large)?)?;
        Ok((plan, self.state(is_large && !has_order)))
    }

    fn state(&self, is_large: bool) -> &SessionState {
        match is_large {
            true => self.0.parallel.get_or_init(|| self.new_state(self.threads())),
            false => self.0.serial.get_or_init(|| self.new_state(1)),
        }
    }

    fn new_state(&self, partitions: usize) -> SessionState {
        let mut config = SessionConfig::new()
            .with_target_partitions(partitions)
            .with_extension(self.0.provenance.clone())
            .with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.execution.skip_physical_aggregate_schema_check = true;
        // A few rows are not worth dealing out, and so keep the order of their files.
        options.execution.use_row_number_estimates_to_optimize_partitioning = true;
        // No scan here takes filters that are made while the query runs.
        options.optimizer.enable_dynamic_filter_pushdown = false;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        options.optimizer.enable_topk_dynamic_filter_pushdown = false;
        options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        let share = usize::try_from(self.memory_limit()).unwrap_or(usize::MAX) / partitions;
        options.execution.sort_spill_reservation_bytes =
            options.execution.sort_spill_reservation_bytes.min(share / 16);
        let mut rules = PhysicalOptimizer::new().rules;
        // The logical plan has its filters where they belong, and in an order that matters.
        rules.retain(|rule| !rule.name().starts_with("FilterPushdown"));
        for rule in rules.iter_mut().filter(|rule| rule.name() == "join_selection") {
            *rule = Arc::new(JoinBySize { memory_limit: self.memory_limit() });
        }
        SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(self.0.runtime.clone())
            .with_analyzer_rules(Vec::new())
            .with_optimizer_rules(Vec::new())
            .with_physical_optimizer_rules(rules)
            .build()
    }
}

/// Whether the plan's tables have more than a few rows together, or do not all know.
fn is_large(plan: &LogicalPlan) -> bool {
    let mut total = Some(0_usize);
    let _ = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            let rows = source_as_provider(&scan.source)
                .ok()
                .and_then(|provider| tables::row_count(provider.as_ref()));
            total = total.zip(rows).map(|(total, rows)| total.saturating_add(rows));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    total.is_none_or(|rows| rows > FEW_ROWS)
}

fn partitions(
    plan: Arc<dyn ExecutionPlan>,
    state: &SessionState,
    schema: SchemaRef,
) -> Result<Vec<SendableRecordBatchStream>> {
    let streams = execute_stream_partitioned(plan, state.task_ctx())?;
    Ok(streams.into_iter().map(|stream| named(stream, schema.clone())).collect())
}

fn named(stream: SendableRecordBatchStream, schema: SchemaRef) -> SendableRecordBatchStream {
    let names = schema.clone();
    Box::pin(RecordBatchStreamAdapter::new(
        schema,
        stream.map(move |batch| Ok(relabelled(&batch?, names.clone())?)),
    ))
}

/// A batch's columns under another schema of the same types.
pub fn relabelled(batch: &RecordBatch, schema: SchemaRef) -> Result<RecordBatch> {
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema, batch.columns().to_vec(), &rows)?)
}
