//! The scheduler's routes for clients.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use ballista_core::JobId;
use ballista_core::serde::protobuf::executor_status::Status as ExecutorStatus;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{GetJobMetricsParams, NamedCount};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, stream};
use prost::Message;
use tokio::sync::mpsc;

use super::Server;
use crate::executor::failure_in;
use crate::plan::Codec;
use crate::protocol::{
    self, JOBS_ROUTE, Job, MESSAGE_BYTES, Outcome, SLOTS_ROUTE, VERSION, VERSION_HEADER,
};

/// Ballista does not announce every end of a job.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

struct Jobs {
    server: Server,
    codec: Codec,
}

pub(super) fn routes(server: Server, codec: Codec) -> Router {
    Router::new()
        .route(SLOTS_ROUTE, get(slots))
        .route(JOBS_ROUTE, post(job))
        .route_layer(DefaultBodyLimit::max(MESSAGE_BYTES))
        .route_layer(from_fn(same_version))
        .with_state(Arc::new(Jobs { server, codec }))
}

async fn same_version(request: Request, next: Next) -> Response {
    let version = HeaderValue::from_static(VERSION);
    let mut response = if request.headers().get(VERSION_HEADER) == Some(&version) {
        next.run(request).await
    } else {
        let reason = format!("it runs paimon-sql {VERSION}; use that version for every role");
        (StatusCode::BAD_REQUEST, reason).into_response()
    };
    response.headers_mut().insert(VERSION_HEADER, version);
    response
}

async fn slots(State(jobs): State<Arc<Jobs>>) -> String {
    let executors = &jobs.server.state.executor_manager;
    let mut slots = 0;
    for (executor, ..) in executors.get_executors_state().await.unwrap_or_default() {
        let heartbeat = executors.get_executor_hearbeat(&executor.id);
        if let Some(ExecutorStatus::Active(_)) = heartbeat.and_then(|it| it.status?.status) {
            slots += executor.specification.vcores;
        }
    }
    slots.to_string()
}

/// The server drops this future, or the body, when the client disconnects.
async fn job(State(jobs): State<Arc<Jobs>>, request: Bytes) -> Body {
    let mut lease = Lease {
        jobs,
        id: None,
        has_ended: false,
    };
    let outcome = lease.run(request).await.unwrap_or_else(|failure| Outcome {
        failure: Some(failure_in(&failure)),
        ..Outcome::default()
    });
    let length = (outcome.encoded_len() as u64).to_be_bytes();
    let answer = [length.as_slice(), &outcome.encode_to_vec()].concat();
    let open = stream::iter([answer]).chain(stream::pending());
    Body::from_stream(open.map(move |bytes| {
        let _held = &lease;
        Ok::<_, Infallible>(bytes)
    }))
}

/// Dropping it cancels the job, or removes its rows.
struct Lease {
    jobs: Arc<Jobs>,
    id: Option<JobId>,
    has_ended: bool,
}

impl Lease {
    async fn run(&mut self, request: Bytes) -> Result<Outcome, String> {
        let jobs = self.jobs.clone();
        let job = Job::decode(request).map_err(text)?;
        let config = protocol::config(&job.settings);
        let plan = jobs.codec.decode(&job.plan, &config).map_err(text)?;
        let plan_bytes = job.plan.len();
        drop(job);
        let state = SessionStateBuilder::new().with_config(config).build();
        let context = Arc::new(SessionContext::new_with_state(state));
        let (subscriber, mut updates) = mpsc::channel(1024);
        // With a sender left, the channel stays open whatever Ballista does with its own.
        let submitted =
            (jobs.server).submit_physical_plan("", context, plan, Some(subscriber.clone()));
        let id = submitted.await.map_err(text)?;
        self.id = Some(id.clone());
        tracing::info!(job = %id, plan_bytes, "job starts");
        let ended = loop {
            let status = match tokio::time::timeout(POLL_INTERVAL, updates.recv()).await {
                Ok(status) => status,
                Err(_) => {
                    let status = jobs.server.state.task_manager.get_job_status(&id);
                    status.await.map_err(text)?
                }
            };
            match status.and_then(|it| it.status) {
                Some(Status::Successful(job)) => break Ok(job.partition_location),
                Some(Status::Failed(job)) => break Err(job.error),
                _ => {}
            }
        };
        self.has_ended = true;
        tracing::info!(job = %id, succeeded = ended.is_ok(), "job ended");
        Ok(Outcome {
            failure: None,
            locations: ended?,
            counts: jobs.counts_of_scans(&id).await,
        })
    }
}

fn text(error: impl std::fmt::Display) -> String {
    error.to_string()
}

impl Jobs {
    /// They only serve `EXPLAIN ANALYZE`, so a failure leaves them out.
    async fn counts_of_scans(&self, id: &JobId) -> Vec<NamedCount> {
        let job_id = id.to_string();
        let request = tonic::Request::new(GetJobMetricsParams { job_id });
        let metrics = self.server.get_job_metrics(request).await;
        let stages = metrics.into_iter().flat_map(|it| it.into_inner().stages);
        let operators = stages.flat_map(|stage| stage.operators);
        let scans = operators.filter(|it| it.operator_desc.contains("file_type=paimon"));
        let mut sums = BTreeMap::<String, u64>::new();
        for metric in scans.flat_map(|scan| scan.metrics) {
            // DataFusion's counts of files are those of bundles of splits.
            if let Some(Metric::Count(count)) = metric.metric
                && count.value > 0
                && !matches!(count.name.as_str(), "files_opened" | "files_processed")
            {
                *sums.entry(count.name).or_default() += count.value;
            }
        }
        Vec::from_iter(
            sums.into_iter()
                .map(|(name, value)| NamedCount { name, value }),
        )
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (jobs, has_ended) = (self.jobs.clone(), self.has_ended);
        runtime.spawn(async move {
            if !has_ended {
                tracing::info!(job = %id, "job cancelled, since its client has gone");
                if let Err(error) = jobs.server.cancel_job(id.clone()).await {
                    tracing::warn!(job = %id, %error, "the job could not be cancelled");
                }
            }
            jobs.server.state.executor_manager.clean_up_job_data(id);
        });
    }
}
