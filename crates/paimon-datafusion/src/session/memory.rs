//! The memory pool that a session's statements share.

use std::num::NonZeroUsize;
use std::sync::Arc;

use datafusion::execution::memory_pool::{FairSpillPool, TrackConsumersPool};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use sysinfo::{MemoryRefreshKind, System};

use crate::Result;

/// The rest is left for batches in flight, caches and other programs.
const DEFAULT_SHARE_PERCENT: usize = 60;

/// How many of the largest consumers an out-of-memory error names.
const REPORTED_CONSUMERS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(2);

/// Without a limit, the pool is unbounded only where the system does not tell its memory.
pub(super) fn runtime(limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    let mut runtime = RuntimeEnvBuilder::new();
    if let Some(bytes) = limit.or_else(|| Some(available()? / 100 * DEFAULT_SHARE_PERCENT)) {
        let pool = TrackConsumersPool::new(FairSpillPool::new(bytes), REPORTED_CONSUMERS);
        runtime = runtime.with_memory_pool(Arc::new(pool));
    }
    Ok(runtime.build_arc()?)
}

/// The least of the machine's memory and the container's.
fn available() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = Some(system.total_memory()).filter(|bytes| *bytes > 0)?;
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    Some(usize::try_from(container.unwrap_or(machine)).unwrap_or(usize::MAX))
}
