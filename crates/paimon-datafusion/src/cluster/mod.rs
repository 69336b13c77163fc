//! What a session does differently when it has a cluster. `paimon-ballista` supplies the cluster.
//!
//! The session still plans every statement and makes every commit, so only it needs a catalog.
//! Executors get physical plans, whose scans list their splits and whose writers return the
//! files that they wrote.

mod compact;
mod error;
mod packed;
mod planner;
mod task;
mod worker;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::common::config::ConfigOptions;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use paimon_core::{Table, TableAddress};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::compact::ClusterCompactors;
use self::error::ClusterError;
pub(crate) use self::packed::Packed;
pub(crate) use self::planner::ClusterPlanner;
pub(crate) use self::task::{Task, TaskExec};
pub use self::worker::{FilterCodec, Worker};
use crate::scan::ShippedScan;
use crate::{Result, Session};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// Processes that run parts of plans.
#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// How many tasks it runs at once. It waits a while for the first executor.
    async fn slots(&self) -> datafusion::common::Result<usize>;

    /// Chooses operators that stay right when their partitions run in different processes.
    /// It is called before the plan has its exchanges.
    fn adapt(&self, plan: Plan) -> datafusion::common::Result<Plan>;

    /// A node that gives the rows of `plan` from the cluster, or why there can be none.
    /// `held_back` tells why the node above `plan` stays in this process.
    fn ship(
        &self,
        plan: &Plan,
        options: &ConfigOptions,
        held_back: Option<&str>,
    ) -> Result<Plan, String>;

    /// What the nodes that are made in this process run with.
    fn worker(&self) -> &Arc<Worker>;
}

/// Makes the session's later statements use `cluster`.
pub fn attach(session: &Session, cluster: Arc<dyn Cluster>) -> Result<()> {
    session.set_cluster(cluster)
}

/// The aggregates that plans may call beside DataFusion's own.
pub fn aggregates() -> Vec<Arc<AggregateUDF>> {
    vec![Arc::new(crate::query::single_value_function())]
}

/// A session's cluster, kept among its settings.
#[derive(Debug)]
pub(crate) struct Attached {
    pub cluster: Arc<dyn Cluster>,
    /// What the user has set `target_partitions` to.
    pub partitions: Option<usize>,
}

/// The cluster, and the options with which one statement runs on it.
#[derive(Clone, Debug)]
pub(crate) struct ClusterRun {
    pub cluster: Arc<dyn Cluster>,
    pub options: Arc<ConfigOptions>,
}

impl ClusterRun {
    /// None if the session has no cluster.
    pub async fn of(config: &SessionConfig) -> Result<Option<Self>> {
        let Some(attached) = config.get_extension::<Attached>() else {
            return Ok(None);
        };
        // An executor that is still starting then gets work too.
        let slots = attached.cluster.slots().await?.max(2);
        let mut options = ConfigOptions::clone(config.options());
        options.execution.target_partitions = attached.partitions.unwrap_or(slots);
        // These need all partitions in one process.
        options.execution.enable_file_stream_work_stealing = false;
        let optimizer = &mut options.optimizer;
        optimizer.enable_round_robin_repartition = false;
        optimizer.enable_dynamic_filter_pushdown = false;
        optimizer.enable_join_dynamic_filter_pushdown = false;
        optimizer.enable_topk_dynamic_filter_pushdown = false;
        optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        Ok(Some(Self {
            cluster: attached.cluster.clone(),
            options: Arc::new(options),
        }))
    }

    pub fn slots(&self) -> usize {
        self.options.execution.target_partitions.max(1)
    }

    /// Runs a task on each partition of `input`, and gives their answers in that order.
    pub async fn run<T: DeserializeOwned + Send>(
        &self,
        task: Task,
        input: Plan,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<T>> {
        let expected = input.properties().partitioning.partition_count();
        let plan = TaskExec::plan(task.into(), vec![input], self.cluster.worker())?;
        let plan = self.cluster.ship(&plan, &self.options, None);
        let plan = plan.map_err(ClusterError::CannotShip)?;
        let answers = (0..expected).map(|partition| {
            let answer = plan.execute(partition, context.clone());
            async move {
                let batches = datafusion::physical_plan::common::collect(answer?).await?;
                // A second answer would add its rows twice, and a missing one would lose them.
                match messages(&batches).as_slice() {
                    [answer] => answer.unpack::<T>(),
                    _ => Err(ClusterError::Answers.into()),
                }
            }
        });
        futures::future::try_join_all(Vec::from_iter(answers)).await
    }
}

/// It is asked anew for each job, since a catalog's keys may expire.
pub(crate) async fn address_of(table: &Table) -> Result<TableAddress> {
    let address = table.address().await?;
    let reason = || format!("only this process has the store of `{}`", table.name());
    address.ok_or_else(|| ClusterError::CannotShip(reason()).into())
}

fn messages(batches: &[RecordBatch]) -> Vec<Packed> {
    let columns = batches.iter().flat_map(RecordBatch::columns);
    let columns = columns.filter_map(|column| column.as_binary_opt::<i64>());
    let values = columns.flatten().flatten();
    values.map(|bytes| Packed(bytes.to_vec())).collect()
}

/// A plan node of ours without its inputs.
#[derive(Serialize, Deserialize)]
enum Node {
    Scan(ShippedScan),
    Task(Arc<Task>),
}

/// None for a node that is not ours, or that can't leave this process. The bytes hold secrets.
pub fn pack_node(plan: &Plan) -> Result<Option<Vec<u8>>> {
    let node = match plan.downcast_ref::<TaskExec>() {
        Some(exec) => Some(Node::Task(exec.task.clone())),
        None => ShippedScan::of(plan).map(Node::Scan),
    };
    node.map(|node| Ok(Packed::new(&node)?.0)).transpose()
}

/// The inverse of [`pack_node`]. No store is opened until the node runs.
pub fn unpack_node(bytes: &[u8], inputs: &[Plan], worker: &Arc<Worker>) -> Result<Plan> {
    match Packed(bytes.to_vec()).unpack()? {
        Node::Scan(scan) => scan.into_plan(worker),
        Node::Task(task) => TaskExec::plan(task, inputs.to_vec(), worker),
    }
}
