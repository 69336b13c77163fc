//! The scheduler's routes for clients.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use ballista_core::JobId;
use ballista_core::serde::protobuf::executor_status::Status as ExecutorStatus;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{GetJobMetricsParams, NamedCount};
use ballista_scheduler::cluster::JobState;
use futures::{StreamExt, stream};
use prost::Message;

use super::Server;
use super::attempt::Attempt;
use crate::executor::failure_in;
use crate::plan::Codec;
use crate::protocol::{
    self, JOBS_ROUTE, Job, MESSAGE_BYTES, Outcome, SLOTS_ROUTE, VERSION, VERSION_HEADER,
};

/// How often a job is started before the loss of executors fails it.
const MOST_ATTEMPTS: usize = 4;

pub(super) struct Jobs {
    pub server: Server,
    /// It has the jobs that have ended.
    pub history: Arc<dyn JobState>,
    pub codec: Codec,
}

pub(super) fn routes(jobs: Jobs) -> Router {
    Router::new()
        .route(SLOTS_ROUTE, get(slots))
        .route(JOBS_ROUTE, post(job))
        .route_layer(DefaultBodyLimit::max(MESSAGE_BYTES))
        .route_layer(from_fn(same_version))
        .with_state(Arc::new(jobs))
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
    let (outcome, attempt) = match run(&jobs, request).await {
        Ok((outcome, attempt)) => (outcome, Some(attempt)),
        Err(failure) => {
            let outcome = Outcome {
                failure: Some(failure_in(&failure)),
                ..Outcome::default()
            };
            (outcome, None)
        }
    };
    let length = (outcome.encoded_len() as u64).to_be_bytes();
    let answer = [length.as_slice(), &outcome.encode_to_vec()].concat();
    let open = stream::iter([answer]).chain(stream::pending());
    Body::from_stream(open.map(move |bytes| {
        let _held = &attempt;
        Ok::<_, Infallible>(bytes)
    }))
}

async fn run(jobs: &Arc<Jobs>, request: Bytes) -> Result<(Outcome, Attempt), String> {
    let job = Job::decode(request).map_err(text)?;
    let config = protocol::config(&job.settings);
    let plan = jobs.codec.decode(&job.plan, &config).map_err(text)?;
    for _ in 0..MOST_ATTEMPTS {
        let mut attempt = Attempt::start(jobs, plan.clone(), config.clone()).await?;
        tracing::info!(job = %attempt.id, plan_bytes = job.plan.len(), "job starts");
        if let Some(locations) = attempt.finish().await? {
            let outcome = Outcome {
                failure: None,
                locations,
                counts: jobs.counts_of_scans(&attempt.id).await,
            };
            return Ok((outcome, attempt));
        }
    }
    Err(format!(
        "it lost an executor in each of {MOST_ATTEMPTS} attempts"
    ))
}

pub(super) fn text(error: impl std::fmt::Display) -> String {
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
