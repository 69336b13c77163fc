//! Ballista's executor, set up for our plans.

mod cancel;
mod tasks;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use tonic::transport::Endpoint;

use self::tasks::Engine;
pub(crate) use self::tasks::failure_in;
use crate::Result;
use crate::client::Link;
use crate::error::Cause;
use crate::plan::{Codec, registry};
use crate::protocol::{self, MESSAGE_BYTES, split_address};

const SCHEDULER_WAIT: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u64 = 2;

/// Runs the tasks that a [`Scheduler`](crate::Scheduler) hands it, on two free ports.
///
/// It needs no catalog: each task says where its tables lie, and has the options of their stores.
#[derive(Debug)]
#[must_use]
pub struct Executor {
    scheduler: String,
    host: IpAddr,
    cores: NonZeroUsize,
    memory_limit: Option<usize>,
}

impl Executor {
    /// An executor for the scheduler at `HOST:PORT`.
    pub fn new(scheduler: impl Into<String>) -> Self {
        Self {
            scheduler: scheduler.into(),
            host: Ipv4Addr::LOCALHOST.into(),
            cores: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            memory_limit: None,
        }
    }

    /// Listens on this address instead of 127.0.0.1. The scheduler, the other executors and the
    /// clients must be able to reach it.
    pub fn host(self, host: IpAddr) -> Self {
        Self { host, ..self }
    }

    /// How many tasks it runs at once. By default, one for each core.
    pub fn cores(self, cores: NonZeroUsize) -> Self {
        Self { cores, ..self }
    }

    /// The bytes that its tasks may hold together before they spill or flush. By default, a share
    /// of the memory of the machine or container.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self {
            memory_limit: Some(bytes),
            ..self
        }
    }

    /// Works until the process gets `SIGINT` or `SIGTERM`, or loses its scheduler.
    ///
    /// Give it a process of its own. From here on those two signals no longer end the process,
    /// and dropping the future is no clean stop: the tasks that it spawned go on.
    pub async fn run(self) -> Result<()> {
        self.work().await.map_err(Cause::public)
    }

    async fn work(self) -> Result<(), Cause> {
        let scheduler = Link::open(&self.scheduler, SCHEDULER_WAIT).await?.address;
        let (scheduler_host, scheduler_port) = split_address(&scheduler)?;
        let endpoint = Endpoint::from_shared(format!("http://{scheduler}"));
        let endpoint = endpoint.map_err(|_| Cause::Address(scheduler.clone()))?;
        let shuffles = tempfile::Builder::new()
            .prefix("paimon-executor-")
            .tempdir();
        let shuffles = shuffles.map_err(|cause| Cause::Setup {
            what: "temporary folder",
            cause,
        })?;
        let (codec, worker) = Codec::new(self.memory_limit)?;
        let (port, grpc_port) = self.free_ports()?;
        let address = SocketAddr::new(self.host, port).to_string();
        let host = split_address(&address)?.0.to_owned();
        let engine = Engine::new(&address, self.cores.get())?;
        let config = ExecutorProcessConfig {
            // Without one, the scheduler takes the address that it is called from.
            external_host: (!self.host.is_unspecified()).then(|| host.clone()),
            bind_host: host,
            port,
            grpc_port,
            scheduler_host: scheduler_host.into(),
            scheduler_port,
            vcores: self.cores.get(),
            work_dir: Some(shuffles.path().to_string_lossy().into()),
            grpc_max_decoding_message_size: MESSAGE_BYTES as _,
            grpc_max_encoding_message_size: MESSAGE_BYTES as _,
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
            // Zero leaves the runtime's own pool in place.
            memory_pool_size: Some(0),
            override_runtime_producer: Some(Arc::new(move |_| Ok(worker.runtime().clone()))),
            override_execution_engine: Some(Arc::new(engine)),
            override_function_registry: Some(registry().clone()),
            override_config_producer: Some(Arc::new(|| protocol::config(&[]))),
            override_physical_codec: Some(Arc::new(codec)),
            // The scheduler then need not know the name by which it is reached.
            override_create_grpc_client_endpoint: Some(Arc::new(move |_| Ok(endpoint.clone()))),
            ..ExecutorProcessConfig::default()
        };
        tracing::info!(%address, %scheduler, cores = self.cores.get(), "executor starts");
        let stopped = start_executor_process(Arc::new(config)).await;
        tracing::info!(%address, "executor has stopped");
        stopped.map_err(|error| Cause::Executor {
            address,
            scheduler,
            cause: error.to_string(),
        })
    }

    fn free_ports(&self) -> Result<(u16, u16), Cause> {
        let found = || -> std::io::Result<(u16, u16)> {
            let first = TcpListener::bind((self.host, 0))?;
            let second = TcpListener::bind((self.host, 0))?;
            Ok((first.local_addr()?.port(), second.local_addr()?.port()))
        };
        let address = self.host.to_string();
        found().map_err(|cause| Cause::Listen { address, cause })
    }
}
