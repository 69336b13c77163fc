//! Lends the core's writers and merges memory from DataFusion's pool.

use std::sync::Arc;

use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use paimon_core::write::MemoryBudget;

#[derive(Debug)]
pub(crate) struct PoolBudget {
    reservation: MemoryReservation,
    limit: usize,
}

impl PoolBudget {
    /// Up to half of the pool. The rest is for the query that gives the rows.
    pub(crate) fn new(pool: &Arc<dyn MemoryPool>) -> Arc<Self> {
        Self::named("PaimonWrite", pool)
    }

    /// Up to half of the pool too, for all that a session's scans, writes and compactions merge.
    pub(crate) fn for_merges(pool: &Arc<dyn MemoryPool>) -> Arc<Self> {
        Self::named("PaimonMerge", pool)
    }

    fn named(name: &str, pool: &Arc<dyn MemoryPool>) -> Arc<Self> {
        Arc::new(Self {
            reservation: MemoryConsumer::new(name).register(pool),
            limit: match pool.memory_limit() {
                MemoryLimit::Finite(bytes) => bytes / 2,
                MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
            },
        })
    }
}

impl MemoryBudget for PoolBudget {
    fn limit(&self) -> usize {
        self.limit
    }

    fn try_grow(&self, bytes: usize) -> bool {
        self.reservation.try_grow(bytes).is_ok()
    }

    fn shrink(&self, bytes: usize) {
        self.reservation.shrink(bytes);
    }
}
