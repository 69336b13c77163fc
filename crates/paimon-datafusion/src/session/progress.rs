//! How far a statement has come, judged by the leaves of its physical plan.
//!
//! Plans are made in many places, but all pass through the optimizer, so a last rule that changes
//! nothing hands their leaves to whoever watches.

use std::sync::{Arc, Weak};

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use paimon_core::Environment;
use parking_lot::Mutex;

use crate::streaming::Control;

type Leaves = Mutex<Vec<Arc<dyn ExecutionPlan>>>;

/// Follows the statement that a [`Session`](crate::Session) runs next. It cannot tell apart
/// statements that run at the same time.
#[derive(Debug)]
pub struct Progress {
    leaves: Arc<Leaves>,
    control: Arc<Control>,
    environment: Arc<Environment>,
    publications_before: u64,
}

impl Progress {
    /// How many rows the statement has read.
    pub fn rows_read(&self) -> u64 {
        self.leaves.lock().iter().map(rows_read).sum::<usize>() as u64 + self.control.rows_piped()
    }

    /// An estimate of the share of its input that it has read, from 0 to 1.
    pub fn fraction(&self) -> Option<f64> {
        let (mut done, mut total) = (0.0, 0.0);
        for leaf in self.leaves.lock().iter() {
            let statistics =
                StatisticsContext::new().compute(leaf.as_ref(), &StatisticsArgs::new());
            let rows = *statistics.ok()?.num_rows.get_value()? as f64;
            // Rows that were skipped or merged away are never counted, but their files are.
            done +=
                (rows_read(leaf) as f64).clamp(rows * share_of_files(leaf).unwrap_or(0.0), rows);
            total += rows;
        }
        (done > 0.0).then_some(done / total)
    }

    /// Whether it has begun to publish a snapshot. Until then, cancelling it commits nothing.
    pub fn is_committing(&self) -> bool {
        self.environment.publications() > self.publications_before && !self.is_streaming()
    }

    /// Whether it has begun to follow a table, and so may never end by itself.
    pub fn is_streaming(&self) -> bool {
        self.control.is_streaming()
    }

    /// Asks a streaming statement to end without an error. A commit under way is finished first.
    pub fn stop_streaming(&self) {
        self.control.stop();
    }

    /// What a streaming statement has had to tell the user since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        self.control.take_notes()
    }
}

fn rows_read(leaf: &Arc<dyn ExecutionPlan>) -> usize {
    let rows = leaf.metrics().and_then(|metrics| metrics.output_rows());
    rows.unwrap_or(0)
}

fn share_of_files(leaf: &Arc<dyn ExecutionPlan>) -> Option<f64> {
    let source = leaf.downcast_ref::<DataSourceExec>()?.data_source();
    let groups = &source.downcast_ref::<FileScanConfig>()?.file_groups;
    let files: usize = groups.iter().map(|group| group.len()).sum();
    let processed = leaf.metrics()?.sum_by_name("files_processed")?.as_usize();
    Some(processed.min(files) as f64 / files.max(1) as f64)
}

/// The optimizer rule. It keeps nothing unless a [`Progress`] is alive.
#[derive(Debug, Default)]
pub(super) struct Watcher {
    leaves: Mutex<Weak<Leaves>>,
    control: Mutex<Weak<Control>>,
}

impl Watcher {
    pub(super) fn watch(&self, environment: Arc<Environment>) -> Progress {
        let (leaves, control) = (Arc::default(), Arc::default());
        *self.leaves.lock() = Arc::downgrade(&leaves);
        *self.control.lock() = Arc::downgrade(&control);
        Progress {
            leaves,
            control,
            publications_before: environment.publications(),
            environment,
        }
    }

    /// Only the next streaming statement is watched.
    pub(super) fn control(&self) -> Arc<Control> {
        let watched = std::mem::take(&mut *self.control.lock());
        watched.upgrade().unwrap_or_default()
    }
}

impl PhysicalOptimizerRule for Watcher {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(leaves) = self.leaves.lock().upgrade() {
            let mut leaves = leaves.lock();
            leaves.clear();
            plan.apply(|node| {
                leaves.extend(node.children().is_empty().then(|| node.clone()));
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(plan)
    }

    fn name(&self) -> &str {
        "watch_progress"
    }

    fn schema_check(&self) -> bool {
        false
    }
}
