//! The memory pool that a session's statements share.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryLimit, TrackConsumersPool};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use sysinfo::{MemoryRefreshKind, System};

use super::pool::Pool;
use crate::Result;

/// The rest is left for batches in flight, caches and other programs.
const DEFAULT_SHARE_PERCENT: usize = 60;

/// With less, a core's batches in flight would leave its sort or aggregation nothing to fill.
const BYTES_PER_PARTITION: usize = 64 << 20;

/// A sort merges one spill at a time for so much of the pool. Left alone, it would take it all.
const BYTES_PER_MERGED_SPILL: usize = 16 << 20;

/// How many of the largest consumers an out-of-memory error names.
const REPORTED_CONSUMERS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(2);

/// Without a limit, the pool is unbounded only where the system does not tell its memory.
pub(crate) fn runtime(limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(bytes) = limit.or_else(|| Some(available()? / 100 * DEFAULT_SHARE_PERCENT)) {
        let pool = TrackConsumersPool::new(Pool::new(bytes), REPORTED_CONSUMERS);
        runtime = runtime
            .with_memory_pool(Arc::new(pool))
            .with_max_spill_merge_fan_in((bytes / BYTES_PER_MERGED_SPILL).max(2));
    }
    Ok(runtime.build_arc()?)
}

/// Runs a query on no more cores than the pool has room for, and keeps what a sort sets aside
/// for its spills to a small part of a core's share.
pub(crate) fn fit(options: &mut ConfigOptions, runtime: &RuntimeEnv) {
    if let MemoryLimit::Finite(bytes) = runtime.memory_pool.memory_limit() {
        let execution = &mut options.execution;
        let partitions = (execution.target_partitions).min((bytes / BYTES_PER_PARTITION).max(2));
        execution.target_partitions = partitions;
        execution.sort_spill_reservation_bytes =
            (execution.sort_spill_reservation_bytes).min(bytes / partitions / 8);
    }
}

/// The least of the machine's memory and the container's.
fn available() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = Some(system.total_memory()).filter(|bytes| *bytes > 0)?;
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    Some(usize::try_from(container.unwrap_or(machine)).unwrap_or(usize::MAX))
}
