//! The server behind `paimon-sql serve`.
//!
//! This crate is internal to paimon-sql, and its API may change in any release.
//!
//! | Module | Its job |
//! |---|---|
//! | `access`, `limits`, `listener` | Tokens, limits, TLS and shutdown, for any protocol |
//! | `rest` | The routes of Paimon's REST protocol |
//! | `warehouse` | The catalog that is served: what a request does to the files and the store |
//! | `store` | The SQL database that holds names, and an index of the files |
//! | `upkeep` | Compaction, expiry and cleaning in the background |

mod access;
mod error;
mod limits;
mod listener;
mod rest;
mod store;
mod upkeep;
mod warehouse;

use std::sync::Arc;

use paimon_core::Environment;
use paimon_format::Options;
use tokio::task::JoinSet;

pub use access::Access;
pub use error::{Error, Result};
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
    /// `HOST:PORT`, or a port of the loopback interface.
    pub rest: String,
    pub access: Access,
    pub tls: Option<Tls>,
    pub limits: Limits,
    pub upkeep: Option<Upkeep>,
}

/// A server that has its address and its store, and answers once it is run.
pub struct Server {
    listener: Listener,
    service: Arc<rest::Service>,
    upkeep: Option<Upkeep>,
    notes: Vec<String>,
}

impl Server {
    pub async fn open(config: Config) -> Result<Self> {
        let listener = Listener::bind(&config.rest, &config.access, config.tls.as_ref()).await?;
        let mut environment = Environment::default();
        if let Some(upkeep) = &config.upkeep {
            environment = environment.with_memory(upkeep.memory.clone());
        }
        let store = config.store.as_deref();
        let warehouse = Warehouse::open(environment, config.options, store).await?;
        let mut notes = vec![format!(
            "the catalog's store is {}",
            warehouse.store.address()
        )];
        if config.register {
            notes.extend(warehouse.register_all().await?);
        }
        if listener.exposes_tokens() {
            notes.push("tokens cross the network unencrypted; use --tls-cert and --tls-key".into());
        }
        let service = rest::Service {
            warehouse: warehouse.into(),
            access: config.access,
            gate: Gate::new(config.limits),
        };
        let service = service.into();
        Ok(Self {
            listener,
            service,
            upkeep: config.upkeep,
            notes,
        })
    }

    /// What a client gives as its `uri`.
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// What whoever started the server should know.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Answers requests until `stop` ends, and then finishes those that have begun.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self {
            listener,
            service,
            upkeep,
            ..
        } = self;
        let warehouse = service.warehouse.clone();
        let mut background = JoinSet::new();
        if let Some(upkeep) = upkeep {
            background.spawn(upkeep.run(warehouse.clone()));
        }
        background.spawn(async move { warehouse.finish_drops().await });
        let served = listener.serve(rest::router(service.clone()), stop).await;
        service.gate.drain().await;
        background.abort_all();
        service.warehouse.store.close().await;
        served
    }
}
