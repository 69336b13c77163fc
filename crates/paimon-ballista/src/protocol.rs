//! What clients and the scheduler say to each other, and the settings that all roles share.
//!
//! Ballista's own call lets a job outlive its client, and does not tell the cluster's size. So the
//! scheduler has two HTTP routes beside it. The answer to a job stays open until the client has
//! fetched its rows, and the job is freed when the connection closes.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::config::BallistaConfig;
use ballista_core::extension::{EndpointOverrideFn, SessionConfigExt, SessionConfigHelperExt};
use ballista_core::serde::protobuf::{KeyValuePair, NamedCount, PartitionLocation};
use datafusion::prelude::SessionConfig;
use tonic::transport::Endpoint;

use crate::error::Cause;

pub(crate) const SLOTS_ROUTE: &str = "/paimon/slots";
pub(crate) const JOBS_ROUTE: &str = "/paimon/jobs";

/// Plans mean the same only within one version. A web page cannot send this header either.
pub(crate) const VERSION_HEADER: &str = "paimon-sql-version";
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest plan, and the largest batch.
pub(crate) const MESSAGE_BYTES: usize = 1 << 30;

const PING_INTERVAL: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) const FETCH_TRIES: u8 = 2;
pub(crate) const FETCH_WAIT_MILLIS: u64 = 200;

/// The metrics that tasks report, for `EXPLAIN ANALYZE`.
pub(crate) const SCAN_COUNTS: [&str; 7] = [
    "splits_read",
    "bytes_read",
    "files_skipped_by_index",
    "row_groups_read",
    "row_groups_skipped",
    "rows_skipped_by_pages",
    "rows_skipped_by_filters",
];

#[derive(prost::Message)]
pub(crate) struct Job {
    #[prost(bytes = "vec", tag = "1")]
    pub plan: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub settings: Vec<KeyValuePair>,
}

/// It follows its length, in eight big-endian bytes.
#[derive(prost::Message)]
pub(crate) struct Outcome {
    #[prost(string, optional, tag = "1")]
    pub failure: Option<String>,
    #[prost(message, repeated, tag = "2")]
    pub locations: Vec<PartitionLocation>,
    /// What the job's scans of Paimon tables have counted.
    #[prost(message, repeated, tag = "3")]
    pub counts: Vec<NamedCount>,
}

/// A client's settings, under those that the way we plan depends on.
pub(crate) fn config(settings: &[KeyValuePair]) -> SessionConfig {
    let config = SessionConfig::new().with_option_extension(BallistaConfig::default());
    let config = config.update_from_key_value_pair(settings);
    let fixed = [
        ("ballista.client.grpc_max_message_size", MESSAGE_BYTES),
        ("ballista.client.io_retries_times", FETCH_TRIES.into()),
        (
            "ballista.client.io_retry_wait_time_ms",
            FETCH_WAIT_MILLIS as usize,
        ),
        // A task that runs again then reads exactly what it read before.
        ("ballista.scheduler.max_partitions_per_task", 1),
    ];
    let fixed = fixed.map(|(key, value)| KeyValuePair {
        key: key.into(),
        value: Some(value.to_string()),
    });
    // Ballista optimizes each stage again, and must leave its partitions as they are.
    (config.update_from_key_value_pair(&fixed))
        .with_target_partitions(1)
        .with_round_robin_repartition(false)
        .with_repartition_file_scans(false)
        .with_repartition_sorts(false)
        .with_ballista_override_create_grpc_client_endpoint(with_deadlines())
}

/// Ballista's fetches have none, and would wait for ever for a machine that has vanished.
pub(crate) fn with_deadlines() -> EndpointOverrideFn {
    Arc::new(|endpoint: Endpoint| {
        let endpoint = (endpoint.connect_timeout(PING_TIMEOUT))
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        Ok(endpoint)
    })
}

/// The host, with any brackets, and the port. A port alone is one of the loopback address.
pub(crate) fn split_address(address: &str) -> Result<(&str, u16), Cause> {
    let bare = ["http://", "df://"]
        .iter()
        .find_map(|it| address.strip_prefix(it));
    let bare = bare.unwrap_or(address);
    let (host, port) = bare.rsplit_once(':').unwrap_or(("127.0.0.1", bare));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
    match port.parse() {
        Ok(port) if !host.is_empty() && host.chars().all(is_plain) => Ok((host, port)),
        // What stands before an `@` may be a password.
        _ => Err(Cause::Address(
            bare.rsplit('@').next().unwrap_or(bare).into(),
        )),
    }
}
