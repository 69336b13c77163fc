//! Plans a read: from a table's options to a version, its files, and the splits that read them.
//!
//! One predicate prunes in turn: manifests by partition range, buckets by partition and key hash,
//! and files by statistics. It never replaces the engine's own filter.

mod buckets;
mod cut;
mod error;
mod file_stats;
mod incremental;
mod manifests;
mod partitions;
mod planner;
mod split;
mod state;
mod version;

pub(crate) use buckets::may_hold;
pub use cut::cut_for_parallelism;
pub use error::ScanError;
pub use file_stats::FileStats;
pub use manifests::{live_files, live_partitions};
pub(crate) use planner::hides_level_zero;
pub use planner::{Levels, Plan, Scan};
pub use split::{Content, KeyRange, Split, SplitFile};
pub use version::Version;
pub(crate) use version::{checked_mode, local_millis};

/// How many manifests, buckets or files a plan reads, and how many it passes over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub read: usize,
    pub skipped: usize,
}

/// Each stage counts only what the one before it let through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlanCounts {
    pub manifests: Tally,
    pub buckets: Tally,
    pub files: Tally,
}
