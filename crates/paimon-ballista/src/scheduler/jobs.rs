//! The scheduler's routes for clients.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use ballista_scheduler::cluster::{ClusterState, JobState};
use futures::{StreamExt, stream};
use prost::Message;

use super::attempt::Attempt;
use super::{Server, slots};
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
    pub executors: Arc<dyn ClusterState>,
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
    let cores = slots::cores(jobs.executors.as_ref()).await;
    cores.values().sum::<u32>().to_string()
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
        slots::recount(jobs).await.map_err(text)?;
        let mut attempt = Attempt::start(jobs, plan.clone(), config.clone()).await?;
        tracing::info!(job = %attempt.id, plan_bytes = job.plan.len(), "job starts");
        if let Some(outcome) = attempt.finish().await? {
            return Ok((outcome, attempt));
        }
    }
    Err(format!(
        "it lost an executor or its rows in each of {MOST_ATTEMPTS} attempts"
    ))
}

pub(super) fn text(error: impl std::fmt::Display) -> String {
    error.to_string()
}
