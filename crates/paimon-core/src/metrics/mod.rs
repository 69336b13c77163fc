//! What this process has done to each table, under the names of Java's metrics.
//!
//! A group of metrics appears once the table has been scanned, written, compacted or committed.
//! Times are in milliseconds and sizes in bytes.

mod buffer;
mod commit;
mod compaction;
mod histogram;
mod prometheus;

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use buffer::BufferMeter;
pub(crate) use commit::CommitStep;
pub use commit::record_publication;
pub(crate) use compaction::CompactionMeter;
pub use histogram::Histogram;
pub use prometheus::to_prometheus;

use crate::{Table, TableName};

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub table: TableName,
    pub group: &'static str,
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Gauge(f64),
    Counter(u64),
    Histogram(Histogram),
}

#[derive(Debug, Default)]
pub struct Registry(Mutex<BTreeMap<TableName, Recorded>>);

#[derive(Debug, Default)]
struct Recorded {
    gauges: BTreeMap<Key, f64>,
    histograms: BTreeMap<Key, Histogram>,
    compactions: Option<compaction::Compactions>,
}

/// A group and a name.
type Key = (&'static str, &'static str);

impl Registry {
    /// By table, group and name.
    pub fn read(&self) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for (table, recorded) in self.0.lock().iter() {
            let mut values = BTreeMap::new();
            for (key, value) in &recorded.gauges {
                values.insert(*key, Value::Gauge(*value));
            }
            for (key, histogram) in &recorded.histograms {
                values.insert(*key, Value::Histogram(histogram.clone()));
            }
            values.extend(recorded.compactions.iter().flat_map(|it| it.values()));
            metrics.extend(values.into_iter().map(|((group, name), value)| Metric {
                table: table.clone(),
                group,
                name,
                value,
            }));
        }
        metrics
    }
}

fn record(table: &Table, change: impl FnOnce(&mut Recorded)) {
    let mut tables = table.environment().metrics().0.lock();
    match tables.get_mut(table.name()) {
        Some(recorded) => change(recorded),
        None => change(tables.entry(table.name().clone()).or_default()),
    }
}

impl Recorded {
    fn gauge(&mut self, group: &'static str, name: &'static str) -> &mut f64 {
        self.gauges.entry((group, name)).or_default()
    }

    fn histogram(&mut self, group: &'static str, name: &'static str) -> &mut Histogram {
        self.histograms.entry((group, name)).or_default()
    }
}

/// To the microsecond.
fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// What the planning of one scan looked at.
pub(crate) struct ScanStats {
    pub snapshot_id: i64,
    pub manifests: usize,
    pub files_skipped: usize,
    pub files_read: usize,
}

impl ScanStats {
    pub fn record(&self, table: &Table, took: Duration) {
        record(table, |recorded| {
            for (name, value) in [
                ("lastScanDuration", millis(took)),
                ("lastScannedSnapshotId", self.snapshot_id as f64),
                ("lastScannedManifests", self.manifests as f64),
                ("lastScanSkippedTableFiles", self.files_skipped as f64),
                ("lastScanResultedTableFiles", self.files_read as f64),
            ] {
                *recorded.gauge("scan", name) = value;
            }
            (recorded.histogram("scan", "scanDuration")).observe(millis(took));
        });
    }
}
