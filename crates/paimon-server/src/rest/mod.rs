//! Paimon's REST protocol: from an HTTP request to a call, and from its outcome to a response.

mod call;
mod databases;
mod history;
mod rejection;
mod routes;
mod tables;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::StreamExt;
use paimon_catalogs::rest::protocol;
use serde::Serialize;

use self::call::Call;
use self::rejection::Rejection;
use crate::Access;
use crate::access::Grant;
use crate::limits::{Gate, PATIENCE, Unfinished};
use crate::warehouse::Warehouse;

pub(crate) struct Service {
    pub warehouse: Arc<Warehouse>,
    pub access: Arc<Access>,
    pub gate: Arc<Gate>,
}

type Reply<T = Response> = Result<T, Rejection>;

pub(crate) fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .fallback(answer)
        .with_state(service)
}

/// Needs no token, and so tells no more than whether the store answers.
async fn health(State(service): State<Arc<Service>>) -> Reply {
    if let Err(error) = service.warehouse.store.ping().await {
        tracing::error!(%error, "the server is not healthy");
        return Err(Rejection::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the catalog's store does not answer",
        ));
    }
    json(&serde_json::json!({"status": "ok"}))
}

/// For Prometheus. Table names are in it, so it holds only what the token covers.
async fn metrics(State(service): State<Arc<Service>>, headers: HeaderMap) -> Reply {
    let grant = service.authenticate(&headers)?;
    let mut metrics = service.warehouse.environment.metrics().read();
    metrics.retain(|metric| grant.covers(&metric.table.database));
    let text_format = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Ok((text_format, paimon_core::metrics::to_prometheus(&metrics)).into_response())
}

async fn answer(State(service): State<Arc<Service>>, request: Request) -> Reply {
    let (head, body) = request.into_parts();
    let grant = service.authenticate(&head.headers)?;
    let busy = || {
        Rejection::new(
            StatusCode::TOO_MANY_REQUESTS,
            "the server is busy; try again",
        )
    };
    let ticket = service.gate.admit().ok_or_else(busy)?;
    let body = read(body, service.gate.limits.request_bytes).await?;
    let call = Call::new(service.warehouse.clone(), grant, &head.uri, body);
    let work =
        Box::pin(async move { routes::route(&call, head.method.as_str(), head.uri.path()).await });
    ticket
        .run(work)
        .await
        .map_err(|unfinished| match unfinished {
            Unfinished::TimedOut => Rejection::new(
                StatusCode::GATEWAY_TIMEOUT,
                "the request is taking long, and may yet take effect",
            ),
            Unfinished::Crashed => Rejection::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal error, which is a bug in paimon-sql",
            ),
        })?
}

impl Service {
    fn authenticate(&self, headers: &HeaderMap) -> Reply<Grant> {
        (self.access.check_origin(headers)).map_err(Rejection::forbidden)?;
        let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        let reason = "the token is missing or unknown; set 'token.provider' to 'bear', and 'token'";
        self.access
            .grant(header)
            .ok_or_else(|| Rejection::new(StatusCode::UNAUTHORIZED, reason))
    }
}

/// The rest of a body that is too long is read and dropped, or its sender might miss the answer.
async fn read(body: Body, limit: usize) -> Reply<Vec<u8>> {
    let (mut content, mut length) = (Vec::new(), 0);
    let reading = async {
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Rejection::invalid("the request's body is cut short"))?;
            length += chunk.len();
            if length <= limit {
                content.extend_from_slice(&chunk);
            }
        }
        Reply::Ok(())
    };
    let outcome = tokio::time::timeout(PATIENCE, reading).await;
    if length > limit {
        let reason =
            format!("the request is longer than the server's --max-request-size of {limit} bytes");
        return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    outcome.map_err(|_| {
        Rejection::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request's body did not arrive",
        )
    })??;
    Ok(content)
}

fn json(message: &impl Serialize) -> Reply {
    let body = protocol::encode(message).map_err(crate::Error::from)?;
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

/// The answer to a request that gives nothing back.
fn done() -> Reply {
    json(&serde_json::json!({}))
}
