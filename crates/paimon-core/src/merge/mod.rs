//! Merges the sorted runs of one bucket into at most one row per key.
//!
//! Scan, flush and compaction share this code, so they agree on which row wins. It does no I/O.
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
use arrow::array::RecordBatch;
pub use check::check_options;
pub use error::MergeError;
use futures::{StreamExt, TryStreamExt, future};
pub(crate) use keys::comparable_rows;
pub use levels::{needs_lookup, top_level};
pub use partial_update::{SequenceGroup, sequence_groups};
pub use plan::MergePlan;
pub(crate) use removals::{Half, merge_half};
pub use runs::Run;
pub(crate) use runs::windows;
pub use sections::{Section, SortedRun, sections};
use window::Piece;
pub(crate) use window::Window;

use crate::{BatchStream, Result};

/// The merged rows in key order. Memory grows with the number of runs, and not with their length.
pub fn merge_runs(plan: MergePlan, runs: Vec<Run>) -> BatchStream {
    windows(plan.clone(), runs)
        .map(move |window| plan.merge(&window?))
        .try_filter(|rows| future::ready(rows.num_rows() > 0))
        .boxed()
}

/// Merges new rows that are sorted by key. A key's versions may come in any order.
pub fn merge_sorted(plan: &MergePlan, rows: &RecordBatch) -> Result<RecordBatch> {
    if rows.num_rows() == 0 {
        return plan.batch_of(
            rows.columns().iter().take(plan.width()).cloned().collect(),
            0,
        );
    }
    plan.merge(&Window::new(
        plan,
        &[Piece {
            level: 0,
            rows: rows.clone(),
        }],
    )?)
}
