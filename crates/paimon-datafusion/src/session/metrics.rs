//! What a session has done to each table, under the names of Java Paimon's metrics.

use paimon_core::metrics::{self, Value};

/// The metrics of a [`Session`](crate::Session) at one moment.
#[derive(Clone, Debug)]
pub struct Metrics(pub(super) Vec<metrics::Metric>);

impl Metrics {
    /// By database, table, group and name.
    pub fn iter(&self) -> impl Iterator<Item = Metric<'_>> {
        self.0.iter().map(Metric)
    }

    /// In Prometheus's text format.
    pub fn to_prometheus(&self) -> String {
        metrics::to_prometheus(&self.0)
    }
}

/// One metric of one table. Times are in milliseconds, and sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Metric<'a>(&'a metrics::Metric);

impl<'a> Metric<'a> {
    /// The table's database.
    pub fn database(&self) -> &'a str {
        &self.0.table.database
    }

    /// The table's name.
    pub fn table(&self) -> &'a str {
        &self.0.table.table
    }

    /// `scan`, `commit`, `writeBuffer` or `compaction`.
    pub fn group(&self) -> &'a str {
        self.0.group
    }

    /// Such as `lastCommitDuration`.
    pub fn name(&self) -> &'a str {
        self.0.name
    }

    /// Its kind and its value.
    pub fn value(&self) -> MetricValue<'a> {
        match &self.0.value {
            Value::Gauge(value) => MetricValue::Gauge(*value),
            Value::Counter(count) => MetricValue::Counter(*count),
            Value::Histogram(histogram) => MetricValue::Histogram(Histogram(histogram)),
        }
    }
}

/// The value of a [`Metric`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum MetricValue<'a> {
    /// A value that may rise and fall.
    Gauge(f64),
    /// A count that only rises.
    Counter(u64),
    /// A distribution.
    Histogram(Histogram<'a>),
}

/// The distribution of the last 100 values.
#[derive(Clone, Copy, Debug)]
pub struct Histogram<'a>(&'a metrics::Histogram);

impl Histogram<'_> {
    /// How many values there have been in all.
    pub fn count(&self) -> u64 {
        self.0.count
    }

    /// The smallest.
    pub fn min(&self) -> f64 {
        self.quantile(0.0)
    }

    /// The largest.
    pub fn max(&self) -> f64 {
        self.quantile(1.0)
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        self.0.mean()
    }

    /// The sample standard deviation.
    pub fn deviation(&self) -> f64 {
        self.0.deviation()
    }

    /// The value below which `share` of them lie: 0.99 gives the 99th percentile.
    pub fn quantile(&self, share: f64) -> f64 {
        self.0.quantile(share)
    }
}
