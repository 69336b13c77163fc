//! The memory that writes and merges may fill, which whoever runs them provides.

use std::fmt::Debug;
use std::sync::Arc;

use crate::tasks::CORES;

/// A pool that is shared with the rest of a statement.
pub trait MemoryBudget: Debug + Send + Sync {
    /// The most that a write, or all cores' merges, should hold even if the pool would grant more.
    fn limit(&self) -> usize;

    fn try_grow(&self, bytes: usize) -> bool;

    fn shrink(&self, bytes: usize);
}

/// A budget of so many bytes, which nothing else draws on.
#[derive(Debug)]
pub struct FixedBudget(pub usize);

impl MemoryBudget for FixedBudget {
    fn limit(&self) -> usize {
        self.0
    }

    fn try_grow(&self, _: usize) -> bool {
        true
    }

    fn shrink(&self, _: usize) {}
}

/// This much may be filled even if the pool is empty. Smaller spills would be too many to merge.
const GUARANTEED_BYTES: usize = 4 << 20;
/// A sort may hold the whole pool for a while, which should not cost a merge many passes.
const UNCOUNTED_BYTES: usize = 32 << 20;

/// What each core's merge may hold.
pub(crate) fn share_of_core(budget: &dyn MemoryBudget) -> usize {
    (budget.limit() / *CORES).max(GUARANTEED_BYTES)
}

/// An empty reservation for a write's index of keys.
pub(crate) fn for_key_index(budget: &Arc<dyn MemoryBudget>) -> Reservation {
    Reservation::new(budget.clone(), budget.limit() / 2)
}

/// A share of the budget, given back when it is dropped.
pub(crate) struct Reservation {
    budget: Arc<dyn MemoryBudget>,
    limit: usize,
    granted: usize,
}

impl Reservation {
    /// An empty one, which may grow to `limit`.
    pub fn new(budget: Arc<dyn MemoryBudget>, limit: usize) -> Self {
        Self {
            budget,
            limit,
            granted: 0,
        }
    }

    /// As much of `wanted` as a core's share and the pool allow. Its limit tells how much that is.
    pub fn up_to(budget: Arc<dyn MemoryBudget>, wanted: usize) -> Self {
        let limit = wanted.min(share_of_core(&*budget));
        let mut reservation = Self::new(budget, limit);
        while !reservation.resize(reservation.limit) && reservation.limit > UNCOUNTED_BYTES {
            reservation.limit = UNCOUNTED_BYTES.max(reservation.limit / 2);
        }
        reservation
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Moves what was granted to a new reservation.
    pub fn take(&mut self) -> Self {
        Self {
            budget: self.budget.clone(),
            limit: self.limit,
            granted: std::mem::take(&mut self.granted),
        }
    }

    /// Whether its owner may go on holding `bytes`.
    pub fn resize(&mut self, bytes: usize) -> bool {
        if bytes > self.limit {
            return false;
        }
        if bytes <= self.granted {
            self.budget.shrink(self.granted - bytes);
        } else if !self.budget.try_grow(bytes - self.granted) {
            return bytes <= GUARANTEED_BYTES;
        }
        self.granted = bytes;
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.shrink(self.granted);
    }
}
