//! The server behind `paimon-sql serve`.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.
//!
//! | Module | Its job |
//! |---|---|
//! | `access`, `limits`, `listener` | Tokens, limits, TLS and shutdown, for any protocol |
//! | `flight` | Flight SQL |
//! | `rest` | The routes of Paimon's REST protocol |
//! | `warehouse` | The catalog that is served: what a request does to the files and the store |
//! | `store` | The SQL database that holds names, and an index of the files |
//! | `upkeep` | Compaction, expiry and cleaning in the background |

mod access;
mod error;
#[cfg(feature = "flight")]
mod flight;
mod limits;
mod listener;
mod rest;
mod store;
mod upkeep;
mod warehouse;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::connect_info::Connected;
use futures::FutureExt;
use futures::future::{BoxFuture, pending, try_join_all};
use paimon_core::Environment;
use paimon_format::Options;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use access::Access;
pub use error::{Error, Result};
#[cfg(feature = "flight")]
pub use flight::Flight;
pub use limits::Limits;
pub use listener::Tls;
pub use upkeep::Upkeep;

use crate::limits::Gate;
use crate::listener::Listener;
use crate::warehouse::Warehouse;

/// The name that clients give as their `warehouse`.
const CATALOG: &str = "paimon";

#[derive(Default)]
pub struct Config {
    /// Catalog options: the `warehouse`, those of its store, and `table-default.*`.
    pub options: Options,
    /// A PostgreSQL URL, or the path of an SQLite file.
    pub store: Option<String>,
    /// Whether to register the tables that the warehouse already has.
    pub register: bool,
    /// Where to serve the REST catalog: `HOST:PORT`, or a port of the loopback interface.
    pub rest: Option<String>,
    pub access: Access,
    pub tls: Option<Tls>,
    pub limits: Limits,
    pub upkeep: Option<Upkeep>,
}

/// A server that has its addresses and its store, and answers once it is run.
pub struct Server {
    access: Arc<Access>,
    gate: Arc<Gate>,
    tls: Option<Tls>,
    /// With the URL of its REST catalog.
    warehouse: Option<(Arc<Warehouse>, String)>,
    upkeep: Option<Upkeep>,
    /// One for each protocol. They end after `stopping` is told.
    serving: Vec<BoxFuture<'static, Result<()>>>,
    stopping: watch::Sender<()>,
    /// What is cut off at the end.
    background: JoinSet<()>,
    notes: Vec<String>,
}

impl Server {
    pub async fn open(config: Config) -> Result<Self> {
        let mut server = Self {
            access: config.access.into(),
            gate: Gate::new(config.limits).into(),
            tls: config.tls,
            warehouse: None,
            upkeep: config.upkeep,
            serving: Vec::new(),
            stopping: watch::Sender::new(()),
            background: JoinSet::new(),
            notes: Vec::new(),
        };
        let Some(address) = config.rest else {
            if config.store.is_some() || config.register || server.upkeep.is_some() {
                let reason = "--store, --register and --upkeep are the REST catalog's; add --rest";
                return Err(Error::Invalid(reason.into()));
            }
            return Ok(server);
        };
        let listener = server.listen(&address).await?;
        let mut environment = Environment::default();
        if let Some(upkeep) = &server.upkeep {
            environment = environment.with_memory(upkeep.memory.clone());
        }
        let store = config.store.as_deref();
        let warehouse = Arc::new(Warehouse::open(environment, config.options, store).await?);
        let note = format!("the catalog's store is {}", warehouse.store.address());
        server.notes.push(note);
        if config.register {
            server.notes.extend(warehouse.register_all().await?);
        }
        server.warehouse = Some((warehouse.clone(), listener.url("http", "https")));
        let service = rest::Service {
            warehouse,
            access: server.access.clone(),
            gate: server.gate.clone(),
        };
        server.add::<SocketAddr>(listener, rest::router(service.into()));
        Ok(server)
    }

    async fn listen(&mut self, address: &str) -> Result<Listener> {
        let listener = Listener::bind(address, &self.access, self.tls.as_ref()).await?;
        let note = "tokens cross the network unencrypted; use --tls-cert and --tls-key".to_owned();
        if listener.exposes_tokens() && !self.notes.contains(&note) {
            self.notes.push(note);
        }
        Ok(listener)
    }

    fn add<C: Connected<SocketAddr>>(&mut self, listener: Listener, router: Router) {
        let mut stopping = self.stopping.subscribe();
        let stop = async move { drop(stopping.changed().await) };
        self.serving.push(listener.serve::<C>(router, stop).boxed());
    }

    /// The `warehouse` and the other options by which this process is a client of its own REST
    /// catalog, if it serves one.
    ///
    /// That is through a loopback port with a token and limits of its own, which answers from now
    /// until the end. A statement that has been let in so needs no certificate and no more room.
    pub async fn own_catalog(&mut self) -> Result<Option<(String, Options)>> {
        let Some((warehouse, _)) = self.warehouse.clone() else {
            return Ok(None);
        };
        let token = warehouse.environment.new_uuid().to_string();
        let access = Access::default().with_token(&token)?;
        let listener = Listener::bind("0", &access, None).await?;
        let options = Options::from_iter([
            ("metastore", "rest"),
            ("uri", listener.url("http", "https").as_str()),
            ("token.provider", "bear"),
            ("token", token.as_str()),
        ]);
        let limits = Limits {
            requests: u16::MAX,
            ..Limits::default()
        };
        let service = rest::Service {
            warehouse,
            access: access.into(),
            gate: Gate::new(limits).into(),
        };
        let serving = listener.serve::<SocketAddr>(rest::router(service.into()), pending());
        self.background.spawn(async move {
            if let Err(error) = serving.await {
                tracing::error!(%error, "Flight SQL has lost its catalog");
            }
        });
        Ok(Some((CATALOG.into(), options)))
    }

    /// Serves Flight SQL too, and gives its URL.
    #[cfg(feature = "flight")]
    pub async fn add_flight(&mut self, address: &str, flight: Flight) -> Result<String> {
        let listener = self.listen(address).await?;
        let url = listener.url("grpc", "grpc+tls");
        let service = flight::Service::new(flight, self.access.clone(), self.gate.clone());
        self.background.spawn(service.clone().sweep());
        self.add::<flight::Connection>(listener, flight::router(service));
        Ok(url)
    }

    /// What a client of the REST catalog gives as its `uri`.
    pub fn rest_url(&self) -> Option<&str> {
        self.warehouse.as_ref().map(|(_, url)| url.as_str())
    }

    /// What whoever started the server should know.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Answers requests until `stop` ends, and then finishes those that have begun.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        if let Some((warehouse, _)) = self.warehouse.clone() {
            if let Some(upkeep) = self.upkeep.take() {
                self.background.spawn(upkeep.run(warehouse.clone()));
            }
            (self.background).spawn(async move { warehouse.finish_drops().await });
        }
        let mut serving = try_join_all(self.serving);
        let served = tokio::select! {
            served = &mut serving => served,
            () = stop => {
                self.stopping.send_replace(());
                serving.await
            }
        };
        self.gate.drain().await;
        self.background.abort_all();
        if let Some((warehouse, _)) = self.warehouse {
            warehouse.store.close().await;
        }
        served.map(drop)
    }
}
