//! Counts the executors' cores, and gives back those that Ballista has lost track of.
//!
//! When it rolls a stage back it forgets that stage's running tasks, and never frees their cores.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::Result;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::protobuf::executor_status::Status;
use ballista_scheduler::cluster::{BoundTask, ClusterState, DistributionPolicy};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::task_manager::JobInfoCache;

use super::jobs::Jobs;

/// The cores of each executor that takes tasks, by its id.
pub(super) async fn cores(executors: &dyn ClusterState) -> HashMap<String, u32> {
    let mut cores = HashMap::new();
    for executor in executors.registered_executor_metadata().await {
        let heartbeat = executors.get_executor_heartbeat(&executor.id);
        if let Some(Status::Active(_)) = heartbeat.and_then(|it| it.status?.status) {
            cores.insert(executor.id, executor.specification.vcores);
        }
    }
    cores
}

/// Only a policy can change the counts of free cores, and it is shown only those above zero. So
/// each executor is lent one, which the policy takes back.
pub(super) async fn recount(jobs: &Jobs) -> Result<()> {
    let (executors, mut lent) = (jobs.executors.as_ref(), Vec::new());
    let cores = cores(executors).await;
    for id in cores.keys() {
        lent.push((id.clone(), 1));
    }
    executors.unbind_tasks(lent).await?;
    let policy = TaskDistributionPolicy::Custom(Arc::new(Recount(cores)));
    let running = jobs.server.state.task_manager.get_running_job_cache();
    let no_tasks = executors.bind_schedulable_tasks(policy, running, None);
    no_tasks.await.map(drop)
}

#[derive(Debug)]
struct Recount(HashMap<String, u32>);

#[async_trait]
impl DistributionPolicy for Recount {
    async fn bind_tasks(
        &self,
        budgets: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let mut busy = HashMap::<String, u32>::new();
        for job in jobs.values() {
            let tasks = job.execution_graph.read().await.running_tasks();
            for task in tasks {
                *busy.entry(task.executor_id).or_default() += 1;
            }
        }
        for free in budgets {
            if let Some(&all) = self.0.get(&free.executor_id) {
                let idle = all.saturating_sub(busy.get(&free.executor_id).copied().unwrap_or(0));
                // A task that has just ended is freed before it stops counting as busy.
                free.vcores = free.vcores.saturating_sub(1).clamp(idle, all);
            }
        }
        Ok(Vec::new())
    }

    fn name(&self) -> &str {
        "recount"
    }
}
