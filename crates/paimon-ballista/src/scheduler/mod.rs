//! Ballista's scheduler, set up for our plans.

mod attempt;
mod jobs;
mod slots;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::serve::ListenerExt;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;
use tonic::service::Routes;

use self::jobs::Jobs;
use crate::Result;
use crate::error::Cause;
use crate::plan::Codec;
use crate::protocol::{self, MESSAGE_BYTES, split_address};

/// An executor that is silent for this long has died, and its tasks run again.
const SILENT_SECONDS: u64 = 10;
/// A finished job's plan, which may be large and holds keys, is kept for this long.
const FINISHED_SECONDS: u64 = 30;

type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// Cuts the plans of sessions into tasks, and hands those to executors.
///
/// It needs no warehouse or catalog, and keeps nothing on disk.
#[derive(Debug)]
#[must_use]
pub struct Scheduler {
    listener: TcpListener,
    address: SocketAddr,
}

impl Scheduler {
    /// Listens at `HOST:PORT`, or at a port of 127.0.0.1. Port 0 stands for a free one.
    pub async fn bind(address: &str) -> Result<Self> {
        let (host, port) = split_address(address).map_err(Cause::public)?;
        let address = format!("{host}:{port}");
        let bound = TcpListener::bind(&address).await.and_then(|listener| {
            let address = listener.local_addr()?;
            Ok(Self { listener, address })
        });
        bound.map_err(|cause| Cause::Listen { address, cause }.public())
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the future is dropped.
    pub async fn run(self) -> Result<()> {
        self.serve().await.map_err(Cause::public)
    }

    async fn serve(self) -> Result<(), Cause> {
        let (codec, _) = Codec::new(None)?;
        let config = SchedulerConfig {
            bind_port: self.address.port(),
            task_distribution: TaskDistributionPolicy::RoundRobin,
            executor_timeout_seconds: SILENT_SECONDS,
            // Ballista's watch misses a job that starts after the loss, so each attempt has its own.
            no_executors_grace_period_seconds: u32::MAX.into(),
            expire_dead_executor_interval_seconds: 1,
            // A job's rows are removed when its client has let go of them.
            finished_job_data_clean_up_interval_seconds: 0,
            finished_job_state_clean_up_interval_seconds: FINISHED_SECONDS,
            grpc_client_max_message_size: MESSAGE_BYTES as _,
            override_config_producer: Some(Arc::new(|| protocol::config(&[]))),
            override_physical_codec: Some(Arc::new(codec.clone())),
            override_create_grpc_client_endpoint: Some(protocol::with_deadlines()),
            ..SchedulerConfig::default()
        };
        let stopped = |error: &dyn std::fmt::Display| Cause::Scheduler(error.to_string());
        let cluster = BallistaCluster::new_from_config(&config).await;
        let cluster = cluster.map_err(|error| stopped(&error))?;
        let (history, executors) = (cluster.job_state(), cluster.cluster_state());
        let server = create_scheduler(cluster, Arc::new(config)).await;
        let server: Server = server.map_err(|error| stopped(&error))?;
        let for_executors = SchedulerGrpcServer::new(server.clone())
            .max_encoding_message_size(MESSAGE_BYTES)
            .max_decoding_message_size(MESSAGE_BYTES);
        let routes = Routes::new(for_executors).into_axum_router();
        let routes = routes.merge(jobs::routes(Jobs {
            server,
            history,
            executors,
            codec,
        }));
        let listener = self.listener.tap_io(|connection| {
            // Without it messages only take longer.
            connection.set_nodelay(true).ok();
        });
        let service = routes.into_make_service_with_connect_info::<SocketAddr>();
        let served = axum::serve(listener, service).await;
        served.map_err(|error| stopped(&error))
    }
}
