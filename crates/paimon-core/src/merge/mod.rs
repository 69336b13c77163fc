//! Merges the sorted runs of one bucket into at most one row per key.
//!
//! Scan, flush and compaction share this code, so they agree on which row wins. It opens no file of
//! a table: callers supply the runs.
//!
//! The runs are cut into *windows* of keys. Within a window only keys are compared, which gives the
//! rows of each key's *versions*. The table's *engine* then picks one row per key and gathers the
//! columns, or folds each column in one pass.
//!
//! A retraction must be kept unless the input holds every older version of its key. Dropping it any
//! sooner brings the old row back from a deeper level.

mod aggregate;
mod check;
mod engine;
mod error;
mod fan_in;
mod fold;
mod keys;
mod levels;
mod partial_update;
mod plan;
mod removals;
mod runs;
mod sections;
#[cfg(test)]
mod tests;
mod tournament;
mod versions;
mod window;

pub use aggregate::function_of as aggregate_function_of;
pub use check::check_options;
pub use error::MergeError;
pub(crate) use fan_in::{BATCHES_PER_RUN, Pace, windows};
use futures::{StreamExt, TryStreamExt, future};
pub(crate) use keys::{Packed, comparable_rows, pack_integers};
pub use levels::{needs_lookup, top_level};
pub use partial_update::{SequenceGroup, sequence_groups};
pub use plan::MergePlan;
pub(crate) use removals::{Half, merge_half};
pub use runs::Run;
pub use sections::{Section, SortedRun, sections};
pub(crate) use window::Window;

use crate::BatchStream;

/// The merged rows in key order. Runs that don't fit in memory together go through a temporary file.
pub fn merge_runs(plan: MergePlan, runs: Vec<Run>) -> BatchStream {
    windows(plan.clone(), runs)
        .map(move |window| plan.merge(&window?))
        .try_filter(|rows| future::ready(rows.num_rows() > 0))
        .boxed()
}
