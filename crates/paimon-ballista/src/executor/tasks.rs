//! Runs Ballista's tasks on threads with room for deep plans, logs them, and words their failures.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{
    DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::prelude::SessionConfig;
use paimon_datafusion::internal::message_of;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::cancel::cancellable;
use crate::error::Cause;
use crate::plan::Plan;
use crate::protocol::SCAN_COUNTS;

const STACK_BYTES: usize = 64 << 20;
/// It stands before and after a task's own message, within the text that Ballista makes of it.
const MARK: char = '\u{1f}';

pub(super) struct Engine {
    address: String,
    /// It is empty only while it is dropped.
    threads: Option<Runtime>,
    handle: Handle,
}

impl Engine {
    pub fn new(address: &str, cores: usize) -> Result<Self, Cause> {
        let mut threads = Builder::new_multi_thread();
        threads.worker_threads(cores).thread_stack_size(STACK_BYTES);
        let threads = threads.enable_all().build();
        let what = "threads";
        let threads = threads.map_err(|cause| Cause::Setup { what, cause })?;
        Ok(Self {
            address: address.into(),
            handle: threads.handle().clone(),
            threads: Some(threads),
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Some(threads) = self.threads.take() {
            threads.shutdown_background();
        }
    }
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let name = format!("{job}/{stage}/{task}");
        let (plan, alive) = cancellable(plan)?;
        let inner = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?;
        Ok(Arc::new(Task {
            name,
            inner,
            _alive: alive,
            executor: self.address.clone(),
            threads: self.handle.clone(),
        }))
    }
}

#[derive(Debug)]
struct Task {
    name: String,
    inner: Arc<dyn QueryStageExecutor>,
    /// Dropping it stops the plan.
    _alive: watch::Sender<()>,
    executor: String,
    threads: Handle,
}

impl Task {
    fn count(&self, name: &str) -> usize {
        let sets = self.inner.collect_plan_metrics();
        let values = sets.iter().filter_map(|set| set.sum_by_name(name));
        values.map(|value| value.as_usize()).sum()
    }

    fn worded(&self, error: DataFusionError) -> DataFusionError {
        let Some(message) = final_message(&error) else {
            return error;
        };
        let message = format!("{message} (on the executor at {})", self.executor);
        DataFusionError::External(Box::new(Failure(message)))
    }
}

/// None for the errors by whose type Ballista knows to run a task, or its inputs, again.
fn final_message(error: &DataFusionError) -> Option<String> {
    let wrapped = match error.find_root() {
        DataFusionError::IoError(_) => return None,
        DataFusionError::External(cause) => cause.downcast_ref::<BallistaError>(),
        _ => None,
    };
    match wrapped {
        None => Some(message_of(error)),
        Some(BallistaError::DataFusionError(inner)) => final_message(inner),
        Some(BallistaError::ArrowError(inner)) => Some(match inner.as_ref() {
            ArrowError::ExternalError(cause) => cause.to_string(),
            other => other.to_string(),
        }),
        Some(_) => None,
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(
        &self,
        id: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>> {
        tracing::info!(task = %self.name, "task starts");
        let (inner, mut running) = (self.inner.clone(), JoinSet::new());
        let work = async move { inner.execute_query_stage(id, context).await };
        running.spawn_on(work, &self.threads);
        let ended = match running.join_next().await {
            Some(Ok(ended)) => ended,
            Some(Err(error)) => Err(DataFusionError::ExecutionJoin(Box::new(error))),
            None => Err(DataFusionError::Internal("a task was lost".into())),
        };
        let outputs = ended.iter().flatten();
        tracing::info!(
            task = %self.name,
            succeeded = ended.is_ok(),
            splits = self.count("splits_read"),
            bytes_read = self.count("bytes_read"),
            bytes_written = outputs.map(|output| output.num_bytes).sum::<u64>(),
            "task ended"
        );
        ended.map_err(|error| self.worded(error))
    }

    /// Always one set. The scheduler drops the rows of a task that has more or fewer than another
    /// of its stage, and the tasks of a union have different plans.
    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        let metrics = ExecutionPlanMetricsSet::new();
        for name in SCAN_COUNTS {
            let counter = MetricBuilder::new(&metrics).counter(name, 0);
            counter.add(self.count(name));
        }
        vec![metrics.clone_inner()]
    }
}

#[derive(thiserror::Error)]
#[error("{0}")]
struct Failure(String);

/// This is the form that Ballista sends.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARK}{}{MARK}", self.0)
    }
}

/// The message for the user, given Ballista's account of why a job failed.
pub(crate) fn failure_in(account: &str) -> String {
    let mut parts = account.split(MARK);
    match parts.nth(1) {
        Some(message) => message.into(),
        None => format!(
            "the cluster failed to run the statement: {}",
            account.trim_end()
        ),
    }
}
