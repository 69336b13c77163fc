//! Flight SQL.
//!
//! `GetFlightInfo` and `DoPut` execute a statement, and a write has committed when they answer.
//! `DoGet` only reads, and `GetSchema` and preparing only plan. So a write runs once, whichever
//! of these a client calls. A call runs for as long as its client waits for it.
//!
//! | Module | Its job |
//! |---|---|
//! | `entrance` | Finds a call's token and session, before its message is read |
//! | `methods`, `actions` | Which handler a call stands for |
//! | `statements`, `metadata`, `facts`, `options` | The handlers |
//! | `results`, `upload`, `types` | Rows on their way out and in |
//! | `sessions`, `shelf` | What is kept between calls |

mod actions;
mod entrance;
mod facts;
mod metadata;
mod methods;
mod options;
mod results;
mod sessions;
mod shelf;
mod statements;
mod status;
mod types;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use axum::{Router, middleware};
use paimon_core::Environment;
use paimon_datafusion::Session;
use tonic::service::Routes;

use self::results::Pending;
use self::sessions::Client;
pub(crate) use self::sessions::Connection;
use self::shelf::Shelf;
use self::statements::Prepared;
use self::status::Reply;
use crate::Access;
use crate::access::Grant;
use crate::limits::{Gate, Ticket};

/// How many of each a token may have.
const SESSIONS: usize = 1024;
const STATEMENTS: usize = 8192;
const RESULTS: usize = 1024;

pub struct Flight {
    /// Each client's session starts out as this one.
    pub session: Session,
    /// Whether the tokens without limits may name paths and catalogs.
    pub unconfined: bool,
    pub idle_timeout: Duration,
}

pub(crate) struct Service {
    config: Flight,
    access: Arc<Access>,
    gate: Arc<Gate>,
    environment: Environment,
    sessions: Shelf<Client>,
    statements: Shelf<Prepared>,
    results: Shelf<Pending>,
}

impl Service {
    pub(crate) fn new(config: Flight, access: Arc<Access>, gate: Arc<Gate>) -> Arc<Self> {
        Arc::new(Self {
            config,
            access,
            gate,
            environment: Environment::default(),
            sessions: Shelf::new(SESSIONS),
            statements: Shelf::new(STATEMENTS),
            results: Shelf::new(RESULTS),
        })
    }

    /// Drops what is idle, and never ends.
    pub(crate) async fn sweep(self: Arc<Self>) {
        let idle = self.config.idle_timeout;
        loop {
            tokio::time::sleep(idle / 10).await;
            self.sessions.sweep(idle);
            self.statements.sweep(idle);
            self.results.sweep(idle);
        }
    }

    /// It can't be guessed.
    fn new_id(&self) -> String {
        self.environment.new_uuid().simple().to_string()
    }
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let methods = FlightServiceServer::new(methods::Methods(service.clone()))
        .max_decoding_message_size(service.gate.limits.request_bytes);
    let routes = Routes::new(methods).into_axum_router();
    routes.layer(middleware::from_fn_with_state(service, entrance::enter))
}

/// A call that has been let in.
#[derive(Clone)]
struct Call {
    service: Arc<Service>,
    grant: Grant,
    client: Arc<Client>,
}

impl Call {
    fn admit(&self) -> Reply<Ticket> {
        let busy = || tonic::Status::resource_exhausted("the server is busy; try again").into();
        self.service.gate.admit().ok_or_else(busy)
    }
}
