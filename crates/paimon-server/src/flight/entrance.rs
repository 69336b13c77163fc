//! What happens to each call before and after its handler: the token, the session and its cookie.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow_flight::{BasicAuth, HandshakeRequest, HandshakeResponse};
use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use futures::{FutureExt, TryStreamExt};
use prost::Message;
use tonic::{Status, Streaming};

use super::status::{Reply, bug};
use super::{Call, Connection, Service};
use crate::access::Grant;
use crate::limits::PATIENCE;

const HANDSHAKE: &str = "/arrow.flight.protocol.FlightService/Handshake";
const SESSION_COOKIE: &str = "arrow_flight_session_id";
/// Where a client sends what the handshake's message gave it.
const HANDSHAKE_TOKEN: &str = "auth-token-bin";

pub(super) async fn enter(
    State(service): State<Arc<Service>>,
    ConnectInfo(connection): ConnectInfo<Connection>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Err(reason) = service.access.check_origin(request.headers()) {
        return Status::permission_denied(reason).into_http();
    }
    if request.uri().path() == HANDSHAKE {
        return handle(request, next).await;
    }
    let grant = match service.authenticate(token_in(request.headers()).as_deref()) {
        Ok(grant) => grant,
        Err(refusal) => return refusal.0.into_http(),
    };
    let (token, cookie) = (grant.token, cookie_in(request.headers()));
    let (client, is_lost) = connection.client(&service, &grant, cookie.as_deref());
    let id = client.id.clone();
    // Otherwise a statement would run in another database or zone than its client chose.
    let mut response: Response = if is_lost {
        let reason = "the session has ended, with its settings and temporary objects, and this \
                      call did nothing; the next one begins a new session";
        Status::failed_precondition(reason).into_http()
    } else {
        let service = service.clone();
        request.extensions_mut().insert(Call {
            service,
            grant,
            client,
        });
        handle(request, next).await
    };
    let cookie = match service.sessions.get(token, &id) {
        Some(_) if cookie.as_ref() == Some(&id) => return response,
        Some(_) => format!("{SESSION_COOKIE}={id}"),
        None => {
            connection.release(token);
            format!("{SESSION_COOKIE}={id}; Max-Age=0")
        }
    };
    if let Ok(cookie) = cookie.parse() {
        response.headers_mut().insert(SET_COOKIE, cookie);
    }
    response
}

async fn handle(request: Request, next: Next) -> Response {
    // tonic takes a cancelled upload for a complete one, whose rows would then be committed.
    let request = request.map(|body| {
        let cut_short = |_| io::Error::other("the client has stopped sending");
        Body::from_stream(body.into_data_stream().map_err(cut_short))
    });
    let handled = AssertUnwindSafe(next.run(request)).catch_unwind().await;
    handled.unwrap_or_else(|_| bug().into_http())
}

impl Service {
    fn authenticate(&self, token: Option<&str>) -> Reply<Grant> {
        let header = token.map(|token| format!("Bearer {token}"));
        let reason = "the token is missing or unknown; send it as `authorization: Bearer TOKEN`, \
                      or as the password";
        let grant = self.access.grant(header.as_deref());
        Ok(grant.ok_or_else(|| Status::unauthenticated(reason))?)
    }

    /// Checks the token and hands it back, in a header and in answer to any message.
    pub(super) async fn shake_hands(
        &self,
        request: tonic::Request<Streaming<HandshakeRequest>>,
    ) -> Reply<tonic::Response<Option<HandshakeResponse>>> {
        let (headers, _, mut messages) = request.into_parts();
        let message = tokio::time::timeout(PATIENCE, messages.message()).await;
        let message = message.map_err(|_| Status::deadline_exceeded("no handshake arrived"))??;
        let token = token_in(&headers.into_headers()).or_else(|| {
            let payload = &message.as_ref()?.payload;
            match BasicAuth::decode(payload.clone()) {
                Ok(login) if !login.password.is_empty() => Some(login.password),
                _ => String::from_utf8(payload.to_vec()).ok(),
            }
        });
        self.authenticate(token.as_deref())?;
        // Clients insist on some token, even where the server has none.
        let token = token.filter(|_| self.access.needs_token());
        let token = token.unwrap_or_else(|| "none".into());
        let header = format!("Bearer {}", token.trim()).parse();
        let mut response = tonic::Response::new(message.map(|_| HandshakeResponse {
            protocol_version: 0,
            payload: token.into(),
        }));
        let header = header.map_err(|_| bug())?;
        response.metadata_mut().insert("authorization", header);
        Ok(response)
    }
}

/// A login's user is ignored, unless it has no password.
fn token_in(headers: &HeaderMap) -> Option<String> {
    let decoded = |text: &str| {
        let bytes = STANDARD_NO_PAD.decode(text.trim().trim_end_matches('='));
        String::from_utf8(bytes.ok()?).ok()
    };
    let Some(header) = headers.get(AUTHORIZATION) else {
        return decoded(headers.get(HANDSHAKE_TOKEN)?.to_str().ok()?);
    };
    let (scheme, proof) = header.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(proof.into()),
        "basic" => match decoded(proof)?.split_once(':')? {
            (token, "") | (_, token) => Some(token.into()),
        },
        _ => None,
    }
}

fn cookie_in(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter();
    let pairs = lines.flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    let mut pairs = pairs.filter_map(|pair| pair.trim().split_once('='));
    let (_, id) = pairs.find(|(name, _)| *name == SESSION_COOKIE)?;
    Some(id.trim_matches('"').into())
}
