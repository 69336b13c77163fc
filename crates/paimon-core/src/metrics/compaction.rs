//! The `compaction` group. One compaction is the rewrite of one bucket.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use paimon_format::{BucketId, DataFileMeta};
use tokio::time::Instant;

use super::{Histogram, Key, Value, millis, record};
use crate::Table;

/// The maxima and averages cover this many of the buckets that were looked at last.
const BUCKETS: usize = 256;
const BUSY_WINDOW: Duration = Duration::from_mins(1);

#[derive(Debug, Default)]
pub(super) struct Compactions {
    running: Vec<Instant>,
    completed: u64,
    failed: u64,
    times: Histogram,
    /// When compactions ran lately, without overlaps, oldest first.
    busy: VecDeque<(Instant, Instant)>,
    buckets: IndexMap<BucketId, BucketSizes>,
}

#[derive(Clone, Copy, Debug, Default)]
struct BucketSizes {
    level_0_files: f64,
    total: f64,
    input: f64,
    output: f64,
}

impl Compactions {
    pub(super) fn values(&self) -> Vec<(Key, Value)> {
        let of_buckets = |pick: fn(&BucketSizes) -> f64| {
            let values = || self.buckets.values().map(pick);
            let mean = values().fold(0.0, |sum, it| sum + it) / self.buckets.len().max(1) as f64;
            [values().fold(0.0, f64::max), mean].map(Value::Gauge)
        };
        let [max_level_0, avg_level_0] = of_buckets(|it| it.level_0_files);
        let [max_total, avg_total] = of_buckets(|it| it.total);
        let [max_input, avg_input] = of_buckets(|it| it.input);
        let [max_output, avg_output] = of_buckets(|it| it.output);
        let values = [
            ("maxLevel0FileCount", max_level_0),
            ("avgLevel0FileCount", avg_level_0),
            ("maxTotalFileSize", max_total),
            ("avgTotalFileSize", avg_total),
            ("maxCompactionInputSize", max_input),
            ("avgCompactionInputSize", avg_input),
            ("maxCompactionOutputSize", max_output),
            ("avgCompactionOutputSize", avg_output),
            ("avgCompactionTime", Value::Gauge(self.times.mean())),
            ("compactionThreadBusy", Value::Gauge(self.busy_percent())),
            (
                "compactionQueuedCount",
                Value::Gauge(self.running.len() as f64),
            ),
            ("compactionCompletedCount", Value::Counter(self.completed)),
            (
                "compactionTotalCount",
                Value::Counter(self.completed + self.failed),
            ),
        ];
        Vec::from(values.map(|(name, value)| (("compaction", name), value)))
    }

    fn busy_percent(&self) -> f64 {
        let now = Instant::now();
        let since = self.running.iter().copied().min().unwrap_or(now);
        let ended = self
            .busy
            .iter()
            .map(|&(start, end)| (start, end.min(since)));
        let age = |time: Instant| (now - time).min(BUSY_WINDOW);
        let spans = ended.chain([(since, now)]);
        let busy: Duration = spans
            .map(|(start, end)| age(start).saturating_sub(age(end)))
            .sum();
        100.0 * busy.div_duration_f64(BUSY_WINDOW)
    }

    fn was_busy(&mut self, mut start: Instant) {
        let now = Instant::now();
        while let Some(&(earlier, _)) = self.busy.back().filter(|(_, end)| *end >= start) {
            start = start.min(earlier);
            self.busy.pop_back();
        }
        self.busy.push_back((start, now));
        while (self.busy.front()).is_some_and(|(_, end)| now - *end > BUSY_WINDOW) {
            self.busy.pop_front();
        }
    }
}

/// One look at a bucket. Dropped before it is finished, it counts as a failed compaction.
pub(crate) struct CompactionMeter {
    table: Table,
    bucket: BucketId,
    before: BucketSizes,
    started: Instant,
    is_finished: bool,
}

impl CompactionMeter {
    pub fn start(table: &Table, bucket: &BucketId, files: &[Arc<DataFileMeta>]) -> Self {
        let meter = Self {
            table: table.clone(),
            bucket: bucket.clone(),
            before: BucketSizes {
                level_0_files: at_level_0(files),
                total: bytes(files),
                ..BucketSizes::default()
            },
            started: Instant::now(),
            is_finished: false,
        };
        meter.change(|it| it.running.push(meter.started));
        meter
    }

    /// Both lists are empty if the bucket needed nothing.
    pub fn finish(mut self, removed: &[Arc<DataFileMeta>], added: &[Arc<DataFileMeta>]) {
        self.is_finished = true;
        self.change(|all| {
            let mut sizes = all.buckets.shift_remove(&self.bucket).unwrap_or_default();
            sizes.level_0_files =
                self.before.level_0_files - at_level_0(removed) + at_level_0(added);
            sizes.total = self.before.total - bytes(removed) + bytes(added);
            if !removed.is_empty() {
                (sizes.input, sizes.output) = (bytes(removed), bytes(added));
                all.completed += 1;
                all.times.observe(millis(self.started.elapsed()));
                all.was_busy(self.started);
            }
            if all.buckets.len() == BUCKETS {
                all.buckets.shift_remove_index(0);
            }
            all.buckets.insert(self.bucket.clone(), sizes);
        });
    }

    fn change(&self, change: impl FnOnce(&mut Compactions)) {
        record(&self.table, |it| {
            change(it.compactions.get_or_insert_default())
        });
    }
}

impl Drop for CompactionMeter {
    fn drop(&mut self) {
        self.change(|all| {
            all.failed += u64::from(!self.is_finished);
            if let Some(index) = all.running.iter().position(|it| *it == self.started) {
                all.running.swap_remove(index);
            }
        });
    }
}

fn at_level_0(files: &[Arc<DataFileMeta>]) -> f64 {
    files.iter().filter(|file| file.level == 0).count() as f64
}

fn bytes(files: &[Arc<DataFileMeta>]) -> f64 {
    files.iter().map(|file| file.file_size).sum::<u64>() as f64
}
