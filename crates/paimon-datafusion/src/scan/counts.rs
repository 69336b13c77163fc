//! Moves the reader's counts into the metrics that `EXPLAIN ANALYZE` shows.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType,
};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use paimon_core::BatchStream;
use paimon_core::data_file::ReadCounts;
use paimon_core::scan::PlanCounts;

pub(super) fn counter(metrics: &ExecutionPlanMetricsSet, name: &'static str) -> Count {
    let builder = MetricBuilder::new(metrics).with_type(MetricType::Summary);
    builder.global_counter(name)
}

/// A scan's metrics, which start with what its plan has skipped.
pub(super) fn of_plan(counts: &PlanCounts) -> ExecutionPlanMetricsSet {
    let metrics = ExecutionPlanMetricsSet::new();
    for (name, count) in [
        ("manifests_read", counts.manifests.read),
        ("manifests_skipped", counts.manifests.skipped),
        ("buckets_read", counts.buckets.read),
        ("buckets_skipped", counts.buckets.skipped),
        ("files_read", counts.files.read),
        ("files_skipped", counts.files.skipped),
    ] {
        counter(&metrics, name).add(count);
    }
    metrics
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

    /// The reader's batches, after each of which the metrics are brought up to date.
    pub fn following(
        self: Arc<Self>,
        mut batches: BatchStream,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        Box::pin(stream::poll_fn(move |context| {
            let polled = batches.poll_next_unpin(context);
            self.publish();
            polled.map_err(super::external)
        }))
    }

    fn publish(&self) {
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
