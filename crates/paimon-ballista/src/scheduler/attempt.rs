//! One run of a plan as a job of Ballista's.
//!
//! When an executor is lost, Ballista runs its tasks again. But where it repeats a stage, the next
//! one can keep what it had of the old run as well, and get those rows twice. And a stage with
//! `RAND()` gives other rows than before. So a job is started anew as soon as any stage repeats.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{JobStatus, NamedCount, task_status};
use ballista_scheduler::state::execution_graph::ExecutionGraphBox;
use ballista_scheduler::state::execution_stage::ExecutionStage;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::jobs::{Jobs, text};
use super::slots::cores;
use crate::plan::Plan;
use crate::protocol::{Outcome, SCAN_COUNTS};

/// Ballista does not announce every end of a job.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// It files a job away just after it has announced its end.
const FILING_WAIT: Duration = Duration::from_secs(5);
/// How long a job waits for an executor when none is left.
const VACANCY: Duration = Duration::from_secs(10);

/// Dropping it cancels the job, or removes its rows.
pub(super) struct Attempt {
    pub id: JobId,
    jobs: Arc<Jobs>,
    updates: mpsc::Receiver<JobStatus>,
    /// Keeps the channel open, whatever Ballista does with its own sender.
    _subscriber: mpsc::Sender<JobStatus>,
    has_ended: bool,
}

impl Attempt {
    pub async fn start(
        jobs: &Arc<Jobs>,
        plan: Plan,
        config: SessionConfig,
    ) -> Result<Self, String> {
        let state = SessionStateBuilder::new().with_config(config).build();
        let context = Arc::new(SessionContext::new_with_state(state));
        let (subscriber, updates) = mpsc::channel(1024);
        let id = (jobs.server).submit_physical_plan("", context, plan, Some(subscriber.clone()));
        Ok(Self {
            id: id.await.map_err(text)?,
            jobs: jobs.clone(),
            updates,
            _subscriber: subscriber,
            has_ended: false,
        })
    }

    /// None if the job can't be trusted, and must run again.
    pub async fn finish(&mut self) -> Result<Option<Outcome>, String> {
        let jobs = self.jobs.clone();
        let tasks = &jobs.server.state.task_manager;
        let mut staffed = Instant::now();
        let ended = loop {
            let status = match timeout(POLL_INTERVAL, self.updates.recv()).await {
                Ok(status) => status,
                Err(_) => tasks.get_job_status(&self.id).await.map_err(text)?,
            };
            match status.and_then(|it| it.status) {
                Some(Status::Successful(job)) => break Ok(job.partition_location),
                Some(Status::Failed(job)) => break Err(job.error),
                _ => {}
            }
            let running = tasks.get_running_job_cache().get(&self.id).cloned();
            if let Some(job) = running
                && is_spoiled(&*job.execution_graph.read().await)
            {
                tracing::warn!(job = %self.id, "job has lost an executor");
                return Ok(None);
            }
            if !cores(jobs.executors.as_ref()).await.is_empty() {
                staffed = Instant::now();
            } else if staffed.elapsed() > VACANCY {
                return Err("no executor is left; start one, and run the statement again".into());
            }
        };
        self.has_ended = true;
        tracing::info!(job = %self.id, succeeded = ended.is_ok(), "job ended");
        let started = Instant::now();
        loop {
            match jobs
                .history
                .get_execution_graph(&self.id)
                .await
                .map_err(text)?
            {
                Some(graph) if is_spoiled(&graph) || is_unbalanced(&graph) => return Ok(None),
                Some(graph) => {
                    return Ok(Some(Outcome {
                        failure: None,
                        locations: ended?,
                        counts: counts_of(&graph),
                    }));
                }
                None if started.elapsed() < FILING_WAIT => sleep(Duration::from_millis(1)).await,
                // A job that failed before it had stages is never filed.
                None => return Err(ended.err().unwrap_or("the job has been lost".into())),
            }
        }
    }
}

fn counts_of(graph: &ExecutionGraphBox) -> Vec<NamedCount> {
    let sets = graph.stages().values().flat_map(|stage| match stage {
        ExecutionStage::Successful(stage) => stage.stage_metrics.as_slice(),
        _ => &[],
    });
    let count = |name: &str| {
        let values = sets.clone().filter_map(|set| set.sum_by_name(name));
        NamedCount {
            name: name.into(),
            value: values.map(|it| it.as_usize() as u64).sum(),
        }
    };
    SCAN_COUNTS.map(count).into()
}

fn is_spoiled(graph: &ExecutionGraphBox) -> bool {
    let repeats = |stage: &ExecutionStage| match stage {
        ExecutionStage::UnResolved(stage) => stage.stage_attempt_num > 0,
        ExecutionStage::Resolved(stage) => stage.stage_attempt_num > 0,
        ExecutionStage::Running(stage) => stage.stage_attempt_num > 0,
        ExecutionStage::Successful(stage) => stage.stage_attempt_num > 0,
        ExecutionStage::Failed(stage) => stage.stage_attempt_num > 0,
    };
    graph.stages().values().any(repeats)
}

/// Whether a stage has read more or fewer shuffle files than the one before it wrote.
fn is_unbalanced(graph: &ExecutionGraphBox) -> bool {
    let written = |stage: &usize| match graph.stages().get(stage) {
        Some(ExecutionStage::Successful(stage)) => {
            let files = stage.task_infos.iter().map(|task| match &task.task_status {
                task_status::Status::Successful(task) => task.partitions.len(),
                _ => 0,
            });
            Some(files.sum::<usize>())
        }
        _ => None,
    };
    graph.stages().values().any(|stage| match stage {
        ExecutionStage::Successful(stage) => stage.inputs.iter().any(|(source, input)| {
            let read: usize = input.partition_locations.values().map(Vec::len).sum();
            written(source) != Some(read)
        }),
        _ => false,
    })
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let (id, jobs, has_ended) = (self.id.clone(), self.jobs.clone(), self.has_ended);
        runtime.spawn(async move {
            if !has_ended {
                tracing::info!(job = %id, "job cancelled");
                if let Err(error) = jobs.server.cancel_job(id.clone()).await {
                    tracing::warn!(job = %id, %error, "the job could not be cancelled");
                }
            }
            jobs.server.state.executor_manager.clean_up_job_data(id);
        });
    }
}
