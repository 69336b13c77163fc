//! Moves the reader's counts into the metrics that `EXPLAIN ANALYZE` shows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType,
};
use paimon_core::data_file::ReadCounts;

pub(super) fn counter(metrics: &ExecutionPlanMetricsSet, name: &'static str) -> Count {
    let builder = MetricBuilder::new(metrics).with_type(MetricType::Summary);
    builder.global_counter(name)
}

pub(super) struct Counts {
    pub reader: Arc<ReadCounts>,
    shown: [Count; 6],
    pub splits_skipped: Count,
}

impl Counts {
    pub fn new(metrics: &ExecutionPlanMetricsSet) -> Self {
        let names = [
            "files_skipped_by_index",
            "row_groups_read",
            "row_groups_skipped",
            "rows_skipped_by_pages",
            "rows_skipped_by_filters",
            "bytes_read",
        ];
        Self {
            reader: Arc::default(),
            shown: names.map(|name| counter(metrics, name)),
            splits_skipped: counter(metrics, "splits_skipped_at_run_time"),
        }
    }

    pub fn publish(&self) {
        let read = &*self.reader;
        let counts = [
            &read.files_skipped_by_index,
            &read.row_groups_read,
            &read.row_groups_skipped,
            &read.rows_skipped_by_pages,
            &read.rows_skipped_by_filters,
            &read.bytes_read,
        ];
        for (shown, count) in self.shown.iter().zip(counts) {
            shown.add(count.swap(0, Ordering::Relaxed) as usize);
        }
    }
}
