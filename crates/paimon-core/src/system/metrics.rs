//! `t$metrics` and `sys.metrics`: what this process has done to one table, or to all.

use serde_json::json;

use super::*;
use crate::metrics::{self, Metric};

const DOUBLE: TypeKind = TypeKind::Double;

const COLUMNS: fn() -> Vec<(&'static str, DataType)> = columns!(
    database_name: STRING, table_name: STRING, metric_group: STRING, metric_name: STRING,
    metric_type: STRING, metric_value: DOUBLE => null, samples: BIGINT => null,
    minimum: DOUBLE => null, maximum: DOUBLE => null, mean: DOUBLE => null,
    deviation: DOUBLE => null, p50: DOUBLE => null, p75: DOUBLE => null, p95: DOUBLE => null,
    p99: DOUBLE => null,
);

pub const OF_ONE: Listing<Table> = Listing {
    name: "metrics",
    columns: COLUMNS,
    rows: |table, _| {
        let mut metrics = table.environment().metrics().read();
        metrics.retain(|metric| metric.table == *table.name());
        Box::pin(std::future::ready(Ok(metrics.iter().map(row).collect())))
    },
};

pub const OF_ALL: Listing<Arc<dyn Catalog>> = Listing {
    name: "metrics",
    columns: COLUMNS,
    rows: |catalog, _| {
        let metrics = catalog.environment().metrics().read();
        Box::pin(std::future::ready(Ok(metrics.iter().map(row).collect())))
    },
};

fn row(metric: &Metric) -> Value {
    let (kind, value, histogram) = match &metric.value {
        metrics::Value::Gauge(value) => ("gauge", Some(*value), None),
        metrics::Value::Counter(count) => ("counter", Some(*count as f64), None),
        metrics::Value::Histogram(histogram) => ("histogram", None, Some(histogram)),
    };
    let quantile = |share| histogram.map(|it| it.quantile(share));
    json!([
        metric.table.database,
        metric.table.table,
        metric.group,
        metric.name,
        kind,
        value,
        histogram.map(|it| it.count),
        quantile(0.0),
        quantile(1.0),
        histogram.map(|it| it.mean()),
        histogram.map(|it| it.deviation()),
        quantile(0.5),
        quantile(0.75),
        quantile(0.95),
        quantile(0.99),
    ])
}
