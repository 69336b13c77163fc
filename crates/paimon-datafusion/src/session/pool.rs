//! DataFusion's fair pool, except that it never starves an operator which spills.
//!
//! The fair pool refuses a sort its first batch, or the merge of its spills, while others hold the
//! memory. The statement then fails, though it needs only a few batches at a time.

use std::fmt;

use datafusion::common::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

/// What a sort may always take to merge its runs, unless that is over a quarter of the pool.
const SORT_MERGE_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub(super) struct Pool {
    fair: FairSpillPool,
    sort_merge_bytes: usize,
}

impl Pool {
    pub(super) fn new(bytes: usize) -> Self {
        Self {
            fair: FairSpillPool::new(bytes),
            sort_merge_bytes: SORT_MERGE_BYTES.min(bytes / 4),
        }
    }

    fn is_owed(&self, reservation: &MemoryReservation, additional: usize) -> bool {
        let (consumer, held) = (reservation.consumer(), reservation.size());
        match consumer.can_spill() {
            true => held == 0,
            false => {
                consumer.name().starts_with("ExternalSorterMerge")
                    && held.saturating_add(additional) <= self.sort_merge_bytes
            }
        }
    }
}

/// The merge of sorted partitions holds a batch or two of each. It would count all the buffers that
/// their strings point into, again for each batch, though the sorts count them already.
fn is_counted(reservation: &MemoryReservation) -> bool {
    let name = reservation.consumer().name();
    !name.starts_with("SortPreservingMergeExec")
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        self.fair.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.fair.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.fair.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        if is_counted(reservation) {
            self.fair.grow(reservation, additional);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        if is_counted(reservation) {
            self.fair.shrink(reservation, shrink);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        if is_counted(reservation) && !self.is_owed(reservation, additional) {
            return self.fair.try_grow(reservation, additional);
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.fair.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.fair.memory_limit()
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.fair, f)
    }
}
